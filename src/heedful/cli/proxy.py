"""`heedful proxy`"""

import argparse
import asyncio
import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from heedful.cli.exit_status import DONE, INCOMPLETE
from heedful.cli.flags import header, pair, positive
from heedful.cli.serving import add_guard_flags, address, signals_for, stop_signal
from heedful.errors import HeedfulError
from heedful.proxy.child import TOKEN_VARIABLE
from heedful.proxy.enforcement import Enforcement
from heedful.proxy.settings import ProxySettings
from heedful.proxy.stdio import serve_stdio
from heedful.proxy.tokens import TokenCommand


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    parser.usage = "heedful proxy --guard FILE [options] (-- SERVER COMMAND | --url URL)"
    add_guard_flags(parser, is_required=True)
    add("--url", metavar="URL", help="a remote server, in place of a command")
    add(
        "--header",
        dest="headers",
        type=header,
        action="append",
        metavar="'NAME: VALUE'",
        help="for --url",
    )
    add(
        "--token-command",
        type=TokenCommand,
        metavar="COMMAND",
        help="prints a bearer token for --url, and is run again when that expires",
    )
    add("--conversation", metavar="ID", help="share one history across reconnects and proxies")
    add("--context", type=pair, action="append", metavar="KEY=VALUE", help="for rules to read")
    add("--timeout", type=positive, metavar="SECONDS", help="for a silent server (default: 60)")
    where = "[HOST:]PORT"
    add("--listen", type=address, metavar=where, help="serve HTTP (default host: 127.0.0.1)")
    add("--metrics", type=address, metavar=where, help="over stdio, serve /metrics and /healthz")


def main(
    guard: list[str],
    server: Sequence[str] = (),
    record: str | None = None,
    mask: Sequence[str] = (),
    observe: bool = False,
    listen: tuple[str, int] | None = None,
    metrics: tuple[str, int] | None = None,
    allow_origin: Sequence[str] = (),
    on_decision: str | None = None,
    **given: Any,
) -> int:
    if bool(server) == ("url" in given):
        raise HeedfulError("Give either the server's command after --, or its --url.")
    if not str(given.get("url", "http://")).startswith(("http://", "https://")):
        raise HeedfulError("--url must begin with http:// or https://.")
    if "token_command" in given and server:
        raise HeedfulError("--token-command is for a server at a --url.")
    given |= {name: dict(given.get(name, ())) for name in ("headers", "context")}
    given.setdefault("conversation", os.environ.get("HEEDFUL_CONVERSATION") or None)
    if listen and metrics:
        raise HeedfulError("--listen serves /metrics too, so leave out --metrics.")
    signals = signals_for(on_decision, has_metrics=bool(listen or metrics))
    enforcement = Enforcement(guard, record or None, mask, observe=observe, signals=signals)
    settings = ProxySettings(enforcement, server, **given)
    return asyncio.run(_serve(settings, listen or metrics, allow_origin, is_over_http=bool(listen)))


async def _serve(
    settings: ProxySettings,
    place: tuple[str, int] | None,
    origins: Sequence[str],
    *,
    is_over_http: bool,
) -> int:
    stop = stop_signal()
    async with AsyncExitStack() as stack:
        if place is not None:
            from aiohttp import web  # which is slow to import

            from heedful.proxy.http import serve_http
            from heedful.proxy.listening import Access, listening

            access = Access(*place, os.environ.get(TOKEN_VARIABLE), TOKEN_VARIABLE, origins)
            if is_over_http:
                await serve_http(settings, stop, access)
                return DONE
            store = settings.enforcement.conversations.store
            await stack.enter_async_context(listening(web.Application(), access, store, "/metrics"))
        return DONE if await serve_stdio(settings, stop) else INCOMPLETE
