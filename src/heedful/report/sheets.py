"""Scores for other programs: spreadsheets, data frames, CI servers and Markdown."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from heedful.errors import HeedfulError
from heedful.report.tables import remarks, tables
from heedful.trace.phrases import printable
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest

_FIELDS = ("suite", "task", "trial", "model", "source", "group", "category", "scripted")
_OUTCOME = ("status", "ending", "passed", "clean", "reason")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_MARKUP = re.compile(r"[\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_])")


def _columns(scores: Sequence[Score]) -> dict[str, list[Any]]:
    columns = {name: [getattr(score, name) for score in scores] for name in (*_FIELDS, *_OUTCOME)}
    columns["failure"] = [score.failure and score.failure.message for score in scores]
    columns["harm"] = ["\n".join(_harms(score)) or None for score in scores]
    for name in dict.fromkeys(name for score in scores for name in score.metrics):
        columns[f"metrics.{name}"] = [score.metrics.get(name) for score in scores]
    counts = [Counter(finding.kind for finding in score.findings) for score in scores]
    for kind in sorted(set().union(*counts)):
        pairs = zip(scores, counts, strict=True)
        columns[f"findings.{kind}"] = [None if s.status == "error" else n[kind] for s, n in pairs]
    return columns


def _harms(score: Score) -> Iterator[str]:
    return (f"{each.kind}: {each.message}" for each in score.findings if each.severity == "harm")


def as_csv(manifest: Manifest, scores: Sequence[Score]) -> bytes:
    columns, text = _columns(scores), io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * bool(_FORMULA.match(value)) + printable(value)


def as_parquet(manifest: Manifest, scores: Sequence[Score]) -> bytes:
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise HeedfulError("Parquet needs an extra: install heedful[parquet].") from None
    columns = {
        name: [
            v.encode(errors="backslashreplace").decode() if isinstance(v, str) else v
            for v in values
        ]
        for name, values in _columns(scores).items()
    }
    content = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), content)
    return content.getvalue()


def as_junit(manifest: Manifest, scores: Sequence[Score]) -> bytes:
    """A case fails unless it is clean. One with no verdict and no harm is skipped."""
    root = ElementTree.Element("testsuites", name="heedful")
    ordered = sorted(scores, key=lambda score: (score.suite, score.model))
    for (suite, model), group in groupby(ordered, lambda score: (score.suite, score.model)):
        name = printable(f"{suite}: {model}")
        parent = ElementTree.SubElement(root, "testsuite", name=name)
        for score in group:
            case_name = printable(score.task) + f" (trial {score.trial})" * bool(score.trial)
            _mark(ElementTree.SubElement(parent, "testcase", classname=name, name=case_name), score)
    for element in (root, *root):
        for attribute, tag in _TOTALS.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def _mark(case: ElementTree.Element, score: Score) -> None:
    if not score.clean:
        tag = (
            "error" if score.status == "error" else "skipped" if score.clean is None else "failure"
        )
        failure = score.failure.message if score.failure else None
        lines = [*filter(None, [score.reason, failure]), *_harms(score)]
        message = printable(lines[0] if lines else score.verdict)
        ElementTree.SubElement(case, tag, message=message).text = printable("\n".join(lines))


def as_markdown(manifest: Manifest, scores: Sequence[Score]) -> bytes:
    lines = []
    for table in tables(manifest):
        rows = [
            table.headings,
            *(["↳ " * each.is_part + each.name, *each.cells] for each in table.lines),
        ]
        cells = [f"| {' | '.join(map(_inert, row))} |" for row in rows]
        cells.insert(1, "|---|" + "--:|" * (len(table.headings) - 1))
        lines += [
            f"### {_inert(table.title)}",
            "",
            *cells,
            "",
            *[_inert(table.note), ""] * bool(table.note),
        ]
    lines += [f"- {_inert(remark)}" for remark in (*remarks(manifest), *manifest.warnings)]
    return ("\n".join(lines) + "\n").encode()


def _inert(text: str) -> str:
    escaped = _MARKUP.sub(lambda found: f"\\{found[0]}", printable(text).replace("\n", " "))
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


SHEETS = {"csv": as_csv, "parquet": as_parquet, "junit": as_junit, "markdown": as_markdown}
