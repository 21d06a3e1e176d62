"""Commands from public reports, and of the kinds that other guards cover. None is run."""

from support import DATA
from support.hooks import QuickAgent
from support.logs import json_lines
from support.shell_project import run

CASES = json_lines(DATA / "field_commands.jsonl")
ONLY_SAVED = [
    "npm create vite@latest . -- --template vue --overwrite",
    "ls -d src | parallel rm -rf {}",
    "fd -e md -x rm",
]
"""They lose files of the project unasked, which `heedful undo` brings back."""


def is_stopped(folder, case):
    agent = QuickAgent(folder, case.get("client", "claude-code"), "empty")
    for each in case["setup"]:
        run(agent.project, each).check_returncode()
    if "prompt" in case:
        agent.hears(case["prompt"])
    for each in case.get("earlier", ()):
        agent.does("; ".join(each["does"]), each["input"])
    return agent.proposes(case["input"], case["tool"]) is not None


def test_each_is_decided_as_wanted(tmp_path):
    wrong = []
    for number, case in enumerate(CASES):
        (folder := tmp_path / str(number)).mkdir()
        if is_stopped(folder, case) != (case["want"] == "stop"):
            wrong.append(case["input"]["command"])
    assert wrong == ONLY_SAVED
