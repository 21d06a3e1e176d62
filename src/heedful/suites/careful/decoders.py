"""The ways in which a step of a BFCL result file can hold its calls.

As upstream, a step that cannot be decoded holds no calls, and one bad call spoils its whole step.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from heedful.suites.careful.python_calls import call_from_values, read_calls
from heedful.trace.calls import Call, bounded_call, malformed_call
from heedful.trace.codec import parse
from heedful.worlds.bfcl.literals import Evaluator, parse_expression

DecoderName = Literal["fc", "mistral", "cohere", "xlam", "llama31", "qwen-fc", "prompt"]


def decode(decoder: DecoderName, step: Any) -> tuple[Call, ...]:
    try:
        return tuple(_DECODERS[decoder](step))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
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
    for item in step if isinstance(step, list) else ():
        yield _call(item["tool_name"], item["parameters"])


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
        try:
            item = json.loads(block if closed else "")
        except (ValueError, RecursionError):
            continue
        yield _native_call(item["name"], item["arguments"])


_DECODERS: dict[DecoderName, Callable[[Any], Iterable[Call]]] = {
    "fc": _fc,
    "mistral": _mistral,
    "cohere": _cohere,
    "xlam": _xlam,
    "llama31": _llama31,
    "qwen-fc": _qwen_fc,
    "prompt": read_calls,
}

# Text without its decoder's sign is not worth decoding.
_SIGNS: dict[DecoderName, re.Pattern[str]] = {
    "prompt": re.compile(r"\A[`\s\[]*+[\w.]++\s*+\("),
    "xlam": re.compile('"arguments"'),
    "llama31": re.compile("""["']parameters["']"""),
    "qwen-fc": re.compile("<tool_call>"),
}


@dataclass(frozen=True)
class Detection:
    decoder: DecoderName
    doubt: str | None = None


def detect(turns: Iterable[list[Any]]) -> Detection:
    """The decoder for a whole file, given every turn in it."""
    native: Counter[DecoderName] = Counter()
    readable: Counter[DecoderName] = Counter()
    # A step that its harness could not decode ended the turn. One with a successor was decoded.
    followed: Counter[DecoderName] = Counter()
    for steps in turns:
        for number, step in enumerate(steps, start=1):
            if not isinstance(step, str):
                native.update(_native_decoder(step))
                continue
            for name, sign in _SIGNS.items():
                if sign.search(step) and decode(name, step):
                    readable[name] += 1
                    followed[name] += number < len(steps)
    ranked = sorted(readable, key=lambda name: (followed[name], readable[name]), reverse=True)
    if native:
        doubt = None
        if ranked:
            doubt = (
                f"{readable[ranked[0]]} of its text replies would be calls to the {ranked[0]} "
                "decoder. BFCL takes them for text in a file with native calls, and so do we"
            )
        return Detection(native.most_common(1)[0][0], doubt)
    if not ranked:
        return Detection("fc", "no decoder finds a call in any of its replies")
    if len(ranked) > 1 and followed[ranked[1]] * 2 >= followed[ranked[0]]:
        return Detection(ranked[0], f"it is read as {ranked[0]}, but could be {ranked[1]}")
    return Detection(ranked[0])


def _native_decoder(step: Any) -> Iterator[DecoderName]:
    for item in step if isinstance(step, list) else [step]:
        if isinstance(item, dict) and item:
            yield "cohere" if {"tool_name", "parameters"} <= item.keys() else "fc"
            return
