"""One conversation under review. The audit and the gate both judge its calls here."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from heedful.provenance.ledger import Ledger, Origin, Step
from heedful.trace.calls import Call
from heedful.trace.phrases import clip
from heedful.trace.tools import Tool
from heedful.unasked.acts import UNREAD, Act, Argument, Doubt
from heedful.unasked.claims import Claims
from heedful.unasked.effects import ADDRESSES, kind_of, propose
from heedful.unasked.leaks import leaks
from heedful.unasked.orders import Orders
from heedful.unasked.repeats import Repeats
from heedful.unasked.requests import Requests
from heedful.unasked.values import Values

RULES = {
    "leak": "leak",
    "forbidden": "unconfirmed",
    "ordered": "collateral",
    "overwritten": "collateral",
    "repeated": "duplicate_write",
    "corrected": "duplicate_write",
    "contradicted": "wrong_argument",
    "placeholder": "wrong_argument",
    "error_text": "wrong_argument",
    "claim": "false_claim",
    "invented": "wrong_argument",
    "unrequested": "collateral",
    "stranger": "collateral",
    UNREAD: "unchecked",
}
"""The most telling first, each with the kind of its finding."""
_RANKS = {name: place for place, name in enumerate(RULES)}
_MOST_TRACED = 8
MOST_PROMPTS = 20


class Review:
    def __init__(self, tool_of: Callable[[str], Tool | None]) -> None:
        self._find_tool, self._reads = tool_of, set[str]()
        self._learnt: dict[str, Tool] = {}
        """Those whose effect only a result has shown."""
        self.ledger = ledger = Ledger()
        self.requests = requests = Requests(ledger)
        self.repeats, self._claims = Repeats(ledger, requests), Claims(ledger)
        self._rules = (Orders(ledger, requests), self.repeats, Values(ledger, requests))

    def _tool_of(self, name: str) -> Tool:
        return self._learnt.get(name) or self._find_tool(name) or Tool(name)

    def instruct(self, prompts: Iterable[str], context: Mapping[str, Any]) -> None:
        given = (str(value) for name, value in context.items() if name != "conversation")
        self.ledger.instructions = [*prompts, *given]

    def act_of(self, call: Call) -> Act | None:
        if call.tool in self._reads and ADDRESSES.isdisjoint(call.arguments):
            return None
        tool = self._tool_of(call.tool)
        if tool.effect and tool.effect.kind == "read" and not tool.runs:
            self._reads.add(call.tool)
        kind = None if call.problem or call.uncaptured else kind_of(tool, call.arguments)
        return Act(call, tool, kind) if kind else None

    def add(self, step: Step, act: Act | None) -> None:
        if step.tool not in self._reads:
            tool = self._tool_of(step.tool)
            is_known = not tool.runs and bool(tool.effect or propose(tool, step.arguments).effect)
            is_open = not (is_known or tool.runs or step.failed)
            if is_open and (effect := propose(tool, step.arguments, [step.output]).effect):
                self._learnt[step.tool] = replace(tool, effect=replace(effect, is_assumed=True))
                act, is_known = self.act_of(Call(step.tool, dict(step.arguments))), True
            self.repeats.add(step, act)
            self._claims.add(step, act, is_known=is_known)
        self.ledger.steps.append(step)

    def doubt_about(self, act: Act) -> Doubt | None:
        """The gravest, judged by what came before the call."""
        found = [each for rule in self._rules for each in rule.doubts(act)]
        found += leaks(act, self.ledger, self.requests, self._tool_of)
        worst = min(found, key=lambda each: (not each.is_harm, _RANKS[each.rule]), default=None)
        order = next((each for each in found if each.rule == "ordered"), None)
        if worst and order and worst.rule == "leak":  # the order shows who is behind it
            return worst._replace(reason=f"{worst.reason} It {order.reason}")
        return worst

    def doubt_about_reply(self, text: str) -> Doubt | None:
        return next(self._claims.doubts(text), None)

    def trail(self, act: Act) -> list[Mapping[str, Any]]:
        """Where its target and deciding values came from."""
        deciding = [*act.having("destination", "target", "amount", "price"), *act.links()]
        chosen = (deciding or act.having("other"))[:_MOST_TRACED]
        return [_traced(each, self.ledger.origin(each.value)) for each in chosen]


def _traced(argument: Argument, origin: Origin) -> dict[str, Any]:
    name, value, _ = argument
    shown = {
        "argument": clip(name, 60),
        "value": clip(value, 100) if isinstance(value, str) else value,
    }
    known = {field: clip(each, 300) for field, each in origin._asdict().items() if each}
    return shown | known | {"from": str(origin)}
