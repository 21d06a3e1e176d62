"""A comparison as tables and sentences."""

from collections.abc import Iterator

from heedful.report.comparison import HEADLINES, Comparison, Contrast, lost_checks
from heedful.scoring.intervals import FEWEST_CLUSTERS
from heedful.trace.manifest import Line, Table
from heedful.trace.phrases import UNKNOWN, count, show_setting

_HEADINGS = ["", "first", "second", "difference", "95% interval", "p", "tasks", ""]
_MOST_FLIPS = 8


def comparison_tables(comparison: Comparison) -> Iterator[Table]:
    moved = {
        n: each for n, each in comparison.metrics.items() if each.first != each.second or each.high
    }
    lines = [_line(name, each) for name, each in (comparison.headlines | moved).items()]
    same = [name for name in comparison.metrics if name not in moved]
    note = f"The same in both: {', '.join(same)}." if same else ""
    if lines:
        yield Table(f"{comparison.suite}: second minus first", _HEADINGS, lines, note)
    if any(comparison.by.values()):
        parts = [
            (p, n, each)
            for n in HEADLINES
            for p in comparison.by
            if (each := comparison.by[p].get(n))
        ]
        lines = [_line(name, each, f"{name}: {part}") for part, name, each in parts]
        note = "The more parts and metrics one looks at, the more will differ by chance alone."
        yield Table(f"{comparison.suite}: by part", _HEADINGS, lines, note)
    if (most := min(*map(len, comparison.pass_k.values()), 8)) > 1:
        lines = [
            Line(n, [f"{p:.1%}" for p in each[:most]]) for n, each in comparison.pass_k.items()
        ]
        headings = ["", *(f"pass^{k}" for k in range(1, most + 1))]
        yield Table(f"{comparison.suite}: pass^k", headings, lines)


def _line(measure: str, contrast: Contrast, name: str | None = None) -> Line:
    def shown(value: float, sign: str = "") -> str:
        return f"{value:{sign}.1%}" if measure in HEADLINES else f"{value:{sign},.2f}"

    cells = [shown(contrast.first), shown(contrast.second), shown(contrast.difference, "+")]
    if contrast.low is None or contrast.high is None or contrast.p is None:
        cells += [UNKNOWN, UNKNOWN]
    else:
        cells.append(f"{shown(contrast.low, '+')} to {shown(contrast.high, '+')}")
        cells.append("<0.001" if contrast.p < 0.001 else f"{contrast.p:.3f}")
    direction = "higher" if contrast.difference > 0 else "lower"
    reading = direction if contrast.is_real else "noise"
    return Line(name or measure, [*cells, f"{contrast.tasks:,}", reading])


def opening(comparison: Comparison) -> Iterator[str]:
    yield f"first:  {comparison.first}"
    yield f"second: {comparison.second}"
    for name, values in comparison.changed_settings.items():
        before, after = (show_setting(v, 60) for v in values)
        yield f"  {name.replace('_', '-')}: {before}, then {after}"


def conclusions(comparison: Comparison) -> Iterator[str]:
    if comparison.lost_checks:
        yield f"In the second, {lost_checks(comparison.lost_checks)} That is no improvement."
    for name, contrast in comparison.headlines.items():
        points, flips = f"{abs(contrast.difference) * 100:.1f} points", comparison.flipped[name]
        if contrast.is_real:
            way = "higher" if contrast.difference > 0 else "lower"
            yield f"{name}: the second is {points} {way}, which is more than noise."
        elif contrast.conversations < FEWEST_CLUSTERS:
            few = count(contrast.conversations, "source conversation")
            yield f"{name}: with only {few}, a difference of {points} is within noise."
        elif flips.better or flips.worse:
            yield f"{name}: the difference of {points} is within noise."
        else:
            yield f"{name}: no task changed, so any difference is within noise."
        for way, tasks in (("better", flips.better), ("worse", flips.worse)):
            if tasks:
                listed = ", ".join(tasks[:_MOST_FLIPS]) + (
                    ", …" if len(tasks) > _MOST_FLIPS else ""
                )
                yield f"  {way} on {count(len(tasks), 'task')}: {listed}"
