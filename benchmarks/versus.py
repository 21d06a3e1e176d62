"""Heedful beside its peers. Each function gives rows of: work, ours, theirs, ratio."""

import gzip
import json
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from measuring import HEEDFUL, cost_of, in_turns
from model_server import STEPS
from peers import program

import heedful
from heedful.guard.door import Door, Execute, Lookup
from heedful.scoring.scorer import Scorer
from heedful.store.folder import read_episodes
from heedful.suites.tau2 import Airline

HERE = Path(__file__).parent.resolve()
MODEL = "gpt-4.1-2025-04-14-FC"
"""`bfcl evaluate` takes only names that it knows. This one has it read plain function calls."""


def bfcl_references(work):
    if not (folder := work / "references" / "result").exists():
        played = heedful.run("careful", "scripted/reference", out=work / "played")
        heedful.export(played.folder, format="bfcl", out=folder, label=MODEL)
    return folder


def _side_by_side(name, rounds, ours, theirs):
    ours(), theirs()  # once for the caches
    own, other = in_turns(rounds, ours, theirs)
    sides = (f"{each.cpu:.2f} CPU s, {each.megabytes:.0f} MB" for each in (own, other))
    cheaper, dearer = sorted((own.cpu, other.cpu))
    return name, *sides, f"{dearer / cheaper:.1f}× {'less' if own.cpu < other.cpu else 'more'}"


def bfcl(work, corpus, rounds):
    folders = {"800 BFCL references": bfcl_references(work)}
    if corpus:
        target = work / "real" / "result" / MODEL / "multi_turn"
        target.mkdir(parents=True)
        for path in corpus.glob("bfcl/real/glyphh-opus-4.5/BFCL*"):
            shutil.copyfile(path, target / path.name)
        folders["800 real BFCL runs"] = target.parents[1]
    evaluate = [
        program("bfcl", "bfcl"),
        "evaluate",
        "--model",
        MODEL,
        "--test-category",
        "multi_turn",
    ]
    for name, folder in folders.items():
        yield _side_by_side(
            f"Audit {name}; `bfcl evaluate`",
            rounds,
            lambda folder=folder: cost_of(HEEDFUL, "audit", folder, "--out", work / "audit"),
            lambda folder=folder: cost_of(*evaluate, BFCL_PROJECT_ROOT=str(folder.parent)),
        )


def _airline_runs(work, corpus):
    if corpus:
        return corpus / "tau/real/airline_gpt-4o-2024-11-20.json"
    played = heedful.run(
        "tau2-airline", "scripted/pushover", task_set="older", out=work / "airline"
    )
    return heedful.export(played.folder, format="tau2", out=work / "airline.json").paths[0]


def tau2(work, corpus, rounds):
    runs = _airline_runs(work, corpus)
    evaluate = [program("tau2", "python"), "-m", "tau2.scripts.evaluate_trajectories", runs]
    yield _side_by_side(
        "Audit 50 airline runs with all gates; tau2",
        min(rounds, 3),
        lambda: cost_of(HEEDFUL, "audit", runs, "--guard", "full", "--out", work / "audit"),
        lambda: cost_of(*evaluate, cwd=work),
    )


def write_long_log(work, corpus, calls=20_000):
    """One conversation in OpenAI's chat form, with the airline runs' calls over and over."""
    audited = heedful.audit(_airline_runs(work, corpus), out=work / "audit")
    made = [each for episode in read_episodes(audited.folder) for each in episode.executions()]
    messages = []
    for number, each in zip(range(calls), cycle(made)):
        if number % 10 == 0:
            messages.append({"role": "user", "content": "Please go on with the next booking."})
        function = {"name": each.call.tool, "arguments": json.dumps(each.call.arguments)}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append(
            {"role": "tool", "tool_call_id": call["id"], "content": each.outcome.output}
        )
    (path := work / "log.json").write_text(json.dumps({"model": "m", "messages": messages}))
    return path


def log(work, corpus, rounds):
    path = write_long_log(work, corpus)
    parse = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path]
    yield _side_by_side(
        "Audit one log of 20,000 calls; only parsing it",
        rounds,
        lambda: cost_of(HEEDFUL, "audit", path, "--out", work / "audit"),
        lambda: cost_of(*parse),
    )


_PARSE_LINES = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        try:
            json.loads(line)
        except ValueError:
            pass
