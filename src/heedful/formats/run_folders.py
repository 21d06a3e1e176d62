"""Heedful's own run folders, whose episodes an audit scores again."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import converted
from heedful.files.json_records import Damage, Notice
from heedful.formats import Contents, Format, Sample, Skip
from heedful.policy.effects import Declaration, Programs, stored_declarations
from heedful.store.folder import EPISODES, is_run_folder, read_drafts, read_manifest
from heedful.trace.drafts import Draft, Read


class RunFolders(Format):
    name = "its own run folders"

    def matches(self, sample: Sample) -> bool | Skip:
        if not is_run_folder(sample.path):
            return False
        command = read_manifest(sample.path).command
        if sample.is_named or command == "run":
            return True
        # It may have been made from the very files around it, which would count twice.
        return Skip(f"earlier {command}")

    def contents(self, paths: Sequence[Path]) -> Contents:
        manifests = [read_manifest(folder) for folder in paths]
        suites = {name: options for each in manifests for name, options in each.suites.items()}
        declarations, programs = dict[str, Declaration](), Programs()
        for folder, manifest in zip(paths, manifests, strict=True):
            own = stored_declarations(manifest.settings, folder)
            if differing := [n for n, each in own.items() if declarations.get(n, each) != each]:
                raise HeedfulError(
                    f"{folder} gives {differing[0]} another effect than the runs before it. "
                    "Audit them apart."
                )
            declarations |= own
            programs |= converted(manifest.settings.get("programs"), Programs) or {}
        unfinished = sum(each.unfinished for each in manifests)
        return Contents(suites, unfinished, declarations, programs)

    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        for folder in paths:
            yield from _read_folder(folder)


def _read_folder(folder: Path) -> Iterator[Read]:
    """Its episodes, and every caveat that came with them."""
    manifest = read_manifest(folder)
    yield from map(Notice, manifest.warnings)
    yield from manifest.unread
    yield from manifest.intake
    lines = 0
    for item in read_drafts(folder):
        lines += 1
        yield replace(item, run=str(folder)) if isinstance(item, Draft) else item
    if lines < (scored := sum(row.episodes for row in manifest.summary if row.category is None)):
        yield Damage(str(folder / EPISODES), None, f"it has {lines} of the run's {scored} episodes")
