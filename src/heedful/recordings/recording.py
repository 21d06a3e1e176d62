"""One conversation's lines in a store: masked and redacted going in, and whole coming out."""

import secrets
import time
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import msgspec

from heedful.files.codec import encode, parse, parse_if_json
from heedful.files.state import name_of
from heedful.masks.fields import SHORT_BLANK, Mask
from heedful.masks.records import thoroughly
from heedful.recordings.lines import (
    Amended,
    Checkpoint,
    Held,
    Line,
    Offered,
    Opening,
    Settled,
    Withdrawn,
    masked_line,
    read_line,
)
from heedful.recordings.stores import DamagedError, Store
from heedful.redaction.sealing import mask_key, seal, unseal
from heedful.redaction.vault import FIELD, Vault, with_secrets

_BETWEEN_CHECKPOINTS = 8_000
"""Bytes, at the least. That is about what entering a conversation reads."""
_REWRITTEN = ("opening", "amended", "say", "reply", "ended", "execution", "held", "settled")


def opened(fields: Any, vault: Vault) -> Line:
    """A stored line as it was before anything was hidden in it, if the key is at hand.

    The vault must have taken the secrets of all lines. Raises msgspec.ValidationError.
    """
    sealed = fields.get("sealed") if isinstance(fields, dict) else None
    original = sealed and unseal(sealed, mask_key(create=False))
    if not original and vault.is_in_use:
        original = vault.restore(encode(fields))
    return read_line(parse(original) if original else fields)


def take_secrets(fields: Any, vault: Vault) -> None:
    if isinstance(fields, dict) and FIELD in fields:
        vault.take(fields[FIELD])


