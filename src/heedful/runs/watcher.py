"""How a caller follows a command."""

from pathlib import Path

from heedful.trace.scores import Score
from heedful.trace.summary import Spend


class Watcher:
    """Hears of progress, and by default does nothing. Override what you need."""

    def begin(self, folder: Path, episodes: int | None, kept: int = 0) -> None:
        """`episodes` is None if not known beforehand. The first `kept` scores are of saved work."""

    def scored(self, score: Score) -> None: ...

    def spent(self, spend: Spend) -> None:
        """The running total, after each reply."""

    def warn(self, message: str) -> None: ...
