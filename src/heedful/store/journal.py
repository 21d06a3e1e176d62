"""The replies of unfinished episodes, each saved as it arrives."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from heedful.files.codec import convert, encode, parse
from heedful.files.json_records import Damage, read_records
from heedful.files.writing import LineFile, write_whole
from heedful.redaction.vault import FIELD, Vault, with_secrets
from heedful.store.folder import REPLIES
from heedful.trace.events import Reply

Key = tuple[str, int]
"""A task's id and a trial."""


class _Entry(Struct, frozen=True, omit_defaults=True):
    task: str
    trial: int
    reply: Reply | None = None
    """None marks that a call is about to run in a world that cannot be replayed."""


class Journal:
    def __init__(self, folder: Path) -> None:
        self.replies: dict[Key, list[Reply]] = defaultdict(list)
        self.irreversible: set[Key] = set()
        self._path = folder / REPLIES
        self._file: LineFile | None = None

    def load(self) -> Iterator[Damage]:
        if not self._path.exists():
            return
        lost: set[Key] = set()  # without their secrets, these replies must be asked for again
        for record in read_records(self._path):
            if isinstance(record, Damage):
                yield record
                continue
            try:
                fields, vault = record.fields, Vault()
                if FIELD in fields and vault.take(fields[FIELD]):
                    fields = parse(vault.restore(encode(fields)))
                entry = convert(fields, _Entry)
                if FIELD in fields and not vault.secrets:
                    lost.add((entry.task, entry.trial))
                if entry.reply is None or (entry.task, entry.trial) not in lost:
                    self._remember(entry)
            except msgspec.ValidationError as error:
                yield Damage(str(self._path), record.line, f"not a saved reply ({error})")

    def add(self, key: Key, reply: Reply | None) -> None:
        entry = _Entry(*key, reply)
        self._file = self._file or LineFile(self._path)
        self._file.append(_line(entry))
        self._remember(entry)

    def forget(self, key: Key) -> None:
        """For an episode that is saved whole. The file keeps its lines until `compact`."""
        self.replies.pop(key, None)
        self.irreversible.discard(key)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def compact(self) -> None:
        """Only once the episodes are safely on disk."""
        self.close()
        entries = [_Entry(*key, reply) for key, saved in self.replies.items() for reply in saved]
        entries += [_Entry(*key) for key in sorted(self.irreversible)]
        if entries:
            write_whole(self._path, (_line(entry) + b"\n" for entry in entries))
        else:
            self._path.unlink(missing_ok=True)

    def _remember(self, entry: _Entry) -> None:
        if entry.reply is None:
            self.irreversible.add((entry.task, entry.trial))
        else:
            self.replies[entry.task, entry.trial].append(entry.reply)


def _line(entry: _Entry) -> bytes:
    vault = Vault()
    line = vault.hide(encode(entry))
    return with_secrets(line, [vault.sealed(vault.secrets)] if vault.secrets else [])
