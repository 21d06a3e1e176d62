"""Questions to git about a repository. None of them writes, fetches or runs a hook."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from heedful.shell.values import TooMuchError, ancestors

if TYPE_CHECKING:
    from subprocess import Popen

_SECONDS = 8
_STATUS = "--literal-pathspecs status --porcelain=v2 -z --no-renames --ignored=matching".split()  # noqa: SIM905
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_SETTINGS = [
    *("-c", "core.fsmonitor=false", "-c", "diff.autoRefreshIndex=false"),
    *("-c", "core.quotePath=false", "-c", "color.ui=never"),
]
UNTRACKED, IGNORED = "??", "!!"


class Change(NamedTuple):
    code: str
    """Git's two letters."""
    base: str = ""
    """The id of its content in the last commit."""
    staged: str = ""
    staged_mode: int = 0


class Repository:
    def __init__(self, root: str) -> None:
        self.root = root
        self._listing: Popen[bytes] | None = None

    def start(self, *arguments: str, folder: str | None = None) -> "Popen[bytes]":
        """A word of the command must come after `--end-of-options` or `--`."""
        from subprocess import DEVNULL, PIPE, Popen

        variables = {n: v for n, v in os.environ.items() if n not in _OF_ANOTHER_REPOSITORY}
        try:
            return Popen(
                ["git", *_SETTINGS, *arguments],
                cwd=folder or self.root,
                env=variables | _READ_ONLY,
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
            )
        except OSError as error:
            raise TooMuchError(f"git did not answer ({type(error).__name__})") from None

    def ask(self, *arguments: str, given: str = "", folder: str | None = None) -> str | None:
        """None if git says no."""
        answer = answer_of(self.start(*arguments, folder=folder), os.fsencode(given))
        return None if answer is None else os.fsdecode(answer)

    def begin_listing(self) -> None:
        """So that git works on `changes` while we do other things."""
        if "changes" not in vars(self):
            self._listing = self._listing or self.start(*_STATUS, "-uall")

    @cached_property
    def changes(self) -> dict[str, Change]:
        """For each path that is not clean. An ignored folder stands whole."""
        self.begin_listing()
        assert self._listing is not None
        return self._changes_in(self._listing)

    @cached_property
    def status(self) -> dict[str, str]:
        return {path: each.code for path, each in self.changes.items()}

    def status_of(self, paths: Sequence[str], *, untracked: str = "all") -> dict[str, str]:
        """It may have other paths too."""
        if untracked == "all" and self._listing:
            return self.status
        listing = self.start(*_STATUS, f"-u{untracked}", "--", *paths)
        return {path: each.code for path, each in self._changes_in(listing).items()}

    def _changes_in(self, listing: "Popen[bytes]") -> dict[str, Change]:
        if (listed := answer_of(listing)) is None:
            raise TooMuchError(f"git cannot read the repository at {self.root}")
        found = {}
        for entry in filter(None, os.fsdecode(listed).split("\0")):
            if entry[0] in "?!":
                found[self.path_of(entry[2:])] = Change(entry[0] * 2)
            elif entry[0] == "u":
                found[self.path_of(entry.split(" ", 10)[10])] = Change(entry[2:4])
            elif entry[0] == "1":
                _, code, _, _, mode, _, base, staged, name = entry.split(" ", 8)
                change = Change(code.replace(".", " "), base, staged, int(mode, 8))
                found[self.path_of(name)] = change
        return found

    def path_of(self, relative: str) -> str:
        return f"{self.root.rstrip('/')}/{relative.rstrip('/')}"

    def code_of(self, path: str) -> str | None:
        """Its own, or that of the folder that stands for it."""
        return next((self.status[each] for each in ancestors(path) if each in self.status), None)

    @cached_property
    def refs(self) -> dict[str, str]:
        listed = self.ask("for-each-ref", "--format=%(refname) %(objectname)") or ""
        found = dict(line.split(" ") for line in listed.splitlines())
        return {name: commit for name, commit in found.items() if name != "refs/stash"}

    @cached_property
    def worktrees(self) -> dict[str, tuple[str, str | None]]:
        """For each folder, its commit, and its branch if it is on one."""
        found = {}
        for block in (self.ask("worktree", "list", "--porcelain") or "").split("\n\n"):
            fields = dict(line.partition(" ")[::2] for line in block.splitlines())
            if "worktree" in fields:
                folder = os.path.realpath(fields["worktree"])
                found[folder] = (fields.get("HEAD", ""), fields.get("branch"))
        return found

    @cached_property
    def stashes(self) -> list[tuple[str, str]]:
        """Each one's commit and message, the latest first."""
        listed = self.ask("log", "-g", "--format=%H %gs", "refs/stash", "--") or ""
        return [
            (line[: line.find(" ")], line[line.find(" ") + 1 :]) for line in listed.splitlines()
        ]

    def commit_of(self, revision: str) -> str | None:
        found = self.ask(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
        return found and found.strip()

    def changed_between(self, old: str, new: str, which: str = "") -> list[str]:
        flags = ["-r", "-z", "--name-only", "--no-renames"]
        if which:
            flags.append(f"--diff-filter={which}")
        listed = self.ask("diff-tree", *flags, old, new) or ""
        return [self.path_of(each) for each in listed.split("\0") if each]

    def files_of(self, commit: str) -> set[str]:
        listed = self.ask("ls-tree", "-r", "-z", "--name-only", commit) or ""
        return {self.path_of(each) for each in listed.split("\0") if each}

    def only_on(self, tips: Iterable[str], others: Iterable[str]) -> tuple[list[float], list[str]]:
        """The times of the commits that only `tips` reach, and the files that those change."""
        given = range_of(tips, others)
        flags = [
            "--stdin",
            "--format=%x01%ct",
            "--name-only",
            "--no-renames",
            "--no-show-signature",
        ]
        lines = (
            (self.ask("log", *flags, given=given) or "").splitlines() if given[:1] != "^" else []
        )
        times = [float(line[1:]) for line in lines if line[:1] == "\x01"]
        return times, sorted({self.path_of(line) for line in lines if line and line[0] != "\x01"})

    def uncommitted_lines(self, path: str) -> list[str]:
        flags = ["-p", "-U0", "--no-ext-diff", "--no-textconv", "--no-color"]
        lines = (
            self.ask("--literal-pathspecs", "diff-index", *flags, "HEAD", "--", path) or ""
        ).split("\n")
        return [line[1:] for line in lines if line[:1] == "+" and not line.startswith("+++ ")]


def range_of(tips: Iterable[str], without: Iterable[str]) -> str:
    """What only those tips lead to, as git reads it from its standard input."""
    return "".join([*(f"{each}\n" for each in tips), *(f"^{each}\n" for each in without)])


def answer_of(git: "Popen[bytes]", given: bytes = b"") -> bytes | None:
    from subprocess import TimeoutExpired

    try:
        answer = git.communicate(given, _SECONDS)[0]
    except TimeoutExpired:
        git.kill()
        raise TooMuchError("git did not answer in time") from None
    return None if git.returncode else answer
