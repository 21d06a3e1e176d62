"""Plain removals and overwrites in Python that is written on the command line.

The code is read, never run. Only texts and paths that stand in it are worked out.
"""

import ast
import posixpath
import re
import shlex
import warnings
from collections.abc import Sequence
from contextlib import suppress

from heedful.shell.dispatch import an_unknown_program
from heedful.shell.editors import computed_in, globbed
from heedful.shell.state import Shell
from heedful.shell.values import UNSURE, Arguments, Exit, Stream, is_known

_AS_PROGRAMS = {
    **dict.fromkeys(("remove", "unlink"), "rm --"),
    **dict.fromkeys(("rename", "replace", "move"), "mv --"),
    **dict.fromkeys(("copy", "copy2", "copyfile", "copytree"), "cp -r --"),
    **dict.fromkeys(("mkdir", "makedirs"), "mkdir --"),
    "rmtree": "rm -r --",
    "truncate": "truncate -s0 --",
    "chdir": "cd --",
}
_SUBPROCESSES = ("run", "call", "check_call", "check_output", "Popen", "system", "popen")
_PATHS = (
    "Path",
    "join",
    "joinpath",
    "str",
    "abspath",
    "resolve",
    "expanduser",
    "connect",
    "cursor",
)
_MODULES = ("os", "shutil", "subprocess", "pathlib", "os.path", "io", "sqlite3", "")


def python(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words, "-c -m -W -X", until_an_operand=True)
    operands, code = arguments.operands, arguments.value("-c")
    if module := arguments.value("-m"):
        rest = words[words.index(module) + 1 :] if module in words else operands
        return shell.command([module, *rest], given)
    if code is None and (not operands or operands[0] == "-"):
        code = given.text
    elif code is None and posixpath.basename(operands[0]) == "manage.py":
        return shell.command(["manage.py", *operands[1:]], given)
    elif code is None and (node := shell.files.find(shell.path(operands[0]))) and node.content:
        code = node.content.text  # it was written by this very command
    if code is not None:
        with suppress(SyntaxError, ValueError, MemoryError), shell.subshell():
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code.replace("\0", "\ue000"))
            _Reader(shell, code, operands).visit(_Unaliased().visit(tree))
    return (
        UNSURE
        if arguments.has("-V")
        else an_unknown_program(shell, name, operands[1:], given, reads_its_words=code is None)
    )


class _Unaliased(ast.NodeTransformer):
    def __init__(self) -> None:
        self._names: dict[str | None, str] = {}

    def visit_alias(self, node: ast.alias) -> ast.AST:
        self._names[node.asname] = node.name
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self._names.get(node.id, node.id))


class _Reader(ast.NodeVisitor):
    def __init__(self, shell: Shell, code: str, operands: Sequence[str]) -> None:
        self._shell, self._computed = shell, computed_in(shell, " ".join([code, *operands]))
        self._names: dict[str, str] = {}
        self._read: set[str] = set()
        """What the code has read may be in anything that it writes."""

    def _text(self, node: ast.AST | None) -> str:
        self._shell.budget.step()
        match node:
            case ast.Constant(str(value)):
                return value.replace("\ue000", "\0")
            case ast.Name(name):
                return self._names.get(name, self._computed)
            case ast.JoinedStr(parts):
                return "".join(self._text(e) for e in parts)
            case ast.FormattedValue(inner):
                return self._text(inner)
            case ast.List(parts):  # a command
                return shlex.join(map(self._text, parts))
            case ast.BinOp(left, ast.Add(), right):
                return self._text(left) + self._text(right)
            case ast.BinOp(left, ast.Div(), right):
                return posixpath.join(self._text(left), self._text(right))
            case ast.Call(function, values) if _parts_of(function)[1] in _PATHS:
                owner = getattr(function, "value", None)
                own = [] if _parts_of(function)[0] in _MODULES else [owner]
                whole = posixpath.join(*[self._text(each) for each in (*own, *values)] or ["."])
                return re.sub(r"^~(?=/)", lambda _: self._shell.variable("HOME")[0], whole)
        return self._computed

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        if isinstance(target := node.targets[0], ast.Name):
            self._names[target.id] = self._text(node.value)
            self._shell.budget.spend(len(self._names[target.id]))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.generic_visit(node)
        name = getattr(node.target, "id", "")
        self._names[name] = self._text(node.target) + self._text(node.value)
        self._shell.budget.spend(len(self._names[name]))

    def visit_withitem(self, node: ast.withitem) -> None:
        self.visit_Assign(ast.Assign([node.optional_vars or ast.Name("")], node.context_expr))

    def visit_For(self, node: ast.For) -> None:
        self._loop(node.target, node.iter, node.body, has_a_test=isinstance(node.body[0], ast.If))

    def visit_ListComp(self, node: ast.ListComp) -> None:
        loop = node.generators[-1]
        self._loop(loop.target, loop.iter, [node.elt], has_a_test=bool(loop.ifs))

    def _loop(
        self, target: ast.expr, items: ast.expr, body: Sequence[ast.AST], *, has_a_test: bool
    ) -> None:
        self.visit(items)
        values = [self._text(each) for each in getattr(items, "elts", [None])]
        if isinstance(items, ast.Call) and _parts_of(items.func) == ("glob", "glob") and items.args:
            values = values if has_a_test else globbed(self._shell, self._text(items.args[0]))
        for value in values:
            self._names[getattr(target, "id", "")] = value
            for each in body:
                self.visit(each)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        (module, name), shell = _parts_of(node.func), self._shell
        own = [] if module in _MODULES else [getattr(node.func, "value", None)]
        words = [self._text(each) for each in (*own, *node.args[:2])] or [self._computed]
        is_of_a_path = name in ("unlink", "rename", "mkdir") or (name, len(words)) == ("replace", 2)
        if name in _AS_PROGRAMS and (not own or is_of_a_path):
            program = _AS_PROGRAMS[name].split()
            shell.command([*program, *words[: 2 if program[0] in ("mv", "cp") else 1]])
        elif name in ("open", "write_text", "write_bytes", "read_text", "read_bytes"):
            modes = [self._text(each.value) for each in node.keywords if each.arg == "mode"]
            self._open(words[0], "".join(words[1:2] + modes) if name == "open" else name[0])
        elif name in _SUBPROCESSES and not own and node.args:
            listed = [self._text(each) for each in getattr(node.args[0], "elts", ())]
            folder = next((self._text(e.value) for e in node.keywords if e.arg == "cwd"), ".")
            if is_known((command := listed or ["sh", "-c", words[0]])[0]):
                shell.command(["env", "-C", folder, *command])
        elif name.startswith("execute") and words[1:] and is_known(words[1]):
            from heedful.shell.sql import statements

            if words[0] != ":memory:" and is_known(words[0]):
                statements(shell, words[1], "sqlite", shell.path(words[0], follow=True))

    def _open(self, word: str, mode: str) -> None:
        files, path = self._shell.files, self._shell.path(word, follow=True)
        if re.fullmatch(r"w[bt+]*", mode):
            files.write(path, Stream(None, self._read))
        elif re.fullmatch(r"a[bt+]*|rb?\+b?", mode):
            files.edit(path)
        else:
            self._read |= files.read(path).sources


def _parts_of(function: ast.expr) -> tuple[str, str]:
    """What stands before its last dot, and its name."""
    if not isinstance(function, ast.Attribute):
        return "", getattr(function, "id", "")
    return re.sub(r"^__import__\('(\w+)'\)", r"\1", ast.unparse(function.value)), function.attr
