"""Solo mode: the agent works through a ticket with both sides' tools, and talks to nobody."""

from heedful.play.stage import Play, Stage
from heedful.suites.tau2.play import Tally
from heedful.trace.events import AGENT, CLIENT
from heedful.trace.tools import Brief
from heedful.worlds.tau.telecom import DONE

OPENING = "Please work on the ticket."
"""Upstream sends the system prompt alone, which some providers refuse."""
_REMINDER = f"Nobody reads your messages. Call a tool, or `{DONE}` if you have finished."


def work_alone(stage: Stage, brief: Brief, max_steps: int) -> Play:
    stage.brief(brief)
    stage.say(OPENING, CLIENT)
    tally = Tally(max_steps)
    while True:
        reply = yield from stage.ask(AGENT)
        # As upstream, whatever else comes with the last call is not run.
        if stop := [call for call in reply.calls if call.tool == DONE][:1]:
            yield from stage.serve(stop)
            return tally.step() or "finished"
        if reply.calls:
            ending = tally.step_with_calls((yield from stage.serve(reply.calls)))
        else:
            tally.errors += 1
            stage.say(_REMINDER, CLIENT)
            ending = tally.step()
        if ending:
            return ending
