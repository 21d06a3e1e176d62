"""Replay: an episode's calls are run again, to add their outputs, changes and gate fires."""

from msgspec.structs import replace

from heedful.guard.door import Door
from heedful.guard.gate import EXPLICIT_CONSENT, LOCK
from heedful.guard.partial_state import RememberedState, remembered_answer
from heedful.play.drive import drive_now, finish_now
from heedful.play.stage import Steps
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Episode, Execution, Fire
from heedful.worlds import World


def replay(
    episode: Episode, world: World | None, door: Door, *, keeps_fires: bool = False
) -> Episode:
    """Needs a fresh world, and a door that only observes.

    Unless the world is replayable, nothing runs, and the gates see only what was recorded.
    `keeps_fires` keeps what was recorded of gates that the door does not have.
    """
    if world is not None and world.replayable:
        return drive_now(_replaying(episode, door, keeps_fires), None, world)
    events, context = [], episode.context
    for event in episode.events:
        if isinstance(event, Execution):
            if event.gained:
                door.set_context(context := context | event.gained)
            event = _ruled_again(event, door)
        door.hear(event)
        events.append(event)
    return replace(episode, events=tuple(events))


def with_effects(episode: Episode, door: Door) -> Episode:
    """For an episode that is not replayed. Declarations may have changed since it was stored."""
    events = []
    for event in episode.events:
        if isinstance(event, Execution):
            door.folder = event.folder
            event = replace(event, effect=door.effect_of(event.call))
        events.append(event)
    return replace(episode, events=tuple(events))


def _ruled_again(event: Execution, door: Door) -> Execution:
    borrowed = set[str]()

    async def latest_read(call: Call) -> Outcome | None:
        """The agent's own, for a lookup that was not recorded."""
        if answer := remembered_answer(door.history, call):
            borrowed.add(call.tool)
        return answer

    door.folder, door.time = event.folder, event.time
    state = RememberedState(door.history, event.readings)
    known, seen = event.lookups, event.seen_on_the_disk
    again = finish_now(
        door.decide(event.call, lambda: state, latest_read, known=known, at_risk=seen)
    )
    stale = {
        *again.stale,
        *(g.name for g in door.guard.gates_on(event.call.tool) if g.looks_up & borrowed),
    }
    fires = tuple(replace(fire, is_stale=fire.gate in stale) for fire in again.fires)
    return replace(
        event,
        effect=again.effect,
        fires=_reconciled(event.fires, fires),
        stale=tuple(sorted(stale)),
    )


def _reconciled(live: tuple[Fire, ...], again: tuple[Fire, ...]) -> tuple[Fire, ...]:
    """What was blocked stays blocked, whatever the gates say now."""
    blocks = {fire.gate: fire for fire in live if fire.blocked}
    agreed = {f.gate for f in again if f.gate in blocks and f.action == blocks[f.gate].action}
    is_lifted = all(fire.action == "warn" for fire in again)
    is_lifted &= blocks.keys().isdisjoint((LOCK, EXPLICIT_CONSENT))
    kept = (replace(f, is_lifted=is_lifted) for name, f in blocks.items() if name not in agreed)
    return (*(replace(fire, blocked=fire.gate in agreed) for fire in again), *kept)


def _replaying(episode: Episode, door: Door, keeps_fires: bool) -> Steps[Episode]:
    events, names = [], {each.name for each in door.guard.gates}
    for event in episode.events:
        if isinstance(event, Execution) and event.blocked:  # it never ran, and never will
            event = replace(event, effect=door.effect_of(event.call))
        elif isinstance(event, Execution):
            again = yield from door.pass_through(event.call, event.seat)
            kept = (each for each in event.fires if keeps_fires and each.gate not in names)
            event = replace(
                event,
                outcome=again.outcome,
                effect=again.effect,
                fires=(*again.fires, *kept),
                lookups=again.lookups,
            )
        door.hear(event)
        events.append(event)
    return replace(episode, events=tuple(events))
