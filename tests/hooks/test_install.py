import json
import shlex

import pytest

from support.hooks import HEEDFUL, Agent

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint --name é"}]}


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path, state="clean")


def commands_in(path):
    groups = (group for each in json.loads(path.read_text())["hooks"].values() for group in each)
    return [handler["command"] for group in groups for handler in group["hooks"]]


@pytest.mark.parametrize("client", FILES)
@pytest.mark.parametrize("flags", [[], ["--project"]])
def test_it_is_added_once_and_the_rest_is_kept(agent, client, flags):
    path = (agent.project if flags else agent.home) / FILES[client]
    path.parent.mkdir()
    before = {"model": "x", "hooks": {"PreToolUse": [THEIRS], "BeforeTool": [THEIRS]}}
    path.write_text(json.dumps(before), encoding="utf-8-sig")
    path.chmod(0o600)
    for _ in range(2):
        assert str(path) in agent.heedful("hook", client, "--install", *flags).stdout
    events = 6 if client == "claude-code" else 4
    assert commands_in(path).count(shlex.join([HEEDFUL, "hook", client])) == events
    assert "Removed" in agent.heedful("hook", client, "--uninstall", *flags).stdout
    assert (json.loads(path.read_text()), path.stat().st_mode & 0o777) == (before, 0o600)
    assert "has no hook" in agent.heedful("hook", client, "--uninstall", *flags).stdout


@pytest.mark.parametrize(
    "text", ['{"a": 1', "[]", '{"hooks": []}', '{"hooks": {"PreToolUse": {}}}', '{"a": 1, "a": 2}']
)
@pytest.mark.parametrize("action", ["--install", "--uninstall"])
def test_damaged_settings_are_left_alone(agent, text, action):
    path = agent.project / FILES["claude-code"]
    path.parent.mkdir()
    path.write_text(text)
    done = agent.heedful("hook", "claude-code", action, "--project", status=2)
    assert (str(path) in done.stderr, path.read_text()) == (True, text)


def test_a_policy_is_checked_and_named_by_its_whole_path(agent):
    agent.heedful("hook", "codex", "--install", "--guard", "my policy.toml", status=2)
    assert not (agent.home / ".codex").exists()
    (agent.project / "my policy.toml").write_text('gates = ["generic"]')
    done = agent.heedful("hook", "codex", "--install", "--guard", "my policy.toml")
    assert "trust it" in done.stdout
    last_words = {shlex.split(each)[-1] for each in commands_in(agent.home / FILES["codex"])}
    assert last_words == {str(agent.project / "my policy.toml")}


def test_settings_that_are_a_link_stay_one(agent):
    (agent.home / ".claude").mkdir()
    (agent.home / "dotfiles.json").write_text("{}")
    (agent.home / FILES["claude-code"]).symlink_to(agent.home / "dotfiles.json")
    agent.heedful("hook", "claude-code", "--install")
    assert len(commands_in(agent.home / "dotfiles.json")) == 6


def test_it_finds_the_clients_that_are_here_and_says_which_are_guarded(agent):
    agent.variables["PATH"] = "/nowhere"
    assert "No client" in agent.heedful("hook", "--install", status=2).stderr
    for name in (".codex", ".copilot", ".cursor", ".config/opencode"):
        (agent.home / name).mkdir(parents=True)
    assert agent.heedful("hook", "--status", status=1).stdout.count("not guarded") == 4
    assert agent.heedful("hook", "--install").stdout.count("Added") == 4
    assert not (agent.home / ".claude").exists()
    agent.client = "codex"
    agent.hears("Hello.")
    lines = agent.heedful("hook", "--status").stdout.splitlines()
    assert ["last ran on" in each for each in lines] == [True, False, False, False]
    assert agent.heedful("hook", "--uninstall").stdout.count("Removed") == 4
    assert agent.heedful("hook", "--status", status=1).stdout.count("not guarded") == 4


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("claude-code", '{"disableAllHooks": true}'),
        ("gemini", '{"hooksConfig": {"enabled": false}}'),
    ],
)
def test_hooks_that_are_switched_off_guard_nothing(agent, client, text):
    (path := agent.home / FILES[client]).parent.mkdir()
    path.write_text(text)
    assert "will not run" in agent.heedful("hook", client, "--install", status=2).stderr
    assert "switches hooks off" in agent.heedful("hook", client, "--status", status=1).stdout


def test_comments_in_the_settings_are_kept(agent):
    (path := agent.home / FILES["gemini"]).parent.mkdir()
    path.write_text('// mine\n{\n  "url": "a://b" /* why */\n}\n')
    for action in ("--install", "--install", "--status", "--uninstall"):
        agent.heedful("hook", "gemini", action)
    assert path.read_text() == '// mine\n{\n  "url": "a://b",\n  "hooks": {} /* why */\n}\n'
    path.write_text('{"hooks": {/* none yet */}}')
    assert "BeforeTool" in agent.heedful("hook", "gemini", "--install", status=2).stderr
