"""Where pip and uv would look for a package on this machine, and whom they would trust."""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from heedful.errors import HeedfulError

DEFAULT_INDEX = "https://pypi.org/simple"


@dataclass
class IndexSettings:
    indexes: list[str] = field(default_factory=list)
    extra_indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    certificates: list[str] = field(default_factory=list)
    client_certificates: list[str] = field(default_factory=list)
    trusted_hosts: list[str] = field(default_factory=list)
    no_index: bool = False
    offline: bool = False

    def index_urls(self) -> list[str]:
        if self.no_index:
            return []
        return list(dict.fromkeys([*(self.indexes or [DEFAULT_INDEX]), *self.extra_indexes]))


def read_settings() -> IndexSettings:
    """For each setting, the environment wins over files, and both tools' values are kept."""
    files = [_uv_files(), _pip_settings(_pip_files())]
    pip_variables = {
        name[4:].lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name.startswith("PIP_")
    }
    environment = [_uv_environment(), _pip_settings(pip_variables)]
    settings = IndexSettings()
    for name, default in vars(IndexSettings()).items():
        for layer in (files, environment):
            values = [getattr(tool, name) for tool in layer]
            merged = any(values) if isinstance(default, bool) else [v for vs in values for v in vs]
            if merged:
                setattr(settings, name, merged)
    return settings


def _is_on(value: str | None) -> bool:
    return (value or "").lower() in {"1", "true", "yes", "on"}


def _pip_settings(options: dict[str, str]) -> IndexSettings:
    def one(name: str) -> list[str]:
        return [options[name]] if options.get(name) else []

    links = options.get("find-links", "")
    return IndexSettings(
        indexes=one("index-url"),
        extra_indexes=options.get("extra-index-url", "").split(),
        find_links=[links] if " " in links and Path(links).is_dir() else links.split(),
        certificates=one("cert"),
        client_certificates=one("client-cert"),
        trusted_hosts=options.get("trusted-host", "").split(),
        no_index=_is_on(options.get("no-index")),
    )


def _pip_files() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return {}
    name, old_home = ("pip.ini", "pip") if os.name == "nt" else ("pip.conf", ".pip")
    site = platformdirs.site_config_dir("pip", False, multipath=True).split(os.pathsep)
    user = [Path.home() / old_home, _config_home() / "pip"]
    user.append(platformdirs.user_config_path("pip", False, roaming=True))
    paths = [folder / name for folder in (*map(Path, [*site, "/etc"]), *user, Path(sys.prefix))]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([*paths, *([chosen] if chosen else [])], encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise HeedfulError(f"pip's configuration could not be read: {error}") from None
    return {
        key.replace("_", "-"): value
        for section in ("global", "install", "download")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }


def _uv_environment() -> IndexSettings:
    def words(*names: str) -> list[str]:
        return [word for name in names for word in os.environ.get(name, "").split()]

    def whole(*names: str) -> list[str]:
        return [os.environ[name] for name in names if os.environ.get(name)]

    return IndexSettings(
        indexes=_unnamed(words("UV_DEFAULT_INDEX", "UV_INDEX_URL")),
        extra_indexes=_unnamed(words("UV_INDEX", "UV_EXTRA_INDEX_URL")),
        find_links=[link for links in whole("UV_FIND_LINKS") for link in links.split(",")],
        certificates=whole("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
        client_certificates=whole("SSL_CLIENT_CERT"),
        trusted_hosts=words("UV_INSECURE_HOST"),
        offline=_is_on(os.environ.get("UV_OFFLINE")),
    )


def _unnamed(indexes: Iterable[str]) -> list[str]:
    """uv lets an index be written `name=url`."""
    return [url.split("=", 1)[1] if "=" in url.partition("://")[0] else url for url in indexes]


def _uv_files() -> IndexSettings:
    settings = IndexSettings()
    for table in _uv_tables():
        for options in (table, table.get("pip", {})):
            listed = options.get("index", [])
            defaults = [index["url"] for index in listed if index.get("default")]
            defaults += [options["index-url"]] if "index-url" in options else []
            settings.indexes = settings.indexes or defaults
            settings.extra_indexes += options.get("extra-index-url", [])
            settings.extra_indexes += [
                index["url"]
                for index in listed
                if not (index.get("default") or index.get("explicit"))
            ]
            settings.find_links += options.get("find-links", [])
            settings.trusted_hosts += options.get("allow-insecure-host", [])
            settings.no_index |= bool(options.get("no-index"))
            settings.offline |= bool(options.get("offline"))
    return settings


def _uv_tables() -> Iterator[dict[str, Any]]:
    """The nearest project's settings, then the user's, then the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield _toml(Path(chosen))
        return
    if _is_on(os.environ.get("UV_NO_CONFIG")):
        return
    for folder in (Path.cwd(), *Path.cwd().parents):
        table = _toml(folder / "uv.toml") or _toml(folder / "pyproject.toml", "tool", "uv")
        if table:
            yield table
            break
    for folder in (_config_home(), Path(os.environ.get("PROGRAMDATA", "/etc"))):
        yield _toml(folder / "uv" / "uv.toml")


def _config_home() -> Path:
    variable = "APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME"
    return Path(os.environ.get(variable) or Path.home() / ".config")


def _toml(path: Path, *keys: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        return {}
    except ValueError as error:
        raise HeedfulError(f"uv's configuration in {path} could not be read: {error}") from None
    for key in keys:
        table = table.get(key, {})
    return table
