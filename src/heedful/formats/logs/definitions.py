"""The tools that a logged request offered, with their descriptions and schemas."""

from collections.abc import Iterator
from typing import Any

from heedful.formats.logs.values import first_of, objects, unpacked
from heedful.trace.tools import Tool

_LISTS = ("tools", "functions", "function_declarations", "functionDeclarations")
_WRAPPERS = ("function", "toolSpec", "tool", "json_schema", "config", "toolConfig")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")


def tools_in(value: Any) -> dict[str, Tool]:
    """From a request, or a list of definitions."""
    return {tool.name: tool for tool in _walk(value)}


def _walk(value: Any) -> Iterator[Tool]:
    value = unpacked(value)
    if isinstance(value, list):
        for each in value:
            if not (isinstance(each, dict) and "role" in each):
                yield from _walk(each)
            elif each["role"] == "tool" and objects([each.get("content")]):  # as Langfuse has them
                yield from _walk(each["content"])
    elif isinstance(value, dict):
        if inner := first_of(value, *_LISTS, *_WRAPPERS):
            yield from _walk(inner)
        elif isinstance(value.get("name"), str) and first_of(value, "description", *_SCHEMAS):
            schema = _schema(first_of(value, *_SCHEMAS))
            hints = (objects([value.get("annotations")]) or [{}])[0]
            yield Tool(
                value["name"],
                str(value.get("description") or ""),
                schema,
                is_marked_destructive=hints.get("destructiveHint") is True,
                is_marked_read_only=hints.get("readOnlyHint") is True,
            )


def _schema(written: Any) -> dict[str, Any]:
    """Nothing, unless its properties are what checks take them for."""
    schema = unpacked(written)
    schema = schema.get("json", schema) if isinstance(schema, dict) else None
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if isinstance(properties, dict) and all(isinstance(each, dict) for each in properties.values()):
        return dict(schema or {})
    return {}
