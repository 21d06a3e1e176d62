"""What `proxy` and `serve` share: their flags, their signals, and how they stop."""

import argparse
import asyncio
import logging
import os
import signal
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from heedful.cli.flags import comma_list
from heedful.errors import HeedfulError, needs_extra
from heedful.files.user_code import import_file
from heedful.live.signals import Signals

_EXPORTING = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def add_guard_flags(parser: argparse.ArgumentParser, *, is_required: bool) -> None:
    add, about = parser.add_argument, "a policy, a .py file or a pack"
    add("--guard", action="append", required=is_required, metavar="FILE", help=about)
    add("--observe", action="store_true", help="record what the rules say, and block nothing")
    add("--record", metavar="DIR", help="a folder or postgresql:// address for the conversations")
    about = "keep it out of the record"
    add("--mask", type=comma_list, action="extend", metavar="FIELD", help=about)
    add("--on-decision", metavar="FILE.py:FUNCTION", help="is called with each decision")
    add("--allow-origin", action="append", metavar="ORIGIN", help="a further browser origin")


def address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise argparse.ArgumentTypeError("it must look like 8000 or 127.0.0.1:8000")
    return host.strip("[]") or "127.0.0.1", int(port)


def signals_for(on_decision: str | None, *, has_metrics: bool) -> Signals:
    logging.basicConfig(format="heedful: %(message)s")
    logging.getLogger("heedful.decisions").setLevel(logging.INFO)
    if has_metrics:
        with suppress(ImportError):  # the route then says what to install
            import_module("prometheus_client")
    if any(map(os.environ.get, _EXPORTING)):
        _export_spans()
    if on_decision is None:
        return Signals()
    path, _, name = on_decision.rpartition(":")
    function = getattr(import_file(Path(path or name), "--on-decision"), name, None)
    if not callable(function):
        raise HeedfulError("--on-decision must name a function, as in alerts.py:tell.")
    return Signals(function)


def _export_spans() -> None:
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logging.getLogger("heedful").warning(needs_extra("Exporting spans", "monitoring"))
        return
    name = os.environ.get("OTEL_SERVICE_NAME", "heedful")
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop.set)
    return stop
