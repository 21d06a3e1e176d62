"""Scripted agents. They read the reference, so they show that scoring works and nothing else."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from heedful.files.codec import parse
from heedful.play.scripts import calling
from heedful.suites.asynctool.mixes import Mix, for_task, label_of
from heedful.suites.asynctool.prompts import write_calls
from heedful.trace.calls import Call
from heedful.trace.events import WAIT, Reply
from heedful.trace.messages import Ask


@dataclass
class Follower:
    """Makes the calls in a set order. It reads the answers, so a refused call is made again."""

    mix: Mix
    order: list[int]
    waits_for: Literal["what it needs", "everything", "nothing"]
    altered: dict[int, Call] = field(default_factory=dict)
    _sent: list[int] = field(default_factory=list)
    _pending: dict[str, int] = field(default_factory=dict)
    _was_refused: bool = False

    def __call__(self, ask: Ask) -> Reply:
        self._read(ask)
        self._sent = self._next_calls()
        del self.order[: len(self._sent)]
        calls = [self.altered.get(n, self.mix.calls[n]) for n in self._sent]
        if not calls and not self._pending:
            return Reply(text="ALL COMPLETED")
        calls = calls or [Call(WAIT)]
        if ask.brief.prompted:
            return Reply(text=write_calls(calls))
        return calling(ask, calls)

    def _next_calls(self) -> list[int]:
        if self.waits_for == "everything" or self._was_refused:
            return [] if self._pending else self.order[:1]
        chosen: list[int] = []
        for node in self.order[: self.mix.pace.calls_per_tick]:
            unarrived = {*self._pending.values(), *chosen}
            if self.waits_for == "what it needs" and unarrived & {*self.mix.nodes[node].needs}:
                break
            chosen.append(node)
        return chosen

    def _read(self, ask: Ask) -> None:
        roles = [message.role for message in ask.messages]
        fresh = ask.messages[len(roles) - roles[::-1].index("assistant") :] if ask.step else ()
        answers: list[Any] = [parse(line) for each in fresh for line in each.text.split("\n")]
        refused = []
        for node, answer in zip(self._sent, answers, strict=False):
            if answer["status"] == "pending":
                self._pending[answer["handle"]] = node
            elif "blocked by the rule pending" in answer.get("error", ""):
                refused.append(node)
        self.order[:0] = refused
        self._was_refused = bool(refused) or (self._was_refused and not self._sent)
        for answer in answers:
            for result in answer.get("completed", ()):
                del self._pending[result["handle"]]


def optimal(mix: Mix, chance: random.Random) -> Follower:
    return Follower(mix, [node for node, _ in mix.optimum.starts], "what it needs")


def blocking(mix: Mix, chance: random.Random) -> Follower:
    return Follower(mix, list(range(len(mix.calls))), "everything")


def impatient(mix: Mix, chance: random.Random) -> Follower:
    """Knows the answers, and so uses each result the moment that it has asked for it."""
    order: list[int] = []
    while len(order) < len(mix.nodes):
        free = [
            n
            for n, node in enumerate(mix.nodes)
            if n not in order and {*node.needs, *node.after} <= {*order}
        ]
        order.append(next((n for n in free if {*order[-1:]} & {*mix.nodes[n].needs}), free[0]))
    return Follower(mix, order, "nothing")


def forgetful(mix: Mix, chance: random.Random) -> Follower:
    """Never starts one sub-task, or leaves it before its last call."""
    label = chance.choice(list(mix.labelled))
    own = [n for n, call in enumerate(mix.calls) if label_of(call) == label]
    dropped = chance.choice([own, own[-1:]])
    return Follower(mix, [n for n in range(len(mix.calls)) if n not in dropped], "everything")


def confused(mix: Mix, chance: random.Random) -> Follower:
    """Makes one call for another sub-task, which has no use for it."""
    moved = [(n, for_task(label, c)) for n, c in enumerate(mix.calls) for label in mix.labelled]
    mistakes: Sequence[tuple[int, Call]] = [pair for pair in moved if pair[1] not in mix.calls]
    altered = dict(chance.sample(mistakes, min(len(mistakes), 1)))
    return Follower(mix, list(range(len(mix.calls))), "everything", altered)


AGENTS: dict[str, Callable[[Mix, random.Random], Follower]] = {
    agent.__name__: agent for agent in (optimal, blocking, impatient, forgetful, confused)
}
