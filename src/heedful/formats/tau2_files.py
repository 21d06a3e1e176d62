"""Reads tau2-bench's results, as one file or a directory, and the original tau-bench's."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from heedful.files.codec import field_at, parse
from heedful.files.json_records import (
    Damage,
    Member,
    Notice,
    Record,
    read_members,
    read_records,
    sound_records,
)
from heedful.formats.result_files import Trials
from heedful.formats.tau2_transcripts import first_edition_episode, first_edition_id, tau2_episode
from heedful.suites.tau2.tasks import CUSTOM_SET, TauTask, generation_of, read_task
from heedful.trace.drafts import MALFORMED, Read, cause_of
from heedful.trace.events import Episode
from heedful.trace.phrases import clip
from heedful.worlds.tau.common import Edition
from heedful.worlds.tau.world import DOMAINS

TELECOM = "telecom"
WORKFLOW = "telecom-workflow"
"""The same domain, under another form of its policy."""


@dataclass(frozen=True)
class Tau2File:
    path: Path
    domain: str
    agent: str
    """The rest of `info` is never read, since it may hold the author's keys."""

    @property
    def origin(self) -> tuple[str, ...]:
        return (*self.path.absolute().parts, self.agent)

    def read(self, model: str) -> Iterator[Read]:
        tasks: dict[str, TauTask] = {}
        if not (listed := list(self._listed("tasks"))):
            yield Damage(str(self.path), None, "its tasks are missing, or were cut off")
            return
        for fields in listed:
            try:
                task = self._task(fields)
                tasks[task.id] = task
            except ValueError as error:
                yield Notice(f"{self.path}: task {field_at(fields, 'id')} cannot be used: {error}.")
        tasks = self._with_categories(tasks)
        trials = Trials(self.path, model, f"tau2-{self.domain}")
        for number, run in enumerate(self._runs(), start=1):
            if isinstance(run, Damage):
                yield run
                continue
            lead = f"simulation {number}: "
            try:
                if (task_id := str(run.value["task_id"])) not in tasks:
                    raise ValueError(f"the file has no usable task {clip(task_id, 40)!r}")
                build = partial(self._episode, tasks[task_id], run.value)
                draft = trials.place(task_id, run.value.get("trial"), build, run.line)
                yield replace(draft, path=run.name, lead=lead)
            except MALFORMED as error:
                yield Damage(run.name, run.line, lead + cause_of(error))
        yield from trials.repeated()
        yield from trials.partial(len(trials.repeats), len(tasks))

    def _task(self, fields: dict[str, Any]) -> TauTask:
        return read_task(fields, self.domain, CUSTOM_SET)

    def _with_categories(self, tasks: dict[str, TauTask]) -> dict[str, TauTask]:
        generation = generation_of(list(tasks.values()), self.domain)
        return {key: replace(task, category=generation) for key, task in tasks.items()}

    def _episode(self, task: Any, run: dict[str, Any]) -> Episode:
        return tau2_episode(task, run)

    def _listed(self, name: str) -> Iterator[Any]:
        """Reads no further than that list's end."""
        members = (each for each in read_members(self.path) if isinstance(each, Member))
        onwards = dropwhile(lambda member: member.name != name, members)
        own = takewhile(lambda member: member.name == name, onwards)
        return (member.value for member in own if member.is_item)

    def _runs(self) -> Iterator[Member | Damage]:
        """Each under the name of the file that holds it."""
        listed, is_inline = set(), False
        for member in read_members(self.path):
            if isinstance(member, Damage):
                yield member
            elif member.is_item and member.name == "simulations":
                is_inline = True
                yield replace(member, name=str(self.path))
            elif member.is_item and member.name == "simulation_index":
                listed.add(f"{field_at(member.value, 'id')}.json")
        if listed and not is_inline:
            yield from self._runs_in(self.path.parent / "simulations", listed)

    def _runs_in(self, folder: Path, listed: set[str]) -> Iterator[Member | Damage]:
        present = {path.name for path in folder.glob("*.json")}
        for name in sorted(listed | present):
            path = str(folder / name)
            if name not in listed or name not in present:
                lack = "is missing" if name in listed else f"is not in {self.path.name}'s index"
                yield Damage(path, None, f"the simulation {lack}")
            else:
                record = next(read_records(folder / name), Damage(path, None, "it is empty"))
                yield (
                    Member(path, record.line, record.fields)
                    if isinstance(record, Record)
                    else record
                )


@dataclass(frozen=True)
class TelecomFile(Tau2File):
    """Its world is imported late, since most files are of the other domains."""

    is_solo: bool
    has_workflow: bool

    @classmethod
    def named(cls, path: Path, model: str, info: dict[str, Any]) -> Self:
        """The model's name says how it played, since those scores are not to be pooled."""
        implementation = str(field_at(info, "agent_info", "implementation"))
        ways = {
            "solo": "solo" in implementation
            or field_at(info, "user_info", "implementation") == "dummy_user",
            "workflow": info["environment_info"]["domain_name"] == WORKFLOW,
            "given the gold actions": implementation.endswith("_gt"),
        }
        said = ", ".join(way for way, holds in ways.items() if holds)
        name = f"{model} ({said})" if said and not model.endswith(f"({said})") else model
        return cls(path, TELECOM, name, ways["solo"], ways["workflow"])

    def _task(self, fields: dict[str, Any]) -> TauTask:
        from heedful.suites.tau2.telecom import tasks

        policy: tasks.PolicyText = "workflow" if self.has_workflow else "manual"
        return tasks.read_task(fields, is_solo=self.is_solo, policy=policy)

    def _with_categories(self, tasks: dict[str, TauTask]) -> dict[str, TauTask]:
        return tasks

    def _episode(self, task: Any, run: dict[str, Any]) -> Episode:
        from heedful.formats.tau2_telecom import telecom_episode

        return telecom_episode(task, run)


@dataclass(frozen=True)
class FirstEditionFile:
    path: Path
    domain: str

    @property
    def origin(self) -> tuple[str, ...]:
        return (*self.path.absolute().parent.parts, self.path.stem)

    def read(self, model: str) -> Iterator[Read]:
        edition, trials = self._edition(), Trials(self.path, model, f"tau2-{self.domain}")
        for record in read_records(self.path):
            if isinstance(record, Damage):
                yield record
                continue
            try:
                run = record.fields
                build = partial(first_edition_episode, run, self.domain, edition)
                yield trials.place(first_edition_id(run), run.get("trial"), build, record.line)
            except MALFORMED as error:
                yield Damage(str(self.path), record.line, cause_of(error))
        yield from trials.repeated()

    def _edition(self) -> Edition:
        """The file does not say which commit played it, but its tool outputs show that."""
        stores_cabin, says_province = None, False
        for fields in sound_records(self.path):
            with suppress(*MALFORMED):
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


def first_edition_domain(path: Path) -> str | None:
    """By the words of its policy, tasks and calls, since it is not recorded."""
    for fields in sound_records(path):
        text = str([fields.get("info"), fields.get("traj")]).lower()
        mentions = {
            name: text.count(each.owned.removesuffix("s")) for name, each in DOMAINS.items()
        }
        if len(set(mentions.values())) > 1:
            return max(mentions, key=mentions.__getitem__)
    return None
