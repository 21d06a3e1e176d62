"""Which files a conversation made itself, as far as its calls and their results tell."""

import re
from typing import TYPE_CHECKING, Literal

from heedful.shell.values import DESTRUCTIVE, Act, ancestors, is_under
from heedful.trace.calls import Outcome

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

Standing = Literal["made", "changed", "taken in"]
"""The last is for what was moved there, and was not the conversation's before."""
_NAME = re.compile(r"[\w@+-][\w.@+-]*[\w+]|\.\w[\w.-]*")
_SAYS_IT_IS_NEW = re.compile(r"File created successfully|Successfully created and wrote")
_SAYS_IT_WAS_THERE = re.compile(r"has been updated|Successfully overwrote|File exists")
_BRANCH_OPTIONS = {"checkout": "-b", "switch": "-c"}


class Provenance:
    def __init__(self) -> None:
        self._names: set[str] = set()
        """Of files that have come up, and so may have been there before."""
        self._absent: set[str] = set()
        """What is written at these paths is new."""
        self._standing: dict[str, Standing] = {}

    def hear(self, text: str) -> None:
        self._names.update(_NAME.findall(text))

    def note(
        self, analysis: "Analysis", outcome: Outcome, *, is_a_patch: bool = False
    ) -> dict[Act, Standing | None]:
        """A call's acts, before its words and its result are heard.

        Gives how each thing that it destroys stood at that moment.
        """
        said, unproven = outcome.output[:500], _only_made_sure_of(analysis, outcome)
        is_surely_new = is_a_patch or bool(_SAYS_IT_IS_NEW.search(said))
        latest, destroyed = None, {}
        for act in analysis.acts:
            verb, target, name = *act, act.target.rpartition("/")[2]
            if verb in DESTRUCTIVE:
                destroyed[act] = self.standing(act)
                if verb == "removes":
                    self._absent.add(target)
            elif verb == "moves" and latest and self.standing(Act("removes", target)) != "made":
                owned = (each for each in ancestors(latest) if each in self._standing)
                self._standing |= dict.fromkeys(owned, "taken in")
            elif verb in ("writes", "edits"):
                is_unheard = name not in self._names and not _SAYS_IT_WAS_THERE.search(said)
                is_new = is_surely_new or target in self._absent
                is_new = verb == "writes" and (is_new or (is_unheard and name not in unproven))
                if self._standing.get(target) in (None, "changed"):
                    self._standing[target] = "made" if is_new else "changed"
                latest = target
        for words in analysis.commands:
            if words[:1] == ["git"] and words[3:] and _BRANCH_OPTIONS.get(words[1]) == words[2]:
                self._standing[f"the branch {words[3]}"] = "made"
        return destroyed

    def standing(self, act: Act) -> Standing | None:
        above = [self._standing.get(each) for each in ancestors(act.target)]
        if above and above[0] != "taken in" and "made" in above:
            return "made"
        return self._standing.get(act.target)

    def has_written(self, path: str) -> bool:
        """It, something in it, or a folder that it made around it."""
        is_made = self.standing(Act("removes", path)) == "made"
        return is_made or any(is_under(each, path) for each in self._standing)


def _only_made_sure_of(analysis: "Analysis", outcome: Outcome) -> set[str]:
    """`touch` and `mkdir -p` succeed on what is there already."""
    return {
        part
        for name, *words in analysis.commands
        if name == "touch"
        or (name == "mkdir" and (outcome.failed or any(each[:1] == "-" for each in words)))
        for word in words
        for part in word.split("/")
    }
