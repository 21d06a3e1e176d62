import itertools
import random
from collections import Counter

import pytest

from heedful.play.makespan import TimedCall, shortest_schedule


def random_graph(chance):
    def some(before):
        return tuple(each for each in range(before) if chance.random() < 0.25)

    return [TimedCall(chance.randint(0, 4), some(n), some(n)) for n in range(chance.randint(1, 6))]


def brute_force(nodes, width):
    """Some order of starting is optimal, with each call as early as that order allows."""
    lengths = []
    for order in itertools.permutations(range(len(nodes))):
        starts = {}
        for index in order:
            node = nodes[index]
            if not starts.keys() >= {*node.needs, *node.after}:
                break
            tick = max([1, *starts.values(), *(starts[n] + nodes[n].delay + 1 for n in node.needs)])
            starts[index] = tick + (list(starts.values()).count(tick) == width)
        else:
            lengths.append(max(starts[n] + nodes[n].delay for n in starts))
    return min(lengths)


@pytest.mark.parametrize("width", [1, 2, None])
def test_it_equals_brute_force_and_its_schedule_is_legal(width):
    chance = random.Random(width or 0)
    for _ in range(300):
        nodes = random_graph(chance)
        schedule = shortest_schedule(nodes, width)
        assert schedule.makespan == brute_force(nodes, width), nodes
        starts, order = dict(schedule.starts), [node for node, _ in schedule.starts]
        assert max(starts[n] + node.delay for n, node in enumerate(nodes)) == schedule.makespan
        assert max(Counter(starts.values()).values()) <= (width or len(nodes))
        for n, node in enumerate(nodes):
            assert all(starts[n] > starts[each] + nodes[each].delay for each in node.needs)
            assert all(order.index(n) > order.index(each) for each in node.after)


def test_a_short_chain_fits_into_the_waits_of_a_long_one():
    long = [TimedCall(1), TimedCall(1, (0,)), TimedCall(1, (1,))]
    assert shortest_schedule(long).makespan == 6
    assert shortest_schedule([*long, TimedCall(1), TimedCall(1, (3,))]).makespan == 6
