"""One episode of a finished run."""

import re
from pathlib import Path

from heedful.api.report import scorer_of
from heedful.errors import HeedfulError
from heedful.files.writing import StrPath
from heedful.report.page_data import transcript
from heedful.report.transcript import Transcript
from heedful.store.finished_runs import read_run, trusting
from heedful.trace.phrases import did_you_mean


def show(
    folder: StrPath, task: str, *, trial: int | None = None, model: str | None = None
) -> tuple[Transcript, int]:
    """The first episode that fits, and how many others do."""
    # Only lines that name the task are decoded. JSON may spell other characters in several ways.
    plain_end = re.findall(r"[\w.+:-]*$", task, re.ASCII)[0]
    run = read_run(Path(folder), mentioning=f'{plain_end}"')
    fitting = [s for s in run.scores.entries if task in (s.task, f"{s.suite}/{s.task}")]
    if not fitting:
        known = read_run(Path(folder)).scores.entries
        raise HeedfulError(
            f"{folder} has no task {task!r}.{did_you_mean(task, {s.task for s in known})}"
        )
    chosen = [s for s in fitting if trial in (None, s.trial) and model in (None, s.model)]
    if not chosen:
        others = "; ".join(f"{each.model}, trial {each.trial}" for each in fitting[:10])
        raise HeedfulError(f"{folder} has {task} only for: {others}.")
    for episode, score in run.episodes(lambda score: score is chosen[0]):
        with trusting(folder):
            return transcript(scorer_of(run), episode, score), len(chosen) - 1
    raise HeedfulError(f"The episode cannot be read. {run.damage[0]}.")
