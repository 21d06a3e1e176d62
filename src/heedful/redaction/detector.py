"""The one detector of secrets: keys, tokens and passwords. It uses no network.

It reads bytes, of plain text or of JSON at any depth of quoting, so that a stored line need not be
parsed. A secret never includes a double quote, so replacing one leaves JSON whole.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, cast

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
    "bkua_ bkct_ fm2_ fo1_": ("an API token", rb"[\w+/=-]{24,}"),
    "re_": ("a Resend key", rb"[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b"),
    "dapi": ("a Databricks token", rb"[0-9a-f]{32}\b"),
    "AGE-SECRET-KEY-": ("a private key", _ALNUM),
    "eyJ": ("a JSON Web Token", rb"[\w-]{10,}\.[\w-]{10,}(?:\.[\w-]+)?"),
    "SG.": ("a SendGrid key", rb"[\w-]{16,}\.[\w-]{16,}"),
    "ya29. hvs.": ("an access token", rb"[\w-]{20,}(?:\.[\w-]+)*"),
    "hooks.slack.com/services/ discord.com/api/webhooks/": ("a webhook", rb"[\w/-]{24,}"),
}
_TOKENS = {start.encode(): rest for starts, rest in _VENDORS.items() for start in starts.split()}
_STARTS = tuple(_TOKENS)
_BEFORE_A_TOKEN = rb"(?:^|[^\w-]|\\u[0-9a-fA-F]{4}|\\[nrt]|%[0-9A-F]{2}|[\[;]\d*m)[-_]?\Z"
_PRIVATE_KEY = (
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+[nr])*+"
    rb"((?:[\w+/=:, \t\r\n]++|-(?!-)|\\+[nrt/]|\xe2\x86\x92)++)"
)

_QUOTE = rb"\\*+[\"'`]"
_VALUE = rb"(?:[^\s\"'`\\]|\\u[0-9a-f]{4})"
_BARE_VALUE = rb"(?:[^\s\"'`\\,;&|<>(){}\[\]\xe2])"
_ASSIGNED = (
    rb"(?P<suffix>[_-][a-z\d]{1,12})?(?:%s\]?)?(?:: ?str(?:ing)?(?= ?=))?"
    rb"(?:, ?%svalue%s)?(?:[ \t]*+(?:=>|:=|=(?!=)|:(?!:))[ \t]*+| is |(?P<space> ))"
    rb"(?P<scheme>(?:%s)?(?:bearer|basic|token|bot) )?"
    rb"(?:%s(?P<quoted>%s{6,4000}+(?P<words>(?: %s{1,30}+){1,7}+)?)(?=%s|$)"
    rb"|(?P<bare>%s{6,4000}+)(?![(\[<]))"
) % (*[_QUOTE] * 5, _VALUE, _VALUE, _QUOTE, _BARE_VALUE)
_NAME = rb"(?P<word>key|token|secret|pass(?:word|wd|phrase|)|pwd|authorization)"
_WHOLE_NAME = rb"%s(?:[_-][a-z\d]+)?[\\\"'`\]]*" % _NAME.replace(b"P<word>", b":")
_OPTION = rb"(?:--|secret_)[\w-]*(?=%s \S)" % _WHOLE_NAME
"""Only there does a space part a name from its value."""
# How it begins, the pattern, the name, and whether the value may be any password.
_FORMS = (
    (b"://", rb"://[^\s:/@\"'\\]{0,100}:([^\s/\"'\\]{3,300})@[\w\[]", "a URL's login", True),
    (b"://", rb"://([a-z\d]{20,200})@\w", "a URL's login", False),
    (b":", rb"(?<=\w):([^\s:/@\"'\\]{6,100})@tcp\(", "a database's login", True),
    (b";pwd=", rb";pwd=([^\s;\"'\\]{6,100})", "Pwd", True),
    (b"/bot", rb"/bot(\d{8,12}:[\w-]{30,})", "a bot's address", False),
    (b"auth", rb"auth%s: ?%s([\w+/]{16,}=*)" % (_QUOTE, _QUOTE), "auth", False),
    (
        b"password",
        rb"password(?:%s,)? %s(%s{8,})%s" % (_QUOTE, _QUOTE, _VALUE, _QUOTE),
        "password",
        False,
    ),
    (b"password>", rb"password>([^\s<\"\\]{6,200})</", "password", True),
    (
        b".login(",
        rb"\.login\([^,\n]{1,100}, ?%s(%s{6,})%s" % (_QUOTE, _VALUE, _QUOTE),
        "login",
        True,
    ),
    (b"sig=", rb"(?<=[?&])sig=([\w%]{30,})", "sig", False),
    (b"sid=", rb"(?<=[._])sid=([\w.%+/=:-]{24,})", "Cookie", False),
    (
        b"secret se",
        rb"secret set \w+ [^\n]{0,60}?(?:--body|-b) (?:%s)?(%s{8,})" % (_QUOTE, _VALUE),
        "gh secret",
        False,
    ),
    (b"sshpass", rb"sshpass -p ?(?:%s)?(%s{4,})" % (_QUOTE, _VALUE), "sshpass", True),
    (b"redis-cli", rb"redis-cli [^\n]{0,200}?-a (%s{8,})" % _VALUE, "redis-cli", False),
    (b"bearer ", rb"bearer ([\w.~+/=-]{16,})", "Bearer", False),
    (
        b"curl ",
        rb"curl [^\n]{0,300}?(?:-u|--user) %s?[\w.@-]+:(%s{4,})" % (b"(?:%s)" % _QUOTE, _VALUE),
        "curl",
        True,
    ),
    (b"mysql", rb"mysql\w* (?:[^\n|;&\"]{0,200}? )?-p'?(?!\d+\b)(%s{4,})" % _VALUE, "mysql", True),
    (
        b"cookie",
        rb"cookie[^\n]{0,300}?(?:sess|sid|auth)\w{0,20}=([\w.%+/=:-]{16,})",
        "Cookie",
        False,
    ),
)
_IN_PROSE = (
    rb"(?:password|passphrase|pw)(?: (?:for|of|to) [\w@.-]{1,40}(?: \w+)?)? (?:is|was):? (?:%s)?"
    rb"|(?:creds|credentials|(?:log|sign) ?in(?: as| with)?)\b[^\n/\\]{0,60}?[\w`] / `?"
) % _QUOTE
_INTRODUCER = rb"password|passwd|secret|token|keys?|credentials?|_pw|sig"
_LEADS_TO_A_VALUE = (
    rb"\b(?: (?:for|of|to) [\w -]{1,30}?)?(?: is| -p)?(?:[ \t\n\\\"'`*:=?>,\[]|\\[nt]|value:){1,14}"
)
_INTRODUCED = rb"(%s|sshpass)%s(?:(?<=\\[nrt])|(?<![\w\\-]))([\w-]{20,200})(?![\w-])" % (
    _INTRODUCER,
    _LEADS_TO_A_VALUE,
)
_MAY_BEGIN_ONE = rb"|".join(
    [
        rb"(?:%s)[\w./-]{16}|-----BEGIN " % b"|".join(map(re.escape, _STARTS)),
        rb"(?i:%s(?:[ \t]*[:=]|, ?[\\\"'`]+value| is )" % _WHOLE_NAME,
        rb"(?:--|secret_)[\w-]*%s \S{6}|password[\\\"'`,]* [\\\"'`]" % _WHOLE_NAME,
        rb"(?:%s)%s[\w-]{20}" % (_INTRODUCER, _LEADS_TO_A_VALUE),
        rb"://[^\s/\"'\\]*@|/bot\d|auth\\*[\"'`]:|sshpass|redis-cli|bearer |curl |mysql|cookie",
        rb":[^\s:/@\"'\\]+@tcp\(|;pwd=|password>|\.login\(|si[gd]=|secret set ",
        rb"(?:password|passphrase|pw) (?:is|was|for|of|to)\b",
        rb"(?:creds|credentials|(?:log|sign) ?in)\b[^\n/\\]{0,70} / )",
    ]
)
"""It matches wherever any of the patterns above does. So a text is gone through only once."""
_IN_EACH = (
    *map(bytes.lower, _STARTS),
    *b"----- key token secret pass pw auth cred sig sid :// /bot @tcp redis bearer curl".split(),
    *b"mysql cookie log".split(),
)
"""Each match of that holds one of these, so a hook is mostly spared compiling it."""
_searched = 0
_OF_A_KEY = (
    rb"(?i:(?:api|secret|access|private|auth|app|client|master|admin|account|service|role"
    rb"|encryption|signing|licen[cs]e|subscription|shared)[_-]?key)$|^[A-Z\d_]+_KEY$"
)
_NOT_SECRET = (
    rb"(?i)(?:page|next|prev|previous|cursor|continu[a-z]+|sync|cancel[a-z]*|idempot[a-z]+|cache"
    rb"|primary|foreign|sort|local_?storage|^storage|stop|eos|bos|pad|unk|max)[_-]?(?:token|key)$"
    rb"|public|publishable|by_?pass|compass|^(?:old)?pwd$"
)
_ABOUT_A_SECRET = (
    rb"[_-](?:ids?|name|file|path|dir|ur[il]|type|hash|arn|ref|env|var|len|length|count|size|field"
    rb"|header|prefix|expir\w+|ttl|at|algo\w*|version|label|hint|regex|pattern|endpoint|usage"
    rb"|limit|policy|error|input|reset|sha\d*|digest|address|format|mode|store|provider)"
)
_STAND_INS = (
    rb"^\$(?:[A-Z_\d]+|[a-z_]+\d?|[a-z]+(?:[A-Z][a-z]+)+|env:\w+)(?!\w)|^/(?:[a-z_.-]+\d?(?:/|$))"
    rb"|(?i:^[%<\[{~.]|^--|^#[0-9a-f]{6}$|\$[{(]|x{5}|\*{3}|\.{3}|example|your[_-]|placeholder|change.?(?:me|this)"
    rb"|redacted|dummy|\\u2026$|^(?:https?|file):)"
)
_AFTER_A_WORD = rb"\.?(?:$|\r?\n|\\+[nr]|\\*\"| [A-Z|])"
_DESCRIBES = rb"(?:ed|ing|en|ent|ect|id|ure|ble|ive|ong|cult|ple)$"
_STATES = (
    rb"(?:in)?(?:correct|valid)|optional|missing|hidden|masked|hashed|expired|(?:un)?changed|updated"
    rb"|(?:en|dis)abled|unknown|undefined|boolean|number|varchar"
)
_CODE = rb"[A-Za-z_]\w*(?:[?!]?\.[A-Za-z_]\w{0,30})+[?!]?|(?:[A-Z][a-z]+\d{0,3}){2,}"


class Secret(NamedTuple):
    value: bytes
    start: int
    kind: str
    name: str = ""
    """The variable or field that holds it, if only that shows it to be a secret."""
    is_a_guess: bool = False
    """A plain word that may be code or prose. That is enough to hide it, and not to blame."""


def find_secrets(text: bytes, *, by_name: bool = True) -> list[Secret]:
    """In order, and without overlaps. Without `by_name`, only those of a known form."""
    found: list[Secret] = []
    if not (is_long := _is_worth_re2(len(text))) and not any(
        map(text.lower().__contains__, _IN_EACH)
    ):
        return found
    search, at = _searcher(is_long=is_long), 0
    while start := search(text, at):
        found += filter(None, _secrets_at(text, start.start(), by_name))
        at = start.start() + 1
    kept: list[Secret] = []
    for each in sorted(found, key=lambda each: (each.start, -len(each.value), bool(each.name))):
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


def _is_worth_re2(size: int) -> bool:
    """It is 50 times as fast, but a hook seldom searches enough to make up for importing it."""
    global _searched
    _searched += size
    return _searched > 50_000


@cache
def _searcher(*, is_long: bool) -> Callable[[bytes, int], Any]:
    if not is_long:
        return re.compile(_MAY_BEGIN_ONE).search
    import re2

    (options := re2.Options()).encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    return cast("Callable[[bytes, int], Any]", re2.compile(_MAY_BEGIN_ONE, options).search)


def _secrets_at(text: bytes, place: int, by_name: bool) -> Iterator[Secret | None]:
    if text.startswith(_STARTS, place):
        yield _token_at(text, place)
    elif text[place] == ord("-") and (found := _pattern(_PRIVATE_KEY).match(text, place)):
        is_whole = re.search(rb"[\w+/]{40}", found[1])
        yield Secret(found[1], found.start(1), "a private key") if is_whole else None
    if not by_name:
        return
    opening = text[place : place + 9].lower()
    option = opening.startswith((b"--", b"secret_")) and _pattern(_OPTION).match(text, place)
    for at in (place, option.end()) if option else (place,):
        if found := _pattern(_NAME + _ASSIGNED).match(text, at):
            yield _assigned(text, found)
    for start, pattern, name, is_a_login in _FORMS:
        found = _pattern(pattern).match(text, place) if opening.startswith(start) else None
        if (
            found
            and not re.search(_STAND_INS, found[1])
            and (is_a_login or _looks_random(found[1]))
        ):
            yield Secret(found[1], found.start(1), "a password" if is_a_login else "a token", name)
    if opening.startswith((b"pass", b"pw ", b"cred", b"log", b"sign")):
        found = _pattern(rb"(?:%s)(%s{8,64})" % (_IN_PROSE, _VALUE)).match(text, place)
        value = found[1].rstrip(b".,;:)") if found else b""
        if found and _looks_random(value) and not re.search(_STAND_INS + rb"|[(/_]", value):
            yield Secret(value, found.start(1), "a password", "password")
    if found := _pattern(_INTRODUCED).match(text, place):
        yield _introduced(text, found)


@cache
def _pattern(source: bytes) -> re.Pattern[bytes]:
    """Compiled only where it is needed, which a hook is spared for most calls."""
    return re.compile(source, re.IGNORECASE)


def _token_at(text: bytes, place: int) -> Secret | None:
    start = next(each for each in _STARTS if text.startswith(each, place))
    if b"." not in start and not re.search(_BEFORE_A_TOKEN, text[max(place - 8, 0) : place]):
        return None
    kind, rest = _TOKENS[start]
    if (found := re.compile(rest).match(text, place + len(start))) is None:
        return None
    is_random = re.search(rb"[A-Z].*[a-z]|[a-z].*[A-Z]|(?:\d[a-z]*){3}|^[A-Z\d]+$", found[0][:80])
    if not is_random or re.search(_STAND_INS, found[0]):
        return None
    return Secret(start + found[0], place, kind)


def _introduced(text: bytes, found: re.Match[bytes]) -> Secret | None:
    """A random value soon after a word for a secret, in whatever syntax or sentence."""
    name, value = (
        re.split(rb"\W(?!key)", text[max(found.start() - 40, 0) : found.end(1)].lower())[-1],
        found[2],
    )
    is_about_one = not re.search(rb"keys?$|sig$", name) or re.search(
        rb"(?:api|access).?keys?$|^sig$|(?<!cache)(?<!host)(?<!ssh)(?<!gpg) key$", name
    )
    is_a_label = re.match(rb"[a-z]+_|(?:[A-Za-z][a-z]{2,}-){3}", value)
    if not is_about_one or is_a_label or re.search(_NOT_SECRET, name):
        return None
    changes = re.findall(rb"[a-z](?=[A-Z\d])|[A-Z](?=[A-Z\d])|\d(?=[A-Za-z])", value)
    if len(changes) > len(value) / 4 and _looks_random(value) and not value.isupper():
        return Secret(value, found.start(2), "a token", name.decode())
    return None


def _assigned(text: bytes, found: re.Match[bytes]) -> Secret | None:
    """A value after a name, as in `API_KEY=…`, `"password": "…"` or `--token …`."""
    word = found["word"].lower()
    lead = text[max(found.start() - 60, 0) : found.start()]
    before = re.split(rb"\\[nrt]|[^\w-]", lead)[-1]
    name = before + re.split(rb"[^A-Za-z]", text[found.start() : found.start() + 14])[0]
    start, end = found.span("quoted" if found["quoted"] else "bare")
    value = text[start:end] if found["quoted"] else text[start:end].rstrip(b".:")
    is_an_argument = name.startswith(b"--") or b"secret_" in name
    if (found["space"] and not is_an_argument) or re.search(_STAND_INS, value):
        return None
    is_a_password = word[:1] == b"p"
    if found["suffix"] and not _is_still_its_name(name, found["suffix"].lower()):
        return None
    if found["words"] and not (is_a_password and _is_a_passphrase(name, value)):
        return None
    is_plainly_one = (
        text[max(found.start() - 4, 0) : found.start()]
        .lower()
        .endswith((b"?", b"&", b"api ", b" my "))
    )
    if word == b"key" and not (is_plainly_one or re.search(_OF_A_KEY, name)):
        return None
    if re.search(_NOT_SECRET, name):
        return None
    is_labelled = word == b"password" and _is_labelled(text, found, name, value)
    if not (found["quoted"] or is_labelled) and re.fullmatch(_CODE, value):
        return None
    if name == b"PASS" and b"=" not in found[0]:  # as in a test runner's PASS: name
        return None
    is_a_setting = name.isupper() and b"=" in found[0] and b" " not in found[0]
    is_a_phrase = len(value) >= 16 and value.count(b"-") >= 2 and word != b"pass"
    is_a_literal = found["quoted"] or is_a_setting or is_a_phrase or name.startswith(b"--")
    is_a_word = re.fullmatch(rb"(?i)[a-z_]*(?:password|string|secret|required)[a-z_]*", value)
    if _looks_random(value) or (is_a_password and is_a_literal and not is_a_word):
        return Secret(value, start, "a password" if is_a_password else "a token", name.decode())
    if is_labelled and not is_a_word:
        return Secret(value, start, "a password", name.decode(), is_a_guess=True)
    return None


def _is_labelled(text: bytes, found: re.Match[bytes], name: bytes, value: bytes) -> bool:
    """A plain word after "Password:" or "my password is", where no sentence or code goes on."""
    label = text[max(found.start() - 3, 0) : found.start("bare")] if found["bare"] else b""
    if label.lower() == b"my password is ":
        is_one: object = re.fullmatch(rb"[a-z]+", value) and not re.search(_DESCRIBES, value)
    else:
        form = rb"[a-z]+(?:[._][a-z]+)*" if name == b"Password" else rb"[a-z]+"
        goes_on = re.match(rb".[a-z] p|..[a-z]P", label)  # "reset password:", `showPassword:`
        is_one = label.rstrip().endswith(b":") and not goes_on and re.fullmatch(form, value)
    end = found.start("bare") + len(value)
    is_a_state = re.search(rb"pass|^(?:%s)$" % _STATES, value)
    return bool(is_one and not is_a_state and re.match(_AFTER_A_WORD, text[end : end + 4]))


def _is_still_its_name(name: bytes, suffix: bytes) -> bool:
    """`API_KEY_PROD` holds a key, and `API_KEY_FILE` does not."""
    is_a_setting = name.isupper() and not re.fullmatch(_ABOUT_A_SECRET, suffix)
    return is_a_setting or bool(re.fullmatch(rb".(?:base|\d+|prod|dev|test|live|staging)", suffix))


def _is_a_passphrase(name: bytes, value: bytes) -> bool:
    """And no label or message, such as "Password is required"."""
    is_a_message = re.search(rb"(?i:pass|pwd)|^[A-Z]|\b(?:is|must|the|not|to)\b|[=(){}]", value)
    return name.lower() != b"pass" and not is_a_message


def _looks_random(value: bytes) -> bool:
    has_both = re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
    return len(value) >= 8 and bool(has_both or len(re.findall(rb"[a-z][A-Z]", value)) > 4)
