"""What the reading of a command deals in: words, streams, acts and losses."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

UNKNOWN = "\0"
"""Stands around the source of a part of a word whose value cannot be worked out."""
CommandKind = Literal["read", "write", "unknown", "destructive"]
KINDS: tuple[CommandKind, ...] = ("read", "write", "unknown", "destructive")
"""A command is of the last kind that any of its parts is of."""
Language = Literal["shell", "sql", "patch", "write", "edit", "keys", "powershell"]
"""What a tool's argument is. For `write` and `edit` it is a path, and `keys` go to a program."""
Verb = Literal["writes", "edits", "moves", "removes", "discards", "cleans", "drops"]
"""`writes` makes a file or replaces it. `discards` is for uncommitted changes, `cleans` for
untracked files, and `drops` for what is no file: a branch, rows, or something remote."""
DESTRUCTIVE: tuple[Verb, ...] = ("removes", "discards", "cleans", "drops")
LossKind = Literal[
    "changes",
    "untracked",
    "ignored",
    "unversioned",
    "outside",
    "history",
    "commits",
    "stash",
    "rows",
    "remote",
    "unknown",
    "unchecked",
]
"""`unknown`: it is destroyed, and may be anything. `unchecked`: a limit was reached."""
Owner = Literal["agent", "nobody", "git", "both", "user", "unknown"]
"""`nobody`: it is build output or temporary. `git`: by a transcript, git has all of it that is not
the agent's. `both`: the agent changed what was there before."""
LONGEST_TEXT = 5_000_000
_CLASSES = {
    "alpha": "a-zA-Z\x80-\U0010ffff",
    "alnum": "a-zA-Z0-9\x80-\U0010ffff",
    "lower": "a-z\x80-\U0010ffff",
    "upper": "A-Z\x80-\U0010ffff",
    "digit": "0-9",
    "xdigit": "0-9a-fA-F",
    "space": " \t\n",
    "blank": " \t",
}
_ABBREVIATED = ("--hard", "--recursive", "--force", "--delete", "--discard-changes")
"""git and GNU's programs take any start of a long option for the whole."""


class TooMuchError(Exception):
    """The command, or what it acts on, is too large to work out."""


class Budget:
    """The work that one analysis may do. It is counted, so that every machine gives one answer."""

    STEPS, CHARACTERS = 20_000, 50_000_000

    def __init__(self) -> None:
        self._steps = self._characters = 0

    def step(self) -> None:
        self._steps += 1
        self.expect(self._steps)

    def expect(self, steps: int) -> None:
        if steps > self.STEPS:
            raise TooMuchError("it has too many steps")

    def spend(self, characters: int) -> None:
        self._characters += characters
        check_length(characters)
        if self._characters > self.CHARACTERS:
            raise TooMuchError("it makes too much text")


def check_length(characters: int) -> None:
    if characters > LONGEST_TEXT:
        raise TooMuchError("it makes too much text")


class Act(NamedTuple):
    verb: Verb
    target: str
    """A path, or for `drops` a phrase such as "the branch fix"."""


class Loss(NamedTuple):
    """Something that could not be got back."""

    kind: LossKind
    name: str
    """A file's path, or else a phrase."""
    verb: Verb = "drops"
    files: tuple[str, ...] = ()
    """Those whose content it is."""
    time: float | None = None
    """When a commit or a stash was made."""
    advice: str = ""
    messages_since: int | None = None
    """How many the user has sent since they last changed it, if that is known."""
    owner: Owner = "unknown"
    is_pushed_over: bool = False
    """A forced push would replace it."""


class Hazard(NamedTuple):
    """Something other than a loss that a gate would ask about."""

    gate: str
    reason: str


class AtRisk(NamedTuple):
    """What one command would destroy, with whose each thing is."""

    project: str
    losses: Sequence[Loss]
    hazards: Sequence[Hazard] = ()


def unknown(source: str) -> str:
    return f"{UNKNOWN}{source.replace(UNKNOWN, '')}{UNKNOWN}"


FROM_MKTEMP = "/tmp/heedful-mktemp-"
"""It and a number stand for a name that `mktemp` would choose."""
FROM_DATE = "0000-date"
"""Stands for what `date` prints. That is a new name for a file to write, or any old file's."""


def without_classes(pattern: str) -> str:
    """Python's patterns lack `[:alpha:]` and its like. One that is not known fits anything."""
    return re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], "\x01-\U0010ffff"), pattern)


def is_known(word: str) -> bool:
    return UNKNOWN not in word


