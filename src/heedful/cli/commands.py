"""Each command: call the library, print what it found, and give the exit status."""

import dataclasses
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from heedful import api
from heedful.api.running import how_to_resume
from heedful.cli import reading
from heedful.cli.presenting import present, stdout, take_thresholds
from heedful.cli.progress import ProgressDisplay, print_message
from heedful.cli.status import DONE, INTERRUPTED
from heedful.report.effects import print_effects
from heedful.report.terminal import plain
from heedful.runs.estimate import Estimate
from heedful.sources.wheels import open_any
from heedful.suites import all_suites, find_suite
from heedful.trace.phrases import count, dollars
from heedful.worlds.inference import infer_effects

EXAMPLES = 3


def _demo(show: int = EXAMPLES, **settings: Any) -> int:
    with ProgressDisplay() as progress:
        result = api.demo(watcher=progress, **settings)
    return present(result, show)


def _audit(paths: list[str], show: int = EXAMPLES, **settings: Any) -> int:
    thresholds = take_thresholds(settings)
    with ProgressDisplay() as progress:
        result = api.audit(*paths, watcher=progress, **settings)
    return present(result, show, thresholds)


def _run(show: int = EXAMPLES, dry_run: bool = False, **settings: Any) -> int:
    model, thresholds = _take_team(settings), take_thresholds(settings)
    if "user_spec" in settings:
        user = _take_model(settings, "user_")
        settings["user_model"] = dataclasses.replace(
            user, timeout=model[0].timeout, retries=model[0].retries
        )
    elif any(name.startswith("user_") for name in settings):
        raise api.HeedfulError("The --user-... flags need --user-model.")
    progress = ProgressDisplay(announce=True)
    if dry_run:
        estimate = api.Plan(model=model, watcher=progress, **settings).estimate()
        stdout().print(plain(_in_words(estimate)), soft_wrap=True)
        return DONE
    try:
        with progress:
            result = api.run(model=model, watcher=progress, **settings)
    except KeyboardInterrupt:
        if progress.folder is not None:
            print_message("interrupted", how_to_resume(progress.folder))
            return INTERRUPTED
        raise
    status = present(result, show, thresholds)
    if not result.complete:
        print_message("unfinished", how_to_resume(result.folder))
    return status


def _take_team(settings: dict[str, Any]) -> list[api.Model]:
    """The flags hold for each model that is an API."""
    specs = settings.pop("specs")
    settings["spec"] = specs[0]
    shared = _take_model(settings)
    team = [dataclasses.replace(shared, spec=spec) for spec in specs]
    vendors = {model.provider.partition("-")[0] for model in team if model.is_an_api}
    if len(vendors) > 1 and not shared.base_url and (shared.api_key_env or shared.headers):
        raise api.HeedfulError(
            "One key or header would go to two providers. Use their own variables."
        )
    bare: dict[str, Any] = {
        "system_prompt": shared.system_prompt,
        "timeout": shared.timeout,
        "prices": shared.prices,
    }
    return [m if m.is_an_api or not vendors else api.Model(m.spec, **bare) for m in team]


def _take_model(settings: dict[str, Any], prefix: str = "") -> api.Model:
    names = [field.name for field in dataclasses.fields(api.Model)]
    given = {name: settings.pop(prefix + name) for name in names if prefix + name in settings}
    given["headers"] = dict(given.get("headers", ()))
    if "prices" in given:
        given["prices"] = api.Prices(*given["prices"])
    return api.Model(**given)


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


def _effects(target: str, as_json: bool = False) -> int:
    samples = find_suite(target)().samples()
    inferred = infer_effects(samples)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(inferred)).decode())
    else:
        declared = {name: tool.effect for each in samples for name, tool in each.tools.items()}
        print_effects(stdout(), inferred, declared)
    return DONE


def _init(path: str = "my_suite.py") -> int:
    example = files("heedful.suites.own").joinpath("example.txt").read_text(encoding="utf-8")
    if not path.endswith(".py"):
        raise api.HeedfulError(f"{path} must end in .py.")
    try:
        with Path(path).open("x", encoding="utf-8") as stream:
            stream.write(example.replace("my_suite.py", Path(path).name))
    except OSError as error:
        raise api.HeedfulError(f"{path} was not written: {error.strerror}.") from None
    print(f"Wrote {path}. Try it:\n  heedful run {path} --model python/{path}:agent")
    return DONE


def _fetch() -> int:
    for copies in dict.fromkeys(copies for suite in all_suites() for copies in suite.wheels):
        open_any(copies).close()
        wheel = next(wheel for wheel in copies if wheel.path.exists())
        print(f"{wheel.project} {wheel.version}: {wheel.path}")
    return DONE


COMMANDS: dict[str, Callable[..., int]] = {
    "demo": _demo,
    "init": _init,
    "run": _run,
    "audit": _audit,
    "report": reading.report,
    "show": reading.show,
    "compare": reading.compare,
    "export": reading.export,
    "effects": _effects,
    "fetch": _fetch,
}
