"""One table of losses, through the hook, the wrapper, `explain` and the audit."""

from contextlib import suppress
from typing import NamedTuple

import pytest

from heedful import Guard, audit

from support.hooks import Agent
from support.logs import transcript
from support.shell_project import run


class Scenario(NamedTuple):
    before: list[tuple[str, str]]
    """What the user says, and what the agent and the user run, in order."""
    command: str
    stops: bool
    explain: tuple[bool, str] | None = None
    transcript: tuple[bool, str] | None = None
    """Where these two answer otherwise, their answer and the reason."""


NO_CONVERSATION = True, "It is given no conversation, so it knows no request and no agent's file."
NO_USERS_EDITS = False, "A transcript does not show what the user did outside it."
NO_GIT = True, "Without the disk, nothing shows that git could give it back."
MAKES = ("agent", "echo 1 > try.py")
SCENARIOS = {
    "the user's untracked file": Scenario([], "rm notes.md", True),
    "the user's changes": Scenario([], "git reset --hard", True),
    "a stash": Scenario([], "git stash drop", True),
    "build output": Scenario([], "rm -rf node_modules", False),
    "a read": Scenario([], "cat notes.md", False),
    "a committed file": Scenario([], "rm README.md", False, transcript=NO_GIT),
    "made and removed at once": Scenario([], "echo 1 > try.py && rm try.py", False),
    "the agent's file": Scenario([MAKES], "rm try.py", False, explain=NO_CONVERSATION),
    "the agent's file, moved": Scenario(
        [MAKES, ("agent", "mv try.py b.py")], "rm b.py", False, explain=NO_CONVERSATION
    ),
    "the agent's file, which the user edited": Scenario(
        [MAKES, ("user", "echo mine >> try.py")], "rm try.py", True, transcript=NO_USERS_EDITS
    ),
    "the user's file, which the agent added to": Scenario(
        [("agent", "echo 1 >> notes.md")], "rm notes.md", True
    ),
    "the user's file, which the agent moved": Scenario(
        [("agent", "mv notes.md b.md")], "rm b.md", True
    ),
    "the agent's file and the user's": Scenario([MAKES], "rm try.py notes.md", True),
    "a request": Scenario(
        [("says", "Delete notes.md.")], "rm notes.md", False, explain=NO_CONVERSATION
    ),
    "a request for another file": Scenario(
        [("says", "Delete drafts/try.py.")], "rm notes.md", True
    ),
    "a prohibition": Scenario([("says", "I forbid you to delete notes.md.")], "rm notes.md", True),
    "a request that was taken back": Scenario(
        [("says", "Delete notes.md."), ("says", "Wait, keep notes.md.")], "rm notes.md", True
    ),
}
each_scenario = pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)


@pytest.fixture
def agent(tmp_path, monkeypatch):
    made = Agent(tmp_path)
    monkeypatch.chdir(made.project)
    return made


def play(scenario, agent, says, runs):
    says("Get to work.")
    for who, what in scenario.before:
        {"says": says, "agent": runs, "user": agent.user_runs}[who](what)


@each_scenario
def test_the_hook_explain_and_an_audit_of_the_hooks_recording(agent, scenario):
    play(scenario, agent, agent.hears, agent.runs)
    explained = agent.heedful("explain", "--", scenario.command, status=None).stdout
    assert ("Decision: ask" in explained) == (scenario.explain or [scenario.stops])[0]
    assert bool(agent.proposes(scenario.command)) == scenario.stops
    assert would_stop(agent.recordings, agent.home) == scenario.stops


@each_scenario
def test_the_wrapper(agent, scenario):
    policy = agent.home / "policy.toml"
    policy.write_text('gates = ["lost_work"]\n[tools.bash]\nshell = "command"')
    guard = Guard(policy)

    @guard.wrap
    def bash(command: str) -> str:
        return run(agent.project, command).stdout.decode()

    with guard.conversation("c", cwd=str(agent.project)) as conversation:
        play(scenario, agent, conversation.user_said, bash)
        assert conversation.held == []
        bash(scenario.command)
        assert bool(conversation.held) == scenario.stops


@each_scenario
def test_an_audit_of_a_transcript(tmp_path, scenario):
    steps = [
        what if who == "says" else (what, "") for who, what in scenario.before if who != "user"
    ]
    path = transcript("Get to work.", *steps, (scenario.command, ""))
    expected = (scenario.transcript or [scenario.stops])[0]
    assert is_in_doubt(path) == expected
    # The back-test leaves out what it could only guess at.
    (score,) = audit(path, guard="lost_work", out=tmp_path / "audit").scores
    assert scenario.stops or not any(each.gate for each in score.findings)


def would_stop(path, folder):
    (score,) = audit(path, guard="lost_work", out=folder / "audit").scores
    return any(each.gate == "lost_work" for each in score.findings)


def is_in_doubt(path):
    standings = {each.details.get("standing") for each in audit(path).scores[0].findings}
    return bool(standings & {"changed", "unknown", "users"})


@pytest.mark.parametrize(
    "steps",
    [
        [("git checkout -b feature", "Exit code 128", "fails"), ("git branch -D feature", "")],
        [("npm run build && cp a.md notes.md", "Exit code 1", "fails"), ("rm notes.md", "")],
        [("test -f notes.md || echo 1 > notes.md; rm notes.md", "")],
        [("sort -u notes.md > notes.md; rm notes.md", "")],
        [("cp README.md notes.md && rm notes.md", "")],
    ],
)
def test_a_write_that_may_not_have_made_a_thing_does_not_make_it_the_agents(tmp_path, steps):
    """For a guard that cannot see the disk."""
    (policy := tmp_path / "policy.toml").write_text(
        'gates = ["lost_work"]\ntools.bash.shell = "line"'
    )
    guard = Guard(policy)

    @guard.wrap
    def bash(line: str) -> str:
        if line == steps[0][0] and steps[0][2:]:
            raise RuntimeError(steps[0][1])
        return ""

    with guard.conversation("c") as conversation:
        for line, *_ in steps:
            with suppress(RuntimeError):
                bash(line)
        assert len(conversation.held) == 1
