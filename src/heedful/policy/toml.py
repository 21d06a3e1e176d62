"""A policy file: tools' effects, rules in CEL, and other gates to switch on."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from heedful.errors import HeedfulError
from heedful.files.codec import convert, parse_if_json
from heedful.guard.gate import Gate, Ruling
from heedful.guard.history import History, LookupFailedError, PastCall
from heedful.guard.readonly import for_gates, viewed
from heedful.policy.effects import (
    Declaration,
    Program,
    Programs,
    declarations_in,
    read_toml,
    sounds_destructive,
)
from heedful.policy.expressions import Expression
from heedful.provenance.ledger import SOURCES
from heedful.text.grounding import leaves
from heedful.trace.calls import Call
from heedful.trace.plain_data import as_data
from heedful.trace.tools import Tool
from heedful.unasked.gate import origin_of

UNKNOWN_TOOLS = "unknown_tools"
_CONTENTS = (
    "A policy is TOML, with gates, mask, consent, unknown_tools, [tools.NAME], [[programs.NAME]] "
    "and [[rule]]."
)
_VARIABLES = ("args", "tool", "context", "history")


class _Lookup(Struct, forbid_unknown_fields=True):
    tool: str
    args: dict[str, str] = {}
    optional: bool = False
    """An error from the tool gives null, as for a file that does not exist."""


class _Rule(Struct, forbid_unknown_fields=True):
    name: str
    then: Literal["deny", "ask", "warn"]
    reason: str
    tools: list[str] | None = None
    lookup: dict[str, _Lookup] = {}
    when: str | None = None
    approver: Literal["user"] | None = None


class _Document(Struct, forbid_unknown_fields=True):
    tools: dict[str, Any] = {}
    rule: list[dict[str, Any]] = []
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


def read_policy(path: Path) -> Policy:
    fields, text = read_toml(path)
    if not fields:
        raise HeedfulError(f"{path} is empty. {_CONTENTS}")
    try:
        document = convert(fields, _Document)
    except msgspec.ValidationError as error:
        raise HeedfulError(f"{path}: {error}. {_CONTENTS}") from None
    declarations, rules = declarations_in(document.tools, path), list[Gate]()
    starts = [
        n for n, line in enumerate(text.split("\n"), 1) if re.match(r"\s*\[\[\s*rule\s*\]\]", line)
    ]
    for number, table in enumerate(document.rule):
        try:
            rules.append(_gate(convert(table, _Rule), declarations))
            if rules[-1].name in (each.name for each in rules[:-1]):
                raise ValueError("an earlier rule has that name")
        except (ValueError, msgspec.ValidationError) as error:
            line = f":{starts[number]}" if number < len(starts) else ""
            raise HeedfulError(
                f"{path}{line}, rule {table.get('name', number + 1)}: {error}."
            ) from None
    if document.unknown_tools in ("ask", "deny"):
        listed = {*declarations, *(name for each in rules for name in each.named_tools)}
        rules.append(_unknown_tools(document.unknown_tools, listed))
    named = [str(path.parent / name) if name.endswith(".py") else name for name in document.gates]
    programs = msgspec.to_builtins(document.programs)
    is_explicit, is_set = document.consent is not None, document.unknown_tools is not None
    return Policy(declarations, rules, named, document.mask, is_explicit, programs, is_set)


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


def _gate(rule: _Rule, declarations: Mapping[str, Declaration]) -> Gate:
    if rule.tools == []:
        raise ValueError("tools is empty; leave it out to mean all")
    # A lookup may be named `effect` or `source`, and then takes that variable's place.
    known, lookups = [*_VARIABLES, *({"effect", "source"} - rule.lookup.keys())], {}
    for name, lookup in rule.lookup.items():
        if not name.isidentifier() or name in known:
            raise ValueError(f"a lookup cannot be named {name!r}")
        if lookup.tool not in declarations or declarations[lookup.tool].effect != "read":
            raise ValueError(f'lookup.{name} needs [tools.{lookup.tool}] with effect = "read"')
        place = f"lookup.{name}.args"
        lookups[name] = {
            n: _compiled(f"{place}.{n}", each, known) for n, each in lookup.args.items()
        }
        known.append(name)
    condition = None if rule.when is None else _compiled("when", rule.when, known)
    used = [condition, *(each for arguments in lookups.values() for each in arguments.values())]

    def decide(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        variables: dict[str, Callable[[], Any]] = {
            "args": partial(_without_nul, call.arguments),
            "tool": lambda: call.tool,
            "effect": lambda: history.effect.kind,
            "source": partial(_sources, call, history),
            "context": partial(viewed, history.context),
            "history": partial(history.fold, _described, list),
        }
        for name, arguments in lookups.items():
            given = {n: expression.value(variables) for n, expression in arguments.items()}
            variables[name] = partial(viewed, _looked_up(history, rule.lookup[name], given))
        fires = True if condition is None else condition.value(variables)
        if not isinstance(fires, bool):
            raise TypeError("`when` is neither true nor false")
        return Ruling(rule.then, rule.reason) if fires else None

    return Gate(
        rule.name,
        decide,
        frozenset(rule.tools or ()),
        warn_only=rule.then == "warn",
        uses_history=any({"history", "source"} & {*each.variables} for each in used if each),
        looks_up=frozenset(each.tool for each in rule.lookup.values()),
        meaning=rule.reason,
        asks_the_user=rule.approver == "user",
    )


def _compiled(place: str, source: str, variables: list[str]) -> Expression:
    try:
        return Expression(source, variables)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _sources(call: Call, history: History) -> dict[str, str]:
    """For each argument, the least trusted source of the values in it."""
    found = dict.fromkeys(call.arguments, SOURCES[1])  # a flag is one of the schema's choices
    by_name = groupby(leaves(as_data(call.arguments), None), lambda each: each.parameter)
    for name, values in by_name:
        found[name] = max((origin_of(e.value, history).source for e in values), key=SOURCES.index)
    return {name: str(each) for name, each in found.items()}


def _without_nul(value: Any) -> Any:
    """A server may end a string at its first NUL, so a rule would not see what the tool gets."""
    if isinstance(value, str):
        if "\0" in value:
            raise ValueError("an argument holds a NUL character")
    elif isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _without_nul(item)
    return value


def _looked_up(history: History, lookup: _Lookup, arguments: dict[str, Any]) -> Any:
    try:
        return history.look_up(lookup.tool, arguments)
    except LookupFailedError:
        if lookup.optional:
            return None
        raise


def _described(calls: list[dict[str, Any]], past: PastCall) -> list[dict[str, Any]]:
    calls.append(
        {
            "tool": past.tool,
            "args": viewed(past.arguments),
            "result": for_gates(parse_if_json(past.output)),
            "failed": past.failed,
        }
    )
    return calls
