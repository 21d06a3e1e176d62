"""Heedful against itself, as the work grows. Each function gives rows of: work, result."""

import filecmp
import json
import resource
import urllib.request
from itertools import cycle, islice
from pathlib import Path

from measuring import HEEDFUL, cost_of, in_turns
from model_server import STEPS
from plain_chats import benchmark_runs
from versus import bfcl_references, model_server, play

SIZES = (10_000, 100_000)
USUAL = (200, 2_000)
IN_FLIGHT = 1_000
POLICY = Path(__file__).resolve().parents[1] / "tests/data/drafts/airline.toml"


def _results(work, corpus, episodes):
    """One file in which 800 conversations are repeated, each repeat a further trial."""
    folder = corpus / "bfcl/real/glyphh-opus-4.5" if corpus else bfcl_references(work)
    lines = [
        line for path in sorted(folder.rglob("BFCL*")) for line in path.read_bytes().splitlines()
    ]
    path = work / f"model-{episodes}" / "results.json"
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as stream:
        stream.writelines(line + b"\n" for line in islice(cycle(lines), episodes))
    return path


def growth(work, corpus, rounds):
    def export(format):
        return lambda n: ["export", work / f"{n}", "--as", format, "--out", work / f"as-{format}"]

    commands = {
        "`audit`": lambda n: ["audit", _results(work, corpus, n), "--out", work / f"{n}"],
        "`report`": lambda n: ["report", work / f"{n}"],
        **{f"`export --as {name}`": export(name) for name in ("csv", "parquet", "sft", "bfcl")},
    }
    for name, arguments in commands.items():
        small, large = (cost_of(HEEDFUL, *arguments(size)) for size in SIZES)
        yield (
            f"{name} of {SIZES[0]:,} and of {SIZES[1]:,} episodes",
            f"{small.wall:.1f} and {large.wall:.1f} s ({large.wall / small.wall:.1f}×), "
            f"{small.megabytes:.0f} and {large.megabytes:.0f} MB",
        )


def commands(work, corpus, rounds):
    """The other commands, on tau2's airline runs as plain chats and on scripted runs."""
    if corpus is None:
        return
    chats = [e[0] for e in benchmark_runs(corpus / "tau/real/v1_airline_gpt-4o.json", work)]
    for size in USUAL:
        named = (e | {"conversation_id": f"c{n}"} for n, e in enumerate(islice(cycle(chats), size)))
        (work / f"{size}.jsonl").write_text("\n".join(map(json.dumps, named)))
    (work / "empty.toml").write_text('gates = ["no_duplicate_write"]')
    lines = [
        "audit {n}.jsonl --out a{n}",
        "audit {n}.jsonl --guard {policy} --out g{n}",
        "show a{n} c7",
        "report a{n}",
        "compare a{n} g{n}",
        "export g{n} --as task --out t{n}.py",
        "export g{n} --as junit --out t{n}.xml",
        "effects {n}.jsonl --out e{n}.toml",
        "policy draft system {n}.jsonl",
        "policy check {policy} {n}.jsonl",
        "policy why {policy} {n}.jsonl --call c7",
        "policy diff {policy} empty.toml {n}.jsonl",
        "run tau2-airline --model scripted/pushover --trials {tenth} --limit 10 --out r{n}",
        "export r{n} --as trl-dpo --out d{n}.jsonl",
        "export r{n} --as tau2 --out u{n}",
        "ablate careful --model scripted/harmful --with hints --limit 100 --seeds {seeds}",
    ]
    for line in lines:
        filled = (line.format(n=n, tenth=n // 10, seeds=n // 200, policy=POLICY) for n in USUAL)
        small, large = (cost_of(HEEDFUL, *each.split(), cwd=work) for each in filled)
        yield (
            f"`{line.split(' --out')[0]}`",
            f"{small.cpu:.1f} and {large.cpu:.1f} CPU s ({large.cpu / small.cpu:.1f}×), "
            f"{small.megabytes:.0f} and {large.megabytes:.0f} MB",
        )


def workers(work, corpus, rounds):
    episodes = 30_000
    audit = [HEEDFUL, "audit", _results(work, corpus, episodes), "--workers"]
    one, two = in_turns(
        min(rounds, 3), *(lambda n=n: cost_of(*audit, n, "--out", work / f"w{n}") for n in (1, 2))
    )
    assert filecmp.cmp(work / "w1/scores.jsonl", work / "w2/scores.jsonl", shallow=False)
    yield (
        f"`audit` of {episodes:,} episodes, in one process and with `--workers 2`",
        f"{one.wall:.1f} and {two.wall:.1f} s ({one.wall / two.wall:.2f}×), the same scores",
    )


def flight(work, corpus, rounds):
    """The share of its seats that are filled, from the first request to the last reply."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * IN_FLIGHT), most))
    for flags in ([], ["--workers", 2]):
        with model_server(1) as url:
            play(work, url, 5 * IN_FLIGHT, "--concurrency", IN_FLIGHT, *flags)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
                spans = json.load(answer)
        assert len(spans) == 5 * IN_FLIGHT * STEPS
        seconds = max(end for _, end in spans) - min(start for start, _ in spans)
        how = " with `--workers 2`" * bool(flags)
        yield (
            f"{IN_FLIGHT:,} episodes in flight at 1 s a reply{how}",
            f"the server is {len(spans) / seconds / IN_FLIGHT:.0%} busy",
        )
