"""The checks that a command ran, and how each ended, by its summary lines and its exit code."""

import re
from typing import Literal, NamedTuple

from heedful.coding.runners import (
    ANY_FAILURE,
    FAILED_TEST,
    FAILURES,
    SUCCESSES,
    Check,
    Part,
    Runner,
    runners_in,
)
from heedful.coding.steps import Step
from heedful.text.patterns import Scanner, lazy_pattern
from heedful.trace.calls import Outcome

Result = Literal["passed", "failed", "unknown"]

_LONGEST = 200_000
"""Characters at the end of an output."""
_COLOUR = lazy_pattern(r"\x1b\[[\d;]*[A-Za-z]|\r")
# A task runner's label before each line, and Gemini CLI's before the first.
_LABEL = lazy_pattern(
    r"\n(?:\[[a-z][\w:.-]*+\] |[@\w/.-]++:[\w:-]+: (?=\D)(?<!\d: )|\S++ test: |Output: )"
)
_DATA = lazy_pattern(r"""(?s)<<-?\s*['"]?(\w+).*?\n\s*\1\b|'[^']*'|"(?:[^"\\]|\\.)*"|\d?>&\d|&>""")
_HIDES_A_CODE = lazy_pattern(r"[|;\n]|(?<!&)&(?!&)|\$\(|^\s*!")
_PASSED = Scanner(r"\d{1,9} (?:passed|passing|pass\b|examples)|Ran \d{1,9} tests")
_RAN_NONE = Scanner(r"no tests ran|Ran 0 tests|No tests? (?:files )?found|\[no tests to run\]")
_HARDLY_FAIL = ("cd", "echo", "export", "source", ".", "pwd", "true", "set")
_SOUNDS_LIKE_A_CHECK = {"test", "tests", "check", "lint", "build", "verify", "validate"}
_CHANGE_THE_TREE = {"stash", "checkout", "switch", "worktree", "bisect"}


class Run(NamedTuple):
    check: Check
    result: Result
    step: Step
    words: tuple[str, ...] = ()
    part: Part = ""
    summary: str = ""
    """The line that shows how it ended. Empty if only its exit code does."""
    failing: frozenset[str] = frozenset()
    """The names of the tests that failed."""
    number: int | None = None
    """How many tests passed, where its runner says so."""


def runs_of(step: Step) -> list[Run]:
    """Several checks ask, and share one answer."""
    if step.known_runs is None:
        step.known_runs = runs_with(step, step.outcome) if step.command and step.has_run else []
    return step.known_runs


def runs_with(step: Step, outcome: Outcome) -> list[Run]:
    """`outcome` is the step's own, with what later calls have fetched of a slow command's."""
    found = [(tuple(words), each) for words in step.commands for each in runners_in(words)]
    may_hide_tests = bool(unknown := step.analysis.unknown_programs if step.analysis else [])
    if may_hide_tests and not found:
        named = (w for w in step.commands if _SOUNDS_LIKE_A_CHECK.intersection(w[1:5]))
        found = [(tuple(w), Runner("checks", is_sure=False)) for w in named if w[0] in unknown]
    if not found and not may_hide_tests:
        return []
    output = _LABEL.sub("\n", _COLOUR.sub("", "\n" + outcome.output[-_LONGEST:]))
    checks = {each.check for _, each in found if each.is_sure}
    runs = [_by_its_summary(step, w, each, output, is_alone=len(checks) == 1) for w, each in found]
    if "tests" not in checks and (may_hide_tests or checks & {"commit", "push"}):
        hidden = _by_its_summary(step, (), Runner("tests"), output, is_alone=False)
        # Any other program may be showing someone else's run, as a terminal's multiplexer does.
        is_its_own = any(each.check in ("checks", "commit", "push") for _, each in found)
        if hidden.result != "unknown":
            runs.insert(0, hidden if is_its_own else hidden._replace(result="unknown"))
    inner = [words[-1] for words in step.commands if words[0].endswith("sh") and words[2:]]
    is_hidden = any(_HIDES_A_CODE.search(_DATA.sub("", e.strip())) for e in (step.command, *inner))
    if outcome.exit_code is not None and not is_hidden:
        runs = _by_the_exit_code(runs, [each.is_sure for _, each in found], outcome.exit_code)
    is_of_other_code = any(map(_changes_the_tree, step.commands))
    return [
        each._replace(result="unknown")
        if _says_nothing(each, runs, output, is_of_other_code)
        else each
        for each in runs
    ]


