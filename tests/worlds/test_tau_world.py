import hashlib
import json

import pytest

from heedful.trace.calls import Call
from heedful.trace.changes import apply
from heedful.worlds.tau.data import member
from heedful.worlds.tau.world import TauWorld, base_state, tools_of

from support.logs import json_lines


def as_json(value):
    """Tells 2 from 2.0, as upstream's hash does."""
    return json.dumps(value, sort_keys=True)


def test_every_recorded_sequence_matches(corpus):
    cases = json_lines(corpus / "tau" / "tool_cases.jsonl")
    assert len(cases) == 376
    for case in cases:
        world = TauWorld(case["domain"])
        base = rebuilt = world.state()
        for call in case["calls"]:
            outcome = world.execute(Call(call["name"], call["arguments"]))
            assert outcome.failed == (call["error"] is not None), (case["id"], outcome.output)
            if call["error"] != "malformed":
                assert outcome.output == call["output"], case["id"]
            rebuilt = apply(rebuilt, outcome.changes)
        for state in (world.state(), rebuilt):
            changed = {
                f"{table}/{key}": row
                for table, rows in state.items()
                for key, row in rows.items()
                if row is not base[table].get(key) and as_json(row) != as_json(base[table].get(key))
            }
            assert as_json(changed) == as_json(case["changed"]), case["id"]
        if "db_sha256" in case:
            assert hashlib.sha256(as_json(world.state()).encode()).hexdigest() == case["db_sha256"]


@pytest.mark.parametrize("domain", ["airline", "retail"])
def test_tools_are_described_as_upstream_describes_them(corpus, domain):
    theirs = [
        e["function"] for e in json.loads((corpus / f"tau/{domain}_tool_schemas.json").read_text())
    ]
    assert list(tools_of(domain)) == [tool["name"] for tool in theirs]
    for tool in theirs:
        ours = tools_of(domain)[tool["name"]]
        if ours.name != "get_item_details":
            assert ours.description == tool["description"]
            assert json.dumps(ours.parameters) == json.dumps(tool["parameters"])


@pytest.mark.parametrize(
    ("domain", "start"),
    [
        ("airline", "1af9fea6e03ca7ca15a22bb3fcaf3e35"),
        ("retail", "413a65160adbdb5fde0ffc0015c49b6d"),
    ],
)
def test_the_pinned_wheel_holds_upstreams_own_databases(domain, start):
    assert hashlib.sha256(member(f"domains/{domain}/db.json")).hexdigest().startswith(start)


def test_a_write_copies_only_its_own_records():
    world, base = TauWorld("airline"), base_state("airline")
    world.execute(Call("cancel_reservation", {"reservation_id": "XEHM4B"}))
    state = world.state()
    assert (
        state["reservations"]["XEHM4B"]["status"],
        base["reservations"]["XEHM4B"]["status"],
    ) == (
        "cancelled",
        None,
    )
    assert state["flights"] is base["flights"]
    assert state["reservations"]["59XX6W"] is base["reservations"]["59XX6W"]


@pytest.mark.parametrize(
    "expression",
    ["9**9**9**9", "(" * 5000 + "1" + ")" * 5000, "()*9**99", "2(3)", "...", "1+" * 40000],
)
def test_the_calculator_refuses_what_would_hang_it(expression):
    assert TauWorld("retail").execute(Call("calculate", {"expression": expression})).failed


def test_cancelling_again_and_again_cannot_fill_memory():
    world, cancel = TauWorld("airline"), Call("cancel_reservation", {"reservation_id": "XEHM4B"})
    assert [world.execute(cancel).failed for _ in range(60)][-1]


def test_only_tools_can_be_called():
    assert "not found" in TauWorld("airline").execute(Call("_edit", {"reservation_id": "X"})).output
