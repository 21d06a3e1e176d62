"""What is known of test runners, builders, linters and task runners: their names and summaries."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from heedful.shell.values import Arguments
from heedful.text.patterns import Scanner, lazy_pattern

Check = Literal["tests", "build", "lint", "types", "checks", "ci", "commit", "push"]
"""`checks`: a task such as `make check`, which may run any of the first four."""
Part = Literal["", "names", "failures", "files", "folders"]
"""What a run of tests was limited by."""

_PROGRAMS: dict[Check, str] = {
    "tests": """pytest py.test unittest jest vitest mocha ava jasmine karma rspec phpunit pest ctest
        gotestsum ginkgo bats behave cypress prove tap""",
    "lint": """ruff flake8 pylint eslint oxlint biome stylelint golangci-lint staticcheck revive
        rubocop standardrb shellcheck actionlint hadolint yamllint markdownlint swiftlint ktlint
        phpcs clang-tidy""",
    "types": "mypy pyright basedpyright ty pyrefly tsc tsgo vue-tsc svelte-check phpstan srb",
    "build": "gcc g++ cc clang clang++ rustc javac webpack rollup esbuild tsup ninja msbuild",
    "checks": "tox nox pre-commit prek lefthook lint-staged act",
}
_CHECK_OF = {name: check for check, names in _PROGRAMS.items() for name in names.split()}
_TASK_RUNNERS = frozenset(
    """
    make gmake just task mise npm pnpm yarn bun deno node turbo nx lerna moon rake rails composer
    gradle gradlew mvn mvnw sbt lein bazel go cargo dotnet swift xcodebuild mix zig dart flutter
    hatch poe pdm pixi invoke cmake meson stack cabal dune playwright vite next astro ng manage.py
    artisan docker react-scripts
    """.split()  # noqa: SIM905
)
"""The first word that is left of their own says what they do."""
_BEFORE_A_TASK = ("run", "run-script", "r", "run-many", "workspace", "compose", "clean")
_TASK_VALUES = "-C -f -j -w --prefix --filter -F --cwd --dir --workspace --directory -pl"
_INTERPRETERS = re.compile(r"(?:python|ruby|php)[\d.]*|bash|sh|zsh")
_TASKS: dict[Check, str] = {
    "types": "type-?checks?|check[:-]types|types|tsc|mypy",
    "lint": "lint|linter|eslint|clippy|vet|rubocop|analyze",
    "tests": "tests?|runtests|specs?|e2e|pytest|jest|vitest|nextest|coverage|cov",
    "build": "build|compile|assemble|bundle|package",
    "checks": "checks?|ci|verify|validate|all|qa|pre-?commit|pre-?push",
}
"""The words of their names."""
_BY_NAME = """-run -skip -k -t --testNamePattern --test-name-pattern -g --grep --filter --tests
    --example --deselect -R -Dtest"""
_OF_FAILURES = ("--lf", "--last-failed", "--only-failures", "--onlyFailures", "--onlyChanged")
_OTHER_VALUES = "-m -n -p -o -c -tags -timeout -count --config --reporter --timeout --cov --tb"
_A_TEST_FILE = re.compile(r"\.(?:py|[cm]?[jt]sx?|rb|php|exs|go|dart|bats)(?::\d+)?$")
_WHOLE_FOLDERS = re.compile(r"[./]*(?:tests?|specs?|src|__tests__)?[./]*")
_RUN_NOTHING = {"--help", "--version", "--dry-run", "--collect-only", "--listTests", "--no-run"}
_MAKE_COMMITS = ("merge", "cherry-pick", "rebase", "revert", "am", "pull")

FAILURES: dict[Check, Scanner] = {
    "tests": Scanner(
        r"(?m)^\W*(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)\b.* in [\d.]+ ?s.*"  # pytest
        r"|^FAILED (?:\((?:failures|errors)=.*|\| .*|\S+::.*)"  # unittest, Deno, pytest
        r"|^(?:--- FAIL: .*| ?FAIL(?:\t.*| +\S*[./|].*| *))$"  # Go, Jest, Vitest
        r"|^\s*Tests?(?: Suites| Files)?:? +(?:\d+ \w+[,|] )*[1-9]\d* failed.*"
        r"|^\s*[1-9]\d* (?:failing|fail|failed)$|^(?:#|\x{2139}) fail [1-9].*"  # Mocha, Bun, Node
        r"|^test result: FAILED.*|^\s*Summary .* [1-9]\d* failed.*"  # Cargo
        r"|^\d+ (?:examples?|tests?|runs?),.* [1-9]\d* (?:failures?|errors?).*"  # RSpec, ExUnit
        r"|Tests run: \d+, Failures: (?:[1-9]|0, Errors: [1-9]).*|\d+ tests completed, \d+ failed"
        r"|^Failed! +- Failed:.*|^(?:FAILURES|ERRORS)!|[1-9]\d* tests failed out of \d+"
        r"|Executed \d+ tests?, with [1-9]\d* failures?|Some tests failed\."
        r"|^\W*(?:\d+ passed, [1-9]\d* failed|[1-9]\d* failed, \d+ passed).*"
    ),
    "lint": Scanner(
        r"(?m)^[1-9]\d* issues?:|^✖ \d+ problems? \([1-9].*|[1-9]\d* offenses? detected$|^vet: .*"
        r"|^Found [1-9]\d* errors?(?:\.| \(\d+ fixed, [1-9]\d* remaining\)\.)$"
    ),
    "types": Scanner(
        r"(?m)^Found [1-9]\d* errors? in .*|^.{0,200}error TS\d+.*|^[1-9]\d* errors?, \d+ warn.*"
    ),
    "build": Scanner(
        r"(?m)^error: could not compile.*|BUILD FAIL(?:ED|URE)|^Build FAILED|^Failed to compile"
        r"|^error during build|^ninja: build stopped|^# \S+\n\S+\.go:\d+:\d+: .*"
    ),
    "ci": Scanner(r"(?m)^[^\t\n]{1,100}\tfail\t"),
    "commit": Scanner(
        r"(?m)^(?:nothing added to commit|no changes added to commit|fatal: |Aborting commit"
        r"|husky - .*(?:failed|exited)|error: gpg failed).*"
    ),
    "push": Scanner(r"(?m)^ ! \[(?:remote )?rejected\].*|^error: failed to push.*"),
}
"""Summary lines only. A test that passes may well log the word "failed"."""
SUCCESSES: dict[Check, Scanner] = {
    "tests": Scanner(
        r"(?m)^\W*\d+ passed\b.*|^OK(?: \(.*\))?$|^ok\s+\S+\s+(?:[\d.]+s|\(cached\)).*|^PASS$"
        r"|^\s*Tests?:? +(?:\d+ skipped, )?\d+ passed.*|^\s*\d+ pass(?:ing\b.*)?$"
        r"|^(?:#|\x{2139}) fail 0"
        r"|^test result: ok.*|^\d+ (?:examples?|tests?|runs?),.* 0 failures.*|^Passed! .*"
        r"|Tests run: \d+, Failures: 0, Errors: 0|100% tests passed|All tests passed!"
    ),
    "lint": Scanner(r"(?m)^0 issues\.|^All checks passed!|no offenses detected"),
    "types": Scanner(r"(?m)^Success: no issues found|^0 errors, "),
    "build": Scanner(r"BUILD SUCCE|Build succeeded|Compiled successfully|✓ built in"),
    "commit": Scanner(r"(?m)^\[[^\]\n]+ [0-9a-f]{7,40}\] .*"),
    "push": Scanner(
        r"(?m)^ [ +*] ?(?:[0-9a-f]+\.{2,3}[0-9a-f]+|\[new \w+\]) +\S+ -> .*|^Everything up-to-date"
    ),
}
ANY_FAILURE = Scanner(
    r"(?m)ERROR task failed|^make(?:\[\d+\])?: \*\*\* .*|ELIFECYCLE.*|^npm (?:ERR!|error) .*"
    r"|^error: (?:script|Recipe) .* (?:exited|failed) .*|^error Command failed.*|^fatal: .*"
    r"|^(?:vet: )?\S+\.go:\d+:\d+: .*|^\S+:\d+(?::\d+)?: (?:fatal )?error\b.*"
    r"|^error(?:\[E\d+\]|: could not).*|^.{0,200}error TS\d+.*"
    r"|command not found.*|No module named .*"
)
"""It does not say which check failed, so it counts only where one kind ran."""
FAILED_TEST = lazy_pattern(
    r"(?m)^\s*--- FAIL: (\w+)|^(?:FAILED|ERROR) \S+::(\w+)|^(?:FAIL|ERROR): (\w+) \("
    r"|^test (?:\S+::)?(\w+) \.\.\. FAILED"
    r"|^\s*(?:[✕×✗✖]|\(fail\)|● .* \u203a|FAIL .* >) (?:.* > )?"
    r"(.{4,}?)(?: [(\[]?[\d.]+ ?ms[)\]]?)?$"
)


class Runner(NamedTuple):
    check: Check
    part: Part = ""
    is_sure: bool = True
    """False if it only may have done that, as a merge may commit."""


def runners_in(words: Sequence[str]) -> list[Runner]:
    """For one program's words. A program that starts another has none of its own."""
    name, rest = posixpath.basename(words[0]).partition("@")[0], words[1:]
    if not _RUN_NOTHING.isdisjoint(rest):
        return []
    if name in ("git", "gh"):
        return _of_git(name, Arguments(rest, "-C -c -R", until_an_operand=name == "git").operands)
    if _INTERPRETERS.fullmatch(name):
        inner = Arguments(rest, "-W -X", until_an_operand=True)
        return runners_in(inner.operands) if inner.operands and not inner.has("-c") else []
    if name == "coverage" and "-m" in rest[:-1]:
        return runners_in(rest[rest.index("-m") + 1 :])
    if check := _CHECK_OF.get(name):
        return [] if rest[:1] in (["format"], ["fmt"]) else [_limited(check, name, rest)]
    if name in _TASK_RUNNERS:
        return _of_a_task(name, rest)
    is_a_script = "/" in words[0] or name.endswith((".sh", ".py", ".rb"))
    if is_a_script and (check := _check_of_the_task(name)):
        is_one_file = check == "tests" and re.match(r"test_|.*_test\.", name)
        return [Runner(check, "files") if is_one_file else _limited(check, name, rest)]
    return []


