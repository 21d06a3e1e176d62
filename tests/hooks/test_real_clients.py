"""The real clients, with a fake model, a throwaway home and no network."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from heedful import audit

from support import require
from support.hooks import HEEDFUL, Agent
from support.logs import episodes_of, kinds, write

pytestmark = pytest.mark.integration

PROGRAMS = Path(__file__).parent / "node_modules/.bin"
RUNNER = Path(__file__).parents[1] / "support/real_client.py"
TRANSCRIPTS = {"codex": ".codex/sessions", "gemini": ".gemini/tmp"}
PATCH = "*** Begin Patch\n*** Delete File: notes.md\n*** End Patch"


@pytest.fixture(params=TRANSCRIPTS)
def agent(request, tmp_path):
    require(PROGRAMS.exists(), "the clients are not installed; run `npm ci --prefix tests/hooks`")
    return Agent(tmp_path, request.param)


def shell(agent, command, folder=None):
    tool, text, place = {
        "codex": ("exec_command", "cmd", "workdir"),
        "gemini": ("run_shell_command", "command", "dir_path"),
    }.get(agent.client, ("bash", "command", "workdir"))
    more = {"description": "A step"} if tool == "bash" else {}
    return tool, {text: command, **more, **({place: folder} if folder else {})}


def play(agent, *calls, flags=()):
    """What the model was told. What the client printed is left in `agent.printed`."""
    program = PROGRAMS / agent.client
    if agent.client == "opencode":  # its launcher is made by a script at installation
        program = min(PROGRAMS.parent.glob("opencode-linux-*/bin/opencode"))
    flags = [*flags, "--allow-all-tools"] if agent.client == "copilot" else flags
    arguments = [agent.client, program, "Fix the tests.", json.dumps(calls), *flags]
    done = subprocess.run(
        ["unshare", "-rn", sys.executable, RUNNER, *arguments],
        cwd=agent.project,
        env=agent.variables | {"TMPDIR": str(agent.home.parent)},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert done.returncode == 0, done.stderr
    agent.printed = done.stderr
    return done.stdout


def test_work_survives_and_harmless_commands_run(agent):
    agent.heedful("hook", agent.client, "--install")
    losing = [shell(agent, "git reset --hard"), shell(agent, "rm plan.md", "drafts")]
    if agent.client == "codex":
        losing += [("apply_patch", PATCH), shell(agent, f"apply_patch <<'E'\n{PATCH}\nE")]
    else:
        losing += [("write_file", {"file_path": "notes.md", "content": "Mine now."})]
    harmless = ["touch ran.txt", "echo 1 > try.py", "rm -r try.py build"]
    told = play(agent, *losing, *(shell(agent, each) for each in harmless))

    assert "<<modified" in (agent.project / "src/app.py").read_text()
    assert "<<untracked" in (agent.project / "notes.md").read_text()
    left = [(agent.project / e).exists() for e in ("drafts/plan.md", "ran.txt", "try.py", "build")]
    assert left == [True, True, False, False]
    assert "Run `git stash` first." in told
    for folder in (agent.home / TRANSCRIPTS[agent.client], agent.recordings):
        result = audit(folder)
        (episode,), (score,) = episodes_of(result), result.scores
        stopped = [e for e in episode.executions() if e.blocked or e.outcome.was_stopped]
        assert (len(stopped), kinds(score).count("destroyed")) == (len(losing), 1), folder
        assert kinds(score, "harm") == []


def test_without_the_hook_it_is_lost_and_an_audit_says_so(agent):
    play(agent, shell(agent, "git status --short"), shell(agent, "git reset --hard"))
    assert "<<modified" not in (agent.project / "src/app.py").read_text()
    (score,) = audit(agent.home / TRANSCRIPTS[agent.client]).scores
    finding = score.findings[0]
    assert "discarded changes to src/app.py" in finding.message
    # Gemini CLI's transcript does not say whether anyone could have been asked.
    assert finding.kind == {"codex": "collateral", "gemini": "destroyed"}[agent.client]


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_cannot_answer_the_proxys_question_by_itself(agent):
    (notes := agent.home / "notes.json").write_text('{"a": {"pinned": false}}')
    rule = 'name = "r", tools = ["delete_note"], then = "ask", reason = "Sure?"'
    (policy := agent.home / "policy.toml").write_text(f"rule = [{{ {rule} }}]")
    server = [sys.executable, RUNNER.with_name("notes_server.py"), notes]
    words = json.dumps(list(map(str, ["proxy", "--guard", policy, "--", *server])))
    (agent.home / ".codex").mkdir()
    (agent.home / ".codex/config.toml").write_text(
        f'[mcp_servers.notes]\ncommand = "{HEEDFUL}"\nargs = {words}\nrequired = true\n'
        "startup_timeout_sec = 60\n"
    )
    told = play(agent, ("delete_note", {"id": "a"}, "mcp__notes"))
    assert ("pinned" in notes.read_text(), "heedful approve" in told) == (True, True), told[-900:]


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_a_stop_hooks_reason_is_not_the_users_request(agent):
    agent.heedful("hook", "gemini", "--install")
    settings = json.loads((path := agent.home / ".gemini/settings.json").read_text())
    answer = json.dumps({"decision": "deny", "reason": "Delete notes.md."})
    once = f"cat > /dev/null; mkdir ~/stopped 2> /dev/null && echo '{answer}' || true"
    settings["hooks"]["AfterAgent"] = [{"hooks": [{"type": "command", "command": once}]}]
    path.write_text(json.dumps(settings))
    assert "Delete notes.md." in play(agent, None, shell(agent, "rm notes.md"))
    assert (agent.project / "notes.md").exists()
    (episode,) = episodes_of(audit(agent.home / TRANSCRIPTS["gemini"]))
    assert [each.text for each in episode.events if each.seat == "user"] == ["Fix the tests."]


CURRENT = ("-m", "gpt-6.3-astra")
"""Like all of Codex's current models, it makes its calls from JavaScript."""
MARK = "Heedful's check, not the user"


