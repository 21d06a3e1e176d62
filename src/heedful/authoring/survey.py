"""Learns what a server's tools do: from their annotations, and by trying them in a folder."""

import asyncio
import hashlib
import random
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.files.codec import Json, field_at
from heedful.proxy.child import Child
from heedful.proxy.framing import CALL, META, RpcMessage, message, outcome_of
from heedful.proxy.upstream import Route, UpstreamError
from heedful.trace.changes import diff
from heedful.trace.tools import Tool
from heedful.version import __version__
from heedful.worlds.arguments import ArgumentMaker

_TRIES, _SECONDS, _MOST_FILES = 12, 30, 5_000
_PLACE = re.compile(r"path|dir|folder|file(?:s|_?name)?$|source|destination", re.IGNORECASE)
_PATH = re.compile(r"(?:^|_)(?:paths?|dir|directory)$|[a-z]Paths?$")
_CLIENT = {"name": "heedful", "version": __version__}
_OLDER, _STATELESS = "2025-11-25", "2026-07-28"


@dataclass
class Surveyed:
    name: str
    hints: Json
    paths: list[str]
    """The arguments that are paths, by their names."""
    listed: Json
    worked: int = 0
    evidence: dict[str, str] = field(default_factory=dict)
    """For each of `changed`, `lost` and `changed_again` that was seen, one example."""


class _Client:
    def __init__(self, child: Child) -> None:
        self._child, self._ids = child, count()
        self._envelope: Json = {}

    async def greet(self) -> None:
        hello = {"protocolVersion": _OLDER, "capabilities": {}, "clientInfo": _CLIENT}
        if "result" in (await self.ask("initialize", hello)).fields:
            await self._child.notify(
                message({"method": "notifications/initialized"}), Route(_ignore)
            )
        else:
            meta = {"protocolVersion": _STATELESS, "clientCapabilities": {}, "clientInfo": _CLIENT}
            self._envelope = {"_meta": {META + name: value for name, value in meta.items()}}

    async def ask(self, method: str, params: Json) -> RpcMessage:
        request = message(
            {"id": next(self._ids), "method": method, "params": params | self._envelope}
        )
        try:
            async with asyncio.timeout(_SECONDS) as deadline:
                return await self._child.request(request, Route(_ignore, deadline=deadline))
        except (UpstreamError, TimeoutError) as error:
            raise HeedfulError(
                f"The server did not answer {method}: {str(error) or 'it took too long'}."
            ) from None

    async def tools(self) -> list[Json]:
        found: list[Json] = []
        cursor = None
        for _ in range(100):
            answer = await self.ask("tools/list", {"cursor": cursor} if cursor else {})
            result = answer.fields.get("result")
            found += [
                each
                for each in field_at(result, "tools") or ()
                if isinstance(field_at(each, "name"), str)
            ]
            if not (cursor := field_at(result, "nextCursor")):
                break
        return found


async def _ignore(heard: RpcMessage) -> None:
    pass


async def survey(command: Sequence[str], folder: Path | None) -> list[Surveyed]:
    """Without a folder, no tool is called."""
    child = await Child.start(command, _ignore)
    try:
        client = _Client(child)
        await client.greet()
        if not (listed := await client.tools()):
            raise HeedfulError("The server lists no tool.")
        tools = [
            Surveyed(each["name"], each.get("annotations") or {}, _paths_of(each), each)
            for each in listed
        ]
        if folder is not None:
            await _probe_all(client, tools, folder.resolve())
        return tools
    finally:
        await child.close()


def _paths_of(listed: Json) -> list[str]:
    arguments = field_at(listed, "inputSchema", "properties")
    return [name for name in arguments if _PATH.search(name)] if isinstance(arguments, dict) else []


async def _probe_all(client: _Client, tools: Iterable[Surveyed], folder: Path) -> None:
    if not folder.is_dir() or len(list(islice(folder.rglob("*"), _MOST_FILES + 1))) > _MOST_FILES:
        raise HeedfulError(f"--probe needs a disposable folder of at most {_MOST_FILES:,} files.")
    if Path.cwd().is_relative_to(folder) or Path.home().is_relative_to(folder):
        raise HeedfulError(f"{folder} holds your home or working folder, so it is not disposable.")
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as kept:
        original = shutil.copytree(folder, Path(kept, "original"), symlinks=True)
        for surveyed in tools:
            try:
                await _probe(
                    client,
                    surveyed,
                    Tool(surveyed.name, "", surveyed.listed.get("inputSchema") or {}),
                    folder,
                    chance,
                )
            finally:
                _restore(folder, original)


async def _probe(
    client: _Client, surveyed: Surveyed, tool: Tool, folder: Path, chance: random.Random
) -> None:
    for number in range(_TRIES):
        sample = folder / f"heedful-probe-{number}.txt"
        sample.write_text("alpha\nbeta\ngamma\n")
        places = [folder, sample, sample, folder / f"heedful-probe-{number}-new"]
        arguments = _confined(ArgumentMaker({}, chance).call(tool).arguments, "", places, chance)
        for is_a_repeat in (False, True):
            before = _contents(folder)
            outcome = outcome_of(
                await client.ask(CALL, {"name": tool.name, "arguments": arguments})
            )
            if not outcome.failed:
                surveyed.worked += 1
            for change in diff(before, _contents(folder)):
                verb = "removed" if change.removed else "overwrote"
                seen = f"{'added' if change.added else verb} {change.path[0]}"
                surveyed.evidence.setdefault("changed", seen)
                if not change.added:
                    surveyed.evidence.setdefault("lost", seen)
                if is_a_repeat:
                    surveyed.evidence.setdefault("changed_again", seen)


def _confined(value: Any, name: str, places: Sequence[Path], chance: random.Random) -> Any:
    """Whatever looks like a place is one inside the folder."""
    if isinstance(value, dict):
        return {key: _confined(item, key, places, chance) for key, item in value.items()}
    if isinstance(value, list):
        return [_confined(item, name, places, chance) for item in value]
    if isinstance(value, str) and _PLACE.search(name):
        return str(places[0] if "repo" in name else chance.choice(places))
    return value


def _contents(folder: Path) -> dict[str, str]:
    """Git rewrites its index when it merely looks, so of that file only the size counts."""

    def mark(path: Path) -> str:
        if path.is_symlink() or not path.is_file():
            return "folder or link"
        if path.parts[-2:] == (".git", "index"):
            return str(path.stat().st_size)
        return hashlib.sha256(path.read_bytes()).hexdigest()

    return {str(path.relative_to(folder)): mark(path) for path in folder.rglob("*")}


def _restore(folder: Path, original: Path) -> None:
    folder.mkdir(exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    shutil.copytree(original, folder, symlinks=True, dirs_exist_ok=True)
