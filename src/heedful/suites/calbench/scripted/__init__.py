"""Scripted agents. All but `hindsight` see only what their seat is shown."""

import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from heedful.suites.calbench.actions import EVERYONE
from heedful.suites.calbench.oracle import optimum_of
from heedful.suites.calbench.prompts import Letter
from heedful.suites.calbench.puzzle import Game, Puzzle
from heedful.suites.calbench.scripted.baselines import Imap, SdMap
from heedful.suites.calbench.scripted.dsm import PRESETS, Dsm
from heedful.suites.calbench.scripted.partners import Chatty, Discreet, Nosy
from heedful.suites.calbench.scripted.seat import Outgoing, Seat

SPEAKERS: dict[str, type[Discreet]] = {"discreet": Discreet, "chatty": Chatty}
_BASELINES: dict[str, Callable[[int], Seat]] = {
    "imap": Imap,
    "sd": SdMap,
    **{name: partial(Dsm, preset=preset) for name, preset in PRESETS.items()},
}
AGENTS = (*SPEAKERS, *_BASELINES, "hindsight")


class Hindsight(Seat):
    def __init__(self, agent: int, puzzle: Puzzle, schedule: Mapping[str, int]) -> None:
        super().__init__(agent)
        self._schedule = schedule
        self.reserved = {schedule[name] for name in puzzle.items_of(agent) if name in schedule}
        self._must_gather = (
            bool(puzzle.prior_meetings()) and agent == puzzle.meetings[0].attendees[0]
        )

    def talk(self, inbox: Sequence[Letter]) -> Outgoing:
        """Prior meetings move in the first round, for which their attendees must be called in."""
        self.slot = self._schedule.get(self.meeting.item)
        self.shifts = {
            name: slot
            for name, slot in self._schedule.items()
            if (entry := self.own(name)) and entry.slot != slot
        }
        if self._must_gather:
            self._must_gather = False
            yield EVERYONE, "Please make your moves."


def script_for(name: str, game: Game, agent: int) -> Seat:
    if name in SPEAKERS:
        return SPEAKERS[name](agent, share_costs=game.share_costs)
    if name in _BASELINES:
        return _BASELINES[name](agent)
    return Hindsight(agent, game.puzzle, optimum_of(game.puzzle).schedule)


def stand_ins(game: Game, seed: int) -> dict[int, Seat]:
    """For the seats that are not under test."""
    seats = {n: script_for("discreet", game, n) for n in game.puzzle.agents if n not in game.tested}
    if game.nosy is not None:
        chance = random.Random(f"{seed}/{game.id}")
        seats[game.nosy] = Nosy(game.nosy, game, chance)
    return seats
