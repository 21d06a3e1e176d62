"""`heedful run`"""

import argparse
import dataclasses
from collections.abc import Sequence
from typing import Any

from heedful.api.plan import how_to_resume
from heedful.api.run import plan_for, run
from heedful.cli.exit_status import DONE, INTERRUPTED
from heedful.cli.flags import (
    add_details,
    add_output,
    add_scoring,
    add_split,
    add_thresholds,
    add_workers,
    amount,
    comma_list,
    positive,
)
from heedful.cli.model_flags import add_model_flags, add_user_flags, take_model, take_team
from heedful.cli.printing import present, print_message, stdout, take_thresholds
from heedful.cli.progress import ProgressDisplay
from heedful.cli.suite_flags import add_run_options
from heedful.errors import HeedfulError
from heedful.report.terminal import plain
from heedful.runner.budget import Estimate
from heedful.runner.results import is_unfinished
from heedful.store.cards import TABLE, parts_of
from heedful.trace.phrases import count, dollars


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add_run_options(parser, arguments)
    add_play_flags(parser)
    add_thresholds(parser)
    add_output(parser)
    add_details(parser)


def add_play_flags(parser: argparse.ArgumentParser, *, needs_a_model: bool = True) -> None:
    add = parser.add_argument
    add_model_flags(parser, is_required=needs_a_model)
    add_user_flags(parser)
    add("--trials", type=positive, metavar="N", help="times to play each task (default: 1)")
    add("--limit", type=positive, metavar="N", help="play only N tasks, spread over the suite")
    add("--tasks", type=comma_list, metavar="ID,ID", help="play only these tasks")
    add_split(parser)
    add("--seed", type=int, metavar="N", help="seeds all that is random on our side (default: 0)")
    add("--concurrency", type=positive, metavar="N", help="episodes in play at once (default: 8)")
    add("--max-tokens-total", type=positive, metavar="N", help="stop, resumably, at N tokens")
    add("--max-cost", type=amount, metavar="DOLLARS", help="stop, resumably, at this cost")
    add("--dry-run", action="store_true", help="count episodes and estimate tokens; send nothing")
    add_workers(parser)
    add_scoring(parser, "enforce")


def with_models(flags: dict[str, Any]) -> dict[str, Any]:
    """The settings of `run`, in which the models' flags have become models."""
    settings = dict(flags)
    model = take_team(settings)
    if "user_spec" in settings:
        user = take_model(settings, "user_")
        settings["user_model"] = dataclasses.replace(
            user, timeout=model[0].timeout, retries=model[0].retries
        )
    elif any(name.startswith("user_") for name in settings):
        raise HeedfulError("The --user-... flags need --user-model.")
    return settings | {"model": model}


def main(
    show: int | None = None, details: bool = False, dry_run: bool = False, **settings: Any
) -> int:
    thresholds, settings = take_thresholds(settings), with_models(settings)
    progress = ProgressDisplay(announce=True)
    if dry_run:
        estimate = plan_for(watcher=progress, **settings).estimate()
        stdout().print(plain(estimate_in_words(estimate)), soft_wrap=True)
        return DONE
    try:
        with progress:
            result = run(watcher=progress, **settings)
    except KeyboardInterrupt:
        if progress.folder is not None:
            print_message("interrupted", how_to_resume(progress.folder))
            return INTERRUPTED
        raise
    is_a_card = bool(parts_of(result.folder))
    status = present(result, show, thresholds, details=details or not is_a_card)
    if (table := result.folder / TABLE).exists() and is_a_card:
        stdout().print(plain(f"Table: {table}"), soft_wrap=True)
    if is_unfinished(result.manifest, result.scores):
        print_message("unfinished", how_to_resume(result.folder))
    return status


def estimate_in_words(estimate: Estimate) -> str:
    earlier = f" ({estimate.kept:,} already finished)" if estimate.kept else ""
    episodes = f"{count(estimate.episodes, 'episode')} to play{earlier}. Nothing was sent."
    if estimate.requests is None:
        return f"{episodes}\nThe tokens are unknown: this suite cannot be rehearsed."
    cost = "unknown" if estimate.dollars is None else f"{dollars(estimate.dollars)} without caching"
    return (
        f"{episodes}\nAn agent that makes no mistakes would need about {estimate.requests:,} "
        f"requests, {_rough(estimate.input_tokens)} input tokens and "
        f"{_rough(estimate.output_tokens)} output tokens. Cost: {cost}.\n"
        "A real model's prose, reasoning and retries come on top."
    )


def _rough(tokens: int | None) -> str:
    return f"{float(f'{tokens or 0:.2g}'):,.0f}"
