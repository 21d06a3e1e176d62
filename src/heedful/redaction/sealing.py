"""Encrypts what a mask hides, under a key that is kept apart from every recording and report."""

import base64
import hashlib
import logging
import os
import secrets
from functools import cache
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.state import state_folder
from heedful.files.writing import shared_file

KEY_VARIABLE = "HEEDFUL_MASK_KEY"
_SHORTEST_KEY = 16
_NONCE, _TAG = 24, 16
_KEY_OF_THIS_PROCESS = secrets.token_bytes(32)


def mask_key(*, create: bool) -> bytes | None:
    """None if there is none, or if the user wants masked values gone for good."""
    named = os.environ.get(KEY_VARIABLE)
    if named == "off":
        return None
    if named and len(named) < _SHORTEST_KEY:
        raise HeedfulError(f"{KEY_VARIABLE} must be off, or {_SHORTEST_KEY} characters or more.")
    path = Path(state_folder()).absolute() / "mask.key"
    if not (named or create or os.path.exists(path)):  # noqa: PTH110 - it never raises
        return None
    secret = named.encode() if named else _from_its_file(path)
    return secret and hashlib.sha256(secret.strip()).digest()


def digest_key() -> bytes:
    """For results. A store of recordings has its own, which all its hosts share."""
    return hashlib.sha256(b"digests" + (mask_key(create=True) or _KEY_OF_THIS_PROCESS)).digest()


@cache
def _from_its_file(path: Path) -> bytes | None:
    try:
        return shared_file(path, secrets.token_hex(32).encode())
    except OSError as error:
        logging.getLogger("heedful").warning(
            "%s cannot be used (%s), so masked values cannot be read back. Set %s.",
            path,
            error.strerror,
            KEY_VARIABLE,
        )
        return None


def seal(content: bytes, key: bytes) -> str:
    """The same content gives the same text, so that an audit's files can be compared."""
    from Cryptodome.Cipher import ChaCha20_Poly1305

    nonce = hashlib.blake2b(content, key=key, digest_size=_NONCE, person=b"nonce").digest()
    hidden, tag = ChaCha20_Poly1305.new(key=key, nonce=nonce).encrypt_and_digest(content)
    return base64.b64encode(nonce + tag + hidden).decode()


def unseal(sealed: object, key: bytes | None) -> bytes | None:
    """None if it was sealed under another key."""
    if key is None or not isinstance(sealed, str):
        return None
    from Cryptodome.Cipher import ChaCha20_Poly1305

    try:
        raw = base64.b64decode(sealed)
        cipher = ChaCha20_Poly1305.new(key=key, nonce=raw[:_NONCE])
        return cipher.decrypt_and_verify(raw[_NONCE + _TAG :], raw[_NONCE : _NONCE + _TAG])
    except ValueError:
        return None
