"""Redacts stored lines in a way that changes no decision.

Each secret gives way to a mark with a keyed digest, so equal secrets stay equal. The secrets
themselves are kept encrypted, and whoever has the key gets the lines back as they were.
"""

import hmac
import re
from collections.abc import Callable, Iterable, Sequence

from heedful.files.codec import encode, parse
from heedful.redaction.detector import MARK, find_secrets, replaced
from heedful.redaction.sealing import digest_key, mask_key, seal, unseal

FIELD = "redacted"
"""Of a stored line. It holds the secrets that the line is the first to hide."""
NO_KEY = "-"
_SHORTEST_ECHO = 8
_MARKS = re.compile(rb"\[REDACTED:[0-9a-f]{8}\]")
_AFTER_A_CLIP = re.compile(rb"(\xe2\x80\xa6)([^\s\"'\\\xe2]{6,})")
_BEFORE_A_CLIP = re.compile(rb"(\xa6\x80\xe2)([^\s\"'\\=]{6,})")


class Vault:
    """The secrets of one conversation. A secret that it has met is hidden wherever it stands."""

    def __init__(
        self,
        key: Callable[[], bytes] = digest_key,
        *,
        by_name: bool = True,
        spared: str = "",
        known: Iterable[bytes] = (),
    ) -> None:
        """`spared` is a name by which the lines are found, and so must stay as it is.

        The `known` secrets are hidden whatever they look like.
        """
        self._key, self._by_name, self._spared = key, by_name, encode(spared)
        self.secrets: dict[bytes, bytes] = {}
        """By their marks."""
        self._marks: dict[bytes, bytes] = {}
        self._echoes: list[bytes] = []
        """Those that could stand elsewhere with nothing to show what they are."""
        self.unsaved: dict[bytes, bytes] = {}
        self.is_in_use = False
        """Some line has a mark in it."""
        self.has_the_key = True
        self.unknown: set[bytes] = set()
        """Marks that were read, and whose secrets are not at hand."""
        self._with_signs: list[bytes] = []
        """Known ones of which the detector would take only the start."""
        for each in known:
            self._mark_of(each)
            if len(each) >= _SHORTEST_ECHO and re.search(rb"[;,&|]", each):
                self._with_signs.append(each)
            is_odd = len(each) >= 6 and each.isalnum() and not (each.isalpha() or each.isdigit())
            if each not in self._echoes and (len(each) >= _SHORTEST_ECHO or is_odd):
                self._echoes.append(each)

    @property
    def has_echoes(self) -> bool:
        return any(not find_secrets(each) for each in self._echoes)

    def learn(self, text: bytes) -> list[bytes]:
        """The marks of the secrets in it."""
        found = find_secrets(text, by_name=self._by_name)
        return [self._mark_of(each.value) for each in found if each.value not in self._spared]

    def hide(self, text: bytes) -> bytes:
        for secret in self._with_signs:
            text = _without(text, secret, self._marks[secret])
        found = find_secrets(text, by_name=self._by_name)
        if found := [each for each in found if each.value not in self._spared]:
            text = replaced(text, found, [self._mark_of(each.value) for each in found])
        if self.secrets and "…".encode() in text:
            text = self._without_clipped_parts(text)
        for secret in sorted((e for e in self._echoes if e in text), key=len, reverse=True):
            text = _without(text, secret, self._marks[secret])
        return text

    def fresh_echoes(self) -> list[bytes]:
        """The new secrets that earlier lines may hold in the clear."""
        return [e for e in self.unsaved.values() if can_echo(e) and not find_secrets(e)]

    def hide_in_place(self, text: bytes, secrets: Iterable[bytes]) -> bytes:
        """For a stored line, which must keep its length."""
        for secret in secrets:
            text = _without(text, secret, _as_long_as(secret, self._marks[secret]))
        return text

    def restore(self, text: bytes) -> bytes:
        if b"*" in text:
            for secret in self._echoes:
                text = text.replace(_as_long_as(secret, self._marks[secret]), secret)
        return _MARKS.sub(self._secret_of, text) if MARK in text else text

    def sealed(self, secrets: dict[bytes, bytes]) -> str:
        if (key := mask_key(create=True)) is None:
            return NO_KEY
        pairs = [[part.decode("latin-1") for part in each] for each in secrets.items()]
        return seal(encode(pairs), key)

    def take(self, sealed: object) -> bool:
        """What `sealed` gave, or a list of such. False if the key is not at hand."""
        self.is_in_use, key = True, mask_key(create=False)
        contents = [unseal(e, key) for e in (sealed if isinstance(sealed, list) else [sealed])]
        for content in filter(None, contents):
            for mark, secret in parse(content):
                self._keep(mark.encode("latin-1"), secret.encode("latin-1"))
        self.has_the_key &= all(contents)
        return all(contents)

    def _mark_of(self, secret: bytes) -> bytes:
        if secret not in self._marks:
            digest = hmac.digest(self._key(), secret, "sha256").hex()[:8].encode()
            self._keep(mark := b"%s:%s]" % (MARK, digest), secret)
            self.unsaved[mark] = secret
        return self._marks[secret]

    def _keep(self, mark: bytes, secret: bytes) -> None:
        if secret not in self._marks and can_echo(secret):
            self._echoes.append(secret)
        self.secrets[mark], self._marks[secret], self.is_in_use = secret, mark, True

    def _secret_of(self, found: re.Match[bytes]) -> bytes:
        if found[0] not in self.secrets:
            self.unknown.add(found[0])
        return self.secrets.get(found[0], found[0])

    def _without_clipped_parts(self, text: bytes) -> bytes:
        """A pattern that begins with a literal is quick, so the text is also searched backwards."""
        text = _AFTER_A_CLIP.sub(lambda found: found[1] + self._without_a_part(found[2]), text)
        return _BEFORE_A_CLIP.sub(
            lambda found: found[1] + self._without_a_part(found[2][::-1])[::-1], text[::-1]
        )[::-1]

    def _without_a_part(self, word: bytes) -> bytes:
        """A sentence of ours may have clipped a secret."""
        for secret in self._echoes:
            start = 0 if word in secret else word.find(secret[:6])
            if start >= 0 and (part := word[start:]) in secret:
                return word[:start] + self._mark_of(part)
        return word


def with_secrets(line: bytes, sealed: Sequence[str]) -> bytes:
    """A line of JSON, with what `Vault.sealed` gave."""
    return b'%s,"%s":%s}' % (line[:-1], FIELD.encode(), encode(sealed)) if sealed else line


def can_echo(secret: bytes) -> bool:
    """A plain word or a number may be a password, but elsewhere it is only a word or a number."""
    is_odd = re.search(rb"[!@#$%^&*+?~]", secret) or (
        re.search(rb"\d", secret) and re.search(rb"[A-DF-Za-df-z]", secret)
    )
    is_a_phrase = len(secret) >= 2 * _SHORTEST_ECHO and len(re.split(rb"[ -]", secret)) > 2
    return len(secret) >= _SHORTEST_ECHO and bool(is_odd or is_a_phrase)


def _as_long_as(secret: bytes, mark: bytes) -> bytes:
    return (b"*" + mark[-9:-3]).ljust(len(secret), b"*")


def _without(text: bytes, secret: bytes, mark: bytes) -> bytes:
    """Not where its first letter ends an escape, as the n of `\\n` does."""
    first, *rest = text.split(secret)
    parts = [first]
    for each in rest:
        slashes = len(parts[-1]) - len(parts[-1].rstrip(b"\\"))
        parts += [secret if slashes % 2 else mark, each]
    return b"".join(parts)
