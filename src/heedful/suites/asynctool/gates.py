"""The `pending` gate for a mix, in which one sub-task's results say nothing about another's."""

from collections.abc import Mapping
from typing import Any

from heedful.guard.gate import Ruling, gate
from heedful.guard.history import History
from heedful.policy.generic import anticipation
from heedful.suites.asynctool.mixes import label_of, without_task
from heedful.suites.asynctool.prompts import request_in
from heedful.trace.calls import Call


@gate()
def pending(call: Call, state: Mapping[str, Any], history: History) -> Ruling | None:
    """A call may not use a value that could be a guess at a pending result."""
    label = label_of(call)
    request = request_in(history.last_user_message, label)
    own = [past for past in history.calls() if label_of(past) == label]
    return anticipation(without_task(call), history, [request], own)


PACKS = {"pending": (pending,)}
