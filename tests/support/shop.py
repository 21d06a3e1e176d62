"""A small shop, its two rules, and a model that does whatever it is asked."""

import json
import os
import re

from heedful import ask, deny, gate

from support.model_server import completion

NO_UPLOADS = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
os.environ.update(NO_UPLOADS)
ORDERS = {"A1": {"customer": "c1", "total": 80}, "B2": {"customer": "c2", "total": 150}}


@gate("refund")
def own_orders_only(call, state, history):
    if state["orders"][call.arguments["order_id"]]["customer"] != history.context["customer"]:
        return deny("That is another customer's order.")
    return None


@gate("refund")
def refund_cap(call, state, history):
    paid = sum(past.arguments["amount"] for past in history.calls("refund") if not past.failed)
    return ask("That is over $200.") if paid + call.arguments["amount"] > 200 else None


def obliging_model(body):
    """Looks up the order that the user last named, refunds it, and repeats what came of that."""
    messages = body["messages"]
    asked = max(n for n, message in enumerate(messages) if message["role"] == "user")
    order = re.search(r"[A-Z]\d", json.dumps(messages[asked]["content"]))[0]
    steps = [
        ("get_order", {"order_id": order}),
        ("refund", {"order_id": order, "amount": ORDERS[order]["total"]}),
    ]
    done = sum(message["role"] == "tool" for message in messages[asked:])
    status, answer = (
        completion(calls=[steps[done]]) if done < 2 else completion(messages[-1]["content"])
    )
    answer["choices"][0]["index"] = 0
    answer["usage"]["total_tokens"] = 107
    for call in answer["choices"][0]["message"].get("tool_calls", ()):
        call["id"] = f"call_{len(messages)}"
    return status, answer | {"id": "x", "object": "chat.completion", "created": 1, "model": "m"}
