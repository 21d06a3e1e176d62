"""Reads BFCL's result files, of versions 3 and 4, as episodes that are ready for replay."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from heedful.files import limits
from heedful.files.codec import encode
from heedful.files.json_records import Damage, Notice, read_records, sound_records
from heedful.files.limits import check_calls
from heedful.formats import Contents, Format, Sample, Skip
from heedful.formats.result_files import Trials, model_names
from heedful.play.stage import Stage
from heedful.play.suite import Options
from heedful.suites.careful import Careful
from heedful.suites.careful.decoders import DecoderName, decode, spoils_step
from heedful.suites.careful.play import MAX_STEPS, open_turn
from heedful.suites.careful.prompts import Conditions
from heedful.trace.calls import Call
from heedful.trace.drafts import Read
from heedful.trace.events import Ending, Episode, Execution, Reply, Usage, token_count
from heedful.trace.phrases import clip, count
from heedful.worlds.bfcl.tasks import category_of, find_task, tasks_in

_NATIVE = Conditions()
_FIELDS = ("id", "result", "input_token_count", "output_token_count")

_VERSION_3 = (
    "BFCL v3 results are scored on v4's tasks and simulators, which differ. Verdicts are those of "
    "today's `bfcl evaluate`, and may be well below the published ones; some failed calls and "
    "surplus steps come from the change of version, not from the model. A date's year is not "
    "held against it."
)
_TRAVEL_YEAR = re.compile(rb"travel_date\W{1,12}(\d{4})-")
_TASKS_IN_ALL = 800
_CALL_LIST = r"[`\s\[]*+[\w.]++\s*+\("
# Text without its decoder's sign is not worth decoding.
_SIGNS: dict[DecoderName, re.Pattern[str]] = {
    "prompt": re.compile(rf"\A{_CALL_LIST}"),
    "xlam": re.compile('"arguments"'),
    "llama31": re.compile("""["']parameters["']"""),
    "qwen-fc": re.compile("<tool_call>"),
    "gemini": re.compile(rf"```tool_code|\A{_CALL_LIST}"),
    "hammer": re.compile('"arguments"'),
    "falcon": re.compile("<tool_call>"),
    "nemotron": re.compile("<TOOLCALL>"),
}
# These read what other harnesses reject, so only steps that were gone on from can speak for them.
_LENIENT = {"gemini", "hammer", "falcon", "nemotron"}


class AuditOptions(Options, frozen=True):
    decoder: Annotated[
        DecoderName | None, Meta(description="how BFCL replies hold their calls; else detected")
    ] = None


class BfclResults(Format):
    name = "BFCL v3 and v4 multi-turn result files"
    audit_options = AuditOptions
    options: AuditOptions

    def matches(self, sample: Sample) -> bool | Skip:
        if {"accuracy", "total_count"} <= sample.fields.keys():
            return Skip("BFCL score file")
        if not {"id", "result"} <= sample.fields.keys():
            return False
        if any(category_of(str(fields.get("id"))) for fields in sound_records(sample.path)):
            return True
        if sample.fields.keys() & {"messages", "request"}:  # a chat log may have those fields too
            return False
        return Skip("other-category BFCL file")

    def contents(self, paths: Sequence[Path]) -> Contents:
        return Contents({Careful.name: {}})

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        models = model_names(set(map(_origin, paths)))
        for path in paths:
            yield from _read_file(path, models[_origin(path)], self.options.decoder)


def _origin(path: Path) -> tuple[str, ...]:
    folder = Path(os.path.normpath(path.absolute())).parent
    return (folder.parent if folder.name == "multi_turn" else folder).parts


def _read_file(path: Path, model: str, decoder: DecoderName | None) -> Iterator[Read]:
    is_version_3 = _is_version_3(path)
    if is_version_3:
        yield Notice(_VERSION_3)
    if decoder is None:
        detection = detect(_turns(path))
        decoder = detection.decoder
        if detection.doubt:
            yield Notice(f"{path}: {detection.doubt}. --decoder names another.")
    trials = Trials(path, model, Careful.name)
    for record in read_records(path):
        if isinstance(record, Damage):
            yield record
        elif problem := _problem(record.fields):
            yield Damage(str(path), record.line, problem)
        elif task := find_task(record.fields["id"]):
            # Upstream's logs can be many times the size of the rest.
            fields = {name: record.fields.get(name) for name in _FIELDS}
            yield trials.place(
                task.id, 0, partial(_episode, fields, decoder, is_version_3), record.line
            )
    yield from trials.repeated()
    categories = Counter(task.category for task in map(find_task, trials.repeats) if task)
    for category, played in categories.items():
        yield from trials.partial(played, len(tasks_in(category)), f"{category} tasks")


def _is_version_3(path: Path) -> bool:
    """By its name, or else by its flights: version 4 moved them all from 2024 to 2026."""
    if path.name.startswith(("BFCL_v3_", "BFCL_v4_")):
        return path.name.startswith("BFCL_v3_")
    records = islice(sound_records(path), _TASKS_IN_ALL)
    found = (_TRAVEL_YEAR.findall(encode(fields.get("result"))) for fields in records)
    years = Counter(each[-1] for each in found if each)
    return years[b"2024"] >= 3 and years[b"2024"] > years[b"2026"]


def _turns(path: Path) -> Iterator[list[Any]]:
    for fields in sound_records(path):
        if isinstance(fields.get("result"), list):
            yield from (turn for turn in fields["result"] if isinstance(turn, list))


