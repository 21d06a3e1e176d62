"""Random calls, answers and restarts: each way into the guard decides as a simple model does."""

import random
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pytest

import heedful
from heedful.recordings.places import default_folder

from support.postgres import stored
from support.proxies import HEEDFUL, SUPPORT, RawClient
from support.service import Service

pytestmark = pytest.mark.integration

POLICY = '''
gates = ["no_duplicate_write", "limits.py"]
unknown_tools = "ask"
tools.pay = { effect = "destructive", idempotent = false, lock = ["order"] }
tools.look = { effect = "read" }

[[rule]]
name = "frozen"
tools = ["pa*"]
when = "args.order in [1] || (args.rush && args.order == 2)"
then = "deny"
reason = "Frozen."

[[rule]]
name = "cap"
tools = ["pay"]
when = """sum(history
    .filter(c, c.tool == tool && !c.failed && c.args.card == args.card)
    .map(c, c.args.amount)) + args.amount > 19.99"""
then = "ask"
reason = "Over the cap."
'''
LIMITS = 'import heedful\nlooks = heedful.call_limits("look", identical=2)'
CARDS = ["4111-7777-0001", "4111-7777-0002", "5500-7777-0003"]
WORDS = {
    "frozen": "Frozen.",
    "repeat": "This very call",
    "declined": "The user declined",
    "held": "It needs the user's consent",
    "ran": "",
}


class Model:
    """One conversation. A call is a tuple of its tool and its values."""

    def __init__(self):
        self.made, self.answers = [], {}

    def decide(self, call, fate):
        asks = call[0] == "new"
        if call[0] == "look" and self.made.count(call) >= 2:
            return "repeat"
        if call[0] == "pay":
            _, order, card, amount, rush = call
            if order == 1 or (rush and order == 2):
                return "frozen"
            asks = sum(c[3] for c in self.made if c[:3:2] == ("pay", card)) + amount > Decimal(
                "19.99"
            )
        if call[0] != "look" and call in self.made:
            return "repeat"
        if self.answers.get(call) is False:
            return "declined"
        if asks and not self.answers.setdefault(call, None):
            return "held"
        self.answers.pop(call, None)
        if fate != "declined":
            self.made.append(call)
        return "ran"


class Wrapper:
    def __init__(self, record, conversation):
        self.guard, self._conversation = heedful.Guard("policy.toml", record=record), conversation

        def pay(order: int, card: str, amount: float, rush: bool = False):
            if self._fate == "timeout":
                raise TimeoutError
            return "Error: declined" if self._fate == "declined" else f"Charged {card}."

        tools = {"pay": pay, "look": lambda card: "Seen.", "new": lambda: "Done."}
        self._tools = {name: self.guard.wrap(each, name=name) for name, each in tools.items()}

    def call(self, name, arguments, fate):
        self._fate = fate
        with self.guard.conversation(self._conversation):
            try:
                return self._tools[name](**arguments)
            except TimeoutError:
                return "Timed out."

    def end(self):
        pass


class Proxy(RawClient):
    def __init__(self, record, conversation):
        flags = ["--conversation", conversation, *(["--record", record] if record else [])]
        server = [sys.executable, SUPPORT / "bank_server.py"]
        super().__init__([*HEEDFUL, "proxy", "--guard", "policy.toml", *flags, "--", *server])
        self.guard = heedful.Guard(record=record or default_folder())

    def end(self):
        self.process.kill()
        self.__exit__(None, None, None)


class Server(Service):
    def __init__(self, record, conversation):
        super().__init__(*(["--record", record] if record else []), policy=None)
        self.guard, self._conversation = (
            heedful.Guard(record=record or default_folder()),
            conversation,
        )
        kinds = {"order": "integer", "card": "string", "amount": "number", "rush": "boolean"}
        fields = {name: {"type": kind} for name, kind in kinds.items()}
        fields["rush"]["default"] = False
        self.post(
            "tools", conversation, tools=[{"name": "pay", "parameters": {"properties": fields}}]
        )

    def call(self, name, arguments, fate):
        answer = self.before(id := uuid4().hex, name, self._conversation, **arguments)
        if answer["decision"] == "allow" and fate != "timeout":
            result = (
                "Error: declined" if fate == "declined" else f"Charged {arguments.get('card')}."
            )
            assert self.post("after", self._conversation, id=id, result=result).status == 200
        return answer["reason"]

    end = Service.kill


