"""Claude Code's transcripts, and the same messages as its SDK streams them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from sys import intern
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heedful.files.codec import convert, encode, field_at
from heedful.files.json_records import Damage, Record, read_as, within_depth
from heedful.formats import Sample
from heedful.formats.logs.blocks import said_in
from heedful.formats.logs.conversations import (
    NO_TOKENS,
    LogMessage,
    is_long,
    sub_agent,
    unread,
)
from heedful.formats.logs.values import seconds, usage_in, words_of
from heedful.formats.transcripts import TranscriptFile, TranscriptFormat
from heedful.text.speakers import is_injected
from heedful.trace.calls import Call, Status
from heedful.trace.drafts import Read
from heedful.trace.events import AGENT

_OWN_TYPES = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")
_PROGRESS = "agent_progress"
_A_CALL = re.compile(r'"type": ?"tool_use"')
_REMINDER = "<system-reminder>"
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,9})")
_STOPPED: dict[Status, re.Pattern[str]] = {
    "denied": re.compile(
        r"The user doesn't want to|Permission (to use|for this)|Blocked:|PreToolUse:"
        r"|Hook PreToolUse|Claude requested permissions|This command requires approval"
    ),
    "cancelled": re.compile(r"Sibling tool call errored|Cancelled: parallel"),
}
_WORDS_OF_A_REFUSAL = re.compile(r"the user said:\n(.*?)(?:\n\nNote: The user's next|$)", re.DOTALL)
_ANSWER = re.compile(r'"([^"]{1,2000})"="([^"]*)"')


class ClaudeCode(TranscriptFormat):
    name, client = "Claude Code transcripts", "Claude Code"

    def matches(self, sample: Sample) -> bool:
        fields, kind = sample.fields, sample.fields.get("type")
        is_a_message = kind in ("user", "assistant") and field_at(fields, "message", "role") == kind
        is_a_summary = kind == "summary" and "leafUuid" in fields
        return is_a_message or is_a_summary or kind in _OWN_TYPES or "parentUuid" in fields

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        below = (path.with_suffix("") / "subagents" for path in paths)
        beside = [each for folder in below for each in sorted(folder.rglob("*.jsonl"))]
        return super().read(list({each.resolve(): each for each in (*beside, *paths)}.values()))

    def new_session(self, path: Path) -> TranscriptFile:
        home = next((each.parent for each in path.parents if each.name == "subagents"), None)
        lead = (home or path.with_suffix("")).resolve()
        return _Session(path, is_a_sub_agents=home is not None, leads={lead})


_Other = str | list[Any] | float | bool | None
"""What another kind of record may have under the same name."""


class _Message(Struct, gc=False):
    content: str | list[Any] | dict[str, Any] | None = None
    id: str | int | None = None
    model: Any = None
    usage: Any = None


class _Details(Struct, rename="camel", gc=False):
    """Of a tool's result. The rest repeats it, often with whole files, and is not decoded."""

    agent_id: Any = None
    background_task_id: Any = None
    return_code_interpretation: Any = None
    answers: Any = None
    plan: Any = None


class _Inner(Struct, rename="camel", gc=False):
    """A report of progress, or an attachment."""

    type: Any = None
    agent_id: Any = None
    message: "_Line | _Other" = None
    prompt: Any = None


class _Line(Struct, rename="camel", gc=False):
    type: Any = None
    uuid: str | int | None = None
    session_id: Any = None
    streamed_id: Any = msgspec.field(default=None, name="session_id")
    parent_call: Any = msgspec.field(default=None, name="parent_tool_use_id")
    agent_id: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_compact_summary: Any = None
    permission_mode: Any = None
    cwd: Any = None
    timestamp: Any = None
    message: _Message | _Other = None
    tool_use_result: _Details | _Other = None
    data: _Inner | _Other = None
    attachment: _Inner | _Other = None
    holds_a_call: bool = False
    """Set by us, for a type of record that should hold none."""


