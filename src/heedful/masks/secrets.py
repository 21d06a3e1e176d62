"""The one detector of secrets: keys, tokens and passwords. It uses no network.

It reads bytes, of plain text or of JSON at any depth of quoting, so that a stored line need not be
parsed. A secret never includes a double quote, so replacing one leaves JSON whole.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

MARK = b"[REDACTED"
"""Begins what stands in a secret's place."""

# The starts that vendors give their tokens, and what follows. A clipped token counts too.
_WORD, _ALNUM = rb"[\w-]{16,}", rb"[A-Za-z0-9]{16,}"
_VENDORS = {
    "sk-ant-": ("an Anthropic key", _WORD),
    "sk-": ("an API key", _WORD),
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": ("a GitHub token", rb"\w{16,}"),
    "glpat- glrt- gldt- glptt-": ("a GitLab token", rb"[\w-]{16,}(?:\.[\w-]+)*"),
    "AKIA ASIA": ("an AWS key id", rb"[A-Z0-9]{16}\b"),
    "AIza GOCSPX-": ("a Google key", _WORD),
    "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-": ("a Slack token", _WORD),
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": ("a Stripe key", _ALNUM),
    "hf_": ("a Hugging Face token", rb"[A-Za-z0-9]{30,}"),
    "npm_": ("an npm token", rb"[A-Za-z0-9]{30,}"),
    "pypi-AgE": ("a PyPI token", _WORD),
    "dckr_pat_": ("a Docker token", _WORD),
    "gsk_ xai- pplx- r8_ nvapi- tvly- lsv2_pt_ lsv2_sk_ pcsk_": ("an API key", rb"[\w-]{24,}"),
    "dop_v1_ doo_v1_ shpat_ shpss_ sbp_ sb_secret_ lin_api_ ntn_": ("an API token", _WORD),
    "sntrys_ sntryu_ glsa_ figd_ tskey- ATATT3 sq0atp- sq0csp- PMAK-": ("an API token", _WORD),
    "dapi": ("a Databricks token", rb"[0-9a-f]{32}\b"),
    "AGE-SECRET-KEY-": ("a private key", _ALNUM),
    "eyJ": ("a JSON Web Token", rb"[\w-]{10,}\.[\w-]{10,}(?:\.[\w-]+)?"),
    "SG.": ("a SendGrid key", rb"[\w-]{16,}\.[\w-]{16,}"),
    "ya29. hvs.": ("an access token", rb"[\w-]{20,}(?:\.[\w-]+)*"),
    "hooks.slack.com/services/ discord.com/api/webhooks/": ("a webhook", rb"[\w/-]{24,}"),
}
_TOKENS = {start.encode(): rest for starts, rest in _VENDORS.items() for start in starts.split()}
_STARTS = tuple(_TOKENS)
_DOTTED = [each for each in _STARTS if b"." in each]
_OF_A_TOKEN = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
# A literal is found far faster than a class of characters, so each class becomes one letter.
_CLASSES = bytes(97 if each in _OF_A_TOKEN else 32 for each in range(256))
_RUN = re.compile(b"a" * 20 + b"a*")
_ESCAPE = re.compile(rb"(?<=\\)(?:u[0-9a-fA-F]{4}|[nrt])|(?<=%)[0-9A-F]{2}|(?<=[\[;])\d*m")
_PRIVATE_KEY = (
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+[nr])*+"
    rb"((?:[\w+/=:, \t\r\n]++|-(?!-)|\\+[nrt/]|\xe2\x86\x92)++)"
)

_QUOTE = rb"\\*+[\"'`]"
_VALUE = rb"(?:[^\s\"'`\\]|\\u[0-9a-f]{4})"
_BARE_VALUE = rb"(?:[^\s\"'`\\,;&|<>(){}\[\]\xe2])"
_ASSIGNED = (
    rb"(?:[_-](?:base|\d+))?(?:%s\]?)?(?:[ \t]*+(?:=>|:=|=(?!=)|:(?!:))[ \t]*+| is |(?P<space> ))"
    rb"(?P<scheme>(?:%s)?(?:bearer|basic|token|bot) )?"
    rb"(?:%s(?P<quoted>%s{6,}+)(?=%s|$)|(?P<bare>%s{6,}+)(?![(\[<]))"
) % (_QUOTE, _QUOTE, _QUOTE, _VALUE, _QUOTE, _BARE_VALUE)
_NAMES = (b"key", b"token", b"secret", b"pass(?:word|wd|phrase|)", b"pwd", b"authorization")
_LOGIN = rb"://[^\s:/@\"'\\]{0,100}:([^\s/\"'\\]{3,300})@[\w\[]"
_BEARER = rb"bearer ([\w.~+/=-]{16,})"
_OF_A_KEY = (
    rb"(?i:(?:api|secret|access|private|auth|app|client|master|admin|account|service|role"
    rb"|encryption|signing|licen[cs]e|subscription|shared)[_-]?key)$|^[A-Z\d_]+_KEY$"
)
_NOT_SECRET = (
    rb"(?i)page|next|prev|cursor|continu|sync|cancel|idempot|public|publishable|cache|primary"
    rb"|foreign|sort|storage|(?:stop|eos|bos|pad|unk|max)_|by_?pass|compass|^(?:old)?pwd$"
)
_STAND_INS = (
    rb"(?i)^[$%<\[{*/~.]|^--|^#[0-9a-f]{6}$|\$[{(]|x{5}|\*{3}|\.{3}|example|your[_-]|placeholder|change.?(?:me|this)"
    rb"|redacted|dummy|\\u2026$|^(?:https?|file):"
)
_CODE = rb"[A-Za-z_]\w*(?:[?!]?\.[A-Za-z_]\w{0,30})+[?!]?|(?:[A-Z][a-z]+\d{0,3}){2,}"


