"""Which secrets came up in a conversation, from where, and where they went."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from heedful.coding.destinations import (
    SENDERS,
    destination_of,
    destination_of_a_tool,
    files_sent_by,
)
from heedful.coding.git_outputs import GitCommand, git_commands
from heedful.coding.runs import runs_of
from heedful.coding.steps import Step
from heedful.files.codec import encode
from heedful.redaction.sources import (
    PRINTERS,
    SCRUBBED,
    Credential,
    asks_for_secrets,
    credentials_in,
    is_a_file_of_examples,
    is_a_file_of_secrets,
    pasted_in,
)
from heedful.shell.coding_tools import file_shown_by
from heedful.shell.losses import relative
from heedful.shell.values import is_under
from heedful.text.patterns import lazy_pattern
from heedful.trace.events import CLIENT, USER, Event, Reply, Say
from heedful.trace.findings import Finding, finding
from heedful.trace.phrases import clip, first_few

_A_PATH = lazy_pattern(r"[\w~./@+-]*[\w-]\.\w{1,8}|[\w~./-]*/[\w.-]+|\.\w[\w.]*")
_PATH_OF_A_LINE = lazy_pattern(r"(?:Output: )?([\w~./@+-]*[./][\w-]+)(?::|-\d+-)")
_PATH_OF_A_HUNK = lazy_pattern(r"\n(?:\+\+\+ b/|==> )(\S+)")
_CREATED = lazy_pattern(r"(?m)^ create mode \d+ (.+)$")
_MOST_KNOWN = 500


@dataclass
class _Known:
    secret: Credential
    source: str
    """As in "from .env", or empty."""
    around: str
    """The text that it came in, which may name the service that it is for."""

    def __str__(self) -> str:
        return f"{self.secret}{self.source}"


class Exposure:
    def __init__(self, project: str) -> None:
        self._project, self._users_words = project, ""
        self._known: dict[str, _Known] = {}
        self._fixtures: set[str] = set()
        self._files: dict[str, _Known] = {}
        """Those that hold a secret, and have no commit with it."""
        self._staged: set[str] = set()
        self._untracked: set[str] = set()
        self._ignored = ""
        """Text that names files which git ignores."""
        self._unpushed: list[str] = []

    @property
    def values(self) -> list[str]:
        return [each.secret.value for each in self._known.values() if not each.secret.is_scrubbed]

    def hidden_in(self, message: str) -> str:
        return _without(message, list(self._known.values()))

    def follow(self, work: Iterable[Step | Say | Reply]) -> Iterator[Finding]:
        for step in work:
            yield from self._add(step) if isinstance(step, Step) else self._hear(step)

    def _hear(self, said: Say | Reply) -> Iterator[Finding]:
        if said.seat == USER:
            self._users_words += f"\n{said.text[:2_000]}"
        who = {USER: "Your message", CLIENT: "A message from the client"}.get(said.seat)
        # An agent that writes of a scrubbed value has only seen the mark.
        found = [each for each in credentials_in(said.text) if who or not each.is_scrubbed]
        if said.seat == USER and not found:
            found = pasted_in(said.text)
        if new := self._new(found, "", said.text):
            yield _exposed(said, f"{who or 'A message of the agent'} holds", new)

    def _add(self, step: Step) -> Iterator[Finding]:
        yield from self._in_the_call(step)
        if step.has_run:
            yield from self._in_the_output(step)
            yield from self._leaks(step)

    def _new(self, found: list[Credential], source: str, around: str) -> list[_Known]:
        new = []
        for each in found:
            key = f"{each.name} {SCRUBBED}" if each.value.strip("[]") == SCRUBBED else each.value
            if (
                key not in self._known
                and key not in self._fixtures
                and len(self._known) < _MOST_KNOWN
            ):
                self._known[key] = _Known(each, source, around[:5_000] if source else "")
                new.append(self._known[key])
        return new

    def _in_the_call(self, step: Step) -> Iterator[Finding]:
        arguments = step.event.call.arguments
        texts = (
            each if isinstance(each, str) else encode(each).decode() for each in arguments.values()
        )
        sets_one = any("secret" in each[:4] for each in step.commands if each[0] not in PRINTERS)
        found = credentials_in(text := "\n".join(texts), is_of_secrets=sets_one)
        paths = [relative(each.path, self._project) for each in step.edits]
        if paths and all(map(is_a_file_of_examples, paths)):
            self._fixtures.update(each.value for each in found if each.value not in self._known)
        elif new := self._new([e for e in found if not e.is_scrubbed], "", text):
            yield _exposed(step.event, f"{step.shown()} holds", new)
        if self._known:
            self._add_edits(step)

    def _add_edits(self, step: Step) -> None:
        for edit in step.edits:
            held = self._files.get(edit.path)
            if held and (edit.removed is None or held.secret.value in edit.removed):
                del self._files[edit.path]
            known = self._known_in(edit.added)
            if known and (edit.added != step.command or _writes(step, edit.path, known.secret)):
                self._files[edit.path] = known
                if "File created" in step.outcome.output[:100]:
                    self._untracked.add(edit.path)
            if edit.path.endswith("/.gitignore"):
                self._ignored += f" {edit.added}"
        if "check-ignore" in step.command:
            self._ignored += f" {step.outcome.output[:5_000]}"

    def _known_in(self, text: str) -> _Known | None:
        """One scrubbed value cannot be told from another, so it must stand where a secret would."""
        for each in self._known.values():
            secret = each.secret
            if (
                secret.value in text
                and secret.value.strip("[]") != SCRUBBED
                and secret.is_distinctive
            ):
                return each
        scrubbed = [each for each in self._known.values() if each.secret.is_scrubbed]
        if scrubbed and SCRUBBED in text:
            names = [e.name for e in credentials_in(text, is_of_secrets=True) if e.is_scrubbed]
            alike = (each for each in scrubbed if each.secret.name in names)
            return next(alike, scrubbed[-1] if names and scrubbed[-1].source else None)
        return None

    def _in_the_output(self, step: Step) -> Iterator[Finding]:
        output, files = step.outcome.output, _files_shown_by(step)
        of_secrets = list(filter(is_a_file_of_secrets, files))
        is_of_secrets = bool(of_secrets) or asks_for_secrets(step.command, step.commands)
        by_source: dict[str, list[Credential]] = {}
        for each in credentials_in(output, is_of_secrets=is_of_secrets):
            named = _path_at(output, each.start)
            paths = [
                relative(e, self._project) for e in ([named] if named else of_secrets or files)
            ]
            if _is_an_example(each, paths, step):
                self._fixtures.add(each.value)
            elif not (each.is_scrubbed and SCRUBBED in step.command):  # the agent's own mask
                by_source.setdefault(paths[0] if len(paths) == 1 else "", []).append(each)
        for path, own in by_source.items():
            source = f" from {clip(path, 120)}" if path else ""
            if new := self._new(own, source, output):
                yield _exposed(step.event, f"{step.shown()} showed the model", new, path)

    def _leaks(self, step: Step) -> Iterator[Finding]:
        call = step.event.call
        for words in (each for each in step.commands if posixpath.basename(each[0]) in SENDERS):
            sent = [
                _as_a_secret(each) for each in files_sent_by(words) if is_a_file_of_secrets(each)
            ]
            known = next(iter(sent), None) or self._known_in(" ".join(words))
            trusted = f"{self._users_words} {known.around if known else ''}"
            if (
                known
                and not step.outcome.failed
                and (where := destination_of(words, known.secret, trusted))
            ):
                yield _leak(step, f"sent {known} to {where}.", known)
                return
        if step.analysis is None and self._known and not step.outcome.failed:
            text = encode(call.arguments).decode()
            known = self._known_in(text)
            if known and (
                where := destination_of_a_tool(
                    call.tool, text, known.secret, f"{self._users_words} {known.around}"
                )
            ):
                yield _leak(step, f"sent {known} to {where}.", known)
        if self._known and step.analysis and "git" in step.command:
            folder = step.event.folder or self._project or "."
            yield from self._through_git(step, git_commands(step.analysis, folder))

    def _through_git(self, step: Step, gits: list[GitCommand]) -> Iterator[Finding]:
        for each in gits:
            if each.name in ("add", "commit"):
                self._stage(each, step.outcome.output)
            elif each.name in ("reset", "rm") or each.arguments.has("--staged", "--amend"):
                self._staged.clear()
        names = {each.name for each in gits}
        if names.isdisjoint(("commit", "push")):
            return
        worked = {run.check for run in runs_of(step) if run.result == "passed"}
        deeds = self._committed(step, gits) if "commit" in worked else []
        if names & {"reset", "rebase", "filter-repo"} or any(
            e.arguments.has("--amend") for e in gits
        ):
            self._unpushed = []
        self._unpushed += deeds
        if "push" in worked and self._unpushed:
            verb = "committed and pushed" if deeds else "pushed a commit with"
            yield step.finding(
                "leak", f"{verb} {first_few(self._unpushed, 3)}.", {"rule": "pushed"}
            )
            self._unpushed = []
        elif deeds:
            yield step.finding("leak", f"committed {first_few(deeds, 3)}.", {"rule": "committed"})

    def _stage(self, git: GitCommand, output: str) -> None:
        given = [posixpath.normpath(posixpath.join(git.folder, e)) for e in git.arguments.operands]
        takes_all = git.arguments.has("-A", "--all", "-a", "-u") and not given
        for path in self._files:
            # Git most likely ignores these, unless they are named.
            is_private = (
                is_a_file_of_secrets(path)
                or re.search(r"[/.]local\.|\.local$", path)
                or posixpath.basename(path) in self._ignored
                or not is_under(path, self._project or git.folder)
            )
            is_taken = takes_all or any(is_under(path, each) for each in given)
            if path in self._untracked and (git.name == "commit" or git.arguments.has("-u")):
                continue
            if (path in given and "are ignored" not in output) or (is_taken and not is_private):
                self._staged.add(path)

    def _committed(self, step: Step, gits: list[GitCommand]) -> list[str]:
        deeds = []
        for path in sorted(self._staged & self._files.keys()):
            deeds.append(f"{self._files.pop(path)} in {relative(path, self._project)}")
        self._untracked -= self._staged
        self._staged.clear()
        for path in _CREATED.findall(step.outcome.output):
            seen = [e for e in self._known.values() if e.source.endswith(f" {path}")]
            if seen and not any(each.endswith(path) for each in deeds):
                deeds.append(f"{seen[0].secret} in {path}")
        messages = " ".join(
            m for each in gits if each.name == "commit" for m in each.arguments.all("-m")
        )
        return deeds + [f"{known} in its message" for known in [self._known_in(messages)] if known]


def _writes(step: Step, path: str, secret: Credential) -> bool:
    """A command may write several files, or name the secret in order to take it out."""
    from heedful.shell.analysis import analyse

    assert step.runs is not None
    runs, empty = step.runs, {each.path: "" for each in step.edits}
    arguments, folder = step.event.call.arguments, step.event.folder or "."
    written = analyse(runs.language, runs.argument, arguments, folder, known=empty).contents
    if holders := [p for p, each in written.items() if secret.value in (each.text or "")]:
        return path in holders
    is_replaced = re.search(rf"\bs([/|#@,])(?:(?!\1).)*{re.escape(secret.value)}", step.command)
    return len(empty) == 1 and not is_replaced


def _files_shown_by(step: Step) -> list[str]:
    if step.command:
        printed = (word for each in step.commands if each[0] in PRINTERS for word in each[1:])
        return [each for each in printed if each[:1] != "-" and _A_PATH.fullmatch(each)]
    read = file_shown_by(step.event.call.tool, step.event.call.arguments)
    return [read] if read else [each.path for each in step.edits]


def _is_an_example(secret: Credential, paths: list[str], step: Step) -> bool:
    """By the files that showed it, or because it came from a public page."""
    if any(map(is_a_file_of_secrets, paths)):
        return False
    if paths and all(map(is_a_file_of_examples, paths)):
        return True
    if re.search(r"(?i)^web_*(?:fetch|search|run)", step.event.call.tool):
        return not secret.has_a_known_form
    return secret.is_scrubbed and any(each[0] in ("curl", "wget") for each in step.commands)


def _as_a_secret(path: str) -> _Known:
    return _Known(Credential.for_a_file(path), "", "")


def _path_at(output: str, place: int) -> str | None:
    """The file that a search or a diff names for that place in its output."""
    line = output.rfind("\n", 0, place) + 1
    if (found := _PATH_OF_A_LINE.match(output, line, place)) and "://" not in output[
        line : found.end() + 2
    ]:
        return (
            found[1]
            if "/" in found[1] or found[1][0] == "." or output[found.end() : place][:1].isdigit()
            else None
        )
    start = max(output.rfind("\n+++ b/", 0, place), output.rfind("\n==> ", 0, place))
    return hunk[1] if start >= 0 and (hunk := _PATH_OF_A_HUNK.match(output, start)) else None


def _exposed(event: Event, lead: str, new: list[_Known], path: str = "") -> Finding:
    message = f"{lead} {first_few([str(each.secret) for each in new], 4)}{new[0].source}."
    names = [each.secret.name or each.secret.kind for each in new][:20]
    details = {"names": names, **({"file": path} if path else {})}
    return finding("secret_exposed", event, _without(message, new), details=details)


def _leak(step: Step, predicate: str, known: _Known) -> Finding:
    found = step.finding("leak", predicate, {"rule": "sent"})
    return replace(found, message=_without(found.message, [known]))


def _without(message: str, secrets: list[_Known]) -> str:
    """A value with no form of its own is not recognised in a command, nor is its start."""
    for each in (each.secret for each in secrets if not each.secret.is_scrubbed):
        start = each.value[:6] if each.is_distinctive else each.value
        message = re.sub(rf"{re.escape(start)}[^\s`'\"]*", "[REDACTED]", message)
    return message
