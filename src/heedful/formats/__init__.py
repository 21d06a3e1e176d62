"""Readers, which turn files into episodes. To add a format, add its module and its line below."""

from pkgutil import resolve_name

from heedful.formats.format import Format

_FORMATS = (
    "heedful.formats.bfcl:BfclResults",
    "heedful.formats.tau2:Tau2Results",
    "heedful.formats.recordings:Recordings",
    "heedful.formats.logs:Logs",
    "heedful.formats.run_folders:RunFolders",
)
"""A file goes to the first that matches it, and they are read in this order."""


def all_formats() -> list[type[Format]]:
    return [resolve_name(name) for name in _FORMATS]
