"""The clients that can run the hook: their events, and where their settings lie."""

import os
from typing import Literal, NamedTuple

Phase = Literal["prompt", "before", "after", "reply", "stop"]


class Client(NamedTuple):
    name: str
    program: str
    events: dict[str, Phase]
    folder: str
    """Its own, in the home folder."""
    file: str
    """In that folder, the one that takes the hook."""
    variable: str
    """It can move that folder."""
    project_file: str


_COMMON: dict[str, Phase] = {
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "Stop": "stop",
}
_FAILURE: dict[str, Phase] = {"PostToolUseFailure": "after"}
CLIENTS = {
    each.name: each
    for each in (
        Client(
            "claude-code",
            "claude",
            {**_COMMON, **_FAILURE, "PreSkillShellCommand": "before"},
            ".claude",
            "settings.json",
            "CLAUDE_CONFIG_DIR",
            ".claude/settings.json",
        ),
        Client(
            "codex", "codex", _COMMON, ".codex", "hooks.json", "CODEX_HOME", ".codex/hooks.json"
        ),
        Client(
            "gemini",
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
            ".gemini/settings.json",
        ),
        Client(
            "copilot",
            "copilot",
            _COMMON | _FAILURE,
            ".copilot",
            "hooks/heedful.json",
            "COPILOT_HOME",
            ".github/hooks/heedful.json",
        ),
        # Our plugin speaks for it, in Claude Code's words.
        Client(
            "opencode",
            "opencode",
            _COMMON,
            ".config/opencode",
            "plugins/heedful.js",
            "XDG_CONFIG_HOME",
            ".opencode/plugins/heedful.js",
        ),
        Client(
            "cursor",
            "cursor-agent",
            {
                "beforeSubmitPrompt": "prompt",
                "preToolUse": "before",
                "postToolUse": "after",
                "postToolUseFailure": "after",
                "afterAgentResponse": "reply",
                "stop": "stop",
            },
            ".cursor",
            "hooks.json",
            "",
            ".cursor/hooks.json",
        ),
    )
}
_UNDER_THE_VARIABLE = {"gemini": ".gemini", "opencode": "opencode"}


def settings_folder(client: Client) -> str:
    if moved := os.environ.get(client.variable):
        return os.path.join(moved, _UNDER_THE_VARIABLE.get(client.name, "")).rstrip("/")
    return os.path.join(os.path.expanduser("~"), client.folder)


def settings_file(client: Client, project: str | None = None) -> str:
    if project is None:
        return os.path.join(settings_folder(client), client.file)
    return os.path.join(project, client.project_file)


def names_the_hook(client: Client, path: str) -> bool:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError:
        return False
    return "heedful" in text and (f" hook {client.name}" in text or path.endswith(".js"))
