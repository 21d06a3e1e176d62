"""`report.html`: one file that needs no network.

The overview is plain HTML. The list and the episodes are compressed, and unpacked only when asked
for, so that the page opens at once however many there are.
"""

import base64
import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from jinja2 import Environment, StrictUndefined, Template
from msgspec import Struct
from msgspec.structs import replace

from heedful.coding.judgement import STANDINGS
from heedful.files.codec import encode, json_list
from heedful.report import glossary
from heedful.report.cautions import warnings_about
from heedful.report.gates import COLUMNS, ESTIMATE
from heedful.report.incidents import gravity
from heedful.report.index import about, line_of, name_of
from heedful.report.overview import section
from heedful.report.remarks import on_the_input, on_the_models, on_the_run
from heedful.report.sharing import source_name, without_folders
from heedful.report.tables import task_name
from heedful.report.transcript import Transcript
from heedful.sources.cache import compiled
from heedful.store.score_index import Scores
from heedful.store.spool import Spool
from heedful.trace.events import USER
from heedful.trace.manifest import Manifest
from heedful.trace.phrases import clip, printable
from heedful.trace.pictures import Picture
from heedful.trace.scores import ALL_GATES, CAUTIONS, HARM_FREE, NOT_CHECKED, WORTH_A_LOOK
from heedful.version import __version__

EPISODES_IN_A_PART = 25
_MOST_WARNINGS, _SEARCHED = 30, 300
_MARKUP = re.compile(r"</?[\w-]+>|^#+ ", re.M)
_ALWAYS_SHOWN = (NOT_CHECKED, WORTH_A_LOOK, HARM_FREE, "surplus_input_tokens")
_SCRIPTS = ("elements.js", "pictures.js", "episode.js", "filters.js", "list.js", "main.js")
_TEMPLATES = ("cells.html", "benchmark.html", "production.html", "report.html")


class PagePart(Struct, frozen=True):
    """Some episodes, which the page unpacks together."""

    keys: list[tuple[str, str, str, int]]
    content: bytes
    searched: bytes
    """Apart from the content, so that a search unpacks no outputs."""
    openings: list[str]


def packed_part(transcripts: Sequence[Transcript]) -> PagePart:
    shown = [replace(e, score=replace(e.score, source="", project=None)) for e in transcripts]
    return PagePart(
        [each.score.key for each in transcripts],
        _packed([encode(shown)]),
        _packed([encode(list(map(_searched, transcripts)))]),
        list(map(_opening, transcripts)),
    )


def _searched(transcript: Transcript) -> list[tuple[int, str]]:
    """Each finding, and a log's calls, with their events."""
    score = transcript.score
    texts = [(e.event, f"{e.kind}: {e.message}") for e in sorted(score.findings, key=gravity)]
    for each in transcript.entries if score.is_from_production else ():
        if each.kind == "call":
            text = f"{each.tool} {each.beside}" if each.form == "diff" else each.text
            texts.append((each.event, text if each.form == "command" else text[:_SEARCHED]))
    return texts


def _opening(transcript: Transcript) -> str:
    """The user's first words, passing over a greeting."""
    if not transcript.score.is_from_production:
        return ""
    said = (e.text for e in transcript.entries if e.seat == USER and e.kind == "message")
    firsts = [_MARKUP.sub(" ", each[:1_000]).split() for each in islice(said, 3)]
    return clip(" ".join(next((e for e in firsts if e[3:]), firsts[0] if firsts else ())), 90)


class Page:
    def __init__(self) -> None:
        self._spool = Spool()
        self._parts: list[tuple[int, int]] = []
        self._openings: dict[object, str] = {}
        self._places: dict[object, tuple[int, int]] = {}

    def add(self, part: PagePart) -> None:
        self._places |= {key: (len(self._parts), n) for n, key in enumerate(part.keys)}
        self._openings |= {k: e for k, e in zip(part.keys, part.openings, strict=True) if e}
        self._parts.append((self._spool.add(part.content), self._spool.add(part.searched)))

    def render(
        self,
        manifest: Manifest,
        scores: Scores,
        pictures: Mapping[str, Iterable[Picture]],
        packs: Mapping[str, str | None],
    ) -> Iterator[bytes]:
        """`packs` has each suite's own pack of gates."""
        by_suite = scores.by(lambda each: each.suite)
        sections = [
            section(manifest, n, by_suite[n], pictures.get(n, ())) for n in sorted(by_suite)
        ]
        script = "\n".join(map(_asset, _SCRIPTS))
        sources = {each.source for each in scores.entries}
        by_source = {source: warnings_about(source, manifest) for source in sources}
        general = [each for each in manifest.warnings if each.partition(": ")[0] not in sources]
        shown = {
            name: [*_ALWAYS_SHOWN, *(each.metric for each in manifest.headlines.get(name, ()))]
            for name in by_suite
        }
        lines = (
            line_of(s, self._places.get(s.key), shown[s.suite], self._openings.get(s.key, ""))
            for s in scores
        )
        shared = partial(without_folders, known=manifest.settings.get("paths", ()))
        doubts = {source_name(s): [*map(shared, w)] for s, w in sorted(by_source.items()) if w}
        noun = "conversation" if all(each.production for each in sections) else "episode"
        words = _words(manifest) | {"warnings": doubts, "noun": noun}
        page = _template().generate(
            manifest=manifest,
            sections=sections,
            warnings=[*on_the_run(manifest), *general],
            remarks=[
                *on_the_models(manifest),
                *on_the_input(manifest),
                *map(str, manifest.unread[:_MOST_WARNINGS]),
            ],
            episodes=len(scores),
            left_out=len(scores) - len(self._places),
            link=_link,
            task_name=task_name,
            name_of=lambda score: name_of(score, self._openings.get(score.key, "")),
            about=lambda score: about(score, self._openings.get(score.key, "")),
            source_name=source_name,
            shared=shared,
            packs={} if manifest.settings.get("guard") else packs,
            words=words,
            estimate=ESTIMATE,
            style=_asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            packed_words=_packed([encode(words)]).decode(),
            pictures=_packed([encode([each.pictures for each in sections])]).decode(),
            index=_packed(json_list(lines)).decode(),
            parts=([self._spool.get(each).decode() for each in part] for part in self._parts),
        )
        return map(str.encode, page)


def _words(manifest: Manifest) -> dict[str, Any]:
    headlines = (each for own in manifest.headlines.values() for each in own)
    return {
        "kinds": glossary.KINDS,
        "severities": glossary.SEVERITIES,
        "verdicts": glossary.VERDICTS,
        "causes": glossary.CAUSES,
        "standings": STANDINGS,
        "cautions": CAUTIONS,
        "columns": COLUMNS,
        "all_gates": ALL_GATES,
        "metrics": {each.metric: each for each in headlines},
    }


def _template() -> Template:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    source = "".join(map(_asset, _TEMPLATES))  # as one, which is compiled once and cached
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
