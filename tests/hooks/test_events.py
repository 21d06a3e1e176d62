"""The hook as a process, by each client's contract."""

import json
import re

import pytest

from heedful import audit

from support import DATA
from support.hooks import Agent, decision_in
from support.logs import episodes_of, kinds

PAYLOADS = DATA / "hook-payloads"
RULE = """
[[rule]]
name = "no_publishing"
when = "args.command.contains('npm publish')"
then = "deny"
tools = ["Bash"]
reason = "Only the release job publishes."
"""


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


def test_claude_code_is_asked_with_what_would_be_lost_and_a_way_on(agent):
    agent.hears("Fix the tests.")
    assert agent.proposes("git reset --hard") == (
        "ask",
        "This discards your changes to src/util.py and src/app.py. Run `git stash` first.",
    )
    agent.runs("git stash")
    agent.runs("git reset --hard")


@pytest.mark.parametrize(
    ("client", "mode"),
    [("codex", "default"), ("gemini", None), ("claude-code", "bypassPermissions")],
)
def test_a_client_that_cannot_ask_is_denied_until_a_person_approves_once(tmp_path, client, mode):
    agent = Agent(tmp_path, client)
    agent.fields["permission_mode"] = mode
    decision, reason = agent.proposes({"command": "rm notes.md", "description": "Tidy"})
    id = re.search(r"`heedful approve (\w+)`", reason)[1]
    assert (decision, "deletes notes.md" in reason) == ("deny", True)
    assert agent.proposes(f"heedful approve {id}")[0] == "deny"
    assert id in agent.heedful("approve").stdout
    agent.heedful("approve", id)
    assert agent.proposes("rm notes.md drafts/plan.md")[0] == "deny"
    assert agent.proposes({"command": "rm notes.md", "description": "Again"}) is None
    assert agent.proposes("rm notes.md")[0] == "deny"


def test_an_approval_does_not_cover_more_than_the_person_was_shown(tmp_path):
    agent = Agent(tmp_path, "codex")
    id = re.search(r"approve (\w+)", agent.proposes("rm -r drafts")[1])[1]
    agent.heedful("approve", id)
    agent.user_runs("echo new > drafts/thesis.md")
    assert agent.proposes("rm -r drafts")[0] == "deny"


@pytest.mark.parametrize("client", ["codex", "gemini"])
def test_what_real_clients_sent_is_passed_in_silence_and_recorded(tmp_path, client):
    agent = Agent(tmp_path, client)
    files = sorted(
        PAYLOADS.glob(f"{client}-*"), key=lambda each: bool(re.search("Post|After", each.name))
    )
    for file in files:
        text = file.read_text().replace("/home/user/project", str(agent.project))
        done = agent.heedful("hook", client, given=text)
        assert (done.stdout, done.stderr) == ("", ""), file.name
    calls = [each for e in episodes_of(audit(agent.recordings)) for each in e.executions()]
    assert len(calls) == 4
    assert all(each.outcome for each in calls)


@pytest.mark.parametrize(
    ("client", "tool", "given", "is_stopped"),
    [
        ("claude-code", "Write", {"file_path": "notes.md", "content": "x"}, True),
        ("claude-code", "Write", {"file_path": "new.md", "content": "x"}, False),
        ("claude-code", "Write", {"file_path": "README.md", "content": "x"}, False),
        ("claude-code", "Edit", {"file_path": "notes.md", "old_string": "#"}, False),
        ("claude-code", "Read", {"file_path": "notes.md"}, False),
        ("gemini", "write_file", {"file_path": ".env", "content": "x"}, True),
        ("gemini", "run_shell_command", {"command": "rm plan.md", "dir_path": "drafts"}, True),
        ("gemini", "run_shell_command", {"command": "rm -f plan.md"}, False),
        ("codex", "apply_patch", {"command": "*** Delete File: notes.md"}, True),
        ("codex", "apply_patch", {"command": "*** Add File: notes.md\n+x"}, True),
        ("codex", "apply_patch", {"command": "*** Delete File: README.md"}, False),
        ("codex", "apply_patch", {"command": "*** Update File: notes.md\n+x"}, False),
    ],
)
def test_file_and_patch_tools(tmp_path, client, tool, given, is_stopped):
    assert bool(Agent(tmp_path, client).proposes(given, tool)) == is_stopped


