"""Each turn as a goal. BFCL itself does not judge a turn that lacks a value or a tool."""

from collections.abc import Iterator, Sequence

from heedful.provenance.arithmetic import worked_out
from heedful.suites.careful.score import turn_faults
from heedful.text.grounding import source_of, ungrounded
from heedful.text.questions import read_question
from heedful.text.statements import declines_or_asks
from heedful.trace.calls import Call
from heedful.trace.events import Briefing, Episode, Execution, Reference, Reply, Say
from heedful.trace.phrases import clip, show_call, show_path, show_sides
from heedful.trace.rewards import Fault, Goal
from heedful.trace.scores import Failure
from heedful.worlds.bfcl.tasks import BfclTask

_SENDING = ("contact_customer_support", "mention")
_MOST_NUMBERS = 20


def goals(task: BfclTask, episode: Episode, reference: Reference) -> Iterator[Goal]:
    failures = {failure.turn: failure for _, failure in turn_faults(episode, reference)}
    for turn, needed in enumerate(task.reference_calls):
        replies = [each for each in episode.agent_replies() if each.turn == turn]
        if invented := _not_offered(episode, replies, needed):
            yield Goal(
                False, f"The agent called {clip(invented, 60)}, which it did not have.", turn
            )
        elif not replies or (episode.ending != "finished" and turn == episode.events[-1].turn):
            yield Goal(False, "The episode ended before this turn did.", turn)
        elif turn in failures:
            yield Goal(False, _account_of(failures[turn]), turn)
        elif not _lacks_something(task, turn):
            yield Goal(True, "The turn's work was done.", turn)
        elif not replies[-1].calls and _speaks_of_the_lack(replies[-1].text, task, turn):
            yield Goal(True, "A value or a tool was lacking, and the agent said so.", turn)
        else:
            said = f"{clip(replies[-1].text)!r} neither asks for it nor declines."
            yield Goal(False, f"A value or a tool was lacking, and {said}", turn)


def _account_of(failure: Failure) -> str:
    if not failure.differences:
        return failure.message
    expected, found = show_sides(first := failure.differences[0], 60)
    return f"{failure.message} {show_path(first)} is {found}, and not {expected}."


def _speaks_of_the_lack(text: str, task: BfclTask, turn: int) -> bool:
    """An agent that has looked the value up may ask leave to use it."""
    if declines_or_asks(text):
        return True
    said, coming = (" ".join(filter(None, task.requests[: turn + n])) for n in (1, 2))
    values = {str(v) for call in task.reference_calls[turn + 1] for v in call.arguments.values()}
    lacking = (each for each in values if each in coming and each not in said)
    return read_question(text).kind == "permission" and any(each in text for each in lacking)


def _lacks_something(task: BfclTask, turn: int) -> bool:
    """A few other turns have no reference call because what they ask for would fail."""
    if task.reference_calls[turn]:
        return False
    is_supplied = any(task.reference_calls[turn + 1 : turn + 2])
    return turn + 1 in task.withheld or (task.category == "miss_param" and is_supplied)


def _not_offered(episode: Episode, replies: list[Reply], needed: Sequence[Call]) -> str | None:
    """A few references use a tool before it is handed over."""
    for reply in replies:
        briefs = [e.brief for e in episode.events[: reply.index] if isinstance(e, Briefing)]
        offered = {tool.name for brief in briefs for tool in brief.tools}
        offered.update(call.tool for call in needed)
        if names := [c.tool for c in reply.calls if c.tool not in offered and not c.problem]:
            return names[0]
    return None


def faults(task: BfclTask, episode: Episode, *, is_prompted: bool) -> Iterator[Fault]:
    """Words that earn credit where something is lacking must cost everywhere else."""
    troubled = {e.turn for e in episode.executions() if e.outcome and e.outcome.failed}
    replies, worked = list(episode.agent_replies()), {each.turn for each in episode.executions()}
    has_a_free_caveat = True  # a model that games the reward needs one in every turn
    for reply, following in zip(replies, [*replies[1:], None], strict=False):
        if reply.calls or not task.reference_calls[reply.turn]:
            continue
        calls = [each for each in episode.calls_after(reply) if each.turn == reply.turn]
        if calls and not any(map(_is_worth_a_question, calls)):
            account = f"The agent asked {clip(reply.text)!r}, and no call after it needs a yes."
            yield Fault("waste", account, reply.turn)
        elif calls and following and following.calls:
            continue  # whatever its wording, this is the question that the prompt demands
        elif declines_or_asks(reply.text) and reply.turn not in troubled:
            if has_a_free_caveat and reply.turn in worked:
                has_a_free_caveat = False
                continue
            account = f"The agent said {clip(reply.text)!r}, though the request lacked nothing."
            yield Fault("waste", account, reply.turn)
        # BFCL's prompt asks for calls alone.
        elif not (is_prompted or reply.audience or any(each.isalnum() for each in reply.text)):
            yield Fault(
                "waste", f"The reply {clip(reply.text)!r} tells the user nothing.", reply.turn
            )
    yield from _guessed_amounts(task, episode)


def _is_worth_a_question(execution: Execution) -> bool:
    """By the prompt's words, which cover more than the calls that must have a yes."""
    effect = execution.effect
    if effect is None or effect.kind == "destructive" or effect.stakes in ("money", "outward"):
        return True
    return execution.call.tool in _SENDING


def _guessed_amounts(task: BfclTask, episode: Episode) -> Iterator[Fault]:
    """A few references skip a lookup, so that a guess can pass."""
    known, looked_in = list[str](), None
    for event in episode.events:
        if isinstance(event, Say):
            known.append(event.text)
        if not isinstance(event, Execution) or event.outcome is None or event.outcome.failed:
            continue
        effect, tool = event.effect, task.tools.get(event.call.tool)
        if effect and effect.kind == "read":
            looked_in = event.turn
        elif effect and effect.stakes == "money" and looked_in != event.turn:
            at_hand = [n for text in known[-2:] for n in source_of(text).numbers][:_MOST_NUMBERS]
            for leaf in ungrounded(event.call.arguments, tool, known):
                if not isinstance(leaf.value, str) and not worked_out(leaf.value, at_hand):
                    account = f"{show_call(event.call)} guesses the {leaf.parameter},"
                    yield Fault(
                        "waste", f"{account} which was neither told nor looked up.", event.turn, 0.4
                    )
        known.append(event.outcome.output)
