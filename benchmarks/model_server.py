"""A model on loopback that makes nine calls and then stops. It prints its port.

Its one argument is the seconds that a reply takes. `GET /` tells when each request came and went.
"""

import asyncio
import json
import sys
import time

STEPS = 10
_spans = []


def _completion(step: int) -> dict:
    message = {"role": "assistant", "content": "Done."}
    if step < STEPS - 1:
        function = {
            "name": f"tool_{step}",
            "arguments": json.dumps({"name": f"n{step}", "limit": 3}),
        }
        call = {"id": f"call_{step}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    reason = "tool_calls" if step < STEPS - 1 else "stop"
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 0,
        "model": "m",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": 4000 + step,
            "completion_tokens": 9,
            "total_tokens": 4009 + step,
        },
    }


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """It shares the cores with what is measured, so it parses as little as it can."""
    try:
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if head.startswith(b"get"):
                content = json.dumps(_spans).encode()
            else:
                length = int(head.partition(b"content-length:")[2].partition(b"\r")[0])
                content = _ANSWERS[(await reader.readexactly(length)).count(b'"tool_call_id"')]
                began = time.monotonic()
                await asyncio.sleep(_DELAY)
                _spans.append((began, began + _DELAY))
            writer.write(_HEAD % len(content) + content)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def _main() -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
_ANSWERS = [json.dumps(_completion(step)).encode() for step in range(STEPS)]

if __name__ == "__main__":
    _DELAY = float(sys.argv[1])
    asyncio.run(_main())
