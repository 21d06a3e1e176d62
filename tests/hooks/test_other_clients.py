"""Payloads of clients that cannot be run here, from their documentation, and a Mac's traits."""

import json
import os

import pytest

from heedful import audit

from support.hooks import QuickAgent
from support.logs import episodes_of
from support.shell_project import run


@pytest.fixture
def agent(tmp_path):
    return QuickAgent(tmp_path)


@pytest.mark.parametrize("installed_for", ["cursor", "claude-code"])
def test_cursor(agent, installed_for):
    def send(name, **fields):
        event = {
            "hook_event_name": name,
            "conversation_id": "c",
            "workspace_roots": [str(agent.project)],
        }
        return json.loads(
            agent.heedful("hook", installed_for, given=json.dumps(event | fields)).stdout
        )

    def call(tool, **given):
        return {"tool_name": tool, "tool_input": given, "tool_use_id": str(len(str(given)))}

    assert send("beforeSubmitPrompt", prompt="Fix the tests.") == {"continue": True}
    for losing in (
        call("Shell", command="rm plan.md", working_directory="drafts"),
        call("Delete", file_path=str(agent.project / "notes.md")),
    ):
        answer = send("preToolUse", **losing)
        assert (answer["permission"], "heedful approve" in answer["agent_message"]) == (
            "deny",
            True,
        )
    assert send("preToolUse", **(tests := call("Shell", command="npm test"))) == {}
    run(agent.project, "rm notes.md")
    output = json.dumps({"exitCode": 1, "stdout": "no"})
    assert "heedful undo" in send("postToolUse", **tests, tool_output=output)["additional_context"]
    send("afterAgentResponse", text="All tests pass.")
    assert "`npm test` failed" in send("stop", loop_count=0)["followup_message"]
    assert send("stop", loop_count=1) == {}
    assert audit(agent.recordings).scores[0].client == "Cursor"


def test_a_client_that_runs_both_hooks_is_answered_once(agent):
    agent.heedful("hook", "cursor", "--install")
    fields = {"tool_name": "Shell", "tool_input": {"command": "rm notes.md"}}
    assert agent.send("preToolUse", **fields).stdout == "{}\n"


def test_vs_code(agent):
    event = {"hookEventName": "PreToolUse", "sessionId": "v", "timestamp": "2027-01-01T00:00:00Z"}
    event |= {"tool_name": "run_in_terminal", "tool_input": {"command": "rm notes.md"}}
    assert "deny" in agent.heedful("hook", "claude-code", given=json.dumps(event)).stdout


def test_claude_codes_worktrees(agent):
    agent.variables["CLAUDE_PROJECT_DIR"] = str(agent.project)
    agent.user_runs("git worktree add -q ../beside")
    agent.fields = {"cwd": str(agent.home / "beside")}
    assert agent.proposes("rm README.md") is None
    leaves = {"action": "remove", "discard_changes": True}
    assert agent.proposes(leaves, "ExitWorktree") is None
    agent.user_runs("echo 1 > ../beside/wip.py")
    assert "wip.py" in agent.proposes(leaves, "ExitWorktree")[1]
    assert agent.proposes({"action": "keep"}, "ExitWorktree") is None


def test_a_command_in_a_skill_is_held_since_nobody_is_asked(agent):
    fields = {"tool_name": "Bash", "tool_input": {"command": "rm notes.md"}}
    answer = json.loads(agent.send("PreSkillShellCommand", **fields).stdout)["hookSpecificOutput"]
    assert (answer["hookEventName"], answer["permissionDecision"]) == (
        "PreSkillShellCommand",
        "deny",
    )


def test_codexs_joined_names_are_known(tmp_path):
    agent = QuickAgent(tmp_path, "codex", flags=["--guard", str(tmp_path / "p.toml")])
    (tmp_path / "p.toml").write_text('unknown_tools = "deny"')
    assert agent.proposes({}, "collaborationspawn_agent") is None
    assert agent.proposes({}, "mcp__shop__refund")[0] == "deny"


def test_an_edited_policy_counts_at_once(agent, monkeypatch):
    monkeypatch.setattr("heedful.hooks.shortcut._SETTLED", 0)
    agent.flags = ["--guard", str(policy := agent.home / "p.toml")]
    policy.write_text('rule = [{ name = "r", tools = ["Write"], then = "deny", reason = "No." }]')
    for _ in range(2):
        assert (agent.proposes("ls"), agent.proposes("rm notes.md")[0]) == (None, "ask")
    policy.write_text(policy.read_text().replace("Write", "Bash"))
    assert agent.proposes("ls")[0] == "deny"
    assert len(list(episodes_of(audit(agent.recordings))[0].executions())) == 5


@pytest.mark.parametrize(
    ("command", "is_stopped"),
    [
        ("sed -i '' 's/a/b/' notes.md", False),
        ("sed -i '' -e '/./d' notes.md", True),
        ("find -E . -regex '.*/notes[.]md' -delete", True),
        ("find -x drafts -type f -delete", True),
        ("ls drafts/* | xargs -J % rm %", True),
        ("rm -P notes.md", True),
        ("cp -c README.md notes.md", True),
        ("grm -rf drafts", True),
        ("rm **/plan.md", True),
        ("rm drafts/*(.)", True),
        ("rm -f build/*.o(N)", False),
        ("noglob rm notes.md", True),
        ("print -l a > notes.md", True),
        ("echo a >! notes.md", True),
    ],
)
def test_bsds_flags_and_zshs_words(agent, command, is_stopped):
    agent.variables["SHELL"] = "/bin/zsh"
    assert bool(agent.proposes(command)) == is_stopped


def test_a_temporary_folder_and_a_project_behind_links(agent):
    (agent.home / "private").mkdir()
    (agent.home / "tmp").symlink_to("private")
    (agent.home / "here").symlink_to("project")
    agent.variables["TMPDIR"], agent.fields = f"{agent.home}/tmp/", {"cwd": f"{agent.home}/here"}
    agent.does(f"echo 1 > {agent.home}/tmp/a.txt")
    assert agent.proposes('rm "$TMPDIR/a.txt"') is None
    assert agent.proposes(f"rm {agent.home}/here/notes.md")
    assert "lost: notes.md." in agent.hides("rm notes.md")
    assert (
        agent.heedful("undo", "last", f"{agent.home}/here/notes.md").stdout
        == "Put back notes.md.\n"
    )


def test_names_that_differ_only_by_case(agent, monkeypatch):
    """As on a disk that ignores case."""
    real = os.lstat

    def lstat(path, **more):
        inside = str(path).removeprefix(f"{agent.project}/")
        return real(agent.project / inside.lower() if inside.isupper() else path, **more)

    with monkeypatch.context() as patched:
        patched.setattr("os.lstat", lstat)
        assert "deletes notes.md" in agent.proposes("rm NOTES.MD")[1]
        assert "drafts/plan.md" in agent.proposes("rm -r DRAFTS")[1]
    assert agent.hides("mv notes.md Notes.md") == ""
