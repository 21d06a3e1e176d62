"""Holds a policy's names and expressions against the tools that it is for."""

from collections.abc import Iterator, Mapping
from typing import Any

from heedful.authoring.known_tools import KnownTools
from heedful.authoring.mistakes import Inspection, Known, kind_name, kinds, nearest
from heedful.authoring.shapes import Shape
from heedful.policy.expressions import Expression
from heedful.policy.places import Places, Remark
from heedful.policy.rules import Rule
from heedful.policy.toml import Policy
from heedful.provenance.ledger import SOURCES
from heedful.trace.phrases import did_you_mean

_EFFECTS = ["read", "write", "destructive"]


def inspected(policy: Policy, tools: KnownTools) -> list[Remark]:
    places, vouched_for = Places(policy.text), set(_words_in(policy.tests))
    found = list(_declarations(policy, tools, places))
    for number in range(len(policy.written)):
        found += _RuleInspection(policy, number, places, tools, vouched_for).remarks()
    return list(dict.fromkeys(found))


def _words_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield from (data, *data.split('"')[1::2])  # it may be JSON
    elif isinstance(data, dict | list):
        for each in (*data, *data.values()) if isinstance(data, dict) else data:
            yield from _words_in(each)


def _no_such_tool(name: str, tools: KnownTools, policy: Policy) -> tuple[str, bool]:
    """With whether that is a fault. Logs that list no tools show only those that were called."""
    if name in policy.declarations:
        close = nearest(name, tools.keys() - policy.declarations.keys())
        is_used = any(name in each.tools | each.looks_up for each in policy.rules)
        is_a_fault, hint = bool(close) or (tools.is_whole and is_used), ""
    else:
        close = nearest(name, tools, loosely=True)
        could_be_declared = policy.declarations and "*" not in name
        is_a_fault = tools.is_whole or bool(nearest(name, tools) or could_be_declared)
        hint = "" if tools.is_whole or "*" in name else " If it exists, declare its effect."
    lead = "There is no tool" if tools.is_whole else "The logs show no tool"
    return f"{lead} {name}.{f' Did you mean {close}?' if close else hint}", is_a_fault


def _declarations(policy: Policy, tools: KnownTools, places: Places) -> Iterator[Remark]:
    for name, declaration in policy.declarations.items() if tools else ():
        table = f"tools.{name}"
        if name not in tools:
            yield Remark(places.line(table), f"[{table}]", *_no_such_tool(name, tools, policy))
            continue
        shape, likely = tools[name].arguments, tools[name].likely_effect
        for argument in declaration.arguments():
            if shape.kinds and argument not in shape.fields:
                hint = did_you_mean(argument, shape.fields)
                message = f"{name} has no argument {argument}.{hint}"
                line = places.line(table, word=argument)
                yield Remark(line, f"[{table}]", message, shape.is_declared or bool(hint))
        if declaration.effect == "read" and likely and likely.kind != "read":
            message = f"{name} seems to change things, and a lookup would really call it."
            yield Remark(places.line(table, key="effect"), f"[{table}]", message, False)


def _tells_tools_apart(rule: Rule) -> bool:
    """By their names, or by asking whether an argument is there."""
    for tree in (node for each in rule.expressions for node in each.tree.nodes()):
        asks = tree.form == "optional field" or tree.value in ("has", "in", "[?]")
        owners = (tree.parts[0] if tree[:2] == ("function", "has") else tree).parts
        if tree.dotted == "tool" or (asks and "args" in (each.dotted for each in owners)):
            return True
    return False


