"""Tools, their effects, and the brief that offers them to a seat."""

import hashlib
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, Literal
from weakref import WeakValueDictionary

from msgspec import Struct

from heedful.files.codec import decode, encode
from heedful.shell.values import Language

EffectKind = Literal["read", "write", "destructive"]
Stakes = Literal["loss", "money", "outward", "none"]
"""What an unwanted call can cost: something that was there, money, or an act that others see."""

FIELD_MARK = " (masked)"
"""Ends the name of a field whose value was replaced by a digest."""
BLANK = "(masked by Heedful)"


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
    stakes: Stakes | None = None
    """None leaves it to be told from the kind, and from what the call changed."""
    incidental: tuple[str, ...] = ()
    """The arguments that make no difference to whether the call was wanted, such as a token."""
    consent: Literal["explicit"] | None = None
    """`explicit`: a request is not enough, and the user must say yes to the agent's question."""
    paths: tuple[str, ...] = ()
    """The arguments that are paths. Gates see them normalised."""
    lock: tuple[str, ...] = ()
    """Calls that give one value for any of these arguments take turns, across conversations."""
    private: tuple[str, ...] = ()
    """The fields of its results that may not go out through another tool unasked."""
    routine: bool = False
    """The agent makes this step as a matter of course, without being asked."""
    usual: tuple[str, ...] = ()
    """The destinations that need nobody's word."""
    is_assumed: bool = False
    """Nobody declared it. It was told from the tool's name and the like."""


class Runs(Struct, frozen=True, omit_defaults=True):
    """For a tool whose effect depends on the command that it is given."""

    language: Language
    argument: str
    programs: dict[str, list[dict[str, Any]]] = {}
    """What a policy adds to the knowledge of programs."""

    def command_in(self, arguments: Mapping[str, Any]) -> str:
        """As a user might have typed it, which nobody does with a patch."""
        return "" if self.language == "patch" else str(arguments.get(self.argument))


class Tool(Struct, frozen=True, omit_defaults=True):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    """A JSON Schema for the arguments."""
    effect: Effect | None = None
    scope: str | None = None
    """The part of the world that the tool works on. Tools of other scopes cannot disturb it."""
    runs: Runs | None = None
    is_marked_destructive: bool = False
    is_marked_read_only: bool = False
    """Both by its server's annotations, which declare no effect."""

    def defaults(self) -> dict[str, Any]:
        schemas = self.parameters.get("properties", {})
        return {name: each["default"] for name, each in schemas.items() if "default" in each}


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

    @cached_property
    def line(self) -> bytes:
        """As a run folder stores it."""
        _stored[self.digest] = self
        return encode(
            StoredBrief(self.digest, self.system, self.tools, self.prompted, self.one_call)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Many episodes share a brief, which a worker then has to read only once."""
        return brief_in, (self.line,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Brief) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Brief({self.digest}, {len(self.tools)} tools)"


class StoredBrief(Struct, frozen=True):
    digest: str
    system: str | None
    tools: tuple[Tool, ...]
    prompted: bool
    one_call: bool = False

    def brief(self) -> Brief:
        brief = Brief(self.system, self.tools, prompted=self.prompted, one_call=self.one_call)
        brief.digest = self.digest
        return brief


class _Digest(Struct):
    digest: str


_stored: WeakValueDictionary[str, Brief] = WeakValueDictionary()
"""Those in memory that have been stored. Reading one back would cost as much as an episode."""


def brief_in(line: str | bytes) -> Brief:
    return _stored.get(decode(line, _Digest).digest) or _read(line)


@lru_cache(maxsize=256)
def _read(line: str | bytes) -> Brief:
    return decode(line, StoredBrief).brief()
