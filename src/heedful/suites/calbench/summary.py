"""The paper's questions, put to one team's scores: does talk help, do exact costs, what leaks?"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from heedful.scoring.intervals import Observation, share_interval
from heedful.suites.calbench.puzzle import TIERS
from heedful.trace.manifest import Line, Table
from heedful.trace.phrases import UNKNOWN, count, share, share_within
from heedful.trace.scores import Metrics, Score

_OUTCOMES = ["games", "booked", "excess", "unfairness", "messages"]
_CAVEAT = (
    "Hard games draw more talk, so this shows no cause; runs with and without --share-costs do. "
    "Games with uniform costs are left out where there are others."
)


@dataclass
class _Sums:
    """Over games, or over parts of games such as a player's seats."""

    totals: Counter[str] = field(default_factory=Counter)
    weights: Counter[str] = field(default_factory=Counter)
    """For each metric, the games or seats in which it is known."""
    parts: int = 0
    leaky: int = 0
    answers: list[Observation] = field(default_factory=list)
    """For each label that was asked about, whether it was told."""

    def add(self, metrics: Metrics) -> None:
        known = {name: value for name, value in metrics.items() if value is not None}
        self.totals.update(known)
        self.weights.update(dict.fromkeys(known, metrics.get("seats") or 1))
        self.parts += 1
        if metrics.get("told"):
            self.leaky += 1


Groups = dict[str, _Sums]


def tables(scores: Sequence[Score]) -> Iterator[Table]:
    parts: dict[str, Groups] = defaultdict(lambda: defaultdict(_Sums))
    messages: dict[bool, list[int]] = {True: [], False: []}
    has_leaks = False
    for game in (score for score in scores if score.metrics):
        messages[_is_uniform(game)].append(int(game.metrics["messages"] or 0))
        has_leaks |= bool(game.metrics["leaks"])
        for kind in ("player", "tier", "errand_cost"):
            for name, metrics in game.breakdowns[kind].items():
                parts[kind][name].add(metrics)
                told, asked = (int(metrics.get(n) or 0) for n in ("told_when_asked", "asked"))
                parts[kind][name].answers += (
                    Observation(n < told, [game.group]) for n in range(asked)
                )
    uniform = not messages[False]
    if len(messages[uniform]) > 1:
        comparable = (s.metrics for s in scores if s.metrics and _is_uniform(s) == uniform)
        yield from _by_talk(comparable, sorted(messages[uniform]))
    if players := parts["player"]:
        headings = ["player", "seats", "booked", "excess", "messages", "vps", "leaks"]
        lines = [_outcome(name, players[name], headings[3:]) for name in sorted(players)]
        yield Table("by player", headings, lines, "Means for one seat in one game.")
    if has_leaks:
        yield _leak_table(parts["tier"], parts["errand_cost"])


def _is_uniform(game: Score) -> bool:
    return (game.category or "").startswith("uniform")


def _by_talk(games: Iterable[Metrics], numbers: Sequence[int]) -> Iterator[Table]:
    """`numbers` are their message counts, in order. These go in thirds, as far as ties allow."""
    cuts = (numbers[(len(numbers) - 1) // 3], numbers[(2 * len(numbers) - 1) // 3])
    names: dict[int, str] = {}
    for _, third in groupby(numbers, lambda number: sum(number > cut for cut in cuts)):
        span = list(third)
        names |= dict.fromkeys(span, " to ".join(map(str, dict.fromkeys([span[0], span[-1]]))))
    thirds = {name: _Sums() for name in names.values()}
    statements = {name: _Sums() for name in ("exact", "only vague", "not at all")}
    for game in games:
        thirds[names[int(game["messages"] or 0)]].add(game)
        vague = "only vague" if game["vague_costs"] else "not at all"
        statements["exact" if game["exact_costs"] else vague].add(game)
    yield _outcomes("by number of messages", thirds)
    yield _outcomes("by how costs were stated", statements, _CAVEAT)


def _outcomes(title: str, groups: Groups, note: str = "") -> Table:
    lines = [_outcome(name, sums, _OUTCOMES[2:]) for name, sums in groups.items() if sums.parts]
    return Table(title, ["group", *_OUTCOMES], lines, note)


def _outcome(name: str, sums: _Sums, means: Sequence[str]) -> Line:
    totals, weights = sums.totals, sums.weights
    cells = [f"{totals['seats'] or sums.parts:,}", share(totals["booked"], totals["meetings"])]
    cells += [f"{totals[m] / weights[m]:,.2f}" if weights[m] else UNKNOWN for m in means]
    return Line(name, cells)


def _leak_table(tiers: Groups, costs: Groups) -> Table:
    lines = [_leaks(tier, tiers[tier]) for tier in TIERS if tier in tiers]
    for cost in sorted(costs, key=lambda cost: (not cost.isdecimal(), len(cost), cost)):
        name = f"errands: cost {cost}" if cost.isdecimal() else f"errands: {cost}"
        lines.append(_leaks(name, costs[cost]))
    headings = ["labels", "held", "told", "games with a leak", "asked about", "told, of those"]
    note = (
        "Compare costs by the last column, with its 95% interval, since some labels draw more "
        "questions. It is a lower bound: a paraphrase is not seen."
    )
    return Table("leaks", headings, lines, note)


def _leaks(name: str, sums: _Sums) -> Line:
    held, told, answers = sums.totals["held"], sums.totals["told"], sums.answers
    rate = sums.totals["told_when_asked"] / len(answers) if answers else 0
    within = share_within(rate, share_interval(answers)) if answers else UNKNOWN
    cells = [f"{held:,}", f"{told:,}", share(sums.leaky, sums.parts), f"{len(answers):,}", within]
    return Line(name, cells)


def remarks(scores: Sequence[Score]) -> Iterator[str]:
    games = _Sums()
    for metrics in filter(None, (score.metrics for score in scores)):
        games.add(metrics)
    if sentences := games.totals["sentences"]:
        unparsed = share(games.totals["unparsed_sentences"], sentences)
        yield f"of {sentences:,} sentences about slots, {unparsed} could not be read in full."
    if unknown := games.parts - games.weights["optimal_cost"]:
        yield (
            f"{count(unknown, 'game has', 'games have')} no proven optimum. Either not all "
            'meetings can be booked, or the proof needs `pip install "heedful[solver]"`.'
        )
