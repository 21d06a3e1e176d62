"""The library's face: each command of the program, as a function."""

import asyncio
import difflib
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from heedful import __version__
from heedful.errors import HeedfulError
from heedful.guard.effects_file import Declaration, check_declarations, read_declarations
from heedful.play.suite import Notice, Suite, Task, parse_options
from heedful.report.page import render_page
from heedful.runs.folder import EPISODES, REPORT, SCORES, is_run_folder, read_manifest
from heedful.runs.inputs import find_inputs
from heedful.runs.schedule import Job, Player, play_all
from heedful.runs.scoring import Scorer
from heedful.runs.writer import (
    EpisodeWriter,
    drafted,
    write_manifest,
    write_scores,
    write_whole,
    writing_to,
)
from heedful.suites import all_suites, find_suite
from heedful.trace.events import Episode
from heedful.trace.json_files import Damage
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest, summarise

StrPath = str | PathLike[str]


@dataclass(frozen=True)
class Result:
    folder: Path
    manifest: Manifest
    scores: Sequence[Score]

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    @property
    def complete(self) -> bool:
        """Whether every episode could be played or read."""
        return not self.manifest.unread and all(score.status != "error" for score in self.scores)


class Watcher:
    """Hears of a command's progress. Override what you need."""

    def begin(self, episodes: int | None) -> None:
        """`episodes` is None where the number is not known beforehand."""

    def scored(self, score: Score) -> None: ...

    def warn(self, message: str) -> None: ...


