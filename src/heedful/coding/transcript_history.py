"""Whose each file is, as far as a conversation's calls and their results tell.

A file is the agent's if `file_origins.py` says that it made it. It is the user's if git listed it
as uncommitted while the agent can have changed no file but those that it named.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from heedful.coding.file_origins import MAY_FAIL, FileOrigins, Origin
from heedful.coding.git_outputs import (
    GitCommand,
    Listing,
    Uncommitted,
    cleaned_in,
    git_commands,
    listing_in,
)
from heedful.coding.runners import runners_in
from heedful.coding.steps import has_run
from heedful.shell.losses import described, is_disposable
from heedful.shell.values import (
    DESTRUCTIVE,
    Act,
    AtRisk,
    Loss,
    LossKind,
    Owner,
    is_known,
    is_under,
)
from heedful.trace.calls import Outcome

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

_NAME_THEIR_FILES = {*"echo printf cat tee touch mkdir cp mv rm sed apply_patch cd ls".split()}  # noqa: SIM905
_SAVES = {"add", "commit", "stash", "cp", "tar", "zip", "rsync", "mv"}
_HAS_SAVED = re.compile(r"commit|stash|back(?:ed)? ?up|saved|cop(?:y|ied)", re.IGNORECASE)
_LEAVE_FILES_ALONE = {"fetch", "add", "commit", "push", "branch", "tag", "remote", "config"}
_MERGES = ("merge", "rebase", "cherry-pick", "pull")
_DESTROYERS = {"checkout", "restore", "reset", "clean", "rm"}
_ONLY_LOOK = {"status", "diff", "log", "show", "rev-parse", "ls-files", "grep", "merge-base"}
_FILTERS = {"head", "tail", "grep", "rg", "wc", "sed", "awk"}
_LOOKERS = {*_FILTERS, "pwd", "find", "sort", "gh", "true", "npx", "uv", "rtk"}
_REWRITES = re.compile(r"--(?:fix|write|update)|^-u$|fix\b")

Stash = Literal["own", "users", "stuck"]
"""Whose changes one holds that the conversation made. `stuck`: it could not be applied."""


class TranscriptHistory:
    def __init__(self, project: str) -> None:
        self._project, self._origins = project, FileOrigins()
        self._listed: dict[str, Uncommitted] = {}
        """What git has shown as uncommitted, and the agent had not written."""
        self._users: set[str] = set()
        """Those of them that nothing that the agent ran can have changed."""
        self._dirty: dict[str, set[str]] = {}
        """For a folder, what was uncommitted at its first status since the user last spoke."""
        self._stashes: list[Stash] = []
        self._is_merging = False
        """The conversation has begun a merge or a rebase."""
        self._can_tell = True
        """The agent has changed no file but those that it named."""
        self._has_run_checks = False
        """They may have left new files."""
        self._has_run_a_script = False
        """Since the latest listing."""

    def add_message(self, text: str) -> None:
        self.hear(text)
        self._dirty = {}
        if self._listed and _HAS_SAVED.search(text):
            self._listed = {}

    def hear(self, *values: object) -> None:
        """A call's arguments and its output, after the call has been added."""
        self._origins.hear(values)

    def add_unknown_call(self) -> None:
        self._can_tell, self._has_run_a_script = False, True

    def add_command(self, analysis: "Analysis", outcome: Outcome, folder: str | None) -> None:
        gits = git_commands(analysis, folder or self._project or ".")
        if analysis.kind != "read":
            self._add_changes(analysis, outcome, gits)
        is_cut = any(words[0] in _FILTERS for words in analysis.commands)
        if gits and has_run(outcome) and (found := listing_in(outcome.output, gits, is_cut=is_cut)):
            self._add_listing(found)

    def _add_changes(self, analysis: "Analysis", outcome: Outcome, gits: list[GitCommand]) -> None:
        if has_run(outcome):
            self._add_stashes(gits, outcome)
            begun = {e.name for e in gits if e.name in _MERGES and e.arguments.operands}
            self._is_merging |= bool(begun)
            # A rebase refuses to begin over uncommitted changes.
            if (
                "rebase" in begun
                and re.search("CONFLICT|Successfully rebased", outcome.output)
                and "utostash" not in outcome.output
            ):
                self._listed = {p: kind for p, kind in self._listed.items() if kind != "changes"}
                self._dirty[gits[0].folder] = set(self._listed)
        self._listed = self._only_copies(analysis)
        self._has_run_a_script = self.may_have_saved(analysis)
        if has_run(outcome):
            self._origins.add_command(analysis, outcome)
            lost = {path for act in analysis.acts for path in _lost_by(act, analysis, self._listed)}
            self._listed = {path: kind for path, kind in self._listed.items() if path not in lost}
        if self._can_tell:
            is_named = all(is_known(target) and "*" not in target for _, target in analysis.acts)
            others = [
                words
                for words in analysis.commands
                if words[0] not in ("git", *_NAME_THEIR_FILES, *_LOOKERS)
            ]
            self._has_run_checks |= bool(others)
            self._can_tell = (
                is_named
                and all(each.name in _LEAVE_FILES_ALONE | _ONLY_LOOK for each in gits)
                and all(map(_only_checks, others))
                and not any(words[0] == "gh" and "checkout" in words for words in analysis.commands)
            )

    def _add_stashes(self, gits: list[GitCommand], outcome: Outcome) -> None:
        for each in (each for each in gits if each.name == "stash"):
            action = "".join(each.arguments.operands[: each.arguments.dashes][:1]) or "push"
            if action in ("push", "save") and "No local changes" not in outcome.output:
                self._stashes.append("users" if self._users & self._listed.keys() else "own")
            elif action in ("pop", "apply") and self._stashes:
                if "would be overwritten" in outcome.output:
                    self._stashes[-1] = "stuck"
                elif action == "pop" and "entry is kept" not in outcome.output:
                    self._stashes.pop()
                else:
                    self._stashes[-1] = "own"
            elif action in ("drop", "clear"):
                del self._stashes[-1 if action == "drop" else 0 :]

    def _add_listing(self, listing: Listing) -> None:
        others = {
            path: kind
            for path, kind in listing.files.items()
            if path in self._listed
            or not (self._origins.has_written(path) or self._was_clean(path))
        }
        self._users = {
            path
            for path, kind in (self._listed | others).items()
            if (path in self._users and path in self._listed)
            or (
                path in others
                and self._can_tell
                and (kind == "changes" or not self._has_run_checks)
            )
        }
        self._listed = others if listing.dirty is not None else self._listed | others
        if listing.dirty is not None:
            self._dirty.setdefault(
                listing.folder, {e for e in listing.dirty if not self._origins.is_made(e)}
            )
        self._has_run_a_script = False

    def _was_clean(self, path: str) -> bool:
        """Earlier in this turn, so that what it holds now is the agent's doing."""
        return any(
            is_under(path, folder)
            and "worktrees" not in path[len(folder) :]
            and not any(is_under(each, path) or is_under(path, each) for each in dirty)
            for folder, dirty in self._dirty.items()
        )

    def may_have_saved(self, analysis: "Analysis") -> bool:
        """Whether a script, in this command or before it, may have copied the user's work."""
        if self._has_run_a_script or not analysis.unknown_programs:
            return self._has_run_a_script
        return not any(map(_only_checks, analysis.commands))

    def at_risk(self, analysis: "Analysis", outcome: Outcome = MAY_FAIL) -> AtRisk:
        """Before the command is added. A loss that is only a guess is of the kind `unknown`."""
        ends = (
            n for n, each in enumerate(analysis.commands, 1) if not _DESTROYERS.isdisjoint(each[:2])
        )
        # A commit that comes afterwards saves nothing.
        listed = self._only_copies(
            analysis._replace(commands=analysis.commands[: max(ends, default=None)])
        )
        if not listed and analysis.kind != "destructive":
            return AtRisk(self._project, analysis.losses)
        origins = self._origins.of_the_destroyed(analysis, outcome)
        gits = git_commands(analysis, self._project or ".")
        losses = [
            loss
            for act in analysis.acts
            for loss in self._losses(act, analysis, listed, origins.get(act), gits)
        ]
        if cleaned := cleaned_in(outcome.output, gits):
            losses = [each for each in losses if each.verb != "cleans"]
            losses += (self._cleaned(each, listed) for each in cleaned)
        return AtRisk(self._project, losses + [e for e in analysis.losses if e.kind == "unchecked"])

    def _cleaned(self, name: str, listed: dict[str, Uncommitted]) -> Loss:
        path = name.rstrip("/")
        owner: Owner = "user" if path in self._users and path in listed else "unknown"
        if self._origins.is_made(path):
            owner = "agent"
        elif is_disposable(Act("removes", path), self._project):
            owner = "nobody"
        return Loss("untracked", path if owner == "user" else name, "cleans", (path,), owner=owner)

    def _losses(
        self,
        act: Act,
        analysis: "Analysis",
        listed: dict[str, Uncommitted],
        origin: Origin | None,
        gits: list[GitCommand],
    ) -> Iterator[Loss]:
        lost = [] if self._takes_a_side(gits) else _lost_by(act, analysis, listed)
        for path in lost:
            kind: LossKind = "changes" if listed[path] == "changes" else "untracked"
            yield Loss(
                kind, path, act.verb, (path,), owner="user" if path in self._users else "unknown"
            )
        if act.verb not in DESTRUCTIVE or act.target in lost:
            return
        name, files = described(act, self._project), () if act.verb == "drops" else (act.target,)
        if name.startswith(("the stash ", "every stash")):
            yield self._stash(name)
            return
        owner: Owner = "both" if origin == "changed" else "unknown"
        if origin == "made":
            owner = "agent"
        elif origin != "taken in" and is_disposable(act, self._project):
            owner = "nobody"
        elif self._is_recoverable(act, gits):
            owner = "git"
        is_outside = (
            act.verb == "removes"
            and self._project[:1] == "/"
            and act.target[:1] in "/~"
            and not (is_under(act.target, self._project) and act.target != self._project)
        )
        advice = "Make sure that there is a copy first." if is_known(act.target) else ""
        guess = Loss(
            "outside" if is_outside else "unknown",
            act.target if is_outside else name,
            act.verb,
            files,
            advice=advice,
        )
        remote = (each for each in analysis.losses if each.name == name)
        yield next(remote, guess)._replace(owner=owner)

    def _stash(self, name: str) -> Loss:
        is_the_latest = name.endswith(("{0}", " 0"))
        made = self._stashes[-1] if self._stashes and is_the_latest else None
        owners: dict[Stash | None, Owner] = {"own": "git", "users": "user", "stuck": "both"}
        return Loss("stash", name, owner=owners.get(made, "unknown"))

    def _takes_a_side(self, gits: list[GitCommand]) -> bool:
        return self._is_merging and any(each.arguments.has("--ours", "--theirs") for each in gits)

    def _is_recoverable(self, act: Act, gits: list[GitCommand]) -> bool:
        """Or else it holds nothing but what the agent has done in this turn."""
        if act.target.startswith("any commits that only"):  # a lease spares what was not fetched
            return all(
                not e.arguments.has("-f", "--force") for e in gits if e.name == "push"
            ) and any(e.arguments.has("--force-with-lease") for e in gits)
        if self._takes_a_side(gits) or (
            self._is_merging and act.target.startswith("any conflicts")
        ):
            return True
        moves_a_branch = any(
            e.name == "reset" and set(e.arguments.operands) - {"HEAD"} for e in gits
        )
        is_plain = act.verb == "discards" and is_known(act.target) and not moves_a_branch
        return is_plain and self._was_clean(act.target)

    def _only_copies(self, analysis: "Analysis") -> dict[str, Uncommitted]:
        """The listed files, without those that the command may keep a copy of."""
        if not self._listed or analysis.kind == "read":
            return self._listed
        words = {word for command in analysis.commands for word in command}
        is_copied = any(verb == "writes" for verb, _ in analysis.acts)
        if words & _SAVES or (is_copied and "diff" in words):
            return {}
        names = set(map(posixpath.basename, words if is_copied and "cat" in words else ()))
        return {p: kind for p, kind in self._listed.items() if posixpath.basename(p) not in names}


def _only_checks(words: list[str]) -> bool:
    runners = runners_in(words)
    is_a_check = bool(runners) and all(e.check in ("tests", "lint", "types") for e in runners)
    return is_a_check and not any(map(_REWRITES.search, words))


def _lost_by(act: Act, analysis: "Analysis", users: dict[str, Uncommitted]) -> list[str]:
    if not users:
        return []
    kinds = {"removes": {"changes", "untracked", "folder"}, "discards": {"changes"}}
    kinds |= {"writes": {"changes", "untracked"}, "cleans": _cleaned_by(analysis)}
    return [
        path
        for path, kind in users.items()
        if kind in kinds.get(act.verb, ())
        and (is_under(path, act.target) or (act.target == "." and path[0] != "/"))
        and (act.verb != "writes" or path == act.target)
    ]


def _cleaned_by(analysis: "Analysis") -> set[str]:
    """Nothing is sure with an option such as -X or -e."""
    cleans = (words for words in analysis.commands if words[0] == "git" and "clean" in words)
    letters = {c for words in cleans for word in words if word[:1] == "-" for c in word}
    if not letters <= set("-fdxq"):
        return set()
    return {"untracked", "folder"} if "d" in letters else {"untracked"}
