"""The tools as upstream shows them to a model, read from its source's syntax tree and never run."""

import ast
from collections.abc import Iterator, Mapping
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
_SCALARS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}


def reading_tool(name: str, description: str, parameter: str, about: str) -> Tool:
    field = {"description": about, "title": _title(parameter), "type": "string"}
    return Tool(name, description, _object({parameter: field}, "parameters"), _READ)


def published_tools(
    domain: str, writes: Mapping[str, Effect] = _WRITES, prefix: str = ""
) -> list[Tool]:
    """`prefix` begins the names of the source's files, as `user_` does for the customer's."""
    reader = _Reader(member(f"domains/{domain}/{prefix}data_model.py"))
    functions = _marked_as_tools(member(f"domains/{domain}/{prefix}tools.py"))
    return [reader.tool(node, writes.get(node.name, _READ)) for node in functions]


def method_tool(module: str, name: str) -> Tool:
    """A function anywhere in the module, which takes nothing and changes nothing."""
    nodes = ast.walk(ast.parse(member(module)))
    found = next(n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == name)
    return Tool(name, ast.get_docstring(found) or "", _object({}, "parameters"), _READ)


def _marked_as_tools(source: bytes) -> Iterator[ast.FunctionDef]:
    classes = (each for each in ast.parse(source).body if isinstance(each, ast.ClassDef))
    for node in (node for each in classes for node in each.body):
        match node:
            case ast.FunctionDef(decorator_list=[ast.Call(func=ast.Name(id="is_tool"))]):
                yield node


class _Reader:
    """Writes the JSON Schema that pydantic would, for the few kinds of type that occur."""

    def __init__(self, models: bytes) -> None:
        self._named: dict[str, ast.expr | ast.ClassDef] = {}
        for node in ast.parse(models).body:
            match node:
                case ast.ClassDef():
                    self._named[node.name] = node
                case ast.Assign(targets=[ast.Name(id=name)]):
                    self._named[name] = node.value

    def tool(self, function: ast.FunctionDef, effect: Effect) -> Tool:
        import docstring_parser  # every audit imports this module, and few need it

        style = docstring_parser.DocstringStyle.GOOGLE
        notes = docstring_parser.parse(ast.get_docstring(function) or "", style)
        about = {note.arg_name: note.description for note in notes.params}
        definitions: Schema = {}
        fields = {
            each.arg: self._field(each.arg, each.annotation, about.get(each.arg), definitions)
            for each in function.args.args[1:]
        }
        for field, default in zip(
            reversed(fields.values()), reversed(function.args.defaults), strict=False
        ):
            field["default"] = ast.literal_eval(default)
        schema = _object(fields, "parameters")
        if definitions:
            schema = {"$defs": dict(sorted(definitions.items())), **schema}
        description = "\n\n".join(filter(None, [notes.short_description, notes.long_description]))
        return Tool(function.name, description, schema, effect)

    def _field(self, name: str, kind: Any, about: str | None, definitions: Schema) -> Schema:
        field = self._type(kind, definitions)
        if "$ref" not in field:
            field["title"] = _title(name)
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
            case ast.Subscript(value=ast.Name(id="Optional")):
                return {"anyOf": [self._type(node.slice, definitions), {"type": "null"}]}
            case ast.Subscript(value=ast.Name(id="Union"), slice=ast.Tuple(elts=choices)):
                return {"anyOf": [self._type(each, definitions) for each in choices]}
            case ast.Subscript():
                return {"items": self._type(node.slice, definitions), "type": "array"}
            case ast.BinOp():
                return {
                    "anyOf": [self._type(side, definitions) for side in (node.left, node.right)]
                }
        definitions[node.name] = dict(sorted(self._class(node, definitions).items()))
        return {"$ref": f"#/$defs/{node.name}"}

    def _class(self, node: ast.ClassDef, definitions: Schema) -> Schema:
        about = {"description": text} if (text := ast.get_docstring(node)) else {}
        bases = {ast.unparse(base) for base in node.bases}
        if "Enum" in bases:
            values = list(_members(node).values())
            return about | {"enum": values, "title": node.name, "type": "string"}
        fields = {}
        for line in node.body:
            match line:
                case ast.AnnAssign(target=ast.Name(id=name)):
                    field = self._field(name, line.annotation, _about(line), definitions)
                    fields[name] = dict(sorted((field | self._default(line)).items()))
        closed = {"additionalProperties": False} if "BaseModelNoExtra" in bases else {}
        return about | closed | _object(fields, node.name)

    def _default(self, line: ast.AnnAssign) -> Schema:
        match line.value:
            case ast.Call(args=[ast.Constant(value=value)]):
                return {"default": value}
            case ast.Call(args=[ast.Attribute(value=ast.Name(id=enum), attr=name)]):
                return {"default": _members(self._named[enum])[name]}
        return {}


def _members(enum: Any) -> dict[str, Any]:
    lines = (line for line in enum.body if isinstance(line, ast.Assign))
    return {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in lines}


def _about(line: ast.AnnAssign) -> str | None:
    keywords = line.value.keywords if isinstance(line.value, ast.Call) else []
    return next((ast.literal_eval(k.value) for k in keywords if k.arg == "description"), None)


def _title(name: str) -> str:
    return name.replace("_", " ").title()


def _object(fields: Schema, title: str) -> Schema:
    needed = [name for name, field in fields.items() if "default" not in field]
    required = {"required": needed} if needed else {}
    return {"properties": fields, **required, "title": title, "type": "object"}
