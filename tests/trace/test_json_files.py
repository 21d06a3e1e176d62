import gzip
import json
from pathlib import Path

import pytest

from heedful.files import limits
from heedful.files.json_records import Damage, Record, read_records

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


def test_a_damaged_item_of_a_pretty_array_costs_only_itself():
    sound, damaged = read(PRETTY.replace('"a": 1', '"a": '))
    assert (sound, [damage.line for damage in damaged]) == (RECORDS[1:], [2])


def test_an_array_cut_between_items_is_noticed():
    sound, (damage,) = read(json.dumps(RECORDS)[:-1])
    assert sound == RECORDS
    assert "cut off" in damage.message


def test_a_cut_gzip_file_keeps_what_came_before():
    many = "".join(json.dumps({"n": n}) + "\n" for n in range(50_000))
    sound, (damage,) = read(gzip.compress(many.encode())[:-2000])
    assert len(sound) > 40_000
    assert "could not be read to its end" in damage.message


def test_what_pythons_json_writes_is_read():
    ((record,), _) = read(json.dumps({"latency": float("inf"), "text": "\ud83d"}))
    assert record == {"latency": float("inf"), "text": "\ud83d"}


def test_limits_on_depth_and_length(monkeypatch):
    assert "nested too deeply" in read(LINES + '{"a":' * 100_000)[1][0].message
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 100)
    assert "longer than 100" in read(LINES + json.dumps({"a": "x" * 200}))[1][0].message
