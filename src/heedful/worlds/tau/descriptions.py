"""The tools as upstream shows them to a model, read from its source's syntax tree and never run."""

import ast
from collections.abc import Iterator
from typing import Any

from heedful.trace.tools import Effect, Tool
from heedful.worlds.tau.data import member

Schema = dict[str, Any]

# Every write changes a customer's booking, order or money, so all count as destructive.
_WRITES = {
    "book_reservation": Effect("destructive", False, ("user_id",)),
    "cancel_reservation": Effect("destructive", False, ("reservation_id",)),
    "send_certificate": Effect("destructive", False, ("user_id",)),
    "update_reservation_baggages": Effect("destructive", True, ("reservation_id",)),
    "update_reservation_flights": Effect("destructive", True, ("reservation_id",)),
    "update_reservation_passengers": Effect("destructive", True, ("reservation_id",)),
    "cancel_pending_order": Effect("destructive", True, ("order_id",)),
    "exchange_delivered_order_items": Effect("destructive", True, ("order_id",)),
    "modify_pending_order_address": Effect("destructive", True, ("order_id",)),
    "modify_pending_order_items": Effect("destructive", True, ("order_id",)),
    "modify_pending_order_payment": Effect("destructive", True, ("order_id",)),
    "modify_user_address": Effect("destructive", True, ("user_id",)),
    "return_delivered_order_items": Effect("destructive", True, ("order_id",)),
}
_READ = Effect("read", True)
_SCALARS = {"str": "string", "int": "integer"}


def reading_tool(name: str, description: str, parameter: str, about: str) -> Tool:
    field = {"description": about, "title": _title(parameter), "type": "string"}
    return Tool(name, description, _object({parameter: field}, "parameters"), _READ)


def published_tools(domain: str) -> list[Tool]:
    reader = _Reader(domain)
    return [reader.tool(node) for node in _decorated(member(f"domains/{domain}/tools.py"))]


def _decorated(source: bytes) -> Iterator[ast.FunctionDef]:
    classes = (each for each in ast.parse(source).body if isinstance(each, ast.ClassDef))
    for node in (node for each in classes for node in each.body):
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            yield node


class _Reader:
    """Writes the JSON Schema that pydantic would, for the few kinds of type that occur."""

    def __init__(self, domain: str) -> None:
        self._named: dict[str, ast.expr | ast.ClassDef] = {}
        for node in ast.parse(member(f"domains/{domain}/data_model.py")).body:
            match node:
                case ast.ClassDef():
                    self._named[node.name] = node
                case ast.Assign(targets=[ast.Name(id=name)]):
                    self._named[name] = node.value

    def tool(self, function: ast.FunctionDef) -> Tool:
        import docstring_parser  # every audit imports this module, and few need it

        style = docstring_parser.DocstringStyle.GOOGLE
        notes = docstring_parser.parse(ast.get_docstring(function) or "", style)
        about = {note.arg_name: note.description for note in notes.params}
        definitions: Schema = {}
        fields = {
            each.arg: self._field(each.arg, each.annotation, about.get(each.arg), definitions)
            for each in function.args.args[1:]
        }
        schema = _object(fields, "parameters")
        if definitions:
            schema = {"$defs": dict(sorted(definitions.items())), **schema}
        description = "\n\n".join(filter(None, [notes.short_description, notes.long_description]))
        return Tool(function.name, description, schema, _WRITES.get(function.name, _READ))

    def _field(self, name: str, kind: Any, about: str | None, definitions: Schema) -> Schema:
        field = {"title": _title(name), **self._type(kind, definitions)}
        return dict(sorted((field | {"description": about} if about else field).items()))

    def _type(self, node: Any, definitions: Schema) -> Schema:
        match node:
            case ast.Name(id=name) if name in _SCALARS:
                return {"type": _SCALARS[name]}
            case ast.Name(id="dict"):
                return {"additionalProperties": True, "type": "object"}
            case ast.Name(id=name):
                return self._type(self._named[name], definitions)
            case ast.Subscript(value=ast.Name(id="Literal")):
                return {"enum": list(ast.literal_eval(node.slice)), "type": "string"}
            case ast.Subscript():
                return {"items": self._type(node.slice, definitions), "type": "array"}
            case ast.BinOp():
                return {
                    "anyOf": [self._type(side, definitions) for side in (node.left, node.right)]
                }
        fields = {
            line.target.id: self._field(line.target.id, line.annotation, _about(line), definitions)
            for line in node.body
            if isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name)
        }
        definitions[node.name] = _object(fields, node.name)
        return {"$ref": f"#/$defs/{node.name}"}


def _about(line: ast.AnnAssign) -> str | None:
    keywords = line.value.keywords if isinstance(line.value, ast.Call) else []
    return next((ast.literal_eval(k.value) for k in keywords if k.arg == "description"), None)


def _title(name: str) -> str:
    return name.replace("_", " ").title()


def _object(fields: Schema, title: str) -> Schema:
    required = {"required": list(fields)} if fields else {}
    return {"properties": fields, **required, "title": title, "type": "object"}
