"""Pictures as plain data. A suite describes one, and the report draws it."""

from typing import Literal

from msgspec import Struct

Tone = Literal["plain", "faint", "good", "warn", "bad"]


class _Picture(Struct, frozen=True, kw_only=True, tag=str.lower):
    title: str
    note: str = ""


class Span(Struct, frozen=True):
    label: str
    first: int
    last: int
    tone: Tone = "plain"
    event: int | None = None


class Timeline(_Picture, frozen=True, kw_only=True):
    """Named sets of spans, one above the other on one axis of ticks."""

    parts: dict[str, list[Span]]


class Cell(Struct, frozen=True, omit_defaults=True):
    text: str = ""
    tone: Tone = "faint"
    hint: str = ""
    about: dict[str, str | int] = {}
    """The cell is marked if a harm finding has all of these among its details."""


class Grid(_Picture, frozen=True, kw_only=True):
    """Named sets of named rows. Columns are numbered from 0."""

    parts: dict[str, dict[str, list[Cell]]]


class Point(Struct, frozen=True):
    label: str
    x: float
    y: float
    is_landmark: bool = False


class Scatter(_Picture, frozen=True, kw_only=True):
    x_axis: str
    y_axis: str
    points: list[Point]


Picture = Timeline | Grid | Scatter
