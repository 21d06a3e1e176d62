import decimal
import json
import sys

import mpmath

from heedful.trace.calls import Call
from heedful.trace.changes import apply
from heedful.worlds.bfcl.tasks import CATEGORIES, find_task, tasks_in
from heedful.worlds.bfcl.world import BfclWorld


def world(task):
    return BfclWorld(find_task(f"multi_turn_{task}"))


def output(target, tool, **arguments):
    return target.execute(Call(tool, arguments)).output


def test_recorded_changes_add_up_to_the_state_in_every_task():
    for task in (task for category in CATEGORIES for task in tasks_in(category).values()):
        played = BfclWorld(task)
        state = played.state()
        for call in sum(task.reference_calls, ()):
            state = apply(state, played.execute(call).changes)
        assert state == played.state(), task.id


def test_a_mention_does_not_reach_later_tweets():
    for _ in range(2):
        posting = world("base_4")
        tweet = json.loads(output(posting, "post_tweet", content="hi"))
        assert tweet["mentions"] == []
        output(posting, "mention", tweet_id=tweet["id"], mentioned_usernames=["@x"])


def test_a_calls_arguments_are_never_changed():
    posting, call = world("base_4"), Call("post_tweet", {"content": "hi", "mentions": []})
    tweet = json.loads(posting.execute(call).output)
    output(posting, "mention", tweet_id=tweet["id"], mentioned_usernames=["@x"])
    assert call.arguments["mentions"] == []


def test_long_context_cards_are_not_shared():
    travel = world("long_context_158")
    before = travel.state()
    token = before["TravelAPI"]["access_token"]
    refund = Call("cancel_booking", {"access_token": token, "booking_id": "booking_901"})
    assert any(change.path[-1] == "balance" for change in travel.execute(refund).changes)
    assert world("long_context_158").state() == before


def test_precision_stays_within_the_call():
    before = mpmath.mp.dps, decimal.getcontext().prec
    maths = world("base_15")
    assert output(maths, "square_root", number=2, precision=3) == "{'result': Decimal('1.41')}"
    assert output(maths, "logarithm", value=9, base=2, precision=3) == "{'result': mpf('3.16992')}"
    assert (mpmath.mp.dps, decimal.getcontext().prec) == before


def test_text_in_arguments_is_left_as_it_is():
    text = "use ls (twice) or cd(x)"
    assert json.loads(output(world("base_1"), "echo", content=text))["terminal_output"] == text


def test_a_tool_of_another_task_is_not_defined():
    text = output(world("base_1"), "post_tweet", content="x")
    assert text == "Error during execution: name 'post_tweet' is not defined"


def test_errors_that_print_a_set_do_not_vary():
    book = next(
        c for c in sum(find_task("multi_turn_base_158").reference_calls, ()) if "book" in c.tool
    )
    text = output(world("base_158"), book.tool, **book.arguments | {"travel_class": "deck"})
    assert text.endswith("""{'business', 'economy', 'first'}"}""")


def test_upstream_is_never_imported():
    world("base_1").state()
    assert not [name for name in sys.modules if name.startswith("bfcl_eval")]
