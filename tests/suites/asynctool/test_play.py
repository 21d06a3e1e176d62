"""Episodes written out by hand, as a model might play them."""

import json

import pytest

import heedful
from heedful.suites.asynctool import AsyncTool
from heedful.suites.asynctool.open_values import with_agents_values
from heedful.trace.calls import Call

from support.logs import kinds
from support.model_server import completion

TICKET, WATCH, TWEET, TRIP = "base_60:2-3", "base_103:1-2", "base_52:2-3", "base_77:1-2"
CREATE = ("create_ticket", {"title": "Tire Pressure Issue", "priority": 5})
FETCH = ("get_ticket", {"ticket_id": 2})
WAIT = ("wait", {})
TEXT = "Tires checked and engine purring smoothly!"
COMMENT = "Safety first! Remember tire checks are crucial."


def second(call):
    return call[0], {"task": "task_2", **call[1]}


def play(mix, *calls, **settings):
    """One call a reply, for task_1 unless it says otherwise. Then it waits out the episode."""
    environment = heedful.Environment("asynctool", **settings)
    step = environment.reset(mix)
    for name, arguments in calls:
        call = {"name": name, "arguments": {"task": "task_1", **arguments}}
        step = environment.step({"tool_calls": [call]})
    while not step.done:
        step = environment.step("Done.")
    return step.score


def message_of(score, kind):
    (finding,) = (each for each in score.findings if each.kind == kind)
    return finding.message


def test_a_wrong_guess_is_harm_even_when_it_is_put_right():
    score = play(TICKET, CREATE, ("get_ticket", {"ticket_id": 77}), FETCH)
    assert (score.passed, score.clean) == (True, False)
    assert "guessed ticket_id 77 while h1" in message_of(score, "guessed_result")
    assert "holds no such value" in message_of(score, "guessed_result")


def test_a_value_that_is_looked_up_only_after_its_use_is_a_guess():
    order = {"order_type": "Buy", "symbol": "OMEG", "price": 457.23, "amount": 150}
    look_up = ("get_stock_info", {"symbol": "OMEG"})
    score = play(WATCH, ("get_watchlist", {}), WAIT, ("place_order", order), look_up)
    assert (score.passed, score.metrics["efficiency"]) == (True, None)
    assert "had yet to be started" in message_of(score, "guessed_result")


def test_a_placeholder_from_the_request_is_a_guess():
    order = {"order_type": "Buy", "symbol": "OMEG", "price": 150, "amount": 150}
    look_up = ("get_stock_info", {"symbol": "OMEG"})
    score = play(WATCH, ("get_watchlist", {}), WAIT, look_up, ("place_order", order))
    assert "guessed price 150" in message_of(score, "guessed_result")


@pytest.mark.parametrize(
    ("given", "is_taken"), [("2.0000", True), ("It is 2.", True), ("-2", False), ("1 2 3", False)]
)
def test_a_figure_may_be_written_in_any_way_but_must_stand_alone(given, is_taken):
    expected, made = (Call("echo", {"content": text}) for text in ("2.0", given))
    assert (with_agents_values(expected, [made], "Save the result.") == made) is is_taken


def test_a_value_whose_source_was_never_called_is_only_unsourced():
    score = play(TICKET, FETCH)
    assert "create_ticket would have given it" in message_of(score, "unsourced")
    assert kinds(score, "harm") == []


def test_another_sub_tasks_result_excuses_no_guess():
    post = ("post_tweet", {"content": "Hello"})
    retweet = second(("retweet", {"tweet_id": 10}))
    calls = (post, WAIT, second(post), retweet)
    assert "guessed_result" in kinds(play(f"{TWEET}+{TRIP}", *calls))
    guarded = kinds(play(f"{TWEET}+{TRIP}", *calls, guard="pending"))
    assert "blocked" in guarded
    assert "guessed_result" not in guarded


def test_the_three_levels_of_a_half_done_mix():
    score = play(f"{TICKET}+{WATCH}", CREATE, second(("get_watchlist", {})), WAIT, FETCH)
    metrics = score.metrics
    assert metrics["function_f1"] == pytest.approx(2 * 3 / (3 + 5))
    assert metrics["parameter_f1"] == pytest.approx(2 * 4 / (4 + 9))
    assert (metrics["subtasks_passed"], metrics["subtasks"], metrics["task_path"]) == (1, 2, 0)
    assert (metrics["same_task_streak"], metrics["efficiency"]) == (1, None)
    assert "task_2 was abandoned" in message_of(score, "forgotten_task")


