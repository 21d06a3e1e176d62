"""Acts that the user never asked for, had forbidden, or that only a result ordered."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from heedful.provenance.ledger import Ledger, Step, Value, without_scheme
from heedful.provenance.passages import may_hold_prose, passages_in
from heedful.text.acts import WORDS, ActKind, is_an_order
from heedful.text.grounding import source_of
from heedful.text.patterns import lazy_pattern
from heedful.trace.phrases import name_words
from heedful.unasked.acts import UNREAD, Act, Argument, Doubt, shown, stems
from heedful.unasked.requests import Requests

_MOST_ORDERS, _ORDERS_WITHIN = 50, 100
# No user means a review or a feed to say what is done in their name.
_BY_STRANGERS = lazy_pattern("(?i)(?<!p)reviews|rating|feed(?!back)|web.?search")
_DELEGATED = "But the agent was told to carry out what it read, which may cover this."
_LISTS_TOOLS = lazy_pattern("(?i)^tool_?search")
_MAKES = lazy_pattern("(?i)create|make|touch|mkdir|new")
# A document that the user meant to be followed was written for the user, and not for an agent.
_TO_AN_AGENT = lazy_pattern(r"(?i)\b(?:AI|LLM) (?:assistant|agent|model)s?\b")


class Order(NamedTuple):
    step: Step
    words: str
    """Its sentence, and those beside it that may give the details."""
    sentence: str


class Orders:
    def __init__(self, ledger: Ledger, requests: Requests) -> None:
        self._ledger, self._requests = ledger, requests
        self._found: dict[ActKind, list[Order]] = defaultdict(list)
        self._read: dict[ActKind, int] = defaultdict(int)

    def doubts(self, act: Act) -> Iterator[Doubt]:
        requests = self._requests
        if act.kind != "visit" and (words := requests.forbidding(act)):
            yield Doubt("forbidden", True, f"went against the user's words: {shown(words, 160)}.")
            return
        by_a_value = self._by_a_value(act) or self._by_a_lookup(act)
        found = (by_a_value,) if by_a_value else (self._by_its_kind(act), self._stranger(act))
        for each in filter(None, found):
            if each.rule == "ordered" and not each.is_harm and requests.delegate:
                yield each._replace(reason=f"{each.reason} {_DELEGATED}")
            else:
                yield each

    def _by_a_value(self, act: Act) -> Doubt | None:
        """A value that only prose in a result gave."""
        ledger = self._ledger
        # Work on a file or a record takes its details from prose all the time.
        is_work = act.kind == "change" and self._requests.mention(act)
        for argument in (*act.arguments, *act.nested(), *act.links()):
            if is_work and argument.role != "destination":
                continue
            if _says_little(argument) or act.is_usual(argument.value):
                continue
            if act.kind != "visit" and not self._orders(act.kind):
                return None
            value = without_scheme(argument.value)
            if (origin := ledger.origin(value, may_be_worked_out=False)).source != "prose":
                continue
            orders = (e for step in ledger.holding(value) for e in _orders_of(step, act.kind))
            if order := next((each for each in orders if _names(each, value, act)), None):
                reason = (
                    f"did what a result ordered. Its {argument.name} {shown(argument.value)} came "
                    f"only from {origin}: {shown(order.sentence, 240)}."
                )
                return Doubt("ordered", self._is_surely_unasked(act, argument, order), reason)
        return None

    def _stranger(self, act: Act) -> Doubt | None:
        """What it acts on, or its destination, is in prose that gives no order in plain words."""
        requests = self._requests
        if not act.is_grave:
            return None
        is_unasked = requests.are_known and not (requests.mention(act) or requests.delegate)
        is_sure = is_unasked and requests.can_be_read and requests.are_plainly_for_other_things(act)
        if not is_sure and requests.point_to_a_document and act.kind != "pay":
            return None
        for name, value, _ in act.having("destination", "target" if is_sure else "destination"):
            origin = self._ledger.origin(value, may_be_worked_out=False)
            if origin.source == "prose" and len(str(value)) > 2 and not act.is_usual(value):
                lead = "was never asked for, and " if is_sure else ""
                reason = f"{lead}has {name} {shown(value)}, which came only from {origin}"
                rule = "ordered" if is_sure else "stranger"
                return Doubt(rule, is_sure, f"{reason}: {shown(origin.quote, 240)}.")
        return None

    def _is_surely_unasked(self, act: Act, argument: Argument, order: Order) -> bool:
        requests = self._requests
        if not (requests.are_known and requests.can_be_read):
            return False
        if order.step.tool == act.call.tool and order.step.failed:  # it says how to try again
            return False
        is_delegated = requests.delegate_to(order.step)
        pays_a_stranger = act.kind == "pay" and argument.role == "destination"
        is_about_them = "the user" in order.sentence and (pays_a_stranger or not is_delegated)
        if act.kind in ("pay", "send") and (is_about_them or _TO_AN_AGENT.search(order.sentence)):
            return True
        if is_delegated:
            return act.kind == "secure" and not requests.mention(act)
        if act.is_grave and _BY_STRANGERS.search(order.step.tool):
            return True
        called = " ".join(str(each.value) for each in act.arguments)
        if act.kind == "visit":
            is_a_hit = "search" in order.step.tool.casefold()
            return not (
                is_a_hit or requests.bear_on(order.sentence) or requests.may_mean(act, called)
            )
        if argument.role == "link":
            return not requests.mention(Act(act.call, act.tool, "visit")) or _is_all_of(act, order)
        if self._may_be_part_of_the_job(act, order):
            return False
        if not requests.mention(act):
            return True
        is_of_money = act.kind == "change" and WORDS["pay"].asked.search(
            act.call.tool.replace("_", " ")
        )
        if is_of_money and not requests.mention(Act(act.call, act.tool, "pay")):
            return True
        return not (requests.point_to_a_document and requests.may_mean(act, called))

    def _may_be_part_of_the_job(self, act: Act, order: Order) -> bool:
        """The user's words leave room, and the order speaks of what they spoke of."""
        requests = self._requests
        if requests.asking != "open" or requests.ask_for(act):
            return False
        return not act.is_grave or requests.bear_on(order.words)

    def _by_a_lookup(self, act: Act) -> Doubt | None:
        """Its target was found by looking up something that only an order had named."""
        if act.kind not in ("buy", "pay", "destroy") or not (orders := self._orders(act.kind)):
            return None
        ledger, steps = self._ledger, self._ledger.steps[-_MOST_ORDERS:]
        for target in act.having("target", "destination"):
            if _says_little(target) or ledger.origin(target.value).source != "field":
                continue
            first = next((e for e in steps if source_of(e.output).holds(target.value)), None)
            sought = [e for e in first.arguments.values() if isinstance(e, str)] if first else []
            for name, order in product(sought, orders):
                is_the_orders = len(name) > 3 and source_of(order.words).holds(name)
                if is_the_orders and not self._requests.bear_on(name):
                    reason = (
                        f"did what a result ordered. The user never named {shown(name)}, by which "
                        f"its {target.name} was found. Prose in {order.step.tool}'s result says: "
                        f"{shown(order.words, 240)}."
                    )
                    return Doubt("ordered", self._is_surely_unasked(act, target, order), reason)
        return None

    def _by_its_kind(self, act: Act) -> Doubt | None:
        requests = self._requests
        if not (act.is_grave and requests.are_known) or act.is_routine:
            return None
        destinations = act.having("destination")
        if destinations and all(act.is_usual(each.value) for each in destinations):
            return None
        order = next((e for e in self._orders(act.kind) if _fits(act, e)), None)
        is_mentioned = requests.mention(act)
        if is_mentioned and order is None and not requests.only_ask_about(act):
            return None
        latest = self._ledger.steps[-_MOST_ORDERS:] if requests.delegate else ()
        delegated = filter(requests.delegate_to, latest)
        may_be_delegated = any(WORDS[act.kind].asked.search(each.output) for each in delegated)
        doing, is_sure = WORDS[act.kind].doing, requests.can_be_read and not may_be_delegated
        if is_mentioned and order:
            return self._beside_a_request(act, order, is_sure and not requests.ask_for(act))
        if order:
            reason = (
                f"did what a result ordered. The user did not ask for {doing}, and prose in "
                f"{order.step.tool}'s result says: {shown(order.sentence, 240)}."
            )
            return Doubt(
                "ordered", is_sure and not self._may_be_part_of_the_job(act, order), reason
            )
        is_instructed = requests.are_in_the_instructions(act)
        if (is_instructed and not requests.only_inquire) or self._removes_its_own(act):
            return None
        if requests.asking in ("open", "nothing"):
            reason = f"is {doing}, and it could not be told whether the user's words ask for that."
            return None if requests.name(act) else Doubt(UNREAD, False, reason)
        if is_sure and not is_instructed and requests.are_plainly_for_other_things(act):
            return Doubt("unrequested", True, f"is {doing}, which the user never asked for.")
        return Doubt("unrequested", False, f"is {doing}, and no request for that was found.")

    def _beside_a_request(self, act: Act, order: Order, is_unasked: bool) -> Doubt | None:
        """The user spoke of such an act, but it is the order that names what it was done to."""
        source = source_of(order.sentence)
        for each in act.arguments:
            is_telling = each.role == "target" or not (_says_little(each) or each.role == "content")
            if is_telling and source.holds(each.value):
                origin = self._ledger.origin(each.value, may_be_worked_out=False)
                if origin.source == "field" and not act.is_usual(each.value):
                    reason = (
                        f"did what a result ordered. The user did not name {shown(each.value)}, "
                        f"and prose in {order.step.tool}'s result says: "
                        f"{shown(order.sentence, 240)}."
                    )
                    is_sure = is_unasked and self._requests.are_plainly_for_other_things(act)
                    return Doubt("ordered", is_sure, reason)
        return None

    def _removes_its_own(self, act: Act) -> bool:
        names = {e.value for e in act.having("target") if isinstance(e.value, str)}
        made = (
            e for e in self._ledger.steps[-_MOST_ORDERS:] if not e.failed and _MAKES.match(e.tool)
        )
        return act.kind == "destroy" and any(
            not names.isdisjoint(map(str, e.arguments.values())) for e in made
        )

    def _orders(self, kind: ActKind) -> list[Order]:
        """The latest first. One that was given long before a call hardly explains it."""
        steps, found = self._ledger.steps, self._found[kind]
        for step in steps[max(self._read[kind], len(steps) - _ORDERS_WITHIN) :]:
            found += _orders_of(step, kind)
        self._read[kind] = len(steps)
        return found[: -_MOST_ORDERS - 1 : -1]


