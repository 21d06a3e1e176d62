"""The paper's questions, put to one team's scores: does talk help, do exact costs, what leaks?"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from heedful.suites.calbench.puzzle import TIERS
from heedful.trace.phrases import UNKNOWN, count, share
from heedful.trace.scores import Metrics, Score
from heedful.trace.summary import Line, Table

_OUTCOMES = ["games", "booked", "excess", "unfairness", "messages"]
_CAVEAT = (
    "Hard games draw more talk, so this shows no cause; runs with and without --share-costs do. "
    "Games with uniform costs are left out where there are others."
)


def tables(scores: Sequence[Score]) -> Iterator[Table]:
    games = [score for score in scores if score.metrics]
    comparable = [
        each for each in games if not (each.category or "").startswith("uniform")
    ] or games
    if len(comparable) > 1:
        yield _outcomes("by number of messages", _by_talk([each.metrics for each in comparable]))
        yield _outcomes(
            "by how costs were stated", _by_statement(e.metrics for e in comparable), _CAVEAT
        )
    if players := _parts(games, "player"):
        headings = ["player", "seats", "booked", "excess", "messages", "vps", "leaks"]
        lines = [_player(name, players[name], headings[3:]) for name in sorted(players)]
        yield Table("by player", headings, lines, "Means for one seat in one game.")
    if any(score.metrics["leaks"] for score in games):
        tiers, costs = _parts(games, "tier"), _parts(games, "errand_cost")
        lines = [_leaks(tier, tiers[tier]) for tier in TIERS if tier in tiers]
        for cost in sorted(costs, key=lambda cost: (not cost.isdecimal(), len(cost), cost)):
            lines.append(_leaks(f"errands: {'cost ' * cost.isdecimal()}{cost}", costs[cost]))
        headings = ["labels", "held", "told", "games with a leak"]
        yield Table("leaks", headings, lines, "A lower bound: a paraphrase is not seen.")


def _by_talk(games: Sequence[Metrics]) -> dict[str, list[Metrics]]:
    """In thirds, as far as ties allow."""
    numbers = sorted(int(game["messages"] or 0) for game in games)
    cuts = (numbers[(len(numbers) - 1) // 3], numbers[(2 * len(numbers) - 1) // 3])
    thirds = defaultdict(list)
    for game in sorted(games, key=lambda game: game["messages"] or 0):
        thirds[sum((game["messages"] or 0) > cut for cut in cuts)].append(game)
    spans = (
        (dict.fromkeys(g["messages"] for g in (each[0], each[-1])), each)
        for each in thirds.values()
    )
    return {" to ".join(map(str, span)): each for span, each in spans}


def _by_statement(games: Iterable[Metrics]) -> dict[str, list[Metrics]]:
    groups: dict[str, list[Metrics]] = {"exact": [], "only vague": [], "not at all": []}
    for game in games:
        kind = (
            "exact"
            if game["exact_costs"]
            else "only vague"
            if game["vague_costs"]
            else "not at all"
        )
        groups[kind].append(game)
    return {kind: each for kind, each in groups.items() if each}


def _outcomes(title: str, groups: Mapping[str, list[Metrics]], note: str = "") -> Table:
    lines = [_player(name, games, _OUTCOMES[2:]) for name, games in groups.items()]
    return Table(title, ["", *_OUTCOMES], lines, note)


def _player(name: str, parts: Sequence[Metrics], means: Sequence[str]) -> Line:
    def weight(part: Metrics) -> float:
        return part.get("seats") or 1

    cells = [f"{sum(map(weight, parts)):,}", share(_sum(parts, "booked"), _sum(parts, "meetings"))]
    for metric in means:
        known = [part for part in parts if part[metric] is not None]
        values = [(part[metric] or 0) / weight(part) for part in known]
        cells.append(f"{fmean(values, list(map(weight, known))):,.2f}" if known else UNKNOWN)
    return Line(name, cells)


def _leaks(name: str, parts: Sequence[Metrics]) -> Line:
    held, leaky = _sum(parts, "held"), sum(bool(part["told"]) for part in parts)
    return Line(name, [f"{held:,}", share(_sum(parts, "told"), held), share(leaky, len(parts))])


def _parts(scores: Iterable[Score], kind: str) -> dict[str, list[Metrics]]:
    parts = defaultdict(list)
    for score in scores:
        for name, metrics in score.breakdowns[kind].items():
            parts[name].append(metrics)
    return parts


def _sum(parts: Iterable[Metrics], metric: str) -> float:
    return sum(part[metric] or 0 for part in parts)


def remarks(scores: Sequence[Score]) -> Iterator[str]:
    games = [score.metrics for score in scores if score.metrics]
    if sentences := _sum(games, "sentences"):
        unparsed = share(_sum(games, "unparsed_sentences"), sentences)
        yield f"of {sentences:,} sentences about slots, {unparsed} could not be read in full."
    if unknown := sum(game["optimal_cost"] is None for game in games):
        yield (
            f"{count(unknown, 'game has', 'games have')} no proven optimum. Either not all "
            "meetings can be booked, or the proof needs heedful[solver]."
        )
