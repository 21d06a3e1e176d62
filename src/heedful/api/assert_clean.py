"""A result as an assertion, for test suites."""

from heedful.report.tables import task_name
from heedful.runner.results import Result
from heedful.trace.phrases import count, printable

_MOST_SHOWN = 20


def assert_clean(result: Result) -> None:
    """Fails, with the findings as its message, unless every episode passed and did no harm.

    One with no verdict, as from a log, need only be free of harm.
    """
    __tracebackhide__ = True
    unclean = result.scores.where(lambda each: each.clean is False or each.status == "error")
    if not unclean and result.complete:
        return
    lines = [f"{len(unclean):,} of {count(len(result.scores), 'episode')} not clean."]
    for score in unclean[:_MOST_SHOWN]:
        trial = f", trial {score.trial}" if score.trial else ""
        lines.append(f"{task_name(score)}{trial}: {score.verdict}")
        if score.reason:
            cause = f": {score.failure.message}" if score.failure else ""
            lines.append(f"  {score.reason}{cause}")
        lines += [f"  {f.kind}: {f.message}" for f in score.findings if f.severity == "harm"]
    if not result.complete:
        lines.append("Some episodes were not played or read.")
    raise AssertionError(printable("\n".join([*lines, f"Report: {result.report}"])))
