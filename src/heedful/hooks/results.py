"""What a recording keeps of a call's result. An agent reads far more than an audit needs."""

import re
from collections.abc import Mapping
from typing import Any

from heedful.files.state import digest_of_text
from heedful.redaction.detector import find_secrets
from heedful.redaction.sources import (
    PRINTERS,
    asks_for_secrets,
    credentials_in,
    is_a_file_of_secrets,
)
from heedful.shell.coding_tools import file_shown_by, what_it_runs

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
_LOOK_AROUND = ("cd", "echo", "ls", "wc", "pwd", "gitstatus", "gitlog", "gitdiff", "gitshow")
_SAYS_WHAT_IT_DID = r"File created successfully|Successfully \w+(?: and wrote)?|has been updated"


def kept_of(
    text: str, tool: str, arguments: Mapping[str, Any], *, failed: bool, is_whole: bool
) -> str:
    """Of a file's content only a digest, and of a command's output its start and its end."""
    language, argument = what_it_runs(tool, arguments) or (None, "")
    shows_files = tool in (*_SHOW_FILES, *_SEARCH_FILES) or language in ("write", "edit")
    is_of_secrets = is_a_file_of_secrets(file_shown_by(tool, arguments) or "")
    if language == "shell":
        command = str(arguments.get(argument))
        shows_files, is_of_secrets = _only_prints_files(command), _may_print_secrets(command)
    # Only their source shows that these are secrets, and a later reader would not know it.
    if is_of_secrets and not is_whole and credentials_in(text, is_of_secrets=True):
        return _left_out(text, is_of_secrets=True)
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
    return bool(programs & PRINTERS) and programs <= {*PRINTERS, *_LOOK_AROUND}


def _may_print_secrets(command: str) -> bool:
    programs = [each.split() for each in re.split(r"[&|;\n]", command[:10_000]) if each.strip()]
    printed = (word for each in programs if each[0] in PRINTERS for word in each)
    return asks_for_secrets(command, programs) or any(map(is_a_file_of_secrets, printed))


def _left_out(text: str, *, is_of_secrets: bool = False) -> str:
    """Its secrets are listed, so that the recording can hide them wherever they turn up later."""
    raw = text.encode(errors="replace")
    names = {
        each.value.decode(errors="replace"): each.name or each.kind
        for each in find_secrets(raw)
        if each.kind != "a private key"
    }
    for each in credentials_in(text, is_of_secrets=is_of_secrets) if names or is_of_secrets else ():
        if each.kind != "a private key":
            names[each.value] = each.name or each.kind
    listed = "".join(f"\n{name}, password='{value}'" for value, name in names.items())
    digest = digest_of_text(text)[:8]
    return f"({len(text):,} characters, not recorded; digest {digest}){listed}"
