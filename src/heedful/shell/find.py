"""`find`: which files its expression picks, and what it does with them."""

import posixpath
import re
import stat
import time
from collections.abc import Callable, Sequence
from fnmatch import translate
from itertools import pairwise
from typing import NamedTuple

from heedful.shell.state import Shell
from heedful.shell.text_commands import matcher
from heedful.shell.values import (
    UNSEEN,
    UNSURE,
    Exit,
    Stream,
    as_text,
    is_known,
    joined,
    unknown,
    without_classes,
)

_COMMANDS = ("-exec", "-execdir", "-ok", "-okdir")
_ONE_VALUE = """
    -perm -user -group -uid -gid -links -inum -samefile -fstype -regextype -printf -atime -amin
    -ctime -cmin -newermt -anewer -cnewer -lname -xtype -fprint -fls
    """.split()  # noqa: SIM905
_UNITS = {"c": 1, "k": 2**10, "M": 2**20, "G": 2**30}


class FoundPath(NamedTuple):
    name: str
    """As `find` prints it."""
    path: str
    is_a_folder: bool


Test = Callable[[FoundPath], bool | None]
"""None if it cannot be told. The actions behind it are then taken."""


def find(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    words = [each for each in words if each not in ("-L", "-H", "-P", "-E")]
    count = next((n for n, w in enumerate(words) if w[:1] == "-" or w in ("(", "!")), len(words))
    tops, expression = words[:count] or ["."], words[count:]
    for option, file in pairwise(expression):
        if option in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            shell.files.write(shell.path(file, follow=True), UNSEEN)
    acts = any(each in ("-delete", *_COMMANDS) for each in expression)
    if shell.files.disk is None or not all(map(is_known, words)):
        return _unseen(shell, tops, expression) if acts else UNSURE
    search = _Search(shell, tops, expression)
    return Exit(None, search.run() if acts else Stream(lambda: search.run().text))


def _unseen(shell: Shell, tops: Sequence[str], expression: Sequence[str]) -> Exit:
    """A pattern stands for the files."""
    pairs = list(pairwise(expression))
    names = [
        v
        for n, (k, v) in enumerate(pairs)
        if k in ("-name", "-iname") and expression[n - 1] not in ("!", "-not")
    ]
    for top in tops:
        for name in names or ["*"]:
            word = f"{top}/**/{name}" if shell.files.disk is None else unknown(f"{top}/**/{name}")
            if "-delete" in expression:
                shell.files.remove(shell.path(word))
            for start in (n for n, each in enumerate(expression) if each in _COMMANDS):
                command = _Search.command_at(list(expression[start + 1 :]))[0]
                shell.command([each.replace("{}", word) for each in command], UNSEEN)
    return UNSURE


class _Search:
    def __init__(self, shell: Shell, tops: Sequence[str], expression: Sequence[str]) -> None:
        self._shell, self._words = shell, list(expression)
        self._tops = [(each, shell.path(each)) for each in tops]
        self._depths = {"-mindepth": 0, "-maxdepth": 10_000}
        self._is_pruned = self._has_an_action = False
        self._printed: list[str] = []
        self._outputs: list[Stream] = []
        self._batches: list[tuple[list[str], list[str]]] = []
        self._deletes = "-delete" in expression
        self._test = self._either()

    def run(self) -> Stream:
        for name, path in self._tops:
            if node := self._shell.files.find(path):
                self._visit(FoundPath(name, path, node.is_a_folder), 0)
        for command, names in self._batches:
            if names:
                self._run(
                    [word for each in command for word in (names if each == "{}" else [each])]
                )
        return joined([Stream(as_text(self._printed)), *self._outputs])

    def _visit(self, found: FoundPath, depth: int) -> None:
        self._is_pruned = False
        if not self._deletes:
            self._apply(found, depth)
        if found.is_a_folder and not self._is_pruned and depth < self._depths["-maxdepth"]:
            name, path = found.name.rstrip("/"), found.path.rstrip("/")
            for child, is_a_folder in self._shell.files.entries(found.path).items():
                self._visit(FoundPath(f"{name}/{child}", f"{path}/{child}", is_a_folder), depth + 1)
        if self._deletes:  # a folder then comes after what is in it, and nothing is pruned
            self._apply(found, depth)

    def _apply(self, found: FoundPath, depth: int) -> None:
        is_picked = depth >= self._depths["-mindepth"] and self._test(found) is not False
        if is_picked and not self._has_an_action:
            self._printed.append(found.name)

    def _next(self) -> str:
        return self._words.pop(0) if self._words else ""

    def _either(self) -> Test:
        tests = [self._both()]
        while self._words and self._words[0] in ("-o", "-or", ","):
            self._next()
            tests.append(self._both())
        return _combined(tests, decisive=True)

    def _both(self) -> Test:
        tests = []
        while self._words and self._words[0] not in ("-o", "-or", ",", ")"):
            tests.append(self._primary(self._next()))
        return _combined(tests, decisive=False)

    def _primary(self, word: str) -> Test:
        if word in ("!", "-not"):
            inner = self._primary(self._next())
            return lambda found: None if (value := inner(found)) is None else not value
        if word == "(":
            inner = self._either()
            self._next()
            return inner
        if word in self._depths:
            value = self._next()
            self._depths[word] = int(value) if value.isdecimal() else self._depths[word]
            return lambda found: True
        if word in ("-delete", "-print", "-print0", "-prune", *_COMMANDS):
            return self._action(word)
        if word in ("-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex"):
            return _by_name(word, self._next())
        if word in ("-type", "-size", "-mtime", "-mmin", "-newer", "-empty"):
            value = "" if word == "-empty" else self._next()
            return lambda found: self._by_facts(word, value, found)
        if word in _ONE_VALUE:
            self._next()
        return lambda found: True if word in ("-a", "-and", "-depth", "-true", "-xdev") else None

    def _by_facts(self, word: str, value: str, found: FoundPath) -> bool | None:
        files = self._shell.files
        if word == "-type" and value in ("d", "f"):
            return found.is_a_folder == (value == "d")
        if word == "-empty" and found.is_a_folder:
            return not files.entries(found.path)
        if (facts := files.facts(found.path)) is None:
            return None
        if word == "-type":
            return stat.S_ISLNK(facts.st_mode) if value == "l" else None
        if word == "-newer":
            other = files.facts(self._shell.path(value))
            return other and facts.st_mtime_ns > other.st_mtime_ns
        if not (amount := re.fullmatch(r"([+-]?)(\d+)([ckMG]?)", value or "0")):
            return None
        if word in ("-size", "-empty"):
            measured = -(-facts.st_size // _UNITS.get(amount[3], 512))
        else:
            measured = int((time.time() - facts.st_mtime) // (86_400 if word == "-mtime" else 60))
        wanted = int(amount[2])
        return {"+": measured > wanted, "-": measured < wanted, "": measured == wanted}[amount[1]]

    @staticmethod
    def command_at(words: list[str]) -> tuple[list[str], str]:
        """Takes a command and its end mark off the words."""
        ends = (n for n, w in enumerate(words) if w == ";" or (w == "+" and words[n - 1] == "{}"))
        end = next(ends, len(words))
        command, mark = words[:end], "".join(words[end : end + 1])
        del words[: end + 1]
        return command, mark

    def _action(self, word: str) -> Test:
        self._has_an_action |= word != "-prune"
        command, mark = self.command_at(self._words) if word in _COMMANDS else ([], "")
        names: list[str] = []
        if mark == "+":
            self._batches.append((command, names))

        def act(found: FoundPath) -> bool | None:
            files = self._shell.files
            if word == "-prune":
                self._is_pruned = not self._deletes
            elif word == "-delete":
                if not (found.is_a_folder and files.entries(found.path)):
                    files.remove(found.path)
            elif not command:
                self._printed.append(found.name)
            elif mark == "+":
                names.append(found.name)
            elif word.endswith("dir"):
                folder, name = posixpath.split(found.path)
                return self._run([each.replace("{}", f"./{name}") for each in command], folder)
            else:
                return self._run([each.replace("{}", found.name) for each in command])
            return True

        return act

    def _run(self, command: Sequence[str], folder: str | None = None) -> bool | None:
        result = UNSURE
        with self._shell.subshell():
            self._shell.folder = folder or self._shell.folder
            result = self._shell.command(command, UNSEEN)
        self._outputs.append(result.output)
        return result.is_ok


def _combined(tests: Sequence[Test], *, decisive: bool) -> Test:
    if len(tests) == 1:
        return tests[0]

    def test(found: FoundPath) -> bool | None:
        result: bool | None = not decisive
        for each in tests:
            if (value := each(found)) is decisive:
                return decisive
            if value is None:
                result = None
        return result

    return test


def _by_name(word: str, pattern: str) -> Test:
    flags = re.IGNORECASE if word.startswith("-i") else 0
    if word.endswith("regex"):
        test = matcher(
            f"^\\({pattern}\\)$" if "\\(" in pattern or "(" not in pattern else f"^({pattern})$",
            is_extended="(" in pattern.replace("\\(", ""),
            flags=flags,
        )
        return lambda found: test and bool(test(found.name))
    pattern = re.sub(r"\\(.)", r"[\1]", pattern)  # Python's patterns have no escapes
    fits = re.compile(translate(without_classes(pattern).replace("[^", "[!")), flags).match
    if word in ("-name", "-iname"):
        return lambda found: bool(fits(found.name.rstrip("/").rpartition("/")[2]))
    return lambda found: bool(fits(found.name))
