"""The audit command."""

from typing import Any

from heedful.api import auditing
from heedful.cli.presenting import EXAMPLES, present, take_thresholds
from heedful.cli.progress import ProgressDisplay


def audit(paths: list[str], show: int = EXAMPLES, **settings: Any) -> int:
    thresholds = take_thresholds(settings)
    with ProgressDisplay() as progress:
        result = auditing.audit(*paths, watcher=progress, **settings)
    return present(result, show, thresholds)
