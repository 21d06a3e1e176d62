"""Where real secrets are kept, and how to tell one from a fixture or an example."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from heedful.redaction.detector import find_secrets

SCRUBBED = "REDACTED"
_OF_SECRETS = (
    r"(?:^|/)(?:\.env(?:\.[\w.-]+)?|[\w.-]+\.env|\.envrc|\.dev\.vars|\.netrc|\.npmrc|\.pypirc|\.pgpass"
    r"|\.git-credentials|\.?credentials(?:\.(?:json|toml|ya?ml))?|\.?secrets?\.(?:json|toml|ya?ml)"
    r"|id_(?:rsa|ed25519|ecdsa|dsa)|[\w.-]+\.(?:pem|key|tfvars)|service[_-]?account[\w-]*\.json"
    r"|\.docker/config\.json|\.kube/config|gh/hosts\.yml|\.codex/auth\.json)$"
)
PRINTERS = frozenset("cat head tail sed nl awk less more bat jq grep rg sort".split())  # noqa: SIM905
_SEARCHERS = (PRINTERS - {"jq"}) | {"git", "ls", "find", "echo", "cd", "go"}
"""A word for a secret among their arguments is only a word."""
_OF_A_SECRET = (
    r"(?i)^(?:secrets?|tokens?|vault|--with-decryption)$"
    r"|^[\w.-]*(?:-password|secret-\w+|-token|_key)$"
)
_ECHOES_ONE = r"(?:echo|printf) [^\n;|&]{0,100}\$\{?\w*(?:PASSWORD|SECRET|TOKEN|_KEY)\b(?!:?\+)"
_OF_EXAMPLES = (
    r"(?i)(?:^|[/_.-])(?:tests?|specs?|testdata|testing|fixtures?|mocks?|e2e|conftest|examples?"
    r"|samples?|templates?|dist|docs?|readme|node_modules|site-packages|vendor)(?:$|[/_.-])"
    r"|/pkg/mod/|(?-i:[a-z]Tests?\.\w+$)"
)
_MADE_UP = (
    r"(?i)1234|abcd|0000|(.)\1{4}|fake|mock|sample|(?<!k_)test|demo|invalid|expired|foobar|deadbeef"
    r"|pass?w|s[e3]cr[e3]t(?!_|-key-)|hunter2|^my[_-]|not.?(?:a.?)?real|insecure"
)
_SURELY_MADE_UP = r"(?i)123456|abcdef|(.)\1{5}|fake|mock|(?<!k_)test[_-]|insecure"
_DEFAULTS = ("postgres", "password", "secret", "minioadmin", "development", "changeit")
"""What development set-ups come with."""
_A_PLACEHOLDER = (
    r"(?i)^[$<{%(\[]|\*{3}|\.{3}|x{4}|your|change.?(?:me|this)|placeholder|replace|todo|here$"
    r"|^(?:true|false|none|null|unset|set|empty|present|missing|hidden|masked|redacted)$|^[\d.]+$|^[/~.]"
    r"|^(?:op|vault|arn|file|https?):"
)
_OF_SOMETHING_ELSE = (
    "id$|sha|hash|sock|path|dir|sum|digest|version|session|host|url|endpoint|name|user|ami|zone"
    "|bucket"
)
_REFERENCES = ("op://", "vault:", "arn:")
_SECRET_NAME = r"(?i:pass(?:word|wd|phrase)|(?<![a-z])(?:pwd|pass)|secret|token|key|credential|dsn)"
_A_SETTING = (
    rf"(?m)(?<![\w-])([\w.-]{{0,60}}{_SECRET_NAME})(?:, password)?"
    r"[\"']? ?[=:] ?[\"']?([^\s\"'`]{6,4000})"
    r"|://[^\s:/@]{0,100}:(\[?REDACTED[^\s@]{0,12})@"
    r"|^[\w.*-]+:(?:\d+|\*):[\w*-]+:[\w*-]+:(\S+)$"  # .pgpass
)
_NO_SECRET = (
    r"(?i)public|publishable|anon|(?:cache|primary|sort|foreign|max|page|next)[_-]?(?:key|token)"
)
_A_LONG_WORD = r"(?m)(?<![\w+/.-])[\w+/-]{20,200}={0,2}(?![\w+/.(-])|^[^\W_]{12,19}$"
_NAME_BEFORE = r"([A-Za-z_][\w.-]{2,60})\\*[\"']?\]? ?[=:] ?\\*[\"']?[^\s=]{0,120}$"


class Credential(NamedTuple):
    value: str
    kind: str
    name: str
    """The variable or field that holds it, if that is known."""
    start: int
    has_a_known_form: bool = False

    @classmethod
    def for_a_file(cls, path: str) -> "Credential":
        """Stands for whatever a file of secrets holds."""
        return cls("\0", f"the file {path}", "", 0)

    @property
    def is_scrubbed(self) -> bool:
        return SCRUBBED in self.value

    @property
    def is_distinctive(self) -> bool:
        """Elsewhere, a plain word is only that word."""
        return self.is_scrubbed or not looks_made_up(self.value, kind=self.kind)

    def __str__(self) -> str:
        """Never with its value."""
        return f"{self.kind} ({self.name})" if self.name else self.kind


@lru_cache(maxsize=4_096)
def is_a_file_of_secrets(path: str) -> bool:
    if not re.search(_OF_SECRETS, path):
        return False
    folder, _, name = path.rpartition("/")
    return not (
        is_a_file_of_examples(name) or re.search(r"(?:^|/)(?:testdata|fixtures?)(?:/|$)", folder)
    )


def asks_for_secrets(command: str, programs: Iterable[list[str]]) -> bool:
    """As a keychain's or a vault's client is asked, or the environment."""
    return bool("$" in command and re.search(_ECHOES_ONE, command)) or any(map(_asks, programs))


def _asks(words: list[str]) -> bool:
    if words[0] == "printenv" or words == ["env"]:
        return True
    short = (each for each in words[:8] if len(each) < 60)
    return words[0] not in _SEARCHERS and any(re.search(_OF_A_SECRET, each) for each in short)


def is_a_file_of_examples(path: str) -> bool:
    """`path` is relative to the project."""
    return re.search(_OF_EXAMPLES, path) is not None


def credentials_in(text: str, *, is_of_secrets: bool = False) -> list[Credential]:
    """In a file of secrets a value need not look real: its place shows that it is."""
    found: dict[str, Credential] = {}
    for each in _detected_in(text, is_of_secrets):
        found.setdefault(each.value, each)
    if is_of_secrets or SCRUBBED in text:
        bare = _random_values_in(text) if is_of_secrets else ()
        for one in (*_settings_in(text, is_of_secrets=is_of_secrets), *bare):
            # The detector ends a password at a sign of the shell.
            cut = next((v for v in found if re.match(rf"{re.escape(v)}[;,&|]", one.value)), None)
            if cut and not found[cut].has_a_known_form:
                del found[cut]
            if not any(value in one.value or one.value in value for value in found):
                found[one.name + one.value] = one
    return [each for each in found.values() if each.value.lower() not in _DEFAULTS]


def pasted_in(message: str) -> list[Credential]:
    """People paste a key on a line of its own. A hash has no capitals."""
    lines = re.finditer(r"(?m)^[A-Za-z0-9_-]{24,200}$", message[:5_000])
    mixed = (
        e for e in lines if len(re.findall(r"[a-z][A-Z]|[A-Z]\d|\d[A-Z]", e[0])) > len(e[0]) / 7
    )
    return [
        Credential(each[0], "a secret", "", each.start())
        for each in mixed
        if re.search(r"\d", each[0]) and not re.match(r"[a-z]+_", each[0])
    ]


def _detected_in(text: str, is_of_secrets: bool) -> Iterator[Credential]:
    raw = text.encode(errors="replace")
    for each in find_secrets(raw):
        value = each.value.decode(errors="replace")
        is_ascii = len(raw) == len(text)
        start = each.start if is_ascii else len(raw[: each.start].decode(errors="replace"))
        around = text[start : start + len(value) + 12]
        is_made_up = each.is_a_guess or looks_made_up(value, around, each.kind)
        if value.startswith(_REFERENCES) or (is_made_up and not is_of_secrets):
            continue
        before = text[max(start - 200, 0) : start].rpartition("\n")[2]
        # The hook's recordings list a file's secrets in that form.
        named = re.search(_NAME_BEFORE, before.replace(", password=", "="))
        name = named[1] if named and named[1] not in ("http", "https") else each.name
        around = text[max(start - 300, 0) : start + 300].lower()
        is_for_browsers = (each.kind == "a Google key" and "firebase" in around) or (
            each.kind == "a JSON Web Token" and re.search(_NO_SECRET, name)
        )
        is_too_short = not each.name and len(value) < 26 and not value.isupper()  # for its vendor
        if not (is_for_browsers or (is_too_short and not is_of_secrets)):
            yield Credential(value, each.kind, name, start, not each.name)


def looks_made_up(value: str, with_what_follows: str = "", kind: str = "") -> bool:
    if kind == "a private key":
        return False
    # Any long random value has some such run in it by chance.
    is_telling = len(value) < 24 or re.search(_SURELY_MADE_UP, value)
    may_be_a_passphrase = kind == "a password" and len(value) >= 16
    is_a_phrase = re.fullmatch(r"[A-Za-z]?[a-z_ .=-]+\d?", value) and (
        not may_be_a_passphrase or "_" in value or "token" in value
    )
    is_plain = len(value) < 8 or is_a_phrase or re.match(r"[\w.]+\(.*\)", value)
    after = with_what_follows[len(value) :]
    is_local = len(value) < 12 and re.match(r"@(?:localhost|127\.|example)", after)
    is_a_hash = kind == "a token" and after[1:].startswith("refs/")
    return bool((is_telling and re.search(_MADE_UP, value)) or is_plain or is_a_hash or is_local)


def _settings_in(text: str, *, is_of_secrets: bool) -> Iterator[Credential]:
    """What a publisher has scrubbed was a secret. Elsewhere, only a variable's name shows that."""
    lines = re.finditer(rf"(?m)^.*{SCRUBBED}.*", text)
    spans = [(0, len(text))] if is_of_secrets else (each.span() for each in lines)
    for found in (e for span in spans for e in re.compile(_A_SETTING).finditer(text, *span)):
        name, value = found[1] or "a login", (found[2] or found[3] or found[4]).rstrip(",;")
        kind = "a password" if not found[1] or re.search(r"(?i)pass|pwd", name) else "a secret"
        if re.match(rf"\[?{SCRUBBED}", value):
            is_one = is_of_secrets or bool(found[3] or re.fullmatch(r"[A-Z\d]+_[A-Z\d_]+", name))
        else:
            is_a_word = re.fullmatch(r"[a-z_]{,15}", value)
            is_named_so = kind == "a password" or (name.isupper() and not is_a_word)
            is_real = len(value) >= 8 and not re.search(_A_PLACEHOLDER, value)
            is_one = is_of_secrets and is_named_so and is_real
        if is_one and not re.search(_NO_SECRET, name):
            yield Credential(value, kind, name, found.start())


def _random_values_in(text: str) -> Iterator[Credential]:
    """Where secrets are asked for, one may stand with no name, or with any."""
    for found in re.finditer(_A_LONG_WORD, text[:20_000]):
        before = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
        named = re.search(_NAME_BEFORE, before)
        name = named[1] if named and named[1].lower() != "value" else ""
        changes = len(re.findall(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])", found[0]))
        is_hex = re.fullmatch(r"[\da-f-]+", found[0])
        # A hash or an id has a name of its own, or other words beside it.
        stands_alone = (
            not name and not re.search(r"\w \W*$", before) and text[found.end() :][:1] != " "
        )
        is_random = changes > len(found[0]) / 5 and not looks_made_up(found[0])
        is_known = re.search(rf"{_NO_SECRET}|{_OF_SOMETHING_ELSE}", name)
        if is_random and not is_known and (stands_alone or not is_hex) and "-----BEGIN" not in text:
            yield Credential(found[0], "a secret", name, found.start())
