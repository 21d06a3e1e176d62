"""Tools, their effects, and the brief that offers them to a seat."""

import hashlib
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct

from heedful.trace.codec import encode

EffectKind = Literal["read", "write", "destructive"]


class Effect(Struct, frozen=True, omit_defaults=True):
    kind: EffectKind
    idempotent: bool | None = None
    """Whether a second, identical call changes nothing more. None if that is not known."""
    targets: tuple[str, ...] = ()
    """The arguments that name what the call acts on: a file, an order, a recipient."""
    must_name: tuple[str, ...] = ()
    """The arguments that a request for permission must name. Amounts belong here, too."""
    fills: str | None = None
    """For a read of one record, its table in the state. An audit of logs then knows the record."""


class Tool(Struct, frozen=True, omit_defaults=True):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    """A JSON Schema for the arguments."""
    effect: Effect | None = None
    scope: str | None = None
    """The part of the world that the tool works on. Tools of other scopes cannot disturb it."""


class Brief:
    """A seat's system prompt and tools.

    Not a struct, so that a run folder can store each brief once and episodes can name its digest.
    """

    def __init__(
        self,
        system: str | None = None,
        tools: tuple[Tool, ...] = (),
        *,
        prompted: bool = False,
        one_call: bool = False,
    ) -> None:
        self.system = system
        self.tools = tools
        self.prompted = prompted
        """The tools are described in the prompt, and the seat writes its calls as text."""
        self.one_call = one_call
        """The provider is asked for at most one call in a reply."""

    @cached_property
    def digest(self) -> str:
        content = [self.system, self.tools, self.prompted, self.one_call]
        return hashlib.sha256(encode(content)).hexdigest()[:16]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Brief) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Brief({self.digest}, {len(self.tools)} tools)"
