"""A repository as a command would leave it: its index, its stashes and its refs."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from heedful.shell.disk import Risk
from heedful.shell.repository import IGNORED, UNTRACKED, Repository
from heedful.shell.values import Loss, Stream, Verb, ancestors, is_under, without_classes
from heedful.shell.workspace import FileNode, Workspace

Sources = frozenset[str]
Chosen = Callable[[str], bool]
_STAGED = "\0staged"
"""Ends the name of content that only the index has, since its file has changed again."""


class Stash:
    def __init__(self, name: str, commit: str | None, files: dict[str, Sources]) -> None:
        """A stash that is on the disk has a commit. One that the command makes has files."""
        self.name, self.commit, self.files = name, commit, files


class Checkout:
    def __init__(self, repository: Repository, files: Workspace) -> None:
        self.repository, self.root, self._files = repository, repository.root, files
        self.committed: set[str] = set()
        self.commits: dict[str, bool] = {}
        """The paths that it commits, each with whether the index has another text than its file."""
        self.pushes: list[tuple[str | None, str]] = []
        """The commits that it pushes, as they were before the command, and to which branches."""
        self.kept_commits: set[str] = set()
        """Those that were merged or pushed."""
        self.dropped_stashes: list[Stash] = []
        self._only_on: dict[str, set[str]] = {}
        """Of what it commits, that which no other ref than this one can have."""
        self._old_tips: dict[str, str] = {}
        self._tracked: dict[str, bool] = {}
        self._unstaged: dict[str, Verb] = {}
        self._uncommitted: dict[str, str] = {}
        """The files of commits that a reset has undone, with git's letters for them."""

    @cached_property
    def index(self) -> dict[str, Sources]:
        """What is staged and not committed."""
        return {
            path: frozenset([path if code[1] == " " else path + _STAGED])
            for path, code in self.repository.status.items()
            if code[0] in "MAT"
        }

    @cached_property
    def stashes(self) -> list[Stash]:
        listed = enumerate(self.repository.stashes)
        return [Stash(f"stash@{{{n}}} ({text})", commit, {}) for n, (commit, text) in listed]

    @cached_property
    def refs(self) -> dict[str, str]:
        heads = self.repository.worktrees.items()
        detached = {f"HEAD of {folder}": commit for folder, (commit, on) in heads if not on}
        return self.repository.refs | detached

    @cached_property
    def head(self) -> str:
        """The ref that a commit would move."""
        return self.repository.worktrees.get(self.root, ("", None))[1] or f"HEAD of {self.root}"

    def commit_of(self, revision: str) -> str | None:
        """With the refs as they now are."""
        name = revision.partition("~")[0].partition("^")[0]
        known = (
            [self.head] if name in ("HEAD", "@") else [f"refs/heads/{name}", f"refs/tags/{name}"]
        )
        if start := next((self.refs[each] for each in known if each in self.refs), None):
            revision = start + revision[len(name) :]
        return self.repository.commit_of(revision)

    def move(self, ref: str, commit: str | None) -> None:
        if commit is not None and ref != self.head:
            self.share_new_commits()
        if ref in self.refs:
            self._old_tips.setdefault(self.refs.pop(ref), ref)
        if commit is not None:
            self.refs[ref] = commit

    def chooser(self, pathspecs: Sequence[str], folder: str) -> Chosen:
        wanted, unwanted = list[str](), list[str]()
        for each in pathspecs:
            excluded = next((m for m in (":!", ":^", ":(exclude)") if each.startswith(m)), "")
            word = each.removeprefix(excluded)
            base = self.root if word.startswith(":/") else folder
            path = self._files.path_of(word.removeprefix(":/") or ".", base)
            (unwanted if excluded else wanted).append(path)

        def fits(path: str, specs: Sequence[str]) -> bool:
            return any(
                is_under(path, each) or fnmatchcase(path, without_classes(each)) for each in specs
            )

        return lambda path: (not wanted or fits(path, wanted)) and not fits(path, unwanted)

    def code_of(self, path: str) -> str | None:
        """`??` or `!!` for a file that is not tracked, and otherwise any other."""
        if self._tracked.get(path):
            return " M"
        code = self.repository.code_of(path)
        is_new = code is None and self._files.disk is not None and not self._files.disk.facts(path)
        return UNTRACKED if is_new or path in self._tracked else code

    def is_tracked(self, path: str) -> bool:
        return self.code_of(path) not in (UNTRACKED, IGNORED)

    def dirty(self, chosen: Chosen) -> list[str]:
        """All that may differ from the last commit."""
        disk = self._files.disk
        assert disk is not None
        own = [
            path
            for path, node in self._files.changed.items()
            if is_under(path, self.root)
            and disk.repository_at(posixpath.dirname(path)) is self.repository
            and (node is None or node.real or not node.is_a_folder)
        ]
        return [
            each
            for each in dict.fromkeys([*self.repository.status, *self._uncommitted, *own])
            if chosen(each)
        ]

    def is_a_repository(self, path: str) -> bool:
        return self._files.find(f"{path}/.git") is not None

    def without_repositories(self, path: str) -> list[str]:
        """git leaves one that lies in an untracked folder alone."""
        disk = self._files.disk
        if disk is None or not self._files.is_a_folder(path):
            return [path]
        risks = [] if self.is_a_repository(path) else disk.at_risk_in(self.repository, path)
        return [each.path for each in risks if each.repository is self.repository]

    @cached_property
    def untracked_folders(self) -> set[str]:
        return set(self.repository.status_of([], untracked="normal"))

    def add(self, paths: Sequence[str]) -> None:
        for path in paths:
            if not self.is_a_repository(path):
                self.index[path], self._tracked[path] = self._files.read(path).sources, True

    def commit(self, chosen: Chosen) -> None:
        for path in list(filter(chosen, self.index)):
            self.commits[path] = path + _STAGED in self.index[path]
            self.committed |= self.index[path]
            self._only_on.setdefault(self.head, set()).update(self.index.pop(path))

    def share_new_commits(self) -> None:
        """Another ref, or a remote, may now have them."""
        self._only_on.clear()

    def abandon(self, ref: str) -> None:
        """What the command has committed there is no longer kept."""
        self.committed -= self._only_on.pop(ref, set())

    def unstage(self, chosen: Chosen) -> None:
        for path in list(filter(chosen, self.index)):
            del self.index[path]
            self._unstaged[path] = "discards"
            if (self._uncommitted.get(path) or self.repository.code_of(path) or " ")[0] in "A?!":
                self._tracked[path] = False

    def untrack(self, path: str) -> None:
        self.unstage(lambda each: each == path)
        self._tracked[path] = False

    def restore(self, path: str, verb: Verb = "discards") -> None:
        """From the index."""
        if not self.is_a_repository(path) and not self._files.is_a_folder(path):
            self._files.put(path, FileNode(None, Stream(None, self.index.get(path, ()))), verb)

    def reset(self, chosen: Chosen) -> None:
        """The index and the tracked files become as the last commit has them."""
        tracked = list(filter(self.is_tracked, self.dirty(chosen)))
        self.unstage(chosen)
        for path in tracked:
            self.restore(path)

    def undo_commits(self, commit: str, *, keeps_the_index: bool) -> None:
        """Their files stay, so the commits are no loss. But those files are now the only copy."""
        if (old := self.refs.get(self.head)) is None:
            return
        self.refs[self.head] = commit
        if not self.repository.only_on([old], self._tips())[0]:
            return
        added = set(self.repository.changed_between(commit, old, "A"))
        for path in self.repository.changed_between(commit, old, "d"):
            self._uncommitted[path] = "A " if path in added else "M "
            self.index.setdefault(path, frozenset([path]))
            self._tracked[path] = True
        if not keeps_the_index:
            self.unstage(lambda path: True)

    def stash(self, paths: Sequence[str], *, keeps_the_index: bool) -> None:
        paths = [each for path in paths for each in self.without_repositories(path)]
        saved = {e: self._files.read(e).sources | self.index.get(e, frozenset()) for e in paths}
        for path in paths:
            if not self.is_tracked(path):
                self._files.put(path, None, "discards")
                continue
            if not keeps_the_index:
                self.index.pop(path, None)
                self._unstaged[path] = "discards"
            self.restore(path)
        if saved:
            self.stashes.insert(0, Stash("the stash that it makes", None, saved))

    def apply(self, stash: Stash) -> None:
        for path, sources in stash.files.items():
            self._files.put(
                path, FileNode(None, Stream(None, self._files.read(path).sources | sources)), None
            )
        if stash.commit:
            self.kept_commits.add(stash.commit)

    def holds(self, source: str) -> bool:
        if self._files.find(self.repository.path_of(".git")) is None:
            return False
        return not self._held.isdisjoint(ancestors(source))

    @cached_property
    def _held(self) -> set[str]:
        stashes = vars(self).get("stashes", ())
        in_stashes = [sources for each in stashes for sources in each.files.values()]
        return self.committed.union(*self.index.values(), *in_stashes)

    def more_at_risk(self) -> Iterator[tuple[Risk, Verb]]:
        """What the disk alone does not show to be at risk."""
        for path in (*self._unstaged, *self._uncommitted):
            if self._files.disk and self._files.disk.facts(path):
                yield Risk(path, "changes", self.repository), "discards"

    def _tips(self) -> set[str]:
        stashes = (each.commit for each in self.stashes if each.commit)
        return {
            each for each in (*self.refs.values(), *stashes, *self.kept_commits) if each.strip("0")
        }

    def losses(self) -> Iterator[Loss]:
        for stash in self.dropped_stashes:
            if stash.commit and stash.commit not in self._tips():
                parts = [stash.commit, self.repository.commit_of(f"{stash.commit}^3")]
                times, files = self.repository.only_on(filter(None, parts), [f"{stash.commit}^"])
                files += self.repository.changed_between(f"{stash.commit}^", stash.commit)
                if not self._is_in_the_files(stash.commit, files):
                    yield Loss(
                        "stash", stash.name, files=tuple(files), time=min(times, default=None)
                    )
        for tip, ref in self._old_tips.items():
            times, files = self.repository.only_on([tip], self._tips())
            now = self.refs.get(self.head)
            # After a squash or a rebase, other commits hold the same work.
            if files and not (now and self._has_held(now, tip, files)):
                name = ref.removeprefix("refs/heads/").removeprefix("refs/")
                commits = (
                    "1 commit that exists"
                    if len(times) == 1
                    else f"{len(times):,} commits that exist"
                )
                advice = f"Run `git branch backup {tip[:9]}` first."
                yield Loss(
                    "commits",
                    f"{commits} only on {name}",
                    "drops",
                    tuple(files),
                    min(times),
                    advice,
                )

    def _has_held(self, now: str, tip: str, files: Sequence[str]) -> bool:
        earlier = self.repository.ask(
            "--literal-pathspecs", "rev-list", "-5", now, "--", *files[:200]
        )
        changes = (self.repository.changed_between(e, tip) for e in (now, *(earlier or "").split()))
        return any(set(files).isdisjoint(each) for each in changes)

    def _is_in_the_files(self, commit: str, files: Sequence[str]) -> bool:
        """As after `git stash apply`."""
        if not files or self.repository.commit_of(f"{commit}^3") or self._files.changed:
            return False
        flags = ["--quiet", "--no-ext-diff", "--no-textconv", commit, "--", *files]
        return self.repository.ask("--literal-pathspecs", "diff", *flags) is not None
