"""What the API takes and gives, and the OpenAPI document that is made from that."""

from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from heedful.version import __version__

MOST_BYTES = 4 * 2**20
Name = Annotated[str, Meta(min_length=1, max_length=200)]


class _About(Struct, kw_only=True, forbid_unknown_fields=True):
    conversation: Name
    context: dict[str, Any] = {}


class Read(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A call of a tool that only reads. Its `ticket` goes back with its result."""

    tool: Name
    arguments: dict[str, Any]
    ticket: str = ""


class LookupAnswer(Read, kw_only=True):
    """A read that the server asked for, with its result."""

    result: Any = ""
    failed: bool | None = None


class Before(_About, kw_only=True):
    """A call that is about to be made. Repeat an `id` only if you have not begun that call."""

    id: Name
    tool: Name
    arguments: dict[str, Any] = {}
    lookups: Annotated[list[LookupAnswer], Meta(max_length=100)] = []


class BeforeAnswer(Struct):
    """Make the call only on `allow`. On `lookup`, make that read and send the request again."""

    decision: Literal["allow", "deny", "held", "lookup"]
    reason: str = ""
    rule: str | None = None
    arguments: dict[str, Any] | None = None
    held: str | None = None
    lookup: Read | None = None


class After(_About, kw_only=True):
    """What came of a call that was allowed. Send nothing if that is not known."""

    id: Name
    result: Any = ""
    failed: bool | None = None


class ChatMessage(_About, kw_only=True):
    """Words of the user, the agent or the system prompt."""

    id: Name
    role: Literal["user", "assistant", "system"]
    text: str


class ToolDefinition(Struct):
    """`parameters` is a JSON Schema."""

    name: Name
    description: str = ""
    parameters: dict[str, Any] = {}

    def __post_init__(self) -> None:
        named = self.parameters.get("properties", {})
        if not isinstance(named, dict) or not all(isinstance(e, dict) for e in named.values()):
            raise ValueError("`properties` must give an object for each argument")


class Tools(_About, kw_only=True):
    """The conversation's tools, so that rules see each argument in its type."""

    tools: Annotated[list[ToolDefinition], Meta(max_length=500)]


class Context(_About, kw_only=True):
    """What the application knows. A context may gain keys, and no value may change."""


class Accepted(Struct):
    """It is in the recording."""


class Problem(Struct):
    error: str


class Route(NamedTuple):
    takes: type[_About]
    gives: type[Struct]


ROUTES = {
    "before": Route(Before, BeforeAnswer),
    "after": Route(After, Accepted),
    "messages": Route(ChatMessage, Accepted),
    "context": Route(Context, Accepted),
    "tools": Route(Tools, Accepted),
}
_PROBLEMS = {
    "400": "The request is malformed.",
    "401": "The token is missing or wrong.",
    "403": "The origin or host is not allowed.",
    "404": "The conversation has no call with that id.",
    "409": "It contradicts the conversation, or the recording is damaged.",
    "413": f"The request is over {MOST_BYTES:,} bytes.",
    "503": "The recordings cannot be reached. Send the same request again.",
}


def openapi() -> dict[str, Any]:
    kinds = [Problem, *(kind for route in ROUTES.values() for kind in route)]
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    bodies = {
        kind: {"content": {"application/json": {"schema": each}}}
        for kind, each in zip(kinds, references, strict=True)
    }
    problems = {code: {"description": text, **bodies[Problem]} for code, text in _PROBLEMS.items()}
    operations = {
        name: {
            "operationId": name,
            "summary": takes.__doc__,
            "requestBody": {"required": True, **bodies[takes]},
            "responses": {"200": {"description": gives.__doc__, **bodies[gives]}, **problems},
        }
        for name, (takes, gives) in ROUTES.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Heedful", "version": __version__},
        "security": [{"token": []}],
        "paths": {f"/v1/{name}": {"post": each} for name, each in operations.items()},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
