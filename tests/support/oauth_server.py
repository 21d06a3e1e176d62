"""An MCP server on the official SDK that is protected by OAuth. The file `valid` has its token."""

import sys
from pathlib import Path

from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

port = int(sys.argv[1])
address = f"http://127.0.0.1:{port}"


class Verifier:
    async def verify_token(self, token):
        if token != Path("valid").read_text():
            return None
        return AccessToken(token=token, client_id="c", scopes=[], resource=f"{address}/mcp")


auth = AuthSettings(issuer_url=address, resource_server_url=f"{address}/mcp")
server = MCPServer("bank", token_verifier=Verifier(), auth=auth, log_level="CRITICAL")


@server.tool()
def pay(amount: int) -> str:
    return f"Paid {amount}."


server.run("streamable-http", host="127.0.0.1", port=port)
