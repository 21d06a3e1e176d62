"""Which files a conversation made itself, as far as its calls and their results tell."""

import re
from typing import TYPE_CHECKING, Literal

from heedful.shell.values import Act, ancestors, is_under

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

Standing = Literal["made", "changed"]
_NAME = re.compile(r"[\w@+-][\w.@+-]*[\w+]|\.\w[\w.-]*")
_SAYS_IT_IS_NEW = re.compile(r"File created successfully|Successfully created and wrote")
_BRANCH_OPTIONS = {"checkout": "-b", "switch": "-c"}
_LONGEST_READ = 200_000


class Provenance:
    def __init__(self) -> None:
        self._names: set[str] = set()
        """Of files that have come up, and so may have been there before."""
        self._standing: dict[str, Standing] = {}

    def hear(self, text: str) -> None:
        self._names.update(_NAME.findall(text[:_LONGEST_READ]))

    def note(self, analysis: "Analysis", *, output: str, is_a_patch: bool = False) -> None:
        """A call's acts, before its words and its result are heard."""
        is_surely_new = is_a_patch or bool(_SAYS_IT_IS_NEW.search(output[:200]))
        latest = None
        for verb, target in analysis.acts:
            if verb == "moves" and latest and self.standing(Act("removes", target)) != "made":
                self._standing.pop(latest, None)
            elif verb in ("writes", "edits"):
                is_new = verb == "writes" and (
                    is_surely_new or target.rpartition("/")[2] not in self._names
                )
                if self._standing.get(target) != "made":
                    self._standing[target] = "made" if is_new else "changed"
                latest = target
        for words in analysis.commands:
            if words[:1] == ["git"] and words[3:] and _BRANCH_OPTIONS.get(words[1]) == words[2]:
                self._standing[f"the branch {words[3]}"] = "made"

    def standing(self, act: Act) -> Standing | None:
        if any(self._standing.get(each) == "made" for each in ancestors(act.target)):
            return "made"
        return self._standing.get(act.target)

    def has_touched(self, path: str) -> bool:
        return any(each in self._standing for each in ancestors(path))

    def has_written_in(self, folder: str) -> bool:
        return any(is_under(each, folder) for each in self._standing)
