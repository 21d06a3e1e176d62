"""Finished runs, read back from their folders as one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sys import intern

import msgspec
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import convert, encode
from heedful.files.json_records import Damage, Record, read_as
from heedful.redaction.vault import Vault
from heedful.store.cards import parts_of
from heedful.store.folder import EPISODES, SCORES, is_run_folder, read_drafts, read_manifest
from heedful.store.redaction import redacted_episode
from heedful.store.score_index import ScoreIndexEntry, Scores
from heedful.trace.drafts import MALFORMED, Draft, cause_of
from heedful.trace.events import Episode
from heedful.trace.manifest import ARM, Manifest
from heedful.trace.scores import Score


@dataclass
class SavedRun:
    folder: Path
    manifest: Manifest
    scores: Scores
    damage: list[Damage]
    """What could not be read of its files."""
    suffix: str = ""
    """Added to the names of its models and sources, to tell them from another run's."""
    mentioning: str = ""
    """Only lines with this text are read."""

    def drafts(
        self, keep: Callable[[ScoreIndexEntry], object]
    ) -> Iterator[tuple[Draft, ScoreIndexEntry]]:
        """Those that are asked for, each with its score's index entry."""
        wanted = {each.key: each for each in self.scores.entries if keep(each)}
        items = read_drafts(self.folder, self.mentioning)
        while wanted and (item := next(items, None)) is not None:
            if isinstance(item, Damage):
                self.damage.append(item)
            elif entry := wanted.pop(
                (item.suite, item.source + self.suffix, item.task, item.trial), None
            ):
                yield item if self.manifest.is_redacted else _redacting(item, self), entry
        if wanted and not self.damage:
            lack = f"it lacks {len(wanted):,} of the episodes in {SCORES}"
            self.damage.append(Damage(str(self.folder / EPISODES), None, lack))

    def episodes(
        self, keep: Callable[[ScoreIndexEntry], object]
    ) -> Iterator[tuple[Episode, Score]]:
        for draft, entry in self.drafts(keep):
            if isinstance(episode := draft.episode(), Damage):
                self.damage.append(episode)
            else:
                yield episode, entry.score()


@contextmanager
def trusting(*folders: object) -> Iterator[None]:
    """For work that takes stored scores as they are. One may be well formed, and make no sense."""
    try:
        yield
    except MALFORMED as error:
        raise HeedfulError(
            f"A stored score or episode in {' or '.join(map(str, folders))} cannot be used: "
            f"{cause_of(error)}. `heedful audit` scores a run again, and names damaged lines."
        ) from error


def read_run(path: Path, mentioning: str = "") -> SavedRun:
    """A folder needs only its scores, which is enough to compare it."""
    folder = path.parent if path.name == SCORES else path
    if parts := parts_of(folder):
        raise HeedfulError(f"{folder} holds several runs. Name one, such as {folder / parts[0]}.")
    bare = Manifest(heedful="", command="audit", settings={})
    manifest = read_manifest(folder) if is_run_folder(folder) else bare
    if not (folder / SCORES).is_file():
        state = (
            f"holds no {SCORES}, so it is no finished run" if path.exists() else "does not exist"
        )
        raise HeedfulError(f"{path} {state}. `heedful run` and `heedful audit` write such folders.")
    run = SavedRun(folder, manifest, Scores(), [], mentioning=mentioning)
    for line in read_as(folder / SCORES, "a score", _checked_line, _completed_line, mentioning):
        if isinstance(line, Damage):
            run.damage.append(line)
        else:
            run.scores.add(line if manifest.is_redacted else _vault_for(run).hide(line))
    if not (run.scores or mentioning):
        raise HeedfulError(f"{run.damage[0]}." if run.damage else f"{folder} holds no score.")
    return run


def _vault_for(run: SavedRun) -> Vault:
    """For a folder of a release that stored secrets as they were."""
    return Vault(by_name=not run.manifest.data)


def _redacting(draft: Draft, run: SavedRun) -> Draft:
    return replace(draft, build=partial(_redacted, draft.build, _vault_for(run)))


