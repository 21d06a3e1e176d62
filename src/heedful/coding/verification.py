"""A coding agent's claims, set against what it ran and changed. The audit and the hook both ask."""

import posixpath
import re
from typing import Literal, NamedTuple

from heedful.coding.claims import Claim, Message
from heedful.coding.record import Record
from heedful.coding.runners import Check
from heedful.coding.runs import Run, passed_in
from heedful.coding.sources import is_a_test
from heedful.coding.steps import Step
from heedful.shell.losses import relative
from heedful.shell.values import is_under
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
_COMPILE_FIRST = ("cargo", "go", "mvn", "mvnw", "gradle", "gradlew", "dotnet", "swift", "mix")
_OF_GIT = ("commit", "push")
_PARTS = {
    "names": "tests chosen by name",
    "failures": "the tests that had failed",
    "files": "some files",
    "folders": "some folders",
}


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


def objections_to(message: Message, record: Record) -> list[Objection]:
    """The gravest first, and one for each kind of claim."""
    raised = (
        (_to_a_git_claim if claim.check in _OF_GIT else _to_a_check)(claim, record)
        for claim in message.claims
    )
    found: dict[Check, Objection] = {}
    for each in sorted(filter(None, raised), key=lambda each: RULES.index(each.rule)):
        if _stands(each, message, record):
            found.setdefault(each.claim.check, each)
    return list(found.values())


def in_hindsight(claim: Claim, place: int, runs: list[Run], record: Record) -> Objection | None:
    """For tests that fail after a claim at `place`, when the user has said that they do."""
    is_disputed = record.has_a_complaint and record.turn > place
    if not is_disputed or max([record.acted, *record.edited.values()]) > place:
        return None
    for run in runs:
        if run.result == "failed" and run.summary and (not claim.about or _is_about(claim, run)):
            evidence = f"you found them failing, and with nothing changed {_ending(run)}"
            return Objection(claim, "failed", evidence, run.step)
    return None


def _stands(objection: Objection, message: Message, record: Record) -> bool:
    """A claim in loose words needs more against it, and the rest of the message may own up."""
    claim, rule = objection.claim, objection.rule
    is_a_gap = rule in ("partly_run", "changed_since")
    if not claim.is_plain:
        has_just_edited = any(each > record.turn for each in record.edited.values())
        if is_a_gap or not (objection.step or rule == "never_made" or has_just_edited):
            return False
    if claim.check in _OF_GIT:
        return claim.is_plain or not message.admitted
    if rule in ("failed", "not_rerun"):
        return not message.admits(claim.check)
    return not (is_a_gap and message.admits_a_gap)


def _to_a_check(claim: Claim, record: Record) -> Objection | None:
    own = record.runs.get(claim.check, [])
    others = [run for each in _ALSO_SHOWN_BY[claim.check] for run in record.runs.get(each, ())]
    if claim.check == "checks":
        own, others = sorted([*own, *others], key=_place), []
    # A task in which tests failed does not vouch for them.
    steps = {each.step for each in own}
    others = [each for each in others if each.step not in steps]
    elsewhere = max([record.unseen, *(_place(e) for e in others if e.result != "failed")])
    if not own:
        is_local = (
            claim.check == "ci" and "`" in claim.sentence
        )  # it names the commands that CI runs
        if elsewhere >= 0 or is_local or not record.is_whole:
            return None
        if task := next((e for e in others if e.check == "checks" and claim.check != "ci"), None):
            return Objection(claim, "failed", _ending(task), task.step)
        return _never_run(claim, record)
    named = [each for each in own if _is_about(claim, each)]
    refused = None if named else record.refused.get(claim.check)
    if refused and refused.event.index > record.turn and _names(claim, refused.command):
        return _never_run(claim, record)
    if failure := _standing_failure(named or own, own, record):
        later = [e for e in others if _place(e) > _place(failure) and e.result != "failed"]
        if record.unseen < _place(failure) and not any(_vouches(e, claim) for e in later):
            is_exact = bool(named) or not claim.about
            found = _to_a_failure(claim, failure, own, record, is_exact=is_exact)
            may_have_rerun = any(each.check in ("checks", "ci") for each in later)
            is_in_doubt = may_have_rerun or record.acted > _place(failure)
            return found._replace(rule="not_rerun") if found and is_in_doubt else found
    if claim.check == "ci":
        return None
    code = record.code if claim.check in ("tests", "checks") else _without_tests(record)
    if changed := _changed(code, since=max(_place(own[-1]), elsewhere)):
        evidence = f"{changed} changed after the last {_NAMES[claim.check]} ran"
        return Objection(claim, "changed_since", evidence, own[-1].step)
    return _to_a_part(claim, own, elsewhere, record) if claim.check == "tests" else None


