"""The tools that a policy is checked against: their arguments, results and likely effects."""

from dataclasses import dataclass, field
from typing import Any

from heedful.authoring.shapes import Shape
from heedful.files.codec import parse_if_json
from heedful.trace.events import RECORDINGS, Briefing, Episode
from heedful.trace.tools import Effect, Tool
from heedful.unasked.effects import propose

_MOST_ANSWERS = 20
_FEWEST_FIELDS = 3
"""That two results must share to be taken for the same kind of record."""


@dataclass
class KnownTool:
    tool: Tool
    arguments: Shape = field(default_factory=Shape)
    result: Shape = field(default_factory=Shape)
    calls: int = 0
    answers: list[str] = field(default_factory=list)

    @property
    def likely_effect(self) -> Effect | None:
        return self.tool.effect or propose(self.tool, self.arguments.fields, self.answers).effect


class KnownTools(dict[str, KnownTool]):
    def __init__(self) -> None:
        self.context = Shape()
        self.is_whole = False
        """The tools were listed, and not only seen in use."""

    def offer(self, tool: Tool, result_schema: Any = None) -> None:
        known = self.setdefault(tool.name, KnownTool(tool))
        if tool.parameters and (known.tool is tool or not known.tool.parameters):
            known.tool, known.arguments = tool, Shape.of_a_schema(tool.parameters)
        elif tool.parameters and tool.parameters != known.tool.parameters:  # another version
            known.arguments.fields |= Shape.of_a_schema(tool.parameters).fields
        if result_schema:
            known.result = Shape.of_a_schema(result_schema)
            if known.result.fields.keys() == {"result"}:  # as MCP's Python SDK wraps a value
                known.result = known.result.fields["result"][0]

    def learn_from(self, episode: Episode) -> None:
        self.context.add(episode.context)
        for event in episode.events:
            for tool in event.brief.tools if isinstance(event, Briefing) else ():
                self.offer(tool)
                # A recording has only the tools that were called.
                self.is_whole |= bool(tool.parameters) and episode.suite != RECORDINGS
        for each in episode.executions():
            for call, outcome in (*each.lookups, (each.call, each.outcome)):
                known = self.setdefault(call.tool, KnownTool(Tool(call.tool)))
                known.calls += call is each.call
                # A call that the tool refused may have had any arguments.
                if not (call.problem or call.uncaptured or (outcome and outcome.failed)):
                    known.arguments.add(call.arguments)
                    if outcome and outcome.status is None and outcome.output:
                        known.result.add(parse_if_json(outcome.output))
                        known.answers += [outcome.output] * (len(known.answers) < _MOST_ANSWERS)

    @property
    def definitions(self) -> dict[str, Tool]:
        return {name: each.tool for name, each in self.items()}

    def results_of(self, name: str) -> list[Shape]:
        """With other tools' results that are the same record, which may show more of it."""
        own = self[name].result
        always = {n for n, shapes in own.fields.items() if shapes[0].seen == own.seen}
        if own.is_declared or len(always) < _FEWEST_FIELDS:
            return [own]
        return [each.result for each in self.values() if always <= each.result.fields.keys()]
