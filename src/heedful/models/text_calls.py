"""Tool calls in a model's raw text, between the `<tool_call>` tags of Qwen, Hermes and GLM."""

import re
import warnings
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import jsonable, parse
from heedful.models.adapter import call_id, unreadable_call
from heedful.models.server_faults import holds_unparsed_calls
from heedful.models.toolbox import toolbox_for
from heedful.trace.calls import Call
from heedful.trace.events import Reply
from heedful.trace.messages import Ask, without_thinking
from heedful.worlds.arithmetic import Evaluator, Refusal, parse_expression

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_NAME = re.compile(r"(?:<function=)?([\w.-]++)>?\s*+(?=<|$)")
_ARGUMENT = re.compile(
    r"<parameter=([^<>\n]{1,200})>\n?(.*?)\n?(?:</parameter>|\Z)"
    r"|<arg_key>([^<>]{1,200})</arg_key>\s*+<arg_value>(.*?)(?:</arg_value>|\Z)",
    re.DOTALL,
)
_OTHER_SYNTAX = (
    "A reply holds a tool call in a syntax other than <tool_call>, which Heedful cannot decode, so "
    "it counts as a malformed call. Parse it, as with tokenizer.parse_response, and pass "
    "the message."
)


def with_text_calls(reply: Reply, ask: Ask) -> Reply:
    """A call that cannot be read is answered with an error, like any other malformed one."""
    if not holds_unparsed_calls(reply, ask):
        return reply
    reply = without_thinking(reply)
    words, *blocks = reply.text.split(_OPEN)
    if not blocks:
        warnings.warn(_OTHER_SYNTAX, stacklevel=2)
        return replace(reply, text="", calls=(unreadable_call(words, ask, 0),), payload=None)
    bodies, _, after = zip(*(block.partition(_CLOSE) for block in blocks), strict=True)
    calls = tuple(_call(body.strip(), ask, number) for number, body in enumerate(bodies))
    return replace(reply, text="".join([words, *after]).strip(), calls=calls, payload=None)


def _call(body: str, ask: Ask, number: int) -> Call:
    toolbox, id = toolbox_for(ask.brief), call_id(None, ask, number)
    if named := _NAME.match(body):
        schemas = (t.parameters.get("properties", {}) for t in toolbox.tools if t.name == named[1])
        properties: dict[str, Any] = next(schemas, {})
        pairs = (
            (found[1] or found[3], found[2] or found[4] or "") for found in _ARGUMENT.finditer(body)
        )
        arguments = {name: _typed(text, properties.get(name, {})) for name, text in pairs}
        return toolbox.read_call(named[1], arguments, id)
    try:
        fields = parse(body)
        return toolbox.read_call(str(fields["name"]), fields.get("arguments"), id)
    except (ValueError, LookupError, TypeError, RecursionError):
        return unreadable_call(body, ask, number)


def _typed(text: str, schema: dict[str, Any]) -> Any:
    """These syntaxes write a string bare, so only its schema tells "7" from 7."""
    if any(each.get("type") == "string" for each in (schema, *schema.get("anyOf", ()))):
        return text
    with suppress(ValueError, RecursionError):
        return parse(text)
    with suppress(ValueError):  # some templates write values as Python does
        value = Evaluator().evaluate(parse_expression(text))
        return text if isinstance(value, Refusal) else jsonable(value)
    return text
