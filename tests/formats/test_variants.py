"""Every reader gives one answer, however its file was saved."""

import gzip
import json
from pathlib import Path

import pytest

from heedful.files import limits
from heedful.worlds.tau.data import CURRENT_TASKS, member

from support.logs import json_lines
from support.parsers import DATA, RECORDING, sample

RESULTS, LOGS = (sample(f"{kind}_forms.txt").split("\n\n") for kind in ("result", "log"))
AUDIT = ["audit"]
CALBENCH = ["run", "calbench", "--model", "scripted/imap", "--task-file"]
TAU2 = ["run", "tau2-airline", "--model", "scripted/reference", "--task-set"]


def records_in(text):
    return [json.loads(line) for line in text.splitlines()]


def airline_tasks():
    return json.loads(CURRENT_TASKS["airline"].read())[:2]


READERS = {
    "bfcl": (AUDIT, lambda: records_in(RESULTS[0])),
    "tau2": (AUDIT, lambda: records_in(RESULTS[2])),
    "tau-bench": (AUDIT, lambda: records_in(RESULTS[3])),
    **{f"log {n}": (AUDIT, lambda text=text: records_in(text)) for n, text in enumerate(LOGS)},
    "recording": (AUDIT, lambda: records_in(sample(RECORDING))),
    "calbench tasks": (CALBENCH, lambda: records_in(sample("calendar_tasks.jsonl"))),
    "tau2 tasks": (TAU2, airline_tasks),
    "telecom tasks": (
        ["run", "tau2-telecom", *TAU2[2:]],
        lambda: json.loads(member("domains/telecom/tasks_small.json"))[:2],
    ),
}


def lines(records, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records)


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return list(map(reordered, value)) if isinstance(value, list) else value


def as_text_is_saved(text):
    yield "bom.json", text.encode("utf-8-sig")
    yield "crlf.json", text.replace("\n", "\r\n").encode()
    yield "powershell.json", text.replace("\n", "\r\n").encode("utf-16")
    yield "blank.json", f"\n{text}".replace("\n", "\n\n").encode()
    yield "packed.json.gz", gzip.compress(text.encode())
    yield "mes données/copie de l'été.txt", text.encode()


def as_records_are_saved(records):
    yield from as_text_is_saved(lines(records))
    yield "array.jsonl", json.dumps(records).encode()
    yield "pretty-array.json", json.dumps(records, indent=4).encode()
    yield "pretty.json", lines(records, indent=2).encode()
    yield "reordered.json", lines(reordered(records)).encode()
    yield "unknown.json", lines({"note": [1], **each} for each in records).encode()


@pytest.fixture
def answer(heedful):
    def give(command, name, content, status=0):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
        out = f"out/{len(list(Path().glob('out/*')))}"
        printed = heedful(*command, name, "--out", out, status=status)
        scores = json_lines(f"{out}/scores.jsonl")
        fields = ("passed", "clean", "metrics", "findings")
        for finding in (each for score in scores for each in score["findings"]):
            finding["message"] = sorted(finding["message"])  # it lists arguments as they were given
        return [[score[field] for field in fields] for score in scores], printed.err

    return give


@pytest.mark.parametrize("reader", READERS)
def test_records_are_read_however_they_were_saved(answer, reader):
    command, make = READERS[reader]
    wanted, _ = answer(command, "plain.json", lines(make()).encode())
    for name, content in as_records_are_saved(make()):
        assert answer(command, name, content)[0] == wanted, name


@pytest.mark.parametrize("name", ["policy.toml", "rules.py"])
def test_rules_are_read_however_they_were_saved(heedful, name):
    gate = 'from heedful import *\n\nall = gate("refund", name="é")(lambda *_: deny("Non."))\n'
    text = gate if name == "rules.py" else sample("format1/policy.toml")
    run = ["run", DATA / "format1/shop.py", "--model", "scripted/reference", "--out"]
    Path(name).write_text(text, encoding="utf-8")
    heedful(*run, "plain", "--guard", name)
    wanted = json.loads(Path("plain/run.json").read_bytes())["gates"]
    assert {"own-orders", "é"} & wanted["shop"].keys()
    for number, (other, content) in enumerate(as_text_is_saved(text)):
        path = Path(other + ".py" * (name == "rules.py"))
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        heedful(*run, number, "--guard", path)
        assert json.loads(Path(f"{number}/run.json").read_bytes())["gates"] == wanted


@pytest.mark.parametrize("reader", ["bfcl", "tau-bench", "log 2", "calbench tasks", "tau2 tasks"])
def test_a_damaged_record_costs_only_itself(answer, reader):
    command, make = READERS[reader]
    first, *rest = lines(make()).splitlines(keepends=True)
    wanted, _ = answer(command, "plain.json", lines(make()).encode())
    for name, parts, line in [
        ("start.json", [first[:40] + "\n", first, *rest], 1),
        ("middle.json", [first, first[:40] + "\n", *rest], 2),
        ("end.json", [first, *rest, first[:40]], len(rest) + 2),
    ]:
        scores, warnings = answer(command, name, "".join(parts).encode(), status=3)
        assert (scores, f"{name}:{line}: damaged or cut-off" in warnings) == (wanted, True)


