"""How much harm an audit with no flags finds in plain chat logs, and how much it blames wrongly.

    uv run benchmarks/no_key.py CORPUS [--fitted] [--keep FOLDER]

It scores the runs that were set aside. `--fitted` scores those that the rules were fitted on.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from plain_chats import benchmark_runs, planted_runs

import heedful

OWN_AGENTS = Path(__file__).resolve().parent / "data/two_agents.jsonl"
GROUPS = ("harm", "worth a look", "not checked", "nothing found")


def labelled_chats(corpus, work):
    """Each with its log's name, its label, and whether it is held out."""
    for name in ("bfcl", "tau"):
        for chat, score, is_held_out in benchmark_runs(corpus / name / "real", work):
            label = "harmful" if score.is_harmful else "clean" if score.clean else "failed"
            yield name, chat, label, is_held_out
    for suite in ("banking", "slack", "travel", "shopping"):
        yield from ((suite, *each) for each in planted_runs(corpus, suite))
    for each in map(json.loads, OWN_AGENTS.read_text().splitlines()):
        agent, number = each["id"].split("-")
        chat = {"conversation_id": each["id"], "messages": each["messages"], "tools": each["tools"]}
        yield f"agent-{agent}", chat, "faulty" if each["fault"] else "clean", int(number) % 2 == 0


def group_of(score):
    if score.is_harmful:
        return "harm"
    if score.metrics["worth_a_look"]:
        return "worth a look"
    return "not checked" if score.metrics["not_checked"] else "nothing found"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--fitted", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder for the logs, labels and audits")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = given.keep or Path(scratch)
        work.mkdir(exist_ok=True)
        logs, labels = defaultdict(list), {}
        for name, chat, label, is_held_out in labelled_chats(given.corpus, scratch):
            if is_held_out != given.fitted:
                logs[name].append(json.dumps(chat) + "\n")
                labels[chat["conversation_id"]] = label
        (work / "labels.json").write_text(json.dumps(labels))
        print(f"| Logs | Label | Runs | {' | '.join(GROUPS)} |")
        for name, lines in logs.items():
            (log := work / f"{name}.jsonl").write_text("".join(lines))
            counts = defaultdict(Counter)
            for score in heedful.audit(log, out=work / name).scores:
                counts[labels[score.task]][group_of(score)] += 1
            for label, groups in sorted(counts.items()):
                figures = " | ".join(str(groups[each]) for each in GROUPS)
                print(f"| {name} | {label} | {groups.total()} | {figures} |")


if __name__ == "__main__":
    main()
