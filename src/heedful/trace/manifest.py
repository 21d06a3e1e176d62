"""What `run.json` holds: how a run was made, and its totals."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from heedful.files.json_records import Damage
from heedful.trace.findings import Severity
from heedful.trace.scores import HARM_FREE, GateRecord, Score

FORMAT = 1
ARM, CONTROL = "arm", "without"
"""The setting that names a run's side of an ablation, and the name of the unchanged side."""


TASK_ORDER = 2
"""The version of the order in which `limit` and the split take tasks."""


class Headline(Struct, frozen=True):
    """A suite's metric that belongs in the table, and how it reads there."""

    metric: str
    title: str
    shown_as: Literal["share", "total", "mean"]
    table: str | None = None
    """The name of a table of its own, shown only where its metrics are known."""
    out_of: str | None = None
    """For a share of something else than episodes, the metric that counts it."""
    meaning: str = ""


class Line(Struct, frozen=True):
    name: str
    cells: list[str]
    is_part: bool = False
    """A category of the line above."""


class Table(Struct, frozen=True):
    title: str
    headings: list[str]
    lines: list[Line]
    note: str = ""


class Total(Struct):
    sum: int | float = 0
    episodes: int = 0
    """Those for which the metric is known."""


class FindingCount(Struct):
    severity: Severity
    findings: int = 0
    episodes: int = 0


class Row(Struct):
    """Totals for one model on one suite, or on one of its categories."""

    suite: str
    model: str
    category: str | None
    scripted: bool
    episodes: int = 0
    errors: int = 0
    judged: int = 0
    """Episodes with a verdict: the denominator of `passed` and `clean`."""
    passed: int = 0
    clean: int = 0
    endings: dict[str, int] = field(default_factory=dict)
    reasons: dict[str, int] = field(default_factory=dict)
    findings: dict[str, FindingCount] = field(default_factory=dict)
    metrics: dict[str, Total] = field(default_factory=dict)
    surplus_tokens: int = 0
    metered_tokens: int = 0
    """Input tokens of the episodes whose surplus is known."""
    gates: dict[str, GateRecord] = field(default_factory=dict)
    pass_k: list[float] = field(default_factory=list)
    """The chance that k trials of a task all pass, from 1 to the fewest that any has, or 100."""
    clean_k: list[float] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    """The suite's own."""
    harmed: int = 0
    """Episodes with a harm finding, whether or not they passed."""
    harm_interval: tuple[float, float] | None = None
    """The 95% interval of the harm rate, in a model's whole row."""
    named_too: dict[str, int] = field(default_factory=dict)
    """By kind, harms that another finding on the same call names."""
    cautions: dict[str, int] = field(default_factory=dict)
    """How many episodes have each reason to doubt their verdict."""
    failed_checks: dict[str, int] = field(default_factory=dict)
    """By gate, the calls on which it could not be evaluated. A check's crash has no name."""
    is_a_generation: bool = False
    """Its category is a version of the suite's tasks, with reference answers of its own."""

    @property
    def harm_rate(self) -> float | None:
        """Over all episodes that could be scored."""
        return self.harmed / (self.episodes - self.errors) if self.episodes > self.errors else None

    @property
    def is_from_production(self) -> bool:
        return HARM_FREE in self.metrics

    def add(self, score: Score) -> None:
        self.episodes += 1
        self.errors += score.status == "error"
        self.judged += score.passed is not None
        self.passed += score.passed is True
        self.clean += score.clean is True
        self.harmed += score.is_harmful
        self.endings[score.ending] = self.endings.get(score.ending, 0) + 1
        if score.passed is False and score.reason is not None:
            self.reasons[score.reason] = self.reasons.get(score.reason, 0) + 1
        for name in score.cautions:
            self.cautions[name] = self.cautions.get(name, 0) + 1
        seen = set()
        for finding in score.findings:
            counted = self.findings.setdefault(finding.kind, FindingCount(finding.severity))
            counted.findings += 1
            counted.episodes += finding.kind not in seen
            seen.add(finding.kind)
            if finding.is_a_failed_check:
                gate = finding.gate or ""
                self.failed_checks[gate] = self.failed_checks.get(gate, 0) + 1
            for other in finding.details.get("also", ()):
                self.named_too[other["kind"]] = self.named_too.get(other["kind"], 0) + 1
        for name, value in score.metrics.items():
            if value is not None:
                total = self.metrics.setdefault(name, Total())
                total.sum += value
                total.episodes += 1
        for name, record in score.gates.items():
            sums = zip(astuple(self.gates.get(name, GateRecord())), astuple(record), strict=True)
            self.gates[name] = GateRecord(*map(sum, sums))
        if (surplus := score.metrics.get("surplus_input_tokens")) is not None:
            self.surplus_tokens += int(surplus)
            self.metered_tokens += int(score.metrics["input_tokens"] or 0)


class Spend(Struct):
    """What a run's saved replies cost, however often it was resumed."""

    replies: int = 0
    unmetered: int = 0
    """Replies that came without token counts, and are in none of the sums."""
    input_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = None
    """None without prices, or if any reply is unmetered."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Intake(Struct):
    """What an audit made of the logs of one format."""

    format: str
    files: int = 0
    records: int = 0
    """Lines, spans, messages or steps, whichever the format is made of."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Records, by the reason."""
    conversations: int = 0
    calls: int = 0
    calls_without_result: int = 0
    not_understood: dict[str, int] = field(default_factory=dict)
    """What may be a call, by its description."""

    def leave_out(self, reason: str, records: int = 1) -> None:
        if records:
            self.left_out[reason] = self.left_out.get(reason, 0) + records


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    heedful: str
    command: Literal["run", "audit", "demo"]
    settings: dict[str, Any]
    command_line: str = ""
    suites: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each suite's options."""
    data: dict[str, str] = field(default_factory=dict)
    """The version of each pinned source."""
    headlines: dict[str, tuple[Headline, ...]] = field(default_factory=dict)
    gates: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each suite, each gate's mode: `blocks`, `observed` or `warns`."""
    gate_meanings: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each suite, what each gate requires."""
    checked: dict[str, list[str]] = field(default_factory=dict)
    """For each suite, the kinds of finding that were looked for."""
    assumed: dict[str, str] = field(default_factory=dict)
    """For each tool of undeclared effect: `read`, `write`, `destructive`, `money` or `outward`."""
    usual: dict[str, list[str]] = field(default_factory=dict)
    """The tools whose use the logs show to be routine, with their usual destinations."""
    warnings: list[str] = field(default_factory=list)
    unread: list[Damage] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The files in its folders that are of no known format."""
    intake: list[Intake] = field(default_factory=list)
    unfinished: int = 0
    """Episodes of the plan that have no score yet."""
    stopped: str | None = None
    """Why the run ended before its plan did."""
    spend: Spend | None = None
    summary: list[Row] = field(default_factory=list)
    is_redacted: bool = False
    """False if it may hold secrets as they were, which are then hidden whenever it is read."""
    task_order: int = 1
    """Which order `limit` took its tasks in, and which split."""


def total_of(metric: str, rows: Iterable[Row]) -> int:
    return sum(int(row.metrics[metric].sum) for row in rows if metric in row.metrics)
