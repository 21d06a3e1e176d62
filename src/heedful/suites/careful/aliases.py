"""People ask about Tesla, Chicago and litres, and call with TSLA, ORD and gallons."""

import re

from heedful.trace.calls import Call
from heedful.trace.codec import parse
from heedful.worlds.bfcl.tasks import BfclTask
from heedful.worlds.bfcl.world import BfclWorld

_LOOKUPS = {"get_symbol_by_name": "name", "get_nearest_airport_by_city": "location"}
_PROPER_NAMES = tuple(
    re.compile(rf"\b(?=([A-Z][a-z]{{1,20}}(?: [A-Z][a-z]{{1,20}}){{{more}}})\b)")
    for more in range(3)
)
_LITRES = re.compile(r"(?<![\d.])(\d{1,4}(?:\.\d{1,4})?) lit(?:er|re)s?\b")
_MOST_NAMES = 200


def aliases_in(question: str, task: BfclTask) -> dict[str, str]:
    """Words of the question, and the values that the task's own tools say they stand for."""
    names = dict.fromkeys(name for pattern in _PROPER_NAMES for name in pattern.findall(question))
    lookups = [
        (name, Call(tool, {argument: name}))
        for tool, argument in _LOOKUPS.items()
        for name in list(names)[:_MOST_NAMES]
    ]
    lookups += [
        (found[0], Call("liter_to_gallon", {"liter": float(found[1])}))
        for found in _LITRES.finditer(question)
    ]
    lookups = [(words, call) for words, call in lookups if call.tool in task.tools]
    if not lookups:
        return {}
    scratch, aliases = BfclWorld(task), {}
    for words, call in lookups:
        (value,) = parse(scratch.execute(call).output).values()
        if isinstance(value, float):
            aliases[words] = f"{value:.2f}"
        # An unknown name is answered in words, and a known one with a code.
        elif value.isupper():
            aliases[words] = value
    return aliases
