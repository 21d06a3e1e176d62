"""The way in: from a tool's call to its effect, and with a disk to what it would lose."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from heedful.shell.coding_tools import FOLDER_ARGUMENTS
from heedful.shell.disk import Disk
from heedful.shell.interpreter import Interpreter
from heedful.shell.state import Leave, Shell
from heedful.shell.values import (
    DESTRUCTIVE,
    EMPTY,
    UNSEEN,
    Act,
    CommandKind,
    Language,
    Loss,
    Stream,
    TooMuchError,
)
from heedful.shell.workspace import FileNode

if TYPE_CHECKING:
    from heedful.shell.checkout import Checkout

_CONTENTS = ("content", "file_text", "contents")


class Analysis(NamedTuple):
    language: Language
    kind: CommandKind
    acts: list[Act]
    unknown_programs: list[str]
    """The programs in it whose effect is not known."""
    commands: list[list[str]]
    losses: list[Loss]
    """Without a disk, only those that are remote or unchecked."""
    moved: dict[str, str]
    """For content that only one file held, its new place and its old."""
    contents: dict[str, Stream]
    """What it leaves in the files that it writes."""
    printed: Stream = EMPTY
    """This and the fields below are filled only where there is a disk."""
    read_into_words: Collection[str] = ()
    given_to_programs: Collection[str] = ()
    """The files whose text is piped or redirected into any program."""
    checkouts: Sequence["Checkout"] = ()


def analyse(
    language: Language,
    argument: str,
    arguments: Mapping[str, Any],
    folder: str = ".",
    disk: Disk | None = None,
    programs: Mapping[str, Any] | None = None,
    *,
    skips_patches: bool = False,
    known: Mapping[str, str] | None = None,
) -> Analysis:
    """`argument` names the one of `arguments` that holds the command. `folder` is where it runs.

    `known` has the text of some files, for where there is no disk.
    """
    shell = Interpreter(os.path.realpath(folder) if disk else folder, disk, programs or {})
    for path, text in (known or {}).items():
        shell.files.put(path, FileNode(None, Stream(text)), None)
    shell.skips_patches = skips_patches and language == "shell"
    if isinstance(inner := next(filter(None, map(arguments.get, FOLDER_ARGUMENTS)), None), str):
        shell.folder = (
            folder
            if disk is None and _is_resolved(inner, folder)
            else shell.path(inner, follow=True)
        )
    losses: list[Loss] = []
    moved: dict[str, str] = {}
    printed = EMPTY
    try:
        with suppress(Leave):
            printed = _follow(shell, language, arguments.get(argument), arguments)
        for source in list(shell.traps):
            with shell.subshell():
                shell.script(source)
        if disk is not None and (shell.files.acts or shell.losses or shell.checkouts):
            from heedful.shell.losses import on_the_disk

            losses, moved = on_the_disk(shell, disk)
        elif disk is None:
            losses = [each for each in shell.losses if each.kind in ("remote", "unchecked")]
    except (TooMuchError, RecursionError) as error:
        shell.cannot_tell("(a command that is too large to follow)")
        cause = str(error) if isinstance(error, TooMuchError) else "it is nested too deep"
        losses = [Loss("unchecked", cause, advice="Do it in smaller steps.")]
    for act in shell.files.acts:
        shell.is_at_least("destructive" if act.verb in DESTRUCTIVE else "write")
    acts = list(shell.files.acts)
    contents = {p: node.content for p, node in shell.files.changed.items() if node and node.content}
    unknown_programs = list(shell.unknown_programs)
    found = Analysis(
        language, shell.kind, acts, unknown_programs, shell.commands, losses, moved, contents
    )
    if disk is None:
        return found
    return found._replace(
        printed=printed,
        read_into_words=shell.substituted_sources,
        given_to_programs=shell.piped_sources,
        checkouts=list(shell.checkouts.values()),
    )


def _is_resolved(inner: str, folder: str) -> bool:
    """A transcript's reader may have joined the call's own folder on already."""
    return folder.endswith("/" + inner.removeprefix("./").rstrip("/"))


def _follow(shell: Shell, language: Language, value: Any, arguments: Mapping[str, Any]) -> Stream:
    """What it prints."""
    if language == "shell" and isinstance(value, list) and all(isinstance(e, str) for e in value):
        return shell.command([each.replace("\0", "") for each in value]).output
    if not isinstance(value, str):
        if language != "keys":
            shell.cannot_tell("(a call without its command)")
    elif language == "shell":
        shell.is_output_kept = ">" in value or "|" in value or "--output" in value
        return shell.script(value).output
    elif language == "sql":
        from heedful.shell.sql import statements

        statements(shell, value.replace("\0", ""), None)
    elif language == "powershell":
        from heedful.shell.unknown_programs import on_windows

        on_windows(shell, value)
    elif language == "keys":
        if value.strip("\x03\x04\n"):
            shell.cannot_tell("(text typed into a running program)")
    elif language == "patch":
        shell.command(["apply_patch", value])
    elif language == "write":
        text = next((each for each in map(arguments.get, _CONTENTS) if isinstance(each, str)), None)
        shell.files.write(shell.path(value, follow=True), UNSEEN if text is None else Stream(text))
    else:
        shell.files.edit(shell.path(value, follow=True))
    return EMPTY