class Recording:
    def __init__(self, store: Store, conversation: str, vault: Vault | None = None) -> None:
        self._store, self._log = store, store.log(name_of(conversation))
        self.vault = vault or Vault(partial(_digest_key, store), spared=conversation)
        self.mask: Mask | None = None
        self.is_unreadable = False
        """A line could not be parsed, so what was read with it has been lost."""
        self._key: bytes | None = None
        self._is_begun = False
        self._looked_for: int | None = None
        """How many of the mask's secrets have been looked for in the earlier lines."""
        self._standing: dict[tuple[str, str], list[bytes]] = {}
        self._since_checkpoint, self._checkpoint_size = 0, 0
        self._sealed: list[str] = []
        """The lines' secrets, for a checkpoint to carry on, even without the key."""

    def set_mask(self, fields: Sequence[str]) -> None:
        self.mask, self._key = Mask(fields, _digest_key(self._store)), mask_key(create=True)
        self._looked_for = None

    def news(self) -> list[Line]:
        """What others have written since. The first time, a checkpoint stands for all before it."""
        found, stored = [], self._log.news()
        for raw in (each for each in stored if b'"%s":' % FIELD.encode() in each):
            self._take_secrets(parse_if_json(raw.decode(errors="replace")))
        for raw in stored:
            line = self._read(raw)
            if isinstance(line, Checkpoint):
                self._since_checkpoint, self._checkpoint_size = 0, len(raw)
                copies = [] if self._is_begun else list(map(encode, line.lines))
                found += [self._noted(self._read(each), each) for each in copies]
            else:
                found.append(self._noted(line, raw))
            self._is_begun = True
        return found

    def past(self) -> list[Line]:
        """Every line so far. The mask learns its secrets from them."""
        lines = list(map(self._read, self._log.seen()))
        if self.mask:
            for line in lines:
                masked_line(line, self.mask)
            if self._looked_for is None:
                self._looked_for = len(self.mask.secrets)
        return lines

    def _take_secrets(self, fields: Any) -> None:
        take_secrets(fields, self.vault)
        if isinstance(fields, dict) and isinstance(sealed := fields.get(FIELD), list):
            self._sealed += (each for each in sealed if each not in self._sealed)

    def _read(self, raw: bytes) -> Line:
        try:
            return opened(parse(raw), self.vault)
        except BaseException as error:
            self.is_unreadable = True
            if isinstance(error, ValueError | RecursionError | msgspec.ValidationError):
                cause = "it holds zeros, as after a power cut" if b"\0" in raw else error
                raise DamagedError(f"{self._log.place} is damaged: {cause}") from None
            raise

    def append(self, line: Line, *, sync: bool = False) -> bool:
        """False if there is news to read first."""
        raw = original = encode(line)
        if not self._store.is_private:
            raw = self._without_secrets(self._masked(line, self.mask) if self.mask else raw)
        if self.mask and self._key:
            # A line with nothing to hide gets a copy too, since it may be masked later.
            name = b"backup" if raw == original else b"sealed"
            raw = b'%s,"%s":"%s"}' % (raw[:-1], name, seal(original, self._key).encode())
        sealed = [self.vault.sealed(self.vault.unsaved)] if self.vault.unsaved else []
        if is_written := self._log.append(with_secrets(raw, sealed), sync=sync):
            self._is_begun, self.vault.unsaved = True, {}
            self._sealed += sealed
            self._noted(line, raw)
        return is_written

    def _noted(self, line: Line, raw: bytes) -> Line:
        self._since_checkpoint += len(raw)
        if self.mask:
            masked_line(line, self.mask)
        match line:
            case Opening() | Amended():
                self._standing.setdefault(("context", ""), []).append(raw)
            case Offered(tool):
                self._standing["tool", tool.name] = [raw]
            case Held(id):
                self._standing["held", id] = [raw]
            case Settled(id) | Withdrawn(id) if ("held", id) in self._standing:
                self._standing["held", id][1:] = [raw]
        return line

    def _masked(self, line: Line, mask: Mask) -> bytes:
        raw = encode(thoroughly(masked_line, line, mask))
        if fresh := [encode(each)[1:-1] for each in mask.secrets[self._looked_for :]]:
            self._log.rewrite(fresh, lambda earlier: _masked_again(earlier, mask))
        self._looked_for = len(mask.secrets)
        return raw

    def _without_secrets(self, raw: bytes) -> bytes:
        raw = self.vault.hide(raw)
        if fresh := self.vault.fresh_echoes():
            self._log.rewrite(fresh, lambda earlier: self.vault.hide_in_place(earlier, fresh))
            for lines in self._standing.values():
                lines[:] = [self.vault.hide_in_place(each, fresh) for each in lines]
        return raw

    def checkpoint_if_due(self, held: Collection[str]) -> None:
        """`held` has the ids of the held calls that still stand."""
        is_due = self._since_checkpoint >= max(_BETWEEN_CHECKPOINTS, 8 * self._checkpoint_size)
        if self._store.is_private or not is_due:
            return
        self._standing = {
            (kind, name): lines
            for (kind, name), lines in self._standing.items()
            if kind != "held" or name in held
        }
        kept = [raw for lines in self._standing.values() for raw in lines]
        copies = [parse(_masked_again(raw, self.mask) if self.mask else raw) for raw in kept]
        raw = with_secrets(encode(Checkpoint(copies, time=time.time())), self._sealed)
        if self._log.append(raw, sync=False):
            self._since_checkpoint, self._checkpoint_size = 0, len(raw)


def _digest_key(store: Store) -> bytes:
    key = store.setting("mask-key", secrets.token_bytes(32))
    assert key is not None
    return key


def _masked_again(raw: bytes, mask: Mask) -> bytes:
    """For a value that was only words until now, such as a card's number that the user typed."""
    fields = parse(raw)
    if fields["type"] == "checkpoint":
        copies = [parse(_masked_again(encode(each), mask)) for each in fields["lines"]]
        return _as_long_as(raw, encode(fields | {"lines": copies})[:-1])
    if fields["type"] not in _REWRITTEN:
        return raw
    line, blank = read_line(fields), mask.blank
    try:
        mask.blank = SHORT_BLANK  # short enough for the line to keep its length
        masked = encode(masked_line(line, mask))
    finally:
        mask.blank = blank
    if masked == encode(line):
        return raw
    sealed = fields.get("sealed") or fields.get("backup")
    masked = with_secrets(masked, fields.get(FIELD, []))
    return _as_long_as(raw, masked[:-1] + (b',"sealed":"%s"' % sealed.encode() if sealed else b""))


def _as_long_as(raw: bytes, unclosed: bytes) -> bytes:
    return unclosed.ljust(len(raw) - 1) + b"}" if len(unclosed) < len(raw) else raw
