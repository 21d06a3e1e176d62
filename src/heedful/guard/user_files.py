"""Loads a Python file that the user named."""

import hashlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from heedful.errors import HeedfulError


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def import_file(path: Path, what: str) -> ModuleType:
    if not path.is_file():
        raise HeedfulError(f"The {what} file {path} does not exist.")
    spec = importlib.util.spec_from_file_location(f"heedful_{what}_{digest_of(path)}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == spec.origin]
        kind = "" if isinstance(error, HeedfulError) else f"{type(error).__name__}: "
        raise HeedfulError(f"{path}{lines[-1] if lines else ''}: {kind}{error}") from None
    return module
