"""Tells a guard's operator of each decision: by log, callback, span and metric.

OpenTelemetry and Prometheus are used only if the process has imported them.
"""

import logging
import sys
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal

from msgspec import Struct

from heedful.guard.gate import LOCK, Gate
from heedful.live.rules import Rules
from heedful.trace.events import Execution, Fire
from heedful.trace.phrases import clip, printable

SignalledAs = Literal["allow", "warn", "held", "deny"]
_BY_GRAVITY: tuple[SignalledAs, ...] = ("allow", "warn", "held", "deny")
TRACE_HEADERS = ("traceparent", "tracestate")
_LOG = logging.getLogger("heedful.decisions")
_LOG.addHandler(logging.NullHandler())


class Signal(Struct, frozen=True):
    """One decision. It holds no argument, no secret and no masked value."""

    conversation: str
    call_id: str
    tool: str
    decision: SignalledAs
    rule: str | None
    """The one that decided. With `allow`, it had asked, and a person said yes."""
    reason: str
    is_enforced: bool
    """False if the guard only observes, so that the call ran all the same."""
    held: str | None
    """The held call's id."""


class Signals:
    def __init__(self, callback: Callable[[Signal], object] | None = None) -> None:
        self._callback = callback

    def expect(self, rules: Rules) -> None:
        """A counter that began with its first denial would show no increase."""
        if "prometheus_client" in sys.modules:
            for name in (LOCK, *(each.name for each in rules.guard.gates)):
                for decision in _BY_GRAVITY[1:]:
                    _counter(name, decision, not rules.observes)

    def send(
        self,
        conversation: str,
        execution: Execution,
        rules: Rules,
        *,
        held: str | None,
        hide: Callable[[str], str],
        began: int,
        trace: Mapping[str, str] | None,
    ) -> None:
        """`began` is in nanoseconds since 1970, and `trace` has the headers of a remote parent."""
        gates, call = rules.guard.gates_on(execution.call.tool), execution.call
        fires = [(_result_of(each, execution, gates), each) for each in execution.fires]
        gravest = max(fires, key=lambda each: _BY_GRAVITY.index(each[0]), default=None)
        decision: SignalledAs = gravest[0] if gravest else "allow"
        fire = gravest[1] if gravest else None
        reason = fire.reason if fire else ""
        if call.problem:
            decision, reason = "deny", f"The call cannot run, because {call.problem}."
        rule, is_enforced = fire.gate if fire else None, not rules.observes
        tool, reason = clip(call.tool, 100), reason and printable(hide(reason))
        signal = Signal(conversation, call.id, tool, decision, rule, reason, is_enforced, held)
        if reason or rule:
            _log(signal)
        if "prometheus_client" in sys.modules:
            for result, name in [(v, each.gate) for v, each in fires] or [(decision, "")]:
                _counter(name, result, is_enforced).inc()
            _metrics()[1].observe((time.time_ns() - began) / 1e9)
        if "opentelemetry.trace" in sys.modules:
            _span(signal, began, trace)
        if self._callback is not None:
            try:
                self._callback(signal)
            except Exception:
                logging.getLogger("heedful").exception("on_decision failed. The decision stands.")


def _result_of(fire: Fire, execution: Execution, gates: tuple[Gate, ...]) -> SignalledAs:
    if fire.action == "ask":
        return "held" if execution.consented is None else "allow" if execution.consented else "deny"
    only_warns = any(each.warn_only and each.name == fire.gate for each in gates)
    return "warn" if fire.action == "warn" or only_warns else "deny"


def _log(signal: Signal) -> None:
    told = f"{signal.tool} in {signal.conversation}, by {signal.rule or 'a limit'}: {signal.reason}"
    _LOG.log(
        logging.INFO if signal.decision == "allow" else logging.WARNING,
        "%s%s: %s",
        "approved" if signal.decision == "allow" else signal.decision,
        f" {signal.held}" if signal.held else "" if signal.is_enforced else " (only observed)",
        printable(" ".join(told.split())),  # a model's words must not pass for another line
        extra={"heedful": signal},
    )


@cache
def _metrics() -> tuple[Any, Any]:
    from prometheus_client import Counter, Histogram

    about = "Decisions on tool calls: one for each rule that fired, or one with no rule."
    buckets = (0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 5)
    return (
        Counter("heedful_decisions", about, ["rule", "decision", "enforced"]),
        Histogram("heedful_decision_seconds", "The time that a decision took.", buckets=buckets),
    )


@cache
def _counter(rule: str, decision: SignalledAs, is_enforced: bool) -> Any:
    return _metrics()[0].labels(rule, decision, str(is_enforced).lower())


def _span(signal: Signal, began: int, headers: Mapping[str, str] | None) -> None:
    from opentelemetry import propagate, trace

    fields = {
        "gen_ai.conversation.id": signal.conversation,
        "heedful.tool": printable(signal.tool),
        "heedful.decision": signal.decision,
        "heedful.rule": signal.rule,
        "heedful.reason": signal.reason or None,
        "heedful.enforced": signal.is_enforced,
        "heedful.held": signal.held,
    }
    trace.get_tracer("heedful").start_span(
        "heedful.decision",
        None if headers is None else propagate.extract(headers),
        attributes={name: value for name, value in fields.items() if value is not None},
        start_time=began,
    ).end()
