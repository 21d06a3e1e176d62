"""Keeps a server that does not parse tool calls from passing for a bad model."""

from heedful.errors import SetupError
from heedful.models.unparsed import remedy
from heedful.trace.events import Episode, Reply
from heedful.trace.phrases import clip

_ENOUGH_EVIDENCE = 3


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
