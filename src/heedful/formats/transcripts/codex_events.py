"""What Codex reports as it works: the stream of `codex exec --json`, and its OTLP log events.

Each event is turned into the record that a rollout file has for it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heedful.files.json_records import Damage
from heedful.formats import Format, Sample
from heedful.formats.logs.conversations import EMPTY, LoggedConversation, unread
from heedful.formats.logs.episodes import drafts_of
from heedful.formats.logs.spans import log_events_in
from heedful.formats.logs.values import Fields, seconds
from heedful.formats.transcripts import TranscriptFile, TranscriptFormat, damaged, documents, merged
from heedful.formats.transcripts.codex import Codex, Rollout
from heedful.trace.drafts import MALFORMED, Read, cause_of
from heedful.trace.manifest import Intake

_STREAMED = ("thread.started", "turn.started", "item.started", "item.completed")
_WITHOUT_A_CALL = ("reasoning", "todo_list", "error", "web_search")


class CodexStream(TranscriptFormat):
    name, client = "the output of `codex exec --json`", Codex.client

    def matches(self, sample: Sample) -> bool:
        return sample.fields.get("type") in _STREAMED

    def new_session(self, path: Path) -> TranscriptFile:
        return _Stream(path)


@dataclass
class _Stream(Rollout):
    def add(self, fields: dict[str, Any]) -> bool:
        if fields["type"] == "thread.started":
            self.id = self.id or str(fields["thread_id"])
            self._ids.add(self.id)
        if fields["type"] not in ("item.started", "item.completed"):
            return False
        item = fields["item"]
        if item["type"] == "agent_message":
            return super().add(_message("assistant", item["text"]))
        if item["type"] in _WITHOUT_A_CALL:
            return False
        # Its ids are counted anew in each run.
        if not self.add_item(item | {"id": f"{self.id}.{item['id']}"}, None):
            self.steps.append(unread(f"an item of the type {item['type']!r}"))
        return True


class CodexLogEvents(Format):
    name = "Codex's OpenTelemetry log events"

    def matches(self, sample: Sample) -> bool:
        try:
            return any(map(_is_from_codex, log_events_in(sample.fields)))
        except MALFORMED:
            return False

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        intake = Intake(self.name, len(paths))
        return drafts_of(_conversations(paths, intake), intake)


def _is_from_codex(event: Fields) -> bool:
    return str(event.get("event.name")).startswith("codex.")


def _conversations(paths: Sequence[Path], intake: Intake) -> Iterator[LoggedConversation | Damage]:
    events: dict[str, list[tuple[Path, float | None, list[dict[str, Any]]]]] = {}
    for item in documents(paths, intake):
        if isinstance(item, Damage):
            yield item
            continue
        path, line, fields = item
        try:
            for event in log_events_in(fields):
                records = list(_records_of(event)) if _is_from_codex(event) else []
                intake.records += 1
                intake.leave_out(EMPTY, not records)
                if records:
                    timed = (path, seconds(event["time"]), records)
                    events.setdefault(str(event["conversation.id"]), []).append(timed)
        except MALFORMED as error:
            yield damaged(Damage(str(path), line, cause_of(error)), intake)
    for id, own in events.items():
        rollout = Rollout(own[0][0], id)
        for _, time, records in sorted(own, key=lambda each: each[1] or 0):
            for record in records:
                rollout.add(record | {"timestamp": time})
        rollout.finish()
        if rollout.steps:
            yield merged([rollout], None, intake, Codex.client)


def _records_of(event: Fields) -> Iterator[dict[str, Any]]:
    name = event["event.name"]
    if name == "codex.conversation_starts":
        settings = {
            each: str(event[each]) for each in ("model", "approval_policy") if each in event
        }
        yield {"type": "turn_context", "payload": settings}
    elif name == "codex.user_prompt" and event.get("prompt") not in (None, "[REDACTED]"):
        yield _message("user", str(event["prompt"]))
    # The calls in a script have events of their own.
    elif name == "codex.tool_result" and event["tool_name"] != "exec":
        id, sent = str(event["call_id"]), str(event.get("arguments"))
        call = {"type": "function_call", "arguments": sent}
        if not sent.startswith("{"):
            call = {"type": "custom_tool_call", "input": sent}
        call |= {"name": str(event["tool_name"]), "namespace": str(event.get("tool_namespace"))}
        result = {"type": "function_call_output", "output": event.get("output") or ""}
        if str(event.get("success")).lower() == "false":
            result["status"] = "failed"
        yield from (
            {"type": "response_item", "payload": e | {"call_id": id}} for e in (call, result)
        )


def _message(role: str, text: str) -> dict[str, Any]:
    return {
        "type": "response_item",
        "payload": {"type": "message", "role": role, "content": [text]},
    }
