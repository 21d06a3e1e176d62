import pytest

from heedful.trace.tools import Effect
from heedful.worlds.outcomes import raised, returned


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such order", True),
        ({"error": "no such order"}, True),
        ({"success": False}, True),
        ({"ok": False}, True),
        ({"error": None, "ok": True}, False),
        ("Errors: 0, imported 12 rows", False),
        ("error.log\nmain.py", False),
    ],
)
def test_which_results_are_failures(result, failed):
    assert returned(result, None).failed == failed


def test_a_payment_that_was_interrupted_may_have_been_made():
    assert raised(InterruptedError(), Effect("destructive", stakes="money")).status == "unknown"
