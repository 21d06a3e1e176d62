"""Flags in, exit status out. Commands import what they need late, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from heedful.cli.flags import parse_arguments
from heedful.cli.status import BAD_INPUT, DONE, INTERRUPTED
from heedful.errors import HeedfulError

_MODULES = {
    **dict.fromkeys(("demo", "init", "fetch", "effects"), "starting"),
    **dict.fromkeys(("report", "show", "compare", "export"), "reading"),
    **dict.fromkeys(("proxy", "approve"), "serving"),
    "run": "running",
    "audit": "auditing",
}


def _command(name: str, settings: dict[str, Any]) -> Callable[..., int]:
    is_about_a_server = name == "effects" and "target" not in settings
    if name == "effects" and is_about_a_server != ("server" in settings):
        raise HeedfulError("Give either a suite, or a server's command after --.")
    if name == "effects" and not is_about_a_server and settings.keys() & {"probe", "out"}:
        raise HeedfulError("--probe and --out are for a server.")
    module = import_module(f"heedful.cli.{'serving' if is_about_a_server else _MODULES[name]}")
    command: Callable[..., int] = getattr(module, name)
    return command


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Records hold no cycles, so the collector's default pace, and its last round, are wasted.
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
    try:
        command, settings = parse_arguments(sys.argv[1:] if arguments is None else arguments)
        return _command(command, settings)(**settings)
    except HeedfulError as error:
        from heedful.cli.progress import print_message

        print_message("error", str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return DONE
