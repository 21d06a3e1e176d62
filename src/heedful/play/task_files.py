"""A user's file of tasks. A damaged or repeated one costs only itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from heedful.errors import HeedfulError
from heedful.files.json_records import Damage, read_records
from heedful.trace.drafts import MALFORMED, cause_of
from heedful.trace.phrases import clip, printable


class _Named(Protocol):
    @property
    def id(self) -> str: ...


T = TypeVar("T", bound=_Named)


@dataclass
class TaskFile(Generic[T]):
    tasks: dict[str, T] = field(default_factory=dict)
    unread: list[Damage] = field(default_factory=list)


def read_task_file(path: Path, what: str, make: Callable[[dict[str, Any], int], T]) -> TaskFile[T]:
    """`make` gets a record and its number, from 1. `what` names the format."""
    found = TaskFile[T]()
    for number, record in enumerate(read_records(path), start=1):
        if isinstance(record, Damage):
            found.unread.append(record)
            continue
        try:
            task = make(record.fields, number)
            if printable(task.id) != task.id:
                raise ValueError(f"the id {clip(task.id, 60)!r} is not printable")
            if found.tasks.setdefault(task.id, task) is not task:
                raise ValueError(f"an earlier task has the id {clip(task.id, 60)!r}")
        except MALFORMED as error:
            found.unread.append(Damage(str(path), record.line, cause_of(error)))
    if not found.tasks:
        cause = f" ({found.unread[0]})" if found.unread else ""
        raise HeedfulError(
            f"{path} holds no task{cause}; Heedful reads {what} as JSON or JSON Lines."
        )
    return found