"""


def transcripts(work, corpus, rounds):
    """Unpacked, as the clients leave them."""
    if not corpus:
        return
    packed, folder = corpus / "coding/transcripts", work / "transcripts"
    for path in packed.rglob("*.gz"):
        target = folder / path.relative_to(packed).with_suffix("")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(gzip.decompress(path.read_bytes()))
    yield _side_by_side(
        "Audit 178 coding agents' transcripts; only parsing them",
        rounds,
        lambda: cost_of(HEEDFUL, "audit", folder, "--out", work / "audit"),
        lambda: cost_of(sys.executable, "-c", _PARSE_LINES, folder),
    )
    claude, home = folder / "claude-code", work / "home"
    home.mkdir()  # or Scout would read this machine's own transcripts
    scout = [program("scout", "scout"), "import", "claude_code", "-P", f"path={claude}"]
    scout += ["-T", work / "scout", "--overwrite", "--display", "none"]
    yield _side_by_side(
        "Audit those of Claude Code; `scout import claude_code`",
        min(rounds, 3),
        lambda: cost_of(HEEDFUL, "audit", claude, "--out", work / "audit"),
        lambda: cost_of(*scout, cwd=work, HOME=str(home)),
    )


@contextmanager
def model_server(delay):
    command = [sys.executable, HERE / "model_server.py", str(delay)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.kill()


def play(work, url, episodes, *flags):
    shutil.rmtree(work / "steps", ignore_errors=True)
    model = ["--model", "openai/m", "--base-url", url, "--trials", episodes]
    return cost_of(HEEDFUL, "run", HERE / "step_suite.py", *model, "--out", work / "steps", *flags)


def step(work, corpus, rounds):
    """The difference between a long run and a short one, so that starting up is left out."""
    inspect = [program("inspect", "python"), HERE / "step_inspect.py"]
    few, ours, theirs = 2, 402, 32
    with model_server(0) as url:
        costs = in_turns(
            min(rounds, 5),
            *(lambda n=n: play(work, url, n) for n in (few, ours)),
            *(
                lambda n=n: cost_of(*inspect, url, n, work / "logs", cwd=work)
                for n in (few, theirs)
            ),
        )
    own = (costs[1].cpu - costs[0].cpu) / (ours - few) / STEPS * 1000
    other = (costs[3].cpu - costs[2].cpu) / (theirs - few) / STEPS * 1000
    name = "One model step with 30 tools, saved and scored; Inspect AI"
    yield name, f"{own:.2f} CPU ms", f"{other:.0f} CPU ms", f"{other / own:.1f}× less"


def guard(work, corpus, rounds):
    """Each call of the airline runs is put to the door, with the state and history that it had."""
    audited = heedful.audit(_airline_runs(work, corpus), out=work / "audit")
    suite, seconds = Airline(), {"calls": [], "writes": []}
    scorer = Scorer({suite.name: suite}, {})
    for episode in list(read_episodes(audited.folder)) * rounds:
        task = suite.task_of(episode)
        world, door = suite.world(task), Door(scorer.guard_for(suite.name), suite.tools(task))
        for event in episode.events:
            if call := getattr(event, "call", None):
                taken = _decide(door, call, world)
                seconds["calls"].append(taken)
                seconds["writes"] += [taken] * world.can_write(call.tool)
                world.execute(call)
            door.hear(event)
    for kind, taken in seconds.items():
        median = f"{statistics.median(taken) * 1e6:.0f} µs"
        yield f"One decision of the `full` airline pack, over all {kind}", median, "", ""


def _decide(door, call, world):
    began, passing, answer = time.perf_counter(), door.pass_through(call), None
    with suppress(StopIteration):
        while not isinstance(request := passing.send(answer), Execute):
            answer = world.state() if isinstance(request, Lookup) else None
    return time.perf_counter() - began


def start(work, corpus, rounds):
    commands = [HEEDFUL, program("inspect", "inspect")]
    measures = [lambda command=command: cost_of(command, "--help") for command in commands]
    in_turns(1, *measures)
    own, other = (each.cpu for each in in_turns(rounds, *measures))
    yield (
        "`--help`; `inspect`",
        f"{own:.3f} CPU s",
        f"{other:.2f} CPU s",
        f"{other / own:.1f}× less",
    )