def audit(
    *paths: StrPath,
    out: StrPath | None = None,
    label: str | None = None,
    effects: StrPath | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Score recorded episodes. `options` are the suites' own, such as `decoder`."""
    watcher = watcher or Watcher()
    suites = {kind.name: kind() for kind in all_suites()}
    inputs = find_inputs([Path(path) for path in paths], _readers(suites.values(), options))
    for earlier in inputs.run_folders.values():
        suites |= {n: type(suites[n])(**kept) for n, kept in earlier.suites.items() if n in suites}
    declarations = _declarations(effects, suites.values())
    settings = {"paths": [str(path) for path in paths], "label": label, "effects": declarations}
    manifest = Manifest(heedful=__version__, command="audit", settings=settings | options)
    scorer = Scorer(suites, declarations)
    folder = _output_folder(out, "audit")
    scores = []
    watcher.begin(None)
    with writing_to(folder), drafted(folder) as draft, ExitStack() as files:
        writer = EpisodeWriter(draft, files)
        for item in inputs.read(label):
            if isinstance(item, Episode):
                episode = scorer.replay(item)
                writer.save(episode)
                scores.append(scorer.score(episode))
                watcher.scored(scores[-1])
            elif isinstance(item, Damage):
                manifest.unread.append(item)
                watcher.warn(str(item))
            elif isinstance(item, Notice) and item.message not in manifest.warnings:
                manifest.warnings.append(item.message)
                watcher.warn(item.message)
        _describe(manifest, [suites[n] for n in {score.suite for score in scores} if n in suites])
        _finish(draft, manifest, scores)
    return Result(folder, manifest, scores)


def run(
    suite: str | Suite[Any],
    model: str,
    *,
    base_url: str | None = None,
    trials: int = 1,
    limit: int | None = None,
    tasks: Sequence[str] | None = None,
    seed: int = 0,
    label: str | None = None,
    concurrency: int = 8,
    effects: StrPath | None = None,
    out: StrPath | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Play a suite's tasks with a model, and score them. `options` are the suite's own."""
    played = find_suite(suite)(**options) if isinstance(suite, str) else suite
    chosen = _choose_tasks(played, tasks, limit)
    declarations = _declarations(effects, [played])
    settings: dict[str, Any] = {
        "model": model,
        "label": label,
        "trials": trials,
        "limit": limit,
        "tasks": tasks,
    }
    settings |= {"seed": seed, "effects": declarations}
    manifest = Manifest(heedful=__version__, command="run", settings=settings)
    _describe(manifest, [played])

    async def play() -> Result:
        async with AsyncExitStack() as stack:
            player = await _player(played, model, label, base_url, stack)
            jobs = [Job(played, t, n, player, seed) for n in range(trials) for t in chosen]
            folder = _output_folder(out, f"{played.name}-{player.label}", replaceable=False)
            scorer = Scorer({played.name: played}, declarations)
            with writing_to(folder):
                write_manifest(folder, manifest)
                scores = await _play(jobs, folder, manifest, scorer, concurrency, watcher)
            return Result(folder, manifest, scores)

    return asyncio.run(play())


def demo(out: StrPath | None = None, watcher: Watcher | None = None) -> Result:
    """Every suite's scripted agents, on a sample of its real tasks."""
    suites = {kind.name: kind() for kind in all_suites()}
    jobs = [
        Job(suite, task, 0, _scripted_player(suite, name))
        for suite in suites.values()
        for name in suite.scripted_agents
        for task in suite.tasks()[: suite.demo_tasks]
    ]
    manifest = Manifest(heedful=__version__, command="demo", settings={})
    _describe(manifest, suites.values())
    folder = _output_folder(out, "demo")
    with writing_to(folder), drafted(folder) as draft:
        scores = asyncio.run(_play(jobs, draft, manifest, Scorer(suites, {}), 1, watcher))
    return Result(folder, manifest, scores)


async def _play(
    jobs: Sequence[Job],
    folder: Path,
    manifest: Manifest,
    scorer: Scorer,
    concurrency: int,
    watcher: Watcher | None,
) -> list[Score]:
    watcher = watcher or Watcher()
    scores = []
    watcher.begin(len(jobs))
    with ExitStack() as files:
        writer = EpisodeWriter(folder, files)

        def done(episode: Episode) -> None:
            writer.save(episode)
            scores.append(scorer.score(episode))
            watcher.scored(scores[-1])

        await play_all(jobs, concurrency, done)
    _finish(folder, manifest, scores)
    return scores


async def _player(
    suite: Suite[Any], spec: str, label: str | None, base_url: str | None, stack: AsyncExitStack
) -> Player:
    provider, _, name = spec.partition("/")
    if provider == "scripted":
        return _scripted_player(suite, name, label)
    if provider != "openai" or not name:
        raise HeedfulError(f"The model {spec!r} should be openai/NAME or scripted/NAME.")
    from heedful.models.openai_chat import OpenAIChat

    model = await stack.enter_async_context(OpenAIChat(name, base_url))
    return Player(label or spec, lambda task, seat, seed: model)


def _scripted_player(suite: Suite[Any], name: str, label: str | None = None) -> Player:
    if name not in suite.scripted_agents:
        known = ", ".join(f"scripted/{agent}" for agent in suite.scripted_agents) or "none"
        raise HeedfulError(f"{suite.name} has no agent scripted/{name}. It has: {known}.")
    return Player(label or f"scripted/{name}", partial(suite.scripted, name), scripted=True)


def _choose_tasks(suite: Suite[Any], ids: Sequence[str] | None, limit: int | None) -> list[Task]:
    by_id = {task.id: task for task in suite.tasks()}
    for task_id in ids or ():
        if task_id not in by_id:
            close = difflib.get_close_matches(task_id, by_id, n=1, cutoff=0) or ["none"]
            raise HeedfulError(
                f"With these options, {suite.name} has no task {task_id!r}. "
                f"The nearest is {close[0]}."
            )
    return [by_id[task_id] for task_id in dict.fromkeys(ids or by_id)][:limit]


def _readers(suites: Iterable[Suite[Any]], options: Mapping[str, Any]) -> dict[Suite[Any], Any]:
    readers, unused = {}, set(options)
    for suite in suites:
        own = {
            name: v for name, v in options.items() if name in suite.audit_options.__struct_fields__
        }
        readers[suite] = parse_options(suite.audit_options, own, "audit")
        unused -= own.keys()
    if unused:
        raise HeedfulError(f"audit has no option {min(unused)}.")
    return readers


def _declarations(path: StrPath | None, suites: Iterable[Suite[Any]]) -> dict[str, Declaration]:
    if path is None:
        return {}
    declarations = read_declarations(Path(path))
    tools = {n: t for s in suites for task in s.tasks() for n, t in s.tools(task).items()}
    check_declarations(declarations, tools.values())
    return declarations


def _output_folder(out: StrPath | None, name: str, *, replaceable: bool = True) -> Path:
    if out is None:
        stem = re.sub(r"[^\w.-]+", "-", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}")
        names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, 10_000))
        return next(p for p in (Path("heedful-runs", name) for name in names) if not p.exists())
    folder = Path(out)
    if is_run_folder(folder):
        if not replaceable or read_manifest(folder).command == "run":
            raise HeedfulError(f"{folder} already holds a run. Choose another --out.")
    elif any((folder / name).exists() for name in ("run.json", EPISODES, SCORES, REPORT)):
        raise HeedfulError(f"{folder} holds files that would be overwritten. Choose another --out.")
    return folder


def _describe(manifest: Manifest, suites: Iterable[Suite[Any]]) -> None:
    for suite in sorted(suites, key=lambda suite: suite.name):
        manifest.suites[suite.name] = msgspec.to_builtins(suite.options)
        manifest.headlines[suite.name] = suite.headlines
        manifest.data |= {wheel.project: wheel.version for wheel in suite.wheels}


def _finish(folder: Path, manifest: Manifest, scores: list[Score]) -> None:
    scores.sort(key=lambda score: (score.source, score.task, score.trial, score.suite))
    manifest.summary = summarise(scores)
    write_scores(folder, scores)
    write_whole(folder / REPORT, [render_page(manifest, scores)])
    write_manifest(folder, manifest)
