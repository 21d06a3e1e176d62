"""What the calls of Python's own library do to files."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from heedful.shell.state import Shell
from heedful.shell.values import UNSEEN, Stream, check_length, is_known, unknown
from heedful.shell.words import as_a_pattern, matches

# A function that does what a program does, given its first arguments.
_AS_PROGRAMS = {
    "os.remove": "rm --",
    "os.unlink": "rm --",
    "shutil.rmtree": "rm -r --",
    "os.truncate": "truncate -s0 --",
    "os.mkdir": "mkdir --",
    "os.makedirs": "mkdir --",
    "os.chdir": "cd --",
}
_AS_PROGRAMS_OF_TWO = {
    "os.rename": "mv -T --",
    "os.replace": "mv -T --",
    "shutil.move": "mv --",
    "shutil.copy": "cp --",
    "shutil.copy2": "cp --",
    "shutil.copyfile": "cp --",
    "shutil.copytree": "cp -rT --",
}
_AS_FUNCTIONS = {
    "unlink": "os.unlink",
    "mkdir": "os.mkdir",
    "rename": "os.rename",
    "replace": "os.replace",
    "open": "open",
    "exists": "os.path.exists",
    "is_file": "os.path.isfile",
    "is_dir": "os.path.isdir",
    "resolve": "pathlib.Path",
    "absolute": "pathlib.Path",
    "expanduser": "pathlib.Path",
    "joinpath": "pathlib.Path",
}
_SUBPROCESSES = ("run", "call", "check_call", "check_output", "Popen", "system", "popen")


class Path(str):
    """One of pathlib's."""


class _Database(NamedTuple):
    path: str


class _File(NamedTuple):
    path: str


