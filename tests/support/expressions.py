from heedful.guard.readonly import for_gates
from heedful.policy.expressions import Expression

DATA = {
    "n": 7,
    "f": 2.5,
    "s": "Hello, é",
    "yes": True,
    "none": None,
    "list": [1, 2, 3],
    "mixed": [1, "a", {"k": 1}],
    "map": {"k": 1, "z": [0]},
    "one": {"k": 1},
    "when": "2026-01-02T03:04:05Z",
}


def ours(source, data=DATA):
    try:
        return Expression(source, ["d"]).value({"d": lambda: for_gates(data)})
    except (ValueError, TypeError, ArithmeticError, LookupError):
        return "an error"
