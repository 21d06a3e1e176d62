"""How a wrapped function tells the model that it did not run."""

import gc
import sys
from collections.abc import Callable
from typing import Any

Refuse = Callable[[str], Any]
"""Takes the reason. What it returns or raises is what the function's caller gets."""

_MCP_ERRORS = ("mcp.server.mcpserver.exceptions", "mcp.server.fastmcp.exceptions")


def refusal(text: str, function: Callable[..., Any], caller: str, *, is_typed: bool) -> Any:
    """The text, unless a framework would take that for a success, or would not pass it on.

    An MCP server checks the result of a typed tool, and tells the model only that it failed.
    """
    if id := _id_in_langgraph(caller):
        messages = sys.modules["langchain_core.messages"]
        return messages.ToolMessage(text, tool_call_id=id, name=function.__name__, status="error")
    errors = next((sys.modules[name] for name in _MCP_ERRORS if name in sys.modules), None)
    package = caller.partition(".")[0]
    # The server runs a plain function on one of anyio's threads, as other frameworks do.
    if errors and is_typed and (package == "mcp" or (package == "anyio" and _is_served(function))):
        raise errors.ToolError(text)
    return text


def _is_served(function: Callable[..., Any]) -> bool:
    return any(
        isinstance(each, dict) and "fn_metadata" in each for each in gc.get_referrers(function)
    )


def _id_in_langgraph(caller: str) -> str | None:
    """Of the tool call, if the function is itself a tool of a graph's `ToolNode`."""
    if not caller.startswith("langchain_core.tools"):
        return None
    config = sys.modules["langchain_core.runnables.config"].ensure_config()
    id: str | None = config["metadata"].get("lc_tool_call_id")
    return id
