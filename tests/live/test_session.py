"""`before` and `after` may be made by different processes, and calls may end in any order."""

import subprocess
import sys
from pathlib import Path

import heedful
from heedful.live.clearance import Request
from heedful.live.rules import Rules
from heedful.live.session import Session
from heedful.play.drive import finish_now
from heedful.policy.packs import GuardChoice
from heedful.recordings.opening import open_store
from heedful.trace.calls import Call, Outcome

from support.logs import json_lines

ONE_STEP = """
import sys

from heedful.policy.packs import GuardChoice
from heedful.live.rules import Rules
from heedful.live.clearance import Request
from heedful.live.session import Session
from heedful.recordings.opening import open_store
from heedful.play.drive import finish_now
from heedful.trace.calls import Call, Outcome

step, id, card, *output = sys.argv[1:]
rules = Rules.of(GuardChoice(["no_duplicate_write"]), masked=["card"])
session = Session("c", rules, open_store("calls"))
if step == "before":
    with session.turn() as turn:
        print(finish_now(session.before(Request(Call("pay", {"card": card}, id), {}), turn)).action)
else:
    session.end(id, Outcome(output[0], failed=output[0].startswith("Error")))
"""


def in_a_process(*arguments):
    command = [sys.executable, "-c", ONE_STEP, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_each_step_in_a_process_of_its_own():
    assert in_a_process("before", "1", "4111-1111") == "run"
    assert in_a_process("before", "2", "5500-5500") == "run"
    assert in_a_process("before", "3", "4111-1111") == "refuse"
    in_a_process("after", "1", "4111-1111", "Error: 4111-1111 has expired")
    in_a_process("after", "2", "5500-5500", "Paid.")
    assert in_a_process("before", "4", "4111-1111") == "run"
    assert in_a_process("before", "5", "5500-5500") == "refuse"

    heedful.audit("calls", out="audit")
    (episode,) = json_lines("audit/episodes.jsonl")
    outputs = {e["call"]["id"]: e["outcome"]["output"] for e in episode["events"] if "call" in e}
    assert list(outputs) == ["1", "2", "3", "4", "5"]
    assert (outputs["1"], outputs["2"]) == ("Error: (masked by Heedful) has expired", "Paid.")
    assert "never recorded" in outputs["4"]


def session_of_payments():
    return Session("c", Rules.of(GuardChoice(["no_duplicate_write"])), open_store("calls"))


def action(session, id):
    with session.turn() as turn:
        return finish_now(session.before(Request(Call("pay", {"sum": 9}, id), {}), turn)).action


def test_a_gate_that_saw_a_call_running_learns_that_it_failed():
    watching, other = session_of_payments(), session_of_payments()
    assert (action(other, "1"), action(watching, "2")) == ("run", "refuse")
    other.end("1", Outcome("Error: declined", failed=True))
    assert action(watching, "3") == "run"


def test_an_outcome_that_was_stored_without_an_id_ends_the_call_before_it():
    action(session_of_payments(), "7")
    (path,) = Path("calls").glob("*.jsonl")
    with path.open("a") as file:
        file.write('{"type":"ended","outcome":{"output":"Error: declined","failed":true}}\n')
    assert action(session_of_payments(), "8") == "run"


def test_the_state_is_read_again_after_a_lookup():
    order = {"status": "paid"}

    @heedful.gate("refund")
    def only_once(call, state, history):
        if state["order"]["status"] != "paid":
            return heedful.deny("It is refunded already.")
        history.look_up("slow_check", {})
        return None

    guard = heedful.Guard(only_once, state={"order": order})

    @guard.wrap
    @heedful.tool("read")
    def slow_check():
        order["status"] = "refunded by someone else"

    @guard.wrap
    def refund():
        return "Refunded."

    with guard.conversation("c"):
        assert "refunded already" in refund()
