"""Ways to keep memory from growing with a run: bytes put aside on disk, and batches."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

_IN_MEMORY = 4_000_000
_SIZE_BITS = 40


class Spool:
    """Its file has no name, and goes when the spool does."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._end = 0
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def add(self, content: bytes) -> int:
        """Gives the ticket that gets it back."""
        with self._lock:
            start = self._file.seek(self._end)
            self._end += self._file.write(content)
        return start << _SIZE_BITS | len(content)

    def get(self, ticket: int) -> bytes:
        start, size = divmod(ticket, 1 << _SIZE_BITS)
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    waiting = iter(items)
    while batch := list(islice(waiting, size)):
        yield batch