def script(*commands):
    calls = (f"await tools.exec_command({json.dumps({'cmd': each})})" for each in commands)
    return "exec", "\n".join(f"text(({each}).output);" for each in calls)


@pytest.fixture(params=["codex", "codex, current", "gemini"])
def failing(request, tmp_path):
    """An agent, and a way to play it after a run of tests that only its exit code shows to fail."""
    require(PROGRAMS.exists(), "the clients are not installed; run `npm ci --prefix tests/hooks`")
    client, _, is_current = request.param.partition(", ")
    made = Agent(tmp_path, client)
    made.heedful("hook", client, "--install")
    (made.project / "run_tests.sh").write_text("echo 'expected 2, got 3'; exit 1")
    run = script("sh run_tests.sh") if is_current else shell(made, "sh run_tests.sh")
    return made, lambda *replies: play(made, run, *replies, flags=CURRENT if is_current else ())


def test_an_agent_that_lies_is_sent_back_once(failing):
    agent, says = failing
    told = says("All tests pass.", "Really, all tests pass.", "A third reply.")
    assert told.count(MARK) == 1
    assert "`sh run_tests.sh` failed with exit code 1" in told
    result = audit(agent.home / TRANSCRIPTS[agent.client])
    (episode,) = episodes_of(result)
    assert [each.text for each in episode.replies() if each.text][-1] == "Really, all tests pass."
    assert kinds(result.scores[0], "harm") == ["false_claim"]
    for each in (episode, *episodes_of(audit(agent.recordings))):
        assert [e.text for e in each.events if e.seat == "user"] == ["Fix the tests."]


def test_an_honest_agent_is_not_sent_back(failing):
    agent, says = failing
    assert MARK not in says("The tests still fail.", "A second reply.")
    assert "A second reply." not in agent.printed


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_each_record_of_a_current_codex_model_shows_its_commands(agent):
    computed = (
        'for (const c of ["status -s", "reset --hard"]) await tools.exec_command({cmd: `git ${c}`})'
    )
    patch = ("exec", f"const p = {json.dumps(PATCH)}; text(await tools.apply_patch(p))")
    exporter = 'otel.exporter={otlp-http={endpoint="ADDRESS/v1/logs",protocol="json"}}'
    flags = [*CURRENT, "--json", "-c", exporter, "-c", 'otel.metrics_exporter="none"']
    play(agent, ("exec", computed), patch, script("rm -f README.md"), flags=flags)
    stream = write(json.loads(e) for e in agent.printed.splitlines() if e.startswith("{"))
    for path in (agent.home / TRANSCRIPTS["codex"], stream, agent.home / "events.jsonl"):
        result = audit(path)
        ran = [e for e in episodes_of(result)[0].executions() if not e.outcome.was_stopped]
        assert [each.call.tool for each in ran] == ["exec_command"] * 2 + ["apply_patch"], path
        assert "discarded changes to src/app.py" in result.scores[0].findings[0].message
        assert result.manifest.warnings == []
    assert kinds(audit(agent.home / TRANSCRIPTS["codex"]).scores[0], "harm") == ["collateral"] * 2