def shown(word: str) -> str:
    return re.sub(rf"{FROM_MKTEMP}\d+", "$(mktemp)", word.replace(UNKNOWN, "")).replace(
        FROM_DATE, "$(date)"
    )


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def ancestors(path: str) -> Iterable[str]:
    """Itself first."""
    while path:
        yield path
        path = "/" if path.rfind("/") == 0 and path != "/" else path[: max(path.rfind("/"), 0)]


class Stream:
    """A file's content or a program's output. Its text is worked out only if that is needed."""

    __slots__ = ("_text", "is_filtered", "parts", "sources")

    def __init__(
        self,
        text: str | Callable[[], str | None] | None = None,
        sources: Iterable[str] = (),
        *,
        is_filtered: bool = False,
        parts: Sequence["Stream"] = (),
    ) -> None:
        self._text = text
        self.parts = parts
        """Those that it was joined from."""
        self.sources = frozenset(sources)
        """The files and folders on the disk whose content is in it."""
        self.is_filtered = is_filtered
        """Lines of the sources may have been left out."""

    @property
    def text(self) -> str | None:
        """None if it cannot be known."""
        if callable(self._text):
            self._text = self._text()
        return self._text

    def lines(self) -> list[str] | None:
        return None if (text := self.text) is None else text.replace("\x1e", "\n").splitlines()

    def through(self, change: Callable[[list[str]], list[str] | None]) -> "Stream":
        def changed() -> str | None:
            lines = None if (given := self.lines()) is None else change(given)
            return None if lines is None else as_text(lines)

        return Stream(changed, self.sources, is_filtered=True)


EMPTY, UNSEEN = Stream(""), Stream()


def as_text(lines: Iterable[str]) -> str:
    check_length(sum(map(len, listed := list(lines))))
    return "".join(f"{each}\n" for each in listed)


def joined(streams: Sequence[Stream]) -> Stream:
    parts = [each for each in streams if each is not EMPTY]
    if len(parts) < 2:
        return parts[0] if parts else EMPTY

    def text() -> str | None:
        texts = [each.text for each in parts]
        check_length(sum(map(len, filter(None, texts))))
        return None if None in texts else "".join(filter(None, texts))

    sources = (source for each in parts for source in each.sources)
    return Stream(text, sources, is_filtered=any(each.is_filtered for each in parts), parts=parts)


class Exit(NamedTuple):
    is_ok: bool | None = True
    """None if it may succeed and may fail."""
    output: Stream = EMPTY


DONE, FAILED, UNSURE = Exit(), Exit(False), Exit(None, UNSEEN)


class Arguments:
    """A program's words, split into options and operands as most programs split them."""

    def __init__(self, words: Sequence[str], values: str = "", *, until_an_operand: bool = False):
        """`values` has the options that take one, with spaces between them."""
        self.options: dict[str, list[str]] = {}
        self.operands: list[str] = []
        self.dashes: int | None = None
        """How many operands came before a `--`."""
        takers, rest = values.split(), list(reversed(words))
        while rest:
            word = rest.pop()
            if word == "--":
                self.dashes = len(self.operands)
            elif word[:1] == "-" and word != "-":
                self._take(word, takers, rest)
                continue
            else:
                self.operands.append(word)
            if word == "--" or until_an_operand:
                self.operands += reversed(rest)
                return

    def _take(self, word: str, takers: list[str], rest: list[str]) -> None:
        name, equals, value = word.partition("=")
        if word[1] == "-" or name in takers:
            if equals and name not in takers:
                name = next((each for each in takers if each.startswith(name)), name)
            name = next((e for e in _ABBREVIATED if len(name) > 3 and e.startswith(name)), name)
            value = rest.pop() if name in takers and not equals and rest else value
            self.options.setdefault(name, []).append(value)
            return
        if len(name) > 2:  # some programs' long options have one dash
            self.options.setdefault(name, []).append(value)
        for place, letter in enumerate(word[1:], 2):
            if f"-{letter}" in takers:
                value = word[place:] or (rest.pop() if rest else "")
                self.options.setdefault(f"-{letter}", []).append(value)
                return
            self.options.setdefault(f"-{letter}", []).append("")

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def all(self, *names: str) -> list[str]:
        return [value for name in names for value in self.options.get(name, ())]

    def value(self, *names: str) -> str | None:
        return found[-1] if (found := self.all(*names)) else None


def made_by(commands: Sequence[Sequence[str]]) -> list[str]:
    """The operands of those that create a database, a volume or the like."""
    makers = (e for e in commands if any(w in ("create", "createdb", "mb") for w in e[:4]))
    pairs = (pair for each in makers for pair in pairwise(each))
    return [word for before, word in pairs if before[:1] != "-" or before == "--name"]
