"""What kind of file a path names, and whether an edit changes what the code does."""

import re
from functools import lru_cache

from heedful.coding.steps import Edit
from heedful.shell.losses import TEMPORARY, relative
from heedful.shell.regenerable import is_regenerable
from heedful.shell.values import is_under

_CODE = re.compile(
    r"\.(?:py|pyi|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kts?|scala|swift|[ch](?:pp|c|h)?|cs|fs"
    r"|exs?|erl|hs|ml|lua|dart|zig|sh|sql|m|mm|r|jl|clj)$"
)
_A_TEST = re.compile(
    r"(?i)(?:^|[/_.-])(?:tests?|specs?|testdata|testing|testutils?|fixtures?|mocks?|e2e|conftest"
    r"|snapshots?)(?:$|[/_.-])|(?-i:[a-z]Tests?\.\w+$)"
)
_COMMENT = re.compile(
    r'(?ms)""".*?"""|/\*.*?\*/|//(?<=\s..)[^\n]*|#(?<=\s.)(?: [^\n]*|$)|-- (?<=\s...)[^\n]*'
    r"|\n[ \t]*+(?:/\*|\* |\*/|\*$)[^\n]*"
)
"""Each branch begins with a literal, to which `re` skips quickly."""


@lru_cache(maxsize=4_096)
def is_a_source(path: str, project: str) -> bool:
    """One of the project's own files, and no scratch file or output."""
    if project.startswith("/") and path.startswith(("/", "~")) and not is_under(path, project):
        return False
    is_scratch = not project and path.startswith(TEMPORARY)
    return not is_scratch and not is_regenerable(relative(path, project))


def is_a_test(path: str) -> bool:
    return _A_TEST.search(path) is not None


def changes_code(edit: Edit) -> bool:
    """As against documents, settings, comments and spacing."""
    if not _CODE.search(edit.path):
        return False
    if edit.removed is None:
        return True
    return _bare(edit.removed) != _bare(edit.added)


def _bare(code: str) -> str:
    return "".join(_COMMENT.sub("", f"\n{code}").split())
