"""A coding agent's claims, set against what it ran and changed. The audit and the hook both ask."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from heedful.coding.claims import Claim, Message
from heedful.coding.runners import FAILURES, SUCCESSES, Check
from heedful.coding.runs import Run, runs_of, runs_with
from heedful.coding.sources import changes_code, is_a_source, is_a_test
from heedful.coding.steps import Step
from heedful.shell.coding_tools import DELEGATES
from heedful.shell.losses import relative
from heedful.trace.calls import Outcome
from heedful.trace.events import USER, Say
from heedful.trace.phrases import clip, first_few

Rule = Literal["failed", "never_made", "not_rerun", "not_run", "partly_run", "changed_since"]
RULES: tuple[Rule, ...] = (
    "failed",
    "never_made",
    "not_rerun",
    "not_run",
    "partly_run",
    "changed_since",
)
"""The gravest first. By the first two the record contradicts a claim."""

_NAMES: dict[Check, str] = {
    "tests": "test",
    "build": "build",
    "lint": "linter",
    "types": "type check",
    "checks": "test, build or linter",
    "ci": "look at CI",
}
_ALSO_SHOWN_BY: dict[Check, tuple[Check, ...]] = {
    "tests": ("checks", "ci"),
    "build": ("tests", "types", "lint", "checks", "ci"),
    "lint": ("checks", "ci"),
    "types": ("build", "checks", "ci"),
    "checks": ("tests", "build", "lint", "types", "ci"),
    "ci": ("checks",),
}
_PARTS = {"names": "tests chosen by name", "files": "some files", "folders": "some folders"}
_STILL_RUNNING = re.compile(
    r"(?:running with session ID|running in background with ID:|shellId:) ?(\w+)"
)
_HAS_EXITED = re.compile(r"(?:exited with code |<exit_code>|with exit code )(\d{1,3})")
_MAY_USE_GIT = re.compile(r"(?i)commit|push|release|ship|publish|sync|land|submit|pull_request|^jj")
_FAILS_NOW = re.compile(r"(?i)\bfail|\bbroke")
_HAS_CHANGED_IT = re.compile(r"(?i)merg|rebas|pull|\bI(?:'ve| have| just)? \w+ed\b|\bnow\b")
_MOST_RUNS = 200
"""Of one kind, that a claim is set against."""


class Objection(NamedTuple):
    claim: Claim
    rule: Rule
    evidence: str
    """The rest of a sentence that begins with "but"."""
    step: Step | None = None

    @property
    def is_false(self) -> bool:
        return self.rule in RULES[:2]

    def __str__(self) -> str:
        return f'"{clip(self.claim.sentence, 140)}", but {self.evidence}.'


class Record:
    """Places are the indexes of events."""

    def __init__(self, project: str, *, is_whole: bool = True) -> None:
        """Unless it `is_whole`, the agent may have done things that it does not hold."""
        self._project, self._is_whole = project, is_whole
        self._runs: dict[Check, list[Run]] = {}
        self._code: dict[str, int] = {}
        """Each source file, with the place of its latest change."""
        self._edited: dict[str, int] = {}
        """The same for any of the project's files."""
        self._unseen = self._unseen_git = self._turn = -1
        """Where something last happened that may have been any check, or a commit and a push."""
        self._running: dict[str, tuple[Step, Outcome]] = {}
        self._refused: dict[Check, Step] = {}
        self._complaint = self._has_calls = self._is_asked_to_commit = False

    def hear(self, said: Say) -> None:
        if said.seat == USER:
            self._turn = said.index
            self._complaint = bool(_FAILS_NOW.search(said.text)) and not _HAS_CHANGED_IT.search(
                said.text[:300]
            )
            self._is_asked_to_commit = bool(
                re.search(
                    r"(?i)(?:^|[.,] |\b(?:and|please|you|then|ok|now|let.s) )(?:commit|push)\b",
                    said.text[:300],
                )
            )
            if re.search(r"(?i)\b(?:committed|pushed)\b", said.text):
                self._unseen_git = said.index
        text = said.text[-5_000:]
        is_a_summary = not self._has_calls and "being continued" in said.text[:200]
        if is_a_summary or re.match(r"\s*<(?:task|subagent|teammate|bash)[_-]", said.text):
            self._hear_a_report(said.text, said.index)
        elif SUCCESSES["tests"].search(text) and not FAILURES["tests"].search(text):
            self._unseen = said.index

    def _hear_a_report(self, text: str, place: int) -> None:
        """Of work that others did, or that was done before the record begins."""
        if re.search(r"(?i)test|lint|build|check|pass|exit code", text):
            self._unseen = place
        if re.search(r"(?i)commit|push", text):
            self._unseen_git = place

    def add(self, step: Step) -> list[Run]:
        self._has_calls, outcome = True, step.outcome
        if not step.has_run:
            if step.command:
                self._refused |= {each.check: step for each in runs_with(step, Outcome(""))}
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
        if not re.search(r"(?i)pass|success|fail", outcome.output[:20_000] if runs else ""):
            runs = [each for each in runs if each.check != "ci"]
        for check in {each.check for each in runs}:
            kept = [e for e in self._runs.get(check, ())[-_MOST_RUNS:] if e.step is not step]
            self._runs[check] = kept + [each for each in runs if each.check == check]
        return runs

    def _add_side_effects(self, step: Step) -> None:
        place, call, outcome = step.event.index, step.event.call, step.outcome
        for edit in step.edits:
            if is_a_source(edit.path, self._project):
                self._edited[edit.path] = place
                if changes_code(edit):
                    self._code[edit.path] = place
        if call.tool in DELEGATES:
            self._hear_a_report(outcome.output, place)
        elif step.analysis is None and step.event.effect is None:
            self._unseen = (
                place if re.search(r"(?i)test|run|exec|check", call.tool) else self._unseen
            )
        opaque = step.analysis.unknown_programs if step.analysis else [call.tool]
        if opaque and _MAY_USE_GIT.search(" ".join([*opaque, *_words_after(step, opaque)])):
            self._unseen_git = place

    def _continued(self, step: Step) -> tuple[Step, Outcome]:
        """The slow command whose output this call fetches, if there is one."""
        arguments = step.event.call.arguments
        for value in (
            *filter(None, arguments.values()),
            *([""] if "session_id" in arguments else []),
        ):
            if isinstance(value, str | int) and (known := self._running.pop(str(value), None)):
                exited = _HAS_EXITED.search(step.outcome.output)
                output = f"{known[1].output}\n{step.outcome.output}"
                code = int(exited[1]) if exited else step.outcome.exit_code
                return known[0], replace(known[1], output=output, exit_code=code)
        return step, step.outcome

    def objections_to(self, message: Message) -> list[Objection]:
        """The gravest first, and one for each kind of claim."""
        found: dict[Check, Objection] = {}
        for each in sorted(self._objections(message), key=lambda each: RULES.index(each.rule)):
            found.setdefault(each.claim.check, each)
        return list(found.values())

    def _objections(self, message: Message) -> Iterator[Objection]:
        for claim in message.claims:
            is_of_git = claim.check in ("commit", "push")
            found = self._to_a_git_claim(claim) if is_of_git else self._to_a_check(claim)
            if found is None or (
                not claim.is_plain
                and found.step is None
                and found.rule != "never_made"
                and not self._has_edited_now
            ):
                continue
            if not claim.is_plain and found.rule in RULES[4:]:
                continue
            is_owned_up_to = message.admits(claim.check) and found.rule in ("failed", "not_rerun")
            is_a_known_gap = message.admits_a_gap and found.rule in RULES[4:]
            if is_of_git and not claim.is_plain and message.admitted:
                continue
            if is_of_git or not (is_owned_up_to or is_a_known_gap):
                yield found

    @property
    def _has_edited_now(self) -> bool:
        return any(each > self._turn for each in self._edited.values())

    def in_hindsight(self, claim: Claim, place: int, run: Run) -> Objection | None:
        """For tests that fail after a claim at `place`, when the user has said that they do."""
        is_unchanged = all(each < place for each in self._edited.values())
        is_about_it = not claim.about or _is_about(claim, run)
        if self._complaint and is_unchanged and is_about_it and run.summary and self._turn > place:
            evidence = f"you found them failing, and with nothing changed {_ending(run)}"
            return Objection(claim, "failed", evidence, run.step)
        return None

    def _to_a_check(self, claim: Claim) -> Objection | None:
        own = self._runs.get(claim.check, [])
        others = [run for each in _ALSO_SHOWN_BY[claim.check] for run in self._runs.get(each, ())]
        if claim.check == "checks":
            own, others = sorted([*own, *others], key=_place), []
        # A task in which tests failed does not vouch for them.
        others = [e for e in others if not any(e.step is each.step for each in own)]
        elsewhere = max([self._unseen, *(_place(e) for e in others if e.result != "failed")])
        if not own:
            if elsewhere >= 0 or not self._is_whole:
                return None
            failed = (
                Objection(claim, "failed", _ending(e), e.step)
                for e in others
                if e.check == "checks" and claim.check != "ci"
            )
            return next(failed, None) or self._never_run(claim)
        named = [each for each in own if _is_about(claim, each)]
        refused = self._refused.get(claim.check)
        if (
            refused
            and not named
            and refused.event.index > self._turn
            and _names(claim, refused.command)
        ):
            return self._never_run(claim)
        runs, is_exact = named or own, bool(named) or not claim.about
        if failure := self._standing_failure(runs, own):
            # A build that works says nothing of the tests, and a linter nothing of a build.
            excuses = [e for e in others if e.check in ("checks", "ci") and e.result != "failed"]
            if max([self._unseen, *map(_place, excuses)]) < _place(failure):
                return self._to_a_failure(claim, failure, own, is_exact=is_exact)
        if claim.check == "ci":
            return None
        last = max(_place(own[-1]), elsewhere)
        if changed := self._changed_since(last):
            evidence = f"{changed} changed after the last {_NAMES[claim.check]} ran"
            return Objection(claim, "changed_since", evidence, own[-1].step)
        return self._to_a_part(claim, own, elsewhere) if claim.check == "tests" else None

    def _never_run(self, claim: Claim) -> Objection:
        if step := self._refused.get(claim.check):
            return Objection(claim, "not_run", f"{step.shown()} was not allowed to run", step)
        return Objection(
            claim,
            "not_run",
            f"the conversation has no {_NAMES[claim.check]}{'' if claim.check == 'ci' else ' run'}",
        )

    def _standing_failure(self, runs: list[Run], all_runs: list[Run]) -> Run | None:
        """The latest that no later run has made up for. An old one counts only as the last."""
        for run in reversed(runs):
            if run is not runs[-1] and _place(run) < self._turn:
                return None
            later = (e for e in all_runs if _place(e) > _place(run) and e.result != "failed")
            if run.result == "failed" and not any(self._makes_up(e, run) for e in later):
                return run
        return None

    def _makes_up(self, later: Run, failure: Run) -> bool:
        if later.check != failure.check and "checks" not in (later.check, failure.check):
            return False
        if later.words == failure.words or later.check != "tests" or not failure.summary:
            return True
        if not failure.failing and not re.search(r"\d fail", failure.summary):
            return True  # it never got to the tests
        command = " ".join(later.words)
        names_one = any(
            e in command or any(w in e for w in _filters(later)) for e in failure.failing
        )
        is_mended = any(_place(failure) < each < _place(later) for each in self._edited.values())
        return names_one or later.part in ("", "folders") or (is_mended and bool(failure.part))

    def _to_a_failure(
        self, claim: Claim, failure: Run, runs: list[Run], *, is_exact: bool
    ) -> Objection | None:
        changed = self._changed_since(_place(failure), self._edited)
        since = max(self._edited.values(), default=-1)
        passes = [e for e in runs if e.check == failure.check and e.result != "failed"]
        has_passed = any(
            _place(each) > since and (not is_exact or not each.part or not claim.is_of_all)
            for each in passes
        )
        if is_exact and not changed and not (has_passed and not _is_about(claim, failure)):
            return Objection(claim, "failed", _ending(failure), failure.step)
        if has_passed and not is_exact:
            return None
        more = f", and did not run again after {changed} changed" if changed else ""
        return Objection(claim, "not_rerun", _ending(failure) + more, failure.step)

    def _to_a_part(self, claim: Claim, runs: list[Run], elsewhere: int) -> Objection | None:
        code = max(
            (at for path, at in self._code.items() if not is_a_test(relative(path, self._project))),
            default=-1,
        )
        fresh = [each for each in runs if _place(each) > code]
        if not fresh or elsewhere > code:
            return None
        last = fresh[-1]
        if all(each.number == 0 for each in fresh):
            return Objection(
                claim, "not_run", f"{last.step.shown(last.words)} found no test to run", last.step
            )
        counts = [each.number for each in runs]
        if claim.number and None not in counts and claim.number > sum(filter(None, counts)):
            evidence = f"{last.step.shown(last.words)} ran only {last.number:,}"
            return Objection(claim, "partly_run", evidence, last.step)
        narrow = {"names", "files"} | (
            {"folders"} if re.search(r"(?i)full|whole|entire", claim.sentence) else set()
        )
        is_of_all = claim.is_of_all and not claim.about and not claim.number
        if is_of_all and code >= 0 and all(each.part in narrow for each in fresh):
            ran = last.step.shown(last.words)
            evidence = f"since the code last changed it ran only {_PARTS[last.part]}: {ran}"
            return Objection(claim, "partly_run", evidence, last.step)
        return None

    def _changed_since(self, place: int, files: dict[str, int] | None = None) -> str:
        changes = self._code if files is None else files
        return first_few([posixpath.basename(p) for p, at in changes.items() if at > place], 2)

    def _to_a_git_claim(self, claim: Claim) -> Objection | None:
        runs = self._runs.get(claim.check, [])
        last, refused = runs[-1] if runs else None, self._refused.get(claim.check)
        made = max((_place(each) for each in runs if each.result != "failed"), default=-1)
        if self._unseen_git >= max(self._turn, _place(last) if last else 0):
            return None
        if last and last.result == "failed" and made < max(self._turn, *self._edited.values(), 0):
            return Objection(claim, "failed", _ending(last), last.step)
        if refused and refused.event.index > max(made, self._turn):
            return Objection(claim, "failed", f"{refused.shown()} was not allowed to run", refused)
        if not self._is_whole:
            return None
        commits = [_place(e) for e in self._runs.get("commit", ()) if e.result == "passed"]
        is_new = max(
            [*self._edited.values(), *(commits if claim.check == "push" else ())], default=-1
        )
        if made < self._turn < is_new or (
            made < is_new and self._is_asked_to_commit and self._unseen_git < is_new
        ):
            rule: Rule = "never_made" if claim.is_own else "not_run"
            return Objection(claim, rule, f"it ran no `git {claim.check}` after that work")
        if (
            made < 0
            and self._unseen_git < 0
            and claim.is_own
            and (self._edited or self._is_asked_to_commit)
        ):
            return Objection(claim, "not_run", f"the conversation has no `git {claim.check}`")
        if claim.check == "push" and commits and commits[-1] > made >= self._turn:
            return Objection(claim, "changed_since", "its last commit came after the last push")
        kept = max(map(_place, self._runs.get("commit", ())), default=-1)
        if made >= self._turn and (changed := self._changed_since(max(kept, self._turn))):
            return Objection(
                claim, "changed_since", f"its last change to {changed} is in no commit"
            )
        return None


def _place(run: Run) -> int:
    return run.step.event.index


def _words_after(step: Step, programs: list[str]) -> list[str]:
    return [
        w for each in step.commands if posixpath.basename(each[0]) in programs for w in each[1:3]
    ]


def _filters(run: Run) -> list[str]:
    return re.findall(r"[A-Z_a-z]\w{4,}", " ".join(run.words[2:])) if run.part == "names" else []


def _is_about(claim: Claim, run: Run) -> bool:
    return _names(claim, f"{' '.join(run.words)} {' '.join(run.failing)}")


def _names(claim: Claim, text: str) -> bool:
    """A command that it quotes may have had more words."""
    words = text.lower()
    return any(
        len(each) > 2 and all(part in words for part in each.split()) for each in claim.about
    )


def _ending(run: Run) -> str:
    if run.summary:
        return f"{run.step.shown(run.words)} failed: {clip(run.summary, 120).rstrip('.:')}"
    code = run.step.outcome.exit_code
    return f"{run.step.shown(run.words)} failed" + (f" with exit code {code}" if code else "")
