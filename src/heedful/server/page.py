"""The page for approvers. It has no script, so that nothing in a call can run in it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from heedful.errors import HeedfulError
from heedful.files.codec import encode, parse
from heedful.live.approvals import HeldCall
from heedful.live.conversations import Conversations
from heedful.live.session import Session
from heedful.proxy.listening import Access
from heedful.recordings.lines import Held, Line, joined
from heedful.recordings.stores import StoreError
from heedful.redaction.detector import MARK
from heedful.server.approvers import Approvers
from heedful.trace.calls import Call
from heedful.trace.events import CLIENT, Execution, Reply, Say
from heedful.trace.phrases import clip, printable, show_time
from heedful.trace.tools import BLANK, FIELD_MARK

_MOST_LISTED, _MOST_EVENTS, _LONGEST = 200, 40, 2_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
View = Callable[[str, Mapping[str, Any]], web.Response]
"""Takes the approver's name, and the fields of the path and the form."""


class Argument(NamedTuple):
    name: str
    text: str
    is_text: bool
    can_change: bool
    """It is shown just as it is."""


class Step(NamedTuple):
    who: str
    text: str
    result: str = ""


class Page:
    def __init__(self, conversations: Conversations, access: Access, approvers: Approvers) -> None:
        self._conversations, self._access, self._approvers = conversations, access, approvers
        templates = Environment(
            loader=PackageLoader("heedful.server", "."),
            autoescape=True,
            undefined=StrictUndefined,
            finalize=lambda value: printable(value) if type(value) is str else value,
        )
        templates.filters |= {"time": show_time, "call": _in_a_line}
        self._template = templates.get_template("page.html")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._handler(self._list)),
            web.get("/held/{id}", self._handler(self._one)),
            web.post("/held/{id}", self._handler(self._answer)),
        ]

    def _handler(self, view: View) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            self._access.check_origin(request)
            name = self._approvers.name_of(request)
            try:
                fields = {**await request.post(), **request.match_info}
                return await asyncio.to_thread(view, name, fields)
            except (ValueError, LookupError) as error:
                raise web.HTTPBadRequest(text=f"The form cannot be read: {error!s:.200}") from None
            except HeedfulError as error:
                status = 503 if isinstance(error, StoreError) else 409
                return self._page(status, name=name, problem=str(error))

        return handle

    def _page(self, status: int = 200, **fields: Any) -> web.Response:
        text = self._template.render({"held": None, "waiting": None, "problem": None} | fields)
        return web.Response(text=text, status=status, headers=_HEADERS, content_type="text/html")

    def _list(self, name: str, fields: Mapping[str, Any]) -> web.Response:
        calls = self._conversations.held_calls(masked=True)
        waiting, answered = (
            [e for e in calls if bool(e.answer) == is_it] for is_it in (False, True)
        )
        shown = {"waiting": waiting[:_MOST_LISTED], "answered": answered[::-1][:_MOST_LISTED]}
        return self._page(200, name=name, total=len(waiting), **shown)

    def _found(self, id: str) -> tuple[Session, HeldCall]:
        session = self._conversations.holder_of(id)
        calls = session.answers.held_calls(masked=True) if session else ()
        if session is None or (held := next((e for e in calls if e.id == id), None)) is None:
            raise HeedfulError("No such call is held. It may have been approved and made by now.")
        return session, held

    def _one(
        self, name: str, fields: Mapping[str, Any], problem: str | None = None
    ) -> web.Response:
        session, held = self._found(fields["id"])
        steps = _steps_before(held.id, session.answers.past())
        edited = held.answer.arguments if held.answer else None
        return self._page(
            409 if problem else 200,
            name=name,
            problem=problem,
            held=held,
            arguments=_arguments(held.call.arguments),
            edited=_arguments(edited) if edited else (),
            context=_arguments({n: v for n, v in held.context.items() if n != "conversation"}),
            steps=steps[-_MOST_EVENTS:],
            left_out=max(len(steps) - _MOST_EVENTS, 0),
        )

    def _answer(self, name: str, fields: Mapping[str, Any]) -> web.Response:
        session, held = self._found(fields["id"])
        answers, reason = session.answers, str(fields.get("reason", "")).strip()
        actions: dict[str, Callable[[], None]] = {
            "approve": lambda: answers.approve(held.id, name, changes=_changes(held, fields)),
            "decline": partial(answers.decline, held.id, name, clip(reason, _LONGEST) or None),
            "withdraw": partial(answers.withdraw, held.id, name),
        }
        try:
            actions[fields["action"]]()
        except StoreError:
            raise
        except HeedfulError as error:
            return self._one(name, fields, str(error))
        return web.Response(status=303, headers={"Location": "../"})


def _arguments(given: Mapping[str, Any]) -> list[Argument]:
    found = []
    for name, value in given.items():
        text = value if isinstance(value, str) else encode(value).decode()
        if name.endswith(FIELD_MARK):
            name, text = name.removesuffix(FIELD_MARK), BLANK
        is_hidden = any(each in text for each in (BLANK, FIELD_MARK, f"{MARK.decode()}:"))
        can_change = not is_hidden and printable(text) == text
        found.append(Argument(name, text, isinstance(value, str), can_change))
    return found


def _in_a_line(call: Call, width: int = 240) -> str:
    listed = ", ".join(f"{each.name}={each.text}" for each in _arguments(call.arguments))
    return clip(printable(f"{call.tool}({listed})"), width)


def _changes(held: HeldCall, fields: Mapping[str, Any]) -> dict[str, Any]:
    changes = {}
    for number, each in enumerate(_arguments(held.call.arguments)):
        # A browser sends every line break as CRLF.
        given = str(fields.get(f"argument-{number}", each.text)).replace("\r\n", "\n")
        if each.can_change and given != each.text:
            try:
                changes[each.name] = given if each.is_text else parse(given)
            except (ValueError, RecursionError):
                raise HeedfulError(f"{each.name} must be JSON, such as 12.5 or true.") from None
    return changes


def _steps_before(id: str, lines: list[Line]) -> list[Step]:
    steps = []
    for line in joined(lines):
        if isinstance(line, Held) and line.id == id:
            break
        if isinstance(line, Execution):
            output = line.outcome.output if line.outcome else ""
            steps.append(Step("call", _in_a_line(line.call, _LONGEST), _short(output)))
        elif isinstance(line, Say | Reply) and line.seat != CLIENT:
            steps.append(Step(line.seat, _short(line.text)))
    return steps


def _short(text: str) -> str:
    return clip(printable(text), _LONGEST)
