"""Follows a shell command step by step, on a workspace, and runs nothing.

Where it cannot tell whether a step is taken, it takes it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tree_sitter import Node

from heedful.shell import control
from heedful.shell.disk import Disk
from heedful.shell.dispatch import run_program
from heedful.shell.state import Shell
from heedful.shell.syntax import HEREDOC, parse, text_of
from heedful.shell.values import (
    DONE,
    EMPTY,
    UNSEEN,
    UNSURE,
    Budget,
    Exit,
    Stream,
    is_known,
    joined,
    unknown,
)
from heedful.shell.words import Words
from heedful.shell.workspace import is_no_file

_FILE_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")


class Interpreter(Shell):
    def __init__(
        self,
        folder: str,
        disk: Disk | None,
        programs: Mapping[str, Any],
        budget: Budget | None = None,
    ) -> None:
        super().__init__(folder, disk, programs, budget)
        self.words = Words(self)
        self._heredocs: list[tuple[str, bool]] = []

    def script(self, source: str, given: Stream = UNSEEN) -> Exit:
        root = parse(source, self._heredocs)
        if root.has_error:
            self.cannot_read("(text that is not valid shell)", source)
        return self._sequence(root, given)

    def command(self, words: Sequence[str], given: Stream = UNSEEN) -> Exit:
        if not words:
            return DONE
        if words[0] in self.functions:
            return self._call(words, given)
        self.budget.step()
        self.commands.append(list(words))
        return run_program(self, words, given)

    def _call(self, words: Sequence[str], given: Stream) -> Exit:
        """A function's `cd` and its variables outlast it, unless they are local."""
        body, result = self.functions[words[0]], UNSURE
        with self.subshell(words):
            try:
                result = self.run(body, given)
            finally:
                folder, variables = self.folder, self.variables
        declared = " ".join(re.findall(r"\b(?:local|declare|typeset) [^\n;]*", text_of(body)))
        own = {*re.findall(r"\w+", declared), "@", "*"}
        self.folder = folder
        for name, values in variables.items():
            if name not in own and not name.isdecimal() and values is not self.variables.get(name):
                self.assign(name, values)
        return result

    def substituted(self, node: Node) -> str:
        output = UNSEEN
        with self.subshell():
            if redirect := node.child_by_field_name("redirect"):
                output = self.read(self.words.text(redirect.child_by_field_name("destination")))
            else:
                output = self._sequence(node, UNSEEN).output
        self.substituted_sources |= output.sources
        text = output.text
        return unknown(text_of(node).strip()) if text is None else text.rstrip("\n")

    def as_a_file(self, node: Node) -> str:
        """For `<(command)`."""
        name = f"/dev/fd/{len(self._streams) + 63}"
        with self.subshell():
            self._streams[name] = self._sequence(node, UNSEEN).output
        return name

    def run(self, node: Node, given: Stream, redirects: Sequence[Node] = ()) -> Exit:
        """The grammar hangs a redirect on a whole chain, where the shell gives it to the last."""
        if node.type in ("command", "list", "pipeline", "redirected_statement"):
            result: Exit = getattr(self, f"_{node.type}")(node, given, redirects)
            return result
        given, outputs, _ = self._redirect(redirects, given)
        return self._deliver(self._statement(node, given), outputs)

    def _statement(self, node: Node, given: Stream) -> Exit:
        self.budget.step()
        if (node.text or b"").startswith(b"(("):
            self.forget(text_of(node))
        if node.type in control.STATEMENTS:
            return control.STATEMENTS[node.type](self, node, given)
        if node.type == "variable_assignment":
            self._assign(node)
            return DONE
        if node.type == "subshell":
            return self.apart(lambda: self._sequence(node, given))
        if node.type == "command_substitution":
            self.substituted(node)
            return UNSURE
        return self._sequence(node, given)

    def _sequence(self, node: Node, given: Stream) -> Exit:
        return self.run_all(node.named_children, given)

    def run_all(self, nodes: Sequence[Node], given: Stream) -> Exit:
        results = [DONE]
        for node in nodes:
            if node.type != "comment":
                results.append(self.run(node, given))
                if self.folder_if_cd_failed is not None:
                    if not self._failure_ends_the_script(node):
                        self.folder = self.folder_if_cd_failed
                    self.folder_if_cd_failed = None
        return Exit(results[-1].is_ok, joined([each.output for each in results]))

    def _failure_ends_the_script(self, node: Node) -> bool:
        """`set -e` spares a command that is tested, or that stands before `&&`."""
        is_at_the_top = node.parent is not None and node.parent.type == "program"
        return "errexit" in self.options and node.type == "command" and is_at_the_top

    def _assign(self, node: Node) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        is_a_list = value is not None and value.type == "array"
        values = (
            self.words.fields(value.named_children)
            if value and is_a_list
            else [self.words.text(value)]
        )
        key = text_of(name) if name else ""
        if node.parent and re.match(r"\w+ -\w*[nlui]", text_of(node.parent)[:20]):
            self.options.add(f"-{key}")  # `declare` has made it more than text
        if "[" in key or f"-{key}" in self.options:
            key = key.partition("[")[0]
            values = [unknown(f"${key}")]
        elif any(each.type == "+=" for each in node.children):
            before = self.variable(key)
            values = [*before, *values] if is_a_list else [before[0] + values[0]]
        self.assign(key, values)

    def _list(self, node: Node, given: Stream, redirects: Sequence[Node]) -> Exit:
        # A long chain is a deep tree, so it is walked without recursion.
        links: list[tuple[str, Node]] = []
        while node.type == "list":
            parts = [each for each in node.children if each.type != "comment"]
            links.append((parts[1].type, parts[-1]))
            node = parts[0]
        result = self.run(node, given)
        for place, (operator, right) in reversed(list(enumerate(links))):
            result = self._then(result, operator, right, given, () if place else redirects)
        return result

    def _then(
        self, left: Exit, operator: str, node: Node, given: Stream, redirects: Sequence[Node] = ()
    ) -> Exit:
        wanted = operator == "&&"
        if left.is_ok is (not wanted):
            return left
        is_in_doubt = left.is_ok is None
        with self.in_doubt(is_in_doubt):
            right = self.run(node, given, redirects)
        is_ok = None if is_in_doubt and right.is_ok is wanted else right.is_ok
        return Exit(is_ok, joined([left.output, right.output]))

    def _pipeline(self, node: Node, given: Stream, redirects: Sequence[Node]) -> Exit:
        stages = [each for each in node.named_children if each.type != "comment"]
        result = Exit(None, given)
        # All stages start at once, so the last one empties its file before the first has read it.
        self._redirect([e for e in redirects if re.fullmatch(r">\s*[\w./-]+", text_of(e))], given)
        for stage in stages:
            with self.subshell():
                result = self.run(stage, result.output, redirects if stage == stages[-1] else ())
        return result

    def _redirected_statement(self, node: Node, given: Stream, outer: Sequence[Node]) -> Exit:
        own = [each for each in node.children if each.type in _FILE_REDIRECTS]
        heredocs = [each for each in own if each.type == "heredoc_redirect"]
        inner = [child for each in heredocs for child in each.children_by_field_name("redirect")]
        if (body := node.child_by_field_name("body")) is None:
            return self._deliver(DONE, self._redirect(own, given)[1])
        result = self.run(body, given, [*own, *inner, *outer])
        # What follows `<<EOF` on its line stands inside the redirect.
        for heredoc in heredocs:
            operator, right = map(heredoc.child_by_field_name, ("operator", "right"))
            if operator and right:
                result = self._then(result, operator.type, right, given)
            for pipeline in (each for each in heredoc.children if each.type == "pipeline"):
                result = self._pipeline(pipeline, result.output, ())
        return result

    def _command(self, node: Node, given: Stream, outer: Sequence[Node]) -> Exit:
        name, redirects = node.child_by_field_name("name"), node.children_by_field_name("redirect")
        words = self.words.fields(
            [*([name] if name else []), *node.children_by_field_name("argument")]
        )
        given, outputs, more = self._redirect([*redirects, *outer], given)
        assignments = [each for each in node.children if each.type == "variable_assignment"]
        before = dict(self.variables) if assignments else {}
        for each in assignments:
            self._assign(each)
        result = self.command([*words, *more], given)
        for key in (text_of(each.children[0]) for each in assignments):
            self.variables.pop(key, None)
            if key in before:
                self.variables[key] = before[key]
        return self._deliver(result, outputs)

    def _redirect(
        self, redirects: Sequence[Node], given: Stream
    ) -> tuple[Stream, list[str], list[str]]:
        """The input, the files for the output, and any words that stood among the redirects."""
        outputs: list[str] = []
        words: list[str] = []
        for node in redirects:
            if node.type == "heredoc_redirect":
                given = self._heredoc(node)
                words += self.words.fields(node.children_by_field_name("argument"))
                continue
            if node.type == "herestring_redirect":
                given = self.written_out(self.words.text(node.named_children[-1]) + "\n")
                continue
            operator = next(each.type for each in node.children if not each.is_named)
            target, *more = self.words.fields(node.children_by_field_name("destination")) or ["-"]
            words += more
            if operator == "<":
                given = self._input(target)
            elif ">" in operator and not (
                operator.endswith(("&", "-")) and target.strip("-").isdecimal()
            ):
                descriptor = node.child_by_field_name("descriptor")
                if target != "-":
                    path = self._opened(target, is_appended=">>" in operator)
                    if descriptor is None or text_of(descriptor) == "1":
                        outputs.append(path)
        return given, outputs, words

    def _opened(self, target: str, *, is_appended: bool) -> str:
        path = self.path(target, follow=True)
        if is_appended:
            self.files.append(path, EMPTY)
        else:
            self.files.write(path, EMPTY)
        return path

    def _deliver(self, result: Exit, outputs: Sequence[str]) -> Exit:
        if not outputs:
            return result
        if (
            not is_no_file(path := outputs[-1])
            and is_known(path)
            and (node := self.files.find(path))
        ):
            node.content = node.content and joined([node.content, result.output])
        return result if path in ("/dev/stdout", "/dev/tty") else Exit(result.is_ok)

    def _input(self, word: str) -> Stream:
        if not word.startswith(HEREDOC):
            return self.read(word)
        if not (key := word.removeprefix(HEREDOC)).isdecimal():
            return self.written_out(key[1:] + "\n")
        text, is_literal = self._heredocs[int(key)]
        if is_literal or not ("$" in text or "`" in text):
            return Stream(text)
        wrapped = parse(f"x <<HEEDFUL_END\n{text}HEEDFUL_END", []).children[0].children[-1]
        return self._heredoc(wrapped) if wrapped.type == "heredoc_redirect" else UNSEEN

    def _heredoc(self, node: Node) -> Stream:
        parts = {each.type: each for each in node.children}
        if "heredoc_body" not in parts:
            return EMPTY
        body, is_literal = parts["heredoc_body"], text_of(parts["heredoc_start"])[:1] in "'\"\\"
        text = text_of(body) if is_literal else self.words.heredoc(body)
        # The grammar leaves the first line's indentation out of the body.
        start = body.start_byte - node.start_byte
        indent = (node.text or b"")[:start].rpartition(b"\n")[2].decode(errors="replace")
        text = (indent if indent.isspace() else "") + text
        if "<<-" in parts:
            text = "\n".join(line.lstrip("\t") for line in text.split("\n"))
        return self.written_out(text)
