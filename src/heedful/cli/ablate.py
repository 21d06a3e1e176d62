"""`heedful ablate`"""

import argparse
import asyncio
from collections.abc import Sequence
from typing import Any

from heedful.api.ablate import Ablation, Arms
from heedful.api.plan import how_to_resume
from heedful.cli.compare import add_forms, print_comparisons
from heedful.cli.exit_status import DONE, INTERRUPTED
from heedful.cli.flags import positive
from heedful.cli.printing import print_message, status_after, stdout
from heedful.cli.progress import ProgressDisplay
from heedful.cli.run import add_play_flags, estimate_in_words, with_models
from heedful.cli.suite_flags import add_run_options
from heedful.report.gates import gate_tables
from heedful.report.terminal import plain, print_table
from heedful.trace.manifest import Table


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    one = argparse.ArgumentParser(
        "heedful ablate --with",
        usage=argparse.SUPPRESS,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for each in (parser, one):
        add_run_options(each, arguments)
        add_play_flags(each, needs_a_model=each is parser)

    def change(text: str) -> dict[str, Any]:
        flag = "--" + text.lstrip("-").removesuffix("=true")
        name, equals, value = flag.partition("=")
        found = vars(one.parse_args(["suite", name.replace("_", "-") + equals + value]))
        return {name: value for name, value in found.items() if name != "suite"}

    add, about = parser.add_argument, "any flag above, such as guard=full or hints; repeatable"
    add(
        "--with",
        dest="changes",
        type=change,
        action="append",
        required=True,
        metavar="NAME[=VALUE]",
        help=about,
    )
    add("--seeds", type=positive, metavar="N", help="play both arms on N seeds (default: 1)")
    add("--out", metavar="DIR", help="its folder, which resumes (default: in heedful-runs/)")
    add_forms(parser)


def main(changes: Sequence[dict[str, Any]], dry_run: bool = False, **flags: Any) -> int:
    forms = {name: flags.pop(name) for name in ("as_json", "latex", "svg") if name in flags}
    changed = {name: value for each in changes for name, value in each.items()}
    if guards := [name for each in changes for name in each.get("guard", ())]:
        changed["guard"] = [*flags.get("guard", ()), *guards]
    settings, progress = with_models(flags), ProgressDisplay(announce=True)
    other = with_models(flags | changed).items()
    change = {
        name: value for name, value in other if name in changed or value != settings.get(name)
    }
    arms = Arms(change=change or {"model": settings["model"]}, watcher=progress, **settings)
    if dry_run:
        stdout().print(plain(estimate_in_words(arms.estimate())), soft_wrap=True)
        return DONE
    try:
        with progress:
            result = asyncio.run(arms.ablate())
    except KeyboardInterrupt:
        if progress.folder is None:
            raise
        print_message("interrupted", how_to_resume(progress.folder))
        return INTERRUPTED
    if not forms.get("as_json"):
        _print_arms(result)
    if result.comparison:
        print_comparisons([result.comparison], **forms)
    if not result.complete:
        cause = f"It stopped, because {result.stopped}. " if result.stopped else ""
        print_message("unfinished", cause + how_to_resume(result.folder))
    return status_after((), is_complete=result.complete)


def _print_arms(result: Ablation) -> None:
    console = stdout()
    for name, arm in result.arms.items():
        own = gate_tables(arm.manifest, arm.manifest.summary)
        for table in (each.as_text() for each in own if each.lines):
            print_table(
                console, Table(f"{table.title} ({name})", table.headings, table.lines, table.note)
            )
        console.print(plain(f"Report ({name}): {arm.report}\n"), soft_wrap=True)
