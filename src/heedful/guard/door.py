"""The door. It decides and yields; whoever drives it does the I/O."""

from collections.abc import Generator

from msgspec import Struct

from heedful.trace.calls import Call, Outcome


class Execute(Struct, frozen=True):
    """A request to run a call in the world. The answer is its `Outcome`."""

    call: Call


def pass_through(call: Call) -> Generator[Execute, Outcome, Outcome]:
    if call.problem is not None:
        return Outcome(f"Error: the call was not run, because {call.problem}.", True, ())
    return (yield Execute(call))
