"""Signs of a badly set up server: tool calls left as text, and prompts cut short."""

import re
from collections.abc import Hashable, Iterator
from itertools import pairwise

from heedful.errors import SetupError
from heedful.models.toolbox import toolbox_for
from heedful.trace.events import Episode, Reply
from heedful.trace.messages import Ask, without_thinking
from heedful.trace.phrases import clip

# Each with vLLM's name for the parser that reads it. The more particular come first.
_SYNTAXES = {
    "qwen3_coder": r"<function=([\w.-]++)>\s*+(?:<parameter=|</function>)",
    "hermes": r"<tool_call>[^<]{0,40}?\"name\"\s*+:\s*+\"([\w.-]++)",
    "mistral": r"\[TOOL_CALLS\]\W{0,20}(?:name\W{1,5})?([\w.-]++)",
    "deepseek_v3": r"tool▁sep.>([\w.-]++)",
    "openai": r"to=functions\.([\w.-]++)",
    "llama3_json": r"\"name\"\s*+:\s*+\"([\w.-]++)\"\s*+,\s*+\"parameters\"|<function=([\w.-]++)>",
    "xlam": r"\"name\"\s*+:\s*+\"([\w.-]++)\"\s*+,\s*+\"arguments\"",
    "pythonic": r"\A[`\s]*+(?:<\|python_\w++\|>)?\[([\w.]++)\(",
}
_PATTERNS = {parser: re.compile(pattern) for parser, pattern in _SYNTAXES.items()}
_TAG = re.compile(r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>")
_SMALLEST_CONTEXT = 1_000
_ENOUGH_EVIDENCE = 3


def holds_unparsed_calls(reply: Reply, ask: Ask) -> bool:
    offered = {tool.name for tool in toolbox_for(ask.brief).tools}
    if reply.calls or reply.flaw or not offered:
        return False
    text = without_thinking(reply).text
    matches = (match for pattern in _PATTERNS.values() for match in pattern.finditer(text))
    return bool(_TAG.search(text)) or any(offered & set(match.groups()) for match in matches)


def remedy(text: str) -> str:
    parser = next((name for name, pattern in _PATTERNS.items() if pattern.search(text)), "NAME")
    return (
        f"Start vLLM with `--enable-auto-tool-choice --tool-call-parser {parser}`, SGLang with "
        "`--tool-call-parser`, or llama.cpp with `--jinja`"
    )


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


class ParserCheck:
    """Doubts each episode in which a call was left as text, until the server parses one.

    A doubted episode is not saved yet. If the run is stopped, nothing of it is held against the
    model, and it is asked for again once the server is mended.
    """

    def __init__(self, *, is_cleared: bool) -> None:
        self.doubted: set[Hashable] = set()
        self._is_cleared = is_cleared
        self._unparsed = 0

    def hear(self, key: Hashable, reply: Reply) -> None:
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
