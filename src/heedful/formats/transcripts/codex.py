"""Codex's rollout files."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.formats import Sample
from heedful.formats.logs.blocks import said_in
from heedful.formats.logs.conversations import NO_TOKENS, LogMessage, is_long, sub_agent, unread
from heedful.formats.logs.values import (
    Fields,
    added,
    first_of,
    seconds,
    text_of,
    unpacked,
    usage_in,
    words_of,
)
from heedful.formats.transcripts import TranscriptFile, TranscriptFormat
from heedful.formats.transcripts.codex_scripts import read_script
from heedful.shell.coding_tools import READS, what_it_runs
from heedful.text.speakers import is_injected
from heedful.trace.calls import Call, Status, bounded_call
from heedful.trace.events import AGENT

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_DENIED = re.compile(
    r"[^\n]{0,200}(rejected by user|Rejected\((?!\W*Failed)|patch rejected"
    r"|blocked by (PreToolUse hook|policy))"
)
_FAILED = re.compile(r"(\S+ ){1,2}failed\b|failed to |unsupported call")
_SCRIPT_ERROR = "Script error:\n"
_RECORDED = ("exec_command", "apply_patch")
"""Of a script's calls, those that a rollout with items has a record of."""
_FORKED = "You are the newly spawned agent."


class Codex(TranscriptFormat):
    name, client = "Codex transcripts", "Codex"

    def matches(self, sample: Sample) -> bool:
        return sample.fields.get("type") in _TYPES and isinstance(
            sample.fields.get("payload"), dict
        )

    def new_session(self, path: Path) -> TranscriptFile:
        return Rollout(path)


@dataclass
class Rollout(TranscriptFile):
    _folder: str | None = None
    _seat: str = AGENT
    _ids: set[str] = field(default_factory=set)
    """Its own, and those of the sessions that it came from."""
    _typed: set[str] = field(default_factory=set)
    _calls: dict[str, Call] = field(default_factory=dict)
    _total: Any = None
    _is_metered: bool = False
    _has_items: bool = False
    """It has a record of each command and patch that has run. Older rollouts do not."""
    _scripts: dict[str, tuple[list[Call], bool]] = field(default_factory=dict)
    """The calls of each running script, and whether it may skip some."""
    _unrecorded: dict[str, int | None] = field(default_factory=dict)
    """Calls that await their record, each with the place of the result that stands in for it."""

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
        elif kind == "event_msg" and payload.get("type") == "item_completed":
            self._has_items, item = True, payload["item"]
            is_of_a_script = str(item.get("id")).startswith("exec-")
            return is_of_a_script and self.add_item(item, seconds(fields.get("timestamp")))
        elif kind == "response_item" and payload.get("type") != "additional_tools":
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
        if item.get("name") == "exec" and item.get("type") == "custom_tool_call":
            return self._begin_script(str(item["call_id"]), item["input"])
        if item.get("call_id") in self._scripts:
            return self._end_script(item["call_id"], item.get("output"))
        if item.get("type") != "message":
            return [self._of_a_tool(each) for each in said_in(item)]
        if not (text := words_of(item.get("content") or [])):
            return []
        return [
            LogMessage(item["role"] if item["role"] in ("assistant", "user") else "client", text)
        ]

    def _begin_script(self, id: str, source: str) -> list[LogMessage]:
        """Current models make every call from JavaScript, which can do nothing else."""
        script, calls, steps = read_script(source), list[Call](), list[LogMessage]()
        for number, (tool, sent) in enumerate(script.calls):
            if sent is not None:
                arguments = sent if isinstance(sent, dict) else {"input": sent}
                calls.append(bounded_call(tool, arguments, f"{id}.{number}"))
                steps.append(self._of_a_tool(LogMessage("assistant", calls=(calls[-1],))))
            elif tool not in READS and not (self._has_items and tool in _RECORDED):
                steps.append(unread("a script that computes a call's arguments"))
        self._scripts[id] = calls, script.may_skip_some
        self._unrecorded |= dict.fromkeys(each.id for each in calls)
        return steps

    def _end_script(self, id: str, output: Any) -> list[LogMessage]:
        """What it printed stands in for each result that has no record yet."""
        (calls, may_skip_some), whole = self._scripts.pop(id), text_of(output)
        printed, has_failed, error = whole.partition("\nOutput:\n")[2].partition(_SCRIPT_ERROR)
        parts = [text_of([each]) for each in output[1:]] if isinstance(output, list) else []
        texts = parts if len(parts) == len(calls) and not has_failed else [printed] * len(calls)
        steps: list[LogMessage] = []
        for call, text in zip(calls, texts, strict=True):
            if call.id not in self._unrecorded:
                continue
            status: Status | None = None
            if has_failed and (self._has_items or len(calls) == 1) and _DENIED.match(error):
                status, text = "cancelled" if steps else "denied", error
            elif has_failed and self._has_items and call.tool in _RECORDED:
                status, text = "cancelled", error
            elif has_failed or may_skip_some or not whole.startswith("Script"):
                status, text = "unknown", text + error
            if not (status or call.tool in _RECORDED) and (agent := _agent_started_by(call, text)):
                self.started.add(agent)
            self._unrecorded[call.id] = len(self.steps) + len(steps)
            steps.append(replace(_printed_result(text), answers=call.id, status=status))
            if status in ("denied", "cancelled"):
                del self._unrecorded[call.id]
        return steps

    def add_item(self, item: Fields, time: float | None) -> bool:
        """The client's own record of a call. A slow command's comes after its script has ended."""
        if (call := _call_of(item)) is None:
            return False
        known = (self._calls[id] for id in reversed(self._unrecorded))
        alike = [each for each in known if _is_the_same(each, call)]
        running = [each for each in alike if self._unrecorded[each.id] is None]
        if asked := next(iter(running[-1:] or alike), None):
            call = asked
        else:
            said = self._of_a_tool(LogMessage("assistant", calls=(call,)))
            self.steps.append(replace(said, time=time, seat=self._seat))
        place = self._unrecorded.pop(call.id, None)
        if item.get("status") == "in_progress":
            self._unrecorded[call.id] = None
            return True
        code, status = item.get("exit_code"), item.get("status")
        printed = first_of(item, "aggregated_output", "stdout", "stderr", "result", "error")
        result = LogMessage(
            "tool",
            text_of(printed),
            answers=call.id,
            is_error=status == "failed",
            status="denied" if status == "declined" else None,
            exit_code=code if isinstance(code, int) else None,
            time=time,
            seat=self._seat,
        )
        if place is None:
            self.steps.append(result)
        elif code != -1:  # which is for one that the session's end has stopped
            self.steps[place] = replace(result, time=self.steps[place].time)
        return True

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
        if agent := _agent_started_by(self._calls.get(said.answers, Call("")), said.text):
            self.started.add(agent)
        # What the command printed follows the client's own lines.
        found = _EXIT_CODE.search(said.text.partition("\nOutput:")[0])
        code = int(found[1]) if found else field_at(unpacked(said.text), "metadata", "exit_code")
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


