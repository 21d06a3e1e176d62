"""One of upstream's simulators, kept from sharing state with any other, and watched for changes."""

import decimal
import json
import random
import re
from typing import Any, NamedTuple

from heedful.trace.calls import MAX_INTEGER_BITS
from heedful.trace.changes import Change, State, copy_data, diff
from heedful.worlds.arithmetic import power_bits
from heedful.worlds.bfcl import wheel

_dumps = json.JSONEncoder(check_circular=False).encode
MAX_DIGITS = 1_000
MAX_FILES = 2_500
"""Past this, `cp` is refused: each copy of a directory can double the tree."""
_MAX_FOLDER_DEPTH = 40


class Rendered(NamedTuple):
    value: Any
    text: str
    failed: bool


def render(function: str, value: Any) -> Rendered:
    """To be called at once: a return value may alias live state."""
    return Rendered(value, _text(value), _reports_failure(function, value))


def _text(value: Any) -> str:
    if type(value) is dict:
        try:
            return _dumps(value)
        except (TypeError, ValueError, RecursionError):
            pass
    return str(value)


def _reports_failure(function: str, value: Any) -> bool:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
        if isinstance(value, str):
            return value.startswith("Error: ")
    if not isinstance(value, dict):
        return False
    if "error" in value:
        return True
    if function.endswith("get_login_status"):
        return False  # there, false is the answer to the question
    return any(
        flag is False and str(key).endswith(("_status", "success")) for key, flag in value.items()
    )


class Simulator:
    def __init__(self, name: str, configuration: dict[str, Any], long_context: bool) -> None:
        self.name = name
        self._instance = wheel.simulator_class(name)()
        # A simulator keeps references into its configuration.
        self._load(copy_data(configuration), long_context)
        if hasattr(self._instance, "_random"):
            self._instance._random.__class__ = _CountedRandom
        public, hidden = self._fields()
        self.state: State = copy_data(public)
        """The fields that BFCL compares. Replaced on a change, never mutated."""
        self._hidden = copy_data(hidden)

    def call(self, function: str, arguments: dict[str, Any]) -> Rendered:
        """Raises whatever the function raises."""
        return render(function, getattr(self._instance, function)(**arguments))

    def take_changes(self) -> tuple[tuple[Change, ...], tuple[str, ...]]:
        """The public changes since last asked, and the names of the changed hidden fields.

        Session fields are compared with the last snapshot, and only those that differ are copied.
        """
        public, hidden = self._fields()
        changes: tuple[Change, ...] = ()
        if public != self.state:
            before = self.state
            self.state = before | _differing(public, before)
            changes = tuple(diff(before, self.state, (self.name,)))
        if hidden == self._hidden:
            return changes, ()
        differing = _differing(hidden, self._hidden)
        self._hidden |= differing
        return changes, tuple(f"{self.name}/{field}" for field in differing)

    def watch_reads(self, seen: set[str]) -> None:
        name, fields = self.name, set(vars(self._instance))

        def watched(instance: object, attribute: str) -> Any:
            if attribute in fields:
                seen.add(f"{name}/{attribute}")
            if attribute == "_current_dir":
                seen.add(f"{name}/root")  # it points into the tree
            return object.__getattribute__(instance, attribute)

        plain = type(self._instance)
        self._instance.__class__ = type(name, (plain,), {"__getattribute__": watched})

    def _load(self, configuration: dict[str, Any], long_context: bool) -> None:
        self._instance._load_scenario(configuration, long_context=long_context)

    def _fields(self) -> tuple[State, State]:
        public: State = {}
        hidden: State = {}
        for name, value in vars(self._instance).items():
            (hidden if name[0] == "_" else public)[name] = value
        if "_random" in hidden:
            hidden["_random"] = hidden["_random"].draws
        return public, hidden


class _CountedRandom(random.Random):
    """Gives the same numbers. Counting draws is far cheaper than comparing its whole state."""

    draws = 0

    def random(self) -> float:
        self.draws += 1
        return super().random()

    def getrandbits(self, k: int, /) -> int:
        self.draws += 1
        return super().getrandbits(k)


def _differing(live: State, snapshot: State) -> State:
    return {
        name: _copied(value, snapshot.get(name))
        for name, value in live.items()
        if name not in snapshot or value != snapshot[name]
    }


def _copied(live: Any, known: Any) -> Any:
    """A table's records that have not changed are shared with the last snapshot."""
    if type(live) is not dict or type(known) is not dict:
        return copy_data(live)
    return {
        key: known[key] if key in known and known[key] == record else copy_data(record)
        for key, record in live.items()
    }


