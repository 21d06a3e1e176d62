import base64
import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from standardwebhooks import Webhook

import heedful

from support import require
from support.postgres import stored
from support.service import APPROVER, PASSWORD, POLICY, TOKEN, Service
from support.waiting import until

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
KEY = "sk-ant-api03-" + "aB3dE9" * 16
HOSTILE = '</textarea><script>document.title="ran"</script><img src=x onerror="document.title=1">'


def test_the_typescript_example():
    compiler = ROOT / "tests/proxy/node_modules/.bin/tsc"
    require(compiler.exists(), "TypeScript is not installed; run npm ci in tests/proxy")
    shutil.copy(ROOT / "examples/guarded.ts", ".")
    flags = ["--strict", "--target", "es2022", "--module", "nodenext", "--lib", "es2022,dom"]
    subprocess.run([compiler, *flags, "guarded.ts"], check=True)
    with Service("--record", "calls") as service:
        script = f"""
        const call = require("./guarded.js").guarded("{service.url}", "{TOKEN}", "c", {{
          get_order: async ({{ id }}) => ({{ status: id === "A1" ? "paid" : "open" }}),
          ship: async ({{ order }}) => `Shipped ${{order}}.`,
        }});
        (async () => {{
          console.log(await call("1", "ship", {{ order: "A1" }}));
          console.log(await call("2", "ship", {{ order: "B2" }}));
          console.log(await call("3", "refund", {{ amount: 300 }}));
        }})();"""
        shipped, unpaid, held = subprocess.check_output(
            ["node", "-e", script], text=True
        ).splitlines()
    assert (shipped, "not paid" in unpaid, "is held" in held) == ("Shipped A1.", True, True)
    assert '"type":"ended"' in stored("calls")


