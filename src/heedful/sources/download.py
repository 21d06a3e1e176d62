"""Downloads one wheel, through pip and the user's package indexes, or one address."""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

_PIP = (
    *("-P", "-m", "pip", "download", "--no-deps", "--only-binary", ":all:"),
    *("--ignore-requires-python", "--no-cache-dir", "--no-input", "--disable-pip-version-check"),
    *("--retries", "2"),
)
_NOT_AN_INSTALL = {
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_REQUIRE_HASHES": "0",
    "PIP_CONSTRAINT": os.devnull,
}
_OFF = ("", "0", "false", "no", "off")
_UV_VARIABLES = {
    "UV_INDEX_URL": "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX": "PIP_INDEX_URL",
    "UV_EXTRA_INDEX_URL": "PIP_EXTRA_INDEX_URL",
    "UV_INDEX": "PIP_EXTRA_INDEX_URL",
    "UV_FIND_LINKS": "PIP_FIND_LINKS",
    "UV_INSECURE_HOST": "PIP_TRUSTED_HOST",
    "UV_OFFLINE": "PIP_NO_INDEX",
    "SSL_CLIENT_CERT": "PIP_CLIENT_CERT",
}
_UV_SETTINGS = {
    "index-url": "PIP_INDEX_URL",
    "extra-index-url": "PIP_EXTRA_INDEX_URL",
    "find-links": "PIP_FIND_LINKS",
    "allow-insecure-host": "PIP_TRUSTED_HOST",
    "no-index": "PIP_NO_INDEX",
    "offline": "PIP_NO_INDEX",
}


class DownloadError(Exception):
    """Says why the file could not be had. pip's words hide passwords."""


def download_wheel(requirement: str) -> bytes:
    environment = _uv_settings() | os.environ | _NOT_AN_INSTALL
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *_PIP, "--dest", folder, requirement]
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            raise DownloadError(f"{done.stdout}{done.stderr}".strip())
        return next(Path(folder).iterdir()).read_bytes()


def download_address(address: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(address, timeout=30) as response:
            content: bytes = response.read()
    except (OSError, HTTPException, ValueError) as error:
        raise DownloadError(str(error)) from None
    return content


def _uv_settings() -> dict[str, str]:
    """As pip's variables, for those who have told only uv where their index is."""
    variables = {}
    for table in reversed(_uv_tables()):
        settings = table | table.get("pip", {})
        extras = list(settings.get("extra-index-url", []))
        for index in settings.get("index", ()):
            if index.get("default"):
                settings["index-url"] = index["url"]
            elif not index.get("explicit"):
                extras.append(index["url"])
        settings["extra-index-url"] = extras
        for name, variable in _UV_SETTINGS.items():
            if value := settings.get(name):
                variables[variable] = " ".join(value) if isinstance(value, list) else str(value)
    for name, variable in _UV_VARIABLES.items():
        if (value := os.environ.get(name, "")).casefold() in _OFF:
            continue
        # uv lets an index be written `name=url`, and separates links by commas.
        value = re.sub(r"(^|\s)[\w-]+=|,", " ", value).strip()
        is_added = variable == "PIP_EXTRA_INDEX_URL" and variable in variables
        variables[variable] = f"{variables[variable]} {value}" if is_added else value
    return variables


def _uv_tables() -> list[dict[str, Any]]:
    """The nearest project's settings, then the user's, then the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [_uv_table(Path(chosen))]
    if os.environ.get("UV_NO_CONFIG", "").casefold() not in _OFF:
        return []
    folders = (Path.cwd(), *Path.cwd().parents)
    nearby = (_uv_table(each / name) for each in folders for name in ("uv.toml", "pyproject.toml"))
    user = (
        os.environ.get("APPDATA" if os.name == "nt" else "XDG_CONFIG_HOME")
        or Path.home() / ".config"
    )
    homes = (user, os.environ.get("PROGRAMDATA", "/etc"))
    return [
        next(filter(None, nearby), {}),
        *(_uv_table(Path(each, "uv", "uv.toml")) for each in homes),
    ]


def _uv_table(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        return {}
    except ValueError as error:
        raise DownloadError(f"uv's configuration in {path} could not be read: {error}") from None
    return table.get("tool", {}).get("uv", {}) if path.name == "pyproject.toml" else table
