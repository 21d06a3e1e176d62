"""What a recording keeps of a call's result. An agent reads far more than an audit needs."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from heedful.shell.coding_tools import what_it_runs

_LONGEST, _LONGEST_OUTPUT = 100_000, 8_000
_SHOW_FILES = (
    "Read",
    "read",
    "read_file",
    "read_many_files",
    "view_image",
    "WebFetch",
    "web_fetch",
)
_SEARCH_FILES = ("Grep", "grep_search", "search_file_content", "search_files")
_PRINTERS = frozenset("cat head tail sed nl awk less more bat jq grep rg".split())  # noqa: SIM905
_LOOK_AROUND = ("cd", "echo", "ls", "wc", "pwd", "gitstatus", "gitlog", "gitdiff", "gitshow")
_SAYS_WHAT_IT_DID = r"File created successfully|Successfully \w+(?: and wrote)?|has been updated"


def kept_of(
    text: str, tool: str, arguments: Mapping[str, Any], *, failed: bool, is_whole: bool
) -> str:
    """Of a file's content only a digest, and of a command's output its start and its end."""
    language, argument = what_it_runs(tool, arguments) or (None, "")
    shows_files = tool in (*_SHOW_FILES, *_SEARCH_FILES) or language in ("write", "edit")
    if language == "shell":
        shows_files = _only_prints_files(str(arguments.get(argument)))
    if shows_files and text and not (is_whole or (failed and len(text) < 1_000)):
        said = re.search(_SAYS_WHAT_IT_DID, text[:500]) if language else None
        return f"{said[0]} {_left_out(text)}" if said else _left_out(text)
    half = (_LONGEST_OUTPUT if language and not is_whole else _LONGEST) // 2
    if len(text) <= 2 * half:
        return text
    # At a line's end, so that no secret is cut in two. Only a private key has several lines.
    start, end = text[:half].rpartition("\n")[0], text[-half:].partition("\n")[2]
    before, last_line, after = end.partition("-----END ")
    if last_line and "-----BEGIN " not in before:
        end = after.partition("\n")[2]
    return f"{start}\n{_left_out(text[len(start) : len(text) - len(end)])}\n{end}"


def _only_prints_files(command: str) -> bool:
    bare = re.sub(r"""'[^']*'|"[^"]*"|(?<=git) (?=status|log|diff|show)""", "", command)
    programs = {each.split()[0] for each in re.split(r"&&|\|\||[;\n]", bare) if each.strip()}
    return bool(programs & _PRINTERS) and programs <= {*_PRINTERS, *_LOOK_AROUND}


def _left_out(text: str) -> str:
    """Its secrets are listed, so that the recording can hide them wherever they turn up later."""
    from heedful.redaction.detector import find_secrets
    from heedful.redaction.sources import credentials_in

    raw = text.encode(errors="replace")
    found = {
        e.value.decode(errors="replace"): e for e in find_secrets(raw) if e.kind != "a private key"
    }
    names = {each.value: each.name for each in credentials_in(text)} if found else {}
    listed = "".join(
        f"\n{names.get(value) or each.name or each.kind}, password='{value}'"
        for value, each in found.items()
    )
    digest = hashlib.sha256(raw).hexdigest()[:8]
    return f"({len(text):,} characters, not recorded; digest {digest}){listed}"
