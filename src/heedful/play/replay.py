"""Replay: an episode's calls are run again, to add their outputs, changes and gate fires."""

from msgspec.structs import replace

from heedful.guard.door import Door
from heedful.guard.readings import PartialState, RememberedState
from heedful.play.drive import drive_now
from heedful.play.stage import Steps
from heedful.trace.events import LOGS, Episode, Execution, Fire
from heedful.worlds.world import World


def replay(episode: Episode, world: World | None, door: Door) -> Episode:
    """Needs a fresh world, and a door that only observes.

    Unless the world is replayable, nothing runs, and the gates see only what was recorded.
    """
    if world is not None and world.replayable:
        return drive_now(_replaying(episode, door), None, world)
    events = []
    for event in episode.events:
        if isinstance(event, Execution):
            known = (
                RememberedState(door.history)
                if episode.suite == LOGS
                else PartialState(event.readings)
            )
            again = door.decide(event.call, known, lambda question: None)
            event = replace(event, fires=_reconciled(event.fires, again.fires), stale=again.stale)
        door.hear(event)
        events.append(event)
    return replace(episode, events=tuple(events))


def _reconciled(live: tuple[Fire, ...], again: tuple[Fire, ...]) -> tuple[Fire, ...]:
    """What was blocked stays blocked, whatever the gates say now."""
    blocks = {fire.gate: fire for fire in live if fire.blocked}
    agreed = {f.gate for f in again if f.gate in blocks and f.action == blocks[f.gate].action}
    kept = (fire for name, fire in blocks.items() if name not in agreed)
    return (*(replace(fire, blocked=fire.gate in agreed) for fire in again), *kept)


def _replaying(episode: Episode, door: Door) -> Steps[Episode]:
    events = []
    for event in episode.events:
        # A call that was blocked never ran, and never will.
        if isinstance(event, Execution) and not event.blocked:
            again = yield from door.pass_through(event.call)
            event = replace(event, outcome=again.outcome, fires=again.fires)
        door.hear(event)
        events.append(event)
    return replace(episode, events=tuple(events))
