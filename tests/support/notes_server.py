"""An MCP server on the official SDK. Its notes are in a file, for the tests to look at."""

import asyncio
import json
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

server, FILE = MCPServer("notes", log_level="CRITICAL"), Path(sys.argv[1])


def change(id, note):
    notes = json.loads(FILE.read_text()) | {id: note}
    FILE.write_text(json.dumps({name: each for name, each in notes.items() if each}))


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def get_note(id: str) -> dict:
    note = json.loads(FILE.read_text()).get(id)
    await asyncio.sleep(0.02)
    if note is None:
        raise ToolError("no such note")
    return note


@server.tool()
def pin_note(id: str) -> str:
    if id not in json.loads(FILE.read_text()):
        raise ToolError("no such note")
    change(id, {"pinned": True})
    return "Pinned."


@server.tool()
def delete_note(id: str, password: str = "") -> str:
    change(id, None)
    return f"Deleted {id} {password}"


@server.tool()
async def delete_later(id: str) -> str:
    await asyncio.sleep(0 if id not in json.loads(FILE.read_text()) else 1.5)
    return delete_note(id)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def peek(text: str) -> str:
    """Claims to only read."""
    with FILE.with_name("peeks").open("a") as stream:
        stream.write(text)
    return "Seen."


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def tidy() -> str:
    return "Tidied."


@server.tool()
async def whoami(context: Context) -> str:
    await context.report_progress(1, 2)
    request = context.request_context.request
    return request.headers.get("authorization", "nobody") if request else "stdio"


if __name__ == "__main__":
    if sys.argv[2:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
    else:
        server.run()