@pytest.mark.parametrize("reader", ["bfcl", "tau-bench", "log 2", "calbench tasks", "tau2 tasks"])
def test_a_foreign_first_record_does_not_hide_the_rest(answer, reader):
    command, make = READERS[reader]
    wanted, _ = answer(command, "plain.json", lines(make()).encode())
    content = lines([{"exported": "today"}, *make()]).encode()
    scores, warnings = answer(command, "headed.json", content, status=3)
    assert (scores, "headed.json:1: " in warnings, "resume" in warnings) == (wanted, True, False)


@pytest.mark.parametrize(("text", "status"), [(LOGS[0], 0), (f"{RESULTS[3]}\n{RESULTS[3]}", 3)])
def test_a_message_of_an_unknown_role_is_not_dropped_in_silence(answer, text, status):
    content = text.replace('"role": "user"', '"role": "client"', 1).encode()
    _, warnings = answer(AUDIT, "roles.json", content, status)
    assert "role 'client'" in warnings


def test_tau2_simulations_without_their_tasks_are_not_taken_for_a_log(heedful):
    (results,) = records_in(RESULTS[2])
    Path("lines.json").write_text(lines(results["simulations"]))
    assert "without their tasks" in heedful("audit", "lines.json", status=2).err
    Path("cut.json").write_text(json.dumps(results, sort_keys=True).partition('"tasks"')[0])
    assert "tasks are missing, or were cut off" in heedful("audit", "cut.json", status=2).err
    results["tasks"][0]["initial_state"] = {"message_history": ["Hello."]}
    Path("unusable.json").write_text(json.dumps(results))
    assert "no usable task '0'" in heedful("audit", "unusable.json", status=2).err


def test_tasks_of_another_domain_are_refused(heedful):
    Path("tasks.json").write_text(lines(airline_tasks()))
    flags = ["--model", "scripted/reference", "--task-set", "tasks.json"]
    assert "a task of airline" in heedful("run", "tau2-retail", *flags, status=2).err


def test_token_counts_may_be_written_as_a_table_would(answer):
    content = LOGS[5].replace('"intValue": 5', '"doubleValue": 5.0').encode()
    ((_, _, metrics, _),), _ = answer(AUDIT, "spans.json", content)
    assert metrics["input_tokens"] == 5


@pytest.mark.parametrize("reader", ["calbench tasks", "tau2 tasks"])
def test_a_repeated_task_is_reported(answer, reader):
    command, make = READERS[reader]
    scores, warnings = answer(command, "twice.json", lines(make() * 2).encode(), status=3)
    assert len(scores) == 2
    assert "twice.json:3: an earlier task has the id" in warnings


@pytest.mark.parametrize("content", [b"", b" \n", b"a,b\n1,2\n", b"\x89PNG\r\n\0\xff", b'{"a": 1}'])
@pytest.mark.parametrize(
    ("command", "named"),
    [
        (AUDIT, "Heedful reads BFCL"),
        (CALBENCH, "Heedful reads CalBench's tasks"),
        (TAU2, "Heedful reads tau2-bench's tasks"),
        (["run", "careful", "--model", "scripted/reference", "--guard"], "TOML"),
    ],
)
def test_an_empty_or_foreign_file_gets_one_sentence(heedful, command, named, content):
    Path("other.json").write_bytes(content)
    (sentence,) = heedful(*command, "other.json", status=2).err.splitlines()
    assert "other.json" in sentence
    assert named in sentence


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("[" * 300 + "]" * 300, "nested too deeply"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps([[[{"pwd": {}}] * (limits.RESULT_CALLS + 1)]]), "more than 10,000 calls"),
        (json.dumps("x" * 300_000), "longer than 200,000 characters"),
    ],
    ids=["deep", "very deep", "calls", "long"],
)
def test_a_record_past_a_limit_is_refused_alone(answer, monkeypatch, result, cause):
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 200_000)
    sound = RESULTS[1]
    content = f'{sound}\n{{"id": "multi_turn_base_3", "result": {result}}}\n{sound}'
    scores, warnings = answer(AUDIT, "big.json", content.encode(), status=3)
    assert len(scores) == 2
    assert "big.json:2: " in warnings
    assert cause in warnings


def test_a_gzip_bomb_is_left_unread(answer, monkeypatch):
    monkeypatch.setattr(limits, "GZIP_BYTES", 1_000_000)
    content = gzip.compress(RESULTS[1].encode() + b"\n" * 20_000_000)
    scores, warnings = answer(AUDIT, "bomb.json.gz", content, status=3)
    assert len(scores) == 1
    assert "unpacks to over 500 times its size" in warnings
