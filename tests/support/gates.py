"""Drives a door by hand."""

from heedful.guard.door import Consent, Door, Lookup
from heedful.guard.gate import GateSet
from heedful.trace.calls import Call, Outcome
from heedful.trace.events import Say


class Doorway:
    """A door before a world that takes every call, and a user who gives `consent`."""

    def __init__(self, *gates, state=None, tools=None, enforce=True):
        self.door = Door(GateSet(gates, [gate.name for gate in gates if enforce]), tools)
        self.state, self.ran, self.questions = state, [], []
        self.consent = lambda: None

    def say(self, text):
        self.door.hear(Say(seat="user", audience=("agent",), text=text))
        return self

    def call(self, tool, /, outcome=None, **arguments):
        passing, answer = self.door.pass_through(Call(tool, arguments)), None
        while True:
            try:
                request = passing.send(answer)
            except StopIteration as end:
                self.door.hear(end.value)
                return end.value
            if isinstance(request, Lookup):
                answer = self.state
            elif isinstance(request, Consent):
                self.questions.append(request.reasons)
                answer = self.consent()
            else:
                self.ran.append(request.call)
                answer = outcome or Outcome("ok")

    def fired(self, tool, /, **arguments):
        fires = self.call(tool, **arguments).fires
        assert all(fire.action != "fail" for fire in fires), fires
        return {fire.gate for fire in fires}
