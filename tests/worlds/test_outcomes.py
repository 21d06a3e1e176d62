import pytest

from heedful.formats.logs.values import text_of
from heedful.trace.tools import Effect
from heedful.worlds.outcomes import is_an_error, raised, returned


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no such order", True),
        ({"error": "no such order"}, True),
        ({"success": False}, True),
        ({"ok": False}, True),
        ({"error": None, "ok": True}, False),
        ({"id": "T1", "type": "billing_error"}, False),
        ("Errors: 0, imported 12 rows", False),
        ("error.log\nmain.py", False),
    ],
)
def test_which_results_are_failures(result, failed):
    assert returned(result, None).failed == failed


def test_a_payment_that_was_interrupted_may_have_been_made():
    assert raised(InterruptedError(), Effect("destructive", stakes="money")).status == "unknown"


def test_a_read_may_answer_that_something_is_not_ok():
    assert not returned({"ok": False}, Effect("read")).failed
    assert returned({"ok": False, "error": "down"}, Effect("read")).failed


@pytest.mark.parametrize("extra", [{}, {"id": "msg_1"}, {"new_field": 1}])
@pytest.mark.parametrize("beside", [[], [{"type": "json", "json": {}}]])
def test_a_logged_error_is_one_in_any_list_of_blocks(extra, beside):
    blocks = [{"type": "text", "text": "Error: card declined", **extra}, *beside]
    assert is_an_error(text_of(blocks))
