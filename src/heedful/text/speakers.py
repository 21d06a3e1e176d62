"""Text that a coding agent's client sends in the user's place, and that the user did not type."""

from heedful.text.patterns import lazy_pattern

OWN_MARK = "[Heedful's check, not the user]"
"""Begins the reason with which the hook sends an agent back. Some clients pass it as a prompt."""
_INJECTED = lazy_pattern(
    r"\s*(?:# AGENTS\.md instructions|System: |<(?:"
    # Claude Code's, Codex's and Gemini CLI's.
    r"system-reminder|task-notification|teammate-message|local-command-\w+|bash-\w+|ide_\w+"
    r"|user-prompt-submit-hook|user-memory-input"
    r"|environment_context|user_instructions|subagent_notification|turn_aborted|skill"
    r"|user_shell_command|user_action|hook_prompt|goal_context"
    r"|session_context|hook_context|state_snapshot)[\s>])"
)


def is_a_hooks_reason(sent: str, shown: str) -> bool:
    """Gemini CLI sends a stop hook's reason as a prompt, and goes on showing the user's last."""
    return bool(shown) and not shown.startswith("/") and not sent.startswith(shown)


def is_injected(text: str) -> bool:
    return _INJECTED.match(text) is not None or OWN_MARK in text[:200]
