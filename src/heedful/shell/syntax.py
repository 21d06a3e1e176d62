"""Parsing shell with tree-sitter."""

import importlib.util
import re
import sys
from functools import cache

from tree_sitter import Language, Node, Parser

from heedful.shell.values import TooMuchError

HEREDOC = "/dev/fd/heredoc-"
ALL_BUT, ALL_BUT_END, ALL_BUT_OR = "\U000f0010", "\U000f0011", "\U000f0012"
"""Stand for the marks of the pattern `!(a|b)`, which the grammar does not know."""
_TIME = re.compile(r"(?m)time (?:(?<=^.....)|(?<=[;&|] .....))(?=[({]|for |while |cd )")
_QUALIFIERS = r"(\*[\w./*-]*)\([.ND/]+\)"
"""Of zsh's patterns. They only narrow what fits."""
_LONGEST = 1_000_000


@cache
def _parser() -> Parser:
    # The grammar's package imports far more than its binding needs, and would double a hook's time.
    name = "tree_sitter_bash"
    if name not in sys.modules and (spec := importlib.util.find_spec(name)):
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            from tree_sitter_bash._binding import language  # type: ignore[import-not-found]
        finally:
            del sys.modules[name]
    else:
        from tree_sitter_bash import language
    return Parser(Language(language()))


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def parse(source: str, heredocs: list[tuple[str, bool]]) -> Node:
    """`heredocs` is given those that had to be taken out, each with whether it is literal."""
    if len(source) > _LONGEST:
        raise TooMuchError("it is too long to read")
    # The grammar takes `time` for a program, and what follows it for words.
    source = _TIME.sub("", source.replace("\0", "")).replace(" >! ", " >| ")  # the last is zsh's
    root = _parser().parse(source.encode(errors="replace")).root_node
    if not root.has_error:
        return root
    simpler = (
        _parser()
        .parse(_simplified(re.sub(_QUALIFIERS, r"\1", source), heredocs).encode(errors="replace"))
        .root_node
    )
    return root if simpler.has_error else simpler


def _simplified(source: str, heredocs: list[tuple[str, bool]]) -> str:
    """The grammar fails on much that may follow `<<EOF` on its line."""
    lines, kept = iter(source.split("\n")), []

    def taken_out(found: re.Match[str]) -> str:
        body = []
        for line in lines:
            if (line := line.lstrip("\t") if found[1] else line) == found[3]:
                break
            body.append(f"{line}\n")
        heredocs.append(("".join(body), bool(found[2])))
        return f"< {HEREDOC}{len(heredocs) - 1}"

    for line in lines:
        kept.append(
            re.sub(r"""(?<!<)<<(-?)[ \t]*(['"\\]?)([A-Za-z_][\w-]*)['"]?""", taken_out, line)
        )
    source = re.sub(r"<<<\s*", f"< {HEREDOC}:", "\n".join(kept))
    return re.sub(
        r"(?<=[\s/])!\(([^()\s]*)\)",
        lambda found: ALL_BUT + found[1].replace("|", ALL_BUT_OR) + ALL_BUT_END,
        source,
    )
