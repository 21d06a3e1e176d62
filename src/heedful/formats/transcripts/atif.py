"""Trajectories in ATIF, the format of Harbor and the agents that it runs."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.files.codec import field_at
from heedful.files.json_records import Damage, first_record, sound_records
from heedful.formats import Format, Sample
from heedful.formats.logs.conversations import (
    REPEATED,
    LoggedConversation,
    LogMessage,
    sub_agent,
    unread,
)
from heedful.formats.logs.definitions import tools_in
from heedful.formats.logs.episodes import drafts_of
from heedful.formats.logs.messages import messages_in
from heedful.formats.logs.values import Fields, as_verdict, objects, seconds, text_of, usage_in
from heedful.formats.transcripts import damaged, documents
from heedful.trace.calls import read_call
from heedful.trace.drafts import MALFORMED, Read, cause_of
from heedful.trace.events import AGENT
from heedful.trace.manifest import Intake

_EXIT_CODE = re.compile(
    r"(?:Process exited with code|command completed with exit code|^Exit code) (-?\d{1,9})"
)


class Atif(Format):
    name = "ATIF trajectories"

    def matches(self, sample: Sample) -> bool:
        return _is_atif(sample.fields)

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        intake = Intake(self.name, len(paths))
        return drafts_of(_Reader(paths, intake).conversations(), intake)


def _is_atif(fields: Fields) -> bool:
    return str(fields.get("schema_version")).startswith("ATIF")


class _Reader:
    """A trajectory that another refers to is read as a part of that one."""

    def __init__(self, paths: Sequence[Path], intake: Intake) -> None:
        self._paths, self._intake = paths, intake
        self._by_session: dict[Hashable, list[Path]] = {}
        references = []
        for path in paths:
            for fields in sound_records(path):
                key = (path.parent, str(fields.get("session_id")))
                self._by_session.setdefault(key, []).append(path.resolve())
                references += [(path, each) for each in _references(fields)]
        self._parts = {self._file_of(path, each) for path, each in references}
        self._read: set[Path] = set()

    def conversations(self) -> Iterator[LoggedConversation | Damage]:
        # A part is read by itself only if nothing led to it, as when two refer to each other.
        for path in sorted(self._paths, key=lambda each: each.resolve() in self._parts):
            if path.resolve() in self._read:
                continue
            self._read.add(path.resolve())
            for item in documents([path], self._intake):
                try:
                    yield item if isinstance(item, Damage) else self._conversation(*item)
                except MALFORMED as error:
                    yield damaged(Damage(str(path), None, cause_of(error)), self._intake)

    def _conversation(self, path: Path, line: int, fields: Fields) -> LoggedConversation:
        models = Counter(
            step.get("model_name") for step in fields["steps"] if step.get("model_name")
        )
        model = field_at(fields, "agent", "model_name") or max(
            models, key=models.__getitem__, default=None
        )
        # Harbor saves a trial's reward in the folder above its agent's.
        outcome = path.parent.parent / "result.json"
        trial = first_record(outcome) if path.parent.name == "agent" and outcome.is_file() else None
        return LoggedConversation(
            str(field_at(trial, "task_name") or fields.get("session_id") or path.stem),
            path,
            line,
            steps=list(self._steps(path, fields, AGENT, is_a_part=False)),
            model=model and str(model),
            tools=tools_in(field_at(fields, "agent", "tool_definitions")),
            passed=as_verdict(field_at(trial, "verifier_result", "rewards", "reward")),
            client=str(field_at(fields, "agent", "name") or "ATIF"),
        )

    def _steps(
        self, path: Path, fields: Fields, seat: str, *, is_a_part: bool
    ) -> Iterator[LogMessage]:
        """Copied steps are kept where the trajectory that they were copied from is not at hand."""
        embedded = {
            each.get("trajectory_id"): each for each in objects(fields.get("subagent_trajectories"))
        }
        self._intake.records += len(fields["steps"])
        for step in fields["steps"]:
            if is_a_part and step.get("is_copied_context"):
                self._intake.leave_out(REPEATED)
                continue
            time = seconds(step.get("timestamp"))
            yield from (replace(each, time=time, seat=seat) for each in _said_in(step, seat))
            for reference in _sub_agents(step):
                id = reference.get("trajectory_id")
                own = sub_agent(str(id or reference.get("session_id") or "")[-24:])
                if id is not None and id in embedded:
                    yield from self._steps(path, embedded.pop(id), own, is_a_part=True)
                else:
                    yield from self._followed(path, reference, own)
        for id, each in embedded.items():
            yield from self._steps(path, each, sub_agent(id), is_a_part=True)
        if name := fields.get("continued_trajectory_ref"):
            yield from self._followed(path, {"trajectory_path": name}, seat)

    def _followed(self, path: Path, reference: Fields, seat: str) -> Iterator[LogMessage]:
        file = self._file_of(path, reference)
        if file in self._read:
            return
        if file is None or not _is_atif(fields := first_record(file) or {}):
            yield unread("a trajectory that it refers to, which is missing")
            return
        self._read.add(file)
        yield from self._steps(file, fields, seat, is_a_part=True)

    def _file_of(self, path: Path, reference: Fields) -> Path | None:
        """Never outside the trajectory's own folder."""
        name = reference.get("trajectory_path")
        if isinstance(name, str) and name.isprintable() and len(name) < 255:
            file = (path.parent / name).resolve()
            if file.is_relative_to(path.parent.resolve()) and file.is_file():
                return file
        named = self._by_session.get((path.parent, reference.get("session_id") or ()), [])
        return named[0] if len(named) == 1 and named[0] != path.resolve() else None


def _results(step: Fields) -> list[dict[str, Any]]:
    return objects(field_at(step, "observation", "results"))


def _sub_agents(step: Fields) -> list[dict[str, Any]]:
    return [r for each in _results(step) for r in objects(each.get("subagent_trajectory_ref"))]


def _references(fields: Fields) -> Iterator[Fields]:
    yield {"trajectory_path": fields.get("continued_trajectory_ref")}
    for step in objects(fields.get("steps")):
        for each in _sub_agents(step):
            yield {**each, "session_id": str(each.get("session_id") or "")}


def _said_in(step: Fields, seat: str) -> Iterator[LogMessage]:
    source, text = step["source"], text_of(step.get("message"))
    if source != "agent" and not step.get("tool_calls"):
        if source not in ("user", "system"):
            yield unread(f"a step from {source!r}")
            return
        is_typed = source == "user" and seat == AGENT
        yield LogMessage(
            "user" if is_typed else "system" if step.get("step_id") == 1 else "client", text
        )
        return
    calls = tuple(
        read_call(
            str(each["function_name"]), each.get("arguments"), str(each.get("tool_call_id") or "")
        )
        for each in step.get("tool_calls") or ()
    )
    yield LogMessage("assistant", text, calls, usage=usage_in(step.get("metrics")))
    results = _results(step)
    if not calls:
        if any(each.get("content") for each in results):
            yield unread("a step with a result and no call")
        else:
            yield from (each for each in messages_in([text], "assistant") if each.role == "unread")
        return
    if len(results) == 1 and not results[0].get("source_call_id"):
        # Terminus types all of a step's commands, and then reads the screen once.
        results = [{**results[0], "source_call_id": call.id} for call in calls]
    for each in results:
        output = text_of(each.get("content"))
        found = _EXIT_CODE.search(output)
        code = int(found[1]) if found else None
        answers = str(each.get("source_call_id") or "")
        is_error = None if code is None else code != 0
        yield LogMessage("tool", output, answers=answers, is_error=is_error, exit_code=code)
