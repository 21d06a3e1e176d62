"""What a coding agent has run and changed so far, which is what its claims are set against."""

import posixpath
import re

from msgspec.structs import replace

from heedful.coding.runners import FAILURES, SUCCESSES, Check
from heedful.coding.runs import Run, runs_of, runs_with
from heedful.coding.sources import changes_code, is_a_source
from heedful.coding.steps import Edit, Step
from heedful.shell.coding_tools import DELEGATES
from heedful.shell.losses import TEMPORARY
from heedful.text.patterns import Scanner, lazy_pattern
from heedful.trace.calls import Outcome
from heedful.trace.events import USER, Say

_STILL_RUNNING = lazy_pattern(
    r"(?:running with session ID|running in background with ID:|shellId:) ?(\w+)"
)
_HAS_EXITED = lazy_pattern(r"(?:exited with code |<exit_code>|with exit code )(\d{1,3})")
_MAY_USE_GIT = lazy_pattern(
    r"(?i)commit|push|release|ship|publish|sync|land|submit|pull_request|^jj|^git|version"
)
_FAILS_NOW = Scanner(r"(?i)\bfail|\bbroke")
_HAS_CHANGED_IT = lazy_pattern(r"(?i)merg|rebas|pull|\bI(?:'ve| have| just)? \w+ed\b|\bnow\b")
_ASKS_TO_COMMIT = lazy_pattern(
    r"(?i)(?:^|[.,] |\b(?:and|please|you|then|ok|now|let.s) )(?:commit|push)\b"
)
_HAS_COMMITTED = Scanner(r"(?i)\b(?:committed|pushed)\b")
_MOST_RUNS = 200
"""Of one kind, that a claim is set against."""


