"""The source conversations behind a task, and the split that keeps them apart."""

import hashlib
from typing import Literal

Split = Literal["train", "test"]
JOINER = "+"
"""Between the sources in the group of a task that has several."""


def sources_of(group: str) -> list[str]:
    return group.split(JOINER)


def is_in(split: Split | None, group: str) -> bool:
    """A fifth of all sources are for testing. A task with sources on both sides is on neither."""
    return split is None or all(_side_of(source) == split for source in sources_of(group))


def _side_of(source: str) -> Split:
    digest = hashlib.sha256(source.encode(errors="replace")).digest()
    return "train" if int.from_bytes(digest[:4]) % 5 else "test"
