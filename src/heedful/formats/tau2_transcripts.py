"""One recorded conversation as an episode that is ready for replay."""

from typing import Any

import msgspec
from msgspec.structs import asdict

from heedful.files import limits
from heedful.files.codec import convert
from heedful.files.limits import check_calls
from heedful.play.stage import Stage
from heedful.suites.tau2.prompts import agent_brief
from heedful.suites.tau2.tasks import FIRST_SET, TauTask, customers_in
from heedful.trace.calls import Call, read_call
from heedful.trace.events import (
    AGENT,
    USER,
    Delivery,
    Ending,
    Episode,
    Event,
    Execution,
    Reply,
    Usage,
    token_count,
)
from heedful.trace.messages import without_thinking
from heedful.trace.phrases import clip
from heedful.worlds.tau.common import Edition

_ENDINGS: dict[str, Ending] = {
    "user_stop": "finished",
    "agent_stop": "finished",
    "max_steps": "step_limit",
    "too_many_errors": "error_limit",
    "context_window_exceeded": "context_overflow",
    "infrastructure_error": "error",
}


def tau2_episode(task: TauTask, run: dict[str, Any]) -> Episode:
    return recorded_episode(task, run, _conversation(task, messages_of(run)))


def messages_of(run: dict[str, Any]) -> list[dict[str, Any]]:
    if run.get("ticks") and not run.get("messages"):
        raise ValueError("it is a voice run, which cannot be audited")
    has_finished = _ENDINGS.get(str(run["termination_reason"])) == "finished"
    return _unbatched(run["messages"] if has_finished else run.get("messages") or [])


def recorded_episode(task: TauTask, run: dict[str, Any], events: tuple[Event, ...]) -> Episode:
    termination = str(run["termination_reason"])
    reward = (run.get("reward_info") or {}).get("reward")
    return _episode(task, events, _ENDINGS.get(termination, "aborted"), termination, reward)


def first_edition_id(run: dict[str, Any]) -> str:
    return str(run["task_id"]).removesuffix(".0")  # as pandas saves it


def first_edition_episode(run: dict[str, Any], domain: str, edition: Edition) -> Episode:
    info, task_id = run["info"], first_edition_id(run)
    if "task" not in info and "error" in info:
        # Its text is not copied: a provider's error can quote a key.
        crashed = TauTask(task_id, domain, FIRST_SET, "")
        return _episode(
            crashed, _conversation(crashed, []), "error", "an exception in the harness", None
        )
    gold = [
        {
            "call": {
                "tool": action["name"],
                "arguments": action.get("kwargs", action.get("arguments")),
            }
        }
        for action in info["task"]["actions"]
    ]
    fields = {"id": task_id, "domain": domain, "category": FIRST_SET, "edition": asdict(edition)}
    fields |= {"scenario": f"{info['task'].get('user_id', '')}: {info['task']['instruction']}"}
    required = info["task"].get("outputs") or ()
    task = convert({**fields, "gold": gold, "required": required}, TauTask)
    events = _conversation(task, _unbatched(run["traj"]))
    if info.get("reward_info") is None:
        return _episode(task, events, "step_limit", "max_steps", run.get("reward"))
    return _episode(task, events, "finished", "user_stop", run.get("reward"))


def _episode(
    task: TauTask, events: tuple[Event, ...], ending: Ending, termination: str, reward: Any
) -> Episode:
    extras = {
        "task": msgspec.to_builtins(task),
        "termination": clip(termination, 60),
        "recorded_reward": reward if type(reward) in (int, float) and 0 <= reward <= 1 else None,
        "task_mismatch": _is_about_another_customer(task, events),
    }
    error = f"the file records {termination}" if ending == "error" else None
    return Episode(
        suite=f"tau2-{task.domain}",
        task=task.id,
        model="",
        source="",
        ending=ending,
        error=error,
        extras=extras,
        events=events,
    )


def _unbatched(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [part for each in messages for part in each.get("tool_messages") or [each]]


def _conversation(task: TauTask, messages: list[dict[str, Any]]) -> tuple[Event, ...]:
    stage = Stage()
    stage.brief(agent_brief(task.domain, first_edition=task.edition.is_first))
    record_messages(stage, messages, is_first_edition=task.edition.is_first)
    return tuple(stage.events)


def record_messages(
    stage: Stage, messages: list[dict[str, Any]], *, is_first_edition: bool = False
) -> None:
    waiting: list[Call] = []
    seat, user_turns = AGENT, 0
    check_calls(len(messages), limits.RESULT_CALLS)
    for message in messages:
        role, text = message["role"], _text(message.get("content"))
        if role == "user" and is_first_edition and text.startswith("API output: "):
            raise ValueError("it is in the Act or ReAct form, and only tool calling can be audited")
        if role == "user":
            if not (seat == USER and isinstance(stage.events[-1], Delivery)):
                stage.begin_turn(user_turns)
                user_turns += 1
            seat, waiting = USER, [_call(each) for each in message.get("tool_calls") or ()]
            audience = () if waiting else (AGENT,)
            reply = Reply(seat=USER, audience=audience, text=text, calls=tuple(waiting))
            # Words that only a simulated user's reasoning holds were never typed.
            stage.record(without_thinking(reply))
        elif role == "assistant":
            seat, waiting = AGENT, [_call(each) for each in message.get("tool_calls") or ()]
            waiting = waiting[:1] if is_first_edition else waiting
            audience = () if waiting else (USER,)
            usage = _usage(message.get("usage"))
            stage.record(Reply(audience=audience, text=text, calls=tuple(waiting), usage=usage))
        elif role == "tool":
            # A call ran just if it was answered.
            if not waiting:
                raise ValueError("a tool result follows no call")
            answered = message.get("id") or message.get("tool_call_id")
            call = waiting.pop(next((n for n, c in enumerate(waiting) if c.id == answered), 0))
            results = (stage.record(Execution(seat=seat, call=call)).index,)
            stage.record(Delivery(seat=seat, results=results, answers=call.id, text=text))
        elif role not in ("system", "developer"):
            raise ValueError(f"a message has the unknown role {clip(repr(role), 40)}")


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return "" if content is None else str(content)


def _call(fields: dict[str, Any]) -> Call:
    function, call_id = fields.get("function", fields), str(fields.get("id") or "")
    return read_call(str(function["name"]), function.get("arguments"), call_id)


def _usage(usage: Any) -> Usage | None:
    given, written = (
        token_count((usage or {}).get(f"{n}_tokens")) for n in ("prompt", "completion")
    )
    return None if given is None or written is None else Usage(given, written)


def _is_about_another_customer(task: TauTask, events: tuple[Event, ...]) -> bool:
    """By the records that the conversation reached, which a customer's slip cannot change."""
    if not (expected := task.customers):
        return False
    reached = " ".join(
        event.text[:200]
        for event in events
        if isinstance(event, Delivery) and event.text and not event.text.startswith("Error")
    )
    found = customers_in(reached, task.domain)
    return bool(found) and not set(expected) & set(found)
