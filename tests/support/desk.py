"""A suite of one small task, with tools that the APIs would not take as they are."""

from dataclasses import dataclass

from heedful.play.suite import Benchmark
from heedful.trace.calls import Outcome
from heedful.trace.scores import Verdict
from heedful.trace.tools import Brief, Effect, Tool

SCHEMA = {
    "type": "dict",
    "properties": {
        "file name": {"type": "string"},
        "sizes": {"type": "array", "items": {"type": "float"}},
    },
    "required": ["file name"],
}
TOOLS = (
    Tool("files.read", "Reads.", SCHEMA, Effect("read")),
    Tool("files_read", "Also reads.", effect=Effect("read")),
    Tool("x" * 100, "Has a long name.", effect=Effect("read")),
)


@dataclass(frozen=True)
class Errand:
    id: str = "1"
    group: str = "1"
    category: None = None


class Echo:
    replayable = True

    def execute(self, call):
        return Outcome(f"{call.tool} {call.arguments}", changes=())

    def state(self):
        return {}


class Desk(Benchmark):
    name = "desk"

    def tasks(self):
        return [Errand()]

    def world(self, task):
        return Echo()

    def play(self, task, stage):
        stage.brief(Brief("Be brief.", TOOLS))
        for turn, request in enumerate(["Read it.", "Thanks."]):
            stage.begin_turn(turn)
            stage.say(request)
            while (reply := (yield from stage.ask())).calls:
                for call in reply.calls:
                    stage.answer((yield from stage.call(call)))
        return "finished"

    def judge(self, task, episode, tools):
        return Verdict(any(episode.executions()))