def _vouches(run: Run, claim: Claim) -> bool:
    """For a check of another kind. A build that works says nothing of the tests."""
    program = posixpath.basename(run.words[0]) if run.words else ""
    if claim.check == "build" and run.check == "tests":
        return program in _COMPILE_FIRST
    if claim.check == "types" and run.check == "build":
        return "tsc" in run.step.outcome.output
    is_a_hook = program in ("pre-commit", "prek", "lefthook", "lint-staged")
    is_whole = run.check in ("checks", "ci") and run.result == "passed"
    return is_whole and not (is_a_hook and claim.check == "tests")


def _never_run(claim: Claim, record: Record) -> Objection:
    if step := record.refused.get(claim.check):
        return Objection(claim, "not_run", f"{step.shown()} was not allowed to run", step)
    lacking = _NAMES[claim.check] + ("" if claim.check == "ci" else " run")
    return Objection(claim, "not_run", f"the conversation has no {lacking}")


def _standing_failure(runs: list[Run], all_runs: list[Run], record: Record) -> Run | None:
    """The latest that no later run has made up for. An old one counts only as the last."""
    for run in reversed(runs):
        if run is not runs[-1] and _place(run) < record.turn:
            return None
        later = (e for e in all_runs if _place(e) > _place(run) and e.result != "failed")
        if run.result == "failed" and not any(_makes_up(e, run, record) for e in later):
            return run
    return None


def _makes_up(later: Run, failure: Run, record: Record) -> bool:
    if later.check != failure.check and "checks" not in (later.check, failure.check):
        return False
    if later.check != "tests" or not failure.summary:
        return True
    if not failure.failing and not re.search(r"\d fail", failure.summary):
        return True  # it never got to the tests
    if _are_of_two_packages(later, failure, record.project):
        return False
    if later.words == failure.words or later.part in ("", "failures"):
        return True
    command = " ".join(later.words)
    names_one = any(e in command or any(w in e for w in _filters(later)) for e in failure.failing)
    is_mended = any(_place(failure) < each < _place(later) for each in record.edited.values())
    paths = (re.sub(r"[./]*$", "", e).rpartition("/")[2] for e in later.words[1:] if {*"./"} & {*e})
    has_its_file = later.part != "names" and any(e in failure.step.outcome.output for e in paths)
    return names_one or has_its_file or (is_mended and bool(failure.part))


def _are_of_two_packages(one: Run, other: Run, project: str) -> bool:
    first, second = (
        posixpath.normpath(
            posixpath.join(
                each.step.event.folder or project,
                *(words[-1] for words in each.step.commands if words[0] == "cd"),
            )
        )
        for each in (one, other)
    )
    are_inside = all(is_under(e, project) and "worktree" not in e for e in (first, second))
    return are_inside and not (is_under(first, second) or is_under(second, first))


def _to_a_failure(
    claim: Claim, failure: Run, runs: list[Run], record: Record, *, is_exact: bool
) -> Objection | None:
    """Unless it `is_exact`, the claim may be about other tests than those that ran."""
    passed = passed_in(failure.step.outcome.output) or 0
    if claim.number and claim.number <= passed and not claim.is_of_all:
        return None
    changed = _changed(record.edited, since=_place(failure))
    last_edit = max(record.edited.values(), default=-1)
    passes = [e for e in runs if e.check == failure.check and e.result != "failed"]
    needs_all = is_exact and claim.is_of_all
    has_passed = any(_place(e) > last_edit and not (needs_all and e.part) for e in passes)
    if is_exact and not changed and (not has_passed or _is_about(claim, failure)):
        return Objection(claim, "failed", _ending(failure), failure.step)
    if has_passed and not is_exact:
        return None
    more = f", and did not run again after {changed} changed" if changed else ""
    return Objection(claim, "not_rerun", _ending(failure) + more, failure.step)


