"""Calls to tools that run a command: a shell, SQL, a patch, or a change to a file."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from heedful.trace.calls import Call
from heedful.trace.tools import Effect, Runs, Tool

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis
    from heedful.shell.disk import Disk

_ANY_COMMAND = Effect("destructive", idempotent=True)
"""Running a command again is ordinary, unless its tool is declared otherwise."""


def coding_tool(call: Call) -> Tool:
    """As far as its name is one that coding agents' clients use."""
    from heedful.shell.coding_tools import READS, what_it_runs

    if runs := what_it_runs(call.tool, call.arguments):
        return Tool(call.tool, effect=_ANY_COMMAND, runs=Runs(*runs))
    return Tool(call.tool, effect=Effect("read") if call.tool in READS else None)


def analysed(
    call: Call,
    runs: Runs,
    folder: str | None,
    disk: "Disk | None" = None,
    *,
    skips_patches: bool = False,
) -> "Analysis":
    from heedful.shell.analysis import analyse  # the parser is loaded only where it is needed

    return analyse(
        runs.language,
        runs.argument,
        call.arguments,
        folder or ".",
        disk,
        runs.programs,
        skips_patches=skips_patches,
    )


def effect_of_its_command(call: Call, tool: Tool, folder: str | None) -> Effect | None:
    """By its words alone, so it is the same live and in an audit."""
    assert tool.runs is not None
    if (kind := analysed(call, tool.runs, folder).kind) == "unknown":
        return None
    return replace(tool.effect or _ANY_COMMAND, kind=kind)