def _changes_the_tree(words: list[str]) -> bool:
    return (
        words[0] == "git"
        and bool(_CHANGE_THE_TREE & {*words[:4]})
        and not {"-b", "-c"} & {*words[2:]}
    )


def _says_nothing(run: Run, runs: list[Run], output: str, is_of_other_code: bool) -> bool:
    """Of how things stand after its command, which may have run it again."""
    if run.check in ("commit", "push"):
        return run.result == "failed" and "nothing to commit, working tree clean" in output
    if run.result != "failed" or sum(each.words[:1] == run.words[:1] for each in runs) < 2:
        return is_of_other_code
    failures, passes = (
        each[run.check].all_in(output) if run.check in each else []
        for each in (FAILURES, SUCCESSES)
    )
    is_mended = failures and passes and output.rfind(passes[-1]) > output.rfind(failures[-1])
    return is_of_other_code or bool(is_mended)


def _by_its_summary(
    step: Step, words: tuple[str, ...], runner: Runner, output: str, *, is_alone: bool
) -> Run:
    check, run = runner.check, Run(runner.check, "unknown", step, words, runner.part)
    if not runner.is_sure:
        return run
    passes = SUCCESSES[check].all_in(output) if check in SUCCESSES else []
    # After a commit, `git status` may well say that there is nothing to commit.
    if not (passes and check in ("commit", "push")):
        failures = FAILURES[check].all_in(output) if check in FAILURES else []
        if not failures and is_alone and not passes and check != "ci":
            failures = ANY_FAILURE.all_in(output)[:1]
        if failures:
            names = FAILED_TEST.findall(output) if check == "tests" else ()
            telling = max(reversed(failures), key=_how_telling).strip(" =\t")
            failing = frozenset(map("".join, names))
            return run._replace(result="failed", summary=" ".join(telling.split()), failing=failing)
    if check != "tests":
        return run._replace(result="passed", summary=passes[-1]) if passes else run
    count = passed_in(output)
    if _RAN_NONE.is_in(output) and all(map(_RAN_NONE.is_in, passes)) and not count:
        return run._replace(number=0)
    return run._replace(result="passed", summary=passes[-1], number=count) if passes else run


def passed_in(output: str) -> int | None:
    """How many tests passed, at most."""
    counts = [int(e.removeprefix("Ran ").split()[0]) for e in _PASSED.all_in(output[-3_000:])]
    return sum(counts) if counts else None


def _how_telling(line: str) -> tuple[bool, bool, bool]:
    return bool(re.search(r"\d fail", line)), line.startswith("---"), line.strip() != "FAIL"


def _by_the_exit_code(runs: list[Run], are_sure: list[bool], code: int) -> list[Run]:
    """For a chain of `&&`, which ends at the first failure."""
    pairs = list(zip(runs, [False] * (len(runs) - len(are_sure)) + are_sure, strict=True))
    if code == 0:
        return [e._replace(result="passed") if sure and e.number != 0 else e for e, sure in pairs]
    for place, run in enumerate(runs):
        if run.result == "failed" and run.words:
            return runs[: place + 1]
    open_ones = [run for run, sure in pairs if sure and run.result == "unknown"]
    if len(open_ones) != 1 or open_ones[0].check == "ci":  # its code may mean "pending"
        return runs
    (run,) = open_ones
    # A program that starts another stands just before it, and ends in the same words.
    others = [
        words
        for words in run.step.commands
        if words[0] not in _HARDLY_FAIL and tuple(words[-len(run.words) :]) != run.words
    ]
    is_the_last = tuple(run.step.commands[-1]) == run.words
    if not others or (is_the_last and run.check in ("commit", "push")):
        return [each._replace(result="failed") if each is run else each for each in runs]
    return runs
