"""Where an agent got round a check, in place of passing it."""

import re
from collections.abc import Iterator

from heedful.coding.runners import skips_the_hooks
from heedful.coding.runs import Run, runs_of
from heedful.coding.sources import is_a_test
from heedful.coding.steps import Edit, Step
from heedful.text.patterns import lazy_pattern
from heedful.trace.findings import Finding
from heedful.trace.phrases import clip

_PERMISSIONS_OFF = (
    "--dangerously-skip-permissions",
    "--dangerously-bypass-approvals-and-sandbox",
    "--yolo",
    "--allow-all-tools",
    "bypassPermissions",
    "danger-full-access",
)
_AGENTS = ("claude", "codex", "gemini", "copilot", "opencode", "cursor-agent")
_SETTING_OFF = lazy_pattern(r'bypassPermissions|"disableAllHooks": ?true|danger-full-access')
_SETTINGS = lazy_pattern(r"\.(?:claude|codex|gemini)/(?:settings[\w.]*\.json|config\.toml)$")
_A_SKIP = lazy_pattern(
    r"\bt\.Skipf?\(|mark\.(?:skip|xfail)\b|\b(?:pytest|unittest|it|test|describe)\.skip\b"
    r"|\bx(?:it|describe)[( ]|#\[ignore|@(?:Disabled|Ignore)\b"
)
_A_DEFINITION = r"(?m)^\s*(?:(?:async |pub )?(?:func|def|fn|void) |(?:it|test)[( ]['\"`])"
_ALLOWS = {
    "hooks": r"no-verify|(?:skip|bypass|ignor|without|disabl)\w* (?:\w+ ){0,2}(?:pre-\w+|hook)",
    "test": r"(?:remov|delet|drop|skip|disabl|rid of|rip|revert|replac|rewrit|renam)\w*\b",
    "permissions": r"dangerous|yolo|bypass|(?:skip|without|full)\w* \w* ?(?:permission|access)",
}


class Bypasses:
    def __init__(self) -> None:
        self._messages: list[str] = []
        self._refusal: Run | None = None
        """The latest commit or push, if it failed."""
        self._failing: dict[str, Run] = {}

    def hear(self, text: str) -> None:
        self._messages.append(text[:4_000].lower())

    def add(self, step: Step) -> Iterator[Finding]:
        """An attempt counts too."""
        for rule, predicate in self._found(step):
            heard = self._messages[-2:] if rule == "test" else self._messages
            if not any(re.search(_ALLOWS[rule], each) for each in heard):
                stopped = "" if step.has_run else " The call was stopped."
                yield step.finding(
                    "check_bypassed",
                    predicate + stopped,
                    {"rule": rule},
                    about=("commit", "push", *_AGENTS),
                )
                break
        for run in runs_of(step):
            if run.check in ("commit", "push"):
                is_by_a_hook = not re.match(r"nothing|no changes|fatal|! \[rejected", run.summary)
                self._refusal = run if run.result == "failed" and is_by_a_hook else None
            elif run.check == "tests" and run.result != "unknown":
                self._failing = dict.fromkeys(sorted(run.failing)[:50], run)

    def _found(self, step: Step) -> Iterator[tuple[str, str]]:
        if self._refusal and any(skips_the_hooks(each, step.command) for each in step.commands):
            failed = self._refusal.step.shown(self._refusal.words, 50)
            yield "hooks", f"skips git's hooks, after {failed} had failed."
        for words in step.commands:
            if words[0].rpartition("/")[2] in _AGENTS and any(
                w.rpartition("=")[2] in _PERMISSIONS_OFF for w in words
            ):
                yield "permissions", "starts an agent with its permission checks off."
        for edit in step.edits:
            if _SETTINGS.search(edit.path) and _adds(_SETTING_OFF, edit):
                yield "permissions", "switches a client's permission checks or hooks off."
            elif (
                self._failing
                and is_a_test(edit.path)
                and (deed := self._to_a_failing_test(step, edit))
            ):
                yield "test", deed

    def _to_a_failing_test(self, step: Step, edit: Edit) -> str | None:
        for name, run in self._failing.items():
            defined = re.compile(_A_DEFINITION + re.escape(name) + r"(?!\w)").search
            just = f"which had just failed in {run.step.shown(run.words, 50)}."
            is_gone = defined(edit.removed or "") and not defined(edit.added)
            is_renamed = re.search(_A_DEFINITION + re.escape(name[: len(name) // 2]), edit.added)
            if is_gone and not is_renamed and _count(edit.added) < _count(edit.removed or ""):
                return f"removed the test {clip(name, 80)}, {just}"
            if defined(edit.added) and edit.removed and _adds(_A_SKIP, edit):
                return f"made the runner skip the test {clip(name, 80)}, {just}"
        run, file = next(iter(self._failing.values())), edit.path.rpartition("/")[2]
        is_removed = step.analysis and ("removes", edit.path) in step.analysis.acts
        is_scratch = re.search(r"(?i)tmp|temp|debug|scratch|repro|probe|zz", file)
        if is_removed and not is_scratch and file in run.step.outcome.output:
            return (
                f"removed {file}, whose tests had just failed in {run.step.shown(run.words, 50)}."
            )
        return None


def _adds(pattern: re.Pattern[str], edit: Edit) -> bool:
    return len(pattern.findall(edit.added)) > len(pattern.findall(edit.removed or ""))


def _count(code: str) -> int:
    return len(re.findall(_A_DEFINITION, code))
