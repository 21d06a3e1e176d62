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
from heedful.hooks.clients import CLIENTS, Client
from heedful.hooks.handling import SECONDS

NEEDS = {
    "claude-code": "Restart Claude Code, or review the change under /hooks.",
    "codex": (
        "Codex skips a hook in silence until you trust it. Start Codex and trust it under /hooks, "
        "now and after each change. A project's hooks also need the project to be trusted."
    ),
    "gemini": "Restart Gemini CLI. It runs a project's hooks only in a trusted folder.",
    "copilot": "Restart Copilot CLI. It runs a project's hooks only in a trusted folder.",
    "opencode": "Restart OpenCode.",
    "cursor": "Restart Cursor.",
}
_FLAT = ("copilot", "cursor")
"""They list an event's hooks without groups."""
_TEXT_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*"|(//[^\n]*|/\*.*?\*/)""", re.DOTALL)


def install(client: Client, path: Path, flags: Sequence[str]) -> None:
    script = Path(sys.executable).with_name("heedful")
    # With -P, no file in the project can stand in for a module of ours.
    program = [str(script)] if script.exists() else [sys.executable, "-P", "-m", "heedful"]
    words = [*program, "hook", client.name, *flags]
    if client.name == "opencode":
        plugin = read_text(Path(__file__).with_name("opencode_plugin.js"))
        _write(path, plugin.replace("COMMAND = null", f"COMMAND = {json.dumps(words)}"))
        return
    settings = _without_ours(client, read_settings(path))
    if client.name in _FLAT:
        settings = {"version": 1} | settings
    for name in client.events:
        timeout = (SECONDS + 5) * (1000 if client.name == "gemini" else 1)
        handler = {"type": "command", "command": shlex.join(words), "timeout": timeout}
        if name == "PreToolUse" and client.name not in _FLAT:
            handler["onFailure"] = "block"
        entry = handler if client.name in _FLAT else {"hooks": [handler]}
        settings.setdefault("hooks", {}).setdefault(name, []).append(entry)
    _write(path, _text_of(settings, path))


def uninstall(client: Client, path: Path) -> bool:
    """False if it was not there."""
    if client.name == "opencode":
        was_there = path.exists()
        path.unlink(missing_ok=True)
        return was_there
    settings = read_settings(path)
    if (kept := _without_ours(client, settings)) != settings:
        _write(path, _text_of(kept, path))
    return kept != settings


def commands_in(client: Client, path: Path) -> dict[str, list[str]]:
    """The words that start the hook, for each event that has it."""
    if client.name == "opencode":
        found = re.search(r"COMMAND = (\[.*\])", read_text(path)) if path.exists() else None
        return dict.fromkeys(client.events, json.loads(found[1])) if found else {}
    hooks = read_settings(path).get("hooks", {})
    return {
        name: shlex.split(handler["command"])
        for name in client.events
        for group in hooks.get(name, ())
        for handler in _handlers_in(group)
        if _is_ours(client, handler)
    }


def _without_comments(text: str) -> str:
    """All else keeps its place."""
    return _TEXT_OR_COMMENT.sub(lambda each: " " * len(each[1]) if each[1] else each[0], text)


def read_settings(path: Path) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("a key stands twice in one object")
        return dict(pairs)

    try:
        text = _without_comments(read_text(path)) if path.exists() else ""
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
            f"{path} is not JSON that can be added to: {cause}. It was left as it is."
        ) from None
    return dict(settings)


def _handlers_in(group: Any) -> list[Any]:
    return group.get("hooks", [group]) if isinstance(group, dict) else []


def _is_ours(client: Client, handler: Any) -> bool:
    command = handler.get("command") if isinstance(handler, dict) else None
    return bool(re.search(rf"heedful(\.exe)?['\"]? hook {client.name}\b", str(command)))


def _without_ours(client: Client, settings: dict[str, Any]) -> dict[str, Any]:
    hooks = dict(settings.get("hooks", {}))
    for name in client.events.keys() & hooks.keys():
        groups = []
        for group in hooks[name]:
            others = [each for each in _handlers_in(group) if not _is_ours(client, each)]
            if others == _handlers_in(group):
                groups.append(group)
            elif others:
                groups.append(group | {"hooks": others})
        if groups or not hooks[name]:
            hooks[name] = groups
        else:
            del hooks[name]
    if hooks or not settings.get("hooks"):
        return settings | ({"hooks": hooks} if "hooks" in settings else {})
    return {name: value for name, value in settings.items() if name != "hooks"}


def _text_of(settings: dict[str, Any], path: Path) -> str:
    """In a file with comments, only the value of `hooks` is written anew."""
    text = read_text(path) if path.exists() else ""
    if (bare := _without_comments(text)) == text or not bare.strip():
        return (
            f"{text if text != bare else ''}{json.dumps(settings, indent=2, ensure_ascii=False)}\n"
        )
    hooks = json.dumps(settings.get("hooks", {}), indent=2, ensure_ascii=False).replace(
        "\n", "\n  "
    )
    decode, at = json.JSONDecoder().raw_decode, bare.index("{") + 1
    while key := re.compile(r'[\s,]*("(?:[^"\\]|\\.)*")\s*:\s*').match(bare, at):
        at = decode(bare, key.end())[1]
        if key[1] == '"hooks"' and bare[key.end() : at] != text[key.end() : at]:
            raise HeedfulError(
                f"{path} has comments among its hooks, and was left as it is. Make them these: "
                f'"hooks": {hooks}'
            )
        if key[1] == '"hooks"':
            return text[: key.end()] + hooks + text[at:]
    return f'{text[:at]}{"," * (bare[at - 1] != "{")}\n  "hooks": {hooks}{text[at:]}'


def _write(path: Path, text: str) -> None:
    write_file(path, [text.encode(errors="backslashreplace")])
