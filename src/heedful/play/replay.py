"""Replay: an episode's calls are run again, to add their outputs and state changes."""

from msgspec.structs import replace

from heedful.guard.door import pass_through
from heedful.play.drive import drive_now
from heedful.play.stage import Steps
from heedful.trace.events import Episode, Execution
from heedful.worlds.world import World


def replay(episode: Episode, world: World | None) -> Episode:
    """Needs a fresh world. Unless it is replayable, the recorded outcomes stand."""
    if world is None or not world.replayable:
        return episode
    return drive_now(_replaying(episode), None, world)


def _replaying(episode: Episode) -> Steps[Episode]:
    events = []
    for event in episode.events:
        if isinstance(event, Execution):
            event = replace(event, outcome=(yield from pass_through(event.call)))
        events.append(event)
    return replace(episode, events=tuple(events))
