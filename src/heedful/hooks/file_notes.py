"""The history of a conversation's files, in a file of its own: each event is a new process."""

import json
import os
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from heedful.coding.disk_history import DiskHistory, Line
from heedful.files.state import name_of, state_folder


def folder_of_notes() -> str:
    return os.path.join(state_folder(), "footprints")


def secrets_mark(conversation: str) -> str:
    """A file that exists once the conversation has a secret that only a session could recognise."""
    return os.path.join(folder_of_notes(), f"{name_of(conversation)}.secrets")


def last_run_mark(client: str) -> str:
    return os.path.join(folder_of_notes(), f"{client}.ran")


class StoredDiskHistory(DiskHistory):
    def __init__(self, conversation: str) -> None:
        super().__init__([])
        self._path = os.path.join(folder_of_notes(), f"{name_of(conversation)}.jsonl")

    def _add(self, kind: str, **fields: Any) -> None:
        super()._add(kind, **fields)
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        with open(self._path, "ab", buffering=0, opener=partial(os.open, mode=0o600)) as file:
            file.write(f"{json.dumps(self._kept.pop())}\n".encode())

    @cached_property
    def _lines(self) -> list[Line]:
        lines: list[Line] = []
        with suppress(FileNotFoundError), open(self._path, "rb") as file:
            raws = file.read().splitlines()
            with suppress(ValueError):  # several times as fast
                return list(json.loads(b"[%s]" % b",".join(raws)))
            for raw in raws:
                with suppress(ValueError):  # what a lost line said makes nothing the agent's
                    lines.append(json.loads(raw))
        return lines

    def forget(self) -> None:
        """Nothing is then the conversation's own, and no earlier request covers a file."""
        with suppress(OSError):
            os.unlink(self._path)