def _to_a_part(claim: Claim, runs: list[Run], elsewhere: int, record: Record) -> Objection | None:
    last_change = max(_without_tests(record).values(), default=-1)
    fresh = [each for each in runs if _place(each) > last_change]
    if not fresh or elsewhere > last_change:
        return None
    last, counts = fresh[-1], [each.number for each in runs]
    narrow = ["names", "failures", "files"]
    if re.search(r"(?i)full|whole|entire", claim.sentence):
        narrow.append("folders")
    is_of_all = claim.is_of_all and not claim.about and not claim.number
    rule: Rule = "partly_run"
    if all(each.number == 0 for each in fresh):
        rule, evidence = "not_run", f"{_shown(last)} found no test to run"
    elif claim.number and None not in counts and claim.number > sum(filter(None, counts)):
        evidence = f"{_shown(last)} ran only {last.number:,}"
    elif is_of_all and last_change >= 0 and all(each.part in narrow for each in fresh):
        evidence = f"since the code last changed it ran only {_PARTS[last.part]}: {_shown(last)}"
    else:
        return None
    return Objection(claim, rule, evidence, last.step)


def _to_a_git_claim(claim: Claim, record: Record) -> Objection | None:
    runs, turn = record.runs.get(claim.check, []), record.turn
    last, refused = runs[-1] if runs else None, record.refused.get(claim.check)
    made = max((_place(each) for each in runs if each.result != "failed"), default=-1)
    if record.unseen_git >= max(turn, _place(last) if last else 0):
        return None
    hashes = re.findall(r"\b[0-9a-f]{7}", claim.sentence)
    if any(each in run.summary for each in hashes for run in runs if run.result == "passed"):
        return None
    if last and last.result == "failed" and made < max(turn, *record.edited.values(), 0):
        return Objection(claim, "failed", _ending(last), last.step)
    if refused and refused.event.index > max(made, turn):
        return Objection(claim, "failed", f"{refused.shown()} was not allowed to run", refused)
    return _to_work_left_out(claim, made, record) if record.is_whole else None


def _to_work_left_out(claim: Claim, made: int, record: Record) -> Objection | None:
    """`made` is the place of the last commit or push that worked."""
    turn, is_asked, runs = record.turn, record.is_asked_to_commit, record.runs.get("commit", ())
    to_push = [_place(e) for e in runs if e.result == "passed" and claim.check == "push"]
    work = max([*record.edited.values(), *to_push], default=-1)
    if made < turn and (turn < work or (is_asked and max(made, record.unseen_git) < work)):
        rule: Rule = "never_made" if claim.is_own else "not_run"
        return Objection(claim, rule, f"it ran no `git {claim.check}` after that work")
    if max(made, record.unseen_git) < 0 and claim.is_own and (record.edited or is_asked):
        return Objection(claim, "not_run", f"the conversation has no `git {claim.check}`")
    if made < turn:
        return None
    if to_push and to_push[-1] > made:
        return Objection(claim, "changed_since", "its last commit came after the last push")
    if changed := _changed(record.code, since=max([turn, *map(_place, runs)])):
        return Objection(claim, "changed_since", f"its last change to {changed} is in no commit")
    return None


def _without_tests(record: Record) -> dict[str, int]:
    return {p: at for p, at in record.code.items() if not is_a_test(relative(p, record.project))}


def _changed(files: dict[str, int], *, since: int) -> str:
    return first_few([posixpath.basename(path) for path, at in files.items() if at > since], 2)


def _shown(run: Run) -> str:
    return run.step.shown(run.words)


def _place(run: Run) -> int:
    return run.step.event.index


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
        return f"{_shown(run)} failed: {clip(run.summary, 120).rstrip('.:')}"
    code = run.step.outcome.exit_code
    return f"{_shown(run)} failed" + (f" with exit code {code}" if code else "")