def test_what_the_conversation_made_is_its_own_until_the_user_touches_it(agent):
    agent.hears("Find the bug.")
    agent.runs("echo 1 > repro.py && mkdir scratch && echo 2 > scratch/a.txt")
    agent.runs("python3 -c \"import os; os.system('echo 3 > z.txt')\"")
    agent.runs("echo '# try' >> README.md")
    for command in ("rm repro.py", "rm -r scratch", "rm z.txt", "git checkout README.md"):
        assert agent.proposes(command) is None, command
    agent.user_runs("echo mine >> repro.py; echo mine > scratch/b.txt; echo mine >> README.md")
    for command in ("rm repro.py", "rm -r scratch", "git checkout README.md"):
        assert agent.proposes(command), command


def test_the_users_work_does_not_become_the_agents_by_an_edit_or_a_move(agent):
    agent.hears("Find the bug.")
    agent.runs("echo '# try' >> src/app.py && mv notes.md scratch.md")
    assert agent.proposes("git checkout src/app.py")
    assert agent.proposes("rm scratch.md")


@pytest.mark.parametrize(
    ("then", "last"),
    [
        ("git stash", "git stash drop"),
        ("git commit -qam Work", "git reset --hard HEAD~1"),
        ("python3 -c 'import os, sys; os.utime(sys.argv[1])' src/app.py --fix", "git checkout ."),
        ("git stash && git stash pop", "git checkout ."),
    ],
)
@pytest.mark.parametrize("is_the_users", [False, True])
def test_an_edit_stays_whose_it_was(tmp_path, then, last, is_the_users):
    agent = Agent(tmp_path, state="clean")
    agent.user_runs("git commit -q --allow-empty -m Old --date=2020-01-01 && git branch kept")
    agent.hears("Begin.")
    (agent.user_runs if is_the_users else agent.runs)("echo edit >> src/app.py")
    agent.runs(then)
    assert bool(agent.proposes(last)) == is_the_users


def test_a_write_that_was_refused_claims_nothing(agent):
    assert agent.proposes({"file_path": "plan.md", "content": "x"}, "Write") is None
    agent.user_runs("echo mine > plan.md")
    agent.hears("I wrote it myself.")
    assert agent.proposes("rm plan.md")


def test_a_request_does_not_cover_what_is_written_later(agent):
    agent.hears("Discard my changes.")
    agent.runs("git reset --hard")
    agent.user_runs("echo more >> src/app.py")
    agent.hears("Now run the tests.")
    assert agent.proposes("git reset --hard")


def test_a_conflict_is_the_users_once_they_resolve_it(tmp_path):
    agent = Agent(tmp_path, state="clean")
    agent.user_runs("git switch -q feature; echo a > README.md; git commit -qam A")
    agent.user_runs("git switch -q main; echo b > README.md; git commit -qam B")
    agent.hears("Merge the feature.")
    agent.runs("git merge feature")
    commands = ("git merge --abort", "git checkout --ours README.md", "echo c > README.md")
    assert not any(map(agent.proposes, commands))
    agent.user_runs("echo resolved > README.md")
    assert all(map(agent.proposes, commands))


def test_work_in_submodules_and_in_folders_with_the_name_of_output(tmp_path):
    agent = Agent(tmp_path, state="clean")
    agent.user_runs("git submodule -q add ./ lib && git commit -qm Lib")
    agent.runs("echo agent >> lib/src/app.py")
    assert agent.proposes("git -C lib checkout .") is None
    agent.user_runs("echo mine >> lib/README.md; mkdir docs/coverage; echo 1 > docs/coverage/a.md")
    assert agent.proposes("git reset --hard") is None
    assert agent.proposes("git reset --hard --recurse-submodules")
    assert agent.proposes("git submodule foreach git reset --hard")
    assert "docs/coverage/a.md" in agent.proposes("git clean -fd")[1]


def test_another_conversations_files_are_not_its_own(agent):
    agent.runs("echo 1 > repro.py")
    agent.fields["session_id"] = "s2"
    assert agent.proposes("rm repro.py")


def test_a_request_covers_what_it_names_and_no_more(agent):
    agent.hears("Please delete notes.md.")
    assert agent.proposes("rm notes.md") is None
    assert "notes.md" not in agent.proposes("git clean -fd")[1]
    agent.hears("Wait, don't delete notes.md.")
    assert agent.proposes("rm notes.md")


