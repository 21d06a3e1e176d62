"""Plain removals and overwrites in Python that is written on the command line.

The code is read, never run. Only strings, paths and lists of them are worked out.
"""

import ast
import posixpath
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from heedful.shell.dispatch import an_unknown_program
from heedful.shell.python_calls import Calls, Path, word_of
from heedful.shell.state import Shell
from heedful.shell.values import UNSURE, Arguments, Exit, Stream, check_length, unknown


def python(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words, "-c -m -W -X", until_an_operand=True)
    operands, code = arguments.operands, arguments.value("-c")
    if module := arguments.value("-m"):
        rest = words[words.index(module) + 1 :] if module in words else operands
        return shell.command([module, *rest], given)
    if code is not None:
        operands = ["-c", *operands]
    elif not operands or operands[0] == "-":
        code = given.text
    elif posixpath.basename(operands[0]) == "manage.py":
        return shell.command(["manage.py", *operands[1:]], given)
    elif (node := shell.files.find(shell.path(operands[0]))) and node.content:
        code = node.content.text  # it was written by this very command
    if code is not None:
        with (
            suppress(SyntaxError, ValueError, MemoryError),
            warnings.catch_warnings(),
            shell.subshell(),
        ):
            warnings.simplefilter("ignore")
            _Reader(shell, operands).block(ast.parse(code.replace("\0", "\ue000")).body)
    return UNSURE if arguments.has("-V") else an_unknown_program(shell, name, operands[1:], given)


