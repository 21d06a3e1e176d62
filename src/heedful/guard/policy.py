"""A policy file: tools' effects, rules in CEL, and other gates to switch on."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from heedful.errors import HeedfulError
from heedful.files.codec import convert, parse_if_json
from heedful.guard.effects import Declaration, declarations_in, read_toml
from heedful.guard.expressions import Expression, readable, texts_with, whole
from heedful.guard.gate import Gate, Ruling
from heedful.guard.history import FIELD_MARK, History, LookupFailedError, PastCall
from heedful.trace.calls import Call
from heedful.trace.plain_data import as_data

_CONTENTS = "A policy is TOML, with gates, mask, consent, [tools.NAME] and [[rule]]."
_VARIABLES = ("args", "tool", "context", "history")
_WHOLE_RECORD = re.compile(r"\.(args|result)\s*[=!]=|[=!]=\s*\w+\.(args|result)(?![\w.\[])")
_Past = tuple[list[dict[str, Any]], set[str]]
"""The calls so far, and the names of the fields that are masked in them."""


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


class _Document(Struct, forbid_unknown_fields=True):
    tools: dict[str, Any] = {}
    rule: list[dict[str, Any]] = []
    gates: list[str] = []
    mask: list[str] = []
    consent: Literal["explicit"] | None = None


@dataclass(frozen=True)
class Policy:
    declarations: dict[str, Declaration]
    rules: list[Gate]
    named: list[str]
    """Packs, and the paths of Python files."""
    masked: list[str]
    needs_explicit_consent: bool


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
    named = [str(path.parent / name) if name.endswith(".py") else name for name in document.gates]
    return Policy(declarations, rules, named, document.mask, document.consent is not None)


def _gate(rule: _Rule, declarations: Mapping[str, Declaration]) -> Gate:
    if rule.tools == []:
        raise ValueError("tools is empty; leave it out to mean all")
    known, lookups = list(_VARIABLES), {}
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
    source = " ".join(each.source for each in used if each)

    def decide(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
        def unmasked(value: Any) -> Any:
            _refuse_masked(masked_names(value), source)
            return value

        def past() -> list[dict[str, Any]]:
            calls, masked = history.fold(_described, _no_calls)
            _refuse_masked(masked, source)
            if masked and _WHOLE_RECORD.search(source):
                raise ValueError("it takes a past call whole, and some of its fields are masked")
            return calls

        variables: dict[str, Callable[[], Any]] = {
            "args": lambda: unmasked(whole(call.arguments)),
            "tool": lambda: call.tool,
            "context": lambda: unmasked(readable(as_data(history.context))),
            "history": past,
        }
        for name, arguments in lookups.items():
            given = {n: expression.value(variables) for n, expression in arguments.items()}
            variables[name] = partial(
                unmasked, readable(_looked_up(history, rule.lookup[name], given))
            )
        fires = True if condition is None else condition.value(variables)
        if not isinstance(fires, bool):
            raise TypeError("`when` is neither true nor false")
        return Ruling(rule.then, rule.reason) if fires else None

    return Gate(
        rule.name,
        decide,
        frozenset(rule.tools or ()),
        warn_only=rule.then == "warn",
        uses_history=any("history" in each.variables for each in used if each),
        looks_up=frozenset(each.tool for each in rule.lookup.values()),
    )


def _compiled(place: str, source: str, variables: list[str]) -> Expression:
    try:
        return Expression(source, variables)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _refuse_masked(names: set[str], source: str) -> None:
    """To `has()` a masked field would seem absent."""
    for name in names:
        if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source):
            raise ValueError(f"{name} is masked")


def _looked_up(history: History, lookup: _Lookup, arguments: dict[str, Any]) -> Any:
    try:
        return history.look_up(lookup.tool, arguments)
    except LookupFailedError:
        if lookup.optional:
            return None
        raise


def _no_calls() -> _Past:
    return [], set()


def _described(so_far: _Past, past: PastCall) -> _Past:
    calls, masked = so_far
    fields = readable({"args": as_data(past.arguments), "result": parse_if_json(past.output)})
    calls.append({"tool": readable(past.tool), "failed": past.failed, **fields})
    masked |= masked_names(fields)
    return so_far


def masked_names(value: Any) -> set[str]:
    return {text.removesuffix(FIELD_MARK) for text in texts_with(FIELD_MARK, value)}