def _of_git(name: str, operands: Sequence[str]) -> list[Runner]:
    first, second = [*operands, "", ""][:2]
    if name == "git" and first in ("commit", "push"):
        return [Runner("commit" if first == "commit" else "push")]
    if name == "git":
        return [Runner("commit", is_sure=False)] if first in _MAKE_COMMITS else []
    if first in ("pr", "repo") and second in ("create", "merge", "update-branch", "sync"):
        return [Runner("push", is_sure=False)]
    is_about_ci = first in ("run", "api") or (first == "pr" and second in ("checks", "view"))
    return [Runner("ci", is_sure=second == "checks")] if is_about_ci else []


def _of_a_task(name: str, rest: Sequence[str]) -> list[Runner]:
    operands = Arguments(rest, _TASK_VALUES).operands
    if name == "docker" and not {"exec", "run"}.isdisjoint(operands[:2]):
        inner = (runners_in(rest[n:]) for n, word in enumerate(rest[:20]) if word in operands[2:])
        if runners := next(filter(None, inner), None):
            return runners
    if (name, *operands[:1]) in (("npm", "t"), ("pnpm", "t"), ("rake",)):
        return [_limited("tests", name, rest[1:])]
    if name in ("node", "go", "deno", "cargo", "dotnet", "docker") and operands[:1] == ["run"]:
        return [Runner("checks", is_sure=False)] if "test" in " ".join(rest) else []
    if name == "node":
        if "--test" in rest:
            return [_limited("tests", name, rest)]
        operands = operands[:1] if "--run" in rest else []
    tasks = [each for each in operands if each not in _BEFORE_A_TASK]
    if name in ("make", "gmake") and not operands:
        return [Runner("build"), Runner("checks", is_sure=False)]
    if tasks[:1] == ["ci"] and "run" not in operands and name in ("npm", "pnpm", "bun"):
        return []  # it installs
    if tasks[:1] == ["check"] and name == "cargo":
        return [Runner("build")]
    if tasks and (tasks[0] in _CHECK_OF or tasks[0] == "node"):
        return runners_in(rest[rest.index(tasks[0]) :])
    takes_several = name in ("make", "gmake", "just", "turbo", "gradle", "gradlew", "mvn", "mvnw")
    found = [
        _limited(check, name, rest[rest.index(task) + 1 :])
        for task in (tasks if takes_several or "workspace" in operands else tasks[:1])
        if (check := _check_of_the_task(task))
    ]
    # Their builds run the tests too.
    builds_all = name in ("gradle", "gradlew", "mvn", "mvnw") and tasks
    is_plain = any(each.check in ("tests", "checks") for each in found)
    return found + ([Runner("checks", is_sure=False)] if builds_all and not is_plain else [])


