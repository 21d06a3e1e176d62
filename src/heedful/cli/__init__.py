"""Flags in, exit status out.

Each command has a module of its name, with `add_flags` and `main`. Only the chosen command's module
is imported, so that `--help` is quick.
"""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from heedful.cli.exit_status import BAD_INPUT, DONE, EXPLANATION, INTERRUPTED
from heedful.errors import HeedfulError
from heedful.version import __version__

_COMMANDS = {
    "demo": "show an audit, an undo and the benchmarks, with scripted agents; needs no key",
    "init": "write an example of a suite of your own",
    "run": "play a benchmark with a model, and score it",
    "audit": "find what agents did wrong in logs, transcripts or benchmark results",
    "report": "build a run's report again, or a leaderboard of several",
    "show": "print one episode",
    "compare": "tell whether two runs differ by more than noise",
    "ablate": "play a benchmark with and without one change, over several seeds",
    "export": "write runs as training data, upstream's files or tables",
    "effects": "propose what each tool reads and writes, from logs, a server or a suite",
    "policy": "draft a policy, check it, explain a decision, or compare two versions",
    "proxy": "guard an MCP server",
    "serve": "guard any agent over HTTP, with a page for approvers",
    "hook": "guard a coding agent",
    "undo": "list what a coding agent's calls have lost here, or put it back",
    "explain": "show what a shell command would lose here",
    "approve": "list held calls, or answer one",
    "unlock": "list calls of unknown outcome that keep a key, or free one",
    "prune": "delete old conversations of a guard",
    "fetch": "download the benchmarks' data, for offline use",
}


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Records hold no cycles, so the collector's default pace, and its last round, are wasted.
    gc.set_threshold(2_000_000)
    atexit.register(gc.freeze)
    is_the_process, arguments = arguments is None, sys.argv[1:] if arguments is None else arguments
    if len(arguments) > 1 and arguments[0] == "hook":  # for each call of an agent, so no parser
        from heedful.hooks import clients, handling
        from heedful.hooks.settings import settings_in

        if arguments[1] in clients.CLIENTS and (flags := settings_in(arguments[2:])):
            status = handling.main(arguments[1], flags)
            if is_the_process and "heedful.hooks.ruling" not in sys.modules:  # so nothing is open
                sys.stdout.flush()
                os._exit(status)  # taking the interpreter down would be a tenth of the time
            return status
    try:
        command, settings = _parse(arguments)
        status = import_module(f"heedful.cli.{command}").main(**settings)
        return int(status)
    except HeedfulError as error:
        from heedful.cli.printing import print_message

        print_message("error", str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return DONE


def _parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    import argparse

    arguments, server = _split_at_the_server(arguments)
    parser = argparse.ArgumentParser(
        prog="heedful",
        description="Find and block what a tool-calling agent does wrong on its way to an answer.",
        epilog=EXPLANATION,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"heedful {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        if name in arguments[:1]:
            import_module(f"heedful.cli.{name}").add_flags(command, arguments[1:])
    known, unknown = parser.parse_known_args(arguments or ["--help"])
    if arguments[:1] == ["undo"] and not any(each.startswith("-") for each in unknown):
        vars(known).setdefault("paths", []).extend(unknown)  # argparse takes none after a flag
    elif unknown:
        # Only the flags are named, since their values may be keys.
        flags = [word.partition("=")[0] for word in unknown if word.startswith("--")]
        suite = str(getattr(known, "suite", ""))
        is_a_card = suite == "all" or "," in suite
        why = ". A suite's own flags need a run of that suite alone" if is_a_card else ""
        parser.error(f"unknown flag {', '.join(flags)}{why}" if flags else "too many arguments")
    settings: dict[str, Any] = vars(known) | ({"server": server} if server else {})
    return settings.pop("command"), settings


def _split_at_the_server(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    if "--" not in arguments or arguments[0] not in ("proxy", "effects", "explain", "policy"):
        return arguments, ()
    return arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
