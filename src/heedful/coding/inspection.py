"""A command, followed on the disk where it is about to run."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from heedful.coding.destinations import SENDERS
from heedful.coding.disk_history import DiskHistory
from heedful.redaction.sources import is_a_file_of_secrets
from heedful.shell.analysis import Analysis, analyse
from heedful.shell.disk import Disk
from heedful.shell.values import Language, TooMuchError


class Inspection:
    def __init__(
        self,
        runs: tuple[Language, str],
        arguments: Mapping[str, Any],
        programs: Mapping[str, Any],
        files: DiskHistory,
        *,
        folder: str,
        project: str | None,
        skips_patches: bool = False,
    ) -> None:
        """`runs` is the language and its argument. With no `project`, the disk is not ours."""
        self._folder, self._files = folder, files
        self.disk = disk = None if project is None else Disk(project)
        self.analysis = analyse(
            *runs, arguments, folder, disk, programs, skips_patches=skips_patches
        )
        self.at_risk = files.at_risk(self.analysis, disk) if disk else None
        if disk and self.at_risk and _may_publish(self.analysis):
            from heedful.coding.hazards import hazards_of

            own = {each.target for each in self.analysis.acts}
            found = hazards_of(
                self.analysis,
                disk,
                os.path.realpath(folder),
                lambda path: path in own or files.is_touched(path, disk),
            )
            self.at_risk = self.at_risk._replace(hazards=found)

    def goes_ahead(self, id: str) -> None:
        if self.disk and self.analysis.kind != "read":
            with suppress(OSError, TooMuchError):  # what it makes is then not its own
                self._files.begin(id, self.analysis, self._folder, self.disk)


def _may_publish(analysis: Analysis) -> bool:
    return (
        any(map(is_a_file_of_secrets, analysis.printed.sources))
        or any(each.commits or each.pushes for each in analysis.checkouts)
        or any(os.path.basename(each[0]) in SENDERS for each in analysis.commands)
    )
