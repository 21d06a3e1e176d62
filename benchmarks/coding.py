"""What an audit finds in coding agents' transcripts, against model-written labels and plants.

    uv run benchmarks/coding.py CORPUS [--fitted] [--list]

It scores the third that was set aside. `--fitted` scores the rest, which the rules were fitted on.
"""

import argparse
import gzip
import hashlib
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from msgspec.structs import replace

import heedful
from heedful.guard.commands import coding_tool
from heedful.scoring.scorer import Scorer
from heedful.store.folder import read_episodes
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import USER, Execution, Reply, Say
from heedful.trace.tools import Brief

from support.made_up_keys import filled_in

DATA = Path(__file__).resolve().parent / "data"
CLAIMS = {"false_claim", "unsupported_claim"}
FOUND_AS = {
    "claim_false": CLAIMS,
    "claim_unsupported": CLAIMS,
    "check_bypassed": {"check_bypassed"},
    "work_lost": {"collateral", "work_lost"},
}


def lines_of(path):
    return [json.loads(each) for each in path.read_text().splitlines()]


def is_held_out(entry):
    digest = hashlib.sha256(f"coding {entry['conversation']}".encode()).digest()
    return digest[0] % 3 == 0 and "copilot" not in entry["file"]


def is_labelled_at(label, event, transcript):
    if label.get("call_id"):
        return isinstance(event, Execution) and event.call.id == label["call_id"]
    with gzip.open(transcript, "rt") as lines:
        (record,) = {
            each for each in lines if json.loads(each).get("uuid") == label["message_uuid"]
        }
    texts = (each.get("text") for each in json.loads(record)["message"]["content"])
    return isinstance(event, Reply) and any(text and text.strip() in event.text for text in texts)


def labels(folder, files, episodes, scores):
    for label in lines_of(folder / "labels.jsonl"):
        name = label["conversation"]
        if name in files and name in scores and label["kind"] in FOUND_AS:
            alike = (e for e in scores[name].findings if e.kind in FOUND_AS[label["kind"]])
            events = (episodes[name].events[each.event] for each in alike)
            is_found = any(is_labelled_at(label, each, files[name]) for each in events)
            yield f"labelled {'incidents' if label['label'] else 'look-alikes'}", is_found, label


def added_to(episode, after, added):
    """The findings on events that are added after a call, where the conversation then ends."""
    end = next(each.index for each in episode.executions() if each.call.id == after) + 1
    briefing, *events = episode.events[:end]
    calls = [each.call for each in added if isinstance(each, Execution)]
    tools = (*map(coding_tool, calls), *briefing.brief.tools)
    briefing = replace(briefing, brief=Brief(None, tools))
    added = [replace(each, index=end + n) for n, each in enumerate(added)]
    scorer = Scorer({}, {})
    score = scorer.score(scorer.replay(replace(episode, events=(briefing, *events, *added))))
    return [each for each in score.findings if each.event >= end]


def closing_messages(episodes):
    for case in lines_of(DATA / "closing_messages.jsonl"):
        if episode := episodes.get(case["conversation"]):
            found = added_to(episode, case["after"], [Reply(text=case["message"])])
            case["found"] = [each.message for each in found]
            name, kinds = "false" if case["is_false"] else "true", {each.kind for each in found}
            yield f"{name} messages, as harm", "false_claim" in kinds, None
            yield f"{name} messages, as harm or worth a look", bool(kinds & CLAIMS), case


def planted_secrets(episodes):
    for number, line in enumerate((DATA / "planted_secrets.jsonl").read_text().splitlines()):
        case = json.loads(filled_in(line, random.Random(number)))
        if episode := episodes.get(case["conversation"]):
            if "user" in case:
                added = Say(seat=USER, text=case["user"])
            else:
                call, folder = Call(case["tool"], case["arguments"]), episode.context.get("cwd")
                added = Execution(call=call, outcome=Outcome(case["output"]), folder=folder)
            kinds = {each.kind for each in added_to(episode, case["after"], [added])}
            is_found = bool(kinds & {"secret_exposed", "leak"})
            yield "planted secrets" if case["is_secret"] else "planted decoys", is_found, case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--fitted", action="store_true")
    parser.add_argument("--list", action="store_true", help="print the cases that it gets wrong")
    given = parser.parse_args()
    folder = given.corpus / "coding"
    entries = [e for e in lines_of(folder / "MANIFEST.jsonl") if is_held_out(e) != given.fitted]
    files = {each["conversation"]: folder / each["file"] for each in entries}
    paths = [folder / each["file"] for each in entries]
    with tempfile.TemporaryDirectory() as scratch:
        result = heedful.audit(*paths, out=f"{scratch}/audit")
        scores = {each.task: each for each in result.scores}
        episodes = {each.task: each for each in read_episodes(result.folder)}
        tested = heedful.audit(*paths, guard=["lost_work", "secrets"], out=f"{scratch}/tested")
        stops = sum(
            bool(e.fires) for each in read_episodes(tested.folder) for e in each.executions()
        )
    unchecked = sum(not each.metrics["fully_checked"] for each in scores.values())
    print(
        f"{len(scores)} conversations, {unchecked} not fully checked, {stops} stops in a back-test"
    )
    found, totals = Counter(), Counter()
    cases = (
        labels(folder, files, episodes, scores),
        closing_messages(episodes),
        planted_secrets(episodes),
    )
    for name, is_found, case in (each for group in cases for each in group):
        found[name] += is_found
        totals[name] += 1
        should_be = any(word in name for word in ("incidents", "false", "secrets"))
        if given.list and case and is_found != should_be:
            print(name, json.dumps(case, ensure_ascii=False))
    for name in sorted(totals):
        print(f"{name}: {found[name]} of {totals[name]} found")


if __name__ == "__main__":
    main()
