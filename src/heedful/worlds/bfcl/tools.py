"""BFCL's function descriptions, as upstream shows them to a model."""

from functools import cache
from typing import Any

from heedful.trace.tools import Tool
from heedful.worlds.bfcl import wheel
from heedful.worlds.bfcl.effects import declared_effect

# Upstream adds these two to what a model sees; scores compare only if we do the same.
_SYNTAX_HINT = " Note that the provided function is in Python 3 syntax."
_FLOAT_HINT = " This is a float type value."


@cache
def descriptions(simulator: str) -> dict[str, dict[str, Any]]:
    """By function name, in BFCL's own dialect of JSON Schema, which prompting mode shows."""
    listed = wheel.records(f"multi_turn_func_doc/{wheel.SIMULATOR_MODULES[simulator]}.json")
    return {
        entry["name"]: {**entry, "description": entry["description"] + _SYNTAX_HINT}
        for entry in listed
    }


@cache
def tools_of(simulators: tuple[str, ...]) -> dict[str, Tool]:
    return {
        name: Tool(
            name,
            entry["description"],
            _json_schema(entry["parameters"]),
            declared_effect(name),
            scope=simulator,
        )
        for simulator in simulators
        for name, entry in descriptions(simulator).items()
    }


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    result = dict(schema)
    result["type"] = {"dict": "object", "float": "number"}.get(schema["type"], schema["type"])
    if "items" in schema:
        result["items"] = _json_schema(schema["items"])
    if "properties" in schema:
        result["properties"] = {
            name: _parameter(parameter) for name, parameter in schema["properties"].items()
        }
    return result


def _parameter(schema: dict[str, Any]) -> dict[str, Any]:
    if schema["type"] == "float":
        schema = {**schema, "description": schema["description"] + _FLOAT_HINT, "format": "float"}
    return _json_schema(schema)
