import json
import time
from pathlib import Path

import pytest

import heedful
from heedful.live import keys
from heedful.recordings.opening import open_store

from support.postgres import stored
from support.service import APPROVER, PASSWORD, TOKEN, Service

PAID = [{"tool": "get_order", "arguments": {"id": "A1"}, "result": {"status": "paid"}}]


@pytest.fixture
def service():
    with Service("--record", "calls") as running:
        yield running


def test_a_request_can_be_repeated_on_any_server(record):
    with Service("--record", record) as one, Service("--record", record, policy=None) as other:
        allowed = one.before("1", "refund", amount=5, card="4111-0001")
        assert (allowed["decision"], allowed["arguments"]["amount"]) == ("allow", 5)
        assert other.before("1", "refund", amount=5, card="4111-0001") == allowed
        assert (
            "may already have" in other.before("2", "refund", amount=5, card="4111-0001")["reason"]
        )
        assert other.post("before", id="1", tool="refund", arguments={"amount": 6}).status == 409
        for each in (other, one):
            assert each.post("after", id="1", result="Refunded.").status == 200
            assert each.post("messages", id="m", role="user", text="Thanks.").status == 200
            assert each.before("3", "refund", amount=-1)["rule"] == "negative"
        assert one.post("after", id="1", result="Error: declined").status == 409
        assert one.post("messages", id="m", role="user", text="Other words.").status == 409
        again = one.before("1", "refund", amount=5, card="4111-0001")
        assert (again["decision"], "made already" in again["reason"]) == ("deny", True)
        assert [one.post("after", id=each).status for each in "39"] == [409, 404]
    kinds = [json.loads(e)["type"] for e in stored(record).splitlines() if e.startswith('{"type"')]
    assert [kinds.count(each) for each in ("execution", "ended", "say")] == [3, 1, 1]
    assert "4111-0001" not in stored(record)


def test_a_held_call_is_polled_with_its_id_and_no_word_in_the_chat_settles_it(service, heedful):
    service.post("messages", id="1", role="assistant", text="Shall I refund $300 for order A1?")
    service.post("messages", id="2", role="user", text="Yes, please.")
    held = service.before("1", "refund", order="A1", amount=300)
    assert (held["decision"], held["rule"]) == ("held", "large")
    assert "operator's approval" in held["reason"]
    assert service.before("1", "refund", order="A1", amount=300) == held
    heedful("approve", "--record", "calls", held["held"], "--by", "ana")
    assert service.before("1", "refund", order="A1", amount=300)["decision"] == "allow"
    assert service.log.read_text().count(f"held {held['held']}: refund in c, by large") == 1
    heedful("audit", "calls", "--out", "run")
    assert heedful("show", "run", "c").out.count("Approved by ana, 20") == 2


def test_a_key_is_kept_from_the_lookup_to_the_outcome(record):
    with Service("--record", record) as one, Service("--record", record, policy=None) as other:
        # What was read before the key was taken does not count, however often it is sent.
        first, again = (one.before("1", "ship", lookups=PAID, order="A1") for _ in range(2))
        assert (first["lookup"]["arguments"], again) == ({"id": "A1"}, first)
        assert other.before("1", "ship", "d", order="A1")["rule"] == "lock"
        fresh = [PAID[0] | first["lookup"]]
        assert other.before("1", "ship", lookups=fresh, order="A1")["decision"] == "allow"
        assert one.before("1", "ship", "d", order="A1")["rule"] == "lock"
        assert len(heedful.Guard(record=record).locked) == 1
        one.post("after", id="1", result="Shipped.")
        failed = one.before("1", "ship", "d", order="A1")["lookup"] | {"failed": True}
        assert one.before("1", "ship", "d", [failed], order="A1")["rule"] == "paid"
        assert heedful.Guard(record=record).locked == []


