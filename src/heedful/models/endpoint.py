"""Where a model's requests go, and with what credentials."""

import re
import urllib.request
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from heedful.errors import HeedfulError
from heedful.models.adapter import Adapter
from heedful.models.anthropic import Anthropic
from heedful.models.openai_chat import OpenAIChat
from heedful.models.openai_responses import OpenAIResponses
from heedful.models.secrets import (
    Redactor,
    environment,
    public_url,
    secrets_in,
    secrets_in_body,
    secrets_in_url,
)
from heedful.models.settings import Model

ADAPTERS: dict[str, type[Adapter]] = {
    "openai": OpenAIChat,
    "openai-responses": OpenAIResponses,
    "anthropic": Anthropic,
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@dataclass(frozen=True)
class Endpoint:
    adapter: Adapter
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    proxy: str | None = field(repr=False)
    redactor: Redactor
    key_variable: str
    lacks_key: bool
    """No key was found, and the address is the provider's own, which needs one."""

    @property
    def public_url(self) -> str:
        return public_url(self.url)


def find_endpoint(model: Model) -> Endpoint:
    kind, variables = ADAPTERS[model.provider], environment()
    base = model.base_url or variables.get(kind.url_variable) or kind.default_url
    try:
        parts = urlsplit(base.strip())
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        shown = public_url(base.rpartition("@")[2])  # where a password ends cannot be told
        raise HeedfulError(f"The base URL {shown!r} should look like http://localhost:8000/v1.")
    adapter = kind(replace(model, base_url=base))
    key_variable = model.api_key_env or kind.key_variable
    key = variables.get(key_variable, "").strip()
    if model.api_key_env and not key:
        # Not named, in case it is the key itself that was given.
        raise HeedfulError("The variable that --api-key-env names is not set, here or in .env.")
    # A login in the address becomes the authorization header, and there can be only one.
    own = adapter.headers(None if parts.username else key)
    token = "" if key or parts.username else variables.get(kind.token_variable, "").strip()
    if token:
        key, key_variable = token, kind.token_variable
        own = own | {"Authorization": f"Bearer {token}"}
    given = {"Content-Type": "application/json", **own, **model.headers}
    headers = {name.lower(): value for name, value in given.items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or not (value.isascii() and value.isprintable()):
            raise HeedfulError(f"{key_variable} or a header holds a character that HTTP forbids.")
    proxy = _proxy(parts.scheme, parts.hostname or "")
    secrets = [key, *secrets_in(model.headers), *secrets_in_body(model.extra_body)]
    secrets += [*secrets_in_url(base), *secrets_in_url(proxy or "")]
    return Endpoint(
        adapter,
        parts._replace(path=adapter.endpoint(parts.path)).geturl(),
        headers,
        proxy,
        Redactor(secrets),
        key_variable,
        lacks_key=base == kind.default_url and not any(secrets),
    )


def _proxy(scheme: str, host: str) -> str | None:
    """Looked up once. aiohttp's own way does it again, in a thread, for every request."""
    if host in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if proxy and proxy.startswith("socks"):
        raise HeedfulError("A SOCKS proxy cannot be used. Set HTTPS_PROXY to an HTTP one.")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