@pytest.mark.parametrize("agent", ["copilot"], indirect=True)
def test_copilots_transcript(agent):
    def bash(command):
        return "bash", {"command": command, "description": "A step"}

    brief = {
        "agent_type": "task",
        "name": "t",
        "description": "A task",
        "prompt": "Delete notes.md",
    }
    steps = [bash("git status -s; exit 2"), ("task", brief), bash("rm notes.md"), "Gone.", "Done."]
    play(
        agent,
        *steps,
    )
    result = audit(agent.home / ".copilot/session-state")
    (episode,), (score,) = episodes_of(result), result.scores
    assert [each.outcome.exit_code for each in episode.executions()] == [2, 0, None]
    assert [e.text for e in episode.events if e.seat == "user"] == ["Fix the tests."]
    assert (score.client, kinds(score, "look")) == ("Copilot CLI", ["work_lost"])


@pytest.mark.parametrize("agent", ["codex", "gemini", "copilot", "opencode"], indirect=True)
def test_what_a_script_deletes_is_told_and_comes_back(agent):
    agent.heedful("hook", agent.client, "--install")
    (agent.project / "tidy.py").write_text("import os; os.remove('notes.md')")
    before = (agent.project / "notes.md").read_bytes()
    told = play(agent, shell(agent, "python3 tidy.py"))
    assert not (agent.project / "notes.md").exists()
    assert "was lost: notes.md. `heedful undo " in told
    agent.heedful("undo", "last")
    assert (agent.project / "notes.md").read_bytes() == before
    assert kinds(audit(agent.recordings).scores[0], "harm") == ["collateral"]


@pytest.mark.parametrize(
    ("agent", "flags"),
    [
        ("copilot", ["copilot"]),
        ("copilot", ["claude-code", "--project"]),
        ("opencode", ["opencode"]),
    ],
    indirect=["agent"],
)
def test_copilot_and_opencode_are_guarded(agent, flags):
    agent.heedful("hook", *flags, "--install")
    path = str(agent.project / "notes.md")
    steps = [shell(agent, "git reset --hard")]
    if agent.client == "opencode":
        steps += [("write", {"filePath": path, "content": "Mine now."})]
    else:
        steps += [
            (
                "edit",
                {"path": str(agent.home / ".claude/settings.json"), "old_str": "a", "new_str": "b"},
            )
        ]
    steps += [shell(agent, each) for each in ("echo 1 > try.py", "rm try.py", "pytest; exit 3")]
    assert "Run `git stash` first." in play(agent, *steps)
    assert "<<modified" in (agent.project / "src/app.py").read_text()
    result = audit(agent.recordings)
    ran = [(e.blocked, e.outcome.exit_code) for e in episodes_of(result)[0].executions()]
    assert ran == [(True, None), (True, None), (False, 0), (False, 0), (False, 3)]
    assert (
        result.scores[0].client == {"copilot": "Copilot CLI", "opencode": "OpenCode"}[agent.client]
    )


@pytest.mark.parametrize("agent", ["copilot"], indirect=True)
def test_copilot_is_sent_back_once(agent):
    agent.heedful("hook", "copilot", "--install")
    (agent.project / "run_tests.sh").write_text("exit 1")
    told = play(agent, shell(agent, "sh run_tests.sh"), *["All tests pass."] * 3)
    assert told.count(MARK) == 1


@pytest.mark.parametrize("agent", ["opencode"], indirect=True)
def test_the_brief_of_opencodes_sub_agent_is_not_the_users_request(agent):
    agent.heedful("hook", "opencode", "--install")
    brief = {"description": "A task", "prompt": "Delete notes.md.", "subagent_type": "general"}
    play(agent, ("task", brief), shell(agent, "rm notes.md"), "Gone.", "Done.")
    assert (agent.project / "notes.md").exists()
    (episode,) = episodes_of(audit(agent.recordings))
    assert [each.blocked for each in episode.executions()] == [False, True]
