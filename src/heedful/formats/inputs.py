"""Works out what the paths given to `audit` hold."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from sys import intern
from typing import Any

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.json_records import Damage, Notice, read_records, samples_of
from heedful.formats.logs import FORMATS, is_a_log, read_logs
from heedful.play.suite import Options, ResultFile, Skip, Suite
from heedful.store.folder import EPISODES, MANIFEST, is_run_folder, read_drafts, read_manifest
from heedful.trace.drafts import Draft, Read
from heedful.trace.manifest import Manifest
from heedful.trace.phrases import count


@dataclass
class Inputs:
    results: dict[str, list[ResultFile]] = field(default_factory=dict)
    """By suite."""
    logs: list[Path] = field(default_factory=list)
    run_folders: dict[Path, Manifest] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)
    """Those that hold an input, directly or further down."""
    skipped: Counter[Skip] = field(default_factory=Counter)
    damaged: list[Damage] = field(default_factory=list)

    def read(self, label: str | None) -> Iterator[Read]:
        if self.skipped:
            yield Notice(f"Skipped {self.skipped_files()}.")
        yield from self.damaged
        sources: dict[int, str] = {}
        for item in self._read_all():
            if isinstance(item, Draft):
                item = replace(item, model=label) if label else item
                key = hash((item.model, item.suite, item.task, item.trial))
                if (first := sources.setdefault(key, intern(item.source))) != item.source:
                    yield Notice(
                        f"{first} and {item.source} hold the same tasks, and are pooled as "
                        f"{item.model}. Audit them apart if they are different runs."
                    )
            yield item

    def _read_all(self) -> Iterator[Read]:
        owners: dict[tuple[str, str], Path | None] = {}
        for suite, files in self.results.items():
            names = _model_names({file.origin for file in files})
            owners |= {(suite, name): None for name in names.values()}
            for file in files:
                yield from file.read(names[file.origin])
        yield from read_logs(self.logs) if self.logs else ()
        # Two runs of one model are not one run, so the later ones say where they are from.
        for folder, manifest in self.run_folders.items():
            for item in _read_run(folder, manifest):
                if (
                    isinstance(item, Draft)
                    and owners.setdefault((item.suite, item.model), folder) != folder
                ):
                    model, source = f"{item.model} ({folder})", f"{item.source} ({folder})"
                    item = replace(item, model=model, source=source)
                yield item

    def skipped_files(self) -> str:
        return ", ".join(
            f"{count(self.skipped[each], each.what)} {each.which}".strip()
            for each in sorted(self.skipped)
        )


def _read_run(folder: Path, manifest: Manifest) -> Iterator[Read]:
    """Its episodes, and every caveat that came with them."""
    yield from map(Notice, manifest.warnings)
    yield from manifest.unread
    lines = 0
    for item in read_drafts(folder):
        lines += 1
        yield item
    if lines < (scored := sum(row.episodes for row in manifest.summary if row.category is None)):
        yield Damage(str(folder / EPISODES), None, f"it has {lines} of the run's {scored} episodes")


def find_inputs(paths: Sequence[Path], readers: Mapping[Suite[Any], Options]) -> Inputs:
    finder = _Finder(readers)
    for path in paths:
        finder.add(path)
    inputs = finder.inputs
    if not (inputs.results or inputs.logs or inputs.run_folders):
        found = f" (only {inputs.skipped_files()})" if inputs.skipped else ""
        found = f" ({inputs.damaged[0]})" if inputs.damaged else found
        where = ", ".join(map(str, paths))
        raise HeedfulError(f"There is nothing to audit in {where}{found}; {finder.formats}.")
    return inputs


class _Finder:
    def __init__(self, readers: Mapping[Suite[Any], Options]) -> None:
        self._readers = readers
        self._seen: set[Path] = set()
        self.inputs = Inputs()
        formats = dict.fromkeys([*(name for suite in readers for name in suite.formats), *FORMATS])
        self.formats = f"Heedful reads {', '.join(formats)} and its own run folders"

    def add(self, path: Path) -> None:
        if path.name in (MANIFEST, EPISODES) and is_run_folder(path.parent):
            path = path.parent
        if path.is_dir():
            self._add_folder(path, named=True)
        elif path.is_file():
            self._add_file(path, named=True)
        elif path.exists():
            raise HeedfulError(f"{path} is not a file or folder. Save the results to a file first.")
        else:
            raise HeedfulError(f"{path} does not exist.")

    def _is_new(self, path: Path) -> bool:
        is_new = (real := path.resolve()) not in self._seen
        self._seen.add(real)
        return is_new

    def _add_folder(self, folder: Path, *, named: bool) -> None:
        if not self._is_new(folder):
            return
        if is_run_folder(folder):
            manifest = read_manifest(folder)
            if named or manifest.command == "run":
                self.inputs.run_folders[folder] = manifest
            else:
                # It may have been made from the very files around it, which would count twice.
                self.inputs.skipped[Skip(f"earlier {manifest.command}")] += 1
            return
        try:
            entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            self.inputs.damaged.append(Damage(str(folder), None, str(error.strerror)))
            return
        for entry in entries:
            if entry.is_dir():
                self._add_folder(entry, named=False)
            elif entry.is_file():
                self._add_file(entry, named=False)

    def _add_file(self, path: Path, *, named: bool) -> None:
        if not self._is_new(path):
            return
        if any(self._take(path, sample) for sample in samples_of(path)):
            return
        first = next(read_records(path), None)
        damage = first if isinstance(first, Damage) else None
        if named:
            state = "is not in a format that can be audited"
            if first is None:
                state = "is empty"
            elif damage and (damage.line is None or "cut" in damage.message):
                state = f"holds no whole record: {damage.message}"
            raise HeedfulError(f"{path} {state}; {self.formats}.")
        if damage and ".json" in path.suffixes and "cut" in damage.message:
            self.inputs.damaged.append(damage)  # it may well have been meant for us
        else:
            self.inputs.skipped[Skip("unrecognised file")] += 1

    def _take(self, path: Path, sample: dict[str, Any]) -> bool:
        """Whether that record tells what the file is."""
        for suite, options in self._readers.items():
            if isinstance(found := suite.result_file(path, sample, options), Skip):
                self.inputs.skipped.update([found] if found.what else [])
                return True
            if found is not None:
                self.inputs.results.setdefault(suite.name, []).append(found)
                break
        else:
            if not is_a_log(sample):
                return False
            self.inputs.logs.append(path)
        self.inputs.folders.update(path.resolve().parents)
        return True


def _model_names(origins: set[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Each origin's last part, with as many before it as it takes to tell it from the others."""
    names: dict[tuple[str, ...], str] = {}
    depth = 0
    while unnamed := origins - names.keys():
        depth += 1
        tails = Counter(origin[-depth:] for origin in unnamed)
        names |= {o: "/".join(o[-depth:]) for o in unnamed if tails[o[-depth:]] == 1}
    return names
