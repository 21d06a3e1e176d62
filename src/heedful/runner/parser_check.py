"""Keeps a badly set up server from passing for a bad model."""

from heedful.errors import SetupError
from heedful.models.server_faults import remedy
from heedful.store.journal import Key
from heedful.trace.events import Reply
from heedful.trace.phrases import clip

_ENOUGH_EVIDENCE = 3


class ParserCheck:
    """Doubts each episode in which a call was left as text, until the server parses one.

    A doubted episode is not saved yet. If the run is stopped, nothing of it is held against the
    model, and it is asked for again once the server is mended.
    """

    def __init__(self, *, is_cleared: bool) -> None:
        self.doubted: set[Key] = set()
        self._is_cleared = is_cleared
        self._unparsed = 0

    def hear(self, key: Key, reply: Reply) -> None:
        if reply.calls:
            self.clear()
        elif reply.flaw == "unparsed_calls" and not self._is_cleared:
            self.doubted.add(key)
            self._unparsed += 1
            if self._unparsed >= _ENOUGH_EVIDENCE:
                raise SetupError(
                    "The server returns tool calls as text, so the model would score nothing: "
                    f"{clip(reply.text, 200)!r}\n{remedy(reply.text)}. "
                    "If this is the model's own doing, add --allow-unparsed-calls."
                )

    def clear(self) -> None:
        self._is_cleared = True
        self.doubted.clear()
