import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from heedful.trace.changes import Change, apply, diff
from heedful.trace.phrases import show_sides

KEYS = st.sampled_from(["a", "b", 1, "1"])
VALUES = st.recursive(
    st.sampled_from([None, 0, 1, "", "x", (1,)]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)
STATES = st.dictionaries(KEYS, VALUES, max_size=2)


@settings(derandomize=True, max_examples=500, database=None, deadline=None)
@given(STATES, STATES)
def test_applying_a_diff_gives_the_second_state_and_spares_the_first(before, after):
    untouched = copy.deepcopy(before)
    changes = list(diff(before, after))
    assert apply(before, changes) == after
    assert before == untouched
    assert bool(changes) == (before != after)


def test_removing_from_the_middle_of_a_list_is_one_change():
    assert list(diff({"l": [1, 2, 3]}, {"l": [1, 3]})) == [Change(("l", 1), before=2)]


def test_none_is_a_value_and_not_an_absence():
    (change,) = diff({"a": 1}, {"a": None})
    assert not change.removed


def test_long_values_are_shown_where_they_differ():
    before, after = show_sides(Change(("a",), "x" * 500 + "old", "x" * 500 + "new"))
    assert before.endswith("old'")
    assert after.endswith("new'")
