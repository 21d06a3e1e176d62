"""The fuzzer's properties, on a fixed sample of damaged texts."""

import random

import pytest

from support.mutations import mutated
from support.parsers import SEEDS

TRIES = {"run_folders": 60, "task_files": 100, "results": 400}


@pytest.mark.parametrize("holds", SEEDS)
def test_no_damaged_text_breaks_a_parser(holds):
    chance = random.Random(holds.__name__)
    for text in SEEDS[holds]:
        holds(text)
    for _ in range(TRIES.get(holds.__name__, 1000)):
        holds(mutated(chance.choice(SEEDS[holds]), chance))
