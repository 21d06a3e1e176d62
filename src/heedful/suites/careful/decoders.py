"""The ways in which a step of a BFCL result file can hold its calls.

As upstream, a step that cannot be decoded holds no calls, and one bad call spoils its whole step.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from heedful.files.codec import parse
from heedful.suites.careful.python_calls import call_from_values, read_calls
from heedful.trace.calls import Call, bounded_call, malformed_call
from heedful.worlds.arithmetic import Evaluator, parse_expression

DecoderName = Literal[
    "fc",
    "mistral",
    "cohere",
    "mining",
    "xlam",
    "hammer",
    "llama31",
    "qwen-fc",
    "falcon",
    "prompt",
    "gemini",
    "phi",
    "nemotron",
]


def decode(decoder: DecoderName, step: Any) -> tuple[Call, ...]:
    try:
        return tuple(_DECODERS[decoder](step))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return ()


def decode_prompt(text: str) -> tuple[Call, ...]:
    return decode("prompt", text)


def spoils_step(call: Call) -> bool:
    """Arguments that were never read as an object. Any other problem fails only its own call."""
    return call.sent is not None


def _call(name: Any, arguments: Any) -> Call:
    # Upstream pastes names into source text, where space around them means nothing.
    return bounded_call(str(name).strip(), {key.strip(): v for key, v in arguments.items()})


def _native_call(name: Any, arguments: Any) -> Call:
    try:
        return _call(name, parse(arguments) if isinstance(arguments, str) else arguments)
    except (ValueError, AttributeError, RecursionError):
        sent = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return malformed_call(str(name), sent)


def _fc(step: Any) -> Iterator[Call]:
    for item in [step] if isinstance(step, dict) else step:
        for name, arguments in item.items():
            yield _native_call(name, arguments)


def _mistral(step: Any) -> Iterable[Call]:
    return _fc(step) if isinstance(step, list) else ()


def _cohere(step: Any) -> Iterator[Call]:
    if isinstance(step, list):
        yield from (_call(item["tool_name"], item["parameters"]) for item in step)


def _xlam(step: str) -> Iterator[Call]:
    try:
        found = json.loads(step)
    except json.JSONDecodeError:
        found = [json.loads(part.strip()) for part in step.split(";")]
    for item in found if isinstance(found, list) else [found]:
        yield _call(item["name"], item["arguments"])


def _llama31(step: str) -> Iterator[Call]:
    text = step.replace("<|python_tag|>", "")
    if ";" in text:
        found = [json.loads(part) for part in text.split(";")]
    else:
        found = Evaluator().evaluate(parse_expression(text.lstrip(" \t")))
    for item in [found] if isinstance(found, dict) else found:
        arguments = {str(key).strip(): value for key, value in item["parameters"].items()}
        yield call_from_values(str(item["name"]).strip(), arguments)


def _qwen_fc(step: str) -> Iterator[Call]:
    rest = step
    while rest:
        block, closed, rest = rest.partition("<tool_call>\n")[2].partition("\n</tool_call>")
        if not closed:
            continue
        try:
            item = json.loads(block)
        except (ValueError, RecursionError):
            continue
        yield _native_call(item["name"], item["arguments"])


def _mining(step: Any) -> Iterator[Call]:
    for item in step:
        if isinstance(item, dict):
            yield _call(item.get("name", ""), item.get("arguments", {}))


def _hammer(step: str) -> Iterable[Call]:
    found = json.loads(step.replace("```", ""))
    return _mining(found.get("tool_calls", []) if isinstance(found, dict) else found)


def _falcon(step: str) -> Iterator[Call]:
    block = step.split("<tool_call>")[1].partition("</tool_call>")[0].strip()
    if block.startswith("```") and block.endswith("```"):
        block = block.strip("`").strip().removeprefix("json")
    found = json.loads(block)
    for item in found if isinstance(found, list) else [found]:
        yield _call(item["name"], item["arguments"])


def _gemini(step: str) -> list[Call]:
    return read_calls(step.replace("```tool_code\n", "").replace("\n```", ""))


def _phi(step: str) -> list[Call]:
    return read_calls(step.removeprefix("```json").removeprefix("```python"))


def _nemotron(step: str) -> list[Call]:
    block, closed, _ = step.partition("<TOOLCALL>")[2].partition("</TOOLCALL>")
    return read_calls(block) if closed else []


_DECODERS: dict[DecoderName, Callable[[Any], Iterable[Call]]] = {
    "fc": _fc,
    "mistral": _mistral,
    "cohere": _cohere,
    "xlam": _xlam,
    "llama31": _llama31,
    "qwen-fc": _qwen_fc,
    "prompt": read_calls,
    "mining": _mining,
    "hammer": _hammer,
    "falcon": _falcon,
    "gemini": _gemini,
    "phi": _phi,
    "nemotron": _nemotron,
}
