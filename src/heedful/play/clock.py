"""The virtual clock, on which tools are slow. A reply is one tick, and nothing sleeps."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import encode, parse_if_json
from heedful.play.stage import Asking, Stage, Steps
from heedful.trace.calls import Call
from heedful.trace.events import WAIT, Delivery, Execution, Timing
from heedful.trace.phrases import count
from heedful.trace.tools import Effect, Tool

WAIT_TOOL = Tool(
    WAIT,
    "Does nothing until the next pending result arrives.",
    {"type": "object", "properties": {}},
    Effect("read"),
)
"""To be offered beside the suite's own tools. The clock answers it, so it never reaches a world."""
NOT_STARTED = "it was not started"

ToolAnswer = dict[str, Any]


class Clock:
    """A call in tick t runs at once. With a delay of d, its result comes as tick t + d ends."""

    def __init__(
        self,
        stage: Stage,
        delay: Callable[[Call], int],
        width: int | None = 1,
        *,
        prompted: bool = False,
    ) -> None:
        """`width` calls may start in a tick, or with None any number."""
        self._stage, self._delay, self._width, self._prompted = stage, delay, width, prompted
        self._now = self._started = 0
        self._pending: list[tuple[Timing, Execution]] = []

    @property
    def is_idle(self) -> bool:
        return not self._pending

    def tick(self, calls: Sequence[Call], consent: Asking | None = None) -> Steps[None]:
        """Serves one reply. One with no call but `wait` skips ahead to the next result."""
        self._now += 1
        if self._pending and all(call.tool == WAIT for call in calls):
            self._now = max(self._now, min(timing.due for timing, _ in self._pending))
        answers: list[tuple[ToolAnswer, list[int]]] = []
        tried = 0
        for call in calls:
            if call.tool == WAIT:
                answers.append(({"status": "waited" if self._pending else "nothing pending"}, []))
                continue
            tried += 1
            if self._width is not None and tried > self._width:
                limit = f"a reply may start {count(self._width, 'call')}"
                call = replace(call, problem=f"{NOT_STARTED}: {limit}")
            answers.append((yield from self._start(call, consent)))
        self._deliver(calls, answers)

    def _start(self, call: Call, consent: Asking | None) -> Steps[tuple[ToolAnswer, list[int]]]:
        timing = Timing(f"h{self._started + 1}", self._now, self._now + self._delay(call))
        execution = yield from self._stage.call(call, consent=consent, timing=timing)
        if execution.timing is None:
            return {"status": "error", "error": _result(execution)}, [execution.index]
        self._started += 1
        if timing.due > self._now:
            self._pending.append((timing, execution))
            return {"status": "pending", "handle": timing.handle}, []
        done = {"status": "done", "handle": timing.handle, "result": _result(execution)}
        return done, [execution.index]

    def _deliver(self, calls: Sequence[Call], answers: list[tuple[ToolAnswer, list[int]]]) -> None:
        """Providers want each call answered once, so earlier results ride on the last answer."""
        due = sorted((p for p in self._pending if p[0].due <= self._now), key=lambda p: p[0].due)
        self._pending = [each for each in self._pending if each[0].due > self._now]
        answers = answers or [({"status": "waited"}, [])]
        if due:
            last, revealed = answers[-1]
            last["completed"] = [_completed(*each) for each in due]
            revealed += [execution.index for _, execution in due]
        if self._prompted or not calls:
            results = tuple(index for _, indexes in answers for index in indexes)
            text = "\n".join(encode(answer).decode() for answer, _ in answers)
            self._stage.record(Delivery(results=results, text=text))
            return
        for call, (answer, indexes) in zip(calls, answers, strict=True):
            text = encode(answer).decode()
            self._stage.record(Delivery(results=tuple(indexes), answers=call.id, text=text))


def _completed(timing: Timing, execution: Execution) -> ToolAnswer:
    return {
        "handle": timing.handle,
        "tool": execution.call.tool,
        "arguments": execution.call.arguments,
        "result": _result(execution),
    }


def _result(execution: Execution) -> Any:
    """JSON is nested as it is, to spare the model a second layer of escapes."""
    output = execution.outcome.output if execution.outcome else ""
    return parse_if_json(output)