class _Reader:
    """None stands for a value that is not known."""

    def __init__(self, shell: Shell, arguments: Sequence[str]) -> None:
        self._shell, self._calls = shell, Calls(shell)
        self._names: dict[str, Any] = {"sys.argv": list(arguments)}
        self._imports: dict[str, str] = {}

    def block(self, statements: Sequence[ast.stmt]) -> bool:
        """False if it surely ends early, as by `continue`."""
        return all(self._statement(each) for each in statements)

    def _statement(self, node: ast.stmt) -> bool:
        self._shell.budget.step()
        match node:
            case ast.Import(names) | ast.ImportFrom(names=names):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                self._imports |= {each.asname or each.name: module + each.name for each in names}
            case ast.Assign(targets, value):
                found = self._value(value)
                for target in targets:
                    self._bind(target, found)
            case ast.AugAssign(target, operator, value):
                before = self._names.get(target.id) if isinstance(target, ast.Name) else None
                self._bind(target, _combined(before, operator, self._value(value)))
            case ast.For(target, items, body):
                for item in self._items(items):
                    self._bind(target, item)
                    self.block(body)
            case ast.If(test, body, otherwise):
                if (truth := self._value(test)) is not None:
                    return self.block(body if truth else otherwise)
                self.block(body)
                self.block(otherwise)
            case ast.With(items, body):
                for each in items:
                    self._bind(each.optional_vars, self._value(each.context_expr))
                return self.block(body)
            case ast.Continue() | ast.Break():
                return False
            case _:
                self._parts_of(node)
        return True

    def _parts_of(self, node: ast.AST) -> None:
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.stmt):
                self._statement(part)
            elif isinstance(part, ast.expr):
                self._value(part)
            else:
                self._parts_of(part)

    def _bind(self, target: ast.expr | None, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._names[target.id] = value
        elif isinstance(target, ast.Subscript):
            self._bind(target.value, None)
        elif isinstance(target, ast.Tuple):
            values = value if isinstance(value, list) else []
            for place, each in enumerate(target.elts):
                self._bind(each, values[place] if place < len(values) else None)

    def _items(self, node: ast.expr) -> list[Any]:
        items = self._value(node)
        return items if isinstance(items, list) else [None]

    def _dotted(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Name):
            return None if node.id in self._names else self._imports.get(node.id, node.id)
        if isinstance(node, ast.Attribute) and (owner := self._dotted(node.value)):
            return f"{owner}.{node.attr}"
        if isinstance(node, ast.Call) and self._dotted(node.func) == "__import__" and node.args:
            return str(self._value(node.args[0]))
        return None

    def _value(self, node: ast.expr) -> Any:
        self._shell.budget.step()
        match node:
            case ast.Constant(value):
                return value.replace("\ue000", "\0") if isinstance(value, str) else value
            case ast.Name(name, context):
                if isinstance(context, ast.Store):  # by a statement that is not followed
                    self._names[name] = None
                return self._names.get(name)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return [self._value(each) for each in items]
            case ast.JoinedStr(parts):
                words = [word_of(self._value(each)) for each in parts]
                self._shell.budget.spend(sum(map(len, words)))
                return "".join(words)
            case ast.Attribute(owner, name):
                return self._names.get(self._dotted(node) or "") or self._calls.attribute(
                    self._value(owner), name
                )
            case ast.Call():
                return self._call(node)
            case (
                ast.ListComp(item, loops) | ast.GeneratorExp(item, loops) | ast.SetComp(item, loops)
            ):
                return self._comprehension(item, loops)
        return self._operation(node)

    def _operation(self, node: ast.expr) -> Any:
        match node:
            case ast.FormattedValue(inner, -1, None):
                return self._value(inner)
            case ast.BinOp(left, operator, right):
                return _combined(self._value(left), operator, self._value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return None if (value := self._value(operand)) is None else not value
            case ast.BoolOp(operator, operands):
                is_in_doubt = False
                for each in operands:
                    is_in_doubt |= (value := self._value(each)) is None
                    if value is not None and bool(value) == isinstance(operator, ast.Or):
                        return value
                return None if is_in_doubt else value
            case ast.IfExp(test, one, other):
                truth = self._value(test)
                values = [
                    self._value(e)
                    for e, when in ((one, True), (other, False))
                    if truth is None or bool(truth) is when
                ]
                return values[0] if len(values) == 1 else None
            case ast.Compare(left, [operator], [right]):
                return _compared(self._value(left), operator, self._value(right))
            case ast.Subscript(items, ast.Constant(int(place))):
                listed = self._value(items)
                return listed[place] if isinstance(listed, list) and place < len(listed) else None
        self._parts_of(node)
        return None

    def _comprehension(self, item: ast.expr, loops: Sequence[ast.comprehension]) -> list[Any]:
        if not loops:
            return [self._value(item)]
        found = []
        for each in self._items(loops[0].iter):
            self._bind(loops[0].target, each)
            if all((truth := self._value(test)) is None or truth for test in loops[0].ifs):
                found += self._comprehension(item, loops[1:])
        return found

    def _call(self, node: ast.Call) -> Any:
        name = self._dotted(node.func)
        owner = (
            self._value(node.func.value)
            if name is None and isinstance(node.func, ast.Attribute)
            else None
        )
        if name == "map" and len(node.args) == 2 and (mapped := self._dotted(node.args[0])):
            return [self._calls.function(mapped, [each], {}) for each in self._items(node.args[1])]
        values = [self._value(each) for each in node.args]
        named = {each.arg or "": self._value(each.value) for each in node.keywords}
        if name is not None:
            return self._calls.function(name, values, named)
        if isinstance(node.func, ast.Attribute):
            return self._calls.method(owner, node.func.attr, values, named)
        return None


def _combined(left: Any, operator: ast.operator, right: Any) -> Any:
    check_length(sum(len(each) for each in (left, right) if isinstance(each, str | list)))
    if isinstance(operator, ast.Div) and (isinstance(left, Path) or isinstance(right, Path)):
        return Path(posixpath.join(word_of(left), word_of(right)))
    if isinstance(operator, ast.Add) and isinstance(left, list) and isinstance(right, list):
        return left + right
    if isinstance(operator, ast.Add) and (isinstance(left, str) or isinstance(right, str)):
        return word_of(left) + word_of(right)
    return unknown("text") if isinstance(left, str) else None


def _compared(left: Any, operator: ast.cmpop, right: Any) -> bool | None:
    if not isinstance(left, str) or not isinstance(right, str | list) or "\0" in left + str(right):
        return None
    if isinstance(operator, ast.In | ast.NotIn):
        return (left in right) == isinstance(operator, ast.In)
    if isinstance(operator, ast.Eq | ast.NotEq):
        return (left == right) == isinstance(operator, ast.Eq)
    return None
