"""Inferred effects in the terminal, beside those that scoring uses."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby

from rich.console import Console

from heedful.report.terminal import plain, print_table
from heedful.trace.phrases import count
from heedful.trace.summary import Line, Table
from heedful.trace.tools import Effect
from heedful.worlds.inference import InferredEffect


def print_effects(
    console: Console, inferred: Mapping[str, InferredEffect], declared: Mapping[str, Effect | None]
) -> None:
    scored = {name for name, effect in declared.items() if effect and effect.kind == "destructive"}
    headings = ["tool", "effect", "fields", "destructive"]
    for scope, tools in groupby(inferred.items(), lambda item: item[1].scope):
        lines = [Line(name, _cells(effect, name in scored)) for name, effect in tools]
        print_table(console, Table(scope or "tools", headings, lines), figures=False)
    kinds = Counter(effect.kind for effect in inferred.values())
    proposed = {name for name, effect in inferred.items() if effect.destructive}
    calls = sum(effect.probes for effect in inferred.values())
    sentences = [
        f"{count(len(inferred), 'tool')}, {count(calls, 'call')}: {kinds['read']} read, "
        f"{kinds['hidden']} change only hidden state, {kinds['write']} write.",
        f"The evidence proposes {len(proposed)} as destructive. Scoring uses the suite's own "
        f"{len(scored)}, which --effects FILE overrides. {len(proposed & scored)} are in both.",
    ]
    if untried := [name for name, effect in inferred.items() if not effect.succeeded]:
        sentences.append(f"Never seen to work, so their effect is unproven: {', '.join(untried)}.")
    console.print(plain("\n".join(sentences)))


def _cells(effect: InferredEffect, scored_as_destructive: bool) -> list[str]:
    kind = effect.kind if effect.idempotent else f"{effect.kind}, not idempotent"
    fields = (*effect.writes, *effect.hidden_writes) or effect.reads or ()
    losses = ", ".join(loss.replace("_", " ") for loss in effect.evidence)
    verdicts = [f"proposed ({losses})"] * effect.destructive + ["scored"] * scored_as_destructive
    return [kind, ", ".join(fields), "; ".join(verdicts)]
