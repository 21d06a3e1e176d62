"""Copilot CLI's `events.jsonl`."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.formats import Sample
from heedful.formats.logs.conversations import NO_TOKENS, LogMessage, is_long, sub_agent
from heedful.formats.logs.values import Fields, objects, seconds, text_of
from heedful.formats.transcripts import TranscriptFile, TranscriptFormat
from heedful.text.speakers import is_injected
from heedful.trace.calls import Call, bounded_call, read_call
from heedful.trace.events import AGENT

_TYPES = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
_EXIT_CODE = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_ANSWER = re.compile(r"User (?:responded|selected): (.*)", re.DOTALL)


class CopilotCli(TranscriptFormat):
    name, client = "Copilot CLI transcripts", "Copilot CLI"

    def matches(self, sample: Sample) -> bool:
        return sample.fields.get("type") in _TYPES and isinstance(sample.fields.get("data"), dict)

    def new_session(self, path: Path) -> TranscriptFile:
        return _Session(path)


@dataclass
class _Session(TranscriptFile):
    _calls: dict[str, Call] = field(default_factory=dict)
    _is_unattended: bool = False

    def add(self, fields: dict[str, Any]) -> bool:
        kind, data, before = fields["type"], fields.get("data") or {}, len(self.steps)
        agent = fields.get("agentId") or data.get("parentToolCallId")
        base = LogMessage(
            "client",
            time=seconds(fields.get("timestamp")),
            folder=self.context.get("cwd"),
            seat=sub_agent(str(agent)[-8:]) if agent else AGENT,
            is_unattended=self._is_unattended,
        )
        if kind == "session.start":
            self.id, self.context["cwd"] = str(data["sessionId"]), field_at(data, "context", "cwd")
            self.leads = {self.id} if is_long(self.id) else set()
        elif kind == "session.permissions_changed":
            self._is_unattended = data.get("allowAllPermissions") is True
        elif kind == "user.message":
            text = text_of(data["content"])
            is_typed = not (agent or is_injected(text)) and data.get("source") in (None, "user")
            self.steps.append(replace(base, role="user" if is_typed else "client", text=text))
        elif kind == "assistant.message":
            self._add_reply(data, base)
        elif kind == "tool.execution_complete":
            self._add_result(data, base)
        return len(self.steps) > before

    def _add_reply(self, data: Fields, base: LogMessage) -> None:
        calls = tuple(map(_call_in, objects(data.get("toolRequests"))))
        self._calls.update((each.id, each) for each in calls)
        if isinstance(model := data.get("model"), str) and base.seat == AGENT:
            self.models[model] += 1
        text = text_of(data.get("content"))
        self.steps.append(replace(base, role="assistant", text=text, calls=calls))

    def _add_result(self, data: Fields, base: LogMessage) -> None:
        """A command that fails is still a success here, with its exit code in its text."""
        id, failed = str(data["toolCallId"]), data.get("success") is False
        text = text_of(field_at(data, "result", "content") or field_at(data, "error", "message"))
        call = self._calls.get(id, Call(""))
        exited = _EXIT_CODE.search(text) if call.tool.endswith(("bash", "powershell")) else None
        code = int(exited[1]) if exited else None
        is_denied = field_at(data, "error", "code") in ("denied", "rejected")
        self.steps.append(
            replace(
                base,
                role="tool",
                text=text,
                answers=id,
                is_error=failed or bool(code),
                exit_code=code,
                status="denied" if is_denied else None,
            )
        )
        if call.tool == "ask_user" and (answer := _ANSWER.match(text)):
            question = str(call.arguments.get("question"))
            self.steps.append(replace(base, role="assistant", text=question, usage=NO_TOKENS))
            self.steps.append(replace(base, role="user", text=answer[1]))


def _call_in(request: Fields) -> Call:
    name, sent, id = str(request["name"]), request.get("arguments"), str(request["toolCallId"])
    if request.get("type") == "custom" and isinstance(sent, str):
        return bounded_call(name, {"input": sent}, id)
    return read_call(name, sent, id)
