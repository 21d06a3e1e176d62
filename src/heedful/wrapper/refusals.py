"""How a wrapped function tells the model that it did not run."""

import gc
import sys
from collections.abc import Callable
from typing import Any

Refuse = Callable[[str], Any]
"""Takes the reason. What it returns or raises is what the function's caller gets."""

_MCP_ERRORS = ("mcp.server.mcpserver.exceptions", "mcp.server.fastmcp.exceptions")


def as_text_or_a_tool_error(text: str, function: Callable[..., Any], caller: str) -> str:
    """For a tool with a typed result. An MCP server would check the text against that type.

    It would then tell the model only that the tool failed, so there the reason is raised.
    """
    errors = next((sys.modules[name] for name in _MCP_ERRORS if name in sys.modules), None)
    package = caller.partition(".")[0]
    # The server runs a plain function on one of anyio's threads, as other frameworks do.
    if errors and (package == "mcp" or (package == "anyio" and _is_served(function))):
        raise errors.ToolError(text)
    return text


def _is_served(function: Callable[..., Any]) -> bool:
    return any(
        isinstance(each, dict) and "fn_metadata" in each for each in gc.get_referrers(function)
    )
