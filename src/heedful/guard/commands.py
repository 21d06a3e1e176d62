"""Calls to tools that run a command: a shell, SQL, a patch, or a change to a file."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from heedful.shell.coding_tools import FOLDER_ARGUMENTS, READS, what_it_runs
from heedful.trace.calls import Call, frozen
from heedful.trace.tools import Effect, Runs, Tool

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

_ANY_COMMAND = Effect("destructive", idempotent=True)
"""Running a command again is ordinary, unless its tool is declared otherwise."""
_MOST_REMEMBERED = 10_000
_ANALYSED: dict[Hashable, tuple[object, "Analysis"]] = {}
"""Each with the table of programs that it was made with."""


def coding_tool(call: Call) -> Tool:
    """As far as its name is one that coding agents' clients use."""
    if runs := what_it_runs(call.tool, call.arguments):
        return Tool(call.tool, effect=_ANY_COMMAND, runs=Runs(*runs))
    return Tool(call.tool, effect=Effect("read") if call.tool in READS else None)


def analysed(
    call: Call, runs: Runs, folder: str | None, *, skips_patches: bool = False
) -> "Analysis":
    """By its words alone. The door, the gates and the checks all ask, and share one answer."""
    given = {
        n: call.arguments[n] for n in (runs.argument, *FOLDER_ARGUMENTS) if n in call.arguments
    }
    key = (runs.language, runs.argument, frozen(given), folder, skips_patches)
    programs, analysis = _ANALYSED.get(key, (None, None))
    if analysis is None or programs != runs.programs:
        from heedful.shell.analysis import analyse  # the parser is loaded only where it is needed

        analysis = analyse(
            runs.language,
            runs.argument,
            given,
            folder or ".",
            None,
            runs.programs,
            skips_patches=skips_patches,
        )._replace(contents={})
        if len(_ANALYSED) >= _MOST_REMEMBERED:
            _ANALYSED.clear()
        _ANALYSED[key] = runs.programs, analysis
    return analysis


def effect_of_its_command(call: Call, tool: Tool, folder: str | None) -> Effect | None:
    """By its words alone, so it is the same live and in an audit."""
    assert tool.runs is not None
    if (kind := analysed(call, tool.runs, folder).kind) == "unknown":
        return None
    return replace(tool.effect or _ANY_COMMAND, kind=kind)