def test_a_schema_driven_tester_finds_no_fault():
    with Service("--record", "calls") as service:
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{service.url}/openapi.json",
        ]
        command += [
            "-H",
            f"Authorization: Bearer {TOKEN}",
            "-c",
            checks,
            "-n",
            "150",
            "--seed",
            "1",
        ]
        done = subprocess.run(
            [*command, "--phases", "coverage,fuzzing"], capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout
    assert "/heedful/" not in service.log.read_text()


@pytest.mark.parametrize(
    "schema",
    [
        5,
        {"amount": 5},
        {"amount": {"type": {}, "enum": 1, "$ref": "#"}},
        {"amount": {"default": []}},
    ],
)
def test_a_senseless_schema_breaks_nothing(schema, heedful):
    with Service("--record", "calls") as service:
        tools = [{"name": "refund", "parameters": {"properties": schema, "required": 1}}]
        if (status := service.post("tools", tools=tools).status) == 200:
            id = service.before("1", "refund", amount=300)["held"]
            headers = APPROVER | {"Content-Type": "application/x-www-form-urlencoded"}
            status = service.request(
                "POST", f"/held/{id}", "action=approve&argument-0=1", headers
            ).status
            assert service.before("2", "refund", amount=1)["decision"] == "allow"
            heedful("audit", "calls")
    assert status in (303, 400)


def test_an_approver_approves_edits_and_declines_in_a_browser():
    program = require(shutil.which("chromium"), "Chromium is not installed")
    with Service("--record", "calls") as service, sync_playwright() as playwright:
        service.post("messages", id="m", role="user", text=f"My card is 4111-0001. {HOSTILE} {KEY}")
        plain = {"note": f"\n{HOSTILE}\nend", "card": "4111-0001", "key": KEY, "odd": "a\u202eb\r"}
        for amount in (300, 400, 500):
            service.before(str(amount), "refund", amount=amount, **plain)
        browser = playwright.chromium.launch(executable_path=program)
        login = {"username": "lead", "password": PASSWORD}
        page = browser.new_page(http_credentials=login, viewport={"width": 390, "height": 800})
        page.goto(service.url)
        page.get_by_role("link", name="amount=300").click()
        shown = page.content()
        assert ("4111-0001" in shown, KEY in shown, "\u202e" in shown) == (False, False, False)
        assert "args.amount = 300" in shown
        assert (page.locator("script, img").count(), page.title()) == (0, "Held calls · Heedful")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.get_by_role("button", name="Approve").click()
        page.get_by_role("link", name="amount=400").click()
        page.get_by_label("amount").fill("a lot")
        page.get_by_role("button", name="Approve").click()
        assert "amount must be JSON" in page.get_by_role("alert").inner_text()
        page.get_by_label("amount").fill("250")
        page.get_by_role("button", name="Approve").click()
        page.get_by_role("link", name="amount=500").click()
        page.get_by_label("A reason").fill("Too much")
        page.get_by_role("button", name="Decline").click()
        assert "Approved with changes by lead, 20" in page.inner_text("main")
        browser.close()
        answers = {
            n: service.before(f"again {n}", "refund", amount=n, **plain)
            for n in (300, 400, 250, 500)
        }
    assert [each["decision"] for each in answers.values()] == ["allow", "deny", "allow", "deny"]
    assert "An operator declined. Their reason: Too much." in answers[500]["reason"]


def test_the_webhook_is_signed_masked_retried_and_outlives_a_restart(server):
    secret, statuses = base64.b64encode(os.urandom(32)).decode(), [500, 500, 200]
    server.answer = lambda body: (statuses.pop(0) if statuses else 200, "")
    flags, variables = (
        ("--record", "calls", "--webhook", server.url),
        {"HEEDFUL_WEBHOOK_SECRET": secret},
    )
    with Service(*flags, **variables) as service:
        id = service.before("1", "refund", amount=300, card="4111-0001", key=KEY)["held"]
        until(lambda: len(server.requests) == 2)
        service.kill()
    with Service(*flags, **variables):
        until(lambda: list(Path("calls").glob(".announced-*")))
        chat = heedful.Guard("policy.toml", record="calls").conversation("in process")
        chat.wrap(lambda amount: "ok", name="refund")(900)
        until(lambda: len(server.requests) == 4)
    assert [each["data"]["id"] for each in server.requests] == [id, id, id, chat.held[0].id]
    body = json.dumps(server.requests[0], separators=(",", ":"))
    assert Webhook(secret).verify(body, dict(server.envelopes[0][1]))["type"] == "call.held"
    assert ("4111-0001" in body, KEY in body) == (False, False)


def sent(servers, route, conversation, **fields):
    for _ in range(2_000):
        try:
            response = random.choice(servers).post(route, conversation, **fields)
            if response.status != 503:
                assert response.status == 200, response.text
                return response.json
        except (OSError, HTTPException):
            pass
        time.sleep(0.2)
    raise TimeoutError


def test_two_servers_lose_nothing_and_run_nothing_twice_through_kills_and_restarts(postgres):
    record, policy = postgres.new_database(), POLICY.replace("false }", 'false, lock = ["order"] }')
    servers = [Service("--record", record, policy=policy), Service("--record", record, policy=None)]
    answered, runs, is_over = [], Counter(), threading.Event()

    def talk(name):
        # The agent asks for each refund twice, and goes on for as long as things break.
        for number in range(200):
            arguments = {"order": f"{name}-{number // 2}", "amount": 5}
            answer = sent(
                servers, "before", name, id=str(number), tool="refund", arguments=arguments
            )
            answered.append((name, str(number), answer["decision"]))
            if answer["decision"] == "allow":
                runs[arguments["order"]] += 1
                sent(servers, "after", name, id=str(number), result="Refunded.")
            if number % 2 and is_over.is_set():
                return

    def after_some_more():
        begun = len(answered)
        until(lambda: len(answered) > begun + 100, 120)

    try:
        with ThreadPoolExecutor(200) as pool:
            talks = [pool.submit(talk, f"c{number}") for number in range(200)]
            try:
                for place in (0, 1, 0):
                    after_some_more()
                    servers[place].kill()
                    servers[place] = Service("--record", record, policy=None)
                    after_some_more()
                    postgres.stop()
                    postgres.start()
            finally:
                is_over.set()
        assert [each.result() for each in talks] == [None] * 200
    finally:
        for each in servers:
            each.kill()
    assert set(runs.values()) == {1}
    assert len(runs) * 2 == len(answered)
    recorded = []
    for line in map(json.loads, stored(record).splitlines()):
        if line["type"] == "opening":
            name = line["conversation"]
        elif line["type"] == "execution":
            recorded.append((name, line["call"]["id"], "deny" if "outcome" in line else "allow"))
    assert sorted(recorded) == sorted(answered)
    assert stored(record).count('{"type":"ended"') == len(runs)
    assert heedful.Guard(record=record).locked == []
