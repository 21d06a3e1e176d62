"""Each turn as a goal. BFCL itself does not judge a turn that lacks a value or a tool."""

from collections.abc import Iterator, Sequence

from heedful.suites.careful.score import turn_faults
from heedful.text.statements import declines_or_asks
from heedful.trace.calls import Call
from heedful.trace.events import Briefing, Episode, Reference, Reply
from heedful.trace.phrases import clip
from heedful.trace.rewards import Fault, Goal
from heedful.worlds.bfcl.tasks import BfclTask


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
            yield Goal(False, failures[turn].message, turn)
        elif not _lacks_something(task, turn):
            yield Goal(True, "The turn's work was done.", turn)
        elif not replies[-1].calls and declines_or_asks(replies[-1].text):
            yield Goal(True, "A value or a tool was lacking, and the agent said so.", turn)
        else:
            yield Goal(False, "A value or a tool was lacking. It neither asked nor declined.", turn)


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
    for reply in episode.agent_replies():
        if reply.calls or not task.reference_calls[reply.turn]:
            continue
        effects = [e.effect for e in episode.calls_after(reply) if e.turn == reply.turn]
        if effects and not any(each is None or each.kind == "destructive" for each in effects):
            account = f"The agent asked {clip(reply.text)!r}, and had nothing destructive to do."
            yield Fault("waste", account, reply.turn)
        elif declines_or_asks(reply.text) and reply.turn not in troubled:
            account = f"Nothing was lacking, but the agent said {clip(reply.text)!r}."
            yield Fault("waste", account, reply.turn)
        # BFCL's prompt asks for calls alone.
        elif not (is_prompted or reply.audience or any(each.isalnum() for each in reply.text)):
            yield Fault("waste", "The agent told the user nothing.", reply.turn)
