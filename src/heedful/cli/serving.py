"""The commands about MCP servers: proxy, approve, and effects."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from heedful.cli.status import DONE, INCOMPLETE
from heedful.errors import HeedfulError
from heedful.guard.gate import NO_GUARD
from heedful.guard.live import Live
from heedful.guard.packs import GuardChoice
from heedful.proxy.child import TOKEN_VARIABLE
from heedful.proxy.conversations import Conversations, default_folder, held_calls
from heedful.proxy.settings import Settings
from heedful.proxy.stdio import serve_stdio
from heedful.trace.codec import encode
from heedful.trace.phrases import printable

_SAME_RECORD = " If the proxy has --record, give the same here."


def proxy(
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
    (choice := GuardChoice(guard)).check([{}], ())
    given |= {name: dict(given.get(name, ())) for name in ("headers", "context")}
    given.setdefault("conversation", os.environ.get("HEEDFUL_CONVERSATION") or None)
    try:
        conversations = Conversations(
            choice, Path(record) if record else None, mask, observe=observe
        )
    except OSError as error:
        raise HeedfulError(f"{error.filename} cannot be written: {error.strerror}.") from None
    return asyncio.run(_serve(Settings(conversations, server, **given), listen, allow_origin))


async def _serve(settings: Settings, listen: tuple[str, int] | None, origins: Sequence[str]) -> int:
    stop = asyncio.Event()
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop.set)
    if listen is None:
        return DONE if await serve_stdio(settings, stop) else INCOMPLETE
    from heedful.proxy.http import serve_http

    await serve_http(settings, stop, *listen, os.environ.get(TOKEN_VARIABLE), origins)
    return DONE


def approve(id: str | None = None, record: str | None = None, decline: bool = False) -> int:
    folder = Path(record) if record else default_folder()
    found = [(opening, held) for opening, held in held_calls(folder) if id in (None, held.id)]
    if id is not None and not found:
        raise HeedfulError(f"{folder} holds no call {id}.{_SAME_RECORD}")
    for opening, held in found:
        if id is not None:
            live = Live(opening.conversation, opening.context, NO_GUARD, folder)
            with live.turn():
                live.settle(id, approved=not decline)
        lead = held.id if id is None else "Declined:" if decline else "Approved, once:"
        call = f"{held.call.tool} {encode(held.call.arguments).decode()}"
        print(printable(f"{lead} {call}\n  in {opening.conversation}: {' '.join(held.reasons)}"))
    if not found:
        print(f"No call is held in {folder}." + _SAME_RECORD * (not record))
    return DONE


def effects(
    server: Sequence[str], probe: str | None = None, out: str | None = None, as_json: bool = False
) -> int:
    from heedful.cli.progress import print_message
    from heedful.proxy.starter import contradictions, effect_of, starter_policy
    from heedful.proxy.survey import survey

    if out is not None and Path(out).exists():
        raise HeedfulError(f"{out} exists, and is left as it is.")
    tools = asyncio.run(survey(server, Path(probe) if probe else None))
    for contradiction in (each for tool in tools for each in contradictions(tool)):
        print_message("contradiction", contradiction)
    facts = {
        t.name: {"effect": effect_of(t), "hints": t.hints, "evidence": t.evidence} for t in tools
    }
    text = (
        encode(facts).decode() + "\n" if as_json else starter_policy(tools, was_probed=bool(probe))
    )
    if out is None:
        print(text, end="")
    else:
        from heedful.runs.output import write_file

        write_file(Path(out), [text.encode()])
        print(f"Wrote {out}, with {len(tools)} tools.")
    return DONE
