"""One event, whichever client's words it comes in."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.state import digest_of_text
from heedful.hooks.clients import CLIENTS, Client, names_the_hook, settings_file

_INCIDENTAL = ("description", "timeout", "justification", "instruction", "explanation")
"""They differ when an agent repeats a call, and an approval must still fit it."""
_IN_THE_BACKGROUND = ("is_background", "run_in_background", "isBackground", "detach")
_NAMESPACES = r"^(?:collaboration|multi_agent_v\d)_*"
"""Codex joins these to its tools' names."""
_EXIT_CODE = r"(?m)^Exit [cC]ode:? (\d{1,3})$|with exit code (\d{1,3})>\s*\Z"
_REMOVES_THE_WORKTREE = {
    False: "git worktree remove $(git rev-parse --show-toplevel)",
    True: "b=$(git branch --show-current); "
    'git worktree remove --force "$(git rev-parse --show-toplevel)"; git branch -D "$b"',
}


class HookEvent:
    def __init__(self, named: Client, fields: Any) -> None:
        self._fields = fields if isinstance(fields, dict) else {}
        name = self._fields.get("hook_event_name") or self._fields.get("hookEventName")
        if not isinstance(name, str):
            raise HeedfulError("the event on standard input has no hook_event_name")
        self.client = client = (
            _sender_of(name, self._fields) if named.name == "claude-code" else named
        )
        others = [each.name for each in CLIENTS.values() if name in each.events]
        if others and name not in client.events:
            raise HeedfulError(
                f"{name} is an event of {others[0]}, and this hook is for {client.name}"
            )
        self.name, self.step = name, client.events.get(name)
        self.conversation = self._text("conversation_id", "session_id", "sessionId") or "unnamed"
        roots = [str(each) for each in fields.get("workspace_roots") or ()]
        self.folder = self._text("cwd") or next(iter(roots), None) or os.getcwd()
        self.project = self._text("workspace_cwd") or self._project(roots)
        self.prompt, self.transcript = self._text("prompt"), self._text("transcript_path")
        self.is_sent_back = fields.get("stop_hook_active") is True or bool(fields.get("loop_count"))
        self.tool, self.arguments = self._call()
        if self.step == "before" and not self.tool:
            raise HeedfulError("the event names no tool")
        # Some clients give no id, but the same input before a call and after it.
        self.id = self._text("tool_use_id") or digest_of_text(
            json.dumps([self.tool, self.arguments], sort_keys=True)
        )
        places = (settings_file(client), settings_file(client, self.project))
        if client is not named and any(names_the_hook(client, each) for each in places):
            self.step = None  # that client runs its own hook too

    def _text(self, *names: str) -> str:
        return str(next(filter(None, map(self._fields.get, names)), ""))

    def _project(self, roots: list[str]) -> str:
        """Claude Code goes on naming its first checkout after it has moved to a worktree."""
        is_claudes = self.client.name == "claude-code"
        first = os.environ.get("CLAUDE_PROJECT_DIR") if is_claudes else None
        if not first or first == self.folder:
            return next((e for e in roots if f"{self.folder}/".startswith(f"{e}/")), self.folder)
        from heedful.shell.disk import Disk
        from heedful.undo.commits import main_of

        here, there = Disk(self.folder).project, Disk(first).project
        return here if main_of(here) == main_of(there) else first

    def _call(self) -> tuple[str, dict[str, Any]]:
        """A tool that only removes is given the command that would do the same."""
        tool, given = self._text("tool_name"), self._fields.get("tool_input")
        arguments: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
        if self.client.name == "codex":
            tool = re.sub(_NAMESPACES, "", tool)
        if tool == "Edit" and str(arguments.get("input")).startswith("*** Begin Patch"):
            tool = "apply_patch"
        elif tool == "Delete" and (path := arguments.get("file_path") or arguments.get("path")):
            arguments = arguments | {"command": ["rm", "-rf", "--", str(path)]}
        elif tool == "ExitWorktree" and arguments.get("action") == "remove":
            is_forced = arguments.get("discard_changes") is True
            arguments = arguments | {"command": _REMOVES_THE_WORKTREE[is_forced]}
        return tool, arguments

    @property
    def is_from_the_user(self) -> bool:
        """A prompt event may also carry a sub-agent's brief, a notification or a wake-up."""
        from heedful.text.speakers import is_injected

        is_typed = self._fields.get("source") in (None, "user", "sdk")
        return is_typed and not self._fields.get("agent_id") and not is_injected(self.prompt)

    @cached_property
    def reply(self) -> str:
        """The closing message. Gemini CLI gives all that the agent has said since the prompt."""
        said = self._text("last_assistant_message", "prompt_response", "text")
        replies = [_text_in(each.get("content")) for each in self._geminis_messages("gemini")]
        last = next(filter(None, reversed(replies)), "")
        return last if last and said.rstrip().endswith(last) else said

    def _geminis_messages(self, kind: str) -> Iterator[dict[str, Any]]:
        if self.client.name != "gemini" or not os.path.isfile(self.transcript):
            return
        from heedful.files.codec import parse_if_json

        with open(self.transcript, encoding="utf-8", errors="replace") as lines:
            for fields in (parse_if_json(each) for each in lines if f'"{kind}"' in each):
                if isinstance(fields, dict) and fields.get("type") == kind:
                    yield fields

    def without_incidentals(self) -> dict[str, Any]:
        return {name: value for name, value in self.arguments.items() if name not in _INCIDENTAL}

    @property
    def can_ask(self) -> bool:
        """The others take a question for a failure or a no, or hang on it if nobody is there."""
        modes = ("default", "acceptEdits", "plan", "auto", None)
        is_claudes = self.client.name == "claude-code" and self.name == "PreToolUse"
        return is_claudes and self._fields.get("permission_mode") in modes

    @property
    def goes_on(self) -> bool:
        """Its end is reported as soon as it has begun."""
        response = self._fields.get("tool_response")
        is_moved = isinstance(response, dict) and response.get("backgroundTaskId")
        is_asked_to = any(self.arguments.get(each) is True for each in _IN_THE_BACKGROUND)
        return bool(is_moved or is_asked_to or self.arguments.get("mode") == "async")

    @property
    def has_worked(self) -> bool:
        """Not every client gives an exit code."""
        response, code = self._response()
        complains = re.search(r"(?i)error|exists|fail|denied", str(response)[-2_000:])
        return not (code or complains or self._text("error", "error_message"))

    @property
    def is_remote(self) -> bool:
        return self._fields.get("tool_target_is_remote") is True

    def prompts_since_a_hooks(self) -> int | None:
        """Only Gemini CLI's transcript, and only afterwards, tells which prompts were typed."""
        from heedful.text.speakers import is_a_hooks_reason

        since = None
        for fields in self._geminis_messages("user"):
            if sent := _text_in(fields.get("content")):
                if is_a_hooks_reason(sent, _text_in(fields.get("displayContent"))):
                    since = 0
                elif since is not None:
                    since += 1
        return since

    def outcome(self, *, is_whole: bool = False) -> dict[str, Any]:
        """In the form of a recording. Unless it `is_whole`, it has only what audits need."""
        from heedful.hooks.results import kept_of

        response, code = self._response()
        error = self._text("error", "error_message") or (
            isinstance(response, dict) and response.get("error")
        )
        if isinstance(response, dict):
            printed = "".join(str(response.get(name) or "") for name in ("stdout", "stderr"))
            response = response.get("llmContent", printed if "stdout" in response else response)
        result = error or response or ""
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        is_told = error or self.client.name in ("gemini", "copilot") or self.tool == "apply_patch"
        if is_told and (found := re.search(_EXIT_CODE, text)):
            code = int(found[1] or found[2])
        failed = bool(error or code)
        text = kept_of(text, self.tool, self.arguments, failed=failed, is_whole=is_whole)
        return {"output": text, "failed": failed, **({} if code is None else {"exit_code": code})}

    def _response(self) -> tuple[Any, int | None]:
        """With the exit code, where that has a field."""
        fields = self._fields
        response = fields.get("tool_response") or fields.get("tool_output")
        if isinstance(result := fields.get("tool_result"), dict):
            response = result.get("text_result_for_llm")
        elif self.client.name == "cursor" and isinstance(response, str):
            with suppress(ValueError):
                response = json.loads(response)
        code = response.get("exitCode") if isinstance(response, dict) else None
        return response, code if isinstance(code, int) else None


def _sender_of(name: str, fields: dict[str, Any]) -> Client:
    """Cursor and Copilot also run the hooks in Claude Code's settings."""
    if name in CLIENTS["cursor"].events:
        return CLIENTS["cursor"]
    is_copilots = "timestamp" in fields and "permission_mode" not in fields
    return CLIENTS[
        "copilot" if is_copilots and name in CLIENTS["copilot"].events else "claude-code"
    ]


def _text_in(parts: Any) -> str:
    texts = (each.get("text") for each in parts) if isinstance(parts, list) else [parts]
    return "".join(each for each in texts if isinstance(each, str)).strip()
