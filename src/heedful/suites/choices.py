"""From what the user named to the things themselves: suites, tasks, scripted agents and effects."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

from heedful.errors import HeedfulError
from heedful.files.writing import StrPath
from heedful.models.settings import Model
from heedful.play.suite import Benchmark, BenchmarkTask
from heedful.policy.effects import Declaration, check_declarations, read_declarations
from heedful.policy.packs import GuardChoice
from heedful.suites import find_suite, own_suite
from heedful.trace.splits import Split, is_in
from heedful.trace.tools import Tool

if TYPE_CHECKING:
    from heedful.suites.own.definition import Suite

Guards = StrPath | Sequence[StrPath]
"""Names of gate packs, and paths of `.py` and `.toml` files."""


SuiteLike: TypeAlias = "StrPath | Suite | Benchmark[Any]"
"""A name, the path of a `.py` file, or a suite itself."""


def choose_suite(
    suite: SuiteLike, options: Mapping[str, Any], **of_the_run: object
) -> Benchmark[Any]:
    if misplaced := options.keys() & {field.name for field in dataclasses.fields(Model)}:
        setting = min(misplaced)
        raise HeedfulError(
            f"{setting} is a setting of the model: give heedful.Model({setting}=...)."
        )
    if not isinstance(suite, Benchmark):
        kind = (
            find_suite(os.fspath(suite))
            if isinstance(suite, str | os.PathLike)
            else own_suite(suite)
        )
        fields = kind.run_options.__struct_fields__
        return kind(**options, **{name: v for name, v in of_the_run.items() if name in fields})
    if options:
        raise HeedfulError(f"A suite that is already made takes no option {min(options)}.")
    return suite


def check_split(split: object) -> None:
    if split not in (None, *get_args(Split)):
        raise HeedfulError(f"split must be train or test, not {split!r}.")


def is_on_the_side(
    split: Split | None, suite: Benchmark[Any] | None, task: str, category: str | None, group: str
) -> bool:
    official = suite.side_of(task, category) if split and suite else None
    return official == split if official else is_in(split, group)


def choose_tasks(
    suite: Benchmark[Any], ids: Sequence[str] | None, split: Split | None = None
) -> list[BenchmarkTask]:
    by_id = {
        task.id: task
        for task in suite.tasks()
        if is_on_the_side(split, suite, task.id, task.category, task.group)
    }
    if not by_id:
        raise HeedfulError(f"With these options, {suite.name} has no task.")
    ids = [ids] if isinstance(ids, str) else ids
    for task_id in ids or ():
        if task_id not in by_id:
            close = difflib.get_close_matches(str(task_id), by_id, n=1, cutoff=0)
            raise HeedfulError(
                f"With these options, {suite.name} has no task {task_id!r}. "
                f"The nearest is {close[0]}."
            )
    return [by_id[task_id] for task_id in dict.fromkeys(by_id if ids is None else ids)]


def check_scripted(suite: Benchmark[Any], name: str) -> None:
    if name not in suite.scripted_agents:
        known = ", ".join(f"scripted/{agent}" for agent in suite.scripted_agents) or "none"
        raise HeedfulError(f"{suite.name} has no agent scripted/{name}. It has: {known}.")


def choose_guard(
    guard: Guards,
    without: str | Sequence[str],
    suites: Sequence[Benchmark[Any]],
    *,
    is_open: bool = False,
) -> GuardChoice:
    named = [guard] if isinstance(guard, str | os.PathLike) else guard
    dropped = [without] if isinstance(without, str) else without
    choice = GuardChoice([os.fspath(name) for name in named], dropped)
    defaults = [gate for suite in suites for gate in suite.default_gates]
    choice.check([suite.packs for suite in suites] or [{}], defaults)
    if choice.has_files and suites and not is_open:
        tools = _tools(suites)
        choice.check_tools(tools)
        check_declarations(choice.declarations, tools.values())
    return choice


def choose_effects(
    path: StrPath | None, suites: Iterable[Benchmark[Any]] | None
) -> dict[str, Declaration]:
    if path is None:
        return {}
    declarations = read_declarations(Path(path))
    if suites is not None:
        check_declarations(declarations, _tools(suites).values())
    return declarations


def declared_by(suite: Benchmark[Any]) -> dict[str, Declaration]:
    effects = {name: tool.effect for name, tool in _tools([suite]).items() if tool.effect}
    return {
        n: Declaration(e.kind, e.idempotent, e.targets, e.must_name, e.fills, paths=e.paths or None)
        for n, e in effects.items()
    }


def _tools(suites: Iterable[Benchmark[Any]]) -> dict[str, Tool]:
    return {
        n: t for suite in suites for task in suite.tasks() for n, t in suite.tools(task).items()
    }
