"""From a program's words to what it does, by the table in `programs.py`."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from typing import Any

from heedful.shell.programs import CODE, PROGRAMS
from heedful.shell.state import Shell
from heedful.shell.values import (
    DESTRUCTIVE,
    UNSEEN,
    UNSURE,
    Arguments,
    Exit,
    Loss,
    Stream,
    is_known,
    shown,
    unknown,
)

ProgramRule = Mapping[str, Any]
_OWN_FOLDERS = ("/bin", "/sbin", "/.bin")
_ANYWHERE = ("manage.py", "artisan")


def run_program(shell: Shell, words: Sequence[str], given: Stream) -> Exit:
    shell.piped_sources |= given.sources
    folder, name = posixpath.split(words[0])
    name = re.sub(r"\.exe$|(?<=\w)@[^/]*$", "", name)
    name = bare if (bare := name.rstrip("0123456789.-")) in PROGRAMS or bare == "python" else name
    is_a_script = bool(folder) and not folder.endswith(_OWN_FOLDERS) and name not in _ANYWHERE
    if words[0] in shell.programs:
        name, is_a_script = words[0], False
    if not is_a_script and (result := _by_the_table(shell, shell.programs, name, words[1:], given)):
        return result
    if not is_a_script and words[1:] in (["--help"], ["--version"]) and name in CODE | PROGRAMS:
        return UNSURE
    if not is_a_script and name in CODE:
        return _handler(CODE[name])(shell, name, words[1:], given)
    is_known_there = not is_a_script or shell.read(words[0]).text is None
    if is_known_there and (result := _by_the_table(shell, PROGRAMS, name, words[1:], given)):
        return result
    if is_a_script:
        from heedful.shell.builtins import script_file

        script_file(shell, words, given)
    return an_unknown_program(shell, shown(name), words[1:], given, reads_its_words=True)


@cache
def _handler(name: str) -> Callable[[Shell, str, Sequence[str], Stream], Exit]:
    """Imported on first use, so that a hook loads only those of its command."""
    module, _, function = name.partition(".")
    return getattr(import_module(f"heedful.shell.{module}"), function)  # type: ignore[no-any-return]


def an_unknown_program(
    shell: Shell, name: str, words: Sequence[str], given: Stream, *, reads_its_words: bool = False
) -> Exit:
    """It may print the files that it is given, as a formatter does."""
    if reads_its_words and words:
        from heedful.shell.unknown_programs import read_the_words

        read_the_words(shell, name, words, given)
    shell.cannot_tell(name)
    return Exit(None, _passed(shell, [each for each in words if each[:1] != "-"], given))


def _passed(shell: Shell, operands: Sequence[str], given: Stream) -> Stream:
    if shell.files.disk is None:  # and so no file is a source
        return Stream(None, given.sources)
    files = [e for e in operands[:50] if not shell.files.is_a_folder(shell.path(e))]
    return Stream(None, given.sources.union(*(shell.read(each).sources for each in files)))


def _by_the_table(
    shell: Shell, table: Mapping[str, Any], name: str, words: Sequence[str], given: Stream
) -> Exit | None:
    """The first entry that fits decides."""
    entries: Sequence[ProgramRule] = table.get(name, ())
    if not entries:
        return None
    values = " ".join(each.get("values", "") for each in entries)
    arguments = Arguments(words, values)
    # What looks like the first operand may then be that option's value.
    has_a_strange_option = "".join(words[:1]).startswith("-") and words[0] not in values.split()
    for entry in entries:
        subcommand = entry.get("subcommand", "").split()
        operands = _after(subcommand, arguments.operands)
        if operands is None and has_a_strange_option and entry.get("effect") == "destructive":
            operands = _after(subcommand, arguments.operands[1:])
        if operands is None or not ({"effect", "wraps"} & entry.keys()):
            continue
        if "when" in entry and not _has(arguments, entry["when"]):
            continue
        if "after" in entry and entry["after"] not in words:
            continue
        if "wraps" in entry:
            return _wrapped(shell, entry, words, values, given)
        is_for_help = arguments.has("--help") or list(operands) == ["help"]
        if is_for_help or _has(arguments, entry.get("unless", "")):
            return UNSURE
        return _apply(shell, entry, name, arguments, operands, given)
    return None


def _has(arguments: Arguments, options: str) -> bool:
    """Any of them. One that is written `-X=DELETE` must have that value."""
    return any(
        value.upper() == wanted if wanted else value not in ("false", "none")
        for name, _, wanted in (each.partition("=") for each in options.split())
        for value in arguments.all(name)
    )


def _after(subcommand: Sequence[str], operands: Sequence[str]) -> Sequence[str] | None:
    """The operands that follow it, if they begin with it. `**` stands for any words."""
    if not subcommand:
        return operands
    if subcommand[0] == "**":
        rests = (_after(subcommand[1:], operands[n:]) for n in range(min(len(operands), 6)))
        return next((each for each in rests if each is not None), None)
    if operands and any(fnmatchcase(operands[0].lower(), e) for e in subcommand[0].split("|")):
        return _after(subcommand[1:], operands[1:])
    return None


def _wrapped(
    shell: Shell, entry: ProgramRule, words: Sequence[str], values: str, given: Stream
) -> Exit:
    """`wraps` is how many operands of its own come before the command."""
    if "after" in entry:
        words = words[words.index(entry["after"]) + 1 :]
        return shell.apart(lambda: shell.command(words, given))
    for _ in range(len(entry.get("subcommand", "").split()) + entry["wraps"]):
        words = Arguments(words, values, until_an_operand=True).operands[1:]
    arguments = Arguments(words, values, until_an_operand=True)
    inner = list(arguments.operands)
    if entry.get("is_remote"):
        return _elsewhere(shell, inner, given, is_one_line=entry.get("joins", False))
    with shell.subshell():
        if folder := arguments.value(*entry.get("folder", "").split()):
            shell.folder = shell.path(folder, follow=True)
        while inner and (assignment := re.fullmatch(r"(\w+)=(.*)", inner[0], re.DOTALL)):
            shell.variables[assignment[1]], inner = [assignment[2]], inner[1:]
        if line := "-S" in values.split() and arguments.value("-S"):  # as env splits it
            return shell.script(" ".join([line, *inner]), given)
        if entry.get("joins"):
            return shell.script(" ".join(inner), given)
        return shell.command(inner, given)
    return UNSURE


def _elsewhere(shell: Shell, words: Sequence[str], given: Stream, *, is_one_line: bool) -> Exit:
    """On another machine or in a container, whose files cannot be seen."""
    from heedful.shell.losses import described, is_disposable

    other = type(shell)(".", None, shell.programs, shell.budget)
    with other.subshell():
        if not words:
            other.script(given.text or unknown("a session"))
        elif is_one_line:
            other.script(" ".join(words), given)
        else:
            other.command(words, given)
    if other.files.acts:
        shell.is_at_least("write")
    shell.is_at_least(other.kind)
    shell.unknown_programs |= other.unknown_programs
    shell.may_have_made_files |= other.may_have_made_files
    shell.losses += (each for each in other.losses if each.kind == "unchecked")
    for act in other.files.acts:
        if act.verb in DESTRUCTIVE and not is_disposable(act, ""):
            what = f"{described(act, '')} on another machine or in a container"
            shell.drops(what, Loss("remote", what))
    return UNSURE


def _apply(
    shell: Shell,
    entry: ProgramRule,
    name: str,
    arguments: Arguments,
    operands: Sequence[str],
    given: Stream,
) -> Exit:
    if entry["effect"] == "unknown":
        shell.cannot_tell(name)
    shell.is_at_least(entry["effect"])
    shell.may_have_made_files |= entry["effect"] != "read"
    passed = (
        _passed(shell, operands, given) if entry.get("passes") or "overwrites" in entry else UNSEEN
    )
    for word in _chosen(entry.get("removes"), arguments, operands):
        shell.files.remove(shell.path(word))
    for word in _chosen(entry.get("edits"), arguments, operands):
        path = shell.path(word, follow=True)
        shell.files.edit(path, shell.files.read(path) if entry.get("keeps_the_text") else None)
    for word in _chosen(entry.get("overwrites"), arguments, operands):
        own = entry["overwrites"][0] != "-" or not entry.get("passes")
        content = (
            _passed(shell, [each for each in operands if each != word], given) if own else passed
        )
        shell.files.write(shell.path(word, follow=True), content)
    if "loses" in entry or (entry["effect"] == "destructive" and "removes" not in entry):
        named = " ".join(shown(each) for each in operands[:4] if is_known(each) or len(each) < 60)
        what = " ".join(entry.get("loses", f"whatever {name} acts on").replace("{}", named).split())
        shell.drops_elsewhere(what, operands, entry.get("advice", ""))
    return Exit(True if entry["effect"] == "write" else None, passed)


def _chosen(which: str | None, arguments: Arguments, operands: Sequence[str]) -> Sequence[str]:
    """By `all`, `first`, `last` or `second`, or by the options whose values they are."""
    by_place = {
        "all": operands,
        "first": operands[:1],
        "second": operands[1:2],
        "last": operands[-1:],
    }
    found = by_place[which] if which in by_place else arguments.all(*(which or "").split())
    return [each for each in found if each not in ("", "-")]