def _printed_result(text: str) -> LogMessage:
    """A script may print a command's whole result, and not only its output."""
    whole = unpacked(text) if text.startswith('{"chunk_id"') else None
    if not isinstance(whole, dict):
        return LogMessage("tool", text, is_error=False)
    code, session = whole.get("exit_code"), whole.get("session_id")
    lead = f"Process running with session ID {session}\n" if session else ""
    code = code if isinstance(code, int) else None
    return LogMessage(
        "tool", lead + text_of(whole.get("output")), is_error=bool(code), exit_code=code
    )


def _agent_started_by(call: Call, output: str) -> str:
    is_a_start = call.tool.endswith("spawn_agent")
    return str(field_at(unpacked(output), "agent_id") or "") if is_a_start else ""


def _call_of(item: Fields) -> Call | None:
    """A rollout and a stream spell the same items in different cases."""
    kind, id = str(item["type"]).replace("_", "").lower(), str(item["id"])
    if kind == "commandexecution":
        given = item["command"]
        words = shlex.split(given) if isinstance(given, str) else given
        is_in_a_shell = len(words) == 3 and words[1] in ("-c", "-lc")
        arguments = {"cmd": words[2] if is_in_a_shell else shlex.join(words)}
        if folder := item.get("cwd"):
            arguments["workdir"] = unquote(folder.removeprefix("file://"))
        return bounded_call("exec_command", arguments, id)
    if kind == "filechange":
        changes = item["changes"]
        if isinstance(changes, list):
            changes = {each["path"]: {"type": each["kind"]} for each in changes}
        patch = "".join(_as_a_patch(path, change) for path, change in changes.items())
        return bounded_call("apply_patch", {"input": f"*** Begin Patch\n{patch}*** End Patch"}, id)
    if kind == "mcptoolcall":
        name = f"mcp__{item['server']}__{item['tool']}"
        return bounded_call(name, item.get("arguments") or {}, id)
    return None


def _as_a_patch(path: str, change: Fields) -> str:
    moved = f"*** Move to: {change['move_path']}\n" if change.get("move_path") else ""
    added = change.get("content", "") if change["type"] == "add" else ""
    lines = change.get("unified_diff") or "".join(f"+{each}\n" for each in added.splitlines())
    return f"*** {change['type'].capitalize()} File: {path}\n{moved}{lines}"


def _is_the_same(asked: Call, recorded: Call) -> bool:
    return asked.tool == recorded.tool and (
        asked.tool != "exec_command" or asked.arguments.get("cmd") == recorded.arguments.get("cmd")
    )
