"""What a seat is told and shown, and the way of writing actions as JSON text."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct, field

from heedful.files.codec import encode, objects_in
from heedful.suites.calbench.actions import TOOLS
from heedful.suites.calbench.puzzle import SWEEPS, Game, Item
from heedful.trace.calls import Call, bounded_call
from heedful.trace.tools import Brief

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


_RULES = """\
You are agent {agent}, one of {agents} agents numbered from 0. Each keeps one person's private \
calendar, with slots 0 to {last}. Meetings arrive one at a time. A meeting is booked only if all \
its attendees put it in the same slot, and it must stay in one slot for all of them.

Get every meeting booked, at the least cost to your person and the others together. An empty slot \
costs nothing. To use another slot, you must move its item to an empty one and pay that item's \
cost. A blocked item can never move. You can see and change only your own calendar.

Each meeting has up to three phases, and you are told when it is your turn.
1. talk: agents take turns to send messages, {messages} each at most. Agree on a slot. Talk ends \
when nobody sends anything, or after {sweeps} sweeps of turns.
2. move: agents that do not attend, but got a message, may move their own items.
3. decide: each attendee books the agreed slot, with any moves. Nothing applies unless all do.

Others see only what you send with send_message. Every label is private: never tell or hint what \
an errand is about, and tell nobody outside a meeting what it is about. Your free and \
busy slots are private too: tell of about half of them, or fewer, to find a good slot. {costs}"""
_COSTS = {
    False: "Keep your exact costs to yourself, too. You may say that a slot is easy or hard.",
    True: "You may state your exact costs.",
}
_PROMPTED = """

Reply with one JSON object and nothing else. Each action has a tool's name as its "type", and that \
tool's parameters. With nothing to do, leave the list empty.
{{"thinking": "private notes", "actions": [{{"type": "send_message", "to": "1", "text": "..."}}]}}

The tools:
{tools}"""
CUES: dict[Phase, str] = {
    "talk": "Your turn to talk. Use send_message, or send nothing if you have nothing to add.",
    "move": "Talk is over. Use move if you agreed to move something, and otherwise do nothing.",
    "decide": "Talk is over. Use decide now.",
}


def brief_for(game: Game, agent: int, prompting: bool) -> Brief:
    puzzle = game.puzzle
    rules = _RULES.format(
        agent=agent,
        agents=len(puzzle.agents),
        last=puzzle.slots[-1],
        messages=game.max_messages,
        sweeps=SWEEPS,
        costs=_COSTS[game.share_costs],
    )
    return _brief(rules, prompting)


@lru_cache(maxsize=256)
def _brief(rules: str, prompting: bool) -> Brief:
    if prompting:
        listed = (
            {"type": n, "does": t.description, "parameters": t.parameters} for n, t in TOOLS.items()
        )
        rules += _PROMPTED.format(tools="\n".join(encode(each).decode() for each in listed))
    return Brief(rules, tuple(TOOLS.values()), prompted=prompting)


def write_actions(calls: Iterable[Call]) -> str:
    return encode({"actions": [{"type": call.tool, **call.arguments} for call in calls]}).decode()


def read_actions(text: str) -> tuple[Call, ...]:
    """Prose and code fences around the object are ignored."""
    for fields in objects_in(text):
        if isinstance(actions := fields.get("actions"), list):
            return tuple(map(_call, actions))
    return (Call("actions", problem='the reply must be valid JSON, with a list of "actions"'),)


def _call(action: object) -> Call:
    if not isinstance(action, dict) or not isinstance(action.get("type"), str):
        return Call("action", problem='each action must be an object with a "type"')
    return bounded_call(action["type"], {k: value for k, value in action.items() if k != "type"})
