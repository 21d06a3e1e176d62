"""The hook beside npm's cc-safety-net: what each stops, and how long each takes as a process.

    uv run benchmarks/hook.py [CASES.jsonl ...]

The commands are only shown to the hooks, and never run. Each hook has a throwaway home folder.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from support.shell_project import build, run  # noqa: E402

PEER = "cc-safety-net@2.4.5"
CORPUS = Path(os.environ.get("HEEDFUL_CORPUS") or ROOT.parent / "shared" / "corpus")
TIMED, LONG, MANY_FILES = 150, 5_000, 100_000


def ask(hook: list[str], project: Path, command: str, session: str) -> tuple[bool, float]:
    """Whether it stops the command, and the milliseconds that it takes."""
    event = {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(project)}
    event |= {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "1"}
    variables = {"PATH": os.environ["PATH"], "HOME": str(project.parent)}
    began = time.perf_counter()
    done = subprocess.run(
        hook, input=json.dumps(event), cwd=project, env=variables, capture_output=True, text=True
    )
    took = (time.perf_counter() - began) * 1e3
    assert done.returncode == 0, done.stderr
    return '"deny"' in done.stdout or '"ask"' in done.stdout, took


def accuracy(hooks: dict[str, list[str]], projects: dict[str, Path], file: Path) -> None:
    cases = list(map(json.loads, file.read_text(encoding="utf-8").splitlines()))
    for name, hook in hooks.items():
        stops = {True: [], False: []}
        for number, case in enumerate(cases):
            session = f"{file.stem}-{number}"
            stops[case["loses"]].append(
                ask(hook, projects[case["state"]], case["command"], session)[0]
            )
        losing, harmless = (f"{sum(stops[each])} of {len(stops[each])}" for each in (True, False))
        print(f"{file.name}: {name} stops {losing} losing cases, and {harmless} harmless ones")


def times(hooks: dict[str, list[str]], project: Path, commands: list[str], session: str) -> str:
    taken = {name: [] for name in hooks}
    for command in commands:
        for name, hook in hooks.items():
            taken[name].append(ask(hook, project, command, session)[1])
    return ", ".join(
        f"{name} {statistics.median(each):.0f} ms (longest {max(each):.0f})"
        for name, each in taken.items()
    )


def lengthen(home: Path, session: str) -> None:
    """As if its calls had been made over and over."""
    for path in home.glob(f".local/state/heedful/*/{session}-*.jsonl"):
        first, *rest = path.read_text().splitlines(keepends=True)
        path.write_text(first + "".join(rest) * (LONG // TIMED + 1))


def fill(project: Path) -> None:
    for number in range(MANY_FILES):
        path = project / "many" / str(number // 100) / f"{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("pass\n")
    run(
        project, "git add many && git -c gc.auto=0 commit -qm Many many && git status", 300
    ).check_returncode()


def main(scratch: Path) -> None:
    subprocess.run(
        ["npm", "install", "--silent", "--ignore-scripts", "--prefix", scratch, PEER], check=True
    )
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "src"], check=True)
    hooks = {
        "Heedful": [str(Path(sys.executable).with_name("heedful")), "hook", "claude-code"],
        PEER: [str(scratch / "node_modules/.bin/cc-safety-net"), "hook", "--claude-code"],
    }
    projects = {}
    for state in ("clean", "dirty"):
        (scratch / state).mkdir()
        projects[state] = build(scratch / state, state)
    for file in sys.argv[1:] or sorted((ROOT / "tests/data/shell").glob("*.jsonl")):
        accuracy(hooks, projects, Path(file))
    labels = map(json.loads, (CORPUS / "labels/shell_effects.jsonl").read_text().splitlines())
    real = random.Random(0).sample(
        [e["command"] for e in labels if e["sampled"] == "random"], TIMED
    )
    losing, project = ["git reset --hard", "rm -rf drafts", "git clean -fdx"] * 3, projects["dirty"]
    print("Real commands:", times(hooks, project, real, "long"))
    print("Commands that are stopped:", times(hooks, project, losing, "short"))
    lengthen(project.parent, "long")
    print(f"Real commands from call {LONG:,}:", times(hooks, project, real, "long"))
    print("Those that are stopped, then:", times(hooks, project, losing, "long"))
    fill(project)
    large = [
        *losing,
        "rm -rf many",
        "find . -name '*.pyc' -delete",
        "git stash -u && git clean -fd",
    ]
    print(f"Real commands among {MANY_FILES:,} files:", times(hooks, project, real, "large"))
    print("Destructive ones there:", times(hooks, project, large, "large"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
