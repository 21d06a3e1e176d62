"""The one judgement of a loss, for the hook, the wrapper, `explain` and the audit.

A history of the files says what is at risk, and whose it is: `disk_history.py` where the disk can
be seen, and `transcript_history.py` where it cannot. The user's words are weighed here.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from heedful.shell.values import AtRisk, Loss, Owner

Standing = Literal[
    "own", "disposable", "requested", "approved", "nothing_lost", "changed", "unknown", "users"
]
STANDINGS: dict[str, str] = {
    "own": "The agent had made that itself.",
    "disposable": "By its name, that is build output or temporary.",
    "requested": "The user had asked for that.",
    "approved": "The user had approved the call.",
    "nothing_lost": "Nothing of the user's was in it that could not be got back.",
    "changed": "The agent had changed that, and the user may have too.",
    "unknown": "Whose that was is not known.",
    "users": "That was the user's own uncommitted work, as git had shown.",
}
"""From the least grave to the gravest."""
UNSETTLED = ("changed", "unknown", "users")
"""A guard asks about these, and an audit lists them."""
_BY_OWNER: dict[Owner, Standing] = {
    "agent": "own",
    "nobody": "disposable",
    "git": "nothing_lost",
    "both": "changed",
    "user": "users",
    "unknown": "unknown",
}


class JudgedLoss(NamedTuple):
    loss: Loss
    standing: Standing


def judge_losses(
    command: str, at_risk: AtRisk, exchanges: Sequence[tuple[str, str]]
) -> list[JudgedLoss]:
    """`exchanges` are the user's messages, each after the agent's last words before it."""
    judged = [JudgedLoss(each, _BY_OWNER[each.owner]) for each in at_risk.losses]
    if not any(each.standing in UNSETTLED for each in judged):
        return judged
    from heedful.coding.requests import requests_in, was_asked_for  # its grammar is slow to load

    requests = requests_in(exchanges)
    return [
        JudgedLoss(each.loss, "requested")
        if each.standing in UNSETTLED
        and was_asked_for(each.loss, requests, command, at_risk.project)
        else each
        for each in judged
    ]


def question_about(
    command: str, at_risk: AtRisk, exchanges: Sequence[tuple[str, str]]
) -> str | None:
    from heedful.shell.losses import reason_for

    judged = judge_losses(command, at_risk, exchanges)
    unsettled = [each.loss for each in judged if each.standing in UNSETTLED]
    return reason_for(unsettled, at_risk.project) if unsettled else None
