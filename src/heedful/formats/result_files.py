"""What readers of benchmark results share: the names of models, and the numbers of trials."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from heedful.files.json_records import Notice
from heedful.trace.drafts import Draft
from heedful.trace.events import Episode
from heedful.trace.phrases import clip, count


class Trials:
    def __init__(self, path: Path, model: str, suite: str) -> None:
        self._path, self._model, self._suite = str(path), model, suite
        self._next: dict[tuple[str, int], int] = {}
        """For each trial that is taken, a later one that may be free."""
        self.repeats: Counter[str] = Counter()
        """How often each task came with a trial that was taken. Every task seen has an entry."""

    def place(self, task: str, given: Any, build: Callable[[], Episode], line: int) -> Draft:
        """`given` is the file's own number for the trial, if it has one."""
        trial = wanted = given if type(given) is int and 0 <= given < 2**53 else 0
        self.repeats[task] += (task, trial) in self._next
        while (task, trial) in self._next:
            trial = self._next[task, trial]
        self._next[task, wanted] = self._next[task, trial] = trial + 1
        return Draft(
            suite=self._suite,
            task=task,
            trial=trial,
            model=self._model,
            source=self._path,
            build=build,
            path=self._path,
            line=line,
        )

    def repeated(self) -> Iterator[Notice]:
        if tasks := list(+self.repeats):
            yield Notice(
                f"{self._path}: {count(len(tasks), 'id is', 'ids are')} repeated "
                f"(first {clip(tasks[0], 60)}). Each repeat is scored as the next trial."
            )

    def partial(self, played: int, total: int, what: str = "tasks") -> Iterator[Notice]:
        if played < total:
            yield Notice(f"{self._path}: a partial run, with {played} of the {total} {what}.")


def model_names(origins: set[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Each origin's last part, with as many before it as it takes to tell it from the others."""
    names: dict[tuple[str, ...], str] = {}
    depth = 0
    while unnamed := origins - names.keys():
        depth += 1
        tails = Counter(origin[-depth:] for origin in unnamed)
        names |= {o: "/".join(o[-depth:]) for o in unnamed if tails[o[-depth:]] == 1}
    return names
