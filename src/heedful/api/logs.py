"""Logs, recordings or results as whole conversations, for work on a policy."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from heedful.authoring.written_policy import WrittenPolicy
from heedful.errors import HeedfulError
from heedful.files.json_records import Damage, Notice
from heedful.files.text import read_text
from heedful.formats.inputs import Inputs
from heedful.formats.recordings import as_files
from heedful.masks.records import unmasked_episode
from heedful.policy.packs import GuardChoice
from heedful.scoring.scorer import Scorer
from heedful.store.redaction import restored_episode
from heedful.suites import find_suite, suite_names
from heedful.trace.drafts import Draft
from heedful.trace.events import USER, Briefing, Episode
from heedful.trace.tools import Brief

SYSTEM = "system"
"""In place of a file, for the policy that stands in the logs' system prompt."""


class Logs:
    """They are read anew each time, so that memory does not grow with the logs."""

    def __init__(self, paths: Sequence[str], warn: Callable[[str], None]) -> None:
        self._paths, self._warn, self._told = paths, warn, set[str]()
        self.is_complete = True

    def __iter__(self) -> Iterator[Episode]:
        is_empty = True
        with ExitStack() as stack:
            inputs = Inputs([stack.enter_context(as_files(each)) for each in self._paths], {})
            present = {n: kept for each in inputs.contents() for n, kept in each.suites.items()}
            suites = {n: find_suite(n)(**kept) for n, kept in present.items() if n in suite_names()}
            scorer = Scorer(suites, {}, GuardChoice(["none"]))
            for item in inputs.read(None):
                read = item.episode() if isinstance(item, Draft) else item
                if isinstance(read, Episode):
                    is_empty = False
                    yield _played_again(unmasked_episode(restored_episode(read)), scorer)
                elif isinstance(read, Damage | Notice):
                    self.is_complete &= isinstance(read, Notice)
                    self._tell(read.message if isinstance(read, Notice) else str(read))
        if is_empty:
            raise HeedfulError("No conversation could be read from the logs.")

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._warn(message)

    def written_policy(self, text: str) -> WrittenPolicy:
        """`text` is a file, or `SYSTEM`."""
        if text != SYSTEM:
            if not (written := read_text(Path(text))).strip():
                raise HeedfulError(f"{text} is empty.")
            return WrittenPolicy(written)
        briefings = (e for each in self for e in each.events if isinstance(e, Briefing))
        prompts = Counter(e.brief.system for e in briefings if e.brief.system and e.seat != USER)
        if not prompts:
            raise HeedfulError("The logs hold no system prompt. Give the written policy as a file.")
        return WrittenPolicy(prompts.most_common(1)[0][0])


def _played_again(episode: Episode, scorer: Scorer) -> Episode:
    """A benchmark's file may lack the tools, the calls' results and the verdict."""
    if (found := scorer.find(episode)) is None or episode.ending == "error":
        return episode
    episode, tools = scorer.replay(episode), scorer.tools(episode, found)
    events = (Briefing(brief=Brief(None, tuple(tools.values()))), *episode.events)
    return replace(episode, events=events, passed=found[0].judge(found[1], episode, tools).passed)
