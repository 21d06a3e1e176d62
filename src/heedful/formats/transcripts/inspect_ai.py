"""Inspect AI's logs: `.eval` archives, and the same content as one `.json` file."""

import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from heedful.files import limits
from heedful.files.codec import convert, field_at, parse
from heedful.files.json_records import Damage, read_members
from heedful.formats import Contents, Format, Sample
from heedful.formats.logs.blocks import call_in
from heedful.formats.logs.conversations import LoggedConversation, LogMessage, ToolRun, sub_agent
from heedful.formats.logs.definitions import tools_in
from heedful.formats.logs.episodes import drafts_of
from heedful.formats.logs.messages import messages_in
from heedful.formats.logs.values import Fields, as_verdict, objects, seconds, text_of
from heedful.formats.transcripts import damaged
from heedful.trace.calls import Status
from heedful.trace.drafts import MALFORMED, Draft, Read, cause_of
from heedful.trace.events import AGENT, Episode, Usage, token_count
from heedful.trace.manifest import Intake
from heedful.trace.tools import Brief, brief_in

# Inspect compresses with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

OURS = "heedful"
"""The key under which our own tasks keep their suite and their episodes."""
_HEADERS = ("header.json", "_journal/start.json")
_FAULTS = (*MALFORMED, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, ZstdError)
_INJECTED = re.compile(r"\s*(Please proceed to the next step|The \S+ agent has completed its work)")
_RETOLD = re.compile(r"\[[\w -]{1,60}\] ")
_GRADES = {"C": True, "I": False, "N": False}
_STATUSES: dict[str, Status] = {"approval": "denied", "timeout": "unknown", "cancelled": "unknown"}


class InspectAi(Format):
    name = "Inspect logs"

    def matches(self, sample: Sample) -> bool:
        if sample.fields:
            return bool(field_at(sample.fields, "eval", "task")) and "plan" in sample.fields
        if not sample.path.is_file():
            return False
        try:
            with zipfile.ZipFile(sample.path) as archive:
                return any(name in archive.namelist() for name in _HEADERS)
        except _FAULTS:
            return sample.path.suffix == ".eval"

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        for path in (ours := list(filter(_suite_of, paths))):
            yield from _our_episodes(path)
        if others := [each for each in paths if each not in ours]:
            intake = Intake(self.name, len(others))
            yield from drafts_of(
                (e for path in others for e in _conversations(path, intake)), intake
            )

    def contents(self, paths: Sequence[Path]) -> Contents:
        ours = list(filter(None, map(_suite_of, paths)))
        return Contents({str(each["suite"]): each.get("options") or {} for each in ours})


def _samples(path: Path) -> Iterator[tuple[Fields, Fields] | Damage]:
    is_zipped = path.suffix == ".eval" or zipfile.is_zipfile(path)
    return _in_archive(path) if is_zipped else _in_json(path)


def _suite_of(path: Path) -> Fields | None:
    """For a log of one of our own tasks: its suite and options."""
    with suppress(*_FAULTS):
        first = next((each for each in _samples(path) if not isinstance(each, Damage)), None)
        about = field_at(first[0], "metadata", OURS) if first else None
        return about if isinstance(about, dict) and "suite" in about else None
    return None


def _our_episodes(path: Path) -> Iterator[Read]:
    for item in _samples(path):
        if isinstance(item, Damage):
            yield item
            continue
        try:
            stored = item[1]["store"][OURS]
            briefs = {each.digest: each for each in map(brief_in, stored["briefs"])}
            episode = convert(parse(stored["episode"]), Episode, dec_hook=partial(_named, briefs))
            yield Draft.of(replace(episode, source=str(path)))
        except MALFORMED:
            yield Damage(
                str(path), None, f"the sample {item[1].get('id')} was not played to its end"
            )


def _named(briefs: dict[str, Brief], kind: type, digest: str) -> Brief:
    return briefs[digest]


