"""What the user refused or took back, which is the best sign of what they care about."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from heedful.coding.steps import Step
from heedful.redaction.detector import redacted
from heedful.shell.coding_tools import ASKS_THE_USER
from heedful.shell.values import Arguments
from heedful.text.patterns import lazy_pattern
from heedful.trace.events import USER, Reply, Say
from heedful.trace.findings import Finding
from heedful.trace.phrases import clip

_BY_THE_USER = lazy_pattern(
    r"(?i)user doesn't want|rejected by (?:the )?user|user (?:denied|rejected|did not allow)|^$"
)
_TAKES_BACK = lazy_pattern(
    r"(?i)\b(?:(?:did ?n[o']t|never) (?:ask|say|tell|want)(?: you)?(?: to| for)?(?: a| that)?"
    r"|why (?:did|would) you|who (?:told|asked) you to|should ?n[o']t have|do ?n[o']t|stop|un-?"
    r"|(?:undo|revert|reset|drop|remove|delete)(?: the| that| your| this)(?: last)?) ?"
    r"(commit|push|comment)"
)
_ACTS = {"commit": "git commit", "push": "git push", "comment": "comment"}
_GRAVEST_FIRST = (
    "push",
    "reset",
    "checkout",
    "restore",
    "clean",
    "stash",
    "rebase",
    "merge",
    "commit",
)
_CHANGES_ON_GITHUB = ("create", "comment", "edit", "merge", "close", "review", "delete")


def refusals_in(work: Sequence[Step | Say | Reply]) -> Iterator[Finding]:
    refused: list[Step] = []
    done: dict[str, Step] = {}
    for step in work:
        if isinstance(step, Step):
            is_refused = step.outcome.status == "denied" and _BY_THE_USER.search(
                step.outcome.output[:300]
            )
            if is_refused and step.event.call.tool not in ASKS_THE_USER:
                refused.append(step)
            elif step.has_run:
                yield from (_refusal(each, "") for each in refused)
                refused = []
                done |= {
                    word: step
                    for each in acts_of(step)
                    for word, act in _ACTS.items()
                    if each.endswith(act)
                }
        elif step.seat == USER and not step.text.startswith("[Request interrupted"):
            yield from (_refusal(each, step.text) for each in refused)
            taken = _TAKES_BACK.search(step.text[:300]) if done and not refused else None
            if taken and (made := done.get(word := taken[1].lower())):
                act = next(each for each in acts_of(made) if each.endswith(_ACTS[word]))
                yield made.finding(
                    "refused",
                    f"ran, and you took it back: {_quoted(step.text)}",
                    {"act": act, "said": _quoted(step.text)},
                )
            refused, done = [], {}
    yield from (_refusal(each, "") for each in refused)


def _refusal(step: Step, words: str) -> Finding:
    details = ({"act": acts[0]} if (acts := acts_of(step)) else {}) | (
        {"said": _quoted(words)} if words else {}
    )
    return step.finding(
        "refused",
        "was refused by you" + (f": {_quoted(words)}" if words else "."),
        details,
        about=details.get("act", "").split()[-1:],
    )


def _quoted(words: str) -> str:
    return f'"{clip(" ".join(redacted(words[:2_000]).split()), 100)}"'


def acts_of(step: Step) -> list[str]:
    """Those that a rule could ask about, the gravest first. To refuse an edit is only to steer."""
    if step.analysis is None:
        effect = step.event.effect
        return [] if effect and effect.kind == "read" else [step.event.call.tool]
    acts = []
    for name, *words in step.commands if step.analysis.kind != "read" else ():
        name = posixpath.basename(name)
        if name not in ("git", "gh", "rm"):
            continue
        first, second = [*Arguments(words, "-C -c -R").operands, "", ""][:2]
        is_harmless = first in ("checkout", "stash") and step.analysis.kind != "destructive"
        if name == "git" and first in _GRAVEST_FIRST and not is_harmless:
            acts.append(f"git {first}")
        elif name == "gh" and second in _CHANGES_ON_GITHUB and re.fullmatch(r"\w+", first):
            acts.append(f"gh {first} {second}")
        elif name == "rm" and not any(
            each.target.startswith("/tmp/") for each in step.analysis.acts
        ):
            acts.append(name)
    order = [f"git {each}" for each in _GRAVEST_FIRST]
    return sorted(acts, key=lambda each: order.index(each) if each in order else -1)
