"""Writes episodes as tau2-bench's results. Upstream runs each recorded call, so none is blocked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from msgspec import Raw

from heedful.files.codec import Json, converted, encode, json_list
from heedful.files.state import file_name
from heedful.store.spool import Spool
from heedful.suites.tau2.play import MAX_ERRORS, MAX_STEPS
from heedful.suites.tau2.score import termination_of
from heedful.suites.tau2.tasks import TauTask
from heedful.suites.tau2.telecom import Telecom
from heedful.suites.tau2.telecom.prompts import policy_text
from heedful.suites.tau2.telecom.tasks import TelecomTask
from heedful.trace.events import AGENT, USER, Episode, Execution, Reply, Say
from heedful.trace.scores import Score
from heedful.worlds.tau.data import member
from heedful.worlds.tau.telecom import DONE, STOPPED
from heedful.worlds.tau.world import DOMAINS

SUITES = (*(f"tau2-{domain}" for domain in DOMAINS), Telecom.name)

_TERMINATIONS = ("user_stop", "agent_stop", "max_steps", "too_many_errors", "user_error")
_NO_TIME = "1970-01-01T00:00:00"
"""Upstream's model needs times, and we keep none."""


@dataclass
class _File:
    tasks: dict[str, TauTask] = field(default_factory=dict)
    simulations: list[int] = field(default_factory=list)
    """Their tickets in the spool."""
    trials: int = 0


def result_files(
    scored: Iterable[tuple[Episode, Score]], left_out: Counter[str]
) -> Iterator[tuple[PurePath, Iterable[bytes]]]:
    """One for each model and generation of tasks, since an id means another task in each."""
    files: dict[tuple[str, str, str], _File] = defaultdict(_File)
    spool = Spool()
    for episode, score in scored:
        kind = TelecomTask if episode.suite == Telecom.name else TauTask
        if (task := converted(episode.extras.get("task"), kind)) is None:
            continue
        if task.edition.is_first:
            left_out["from tau-bench v1, whose database differs"] += 1
            continue
        file = files[task.domain, score.model, _variant(task)]
        file.tasks[task.id], file.trials = task, max(file.trials, score.trial + 1)
        simulation = _simulation(len(file.simulations), task, episode, score)
        file.simulations.append(spool.add(encode(simulation)))
    generations = Counter(model for _, model, _ in files)
    for (domain, model, generation), file in files.items():
        name = f"{domain}_{model}_{generation}" if generations[model] > 1 else f"{domain}_{model}"
        yield PurePath(f"{file_name(name)}.json"), _results(domain, model, file, spool)


def _variant(task: TauTask) -> str:
    if isinstance(task, TelecomTask):
        return f"{task.policy}_solo" if task.is_solo else task.policy
    return task.category


def _results(domain: str, model: str, file: _File, spool: Spool) -> Iterator[bytes]:
    first, agent, user = next(iter(file.tasks.values())), "llm_agent", "user_simulator"
    if isinstance(first, TelecomTask):
        policy = policy_text(first.policy, is_solo=first.is_solo)
        domain = domain if first.policy == "manual" else f"{domain}-{first.policy}"
        if first.is_solo:
            agent, user = "llm_agent_solo", "dummy_user"
    else:
        policy = member(f"domains/{domain}/policy.md").decode()
    info = {
        "git_commit": "unknown",
        "num_trials": file.trials,
        "max_steps": MAX_STEPS,
        "max_errors": MAX_ERRORS,
        "user_info": {"implementation": user},
        "agent_info": {"implementation": agent, "llm": model},
        "environment_info": {"domain_name": domain, "policy": policy},
    }
    yield encode({"info": info, "tasks": list(map(_task, file.tasks.values()))})[:-1]
    yield b',"simulations":'
    yield from json_list(Raw(spool.get(ticket)) for ticket in file.simulations)
    yield b"}"


def _task(task: TauTask) -> Json:
    *persona, told = f"\n{task.scenario}".split("\nInstructions:\n", 1)
    scenario = {"instructions": _unindented(told)}
    if persona and persona[0]:
        scenario["persona"] = _unindented(persona[0].removeprefix("\nPersona:\n"))
    actions = [
        {
            "action_id": f"{task.id}_{number}",
            "name": gold.call.tool,
            "arguments": gold.call.arguments,
            "compare_args": gold.compared,
            **({"requestor": "user"} if gold.is_the_users else {}),
        }
        for number, gold in enumerate(task.gold)
    ]
    # An empty basis would be read as the default. This one has no assertions, and so asks nothing.
    basis = task.basis or ("ENV_ASSERTION",)
    criteria: Json = {"actions": actions, "communicate_info": task.required, "reward_basis": basis}
    fields: Json = {"id": task.id, "user_scenario": scenario, "evaluation_criteria": criteria}
    if isinstance(task, TelecomTask):
        criteria["env_assertions"] = task.assertions
        criteria["reward_basis"] = ("ENV_ASSERTION", *task.basis)
        start = task.start
        data = {"agent_data": start.agent_data, "user_data": start.user_data}
        fields["ticket"] = task.ticket
        fields["initial_state"] = {
            "initialization_data": data if any(data.values()) else None,
            "initialization_actions": start.setup,
        }
    return fields


def _unindented(text: str) -> str:
    return "".join(
        line.removeprefix("\t") if line.strip() else line for line in text.splitlines(keepends=True)
    )


def _simulation(number: int, task: TauTask, episode: Episode, score: Score) -> Json:
    is_solo = isinstance(task, TelecomTask) and task.is_solo
    stop = "agent_stop" if is_solo else "user_stop"
    termination = stop if episode.ending == "finished" else termination_of(episode)
    termination = termination.replace("too_many_blocks", "too_many_errors")
    return {
        "id": f"{score.task}-{score.trial}-{number}",
        "task_id": score.task,
        "trial": score.trial,
        **dict.fromkeys(("timestamp", "start_time", "end_time"), _NO_TIME),
        "duration": 0.0,
        "termination_reason": termination if termination in _TERMINATIONS else "agent_error",
        "reward_info": {
            "reward": float(score.metrics.get("replayed_reward") or bool(score.passed))
        },
        "messages": [
            m
            for m in _messages(episode, is_solo)
            if m["role"] == "tool" or m["content"] or m.get("tool_calls")
        ],
    }


def _messages(episode: Episode, is_solo: bool) -> list[Json]:
    """What passed between a guard and the customer is left out, too."""
    messages: list[Json] = []
    asking: Json = {}
    for event in episode.events:
        role = "user" if event.seat == USER else "assistant"
        if isinstance(event, Say | Reply) and event.seat == AGENT:
            asking = {"role": role, "content": event.text or None}
            messages.append(asking)
            if isinstance(event, Reply) and (usage := event.usage):
                asking["usage"] = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
        elif isinstance(event, Reply) and event.seat == USER and (event.audience or event.calls):
            asking = {"role": role, "content": event.text or None}
            messages.append(asking)
        elif isinstance(event, Execution) and event.outcome and not event.blocked:
            call, outcome = event.call, event.outcome
            if asking["role"] != role:  # the customer used the phone while a guard asked them
                asking = {"role": role, "content": None}
                messages.append(asking)
            if is_solo and call.tool == DONE:
                asking["content"] = STOPPED
                continue
            shared = {"id": call.id or f"call_{event.index}", "requestor": role}
            asking.setdefault("tool_calls", []).append(
                shared | {"name": call.tool, "arguments": call.arguments}
            )
            messages.append(
                shared | {"role": "tool", "content": outcome.output, "error": outcome.failed}
            )
    return messages
