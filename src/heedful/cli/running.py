"""The run command: from its flags to models, and the estimate of a dry run."""

import dataclasses
from typing import Any

from heedful.api import running
from heedful.api.running import Plan, how_to_resume
from heedful.cli.presenting import EXAMPLES, present, stdout, take_thresholds
from heedful.cli.progress import ProgressDisplay, print_message
from heedful.cli.status import DONE, INTERRUPTED
from heedful.errors import HeedfulError
from heedful.models.prices import Prices
from heedful.models.settings import Model
from heedful.report.terminal import plain
from heedful.runs.estimate import Estimate
from heedful.runs.results import is_unfinished
from heedful.trace.phrases import count, dollars


def run(show: int = EXAMPLES, dry_run: bool = False, **settings: Any) -> int:
    model, thresholds = _take_team(settings), take_thresholds(settings)
    if "user_spec" in settings:
        user = _take_model(settings, "user_")
        settings["user_model"] = dataclasses.replace(
            user, timeout=model[0].timeout, retries=model[0].retries
        )
    elif any(name.startswith("user_") for name in settings):
        raise HeedfulError("The --user-... flags need --user-model.")
    progress = ProgressDisplay(announce=True)
    if dry_run:
        estimate = Plan(model=model, watcher=progress, **settings).estimate()
        stdout().print(plain(_in_words(estimate)), soft_wrap=True)
        return DONE
    try:
        with progress:
            result = running.run(model=model, watcher=progress, **settings)
    except KeyboardInterrupt:
        if progress.folder is not None:
            print_message("interrupted", how_to_resume(progress.folder))
            return INTERRUPTED
        raise
    status = present(result, show, thresholds)
    if is_unfinished(result.manifest, result.scores):
        print_message("unfinished", how_to_resume(result.folder))
    return status


def _take_team(settings: dict[str, Any]) -> list[Model]:
    """The flags hold for each model that is an API."""
    specs = settings.pop("specs")
    settings["spec"] = specs[0]
    shared = _take_model(settings)
    team = [dataclasses.replace(shared, spec=spec) for spec in specs]
    vendors = {model.provider.partition("-")[0] for model in team if model.is_an_api}
    if len(vendors) > 1 and not shared.base_url and (shared.api_key_env or shared.headers):
        raise HeedfulError("One key or header would go to two providers. Use their own variables.")
    bare: dict[str, Any] = {
        "system_prompt": shared.system_prompt,
        "timeout": shared.timeout,
        "prices": shared.prices,
    }
    return [m if m.is_an_api or not vendors else Model(m.spec, **bare) for m in team]


def _take_model(settings: dict[str, Any], prefix: str = "") -> Model:
    names = [field.name for field in dataclasses.fields(Model)]
    given = {name: settings.pop(prefix + name) for name in names if prefix + name in settings}
    given["headers"] = dict(given.get("headers", ()))
    if "prices" in given:
        given["prices"] = Prices(*given["prices"])
    return Model(**given)


def _in_words(estimate: Estimate) -> str:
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
