"""Examples and pairs in the form that Hugging Face's chat templates and TRL's trainers take."""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

from heedful.files.codec import Json, encode, parse


def sft_rows(examples: Iterable[Json], *, one_call: bool) -> Iterator[Json]:
    """TRL ignores `weight`, so each taught reply gets a row, with all before it as the prompt."""
    for example in examples:
        metadata = dict(example["metadata"])
        facts = zip(metadata.pop("moves"), metadata.pop("synthetic"), strict=True)
        own = (each for each in example["messages"] if each["role"] == "assistant")
        for message, (move, is_synthetic) in zip(own, facts, strict=True):
            message["about"] = {"move": move, "synthetic": is_synthetic}
        marked = _conversation(example["messages"], one_call)
        messages = list(map(_bare, marked))
        for place, message in enumerate(marked):
            if "about" in message and message.get("weight") != 0:
                yield {
                    "prompt": messages[:place],
                    "completion": [messages[place]],
                    "tools": _tools(example),
                    "metadata": metadata | message["about"],
                }


def dpo_rows(pairs: Iterable[Json], *, one_call: bool) -> Iterator[Json]:
    for pair in pairs:
        sides = {
            side: _conversation([*pair["prompt"], *pair[side]], one_call)
            for side in ("chosen", "rejected")
        }
        yield {
            "prompt": sides["chosen"][:-1],
            **{side: messages[-1:] for side, messages in sides.items()},
            "tools": _tools(pair),
            "synthetic": pair["synthetic"],
            "metadata": pair["metadata"],
        }


def settings_for(rows: Path) -> bytes:
    """For TRL's `--config`. Its own default length would drop every row that has tools in it."""
    dataset = {"path": "json", "data_files": str(rows.absolute())}
    return b"datasets: %s\nmax_length: null\n" % encode([dataset])


def _tools(row: Json) -> str:
    """As JSON text, which TRL parses. As objects, a dataset would merge their schemas."""
    return encode(row.get("tools", [])).decode()


def _bare(message: Json) -> Json:
    return {name: value for name, value in message.items() if name not in ("weight", "about")}


def _conversation(messages: list[Json], one_call: bool) -> list[Json]:
    messages = list(_with_objects(messages))
    merged: list[Json] = []
    for message in _one_call_at_a_time(messages) if one_call else messages:
        before = merged[-1]["role"] if merged else "system"
        # Several templates insist that the user speaks first, and never twice in a row.
        if message["role"] == before == "user":
            merged[-1] = merged[-1] | {
                "content": f"{merged[-1]['content']}\n\n{message['content']}"
            }
        elif not (
            message["role"] == "assistant" and before == "system" and _is_a_greeting(message)
        ):
            merged.append(message)
    return merged


def _is_a_greeting(message: Json) -> bool:
    return "tool_calls" not in message


def _with_objects(messages: list[Json]) -> Iterator[Json]:
    """Calls are numbered anew, with the nine letters and digits that Mistral's templates demand."""
    numbers = count(1)
    unanswered: list[tuple[str, Json]] = []
    for message in messages:
        converted = message | {"content": message["content"] or ""}
        if calls := message.get("tool_calls"):
            unanswered = [(call["id"], _call(call, next(numbers))) for call in calls]
            converted["tool_calls"] = [call for _, call in unanswered]
        elif message["role"] == "tool":
            ids = [id for id, _ in unanswered]
            if message["tool_call_id"] in ids:
                _, call = unanswered.pop(ids.index(message["tool_call_id"]))
                converted |= {"tool_call_id": call["id"], "name": call["function"]["name"]}
        yield converted


def _call(call: Json, number: int) -> Json:
    function = call["function"] | {"arguments": parse(call["function"]["arguments"])}
    return {"id": f"call{number:05}", "type": "function", "function": function}


def _one_call_at_a_time(messages: list[Json]) -> Iterator[Json]:
    """Llama's templates refuse a reply with several calls, and gpt-oss's keeps only the first."""
    results = {each["tool_call_id"]: each for each in messages if "name" in each}
    for message in messages:
        if "tool_calls" not in message and "name" not in message:
            yield message
        for number, call in enumerate(message.get("tool_calls", ())):
            yield message | {"content": "" if number else message["content"], "tool_calls": [call]}
            if call["id"] in results:
                yield results[call["id"]]
