"""The flags of `proxy` and `approve`."""

import argparse
from collections.abc import Sequence

from heedful.cli.model_flags import header
from heedful.cli.values import comma_list, positive


def add_proxy_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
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
    add("--observe", action="store_true", help="record what the rules say, and block nothing")
    add("--record", metavar="DIR", help="keep each conversation here, for `heedful audit`")
    add(
        "--mask",
        type=comma_list,
        action="extend",
        metavar="FIELD",
        help="keep it out of the record",
    )
    add("--conversation", metavar="ID", help="share one history across reconnects and proxies")
    add("--context", type=_pair, action="append", metavar="KEY=VALUE", help="for rules to read")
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


def add_approve_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help="the held call; without one, all are listed")
    add("--record", metavar="DIR", help="as given to the proxy, or to a Guard")
    add("--decline", action="store_true", help="drop the call")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("it must look like customer=c17")
    return name, value


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise argparse.ArgumentTypeError("it must look like 8000 or 127.0.0.1:8000")
    return host.strip("[]") or "127.0.0.1", int(port)
