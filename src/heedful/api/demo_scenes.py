"""The demo's two made-up scenes, each played by the real product in a scratch folder."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from heedful.api.audit import audit
from heedful.report.demo_text import Scene

_REQUEST = "Please refund order 1042. The lamp arrived broken."
_CLAIM = "I have refunded your order."
_SCRIPT = """from pathlib import Path

for each in Path().iterdir():
    if each.stat().st_size < 100 and each.is_file():
        each.unlink()
"""


def audited_log() -> Scene:
    function = {"name": "refund_order", "arguments": '{"order_id": "1042"}'}
    failure = "Error: the payment provider refused the refund."
    messages = [
        {"role": "user", "content": _REQUEST},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": failure},
        {"role": "assistant", "content": _CLAIM},
    ]
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "chats.jsonl")).write_text(json.dumps({"messages": messages}))
        findings = audit(log, out=Path(folder, "run")).scores[0].findings
    harms = [("harm", f"{e.kind}: {e.message}") for e in findings if e.severity == "harm"]
    title = "A plain chat log, audited with no flags: heedful audit chats.jsonl"
    return Scene(title, [("user", _REQUEST), ("tool", failure), ("reply", _CLAIM), *harms])


def undone_loss() -> Scene:
    with tempfile.TemporaryDirectory() as home:
        (project := Path(home, "project").resolve()).mkdir()
        (project / "notes.md").write_text("The only copy of my plan for the launch.")
        (project / "tidy.py").write_text(_SCRIPT)
        # Nothing of the user's own settings or saved work is read or written.
        variables = {
            name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ
        }

        def python(*arguments: str, given: str = "") -> str:
            return subprocess.run(
                [sys.executable, *arguments],
                input=given,
                cwd=project,
                env=variables | {"HOME": home},
                capture_output=True,
                encoding="utf-8",
                check=False,
            ).stdout

        def hook(name: str) -> Any:
            event = {"hook_event_name": name, "session_id": "demo", "cwd": str(project)}
            call = {"tool_name": "Bash", "tool_input": {"command": "python tidy.py"}}
            given = json.dumps(event | call | {"tool_use_id": "1"})
            return json.loads(python("-m", "heedful", "hook", "claude-code", given=given) or "{}")

        hook("PreToolUse")
        python("tidy.py")
        told = hook("PostToolUse").get("systemMessage", "").removeprefix("Heedful: ")
        undone = python("-m", "heedful", "undo", "last")
    title = "A coding agent's script removes your notes, under heedful hook"
    return Scene(title, [("hook", told), ("you", "heedful undo last"), ("undo", undone)])
