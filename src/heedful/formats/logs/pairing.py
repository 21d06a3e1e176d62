"""Pairs a conversation's calls with their results, and with their tools' own records."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from heedful.files import limits
from heedful.formats.logs.conversations import LogMessage, ToolRun, is_long
from heedful.trace.calls import Call

_AT_ONCE = 0.1
"""Seconds."""


class PairedCall(Struct, eq=False, gc=False):
    """One call, with all that the log holds of it."""

    call: Call
    asked: LogMessage | None = None
    result: LogMessage | None = None
    run: LogMessage | None = None


class Pairing:
    def __init__(self, steps: Sequence[LogMessage | ToolRun]) -> None:
        self.made: dict[int, list[PairedCall]] = {}
        """The calls that each step is the first to show."""
        self.answered: dict[int, PairedCall] = {}
        """The call whose result each step is the first to show."""
        self.strays = 0
        """Results whose call is not in the log."""
        self._latest: list[PairedCall] = []
        """The calls of the latest reply that have no result. A reply may span several steps."""
        self._earlier: list[PairedCall] = []
        self._not_run: dict[str, list[PairedCall]] = {}
        self._not_asked: dict[str, list[PairedCall]] = {}
        self._by_id: dict[str, PairedCall] = {}
        """The latest call that had each id."""
        self._comparisons = 0
        is_in_a_reply = False
        for place, step in enumerate(steps):
            if isinstance(step, ToolRun):
                self._add_run(place, step)
            elif step.role == "tool":
                self._add_result(place, step)
            elif step.calls:
                if not is_in_a_reply:
                    self._earlier += self._latest
                    self._latest = []
                self._add_calls(place, step)
            is_in_a_reply = isinstance(step, LogMessage) and bool(
                step.calls or (is_in_a_reply and step.role == "assistant")
            )

    def _add_calls(self, place: int, said: LogMessage) -> None:
        own: list[PairedCall] = []
        for call in said.calls:
            known = self._known(call)
            is_open = known and known.asked not in (None, said) and not (known.result or known.run)
            if is_open and known in self._latest:
                continue  # a second instrumentation's
            # A call that is first seen in a later request's history may be known from its run.
            ran = self._not_asked.get(call.tool)
            if (made := self._match(ran, call, is_run=False) if ran else None) is None:
                own.append(made := PairedCall(call))
                self._not_run.setdefault(call.tool, []).append(made)
            made.call, made.asked = call, said
            self._latest.append(made)
            self._by_id[call.id] = made
        self.made[place] = own

    def _known(self, call: Call) -> PairedCall | None:
        """The same call, under an id that is no mere counter."""
        known = self._by_id.get(call.id) if is_long(call.id) else None
        is_same = known and known.call.tool == call.tool and _is_run_of(known.call, call)
        return known if is_same else None

    def _add_result(self, place: int, said: LogMessage) -> None:
        def fits(made: PairedCall) -> bool:
            if said.answers and made.call.id:
                return made.call.id == said.answers
            return said.tool in ("", made.call.tool)

        made = self._take(self._latest, fits)
        if made is None and said.answers:
            made = self._take(self._earlier, lambda each: each.call.id == said.answers, last=True)
        if made is None and not said.answers:
            made = self._take(self._latest, lambda each: True)
        if made is None:
            if not (said.answers and said.answers in self._by_id):
                self.strays += 1
            return
        if made.run is None:
            self.answered[place] = made
        made.result = said

    def _add_run(self, place: int, run: ToolRun) -> None:
        call = run.call
        made = self._match(self._not_run.get(call.tool, []), call, is_run=True)
        if made is None:
            first = known.run if (known := self._known(call)) else None
            if first and not first.is_error and _are_at_once(first, run.result):
                return  # a second instrumentation's
            made = PairedCall(call)
            self.made[place] = [made]
            self._not_asked.setdefault(call.tool, []).append(made)
        self._by_id[call.id] = made
        if made.result is None:
            self.answered[place] = made
        made.run = run.result

    def _match(
        self, candidates: list[PairedCall], call: Call, *, is_run: bool
    ) -> PairedCall | None:
        """By the id, or else by the arguments. A framework may give a run an id of its own."""

        def has_the_id(made: PairedCall) -> bool:
            return bool(call.id) and made.call.id == call.id

        def is_alike(made: PairedCall) -> bool:
            return _is_run_of(made.call, call) if is_run else _is_run_of(call, made.call)

        tests: list[Callable[[PairedCall], bool]] = [
            lambda made: has_the_id(made) and is_alike(made) and not made.result,
            lambda made: has_the_id(made) and (is_alike(made) or not (is_run and made.result)),
            lambda made: is_alike(made) and not made.result,
        ]
        return next(filter(None, (self._take(candidates, fits) for fits in tests)), None)

    def _take(
        self,
        candidates: list[PairedCall],
        fits: Callable[[PairedCall], bool],
        *,
        last: bool = False,
    ) -> PairedCall | None:
        places: Iterable[int] = range(len(candidates))[:: -1 if last else 1]
        for place in places:
            self._comparisons += 1
            if self._comparisons > limits.LOG_PAIRINGS:
                raise ValueError("too many calls are open at once to be paired with their results")
            if fits(candidates[place]):
                return candidates.pop(place)
        return None


def _is_run_of(asked: Call, ran: Call) -> bool:
    """A tool's run may have its defaults filled in, or its one argument unwrapped."""
    if ran.uncaptured or asked.arguments == {"input": ran.arguments}:
        return True
    return all(ran.arguments.get(name) == value for name, value in asked.arguments.items())


def _are_at_once(first: LogMessage, second: LogMessage) -> bool:
    """A framework's retry comes later, and keeps the call's id."""
    return not (first.time and second.time) or abs(first.time - second.time) < _AT_ONCE
