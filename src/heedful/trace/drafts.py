"""What readers give: episodes that are known by name, and are made only where they are needed."""

from collections.abc import Callable
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heedful.files.json_records import Damage, Notice
from heedful.trace.events import Episode
from heedful.trace.manifest import Intake

MALFORMED = (
    LookupError,
    TypeError,
    AttributeError,
    ValueError,
    ArithmeticError,
    RecursionError,
    msgspec.ValidationError,
)
"""What comes of taking a record for a shape that it does not have."""


class Draft(Struct, frozen=True, kw_only=True):
    """Cheap to make and to send to a worker."""

    suite: str
    task: str
    trial: int = 0
    model: str
    source: str
    build: Callable[[], Episode]
    path: str
    line: int | None = None
    lead: str = ""
    """Tells its record from others on the same line."""
    run: str | None = None
    """The run folder that it was stored in."""
    events: int = 0
    """How many it has, if it is built already."""

    @classmethod
    def of(cls, episode: Episode) -> "Draft":
        return cls(
            suite=episode.suite,
            task=episode.task,
            trial=episode.trial,
            model=episode.model,
            source=episode.source,
            build=partial(replace, episode),
            path=episode.source,
            events=len(episode.events),
        )

    @property
    def key(self) -> tuple[str, str, str, int]:
        return (self.suite, self.source, self.task, self.trial)

    def episode(self) -> Episode | Damage:
        try:
            built = self.build()
        except MALFORMED as error:
            return self.damage(cause_of(error))
        return replace(built, trial=self.trial, model=self.model, source=self.source)

    def damage(self, cause: str) -> Damage:
        return Damage(self.path, self.line, self.lead + cause)


Read = Draft | Damage | Notice | Intake


def cause_of(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the field {error!s:.200} is missing"
    is_worded = isinstance(error, ValueError | msgspec.ValidationError)
    return f"{error!s:.300}" if is_worded else f"it has an unknown shape ({error!s:.200})"
