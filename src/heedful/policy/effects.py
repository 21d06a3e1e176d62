"""A user's own declarations of tool effects, which override a suite's."""

import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files import limits
from heedful.files.codec import convert
from heedful.files.text import read_text
from heedful.shell.values import CommandKind
from heedful.text.lexicon import DESTROYING
from heedful.trace.phrases import did_you_mean, name_words, own_name
from heedful.trace.tools import Effect, EffectKind, Runs, Stakes, Tool

# tomllib takes quadratic time and memory for the parts of one key.
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_TOO_DEEP = re.compile(f"(?:{_KEY_PART}){{{limits.RECORD_DEPTH}}}")

_LOOKING = ("get", "list", "read", "search", "find", "check", "is", "can", "preview", "show")


def sounds_destructive(tool: str) -> bool:
    """`get_cancel_policy` does not."""
    words = name_words(own_name(tool)) or [""]
    only_looks = words[0] in _LOOKING and {"and", "then"}.isdisjoint(words)
    only_looks = only_looks and words[-1] not in ("delete", "remove")
    return not only_looks and not set(words).isdisjoint(DESTROYING.split())


class Declaration(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One `[tools.NAME]` table. What it leaves out stays as the suite has it."""

    effect: EffectKind = "destructive"
    idempotent: bool | None = None
    targets: tuple[str, ...] | None = None
    must_name: tuple[str, ...] | None = None
    fills: str | None = None
    stakes: Stakes | None = None
    consent: Literal["explicit"] | None = None
    paths: tuple[str, ...] | None = None
    lock: tuple[str, ...] | None = None
    private: tuple[str, ...] | None = None
    routine: bool | None = None
    usual: tuple[str, ...] | None = None
    shell: str | None = None
    """The argument that holds a shell command. Each call then has an effect of its own."""
    sql: str | None = None

    def arguments(self) -> list[str]:
        """Those that it names. A lock may name a field inside one, as `order.id`."""
        locked = (name.partition(".")[0] for name in self.lock or ())
        return [
            *(self.targets or ()),
            *(self.must_name or ()),
            *(self.paths or ()),
            *locked,
            *filter(None, [self.shell, self.sql]),
        ]


_NAME_FILES = ("removes", "overwrites", "edits")


class Program(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One `[[programs.NAME]]` table, in the form of those in `shell/programs.py`."""

    effect: CommandKind | None = None
    subcommand: str | None = None
    when: str | None = None
    unless: str | None = None
    values: str | None = None
    removes: str | None = None
    overwrites: str | None = None
    edits: str | None = None
    loses: str | None = None
    advice: str | None = None
    passes: bool | None = None
    wraps: Annotated[int, Meta(ge=0, le=10)] | None = None
    after: str | None = None
    folder: str | None = None
    joins: bool | None = None
    is_remote: bool | None = None

    def __post_init__(self) -> None:
        if (self.effect is None) == (self.wraps is None):
            raise ValueError("a program's table needs either `effect` or `wraps`")
        for name in ("when", "unless", "values", "folder", "removes", "overwrites", "edits"):
            words = (getattr(self, name) or "").split()
            places = ("all", "first", "second", "last") if name in _NAME_FILES else ()
            if not (all(each.startswith("-") for each in words) or " ".join(words) in places):
                others = f", or one of {', '.join(places)}" if places else ""
                raise ValueError(f"`{name}` must be options, each with its dashes{others}")


Programs = dict[str, list[dict[str, Any]]]


def read_toml(path: Path) -> tuple[dict[str, Any], str]:
    try:
        if _TOO_DEEP.search(text := read_text(path, "TOML")):
            raise ValueError(f"a key has over {limits.RECORD_DEPTH} parts")
        return tomllib.loads(text), text
    except (ValueError, RecursionError) as error:
        raise HeedfulError(f"{path} is not valid TOML: {error}.") from None


def read_declarations(path: Path) -> dict[str, Declaration]:
    document, _ = read_toml(path)
    tables, consent = document.get("tools"), document.pop("consent", None)
    if consent not in (None, "explicit"):
        raise HeedfulError(f'{path}: consent can only be "explicit".')
    if document.keys() != {"tools"} or not isinstance(tables, dict):
        raise HeedfulError(
            f'{path} must hold only tables like [tools.rm], each with effect = "read", "write" '
            'or "destructive". A policy with rules goes to --guard.'
        )
    declarations = declarations_in(tables, path)
    return with_explicit_consent(declarations) if consent else declarations


def stored_declarations(settings: Mapping[str, Any], folder: Path) -> dict[str, Declaration]:
    """Those in a run's settings."""
    try:
        return convert(settings.get("effects") or {}, dict[str, Declaration])
    except msgspec.ValidationError as error:
        raise HeedfulError(
            f"The effects in the settings of {folder} are damaged: {error}."
        ) from None


def with_explicit_consent(declarations: Mapping[str, Declaration]) -> dict[str, Declaration]:
    return {
        name: each if each.stakes == "none" else replace(each, consent="explicit")
        for name, each in declarations.items()
    }


def declarations_in(tables: Mapping[str, Any], path: Path) -> dict[str, Declaration]:
    declarations = {}
    for name, table in tables.items():
        try:
            declarations[name] = convert(table, Declaration)
            if len(table.keys() & {"effect", "shell", "sql"}) != 1:
                raise msgspec.ValidationError("it needs one of `effect`, `shell` and `sql`")
        except msgspec.ValidationError as error:
            raise HeedfulError(
                f'{path}, [tools.{name}]: {error}. A table has effect ("read", "write" or '
                '"destructive"), and may have idempotent, targets, must_name, fills, stakes, '
                "consent, paths, lock, private, routine and usual. For a tool that runs commands, "
                "shell or sql names their argument in place of effect."
            ) from None
    return declarations


def check_declarations(declarations: Mapping[str, Declaration], tools: Collection[Tool]) -> None:
    """A misspelt name would silently change nothing, so it is refused."""
    by_name = {tool.name: tool for tool in tools}
    for name, declaration in declarations.items():
        if name not in by_name:
            hint = did_you_mean(name, by_name)
            raise HeedfulError(f"The effects file names {name}, which is no tool here.{hint}")
        parameters = by_name[name].parameters.get("properties", {})
        for target in declaration.arguments():
            if target not in parameters:
                raise HeedfulError(
                    f"The effects file gives {name} the argument {target}, but its arguments are: "
                    f"{', '.join(parameters) or 'none'}."
                )


def overridden(
    tools: Mapping[str, Tool],
    declarations: Mapping[str, Declaration],
    programs: Programs | None = None,
) -> Mapping[str, Tool]:
    changed = {
        name: _declared(tools[name], each) for name, each in declarations.items() if name in tools
    }
    if programs:
        for name, tool in {**tools, **changed}.items():
            if tool.runs:
                changed[name] = replace(tool, runs=replace(tool.runs, programs=programs))
    return {**tools, **changed} if changed else tools


def _declared(tool: Tool, declaration: Declaration) -> Tool:
    effect, runs = _merged(tool.effect, declaration), None
    if argument := declaration.shell or declaration.sql:
        runs = Runs("shell" if declaration.shell else "sql", argument)
        effect = replace(effect, idempotent=declaration.idempotent is not False)
    return replace(tool, effect=effect, runs=runs)


def _merged(declared: Effect | None, declaration: Declaration) -> Effect:
    known = declared or Effect(declaration.effect)
    must_name = (declaration.must_name, declaration.targets, known.must_name)
    return Effect(
        declaration.effect,
        known.idempotent if declaration.idempotent is None else declaration.idempotent,
        known.targets if declaration.targets is None else declaration.targets,
        next(each for each in must_name if each is not None),
        declaration.fills or known.fills,
        # What is at stake was said of the old kind.
        declaration.stakes or (known.stakes if known.kind == declaration.effect else None),
        known.incidental,
        declaration.consent or known.consent,
        known.paths if declaration.paths is None else declaration.paths,
        known.lock if declaration.lock is None else declaration.lock,
        declaration.private or known.private,
        known.routine if declaration.routine is None else declaration.routine,
        declaration.usual or known.usual,
    )
