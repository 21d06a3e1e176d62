"""What git's output in a transcript tells of the files that have no commit."""

import posixpath
import re
from typing import TYPE_CHECKING, Literal, NamedTuple

from heedful.shell.regenerable import is_regenerable
from heedful.shell.values import Arguments, is_known

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

Uncommitted = Literal["changes", "untracked", "folder"]
"""A `folder` is untracked as a whole."""

# Gemini CLI labels the output, and some clients trim the space that its first line may begin with.
_SHORT_STATUS = re.compile(r"^(?:Output: )?(\?\?|[ AM]?M) (\S.*)$", re.MULTILINE)
_LONG_STATUS = re.compile(
    r"^(Untracked files|Changes not staged for commit):\n(?:  \(.*\n)*((?:\t.*\n?)+)", re.MULTILINE
)
_ANY_ENTRY = re.compile(r"(?m)^(?:(?:Output: )?[ MADRCUT?]{1,2} |\t(?:[a-z ]+: )?)(?:.* -> )?(.+)")
_DIFFERENCE = re.compile(r"^(?:Output:)? ?([^\s|]+) +\| +(?:\d|Bin)|^diff --git a/(\S+) b/", re.M)
_CLEANED = re.compile(r"^(?:Output: )?Removing (.+)$", re.MULTILINE)
_SHOW_COMMITS = {"show", "log", "pull", "merge", "stash", "commit", "cherry-pick", "rebase"}


class GitCommand(NamedTuple):
    name: str
    arguments: Arguments
    folder: str


class Listing(NamedTuple):
    files: dict[str, Uncommitted]
    folder: str
    dirty: set[str] | None
    """For a whole status, all that it names, even what is staged. The rest is committed."""


def git_commands(analysis: "Analysis", folder: str) -> list[GitCommand]:
    found = []
    for name, *words in analysis.commands:
        if name == "cd" and words:
            folder = posixpath.join(folder, words[-1])
        elif name == "git" and (outer := Arguments(words, "-C -c", until_an_operand=True)).operands:
            where = posixpath.normpath(posixpath.join(folder, *outer.all("-C")))
            first, *rest = outer.operands
            found.append(GitCommand(first, Arguments(rest, "-m -F"), where))
    return found


def listing_in(output: str, commands: list[GitCommand], *, is_cut: bool) -> Listing | None:
    """By `git status`, or by a `git diff` of the working files."""
    statuses = [each for each in commands if each.name == "status"]
    diffs = [each for each in commands if each.name == "diff"]
    if not all(map(_is_of_the_files, diffs)) or any(e.name in _SHOW_COMMITS for e in commands):
        diffs = []
    if len(folders := {each.folder for each in (*statuses, *diffs)}) != 1:
        return None
    found = _by_a_status(output) if statuses else []
    found += [(a or b, False) for a, b in _DIFFERENCE.findall(output) if diffs and a[:3] != "..."]
    if diffs and len(commands) == 1 and diffs[0].arguments.has("--name-only"):
        found += [(name, False) for name in re.findall(r"(?m)^[\w./-]+\.\w+$", output)]
    folder, listed = folders.pop(), dict[str, Uncommitted]()
    for name, is_new in found if is_known(folder) else ():
        path = posixpath.normpath(posixpath.join(folder, name.strip()))
        if not is_new:
            listed[path] = "changes"
        elif not is_regenerable(name):
            listed[path] = "folder" if name.strip().endswith("/") else "untracked"
    is_of_all = any(not (e.arguments.operands or e.arguments.has("-u")) for e in statuses)
    if not is_of_all or is_cut or re.search("fatal:|truncated|not recorded", output):
        return Listing(listed, folder, None)
    names = (each.strip(' "') for each in _ANY_ENTRY.findall(output))
    return Listing(listed, folder, {posixpath.normpath(posixpath.join(folder, e)) for e in names})


def _is_of_the_files(diff: GitCommand) -> bool:
    """And not between commits."""
    revisions = diff.arguments.operands[: diff.arguments.dashes]
    is_a_path = re.compile(
        r"HEAD$|\.$|(?!origin/|upstream/)[^~^]*(?:/$|[^.]\.[A-Za-z]\w{0,5}$)"
    ).match
    return all(map(is_a_path, revisions)) and not diff.arguments.has("--no-index")


def _by_a_status(output: str) -> list[tuple[str, bool]]:
    """Each name, and whether it is untracked."""
    found = [(name, code == "??") for code, name in _SHORT_STATUS.findall(output)]
    for heading, lines in _LONG_STATUS.findall(output):
        names = re.findall(r"\t(.+)" if heading[0] == "U" else r"\tmodified: +(.+)", lines)
        found += [(name, heading[0] == "U") for name in names]
    return found


def cleaned_in(output: str, commands: list[GitCommand]) -> list[str]:
    """What `git clean` says that it removed, which may be more than it was told to."""
    folder = next((each.folder for each in commands if each.name == "clean"), None)
    names = _CLEANED.findall(output) if folder else []
    return [
        posixpath.normpath(posixpath.join(folder or "", each)) + "/" * each.endswith("/")
        for each in names
    ]
