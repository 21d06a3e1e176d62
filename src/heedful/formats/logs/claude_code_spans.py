"""Claude Code's own spans, which hold the user's prompts and the calls, and none of the replies."""

from heedful.formats.logs.conversations import LogMessage
from heedful.formats.logs.entries import LogEntry, as_tool_run
from heedful.formats.logs.spans import Span
from heedful.formats.logs.values import first_of
from heedful.text.speakers import is_injected

PREFIX = "claude_code."
_ADVICE = "OTEL_LOG_USER_PROMPTS=1, OTEL_LOG_TOOL_DETAILS=1 and OTEL_LOG_TOOL_CONTENT=1"
_ARGUMENTS = {
    "command": "full_command",
    "file_path": "file_path",
    "skill": "skill_name",
    "subagent_type": "subagent_type",
}


def filled(entry: LogEntry, span: Span) -> LogEntry:
    entry.client, kind = "Claude Code", span.name.removeprefix(PREFIX)
    if kind == "interaction" and (prompt := span.get("user_prompt")) not in (None, "<REDACTED>"):
        is_typed = not is_injected(str(prompt))
        entry.inputs = [LogMessage("user" if is_typed else "client", str(prompt), time=entry.time)]
    elif kind == "tool":
        sent = {name: value for name, held in _ARGUMENTS.items() if (value := span.get(held))}
        result = first_of(dict(span.events).get("tool.output", {}), "output", "content", "diff")
        name, id = span.get("tool_name"), span.get("tool_use_id")
        return as_tool_run(entry, name, id, sent or None, result, span.is_error, _ADVICE)
    elif kind == "tool.blocked_on_user" and span.get("decision") == "reject":
        entry.ending_above = LogMessage("tool", is_error=True, status="denied")
    elif kind == "tool.execution" and str(span.get("success")).lower() == "false":
        error = str(span.get("error") or "")
        # Its exit code is not recorded, but a command that fails has still run.
        entry.ending_above = LogMessage("tool", error, is_error=True, status="unknown")
    return entry
