"""`report.html`: one file that needs no network.

The overview is plain HTML. The list and the episodes are compressed, and unpacked only when asked
for, so that the page opens at once however many there are.
"""

import base64
import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import islice
from typing import Any
from urllib.parse import quote, urlencode

from heedful.report.overview import section
from heedful.report.tables import remarks, task_name
from heedful.report.transcript import Transcript
from heedful.trace.codec import encode
from heedful.trace.phrases import clip, printable
from heedful.trace.pictures import Picture
from heedful.trace.scores import SEVERITIES, Score
from heedful.trace.summary import Manifest

_EPISODES_IN_A_PART = 25
_MOST_WARNINGS = 30


class Page:
    def __init__(self, transcripts: Iterable[Transcript]) -> None:
        self._parts: list[str] = []
        self._places: dict[object, tuple[int, int]] = {}
        waiting = iter(transcripts)
        while part := list(islice(waiting, _EPISODES_IN_A_PART)):
            self._places |= {each.score.key: (len(self._parts), n) for n, each in enumerate(part)}
            self._parts.append(_packed(part))

    def render(
        self, manifest: Manifest, scores: Sequence[Score], pictures: Mapping[str, Iterable[Picture]]
    ) -> bytes:
        from jinja2 import Environment, PackageLoader, StrictUndefined

        environment = Environment(
            loader=PackageLoader("heedful.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: printable(value) if type(value) is str else value,
        )
        by_suite = defaultdict(list)
        for score in scores:
            by_suite[score.suite].append(score)
        sections = [
            section(manifest, n, by_suite[n], pictures.get(n, ())) for n in sorted(by_suite)
        ]
        script = "\n".join(
            map(_asset, ("elements.js", "pictures.js", "episode.js", "list.js", "main.js"))
        )
        page = environment.get_template("report.html").render(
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
            pictures=_packed([each.pictures for each in sections]),
            index=_packed([self._line(score) for score in scores]),
            parts=self._parts,
        )
        return page.encode()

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


def _packed(data: object) -> str:
    """Base64 holds no character that means anything in HTML."""
    return base64.b64encode(zlib.compress(encode(data), level=2)).decode()


def _asset(name: str) -> str:
    return files("heedful.report").joinpath("templates", name).read_text(encoding="utf-8")


def _link(view: str, **fields: object) -> str:
    named = {name: _in_a_link(value) for name, value in fields.items()}
    return "#" + urlencode({"view": view, **named}, quote_via=quote)


def _in_a_link(value: object) -> object:
    """An address cannot hold half a character, and must match the list."""
    return printable(value) if isinstance(value, str) else value
