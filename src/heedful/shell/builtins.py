"""The shell's own commands, and those that start a shell or another command."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress

from heedful.shell.state import Leave, Shell
from heedful.shell.values import (
    DONE,
    FAILED,
    FROM_DATE,
    FROM_MKTEMP,
    UNSEEN,
    UNSURE,
    Arguments,
    Exit,
    Stream,
    TooMuchError,
    as_text,
    is_known,
    joined,
    shown,
    unknown,
)
from heedful.shell.words import unescaped
from heedful.shell.workspace import FileNode


def cd(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    operands, before = Arguments(words).operands, shell.folder
    stack = shell.variables.get("DIRSTACK", [])
    if name == "popd":
        operands, shell.variables["DIRSTACK"] = stack[-1:] or ["."], stack[:-1]
    elif name == "pushd":
        shell.variables["DIRSTACK"] = [*stack, before]
    if operands == ["-"]:
        word = shell.variable("OLDPWD")[0]
    else:
        word = operands[0] if operands else shell.variable("HOME")[0]
    target = shell.path(word, follow=True)
    is_missing = shell.files.exists(target) is False
    if is_missing and not shell.may_have_made_files:
        return FAILED
    shell.folder, shell.variables["OLDPWD"] = target, [before]
    if is_missing:  # an earlier program may have made it; if not, what follows a `;` runs here
        is_vouched_for = shell.doubts and target in shell.tested_paths
        shell.folder_if_cd_failed = None if is_vouched_for else before
        return Exit(None)
    return DONE


def leave(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    if shell.doubts:
        if name in ("exit", "return"):
            shell.folder_if_cd_failed = None
        return UNSURE
    raise Leave(name)


def constant(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    operands = Arguments(words, "-s -p --suffix").operands
    if name in ("true", "false", ":"):
        return FAILED if name == "false" else DONE
    if name == "mktemp":
        return _temporary(shell, is_a_folder=Arguments(words).has("-d", "--directory"))
    has_options = any(each[:1] == "-" and each != "--" for each in words)
    if not all(map(is_known, operands)) or (has_options and name in ("seq", "basename")):
        return UNSURE
    lines = {
        "pwd": [shell.folder],
        "date": [FROM_DATE],
        "dirname": [posixpath.dirname(each.rstrip("/")) or "." for each in operands],
        "basename": [
            posixpath.basename(each.rstrip("/")).removesuffix("".join(operands[1:2]))
            for each in operands[:1]
        ],
    }.get(name)
    if name in ("realpath", "readlink"):
        lines = [shell.path(each, follow=True) for each in operands]
    if (
        name == "seq"
        and 0 < len(operands) < 3
        and re.fullmatch(r"\d{1,4}( \d{1,4})?", " ".join(operands))
    ):
        lines = list(
            map(str, range(int(operands[0]) if operands[1:] else 1, int(operands[-1]) + 1))
        )
    return UNSURE if lines is None else Exit(True, Stream(as_text(lines)))


def _temporary(shell: Shell, *, is_a_folder: bool) -> Exit:
    path = shell.path(f"{FROM_MKTEMP}{len(shell.commands)}")
    shell.files.note("writes", path)
    shell.files.put(
        path, FileNode(None, None if is_a_folder else Stream(""), is_a_folder=is_a_folder), None
    )
    return Exit(True, Stream(f"{path}\n"))


def test(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    from heedful.shell.control import truth_of

    return Exit(truth_of(shell, words[:-1] if name == "[" else words))


def _set_errexit(shell: Shell, flags: str) -> None:
    for sign in re.findall(r"(?<!\S)([-+])(?:[a-zA-Z]*e|[a-zA-Z]*o errexit)", flags):
        shell.options = shell.options | {"errexit"} if sign == "-" else shell.options - {"errexit"}


def setting(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words, "-d -n -p -u -o" if name != "shopt" else "", until_an_operand=True)
    if name == "command":
        if arguments.has("-v", "-V"):
            return UNSURE
        return shell.command(Arguments(words, until_an_operand=True).operands, given)
    if name == "set":
        _set_errexit(shell, " ".join(words))
    if name == "shopt" and arguments.has("-s"):
        shell.options |= set(arguments.operands)
    elif name == "set" and arguments.dashes is not None:
        shell.set_arguments(["sh", *arguments.operands])
    elif name in ("mapfile", "readarray") and arguments.operands:
        lines = given.lines()
        shell.assign(arguments.operands[-1], [unknown(name)] if lines is None else lines)
    elif name == "read":
        for each in arguments.operands:
            shell.assign(each, [unknown(f"${each}")])
    elif name == "let":
        shell.forget(" ".join(words))
    elif name == "shift":
        _shift(shell, words)
    elif name == "trap" and len(arguments.operands) > 1:
        shell.traps.append(arguments.operands[0])
    return DONE


def _shift(shell: Shell, words: Sequence[str]) -> None:
    given = shell.variable("@")
    if shell.doubts or words or not all(map(is_known, given)):
        shell.set_arguments(["sh", *[unknown("$@")] * max(len(given), 9)])
    else:
        shell.set_arguments(["sh", *given[1:]])


def nested(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    if name == "eval":
        return _text(shell, " ".join(words), given)
    arguments = Arguments(words, "-o -O --rcfile", until_an_operand=True)
    operands = arguments.operands
    if name not in ("source", ".") and operands[:1] == ["pipefail"]:
        return nested(shell, name, operands[1:], given)
    if arguments.has("-n"):
        return UNSURE
    if operands and not arguments.has("-c", "-s") and operands[0] != "-":
        script_file(shell, operands, given, is_shell=True)
        if operands[0].endswith(("/activate", ".env")):  # it only sets up an environment
            return DONE
        return shell.cannot_tell(shown(posixpath.basename(operands[0])))
    source = operands[0] if arguments.has("-c") and operands else given.text
    with shell.subshell(operands[1:] or [name] if arguments.has("-c") else [name, *operands]):
        shell.options |= set(arguments.all("-O"))
        return shell.cannot_tell(name) if source is None else _text(shell, source, given)
    return UNSURE


def _text(shell: Shell, source: str, given: Stream) -> Exit:
    """A part that is not known stays so in the inner shell."""
    parts = source.split("\0")
    for place in range(1, len(parts), 2):
        shell.variables[name := f"HEEDFUL_{len(shell.commands)}_{place}"] = [unknown(parts[place])]
        parts[place] = f"${{{name}}}"
    return shell.script("".join(parts), given)


def script_file(
    shell: Shell, words: Sequence[str], given: Stream, *, is_shell: bool = False
) -> None:
    """A project's script is read as far as it can be. What it leaves unknown raises no question."""
    text = shell.read(words[0]).text
    if text is None:
        is_too_long = shell.files.disk and shell.files.disk.is_too_long(shell.path(words[0]))
        if is_too_long and (is_shell or words[0].endswith(".sh")):
            raise TooMuchError("its script is too long")
        return
    if not is_shell and text.startswith("#!") and not re.match(r"#!.*\b(ba|z|da)?sh\b", text):
        return
    script_text(shell, text, words, given)


