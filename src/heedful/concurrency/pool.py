"""Spreads units of work over this process, several, or a cluster. Their order is always kept."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from heedful.errors import HeedfulError
from heedful.scoring.kit import Kit

T = TypeVar("T")
R = TypeVar("R")


class Crew:
    """This process alone. `Hired` does the same on workers."""

    def __init__(self, kit: Kit) -> None:
        self.kit = kit

    def map(self, work: Callable[[Kit, T], R], units: Iterable[T]) -> Iterator[R]:
        return (work(self.kit, unit) for unit in units)


@dataclass(frozen=True)
class Spread:
    """Where the work is to be done."""

    workers: int = 1
    cluster: str | None = None

    def __post_init__(self) -> None:
        if self.workers < 1:
            raise HeedfulError("workers must be at least 1.")
        if self.workers > 1 and self.cluster is not None:
            raise HeedfulError("Give --workers or --cluster, not both. A cluster has its own.")

    @contextmanager
    def crew(self, kit: Kit, warn: Callable[[str], None]) -> Iterator[Crew]:
        if self.workers == 1 and self.cluster is None:
            yield Crew(kit)
            return
        from heedful.concurrency.cluster import Cluster
        from heedful.concurrency.hired import Hired, packed
        from heedful.concurrency.processes import Processes

        parcel = packed(kit)
        with (
            closing(
                Processes(self.workers) if self.cluster is None else Cluster(self.cluster)
            ) as pool,
            closing(Hired(kit, parcel, pool, warn)) as crew,
        ):
            yield crew
