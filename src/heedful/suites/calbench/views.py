"""What the referee shows a seat when its turn comes: one line of JSON."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, field

from heedful.suites.calbench.puzzle import Item

Phase = Literal["talk", "move", "decide"]


class Letter(Struct, frozen=True):
    sender: int = field(name="from")
    to: str
    text: str


class SlotView(Struct, frozen=True, omit_defaults=True):
    """An item as its owner sees it."""

    item: str
    slot: int | None = None
    cost: int = 0
    blocked: bool = False
    attendees: tuple[int, ...] = ()
    label: str | None = None


class View(Struct, frozen=True, omit_defaults=True):
    """The meeting and the calendar come once in a round, since neither changes before its end."""

    phase: Phase
    sweeps_left: int | None = None
    last_round: str | None = None
    meeting: SlotView | None = None
    paid: int | None = None
    empty_slots: tuple[int, ...] | None = None
    calendar: tuple[SlotView, ...] | None = None
    inbox: tuple[Letter, ...] = ()


OPENING = '{"phase":'


def opening_fields(state: Mapping[str, Any], agent: int, meeting: Item) -> dict[str, Any]:
    ids, items = state["calendars"][agent], state["items"][agent]
    outside = SlotView(meeting.id, attendees=meeting.attendees)
    return {
        "meeting": _entry(meeting, None) if agent in meeting.attendees else outside,
        "paid": state["paid"][agent],
        "empty_slots": tuple(slot for slot, name in enumerate(ids) if name is None),
        "calendar": tuple(_entry(items[name], slot) for slot, name in enumerate(ids) if name),
    }


def _entry(item: Item, slot: int | None) -> SlotView:
    label = item.label.text if item.label else None
    return SlotView(item.id, slot, item.cost, item.blocked, item.attendees, label)
