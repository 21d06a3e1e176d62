"""Logged conversations as episodes, with an account of what they hold."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from heedful.files import limits
from heedful.files.json_records import Damage, Notice
from heedful.formats.logs.conversations import (
    LoggedConversation,
    LogMessage,
    ToolRun,
)
from heedful.formats.logs.pairing import PairedCall, Pairing
from heedful.formats.logs.values import added, text_of
from heedful.guard.commands import coding_tool
from heedful.shell.coding_tools import TRANSCRIPT
from heedful.trace.calls import Call, Outcome
from heedful.trace.drafts import MALFORMED, Draft, Read, cause_of
from heedful.trace.events import (
    AGENT,
    CLIENT,
    LOGS,
    LOGS_LACK,
    MISSING_SUB_AGENT,
    USER,
    Briefing,
    Delivery,
    Episode,
    Event,
    Execution,
    Reply,
    Say,
)
from heedful.trace.manifest import Intake
from heedful.trace.phrases import clip, count
from heedful.trace.tools import Brief, Tool
from heedful.worlds.outcomes import is_an_error

_MOST_NAMED = 5


def drafts_of(
    conversations: Iterable[LoggedConversation | Damage | Notice], intake: Intake
) -> Iterator[Read]:
    """The conversations, and last the `intake`, to which their reader adds its records."""
    names: Counter[int] = Counter()
    not_understood: Counter[str] = Counter()
    for each in conversations:
        if not isinstance(each, LoggedConversation):
            yield each
            continue
        try:
            episode = episode_of(each)
        except MALFORMED as error:
            yield Damage(str(each.path), each.line, f"its conversation: {cause_of(error)}")
            continue
        key = hash((episode.model, episode.task, episode.trial))
        names[key] += 1
        if names[key] > 1:
            episode = replace(episode, task=f"{episode.task}#{names[key]}")
        outcomes = [call.outcome for call in episode.executions() if call.outcome]
        intake.conversations += 1
        intake.calls += len(outcomes)
        intake.calls_without_result += sum(outcome.status == "unknown" for outcome in outcomes)
        not_understood.update(episode.unread)
        yield Draft.of(episode)
    intake.not_understood = dict(not_understood.most_common())
    del not_understood[MISSING_SUB_AGENT]  # it is common, and the answer counts it
    if not_understood:
        listed = (f"{what} ({n:,})" for what, n in not_understood.most_common(_MOST_NAMED))
        yield Notice(
            f"In the {intake.format}, {count(not_understood.total(), 'part')} could not be read. "
            "Any calls there were not checked: "
            f"{clip('; '.join(listed), 600)}."
        )
    yield intake


def episode_of(conversation: LoggedConversation) -> Episode:
    """Its model is empty if the log names none."""
    steps = conversation.steps
    messages = [each for each in steps if isinstance(each, LogMessage)]
    asked = sum(len(each.calls) for each in messages)
    limits.check_calls(max(asked, len(steps) // 3), limits.LOG_CALLS)
    pairing = Pairing(steps)
    calls = {made.call.tool: made.call for each in pairing.made.values() for made in each}
    tools = {name: Tool(name) for name in calls} | conversation.tools
    context = conversation.context | {"conversation": conversation.name}
    if conversation.client:
        context[TRANSCRIPT] = conversation.client
        for name, call in calls.items():
            known = coding_tool(call)
            tools[name] = replace(tools[name], effect=known.effect, runs=known.runs)
    system = next((each.text for each in messages if each.role == "system"), None)
    events = _Events(pairing, Briefing(brief=Brief(system, tuple(tools.values())), must_ask=True))
    for place, step in enumerate(steps):
        events.add(place, step)
    unread = [each.text for each in messages if each.role == "unread"]
    return Episode(
        suite=LOGS,
        task=conversation.name,
        trial=conversation.trial,
        model=conversation.model or "",
        source=str(conversation.path),
        usage=conversation.usage,
        context=context,
        lacks=(*LOGS_LACK, "approvals") if any(t.runs for t in tools.values()) else LOGS_LACK,
        passed=conversation.passed,
        unread=(*unread, *["a result whose call is not in the log"] * pairing.strays),
        events=tuple(events.events),
    )


class _Events:
    """A call is placed where its result comes, since the user may have been asked in between."""

    def __init__(self, pairing: Pairing, briefing: Briefing) -> None:
        self.events: list[Event] = [briefing]
        self._pairing, self._turn, self._has_begun = pairing, 0, False

    def add(self, place: int, step: LogMessage | ToolRun) -> None:
        made = self._pairing.made.get(place, ())
        if isinstance(step, ToolRun):
            if made:
                self._record(Reply, step.result.seat, step.result.time, calls=(step.call,))
        elif step.role == "assistant":
            if len(made) == 1 and _is_an_answer(made[0]):
                step, made = replace(step, text=text_of(made[0].call.arguments), calls=()), ()
            self._reply(step, tuple([each.call for each in made]))
        elif step.role in ("user", "client"):
            if step.role == "user":
                self._turn, self._has_begun = self._turn + self._has_begun, True
            seat = USER if step.role == "user" else CLIENT
            self._record(Say, seat, step.time, audience=(step.seat,), text=step.text)
        for each in made:
            if not (each.result or each.run):
                self._execute(each, Outcome("", status="unknown"))
        if answered := self._pairing.answered.get(place):
            self._answer(answered)

    def _record(self, kind: type[Event], seat: str, time: float | None, **fields: Any) -> None:
        index = len(self.events)
        self.events.append(kind(index=index, turn=self._turn, seat=seat, time=time, **fields))

    def _reply(self, said: LogMessage, calls: tuple[Call, ...]) -> None:
        last, seat, usage = self.events[-1], said.seat, said.usage
        if isinstance(last, Reply) and last.seat == seat and calls and not said.text:
            usage = added(last.usage, usage)
            self.events[-1] = replace(last, calls=last.calls + calls, audience=(), usage=usage)
        elif calls or said.text or usage:
            to = (USER,) if seat == AGENT and not said.calls else ()
            self._record(
                Reply, seat, said.time, audience=to, calls=calls, text=said.text, usage=usage
            )

    def _answer(self, made: PairedCall) -> None:
        run, result = made.run, made.result
        # A span that was not given its result may still be followed by a message that has it.
        said = result if run is None or (result and result.text and not run.text) else run
        assert said is not None
        failed = bool((run and run.is_error) or (result and result.is_error))
        if said.is_error is None:
            failed = failed or is_an_error(said.text)
        outcome = Outcome(said.text, failed, status=said.status, exit_code=said.exit_code)
        if said.status and outcome.was_stopped:
            outcome = replace(outcome, failed=True, changes=())
        self._execute(made, outcome)
        last = self.events[-1]
        self._record(Delivery, last.seat, said.time, results=(last.index,), answers=made.call.id)

    def _execute(self, made: PairedCall, outcome: Outcome) -> None:
        call, origin = made.call, made.asked or made.run
        assert origin is not None
        if call.problem and (not outcome.failed or outcome.exit_code is not None):
            # It may have run, with arguments that are too large or too odd for us to hold.
            call = replace(call, problem=None, uncaptured=True)
        self._record(
            Execution,
            origin.seat,
            made.run.time if made.run else origin.time,
            call=call,
            outcome=outcome,
            folder=origin.folder,
            is_unattended=origin.is_unattended,
        )


def _is_an_answer(made: PairedCall) -> bool:
    """Pydantic AI has the model give a structured answer as a call, which no tool receives."""
    return made.call.tool == "final_result" and not (made.result or made.run)