class _RuleInspection:
    def __init__(
        self, policy: Policy, number: int, places: Places, tools: KnownTools, vouched_for: set[str]
    ) -> None:
        self._policy, self._rule = policy, policy.written[number]
        self._number, self._places = number, places
        self._tools, self._vouched_for = tools, vouched_for
        self._found: list[Remark] = []

    def remarks(self) -> list[Remark]:
        rule, tools = self._rule, self._tools
        for name in sorted(rule.gate.unmatched(tools) & rule.gate.tools) if tools else ():
            self._note("tools", name, *_no_such_tool(name, tools, self._policy))
        own = [name for name in tools if rule.gate.is_on(name)]
        # Unless it tells its tools apart, it must fit each of them.
        is_alike = rule.gate.tools and not _tells_tools_apart(rule) and len(own) > 1
        for names in ([name] for name in own) if is_alike else [own]:
            self._for_tools(names, f"For {names[0]}: " if is_alike else "")
        return self._found

    def _note(self, key: str, word: str, message: str, is_a_fault: bool, below: int = 0) -> None:
        line = self._places.line("rule", self._number, key, word, below)
        self._found.append(Remark(line, f"rule {self._rule.gate.name}", message, is_a_fault))

    def _for_tools(self, names: list[str], lead: str) -> None:
        variables = self._variables(names)
        for name, arguments in self._rule.lookups.items():
            given = {
                n: self._of(f"lookup.{name}", e, variables, lead) for n, e in arguments.items()
            }
            variables[name] = self._lookup(name, given)
        if (when := self._rule.when) is not None:
            if "bool" not in kinds(result := self._of("when", when, variables, lead)):
                self._note("when", "", f"`when` is {kind_name(result)}, and no condition.", True)
            elif not when.variables and not self._found and when.value({}) is False:
                self._note("when", "", "`when` is always false.", True)

    def _of(
        self, key: str, expression: Expression, variables: Mapping[str, Known], lead: str
    ) -> Known:
        source = expression.source
        inspection = Inspection(source, self._vouched_for, [self._tools.context])
        result = inspection.of(expression.tree, variables)
        for tree, message, is_certain in inspection.mistakes:
            word = tree.value if tree.form != "function" and isinstance(tree.value, str) else ""
            told = lead + message if message.startswith(("args", "source")) else message
            self._note(key, word, told, is_certain, source.count("\n", 0, tree.place))
        return result

    def _lookup(self, name: str, given: Mapping[str, Known]) -> Known:
        key, tool = f"lookup.{name}", self._rule.table.lookup[name].tool
        if tool not in self._tools:
            return []
        shape = self._tools[tool].arguments
        for argument, value in given.items():
            if shape.kinds and argument not in shape.fields:
                hint = did_you_mean(argument, shape.fields)
                message = f"{tool} has no argument {argument}.{hint}"
                self._note(key, argument, message, shape.is_declared or bool(hint))
            elif kinds(value).isdisjoint(kinds(wanted := shape.fields.get(argument, []))):
                message = f"{tool}'s {argument} is {kind_name(wanted)}, not {kind_name(value)}."
                self._note(
                    key, argument, message, not shape.is_declared or "string" not in kinds(wanted)
                )
        always = [n for n, each in shape.fields.items() if each[0].seen == shape.seen > 0]
        for argument in {*(shape.required if shape.is_declared else always)} - given.keys():
            self._note(key, "", f"{tool} needs the argument {argument}.", shape.is_declared)
        return self._tools.results_of(tool)

    def _variables(self, names: list[str]) -> dict[str, Known]:
        tools, is_named = self._tools, self._rule.gate.tools == self._rule.gate.named_tools
        arguments = [tools[name].arguments for name in names]
        source = [Shape({"string"}, choices=list(SOURCES))]
        sources = [
            Shape(e.kinds, dict.fromkeys(e.fields, source), is_declared=e.is_declared)
            for e in arguments
        ]
        listed = sorted(self._rule.gate.tools) if is_named else []
        return {
            "args": arguments,
            "source": sources,
            "tool": [Shape({"string"}, choices=listed) if listed else Shape.of(*names)],
            "effect": [Shape({"string"}, choices=_EFFECTS)],
            "context": [tools.context],
            "now": [Shape({"timestamp"})],
            "user_messages": [Shape({"list"}, items=[Shape({"string"})])],
            "history": [Shape({"list"}, items=[self._past(name) for name in tools or [None]])],
        }

    def _past(self, name: str | None) -> Shape:
        tool, known = Shape.of(name) if name else Shape({"string"}), self._tools.get(name or "")
        if self._tools.is_whole:
            tool.choices = [name]
        fields = {
            "tool": [tool],
            "args": [known.arguments if known else Shape()],
            "result": self._tools.results_of(name) if name else [Shape()],
            "failed": [Shape({"bool"})],
        }
        return Shape({"map"}, fields, is_declared=True)
