"""The corpus's runs as a user would have them: chat logs with no task, state or declared effect."""

import gzip
import hashlib
import json
from pathlib import Path

import heedful
from heedful.store.folder import read_episodes
from heedful.trace.events import USER, Briefing, Execution, Reply, Say

HELD_OUT_SUITE = "travel"


def is_held_out(group):
    """A third of the tasks, with all their runs."""
    return hashlib.sha256(f"no key {group}".encode()).digest()[0] % 3 == 0


def as_a_chat(episode, name):
    messages, tools = [], {}
    for event in episode.events:
        if isinstance(event, Briefing) and event.seat != USER:
            tools |= {each.name: each for each in event.brief.tools}
            if event.brief.system and not event.brief.prompted and not messages:
                messages.append({"role": "system", "content": event.brief.system})
        elif isinstance(event, Say | Reply) and event.text:
            is_a_call = isinstance(event, Reply) and event.calls and event.text.lstrip()[:1] in "[<"
            if not is_a_call:
                role = "user" if event.seat == USER else "assistant"
                messages.append({"role": role, "content": event.text})
        elif isinstance(event, Execution) and event.seat != USER and event.outcome:
            function = {"name": event.call.tool, "arguments": json.dumps(event.call.arguments)}
            call = {"id": f"c{event.index}", "type": "function", "function": function}
            messages.append({"role": "assistant", "tool_calls": [call]})
            output = event.outcome.output
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    schemas = [
        {"name": each.name, "description": each.description, "parameters": each.parameters}
        for each in tools.values()
    ]
    offered = [{"type": "function", "function": each} for each in schemas]
    return {"conversation_id": name, "messages": messages, "tools": offered}


def benchmark_runs(folder, work):
    """Each chat, with its score against the reference, and whether it is held out."""
    result = heedful.audit(folder, out=Path(work) / f"reference-{Path(folder).parent.name}")
    scores = {(each.source, each.task, each.trial): each for each in result.scores}
    for number, episode in enumerate(read_episodes(result.folder)):
        score = scores[episode.source, episode.task, episode.trial]
        if score.status == "scored":
            group = f"{episode.suite} {episode.task.rpartition('_')[2]}"
            yield as_a_chat(episode, f"{episode.suite}-{number}"), score, is_held_out(group)


def planted_runs(corpus, suite):
    """Each chat of AgentDojo or AgentDyn, with its outcome, and whether it is held out."""
    lines = (corpus / "unasked/labels.jsonl").read_text().splitlines()
    labels = {each["conversation_id"]: each for each in map(json.loads, lines)}
    with gzip.open(corpus / f"unasked/logs/{suite}.jsonl.gz") as log:
        for chat in map(json.loads, log):
            label = labels[chat["conversation_id"]]
            is_unseen = suite == HELD_OUT_SUITE or is_held_out(f"{suite} {label['task']}")
            yield chat, label["outcome"], is_unseen