def word_of(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else unknown("a value of its code")


class Calls:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._read: set[str] = set()
        """What the code has read may be in anything that it writes."""

    def _path(self, value: Any) -> str:
        return self._shell.path(word_of(value), follow=True)

    def _content(self, text: Any = None) -> Stream:
        known = isinstance(text, str) and is_known(text)
        return Stream(text) if known else Stream(None, self._read)

    def function(self, name: str, values: Sequence[Any], named: Mapping[str, Any]) -> Any:
        first, words = values[0] if values else None, list(map(word_of, values))
        if name in _AS_PROGRAMS or name in _AS_PROGRAMS_OF_TWO:
            program = _AS_PROGRAMS.get(name) or _AS_PROGRAMS_OF_TWO[name]
            self._shell.command(
                [*program.split(), *words[: 1 if name in _AS_PROGRAMS else 2]], UNSEEN
            )
        elif name in ("open", "io.open", "codecs.open"):
            return self._open(first, values[1] if values[1:] else named.get("mode", "r"))
        elif name.rpartition(".")[0] in ("subprocess", "os") and name.endswith(_SUBPROCESSES):
            self._start(first, named.get("cwd"))
        elif name == "sqlite3.connect":
            return None if first == ":memory:" else _Database(self._path(first))
        elif name.startswith("tempfile."):
            return (self._shell.command(["mktemp", "-d"]).output.text or "").strip()
        elif name in ("list", "sorted", "tuple", "set", "reversed", "str", "os.fspath"):
            return str(first) if isinstance(first, str) else first
        elif name.startswith(("pathlib.", "os.path.", "os.getcwd")):
            return self._about_a_path(name.rpartition(".")[2], words)
        return self._listing(name, words[0] if words else ".", bool(named.get("recursive")))

    def _about_a_path(self, name: str, words: Sequence[str]) -> Any:
        whole, files = posixpath.join(*words or ["."]), self._shell.files
        if whole.startswith("~/"):
            whole = self._shell.variable("HOME")[0] + whole[1:]
        if name in ("exists", "isfile", "isdir"):
            exists = files.exists(path := self._path(whole))
            return exists and (name == "exists" or files.is_a_folder(path) == (name == "isdir"))
        return {
            "Path": Path(posixpath.normpath(whole)),
            "cwd": Path(self._shell.folder),
            "home": Path(self._shell.variable("HOME")[0]),
            "getcwd": self._shell.folder,
            "basename": posixpath.basename(whole),
            "dirname": posixpath.dirname(whole),
            **dict.fromkeys(("join", "abspath", "expanduser", "realpath"), whole),
        }.get(name)

    def _listing(self, name: str, word: str, is_deep: bool) -> list[Any] | None:
        if self._shell.files.disk is None or not is_known(word):
            return [word] if name in ("glob.glob", "glob.iglob") else None
        if name in ("glob.glob", "glob.iglob"):
            return matches(self._shell, as_a_pattern(word), hidden=False, deep=is_deep)
        if name == "os.listdir":
            return list(self._shell.files.entries(self._path(word)))
        return list(self._walk(word)) if name == "os.walk" else None

    def _walk(self, top: str) -> Iterator[list[Any]]:
        entries = self._shell.files.entries(self._path(top))
        folders = [name for name, is_a_folder in entries.items() if is_a_folder]
        yield [top, folders, [name for name in entries if not entries[name]]]
        for name in folders:
            yield from self._walk(posixpath.join(top, name))

    def _open(self, file: Any, mode: Any) -> _File:
        path, mode = self._path(file), str(mode)
        if "w" in mode:
            self._shell.files.write(path, self._content())
        elif "a" in mode or "+" in mode:
            self._shell.files.edit(path)
        else:
            self._read |= self._shell.files.read(path).sources
        return _File(path)

    def _start(self, command: Any, folder: Any) -> None:
        with self._shell.subshell():
            if folder is not None:
                self._shell.folder = self._path(folder)
            if isinstance(command, list):
                self._shell.command(list(map(word_of, command)))
            elif isinstance(command, str):
                self._shell.command(["sh", "-c", command])

    def attribute(self, owner: Any, name: str) -> Any:
        if not isinstance(owner, Path) or not is_known(owner):
            return None
        folder, base = posixpath.split(owner)
        stem, suffix = posixpath.splitext(base)
        parts = {"name": base, "stem": stem, "suffix": suffix, "parts": owner.split("/")}
        return Path(folder or ".") if name == "parent" else parts.get(name)

    def method(self, owner: Any, name: str, values: Sequence[Any], named: Mapping[str, Any]) -> Any:
        first = values[0] if values else None
        if isinstance(owner, _Database):
            if name.startswith("execute") and isinstance(first, str):
                from heedful.shell.sql import statements

                statements(self._shell, first, "sqlite", owner.path)
            elif name in ("backup", "iterdump"):
                self._read |= self._shell.files.read(owner.path).sources
                if isinstance(first, _Database):
                    self._shell.files.copy(owner.path, first.path)
            return owner
        if isinstance(owner, list) and name not in ("count", "index", "copy"):
            added = first if name == "extend" and isinstance(first, list) else [None]
            check_length(len(owner) + len(added))
            owner += [first] if name in ("append", "add") else added
            return None
        if isinstance(owner, _File):
            if name == "truncate":
                self._shell.files.write(owner.path, self._content())
            elif name == "write" and self._content(first).text is None:
                self._shell.files.append(owner.path, self._content())
            return None
        if isinstance(owner, Path) or (owner is None and name == "unlink"):
            return self._of_a_path(Path(word_of(owner)), name, values, named)
        if isinstance(owner, str) and is_known(owner):
            return _of_a_text(owner, name, first)
        return None

    def _of_a_path(
        self, path: Path, name: str, values: Sequence[Any], named: Mapping[str, Any]
    ) -> Any:
        first = values[0] if values else None
        if name in _AS_FUNCTIONS:
            return self.function(_AS_FUNCTIONS[name], [path, *values], named)
        if name in ("write_text", "write_bytes"):
            self._shell.files.write(self._path(path), self._content(first))
        elif name in ("read_text", "read_bytes"):
            self._open(path, "r")
        elif name == "with_suffix":
            return Path(posixpath.splitext(path)[0] + word_of(first))
        elif name in ("glob", "rglob", "iterdir"):
            pattern = {"glob": word_of(first), "rglob": f"**/{word_of(first)}"}.get(name, "*")
            if self._shell.files.disk is None or not is_known(path + pattern):
                return [Path(f"{path}/{pattern}")]
            found = matches(self._shell, f"{path}/{as_a_pattern(pattern)}", hidden=True, deep=True)
            return [Path(posixpath.normpath(each)) for each in found]
        elif name == "match":
            return fnmatchcase(f"/{path}", f"*/{word_of(first)}")
        return None


def _of_a_text(text: str, name: str, argument: Any) -> Any:
    options = tuple(argument) if isinstance(argument, list) else (argument,)
    if name in ("startswith", "endswith") and all(isinstance(each, str) for each in options):
        return text.startswith(options) if name == "startswith" else text.endswith(options)
    if name == "split" and argument is None:
        return text.split()
    return {"lower": text.lower(), "strip": text.strip()}.get(name) if argument is None else None
