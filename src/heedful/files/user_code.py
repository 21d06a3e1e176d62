"""Loads a Python file that the user named."""

import hashlib
import importlib.util
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from heedful.errors import HeedfulError
from heedful.files.text import read_text


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """From the text as any editor or shell saved it, and never from stale bytecode."""
        return compile(read_text(Path(self.path)), self.path, "exec", dont_inherit=True)


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def import_file(path: Path, what: str) -> ModuleType:
    if not path.is_file():
        raise HeedfulError(f"The {what} file {path} does not exist.")
    name = f"heedful_{what}_{digest_of(path)}"
    spec = importlib.util.spec_from_file_location(
        name, path, loader=_Loader(name, str(path.absolute()))
    )
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(path.absolute())]
        kind = "" if isinstance(error, HeedfulError) else f"{type(error).__name__}: "
        raise HeedfulError(f"{path}{lines[-1] if lines else ''}: {kind}{error}") from None
    return module
