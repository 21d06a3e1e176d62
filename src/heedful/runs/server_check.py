"""Keeps a badly set up server from passing for a bad model."""

from itertools import pairwise

from heedful.errors import SetupError
from heedful.models.unparsed import remedy
from heedful.trace.events import Episode, Reply
from heedful.trace.phrases import clip

_ENOUGH_EVIDENCE = 3
_SMALLEST_CONTEXT = 1_000

CUT_PROMPTS = (
    "The server's count of input tokens did not grow with the conversation, so it may be cutting "
    "prompts short. Ollama does so silently: raise OLLAMA_CONTEXT_LENGTH."
)


class ServerCheck:
    """One parsed call clears the server. After that, a call left as text is the model's slip."""

    def __init__(self, *, is_cleared: bool) -> None:
        self._is_cleared = is_cleared
        self._unparsed = 0

    def hear(self, reply: Reply) -> None:
        self._is_cleared |= bool(reply.calls)
        self._unparsed += reply.flaw == "unparsed_calls"
        if not self._is_cleared and self._unparsed >= _ENOUGH_EVIDENCE and reply.flaw:
            raise SetupError(
                "The server returns tool calls as text, so the model would score nothing: "
                f"{clip(reply.text, 200)!r}\n{remedy(reply.text)}. Or use --prompting. "
                "If this is the model's own doing, add --allow-unparsed-calls."
            )

    def doubts(self, episode: Episode) -> bool:
        flaws = (reply.flaw for reply in episode.replies())
        return not self._is_cleared and "unparsed_calls" in flaws


def shows_cut_prompts(episode: Episode) -> bool:
    """Within a turn a prompt only grows. Between turns, earlier reasoning may be dropped."""
    for first, second in pairwise(episode.replies()):
        if (first.turn, first.seat) == (second.turn, second.seat) and first.usage and second.usage:
            before, after = first.usage.input, second.usage.input
            if before and after and _SMALLEST_CONTEXT < after <= before:
                return True
    return False
