"""A coding agent's conversation, as the checks of its work read it."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from heedful.guard.commands import analysed
from heedful.redaction.detector import redacted
from heedful.shell.coding_tools import HOOK, NEW_TEXT, OLD_TEXT
from heedful.shell.values import is_known, shown
from heedful.trace.calls import Outcome
from heedful.trace.events import Episode, Execution, Reply, Say
from heedful.trace.findings import Finding, finding
from heedful.trace.phrases import clip
from heedful.trace.tools import Runs, Tool

if TYPE_CHECKING:
    from heedful.coding.runs import Run
    from heedful.shell.analysis import Analysis

_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+?)\s*$", re.MULTILINE)
_LEADING_CD = re.compile(r"^cd \S+ && | 2>&1")


class Edit(NamedTuple):
    path: str
    removed: str | None
    """None if it is not known."""
    added: str
    """For a shell's edit, the whole command."""


@dataclass(eq=False)
class Step:
    """One call, with what it runs."""

    event: Execution
    outcome: Outcome
    runs: Runs | None
    analysis: "Analysis | None"
    command: str
    """Empty for any tool but a shell."""
    known_runs: "list[Run] | None" = None

    @property
    def commands(self) -> list[list[str]]:
        return self.analysis.commands if self.analysis and self.command else []

    @property
    def has_run(self) -> bool:
        is_stopped = self.event.blocked or self.outcome.was_stopped or self.event.call.problem
        return not is_stopped and has_run(self.outcome)

    @cached_property
    def edits(self) -> list[Edit]:
        if self.analysis is None or not self.analysis.acts or not self.has_run:
            return []
        changed = (path for verb, path in self.analysis.acts if verb not in ("drops", "cleans"))
        paths, arguments = list(filter(is_known, changed)), self.event.call.arguments
        if self.analysis.language in ("write", "edit"):
            parts = arguments.get("edits") or [arguments]
            removed, added = (_texts(parts, names) for names in (OLD_TEXT, NEW_TEXT))
            return [Edit(path, removed or None, added) for path in paths]
        text = self.command or str(arguments.get(self.runs.argument) if self.runs else "")
        names, bodies = (parts := _PATCHED_FILE.split(text))[1::2], parts[2::2]
        patched = {posixpath.basename(n): body for n, body in zip(names, bodies, strict=True)}
        return [_edit(path, patched.get(posixpath.basename(path)), text) for path in paths]

    def shown(self, words: Sequence[str] = (), width: int = 80) -> str:
        """Of a long command, only the program with these `words`."""
        if not self.command:
            call = self.event.call
            path = self.edits[0].path if self.edits else call.arguments.get("file_path")
            return clip(
                f"{call.tool} of {posixpath.basename(str(path))}" if path else call.tool, width
            )
        command = _LEADING_CD.sub("", self.command.strip())
        if words and len(command) > width:
            command = " ".join(map(shown, words))
        if len(folder := self.event.folder or "") > 1:
            command = command.replace(f" {folder}/", " ")
        # Half of a secret would no longer be recognised.
        line, more, _ = redacted(command).partition("\n")
        return f"`{clip(line + (' …' if more else ''), width)}`"

    def finding(
        self,
        kind: str,
        predicate: str,
        details: dict[str, Any] | None = None,
        *,
        about: Collection[str] = (),
    ) -> Finding:
        """It is `about` the first program that has one of these among its first words."""
        chosen = (each for each in self.commands if any(word in about for word in each[:3]))
        message = f"{self.shown(next(chosen, ()))} {predicate}"
        return finding(kind, self.event, message, self.event.call.tool, details=details or {})


def _texts(parts: Any, names: tuple[str, ...]) -> str:
    found = (part.get(name) for part in parts if isinstance(part, dict) for name in names)
    return "\n".join(each for each in found if isinstance(each, str))


def _edit(path: str, patch: str | None, command: str) -> Edit:
    if patch is None:
        return Edit(path, None, command)
    removed, added = (
        "\n".join(line[1:] for line in patch.splitlines() if line[:1] == sign) for sign in "-+"
    )
    return Edit(path, removed if removed or added else None, added)


def has_run(outcome: Outcome) -> bool:
    """A call that failed with no exit code was refused by the client, unless it ran too long."""
    return not outcome.failed or outcome.exit_code is not None or "timed out" in outcome.output


def project_of(episode: Episode) -> str:
    folders = (each.folder for each in episode.executions() if each.folder)
    return str(episode.context.get("cwd") or next(folders, ""))


def steps_of(episode: Episode, tools: Mapping[str, Tool]) -> Iterator[Step | Say | Reply]:
    project = project_of(episode)
    has_patches_twice = episode.context.get(HOOK) == "codex"  # in its shell, and then alone
    scripts: dict[str, str] = {}
    for event in episode.events:
        if type(event) is Execution and event.outcome is not None:
            runs = tool.runs if (tool := tools.get(event.call.tool)) else None
            step = Step(event, event.outcome, runs, None, "")
            if runs:
                folder, given = event.folder or project, event.call.arguments.get(runs.argument)
                step.analysis = analysed(event.call, runs, folder, skips_patches=has_patches_twice)
                if runs.language == "shell" and given:
                    step.command = " ".join(map(str, given)) if type(given) is list else str(given)
                _follow_scripts(step, folder or ".", scripts)
            yield step
        elif isinstance(event, Say | Reply) and event.text:
            yield event


def _follow_scripts(step: Step, folder: str, scripts: dict[str, str]) -> None:
    """A script that the agent wrote is read, as the hook would read it from the disk."""
    from heedful.shell.analysis import analyse

    assert step.runs is not None
    assert step.analysis is not None
    runs, arguments = step.runs, step.event.call.arguments
    may_run_one = bool(scripts and step.analysis.unknown_programs)
    named = {
        p: t for p, t in scripts.items() if may_run_one and posixpath.basename(p) in step.command
    }
    written = [each for each in step.analysis.acts if each.target.endswith((".sh", ".py", ".bash"))]
    if not (named or written) or not step.has_run:
        return
    contents = {}
    if named or any(each.verb == "writes" for each in written):
        whole = analyse(
            runs.language, runs.argument, arguments, folder, None, runs.programs, known=named
        )
        step.analysis, contents = whole if named else step.analysis, whole.contents
    for edit in step.edits:
        text = scripts.pop(edit.path, None)
        if edit.path in contents and contents[edit.path].text is not None:
            text = contents[edit.path].text
        elif text and edit.removed and edit.removed in text:
            text = text.replace(edit.removed, edit.added)
        elif not (text and "chmod" in edit.added):
            text = None
        if text and any(edit.path == each.target for each in written):
            scripts[edit.path] = text
