"""The uncommitted files that a `git status` in a transcript lists."""

import posixpath
import re
from typing import Literal

from heedful.shell.regenerable import is_regenerable

Uncommitted = Literal["changes", "untracked", "folder"]
"""A `folder` is untracked as a whole."""

# Gemini CLI labels the output, and trims the space that its first line may begin with.
_SHORT_STATUS = re.compile(r"^(?:Output: )?(\?\?|[ AM]?M) (\S.*)$", re.MULTILINE)
_LONG_STATUS = re.compile(
    r"^(Untracked files|Changes not staged for commit):\n(?:  \(.*\n)*((?:\t.*\n?)+)", re.MULTILINE
)


def listed_in(output: str, folder: str) -> dict[str, Uncommitted]:
    found = [(name, code == "??") for code, name in _SHORT_STATUS.findall(output)]
    for heading, lines in _LONG_STATUS.findall(output):
        names = re.findall(r"\t(.+)" if heading[0] == "U" else r"\tmodified: +(.+)", lines)
        found += [(name, heading[0] == "U") for name in names]
    listed: dict[str, Uncommitted] = {}
    for name, is_new in found:
        path = posixpath.normpath(posixpath.join(folder, name.strip()))
        if not is_new:
            listed[path] = "changes"
        elif not is_regenerable(name):
            listed[path] = "folder" if name.strip().endswith("/") else "untracked"
    return listed
