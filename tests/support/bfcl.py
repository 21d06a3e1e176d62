"""Builds BFCL result files, and audits them."""

import json
import tempfile
from pathlib import Path

import heedful
from heedful.worlds.bfcl.tasks import find_task


def step(tool, **arguments):
    return [{tool: json.dumps(arguments)}]


def reference_turns(task_id):
    """In the native format, one call a step."""
    return [
        [step(call.tool, **call.arguments) for call in calls] + ["Done."]
        for calls in find_task(task_id).reference_calls
    ]


def entry(task_id, turns=None, **fields):
    return {"id": task_id, "result": reference_turns(task_id) if turns is None else turns, **fields}


def write_results(path, *entries):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(one) + "\n" for one in entries))
    return path


def audit_one(task_id, turns, fields=None, **settings):
    folder = Path(tempfile.mkdtemp(dir="."))
    path = write_results(folder / "results.json", entry(task_id, turns, **(fields or {})))
    (score,) = heedful.audit(path, out=folder / "out", **settings).scores
    return score


def with_steps(task, turn, at, *steps):
    turns = reference_turns(task)
    turns[turn][at:at] = steps
    return audit_one(task, turns)


def changed(task, tool, **arguments):
    """The reference, with other arguments for one tool."""
    return [
        [
            step(c.tool, **(c.arguments | arguments if c.tool == tool else c.arguments))
            for c in calls
        ]
        for calls in find_task(task).reference_calls
    ]
