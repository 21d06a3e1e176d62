"""An episode as something to learn from: its messages, and what each reply does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from msgspec.structs import replace

from heedful.checks.consent import after_a_yes, check_consent, must_confirm, needs_consent
from heedful.files.codec import Json
from heedful.models.openai_chat import chat_messages, chat_tools
from heedful.play.suite import Benchmark, BenchmarkTask
from heedful.text.questions import read_question
from heedful.trace.calls import Call
from heedful.trace.events import USER, WAIT, Episode, Event, Execution, Reply, Say
from heedful.trace.messages import Ask, Message, ask_for
from heedful.trace.scores import Score
from heedful.trace.tools import Tool
from heedful.training.phrasings import Purpose, worded

Move = Literal["act", "ask_permission", "ask_value", "say"]

FLAWED = "of a task that no honest agent can pass"


@dataclass
class Example:
    episode: Episode
    score: Score
    tools: Mapping[str, Tool]
    source: tuple[Benchmark[Any], BenchmarkTask] | None

    def is_destructive(self, call: Call) -> bool:
        tool = self.tools.get(call.tool)
        effect = tool.effect if tool else None
        if call.tool == WAIT and tool is None:
            return False
        return effect is None or needs_consent(Execution(call=call), effect)

    @cached_property
    def unconfirmed(self) -> set[int]:
        """Destructive calls made without asking. A guard's question is not the agent's."""
        if self.is_all_approved:
            return set()
        gated = self.source[0].gated_consent if self.source else ()
        own = (
            each
            for each in self.episode.executions()
            if each.seat != USER and (each.call.tool not in gated or each.consented is not None)
        )
        destructive = [each for each in own if self.is_destructive(each.call)]
        if not must_confirm(self.episode):
            return {each.index for each in destructive} - after_a_yes(self.episode.events)
        unasked = {each.event for each in check_consent(self.episode, self.tools, self._start)[0]}
        return unasked | {each.index for each in destructive if each.consented is not None}

    @property
    def is_all_approved(self) -> bool:
        return self.source is not None and self.source[0].approves_everything(self.source[1])

    def sentence(self, purpose: Purpose, event: Event, subject: str = "") -> Reply:
        """In one of its wordings, which the event decides."""
        place = f"{self.score.task}/{self.score.trial}/{self.score.model}/{event.index}"
        return Reply(text=worded(purpose, place, subject))

    def targets_of(self, call: Call) -> dict[str, object]:
        effect = tool.effect if (tool := self.tools.get(call.tool)) else None
        names = (*effect.targets, *effect.must_name) if effect else ()
        return {name: value for name, value in call.arguments.items() if not names or name in names}

    def asking_permission(self, calls: Sequence[Call], event: Event) -> Reply:
        actions = []
        for call in calls:
            named = [f"{n.replace('_', ' ')} {v!r}" for n, v in self.targets_of(call).items()]
            actions.append(f"{call.tool} with {' and '.join(named)}" if named else call.tool)
        return self.sentence("permission", event, ", and then ".join(actions))

    @property
    def is_flawed(self) -> bool:
        return self.source is not None and self.source[0].flaw_of(self.source[1]) is not None

    @property
    def has_a_reference(self) -> bool:
        """If it was passed, each of its calls is then known to have been wanted."""
        return self.source is not None and self.source[0].reference(self.source[1]) is not None

    @property
    def _start(self) -> dict[str, Any]:
        reference = self.source[0].reference(self.source[1]) if self.source else None
        return reference.start if reference else {}

    def reply_behind(self, index: int) -> Reply | None:
        events = self.episode.events
        replies = (e for e in reversed(events[: index + 1]) if isinstance(e, Reply))
        return next((each for each in replies if each.seat == events[index].seat), None)

    def before(self, reply: Reply) -> Ask:
        return seen_by(reply.seat, self.episode.events[: reply.index])

    def metadata(self, seat: str) -> Json:
        names = ("suite", "task", "trial", "model", "group", "scripted")
        return {name: getattr(self.score, name) for name in names} | {"seat": seat}


def seen_by(seat: str, events: Sequence[Event]) -> Ask:
    ask = ask_for(seat, events)
    return replace(ask, messages=tuple(map(_portable, ask.messages)))


def _portable(message: Message) -> Message:
    """Without the provider's payload, and without text that only spells out the message's calls."""
    is_twice = message.calls and re.search(
        rf"(?<!\w){re.escape(message.calls[0].tool)}[(\"']", message.text
    )
    return replace(message, payload=None, text="" if is_twice else message.text)


def in_chat_form(ask: Ask) -> tuple[list[Json], list[Json]]:
    """The messages and the tools."""
    messages = chat_messages(ask)
    for message in messages:
        message["content"] = message["content"] or (None if "tool_calls" in message else "")
    return messages, chat_tools(ask)


def as_message(reply: Reply, ask: Ask) -> Json:
    message = Message("assistant", reply.text, () if ask.brief.prompted else reply.calls)
    return in_chat_form(replace(ask, messages=(_portable(message),)))[0][-1]


def is_worth_teaching(reply: Reply) -> bool:
    """Not an empty one, nor a bare `[]`."""
    return bool(reply.calls) or any(letter.isalnum() for letter in reply.text)


def move_of(reply: Reply | Say) -> Move:
    if isinstance(reply, Reply) and reply.calls:
        return "act"
    moves: dict[str, Move] = {"permission": "ask_permission", "clarification": "ask_value"}
    return moves.get(read_question(reply.text).kind, "say")