def script_text(shell: Shell, text: str, words: Sequence[str], given: Stream) -> None:
    acts, losses, traps = dict(shell.files.acts), len(shell.losses), len(shell.traps)
    with shell.subshell(words):
        shell.variables["BASH_SOURCE"] = [words[0]]
        with suppress(Leave):
            shell.script(text, given)
        # They run as the script ends, with its variables as they are by then.
        for source in [shell.traps.pop() for _ in shell.traps[traps:]]:
            shell.script(source)
    shell.files.acts = acts | {act: None for act in shell.files.acts if is_known(act.target)}
    vague = ("unknown", "unchecked")
    shell.losses[losses:] = [each for each in shell.losses[losses:] if each.kind not in vague]


def xargs(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    values = "-I -J -n -P -d -L -a -s -E --max-args --max-procs --delimiter --arg-file"
    arguments = Arguments(words, values, until_an_operand=True)
    command, mark = arguments.operands or ["echo"], arguments.value("-I", "-J")
    mark = mark or ("{}" if arguments.has("-i", "--replace") else None)
    if file := arguments.value("-a", "--arg-file"):
        given = shell.read(file)
    if (lines := given.lines()) is None:
        items = [unknown("what xargs is given")]
    elif (delimiter := unescaped(arguments.value("-d", "--delimiter") or "")).strip():
        items = [each for line in lines for each in line.split(delimiter)]
    elif mark or arguments.has("-0", "--null", "-d", "--delimiter"):
        items = [each.strip() for each in lines if each.strip()]
    else:
        items = [word for line in lines for word in re.findall(r"(?:\0[^\0]*\0|\S)+", line)]
    size = arguments.value("-n", "-L", "--max-args") or ""
    if mark:
        step = 1
    elif size.isdecimal() and int(size):
        step = int(size)
    else:
        step = len(items) or 1
    batches = [items[at : at + step] for at in range(0, len(items), step)]
    if not items and not mark and not arguments.has("-r", "--no-run-if-empty"):
        batches = [[]]
    outputs = []
    for batch in batches:
        filled = [each.replace(mark, batch[0]) for each in command] if mark else [*command, *batch]
        with shell.subshell():
            outputs.append(shell.command(filled, UNSEEN).output)
    return Exit(None, joined(outputs))
