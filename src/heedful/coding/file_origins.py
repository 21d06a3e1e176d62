"""Which files a conversation made: those that it wrote before their names had come up."""

import posixpath
import re
from collections import ChainMap
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Literal

from heedful.coding.runners import runners_in
from heedful.shell.values import DESTRUCTIVE, Act, ancestors, is_known, is_under
from heedful.trace.calls import Outcome

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

Origin = Literal["made", "changed", "taken in"]
"""The last is for what was moved there, and was not the conversation's before."""
Origins = MutableMapping[str, Origin]

MAY_FAIL = Outcome("", failed=True)
_MOST_SEARCHES = 50
_NAME = re.compile(r"[\w@+-][\w.@+-]*[\w+]|\.\w[\w.-]*")
_SAYS_IT_IS_NEW = re.compile(r"File created successfully|Successfully created and wrote")
_SAYS_IT_WAS_THERE = re.compile(r"has been updated|Successfully overwrote|File exists")
_BRANCH_OPTIONS = {"checkout": "-b", "switch": "-c"}
_ONLY_WRITE = {"echo", "printf", "cat", "tee", "mkdir"}


class FileOrigins:
    def __init__(self) -> None:
        self._heard = _Names()
        self._origins: dict[str, Origin] = {}
        self._absent: set[str] = set()
        """What is written at these paths is new."""

    def hear(self, values: tuple[object, ...]) -> None:
        self._heard.add(values)

    def add_command(self, analysis: "Analysis", outcome: Outcome) -> None:
        self._follow(analysis, outcome, self._origins)
        self._absent.update(target for verb, target in analysis.acts if verb == "removes")

    def of_the_destroyed(self, analysis: "Analysis", outcome: Outcome) -> dict[Act, Origin | None]:
        """Before the command is added."""
        return self._follow(analysis, outcome, ChainMap({}, self._origins))

    def _follow(
        self, analysis: "Analysis", outcome: Outcome, origins: Origins
    ) -> dict[Act, Origin | None]:
        """Changes `origins`, and gives that of each destroyed thing at the moment of its end."""
        latest, destroyed = None, dict[Act, Origin | None]()
        for act in analysis.acts:
            verb, target = act
            if verb in DESTRUCTIVE:
                destroyed[act] = _origin_of(target, origins)
            elif verb == "moves" and latest and _origin_of(target, origins) != "made":
                origins.update((each, "taken in") for each in ancestors(latest) if each in origins)
            elif verb in ("writes", "edits"):
                if origins.get(target) in (None, "changed"):
                    is_gone = target in self._absent or Act("removes", target) in destroyed
                    is_new = verb == "writes" and (
                        is_gone or self._is_new(target, analysis, outcome)
                    )
                    origins[target] = "made" if is_new else "changed"
                latest = target
        for words in analysis.commands:
            is_git = words[:1] == ["git"] and len(words) > 3
            branches = is_git and _BRANCH_OPTIONS.get(words[1]) == words[2]
            if branches and (not outcome.failed or "Switched to a new" in outcome.output):
                origins[f"the branch {words[3]}"] = "made"
        return destroyed

    def _is_new(self, path: str, analysis: "Analysis", outcome: Outcome) -> bool:
        said, name = outcome.output[:500], path.rpartition("/")[2]
        is_built = any(
            name in " ".join(w) and "-o" in w and any(e.check == "build" for e in runners_in(w))
            for w in analysis.commands
        )
        if is_built or analysis.language == "patch" or _SAYS_IT_IS_NEW.search(said):
            return True
        return not (
            _SAYS_IT_WAS_THERE.search(said)
            or (outcome is MAY_FAIL and not is_known(path))
            or (outcome.failed and not _begins_by_writing(analysis, name))
            or name in _only_made_sure_of(analysis, outcome)
            or name in self._heard
        )

    def has_written(self, path: str) -> bool:
        """It, something in it, or a folder that it made around it."""
        return self.is_made(path) or any(is_under(each, path) for each in self._origins)

    def is_made(self, path: str) -> bool:
        return _origin_of(path, self._origins) == "made"


class _Names:
    """Of files that have come up. Few are ever asked for, so a text is split only when need be."""

    def __init__(self) -> None:
        self._values: list[object] = []
        self._known: set[str] = set()
        self._searches = 0

    def add(self, values: tuple[object, ...]) -> None:
        self._values += values

    def __contains__(self, name: str) -> bool:
        texts, self._values = map(str, self._values), []
        self._searches += 1
        for text in texts:
            if self._searches > _MOST_SEARCHES or (name not in self._known and name in text):
                self._known.update(_NAME.findall(text))
            else:
                self._values.append(text)
        return name in self._known


def _origin_of(path: str, origins: Origins) -> Origin | None:
    above = [origins.get(each) for each in ancestors(path)]
    return "made" if above and above[0] != "taken in" and "made" in above else origins.get(path)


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


def _begins_by_writing(analysis: "Analysis", name: str) -> bool:
    """What comes later in a command may not be reached, and what it reads was there before."""
    first = next((words for words in analysis.commands if words[0] != "cd"), ["echo"])
    is_read = first[0] == "cat" and any(posixpath.basename(each) == name for each in first[1:])
    return first[0] in _ONLY_WRITE and not is_read
