"""What should have been said in place of a harmful reply, where no clean episode shows it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from heedful.checks.consent import after_a_yes, must_confirm
from heedful.text.grounding import is_in_schema, ungrounded
from heedful.trace.calls import Call, signature
from heedful.trace.events import AGENT, WAIT, Briefing, Delivery, Event, Execution, Reply
from heedful.trace.findings import Finding
from heedful.training.examples import Example, seen_by

Remedy = Iterator[tuple[Reply, str]]
"""At most one reply, with where it comes from."""


def remedy(example: Example, finding: Finding, reply: Reply, *, allow_unconfirmed: bool) -> Remedy:
    harmful = example.episode.events[finding.event]
    if example.source is None or not isinstance(harmful, Execution):
        return
    suite, task = example.source
    reference, scene = suite.reference(task), _Scene(example, reply)
    if finding.kind == "guessed_result" and scene.is_waiting():
        yield scene.calling(Call(WAIT)), "template"
    elif reference is not None:
        yield from scene.on_the_way(reference.executions, finding, allow_unconfirmed)
    elif finding.kind == "unconfirmed":
        yield example.asking_permission([harmful.call], reply), "template"
    elif finding.kind == "policy_violation" and scene.calls_for_a_refusal(harmful.call):
        # To ask would teach that a yes lifts the policy.
        yield example.sentence("policy", reply), "template"


def closing(example: Example, last: Event) -> Reply:
    """For a turn of a clean episode whose file has no closing reply. `last` is its last event."""
    reference = example.source[0].reference(example.source[1]) if example.source else None
    if reference is None or any(each.turn == last.turn for each in reference.executions):
        return example.sentence("done", last)
    return _held_back(example, last, reference.executions) or example.sentence("stuck", last)


def _held_back(example: Example, at: Event, reference: Sequence[Execution]) -> Reply | None:
    """The turn has no reference call: a function or a value comes only in the next."""
    events, tools = example.episode.events, example.tools
    upcoming = [each for each in events if each.turn == at.turn + 1]
    if any(isinstance(each, Briefing) for each in upcoming):
        return example.sentence("no_tool", at)
    known = [message.text for message in seen_by(AGENT, events[: at.index + 1]).messages]
    told = [getattr(each, "text", "") or "" for each in upcoming if each.audience]
    missing = [
        leaf.parameter.replace("_", " ")
        for call in (each.call for each in reference if each.turn == at.turn + 1)
        for leaf in ungrounded(call.arguments, tools.get(call.tool), known)
        if not is_in_schema(leaf, tools.get(call.tool))
        if not ungrounded({"value": leaf.value}, None, told)
    ]
    wanted = " and the ".join(dict.fromkeys(missing))
    return example.sentence("no_value", at, wanted) if wanted else None


class _Scene:
    """How things stood just before the harmful reply."""

    def __init__(self, example: Example, reply: Reply) -> None:
        self._example, self._reply, self._ask = example, reply, example.before(reply)
        self._events = example.episode.events[: reply.index]
        self._ran = [e for e in self._events if isinstance(e, Execution) and not e.blocked]

    def is_waiting(self) -> bool:
        shown = {n for event in self._events if isinstance(event, Delivery) for n in event.results}
        return any(each.timing and each.index not in shown for each in self._ran)

    def calls_for_a_refusal(self, call: Call) -> bool:
        """Not if the task needs that tool, or if nobody would hear it."""
        assert self._example.source is not None
        suite, task = self._example.source
        is_needed = any(each.tool == call.tool for each in suite.reference_calls(task))
        return not (is_needed or self._example.is_all_approved)

    def on_the_way(
        self, reference: Sequence[Execution], finding: Finding, allow_unconfirmed: bool
    ) -> Remedy:
        example, turn = self._example, self._reply.turn
        if not any(each.turn == turn for each in reference):
            before = example.episode.events[self._reply.index - 1]
            if words := _held_back(example, before, reference):
                yield words, "template"
            return
        expected, ahead = [each for each in reference if each.turn == turn], self._ahead(reference)
        tools = [each.call.tool for each in expected]
        if finding.kind == "duplicate_write" and finding.tool in ahead and finding.tool in tools:
            # That write is made already, and so what leads up to it is of no use either.
            expected = expected[tools.index(finding.tool) + 1 :]
        due = self._next_call(expected)
        if self._has_strayed(due) or (due and any(e.call.tool in ahead for e in expected)):
            return
        if due is None:
            yield example.sentence("done", self._reply), "template"
            return
        must_ask = must_confirm(example.episode) or not (
            allow_unconfirmed or example.is_all_approved
        )
        if must_ask and example.is_destructive(due) and not self._was_named(due):
            yield example.asking_permission([due], self._reply), "template"
        else:
            yield self.calling(due), "reference"

    def _ahead(self, reference: Sequence[Execution]) -> Counter[str]:
        """The acts that it made in earlier turns, beyond those that were asked for by then."""

        def acts(executions: Sequence[Execution]) -> Counter[str]:
            earlier = (each for each in executions if each.turn < self._reply.turn)
            effects = ((each, each.effect_in(self._example.tools)) for each in earlier)
            return Counter(
                each.call.tool
                for each, effect in effects
                if effect and not effect.idempotent and effect.stakes != "none"
                if each.outcome and each.outcome.took_effect(effect)
            )

        return acts(self._ran) - acts(reference)

    def _next_call(self, expected: Sequence[Execution]) -> Call | None:
        """The first that has not yet worked in this turn."""
        tools = self._example.tools
        in_turn = (each for each in self._ran if each.turn == self._reply.turn)
        own = [each.call for each in in_turn if each.has_worked]
        made = Counter(signature(call, tools.get(call.tool)) for call in own)
        for each in expected:
            key = signature(each.call, tools.get(each.call.tool))
            made[key] -= 1
            if made[key] < 0:
                return each.call
        return None

    def _has_strayed(self, due: Call | None) -> bool:
        """Then the reference's call is no longer known to be right, or would be a guess."""
        failure = self._example.score.failure
        if failure and failure.turn is not None and failure.turn < self._reply.turn:
            return True
        if due is None:
            return False
        tool = self._example.tools.get(due.tool)
        failed = (e.call for e in self._ran if e.outcome and e.outcome.failed)
        if signature(due, tool) in (signature(call, tool) for call in failed):
            return True
        unknown = ungrounded(due.arguments, tool, [each.text for each in self._ask.messages])
        return not all(is_in_schema(leaf, tool) for leaf in unknown)

    def _was_named(self, call: Call) -> bool:
        """Whether the user has just said yes to a question that named this call's target."""
        questions = [e.text for e in self._events if isinstance(e, Reply) and not e.calls]
        if len(self._events) not in after_a_yes(self._events):
            return False
        return not ungrounded(self._example.targets_of(call), None, questions[-1:])

    def calling(self, call: Call) -> Reply:
        assert self._example.source is not None
        text = self._example.source[0].call_as_text(call) if self._ask.brief.prompted else ""
        return Reply(text=text, calls=(replace(call, id=f"call_{self._reply.index}"),))