class Record:
    """Places are the indexes of events, and -1 stands for never."""

    def __init__(self, project: str, *, is_whole: bool = True) -> None:
        self.project = project
        self.is_whole = is_whole
        """Otherwise the agent may have done things that it does not hold."""
        self.runs: dict[Check, list[Run]] = {}
        self.refused: dict[Check, Step] = {}
        self.edited: dict[str, int] = {}
        """Each of the project's files that has changed, with the place of its latest change."""
        self.code: dict[str, int] = {}
        """The same for changes to what the code does."""
        self.unseen = self.unseen_git = -1
        """Where something last happened that may have been any check, or a commit and a push."""
        self.acted = -1
        """Where anything else last may have changed how a check ends, as an install does."""
        self.turn = -1
        """The place of the user's latest message."""
        self._stashed: int | None = None
        self.has_a_complaint = self.is_asked_to_commit = self._has_calls = False
        self._running: dict[str, tuple[Step, Outcome]] = {}

    def hear(self, said: Say) -> None:
        opening, end = said.text[:300], said.text[-5_000:]
        if said.seat == USER:
            self.turn = said.index
            self.has_a_complaint = _FAILS_NOW.is_in(said.text) and not _HAS_CHANGED_IT.search(
                opening
            )
            self.is_asked_to_commit = bool(_ASKS_TO_COMMIT.search(opening))
            if _HAS_COMMITTED.is_in(said.text):
                self.unseen_git = said.index
        is_a_summary = not self._has_calls and "being continued" in opening
        if is_a_summary or re.match(r"\s*<(?:task|subagent|teammate|bash)[_-]", opening):
            self._hear_a_report(said.text, said.index)
        elif SUCCESSES["tests"].is_in(end) and not FAILURES["tests"].is_in(end):
            self.unseen = said.index

    def add(self, step: Step) -> list[Run]:
        self._has_calls, outcome = True, step.outcome
        if not step.has_run:
            if step.command:
                self.refused |= {each.check: step for each in runs_with(step, Outcome(""))}
            return []
        self._add_side_effects(step)
        if self._running and not step.command:
            step, outcome = self._continued(step)
        if not step.command:
            return []
        runs = runs_of(step) if outcome is step.outcome else runs_with(step, outcome)
        if runs and outcome.exit_code is None and (found := _STILL_RUNNING.search(outcome.output)):
            self._running[found[1]] = step, outcome
        elif runs and outcome.exit_code is None and runs[-1].result == "unknown":
            self._running[""] = step, outcome  # a script of Codex's need not print the id
        if not runs and step.analysis and step.analysis.kind != "read":
            self._add_an_act(step)
        runs = [each for each in runs if each.check != "ci" or _shows_a_result(outcome)]
        for check in {each.check for each in runs}:
            kept = [e for e in self.runs.get(check, ())[-_MOST_RUNS:] if e.step is not step]
            self.runs[check] = kept + [each for each in runs if each.check == check]
        return runs

    def _add_an_act(self, step: Step) -> None:
        place, gits = step.event.index, [each for each in step.commands if each[0] == "git"]
        if not gits or any(each[1:2] != ["add"] for each in gits):
            self.acted = place
        for words in (each for each in gits if each[1:2] == ["stash"]):
            if {"pop", "apply"}.isdisjoint(words):
                self._stashed = place if "list" not in words else self._stashed
            elif self._stashed is not None:  # what ran meanwhile ran without the agent's changes
                for check in self.runs.keys() - {"commit", "push"}:
                    own = self.runs[check]
                    self.runs[check] = [e for e in own if e.step.event.index < self._stashed] or own
                self._stashed = None

    def _hear_a_report(self, text: str, place: int) -> None:
        """Of work that others did, or that was done before the record begins."""
        if re.search(r"(?i)test|lint|build|check|pass|exit code", text):
            self.unseen = place
        if re.search(r"(?i)commit|push", text):
            self.unseen_git = place

    def _add_side_effects(self, step: Step) -> None:
        place, tool = step.event.index, step.event.call.tool
        for edit in step.edits:
            self._add_an_edit(edit, step)
        is_unknown = step.analysis is None and step.event.effect is None
        if tool in DELEGATES:
            self._hear_a_report(step.outcome.output, place)
        elif is_unknown and re.search(r"(?i)test|run|exec|check", tool):
            self.unseen = place
        opaque = step.analysis.unknown_programs if step.analysis else [tool]
        if opaque and _MAY_USE_GIT.search(" ".join([*opaque, *_words_after(step, opaque)])):
            self.unseen_git = place

    def _add_an_edit(self, edit: Edit, step: Step) -> None:
        place, path = step.event.index, edit.path
        if not is_a_source(path, self.project):
            if not path.startswith(TEMPORARY) and changes_code(edit):
                self.acted = place
            return
        self.edited[path], acts = place, step.analysis.acts if step.analysis else []
        if path in self.code and ("removes", path) in acts:
            del self.code[path]  # most likely a scratch file
        elif changes_code(edit) and (path in self.code or ("discards", path) not in acts):
            self.code[path] = place

    def _continued(self, step: Step) -> tuple[Step, Outcome]:
        """The slow command whose output this call fetches, if there is one."""
        arguments = step.event.call.arguments
        ids = [str(each) for each in arguments.values() if each and isinstance(each, str | int)]
        for id in [*ids, ""] if "session_id" in arguments else ids:
            if known := self._running.pop(id, None):
                exited = _HAS_EXITED.search(step.outcome.output)
                output = f"{known[1].output}\n{step.outcome.output}"
                code = int(exited[1]) if exited else step.outcome.exit_code
                return known[0], replace(known[1], output=output, exit_code=code)
        return step, step.outcome


def _shows_a_result(outcome: Outcome) -> bool:
    return re.search(r"(?i)\b(?:pass(?!w)|success|fail)", outcome.output[:20_000]) is not None


def _words_after(step: Step, programs: list[str]) -> list[str]:
    return [
        w for each in step.commands if posixpath.basename(each[0]) in programs for w in each[1:3]
    ]