def _conversations(path: Path, intake: Intake) -> Iterator[LoggedConversation | Damage]:
    try:
        for item in _samples(path):
            try:
                if isinstance(item, Damage):
                    yield damaged(item, intake)
                else:
                    yield _conversation(path, *item)
                    intake.records += 1
            except MALFORMED as error:
                yield damaged(Damage(str(path), None, f"a sample: {cause_of(error)}"), intake)
    except _FAULTS as error:
        yield damaged(Damage(str(path), None, f"not a whole Inspect log ({error})"), intake)


def _in_archive(path: Path) -> Iterator[tuple[Fields, Fields] | Damage]:
    """The run's description with each sample. A sample that was tried again is there twice."""
    with zipfile.ZipFile(path) as archive:

        def member(name: str) -> Any:
            if archive.getinfo(name).file_size > limits.DOCUMENT_CHARACTERS:
                raise ValueError(f"it unpacks to over {limits.DOCUMENT_CHARACTERS:,} bytes")
            return parse(archive.read(name))

        names = dict.fromkeys(archive.namelist())
        about = member(next((name for name in _HEADERS if name in names), _HEADERS[0]))["eval"]
        for name in names:
            if name.startswith("samples/") and name.endswith(".json"):
                try:
                    yield about, member(name)
                except _FAULTS as error:
                    yield Damage(str(path), None, f"{name} cannot be read ({error})")


def _in_json(path: Path) -> Iterator[tuple[Fields, Fields] | Damage]:
    members = (each for each in read_members(path) if not isinstance(each, Damage))
    about: Fields = next((each.value for each in members if each.name == "eval"), {})
    for each in read_members(path):
        if isinstance(each, Damage):
            yield each
        elif each.name == "samples" and each.is_item:
            yield about, each.value


def _conversation(path: Path, about: Fields, sample: Fields) -> LoggedConversation:
    attachments = sample.get("attachments") or {}
    events = list(_events(sample.get("events") or field_at(sample, "transcript", "events")))
    requests = [each for each in events if each.get("event") == "model"]
    grade = field_at(next(iter((sample.get("scores") or {}).values()), None), "value")
    return LoggedConversation(
        f"{about.get('task')}/{sample['id']}",
        path,
        trial=max(int(sample.get("epoch") or 1) - 1, 0),
        steps=_steps(_resolved(sample["messages"], attachments), events, attachments),
        model=about.get("model") and str(about["model"]),
        tools=tools_in([_resolved(each.get("tools"), attachments) for each in requests[:1]]),
        context=dict(sample.get("metadata") or {}),
        passed=_GRADES.get(grade) if isinstance(grade, str) else as_verdict(grade),
        usage=_usage(field_at(sample, "model_usage", str(about.get("model")))),
    )


def _events(listed: Any) -> Iterator[dict[str, Any]]:
    """Older logs keep a sub-agent's events inside those of the tool that started it."""
    for event in objects(listed):
        yield event
        yield from _events(event.get("events"))


def _resolved(value: Any, attachments: Fields) -> Any:
    """A long text is stored once, and referred to."""
    if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
        return attachments.get(value.partition("://")[2], value)
    if isinstance(value, dict):
        return {name: _resolved(each, attachments) for name, each in value.items()}
    return [_resolved(each, attachments) for each in value] if isinstance(value, list) else value


