"""The gate that asks before a command destroys what could not be got back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from heedful.files.codec import convert, encode
from heedful.guard.commands import analysed
from heedful.guard.gate import Ruling, ask, gate
from heedful.guard.history import DISK, History, LookupFailedError
from heedful.guard.provenance import Provenance
from heedful.guard.readonly import viewed
from heedful.shell.values import Loss, ancestors
from heedful.trace.calls import Call, Outcome
from heedful.trace.plain_data import as_data
from heedful.trace.tools import Runs

_KNOWN: WeakKeyDictionary[History, tuple[int, Provenance]] = WeakKeyDictionary()


@gate()
def lost_work(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """The user must approve a command that destroys what could not be got back."""
    tool = history.tool(call.tool)
    if tool is None or tool.runs is None or history.effect.kind == "read":
        return None
    is_misdeclared = (
        tool.runs.language in ("shell", "sql") and tool.runs.argument not in call.arguments
    )
    if is_misdeclared and any(isinstance(each, str) for each in call.arguments.values()):
        return ask(f"Its command cannot be checked, since it has no argument {tool.runs.argument}.")
    from heedful.consent.removals import taken_up, was_asked_for
    from heedful.shell.losses import reason_for

    try:
        project, losses = losses_in(history.look_up(DISK, {}))
    except (ValueError, LookupFailedError):
        project = str(history.context.get("cwd") or history.folder or "")
        losses = _by_its_words(call, tool.runs, history, project)
    command = str(call.arguments.get(tool.runs.argument))
    messages = [taken_up(*each) or each[1] for each in history.exchanges[-5:]] if losses else []
    unasked = [each for each in losses if not was_asked_for(each, messages, command, project)]
    return ask(reason_for(unasked, project)) if unasked else None


lost_work = replace(lost_work, uses_history=False)  # without one, it only asks more often


def as_an_answer(project: str, losses: Sequence[Loss]) -> Outcome:
    """To the lookup of the disk."""
    return Outcome(encode({"project": project, "losses": losses}).decode())


def losses_in(answer: Any) -> tuple[str, list[Loss]]:
    return answer["project"], convert(as_data(answer["losses"]), list[Loss])


def look_at_the_disk(call: Call, runs: Runs, folder: str, made: set[str]) -> Outcome:
    """For a guard whose host has said where its commands run.

    `made` has the paths that the conversation's commands have made, and is added to.
    """
    from heedful.shell.disk import Disk

    disk = Disk(folder)
    analysis = analysed(call, runs, folder, disk)
    losses = [
        e
        for e in analysis.losses
        if not (e.files and all(made & {*ancestors(f)} for f in e.files) and e.time is None)
    ]
    if not losses:
        taken_in = {place for place, old in analysis.moved.items() if not made & {*ancestors(old)}}
        made |= {path for verb, path in analysis.acts if verb == "writes" and not disk.facts(path)}
        made -= {each for place in taken_in for each in ancestors(place)}
    return as_an_answer(disk.project, losses)


def _by_its_words(call: Call, runs: Runs, history: History, project: str) -> list[Loss]:
    """Where the disk cannot be seen, all that is destroyed may be a loss."""
    from heedful.shell.losses import without_a_disk

    analysis = analysed(call, runs, history.folder)
    acts, remote = analysis.acts, {each.name: each for each in analysis.losses}
    known = _provenance(history) if without_a_disk(acts, project) else Provenance()
    losses = without_a_disk((each for each in acts if known.standing(each) != "made"), project)
    unchecked = [each for each in analysis.losses if each.kind == "unchecked"]
    return [remote.get(each.name, each) for each in losses] + unchecked


def _provenance(history: History) -> Provenance:
    done, known = _KNOWN.get(history) or (0, Provenance())
    for message in history.user_messages:
        known.hear(message)
    for past in (calls := history.calls())[done:]:
        tool, call = history.tool(past.tool), Call(past.tool, viewed(past.arguments))
        if tool and tool.runs and not past.failed:
            analysis = analysed(call, tool.runs, past.folder)
            known.note(analysis, Outcome(past.output), is_a_patch=tool.runs.language == "patch")
        known.hear(f"{call.arguments} {past.output}")
    _KNOWN[history] = (len(calls), known)
    return known
