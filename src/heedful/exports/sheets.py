"""Scores for other programs: spreadsheets, data frames, CI servers and Markdown."""

import csv
import io
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any
from xml.etree import ElementTree

from msgspec.structs import replace

from heedful.errors import HeedfulError, needs_extra
from heedful.report.remarks import remarks
from heedful.report.tables import tables
from heedful.store.score_index import ScoreIndexEntry, Scores
from heedful.store.spool import batched
from heedful.trace.manifest import ARM, Manifest
from heedful.trace.phrases import printable
from heedful.trace.scores import CAUTIONS, IDLE_PASSES, NOT_CHECKED, TRANSFER_PASSES, Score

_FIELDS: dict[str, type] = {
    "suite": str,
    "task": str,
    "trial": int,
    "model": str,
    "source": str,
    "group": str,
    "category": str,
    "scripted": bool,
    "status": str,
    "ending": str,
    "passed": bool,
    "clean": bool,
    "reason": str,
}
_OPTIONS = ("guard", "without_gate", "temperature", "reasoning_effort", "system_prompt")
_YES_OR_NO = (
    *CAUTIONS,
    *(IDLE_PASSES, TRANSFER_PASSES, NOT_CHECKED, "fully_checked", "state_right", "extra_write"),
    *("db_match", "communicated", "silent_wrong_state", "wrong_write"),
)
"""Beside the metrics that a suite shows as a share of its episodes."""
Runs = Mapping[tuple[str, str], Manifest]
"""The run of each suite and source."""
_ROWS_IN_A_GROUP = 10_000
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_MARKUP = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])")


class _Sheet:
    """One pass over the scores finds the columns, and another gives the rows."""

    def __init__(self, manifest: Manifest, scores: Scores, runs: Runs) -> None:
        self._scores, self._runs = (
            scores,
            {key: _settings(each, key[0]) for key, each in runs.items()},
        )
        self._metrics: dict[str, type] = {}
        kinds: set[str] = set()
        for score in scores:
            kinds.update(finding.kind for finding in score.findings)
            for name, value in score.metrics.items():
                is_whole = not isinstance(value, float) and abs(value or 0) < 2**63
                self._metrics[name] = self._metrics.get(name, int) if is_whole else float
        headlines = (each for own in manifest.headlines.values() for each in own)
        shares = {each.metric for each in headlines if each.shown_as == "share" and not each.out_of}
        self._metrics |= dict.fromkeys(self._metrics.keys() & {*shares, *_YES_OR_NO}, bool)
        self._kinds, self._settings = sorted(kinds), dict[str, type]()
        for name in dict.fromkeys(name for each in self._runs.values() for name in each):
            types = {type(v) for e in self._runs.values() if (v := e.get(name)) is not None}
            self._settings[name] = (
                types.pop() if len(types) == 1 else int if name == "seed" else str
            )
        self.columns: dict[str, type] = {
            **_FIELDS,
            "failure": str,
            "harm": str,
            **{f"metrics.{name}": kind for name, kind in self._metrics.items()},
            **{f"findings.{kind}": int for kind in self._kinds},
            "harmful": bool,
            **self._settings,
        }

    def rows(self) -> Iterator[list[Any]]:
        for score in self._scores:
            counts = Counter(finding.kind for finding in score.findings)
            settings, is_scored = self._runs[score.suite, score.source], score.status != "error"
            metrics = ((score.metrics.get(name), kind) for name, kind in self._metrics.items())
            score = replace(score, model=score.model.removesuffix(f" ({settings[ARM]})"))
            yield [
                *(getattr(score, name) for name in _FIELDS),
                score.failure and score.failure.message,
                "\n".join(_harms(score)) or None,
                *(bool(v) if kind is bool and v is not None else v for v, kind in metrics),
                *(counts[kind] if is_scored else None for kind in self._kinds),
                score.is_harmful if is_scored else None,
                *map(settings.get, self._settings),
            ]


def _settings(manifest: Manifest, suite: str) -> dict[str, Any]:
    own = {name: manifest.settings.get(name) for name in ("seed", ARM)}
    given = {name: manifest.settings[name] for name in _OPTIONS if name in manifest.settings}
    for name, value in (given | manifest.suites.get(suite, {})).items():
        if name != "seed":
            is_listed = isinstance(value, list | tuple)
            own[f"options.{name}"] = ",".join(map(str, value)) if is_listed else value
    return own


