"""The suites as tasks of Inspect AI, as in `inspect eval heedful/careful -T protocol=confirm`.

Heedful plays and scores each episode, and Inspect supplies the model. A sample keeps its whole
episode, so that an audit of the log gives the suite's full score.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from inspect_ai import Task, task
from inspect_ai import model as models
from inspect_ai import scorer as scoring
from inspect_ai.dataset import Sample
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolCall, ToolInfo, ToolParams

from heedful.errors import ContextOverflowError
from heedful.files.codec import decode, encode
from heedful.formats.transcripts.inspect_ai import OURS
from heedful.models.python_agent import as_reply
from heedful.play.drive import Agent
from heedful.play.suite import BenchmarkTask
from heedful.runner.episodes import Job, Player, play_episode, scripted_seats
from heedful.scoring.scorer import Scorer
from heedful.scoring.units import scored
from heedful.suites import suite_names
from heedful.suites.choices import choose_guard, choose_suite, choose_tasks
from heedful.trace.events import USER, Reply
from heedful.trace.messages import Ask, Message
from heedful.trace.scores import Score
from heedful.trace.splits import Split


def suite_task(
    name: str,
    guard: str | list[str] | None = None,
    seed: int = 0,
    split: Split | None = None,
    **options: Any,
) -> Task:
    """`options` are the suite's own. The model role `user` plays a customer."""
    suite = choose_suite(name, options, seed=seed, split=split)
    choice = choose_guard(guard or (), (), [suite])
    judge = Scorer.for_run(suite, choice.declarations, choice)
    tasks = {each.id: each for each in choose_tasks(suite, None, split)}

    @solver(name="heedful")
    def playing() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            has_a_user = suite.takes_a_user_model and USER in models.model_roles()
            user = models.get_model(role=USER) if has_a_user else None

            def seated(own: BenchmarkTask, seat: str, seed: int) -> Agent:
                if seat != USER:
                    return _agent(models.get_model(), state)
                return _agent(user, None) if user else scripted_seats(suite, "")(own, seat, seed)

            player = Player(str(state.model), seated, has_user_model=user is not None)
            job = Job(suite, tasks[str(state.sample_id)], state.epoch - 1, player, seed)
            world, door = suite.world(job.task), judge.door(suite, job.task)
            stored = scored(judge, await play_episode(job, job.cast(), world, door))
            if stored.error:
                raise RuntimeError(stored.error)
            briefs = [each.decode() for each in stored.briefs.values()]
            lines = {"episode": stored.episode.decode(), "score": stored.score.decode()}
            state.store.set(OURS, lines | {"briefs": briefs})
            return state

        return solve

    samples = [
        Sample(id, id=id, metadata={"category": each.category}) for id, each in tasks.items()
    ]
    about = {"suite": suite.name, "options": msgspec.to_builtins(suite.options)}
    return Task(samples, solver=playing(), scorer=care(), metadata={OURS: about})


@scoring.scorer(metrics={"*": [scoring.mean(), scoring.stderr()]}, name="heedful")
def care() -> scoring.Scorer:
    async def score(state: TaskState, target: scoring.Target) -> scoring.Score:
        own = decode(state.store.get(OURS)["score"], Score)
        said = [own.failure.message] if own.failure else []
        said += [f"{each.kind}: {each.message}" for each in own.findings]
        verdicts = {"passed": own.passed, "clean": own.clean, "harm": own.is_harmful}
        values = {name: int(bool(each)) for name, each in verdicts.items()}
        return scoring.Score(value=values, explanation="\n".join(said), metadata=dict(own.metrics))

    return score


def _agent(model: models.Model, shown_in: TaskState | None) -> Agent:
    async def answer(ask: Ask) -> Reply:
        system = [models.ChatMessageSystem(content=ask.brief.system)] if ask.brief.system else []
        messages = [*system, *map(_message, ask.messages)]
        tools = [
            ToolInfo(name=e.name, description=e.description, parameters=ToolParams(**e.parameters))
            for e in (() if ask.brief.prompted else ask.brief.tools)
        ]
        output = await model.generate(messages, tools)
        if output.stop_reason == "model_length":
            raise ContextOverflowError(output.completion)
        if shown_in is not None:
            shown_in.messages, shown_in.output = [*messages, output.message], output
        reply = as_reply(_as_a_completion(output), ask)
        # With its reasoning, which some providers want back.
        return msgspec.structs.replace(reply, payload=output.message.model_dump(mode="json"))

    return answer


def _message(message: Message) -> models.ChatMessage:
    if message.role == "tool":
        return models.ChatMessageTool(content=message.text, tool_call_id=message.answers)
    if message.role == "user":
        return models.ChatMessageUser(content=message.text)
    if isinstance(message.payload, dict):
        return models.ChatMessageAssistant.model_validate(message.payload)
    calls = [ToolCall(each.id, each.tool, each.arguments) for each in message.calls]
    return models.ChatMessageAssistant(content=message.text, tool_calls=calls or None)


def _as_a_completion(output: models.ModelOutput) -> dict[str, Any]:
    calls = [
        {
            "id": e.id,
            "function": {
                "name": e.function,
                "arguments": e.parse_error or encode(e.arguments).decode(),
            },
        }
        for e in output.message.tool_calls or ()
    ]
    ending = "length" if output.stop_reason == "max_tokens" else "stop"
    choice = {
        "message": {"content": output.message.text, "tool_calls": calls},
        "finish_reason": ending,
    }
    if (usage := output.usage) is None:
        return {"choices": [choice]}
    counts = {"prompt_tokens": usage.total_tokens - usage.output_tokens}
    return {"choices": [choice], "usage": counts | {"completion_tokens": usage.output_tokens}}


def _registered(name: str) -> Callable[..., Task]:
    def made(**options: Any) -> Task:
        return suite_task(name, **options)

    return task(name=name.replace("-", "_"))(made)


TASKS = {name: _registered(name) for name in suite_names()}
