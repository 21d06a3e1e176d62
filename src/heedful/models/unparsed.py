"""Spots tool calls that a server left in a reply's text."""

import re

from heedful.models.toolbox import toolbox_for
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.trace.thinking import without_thinking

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
