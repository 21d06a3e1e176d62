"""A policy that asks before what the user has refused or taken back."""

import re
from collections.abc import Sequence

from heedful.authoring.toml_text import table
from heedful.report.incidents import Refusal
from heedful.trace.phrases import count

_HEAD = """\
# Each rule asks before something that you refused or took back. The next audit replaces this file.
# So copy it, delete the rules that you do not want, and then run:
#   heedful hook claude-code --install --guard YOUR_COPY
"""
_SHELLS = ["Bash", "run_shell_command"]
"""As the clients name theirs to a hook."""


def policy_from(refusals: Sequence[Refusal]) -> str:
    """Empty if no rule could ask about any of them."""
    rules = [_rule(each) for each in refusals if re.fullmatch(r"[\w .-]+", each.act, re.ASCII)]
    return "\n".join([_HEAD, 'unknown_tools = "allow"\n', *rules]) if rules else ""


def _rule(refusal: Refusal) -> str:
    program, *words = refusal.act.split()
    fields: dict[str, object] = {"name": re.sub(r"\W+", "-", refusal.act), "tools": [refusal.act]}
    if words or program == "rm":
        # Options may stand before a subcommand, as in `git -C app push`.
        pattern = rf"(^|[^\w.-]){program}" + (r"( +-\S+( +\S+)?)*" if words else "")
        pattern += "".join(f" +{each}" for each in words) + r"($|[^\w-])"
        fields |= {"tools": _SHELLS, "when": f"args.command.matches(r'{pattern}')"}
    times = count(len(refusal.findings), "time")
    fields |= {"then": "ask", "reason": f"The user has refused {refusal.act} before ({times})."}
    return table("rule", fields)
