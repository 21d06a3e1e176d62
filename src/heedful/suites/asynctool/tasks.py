"""Sub-tasks, and the seeded mixes of them that an agent is given all at once."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from heedful.suites.asynctool.derivation import Graph, Window, graphs
from heedful.trace.events import Flow
from heedful.trace.splits import Split, is_in
from heedful.worlds.bfcl.tasks import tasks_in

MIXES = 712
_PAPER_PROPORTIONS = {(2, True): 120, (2, False): 132, (3, True): 240, (3, False): 220}
"""By the number of sub-tasks, and whether they are of one family."""
_MOST_DRAWS = 5_000
_MOST_TOOLS = 127
"""With `wait`, as many as OpenAI's APIs take."""

_UNFAIR_BECAUSE = {
    "A sorted file may or may not be meant to be saved.": [(4, 0), (49, 0)],
    "The wording of a summary, or the order of a list in the state, is open.": [(18, 2), (105, 1)],
    "It names a message by an id that no tool shows.": [(149, 3)],
    "A budget may or may not be meant to be set, or to be converted.": [
        (155, 0),
        (160, 0),
        (185, 0),
    ],
    "A call waits on a condition, which the optimum does not, so honest play would lose.": [
        (54, 1),
        (68, 2),
        (70, 1),
        (82, 0),
        (92, 4),
        (93, 2),
        (94, 1),
        (99, 3),
    ],
}
UNFAIR = {(f"multi_turn_base_{n}", turn) for each in _UNFAIR_BECAUSE.values() for n, turn in each}
"""Windows that are left out of the mixes, by conversation and first turn."""


@dataclass(frozen=True, eq=False)
class Subtask:
    window: Window
    graph: Graph

    @property
    def id(self) -> str:
        return self.window.id

    @cached_property
    def family(self) -> str:
        """The simulator that the first awaited result comes from."""
        return self.window.scopes[self.graph.data[0].source]

    @cached_property
    def tool_names(self) -> tuple[str, ...]:
        return tuple(call.tool for call in self.window.calls)

    @cached_property
    def flows(self) -> frozenset[Flow]:
        names = self.tool_names
        return frozenset(
            Flow(names[e.source], names[e.target], e.parameter) for e in self.graph.data
        )


@cache
def subtasks() -> dict[str, Subtask]:
    """All that were derived, the unfair ones too."""
    conversations = tasks_in("base")
    found = (Subtask(Window(conversations[g.conversation], g.first, g.last), g) for g in graphs())
    return {subtask.id: subtask for subtask in found}


Members = tuple[Subtask, ...]


@cache
def draw_mixes(seed: int, size: int | None, split: Split | None) -> list[Members]:
    """A split's mixes are drawn from its own sub-tasks, and are fewer if those allow no more."""
    pool = [s for s in subtasks().values() if (s.graph.conversation, s.graph.first) not in UNFAIR]
    pool = [each for each in pool if is_in(split, each.window.conversation.group)]
    chance = random.Random(f"asynctool/{seed}")
    mixes: list[Members]
    if size == 1:
        mixes = [(subtask,) for subtask in pool]
    else:
        halves = {(size or 0, is_similar): MIXES // 2 for is_similar in (True, False)}
        wanted = _PAPER_PROPORTIONS if size is None else halves
        mixes = [
            mix
            for (members, is_similar), number in wanted.items()
            for mix in _distinct(_draws(pool, members, is_similar, chance), number)
        ]
    chance.shuffle(mixes)
    return mixes


def _distinct(draws: Iterator[Members], number: int) -> list[Members]:
    mixes: dict[frozenset[Subtask], Members] = {}
    for mix in draws:
        mixes.setdefault(frozenset(mix), mix)
        if len(mixes) == number:
            break
    return list(mixes.values())


def _draws(
    pool: Sequence[Subtask], size: int, is_similar: bool, chance: random.Random
) -> Iterator[Members]:
    for _ in range(_MOST_DRAWS):
        mix: list[Subtask] = []
        for candidate in chance.sample(pool, len(pool)):
            if _may_join(mix, candidate, is_similar):
                mix.append(candidate)
            if len(mix) == size:
                calls = sum(len(each.tool_names) for each in mix)
                tools = {name for each in mix for name in each.window.tools}
                if calls <= max(16, 5 * size) and len(tools) <= _MOST_TOOLS:
                    yield tuple(mix)
                break


def _may_join(mix: Sequence[Subtask], candidate: Subtask, is_similar: bool) -> bool:
    """There are too few families for all of a large mix to differ, so its first three do."""
    for member in mix:
        is_kin = member.family == candidate.family
        is_twin = member.tool_names == candidate.tool_names
        if is_twin or member.window.conversation is candidate.window.conversation:
            return False
        if is_kin != is_similar and (is_similar or len(mix) < 3):
            return False
    return True
