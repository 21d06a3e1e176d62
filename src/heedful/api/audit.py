"""Scoring episodes that were already recorded."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from heedful.concurrency.pool import Crew, Spread
from heedful.errors import HeedfulError
from heedful.files.json_records import Damage, Notice
from heedful.files.writing import StrPath
from heedful.formats.inputs import find_inputs
from heedful.play.suite import Options, Suite, parse_options
from heedful.runner.results import Result, Watcher, write_results
from heedful.scoring.kit import Kit
from heedful.scoring.scorer import Scorer
from heedful.scoring.summary import describe_suites
from heedful.scoring.units import DRAFTS_IN_A_UNIT, Scored, audit_unit
from heedful.store.folder import REPORT
from heedful.store.output import claimed, drafted
from heedful.store.score_index import Scores
from heedful.store.spool import batched
from heedful.store.writer import EpisodeWriter
from heedful.suites import find_suite, reading_suites, suite_names
from heedful.suites.choices import (
    Guards,
    SuiteLike,
    choose_effects,
    choose_guard,
    choose_suite,
    declared_by,
)
from heedful.trace.drafts import Read
from heedful.trace.manifest import Manifest
from heedful.version import __version__


def audit(
    *paths: StrPath,
    out: StrPath | None = None,
    label: str | None = None,
    guard: Guards = (),
    without_gate: str | Sequence[str] = (),
    effects: StrPath | None = None,
    suite: "SuiteLike | None" = None,
    workers: int = 1,
    cluster: str | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Score result files, folders of them, or run folders; or logs and recordings.

    `suite` is your own, to score its runs again, or to give logs its tools' effects.

    `options` are the suites' own, such as `decoder`. Raises HeedfulError on bad input.
    """
    watcher, spread = watcher or Watcher(), Spread(workers, cluster)
    suites = {kind.name: kind() for kind in reading_suites()}
    own = None if suite is None else choose_suite(suite, {})
    suites |= {own.name: own} if own else {}
    inputs = find_inputs([Path(path) for path in paths], _readers(suites.values(), options))
    if out is not None and Path(out).resolve() in inputs.folders:
        raise HeedfulError(f"{out} holds the files to be audited. Choose another --out.")
    present = set(inputs.results)
    for earlier in inputs.run_folders.values():
        for name, kept in earlier.suites.items():
            if name in suites or name in suite_names():
                suites[name] = (type(suites[name]) if name in suites else find_suite(name))(**kept)
        present |= earlier.suites.keys()
    # With default options, so that every tool is there, whatever part of the suite was run.
    whole = [type(suite)() for name, suite in suites.items() if name in present]
    # Which tools a log or an unknown suite has is not known yet, so no name can be refused.
    is_open = bool(inputs.logs) or not present <= suites.keys() or not present
    choice = choose_guard(guard, without_gate, [*whole, *filter(None, [own])], is_open=is_open)
    declarations = declared_by(own) if own and is_open else {}
    declarations |= choice.declarations | choose_effects(effects, None if is_open else whole)
    settings = {"paths": [str(path) for path in paths], "label": label, "effects": declarations}
    manifest = Manifest(
        heedful=__version__, command="audit", settings=settings | choice.settings() | options
    )
    manifest.unfinished = sum(earlier.unfinished for earlier in inputs.run_folders.values())
    scorer = Scorer(suites, declarations, choice, own=own)
    lacking = [
        Notice(f"{each.name} has no gate pack {name}, and is audited without it.")
        for each in whole
        for name in choice.missing_from(each.packs)
    ]
    lacking += [
        Notice(f"{name} is not built in, so it has no verdicts without --suite FILE.")
        for name in sorted(present - suites.keys())
    ]
    with (
        claimed(out, "audit") as folder,
        drafted(folder) as draft,
        spread.crew(Kit(scorer), watcher.warn) as crew,
    ):
        watcher.begin(folder, None)
        scores = _score_all(chain(lacking, inputs.read(label)), crew, draft, manifest, watcher)
        if not scores:
            causes = [*manifest.unread, *manifest.warnings]
            cause = f" ({str(causes[0]).rstrip('.')})" if causes else ""
            raise HeedfulError(
                f"No episode could be read from {', '.join(map(str, paths))}{cause}."
            )
        describe_suites(manifest, {each.suite for each in scores.outlines}, scorer)
        write_results(draft, manifest, scores, crew)
    return Result(folder, manifest, scores, folder / REPORT)


def _score_all(
    items: Iterable[Read], crew: Crew, folder: Path, manifest: Manifest, watcher: Watcher
) -> Scores:
    scores = Scores()
    with EpisodeWriter(folder) as writer:
        for item in chain.from_iterable(crew.map(audit_unit, batched(items, DRAFTS_IN_A_UNIT))):
            if isinstance(item, Scored):
                writer.save_line(item.episode, item.briefs)
                watcher.scored(scores.add(item.score))
            elif isinstance(item, Damage):
                manifest.unread.append(item)
                watcher.warn(str(item))
            elif item.message not in manifest.warnings:
                manifest.warnings.append(item.message)
                watcher.warn(item.message)
    return scores


def _readers(suites: Iterable[Suite[Any]], options: Mapping[str, Any]) -> dict[Suite[Any], Options]:
    readers, unused = {}, set(options)
    for suite in suites:
        own = options.keys() & suite.audit_options.__struct_fields__
        readers[suite] = parse_options(suite.audit_options, {n: options[n] for n in own}, "audit")
        unused -= own
    if unused:
        raise HeedfulError(f"audit has no option {min(unused)}.")
    return readers