def drawn(chance):
    """A call, and one of the ways to spell it."""
    card = chance.choice(CARDS)
    if (name := chance.choices(["pay", "look", "new"], [12, 3, 1])[0]) != "pay":
        return ((name, card), {"card": card}) if name == "look" else ((name,), {})
    order, rush = chance.randint(1, 3), chance.random() < 0.2
    amount = Decimal(chance.choice(["10", "9.99", "0.01"]))
    arguments = {
        "order": chance.choice([int, float, str])(order),
        "card": card,
        "amount": chance.choice([float, str, int if amount == 10 else float])(amount),
    }
    if rush or chance.random() < 0.5:
        arguments["rush"] = chance.choice([bool, str, int])(rush)
    spelt = dict(chance.sample(sorted(arguments.items()), len(arguments)))
    return (name, order, card, amount, rush), spelt


def as_in_the_model(call):
    if call.tool != "pay":
        return (call.tool, *call.arguments.values())
    order, card, amount = map(call.arguments.get, ("order", "card", "amount"))
    rush = call.arguments.get("rush", False)  # an empty default is not stored
    return (call.tool, order, card, Decimal(str(amount)), rush)


def answer_one(guard, conversation, model, chance):
    found = [each for each in (*guard.held, *guard.answered) if each.conversation == conversation]
    assert len(found) == len(model.answers)
    assert {as_in_the_model(e.call): e.answer and e.answer.approved for e in found} == model.answers
    if found:
        held = chance.choice(sorted(found, key=lambda each: as_in_the_model(each.call)))
        answer = None if held.answer else chance.random() < 0.7
        {None: guard.withdraw, True: guard.approve, False: guard.decline}[answer](held.id)
        model.answers[as_in_the_model(held.call)] = answer


@pytest.mark.parametrize("is_masked", [False, True], ids=["plain", "masked"])
@pytest.mark.parametrize("store", ["unrecorded", "folder", "postgresql"])
@pytest.mark.parametrize("kind", [Wrapper, Proxy, Server])
def test_the_decisions_never_differ(kind, store, is_masked, request):
    record = {"unrecorded": None, "folder": "calls"}.get(store)
    if store == "postgresql":
        record = request.getfixturevalue("postgres").new_database()
    Path("policy.toml").write_text(f"mask = {['card', 'amount'] if is_masked else []}" + POLICY)
    Path("limits.py").write_text(LIMITS)
    is_forgetful, seen = kind is Wrapper and record is None, Counter()
    for seed in range(4 if kind is Wrapper else 2):
        chance, model = random.Random(f"{seed} {kind.__name__} {store} {is_masked}"), Model()
        hosts = [kind(record, str(seed)) for _ in range(1 if is_forgetful else 2)]
        try:
            for step in range(300):
                place, roll = chance.randrange(len(hosts)), chance.random()
                if roll < 0.012 or step == 200:
                    hosts[place].end()
                    hosts[place] = kind(record, str(seed))
                    model = Model() if is_forgetful else model
                elif roll < 0.2:
                    answer_one(hosts[place].guard, str(seed), model, chance)
                else:
                    call, arguments = drawn(chance)
                    fates = ["worked", "declined", "timeout"] if call[0] == "pay" else ["worked"]
                    text = hosts[place].call(
                        call[0], arguments, fate=(fate := chance.choice(fates))
                    )
                    wanted = model.decide(call, fate)
                    is_as_wanted = WORDS[wanted] in text and ("blocked" in text) == (
                        wanted != "ran"
                    )
                    assert is_as_wanted, (seed, step, call, wanted, text)
                    seen[wanted] += 1
                    locked = hosts[place].guard.locked
                    assert len(locked) == (wanted == "ran" and fate == "timeout")
                    for each in locked:
                        hosts[place].guard.unlock(each.id)
        finally:
            for host in hosts:
                host.end()
    assert seen.keys() == WORDS.keys()
    if not is_forgetful:
        kept = stored(record or default_folder())
        assert ("-7777-" in kept, "checkpoint" in kept) == (not is_masked, True)
