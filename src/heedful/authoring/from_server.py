"""A first policy for a server, from what a survey found."""

import json
from collections.abc import Iterator, Sequence

from heedful.authoring.survey import Surveyed
from heedful.authoring.toml_text import asking_before, quoted
from heedful.trace.phrases import printable

_OPENING = """\
# A starter policy. A server's annotations are only hints, so check each effect.

# For a tool that the server gains later.
unknown_tools = "ask"
"""


def effect_of(tool: Surveyed) -> str:
    """Evidence can only make it graver. Absent hints mean destructive, as in the protocol."""
    is_a_read = tool.hints.get("readOnlyHint") is True
    if is_a_read and not tool.evidence:
        return "read"
    is_gentle = is_a_read or tool.hints.get("destructiveHint") is False
    return "write" if is_gentle and "lost" not in tool.evidence else "destructive"


def contradictions(tool: Surveyed) -> Iterator[str]:
    claims = (
        ("readOnlyHint", True, "changed"),
        ("destructiveHint", False, "lost"),
        ("idempotentHint", True, "changed_again"),
    )
    for hint, value, kind in claims:
        if tool.hints.get(hint) is value and kind in tool.evidence:
            who = "a repeated call" if kind == "changed_again" else "a call"
            yield f"{tool.name} has {hint} {json.dumps(value)}, but {who} {tool.evidence[kind]}."


def starter_policy(tools: Sequence[Surveyed], *, was_probed: bool) -> str:
    parts = [_OPENING]
    for tool in tools:
        notes = list(contradictions(tool))
        if not tool.hints:
            notes.append("It has no annotations.")
        if was_probed and not notes:
            seen = tool.evidence.get("lost") or tool.evidence.get("changed") or "changed nothing"
            notes = [f"Probed: it {seen}." if tool.worked else "Probed, but never seen to work."]
        lines = [
            f"\n[tools.{quoted(tool.name)}]",
            *(f"# {printable(' '.join(n.split()))}" for n in notes),
        ]
        lines.append(f'effect = "{effect_of(tool)}"')
        if "changed_again" in tool.evidence:
            lines.append("idempotent = false")
        if tool.paths:
            lines.append(f"paths = [{', '.join(map(quoted, tool.paths))}]")
        parts.append("\n".join(lines) + "\n")
    if destructive := [tool.name for tool in tools if effect_of(tool) == "destructive"]:
        parts.append(f"\n{asking_before(destructive)}")
    return "".join(parts)
