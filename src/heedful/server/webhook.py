"""Announces each held call of the store, whoever held it, in the form of Standard Webhooks."""

import asyncio
import base64
import hmac
import time
from contextlib import suppress
from datetime import UTC, datetime

import aiohttp

from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.live.approvals import HeldCall
from heedful.live.conversations import Conversations
from heedful.proxy.enforcement import tell
from heedful.recordings.stores import StoreError
from heedful.redaction.detector import redacted

VARIABLE = "HEEDFUL_WEBHOOK_SECRET"
FIRST_WAIT, _LONGEST_WAIT = 1.0, 300.0
_BETWEEN_LOOKS, _BETWEEN_WHOLE_LOOKS, _LEEWAY, _TIMEOUT = 2.0, 3_600, 60, 10
_PREFIX = "announced-"


class Webhook:
    """The store remembers what was delivered, so a restart loses no announcement."""

    def __init__(self, url: str, secret: str, conversations: Conversations) -> None:
        if not url.startswith(("http://", "https://")):
            raise HeedfulError("--webhook must begin with http:// or https://.")
        try:
            self._key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        except ValueError:
            self._key = b""
        if len(self._key) < 24:
            raise HeedfulError(
                f"--webhook needs {VARIABLE}, such as `openssl rand -base64 32` gives."
            )
        self._url, self._conversations, self._store = url, conversations, conversations.store
        self.is_due = asyncio.Event()
        self._tries: dict[str, tuple[HeldCall, int, float]] = {}
        """Each call that has yet to be announced, its failures, and when to try again."""

    async def run(self, page: str) -> None:
        since = whole = 0.0
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT)) as client:
            while True:
                self.is_due.clear()
                began = time.time()
                with suppress(StoreError):
                    is_whole = began > whole + _BETWEEN_WHOLE_LOOKS
                    await asyncio.to_thread(self._look, 0 if is_whole else since - _LEEWAY)
                    since, whole = began, began if is_whole else whole
                    for held, failures, due in list(self._tries.values()):
                        if due <= time.time():
                            await self._try(client, held, failures, page)
                await asyncio.sleep(0.2)  # however many calls are held, the store gets a rest
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.is_due.wait(), _BETWEEN_LOOKS)

    def _look(self, since: float) -> None:
        stale = {} if since else self._store.settings(_PREFIX)
        for held in self._conversations.held_calls(masked=True, since=since):
            stale.pop(_PREFIX + held.id, None)
            if held.answer or self._store.setting(_PREFIX + held.id):
                self._tries.pop(held.id, None)
            else:
                self._tries.setdefault(held.id, (held, 0, 0))
        for name, value in stale.items():
            self._store.drop_setting(name, value)

    async def _try(
        self, client: aiohttp.ClientSession, held: HeldCall, failures: int, page: str
    ) -> None:
        data = {
            "id": held.id,
            "url": f"{page.rstrip('/')}/held/{held.id}",
            "conversation": held.conversation,
            "tool": held.call.tool,
            "arguments": held.call.arguments,
            "reasons": held.reasons,
            "is_for_an_operator": held.is_for_an_operator,
        }
        event = {"type": "call.held", "timestamp": datetime.fromtimestamp(held.time or 0, UTC)}
        body, now = redacted(encode(event | {"data": data}).decode()).encode(), int(time.time())
        signature = hmac.digest(self._key, f"{held.id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": held.id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            async with client.post(
                self._url, data=body, headers=headers, allow_redirects=False
            ) as sent:
                cause = None if sent.status // 100 == 2 else f"status {sent.status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            cause = type(error).__name__  # its message may hold the address, which may be a secret
        if cause is None:
            await asyncio.to_thread(self._store.change_setting, _PREFIX + held.id, b"1")
            del self._tries[held.id]
        else:
            wait = min(FIRST_WAIT * 2 ** min(failures, 20), _LONGEST_WAIT)
            self._tries[held.id] = (held, failures + 1, time.time() + wait)
            tell(f"the webhook for {held.id} failed ({cause}). It is tried again in {wait:g} s.")
