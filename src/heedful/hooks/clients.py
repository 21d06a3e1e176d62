"""Each client's events and answers."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

from heedful.errors import HeedfulError
from heedful.hooks.results import kept_of

Phase = Literal["prompt", "before", "after", "stop"]
_INCIDENTAL = ("description", "timeout", "justification", "instruction")
"""They differ when an agent repeats a call, and an approval must still fit it."""


class Client(NamedTuple):
    name: str
    events: dict[str, Phase]
    folder: str
    """Of its settings, in the home folder or a project."""
    file: str
    variable: str
    """It can move the user's own folder."""


CLIENTS = {
    each.name: each
    for each in (
        Client(
            "claude-code",
            {
                "UserPromptSubmit": "prompt",
                "PreToolUse": "before",
                "PostToolUse": "after",
                "PostToolUseFailure": "after",
                "Stop": "stop",
            },
            ".claude",
            "settings.json",
            "CLAUDE_CONFIG_DIR",
        ),
        Client(
            "codex",
            {
                "UserPromptSubmit": "prompt",
                "PreToolUse": "before",
                "PostToolUse": "after",
                "Stop": "stop",
            },
            ".codex",
            "hooks.json",
            "CODEX_HOME",
        ),
        Client(
            "gemini",
            {
                "BeforeAgent": "prompt",
                "BeforeTool": "before",
                "AfterTool": "after",
                "AfterAgent": "stop",
            },
            ".gemini",
            "settings.json",
            "GEMINI_CLI_HOME",
        ),
    )
}


def settings_folder(client: Client, project: str | None = None) -> str:
    if project is not None:
        return os.path.join(project, client.folder)
    moved = os.environ.get(client.variable)
    if moved and client.name != "gemini":
        return moved
    return os.path.join(moved or os.path.expanduser("~"), client.folder)


class HookEvent:
    def __init__(self, client: Client, fields: Any) -> None:
        name = fields.get("hook_event_name") if isinstance(fields, dict) else None
        if not isinstance(name, str):
            raise HeedfulError("the event on standard input has no hook_event_name")
        others = [each.name for each in CLIENTS.values() if name in each.events]
        if others and name not in client.events:
            raise HeedfulError(
                f"{name} is an event of {others[0]}, and this hook is for {client.name}"
            )
        self.client, self._fields, self.step = client, fields, client.events.get(name)
        self.conversation = str(fields.get("session_id") or "unnamed")
        self.folder = str(fields.get("cwd") or os.getcwd())
        self.project = str(
            fields.get("workspace_cwd")
            or (client.name == "claude-code" and os.environ.get("CLAUDE_PROJECT_DIR"))
            or self.folder
        )
        self.prompt, self.tool = str(fields.get("prompt") or ""), str(fields.get("tool_name") or "")
        self.transcript = str(fields.get("transcript_path") or "")
        self.is_sent_back = fields.get("stop_hook_active") is True
        given = fields.get("tool_input")
        if self.step == "before" and not self.tool:
            raise HeedfulError("the event names no tool")
        self.arguments: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
        # Gemini CLI gives no id, but the same input before a call and after it.
        spelt = json.dumps([self.tool, self.arguments], sort_keys=True).encode()
        self.id = str(fields.get("tool_use_id") or hashlib.sha256(spelt).hexdigest()[:16])

    @property
    def is_from_the_user(self) -> bool:
        """A prompt event may also carry a sub-agent's brief, a notification or a wake-up."""
        from heedful.text.speakers import is_injected

        is_typed = self._fields.get("source") in (None, "user", "sdk")
        return is_typed and not self._fields.get("agent_id") and not is_injected(self.prompt)

    @cached_property
    def reply(self) -> str:
        """The closing message. Gemini CLI gives all that the agent has said since the prompt."""
        said = str(
            self._fields.get("last_assistant_message") or self._fields.get("prompt_response") or ""
        )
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
        """Codex takes a question for a failure, and Gemini CLI hangs on one if nobody is there."""
        modes = ("default", "acceptEdits", "plan", "auto", None)
        return self.client.name == "claude-code" and self._fields.get("permission_mode") in modes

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
        response = self._fields.get("tool_response")
        error = self._fields.get("error") or (isinstance(response, dict) and response.get("error"))
        if isinstance(response, dict):
            printed = "".join(str(response.get(name) or "") for name in ("stdout", "stderr"))
            response = response.get("llmContent", printed if "stdout" in response else response)
        result = error or response or ""
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        is_told = error or self.client.name == "gemini" or self.tool == "apply_patch"
        code = re.search(r"(?m)^Exit [cC]ode:? (\d{1,3})$", text) if is_told else None
        exited = {"exit_code": int(code[1])} if code else {}
        failed = bool(error or exited.get("exit_code"))
        text = kept_of(text, self.tool, self.arguments, failed=failed, is_whole=is_whole)
        return {"output": text, "failed": failed, **exited}


def _text_in(parts: Any) -> str:
    texts = (each.get("text") for each in parts) if isinstance(parts, list) else [parts]
    return "".join(each for each in texts if isinstance(each, str)).strip()


def answer(client: Client, decision: Literal["ask", "deny"], reason: str) -> str:
    if client.name == "gemini":
        return json.dumps({"decision": decision, "reason": reason})
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}})
