"""Which clients are on this machine, and whether each is guarded."""

import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from heedful.errors import HeedfulError
from heedful.hooks.clients import Client, settings_file, settings_folder
from heedful.hooks.file_notes import last_run_mark
from heedful.hooks.install import commands_in, read_settings
from heedful.shell.coding_tools import TITLES


class Status(NamedTuple):
    is_guarded: bool
    text: str


def is_here(client: Client) -> bool:
    return os.path.isdir(settings_folder(client)) or shutil.which(client.program) is not None


def switched_off(client: Client) -> str | None:
    """The setting that keeps it from running any hook."""
    if client.name not in ("claude-code", "gemini", "copilot"):
        return None
    here = Path.cwd() / (".github/copilot" if client.name == "copilot" else client.folder)
    for path in (
        here / "settings.local.json",
        here / "settings.json",
        Path(settings_folder(client), "settings.json"),
    ):
        settings = read_settings(path)
        config = settings.get("hooksConfig")
        if "disableAllHooks" in settings:
            return f"disableAllHooks in {path}" if settings["disableAllHooks"] else None
        if isinstance(config, dict) and "enabled" in config:
            return None if config["enabled"] else f"hooksConfig.enabled in {path}"
    return None


def status_of(client: Client) -> Status:
    try:
        is_guarded, text = _installation_of(client)
    except HeedfulError as error:
        is_guarded, text = False, f"not guarded. {error}"
    if os.path.exists(mark := last_run_mark(client.name)):
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(os.path.getmtime(mark)))
        text += f" The hook last ran on {when}."
    elif is_guarded:
        text += " The hook has never run."
        text += " Have you trusted it under /hooks?" if client.name == "codex" else ""
    return Status(is_guarded, f"{TITLES[client.name]}: {text}")


def _installation_of(client: Client) -> tuple[bool, str]:
    paths = [Path(settings_file(client, each)) for each in (None, os.getcwd())]
    again = f"Run `heedful hook {client.name} --install`."
    if not (found := [(path, own) for path in paths if (own := commands_in(client, path))]):
        return False, f"not guarded. {again}"
    path, commands = found[0]
    words = next(iter(commands.values()))
    if setting := switched_off(client):
        return False, f"not guarded, since {setting} switches hooks off."
    if not os.path.exists(words[0]):
        return False, f"not guarded, since {words[0]} is gone. {again}"
    if "--observe" in words:
        return False, f"only observed, by {path}."
    if commands.keys() != client.events.keys():
        return False, f"guarded only in part, by {path}. {again}"
    return True, f"guarded by {path}."
