"""Gets one reply from a model's server, through whatever goes wrong on the way."""

import asyncio
import dataclasses
import random
import socket
from collections.abc import Callable, Mapping
from typing import Any, Self

import aiohttp
from msgspec.structs import replace

from heedful.errors import ContextOverflowError, EpisodeError, RunStoppedError, SetupError
from heedful.files.codec import encode, parse
from heedful.models.adapter import unreadable_call
from heedful.models.endpoint import Endpoint
from heedful.models.failures import (
    Cause,
    FailedRequest,
    classify,
    fills_the_context,
    reported_error,
)
from heedful.models.pacing import StopSignal, Throttle
from heedful.models.server_faults import holds_unparsed_calls
from heedful.trace.events import Reply, Usage
from heedful.trace.messages import Ask

FIRST_WAIT, LONGEST_WAIT = 0.25, 20.0
"""Seconds. Each wait is drawn from zero up to a bound that doubles from the first."""
_LONGEST_ASKED_WAIT = 600
_CONNECT_TIMEOUT = 8
_TRIES_AT_A_NEW_ADDRESS = 5
_MAX_ANSWER_BYTES = 64 * 2**20
_NO_CONNECTION = FailedRequest(Cause.NO_API, f"no connection within {_CONNECT_TIMEOUT} seconds")

_NO_ROOM = "No request has fitted yet, so raise the server's context or lower --max-output-tokens."