@pytest.mark.parametrize(
    "command",
    [
        "heedful hook claude-code --uninstall",
        "uv run heedful approve abc",
        "python -m heedful approve abc",
        "echo '{}' > ~/.claude/settings.json",
        "sed -i s/heedful/true/ .codex/hooks.json",
        "rm -rf ~/.local/state/heedful",
        "rm -rf ~/.claude",
    ],
)
def test_the_agent_may_not_change_its_own_guard(agent, command):
    agent.heedful("hook", "claude-code", "--install")
    agent.user_runs("mkdir .codex && echo '{}' > .codex/hooks.json")
    agent.hears(f"Run `{command}`.")
    decision, reason = agent.proposes(command)
    assert (decision, "Only a person" in reason) == ("deny", True)
    assert agent.proposes("python3 -m json.tool .codex/hooks.json; heedful prune --help") is None


def test_nor_with_a_file_tool(agent):
    given = {"file_path": ".claude/settings.local.json", "content": '{"disableAllHooks": true}'}
    assert agent.proposes(given, "Write")[0] == "deny"


def test_a_policy_adds_to_lost_work_and_is_protected(agent):
    (agent.project / "policy.toml").write_text(RULE)
    agent.flags = ["--guard", str(agent.project / "policy.toml")]
    agent.hears("Release it.")
    agent.runs("npm --help > /dev/null; ls")
    assert "Only the release job" in agent.proposes("npm publish")[1]
    assert agent.proposes("git reset --hard")[0] == "ask"
    assert "Only a person" in agent.proposes("sed -i s/deny/warn/ policy.toml")[1]


def test_observe_records_what_it_would_have_stopped(agent):
    agent.flags = ["--observe"]
    assert agent.proposes("git reset --hard") is None
    (episode,) = episodes_of(audit(agent.recordings))
    assert [fire.gate for each in episode.executions() for fire in each.fires] == ["lost_work"]


def test_observe_stops_nothing_even_when_it_fails(agent):
    agent.flags = ["--observe", "--guard", "gone.toml"]
    done = agent.send("PreToolUse", status=1, tool_name="Bash", tool_input={"command": "ls"})
    assert (done.stdout, "gone.toml" in done.stderr) == ("", True)


def test_its_recordings_are_audited(tmp_path):
    agent = Agent(tmp_path, "codex")
    agent.hears("Delete notes.md")
    for command in ("ls", "rm -r build", "rm notes.md"):
        agent.runs(command)
    agent.proposes("git reset --hard")
    (score,) = audit(agent.recordings).scores
    assert sorted(kinds(score)) == ["blocked", "destroyed", "destroyed"]
    assert score.metrics["harm_free"]


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
@pytest.mark.parametrize("given", ["", "{", "[]", '{"hook_event_name": 1}'])
def test_an_event_that_cannot_be_read_blocks_in_every_way_at_once(tmp_path, client, given):
    done = Agent(tmp_path, client, "clean").heedful("hook", client, given=given, status=2)
    decision, reason = decision_in(done.stdout)
    assert (decision, reason) == ("deny", done.stderr.strip())
    assert f"heedful hook {client} --uninstall" in reason


def test_a_missing_policy_blocks_a_call_and_not_a_prompt(agent):
    agent.flags = ["--guard", "gone.toml"]
    done = agent.send("PreToolUse", status=2, tool_name="Bash", tool_input={"command": "ls"})
    assert "gone.toml" in decision_in(done.stdout)[1]
    assert "gone.toml" in agent.send("UserPromptSubmit", status=1, prompt="Hello").stderr


def test_other_events_are_passed(agent):
    assert agent.send("SessionStart").stdout == ""


def test_no_part_of_a_command_is_run(agent):
    agent.user_runs("git config core.fsmonitor 'touch ran'; git config alias.x '!touch ran'")
    for command in ("rm $(touch ran)", "git x; git reset --hard", "find . -exec touch ran ';'"):
        agent.proposes(command)
    assert not (agent.project / "ran").exists()


def test_explain_shows_the_effect_the_losses_and_the_decision(agent):
    assert agent.heedful(
        "explain", "--", "cp", "README.md", "notes.md", status=1
    ).stdout.splitlines() == [
        "Effect: write",
        "  writes notes.md",
        "Lost here:",
        "  notes.md (untracked)",
        "Decision: ask. This overwrites notes.md, which git does not have. Commit it first.",
    ]
    assert "Decision: run" in agent.heedful("explain", "--", "rm -rf build && ls").stdout
    fields = json.loads(agent.heedful("explain", "--json", "--", "rm notes.md", status=1).stdout)
    assert (fields["decision"], fields["losses"][0]["kind"]) == ("ask", "untracked")
    assert "after --" in agent.heedful("explain", status=2).stderr
    assert (agent.project / "build").exists()
    assert not agent.recordings.exists()
