"""Seeded simulations of agents whose true difference is known."""

import random
from statistics import fmean

import pytest

from heedful.scoring.intervals import Observation, bootstrap, share_interval

ROUNDS = 1_000


def one_study(chance, design, lift):
    """Each conversation has its own difficulty, and favours one agent by its own amount."""
    conversations, variants, trials, members = design
    ease = [chance.uniform(0.25, 0.65) for _ in range(conversations)]
    favour = [chance.uniform(-0.2, 0.2) for _ in range(conversations)]
    firsts, differences = [], []
    for task in range(conversations * variants):
        own = (
            [task % conversations] if members == 1 else chance.sample(range(conversations), members)
        )
        first = fmean(ease[each] for each in own)
        second = first + lift + fmean(favour[each] for each in own)
        a, b = ([chance.random() < p for _ in range(trials)] for p in (first, second))
        firsts += [Observation(each, list(map(str, own))) for each in a]
        differences.append(Observation(fmean(b) - fmean(a), firsts[-1].clusters))
    return firsts, differences


# Conversations, tasks for each, trials, and conversations in a task.
DESIGNS = {
    "tau2": (50, 1, 1, 1),
    "trials": (20, 1, 4, 1),
    "bfcl": (60, 4, 1, 1),
    "mixes": (60, 4, 1, 3),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_the_interval_covers_the_truth(design):
    chance = random.Random(design)
    studies = [one_study(chance, DESIGNS[design], 0.1) for _ in range(ROUNDS)]
    found = [bootstrap(differences) for _, differences in studies]
    assert 0.93 <= fmean(each.low <= 0.1 <= each.high for each in found) <= 0.97
    assert all(each.is_real == (each.low > 0 or each.high < 0) for each in found)
    shares = (share_interval(firsts) for firsts, _ in studies)
    assert 0.93 <= fmean(low <= 0.45 <= high for low, high in shares) <= 0.97


@pytest.mark.parametrize("design", DESIGNS)
def test_equal_agents_are_seldom_called_different(design):
    chance = random.Random(design)
    studies = (one_study(chance, DESIGNS[design], 0)[1] for _ in range(ROUNDS))
    assert fmean(bootstrap(each).is_real for each in studies) <= 0.06


@pytest.mark.parametrize(("flips", "is_real"), [(0, False), (5, False), (6, True)])
def test_a_few_flips_one_way_prove_nothing(flips, is_real):
    assert bootstrap([Observation(n < flips, [str(n)]) for n in range(50)]).is_real is is_real


def test_copies_of_a_task_add_no_certainty():
    once = [Observation(n % 3 - 0.8, [str(n)]) for n in range(30)]
    assert bootstrap(once * 4).low == pytest.approx(bootstrap(once).low)


def test_one_cluster_gives_no_interval():
    assert bootstrap([Observation(1, ["a"]), Observation(0, ["a"])]).low is None
