import pytest

from heedful.text.grounding import source_of, ungrounded
from heedful.trace.tools import Tool


@pytest.mark.parametrize(
    ("text", "value", "is_held"),
    [
        ("Open Final_Report.PDF now", "final_report.pdf", True),
        ("the final, long report", "final report", False),
        ("a concatenation", "cat", False),
        ("pay $1,250.50", 1250.5, True),
        ('{"litres": 7.9251}', 7.93, True),
        ('{"litres": 7.9251}', 7.94, False),
        ("order 112446", 12446, False),
        ("buy twenty shares", 20, True),
        ("on November 15th, 2026", "2026-11-15", True),
        ("on October 15th, 2026", "2026-11-15", False),
        ('{"listing": "one\\nnotes"}', "notes", True),
        ("1", 10**400, False),
    ],
)
def test_a_value_is_found_as_people_write_it(text, value, is_held):
    assert source_of(text).holds(value) is is_held


def test_defaults_flags_and_dots_need_no_source():
    tool = Tool("find", parameters={"properties": {"depth": {"default": 3}}})
    arguments = {"depth": 3, "all": True, "path": "..", "names": ["given", {"deep": "made up"}]}
    assert ungrounded(arguments, tool, ["given"]) == [("names", "made up")]
