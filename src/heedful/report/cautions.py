"""Reasons to doubt one model's figures, which stand beside those figures."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from heedful.trace.manifest import Manifest, Row
from heedful.trace.scores import CAUTIONS


class Caution(NamedTuple):
    text: str
    name: str | None = None
    """Among a score's `cautions`. None for a warning about a whole file."""
    episodes: int = 0


def cautions_on(row: Row, manifest: Manifest, sources: Collection[str]) -> Iterator[Caution]:
    """`sources` are the files that the row's episodes came from."""
    for name in filter(row.cautions.__contains__, CAUTIONS):
        yield Caution(CAUTIONS[name], name, row.cautions[name])
    for source in sorted(sources):
        file = source.rpartition("/")[2]
        yield from (Caution(f"{file}: {each}") for each in warnings_about(source, manifest))


def warnings_about(source: str, manifest: Manifest) -> list[str]:
    """A warning about one file starts with its path."""
    parts = (each.partition(": ") for each in manifest.warnings)
    return [text for path, _, text in parts if path == source]
