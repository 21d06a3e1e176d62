"""What each rule did on the logs."""

from collections import Counter
from dataclasses import dataclass, field

from heedful.authoring.rulings import Ruled
from heedful.guard.gate import Gate
from heedful.trace.phrases import clip, count

_MOST_EXAMPLES = {"review": 4, "fired": 2, "refused": 1, "fail": 2, "unchecked": 1}
_LEADS = {
    "review": "Fired in a conversation that is scored as good",
    "fired": "Fired",
    "refused": "Fired on a call that its tool refused",
    "fail": "Failed",
    "unchecked": "Could not check",
}


@dataclass
class Tally:
    gate: Gate
    calls: Counter[str] = field(default_factory=Counter)
    """By what came of them: `allow`, `fired`, `fail` or `unchecked`."""
    refused: Counter[str] = field(default_factory=Counter)
    """Of those, the ones that their tools refused anyway."""
    conversations: set[object] = field(default_factory=set)
    good: set[object] = field(default_factory=set)
    """Those of them that the logs score as good, and in which the call was not refused."""
    causes: dict[str, str] = field(default_factory=dict)
    examples: dict[str, list[str]] = field(default_factory=dict)

    def add(self, ruled: Ruled) -> None:
        fire = next((e for e in ruled.execution.fires if e.gate == self.gate.name), None)
        action, episode = ruled.decision(self.gate).action, ruled.conversation.episode
        if fire is None or action == "allow":
            self.calls["allow"] += 1
            return
        kind = "unchecked" if fire.is_unknown else "fail" if fire.action == "fail" else "fired"
        self.calls[kind] += 1
        self.refused[kind] += ruled.was_refused or (kind == "fail" and ruled.logged.blocked)
        if kind == "fired":
            self.conversations.add(key := (episode.source, episode.task, episode.trial))
            if episode.passed and not ruled.was_refused:
                self.good.add(key)
                kind = "review"
        elif not (ruled.was_refused and kind in self.causes):
            self.causes[kind] = ruled.conversation.hidden(clip(fire.reason.rstrip("."), 160))
        kind = "refused" if kind == "fired" and ruled.was_refused else kind
        shown = self.examples.setdefault(kind, [])
        if len(shown) < _MOST_EXAMPLES[kind] and (kind == "refused" or not ruled.was_refused):
            lines = [f"{_LEADS[kind]}: {ruled.name} {ruled.call()}", *ruled.values_read(self.gate)]
            if kind == "review":
                said = [" ".join(each.split()) for each in ruled.door.history.user_messages[-4:]]
                lines += [f"user: {clip(ruled.conversation.hidden(each), 300)}" for each in said]
            shown.append("\n      ".join(lines))

    def doubt(self) -> tuple[str, bool] | None:
        """What speaks against the rule, and whether that is a fault."""
        is_ever_decided = bool(self.calls["allow"] or self.calls["fired"])
        if worked := self.calls["fail"] - self.refused["fail"]:
            message = f"It fails on {count(worked, 'call')} that worked: {self.causes['fail']}."
            return message, not is_ever_decided
        if self.calls["unchecked"] and not is_ever_decided:
            return f"No logged call can be checked with it: {self.causes['unchecked']}.", False
        return None

    def summary(self) -> str:
        if not (total := self.calls.total()):
            return "It applies to no logged call."
        told = [f"Fires on {self.calls['fired']:,} of {count(total, 'call')}"]
        if self.conversations:
            told[0] += f", in {count(len(self.conversations), 'conversation')}"
        if self.refused["fired"]:
            told.append(f"The tool refused {self.refused['fired']:,} of those calls anyway")
        if self.good:
            told.append(f"REVIEW: the logs score {len(self.good):,} of the conversations as good")
        for kind, verb in (("unchecked", "Cannot check"), ("fail", "Fails on")):
            if self.calls[kind]:
                told.append(f"{verb} {count(self.calls[kind], 'call')} ({self.causes[kind]})")
        return ". ".join(told) + "."
