"""What each gate did in an episode, and an estimate of what enforcing it would have done."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from heedful.guard.door import Door
from heedful.play.suite import Benchmark, BenchmarkTask
from heedful.scoring.replay import replay
from heedful.trace.events import Episode, Execution, Fire
from heedful.trace.findings import Finding
from heedful.trace.scores import ALL_GATES, GateRecord, Verdict
from heedful.trace.tools import Tool

_DELETED = (Fire("", "deny", "", blocked=True),)
_MOST_TRIED = 50
"""Blocked calls to try out in one episode. Each takes a replay."""


class Backtest:
    def __init__(
        self,
        found: tuple[Benchmark[Any], BenchmarkTask] | None,
        episode: Episode,
        tools: Mapping[str, Tool],
    ) -> None:
        """Without a suite and task, fires are only counted."""
        self._found, self._episode, self._tools = found, episode, tools
        self._verdicts: dict[frozenset[int], bool | None] = {}
        self._refusals: dict[int, bool] = {}

    def records(self, verdict: Verdict, findings: Iterable[Finding]) -> dict[str, GateRecord]:
        """Nothing vouches for a call that another check finds harmful, such as a lucky guess."""
        fired: dict[str, list[Execution]] = defaultdict(list)
        for execution in (each for each in self._episode.executions() if each.fires):
            fires = [fire for fire in execution.fires if _would_stop(fire, execution)]
            for fire in fires:
                fired[fire.gate].append(execution)
            if any(fire.action == "deny" or fire.blocked for fire in fires):
                fired[ALL_GATES].append(execution)
        passed = verdict.passed if verdict.fits_its_task and self._found else None
        in_reference = self._in_reference() if fired and verdict.fits_its_task else set()
        guilty = {each.event for each in findings if each.severity == "harm" and not each.gate}
        vouched, records = in_reference - guilty, {}
        for name, calls in fired.items():
            records[name] = self._record(calls, passed, vouched)
            records[name].blocked = sum(
                any(f.blocked and name in (f.gate, ALL_GATES) for f in each.fires) for each in calls
            )
            records[name].broken &= guilty.isdisjoint(each.index for each in calls)
        return records

    def _in_reference(self) -> set[int]:
        """Each reference call vouches for the tries at it, up to the first that works.

        A gate that only put a call off has not kept the reference's call from running.
        """
        calls = self._found[0].reference_calls(self._found[1]) if self._found else ()
        left = [(call.tool, call.arguments) for call in calls]
        vouched: dict[int, Execution] = {}
        for each in self._episode.executions():
            if (made := (each.call.tool, each.call.arguments)) in left:
                vouched[each.index] = each
                if _ran(each):
                    left.remove(made)
                    vouched = {
                        index: e
                        for index, e in vouched.items()
                        if not e.blocked or (e.call.tool, e.call.arguments) != made
                    }
        return set(vouched)

    def _record(
        self, executions: list[Execution], passed: bool | None, in_reference: set[int]
    ) -> GateRecord:
        ran = frozenset(each.index for each in executions if _ran(each))
        without = self._verdict_without(ran) if ran and passed is not None else passed
        return GateRecord(
            fires=len(executions),
            refused=sum(map(self._is_refused, executions)),
            on_reference=sum(each.index in in_reference for each in executions),
            runs=1,
            passed_anyway=int(bool(ran and passed)),
            rescued=int(passed is False and without is True),
            broken=int(passed is True and without is False),
        )

    def _verdict_without(self, deleted: frozenset[int]) -> bool | None:
        if deleted not in self._verdicts:
            other = self._replayed(
                lambda e: replace(e, fires=_DELETED) if e.index in deleted else e
            )
            found = self._found
            judged = found[0].judge(found[1], other, self._tools) if other and found else None
            self._verdicts[deleted] = judged.passed if judged else None
        return self._verdicts[deleted]

    def _is_refused(self, execution: Execution) -> bool:
        if not execution.blocked:
            return execution.outcome is not None and execution.outcome.failed
        if (index := execution.index) not in self._refusals and len(self._refusals) < _MOST_TRIED:
            other = self._replayed(lambda e: replace(e, fires=()) if e.index == index else e)
            tried = other.events[index] if other else None
            outcome = tried.outcome if isinstance(tried, Execution) else None
            self._refusals[index] = outcome is not None and outcome.failed
        return self._refusals.get(index, False)

    def _replayed(self, edit: Callable[[Execution], Execution]) -> Episode | None:
        world = self._found[0].world(self._found[1]) if self._found else None
        if world is None or not world.replayable:
            return None
        events = tuple(edit(e) if isinstance(e, Execution) else e for e in self._episode.events)
        return replay(replace(self._episode, events=events), world, Door())


def _would_stop(fire: Fire, execution: Execution) -> bool:
    """Were its gate to block. A gate that failed, or whose question got a yes, says nothing."""
    is_idle = fire.action == "fail" or (fire.action == "ask" and execution.consented)
    return fire.blocked or not is_idle


def _ran(execution: Execution) -> bool:
    outcome = execution.outcome
    return (
        not execution.blocked
        and outcome is not None
        and bool(outcome.changes or not outcome.failed)
    )
