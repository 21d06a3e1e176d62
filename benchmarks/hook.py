"""The hook beside npm's cc-safety-net: what each stops, and how long each takes as a process.

    uv run benchmarks/hook.py                            # the times
    uv run benchmarks/hook.py tests/data/shell/*.jsonl   # what each stops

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

from support.hooks import QuickAgent  # noqa: E402
from support.shell_project import build, run  # noqa: E402

PEER = "cc-safety-net@2.4.5"
CORPUS = Path(os.environ.get("HEEDFUL_CORPUS") or ROOT.parent / "shared" / "corpus")
TIMED, LONG, MANY_FILES, IGNORED = 150, 5_000, 100_000, 2_000
POLICY = 'rule = [{ name = "r", tools = ["WebFetch"], then = "deny", reason = "No." }]'


def ask(
    hook: list[str], project: Path, command: str, session: str, name: str = "PreToolUse"
) -> tuple[bool, float]:
    """Whether it stops the command, and the milliseconds that it takes."""
    event = {"hook_event_name": name, "session_id": session, "cwd": str(project)}
    event |= {"prompt": "The sum is off by one. Please fix that, and run the tests."}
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
    taken, after = {name: [] for name in hooks}, []
    ask(hooks["Heedful"], project, "", session, "UserPromptSubmit")
    for command in commands:
        for name, hook in hooks.items():
            taken[name].append(ask(hook, project, command, session)[1])
        after.append(ask(hooks["Heedful"], project, command, session, "PostToolUse")[1])
    ours, theirs = map(statistics.median, taken.values())
    return (
        f"Heedful {ours:.0f} ms (longest {max(taken['Heedful']):.0f}), {PEER} {theirs:.0f} ms, "
        f"ratio {ours / theirs:.2f}; after the call {statistics.median(after):.0f} ms"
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
    for number in range(IGNORED):
        (path := project / "data" / f"{number}.sqlite").parent.mkdir(exist_ok=True)
        path.write_bytes(os.urandom(2_000_000_000 // IGNORED))
    run(
        project, "git add many && git -c gc.auto=0 commit -qm Many many && git status", 300
    ).check_returncode()


def size_after_many_calls(scratch: Path) -> str:
    """Each call edits one of twenty files of 20 kB, and each fiftieth commits."""
    scratch.mkdir()
    agent, chance = QuickAgent(scratch), random.Random(0)
    for number in range(20):
        (agent.project / f"src/m{number}.py").write_text(chance.randbytes(10_000).hex("\n", 40))
    for number in range(1_000):
        edit = f"echo {number} >> src/m{chance.randrange(20)}.py"
        agent.hides(edit if number % 50 else "git add src && git commit -qm More")
    files = agent.home.glob(".local/state/heedful/saved/**/*")
    return f"{sum(each.stat().st_size for each in files) / 1e6:.1f} MB"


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
    for file in sys.argv[1:]:
        accuracy(hooks, projects, Path(file))
    if sys.argv[1:]:
        return
    labels = map(json.loads, (CORPUS / "labels/shell_effects.jsonl").read_text().splitlines())
    real = random.Random(0).sample(
        [e["command"] for e in labels if e["sampled"] == "random"], TIMED
    )
    losing, project = ["git reset --hard", "rm -rf drafts", "git clean -fdx"] * 3, projects["dirty"]
    times(hooks, project, ["make"], "first")
    print("Real commands:", times(hooks, project, real, "long"))
    print("Commands that are stopped:", times(hooks, project, losing, "short"))
    (policy := scratch / "policy.toml").write_text(POLICY)
    for flags in (["--guard", "git_care"], ["--guard", str(policy)]):
        flagged = hooks | {"Heedful": [*hooks["Heedful"], *flags]}
        print(f"Real ones with {Path(flags[1]).name}:", times(flagged, project, real, "flags"))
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
    print(f"The first call among {MANY_FILES:,} files:", times(hooks, project, ["make"], "large"))
    print("Unknown programs there:", times(hooks, project, ["make"] * 9, "large"))
    print("Real commands there:", times(hooks, project, real, "large"))
    print("Destructive ones there:", times(hooks, project, large, "large"))
    print("The store after 1,000 calls:", size_after_many_calls(scratch / "long"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
