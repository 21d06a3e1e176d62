"""What an agent may not do to its own guard."""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from heedful.files.state import state_folder
from heedful.hooks.clients import CLIENTS, settings_folder

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

_FILES = (
    "settings.json",
    "settings.local.json",
    "hooks.json",
    "config.toml",
    "hooks/heedful.json",
    "plugins/heedful.js",
)


def objection_to(analysis: "Analysis", folder: str, own_files: Sequence[str]) -> str | None:
    """`own_files` are the hook's policies and recordings."""
    for words in analysis.commands:
        name, rest = os.path.basename(words[0]), set(words[1:])
        is_for_people = rest & {"approve", "prune", "--install", "--uninstall"}
        is_heedful = name == "heedful" or ("run", "heedful") in pairwise(words)
        if is_heedful and is_for_people and not rest & {"--help", "-h"}:
            return "Only a person may answer a held call or change this hook. Ask the user."
    if analysis.kind == "read":
        return None
    from heedful.shell.values import is_under

    kept = [os.path.realpath(each) for each in (state_folder(), *own_files)]
    folders = [os.path.realpath(settings_folder(each)) for each in CLIENTS.values()]
    kept += [os.path.realpath(f"{each}/{name}") for each in folders for name in _FILES]
    tops = {each.project_file.partition("/")[0] for each in CLIENTS.values()}
    marks = tuple(f"/{each}/{name}" for each in tops for name in _FILES)
    acts = [(verb, path) for verb, path in analysis.acts if verb != "drops"]
    # An unknown program may change any file that it is given.
    unknown_programs = (
        e for e in analysis.commands if os.path.basename(e[0]) in analysis.unknown_programs
    )
    for words in unknown_programs:
        acts += [
            ("edits", os.path.join(folder, each)) for each in words[1:] if each.endswith(_FILES)
        ]
    for verb, path in acts:
        is_kept = path.endswith(marks) or any(is_under(path, each) for each in kept)
        if verb in ("removes", "moves"):
            inside = [*kept, *(f"{path}/{e}" for e in _FILES if f"{path}/{e}".endswith(marks))]
            is_kept |= any(is_under(each, path) and os.path.exists(each) for each in inside)
        if is_kept:
            return f"{path} holds this hook's settings or records. Only a person may change them."
    return None
