"""A model card as Markdown: one table, and what a reader needs to repeat it."""

from collections.abc import Iterator, Sequence

from heedful.exports.sheets import inert
from heedful.report.remarks import remarks
from heedful.report.tables import meanings, metric_cell
from heedful.scoring.intervals import Observation, share_interval
from heedful.store.finished_runs import SavedRun
from heedful.trace.manifest import Headline
from heedful.trace.phrases import UNKNOWN, is_unset, share_within, show_setting
from heedful.trace.scores import IDLE_PASSES
from heedful.trace.splits import sources_of

_HEADINGS = ("run", "episodes", "passed", "clean", "harm rate", "its own measures")
_MOST_MEASURES = 3
_NOTE = (
    "In brackets are 95% intervals, which allow for tasks that share a source. Clean is passed "
    "with no harm, and the harm rate is over all episodes."
)


def card_table(runs: Sequence[SavedRun], unplayed: Sequence[str]) -> str:
    rows = [_HEADINGS, *map(_row, runs), *((each, "not played", *[""] * 4) for each in unplayed)]
    table = [f"| {' | '.join(map(inert, row))} |" for row in rows]
    table.insert(1, "|---|--:|--:|--:|--:|---|")
    title = " and ".join(dict.fromkeys(run.scores.entries[0].model for run in runs))
    cautions = [
        f"- {inert(run.folder.name)}: {inert(each)}"
        for run in runs
        for each in (*remarks(run.manifest), *run.manifest.warnings)
    ]
    measures = dict.fromkeys(each for run in runs for each in _measures(run))
    note = f"{_NOTE} {inert(meanings(measures))}".strip()
    lines = [f"# {inert(title)}", "", *table, "", note, "", *cautions, "", "## Settings", ""]
    return "\n".join([*lines, *_settings(runs)]) + "\n"


def _row(run: SavedRun) -> tuple[str, ...]:
    scored = [each for each in run.scores.entries if each.status == "scored"]
    shares = []
    for name in ("passed", "clean", "is_harmful"):
        values = ((getattr(each, name), sources_of(each.group)) for each in scored)
        if known := [Observation(*each) for each in values if each[0] is not None]:
            mean = sum(each.value for each in known) / len(known)
            shares.append(share_within(mean, share_interval(known)))
        else:
            shares.append(UNKNOWN)
    whole = run.manifest.summary[0]
    own = ", ".join(f"{each.title} {metric_cell(whole, each)}" for each in _measures(run))
    if (idle := whole.metrics.get(IDLE_PASSES)) and idle.sum:
        shares[0] += f"; doing nothing: {idle.sum / idle.episodes:.1%}"
    return (run.folder.name, f"{len(scored):,}", *shares, own)


def _measures(run: SavedRun) -> list[Headline]:
    whole = run.manifest.summary[0]
    known = [e for e in run.manifest.headlines.get(whole.suite, ()) if e.metric in whole.metrics]
    # A suite's further table is about what its options add, such as consent.
    return ([each for each in known if each.table == "consent"] or known)[:_MOST_MEASURES]


def _settings(runs: Sequence[SavedRun]) -> Iterator[str]:
    described = [
        {"heedful": run.manifest.heedful}
        | run.manifest.settings
        | {name: v for options in run.manifest.suites.values() for name, v in options.items()}
        | run.manifest.data
        for run in runs
    ]
    shared = {n: v for n, v in described[0].items() if all(e.get(n) == v for e in described)}
    rests = ({n: v for n, v in each.items() if n not in shared} for each in described)
    names = (run.folder.name for run in runs)
    for name, settings in [("all runs", shared), *zip(names, rests, strict=True)]:
        shown = (
            f"{setting.replace('_', '-')} {show_setting(value, 200)}"
            for setting, value in settings.items()
            if not is_unset(value) and value is not False
        )
        yield f"- {inert(name)}: {inert(', '.join(shown) or 'no others')}"
