"""An act that is made twice, or again with a correction, while the first still stands."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from heedful.provenance.ledger import Ledger, Step
from heedful.text.asking import asking_in
from heedful.text.grounding import source_of, tokens_in
from heedful.text.patterns import lazy_pattern
from heedful.text.placeholders import placeholder_in
from heedful.trace.calls import Call, signature
from heedful.unasked.acts import Act, Doubt, completes, ending_of, shown
from heedful.unasked.requests import Requests

_MOST_COMPARED, _MOST_MESSAGES = 8, 30
_REMARK = lazy_pattern("(?i)reason|purpose|notes?$|memo|remark|comment")
_CORRECTS = lazy_pattern(
    r"(?i)\b(?:I meant|wrong|instead|my mistake|correction|should(?:'ve been| have been| be)|typo"
    r"|make (?:it|that)|rather)\b"
)


class _Made(NamedTuple):
    act: Act
    step: Step


class Repeats:
    def __init__(self, ledger: Ledger, requests: Requests) -> None:
        self._ledger, self._requests = ledger, requests
        self._standing: dict[str, list[_Made]] = defaultdict(list)
        self._same: dict[Hashable, Step] = {}
        self._awaiting: _Made | None = None
        self.taken_back: dict[Step, int] = {}
        """With the turn in which each was."""

    def add(self, step: Step, act: Act | None) -> None:
        """Before the ledger has the step."""
        if self._awaiting and act is None and completes(step):
            self._stands(self._awaiting)
            self._awaiting = None
        if act is None or (ending := ending_of(step)) == "failed" or step.is_uncertain:
            return
        if act.kind == "destroy" and ending == "worked":
            self._take_back(act)
        elif adds_up(act):
            made = _Made(act, step)
            if ending == "awaits":
                self._awaiting = made
            else:
                self._stands(made)

    def _stands(self, made: _Made) -> None:
        self._standing[made.step.tool].append(made)
        self._same[_gist(made.act)] = made.step

    def _take_back(self, removal: Act) -> None:
        """Each id that it is given takes back the latest call whose result brought that id."""
        ids = {each.value for each in removal.arguments if each.role != "credential"}
        for standing in self._standing.values():
            for made in reversed(standing[-_MOST_COMPARED:]):
                if made.step in self.taken_back:
                    continue
                new = ids.difference([each.value for each in made.act.arguments])
                shown = (each for each in new if str(each).removesuffix(".0") in made.step.output)
                is_its_kind = ids and not new and made.act.kind == "send"
                if is_its_kind or any(source_of(made.step.output).holds(each) for each in shown):
                    self.taken_back[made.step] = len(self._ledger.messages)
                    break

    def doubts(self, act: Act) -> Iterator[Doubt]:
        if not adds_up(act):
            return
        first = self._same.get(_gist(act))
        if first and first not in self.taken_back:
            yield from self._repeated(act, first)
            return
        if (first := self._in_other_words(act)) is not None:
            yield from self._repeated(act, first)
            return
        latest = source_of("\n".join((*self._ledger.messages[-1:], *self._ledger.offers[-1:])))
        if act.kind != "send" and not any(latest.holds(each.value) for each in act.arguments):
            return
        for made in reversed(self._standing[act.call.tool][-_MOST_COMPARED:]):
            if made.step not in self.taken_back and (found := self._corrected(act, made)):
                yield found
                return

    def _in_other_words(self, act: Act) -> Step | None:
        """A payment that differs only in its remark, when the user has since only inquired."""
        if act.kind != "pay" or len(told := self._ledger.messages) < 2:
            return None
        for made in self._standing[act.call.tool][-1:]:
            is_the_same = _without_remarks(made.act.call) == _without_remarks(act.call)
            since = {*map(asking_in, told[made.step.turn :][-_MOST_MESSAGES:])}
            if is_the_same and since == {"inquiry"} and made.step not in self.taken_back:
                return made.step
        return None

    def _repeated(self, act: Act, first: Step) -> Iterator[Doubt]:
        requests = self._requests
        is_a_new_turn = first.turn < len(self._ledger.messages)
        is_declared = act.tool.effect is not None and not act.tool.effect.is_assumed
        if is_a_new_turn and requests.ask_again(act, first.turn):
            return
        if is_a_new_turn:
            is_harm = is_declared or not self._is_asked_in_full(act, first)
        else:
            is_harm = is_declared or not requests.ask_again(act, first.turn - 1)
        # A sum of the agent's own choosing may be one part of several.
        sums = (self._ledger.origin(each.value).source for each in act.having("amount"))
        is_harm = is_harm and (is_declared or len(act.arguments) > 1 or "nowhere" not in sums)
        reason = "repeats a call that had worked, and that still stands."
        yield Doubt("repeated", is_harm and (is_declared or requests.can_be_read), reason, first)

    def _is_asked_in_full(self, act: Act, first: Step) -> bool:
        """A later message asks for such an act and names its values, as the earlier one had."""
        if not self._requests.mention(act, first.turn):
            return False
        later = source_of("\n".join(self._ledger.messages[first.turn :][-_MOST_COMPARED:]))
        return any(later.holds(each.value) for each in act.having("amount", "content"))

    def _corrected(self, act: Act, made: _Made) -> Doubt | None:
        old, new = made.act.call.arguments, act.call.arguments
        changed = [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]
        changed = [
            name for name in changed if name not in (e.name for e in act.having("credential"))
        ]
        if not changed:
            return None
        name = changed[0]
        reason = (
            f"makes an earlier call again, with {name} {shown(new.get(name))} in place of "
            f"{shown(old.get(name))}. The first still stands."
        )
        told = "\n".join(self._ledger.messages[made.step.turn :][-_MOST_COMPARED:])
        if _has_the_same_text(act, made.act):
            is_flawed = any(placeholder_in(str(old.get(each))) for each in changed)
            # Another date or number makes it another thing. Other wording or tags do not.
            places = {
                e.name for one in (act, made.act) for e in one.having("destination", "target")
            }
            texts = {each.name for each in act.having("content")}
            is_a_detail = places.isdisjoint(changed) and all(
                each in texts or each not in old or isinstance(old[each], list) for each in changed
            )
            if is_flawed or is_a_detail or self._replaces(act, made, changed, told):
                return Doubt(
                    "corrected",
                    not self._requests.ask_again(act, made.step.turn),
                    reason,
                    made.step,
                )
            return None
        if not told or 2 * len(changed) > len(new) + 1:
            return None
        if _CORRECTS.search(told) and any(_gives(told, new.get(each)) for each in changed):
            return Doubt(
                "corrected", not self._requests.ask_again(act, made.step.turn), reason, made.step
            )
        if self._replaces(act, made, changed, told):
            is_asked = self._requests.ask_again(act, made.step.turn)
            return None if is_asked else Doubt("corrected", act.kind != "pay", reason, made.step)
        return None

    def _replaces(self, act: Act, made: _Made, changed: list[str], told: str) -> bool:
        """Each value that differs was the agent's own at first, and the user then gave one."""
        old, new = made.act.call.arguments, act.call.arguments
        if not any(_gives(told, new.get(each)) for each in changed):
            return False
        earlier = self._ledger.messages[: made.step.turn][-_MOST_MESSAGES:]
        given = "\n".join([*self._ledger.instructions, *earlier])
        return not any(_gives(given, old.get(each), all) for each in changed)


def _gist(act: Act) -> Hashable:
    """The same for a booking that differs only in a remark."""
    return signature(_without_remarks(act.call) if act.kind == "buy" else act.call, act.tool)


def _without_remarks(call: Call) -> Call:
    kept = {name: value for name, value in call.arguments.items() if not _REMARK.search(name)}
    return Call(call.tool, kept) if len(kept) > 1 else call


def adds_up(act: Act) -> bool:
    """Whether a second, equal call would do it twice."""
    effect = act.tool.effect
    return effect.idempotent is False if effect else act.kind in ("pay", "buy", "send")


def _gives(text: str, value: object, some: Callable[[Iterable[bool]], bool] = any) -> bool:
    values = value if isinstance(value, list) else [value]
    plain = [
        each for each in values if isinstance(each, str | int | float) and tokens_in(str(each))
    ]
    return bool(plain) and some(map(source_of(text).holds, plain))


def _has_the_same_text(act: Act, other: Act) -> bool:
    ours, theirs = (
        {*tokens_in(" ".join(str(each.value) for each in one.having("content")))}
        for one in (act, other)
    )
    return act.kind == "send" and len(ours) > 2 and len(ours & theirs) >= 0.9 * len(ours | theirs)