_PARTS = frozenset([_Line, _Message, _Details, _Inner])


def _plain_values(line: _Line) -> list[Any]:
    values = list(filter(None, msgspec.structs.astuple(line)))
    for value in values:
        if type(value) in _PARTS:
            values += filter(None, msgspec.structs.astuple(value))
    return [each for each in values if type(each) not in _PARTS]


def _record(line: _Line, number: int, text: Callable[[], str]) -> Record:
    is_known = line.type in ("user", "assistant") or getattr(line.data, "type", "") == _PROGRESS
    line.holds_a_call = not is_known and "tool_use" in text() and bool(_A_CALL.search(text()))
    return Record(number, line)


@dataclass
class _Session(TranscriptFile):
    _blocks: dict[str | int, list[Any]] = field(default_factory=dict)
    """Of the lines that had each uuid."""
    _replies: dict[tuple[str, str | int | None], int] = field(default_factory=dict)
    """Each block of a reply has a line of its own. This is the place of each reply's step."""
    _calls: dict[str, tuple[Call, float | None]] = field(default_factory=dict)
    _is_unattended: bool = False
    _request: str = ""
    """The user's latest words."""

    def records(self) -> Iterator[Record | Damage]:
        decoder = msgspec.json.Decoder(_Line)

        def decode(text: str) -> _Line:
            within_depth(_plain_values(line := decoder.decode(text)))
            return line

        return read_as(
            self.path,
            "a line of a transcript",
            lambda text, number: _record(decode(text), number, lambda: text),
            lambda e: _record(convert(e.fields, _Line), e.line, lambda: encode(e.fields).decode()),
        )

    def add(self, line: _Line) -> bool:
        seat = AGENT
        if (id := line.session_id or line.streamed_id) and id != self.id:
            self.id = str(id)
            if is_long(self.id):
                self.leads.add(self.id)
        if line.permission_mode:
            self._is_unattended = line.permission_mode == "bypassPermissions"
        if line.cwd:
            self.context.setdefault("cwd", line.cwd)
        if line.is_sidechain or line.parent_call:
            seat = sub_agent(line.agent_id or line.parent_call)
            self.holds.add(str(line.agent_id))
            self.is_a_sub_agents |= not self.steps
        if isinstance(progress := line.data, _Inner) and progress.type == _PROGRESS:
            self.holds.add(str(progress.agent_id))
            if not isinstance(inner := progress.message, _Line):
                raise KeyError("message")
            line, seat = replace(inner, cwd=inner.cwd or line.cwd), sub_agent(progress.agent_id)
        if isinstance(line.attachment, _Inner) and line.attachment.type == "queued_command":
            line = replace(line, type="user", message=_Message(line.attachment.prompt))
        if line.type in ("user", "assistant"):
            return self._add_message(line, seat)
        if line.holds_a_call:
            self.steps.append(unread(f"a call in a record of the type {line.type!r}"))
        return line.holds_a_call

    def _add_message(self, line: _Line, seat: str) -> bool:
        if not isinstance(message := line.message, _Message):
            raise KeyError("message")
        content = [message.content] if isinstance(message.content, dict) else message.content or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if line.uuid:
            if blocks in (earlier := self._blocks.setdefault(line.uuid, [])):
                return False
            earlier.append(blocks)
        time, folder = seconds(line.timestamp), line.cwd and intern(str(line.cwd))
        base = LogMessage(
            "client", time=time, folder=folder, seat=seat, is_unattended=self._is_unattended
        )
        inner = [each for block in blocks if type(block) is dict for each in said_in(block)]
        if line.type == "assistant":
            self._add_reply(message, base, words_of(blocks).strip(), inner)
        for each in inner:
            if each.role == "tool":
                self.steps += self._result(replace(each, time=time, seat=seat), line)
            elif not each.calls:
                self.steps.append(each)
        if line.type == "user":
            is_typed = seat == AGENT and not (line.is_meta or line.is_compact_summary)
            for block in blocks:
                if text := words_of([block]):
                    self._add_text(replace(base, text=text), is_typed=is_typed)
        return True

    def _add_reply(
        self, message: _Message, base: LogMessage, text: str, inner: list[LogMessage]
    ) -> None:
        calls: tuple[Call, ...] = ()
        for call in [call for each in inner for call in each.calls]:
            if not is_long(call.id) or self._calls.get(call.id) != (call, base.time):
                self._calls[call.id] = call, base.time
                calls += (call,)
            if is_long(call.id) and base.time:
                self.leads.add((call.id, call.tool, base.time, message.id, self._request))
        if (
            isinstance(model := message.model, str)
            and model != "<synthetic>"
            and base.seat == AGENT
        ):
            self.models[model] += 1
        usage, key = usage_in(message.usage), (base.seat, message.id)
        if message.id is None or key not in self._replies:
            self._replies[key] = len(self.steps)
            self.steps.append(replace(base, role="assistant", text=text, calls=calls, usage=usage))
            return
        first = self.steps[self._replies[key]]
        self.steps[self._replies[key]] = replace(
            first,
            text=f"{first.text}\n{text}" if first.text and text else first.text or text,
            calls=first.calls + calls,
            usage=usage or first.usage,
        )

    def _add_text(self, said: LogMessage, *, is_typed: bool) -> None:
        own, reminder, rest = said.text.partition(_REMINDER)
        if reminder and own.strip():
            self._add_text(replace(said, text=own.strip()), is_typed=is_typed)
            self._add_text(replace(said, text=reminder + rest), is_typed=is_typed)
            return
        injected, closing, after = said.text.rpartition("</system-reminder>")
        if reminder and closing and after.strip():
            self.steps.append(replace(said, text=injected + closing))
            self._add_text(replace(said, text=after.strip()), is_typed=is_typed)
            return
        if is_typed and not is_injected(said.text):
            text = said.text
            if text.lstrip().startswith("<command-"):
                text = " ".join(_COMMAND.findall(text)).strip()
            said = replace(said, role="user", text=text)
            self._request = text
            self._replies.clear()
        self.steps.append(said)

    def _result(self, said: LogMessage, line: _Line) -> Iterator[LogMessage]:
        """With the user's words, where the result carries them."""
        details = line.tool_use_result if isinstance(line.tool_use_result, _Details) else _Details()
        call = self._calls[said.answers][0] if said.answers in self._calls else Call("")
        if details.agent_id:
            self.started.add(str(details.agent_id))
        text = said.text.removeprefix("<tool_use_error>").lstrip()
        if said.is_error:
            status = next((name for name, start in _STOPPED.items() if start.match(text)), None)
            code = _EXIT_CODE.match(text)
            yield replace(said, status=status, exit_code=int(code[1]) if code else None)
            if status and (words := _WORDS_OF_A_REFUSAL.search(text)):
                yield LogMessage("user", words[1].strip(), time=said.time)
            return
        has_exited = call.tool == "Bash" and not details.background_task_id
        is_zero = has_exited and not details.return_code_interpretation
        yield replace(said, is_error=False, exit_code=0 if is_zero else None)
        exchanges: list[tuple[Any, Any]] = []
        if call.tool == "AskUserQuestion":
            answers = details.answers
            exchanges = (
                list(answers.items()) if isinstance(answers, dict) else _ANSWER.findall(text)
            )
        elif call.tool == "ExitPlanMode" and text.startswith("User has approved"):
            plan = call.arguments.get("plan") or details.plan or ""
            exchanges = [(plan, text.partition(".")[0] + ".")]
        for question, answer in exchanges:
            yield LogMessage("assistant", str(question), usage=NO_TOKENS, time=said.time)
            yield LogMessage("user", str(answer), time=said.time)
