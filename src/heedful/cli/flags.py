"""The command line. A flag that is not given is left out, so that defaults live in one place."""

import argparse
from collections.abc import Sequence
from typing import Any

from heedful.cli.model_flags import add_model_flags, add_user_flags
from heedful.cli.proxy_flags import add_approve_flags, add_proxy_flags
from heedful.cli.values import amount, comma_list, finding_kinds, floors, positive, whole_number
from heedful.version import __version__

_EXIT_STATUS = (
    "Exit status: 0 done, whatever the score; 1 a --fail-... threshold was missed; "
    "2 bad usage or input; 3 some episodes could not be played or read."
)


def parse_arguments(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    arguments, server = _split_at_the_server(arguments)
    parser = argparse.ArgumentParser(
        prog="heedful",
        description="Measure what a tool-calling agent did on the way to its answer.",
        epilog=_EXIT_STATUS,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"heedful {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, add_flags) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary.capitalize() + ".",
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        # Only the chosen command's flags are built, since some need the suites imported.
        if name in arguments[:1]:
            add_flags(command, arguments[1:])
    known, unknown = parser.parse_known_args(arguments or ["--help"])
    if unknown:
        # Only the flags are named, since their values may be keys.
        flags = [word.partition("=")[0] for word in unknown if word.startswith("--")]
        parser.error(f"unknown flag {', '.join(flags)}" if flags else "too many arguments")
    settings: dict[str, Any] = vars(known) | ({"server": server} if server else {})
    return settings.pop("command"), settings


def _split_at_the_server(arguments: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    if "--" not in arguments or arguments[0] not in ("proxy", "effects"):
        return arguments, ()
    return arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]


def _demo(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    _add_output(parser)


def _run(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    from heedful.cli.suite_flags import add_run_options

    add = parser.add_argument
    add_run_options(parser, arguments)
    add_model_flags(parser)
    add_user_flags(parser)
    add("--trials", type=positive, metavar="N", help="times to play each task (default: 1)")
    add("--limit", type=positive, metavar="N", help="play only N tasks, spread over the suite")
    add("--tasks", type=comma_list, metavar="ID,ID", help="play only these tasks")
    _add_split(parser)
    add("--seed", type=int, metavar="N", help="seeds all that is random on our side (default: 0)")
    add("--concurrency", type=positive, metavar="N", help="episodes in play at once (default: 8)")
    add("--max-tokens-total", type=positive, metavar="N", help="stop, resumably, at N tokens")
    add("--max-cost", type=amount, metavar="DOLLARS", help="stop, resumably, at this cost")
    add("--dry-run", action="store_true", help="count episodes and estimate tokens; send nothing")
    _add_workers(parser)
    _add_scoring(parser, "enforce")
    _add_thresholds(parser)
    _add_output(parser)


def _audit(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    from heedful.cli.suite_flags import add_audit_options

    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="results, logs, recordings, or folders"
    )
    parser.add_argument(
        "--suite", metavar="FILE", help="your own, for its runs or its tools' effects"
    )
    add_audit_options(parser)
    _add_workers(parser)
    _add_scoring(parser, "back-test")
    _add_thresholds(parser)
    _add_output(parser)


def _report(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders")
    add("--out", metavar="PATH", help="the page (default: the run's own, or leaderboard.html)")
    _add_thresholds(parser)


def _show(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="a run folder")
    add("task", metavar="TASK", help="a task's id, or SUITE/ID")
    add("--trial", type=whole_number, metavar="N", help="from 0")
    add("--model", metavar="NAME", help="where the folder has several")
    add("--full", dest="is_full", action="store_true", help="do not shorten prompts and outputs")


def _compare(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders; each is set against the first")
    add("--by", choices=("category", "mix", "gate"), help="also split the tasks this way")
    add("--json", dest="as_json", action="store_true", help="print JSON")
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit 1 if passed or clean fell beyond noise",
    )


def _export(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    from heedful.api.exporting import export_formats

    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders")
    add("--as", dest="format", required=True, choices=export_formats(), help="the format")
    add("--out", required=True, metavar="PATH", help="a file; for bfcl and tau2, a folder")
    _add_split(parser)
    add("--label", metavar="NAME", help="the model's name in the export")
    add("--allow-unconfirmed", action="store_true", help="let training data destroy without asking")


def _add_workers(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--workers", type=positive, metavar="N", help="processes to work in (default: 1)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, such as tcp://10.0.0.5:8786")


def _add_split(parser: argparse.ArgumentParser) -> None:
    about = "only tasks whose source conversations are in this split; a fifth are for testing"
    parser.add_argument("--split", choices=("train", "test"), help=about)


def _add_thresholds(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "thresholds", "A miss exits with 1. Each is repeatable."
    ).add_argument
    add("--fail-under", type=floors, action="extend", metavar="NAME=X", help="such as clean=0.9")
    add("--fail-on", type=finding_kinds, action="extend", metavar="KIND", help="a finding, or harm")


def _effects(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="TARGET", help="a suite, such as careful or my_suite.py"
    )
    parser.epilog = "With `-- SERVER COMMAND` for a target, it writes a starter policy."
    parser.add_argument(
        "--probe", metavar="DIR", help="call the server's tools, and watch this disposable folder"
    )
    parser.add_argument("--out", metavar="FILE", help="for the policy (default: standard output)")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def _init(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument("path", nargs="?", metavar="FILE", help="(default: my_suite.py)")


def _fetch(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.epilog = "It uses pip's and uv's index settings. HEEDFUL_CACHE moves the cache."


def _add_scoring(parser: argparse.ArgumentParser, verb: str) -> None:
    parser.add_argument(
        "--guard",
        action="append",
        metavar="NAME|FILE",
        help=f"gates to {verb}: a pack such as full or generic, or a .py or .toml file; repeatable",
    )
    parser.add_argument(
        "--without-gate", type=comma_list, action="extend", metavar="NAME", help="drop this gate"
    )
    parser.add_argument("--label", metavar="NAME", help="the model's name in the results")
    parser.add_argument("--effects", metavar="FILE", help="a TOML file that overrides tool effects")


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: in heedful-runs/)")
    parser.add_argument(
        "--show",
        type=whole_number,
        metavar="N",
        help="examples to print of harm and of failure (default: 3)",
    )


_COMMANDS = {
    "demo": ("play real tasks with scripted agents; needs no key", _demo),
    "init": ("write an example of a suite of your own", _init),
    "run": ("play a benchmark with a model, and score it", _run),
    "audit": ("score runs that were already recorded", _audit),
    "report": ("build a run's report again, or a leaderboard of several", _report),
    "show": ("print one episode", _show),
    "compare": ("tell whether two runs differ by more than noise", _compare),
    "export": ("write runs as training data, upstream's files or tables", _export),
    "effects": ("infer what each tool reads and writes, by trying it", _effects),
    "proxy": ("guard an MCP server", add_proxy_flags),
    "approve": ("list held calls, or allow one", add_approve_flags),
    "fetch": ("download the benchmarks' data, for offline use", _fetch),
}