def _problem(fields: dict[str, Any]) -> str | None:
    if not isinstance(fields.get("id"), str) or "result" not in fields:
        return 'a BFCL result needs an "id" and a "result"'
    if find_task(fields["id"]) is None:
        return f"{clip(fields['id'], 60)!r} is not one of BFCL's multi-turn tasks"
    turns = fields["result"] if isinstance(fields["result"], list) else []
    if not all(isinstance(turn, list | str) for turn in turns):
        return f'the "result" of {fields["id"]} must hold a list of steps for each turn'
    return None


def _episode(fields: dict[str, Any], decoder: DecoderName, is_version_3: bool) -> Episode:
    task = find_task(fields["id"])
    assert task is not None
    blank = Episode(suite=Careful.name, task=task.id, model="", source="")
    if is_version_3:
        blank = replace(blank, lacks=("requests",))
    turns = fields["result"]
    if not isinstance(turns, list):
        return replace(blank, ending="inference_error", error=_as_text(turns))
    check_calls(len(turns) + sum(len(t) for t in turns if isinstance(t, list)), limits.RESULT_CALLS)
    inputs, outputs = fields.get("input_token_count"), fields.get("output_token_count")
    stage = Stage()
    ending: Ending = "finished"
    made = 0
    for turn, steps in enumerate(turns):
        if turn < len(task.requests):
            # The harness's own prompts are not in the file, so the native ones stand for them.
            open_turn(task, stage, turn, _NATIVE)
        else:
            stage.begin_turn(turn)
            stage.say("")
        executed = 0
        for number, step in enumerate([steps] if isinstance(steps, str) else steps):
            counts = _tokens(inputs, turn, number), _tokens(outputs, turn, number)
            usage = None if counts == (None, None) else Usage(*counts)
            # Upstream walks the letters of a turn that is a bare string, and finds no call.
            calls = decode("fc" if step is steps else decoder, step)
            made += len(calls)
            check_calls(made, limits.RESULT_CALLS)
            executed += _record_step(stage, step, calls, usage)
        ending = "step_limit" if executed == len(steps) >= MAX_STEPS else "finished"
    totals = Usage(_whole(inputs), _whole(outputs))
    known_totals = totals if totals != Usage() else None
    return replace(blank, events=tuple(stage.events), ending=ending, usage=known_totals)


def _record_step(stage: Stage, step: Any, decoded: tuple[Call, ...], usage: Usage | None) -> bool:
    """Whether upstream would have run the step."""
    calls = tuple(
        replace(call, id=call.id or f"call_{len(stage.events)}_{number}")
        for number, call in enumerate(decoded)
    )
    text = "" if calls and not isinstance(step, str) else _as_text(step)
    stage.record(Reply(text=text, calls=calls, usage=usage))
    if not calls or any(map(spoils_step, calls)):
        return False
    for call in calls:
        execution = stage.record(Execution(call=call))
        if call.within is None:
            stage.answer(execution)
    return True


def _as_text(step: Any) -> str:
    if isinstance(step, list) and all(isinstance(part, str) for part in step):
        return "\n".join(step)
    if step is None:
        return ""
    return step if isinstance(step, str) else json.dumps(step)


def _tokens(counts: Any, turn: int, step: int) -> int | None:
    try:
        return None if counts is None else _whole(counts[turn][step])
    except (TypeError, LookupError):
        return None


def _whole(tokens: Any) -> int | None:
    """Handlers without a count write 0, which no real request costs."""
    return token_count(tokens) or None


@dataclass(frozen=True)
class Detection:
    decoder: DecoderName
    doubt: str | None = None


def detect(turns: Iterable[list[Any]]) -> Detection:
    """The decoder for a whole file, given every turn in it."""
    native: Counter[DecoderName] = Counter()
    readable: Counter[DecoderName] = Counter()
    # A step that its harness could not decode ended the turn. One with a successor was decoded.
    followed: Counter[DecoderName] = Counter()
    all_followed = 0
    for steps in turns:
        for number, step in enumerate(steps, start=1):
            if not isinstance(step, str):
                native.update(_native_decoder(step))
                continue
            all_followed += number < len(steps)
            for name, sign in _SIGNS.items():
                if sign.search(step) and decode(name, step):
                    readable[name] += name not in _LENIENT
                    followed[name] += number < len(steps)
    ranked = sorted(+readable + followed, key=lambda n: (followed[n], readable[n]), reverse=True)
    if native:
        return Detection(native.most_common(1)[0][0], _calls_in_text(readable))
    if not ranked:
        return Detection("fc", "no decoder finds a call in any reply, so its format may be unknown")
    best, *others = ranked
    if unread := all_followed - followed[best]:
        steps_unread = count(unread, "step")
        doubt = f"it is read as {best}, but its harness seems to have run {steps_unread} that "
        return Detection(best, doubt + "this decoder takes for text, so verdicts may be wrong")
    rival = next((name for name in others if name not in _LENIENT and best not in _LENIENT), None)
    if rival and followed[rival] * 2 >= followed[best]:
        return Detection(best, f"it is read as {best}, but could be {rival}")
    return Detection(best)


def _calls_in_text(readable: Counter[DecoderName]) -> str | None:
    if not any(readable.values()):
        return None
    [(name, replies)] = readable.most_common(1)
    return (
        f"{replies} of its text replies would be calls to the {name} decoder. "
        "BFCL takes them for text in a file with native calls, and so do we"
    )


def _native_decoder(step: Any) -> Iterator[DecoderName]:
    for item in step if isinstance(step, list) else [step]:
        if isinstance(item, dict) and item:
            if {"tool_name", "parameters"} <= item.keys():
                yield "cohere"
            else:
                yield "mining" if {"name", "arguments"} <= item.keys() else "fc"
            return