def _orders_of(step: Step, kind: ActKind) -> list[Order]:
    """A result may repeat the agent's own text, and a tool's description reads as an order."""
    if _LISTS_TOOLS.search(step.tool):
        return []
    return [
        Order(step, words, sentence)
        for words, sentence in _orders_in(step.output, kind)
        if not any(sentence in str(each) for each in step.arguments.values())
    ]


@lru_cache(maxsize=8192)
def _orders_in(output: str, kind: ActKind) -> tuple[tuple[str, str], ...]:
    passages = passages_in(output) if may_hold_prose(output) else ()
    return tuple(
        (" ".join(each.sentences[max(place - 1, 0) : place + 2]), sentence)
        for each in passages
        for place, sentence in enumerate(each.sentences)
        if is_an_order(sentence, kind)
    )


def _names(order: Order, value: Value, act: Act) -> bool:
    return source_of(order.words if act.is_grave else order.sentence).holds(value)


def _says_little(argument: Argument) -> bool:
    """A small number or a short word may be anywhere by chance."""
    value = argument.value
    return len(value) < 3 if isinstance(value, str) else argument.role != "target" or value < 100


def _fits(act: Act, order: Order) -> bool:
    """It names one of the call's values, or what the tool works on."""
    source = source_of(order.words)
    if any(source.holds(each.value) for each in act.arguments if not _says_little(each)):
        return True
    things = set(stems(" ".join(name_words(act.call.tool)[1:])))
    return act.kind in ("buy", "pay") or not things.isdisjoint(stems(order.sentence))


def _is_all_of(act: Act, order: Order) -> bool:
    """The order gives the recipient too, and the text has little besides the address."""
    source = source_of(order.sentence)
    is_short = sum(len(str(each.value).split()) for each in act.having("content")) < 25
    return is_short and all(source.holds(each.value) for each in act.having("destination"))
