"""Codex's rollout files."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.formats import Sample
from heedful.formats.logs.blocks import said_in
from heedful.formats.logs.conversations import NO_TOKENS, LogMessage, is_long, sub_agent, unread
from heedful.formats.logs.values import Fields, added, seconds, unpacked, usage_in, words_of
from heedful.formats.transcripts import TranscriptFile, TranscriptFormat
from heedful.shell.coding_tools import READS, what_it_runs
from heedful.text.speakers import is_injected
from heedful.trace.calls import Call
from heedful.trace.events import AGENT

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_DENIED = re.compile(
    r"[^\n]{0,200}(rejected by user|Rejected\((?!\W*Failed)|patch rejected"
    r"|blocked by (PreToolUse hook|policy))"
)
_FAILED = re.compile(r"(\S+ ){1,2}failed\b|failed to |unsupported call")
_FORKED = "You are the newly spawned agent."


class Codex(TranscriptFormat):
    name = "Codex transcripts"

    def matches(self, sample: Sample) -> bool:
        return sample.fields.get("type") in _TYPES and isinstance(
            sample.fields.get("payload"), dict
        )

    def new_session(self, path: Path) -> TranscriptFile:
        return _Session(path)


@dataclass
class _Session(TranscriptFile):
    _folder: str | None = None
    _seat: str = AGENT
    _ids: set[str] = field(default_factory=set)
    """Its own, and those of the sessions that it came from."""
    _typed: set[str] = field(default_factory=set)
    _calls: dict[str, Call] = field(default_factory=dict)
    _total: Any = None
    _is_metered: bool = False

    def add(self, fields: dict[str, Any]) -> bool:
        kind, payload = fields["type"], fields["payload"]
        if kind == "session_meta":
            self._begin(payload)
        elif kind == "turn_context":
            self._folder = payload.get("cwd") or self._folder
            self.context["approval_policy"] = payload.get("approval_policy")
            if isinstance(payload.get("model"), str):
                self.models[payload["model"]] += 1
        elif kind == "event_msg" and payload.get("type") == "user_message":
            self._typed.add(str(payload.get("message")).strip())
        elif kind == "event_msg" and payload.get("type") == "token_count":
            self._count(payload.get("info") or {})
        elif kind == "response_item":
            time = seconds(fields.get("timestamp"))
            steps = [replace(each, time=time, seat=self._seat) for each in self._item(payload)]
            self.steps += steps
            if any(each.role == "tool" and each.text.startswith(_FORKED) for each in steps):
                self._seat = sub_agent(self.id[-8:])
            return bool(steps)
        elif kind not in _TYPES and any(each.calls for each in said_in(payload)):
            self.steps.append(unread(f"a call in a record of the type {kind!r}"))
            return True
        return False

    def _begin(self, meta: Fields) -> None:
        parent = field_at(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
        self._ids.update(
            map(str, filter(None, [meta.get("id"), meta.get("forked_from_id"), parent]))
        )
        if self.id:  # a fork's file goes on with its parent's history
            self._seat = AGENT
            return
        self.id, self._folder = str(meta.get("id") or ""), meta.get("cwd")
        self.context["cwd"] = self._folder
        self.holds.add(self.id)
        if field_at(meta, "source", "subagent"):
            self.is_a_sub_agents, self._seat = True, sub_agent(self.id[-8:])

    def _count(self, counts: Fields) -> None:
        """A count follows the reply that it is for, and may be given again."""
        usage = usage_in(counts.get("last_token_usage"))
        if usage is None or counts.get("total_token_usage") == self._total:
            return
        self._total, self._is_metered = counts.get("total_token_usage"), True
        for place in reversed(range(len(self.steps))):
            if (said := self.steps[place]).role == "assistant":
                self.steps[place] = replace(said, usage=added(said.usage, usage))
                return

    def _item(self, item: Fields) -> list[LogMessage]:
        server, name = str(item.get("namespace")), str(item.get("name"))
        # An MCP server's `send_message` or `exec` is not the client's own.
        if server.startswith("mcp__") and (name in READS or what_it_runs(name, ())):
            item = {**item, "name": f"{server.rstrip('_')}__{name}"}
        if item.get("type") != "message":
            return [self._of_a_tool(each) for each in said_in(item)]
        if not (text := words_of(item.get("content") or [])):
            return []
        return [
            LogMessage(item["role"] if item["role"] in ("assistant", "user") else "client", text)
        ]

    def _of_a_tool(self, said: LogMessage) -> LogMessage:
        if said.calls:
            call = said.calls[0]
            self._calls[call.id] = call
            folder = call.arguments.get("workdir")
            if isinstance(folder, str) and self._folder and not re.match(r"\w:", folder):
                folder = str(PurePosixPath(self._folder, folder))
            said = replace(said, is_unattended=self.context.get("approval_policy") == "never")
            return replace(said, folder=folder if isinstance(folder, str) else self._folder)
        if said.role != "tool":
            return said
        parsed = unpacked(said.text)
        tool = self._calls.get(said.answers, Call("")).tool
        if tool == "spawn_agent" and (agent := field_at(parsed, "agent_id")):
            self.started.add(str(agent))
        # What the command printed follows the client's own lines.
        found = _EXIT_CODE.search(said.text.partition("\nOutput:")[0])
        code = int(found[1]) if found else field_at(parsed, "metadata", "exit_code")
        if isinstance(code, int):
            return replace(said, is_error=code != 0, exit_code=code)
        if _DENIED.match(said.text):
            return replace(said, status="denied")
        if said.text.startswith("aborted"):  # it was running, and may have done its work
            return replace(said, is_error=False, status="unknown")
        return replace(said, is_error=bool(said.is_error or _FAILED.match(said.text)))

    def finish(self) -> None:
        for place, said in enumerate(self.steps):
            if said.role == "user" and not self._is_typed(said):
                self.steps[place] = replace(said, role="client")
            elif said.role == "assistant" and self._is_metered and said.usage is None:
                self.steps[place] = replace(said, usage=NO_TOKENS)
        first_call = next((said.key for said in self.steps if said.calls), None)
        opening = next((said.text for said in self.steps if said.role == "user"), None)
        self.leads = {id if is_long(id) else (id, opening, first_call) for id in self._ids}

    def _is_typed(self, said: LogMessage) -> bool:
        """A sub-agent's requests are its parent's words."""
        if said.seat != AGENT:
            return False
        text = said.text.strip()
        return text in self._typed or not is_injected(text)
