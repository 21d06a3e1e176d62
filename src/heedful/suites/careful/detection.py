"""Tells which decoder a BFCL result file needs, since the file does not say."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from heedful.suites.careful.decoders import DecoderName, decode
from heedful.trace.phrases import count

_CALL_LIST = r"[`\s\[]*+[\w.]++\s*+\("
# Text without its decoder's sign is not worth decoding.
_SIGNS: dict[DecoderName, re.Pattern[str]] = {
    "prompt": re.compile(rf"\A{_CALL_LIST}"),
    "xlam": re.compile('"arguments"'),
    "llama31": re.compile("""["']parameters["']"""),
    "qwen-fc": re.compile("<tool_call>"),
    "gemini": re.compile(rf"```tool_code|\A{_CALL_LIST}"),
    "hammer": re.compile('"arguments"'),
    "falcon": re.compile("<tool_call>"),
    "nemotron": re.compile("<TOOLCALL>"),
}
# These read what other harnesses reject, so only steps that were gone on from can speak for them.
_LENIENT = {"gemini", "hammer", "falcon", "nemotron"}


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
    all_followed = 0
    for steps in turns:
        for number, step in enumerate(steps, start=1):
            if not isinstance(step, str):
                native.update(_native_decoder(step))
                continue
            all_followed += number < len(steps)
            for name, sign in _SIGNS.items():
                if sign.search(step) and decode(name, step):
                    readable[name] += name not in _LENIENT
                    followed[name] += number < len(steps)
    ranked = sorted(+readable + followed, key=lambda n: (followed[n], readable[n]), reverse=True)
    if native:
        return Detection(native.most_common(1)[0][0], _calls_in_text(readable))
    if not ranked:
        return Detection("fc", "no decoder finds a call in any reply, so its format may be unknown")
    best, *others = ranked
    if unread := all_followed - followed[best]:
        steps_unread = count(unread, "step")
        doubt = f"it is read as {best}, but its harness seems to have run {steps_unread} that "
        return Detection(best, doubt + "this decoder takes for text, so verdicts may be wrong")
    rival = next((name for name in others if name not in _LENIENT and best not in _LENIENT), None)
    if rival and followed[rival] * 2 >= followed[best]:
        return Detection(best, f"it is read as {best}, but could be {rival}")
    return Detection(best)


def _calls_in_text(readable: Counter[DecoderName]) -> str | None:
    for name, replies in (+readable).most_common(1):
        return (
            f"{replies} of its text replies would be calls to the {name} decoder. "
            "BFCL takes them for text in a file with native calls, and so do we"
        )
    return None


def _native_decoder(step: Any) -> Iterator[DecoderName]:
    for item in step if isinstance(step, list) else [step]:
        if isinstance(item, dict) and item:
            if {"tool_name", "parameters"} <= item.keys():
                yield "cohere"
            else:
                yield "mining" if {"name", "arguments"} <= item.keys() else "fc"
            return
