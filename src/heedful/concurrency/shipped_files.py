"""A user's files on their way to a worker, which may not share our disk."""

import atexit
import hashlib
import importlib
import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

_modules: dict[str, bytes] = {}
"""On a worker, the source of each module that has arrived."""


class ShippedFiles:
    """A file, with the modules that it imports from its folder. It unpickles as its path there."""

    def __init__(self, path: str, others: Iterable[str] = ()) -> None:
        self._path, self._others = path, list(others)

    def __reduce__(self) -> tuple[Any, ...]:
        paths = {Path(name) for name in (self._path, *self._others)}
        modules = {
            n: p for path in paths if path.suffix == ".py" for n, p in _imported(path).items()
        }
        files = {
            path.resolve().parts[1:]: (str(path), path.read_bytes())
            for path in (*modules.values(), *paths)
        }
        sources = {name: path.read_bytes() for name, path in modules.items()}
        return _unpack, (self._path, Path(self._path).resolve().parts[1:], files, sources)


def _imported(script: Path) -> dict[str, Path]:
    finder = ModuleFinder(path=[str(script.parent)])
    with suppress(SyntaxError, ImportError, AttributeError):  # importing it will tell of these
        finder.run_script(str(script))
    files = {name: getattr(module, "__file__", None) for name, module in finder.modules.items()}
    found = {name: Path(file) for name, file in files.items() if file and file.endswith(".py")}
    found.pop("__main__", None)
    return {script.stem: script, **found}


def _unpack(
    given: str,
    place: tuple[str, ...],
    files: dict[tuple[str, ...], tuple[str, bytes]],
    sources: dict[str, bytes],
) -> str:
    """Where the very same files are at hand they are used, with whatever lies beside them."""
    if not all(Path(name).is_file() and Path(name).read_bytes() == c for name, c in files.values()):
        root = _home() / hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
        for parts, (_, content) in files.items():
            root.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
            root.joinpath(*parts).write_bytes(content)
        given = str(root.joinpath(*place))
    # A cluster's worker outlives a run, and must not go on with the last one's code.
    if any(_modules.get(name, source) != source for name, source in sources.items()):
        for name in sources:
            sys.modules.pop(name, None)
    _modules.update(sources)
    if sources:
        folder = str(Path(given).resolve().parent)
        sys.path[:] = [folder, *(each for each in sys.path if each != folder)]
        importlib.invalidate_caches()
    return given


@cache
def _home() -> Path:
    folder = tempfile.mkdtemp(prefix="heedful-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
