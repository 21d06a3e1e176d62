"""What an operator sees of a guard, and which questions are theirs alone."""

import asyncio
import logging
import subprocess
import sys
from pathlib import Path

import pytest

import heedful

from support.logs import called, said, user, write
from support.postgres import connect
from support.service import POLICY, Service
from support.waiting import until


def refunding(policy=POLICY, **settings):
    Path("policy.toml").write_text(policy)
    guard = heedful.Guard("policy.toml", **settings)
    return guard.conversation("c").wrap(lambda amount, card="": "ok", name="refund"), guard


def test_each_decision_but_a_plain_allow_is_logged_and_all_reach_the_callback(caplog):
    caplog.set_level(logging.INFO, "heedful.decisions")
    refund, guard = refunding(on_decision=(heard := []).append)
    refund(5), refund(-1), refund(300)
    guard.approve(id := guard.held[0].id)
    refund(300)
    assert [(each.decision, each.rule, each.held) for each in heard] == [
        ("allow", None, None),
        ("deny", "negative", None),
        ("held", "large", id),
        ("allow", "large", None),
    ]
    records = [each for each in caplog.records if each.name == "heedful.decisions"]
    assert [each.heedful for each in records] == heard[1:]
    assert records[0].getMessage() == "deny: refund in c, by negative: No negative refunds."


@pytest.mark.parametrize("record", [None, "calls"])
def test_a_signal_holds_no_masked_value_and_a_failing_callback_changes_nothing(caplog, record):
    @heedful.gate()
    def echo(call, state, history):
        return heedful.deny(f"Not with {call.arguments['card']}.\nallow: forged")

    Path("policy.toml").write_text('mask = ["card"]')
    guard = heedful.Guard("policy.toml", echo, record=record, on_decision=lambda signal: 1 / 0)
    assert "blocked" in guard.conversation("c").wrap(lambda card: "ok", name="pay")("4111-0001")
    assert (
        caplog.messages[0] == "deny: pay in c, by echo: Not with (masked by Heedful). allow: forged"
    )


def test_an_operators_question_is_not_put_to_the_user_on_the_spot():
    refund, guard = refunding(approve=lambda held, context: True)
    assert "needs an operator's approval" in refund(300)
    assert [(e.is_for_an_operator, e.read) for e in guard.held] == [(True, ("args.amount = 300",))]


def test_a_yes_in_a_log_does_not_settle_an_operators_question():
    talk = [user("Refund A1."), said("Shall I refund $300 for order A1?"), user("Yes, please.")]
    log = write([*talk, *called("1", "refund", "Refunded.", order="A1", amount=300)])
    for approver, kinds in (("operator", ["unchecked"]), ("user", [])):
        Path("policy.toml").write_text(POLICY.replace('"operator"', f'"{approver}"'))
        findings = heedful.audit(log, guard="policy.toml").scores[0].findings
        assert [each.kind for each in findings if each.gate] == kinds


@pytest.mark.integration
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_proxy_never_asks_its_client_for_an_operator(mode):
    from support.proxies import SUPPORT, client_of, proxy_command, text_of

    policy = 'rule = [{ name = "r", then = "ask", approver = "operator", reason = "A lead must." }]'
    Path("notes.json").write_text("{}")
    Path("hear.py").write_text("def hear(signal): open('heard', 'a').write(signal.decision)")
    server = (sys.executable, SUPPORT / "notes_server.py", "notes.json")
    command, asked = proxy_command(policy, "--on-decision", "hear.py:hear", "--", *server), []

    async def call():
        async with client_of(command, mode, [True], asked) as client:
            return text_of(await client.call_tool("delete_note", {"id": "a"}))

    assert "needs an operator's approval" in asyncio.run(call())
    assert (asked, Path("heard").read_text()) == ([], "held")


@pytest.mark.integration
def test_the_wrapper_joins_the_applications_trace_and_registry():
    Path("policy.toml").write_text(POLICY)
    script = """
import heedful, prometheus_client
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(spans := InMemorySpanExporter()))
with trace.get_tracer("app").start_as_current_span("turn"):
    heedful.Guard("policy.toml").conversation("c").wrap(lambda amount: "", name="refund")(-1)
own, turn = spans.get_finished_spans()
print(own.parent.span_id == turn.context.span_id, own.attributes["heedful.rule"])
print(prometheus_client.generate_latest().decode())"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.startswith("True negative")
    assert 'heedful_decisions_total{decision="deny",enforced="true",rule="negative"} 1.0' in printed
    assert 'heedful_decisions_total{decision="held",enforced="true",rule="large"} 0.0' in printed


@pytest.mark.integration
def test_the_server_exports_spans_under_the_callers_trace_and_counts():
    from aiohttp import web
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    trace, spans = "0af7651916cd43dd8448eb211c80319c", []

    async def collect(request):
        sent = ExportTraceServiceRequest.FromString(await request.read())
        spans.extend(sent.resource_spans[0].scope_spans[0].spans)
        return web.Response()

    def use(port):
        with Service(
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{port}", HEEDFUL_TOKEN=""
        ) as service:
            body = '{"conversation": "c", "id": "1", "tool": "refund", "arguments": {"amount": -1}}'
            service.request(
                "POST", "/v1/before", body, {"traceparent": f"00-{trace}-{'b' * 16}-01"}
            )
            assert 'enforced="true",rule="negative"} 1.0' in service.request("GET", "/metrics").text
            assert service.request("GET", "/healthz").text == "ok"

    async def main():
        (collector := web.Application()).router.add_post("/v1/traces", collect)
        await (runner := web.AppRunner(collector)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            await asyncio.to_thread(use, runner.addresses[0][1])
        finally:
            await runner.cleanup()

    asyncio.run(main())
    assert [(each.name, each.trace_id.hex()) for each in spans] == [("heedful.decision", trace)]


@pytest.mark.integration
@pytest.mark.parametrize("is_async", [False, True])
def test_langgraph_sees_a_blocked_call_as_an_error(is_async):
    from langchain_core.messages import AIMessage
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    def plain(amount: float) -> str:
        """Pays back."""
        return "ok"

    async def awaited(amount: float) -> str:
        """Pays back."""
        return "ok"

    function = awaited if is_async else plain
    tool = refunding()[1].conversation("c").wrap(function, name="refund")
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([tool])).set_entry_point("tools")
    calls = [{"name": function.__name__, "args": {"amount": n}, "id": str(n)} for n in (-1, 1)]
    state = asyncio.run(graph.compile().ainvoke({"messages": [AIMessage("", tool_calls=calls)]}))
    blocked, made = state["messages"][1:]
    assert (blocked.status, blocked.tool_call_id, made.status) == ("error", "-1", "success")
    assert "No negative refunds." in blocked.content


def test_a_slow_database_does_not_block_the_event_loop(postgres):
    """The table stays locked until the loop itself frees it."""
    record = postgres.new_database()
    refund, guard = refunding(record=record)
    refund(1)

    async def ship(amount):
        return "ok"

    async def main():
        with connect(record) as blocker:
            blocker.execute("LOCK TABLE heedful_lines")
            chat = guard.conversation("d", customer="c1")
            chat.user_said("Refund me.")
            call = asyncio.create_task(chat.wrap(ship, name="refund")(2))
            waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
            await asyncio.to_thread(until, lambda: blocker.execute(waiting).fetchone()[0])
            assert not call.done()
        assert await call == "ok"
        with pytest.raises(heedful.HeedfulError, match="another context"):
            await heedful.Guard(record=record).conversation("d").wrap(ship)(3)

    asyncio.run(main())
