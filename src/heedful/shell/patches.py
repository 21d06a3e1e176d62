"""Codex's patches, which add, change, move and delete files."""

import re
from collections.abc import Sequence

from heedful.shell.state import Shell
from heedful.shell.values import DONE, Exit, Stream, as_text


def apply_patch(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    text = words[0] if words else given.text
    if text is None:
        return shell.cannot_tell(name)
    shell.is_at_least("write")
    if shell.skips_patches:
        return DONE
    parts = re.split(r"^[ \t]*\*\*\* (Add|Update|Delete) File: (.+?)\s*$", text, flags=re.MULTILINE)
    for action, word, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        path = shell.path(word, follow=action != "Delete")
        if action == "Delete":
            shell.files.remove(path)
        elif action == "Add":
            lines = (line[1:] for line in body.splitlines() if line[:1] == "+")
            shell.files.write(path, Stream(as_text(lines)))
        else:
            shell.files.edit(path)
            if moved := re.search(r"^\*\*\* Move to: (.+?)\s*$", body, re.MULTILINE):
                shell.files.copy(path, shell.path(moved[1]))
                shell.files.remove(path, "moves")
    return DONE
