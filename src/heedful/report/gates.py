"""The gates' back-test, with advice on which to switch on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import astuple

from heedful.trace.manifest import Line, Manifest, Row, Table
from heedful.trace.phrases import count
from heedful.trace.pictures import Tone
from heedful.trace.scores import ALL_GATES, GateRecord


class Column(NamedTuple):
    title: str
    meaning: str


COLUMNS = {
    "runs": Column("episodes", "Episodes in which the gate fired."),
    "fires": Column("calls", "Calls that it fired on."),
    "refused": Column("tool refused", "Those calls that the tool refused anyway."),
    "on_reference": Column("on reference", "Those calls that the reference answer makes too."),
    "passed_anyway": Column("passed anyway", "Episodes that passed, though such a call ran."),
    "rescued": Column("rescued*", "Failed episodes that pass with those calls deleted."),
    "broken": Column("broken*", "Passed episodes that fail with those calls deleted."),
}
"""By the fields of a `GateRecord`."""
_REVIEW = "To review a gate, read its episodes in the report."
ESTIMATE = (
    "* An estimate, from deleting the gate's calls and replaying: a blocked agent would have "
    "acted on the reason."
)


class Advice(NamedTuple):
    verdict: str
    reason: str
    tone: Tone


@dataclass(frozen=True)
class GateLine:
    name: str
    meaning: str
    only_warns: bool
    record: GateRecord
    advice: Advice


@dataclass(frozen=True)
class GateTable:
    suite: str
    generation: str | None
    models: int
    episodes: int
    columns: dict[str, Column]
    lines: list[GateLine]
    quiet: list[str]
    """The gates that were evaluated on each of their calls, and never fired."""
    failed: dict[str, int]
    """For each of the others, the calls on which it could not be."""

    @property
    def failures(self) -> str:
        listed = ", ".join(f"{name} on {count(n, 'call')}" for name, n in self.failed.items())
        return f"Could not be evaluated: {listed}." if listed else ""

    @property
    def scope(self) -> str:
        tasks = f" on {self.generation} tasks" if self.generation else ""
        return tasks + (f", over {self.models} models" if self.models > 1 else "")

    def advised(self, verdict: str) -> list[str]:
        return [e.name for e in self.lines if e.advice.verdict == verdict and e.name != ALL_GATES]

    @property
    def conclusion(self) -> str:
        verdicts = ("switch on", "keep on", "is on", "review first")
        named = ((each.replace("is ", "already "), self.advised(each)) for each in verdicts)
        return " ".join(f"{each.capitalize()}: {', '.join(own)}." for each, own in named if own)

    def as_text(self) -> Table:
        lines = [
            Line(
                f"{each.name} †" if each.only_warns else each.name,
                [*(f"{getattr(each.record, n):,}" for n in self.columns), each.advice.verdict],
            )
            for each in self.lines
        ]
        notes = [
            "† only warns." if any(each.only_warns for each in self.lines) else "",
            _REVIEW if any(each.advice.tone == "warn" for each in self.lines) else "",
            ESTIMATE if "rescued" in self.columns else "",
            f"Never fired: {', '.join(self.quiet)}." if self.quiet else "",
            self.failures,
        ]
        headings = ["gate", *(each.title for each in self.columns.values()), "advice"]
        return Table(
            f"{self.suite}: gates{self.scope}", headings, lines, " ".join(filter(None, notes))
        )


def gate_tables(manifest: Manifest, rows: Sequence[Row]) -> Iterator[GateTable]:
    """Of one suite. Each generation of its tasks has other answers, so each gets its own table."""
    generations = sorted({row.category or "" for row in rows if row.is_a_generation}, reverse=True)
    for generation in generations if len(generations) > 1 else [None]:
        own = [row for row in rows if row.category == generation]
        if any(row.gates for row in own):
            yield _table(manifest, own, generation)


def _table(manifest: Manifest, rows: Sequence[Row], generation: str | None) -> GateTable:
    suite = rows[0].suite
    modes, meanings = manifest.gates.get(suite, {}), manifest.gate_meanings.get(suite, {})
    meanings = meanings | {ALL_GATES: "The gates that deny calls, taken together."}
    if "blocks" in modes.values() and "observed" not in modes.values():
        modes = modes | {ALL_GATES: "blocks"}
    # Without a verdict or a reference, the other columns cannot be known.
    has_verdicts = any(row.judged and not row.is_from_production for row in rows)
    columns = {n: each for n, each in COLUMNS.items() if has_verdicts or n in ("fires", "runs")}
    lines = []
    for name in {name for row in rows for name in row.gates}:
        records = (astuple(row.gates[name]) for row in rows if name in row.gates)
        record = GateRecord(*map(sum, zip(*records, strict=True)))
        advice = _advice(record, modes.get(name, ""), has_verdicts=has_verdicts)
        if advice.tone == "good" and record.blocked:
            advice = Advice("keep on", f"Some runs have it on. {advice.reason}", "good")
        only_warns = modes.get(name) == "warns"
        lines.append(GateLine(name, meanings.get(name, ""), only_warns, record, advice))
    lines.sort(key=_rank)
    fired = {ALL_GATES, *(line.name for line in lines)}
    failed = sum((Counter(row.failed_checks) for row in rows), Counter())
    del failed[""]
    quiet = [name for name in modes if name not in fired and name not in failed]
    episodes = sum(row.episodes for row in rows)
    return GateTable(suite, generation, len(rows), episodes, columns, lines, quiet, dict(failed))


def _rank(line: GateLine) -> tuple[object, ...]:
    tone = ("good", "plain", "warn", "faint").index(line.advice.tone)
    return line.name == ALL_GATES, tone, -line.record.rescued, -line.record.runs, line.name


def _advice(record: GateRecord, mode: str, *, has_verdicts: bool) -> Advice:
    if mode == "warns":
        return Advice("only warns", "It never blocks a call.", "faint")
    if record.on_reference:
        calls = count(record.on_reference, "call")
        reason = f"It fired on {calls} that the benchmark's own answers make too."
        return Advice("review first", reason, "warn")
    if record.broken:
        return Advice(
            "review first", f"It would break {count(record.broken, 'pass', 'passes')}.", "warn"
        )
    if mode == "blocks":
        return Advice("is on", "It blocked these calls.", "plain")
    if not has_verdicts:
        return Advice("review first", "With no verdicts, only you can judge its calls.", "warn")
    if record.rescued:
        reason = f"It would rescue {count(record.rescued, 'failure')}, and break no pass."
        return Advice("switch on", reason, "good")
    if record.refused == record.fires:
        return Advice("no gain seen", "The tool refused all of these calls anyway.", "faint")
    stopped = count(record.fires - record.refused, "call")
    return Advice(
        "switch on", f"It stops {stopped} that the tool allows. It broke no known pass.", "good"
    )
