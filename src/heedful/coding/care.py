"""The gates that ask before a secret gets out, and before a careless use of git."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from heedful.coding.destinations import (
    SENDERS,
    destination_of,
    destination_of_a_tool,
    files_sent_by,
)
from heedful.coding.runners import skips_the_hooks
from heedful.files.codec import encode
from heedful.guard.commands import analysed
from heedful.guard.gate import Ruling, ask, gate
from heedful.guard.history import History
from heedful.guard.readonly import viewed
from heedful.redaction.sources import Credential, credentials_in, is_a_file_of_secrets
from heedful.shell.coding_tools import file_shown_by
from heedful.shell.values import Arguments
from heedful.trace.calls import Call

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis


@gate()
def secrets(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """The user must approve a call that would print, commit, push or post a secret."""
    reasons = _seen(secrets.name, history)
    if history.at_risk is None:
        reasons = list(_by_its_words(call, _analysis(call, history)))
    return ask(" ".join(reasons[:3])) if reasons else None


@gate()
def git_care(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """The user must approve a push to the default branch, a skipped hook, and a commit of files
    that the agent has not changed.
    """
    reasons, analysis = _seen(git_care.name, history), _analysis(call, history)
    for words in (each for each in analysis.commands if each[0] == "git") if analysis else ():
        if skips_the_hooks(words, str(call.arguments)):
            reasons.append("This skips git's hooks. Mend what they find instead.")
        operands = Arguments(words[1:], "-C -c").operands
        is_a_push = history.at_risk is None and operands[:1] == ["push"]
        if is_a_push and any(re.search(r"(?:^\+?|[:/])(?:main|master)$", e) for e in operands[2:]):
            reasons.append("This pushes to the default branch. Push to another branch instead.")
    return ask(" ".join(reasons[:3])) if reasons else None


secrets, git_care = (replace(each, uses_history=False) for each in (secrets, git_care))


def _seen(name: str, history: History) -> list[str]:
    hazards = history.at_risk.hazards if history.at_risk else ()
    return [each.reason for each in hazards if each.gate == name]


def _analysis(call: Call, history: History) -> "Analysis | None":
    runs = tool.runs if (tool := history.tool(call.tool)) else None
    return analysed(call, runs, history.folder) if runs and runs.language == "shell" else None


def _by_its_words(call: Call, analysis: "Analysis | None") -> Iterator[str]:
    """Where the disk cannot be seen, a file of secrets is known by its name."""
    shown = [*filter(None, [file_shown_by(call.tool, call.arguments)])]
    if analysis and analysis.commands and analysis.commands[-1][0] == "cat" and not analysis.acts:
        shown += analysis.commands[-1][1:]
    for name in filter(is_a_file_of_secrets, shown):
        yield f"This would show the model the secrets in {name}. List their names alone."
    for words in analysis.commands if analysis else ():
        if words[0] not in SENDERS:
            continue
        files = filter(is_a_file_of_secrets, files_sent_by(words))
        found = [*map(Credential.for_a_file, files), *credentials_in(" ".join(words))]
        for each in (each for each in found if not each.is_scrubbed):
            if where := destination_of(words, each, ""):
                yield f"This would send {each} to {where}. Leave the value out."
    if analysis is None and call.tool.startswith(("mcp_", "Web", "web_")):
        for each in credentials_in(text := encode(viewed(call.arguments)).decode()):
            if not each.is_scrubbed and (where := destination_of_a_tool(call.tool, text, each, "")):
                yield f"This would send {each} to {where}. Leave the value out."
