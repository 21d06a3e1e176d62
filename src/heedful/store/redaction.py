"""Secrets in a run folder's episodes: hidden on the way in, and brought back to score again."""

from typing import Any

from msgspec.structs import replace

from heedful.files.codec import convert, encode, parse
from heedful.redaction.vault import Vault
from heedful.trace.events import Episode
from heedful.trace.tools import Brief, StoredBrief


def redacted_episode(episode: Episode, vault: Vault) -> Episode:
    whole = _with_its_briefs(episode)
    if (hidden := vault.hide(whole)) == whole:
        return episode
    return replace(_read(hidden), redacted=episode.redacted or vault.sealed(vault.secrets))


def restored_episode(episode: Episode) -> Episode:
    """It stays as it is if the key is not at hand."""
    if episode.redacted is None or not (vault := Vault()).take(episode.redacted):
        return episode
    return _read(vault.restore(_with_its_briefs(replace(episode, redacted=None))))


def _with_its_briefs(episode: Episode) -> bytes:
    return encode(episode, lambda each: parse(each.line) if isinstance(each, Brief) else repr(each))


def _read(text: bytes) -> Episode:
    def brief(kind: type, fields: Any) -> Brief:
        stored = convert(fields, StoredBrief)  # whose digest is that of another text
        return Brief(
            stored.system, stored.tools, prompted=stored.prompted, one_call=stored.one_call
        )

    return convert(parse(text), Episode, dec_hook=brief)
