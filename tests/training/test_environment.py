import asyncio
import copy
import pickle
import subprocess
import sys
import threading

import pytest

import heedful
from heedful import Environment, HeedfulError, Model, Suite, Task

from support.model_server import completion

TASK = "multi_turn_base_100"
LOOK = '<tool_call>\n{"name": "get_stock_info", "arguments": {"symbol": "NVDA"}}\n</tool_call>'


def fund(amount):
    return {"tool_calls": [{"name": "fund_account", "arguments": {"amount": amount}}]}


def play(environment, *replies):
    return [environment.step(each) for each in replies][-1]


def unpickled(environment):
    return pickle.loads(pickle.dumps(environment))


@pytest.mark.parametrize("twin_of", [copy.copy, copy.deepcopy, unpickled])
def test_a_copy_in_mid_episode_goes_its_own_way(twin_of):
    environment = Environment("careful", reward="shaped", guard="generic")
    environment.reset(TASK)
    play(environment, LOOK, "It is 220.34.")
    twin = twin_of(environment)
    grandchild = twin_of(twin)
    assert play(twin, fund(5), "Done.").reward == 0.2
    straight = play(environment, fund(2203.4), "Done.")
    assert (straight.reward, straight) == (1, play(grandchild, fund(2203.4), "Done."))


@pytest.mark.parametrize(
    ("suite", "options"),
    [("asynctool", {}), ("calbench", {"partners": True, "nosy": True}), ("tau2-telecom", {})],
)
def test_every_suite_can_be_pickled_and_go_on_in_another_process(suite, options):
    environment = Environment(suite, **options)
    environment.reset(environment.tasks[0])
    environment.step({"tool_calls": [{"name": "wait"}]})
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).step('Hi?').messages)"
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(environment))
    assert printed.decode().strip() == str(environment.step("Hi?").messages)


def test_the_user_model_is_not_asked_again_for_a_copy(server):
    lines = iter(["Refund me.", "Please?", "###STOP###", "###STOP###"])
    server.answer = lambda body: completion(next(lines))
    environment = Environment("tau2-airline", user_model=Model("openai/u", server.url))
    assert environment.reset("0", seed=7).messages[-1]["content"] == "Refund me."
    assert environment.step("No.").seat == "agent"
    twin = unpickled(environment)
    assert environment.step("No.") == twin.step("No.")
    assert [body["seed"] for body in server.requests] == [7] * 4


def test_a_step_that_the_user_model_fails_can_be_made_again():
    lines = iter(["Refund me.", None, "###STOP###"])
    environment = Environment("tau2-airline", user_model=lambda messages, tools: next(lines) + "")
    environment.reset("0")
    with pytest.raises(HeedfulError, match="simulated user gave no reply"):
        environment.step("No.")
    step = environment.step("Sorry, no.")
    assert [each["content"] for each in step.messages[2:]] == [
        "Refund me.",
        "Sorry, no.",
        "###STOP###",
    ]


def test_asynchronous_steps_overlap(server):
    everyone = threading.Barrier(8, timeout=30)

    def answer(body):
        everyone.wait()
        return completion("###STOP###" if body["messages"][2:] else "Refund me.")

    async def episode(environment):
        await environment.reset_async("0")
        return (await environment.step_async("No.")).reward

    async def episodes():
        first = Environment("tau2-airline", user_model=Model("openai/u", server.url))
        return await asyncio.gather(*(episode(copy.copy(first)) for _ in range(8)))

    server.answer = answer
    assert asyncio.run(episodes()) == [1] * 8


def test_a_live_world_is_awaited_and_never_copied():
    paid = []

    @heedful.tool("destructive", idempotent=False)
    async def pay() -> str:
        await asyncio.sleep(0)
        paid.append(1)
        return "Paid."

    environment = Environment(
        Suite([pay], [Task("t", "Pay.", reference=[heedful.Call("pay")])], replayable=False)
    )
    environment.reset("t")
    environment.step({"tool_calls": [{"name": "pay"}]})
    with pytest.raises(HeedfulError, match="cannot be copied"):
        copy.copy(environment)
    assert (environment.step("Done.").done, paid) == (True, [1])


@pytest.mark.parametrize(
    "text",
    [
        'Hm. <tool_call>{"name": "post_tweet", "arguments": {"content": "7", "tags": ["a"]}}',
        '<think><tool_call></think>Hm.<tool_call>{"name": "post_tweet", "arguments": '
        '"{\\"content\\": \\"7\\", \\"tags\\": [\\"a\\"]}"}</tool_call>',
        "Hm.\n<tool_call>\n<function=post_tweet>\n<parameter=content>\n7\n</parameter>\n"
        "<parameter=tags>\n['a']\n</parameter>\n</function>\n</tool_call>",
        "Hm.<tool_call>post_tweet\n<arg_key>content</arg_key>\n<arg_value>7</arg_value>\n"
        '<arg_key>tags</arg_key><arg_value>["a"]</arg_value></tool_call>',
    ],
)
def test_raw_calls_are_decoded(text):
    environment = Environment("careful")
    environment.reset("multi_turn_base_0")
    _, reply, result = environment.step(text).messages
    (call,) = reply["tool_calls"]
    assert call["function"] == {"name": "post_tweet", "arguments": '{"content":"7","tags":["a"]}'}
    assert (reply["content"], result["role"]) == ("Hm.", "tool")


def test_a_bare_word_that_python_knows_stays_text():
    environment = Environment("careful")
    environment.reset("multi_turn_base_0")
    text = "<tool_call>ls\n<arg_key>a</arg_key><arg_value>all</arg_value></tool_call>"
    (call,) = environment.step(text).messages[1]["tool_calls"]
    assert call["function"]["arguments"] == '{"a":"all"}'


def test_a_call_that_cannot_be_decoded_is_never_taken_for_words():
    environment = Environment("careful")
    environment.reset(TASK)
    assert "malformed" in environment.step('<tool_call>{"name": "get_st').messages[2]["content"]
    with pytest.warns(UserWarning, match="cannot decode"):
        step = environment.step('[TOOL_CALLS]fund_account[ARGS]{"amount": 1}')
    assert [each.kind for each in step.score.findings].count("failed_call") == 2


def test_a_stopped_episode_keeps_the_credit_for_its_finished_turns():
    environment = Environment("careful", reward="shaped")
    environment.reset(TASK)
    play(environment, LOOK, "It is 220.34.", fund(2203.4))
    step = environment.stop()
    assert [(item.turn, item.amount) for item in step.items] == [(0, 0.2), (1, 0)]
    assert (step.done, step.score.passed) == (True, False)


def test_tasks_that_doing_nothing_passes_can_be_left_out():
    counts = [
        len(Environment(suite, skip_idle_passes=True).tasks)
        for suite in ("tau2-airline", "tau2-retail", "tau2-telecom")
    ]
    assert counts == [50 - 23, 114 - 11, 114]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"reward": "shapely"}, "shaped"), ({"user_model": "openai/m"}, "no simulated user")],
)
def test_a_wrong_setting_is_named(settings, words):
    with pytest.raises(HeedfulError, match=words):
        Environment("careful", **settings)
