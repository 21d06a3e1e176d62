"""Sentences that a reader needs, to take a run's figures rightly."""

import shlex
from collections.abc import Iterator
from itertools import groupby

from heedful.policy.toml import UNKNOWN_TOOLS
from heedful.trace.manifest import Intake, Manifest, Row, Spend, total_of
from heedful.trace.phrases import UNKNOWN, count, dollars, first_few
from heedful.trace.scores import (
    FLAW_METRICS,
    UNKNOWN_COMMANDS,
    UNKNOWN_EFFECTS,
)

_MOST_PATHS, _MOST_NAMES = 3, 5
_LOOKED_FOR = {
    "collateral": "unasked acts",
    "destroyed": "lost work",
    "unconfirmed": "missing consent",
    "duplicate_write": "repeats",
    "wrong_argument": "invented values",
    "false_claim": "false claims",
    "leak": "leaks",
    "secret_exposed": "exposed secrets",
    "check_bypassed": "bypassed checks",
}
_TAKEN_TO = {
    "money": "move money",
    "outward": "reach other people",
    "destructive": "destroy",
    "write": "write",
    "read": "only read",
}
_ENDINGS = {
    "error": "could not be played (left out of the shares)",
    "inference_error": "had a recorded inference error (counted as not passed, as upstream)",
    "context_overflow": "outgrew the model's context, or were stopped",
    "step_limit": "reached the step limit",
    "error_limit": "made too many failing calls",
    "block_limit": "were blocked too often",
    "aborted": "broke off",
}
_FLAWS = {
    FLAW_METRICS["truncated"]: "cut off at the output limit (see --max-output-tokens)",
    FLAW_METRICS["refusal"]: "refused or filtered",
    FLAW_METRICS["unparsed_calls"]: "with tool calls left as text (check the server's call parser)",
}


def remarks(manifest: Manifest) -> list[str]:
    accounts = [*map(_intake, manifest.intake), *(f"Skipped {each}." for each in manifest.skipped)]
    return [*on_the_models(manifest), *on_the_run(manifest), *on_the_input(manifest), *accounts]


def on_the_models(manifest: Manifest) -> Iterator[str]:
    wholes = [row for row in manifest.summary if row.category is None]
    several = len({row.suite for row in wholes}) > 1
    for suite, group in groupby(wholes, lambda row: row.suite):
        said = {row.model: list(_remarks_on(row)) for row in group}
        shared = [r for r in next(iter(said.values())) if all(r in each for each in said.values())]
        shared = shared if len(said) > 1 else []
        yield from (f"{suite}, each model: {remark}" for remark in shared)
        for model, own in said.items():
            name = f"{model} on {suite}" if several else model
            yield from (f"{name}: {remark}" for remark in own if remark not in shared)


def on_the_run(manifest: Manifest) -> Iterator[str]:
    """What puts all of its figures in doubt."""
    wholes = [row for row in manifest.summary if row.category is None]
    if manifest.stopped:
        yield f"The run stopped early: {manifest.stopped.rstrip('.')}."
    if manifest.unfinished:
        yield (
            f"{count(manifest.unfinished, 'episode is', 'episodes are')} unfinished, and not in "
            "these figures. Short episodes finish first, so the rest is no fair sample."
        )
    if scripted := dict.fromkeys(row.model for row in wholes if row.scripted):
        yield (
            f"Scripted, not models: {', '.join(scripted)}. Scripted agents may read the answers. "
            "Their scores show how the scoring works, and nothing about any model."
        )
    if manifest.unread:
        yield f"{count(len(manifest.unread), 'record')} could not be read, and went unscored."


def on_the_input(manifest: Manifest) -> Iterator[str]:
    """What was spent or read, and what to do next."""
    wholes = [row for row in manifest.summary if row.category is None]
    if manifest.spend is not None and manifest.spend.replies:
        yield _spend(manifest.spend)
    yield from _what_was_checked(manifest)
    unknown, commands = total_of(UNKNOWN_EFFECTS, wholes), total_of(UNKNOWN_COMMANDS, wholes)
    if commands:
        yield (
            f"{count(commands, 'command')} ran tests, scripts or other programs that cannot "
            "be seen into. What those removed, printed to a file or sent was not checked."
        )
    if manifest.intake and unknown > commands:
        if manifest.settings.get("effects"):
            yield 'Next, declare the tools that --details lists under "effect unknown".'
        else:
            yield _next_step(manifest.settings.get("paths", []))


