"""mini-swe-agent's trajectories."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.files.json_records import Damage
from heedful.formats import Format, Sample
from heedful.formats.logs.conversations import LoggedConversation, LogMessage, unread
from heedful.formats.logs.episodes import drafts_of
from heedful.formats.logs.messages import messages_in
from heedful.formats.logs.values import Fields, as_verdict, objects, seconds, text_of, usage_in
from heedful.formats.transcripts import damaged, documents
from heedful.trace.calls import Call, bounded_call
from heedful.trace.drafts import MALFORMED, Read, cause_of
from heedful.trace.manifest import Intake

_FENCE = re.compile(r"```bash\s*\n")
_RETURN_CODE = re.compile(r'<returncode>(-?\d{1,9})|"returncode": (-?\d{1,9})')
_REFUSED = re.compile(r"Commands? not executed")
_SUBMIT, _PADDING = "FINAL_OUTPUT", "action was not executed"
_TYPED = re.compile(r"The user added a new task|Interrupted by user")


class MiniSweAgent(Format):
    name = "mini-swe-agent trajectories"

    def matches(self, sample: Sample) -> bool:
        is_named = str(sample.fields.get("trajectory_format")).startswith("mini-swe-agent")
        return is_named or bool(field_at(sample.fields, "info", "mini_version"))

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        intake = Intake(self.name, len(paths))
        return drafts_of(_conversations(paths, intake), intake)


def _conversations(paths: Sequence[Path], intake: Intake) -> Iterator[LoggedConversation | Damage]:
    for item in documents(paths, intake):
        if isinstance(item, Damage):
            yield item
            continue
        path, line, fields = item
        try:
            config = field_at(fields, "info", "config")
            folder = field_at(config, "environment", "cwd") or None
            model = field_at(config, "model", "model_name")
            # Version 2 records the commands that it took from a reply.
            has_fences = not any(field_at(each, "extra", "actions") for each in fields["messages"])
            yield LoggedConversation(
                str(fields.get("instance_id") or path.name.partition(".")[0]),
                path,
                line,
                steps=list(_steps(fields["messages"], folder and str(folder), has_fences)),
                model=model and str(model),
                context={"cwd": folder} if folder else {},
                client="mini-swe-agent",
                passed=as_verdict(field_at(fields, "info", "resolved")),
            )
            intake.records += len(fields["messages"])
        except MALFORMED as error:
            yield damaged(Damage(str(path), line, cause_of(error)), intake)


def _steps(messages: list[Fields], folder: str | None, has_fences: bool) -> Iterator[LogMessage]:
    waiting: list[Call] = []
    has_replied = False
    for place, message in enumerate(messages):
        role, extra = message.get("role"), message.get("extra") or {}
        time = seconds(extra.get("timestamp") or message.get("timestamp"))
        text = text_of(message.get("content") or message.get("output"))
        if role == "assistant" or message.get("object") == "response":
            reply = _reply(message, has_fences)
            usage = usage_in(field_at(extra, "response", "usage") or message.get("usage"))
            yield replace(reply, usage=usage, time=time, folder=folder)
            waiting, has_replied = list(reply.calls), True
        elif role == "system":
            yield LogMessage("system", text)
        elif not has_replied or _TYPED.match(text) or _REFUSED.match(text):
            if _REFUSED.match(text):
                yield from (
                    LogMessage("tool", text, answers=e.id, status="denied") for e in waiting
                )
            yield LogMessage("user", text, time=time)
            waiting = []
        elif role == "exit":
            if extra.get("exit_status") == "Submitted":
                submits = (each for each in waiting if _SUBMIT in str(each.arguments))
                yield from (LogMessage("tool", text, answers=e.id, is_error=False) for e in submits)
        elif extra.get("exception_info") == _PADDING:
            # It stands in for any call from the one that ended the step. What follows says why.
            ending = next(
                (each for each in messages[place:] if "role" in each and each["role"] != "tool"), {}
            )
            if (
                waiting
                and ending.get("role") != "exit"
                and not _REFUSED.match(text_of(ending.get("content")))
            ):
                yield LogMessage("tool", text, answers=waiting.pop(0).id, status="cancelled")
        elif waiting:
            waiting.pop(0)
            yield replace(_result(message, text), time=time)
        elif _RETURN_CODE.match(text):
            yield unread("a result whose command was not found in the reply")
        else:
            yield LogMessage("client", text, time=time)


def _reply(message: Fields, has_fences: bool) -> LogMessage:
    parts = [each for each in messages_in(dict(message), "assistant") if each.role == "assistant"]
    text = "\n".join(each.text for each in parts)
    calls: Sequence[Call] = [call for each in parts for call in each.calls]
    if not calls:
        commands = [each.get("command") for each in objects(field_at(message, "extra", "actions"))]
        if has_fences:
            fenced = [part.partition("\n```") for part in _FENCE.split(text)[1:]]
            commands = [command.strip() for command, end, _ in fenced if end]
            # The agent runs nothing from a reply that has no command, or several.
            commands = commands if len(commands) == 1 else []
        calls = [bounded_call("bash", {"command": each}) for each in commands]
    return LogMessage("assistant", text, tuple(calls))


def _result(message: Fields, text: str) -> LogMessage:
    code = field_at(message, "extra", "returncode")
    if not isinstance(code, int) and (found := _RETURN_CODE.search(text[:1000])):
        code = int(found[1] or found[2])
    return LogMessage(
        "tool",
        text,
        answers=str(message.get("tool_call_id") or message.get("call_id") or ""),
        is_error=code not in (None, 0, "0"),
        exit_code=code if isinstance(code, int) else None,
    )