def _steps(
    messages: list[Any], events: list[dict[str, Any]], attachments: Fields
) -> list[LogMessage | ToolRun]:
    """The events say what ran. The messages lack sub-agents' calls, and compacted ones."""
    tools = (
        _resolved({**e, "events": None}, attachments) for e in events if e.get("event") == "tool"
    )
    ran = {each.get("id"): each for each in tools}
    known = {each.get("id") for m in messages for each in objects(m.get("tool_calls"))}
    answered = {each.get("tool_call_id") for each in messages if each.get("role") == "tool"}
    before: dict[object, list[LogMessage]] = defaultdict(list)
    within: dict[object, list[LogMessage]] = defaultdict(list)
    others: list[LogMessage] = []
    last_known, depths = None, _depths(events)
    for id, listed in _calls_by_id(events).items():
        if id in known:
            before[id], others, last_known = others, [], id
            continue
        is_delegated = depths.get(id, 0) > min(depths.values(), default=0)
        seat = sub_agent("") if is_delegated else AGENT
        call = call_in(ran.get(id) or _resolved(listed, attachments))
        time = field_at(ran, id, "timestamp")
        steps = within[last_known] if is_delegated and last_known else others
        steps.append(LogMessage("assistant", calls=(call,), seat=seat, time=seconds(time)))
        steps += _recorded_result(call.id, ran)
    whole: list[LogMessage | ToolRun] = []
    for place, message in enumerate(messages):
        previous = messages[place - 1] if place else {}
        for said in messages_in([message]):
            if said.calls:
                whole += [each for call in said.calls for each in before.pop(call.id, [])]
                # An approver may have changed the arguments.
                calls = tuple(
                    call_in(ran[c.id]) if c.id in ran and not c.problem else c for c in said.calls
                )
                time = seconds(field_at(ran, calls[0].id, "timestamp"))
                whole.append(replace(said, calls=calls, time=time))
                for call in calls:
                    if call.id not in answered:
                        whole += _recorded_result(call.id, ran)
            elif message["role"] == "tool":
                whole += [_result(said, message, ran), *within.pop(said.answers, [])]
            else:
                is_injected = said.role == "user" and _is_injected(message, previous)
                whole.append(replace(said, role="client") if is_injected else said)
    return [*whole, *(each for steps in within.values() for each in steps), *others]


def _is_injected(message: Fields, previous: Fields) -> bool:
    """The `react` agent's own prompts, and the results that a handoff retells as the user's."""
    is_retold = previous.get("role") == "assistant" and _RETOLD.match(
        text_of(previous.get("content"))
    )
    is_known = _INJECTED.match(text_of(message.get("content")))
    return not message.get("source") and bool(is_retold or is_known)


def _depths(events: list[dict[str, Any]]) -> dict[object, int]:
    """For each call, within how many agents it was made."""
    spans: dict[object, int] = {}
    for each in events:
        if each.get("event") == "span_begin":
            is_an_agent = each.get("type") in ("agent", "handoff")
            spans[each.get("id")] = spans.get(each.get("parent_id"), 0) + is_an_agent
    return {e.get("id"): spans.get(e.get("span_id"), 0) for e in events if e.get("event") == "tool"}


def _recorded_result(id: str, ran: dict[Any, dict[str, Any]]) -> list[LogMessage]:
    event = ran.get(id)
    if event is None or event.get("pending") or (event.get("failed") and not event.get("error")):
        return []
    return [_result(LogMessage("tool", text_of(event.get("result")), answers=id), event, ran)]


def _calls_by_id(events: list[dict[str, Any]]) -> dict[Any, Fields]:
    """An agent that runs its own tools leaves only the model's side of its calls."""
    calls: dict[object, Fields] = {}
    for event in events:
        if event.get("event") == "tool":
            calls.setdefault(event.get("id"), event)
        elif event.get("event") == "span_begin" and event.get("type") == "scorers":
            break
        elif event.get("event") == "model":
            for choice in objects(field_at(event, "output", "choices"))[:1]:
                for each in objects(field_at(choice, "message", "tool_calls")):
                    calls.setdefault(each.get("id"), each)
    return calls


def _result(said: LogMessage, record: Fields, ran: dict[Any, dict[str, Any]]) -> LogMessage:
    error = record.get("error")
    status = _STATUSES.get(str(field_at(error, "type")))
    return replace(
        said,
        text=said.text or text_of(field_at(error, "message")),
        is_error=bool(error) and status != "unknown",
        status=status,
        time=seconds(field_at(ran, said.answers, "completed")),
    )


def _usage(counts: Any) -> Usage | None:
    if not isinstance(counts, dict):
        return None
    written = token_count(counts.get("output_tokens"))
    total = token_count(counts.get("total_tokens"))
    # Whether the input includes cached tokens differs between versions. The total always does.
    return Usage(total - written if total and written is not None else None, written)
