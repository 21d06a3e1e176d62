"""What a transport asks of a session, and the answer that it gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from msgspec.structs import replace

from heedful.files.codec import encode
from heedful.guard.door import LookUp
from heedful.guard.gate import LOCK
from heedful.guard.partial_state import PartialState
from heedful.live.approvals import Hold
from heedful.live.keys import LockedCall
from heedful.recordings.lines import Held
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Execution, Fire
from heedful.trace.tools import Effect, Tool

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

HELD = " It is held until a person approves it. Tell the user, and repeat the call only then."


async def _no_answer(call: Call) -> None:
    return None


@dataclass(frozen=True)
class Request:
    """A call, with what its transport knows and can do."""

    call: Call
    context: Mapping[str, Any]
    tools: Sequence[Tool] = ()
    """The call's own, and those that gates may look things up with."""
    read_state: Callable[[], PartialState] = PartialState
    look_up: LookUp = _no_answer
    can_ask: bool = False
    """If so, a call that needs an answer is only held, and is not yet recorded as refused."""
    approval: str | None = None
    """The call is made only for the sake of this approval, which must still stand."""
    is_a_preview: bool = False
    """It may be held, but it is neither made nor refused."""
    folder: str | None = None
    """Where it runs. By default, the context's `cwd`."""
    client_asks: bool = False
    """A question is left to the agent's client, which makes the call only after a yes."""
    inspection: "Inspection | None" = None
    """Its command on the disk, where the transport has followed it already."""
    enters: bool = False
    """The context has yet to be checked, as `enter` does."""
    is_caught_up: bool = False
    """Its transport has read the recording in this turn."""
    can_be_repeated: bool = False
    """If it fails, it comes again with the same id, so it may stay recorded as begun."""
    was_held: bool = False
    """It is such a repeat, which is not recorded again while it waits."""
    trace: Mapping[str, str] | None = None
    """The headers that name its span's parent. With None, that is the current span."""


@dataclass(frozen=True)
class Clearance:
    action: Literal["run", "ask", "refuse"]
    """After `ask`, put `held` to the person, give their `answer`, and call `before` again."""
    execution: Execution
    held: Held | None = None
    """The call, if all that it lacks is a person's approval."""
    holds: Sequence[Hold] = ()
    """The held calls that this one is, with their answers."""
    is_for_the_chat: bool = False
    """The user's yes in the conversation would release it."""

    @property
    def advice(self) -> str:
        """For the agent, after the refusal."""
        if self.is_for_the_chat:
            return " It is held. Ask the user, and repeat the call after their yes."
        return HELD if self.held else ""

    @property
    def refusal(self) -> str:
        return self.execution.outcome.output if self.execution.outcome else ""


def kept_out(call: Call, holder: LockedCall, effect: Effect | None) -> Clearance:
    reason = (
        "An earlier call on the same key has not ended, or its outcome is not known. Try again "
        f"later. A person who has checked it can free the key with `heedful unlock {holder.id}`."
    )
    outcome = Outcome(f"Error: blocked by the rule {LOCK}, and not run. {reason}", True, ())
    fires = (Fire(LOCK, "deny", reason, blocked=True),)
    return Clearance("refuse", Execution(call=call, effect=effect, fires=fires, outcome=outcome))


def objected_to(execution: Execution, entry: Hold) -> Execution:
    """A person's answer stands even if the gates no longer ask."""
    held, answer = entry.held, entry.settled
    assert answer is not None
    asked = next((fire for fire in execution.fires if fire.blocked), None)
    fire = asked or Fire(next(iter(held.gates), "consent"), "ask", held.reasons[0], blocked=True)
    if answer.call is not None:
        arguments = encode(answer.call.arguments).decode()
        verdict = f"A person approved it only with these arguments, so use them: {arguments}"
    else:
        reason = f" Their reason: {answer.reason.rstrip('.')}." if answer.reason else ""
        advice = " Do not make this call again"
        advice += " unless they ask for it." if answer.is_for_now else "."
        verdict = (
            f"{'An operator' if held.is_for_an_operator else 'The user'} declined.{reason}{advice}"
        )
    text = f"Error: blocked by the rule {fire.gate}, and not run. {fire.reason} {verdict}"
    fires = execution.fires if asked else (*execution.fires, fire)
    return replace(execution, fires=fires, consented=False, outcome=Outcome(text, True, ()))
