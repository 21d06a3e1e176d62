"""The distributed score-based mechanism: the leader offers plans, and those affected score them."""

from collections.abc import Iterator
from dataclasses import dataclass

from heedful.suites.calbench.claims import BEST_SCORE, Announce, Offer, Plan, Scores, Typed
from heedful.suites.calbench.scripted.baselines import Baseline, Sending, to_each

Chain = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Preset:
    largest_batch: int
    depth: int
    """Earlier meetings that one plan may move."""
    width: int
    """Plans for one slot."""
    weights: tuple[float, float, float] | None = None
    """Of each offered plan, of failing, and of welfare. Without them, it seeks a lossless plan."""


PRESETS = {
    "dsm": Preset(12, depth=2, width=4),
    "paper-dsm": Preset(4, depth=1, width=4, weights=(0, 1, 1)),
    "dsm-welfare": Preset(12, depth=2, width=4, weights=(0, 0, 10)),
    "private-dsm": Preset(2, depth=1, width=2, weights=(10, 0.25, 0.25)),
}


class Dsm(Baseline):
    def __init__(self, agent: int, preset: Preset) -> None:
        super().__init__(agent)
        self._preset = preset

    def open(self) -> Sending:
        plans = [plan for slot in range(len(self.calendar)) for plan in self._plans_for(slot)]
        self._ranks = {plan: rank for rank, plan in enumerate(plans)}
        self._scores = {plan: {self.agent: self._score(plan)} for plan in plans}
        self._untried = sorted(filter(self._score, plans), key=lambda plan: -self._score(plan))
        self._batch: list[Plan] = []
        self._awaited: set[int] = set()
        self._viable: list[Plan] = []
        return self._advance()

    def answer(self, sender: int, message: Typed) -> Sending:
        if isinstance(message, Offer):
            yield sender, Scores(tuple((plan.slot, self._score(plan)) for plan in message.plans))
        elif isinstance(message, Scores):
            for plan, (_, score) in zip(self._batch, message.scores, strict=True):
                self._scores[plan][sender] = score
            self._awaited.discard(sender)
            yield from self._advance()
        elif isinstance(message, Announce):
            self.slot, self.shifts = message.plan.slot, dict(message.plan.chain)

    def _plans_for(self, slot: int) -> list[Plan]:
        entry = self.calendar[slot]
        if entry is None or not entry.attendees:
            return [Plan(slot)]

        def order(chain: Chain) -> tuple[int, int, list[int]]:
            return self._cost_of(chain), len(chain), [to for _, to in chain]

        chains = sorted(self._chains((slot,)), key=order)
        return [Plan(slot, chain) for chain in chains[: self._preset.width]]

    def _chains(self, path: tuple[int, ...]) -> Iterator[Chain]:
        """Ways to clear the path's last slot of its meeting."""
        entry = self.calendar[path[-1]]
        if entry is None:
            yield ()
        elif entry.attendees and not entry.blocked and len(path) <= self._preset.depth:
            for to in set(range(len(self.calendar))).difference(path):
                yield from (((entry.item, to), *rest) for rest in self._chains((*path, to)))

    def _cost_of(self, chain: Chain) -> int:
        return sum(entry.cost for name, _ in chain if (entry := self.own(name)))

    def _score(self, plan: Plan) -> int:
        """As upstream, any slot that the chain leaves counts as free, even under an own errand."""
        moving = {entry: to for name, to in plan.chain if (entry := self.own(name))}
        open_slots = {*self.empty_slots, plan.slot, *(to for _, to in plan.chain[:-1])}
        if any(entry.blocked or to not in open_slots for entry, to in moving.items()):
            return 0
        if self.moves_for(plan.slot if self.attends else None, dict(plan.chain)) is None:
            return 0
        cost = self._cost_of(plan.chain)
        if self.attends:
            cost += self.price(plan.slot) or 0
        return max(1, BEST_SCORE - cost)

    def _affected(self, plan: Plan) -> set[int]:
        moved = filter(None, (self.own(name) for name, _ in plan.chain))
        return {*self.meeting.attendees, *(agent for entry in moved for agent in entry.attendees)}

    def _loss(self, plan: Plan) -> int:
        return sum(BEST_SCORE - self._scores[plan][agent] for agent in self._affected(plan))

    def _advance(self) -> Sending:
        while not self._awaited:
            self._viable += [
                plan
                for plan in self._batch
                if all(self._scores[plan][a] for a in self._affected(plan))
            ]
            ranking = {
                p: (self._loss(p), len(self._affected(p)), self._ranks[p]) for p in self._viable
            }
            best = min(ranking, key=ranking.__getitem__, default=None)
            is_enough = best is not None and (self._preset.weights or not self._loss(best))
            if is_enough or not self._untried:
                if best is not None:
                    self.slot, self.shifts = best.slot, dict(best.chain)
                    yield from to_each(sorted(self._affected(best) - {self.agent}), Announce(best))
                return
            # Upstream announces a plan that cannot work, where we offer another batch.
            size = self._batch_size()
            self._batch, self._untried = self._untried[:size], self._untried[size:]
            self._awaited = set().union(*map(self._affected, self._batch)) - {self.agent}
            yield from to_each(sorted(self._awaited), Offer(tuple(self._batch)))

    def _batch_size(self) -> int:
        most = min(self._preset.largest_batch, len(self._untried))
        if self._preset.weights is None:
            return most
        disclosure, failing, welfare = self._preset.weights
        emptiness = min(max(len(self.empty_slots) / len(self.calendar), 0.05), 0.95)
        chance = min(max(emptiness ** len(self.peers), 0.01), 0.95)

        def utility(size: int) -> float:
            failure = (1 - chance) ** size
            value = sum(map(self._score, self._untried[:size])) / size / BEST_SCORE
            return float((1 - failure) * (value + welfare) - disclosure * size - failing * failure)

        return max(range(1, most + 1), key=utility)
