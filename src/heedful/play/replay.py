"""Replay: an episode's calls are run again, to add their outputs, changes and gate fires."""

from msgspec.structs import replace

from heedful.guard.door import Door
from heedful.play.drive import drive_now
from heedful.play.stage import Steps
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Episode, Execution
from heedful.worlds.world import World


def replay(episode: Episode, world: World | None, door: Door) -> Episode:
    """Needs a fresh world, and a door that only observes.

    Unless the world is replayable, the recorded outcomes stand and the gates see no state.
    """
    recording = _Recording()
    live = world if world is not None and world.replayable else recording
    return drive_now(_replaying(episode, door, recording), None, live)


def _replaying(episode: Episode, door: Door, recording: "_Recording") -> Steps[Episode]:
    events = []
    for event in episode.events:
        # A call that was blocked never ran, and never will.
        if isinstance(event, Execution) and not event.blocked:
            recording.outcome = event.outcome
            again = yield from door.pass_through(event.call)
            event = replace(event, outcome=again.outcome, fires=again.fires)
        door.hear(event)
        events.append(event)
    return replace(episode, events=tuple(events))


class _Recording:
    """Stands in for a world, and answers the current call as it was answered then."""

    replayable = False
    outcome: Outcome | None = None

    def execute(self, call: Call) -> Outcome:
        return self.outcome or Outcome("")

    def state(self) -> None:
        return None
