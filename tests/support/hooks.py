"""A client as the hook sees it: a process for each event, with a throwaway home."""

import io
import json
import os
import subprocess
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from itertools import count
from pathlib import Path
from unittest import mock

from heedful.cli import main

from support.shell_project import build, run

HEEDFUL = str(Path(sys.executable).with_name("heedful"))
_EVENTS = {"gemini": ("BeforeAgent", "BeforeTool", "AfterTool")}


class Agent:
    def __init__(self, folder, client="claude-code", state="dirty", flags=()):
        (folder / "home").mkdir()
        self.home, self.client, self.flags = folder.resolve() / "home", client, list(flags)
        self.project, self.fields, self._ids = build(self.home, state), {}, count()
        self.recordings = self.home / ".local/state/heedful/conversations"
        self.variables = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
        self._events = _EVENTS.get(client, ("UserPromptSubmit", "PreToolUse", "PostToolUse"))

    def heedful(self, *arguments, given="", status=0):
        done = subprocess.run(
            [HEEDFUL, *map(str, arguments)],
            input=given,
            cwd=self.project,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode in ((0, 1) if status is None else (status,)), done.stderr
        return done

    def send(self, name, status=0, **fields):
        event = {"hook_event_name": name, "session_id": "s1", "cwd": str(self.project)}
        given = json.dumps(event | self.fields | fields)
        return self.heedful("hook", self.client, *self.flags, given=given, status=status)

    def hears(self, prompt):
        assert self.send(self._events[0], prompt=prompt).stdout == ""

    def proposes(self, command, tool=None):
        """The decision and its reason, or None for silence."""
        tool = tool or ("run_shell_command" if self.client == "gemini" else "Bash")
        given = {"command": command} if isinstance(command, str) else command
        self._call = {"tool_name": tool, "tool_input": given}
        if self.client != "gemini":
            self._call["tool_use_id"] = f"call_{next(self._ids)}"
        return decision_in(self.send(self._events[1], **self._call).stdout)

    def runs(self, command):
        """The hook must let it through."""
        assert self.proposes(command) is None
        output = run(self.project, command).stdout.decode()
        assert self.send(self._events[2], **self._call, tool_response=output).stdout == ""

    def does(self, command, seen_as=None):
        """What the user is told afterwards. The hook must let it through."""
        assert self.proposes(seen_as or command) is None
        run(self.project, command)
        self.told = json.loads(self.send(self._events[2], **self._call).stdout or "{}")
        return self.told.get("systemMessage", "")

    def hides(self, command):
        """In a program that cannot be seen into."""
        return self.does(command, "opaque-program")

    def user_runs(self, command):
        time.sleep(0.05)  # files' times are coarse
        run(self.project, command).check_returncode()
        time.sleep(0.05)


class QuickAgent(Agent):
    """The same in this process, for tests with hundreds of events."""

    def heedful(self, *arguments, given="", status=0):
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch.dict(os.environ, self.variables, clear=True),
            mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode()))),
            chdir(self.project if self.project.exists() else self.home),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            code = main(list(map(str, arguments)))
        assert code == status, err.getvalue()
        return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def decision_in(printed):
    if not printed:
        return None
    answer = json.loads(printed)
    if "permission" in answer or not answer:
        return (answer["permission"], answer["agent_message"]) if answer else None
    if fields := answer.get("hookSpecificOutput"):
        return fields["permissionDecision"], fields["permissionDecisionReason"]
    return answer["decision"], answer["reason"]
