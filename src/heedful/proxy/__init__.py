"""A relay for MCP, with the door in it. It speaks raw JSON-RPC, to keep what it does not know."""
