"""Follows a shell command step by step, on a workspace, and runs nothing.

Where it cannot tell whether a step is taken, it takes it.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tree_sitter import Node

from heedful.shell.disk import Disk
from heedful.shell.dispatch import run_program
from heedful.shell.syntax import HEREDOC, parse, text_of
from heedful.shell.values import (
    DONE,
    EMPTY,
    KINDS,
    UNSEEN,
    UNSURE,
    Budget,
    Kind,
    Loss,
    Result,
    Stream,
    TooMuchError,
    is_known,
    joined,
    unknown,
)
from heedful.shell.words import Words
from heedful.shell.workspace import Workspace, is_no_file

if TYPE_CHECKING:
    from heedful.shell.checkout import Checkout

_DEEPEST = 20
_FILE_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_WORDS_OF_HARM = (
    r"\b(del|rd|ri|erase|(remove|move|copy|clear)-item|(set|clear)-content|out-file"
    r"|rm|rmdir|unlink|shred|truncate|delete|destroy|drop|clean|mv|cp|dd|rsync|tee"
    r"|git\b.*\b(reset|checkout|restore|switch|branch|push))\b|--force\b"
    r"|(?<![-=>])>\|? ?(?!/dev/)[\w.~/$]"
)


class Leave(Exception):  # noqa: N818 - it is no error
    """An `exit`, `return`, `break` or `continue` that is sure to be reached."""


class Shell:
    def __init__(
        self,
        folder: str,
        disk: Disk | None,
        programs: Mapping[str, Any],
        budget: Budget | None = None,
    ) -> None:
        self.budget = budget or Budget()
        self.rounds = 1
        """How often the loops around the present step come to it."""
        self.files, self.words, self.programs = Workspace(disk, self.budget), Words(self), programs
        self.folder = folder
        self.variables: dict[str, list[str]] = {}
        self.functions: dict[str, Node] = {}
        self.options = (
            {"globstar"} if disk and os.environ.get("SHELL", "").endswith("zsh") else set()
        )
        self.kind: Kind = "read"
        self.commands: list[list[str]] = []
        """The words of each program that it starts."""
        self.strangers: dict[str, None] = {}
        """The programs whose effect is not known."""
        self.losses: list[Loss] = []
        """Those that no file on the disk stands for."""
        self.checkouts: dict[str, Checkout] = {}
        self.worktrees: set[str] = set()
        """Those that git removes."""
        self.lost_rows: list[tuple[str, str, str]] = []
        """Each with its database's place on the disk, the path that leads there, and a phrase."""
        self.traps: list[str] = []
        self.skips_patches = False
        """The client reports a patch that is sent through its shell again, as a call of its own."""
        self.is_output_kept = True
        """False if no output can reach a file, so that what is in it need not be worked out."""
        self.substituted_sources: set[str] = set()
        """The files that were read into a word, and may so be written out again."""
        self.doubts = 0
        """How many of the conditions around the present step could go either way."""
        self.folder_if_cd_failed: str | None = None
        self._streams: dict[str, Stream] = {}
        self._heredocs: list[tuple[str, bool]] = []
        self._depth = 0

    def is_at_least(self, kind: Kind) -> None:
        self.kind = max(self.kind, kind, key=KINDS.index)

    def cannot_tell(self, program: str) -> Result:
        self.is_at_least("unknown")
        self.strangers[program] = None
        return UNSURE

    def cannot_read(self, language: str, source: str) -> None:
        self.cannot_tell(language)
        if re.search(_WORDS_OF_HARM, source, re.IGNORECASE):
            what = "what a command that cannot be parsed acts on"
            self.losses.append(Loss("unchecked", what, advice="Write it in plain Bash."))

    def drops(self, what: str, loss: Loss | None = None) -> None:
        self.files.note("drops", what)
        if loss:
            self.losses.append(loss)

    def path(self, word: str, *, follow: bool = False) -> str:
        return self.files.path_of(word, self.folder, follow=follow)

    def read(self, word: str) -> Stream:
        return self._streams.get(word) or self.files.read(self.path(word, follow=True))

    def variable(self, name: str) -> list[str]:
        if name in self.variables:
            return self.variables[name]
        if name == "PWD":
            return [self.folder]
        if name in ("$", "RANDOM", "BASHPID"):
            return ["31415"]
        if self.files.disk and name in os.environ:
            return [os.environ[name]]
        return [{"HOME": "~", "TMPDIR": "/tmp"}.get(name) or unknown(f"${name}")]

    def assign(self, name: str, values: list[str]) -> None:
        is_in_doubt = self.doubts and self.variables.get(name, values) != values
        self.budget.spend(sum(map(len, values)) + len(values))
        self.variables[name] = [unknown(name)] if is_in_doubt else values

    @contextmanager
    def subshell(self, arguments: Sequence[str] | None = None) -> Iterator[None]:
        """`arguments` begin with `$0`."""
        saved = (self.folder, dict(self.variables), set(self.options), self.doubts)
        self._depth, self.doubts = self._depth + 1, 0
        if self._depth > _DEEPEST:
            raise TooMuchError("it is nested too deep")
        if arguments is not None:
            self.set_arguments(arguments)
        try:
            yield
        except Leave:
            pass
        finally:
            self.folder, self.variables, self.options, self.doubts = saved
            self._depth, self.folder_if_cd_failed = self._depth - 1, None

    def apart(self, work: Callable[[], Result], arguments: Sequence[str] | None = None) -> Result:
        """In a subshell, which may be left early."""
        with self.subshell(arguments):
            return work()
        return UNSURE

    def set_arguments(self, arguments: Sequence[str]) -> None:
        places = range(max(len(arguments) + 1, 10))
        self.variables |= {str(n): list(arguments[n : n + 1]) or [""] for n in places}
        self.variables["@"] = self.variables["*"] = list(arguments[1:])

    def script(self, source: str, given: Stream = UNSEEN) -> Result:
        root = parse(source, self._heredocs)
        if root.has_error:
            self.cannot_read("(text that is not valid shell)", source)
        return self._sequence(root, given)

    def command(self, words: Sequence[str], given: Stream = UNSEEN) -> Result:
        if not words:
            return DONE
        if words[0] in self.functions:
            return self._call(words, given)
        self.budget.step()
        self.commands.append(list(words))
        return run_program(self, words, given)

    def forget(self, expression: str) -> None:
        """Arithmetic is not worked out, and may change any variable that it names."""
        for name in self.variables.keys() & re.findall(r"[A-Za-z_]\w*", expression):
            self.variables[name] = [unknown(f"${name}")]

    def _call(self, words: Sequence[str], given: Stream) -> Result:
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

    def run(self, node: Node, given: Stream, redirects: Sequence[Node] = ()) -> Result:
        """The grammar hangs a redirect on a whole chain, where the shell gives it to the last."""
        if node.type in ("command", "list", "pipeline", "redirected_statement"):
            result: Result = getattr(self, f"_{node.type}")(node, given, redirects)
            return result
        given, outputs, _ = self._redirect(redirects, given)
        return self._deliver(self._statement(node, given), outputs)

    def _statement(self, node: Node, given: Stream) -> Result:
        from heedful.shell import control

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

    def _sequence(self, node: Node, given: Stream) -> Result:
        return self.run_all(node.named_children, given)

    def run_all(self, nodes: Sequence[Node], given: Stream) -> Result:
        results = [DONE]
        for node in nodes:
            if node.type != "comment":
                results.append(self.run(node, given))
                if self.folder_if_cd_failed is not None:
                    self.folder, self.folder_if_cd_failed = self.folder_if_cd_failed, None
        return Result(results[-1].is_ok, joined([each.output for each in results]))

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

    def _list(self, node: Node, given: Stream, redirects: Sequence[Node]) -> Result:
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
        self, left: Result, operator: str, node: Node, given: Stream, redirects: Sequence[Node] = ()
    ) -> Result:
        wanted = operator == "&&"
        if left.is_ok is (not wanted):
            return left
        is_in_doubt = left.is_ok is None
        self.doubts += is_in_doubt
        try:
            right = self.run(node, given, redirects)
        finally:
            self.doubts -= is_in_doubt
        is_ok = None if is_in_doubt and right.is_ok is wanted else right.is_ok
        return Result(is_ok, joined([left.output, right.output]))

    def _pipeline(self, node: Node, given: Stream, redirects: Sequence[Node]) -> Result:
        stages = [each for each in node.named_children if each.type != "comment"]
        result = Result(None, given)
        # All stages start at once, so the last one empties its file before the first has read it.
        self._redirect([e for e in redirects if re.fullmatch(r">\s*[\w./-]+", text_of(e))], given)
        for stage in stages:
            with self.subshell():
                result = self.run(stage, result.output, redirects if stage == stages[-1] else ())
        return result

    def _redirected_statement(self, node: Node, given: Stream, outer: Sequence[Node]) -> Result:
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

    def _command(self, node: Node, given: Stream, outer: Sequence[Node]) -> Result:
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
        outputs, words = list[str](), list[str]()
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

    def _deliver(self, result: Result, outputs: Sequence[str]) -> Result:
        if not outputs:
            return result
        if (
            not is_no_file(path := outputs[-1])
            and is_known(path)
            and (node := self.files.find(path))
        ):
            node.content = node.content and joined([node.content, result.output])
        return result if path in ("/dev/stdout", "/dev/tty") else Result(result.is_ok)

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

    def written_out(self, text: str) -> Stream:
        """Words that go to a program's input or output."""
        return Stream(text, self.substituted_sources, is_filtered=is_known(text))
