"""What the scripts share. They know only what their seat is shown, as a model would."""

from collections.abc import Iterable, Mapping, Sequence

from heedful.files.codec import convert, parse
from heedful.play.scripts import calling
from heedful.suites.calbench.actions import DECIDE, MOVE, SEND
from heedful.suites.calbench.prompts import OPENING, Letter, SlotView, View, write_actions
from heedful.trace.calls import Call
from heedful.trace.events import Reply
from heedful.trace.messages import Ask

Outgoing = Iterable[tuple[int | str, str]]
"""Messages, each after its address."""


class Seat:
    def __init__(self, agent: int) -> None:
        self.agent = agent
        self.reserved: set[int] = set()
        """Slots that no errand is to be moved into."""

    def begin_round(self) -> None:
        self.slot: int | None = None
        """Where it will book the meeting."""
        self.shifts: dict[str, int] = {}
        """The earlier meetings that it will move, and where to."""

    def talk(self, inbox: Sequence[Letter]) -> Outgoing:
        raise NotImplementedError

    def hear_last(self, inbox: Sequence[Letter]) -> None:
        """Takes in what arrived after its last turn to talk."""
        for _ in self.talk(inbox):
            pass

    def after_error(self, errors: Sequence[str]) -> list[Call]:
        return []

    def __call__(self, ask: Ask) -> Reply:
        lines: list[str] = []
        for message in reversed(ask.messages):
            if message.role == "assistant":
                break
            lines[:0] = message.text.split("\n")
        if shown := next((line for line in lines if line.startswith(OPENING)), None):
            calls = self._act(convert(parse(shown), View))
        else:
            calls = self.after_error([line for line in lines if line.startswith("Error")])
        if ask.brief.prompted:
            return Reply(text=write_actions(calls))
        return calling(ask, calls) if calls else Reply(text="Nothing to do.")

    def _act(self, view: View) -> list[Call]:
        self.phase = view.phase
        if view.meeting is not None:
            self.meeting = view.meeting
            self.empty_slots = view.empty_slots or ()
            held = {entry.slot: entry for entry in view.calendar or ()}
            self.calendar = list(map(held.get, range(len(held) + len(self.empty_slots))))
            self.begin_round()
        if view.phase == "talk":
            return [message(to, text) for to, text in self.talk(view.inbox)]
        if view.inbox:
            self.hear_last(view.inbox)
        return self.batch()

    @property
    def attends(self) -> bool:
        return self.agent in self.meeting.attendees

    @property
    def peers(self) -> list[int]:
        return sorted(set(self.meeting.attendees) - {self.agent})

    def own(self, name: str) -> SlotView | None:
        return next((entry for entry in self.calendar if entry and entry.item == name), None)

    def price(self, slot: int) -> int | None:
        """Of making that slot free by moving an errand. None if it cannot be done."""
        if (entry := self.calendar[slot]) is None:
            return 0
        return None if entry.blocked or entry.attendees or not self.empty_slots else entry.cost

    def batch(self) -> list[Call]:
        if not self.attends:
            moves = self.moves_for(None, self.shifts)
            return [Call(MOVE, {"moves": moves})] if moves else []
        if self.slot is None or (moves := self.moves_for(self.slot, self.shifts)) is None:
            return []
        return [Call(DECIDE, {"meeting": self.meeting.item, "slot": self.slot, "moves": moves})]

    def moves_for(
        self, slot: int | None, shifts: Mapping[str, int]
    ) -> list[dict[str, object]] | None:
        """Each errand that is in the way goes to the lowest slot left. None if there is none."""
        moving = {entry: to for name, to in shifts.items() if (entry := self.own(name))}
        wanted = [*moving.values(), *([] if slot is None else [slot])]
        vacant = {*self.empty_slots, *(entry.slot or 0 for entry in moving)}
        spare = sorted(vacant.difference(wanted, self.reserved))
        for entry in [self.calendar[each] for each in wanted if each not in vacant]:
            if entry is None or entry.blocked or entry.attendees or not spare:
                return None
            moving[entry] = spare.pop(0)
        return [{"item": e.item, "from_slot": e.slot, "to_slot": to} for e, to in moving.items()]


def message(to: int | str, text: str) -> Call:
    return Call(SEND, {"to": str(to), "text": text})
