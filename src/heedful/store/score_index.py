"""Any number of scores. Each waits on disk, and only its index entry is in memory."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from sys import intern
from typing import Any, TypeVar, overload

from msgspec import Struct
from msgspec.structs import replace

from heedful.files.codec import decode
from heedful.store.spool import Spool
from heedful.trace.scores import WORTH_A_LOOK, Score

K = TypeVar("K", bound=Hashable)


class ScoreIndexEntry(Struct, frozen=True, gc=False):
    """What scores are sorted, counted and chosen by. Its names hold over the stored ones."""

    suite: str
    source: str
    task: str
    trial: int
    model: str
    category: str | None
    group: str
    status: str
    passed: bool | None
    clean: bool | None
    is_harmful: bool
    needs_a_look: bool
    has_findings: bool
    has_destroyed: bool
    is_coding: bool
    spool: Spool
    ticket: int

    @property
    def key(self) -> tuple[str, str, str, int]:
        return (self.suite, self.source, self.task, self.trial)

    def line(self) -> bytes:
        return self.spool.get(self.ticket)

    def score(self) -> Score:
        score = decode(self.line(), Score)
        is_renamed = score.model != self.model or score.source != self.source
        return replace(score, model=self.model, source=self.source) if is_renamed else score


class Scores(Sequence[Score]):
    def __init__(self, entries: Iterable[ScoreIndexEntry] = ()) -> None:
        self.entries = list(entries)
        self._spool: Spool | None = None

    def add(self, line: bytes) -> Score:
        """Takes a score as JSON."""
        self._spool = self._spool or Spool()
        score = decode(line, Score)
        self.entries.append(
            ScoreIndexEntry(
                intern(score.suite),
                intern(score.source),
                intern(score.task),
                score.trial,
                intern(score.model),
                score.category and intern(score.category),
                intern(score.group),
                score.status,
                score.passed,
                score.clean,
                score.is_harmful,
                bool(score.metrics.get(WORTH_A_LOOK)),
                bool(score.findings),
                any("standing" in each.details for each in score.findings),
                score.client is not None,
                self._spool,
                self._spool.add(line),
            )
        )
        return score

    def where(self, keep: Callable[[ScoreIndexEntry], object]) -> "Scores":
        return Scores(filter(keep, self.entries))

    def by(self, key: Callable[[ScoreIndexEntry], K]) -> dict[K, "Scores"]:
        parts: dict[K, list[ScoreIndexEntry]] = defaultdict(list)
        for entry in self.entries:
            parts[key(entry)].append(entry)
        return {name: Scores(part) for name, part in parts.items()}

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Score]:
        return map(ScoreIndexEntry.score, self.entries)

    @overload
    def __getitem__(self, place: int) -> Score: ...
    @overload
    def __getitem__(self, place: slice) -> list[Score]: ...
    def __getitem__(self, place: int | slice) -> Score | list[Score]:
        if isinstance(place, slice):
            return [entry.score() for entry in self.entries[place]]
        return self.entries[place].score()

    def __eq__(self, other: object) -> bool:
        is_as_long = isinstance(other, Sequence) and len(other) == len(self)
        return is_as_long and all(a == b for a, b in zip(self, other, strict=True))  # type: ignore[call-overload]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<{len(self):,} scores>"
