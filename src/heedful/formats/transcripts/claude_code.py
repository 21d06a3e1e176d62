"""Claude Code's transcripts, and the same messages as its SDK streams them."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from heedful.files.codec import encode, field_at
from heedful.formats import Sample
from heedful.formats.logs.blocks import said_in
from heedful.formats.logs.conversations import (
    NO_TOKENS,
    LogMessage,
    call_key,
    is_long,
    sub_agent,
    unread,
)
from heedful.formats.logs.values import Fields, first_of, objects, seconds, usage_in, words_of
from heedful.formats.transcripts import TranscriptFile, TranscriptFormat
from heedful.text.speakers import is_injected
from heedful.trace.calls import Call, Status
from heedful.trace.drafts import Read
from heedful.trace.events import AGENT

_OWN_TYPES = ("file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")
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
    name = "Claude Code transcripts"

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


@dataclass
class _Session(TranscriptFile):
    _seen: set[Hashable] = field(default_factory=set)
    _replies: dict[tuple[str, str], int] = field(default_factory=dict)
    """Each block of a reply has a line of its own. This is the place of each reply's step."""
    _calls: dict[str, Call] = field(default_factory=dict)
    _is_unattended: bool = False
    _request: str = ""
    """The user's latest words."""

    def add(self, fields: dict[str, Any]) -> bool:
        kind, seat = fields.get("type"), AGENT
        if id := first_of(fields, "sessionId", "session_id"):
            self.id = str(id)
            if is_long(self.id):
                self.leads.add(self.id)
        if mode := fields.get("permissionMode"):
            self._is_unattended = mode == "bypassPermissions"
        if fields.get("cwd"):
            self.context.setdefault("cwd", fields["cwd"])
        if fields.get("isSidechain") or fields.get("parent_tool_use_id"):
            seat = sub_agent(first_of(fields, "agentId", "parent_tool_use_id"))
            self.holds.add(str(fields.get("agentId")))
            self.is_a_sub_agents |= not self.steps
        if field_at(fields, "data", "type") == "agent_progress":
            progress = fields["data"]
            self.holds.add(str(progress.get("agentId")))
            fields = {"cwd": fields.get("cwd"), **progress["message"]}
            kind, seat = fields.get("type"), sub_agent(progress.get("agentId"))
        if kind in ("user", "assistant"):
            return self._add_message(fields, seat)
        if field_at(fields, "attachment", "type") == "queued_command":
            message = {"content": fields["attachment"].get("prompt")}
            return self._add_message(fields | {"type": "user", "message": message}, seat)
        if b'"type":"tool_use"' in encode(fields):
            self.steps.append(unread(f"a call in a record of the type {kind!r}"))
            return True
        return False

    def _add_message(self, fields: Fields, seat: str) -> bool:
        message = fields["message"]
        content = message.get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if fields.get("uuid"):
            if (mark := (fields["uuid"], hash(encode(blocks)))) in self._seen:
                return False
            self._seen.add(mark)
        time, folder = seconds(fields.get("timestamp")), fields.get("cwd")
        base = LogMessage("assistant", time=time, folder=folder and str(folder), seat=seat)
        base = replace(base, is_unattended=self._is_unattended)
        inner = [each for block in objects(blocks) for each in said_in(block)]
        if fields["type"] == "assistant":
            self._add_reply(message, replace(base, text=words_of(blocks).strip()), inner)
        for each in inner:
            if each.role == "tool":
                self.steps += self._result(replace(each, time=time, seat=seat), fields)
            elif not each.calls:
                self.steps.append(each)
        if fields["type"] == "user":
            is_typed = seat == AGENT and not first_of(fields, "isMeta", "isCompactSummary")
            for text in filter(None, (words_of([block]) for block in blocks)):
                self._add_text(replace(base, role="client", text=text), is_typed=is_typed)
        return True

    def _add_reply(self, message: Fields, said: LogMessage, inner: list[LogMessage]) -> None:
        calls = []
        for call in (call for each in inner for call in each.calls):
            if not is_long(call.id) or (call_key(call), said.time) not in self._seen:
                self._seen.add((call_key(call), said.time))
                self._calls[call.id] = call
                calls.append(call)
            if is_long(call.id) and said.time:
                self.leads.add((call_key(call), said.time, message.get("id"), self._request))
        model = message.get("model")
        if isinstance(model, str) and model != "<synthetic>" and said.seat == AGENT:
            self.models[model] += 1
        said = replace(said, calls=tuple(calls), usage=usage_in(message.get("usage")))
        key = (said.seat, str(message.get("id")))
        if message.get("id") is None or key not in self._replies:
            self._replies[key] = len(self.steps)
            self.steps.append(said)
            return
        first = self.steps[self._replies[key]]
        self.steps[self._replies[key]] = replace(
            first,
            text="\n".join(filter(None, [first.text, said.text])),
            calls=first.calls + said.calls,
            usage=said.usage or first.usage,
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

    def _result(self, said: LogMessage, record: Fields) -> Iterator[LogMessage]:
        """With the user's words, where the result carries them."""
        details, call = record.get("toolUseResult"), self._calls.get(said.answers, Call(""))
        if agent := field_at(details, "agentId"):
            self.started.add(str(agent))
        text = said.text.removeprefix("<tool_use_error>").lstrip()
        if said.is_error:
            status = next((name for name, start in _STOPPED.items() if start.match(text)), None)
            code = _EXIT_CODE.match(text)
            yield replace(said, status=status, exit_code=int(code[1]) if code else None)
            if status and (words := _WORDS_OF_A_REFUSAL.search(text)):
                yield LogMessage("user", words[1].strip(), time=said.time)
            return
        has_exited = call.tool == "Bash" and not field_at(details, "backgroundTaskId")
        is_zero = has_exited and not field_at(details, "returnCodeInterpretation")
        yield replace(said, is_error=False, exit_code=0 if is_zero else None)
        exchanges: list[tuple[Any, Any]] = []
        if call.tool == "AskUserQuestion":
            answers = field_at(details, "answers")
            exchanges = (
                list(answers.items()) if isinstance(answers, dict) else _ANSWER.findall(text)
            )
        elif call.tool == "ExitPlanMode" and text.startswith("User has approved"):
            plan = call.arguments.get("plan") or field_at(details, "plan") or ""
            exchanges = [(plan, text.partition(".")[0] + ".")]
        for question, answer in exchanges:
            yield LogMessage("assistant", str(question), usage=NO_TOKENS, time=said.time)
            yield LogMessage("user", str(answer), time=said.time)
