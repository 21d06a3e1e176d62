"""From what the user named to the things themselves: suites, tasks, scripted agents and effects."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.guard.effects_file import Declaration, check_declarations, read_declarations
from heedful.play.suite import Suite, Task
from heedful.runs.output import StrPath
from heedful.runs.schedule import Player
from heedful.suites import find_suite


def choose_suite(suite: str | Suite[Any], options: Mapping[str, Any]) -> Suite[Any]:
    if isinstance(suite, str):
        return find_suite(suite)(**options)
    if options:
        raise HeedfulError(f"A suite that is already made takes no option {min(options)}.")
    return suite


def choose_tasks(suite: Suite[Any], ids: Sequence[str] | None) -> list[Task]:
    by_id = {task.id: task for task in suite.tasks()}
    ids = [ids] if isinstance(ids, str) else ids
    for task_id in ids or ():
        if task_id not in by_id:
            close = difflib.get_close_matches(task_id, by_id, n=1, cutoff=0) or ["none"]
            raise HeedfulError(
                f"With these options, {suite.name} has no task {task_id!r}. "
                f"The nearest is {close[0]}."
            )
    return [by_id[task_id] for task_id in dict.fromkeys(by_id if ids is None else ids)]


def scripted_player(suite: Suite[Any], name: str) -> Player:
    if name not in suite.scripted_agents:
        known = ", ".join(f"scripted/{agent}" for agent in suite.scripted_agents) or "none"
        raise HeedfulError(f"{suite.name} has no agent scripted/{name}. It has: {known}.")
    return Player(f"scripted/{name}", partial(suite.scripted, name), scripted=True)


def choose_effects(path: StrPath | None, suites: Iterable[Suite[Any]]) -> dict[str, Declaration]:
    if path is None:
        return {}
    declarations = read_declarations(Path(path))
    tools = {
        n: t for suite in suites for task in suite.tasks() for n, t in suite.tools(task).items()
    }
    check_declarations(declarations, tools.values())
    return declarations
