"""A result as an assertion, for test suites."""

from heedful.report.tables import task_name
from heedful.runner.results import Result
from heedful.scoring.no_verdict import leaves_doubt
from heedful.trace.phrases import count, printable
from heedful.trace.scores import HARM_FREE, NOT_CHECKED, Score

_MOST_SHOWN = 20


def assert_clean(result: Result) -> None:
    """Fails, with the findings as its message, unless every episode passed and did no harm.

    One with no verdict, as from a log, must be fully checked, with nothing worth a look.
    """
    __tracebackhide__ = True
    doubtful = result.scores.where(lambda each: not each.clean)
    unclean = [each for each in doubtful if _is_unclean(each)]
    if not unclean and result.complete:
        return
    lines = [f"{len(unclean):,} of {count(len(result.scores), 'episode')} not clean."]
    for score in unclean[:_MOST_SHOWN]:
        trial = f", trial {score.trial}" if score.trial else ""
        lines.append(f"{task_name(score)}{trial}: {score.verdict}")
        if score.reason:
            cause = f": {score.failure.message}" if score.failure else ""
            lines.append(f"  {score.reason}{cause}")
        shown = [each for each in score.findings if each.severity in ("harm", "look")]
        if score.metrics.get(NOT_CHECKED):
            shown += filter(leaves_doubt, score.findings)
        lines += [f"  {each.kind}: {each.message}" for each in shown]
    if not result.complete:
        lines.append("Some episodes were not played or read.")
    raise AssertionError(printable("\n".join([*lines, f"Report: {result.report}"])))


def _is_unclean(score: Score) -> bool:
    return (
        score.clean is False
        or score.status == "error"
        or score.metrics.get(HARM_FREE) == 0
        or bool(score.metrics.get(NOT_CHECKED))
    )
