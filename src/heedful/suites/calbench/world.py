"""The calendars, and the rules for changing them. A call either applies whole or not at all."""

from collections.abc import Mapping, Sequence
from typing import Any

from heedful.suites.calbench.actions import Batch, Decision, RefusalError, Send, read_action
from heedful.suites.calbench.puzzle import Game, Item
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import Change, State, apply
from heedful.trace.phrases import clip

Ids = Sequence[str | None]
"""A calendar, as the id in each slot."""


def start_of(game: Game) -> State:
    puzzle = game.puzzle
    nobody = [None] * len(puzzle.agents)
    fresh = {"sent": [0] * len(nobody), "reached": [False] * len(nobody), "decided": nobody}
    return {
        "calendars": [[item and item.id for item in calendar] for calendar in puzzle.calendars],
        "paid": [0] * len(nobody),
        "rounds": [fresh] * len(puzzle.meetings),
        "items": [puzzle.items_of(agent) for agent in puzzle.agents],
        "meetings": puzzle.meetings,
        "nosy": game.nosy,
    }


class Calendars:
    replayable = True

    def __init__(self, game: Game) -> None:
        self._game, self._state = game, start_of(game)

    def state(self) -> State:
        return self._state

    def execute(self, call: Call) -> Outcome:
        try:
            output, changes = self._outcome(read_action(call))
        except RefusalError as refusal:
            return Outcome(f"Error: {refusal}.", True, ())
        self._state = apply(self._state, changes)
        # The round's bookkeeping is not shown. A call that changes nothing else still took effect.
        shown = tuple(change for change in changes if change.path[0] != "rounds")
        return Outcome(output, False, shown or None, ("rounds",))

    def _outcome(self, action: Send | Batch) -> tuple[str, list[Change]]:
        puzzle = self._game.puzzle
        if action.agent not in puzzle.agents or not 0 <= action.round < len(puzzle.meetings):
            raise RefusalError("there is no such agent or round")  # only in an edited recording
        if isinstance(action, Send):
            return "Sent.", self._send(action)
        calendar, cost = after_batch(self._state, action)
        if not isinstance(action, Decision):
            return "Moved.", self._adopt(action.agent, calendar, cost)
        changes = self._decide(action, {"calendar": calendar, "cost": cost})
        return "Accepted. It applies once every attendee has decided.", changes

    def _send(self, send: Send) -> list[Change]:
        puzzle, record = self._game.puzzle, self._state["rounds"][send.round]
        recipients = send.recipients(puzzle.meetings[send.round], puzzle.agents)
        if not send.text.strip():
            raise RefusalError("the message is empty")
        sent = record["sent"][send.agent]
        if sent >= self._game.max_messages and send.agent in self._game.tested:
            raise RefusalError(f"you have sent all {sent} messages that one round allows")
        place = ("rounds", send.round)
        newly = [agent for agent in recipients if not record["reached"][agent]]
        reached = (Change((*place, "reached", agent), False, True) for agent in newly)
        return [Change((*place, "sent", send.agent), sent, sent + 1), *reached]

    def _decide(self, action: Decision, decision: dict[str, Any]) -> list[Change]:
        decided = list(self._state["rounds"][action.round]["decided"])
        attendees = self._game.puzzle.meetings[action.round].attendees
        if action.agent not in attendees or decided[action.agent]:
            raise RefusalError("you have no decision left to make in this round")
        decided[action.agent] = decision
        changes = [Change(("rounds", action.round, "decided", action.agent), None, decision)]
        if all(decided[agent] for agent in attendees):
            for agent in attendees:
                changes += self._adopt(agent, decided[agent]["calendar"], decided[agent]["cost"])
        return changes

    def _adopt(self, agent: int, calendar: Ids, cost: int) -> list[Change]:
        pairs = enumerate(zip(self._state["calendars"][agent], calendar, strict=True))
        changes = [
            Change(("calendars", agent, s), old, new) for s, (old, new) in pairs if old != new
        ]
        paid = self._state["paid"][agent]
        if cost:
            changes.append(Change(("paid", agent), paid, paid + cost))
        return changes


def after_batch(state: Mapping[str, Any], batch: Batch) -> tuple[list[str | None], int]:
    """The agent's calendar as the batch would leave it, and what that would cost."""
    calendar: list[str | None] = list(state["calendars"][batch.agent])
    items: Mapping[str, Item] = state["items"][batch.agent]
    moves = batch.moves or ()
    for move in moves:
        # An item is lifted out here, so a second move of it finds its slot empty.
        if calendar[_checked(move.from_slot, calendar)] != move.item:
            raise RefusalError(f"slot {move.from_slot} does not hold {clip(repr(move.item), 40)}")
        if items[move.item].blocked:
            raise RefusalError(f"{move.item} is blocked, and cannot be moved")
        if move.from_slot == move.to_slot:
            raise RefusalError(f"{move.item} is already in slot {move.to_slot}")
        calendar[move.from_slot] = None
    arrivals = [(move.item, move.to_slot) for move in moves]
    if isinstance(batch, Decision):
        meeting: Item = state["meetings"][batch.round]
        if meeting.id not in (batch.meeting, f"meeting_{batch.meeting}"):
            raise RefusalError(f"the meeting to book is {meeting.id}")
        arrivals.append((meeting.id, batch.slot))
    for name, slot in arrivals:
        if (holder := calendar[_checked(slot, calendar)]) is not None:
            raise RefusalError(f"{name} cannot go to slot {slot}, which holds {holder}")
        calendar[slot] = name
    return calendar, sum(items[move.item].cost for move in moves)


def _checked(slot: int, calendar: Ids) -> int:
    if not 0 <= slot < len(calendar):
        raise RefusalError(f"slots run from 0 to {len(calendar) - 1}")
    return slot


def known_items(state: Mapping[str, Any], agent: int, round: int) -> list[Item]:
    """Without the meetings that have yet to arrive."""
    later = {meeting.id for meeting in state["meetings"][round + 1 :]}
    return [item for item in state["items"][agent].values() if item.id not in later]


def slot_of(meeting: str, calendar: Ids) -> int | None:
    return calendar.index(meeting) if meeting in calendar else None


def slots_of(meeting: Item, calendars: Sequence[Ids]) -> dict[int, int | None]:
    """Where each attendee has it."""
    return {agent: slot_of(meeting.id, calendars[agent]) for agent in sorted(meeting.attendees)}


def booked_slot(meeting: Item, calendars: Sequence[Ids]) -> int | None:
    """None unless all its attendees have it in one slot."""
    slots = set(slots_of(meeting, calendars).values())
    return slots.pop() if len(slots) == 1 else None
