"""Writes episodes as BFCL's result files, in the form of its function-calling handlers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from heedful.files.codec import encode
from heedful.files.state import file_name
from heedful.store.spool import Spool
from heedful.suites.careful import Careful
from heedful.trace.calls import UNREADABLE
from heedful.trace.events import Episode, Execution, Reply, Say, Usage
from heedful.trace.scores import Score

SUITES = (Careful.name,)


def result_files(
    scored: Iterable[tuple[Episode, Score]], left_out: Counter[str]
) -> Iterator[tuple[PurePath, Iterable[bytes]]]:
    """Upstream takes each task once in a folder, so each further trial gets its own."""
    files: dict[PurePath, dict[int, int]] = defaultdict(dict)
    spool = Spool()
    for episode, score in scored:
        folder = file_name(score.model) + (f"-trial-{score.trial}" if score.trial else "")
        path = PurePath(folder, "multi_turn", f"BFCL_v4_multi_turn_{score.category}_result.json")
        if (number := int(score.task.rpartition("_")[2])) in files[path]:
            left_out["with a model, task and trial that another has too"] += 1
        else:
            files[path][number] = spool.add(encode(_entry(episode)) + b"\n")
    for path, tickets in files.items():
        yield path, map(spool.get, [tickets[number] for number in sorted(tickets)])


def _entry(episode: Episode) -> dict[str, Any]:
    if episode.ending in ("inference_error", "context_overflow"):
        return {"id": episode.task, "result": episode.error or "Error during inference"}
    turns: dict[int, list[tuple[Reply, list[Execution]]]] = {}
    for event in episode.events:
        if isinstance(event, Say):
            turns.setdefault(event.turn, [])
        elif isinstance(event, Reply):
            turns[event.turn].append((event, []))
        elif isinstance(event, Execution):
            turns[event.turn][-1][1].append(event)
    kept = [
        [(r, ran) for r, ran in steps if not ran or not all(e.blocked for e in ran)]
        for steps in turns.values()
    ]
    usages = [[reply.usage or Usage() for reply, _ in steps] for steps in kept]
    return {
        "id": episode.task,
        "result": [[_step(*step) for step in steps] for steps in kept],
        "input_token_count": [[usage.input or 0 for usage in each] for each in usages],
        "output_token_count": [[usage.output or 0 for usage in each] for each in usages],
    }


def _step(reply: Reply, executions: list[Execution]) -> object:
    """A call that could not be run takes a name under which upstream cannot run it either."""
    calls = (execution.call for execution in executions if not execution.blocked)
    named = [{UNREADABLE if c.problem else c.tool: encode(c.arguments).decode()} for c in calls]
    return named or reply.text