@lru_cache(maxsize=1_024)
def _check_of_the_task(task: str) -> Check | None:
    if re.search(r"fmt|format", task):
        return None
    fitting = (
        c
        for c, words in _TASKS.items()
        if re.search(rf"(?<![a-z])(?:{words})(?![a-z])", task.lower())
    )
    return next(fitting, None)


def _limited(check: Check, name: str, words: Sequence[str]) -> Runner:
    if check != "tests":
        return Runner(check)
    given = {each.partition("=")[0] for each in words}
    if not given.isdisjoint(_OF_FAILURES):
        return Runner(check, "failures")
    if not given.isdisjoint(_BY_NAME.split()) or any("::" in e for e in words):
        return Runner(check, "names")
    arguments = Arguments([each for each in words if each != "--"], _OTHER_VALUES)
    operands = [e for e in arguments.operands if e not in ("run", "discover") and "=" not in e]
    if any(map(_A_TEST_FILE.search, operands)):
        return Runner(check, "files")
    if name == "cargo" and operands and not given & {"--features", "--test", "--manifest-path"}:
        return Runner(check, "names")
    folders = [each for each in operands if "/" in each]
    is_limited = folders and not any(map(_WHOLE_FOLDERS.fullmatch, folders))
    return Runner(check, "folders" if is_limited else "")


def skips_the_hooks(words: Sequence[str], command: str) -> bool:
    """For one program's `words` in the `command`."""
    if words[0] != "git" or {"commit", "push", "merge"}.isdisjoint(words[:8]):
        return False
    is_short = "commit" in words and Arguments(words[1:], "-m -F -C -c").has("-n")
    has_none = any("core.hookspath=" in each.lower() for each in words[:4])
    is_switched_off = re.search(r"\b(?:HUSKY=0|LEFTHOOK=0|SKIP=\S+) +git\b", command)
    return "--no-verify" in words or is_short or has_none or bool(is_switched_off)
