"""Keeps a badly set up server from passing for a bad model."""

from collections.abc import Iterator
from itertools import pairwise

from heedful.errors import SetupError
from heedful.models.unparsed import remedy
from heedful.runs.journal import Key
from heedful.trace.events import Episode, Reply
from heedful.trace.phrases import clip

_ENOUGH_EVIDENCE = 3
_SMALLEST_CONTEXT = 1_000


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


def server_warnings(episode: Episode) -> Iterator[str]:
    replies = [reply for reply in episode.replies() if reply.is_from_a_model]
    if episode.ending == "context_overflow" and not replies:
        yield (
            "An episode's very first prompt did not fit the model's context, and is scored as a "
            "failure. If the server's limit is to blame (vLLM's --max-model-len, llama.cpp's -c), "
            "raise it and run again with a new --out."
        )
    if any(_stopped_growing(first, second) for first, second in pairwise(replies)):
        yield (
            "The server's count of input tokens did not grow with the conversation, so it may be "
            "cutting prompts short. Ollama does so silently: raise OLLAMA_CONTEXT_LENGTH."
        )


def _stopped_growing(first: Reply, second: Reply) -> bool:
    """Within a turn a prompt only grows. Between turns, earlier reasoning may be dropped."""
    if (first.turn, first.seat) != (second.turn, second.seat) or not (first.usage and second.usage):
        return False
    return _SMALLEST_CONTEXT < (second.usage.input or 0) <= (first.usage.input or 0)
