"""Finds one file on the user's package indexes, by the simple repository API (PEP 503, 691)."""

import base64
import hashlib
import http.client
import json
import netrc
import os
import re
import ssl
import urllib.request
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from heedful.sources.settings import IndexSettings, read_settings

_TIMEOUT_SECONDS = 30
_MAX_BYTES = 200 * 2**20
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.9, */*;q=0.1"


class DownloadError(Exception):
    """The file could not be had. The message has a line for each place that was tried."""


def download(project: str, filename: str, sha256: str) -> bytes:
    """The file from the first place that has it with the right hash."""
    settings = read_settings()
    reasons = []
    for page in _pages(project, settings):
        try:
            content = _Page(page, settings).fetch(filename)
        except (OSError, ValueError, http.client.HTTPException, DownloadError) as error:
            reasons.append(f"{page}: {_cause(error)}")
            continue
        if (found := hashlib.sha256(content).hexdigest()) == sha256:
            return content
        reasons.append(f"{page}: wrong SHA-256 hash ({found}, not {sha256}); it was discarded")
    reasons = reasons or ["no index is configured (no-index is set)"]
    raise DownloadError(_without_passwords("\n".join(f"  {reason}" for reason in reasons)))


def _pages(project: str, settings: IndexSettings) -> Iterator[str]:
    yield from map(_as_url, settings.find_links)
    for index in settings.index_urls():
        yield f"{_as_url(index).rstrip('/')}/{project}/"


def _as_url(place: str) -> str:
    return place if "://" in place else Path(place).expanduser().resolve().as_uri()


def _without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "****@", text)


def _cause(error: Exception) -> str:
    if isinstance(error, HTTPError):
        error.close()
        return f"HTTP {error.code} {error.reason}"
    cause = error.reason if isinstance(error, URLError) else error
    return str(getattr(cause, "strerror", None) or cause)


class _Page:
    """A list of links to files: a project's page on an index, or a find-links page or folder."""

    def __init__(self, url: str, settings: IndexSettings) -> None:
        parts = urlsplit(url)
        self._origin = (parts.scheme, parts.netloc.rpartition("@")[2])
        self._url = parts._replace(netloc=self._origin[1]).geturl()
        self._settings = settings
        self._login = None
        if parts.username is not None:
            self._login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"

    def fetch(self, filename: str) -> bytes:
        url = self._url
        if url.startswith("file:") and (folder := _local_path(url)).is_dir():
            if (folder / filename).is_file():
                return (folder / filename).read_bytes()
            if not (folder / "index.html").is_file():
                raise DownloadError("it does not hold the file")
            url = (folder / "index.html").as_uri()
        page, url = self._get(url)
        for link in _links(page.decode("utf-8", "replace")):
            target = urldefrag(urljoin(url, link)).url
            if unquote(urlsplit(target).path).rpartition("/")[2] == filename:
                return self._get(target)[0]
        raise DownloadError("it does not list the file")

    def _get(self, url: str) -> tuple[bytes, str]:
        """The content, and the address that it came from after redirects."""
        parts = urlsplit(url)
        if parts.scheme == self._origin[0] == "file":
            return _local_path(url).read_bytes(), url
        if parts.scheme not in ("http", "https"):
            raise DownloadError(f"{parts.scheme}: addresses are not supported")
        if self._settings.offline:
            raise DownloadError("uv is set to work offline")
        request = urllib.request.Request(url, headers={"Accept": _ACCEPT, "User-Agent": "heedful"})
        own_login = self._login if (parts.scheme, parts.netloc) == self._origin else None
        if login := own_login or _netrc_login(parts.hostname or ""):
            token = base64.b64encode(login.encode()).decode()
            # Not to be passed on to wherever the index redirects.
            request.add_unredirected_header("Authorization", f"Basic {token}")
        secure = urllib.request.HTTPSHandler(context=self._tls(parts.netloc))
        with urllib.request.build_opener(secure).open(request, timeout=_TIMEOUT_SECONDS) as answer:
            return answer.read(_MAX_BYTES), answer.url

    def _tls(self, host: str) -> ssl.SSLContext:
        context = ssl.create_default_context()
        try:
            for path in self._settings.certificates:
                context.load_verify_locations(path)
            for path in self._settings.client_certificates[:1]:
                context.load_cert_chain(path)
        except OSError as error:
            raise DownloadError(f"the certificate {path} is unusable ({_cause(error)})") from None
        trusted = {entry.rpartition("://")[2] for entry in self._settings.trusted_hosts}
        if trusted & {host, host.rpartition(":")[0]}:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context


def _local_path(url: str) -> Path:
    return Path(urllib.request.url2pathname(urlsplit(url).path))


def _netrc_login(host: str) -> str | None:
    try:
        entry = netrc.netrc(os.environ.get("NETRC")).authenticators(host)
    except (OSError, netrc.NetrcParseError):
        return None
    return entry and f"{entry[0]}:{entry[2]}"


def _links(page: str) -> list[str]:
    if page.lstrip().startswith("{"):
        try:
            return [str(file["url"]) for file in json.loads(page)["files"]]
        except (KeyError, TypeError):
            raise DownloadError("its answer is not a package index's") from None
    parser = _LinkParser()
    parser.feed(page)
    return parser.links


class _LinkParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.links.append(link)
