"""The same problem as an integer program, for HiGHS. It takes over where the search gives up."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from heedful.suites.calbench.oracle.problem import Problem, Slots, UnprovenError

_OPTIONS = {"output_flag": False, "threads": 1, "presolve": "off", "mip_rel_gap": 0.0}
_MOST_NODES = 20_000
"""Not a time, so that the outcome is the same on any machine."""


def cheapest(problem: Problem) -> Slots | None:
    program = _Program(problem, with_ties=False)
    return program.minimise([problem.costs[m][slot] for m, slot in program.pairs])


def fairest(problem: Problem, known: Slots) -> Slots:
    program = _Program(problem, with_ties=True)
    pairs, ceiling = program.pairs, len(program.pairs)
    program.limit(
        {n: problem.costs[m][s] for n, (m, s) in enumerate(pairs)}, problem.cost_of(known)
    )
    for agent in problem.burdens(known):
        shares = [problem.shares[m].get(agent) for m, _ in pairs]
        paid = {n: row[pairs[n][1]] for n, row in enumerate(shares) if row}
        program.limit(paid | {ceiling: -1}, 0)
    best = program.minimise([0] * ceiling, ceiling_weight=1) or known
    program.limit({ceiling: 1}, max(problem.burdens(best).values()))
    for meeting in range(len(known)):
        best = program.minimise([slot if m == meeting else 0 for m, slot in pairs]) or best
        program.limit({pairs.index((meeting, best[meeting])): -1}, -1)
    return best


class _Program:
    """One variable for each meeting and slot, and a last one that `fairest` bounds burdens by."""

    def __init__(self, problem: Problem, *, with_ties: bool) -> None:
        try:
            import highspy
        except ImportError:
            raise UnprovenError from None
        self._library: Any = highspy
        self._highs = self._library.Highs()
        for name, value in {**_OPTIONS, "mip_max_nodes": _MOST_NODES}.items():
            self._highs.setOptionValue(name, value)
        meetings = range(len(problem.costs))
        self.pairs = [(m, s) for m in meetings for s in problem.candidates(m, with_ties=with_ties)]
        self._size = size = len(self.pairs) + 1
        self._highs.addVars(size, [0] * size, [1] * (size - 1) + [highspy.kHighsInf])
        choices: list[list[int]] = [[] for _ in meetings]
        rivals = defaultdict(list)
        for column, (meeting, slot) in enumerate(self.pairs):
            choices[meeting].append(column)
            for agent in problem.shares[meeting]:
                rivals[agent, slot].append(column)
        for columns in choices:
            self._highs.addRow(1, 1, len(columns), columns, [1] * len(columns))
        for rivalry in dict.fromkeys(tuple(each) for each in rivals.values() if len(each) > 1):
            self.limit(dict.fromkeys(rivalry, 1), 1)

    def limit(self, weights: dict[int, int], most: int) -> None:
        columns, values = list(weights), list(weights.values())
        self._highs.addRow(-self._library.kHighsInf, most, len(columns), columns, values)

    def minimise(self, costs: Sequence[int], ceiling_weight: int = 0) -> Slots | None:
        """The relaxation comes first, since it is often whole already."""
        columns, status = list(range(self._size)), self._library.HighsModelStatus
        self._highs.changeColsCost(self._size, columns, [*costs, ceiling_weight])
        for is_whole in (0, 1):
            self._highs.changeColsIntegrality(self._size, columns, [is_whole] * self._size)
            self._highs.run()
            if self._highs.getModelStatus() == status.kInfeasible:
                return None
            if self._highs.getModelStatus() != status.kOptimal:
                break
            values = self._highs.getSolution().col_value
            if is_whole or all(abs(value - round(value)) < 1e-9 for value in values):
                return tuple(s for (_, s), v in zip(self.pairs, values, strict=False) if v > 0.5)
        raise UnprovenError
