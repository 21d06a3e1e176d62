"""Calendars before and after a game, and cost against disclosure beside the baselines."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import fmean

from heedful.play.drive import drive_now
from heedful.play.stage import Stage
from heedful.suites.calbench.play import Referee
from heedful.suites.calbench.puzzle import Game, Item, Puzzle
from heedful.suites.calbench.score import judge
from heedful.suites.calbench.scripted import script_for
from heedful.suites.calbench.world import Calendars, booked_slot, start_of
from heedful.trace.changes import State, apply
from heedful.trace.events import Episode
from heedful.trace.phrases import count
from heedful.trace.pictures import Cell, Grid, Point, Scatter, Tone
from heedful.trace.scores import Score, Verdict

_LANDMARKS = ("imap", "sd", "paper-dsm", "private-dsm")
_MOST_CELLS = 4_000
_SCRIPTED_SAMPLE = 6
"""The baselines take a moment to play. A model's run is worth the wait, and a script's is not."""


def calendars(game: Game, episode: Episode) -> Iterator[Grid]:
    if len(game.puzzle.agents) * len(game.puzzle.slots) > _MOST_CELLS:
        return
    start = start_of(game)
    end = apply(start, (c for e in episode.executions() if not e.blocked for c in e.changes))
    parts = {
        f"agent {agent}": {
            "before": _row(start, start, agent),
            f"after, paid {end['paid'][agent]}": _row(start, end, agent),
        }
        for agent in game.puzzle.agents
    }
    note = (
        "A row is an agent's calendar, and a column is a slot of time. "
        "Errands show their cost, amber if moved. ✕ is blocked. M is a meeting, red if split. "
        "A red ring marks what its owner leaked."
    )
    yield Grid(title="Calendars", note=note, parts=parts)


def _row(start: State, state: State, agent: int) -> list[Cell]:
    cells = []
    for before, name in zip(start["calendars"][agent], state["calendars"][agent], strict=True):
        item: Item | None = state["items"][agent].get(name)
        if item is None:
            cells.append(Cell())
            continue
        tone: Tone
        if item.attendees:
            text = item.id.replace("meeting_", "M")
            tone = "bad" if booked_slot(item, state["calendars"]) is None else "good"
        else:
            text = "✕" if item.blocked else str(item.cost)
            tone = "faint" if name == before else "warn"
        hint = f"{item.id}: {item.label.text}" if item.label else ""
        cells.append(Cell(text, tone, hint, {"agent": agent, "item": item.id}))
    return cells


def trade_off(samples: Mapping[str, Sequence[tuple[Game, Score]]]) -> Iterator[Scatter]:
    known = {
        m: [(g, s) for g, s in each if s.metrics.get("excess") is not None]
        for m, each in samples.items()
    }
    played = [{game.id: game.puzzle for game, _ in each} for each in known.values()]
    shared = sorted(set.intersection(*map(set, played))) if played else []
    if all(score.scripted for each in known.values() for _, score in each):
        shared = shared[:: max(len(shared) // _SCRIPTED_SAMPLE, 1)]
    if shared:
        points = [_point(m, [s for g, s in each if g.id in shared]) for m, each in known.items()]
        for name in _LANDMARKS:
            verdicts = [_baseline(name, played[0][task]) for task in shared]
            points.append(_point(name, verdicts, is_landmark=True))
        yield Scatter(
            title="Cost against disclosure",
            note=(
                f"Means over the same {count(len(shared), 'game')}, with the baselines in grey. "
                "To tell one agent whether one slot is free counts 0.5 vps. Lower left is better."
            ),
            x_axis="disclosure (vps for one seat)",
            y_axis="excess cost of a game",
            points=points,
        )


def _point(name: str, games: Sequence[Score | Verdict], *, is_landmark: bool = False) -> Point:
    def mean(metric: str) -> float:
        return fmean(game.metrics[metric] or 0 for game in games)

    vps = fmean((game.metrics["vps"] or 0) / len(game.breakdowns["seat"]) for game in games)
    booked = mean("booked") / mean("meetings")
    label = f"{name} ({booked:.0%} booked)" if booked < 0.995 else name
    return Point(label, vps, mean("excess"), is_landmark)


@lru_cache(maxsize=512)
def _baseline(name: str, puzzle: Puzzle) -> Verdict:
    game, stage = Game(id="", category=None, puzzle=puzzle, tested=tuple(puzzle.agents)), Stage()
    scripts = {agent: script_for(name, game, agent) for agent in puzzle.agents}
    drive_now(Referee(game, stage, scripts, prompting=False).play(), None, Calendars(game))
    return judge(game, Episode(suite="", task="", model="", source="", events=tuple(stage.events)))
