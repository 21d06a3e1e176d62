"""What a shell knows at one step of a command, and what a program's handler may ask of it."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tree_sitter import Node

from heedful.shell.disk import Disk
from heedful.shell.values import (
    KINDS,
    UNSEEN,
    UNSURE,
    Budget,
    CommandKind,
    Exit,
    Loss,
    Stream,
    TooMuchError,
    is_known,
    made_by,
    unknown,
)
from heedful.shell.workspace import Workspace

if TYPE_CHECKING:
    from heedful.shell.checkout import Checkout

_DEEPEST = 20
_WORDS_OF_HARM = (
    r"\b(del|rd|ri|erase|(remove|move|copy|clear)-item|(set|clear)-content|out-file"
    r"|rm|rmdir|unlink|shred|truncate|delete|destroy|drop|clean|mv|cp|dd|rsync|tee"
    r"|git\b.*\b(reset|checkout|restore|switch|branch|push))\b|--force\b"
    r"|(?<![-=>])>\|? ?(?!/dev/)[\w.~/$]"
)


class Leave(Exception):  # noqa: N818 - it is no error
    """An `exit`, `return`, `break` or `continue` that is sure to be reached."""


class Shell(ABC):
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
        self.files, self.programs = Workspace(disk, self.budget), programs
        self.folder = folder
        self.variables: dict[str, list[str]] = {}
        self.functions: dict[str, Node] = {}
        self.options = (
            {"globstar"} if disk and os.environ.get("SHELL", "").endswith("zsh") else set()
        )
        self.kind: CommandKind = "read"
        self.commands: list[list[str]] = []
        """The words of each program that it starts."""
        self.unknown_programs: dict[str, None] = {}
        """The programs whose effect is not known."""
        self.may_have_made_files = False
        """Then a file that is not on the disk may be there by now."""
        self.tested_paths: set[str] = set()
        """Those among them that a `test` has looked for."""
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
        self.piped_sources: set[str] = set()
        self.doubts = 0
        """How many of the conditions around the present step could go either way."""
        self.folder_if_cd_failed: str | None = None
        self._streams: dict[str, Stream] = {}
        self._depth = 0

    def is_at_least(self, kind: CommandKind) -> None:
        self.kind = max(self.kind, kind, key=KINDS.index)

    def cannot_tell(self, program: str) -> Exit:
        self.is_at_least("unknown")
        self.unknown_programs[program], self.may_have_made_files = None, True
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

    def drops_elsewhere(self, what: str, names: Sequence[str], advice: str = "") -> None:
        """The loss has the names of what it acts on, unless this very command has made that."""
        own = tuple(each for each in names if each[:1] != "-")
        made = made_by(self.commands[:-1]) if self.doubts else []  # after `&&`, that has worked
        made += (e for e in own if "." in e and self.path(e) in self.files.changed)
        is_made = own and set(own) <= set(made)
        self.drops(what, None if is_made else Loss("remote", what, files=own, advice=advice))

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
        self.variables[name] = [unknown(f"the value of ${name}")] if is_in_doubt else values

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

    @contextmanager
    def in_doubt(self, is_in_doubt: bool) -> Iterator[None]:
        self.doubts += is_in_doubt
        try:
            yield
        finally:
            self.doubts -= is_in_doubt

    def apart(self, work: Callable[[], Exit]) -> Exit:
        """In a subshell, which may be left early."""
        with self.subshell():
            return work()
        return UNSURE

    def set_arguments(self, arguments: Sequence[str]) -> None:
        places = range(max(len(arguments) + 1, 10))
        self.variables |= {str(n): list(arguments[n : n + 1]) or [""] for n in places}
        self.variables["@"] = self.variables["*"] = list(arguments[1:])

    def forget(self, expression: str) -> None:
        """Arithmetic is not worked out, and may change any variable that it names."""
        for name in self.variables.keys() & re.findall(r"[A-Za-z_]\w*", expression):
            self.variables[name] = [unknown(f"${name}")]

    def written_out(self, text: str) -> Stream:
        """Words that go to a program's input or output."""
        return Stream(text, self.substituted_sources, is_filtered=is_known(text))

    @abstractmethod
    def script(self, source: str, given: Stream = UNSEEN) -> Exit: ...

    @abstractmethod
    def command(self, words: Sequence[str], given: Stream = UNSEEN) -> Exit: ...

    @abstractmethod
    def run(self, node: Node, given: Stream) -> Exit: ...

    @abstractmethod
    def run_all(self, nodes: Sequence[Node], given: Stream) -> Exit: ...

    @abstractmethod
    def substituted(self, node: Node) -> str: ...

    @abstractmethod
    def as_a_file(self, node: Node) -> str: ...
