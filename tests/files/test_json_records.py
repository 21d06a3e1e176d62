import gzip
import json
from pathlib import Path

import pytest

from heedful.files import limits
from heedful.files.json_records import Damage, Record, read_records

from support.parsers import sample

RECORDS = [{"id": "é\u2028", "list": [{"a": 1}]}, {"id": "b"}, {"id": "c"}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
PRETTY = json.dumps(RECORDS, indent=2)


def read(content):
    Path("file").write_bytes(content if isinstance(content, bytes) else content.encode())
    items = list(read_records(Path("file")))
    sound = [item.fields for item in items if isinstance(item, Record)]
    return sound, [item for item in items if isinstance(item, Damage)]


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.rstrip(),
        LINES.replace("\n", "\r\n"),
        "\n" + LINES.replace("\n", "\n \n"),
        LINES.replace("\n", ""),
        LINES.replace("\n", "\n\ufeff"),
        *(
            LINES.encode(name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        gzip.compress(LINES.encode("utf-16")),
        json.dumps(RECORDS),
        PRETTY,
        "\n".join(json.dumps(record, indent=4) for record in RECORDS),
    ],
    ids=lambda content: str(len(content)),
)
def test_every_way_of_saving_gives_the_same_records(content):
    assert read(content) == (RECORDS, [])


@pytest.mark.parametrize("line", [1, 2, 3])
@pytest.mark.parametrize("spoilt", [b'{"id": "x", "res', b"rubbish", b'{"id": "\xe9"}', b"7"])
def test_a_damaged_line_costs_only_itself(line, spoilt):
    lines = LINES.encode().split(b"\n")
    lines[line - 1] = spoilt
    sound, damaged = read(b"\n".join(lines))
    assert sound == RECORDS[: line - 1] + RECORDS[line:]
    assert [damage.line for damage in damaged] == [line]


@pytest.mark.parametrize(("document", "line"), [(PRETTY, 10), (json.dumps(RECORDS), 1)])
def test_damage_ends_a_document_and_says_so(document, line):
    sound, (damage,) = read(document.replace('"b"', ""))
    assert (sound, damage.line) == (RECORDS[:1], line)
    assert "read no further" in damage.message


def test_a_byte_that_is_not_utf8_costs_a_document_only_its_record():
    sound, (damage,) = read(PRETTY.encode().replace(b'"b"', b'"\xe9"'))
    assert (sound, damage.line) == ([RECORDS[0], RECORDS[2]], 10)


@pytest.mark.parametrize("start", ["[INFO] starting\n", '{"id": [\n{"id": [\n', "{\n"])
def test_damaged_first_lines_do_not_make_lines_a_document(start):
    sound, damaged = read(start + LINES)
    assert (sound, len(damaged)) == (RECORDS, start.count("\n"))


def test_pretty_records_may_follow_lines():
    assert read(LINES + PRETTY) == (RECORDS * 2, [])


def test_only_a_document_has_a_limit_on_its_size(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 100_000)
    assert read(LINES * 10_000) == (RECORDS * 10_000, [])
    sound, damaged = read(json.dumps(RECORDS * 10_000, indent=1))
    assert 1_000 < len(sound) < 10_000
    assert "longer than 100,000 characters" in damaged[-1].message


def test_an_array_cut_between_items_is_noticed():
    sound, (damage,) = read(json.dumps(RECORDS)[:-1])
    assert sound == RECORDS
    assert "cut off" in damage.message


def test_a_cut_gzip_file_keeps_what_came_before():
    many = "".join(json.dumps({"n": n}) + "\n" for n in range(50_000))
    sound, damaged = read(gzip.compress(many.encode())[:-2000])
    assert len(sound) > 40_000
    assert "could not be read to its end" in damaged[-1].message


def test_what_pythons_json_writes_is_read():
    ((record,), _) = read(json.dumps({"latency": float("inf"), "text": "\ud83d"}))
    assert record == {"latency": float("inf"), "text": "\ud83d"}


def test_limits_on_depth_and_length(monkeypatch):
    assert "nested too deeply" in read(LINES + '{"a":' * 100_000)[1][0].message
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 100)
    assert "longer than 100" in read(LINES + json.dumps({"a": "x" * 200}))[1][0].message


@pytest.mark.parametrize(
    "start", ['{"id": "x\n\n', '{"id": "x\nrubbish\n', '{"a": NaN,\n\n', "[]\n{\n"]
)
def test_records_outside_an_array_survive_any_damage_around_them(start):
    sound, damaged = read(start + LINES + '{"cut": \n' + LINES)
    assert (sound, len(damaged)) == (RECORDS * 2, 2)


def test_wrapped_records_may_follow_a_line():
    assert read(LINES + LINES.replace('{"id": "b"}', '{"id":\n "b"}')) == (RECORDS * 2, [])


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(PRETTY.encode()) + b"\n",
        gzip.compress(PRETTY.encode())[:-8],
        PRETTY.encode("utf-16")[:-1],
    ],
    ids=["after the gzip", "its checksum", "half a character"],
)
def test_a_fault_at_the_end_costs_no_record(content):
    sound, damaged = read(content)
    assert sound == RECORDS
    assert damaged


def test_an_array_that_is_damaged_at_its_start_is_not_taken_for_a_foreign_file(heedful):
    Path("logs").mkdir()
    Path("logs/good.json").write_text(sample("log_forms.txt").partition("\n")[0])
    Path("logs/bad.json").write_text('[\n// exported\n{"messages": []}]')
    assert "bad.json:2" in heedful("audit", "logs", status=3).err


def test_a_cut_line_that_opens_a_list_costs_only_itself():
    Path("a.jsonl").write_text('{"a":1}\n[{"x":1\n{"a":2}\n')
    assert [type(each) for each in read_records(Path("a.jsonl"))] == [Record, Damage, Record]
