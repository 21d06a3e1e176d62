"""One conversation's lines in a store: masked on the way in, and unmasked on the way out."""

import secrets
import time
from collections import deque
from collections.abc import Collection, Sequence
from typing import Any

import msgspec

from heedful.files.codec import encode, parse
from heedful.live.lines import (
    Amended,
    Checkpoint,
    Held,
    Line,
    Offered,
    Opening,
    Settled,
    Withdrawn,
    read_line,
)
from heedful.live.masked_records import masked_line, thoroughly
from heedful.live.masking import Mask
from heedful.live.places import name_of
from heedful.live.sealing import mask_key, seal, unseal
from heedful.live.stores import DamagedError, Store

_BETWEEN_CHECKPOINTS = 8_000
"""Bytes, at the least. That is about what entering a conversation reads."""
_LINES_LOOKED_BACK = 200
_REWRITTEN = ("say", "reply", "ended", "execution", "held", "settled")


def opened(fields: Any) -> Line:
    """A stored line as it was before masking, if the key is at hand.

    Raises msgspec.ValidationError.
    """
    sealed = fields.get("sealed") if isinstance(fields, dict) else None
    original = sealed and unseal(sealed, mask_key(create=False))
    return read_line(parse(original) if original else fields)


class Recording:
    def __init__(self, store: Store, conversation: str) -> None:
        self._store, self._log = store, store.log(name_of(conversation))
        self.mask: Mask | None = None
        self.is_unreadable = False
        """A line could not be parsed, so what was read with it has been lost."""
        self._key: bytes | None = None
        self._is_begun = False
        self._looked_for: int | None = None
        """How many of the mask's secrets have been looked for in the earlier lines."""
        self._standing: dict[tuple[str, str], list[bytes]] = {}
        self._since_checkpoint, self._checkpoint_size = 0, 0
        self._latest: deque[bytes] = deque(maxlen=_LINES_LOOKED_BACK)

    def set_mask(self, fields: Sequence[str]) -> None:
        digest_key = self._store.setting("mask-key", secrets.token_bytes(32))
        assert digest_key is not None
        self.mask, self._key = Mask(fields, digest_key), mask_key(create=True)
        self._looked_for = None

    def news(self) -> list[Line]:
        """What others have written since. The first time, a checkpoint stands for all before it."""
        found = []
        for raw in self._log.news():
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
        stored = self._log.seen()
        lines = list(map(self._read, stored))
        if self.mask:
            self._latest.clear()
            self._latest.extend(stored)
            for line in lines:
                masked_line(line, self.mask)
            if self._looked_for is None:
                self._looked_for = len(self.mask.secrets)
        return lines

    def _read(self, raw: bytes) -> Line:
        try:
            return opened(parse(raw))
        except BaseException as error:
            self.is_unreadable = True
            if isinstance(error, ValueError | RecursionError | msgspec.ValidationError):
                cause = "it holds zeros, as after a power cut" if b"\0" in raw else error
                raise DamagedError(f"{self._log.place} is damaged: {cause}") from None
            raise

    def append(self, line: Line, *, sync: bool = False) -> bool:
        """False if there is news to read first."""
        raw = encode(line) if self.mask is None else self._masked(line, self.mask)
        if is_written := self._log.append(raw, sync=sync):
            self._is_begun = True
            self._noted(line, raw)
        return is_written

    def _noted(self, line: Line, raw: bytes) -> Line:
        self._since_checkpoint += len(raw)
        if self.mask:
            self._latest.append(raw)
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
        original = encode(line)
        raw = encode(thoroughly(masked_line, line, mask))
        fresh = [encode(each)[1:-1] for each in mask.secrets[self._looked_for :]]
        if any(each in earlier for each in fresh for earlier in self._latest):
            self._log.rewrite(_LINES_LOOKED_BACK, lambda earlier: _masked_again(earlier, mask))
        self._looked_for = len(mask.secrets)
        if self._key is None:
            return raw
        # A line with nothing to hide gets a copy too, since it may be masked later.
        name = b"backup" if raw == original else b"sealed"
        return b'%s,"%s":"%s"}' % (raw[:-1], name, seal(original, self._key).encode())

    def checkpoint_if_due(self, held: Collection[str]) -> None:
        """`held` has the ids of the held calls that still stand."""
        if self._since_checkpoint < max(_BETWEEN_CHECKPOINTS, 8 * self._checkpoint_size):
            return
        self._standing = {
            (kind, name): lines
            for (kind, name), lines in self._standing.items()
            if kind != "held" or name in held
        }
        kept = [raw for lines in self._standing.values() for raw in lines]
        copies = [parse(_masked_again(raw, self.mask) if self.mask else raw) for raw in kept]
        if self._log.append(raw := encode(Checkpoint(copies, time=time.time())), sync=False):
            self._since_checkpoint, self._checkpoint_size = 0, len(raw)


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
        mask.blank = "**"  # short enough for the line to keep its length
        masked = encode(masked_line(line, mask))
    finally:
        mask.blank = blank
    if masked == encode(line):
        return raw
    sealed = fields.get("sealed") or fields.get("backup")
    return _as_long_as(raw, masked[:-1] + (b',"sealed":"%s"' % sealed.encode() if sealed else b""))


def _as_long_as(raw: bytes, unclosed: bytes) -> bytes:
    return unclosed.ljust(len(raw) - 1) + b"}" if len(unclosed) < len(raw) else raw
