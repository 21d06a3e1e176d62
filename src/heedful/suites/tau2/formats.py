"""Reads tau2-bench's results, as one file or a directory, and the original tau-bench's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.play.suite import Skip
from heedful.suites.tau2.tasks import CUSTOM_SET, TauTask, generation_of, read_task
from heedful.suites.tau2.transcripts import first_edition_episode, tau2_episode
from heedful.trace.codec import field_at, parse
from heedful.trace.events import Episode
from heedful.trace.json_files import Damage, Notice, Record, first_record, read_records
from heedful.trace.phrases import clip, count
from heedful.worlds.tau.data import Domain
from heedful.worlds.tau.world import Edition

_MALFORMED = (KeyError, IndexError, TypeError, AttributeError, ValueError)
Read = Iterator[Episode | Damage | Notice]


def recognise(
    path: Path, first: dict[str, Any], domain: Domain
) -> "Tau2Results | FirstEditionResults | Skip | None":
    if {"info", "tasks"} <= first.keys() and first.keys() & {"simulations", "simulation_index"}:
        found = field_at(first, "info", "environment_info", "domain_name")
        if found == domain:
            agent = field_at(first, "info", "agent_info", "llm")
            return Tau2Results(
                path, domain, agent if isinstance(agent, str) and agent else path.stem
            )
        return None if found in ("airline", "retail") else Skip("other-domain tau2 file")
    if {"task_id", "termination_reason"} <= first.keys() and path.parent.name == "simulations":
        return Skip("") if (path.parent.parent / "results.json").exists() else None
    if {"task_id", "traj"} <= first.keys() and _first_edition_domain(path) == domain:
        return FirstEditionResults(path, domain)
    return None


@dataclass(frozen=True)
class Tau2Results:
    path: Path
    domain: Domain
    agent: str
    """The rest of `info` is never read, since it may hold the author's keys."""

    @property
    def origin(self) -> tuple[str, ...]:
        return (*self.path.absolute().parts, self.agent)

    def read(self, model: str) -> Read:
        document = first_record(self.path) or {}
        tasks: dict[str, TauTask] = {}
        for fields in document["tasks"] if isinstance(document.get("tasks"), list) else ():
            try:
                task = read_task(fields, self.domain, CUSTOM_SET)
                tasks[task.id] = task
            except ValueError as error:
                yield Notice(f"{self.path}: task {field_at(fields, 'id')} cannot be used: {error}.")
        generation = generation_of(list(tasks.values()), self.domain)
        tasks = {key: replace(task, category=generation) for key, task in tasks.items()}
        trials = _Trials(self.path, model)
        for number, run in enumerate(self._runs(document), start=1):
            if isinstance(run, Damage):
                yield run
                continue
            try:
                if (task_id := str(run["task_id"])) not in tasks:
                    raise ValueError(f"the file has no usable task {clip(task_id, 40)!r}")
                yield trials.place(tau2_episode(tasks[task_id], run), run.get("trial"))
            except _MALFORMED as error:
                yield Damage(str(self.path), None, f"simulation {number}: {_cause(error)}")
        yield from trials.notices(len(tasks))

    def _runs(self, document: dict[str, Any]) -> Iterator[Any]:
        folder = self.path.parent / "simulations"
        index = document.get("simulation_index")
        if (inline := document.get("simulations")) or not isinstance(index, list):
            yield from inline if isinstance(inline, list) else ()
            return
        listed = {f"{field_at(entry, 'id')}.json" for entry in index}
        present = {path.name for path in folder.glob("*.json")}
        for name in sorted(listed | present):
            if name not in listed or name not in present:
                lack = "is missing" if name in listed else f"is not in {self.path.name}'s index"
                yield Damage(str(folder / name), None, f"the simulation {lack}")
            else:
                yield first_record(folder / name) or Damage(
                    str(folder / name), None, "damaged JSON"
                )


@dataclass(frozen=True)
class FirstEditionResults:
    path: Path
    domain: Domain

    @property
    def origin(self) -> tuple[str, ...]:
        return (*self.path.absolute().parent.parts, self.path.stem)

    def read(self, model: str) -> Read:
        edition, trials = self._edition(), _Trials(self.path, model)
        for record in read_records(self.path):
            if isinstance(record, Damage):
                yield record
                continue
            try:
                episode = first_edition_episode(record.fields, self.domain, edition)
                yield trials.place(episode, record.fields.get("trial"))
            except _MALFORMED as error:
                yield Damage(str(self.path), record.line, _cause(error))
        yield from trials.notices(0)

    def _edition(self) -> Edition:
        """The file does not say which commit played it, but its tool outputs show that."""
        stores_cabin, says_province = None, False
        for fields in _records(self.path):
            with suppress(*_MALFORMED):
                outputs = (str(m.get("content")) for m in fields["traj"] if m["role"] == "tool")
                says_province |= any('"province": ' in output for output in outputs)
                stores_cabin = _stored_cabin(fields) if stores_cabin is None else stores_cabin
        return Edition(True, drops_cabin=not stores_cabin, says_province=says_province)


def _stored_cabin(fields: dict[str, Any]) -> bool | None:
    """None unless the run changed a reservation's cabin."""
    cabins: dict[str, str] = {}
    for asked, answer in zip(fields["traj"], fields["traj"][1:], strict=False):
        text = answer.get("content") or ""
        if answer.get("role") == "tool" and text.startswith('{"reservation_id"'):
            shown, function = parse(text), asked["tool_calls"][0]["function"]
            before = cabins.get(shown["reservation_id"])
            cabins[shown["reservation_id"]] = shown["cabin"]
            wanted = parse(function["arguments"]).get("cabin")
            if function["name"] == "update_reservation_flights" and before not in (None, wanted):
                return bool(shown["cabin"] == wanted)
    return None


def _records(path: Path) -> Iterator[dict[str, Any]]:
    return (record.fields for record in read_records(path) if isinstance(record, Record))


def _first_edition_domain(path: Path) -> Domain | None:
    """By the words of its policy, tasks and calls, since it is not recorded."""
    for fields in _records(path):
        text = str([fields.get("info"), fields.get("traj")]).lower()
        airline, retail = text.count("reservation"), text.count("order")
        if airline != retail:
            return "airline" if airline > retail else "retail"
    return None


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    return str(error) if isinstance(error, ValueError) else f"it has an unknown shape ({error})"


class _Trials:
    def __init__(self, path: Path, model: str) -> None:
        self._path, self._model = path, model
        self._taken: set[tuple[str, int]] = set()
        self._repeats: Counter[str] = Counter()

    def place(self, episode: Episode, given: Any) -> Episode:
        trial = given if type(given) is int and given >= 0 else 0
        self._repeats[episode.task] += (episode.task, trial) in self._taken
        while (episode.task, trial) in self._taken:
            trial += 1
        self._taken.add((episode.task, trial))
        return replace(episode, model=self._model, source=str(self._path), trial=trial)

    def notices(self, tasks: int) -> Iterator[Notice]:
        if repeated := list(+self._repeats):
            yield Notice(
                f"{self._path}: {count(len(repeated), 'task has', 'tasks have')} a repeated trial "
                f"(first {repeated[0]}). Each repeat is scored as the next trial."
            )
        if len(self._repeats) < tasks:
            played = len(self._repeats)
            yield Notice(f"{self._path}: a partial run, with {played} of its {tasks} tasks.")
