"""The command that makes a run, rebuilt from its settings. What was typed may hold a key."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from heedful.files.codec import encode
from heedful.play.suite import Benchmark
from heedful.trace.manifest import ARM, Manifest

_DEFAULTS = {"trials": 1, "seed": 0}
_NO_FLAGS = ("paths", "headers", "user_headers", "effects", "programs", ARM)


def command_line(manifest: Manifest, suites: Mapping[str, Benchmark[Any]]) -> str:
    words, settings = ["heedful", manifest.command], dict(manifest.settings)
    words += settings.get("paths", ())
    if manifest.command == "run":
        if "model" not in settings:  # a program played it through an environment
            return ""
        [(name, options)] = manifest.suites.items()
        words.append(settings.pop("suite_file", name))
        defaults = msgspec.to_builtins(suites[name].run_options())
        settings |= {option: v for option, v in options.items() if v != defaults[option]}
    for name, value in settings.items():
        is_unset = value in (None, [], {}) or (name, value) in _DEFAULTS.items()
        # A team's other models share the first one's flags.
        name = re.sub(r"^model_\d+_(?=model$)", "", name)
        if not (is_unset or name in _NO_FLAGS or name.startswith("model_")):
            words += _flag(name, value)
    return shlex.join(words)


def _flag(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if name == "guard":
        yield from (word for each in value for word in (flag, re.sub(r" \(\w{12}\)$", "", each)))
    elif isinstance(value, list | tuple):
        yield from (flag, ",".join(value))
    elif value is True:
        yield flag
    else:
        yield from (flag, value if isinstance(value, str) else encode(value).decode())
