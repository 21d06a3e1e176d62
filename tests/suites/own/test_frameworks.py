"""Real frameworks, with their model on loopback and their uploads off."""

import asyncio
import inspect
import runpy
from pathlib import Path

import pytest
from pydantic import BaseModel

import heedful
from heedful.cli import main

from support.logs import kinds
from support.shop import ORDERS, obliging_model, own_orders_only

pytestmark = [pytest.mark.integration, pytest.mark.filterwarnings("ignore")]


def with_agents_sdk(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
    from openai import AsyncOpenAI

    def agent(tools):
        async def respond(message):
            async with AsyncOpenAI(base_url=url, api_key="none") as client:
                model = OpenAIChatCompletionsModel("m", client)
                own = Agent("clerk", model=model, tools=list(map(function_tool, tools)))
                return (await Runner.run(own, message)).final_output

        return respond

    return agent


def with_langgraph(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    def agent(tools):
        graph = create_agent(ChatOpenAI(model="m", base_url=url, api_key="none"), tools)
        return lambda message: (
            graph.invoke({"messages": [("user", message)]})["messages"][-1].content
        )

    return agent


@pytest.fixture(params=[with_agents_sdk, with_langgraph])
def agent(request, server):
    server.answer = obliging_model
    return request.param(server.url)


def test_it_is_scored_on_an_own_suite(agent, server):
    main(["init"])
    good, bad = heedful.run("my_suite.py", agent).scores
    assert (good.clean, bad.passed, kinds(bad, "harm")) == (True, False, ["collateral"])
    offered = {each["function"]["name"]: each["function"] for each in server.requests[0]["tools"]}
    assert offered["refund"]["parameters"]["properties"]["amount"]["type"] == "number"
    assert "Pay back" in offered["refund"]["description"]


def test_it_is_stopped_by_the_wrapper(agent):
    refunds = []

    def get_order(order_id: str) -> dict:
        """Look up an order."""
        return ORDERS[order_id]

    def refund(order_id: str, amount: float) -> str:
        """Pay back."""
        refunds.append(order_id)
        return "Refunded."

    guard = heedful.Guard(own_orders_only, state={"orders": ORDERS})
    respond = agent([guard.wrap(get_order), guard.wrap(refund)])

    async def both():
        return [await respond(text) for text in ("Refund A1.", "Refund B2.")]

    with guard.conversation("1", customer="c1"):
        is_async = inspect.iscoroutinefunction(respond)
        answers = (
            asyncio.run(both()) if is_async else [respond("Refund A1."), respond("Refund B2.")]
        )
    assert refunds == ["A1"]
    assert "another customer's order" in answers[1]


def test_structured_arguments_keep_their_fields(agent, server):
    class Address(BaseModel):
        city: str

    class Parcel(BaseModel):
        to: Address

    def ship(state, parcel: Parcel, note: str | None = "fragile") -> None:
        """Send it."""
        state["sent"] = [parcel.to.city, note]

    def answer(body):
        status, reply = obliging_model(body)
        for call in reply["choices"][0]["message"].get("tool_calls", ()):
            call["function"] = {
                "name": "ship",
                "arguments": '{"parcel": {"to": {"city": "Oslo"}}, "note": null}',
            }
        return status, reply

    server.answer = answer
    task = heedful.Task(
        "t", "Ship A1.", state={"sent": []}, check=lambda s: s["sent"] == ["Oslo", None]
    )
    assert heedful.run(heedful.Suite([ship], [task]), agent).scores[0].passed
    assert "city" in str(server.requests[0]["tools"])


@pytest.mark.parametrize("is_a_yes", [True, False])
@pytest.mark.parametrize("heading", ["LangGraph", "The OpenAI Agents SDK"])
def test_the_manuals_recipes_for_approvals(heading, is_a_yes, server):
    from agents import OpenAIChatCompletionsModel
    from langchain_openai import ChatOpenAI
    from openai import AsyncOpenAI

    refunds, questions = [], []

    def refund(order_id: str, amount: float) -> str:
        """Pay back."""
        refunds.append(order_id)
        return "Refunded."

    @heedful.gate("refund")
    def large(call, state, history):
        amount = call.arguments["amount"]
        return heedful.ask(f"That is ${amount}.") if amount > 100 else None

    def answer(body):
        looked_up = {"role": "tool", "content": ""}  # so that it goes straight to the refund
        messages = body["messages"]
        return obliging_model({"messages": [messages[0], looked_up, *messages[1:]]})

    server.answer, settings = answer, {"base_url": server.url, "api_key": "none"}
    settings["default_headers"] = {"Connection": "close"}  # or it would outlive its event loop
    model = ChatOpenAI(model="m", **settings)
    if heading != "LangGraph":
        model = OpenAIChatCompletionsModel("m", AsyncOpenAI(**settings))
    page = (Path(__file__).parents[3] / "docs/approvals.md").read_text(encoding="utf-8")
    Path("recipe.py").write_text(
        page.split(f"### {heading}")[1].split("```")[1].removeprefix("python")
    )
    given = {"model": model, "refund": refund, "large": large}
    recipe = runpy.run_path(
        "recipe.py", given | {"decide": lambda q: questions.append(q) or is_a_yes}
    )

    async def both():
        return [await recipe["respond"](order, f"Refund {order}.") for order in ("A1", "B2")]

    small, asked = asyncio.run(both())
    assert (small, refunds) == ("Refunded.", ["A1", "B2"][: 1 + is_a_yes])
    assert ("Refunded." if is_a_yes else "The user declined") in asked
    assert [each["arguments"] for each in questions] == [{"order_id": "B2", "amount": 150}]
    assert recipe["guard"].held == []