class _FileSystem(Simulator):
    """Shows the tree of objects as dictionaries for folders and text for files."""

    def call(self, function: str, arguments: dict[str, Any]) -> Rendered:
        if function == "cp" and self._entries > MAX_FILES:
            raise ValueError(f"the file system holds more than {MAX_FILES:,} entries")
        return super().call(function, arguments)

    def _fields(self) -> tuple[State, State]:
        public, hidden = super()._fields()
        self._entries = 0
        public["root"] = self._tree(public["root"], ())
        hidden["_current_dir"] = _path_of(hidden["_current_dir"])
        return public, hidden

    def _tree(self, folder: Any, above: tuple[int, ...]) -> Any:
        if id(folder) in above:
            return ["a folder inside itself"]  # what `cp` makes of a folder copied onto itself
        self._entries += len(folder.contents)
        if len(above) > _MAX_FOLDER_DEPTH or self._entries > 4 * MAX_FILES:
            return ["too large to show"]
        tree = {}
        for name, item in folder.contents.items():
            if type(item) is type(folder):
                tree[name] = self._tree(item, (*above, id(folder)))
            else:
                # `echo` stores any value, and a dictionary must not pass for a folder.
                tree[name] = item.content if isinstance(item.content, str) else [item.content]
        return tree


def _path_of(folder: Any) -> list[Any]:
    path = []
    while folder is not None:
        path.append(folder.name)
        folder = folder.parent
    return path


class _Math(Simulator):
    """Upstream sets the whole process's precision. Here it stays with the one simulator."""

    def call(self, function: str, arguments: dict[str, Any]) -> Rendered:
        _check_cost(function, arguments)
        if function == "square_root":
            with decimal.localcontext(decimal.DefaultContext) as context:
                context.prec = self._instance._decimal_precision
                try:
                    return super().call(function, arguments)
                finally:
                    self._instance._decimal_precision = context.prec
        if function == "logarithm":
            import mpmath  # slow to import, and most tasks have no maths

            with mpmath.workdps(self._instance._mpmath_precision):
                try:
                    return super().call(function, arguments)
                finally:
                    self._instance._mpmath_precision = mpmath.mp.dps
        return super().call(function, arguments)

    def _load(self, configuration: dict[str, Any], long_context: bool) -> None:
        self._instance._decimal_precision = 28
        self._instance._mpmath_precision = 15


def _check_cost(function: str, arguments: dict[str, Any]) -> None:
    base, exponent = arguments.get("base"), arguments.get("exponent")
    is_whole_power = function == "power" and type(base) is int and type(exponent) is int
    if is_whole_power and power_bits(arguments["base"], arguments["exponent"]) > MAX_INTEGER_BITS:
        raise ValueError("the result is too large")
    for name in ("precision", "decimal_places"):
        try:
            digits = int(arguments.get(name, 0))  # mpmath takes a string, too
        except (TypeError, ValueError):
            continue
        # Rounding to many places is cheap; rounding to minus many builds a huge power of ten.
        if (digits if name == "precision" else -digits) > MAX_DIGITS:
            raise ValueError(f"{name} is beyond {MAX_DIGITS:,} digits")


class _Posting(Simulator):
    def call(self, function: str, arguments: dict[str, Any]) -> Rendered:
        if function == "post_tweet":
            # Its default lists are shared by every tweet of the process, and `mention` fills them.
            arguments = {"tags": [], "mentions": [], **arguments}
        return super().call(function, arguments)


class _Tickets(Simulator):
    def call(self, function: str, arguments: dict[str, Any]) -> Rendered:
        return _with_sorted_set(super().call(function, arguments), "Invalid fields for update: ")


class _Travel(Simulator):
    def call(self, function: str, arguments: dict[str, Any]) -> Rendered:
        return _with_sorted_set(super().call(function, arguments), "Must be one of {")

    def _load(self, configuration: dict[str, Any], long_context: bool) -> None:
        super()._load(configuration, long_context)
        if long_context:
            # The extra cards and bookings are module constants, shared by every instance.
            self._instance.credit_card_list = copy_data(self._instance.credit_card_list)
            self._instance.booking_record = copy_data(self._instance.booking_record)


def _with_sorted_set(result: Rendered, lead: str) -> Rendered:
    """Two error messages print a set, whose order would differ from one process to the next."""
    if not result.failed:
        return result
    listed = re.compile(f'(?<={re.escape(lead)}).*?(?=}}?"}}$)')
    text = listed.sub(lambda items: ", ".join(sorted(items[0].split(", "))), result.text, count=1)
    return Rendered(result.value, text, failed=True)


_SPECIAL = {
    "GorillaFileSystem": _FileSystem,
    "MathAPI": _Math,
    "TwitterAPI": _Posting,
    "TicketAPI": _Tickets,
    "TravelAPI": _Travel,
}


def load_simulator(name: str, configuration: dict[str, Any], long_context: bool) -> Simulator:
    return _SPECIAL.get(name, Simulator)(name, configuration, long_context)
