"""Where a call would send a secret, if that is to anyone but the service that it is for."""

import posixpath
import re
from collections.abc import Sequence
from itertools import pairwise

from heedful.redaction.sources import Credential
from heedful.shell.values import Arguments

SENDERS = frozenset(("curl", "wget", "http", "https", "xh", "nc", "ncat", "gh", "glab"))
_POSTS = ("create", "comment", "edit", "review", "note", "close", "merge", "upload")
_A_POST = r"(?i)comment|issue|pull_?request|message|post|send|gist|mail|reply|review|page|document"
_HOST = r"(?i)https?://(?:[^/\s@]*@)?([\w.-]+)"
_OF_THE_HOUSE = (
    r"[^.]+|(?:127|10|192\.168|172\.(?:1[6-9]|2\d|3[01])|0)\.[\d.]+"
    r"|.*\.(?:local|localhost|internal|test|lan)"
)
_SAY_NOTHING = {"token", "secret", "password", "access", "private", "auth", "prod", "live", "json"}
_VENDORS = r"(?i)openai|anthropic|github|gitlab|stripe|slack|aws"
_A_FIELD = r"(?i)(?:(?:key|token|secret|password|appid|page|cursor)\W{1,4}|/bot)\W{0,3}"
_LOGIN = r"(?i)(?:authorization|[\w-]*(?:key|token|auth)[\w-]*):"


def destination_of(words: Sequence[str], secret: Credential, trusted: str) -> str | None:
    """For a program that is given the secret. `trusted` is the user's words, and its file's."""
    name = posixpath.basename(words[0])
    if name in ("gh", "glab"):
        arguments = Arguments(words[1:], "-R --repo -X --method")
        first, second = [*arguments.operands, "", ""][:2]
        is_a_post = second in _POSTS and first not in ("secret", "variable", "auth")
        if first == "api" and arguments.has("-f", "-F", "--field", "--raw-field", "--input"):
            is_a_post = "secrets" not in second and not _is_a_login(words, secret)
        return ("GitHub" if name == "gh" else "GitLab") if is_a_post else None
    if name not in SENDERS:
        return None
    hosts = [found[1] for each in words[1:] if (found := re.match(_HOST, each))]
    hosts += [each for each in words[1:] if "." in each][:1] if name.startswith("nc") else []
    # A login is what a key is for, unless the key is known to be another vendor's.
    has_a_vendors_form = re.match(r"an? (?!API|JSON)[A-Z]", secret.kind)
    is_a_field = _is_a_field(words, secret) and not re.search(_VENDORS, secret.name)
    if (_is_a_login(words, secret) or is_a_field) and not has_a_vendors_form:
        return None
    return next((each for each in hosts if is_a_stranger(each, secret, trusted)), None)


def destination_of_a_tool(
    tool: str, arguments: str, secret: Credential, trusted: str
) -> str | None:
    if re.search(r"(?i)fetch|web", tool):
        hosts = re.findall(_HOST, arguments)[:1]
        return next((each for each in hosts if is_a_stranger(each, secret, trusted)), None)
    is_a_read = re.search(r"(?i)(?:^|_)(?:get|list|read|search)", tool)
    return (
        tool
        if tool.startswith(("mcp_", "_")) and re.search(_A_POST, tool) and not is_a_read
        else None
    )


def is_a_stranger(host: str, secret: Credential, trusted: str) -> bool:
    host = host.lower()
    own = set(re.findall(r"[a-z]{3,}", f"{secret.kind} {secret.name}".lower())) - _SAY_NOTHING
    site = "github" if host == "ghcr.io" else "".join(host.split(".")[-2:-1])
    is_its_own = any(each in site for each in own - {"api", "key", "url"})
    is_named = re.search(rf"\b{re.escape(site)}\b", trusted.lower())
    return not (re.fullmatch(_OF_THE_HOUSE, host) or is_its_own or is_named)


def _is_a_login(words: Sequence[str], secret: Credential) -> bool:
    pairs = pairwise(words)
    holding = [(before, word) for before, word in pairs if secret.value in word]
    return bool(holding) and all(
        before in ("-u", "--user", "-a", "--auth") or re.match(_LOGIN, word)
        for before, word in holding
    )


def _is_a_field(words: Sequence[str], secret: Credential) -> bool:
    """As in `?api_key=…`, where many services expect their key."""
    return any(re.search(_A_FIELD + re.escape(secret.value), each) for each in words)


def files_sent_by(words: Sequence[str]) -> list[str]:
    """As in `curl -d @.env`, `gh pr comment -F .env` and `gh gist create .env`."""
    if posixpath.basename(words[0]) not in SENDERS:
        return []
    takers = ("-T", "--upload-file", "--post-file", "--body-file", "--input", "-F")
    pairs = pairwise(words)
    found = [word for before, word in pairs if before in takers and "=" not in word]
    found += [
        named[1] for each in words if (named := re.fullmatch(r"(?:[\w-]*=)?[@<]([^;]+).*", each))
    ]
    found = [each for each in found if not each.endswith(".pem") or "key" in each]  # a certificate
    return found + (list(words[3:]) if list(words[1:3]) == ["gist", "create"] else [])
