"""The tools that coding agents come with, by the names that their clients give them."""

from collections.abc import Collection, Mapping

from heedful.shell.values import Language

HOOK = "heedful_hook"
"""In the context of a conversation that a hook recorded, the name of its client."""
TITLES = {"claude-code": "Claude Code", "codex": "Codex", "gemini": "Gemini CLI"}
TITLES |= {"copilot": "Copilot CLI", "opencode": "OpenCode", "cursor": "Cursor"}
TRANSCRIPT = "heedful_transcript"
"""In the context of a conversation that a client saved, that client's title."""
FOLDER_ARGUMENTS = ("workdir", "dir_path", "directory", "cwd", "working_directory")
_COMMAND = ("command", "cmd", "keystrokes")
_FILE = ("file_path", "path", "notebook_path", "filePath")
_SHELLS = """Bash Monitor exec_command shell shell_command local_shell run_shell_command bash Shell
    bash_command execute_bash exec terminal run_in_terminal"""
_MAY_REMOVE = ("Delete", "ExitWorktree")
"""The hook gives these a command, if they do."""
_RUNNERS: dict[str, tuple[Language, tuple[str, ...]]] = {
    **dict.fromkeys((*_SHELLS.split(), *_MAY_REMOVE), ("shell", _COMMAND)),
    **dict.fromkeys(("PowerShell", "powershell"), ("powershell", _COMMAND)),
    "apply_patch": ("patch", ("command", "input", "patch", "patchText")),
    **dict.fromkeys(("write_stdin", "write_bash"), ("keys", ("chars", "input"))),
    **dict.fromkeys(("Write", "write_file", "write", "create"), ("write", _FILE)),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit", "replace", "edit"), ("edit", _FILE)),
}
OLD_TEXT = ("old_string", "oldString", "old_str")
NEW_TEXT = ("new_string", "newString", "new_str", "content", "file_text")
"""The names of an editing tool's arguments."""
READS = frozenset(
    """
    Read Grep Glob LS WebFetch WebSearch ToolSearch Skill TodoWrite TaskCreate TaskUpdate TaskList
    TaskGet TaskOutput BashOutput AskUserQuestion EnterPlanMode ExitPlanMode Task Agent
    update_plan view_image spawn_agent wait_agent close_agent send_input list_mcp_resources
    read_mcp_resource list_mcp_resource_templates web_search_call tool_search_call
    request_user_input read_file read_many_files list_directory glob grep_search
    search_file_content google_web_search web_fetch write_todos invoke_agent complete_task read
    search_files web_search finish mark_task_complete SendMessage send_message list_agents
    LSP TaskStop KillShell SendUserMessage SubagentHandback ListMcpResourcesTool ReadMcpResourceTool
    update_topic activate_skill enter_plan_mode ask_user read_background_output
    list_background_processes wait web__run get_goal create_goal update_goal followup_task
    view grep rg read_bash stop_bash list_bash task read_agent report_intent update_todo skill
    list todowrite todoread webfetch websearch codesearch question lsp SemanticSearch ReadLints
    """.split()  # noqa: SIM905
)
"""They change nothing of the user's. What a sub-agent does is in calls of its own."""
DELEGATES = frozenset(
    ("Task", "Agent", "Workflow", "SendMessage", "task", "read_agent", "invoke_agent", "wait_agent")
)
"""Their results are the reports of other agents."""
ASKS_THE_USER = frozenset(("AskUserQuestion", "ExitPlanMode", "ask_user"))


def what_it_runs(tool: str, arguments: Collection[str]) -> tuple[Language, str] | None:
    """The language, and the one of these arguments that holds it."""
    if tool not in _RUNNERS or (tool in _MAY_REMOVE and "command" not in arguments):
        return None
    language, names = _RUNNERS[tool]
    return language, next((each for each in names if each in arguments), names[0])


def file_shown_by(tool: str, arguments: Mapping[str, object]) -> str | None:
    if tool not in ("Read", "read", "read_file", "view"):
        return None
    given = (arguments.get(each) for each in (*_FILE, "absolute_path"))
    return next((each for each in given if isinstance(each, str)), None)
