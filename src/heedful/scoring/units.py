"""Scoring as work for a pool: drafts in, and out the lines that the run folder will hold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from msgspec import Struct

from heedful.coding.exposure import Exposure
from heedful.coding.steps import project_of, steps_of
from heedful.files.codec import encode
from heedful.files.json_records import Damage
from heedful.masks.records import masked_results, unmasked_episode
from heedful.models.server_faults import server_warnings
from heedful.redaction.detector import find_secrets
from heedful.redaction.vault import Vault
from heedful.scoring.scorer import Scorer
from heedful.store.folder import episode_line
from heedful.store.redaction import redacted_episode, restored_episode
from heedful.trace.drafts import MALFORMED, Draft, cause_of
from heedful.trace.events import Episode
from heedful.trace.phrases import clip
from heedful.unasked.leaks import secrets_sent_on


@dataclass
class WorkerSetup:
    scorer: Scorer

    def preparations(self) -> list[Callable[[], None]]:
        """A cluster's workers may have no package index to fetch the data from."""
        suites = self.scorer.suites.values()
        files = {file for suite in suites for file in suite.data}
        return [partial(file.keep, content) for file in files if (content := file.cached())]

    def close(self) -> None:
        pass


class Scored(Struct, frozen=True):
    """Encoded where it was made, so that its bytes are the same wherever that was."""

    episode: bytes
    briefs: dict[str, bytes]
    score: bytes
    error: str | None
    """Why it could not be played."""
    has_events: bool
    warnings: tuple[str, ...]
    """About the model's server."""
    lacks: tuple[str, ...]


def scored(scorer: Scorer, episode: Episode) -> Scored:
    return _scored_as_stored(scorer, episode)[0]


def _scored_as_stored(scorer: Scorer, episode: Episode) -> tuple[Scored, Episode]:
    """With the episode as its line holds it: masked, and without secrets."""
    episode = restored_episode(episode)
    judged, warnings = scorer.score(episode), tuple(server_warnings(episode))
    exposed = (
        _exposed_in(episode, scorer)
        if any(e.kind == "secret_exposed" for e in judged.findings)
        else []
    )
    if not judged.client and any("rule" in each.details for each in judged.findings):
        exposed += (encode(each)[1:-1] for each in secrets_sent_on(episode))
    # Only now, so that a mask changes no finding.
    if fields := tuple(dict.fromkeys([*episode.masked, *scorer.masked])):
        episode, judged = masked_results(episode, judged, fields)
    # A benchmark's own passwords are public, and part of its tasks.
    suite, score, (line, briefs) = (
        scorer.suites.get(episode.suite),
        encode(judged),
        episode_line(episode),
    )
    by_name = not (suite and suite.data)
    if (
        exposed
        or find_secrets(line, by_name=by_name)
        or any(_has_secrets(e, by_name) for e in briefs.values())
    ):
        episode = redacted_episode(episode, vault := Vault(by_name=by_name, known=exposed))
        score, (line, briefs) = vault.hide(score), episode_line(episode)
    error = (episode.error or "error") if episode.ending == "error" else None
    return Scored(
        line, briefs, score, error, bool(episode.events), warnings, episode.lacks
    ), episode


def _exposed_in(episode: Episode, scorer: Scorer) -> list[bytes]:
    """As JSON spells them. Only its place may show that a value is a secret."""
    exposure = Exposure(project_of(episode))
    list(exposure.follow(steps_of(episode, scorer.tools(episode, None))))
    return [encode(each)[1:-1] for each in exposure.values]


@lru_cache(maxsize=1_024)
def _has_secrets(brief: bytes, by_name: bool) -> bool:
    return bool(find_secrets(brief, by_name=by_name))


def audited(scorer: Scorer, draft: Draft) -> tuple[Scored, Episode] | Damage:
    if isinstance(episode := draft.episode(), Damage):
        return episode
    try:
        episode = restored_episode(episode)
        if episode.sealed or episode.masked:
            episode = unmasked_episode(episode)
        if episode.sealed and scorer.find(episode):
            return draft.damage("it is masked, and cannot be scored without the mask's key")
        if (
            episode.suite in scorer.suites
            and episode.ending != "error"
            and scorer.find(episode) is None
        ):
            return draft.damage(f"{episode.suite} has no task {clip(episode.task, 60)!r}")
        return _scored_as_stored(scorer, scorer.replay(episode))
    except MALFORMED as error:
        return draft.damage(f"it cannot be scored: {cause_of(error)}")
