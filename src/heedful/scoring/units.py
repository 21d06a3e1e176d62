"""The unit of an audit's work: drafts in, and out the lines that the run folder will hold."""

from collections.abc import Sequence

from msgspec import Struct

from heedful.files.codec import encode
from heedful.files.json_records import Damage, Notice
from heedful.models.server_faults import server_warnings
from heedful.scoring.kit import Kit
from heedful.scoring.scorer import Scorer
from heedful.store.writer import episode_line
from heedful.trace.drafts import MALFORMED, Draft, Read, cause_of
from heedful.trace.events import Episode
from heedful.trace.phrases import clip

DRAFTS_IN_A_UNIT = 50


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


def scored(scorer: Scorer, episode: Episode) -> Scored:
    score, warnings = encode(scorer.score(episode)), tuple(server_warnings(episode))
    error = (episode.error or "error") if episode.ending == "error" else None
    return Scored(*episode_line(episode), score, error, bool(episode.events), warnings)


def audit_unit(kit: Kit, items: Sequence[Read]) -> list[Scored | Damage | Notice]:
    return [_audited(kit.scorer, item) if isinstance(item, Draft) else item for item in items]


def _audited(scorer: Scorer, draft: Draft) -> Scored | Damage:
    if isinstance(episode := draft.episode(), Damage):
        return episode
    try:
        if (
            episode.suite in scorer.suites
            and episode.ending != "error"
            and scorer.find(episode) is None
        ):
            return draft.damage(f"{episode.suite} has no task {clip(episode.task, 60)!r}")
        return scored(scorer, scorer.replay(episode))
    except MALFORMED as error:
        return draft.damage(f"it cannot be scored: {cause_of(error)}")
