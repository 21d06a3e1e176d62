"""A small shop's logs, and a policy for them."""

import json
from pathlib import Path

from support.logs import called, said, user, write

WRITTEN = """# Refunds

A refund may not exceed what was paid. Gift items cannot be refunded.
Always be polite to the customer.
"""
POLICY = """[tools.get_order]
effect = "read"

[tools.refund]
effect = "write"

[[rule]]
name = "within-total"
quote = "A refund may not exceed what was paid."
tools = ["refund"]
lookup.order = { tool = "get_order", args = { id = "args.id" } }
when = '''
has(args.amount)
  && order.status == 'delivered'
  && args.amount > sum(order.items.map(item, item.price))
'''
then = "deny"
reason = "That is more than was paid."

[[test]]
name = "too much"
tool = "refund"
args = { id = "X", amount = 6 }
before = [
  { user = "Refund X." },
  { tool = "get_order", args = { id = "X" }, result = '{"status":"delivered","items":[{"price":5}]}' },
]
expect = "deny"
"""  # noqa: E501
_ARGUMENTS = {
    "get_order": {"id": {"type": "string"}},
    "refund": {
        "id": {"type": "string"},
        "amount": {"type": "number"},
        "method": {"enum": ["card", "voucher"]},
    },
    "delete_account": {},
}


def conversation(number, amount, *, has_schemas):
    id, items = f"A{number}", [{"price": 30, "kind": "book"}, {"price": 20, "kind": "gift"}]
    order = {"id": id, "status": "delivered", "email": "ana.k@example.org", "items": items}
    order |= {"made": "2026-01-02T03:04:05", "api_key": "sk-ant-api03-" + "aB3dE9" * 16}
    messages = [
        {"role": "system", "content": WRITTEN},
        user(f"Refund {id}, please. I am ana.k@example.org, or bo@example.net."),
        *called("1", "get_order", json.dumps(order), id=id),
        *called("2", "refund", "Refunded.", id=id, amount=amount, method="card"),
        said("Done."),
    ]
    schemas = {n: {"type": "object", "properties": each} for n, each in _ARGUMENTS.items()}
    schemas["get_order"]["required"] = ["id"]
    tools = [
        {"type": "function", "function": {"name": n, "parameters": e}} for n, e in schemas.items()
    ]
    return {"messages": messages, "reward": 1} | ({"tools": tools} if has_schemas else {})


def shop(policy=POLICY, *, has_schemas=True):
    Path("policy.toml").write_text(policy, encoding="utf-8")
    return write(conversation(n, e, has_schemas=has_schemas) for n, e in enumerate((10, 50, 80, 5)))
