"""What a store of recordings and locks must do."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from heedful.errors import HeedfulError

CHECKPOINT = b'{"type":"checkpoint"'
HELD = b'"type":"held"'
"""How those lines begin, so that a store can find them without parsing."""


class StoreError(HeedfulError):
    """The store cannot be reached or written just now."""


class DamagedError(HeedfulError):
    """A recording has lost lines, so its conversation's history is unknown."""


class Lock(Protocol):
    """Between processes. It ends with its holder."""

    def try_to_acquire(self) -> bool: ...

    def release(self) -> None: ...

    def check(self) -> None:
        """Raises StoreError if it has been lost."""


class Log(Protocol):
    """One conversation's lines, and how far this reader has come in them."""

    place: str
    """For messages."""

    def news(self) -> list[bytes]:
        """The lines not yet seen. The first time, they begin at the latest checkpoint."""

    def seen(self) -> list[bytes]:
        """All the lines before the next news."""

    def append(self, line: bytes, *, sync: bool) -> bool:
        """False if there is news, and nothing is then written. `sync` waits for the disk."""

    def rewrite(self, parts: Sequence[bytes], change: Callable[[bytes], bytes]) -> None:
        """Changes each line that holds one of `parts`. It must keep its length."""


class Store(Protocol):
    address: str
    """The same for every object on the same data. It holds no password."""
    is_private: bool
    """Nobody else can read it, and it ends with its process. So nothing in it need be hidden."""
    is_remote: bool
    """Each use of it waits for a network, which an event loop must not do."""

    def log(self, name: str) -> Log: ...

    def lock(self, name: str, *, is_a_key: bool = False) -> Lock: ...

    def openings(
        self, *, having: bytes = b"", before: float | None = None, since: float = 0
    ) -> Iterator[bytes]:
        """The first line of each recording that may hold such a call, or is idle since `before`.

        `since` may leave out those that got their last such call before then.
        """

    def remove(self, name: str) -> None:
        """The caller holds its lock."""

    def setting(self, name: str, initial: bytes | None = None) -> bytes | None:
        """Shared by all who use the store. The first to give `initial` sets it."""

    def change_setting(self, name: str, value: bytes) -> None: ...

    def drop_setting(self, name: str, value: bytes) -> None:
        """Only if it has that value."""

    def settings(self, prefix: str) -> dict[str, bytes]: ...


def identity_of(opening: bytes) -> bytes:
    """Tells a recording from another that has replaced it. Hiding a value does not change it."""
    times = re.findall(rb'"time":[\d.]+', opening)
    return times[-1] if times else opening
