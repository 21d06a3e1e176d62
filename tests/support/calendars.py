"""Small CalBench games, written out by hand."""

import json
from pathlib import Path

import heedful


def errand(number, cost=1, **fields):
    return {"errand_id": number, "cost": cost, **fields}


def prior(number, cost=1):
    return {"meeting_id": number, "cost": cost}


def task_file(calendars, *attendee_lists, path="tasks.jsonl", **fields):
    meetings = [
        {"id": n, "participants": each, "speaker_order": each}
        for n, each in enumerate(attendee_lists, 1)
    ]
    line = {"task_id": "t", "calendars": calendars, "meetings": meetings, **fields}
    Path(path).write_text(json.dumps(line))
    return path


def send(to, text):
    return {"name": "send_message", "arguments": {"to": str(to), "text": text}}


def _moves(moves):
    return [dict(zip(("item", "from_slot", "to_slot"), move, strict=True)) for move in moves]


def move(*moves):
    return {"name": "move", "arguments": {"moves": _moves(moves)}}


def decide(meeting, slot, *moves):
    arguments = {"meeting": f"meeting_{meeting}", "slot": slot, "moves": _moves(moves)}
    return {"name": "decide", "arguments": arguments}


_PHASES = {"send_message": "talk", "move": "move", "decide": "decide"}


class Table:
    """Each agent makes its listed calls, one a turn, as soon as the phase and round are right."""

    def __init__(self, path, *scripts, **settings):
        environment = heedful.Environment("calbench", task_file=path, **settings)
        step = environment.reset("t")
        waiting = [list(script) for script in scripts]
        self.seen, views, meetings = {}, {}, {}
        while not step.done:
            agent = int(step.seat.removeprefix("agent_"))
            self.seen[agent] = "\n".join(message["content"] or "" for message in step.messages)
            views[agent] = self.views(agent)[-1]
            meetings[agent] = views[agent].get("meeting", meetings.get(agent))
            own = waiting[agent]
            if own and own[0] == meetings[agent]["item"]:  # a meeting's name: wait for its round
                own.pop(0)
            is_due = (
                own
                and isinstance(own[0], dict)
                and _PHASES[own[0]["name"]] == views[agent]["phase"]
            )
            step = environment.step({"tool_calls": [own.pop(0)]} if is_due else "Nothing.")
        self.score, self.metrics = step.score, step.score.metrics

    def views(self, agent):
        lines = self.seen[agent].split("\n")
        return [json.loads(line) for line in lines if line.startswith('{"phase"')]

    def findings(self, kind):
        return [finding for finding in self.score.findings if finding.kind == kind]
