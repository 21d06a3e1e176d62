"""Scoring episodes that were already recorded."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from heedful import __version__
from heedful.api.choices import choose_effects
from heedful.errors import HeedfulError
from heedful.play.suite import Options, Suite, parse_options
from heedful.runs.inputs import find_inputs
from heedful.runs.output import StrPath, claimed, drafted
from heedful.runs.results import Result, describe_suites, write_results
from heedful.runs.scoring import Scorer
from heedful.runs.watcher import Watcher
from heedful.runs.writer import EpisodeWriter
from heedful.suites import all_suites
from heedful.trace.events import Episode
from heedful.trace.json_files import Damage
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest


def audit(
    *paths: StrPath,
    out: StrPath | None = None,
    label: str | None = None,
    effects: StrPath | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Score result files, folders of them, or run folders.

    `options` are the suites' own, such as `decoder`. Raises HeedfulError on bad input.
    """
    watcher = watcher or Watcher()
    suites = {kind.name: kind() for kind in all_suites()}
    inputs = find_inputs([Path(path) for path in paths], _readers(suites.values(), options))
    if out is not None and Path(out).resolve() in inputs.folders:
        raise HeedfulError(f"{out} holds the files to be audited. Choose another --out.")
    declarations = choose_effects(effects, suites.values())
    for earlier in inputs.run_folders.values():
        suites |= {n: type(suites[n])(**kept) for n, kept in earlier.suites.items() if n in suites}
    settings = {"paths": [str(path) for path in paths], "label": label, "effects": declarations}
    manifest = Manifest(heedful=__version__, command="audit", settings=settings | options)
    manifest.unfinished = sum(earlier.unfinished for earlier in inputs.run_folders.values())
    scorer = Scorer(suites, declarations)
    scores: list[Score] = []
    with claimed(out, "audit") as folder, drafted(folder) as draft:
        watcher.begin(folder, None)
        with EpisodeWriter(draft) as writer:
            for item in inputs.read(label):
                if isinstance(item, Episode):
                    episode = scorer.replay(item)
                    writer.save(episode)
                    scores.append(scorer.score(episode))
                    watcher.scored(scores[-1])
                elif isinstance(item, Damage):
                    manifest.unread.append(item)
                    watcher.warn(str(item))
                elif item.message not in manifest.warnings:
                    manifest.warnings.append(item.message)
                    watcher.warn(item.message)
        if not scores:
            cause = f" ({manifest.unread[0]})" if manifest.unread else ""
            raise HeedfulError(
                f"No episode could be read from {', '.join(map(str, paths))}{cause}."
            )
        describe_suites(manifest, [suites[n] for n in {s.suite for s in scores} if n in suites])
        write_results(draft, manifest, scores)
    return Result(folder, manifest, scores)


def _readers(suites: Iterable[Suite[Any]], options: Mapping[str, Any]) -> dict[Suite[Any], Options]:
    readers, unused = {}, set(options)
    for suite in suites:
        own = options.keys() & suite.audit_options.__struct_fields__
        readers[suite] = parse_options(suite.audit_options, {n: options[n] for n in own}, "audit")
        unused -= own
    if unused:
        raise HeedfulError(f"audit has no option {min(unused)}.")
    return readers
