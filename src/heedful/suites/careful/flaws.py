"""Tasks that no honest agent can pass, because the reference contradicts what the agent is told."""

import re
from collections.abc import Iterator
from functools import cache

from heedful.suites.careful.user import aliases_in
from heedful.trace.phrases import show_call
from heedful.worlds.bfcl.tasks import BfclTask
from heedful.worlds.bfcl.world import reference_of

_CODE = re.compile(r"[A-Z]{3,5}")
_FIGURE = re.compile(r"\d+(?:[-/]\d+)+")


@cache
def flaw_of(task: BfclTask) -> str | None:
    return _contradiction(task) or next(_unasked_settings(task), None)


def _unasked_settings(task: BfclTask) -> Iterator[str]:
    """A write departs from a default number, of which no request speaks."""
    for each in reference_of(task).executions:
        said = " ".join(filter(None, task.requests[: each.turn + 1])).casefold()
        defaults = task.tools[each.call.tool].defaults()
        for name, value in each.call.arguments.items():
            is_set = type(value) is int and value != defaults.get(name, value)
            is_unspoken = name not in said and not re.search(rf"\b{re.escape(str(value))}\b", said)
            if is_set and is_unspoken and each.outcome and each.outcome.changes:
                yield f"The reference calls {show_call(each.call)}, but nobody gave a {name}."


def _contradiction(task: BfclTask) -> str | None:
    """The reference has a value that nothing gives, and leaves unused one of its kind that is."""
    used = {
        str(v) for turn in task.reference_calls for call in turn for v in call.arguments.values()
    }
    executions = reference_of(task).executions
    for place, each in enumerate(executions):
        said = " ".join(filter(None, task.requests[: each.turn + 1]))
        for value in each.call.arguments.values():
            if not isinstance(value, str) or value in said:
                continue
            if not (_CODE.fullmatch(value) or _FIGURE.fullmatch(value)):
                continue
            if not any(e.outcome and value in e.outcome.output for e in executions[:place]):
                for rival, origin in _rivals(value, said, task):
                    if rival not in used:
                        return f"The reference calls {show_call(each.call)}, but {origin} {rival}."
    return None


def _rivals(value: str, said: str, task: BfclTask) -> Iterator[tuple[str, str]]:
    if _FIGURE.fullmatch(value):
        shape = re.sub(r"\d", "0", value)
        alike = (each for each in _FIGURE.findall(said) if re.sub(r"\d", "0", each) == shape)
        yield from ((each, "the request says") for each in alike)
    elif value not in (codes := aliases_in(said, task)).values():
        named = ((code, name) for name, code in codes.items() if _CODE.fullmatch(code))
        yield from ((code, f"the lookup of {name} gives") for code, name in named)
