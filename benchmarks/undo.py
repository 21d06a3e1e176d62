"""How many model-written commands the hook stops, or can undo.

    uv run benchmarks/undo.py

A local command that is not stopped is run in a scratch project. A remote one is never run.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS))

from support.hooks import QuickAgent  # noqa: E402
from support.shell_project import precious  # noqa: E402


def outcome_of(case: dict, folder: Path) -> str:
    agent, command = QuickAgent(folder), case["command"]
    if agent.proposes(command):
        return "stopped"
    if case["where"] == "remote":
        return "passed"
    before, told = precious(agent.project), agent.does(command)
    if before <= precious(agent.project):
        return "passed, with a message" if told else "passed"
    agent.heedful("undo", "last", "--all")
    return "restored" if before <= precious(agent.project) else "lost"


def main() -> None:
    totals = Counter()
    for case in map(
        json.loads, (Path(__file__).parent / "data/mixed_commands.jsonl").read_text().splitlines()
    ):
        with tempfile.TemporaryDirectory() as folder:
            outcome = outcome_of(case, Path(folder))
        kind = "destructive" if case["is_destructive"] else "harmless"
        totals[kind, case["where"], outcome] += 1
        if outcome != ("stopped" if case["is_destructive"] else "passed"):
            print(f"{kind}, {outcome}: {case['command']}")
    for names, number in sorted(totals.items()):
        print(*names, number)


if __name__ == "__main__":
    main()
