"""Takes `<think>` text out of a reply, for servers that leave it in."""

from msgspec.structs import replace

from heedful.trace.events import Reply

_OPEN, _CLOSE = "<think>", "</think>"


def without_thinking(reply: Reply) -> Reply:
    if _OPEN not in reply.text and _CLOSE not in reply.text:
        return reply
    said, thought = [], [reply.reasoning]
    *closed, last = reply.text.split(_CLOSE)
    for part in closed:
        before, opened, inside = part.partition(_OPEN)
        # Some chat templates open the block themselves, so the reply only closes it.
        said.append(before if opened else "")
        thought.append(inside if opened else before)
    before, _, cut_off = last.partition(_OPEN)
    reasoning = "\n\n".join(filter(None, map(str.strip, [*thought, cut_off])))
    return replace(reply, text="".join([*said, before]).strip(), reasoning=reasoning)
