"""`heedful serve`"""

import argparse
import asyncio
import os
from collections.abc import Sequence

from aiohttp import web

from heedful.cli.exit_status import DONE
from heedful.cli.serving import add_guard_flags, address, signals_for, stop_signal
from heedful.concurrency.threads import cancel_all
from heedful.errors import HeedfulError
from heedful.proxy.enforcement import Enforcement
from heedful.proxy.listening import Access, listening
from heedful.server import approvers, webhook
from heedful.server.api import Api
from heedful.server.messages import MOST_BYTES
from heedful.server.page import Page

TOKEN_VARIABLE = "HEEDFUL_TOKEN"


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    parser.epilog = (
        f"The agent sends {TOKEN_VARIABLE}, and {approvers.VARIABLE} lists NAME:PASSWORD pairs. "
        "Without --guard, it serves only the page."
    )
    add_guard_flags(parser, is_required=False)
    add("--listen", type=address, metavar="[HOST:]PORT", help="default: 127.0.0.1:8700")
    add("--name-header", metavar="HEADER", help="where a sign-on proxy names the approver")
    add(
        "--webhook",
        dest="url",
        metavar="URL",
        help=f"is told of held calls; see {webhook.VARIABLE}",
    )
    add("--public-url", metavar="URL", help="the page's address, if it is behind a proxy")


def main(
    guard: Sequence[str] = (),
    record: str | None = None,
    mask: Sequence[str] = (),
    observe: bool = False,
    on_decision: str | None = None,
    listen: tuple[str, int] = ("127.0.0.1", 8700),
    allow_origin: Sequence[str] = (),
    name_header: str | None = None,
    url: str | None = None,
    public_url: str | None = None,
) -> int:
    origins = [*allow_origin, *(["/".join(public_url.split("/")[:3])] if public_url else [])]
    access = Access(*listen, os.environ.get(TOKEN_VARIABLE), TOKEN_VARIABLE, origins)
    people = approvers.Approvers.of(
        os.environ.get(approvers.VARIABLE, ""), access.token, name_header
    )
    if not (guard or people.passwords):
        raise HeedfulError(f"Give --guard for the API, or set {approvers.VARIABLE} for the page.")
    signals = signals_for(on_decision, has_metrics=True)
    enforcement = Enforcement(
        guard, record or None, mask, observe=observe, signals=signals, host="server"
    )
    conversations, secret = enforcement.conversations, os.environ.get(webhook.VARIABLE, "")
    hook = webhook.Webhook(url, secret, conversations) if url else None
    application = web.Application(client_max_size=MOST_BYTES)
    application.add_routes(Page(conversations, access, people).routes())
    if guard:
        on_hold = hook.is_due.set if hook else lambda: None
        application.add_routes(Api(enforcement, access, on_hold).routes())

    async def serve() -> None:
        stop = stop_signal()
        async with listening(application, access, conversations.store) as own:
            tasks = [asyncio.create_task(hook.run(public_url or own))] if hook else []
            await stop.wait()
            await cancel_all(tasks)

    asyncio.run(serve())
    return DONE
