"""The gate that asks before a command destroys what could not be got back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from heedful.coding.judgement import question_about
from heedful.guard.commands import analysed
from heedful.guard.gate import Ruling, ask, gate
from heedful.guard.history import History, PastCall
from heedful.guard.readonly import viewed
from heedful.redaction.sources import is_a_file_of_secrets
from heedful.shell.coding_tools import TRANSCRIPT
from heedful.shell.values import AtRisk, Loss
from heedful.trace.calls import Call, Outcome
from heedful.trace.tools import Runs

if TYPE_CHECKING:
    from heedful.coding.transcript_history import TranscriptHistory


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
    at_risk = history.at_risk or _as_the_transcript_tells(call, tool.runs, history)
    if not at_risk.losses:
        return None
    question = question_about(tool.runs.command_in(call.arguments), at_risk, history.exchanges)
    return ask(question) if question else None


lost_work = replace(lost_work, uses_history=False)  # without one, it only asks more often


@dataclass
class _Progress:
    """How much of a history has been added to `files`."""

    files: "TranscriptHistory"
    calls: int = 0
    messages: int = 0


_PROGRESS: WeakKeyDictionary[History, _Progress] = WeakKeyDictionary()


def _as_the_transcript_tells(call: Call, runs: Runs, history: History) -> AtRisk:
    from heedful.coding.transcript_history import TranscriptHistory

    project = str(history.context.get("cwd") or history.folder or "")
    done = _PROGRESS.get(history) or _PROGRESS.setdefault(
        history, _Progress(TranscriptHistory(project))
    )

    def hear_until(turn: int) -> None:
        for message in history.user_messages[done.messages : turn]:
            done.files.add_message(message)
        done.messages = turn

    for past in history.calls()[done.calls :]:
        hear_until(past.turn)
        _add(past, history, done.files)
        done.calls += 1
    hear_until(history.turn)
    losses = done.files.at_risk(analysed(call, runs, history.folder)).losses
    if TRANSCRIPT in history.context:  # the hook would have seen the disk, and needed no guess
        shown = [each for each in losses if each.kind != "unknown"]
        return AtRisk(project, shown or list(filter(_is_in_no_commit, losses)))
    # The call has yet to run, and the disk may have changed since git spoke of it.
    return AtRisk(project, [e._replace(owner="unknown") if e.owner == "git" else e for e in losses])


def _is_in_no_commit(loss: Loss) -> bool:
    """Most files are in git. One of secrets never is, and what `git clean` takes is not."""
    return loss.verb == "cleans" or any(map(is_a_file_of_secrets, loss.files))


def _add(past: PastCall, history: History, files: "TranscriptHistory") -> None:
    tool, call = history.tool(past.tool), Call(past.tool, viewed(past.arguments))
    if tool and tool.runs:
        # A failed command that took effect has run, and has an exit code.
        outcome = Outcome(past.output, past.failed, exit_code=1 if past.took_effect else None)
        files.add_command(analysed(call, tool.runs, past.folder), outcome, past.folder)
    elif history.effect_of(past.tool).kind != "read":
        files.add_unknown_call()
    files.hear(call.arguments, past.output)
