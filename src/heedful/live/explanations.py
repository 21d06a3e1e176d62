"""What a gate read when it ruled on a call, in lines for a person."""

from datetime import datetime, timedelta
from typing import Any

from heedful.files.codec import encode
from heedful.guard.door import Door
from heedful.guard.gate import Gate
from heedful.guard.partial_state import shown_path
from heedful.policy.cel_functions import Maybe, as_text
from heedful.redaction.detector import redacted
from heedful.trace.calls import Call
from heedful.trace.events import Execution
from heedful.trace.phrases import clip, show_call
from heedful.trace.plain_data import as_data

_MOST_VALUES, _WIDTH = 6, 120


def values_read(gate: Gate, ruled: Execution, door: Door) -> list[str]:
    """`ruled` must be the door's latest ruling. A part inside a loop has several values."""
    if gate.explain is None:
        looked_up = [f"{show_call(c)} = {_shown(answer.output)}" for c, answer in ruled.lookups]
        return looked_up + [
            f"{shown_path(each.path)} = {_shown(each.value)}"
            for each in ruled.readings
            if each.kind in ("value", "decimal")
        ]
    found: dict[str, dict[str, None]] = {}
    for part, value in gate.explain(door.shown(ruled.call), door.history):
        if len(values := found.setdefault(part, {})) <= _MOST_VALUES:
            values[_shown(value)] = None
    return [
        f"{clip(part, _WIDTH)} = {', '.join([*values][:_MOST_VALUES])}"
        + ", …" * (len(values) > _MOST_VALUES)
        for part, values in found.items()
    ]


def _shown(value: Any) -> str:
    if isinstance(value, Maybe):
        return _shown(value.value) if value.is_there else "(absent)"
    if isinstance(value, Call):
        return show_call(value)
    if isinstance(value, datetime | timedelta):
        return as_text(value)
    return clip(redacted(encode(as_data(value)).decode()), _WIDTH)
