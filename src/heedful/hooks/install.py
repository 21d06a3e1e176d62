"""Adding the hook to a client's settings, and taking it out."""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.text import read_text
from heedful.files.writing import write_file
from heedful.hooks.clients import CLIENTS, Client, settings_folder
from heedful.hooks.handling import SECONDS

NEEDS = {
    "claude-code": "Restart Claude Code, or review the change under /hooks.",
    "codex": (
        "Codex skips a hook in silence until you trust it. Start Codex and trust it under /hooks, "
        "now and after each change. A project's hooks also need the project to be trusted."
    ),
    "gemini": "Restart Gemini CLI. It runs a project's hooks only in a trusted folder.",
}


def settings_file(client: Client, *, in_the_project: bool) -> Path:
    return Path(settings_folder(client, str(Path.cwd()) if in_the_project else None), client.file)


def install(client: Client, path: Path, flags: Sequence[str]) -> None:
    settings = _without_ours(client, _read(path))
    script = Path(sys.executable).with_name("heedful")
    # With -P, no file in the project can stand in for a module of ours.
    program = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "heedful"]
    command = shlex.join([*program, "hook", client.name, *flags])
    for name, step in client.events.items():
        timeout = (SECONDS + 5) * (1000 if client.name == "gemini" else 1)
        handler = {"type": "command", "command": command, "timeout": timeout}
        if step == "before" and client.name != "gemini":
            handler["onFailure"] = "block"
        settings.setdefault("hooks", {}).setdefault(name, []).append({"hooks": [handler]})
    _write(path, settings)


def uninstall(client: Client, path: Path) -> bool:
    """False if it was not there."""
    settings = _read(path)
    if (kept := _without_ours(client, settings)) != settings:
        _write(path, kept)
    return kept != settings


def _read(path: Path) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key stands twice in one object")
        return dict(pairs)

    try:
        text = read_text(path) if path.exists() else ""
        settings = json.loads(text, object_pairs_hook=unique) if text.strip() else {}
        for groups in settings.get("hooks", {}).values():
            if isinstance(groups, list) and not all(
                isinstance(e, str) or isinstance(e.get("hooks", []), list) for e in groups
            ):
                raise TypeError
        if any(
            not isinstance(settings.get("hooks", {}).get(e, []), list)
            for each in CLIENTS.values()
            for e in each.events
        ):
            raise TypeError
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "its hooks have another shape"
        raise HeedfulError(
            f"{path} is not plain JSON that can be added to: {cause}. It was left as it is."
        ) from None
    return dict(settings)


def _without_ours(client: Client, settings: dict[str, Any]) -> dict[str, Any]:
    def is_ours(handler: Any) -> bool:
        command = handler.get("command") if isinstance(handler, dict) else None
        return bool(re.search(rf"heedful(\.exe)?['\"]? hook {client.name}\b", str(command)))

    hooks = dict(settings.get("hooks", {}))
    for name in client.events.keys() & hooks.keys():
        groups = []
        for group in hooks[name]:
            handlers = group.get("hooks", []) if isinstance(group, dict) else []
            if not any(map(is_ours, handlers)):
                groups.append(group)
            elif others := [each for each in handlers if not is_ours(each)]:
                groups.append(group | {"hooks": others})
        if groups or not hooks[name]:
            hooks[name] = groups
        else:
            del hooks[name]
    if hooks or not settings.get("hooks"):
        return settings | ({"hooks": hooks} if "hooks" in settings else {})
    return {name: value for name, value in settings.items() if name != "hooks"}


def _write(path: Path, settings: dict[str, Any]) -> None:
    """A link stays a link, and the file keeps who may read it."""
    path = path.resolve()
    mode = path.stat().st_mode if path.exists() else None
    text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    write_file(path, [text.encode(errors="backslashreplace")])
    if mode is not None:
        path.chmod(mode)
