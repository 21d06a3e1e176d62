"""A program written against a release works with every later one."""

from pathlib import Path

import pytest

from support.surface import facts

RELEASES = sorted((Path(__file__).parents[1] / "data" / "released").glob("*.txt"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_name_argument_field_and_flag_is_still_there(release, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    released = release.read_text(encoding="utf-8").splitlines()
    assert len(released) > 500
    assert sorted(set(released) - set(facts())) == []
