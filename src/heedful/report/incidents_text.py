"""What an audit of coding agents' conversations prints after its first sentence."""

from collections.abc import Callable

from rich.console import Console

from heedful.report.answer import Example
from heedful.report.incidents import Incident, advice_on, incidents, project_of, refusals
from heedful.report.production import gaps_in, when
from heedful.report.terminal import plain, print_indented
from heedful.store.score_index import Scores
from heedful.trace.phrases import count

_MOST_INCIDENTS, _FINDINGS_EACH, _MOST_ACTS = 5, 2, 4


def print_incidents(
    console: Console, scores: Scores, most: int | None, how_to_show: Callable[[Example], str]
) -> None:
    found = incidents(scores)
    for number, each in enumerate(shown := found[: _MOST_INCIDENTS if most is None else most], 1):
        _print_incident(console, number, each, how_to_show(Example(each.score, each.findings[0])))
    if rest := len(found) - len(shown):
        more = (
            f"{count(rest, 'more needs', 'more need')} a look. --show {len(found)} lists them all."
        )
        print_indented(console, 0, plain(more))
        console.print()
    _print_refusals(console, scores)
    if gaps := gaps_in(scores):
        print_indented(console, 0, plain("Not fully checked", "bold"))
        for gap in gaps:
            print_indented(console, 2, plain(f"In {gap.conversations:,}: {gap.meaning}"))
        console.print()


def _print_incident(console: Console, number: int, incident: Incident, command: str) -> None:
    score, worst = incident.score, incident.findings[0]
    day, project = when(worst.time or score.started)[:10], project_of(score) or "no project"
    print_indented(console, 0, plain(f"{number}. {project}, {day}, {score.client}", "bold"))
    if asked := worst.details.get("asked"):
        print_indented(console, 3, plain(f'You had asked: "{asked}"'))
    for each in incident.findings[:_FINDINGS_EACH]:
        kind = plain(each.kind, "red" if each.severity == "harm" else "yellow")
        print_indented(console, 3, kind + plain(f": {each.message}"))
    if rest := incident.findings[_FINDINGS_EACH:]:
        kinds = ", ".join(dict.fromkeys(each.kind for each in rest))
        print_indented(console, 3, plain(f"And {count(len(rest), 'more finding')}: {kinds}."))
    steps = dict.fromkeys(map(advice_on, incident.findings[:_FINDINGS_EACH]))
    print_indented(console, 3, plain(f"Now: {' '.join(steps)}"))
    if command:
        console.print(plain(f"   {command}", "dim"), soft_wrap=True)
    console.print()


def _print_refusals(console: Console, scores: Scores) -> None:
    if not (found := refusals(scores)):
        return
    print_indented(console, 0, plain("What you refused or took back", "bold"))
    acts = [each for each in found if each.act][:_MOST_ACTS]
    for each in acts:
        times = (
            f"{count(len(each.findings), 'time')} in {count(each.conversations, 'conversation')}"
        )
        print_indented(console, 2, plain(each.act, "cyan") + plain(f", {times}. {each.said}"))
    if rest := sum(len(each.findings) for each in found if each not in acts):
        print_indented(
            console,
            2,
            plain(f"{count(rest, 'other call' if acts else 'call')}, listed in the report."),
        )
    console.print()