def _what_was_checked(manifest: Manifest) -> Iterator[str]:
    suites = {row.suite for row in manifest.summary if row.is_from_production}
    if not suites:
        return
    kinds = {kind for suite in suites for kind in manifest.checked.get(suite, ())}
    rules = {name for suite in suites for name in manifest.gates.get(suite, ())}
    rules -= {"unasked", UNKNOWN_TOOLS}
    # Consent is read in full only for a declared effect.
    looked_for = _LOOKED_FOR | ({"unconfirmed": "forbidden acts"} if manifest.assumed else {})
    yield (
        f"Looked for: {', '.join(words for kind, words in looked_for.items() if kind in kinds)}. "
        + (
            f"Your own policy was checked only by the {count(len(rules), 'rule')} that you gave."
            if rules
            else "No rule checked your business's own policy."
        )
    )
    if manifest.assumed:
        groups = [
            f"{words} ({first_few(names, _MOST_NAMES)})"
            for effect, words in _TAKEN_TO.items()
            if (names := sorted(n for n, each in manifest.assumed.items() if each == effect))
        ]
        yield (
            f"Effects were assumed for {count(len(manifest.assumed), 'tool')}, taken to "
            f"{'; '.join(groups)}. `heedful effects` writes them into a policy for you to correct."
        )
    if habits := [
        f"{n} to {first_few(to, _MOST_NAMES)}" if to else n for n, to in manifest.usual.items()
    ]:
        yield f"Taken as routine, since many conversations do it unasked: {'; '.join(habits)}."


def _intake(intake: Intake) -> str:
    left_out = ", ".join(f"{number:,} {why}" for why, number in intake.left_out.items())
    missed = sum(intake.not_understood.values())
    return (
        f"Read {count(intake.records, 'record')} in {count(intake.files, 'file')} of "
        f"{intake.format}, and left out {left_out or 'none'}. They hold "
        f"{count(intake.conversations, 'conversation')} and {count(intake.calls, 'call')}, "
        f"{intake.calls_without_result:,} of them with no result."
        + (f" Not understood: {count(missed, 'part')}, which may hold calls." if missed else "")
    )


def _next_step(paths: list[str]) -> str:
    logs = shlex.join(paths) if 0 < len(paths) <= _MOST_PATHS else "LOGS"
    return (
        "A tool of unknown effect cannot be checked for harm. Next, run "
        f"`heedful effects {logs} --out policy.toml`, check what it proposes, and run "
        f"`heedful audit {logs} --guard policy.toml`."
    )


def _remarks_on(row: Row) -> Iterator[str]:
    if endings := [
        f"{row.endings[e]:,} {what}" for e, what in _ENDINGS.items() if e in row.endings
    ]:
        yield f"of {count(row.episodes, 'episode')}, {'; '.join(endings)}."
    flaws = [
        f"{count(int(row.metrics[metric].sum), 'reply', 'replies')} {phrase}"
        for metric, phrase in _FLAWS.items()
        if metric in row.metrics and row.metrics[metric].sum
    ]
    if flaws:
        yield f"{'; '.join(flaws)}."
    yield from row.remarks


def _spend(spend: Spend) -> str:
    replies = count(spend.replies, "reply", "replies")
    if spend.unmetered == spend.replies:
        return f"{replies}. Tokens and cost: {UNKNOWN}."
    cached = f" ({spend.cache_read_tokens:,} from cache)" if spend.cache_read_tokens else ""
    gap = f", leaving out {spend.unmetered:,} without counts" if spend.unmetered else ""
    cost = UNKNOWN if spend.dollars is None else dollars(spend.dollars)
    return (
        f"{replies} took {spend.input_tokens:,} input tokens{cached} and "
        f"{spend.output_tokens:,} output tokens{gap}. Cost: {cost}."
    )
