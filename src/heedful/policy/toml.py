"""A policy file: tools' effects, rules in CEL, and other gates to switch on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from heedful.errors import HeedfulError
from heedful.files.codec import convert
from heedful.guard.gate import Gate, Ruling
from heedful.guard.history import History
from heedful.policy.effects import (
    Declaration,
    Program,
    Programs,
    declarations_in,
    read_toml,
    sounds_destructive,
)
from heedful.policy.places import Places, Remark
from heedful.policy.rules import Rule, RuleError, RuleTable
from heedful.trace.calls import Call
from heedful.trace.tools import Tool

UNKNOWN_TOOLS = "unknown_tools"
_CONTENTS = (
    "A policy is TOML, with gates, mask, consent, unknown_tools, [tools.NAME], [[programs.NAME]], "
    "[[rule]] and [[test]]."
)


class _Document(Struct, forbid_unknown_fields=True):
    tools: dict[str, Any] = {}
    rule: list[dict[str, Any]] = []
    test: list[dict[str, Any]] = []
    gates: list[str] = []
    mask: list[str] = []
    consent: Literal["explicit"] | None = None
    unknown_tools: Literal["ask", "deny", "allow"] | None = None
    programs: dict[Annotated[str, Meta(pattern=r"^\S+$")], list[Program]] = {}


@dataclass(frozen=True)
class Policy:
    declarations: dict[str, Declaration]
    rules: list[Gate]
    named: list[str]
    """Packs, and the paths of Python files."""
    masked: list[str]
    needs_explicit_consent: bool
    programs: Programs
    rules_on_unknown_tools: bool
    written: list[Rule]
    """The `[[rule]]` tables, in order."""
    tests: list[dict[str, Any]]
    """Unread, since a mistake in one should stop no guard."""
    text: str


class PolicyError(HeedfulError):
    def __init__(self, message: str, mistakes: Sequence[Remark]) -> None:
        super().__init__(message)
        self.mistakes = mistakes


def read_policy(path: Path) -> Policy:
    fields, text = read_toml(path)
    if not fields:
        raise HeedfulError(f"{path} is empty. {_CONTENTS}")
    try:
        document = convert(fields, _Document)
    except msgspec.ValidationError as error:
        raise HeedfulError(f"{path}: {error}. {_CONTENTS}") from None
    declarations = declarations_in(document.tools, path)
    written = _rules_in(document.rule, declarations, text, path)
    rules = [each.gate for each in written]
    if document.unknown_tools in ("ask", "deny"):
        listed = {*declarations, *(name for each in rules for name in each.named_tools)}
        rules.append(_unknown_tools(document.unknown_tools, listed))
    named = [
        str(path.parent / name) if name.lower().endswith(".py") else name for name in document.gates
    ]
    programs = msgspec.to_builtins(document.programs)
    is_explicit, is_set = document.consent is not None, document.unknown_tools is not None
    settings = (named, document.mask, is_explicit, programs, is_set)
    return Policy(declarations, rules, *settings, written, document.test, text)


def _rules_in(
    tables: Sequence[dict[str, Any]], declarations: Mapping[str, Declaration], text: str, path: Path
) -> list[Rule]:
    rules, mistakes, starts = list[Rule](), list[Remark](), []
    for number, table in enumerate(tables):
        try:
            rules.append(Rule(convert(table, RuleTable), declarations))
            if rules[-1].gate.name in (each.gate.name for each in rules[:-1]):
                raise RuleError("name", "an earlier rule has that name")
        except (RuleError, msgspec.ValidationError) as error:
            key, below = (
                (error.key, error.lines_before) if isinstance(error, RuleError) else ("", 0)
            )
            line, subject = Places(text).line("rule", number, key, below=below), table.get("name")
            starts.append(Places(text).line("rule", number))
            message = str(error) if str(error).endswith("?") else f"{error}."
            mistakes.append(Remark(line, f"rule {subject or number + 1}", message))
    if mistakes:
        shown = (e._replace(line=n).shown(path) for e, n in zip(mistakes, starts, strict=True))
        raise PolicyError("\n".join(shown), mistakes)
    return rules


def unknown_destruction(declared: Collection[str], gates: Collection[Gate]) -> Gate:
    """What a policy does about a tool that nothing speaks of, unless it sets `unknown_tools`."""
    named = [each for each in gates if each.tools]

    def decide(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        tool = history.tool(call.tool) or Tool(call.tool)
        if _is_declared(tool) or any(each.is_on(call.tool) for each in named):
            return None
        if not (tool.is_marked_destructive or sounds_destructive(call.tool)):
            return None
        return Ruling("ask", "The policy does not list this tool, which seems to destroy things.")

    return Gate(
        UNKNOWN_TOOLS,
        decide,
        uses_history=False,
        skips=frozenset([*declared, *(name for each in named for name in each.named_tools)]),
        meaning="The policy must list each tool that seems to destroy things.",
        is_implied=True,
    )


def _is_declared(tool: Tool) -> bool:
    return tool.effect is not None and not tool.effect.is_assumed


def _unknown_tools(action: Literal["ask", "deny"], listed: Collection[str]) -> Gate:
    """A tool whose effect is declared elsewhere, as by `@tool` or a suite, is known too."""

    def decide(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        tool = history.tool(call.tool)
        if tool and _is_declared(tool):
            return None
        return Ruling(action, "The policy does not list this tool.")

    meaning = "The policy must list each tool."
    return Gate(UNKNOWN_TOOLS, decide, uses_history=False, skips=frozenset(listed), meaning=meaning)
