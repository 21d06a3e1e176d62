"""Searches the paths given to `audit`, and hands each file to the format that matches it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from sys import intern
from typing import Any

from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.json_records import Damage, Notice, read_records, samples_of
from heedful.formats import Contents, Format, Sample, Skip, Spread, all_formats
from heedful.formats.selection import Selection
from heedful.play.suite import parse_options
from heedful.store.folder import EPISODES, MANIFEST, is_run_folder
from heedful.trace.drafts import Draft, Read
from heedful.trace.events import LOGS, Episode
from heedful.trace.phrases import count, first_few

_MOST_NAMED = 3


class Inputs:
    def __init__(
        self, paths: Sequence[Path], options: Mapping[str, Any], selection: Selection | None = None
    ) -> None:
        """`options` are the formats' own. Raises HeedfulError if there is nothing to audit."""
        self.folders: set[Path] = set()
        """Those that hold an input file, directly or further down."""
        self.unrecognised: list[str] = []
        self.left_out = 0
        """The conversations that the latest reading did not select."""
        self._given, self._selection = list(paths), selection
        self._formats = _formats_with(options)
        self._matched: dict[Format, list[Path]] = defaultdict(list)
        self._seen: set[Path] = set()
        self._skipped: Counter[Skip] = Counter()
        self._damaged: list[Damage] = []
        for path in paths:
            self._add(path)
        if not self._matched:
            found = f" (only {self._skipped_files()})" if self._skipped_files() else ""
            found = f" ({self._damaged[0]})" if self._damaged else found
            where = ", ".join(map(str, paths))
            raise HeedfulError(f"There is nothing to audit in {where}{found}; {self._readable()}.")

    def contents(self) -> list[Contents]:
        return [each.contents(self._matched[each]) for each in self._present()]

    def seconds_of_work(self) -> float:
        """A rough guess, for one process."""
        return sum(
            file.stat().st_size / each.bytes_a_second
            for each, paths in self._matched.items()
            for file in (path / EPISODES if path.is_dir() else path for path in paths)
            if file.is_file()
        )

    def read(self, label: str | None, spread: Spread = map) -> Iterator[Read]:
        for each in self._formats:
            each.spread = spread
        self.left_out = 0
        if self._skipped_files():
            yield Notice(f"Skipped {self._skipped_files()}.")
        yield from self._damaged
        runs: dict[tuple[str, str], str | None] = {}
        sources: dict[int, str] = {}
        for item in (item for each in self._present() for item in each.read(self._matched[each])):
            if isinstance(item, Draft):
                if (
                    self._selection
                    and isinstance(made := item.episode(), Episode)
                    and not self._selection.takes(made)
                ):
                    self.left_out += 1
                    continue
                item = item if item.model else replace(item, model=self._agent_of(Path(item.path)))
                # Two runs of one model are not one run, so the later ones say where they are from.
                if runs.setdefault((item.suite, item.model), item.run) != item.run:
                    where = f" ({item.run})"
                    item = replace(item, model=item.model + where, source=item.source + where)
                item = replace(item, model=label) if label else item
                key = hash((item.model, item.suite, item.task, item.trial))
                first = sources.setdefault(key, intern(item.source))
                if first != item.source and item.suite != LOGS:
                    yield Notice(
                        f"{first} and {item.source} hold the same tasks, and are pooled as "
                        f"{item.model}. Audit them apart if they are different runs."
                    )
            yield item

    def _agent_of(self, file: Path) -> str:
        """For a log that names no model: the folder that was given, or that holds the files."""
        if self._given == [file]:
            return file.name.partition(".")[0]
        folder = next((each for each in self._given if each in file.parents), file.parent)
        return folder.resolve().name or "logs"

    def _present(self) -> list[Format]:
        return [each for each in self._formats if each in self._matched]

    def _add(self, path: Path) -> None:
        if path.name in (MANIFEST, EPISODES) and is_run_folder(path.parent):
            path = path.parent
        if path.is_dir():
            self._add_folder(path, is_named=True)
        elif path.is_file():
            self._add_file(path, is_named=True)
        elif path.exists():
            raise HeedfulError(f"{path} is not a file or folder. Save the results to a file first.")
        else:
            raise HeedfulError(f"{path} does not exist.")

    def _is_new(self, path: Path) -> bool:
        is_new = path.resolve() not in self._seen
        self._seen.add(path.resolve())
        return is_new

    def _add_folder(self, folder: Path, *, is_named: bool) -> None:
        if not self._is_new(folder) or self._take(Sample(folder, {}, is_named)):
            return
        try:
            entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            self._damaged.append(Damage(str(folder), None, str(error.strerror)))
            return
        for entry in entries:
            if entry.is_dir():
                self._add_folder(entry, is_named=False)
            elif entry.is_file():
                self._add_file(entry, is_named=False)

    def _add_file(self, path: Path, *, is_named: bool) -> None:
        if not self._is_new(path):
            return
        if any(self._take(Sample(path, fields, is_named)) for fields in samples_of(path)):
            return
        first = next(read_records(path), None)
        damage = first if isinstance(first, Damage) else None
        is_broken = damage is not None and damage.is_cut
        if is_named:
            state = "is not in a format that can be audited"
            if first is None:
                state = "is empty"
            elif damage and (damage.line is None or is_broken):
                state = f"holds no whole record: {damage.message}"
            raise HeedfulError(f"{path} {state}; {self._readable()}.")
        if damage and ".json" in path.suffixes and is_broken:
            self._damaged.append(damage)  # it may well have been meant for us
        else:
            self.unrecognised.append(str(path))

    def _take(self, sample: Sample) -> bool:
        """Whether some format knows it."""
        for each in self._formats:
            match = each.matches(sample)
            if isinstance(match, Skip):
                if match.what:
                    self._skipped[match] += 1
                return True
            if match:
                self._matched[each].append(sample.path)
                if sample.path.is_file():
                    self.folders.update(sample.path.resolve().parents)
                return True
        return False

    def _skipped_files(self) -> str:
        parts = [
            f"{count(self._skipped[each], each.what)} {each.which}".strip()
            for each in sorted(self._skipped)
        ]
        if names := [Path(each).name for each in self.unrecognised]:
            rest = "; --details names them all" if names[_MOST_NAMED:] else ""
            parts.append(
                f"{count(len(names), 'unrecognised file')}: {first_few(names, _MOST_NAMED)}{rest}"
            )
        return ", ".join(parts)

    def _readable(self) -> str:
        *others, last = (each.name for each in self._formats)
        return f"Heedful reads {', '.join(others)} and {last}"


def _formats_with(options: Mapping[str, Any]) -> list[Format]:
    formats, unused = [], set(options)
    for kind in all_formats():
        own = {
            n: value for n, value in options.items() if n in kind.audit_options.__struct_fields__
        }
        formats.append(kind(parse_options(kind.audit_options, own, "audit")))
        unused -= own.keys()
    if unused:
        raise HeedfulError(f"audit has no option {min(unused)}.")
    return formats