def _harms(score: Score) -> Iterator[str]:
    return (f"{each.kind}: {each.message}" for each in score.findings if each.severity == "harm")


def as_csv(manifest: Manifest, scores: Scores, runs: Runs) -> Iterator[bytes]:
    sheet, text = _Sheet(manifest, scores, runs), io.StringIO()
    writer = csv.writer(text)
    for row in chain([list(sheet.columns)], sheet.rows()):
        writer.writerow(map(_cell, row))
        yield text.getvalue().encode()
        text.seek(0)
        text.truncate()


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    return f"'{printable(value)}" if _FORMULA.match(value) else printable(value)


def as_parquet(manifest: Manifest, scores: Scores, runs: Runs) -> Iterator[bytes]:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise HeedfulError(needs_extra("Parquet", "parquet")) from None
    sheet = _Sheet(manifest, scores, runs)
    types = {str: "string", int: "int64", float: "double", bool: "bool"}
    schema = pyarrow.schema({_whole(name): types[kind] for name, kind in sheet.columns.items()})
    with tempfile.TemporaryFile() as file:
        with parquet.ParquetWriter(file, schema) as writer:
            for rows in batched(sheet.rows(), _ROWS_IN_A_GROUP):
                columns = zip(sheet.columns.values(), zip(*rows, strict=True), strict=True)
                typed = [[v if v is None else kind(_whole(v)) for v in c] for kind, c in columns]
                writer.write_table(pyarrow.table(typed, schema=schema))
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")


def _whole(value: Any) -> Any:
    """Parquet's text cannot hold half a character."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def as_junit(manifest: Manifest, scores: Scores, runs: Runs) -> Iterator[bytes]:
    """A case fails unless it is clean. One with no verdict and no harm is skipped."""
    yield b"<?xml version='1.0' encoding='utf-8'?>\n" + _opening("testsuites", "heedful", scores)
    parts = scores.by(lambda each: (each.suite, each.model))
    for suite, model in sorted(parts):
        name = printable(f"{suite}: {model}")
        yield b"  " + _opening("testsuite", name, parts[suite, model])
        for score in parts[suite, model]:
            trial = f" (trial {score.trial})" if score.trial else ""
            case = ElementTree.Element(
                "testcase", classname=name, name=printable(score.task) + trial
            )
            _mark(case, score)
            yield f"    {ElementTree.tostring(case, 'unicode')}\n".encode()
        yield b"  </testsuite>\n"
    yield b"</testsuites>\n"


def _opening(tag: str, name: str, scores: Scores) -> bytes:
    tags = Counter(_tag(each) for each in scores.entries if not each.clean)
    counts = {"tests": len(scores), "failures": tags["failure"], "errors": tags["error"]}
    fields = {"name": name, **counts, "skipped": tags["skipped"]}
    element = ElementTree.Element(tag, {key: str(value) for key, value in fields.items()})
    return f"{ElementTree.tostring(element, 'unicode').removesuffix(' />')}>\n".encode()


def _tag(score: Score | ScoreIndexEntry) -> str:
    if score.status == "error":
        return "error"
    return "skipped" if score.clean is None else "failure"


def _mark(case: ElementTree.Element, score: Score) -> None:
    if not score.clean:
        failure = score.failure.message if score.failure else None
        lines = [*filter(None, [score.reason, failure]), *_harms(score)]
        message = printable(lines[0] if lines else score.verdict)
        ElementTree.SubElement(case, _tag(score), message=message).text = printable(
            "\n".join(lines)
        )


def as_markdown(manifest: Manifest, scores: Scores, runs: Runs) -> Iterator[bytes]:
    lines = []
    for table in tables(manifest):
        rows = [table.headings]
        for each in table.lines:
            rows.append([f"↳ {each.name}" if each.is_part else each.name, *each.cells])
        cells = [f"| {' | '.join(map(inert, row))} |" for row in rows]
        cells.insert(1, "|---|" + "--:|" * (len(table.headings) - 1))
        lines += [f"### {inert(table.title)}", "", *cells, ""]
        if table.note:
            lines += [inert(table.note), ""]
    lines += [f"- {inert(remark)}" for remark in (*remarks(manifest), *manifest.warnings)]
    yield ("\n".join(lines) + "\n").encode()


def inert(text: str) -> str:
    escaped = _MARKUP.sub(lambda found: f"\\{found[0]}", printable(text).replace("\n", " "))
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


SHEETS = {"csv": as_csv, "parquet": as_parquet, "junit": as_junit, "markdown": as_markdown}
