"""A model drafts a policy, and mends it by what the check finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from heedful.api.logs import Logs
from heedful.authoring.brief import without_contacts
from heedful.authoring.check import Checked, check
from heedful.authoring.drafts import PolicyDraft
from heedful.authoring.written_policy import WrittenPolicy
from heedful.errors import ContextOverflowError, EpisodeError, HeedfulError, RunStoppedError
from heedful.models.connection import Connection
from heedful.models.pacing import StopSignal
from heedful.models.prices import NoPriceError
from heedful.models.settings import Model
from heedful.runner.budget import CHARACTERS_PER_TOKEN, Meter
from heedful.trace.events import AGENT, Reply, Usage
from heedful.trace.messages import Ask, Message, without_thinking
from heedful.trace.phrases import count
from heedful.trace.tools import Brief

ANSWERING = "# Your answer\n\nAnswer with the whole policy, in one ```toml block."
ADVICE = (
    "Mend each fault and each warning. A rule that is marked REVIEW fired in a conversation that "
    "was scored as good. Such scores can be wrong, so read the values, and narrow the rule only if "
    "the written policy allows the call. Then see whether a sentence that no rule quotes, or a "
    "write that no rule covers, can have a rule."
)
_AGAIN = "Answer with the whole policy again, or with only DONE if it needs no change."
_NAME = "policy.toml"


@dataclass
class Drafting:
    logs: Logs
    written: WrittenPolicy
    masked: Sequence[str]
    model: Model
    tell: Callable[[str], None]
    rounds: int = 4
    max_tokens_total: int = 500_000
    max_cost: float | None = None

    def __post_init__(self) -> None:
        if self.model.provider == "scripted":
            raise HeedfulError("A script cannot draft a policy. Give a model.")
        self.connection = Connection(self.model)
        try:
            price = self.connection.pricing() if self.max_cost is not None else None
        except NoPriceError as error:
            raise HeedfulError(f"--max-cost needs the model's price. {error}") from None
        pricing = None if price is None else lambda reply: price(reply.usage or Usage())
        self.meter = Meter(pricing, self.max_tokens_total, self.max_cost)
        self.best: tuple[PolicyDraft, Checked] | None = None
        """The latest of the drafts with the fewest faults."""
        self.last_reply = ""

    async def run(self, brief: str) -> None:
        messages, seat = (
            [Message("user", f"{brief}\n\n{ANSWERING}")],
            Brief(self.model.system_prompt),
        )
        async with self.connection.open(1, StopSignal(), self.tell, has_worked=False) as model:
            for number in range(self.rounds):
                try:
                    reply = without_thinking(await model(Ask(AGENT, number, 0, seat, (*messages,))))
                except (ContextOverflowError, EpisodeError, RunStoppedError) as error:
                    self.tell(f"The model gave no answer: {error}")
                    return
                self._count(reply, messages)
                if self.best and reply.text.strip(" \n.*`") == "DONE":
                    return
                feedback = self._feedback(reply, f"Round {number + 1}")
                if reason := self.meter.exhausted():
                    self.tell(f"The drafting stops, because {reason}.")
                    return
                messages.append(Message("assistant", reply.text, payload=reply.payload))
                messages.append(Message("user", f"{feedback}\n\n{_AGAIN}"))

    def _count(self, reply: Reply, messages: Sequence[Message]) -> None:
        """By its length, if the server gives no counts."""
        sizes = (sum(len(each.text) for each in messages), len(reply.text))
        estimate = Usage(*(each // CHARACTERS_PER_TOKEN for each in sizes))
        is_counted = reply.usage and None not in (reply.usage.input, reply.usage.output)
        self.meter.add(Reply(usage=reply.usage if is_counted else estimate))

    def _feedback(self, reply: Reply, lead: str) -> str:
        self.last_reply = reply.text
        try:
            if reply.flaw == "truncated":
                raise ValueError("The answer was cut off at the limit for output. Write less.")
            draft = PolicyDraft.in_reply(reply.text)
        except ValueError as error:
            self.tell(f"{lead}: {error}")
            return str(error)
        checked = self._checked(draft)
        self.tell(
            f"{lead}: {count(len(draft.rule), 'rule')}, {count(len(checked.faults), 'fault')}."
        )
        if self.best is None or _badness(checked) <= _badness(self.best[1]):
            self.best = (draft, checked)
        told = without_contacts(checked.text(has_examples=True))
        return f"The check of your policy says:\n\n{told}\n\n{ADVICE}"

    def _checked(self, draft: PolicyDraft) -> Checked:
        with TemporaryDirectory() as folder:
            (path := Path(folder, _NAME)).write_text(draft.text(), "utf-8", errors="replace")
            found = check(str(path), self.logs, written=self.written, masked=self.masked)
        # The model's own text has other lines.
        return replace(found, path=_NAME, remarks=[e._replace(line=None) for e in found.remarks])


def _badness(checked: Checked) -> tuple[bool, int]:
    return checked.policy is None, len(checked.faults)
