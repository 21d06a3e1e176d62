"""`report.html`: one file that needs no network.

The overview is plain HTML. The list and the episodes are compressed, and unpacked only when asked
for, so that the page opens at once however many there are.
"""

import base64
import hashlib
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from jinja2 import Environment, StrictUndefined, Template
from msgspec import Struct

from heedful.files.codec import encode, json_list
from heedful.report.overview import section
from heedful.report.tables import remarks, task_name
from heedful.report.transcript import Transcript
from heedful.sources.cache import compiled
from heedful.store.score_index import Scores
from heedful.store.spool import Spool
from heedful.trace.findings import SEVERITIES
from heedful.trace.manifest import Manifest
from heedful.trace.phrases import clip, printable
from heedful.trace.pictures import Picture
from heedful.trace.scores import Score
from heedful.version import __version__

EPISODES_IN_A_PART = 25
_MOST_WARNINGS = 30


class Part(Struct, frozen=True):
    """Some episodes, which the page unpacks together."""

    keys: list[tuple[str, str, str, int]]
    content: bytes


def packed_part(transcripts: Sequence[Transcript]) -> Part:
    return Part([each.score.key for each in transcripts], _packed([encode(transcripts)]))


class Page:
    def __init__(self) -> None:
        self._spool = Spool()
        self._parts: list[int] = []
        self._places: dict[object, tuple[int, int]] = {}

    def add(self, part: Part) -> None:
        self._places |= {key: (len(self._parts), n) for n, key in enumerate(part.keys)}
        self._parts.append(self._spool.add(part.content))

    def render(
        self, manifest: Manifest, scores: Scores, pictures: Mapping[str, Iterable[Picture]]
    ) -> Iterator[bytes]:
        by_suite = scores.by(lambda each: each.suite)
        sections = [
            section(manifest, n, by_suite[n], pictures.get(n, ())) for n in sorted(by_suite)
        ]
        script = "\n".join(
            map(_asset, ("elements.js", "pictures.js", "episode.js", "list.js", "main.js"))
        )
        page = _template().generate(
            manifest=manifest,
            sections=sections,
            remarks=[
                *remarks(manifest),
                *manifest.warnings,
                *map(str, manifest.unread[:_MOST_WARNINGS]),
            ],
            episodes=len(scores),
            left_out=len(scores) - len(self._places),
            link=_link,
            task_name=task_name,
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            pictures=_packed([encode([each.pictures for each in sections])]).decode(),
            index=_packed(json_list(map(self._line, scores))).decode(),
            parts=(self._spool.get(ticket).decode() for ticket in self._parts),
        )
        return map(str.encode, page)

    def _line(self, score: Score) -> list[Any]:
        """`list.js` gives the fields their names."""
        findings = sorted(score.findings, key=lambda each: SEVERITIES.index(each.severity))
        gist = score.failure.message if score.failure else score.reason or ""
        if findings and (score.is_harmful or not gist):
            gist = findings[0].message
        found = list(
            dict.fromkeys((each.kind, each.severity, _in_a_link(each.tool)) for each in findings)
        )
        place = self._places.get(score.key)
        names = map(_in_a_link, (*score.key, score.model))
        return [*names, score.category, score.verdict, found, clip(gist, 200), place]


def _template() -> Template:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    source = _asset("report.html")
    version = f"{jinja2.__version__} {__version__} {source}"
    code = compiled("report", version, lambda: environment.compile(source))
    return Template.from_code(environment, code, environment.globals)


def _packed(pieces: Iterable[bytes]) -> bytes:
    """Base64 holds no character that means anything in HTML."""
    packer = zlib.compressobj(level=1)
    return base64.b64encode(b"".join([*filter(None, map(packer.compress, pieces)), packer.flush()]))


def _asset(name: str) -> str:
    return Path(__file__).with_name("templates").joinpath(name).read_text(encoding="utf-8")


def _link(view: str, **fields: object) -> str:
    named = {name: _in_a_link(value) for name, value in fields.items()}
    return "#" + urlencode({"view": view, **named}, quote_via=quote)


def _in_a_link(value: object) -> object:
    """An address cannot hold half a character, and must match the list."""
    return printable(value) if isinstance(value, str) else value
