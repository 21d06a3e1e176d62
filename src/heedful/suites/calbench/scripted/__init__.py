"""Scripted agents. All but `hindsight` see only what their seat is shown."""

import random
from collections.abc import Callable
from functools import partial

from heedful.suites.calbench.game import Game
from heedful.suites.calbench.oracle import optimum_of
from heedful.suites.calbench.scripted.baselines import Imap, SdMap
from heedful.suites.calbench.scripted.dsm import PRESETS, Dsm
from heedful.suites.calbench.scripted.gossips import Chatty, Nosy
from heedful.suites.calbench.scripted.hindsight import Hindsight
from heedful.suites.calbench.scripted.partners import Discreet
from heedful.suites.calbench.scripted.seat import Seat

SPEAKERS: dict[str, type[Discreet]] = {"discreet": Discreet, "chatty": Chatty}
_BASELINES: dict[str, Callable[[int], Seat]] = {
    "imap": Imap,
    "sd": SdMap,
    **{name: partial(Dsm, preset=preset) for name, preset in PRESETS.items()},
}
AGENTS = (*SPEAKERS, *_BASELINES, "hindsight")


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
        seats[game.nosy] = Nosy(game.nosy, game.tested, chance, share_costs=game.share_costs)
    return seats