def test_a_client_that_dies_during_its_lookups_keeps_no_key():
    store = open_store("calls")
    keys.take(store, ["k"], keys.LockedCall("x", "ship()", "c", 0, "1", time.time() - 1))
    assert keys.holder_of(store, ["k"]) is None
    assert store.settings("taken-") == {}


def test_schemas_and_context_reach_the_rules(service):
    assert "could not be checked" in service.before("1", "refund", amount="300")["reason"]
    schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
    service.post("tools", tools=[{"name": "refund", "parameters": schema}])
    assert service.before("2", "refund", amount="300")["decision"] == "held"
    assert service.before("3", "refund", amount="30")["arguments"] == {"amount": 30}
    assert [service.post("context", context={"id": n}).status for n in (1, 1, 2)] == [200, 200, 409]


def test_observing_blocks_nothing_and_says_what_it_would():
    with Service("--observe") as service:
        assert service.before("1", "refund", amount=-1)["decision"] == "allow"
        assert "deny (only observed): refund in c, by negative" in service.log.read_text()


def test_who_gets_in(service):
    id = service.before("1", "refund", amount=300, note="only-for-approvers")["held"]
    body = json.dumps({"conversation": "c", "id": "9", "tool": "t"})
    for headers in ({}, {"Authorization": "Bearer wrong"}, APPROVER):
        assert service.request("POST", "/v1/before", body, headers).status == 401
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for way in (f"Bearer {TOKEN}", f"Basic {TOKEN}", "Basic bGVhZDo=", ""):
        for method, path in (("GET", "/"), ("GET", f"/held/{id}"), ("POST", f"/held/{id}")):
            sent = service.request(method, path, "action=approve", form | {"Authorization": way})
            assert (sent.status, "only-for" in sent.text) == (401, False)
    for origin in ("http://evil.example", "http://127.0.0.1:3000", "null"):
        headers = form | APPROVER | {"Origin": origin}
        assert service.request("POST", f"/held/{id}", "action=approve", headers).status == 403
    for path in ("/metrics", "/healthz", "/openapi.json"):
        assert id not in service.request("GET", path).text
    assert service.request("POST", "/v1/before", b" " * 5 * 2**20).status == 413
    assert [each.id for each in heedful.Guard(record="calls").held] == [id]


def test_a_sign_on_proxy_supplies_the_name():
    accounts = f"lead:{PASSWORD},sign-on:{PASSWORD}x"
    with Service(
        "--record", "calls", "--name-header", "X-User", HEEDFUL_APPROVERS=accounts
    ) as service:
        proxy = {"Authorization": "Basic c2lnbi1vbjphLXBhc3N3b3JkLW9mLXRoZS1sZWFkeA=="}
        for amount, credentials in ((300, proxy), (400, APPROVER)):
            id = service.before(str(amount), "refund", amount=amount)["held"]
            headers = {"Content-Type": "application/x-www-form-urlencoded", "X-User": "bo@shop"}
            service.request("POST", f"/held/{id}", "action=decline", headers | credentials)
    assert [each.answer.by for each in heedful.Guard(record="calls").answered] == [
        "bo@shop",
        "lead",
    ]


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        (["--listen", "0.0.0.0:0"], {}, "set HEEDFUL_TOKEN"),
        ([], {"HEEDFUL_APPROVERS": "ana:short"}, "16 characters"),
        ([], {"HEEDFUL_APPROVERS": f"ana:{TOKEN}", "HEEDFUL_TOKEN": TOKEN}, "agent's token"),
        (["--webhook", "http://127.0.0.1:9"], {}, "HEEDFUL_WEBHOOK_SECRET"),
        (["--guard", "rules.py"], {}, "reads `state`, which the server does not have"),
    ],
)
def test_an_unsafe_setup_is_refused(heedful, monkeypatch, flags, variables, message):
    Path("rules.py").write_text(
        "import heedful\n@heedful.gate()\ndef g(call, state, history): return state['x']"
    )
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert message in heedful("serve", "--guard", "generic", *flags, status=2).err
