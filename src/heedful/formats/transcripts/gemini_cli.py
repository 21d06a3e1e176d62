"""Gemini CLI's saved chats: one object, or since JSON Lines a header, messages and updates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.formats import Sample
from heedful.formats.logs.blocks import call_in, said_in
from heedful.formats.logs.conversations import LogMessage, is_long, sub_agent, unread
from heedful.formats.logs.values import Fields, first_of, objects, seconds, text_of, words_of
from heedful.formats.transcripts import TranscriptFile, TranscriptFormat
from heedful.text.speakers import is_a_hooks_reason, is_injected
from heedful.trace.events import AGENT, Usage, token_count

_NOTES = ("info", "error", "warning")
_ATTACHED = "--- Content from referenced files ---"
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,9})$", re.MULTILINE)
_SIGNAL = re.compile(r"^Signal: ([1-9]\d?)$", re.MULTILINE)
_DENIED = re.compile(r"User (denied|did not allow)|denied by policy|execution (blocked|denied)")


class GeminiCli(TranscriptFormat):
    name, client = "Gemini CLI transcripts", "Gemini CLI"

    def matches(self, sample: Sample) -> bool:
        return {"sessionId", "projectHash"} <= sample.fields.keys()

    def new_session(self, path: Path) -> TranscriptFile:
        return _Session(path)


@dataclass
class _Session(TranscriptFile):
    _messages: dict[object, Fields] = field(default_factory=dict)
    """A message is written again each time that it grows."""

    def add(self, fields: dict[str, Any]) -> bool:
        """What a rewind takes out of the chat has happened all the same, and stays."""
        if "projectHash" in fields:
            self.id = str(fields["sessionId"])
            self.is_a_sub_agents = fields.get("kind") == "subagent"
        listed = objects(fields.get("messages") or field_at(fields, "$set", "messages"))
        messages = [fields] if "type" in fields else listed
        for each in messages:
            list(self._steps(each))  # so that a damaged one is reported with its line
            id = each.get("id") or len(self._messages)
            # A checkpoint of the history leaves out what the first record said of the calls.
            self._messages[id] = {
                **self._messages.get(id, {}),
                **{n: v for n, v in each.items() if v},
            }
        return any(each.get("type") not in _NOTES for each in messages)

    def finish(self) -> None:
        seen = set()
        for message in self._messages.values():
            if isinstance(message.get("model"), str):
                self.models[message["model"]] += 1
            for said in self._steps(message):
                calls = tuple(
                    c for c in said.calls if (c.id, c.tool) not in seen or not is_long(c.id)
                )
                seen |= {(call.id, call.tool) for call in calls}
                if calls or not said.calls:
                    self.steps.append(replace(said, calls=calls))
        # A sub-agent's file lies in a folder that has its parent's id for a name.
        parent = self.path.parent.name if self.is_a_sub_agents else self.id
        self.leads = {parent} if is_long(parent) else set()

    def _steps(self, message: Fields) -> Iterator[LogMessage]:
        kind, content = message.get("type"), message.get("content")
        seat = sub_agent(self.id[-8:]) if self.is_a_sub_agents else AGENT
        time = seconds(message.get("timestamp"))
        parts = content if isinstance(content, list) else [content]
        inner = [replace(each, time=time, seat=seat) for b in objects(parts) for each in said_in(b)]
        if kind == "gemini" or message.get("toolCalls"):
            listed = objects(message.get("toolCalls"))
            calls = tuple(map(call_in, listed)) or tuple(c for each in inner for c in each.calls)
            usage = _usage(message.get("tokens"))
            yield LogMessage("assistant", words_of(parts), calls, usage=usage, time=time, seat=seat)
            yield from (replace(said, seat=seat) for each in listed if (said := _result(each)))
        elif kind == "user":
            yield from inner
            if text := words_of(parts).partition(_ATTACHED)[0].strip():
                shown = words_of(message.get("displayContent") or []).strip()
                is_typed = seat == AGENT and not (
                    is_injected(text) or is_a_hooks_reason(text, shown)
                )
                yield LogMessage("user" if is_typed else "client", text, time=time, seat=seat)
        elif kind not in _NOTES:
            yield unread(f"a message of the type {kind!r}")


def _usage(tokens: Any) -> Usage | None:
    given, written, thought = (
        token_count(field_at(tokens, n)) for n in ("input", "output", "thoughts")
    )
    return None if given is None else Usage(given, (written or 0) + (thought or 0))


def _result(call: Fields) -> LogMessage | None:
    status, result = call.get("status"), call.get("result")
    if status not in ("success", "error", "cancelled"):
        return None
    parts = objects(result if isinstance(result, list) else [result])
    response = next(
        filter(None, (field_at(p, "functionResponse", "response") for p in parts)), None
    )
    text = text_of(first_of(response, "error", "output") or response if response else result)
    codes = _EXIT_CODE.findall(text) if call.get("name") == "run_shell_command" else []
    code = int(codes[-1]) if codes else None
    if code is None and call.get("name") == "run_shell_command" and (found := _SIGNAL.search(text)):
        code = 128 + int(found[1])
    said = LogMessage(
        "tool",
        text,
        answers=str(call.get("id") or ""),
        is_error=status == "error" or bool(code),
        exit_code=code,
        time=seconds(call.get("timestamp")),
    )
    if status != "success" and code is None and _DENIED.search(text[:300]):
        return replace(said, status="denied")
    # A call may be cancelled while it runs.
    return replace(said, status="unknown") if status == "cancelled" else said
