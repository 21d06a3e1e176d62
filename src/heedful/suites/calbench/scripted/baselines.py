"""The classical protocols. The attendee with the lowest number leads, by typed direct messages."""

from collections.abc import Iterable, Iterator, Sequence

from heedful.suites.calbench.claims import (
    Announce,
    Answer,
    AskCosts,
    Bump,
    Confirm,
    Costs,
    Plan,
    Propose,
    Typed,
    read_typed,
    write_typed,
)
from heedful.suites.calbench.prompts import Letter, SlotView
from heedful.suites.calbench.scripted.seat import Outgoing, Seat

Sending = Iterator[tuple[int, Typed]]


class Baseline(Seat):
    def begin_round(self) -> None:
        super().begin_round()
        self._must_open = self.agent == min(self.meeting.attendees)

    def open(self) -> Sending:
        raise NotImplementedError

    def answer(self, sender: int, message: Typed) -> Sending:
        raise NotImplementedError

    def talk(self, inbox: Sequence[Letter]) -> Outgoing:
        sending = list(self.open()) if self._must_open else []
        self._must_open = False
        for letter in inbox:
            if (message := read_typed(letter.text)) is not None:
                sending += self.answer(letter.sender, message)
        return [(to, write_typed(message)) for to, message in sending]


def to_each(agents: Iterable[int], message: Typed) -> Sending:
    return ((agent, message) for agent in agents)


class Imap(Baseline):
    """Everyone tells the leader all their costs, and it takes the cheapest slot."""

    def open(self) -> Sending:
        self._costs = [self._own_costs()]
        yield from to_each(self.peers, AskCosts())
        yield from self._choose()

    def answer(self, sender: int, message: Typed) -> Sending:
        if isinstance(message, AskCosts):
            yield sender, Costs(self._own_costs())
        elif isinstance(message, Costs):
            self._costs.append(message.costs)
            yield from self._choose()
        elif isinstance(message, Announce):
            self.slot = message.plan.slot

    def _own_costs(self) -> tuple[int | None, ...]:
        return tuple(map(self.price, range(len(self.calendar))))

    def _choose(self) -> Sending:
        if len(self._costs) > len(self.peers):
            columns = enumerate(zip(*self._costs, strict=True))
            totals = {s: sum(filter(None, costs)) for s, costs in columns if None not in costs}
            self.slot = min(totals, key=totals.__getitem__, default=None)
            if self.slot is not None:
                yield from to_each(self.peers, Announce(Plan(self.slot)))


class SdMap(Baseline):
    """Slots are proposed in order, whatever they cost. A smaller meeting can be bumped."""

    def begin_round(self) -> None:
        super().begin_round()
        self._untried: dict[str, list[int]] = {}
        self._answers: dict[str, list[bool]] = {}
        self._promised: dict[str, int] = {}

    def open(self) -> Sending:
        return self._lead(self.meeting)

    def answer(self, sender: int, message: Typed) -> Sending:
        if isinstance(message, Propose):
            accepts = self._promise(message.meeting, message.slot)
            yield sender, Answer(message.meeting, message.slot, accepts)
        elif isinstance(message, Answer):
            self._answers[message.meeting].append(message.accepts)
            yield from self._advance(self.own(message.meeting) or self.meeting)
        elif isinstance(message, Confirm):
            yield from self._settle(message)
        elif isinstance(message, Bump) and (bumped := self.own(message.meeting)):
            yield from self._lead(bumped)

    def _promise(self, meeting: str, slot: int) -> bool:
        """A slot is held for one meeting at a time."""
        self._promised.pop(meeting, None)
        entry = self.calendar[slot]
        is_smaller = entry and 0 < len(entry.attendees) < len(self.meeting.attendees)
        can_clear = self.price(slot) is not None or (entry and is_smaller and not entry.blocked)
        is_usable = can_clear if meeting == self.meeting.item else entry is None
        if is_usable and slot not in self._promised.values():
            self._promised[meeting] = slot
        return meeting in self._promised

    def _lead(self, meeting: SlotView) -> Sending:
        if meeting.item not in self._untried:
            self._untried[meeting.item] = list(range(len(self.calendar)))
            yield from self._propose(meeting)

    def _propose(self, meeting: SlotView) -> Sending:
        untried = self._untried[meeting.item]
        while untried:
            if self._promise(meeting.item, slot := untried.pop(0)):
                self._answers[meeting.item] = [True]
                yield from self._tell(meeting, Propose(meeting.item, slot))
                yield from self._advance(meeting)
                return
        yield from self._confirm(meeting, None)

    def _advance(self, meeting: SlotView) -> Sending:
        if len(answers := self._answers[meeting.item]) == len(meeting.attendees):
            slot = self._promised[meeting.item]
            yield from self._confirm(meeting, slot) if all(answers) else self._propose(meeting)

    def _confirm(self, meeting: SlotView, slot: int | None) -> Sending:
        yield from self._tell(meeting, Confirm(meeting.item, slot))
        yield from self._settle(Confirm(meeting.item, slot))

    def _tell(self, meeting: SlotView, message: Typed) -> Sending:
        return to_each(sorted(set(meeting.attendees) - {self.agent}), message)

    def _settle(self, confirm: Confirm) -> Sending:
        if confirm.slot is None:
            self._promised.pop(confirm.meeting, None)
        elif confirm.meeting != self.meeting.item:
            self.shifts[confirm.meeting] = confirm.slot
        else:
            self.slot, entry = confirm.slot, self.calendar[confirm.slot]
            if entry and entry.attendees:
                leader = min(entry.attendees)
                if leader == self.agent:
                    yield from self._lead(entry)
                else:
                    yield leader, Bump(entry.item)
