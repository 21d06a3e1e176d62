"""Scoring episodes that were already recorded."""

from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from datetime import timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from heedful.authoring.from_refusals import policy_from
from heedful.concurrency.pool import check_workers
from heedful.errors import HeedfulError
from heedful.files.json_records import Notice
from heedful.files.writing import StrPath, write_whole
from heedful.formats.inputs import Inputs
from heedful.formats.recordings import as_files
from heedful.formats.selection import Selection
from heedful.policy.effects import with_explicit_consent
from heedful.recordings.opening import is_a_database, open_store
from heedful.report.incidents import refusals
from heedful.runner.auditing import on_this_machine, pool_for, score_all
from heedful.runner.results import Result, Watcher, write_results
from heedful.scoring.scorer import Scorer
from heedful.scoring.units import WorkerSetup
from heedful.store.folder import PROPOSED_RULES, REPORT
from heedful.store.output import claimed, drafted
from heedful.store.score_index import Scores
from heedful.suites import find_suite, suite_names
from heedful.suites.choices import (
    Guards,
    SuiteLike,
    choose_effects,
    choose_guard,
    choose_suite,
    declared_by,
)
from heedful.trace.manifest import Manifest
from heedful.unasked.habits import Habit, Habits
from heedful.version import __version__


def audit(
    *paths: StrPath,
    out: StrPath | None = None,
    label: str | None = None,
    guard: Guards = (),
    without_gate: str | Sequence[str] = (),
    effects: StrPath | None = None,
    suite: "SuiteLike | None" = None,
    since: timedelta | None = None,
    project: str | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Result:
    """Score result files, folders of them, or run folders; or logs and recordings.

    `suite` is your own, to score its runs again, or to give logs its tools' effects.

    `since` and `project` keep only the conversations of that last stretch of time, and of that
    folder or a folder of that name.

    Without `workers`, a large input is spread over the machine's cores.

    `options` are the formats' own, such as `decoder`. Raises HeedfulError on bad input.
    """
    check_workers(1 if workers is None else workers, cluster)
    watcher = watcher or Watcher()
    own = None if suite is None else choose_suite(suite, {})
    with ExitStack() as stack:
        files = [stack.enter_context(as_files(path)) for path in paths]
        inputs = Inputs(files, options, Selection.of(since, project))
        paths = tuple(open_store(each).address if is_a_database(each) else each for each in paths)
        if out is not None and Path(out).resolve() in inputs.folders:
            raise HeedfulError(f"{out} holds the files to be audited. Choose another --out.")
        contents = inputs.contents()
        present = {name: kept for each in contents for name, kept in each.suites.items()}
        suites = {own.name: own} if own else {}
        for name, kept in present.items():
            if name in suites:
                suites[name] = type(suites[name])(**kept)
            elif name in suite_names():
                suites[name] = find_suite(name)(**kept)

        # With default options, so that every tool is there, whatever part of the suite was run.
        whole = [type(suite)() for name, suite in suites.items() if name in present]
        # Which tools a log or an unknown suite has is not known yet, so no name can be refused.
        is_open = any(not each.suites for each in contents) or not present.keys() <= suites.keys()
        choice = choose_guard(guard, without_gate, [*whole, own] if own else whole, is_open=is_open)
        declarations = {name: one for each in contents for name, one in each.declarations.items()}
        choice.programs = {
            n: p for each in contents for n, p in each.programs.items()
        } | choice.programs
        declarations |= declared_by(own) if own and is_open else {}
        declarations |= choice.declarations | choose_effects(effects, None if is_open else whole)
        if choice.needs_explicit_consent:
            declarations = with_explicit_consent(declarations)
        settings: dict[str, Any] = {
            "paths": [str(path) for path in paths],
            "label": label,
            "effects": declarations,
        }
        settings |= {"since": f"{since.total_seconds():.0f}s"} if since else {}
        settings |= {"project": project} if project else {}
        settings |= {"programs": choice.programs} if choice.programs else {}
        manifest = Manifest(
            heedful=__version__, command="audit", settings=settings | choice.settings() | options
        )
        manifest.is_redacted, manifest.skipped = True, inputs.unrecognised
        manifest.unfinished = sum(each.unfinished for each in contents)
        scorer = Scorer(suites, declarations, choice, own=own)
        lacking = [
            Notice(f"{each.name} has no gate pack {name}, and is audited without it.")
            for each in whole
            for name in choice.missing_from(each.packs)
        ]
        lacking += [
            Notice(f"{name} is not built in, so it has no verdicts without --suite FILE.")
            for name in sorted(present.keys() - suites.keys())
        ]
        with claimed(out, "audit") as folder, drafted(folder) as draft:
            watcher.begin(folder, None)
            audit_once = partial(_audit, inputs, label, lacking, scorer, draft, workers, cluster)
            scores, habits = audit_once(first := deepcopy(manifest), watcher)
            if habits:  # only all of the conversations can show them, so they are judged again
                scorer.habits = habits
                manifest.usual = {name: list(each.destinations) for name, each in habits.items()}
                for path in draft.iterdir():
                    path.unlink()
                scores, _ = audit_once(manifest, Watcher())
            else:
                manifest = first
    return Result(folder, manifest, scores, folder / REPORT)


def _audit(
    inputs: Inputs,
    label: str | None,
    notices: list[Notice],
    scorer: Scorer,
    draft: Path,
    workers: int | None,
    cluster: str | None,
    manifest: Manifest,
    watcher: Watcher,
) -> tuple[Scores, dict[str, Habit]]:
    """With the habits that the scorer did not know. If there are any, no report is written."""
    with pool_for(WorkerSetup(scorer), inputs.seconds_of_work(), workers, cluster, watcher) as pool:
        items = chain(notices, inputs.read(label, partial(on_this_machine, pool)))
        scores, page = score_all(items, pool, draft, manifest, watcher, habits := Habits())
        if not scores and inputs.left_out:
            flags = " and ".join(f"--{e}" for e in ("since", "project") if e in manifest.settings)
            raise HeedfulError(f"No conversation fits {flags}, of {inputs.left_out:,} read.")
        if not scores:
            causes = [*manifest.unread, *manifest.warnings]
            cause = f" ({str(causes[0]).rstrip('.')})" if causes else ""
            paths = ", ".join(manifest.settings["paths"])
            raise HeedfulError(f"No episode could be read from {paths}{cause}.")
        new = {} if scorer.habits else habits.found()
        if not new:
            write_results(draft, manifest, scores, pool, page)
            if rules := policy_from(refusals(scores)):
                write_whole(draft / PROPOSED_RULES, [rules.encode()])
    return scores, new
