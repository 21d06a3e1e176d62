"""`heedful proxy`"""

import argparse
import asyncio
import logging
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from heedful.cli.exit_status import DONE, INCOMPLETE
from heedful.cli.flags import comma_list, header, pair, positive
from heedful.errors import HeedfulError
from heedful.proxy.child import TOKEN_VARIABLE
from heedful.proxy.enforcement import Enforcement
from heedful.proxy.settings import ProxySettings
from heedful.proxy.stdio import serve_stdio
from heedful.proxy.tokens import TokenCommand


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    parser.usage = "heedful proxy --guard FILE [options] (-- SERVER COMMAND | --url URL)"
    add(
        "--guard",
        action="append",
        required=True,
        metavar="FILE",
        help="a policy, a .py file or a pack",
    )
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
    add("--observe", action="store_true", help="record what the rules say, and block nothing")
    add("--record", metavar="DIR", help="a folder or postgresql:// address for the conversations")
    add(
        "--mask",
        type=comma_list,
        action="extend",
        metavar="FIELD",
        help="keep it out of the record",
    )
    add("--conversation", metavar="ID", help="share one history across reconnects and proxies")
    add("--context", type=pair, action="append", metavar="KEY=VALUE", help="for rules to read")
    add("--timeout", type=positive, metavar="SECONDS", help="for a silent server (default: 60)")
    add(
        "--listen",
        type=_address,
        metavar="[HOST:]PORT",
        help="serve HTTP (default host: 127.0.0.1)",
    )
    add(
        "--allow-origin",
        action="append",
        metavar="ORIGIN",
        help="a browser origin besides loopback",
    )


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise argparse.ArgumentTypeError("it must look like 8000 or 127.0.0.1:8000")
    return host.strip("[]") or "127.0.0.1", int(port)


def main(
    guard: list[str],
    server: Sequence[str] = (),
    record: str | None = None,
    mask: Sequence[str] = (),
    observe: bool = False,
    listen: tuple[str, int] | None = None,
    allow_origin: Sequence[str] = (),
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
    try:
        enforcement = Enforcement(guard, record or None, mask, observe=observe)
    except OSError as error:
        raise HeedfulError(f"{error.filename} cannot be written: {error.strerror}.") from None
    return asyncio.run(_serve(ProxySettings(enforcement, server, **given), listen, allow_origin))


async def _serve(
    settings: ProxySettings, listen: tuple[str, int] | None, origins: Sequence[str]
) -> int:
    logging.basicConfig(format="heedful: %(message)s")
    stop = asyncio.Event()
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop.set)
    if listen is None:
        return DONE if await serve_stdio(settings, stop) else INCOMPLETE
    from heedful.proxy.http import serve_http

    await serve_http(settings, stop, *listen, os.environ.get(TOKEN_VARIABLE), origins)
    return DONE