def _redacted(build: Callable[[], Episode], vault: Vault) -> Episode:
    return redacted_episode(build(), vault)


def _checked_line(text: str, line: int) -> bytes:
    score = msgspec.json.decode(content := text.rstrip().encode(), type=Score)
    return content if (kept := score.without_a_void_verdict()) is score else encode(kept)


def _completed_line(record: Record) -> bytes:
    fields = record.fields
    implied = {"source": fields.get("model"), "group": fields.get("task"), "ending": "finished"}
    return encode(convert(implied | fields, Score).without_a_void_verdict())


def all_scores(runs: Iterable[SavedRun]) -> Scores:
    return Scores(entry for run in runs for entry in run.scores.entries)


def run_folders_in(path: Path) -> list[Path]:
    """Itself, or those parts of a card that have scores."""
    if not (parts := parts_of(path)):
        return [path]
    files = (path / part / SCORES for part in parts)
    if not (played := [each.parent for each in files if each.is_file() and each.stat().st_size]):
        raise HeedfulError(f"{path} holds no score.")
    return played


def read_runs(paths: Sequence[Path]) -> list[SavedRun]:
    """Two runs of one model are not one run, so they are named after their folders too."""
    if not paths:
        raise HeedfulError("Name at least one run folder.")
    paths = [each for path in paths for each in run_folders_in(path)]
    runs = [read_run(path) for path in {path.resolve(): path for path in paths}.values()]
    names = [
        {(s.suite, name) for s in run.scores.entries for name in (s.model, s.source)}
        for run in runs
    ]
    is_short_enough = len({run.folder.name for run in runs}) == len(runs)
    for run, own in zip(runs, names, strict=True):
        if any(other is not own and other & own for other in names):
            run.suffix = tail = f" ({run.folder.name if is_short_enough else run.folder})"
            # The seeds of an ablation's arm are one model's trials.
            end = f" ({arm})" if (arm := run.manifest.settings.get(ARM)) else tail
            end = end if len({each.folder.parent for each in runs}) == 1 else tail
            run.scores = Scores(
                replace(s, model=intern(s.model + end), source=intern(s.source + tail))
                for s in run.scores.entries
            )
    return runs


def merged(runs: Sequence[SavedRun]) -> Manifest:
    """Its summary is left to be made from the scores."""
    whole = replace(
        runs[0].manifest, warnings=[], unread=[], intake=[], unfinished=0, data={}, summary=[]
    )
    whole.assumed, whole.usual, whole.skipped = {}, {}, []
    if len(runs) > 1:
        whole = replace(whole, spend=None, stopped=None, suites={}, headlines={}, checked={})
        whole.gates, whole.gate_meanings = {}, {}
        whole.command_line = "\n".join(run.manifest.command_line for run in runs)
    for manifest in (run.manifest for run in runs):
        whole.suites |= manifest.suites
        whole.headlines |= manifest.headlines
        for suite, modes in manifest.gates.items():
            known = whole.gates.get(suite, {})
            # A gate counts as blocking only if it did so in every run.
            whole.gates[suite] = known | modes | {n: m for n, m in known.items() if m == "observed"}
        for suite, meanings in manifest.gate_meanings.items():
            whole.gate_meanings[suite] = whole.gate_meanings.get(suite, {}) | meanings
        for suite, kinds in manifest.checked.items():
            whole.checked[suite] = sorted({*kinds, *whole.checked.get(suite, ())})
        for project, version in manifest.data.items():
            versions = dict.fromkeys([*whole.data.get(project, version).split(" and "), version])
            whole.data[project] = " and ".join(versions)
        whole.warnings += [each for each in manifest.warnings if each not in whole.warnings]
        for tool, places in manifest.usual.items():
            whole.usual[tool] = list(dict.fromkeys([*whole.usual.get(tool, ()), *places]))
        whole.assumed |= manifest.assumed
        whole.skipped += manifest.skipped
        whole.unread += manifest.unread
        whole.intake += manifest.intake
        whole.unfinished += manifest.unfinished
    return whole