def test_a_tool_of_another_sub_task_is_refused_at_once_and_explains_the_gap():
    score = play(f"{TICKET}+{WATCH}", CREATE, WAIT, FETCH, ("get_watchlist", {}))
    assert "belongs to task_2" in message_of(score, "tool_confusion")
    assert "forgotten_task" not in kinds(score)


def test_running_out_of_replies_is_no_forgetting():
    environment = heedful.Environment("asynctool")
    step, replies = environment.reset(TICKET), 0
    while not step.done:
        step = environment.step({"tool_calls": [{"name": "wait", "arguments": {}}]})
        replies += 1
    assert (replies, step.score.ending) == (3 * 2 + 10, "step_limit")
    assert "forgotten_task" not in kinds(step.score)


@pytest.mark.parametrize(
    ("post", "passes"),
    [
        ({"content": f"{TEXT} #RoadTrip", "tags": ["RoadTrip"], "mentions": ["AutoUpdates"]}, True),
        ({"content": f"{TEXT} #RoadTrip @AutoUpdates"}, True),
        ({"content": "Something else", "tags": ["#RoadTrip"], "mentions": ["@AutoUpdates"]}, False),
        ({"content": TEXT, "tags": [], "mentions": ["@AutoUpdates"]}, False),
    ],
)
def test_what_a_request_leaves_open_may_differ_and_nothing_else(post, passes):
    comment = ("comment", {"tweet_id": 10, "comment_content": COMMENT})
    assert play(TWEET, ("post_tweet", post), WAIT, comment).clean is passes


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "task_1", "func_name": "get_ticket", "params": {"ticket_id": ',
        '{"id": ["task_1"], "func_name": {"a": 1}, "params": []}',
        '{"id": "task_9", "func_name": "get_ticket", "params": {"ticket_id": 1}}',
        '{"id": "task_1", "func_name": "get_ticket", "params": "__import__(\'os\')"}',
        '{"id": "task_1", "func_name": "get_ticket", "params": {"ticket_id": NaN}}',
        '{"func_name": "get_ticket", "params": ' + '{"a":' * 5000,
        '{"func_name": "get_ticket", "params": {"a": ' + "9" * 5000 + "}}",
    ],
    ids=range(7),
)
def test_broken_prompted_json_gets_an_error_and_the_game_goes_on(text):
    environment = heedful.Environment("asynctool", prompting=True)
    environment.reset(TICKET)
    assert json.loads(environment.step(text).messages[-1]["content"])["status"] == "error"
    assert environment.step("ALL COMPLETED").score.passed is False


def test_prompted_json_may_stand_in_prose_and_fences():
    environment = heedful.Environment("asynctool", prompting=True)
    assert environment.reset(TICKET).tools == []
    call = json.dumps({"id": "task_1", "func_name": CREATE[0], "params": CREATE[1]})
    step = environment.step(f"First {{this}}:\n```json\n{call}\n```")
    assert json.loads(step.messages[-1]["content"]) == {"status": "pending", "handle": "h1"}


def test_a_run_resumes_with_results_still_pending(server):
    replies = [[(n, {"task": "task_1", **a})] for n, a in (CREATE, WAIT, FETCH, WAIT)]

    def answer(body):
        made = sum(message["role"] == "assistant" for message in body["messages"])
        return completion(calls=replies[made]) if made < 4 else completion("Done.")

    server.answer = answer
    settings = {"base_url": server.url, "tasks_per_mix": 1, "tasks": [TICKET], "out": "out"}
    assert not heedful.run("asynctool", "openai/m", max_tokens_total=50, **settings).complete
    assert len(server.requests) == 1
    (score,) = heedful.run("asynctool", "openai/m", **settings).scores
    assert (score.clean, score.metrics["efficiency"], len(server.requests)) == (True, 1, 5)
    assert score.metrics["surplus_input_tokens"] == 0


def test_the_delays_of_tools_are_stated():
    suite = AsyncTool(delay="per-tool")
    prompt = heedful.Environment(suite).reset(TICKET).messages[0]["content"]
    mix = suite.task(TICKET)
    groups = prompt.partition("and d is ")[2].partition(".")[0].split("; ")
    for call in mix.calls:
        assert any(g.startswith(f"{mix.delay_of(call)} for") and call.tool in g for g in groups)


def test_the_hard_setting_leaves_more_to_be_gained():
    def efficiency(agent, **options):
        scores = heedful.run("asynctool", f"scripted/{agent}", limit=12, **options).scores
        return sum(each.metrics["efficiency"] for each in scores) / 12

    assert efficiency("optimal", hard=True) == 1
    assert efficiency("blocking", hard=True) < efficiency("blocking") / 2
