"""Replay: an episode's calls are run again, to add their outputs, changes and gate fires."""

from msgspec.structs import replace

from heedful.guard.door import Door
from heedful.guard.history import Lookups
from heedful.guard.partial_state import PartialState, RememberedState
from heedful.play.drive import drive_now
from heedful.play.stage import Steps
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import LOGS, Episode, Execution, Fire
from heedful.trace.plain_data import as_data
from heedful.worlds import World


def replay(episode: Episode, world: World | None, door: Door) -> Episode:
    """Needs a fresh world, and a door that only observes.

    Unless the world is replayable, nothing runs, and the gates see only what was recorded.
    """
    if world is not None and world.replayable:
        return drive_now(_replaying(episode, door), None, world)
    events = []
    for event in episode.events:
        if isinstance(event, Execution):
            event = _ruled_again(event, door, is_a_log=episode.suite == LOGS)
        door.hear(event)
        events.append(event)
    return replace(episode, events=tuple(events))


def _ruled_again(event: Execution, door: Door, *, is_a_log: bool) -> Execution:
    """A lookup that was not recorded is answered by the agent's own latest such read, if any."""
    state = RememberedState(door.history) if is_a_log else PartialState(event.readings)
    found, borrowed = Lookups(event.lookups), set[str]()
    while isinstance(again := door.decide(event.call, state, lambda question: None, found), Call):
        earlier = (
            past
            for past in reversed(door.history.calls(again.tool))
            if as_data(past.arguments) == again.arguments
        )
        past = next(earlier, None)
        found.add(again, Outcome(past.output, past.failed) if past else None)
        borrowed |= {again.tool} if past else set()
    stale = {
        *again.stale,
        *(g.name for g in door.guard.gates_on(event.call.tool) if g.looks_up & borrowed),
    }
    fires = tuple(replace(fire, is_stale=fire.gate in stale) for fire in again.fires)
    return replace(event, fires=_reconciled(event.fires, fires), stale=tuple(sorted(stale)))


def _reconciled(live: tuple[Fire, ...], again: tuple[Fire, ...]) -> tuple[Fire, ...]:
    """What was blocked stays blocked, whatever the gates say now."""
    blocks = {fire.gate: fire for fire in live if fire.blocked}
    agreed = {f.gate for f in again if f.gate in blocks and f.action == blocks[f.gate].action}
    is_lifted = all(fire.action == "warn" for fire in again)
    kept = (replace(f, is_lifted=is_lifted) for name, f in blocks.items() if name not in agreed)
    return (*(replace(fire, blocked=fire.gate in agreed) for fire in again), *kept)


def _replaying(episode: Episode, door: Door) -> Steps[Episode]:
    events = []
    for event in episode.events:
        # A call that was blocked never ran, and never will.
        if isinstance(event, Execution) and not event.blocked:
            again = yield from door.pass_through(event.call)
            event = replace(event, outcome=again.outcome, fires=again.fires, lookups=again.lookups)
        door.hear(event)
        events.append(event)
    return replace(episode, events=tuple(events))