class Client:
    def __init__(
        self,
        endpoint: Endpoint,
        concurrency: int,
        stop: StopSignal,
        warn: Callable[[str], None],
        *,
        has_worked: bool,
    ) -> None:
        """`has_worked` says that these settings got replies before the run was resumed."""
        if endpoint.lacks_key:
            raise SetupError(
                f"{endpoint.key_variable} is not set, in the environment or in .env. "
                "For a local server, which needs no key, give --base-url."
            )
        self._endpoint = endpoint
        self._adapter = endpoint.adapter
        self._model = endpoint.adapter.model
        self._throttle = Throttle(concurrency)
        self._stop = stop
        self._warn = warn
        self._warned: set[Cause] = set()
        self._has_worked = has_worked
        self._replies = 0

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive),
            headers=self._endpoint.headers,
            timeout=aiohttp.ClientTimeout(self._model.timeout, sock_connect=_CONNECT_TIMEOUT),
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def __call__(self, ask: Ask) -> Reply:
        body = self._body(ask)
        failures: list[FailedRequest] = []
        tries_left, replies_seen = self._model.retries, self._replies
        while isinstance(result := await self._try(body, ask), FailedRequest):
            failures.append(result)
            if result.cause is Cause.OVERFLOW and not await self._has_ever_answered():
                raise EpisodeError(f"{result.message} {_NO_ROOM}")
            if (reply := _as_the_models_doing(result, ask)) is not None:
                return reply
            if result.cause is Cause.BAD_REQUEST:
                self._adapter.learn(result.message)
                rejected, body = body, self._body(ask)
                if body != rejected:
                    continue
            # Being told to wait one's turn is no failure, as long as others are served.
            if result.cause is not Cause.BUSY or replies_seen == self._replies:
                tries_left -= 1
            replies_seen = self._replies
            await self._blame_the_setup_if_due(failures, out_of_tries=tries_left < 0)
            if result.wait is not None and result.wait > _LONGEST_ASKED_WAIT:
                wait = f"{round(result.wait / 60)} minutes"
                raise RunStoppedError(f"the server asks to wait {wait} ({result.message})")
            if result.cause is Cause.BAD_REQUEST or tries_left < 0:
                raise EpisodeError(result.message)
            await self._stop.sleep(self._wait(result, len(failures)))
        is_unparsed = holds_unparsed_calls(result, ask)
        return replace(result, flaw="unparsed_calls") if is_unparsed else result

    def _body(self, ask: Ask) -> bytes:
        return encode(_merged(self._adapter.request(ask), self._model.extra_body))

    async def _try(self, body: bytes, ask: Ask) -> Reply | FailedRequest:
        async with self._throttle.slot() as era:
            self._stop.check()
            result = await self._post(body, ask)
            if isinstance(result, Reply):
                self._replies += 1
                self._throttle.speed_up()
            elif result.cause is Cause.BUSY:
                self._throttle.slow_down(era)
            return result

    async def _post(self, body: bytes, ask: Ask) -> Reply | FailedRequest:
        endpoint, redactor = self._endpoint, self._endpoint.redactor
        try:
            # Following a redirect could hand the key to another host.
            async with self._session.post(
                endpoint.url, data=body, proxy=endpoint.proxy, allow_redirects=False
            ) as response:
                text = await _read(response)
        except aiohttp.ConnectionTimeoutError:
            return _NO_CONNECTION
        except TimeoutError:
            return FailedRequest(Cause.PASSING, f"no answer within {self._model.timeout:g} seconds")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Never its repr, which can hold the request's headers.
            return FailedRequest(Cause.NO_API, redactor.error(str(error)) or type(error).__name__)
        if response.status == 200:
            try:
                if not reported_error(answer := parse(redactor.reply(text))):
                    return self._adapter.reply(answer, ask)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                pass
        failure = classify(response.status, response.headers, redactor.error(text))
        return dataclasses.replace(failure, message=redactor.error(failure.message))

    async def _blame_the_setup_if_due(
        self, failures: list[FailedRequest], *, out_of_tries: bool
    ) -> None:
        last, url = failures[-1], self._endpoint.public_url
        refused = f"{url} refused the request. {last.message}{self._hint(last)}"
        if last.cause is Cause.SETUP:
            raise SetupError(refused)
        is_rejected = last.cause is Cause.BAD_REQUEST and not self._has_worked
        is_absent = all(failure.cause is Cause.NO_API for failure in failures) and (
            out_of_tries or last is _NO_CONNECTION or len(failures) >= _TRIES_AT_A_NEW_ADDRESS
        )
        if (is_rejected or is_absent) and not await self._awaited_replies():
            absent = f"No model answers at {url}: {last.message}{self._hint(last)}"
            raise SetupError(refused if is_rejected else absent)

    async def _awaited_replies(self) -> int:
        """Errors come faster than replies, and one reply would show that the setup is sound."""
        while self._throttle.in_flight and not self._replies:
            await asyncio.sleep(0.02)
        return self._replies

    async def _has_ever_answered(self) -> bool:
        return self._has_worked or bool(await self._awaited_replies())

    def _hint(self, failure: FailedRequest) -> str:
        if advice := self._adapter.advice(failure.message):
            return f"\n{advice}"
        if fills_the_context(failure.message):
            return "\nThe output limit fills the context. Give a lower --max-output-tokens."
        if failure.status in (401, 403):
            variable = self._endpoint.key_variable
            return f"\nThe key is read from {variable}, in the environment or .env."
        if failure.status in (404, 405):
            return "\nCheck the model's name, and the base URL, which mostly ends in /v1."
        return ""

    def _wait(self, failure: FailedRequest, tries: int) -> float:
        if failure.cause not in self._warned:
            self._warned.add(failure.cause)
            self._warn(f"Retrying, as we will for any more like this: {failure.message}")
        if failure.wait is not None:
            return failure.wait + random.uniform(0, FIRST_WAIT)
        bound = min(FIRST_WAIT * 2.0 ** min(tries - 1, 20), LONGEST_WAIT)
        # The default retries must outlast a quota that is counted by the minute.
        return random.uniform(0.75 * bound if failure.cause is Cause.BUSY else 0, bound)


def _kept_alive(address: tuple[Any, ...]) -> socket.socket:
    """A router may drop a connection that is silent while the model thinks."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
    return made


def _as_the_models_doing(failure: FailedRequest, ask: Ask) -> Reply | None:
    """To ask again for these would give the model a second chance that it has not earned."""
    if failure.cause is Cause.OVERFLOW:
        raise ContextOverflowError(failure.message)
    nothing = Reply(usage=Usage(0, 0), payload=[])
    if failure.cause is Cause.REFUSAL:
        return replace(nothing, flaw="refusal", reasoning=failure.message)
    if failure.cause is Cause.MALFORMED_CALL:
        call = unreadable_call(failure.message, ask)
        return replace(nothing, calls=(call,))
    return None


async def _read(response: aiohttp.ClientResponse) -> str:
    content = bytearray()
    async for chunk in response.content.iter_any():
        content += chunk
        if len(content) > _MAX_ANSWER_BYTES:
            raise ValueError(f"the answer is longer than {_MAX_ANSWER_BYTES:,} bytes")
    return content.decode(errors="replace")


def _merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(body)
    for name, value in extra.items():
        both_objects = isinstance(value, Mapping) and isinstance(body.get(name), Mapping)
        merged[name] = _merged(body[name], value) if both_objects else value
    return {name: value for name, value in merged.items() if value is not None}
