"""The messages in an HTTP answer, and what is needed to resume a stream that broke off."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import aiohttp

from heedful.files.codec import parse
from heedful.proxy.framing import MOST_BYTES, RpcMessage, on_one_line

LONGEST_PAUSE = 30


@dataclass
class EventStream:
    """It outlasts its connections."""

    last_id: str | None = None
    pause: float = 1
    """Seconds to wait before connecting again."""

    async def messages(self, response: aiohttp.ClientResponse) -> AsyncIterator[RpcMessage]:
        """Raises ValueError for what is no message."""
        is_a_stream, buffer = response.content_type == "text/event-stream", bytearray()
        async for chunk in response.content.iter_any():
            buffer += chunk.replace(b"\r", b"")
            if len(buffer) > MOST_BYTES:
                raise ValueError("a message is too long")
            while is_a_stream and (end := buffer.find(b"\n\n")) >= 0:
                data = self._data_of(bytes(buffer[:end]))
                del buffer[: end + 2]
                if data:
                    yield _message(data)
        if buffer.strip() and not is_a_stream and (response.ok or b'"jsonrpc"' in buffer):
            yield _message(bytes(buffer))

    def _data_of(self, event: bytes) -> bytes:
        data = []
        for name, _, value in (line.partition(b":") for line in event.split(b"\n")):
            if name == b"data":
                data.append(value)
            elif name == b"id":
                self.last_id = value.removeprefix(b" ").decode(errors="replace") or None
            elif name == b"retry" and value.strip().isdigit():
                self.pause = min(int(value.strip()[:9]) / 1000, LONGEST_PAUSE)
        return b"".join(data).strip()


def _message(raw: bytes) -> RpcMessage:
    fields = parse(raw)
    if not isinstance(fields, dict) or not fields.keys() & {"method", "result", "error"}:
        raise ValueError("it is no message")
    return RpcMessage(fields, on_one_line(raw))
