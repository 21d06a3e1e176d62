"""Writing policies: starter policies from logs and from an MCP server."""