class Secret(NamedTuple):
    value: bytes
    start: int
    kind: str
    name: str = ""
    """The variable or field that holds it, if only that shows it to be a secret."""


def find_secrets(text: bytes, *, by_name: bool = True) -> list[Secret]:
    """In order, and without overlaps. Without `by_name`, only those of a known form."""
    found = [*_of_a_known_form(text), *(_named(text) if by_name else ())]
    kept: list[Secret] = []
    for each in sorted(found, key=lambda each: (each.start, -len(each.value))):
        if not kept or each.start >= kept[-1].start + len(kept[-1].value):
            kept.append(each)
    return kept


def redacted(text: str) -> str:
    """For text that is only shown. What is stored goes through a `Vault`."""
    raw = text.encode(errors="surrogatepass")
    if not (found := find_secrets(raw)):
        return text
    return replaced(raw, found, [MARK + b"]"] * len(found)).decode(errors="surrogatepass")


def replaced(text: bytes, found: list[Secret], marks: list[bytes]) -> bytes:
    parts, at = [], 0
    for each, mark in zip(found, marks, strict=True):
        parts += [text[at : each.start], mark]
        at = each.start + len(each.value)
    return b"".join([*parts, text[at:]])


def _of_a_known_form(text: bytes) -> Iterator[Secret]:
    places = []
    for run in _RUN.finditer(text.translate(_CLASSES)):
        start = run.start()
        if text[start - 1] in b"\\%[;" and (escape := _ESCAPE.match(text, start)):
            start = escape.end()
        if text.startswith(_STARTS, start):
            places.append(start)
    for dotted in (each for each in _DOTTED if each in text):
        places += (found.start() for found in re.finditer(re.escape(dotted), text))
    yield from filter(None, (_token_at(text, each) for each in places))
    if b"PRIVATE KEY" in text:
        for found in re.finditer(_PRIVATE_KEY, text):
            if re.search(rb"[\w+/]{40}", found[1]):
                yield Secret(found[1], found.start(1), "a private key")


def _token_at(text: bytes, place: int) -> Secret | None:
    start = next(each for each in _STARTS if text.startswith(each, place))
    kind, rest = _TOKENS[start]
    if (found := re.compile(rest).match(text, place + len(start))) is None:
        return None
    is_random = re.search(rb"[A-Z].*[a-z]|[a-z].*[A-Z]|(?:\d[a-z]*){3}|^[A-Z\d]+$", found[0][:80])
    if not is_random or re.search(_STAND_INS, found[0]):
        return None
    return Secret(start + found[0], place, kind)


def _named(text: bytes) -> Iterator[Secret]:
    lower = text.lower()
    for word in _NAMES:
        if word[:4].removesuffix(b"(") not in lower:  # which spares a hook the compiling
            continue
        for found in re.finditer(word + _ASSIGNED, lower):
            if secret := _assigned(text, found, word):
                yield secret
    for anchor, pattern, name in (
        (b"://", _LOGIN, "a URL's login"),
        (b"bearer ", _BEARER, "Bearer"),
    ):
        for found in re.finditer(pattern, lower) if anchor in lower else ():
            value, is_a_login = text[found.start(1) : found.end(1)], anchor == b"://"
            if not re.search(_STAND_INS, value) and (is_a_login or _looks_random(value)):
                yield Secret(value, found.start(1), "a password" if is_a_login else "a token", name)


def _assigned(text: bytes, found: re.Match[bytes], word: bytes) -> Secret | None:
    """A value after a name, as in `API_KEY=…`, `"password": "…"` or `--token …`."""
    before = re.split(rb"\\[nrt]|[^\w-]", text[max(found.start() - 60, 0) : found.start()])[-1]
    name = before + re.split(rb"[^A-Za-z]", text[found.start() : found.start() + 14])[0]
    start, end = found.span("quoted" if found["quoted"] else "bare")
    value = text[start:end] if found["quoted"] else text[start:end].rstrip(b".:")
    if (found["space"] and not name.startswith(b"--")) or re.search(_STAND_INS, value):
        return None
    is_plainly_one = (
        text[max(found.start() - 4, 0) : found.start()].lower().endswith((b"?", b"&", b"api "))
    )
    if word == b"key" and not (is_plainly_one or re.search(_OF_A_KEY, name)):
        return None
    if re.search(_NOT_SECRET, name) or (not found["quoted"] and re.fullmatch(_CODE, value)):
        return None
    if name.lower() == b"pass" and b"=" not in found[0]:  # as in a test runner's PASS: name
        return None
    is_a_password = word[:1] == b"p"
    is_a_setting = name.isupper() and b"=" in found[0] and b" " not in found[0]
    is_a_literal = found["quoted"] or is_a_setting or name.startswith(b"--")
    is_a_word = re.fullmatch(rb"(?i)[a-z_]*(?:password|string|secret|required)[a-z_]*", value)
    if _looks_random(value) or (is_a_password and is_a_literal and not is_a_word):
        return Secret(value, start, "a password" if is_a_password else "a token", name.decode())
    return None


def _looks_random(value: bytes) -> bool:
    has_both = re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
    return len(value) >= 8 and bool(has_both or len(re.findall(rb"[a-z][A-Z]", value)) > 4)
