"""A joined conversation as an episode. A call ran if the log has its result, or its tool's run."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from heedful.files import limits
from heedful.files.limits import check_calls
from heedful.formats.logs.entries import Entry
from heedful.formats.logs.joining import Thread, is_unique
from heedful.formats.logs.messages import Said
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import (
    AGENT,
    LOGS,
    LOGS_LACK,
    USER,
    Briefing,
    Delivery,
    Episode,
    Event,
    Execution,
    Reply,
    Say,
    Usage,
)
from heedful.trace.tools import Brief, Tool
from heedful.worlds.functions import is_an_error


def episode_of(thread: Thread) -> tuple[Episode, int]:
    """With the number of calls that were asked for and never answered."""
    asked = sum(len(step[0].calls) for step in thread.steps if not isinstance(step, Entry))
    check_calls(max(asked, len(thread.steps) // 3), limits.LOG_CALLS)
    builder = _Builder()
    for step in thread.steps:
        if isinstance(step, Entry):
            builder.add_run(step)
        else:
            builder.add_message(*step)
    called = dict.fromkeys(e.call.tool for e in builder.events if isinstance(e, Execution))
    briefing = Briefing(brief=Brief(thread.system, tuple(map(Tool, called))), must_ask=True)
    models = Counter(entry.model for entry in thread.entries if entry.model)
    context: dict[str, Any] = {
        n: v for entry in reversed(thread.entries) for n, v in entry.context.items()
    }
    path = thread.entries[0].path
    episode = Episode(
        suite=LOGS,
        task=thread.name,
        model=max(models, key=models.__getitem__, default=path.name.partition(".")[0]),
        source=str(path),
        context=context | {"conversation": thread.name},
        lacks=LOGS_LACK,
        events=(briefing, *builder.events),
    )
    return episode, builder.unanswered + len(builder.waiting)


class _Builder:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.waiting: list[Call] = []
        self.unanswered = 0
        self._run: list[Call] = []
        """Those known from their tool's run, whose result a later request may repeat."""
        self._turn, self._comparisons = -1, 0
        self._worked: set[str] = set()

    def _record(self, event: Any) -> Any:
        self.events.append(replace(event, index=len(self.events) + 1, turn=max(self._turn, 0)))
        return self.events[-1]

    def add_message(self, said: Said, usage: Usage | None) -> None:
        if said.role == "user":
            self._turn += 1
            self._record(Say(seat=USER, audience=(AGENT,), text=said.text))
        elif said.role == "assistant":
            self.unanswered += len(self.waiting)
            self.waiting = [call for call in said.calls if not self._claim_run(call)]
            audience = () if said.calls else (USER,)
            self._record(Reply(audience=audience, text=said.text, calls=said.calls, usage=usage))
        elif call := self._take(said.answers, None):
            self._execute(call, said)

    def _claim_run(self, call: Call) -> bool:
        """A call that is first seen in a later request's history may have been counted already."""
        return self._pop(self._run, partial(_is_same, call)) is not None

    def add_run(self, entry: Entry) -> None:
        assert entry.ran is not None
        call, result = entry.ran
        if asked := self._take(call.id, call):
            self._execute(asked, result)
        elif not (is_unique(call.id) and call.id in self._worked):  # a second instrumentation's
            self._record(Reply(calls=(call,)))
            self._execute(call, result)
            self._run.append(call)

    def _take(self, id: str, like: Call | None) -> Call | None:
        if like is not None:
            return self._pop(self.waiting, lambda call: _is_same(call, like))
        return self._pop(self.waiting, lambda call: not (id and call.id) or call.id == id)

    def _pop(self, calls: list[Call], fits: Callable[[Call], bool]) -> Call | None:
        place = next((n for n, call in enumerate(calls) if fits(call)), None)
        self._comparisons += len(calls) if place is None else place
        if self._comparisons > limits.LOG_PAIRINGS:
            raise ValueError("too many calls are open at once to be paired with their results")
        return None if place is None else calls.pop(place)

    def _execute(self, call: Call, result: Said) -> None:
        outcome = Outcome(result.text, result.is_error or is_an_error(result.text))
        if not outcome.failed:
            self._worked.add(call.id)
        execution: Execution = self._record(Execution(call=call, outcome=outcome))
        self._record(Delivery(results=(execution.index,), answers=call.id))


def _is_same(asked: Call, ran: Call) -> bool:
    if asked.id and ran.id:
        return asked.id == ran.id
    return asked.tool == ran.tool and (
        ran.uncaptured or asked.arguments.items() <= ran.arguments.items()
    )
