"""`--since` and `--project`: which conversations an audit takes."""

import os
import time
from dataclasses import dataclass
from datetime import timedelta

from heedful.coding.steps import project_of
from heedful.shell.values import is_under
from heedful.trace.events import Episode


@dataclass(frozen=True)
class Selection:
    earliest: float | None = None
    """Seconds since 1970. A conversation must have gone on until then."""
    project: str | None = None

    @classmethod
    def of(cls, since: timedelta | None, project: str | None) -> "Selection":
        folder = None
        if project and project[0] in "./~":
            folder = os.path.realpath(os.path.expanduser(project))  # noqa: PTH111 (Path's may raise)
        return cls(
            None if since is None else time.time() - since.total_seconds(),
            folder or project,
        )

    def __bool__(self) -> bool:
        return self.earliest is not None or bool(self.project)

    def takes(self, episode: Episode) -> bool:
        last = next((each.time for each in reversed(episode.events) if each.time), 0)
        if self.earliest is not None and last < self.earliest:
            return False
        if not self.project:
            return True
        folder = project_of(episode).replace("\\", "/")
        if self.project.startswith("/"):
            return is_under(folder, self.project)
        return f"/{self.project.strip('/').casefold()}/" in f"/{folder.casefold()}/"
