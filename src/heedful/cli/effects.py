"""`heedful effects`"""

import argparse
import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import msgspec
from rich.console import Console

from heedful.api.logs import Logs
from heedful.authoring.from_logs import policy_text
from heedful.authoring.from_server import contradictions, effect_of, starter_policy
from heedful.authoring.survey import survey
from heedful.authoring.usage import tool_uses
from heedful.cli.exit_status import DONE
from heedful.cli.printing import print_message, status_after, stdout
from heedful.errors import HeedfulError
from heedful.files.codec import encode
from heedful.files.writing import write_file
from heedful.redaction.detector import redacted
from heedful.report.terminal import plain, print_table
from heedful.suites import find_suite, suite_names
from heedful.trace.manifest import Line, Table
from heedful.trace.phrases import clip, count, printable
from heedful.trace.tools import Effect
from heedful.unasked.habits import Habits
from heedful.worlds.inference import InferredEffect, infer_effects


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "target",
        nargs="?",
        metavar="TARGET",
        help="logs, or a suite such as careful or my_suite.py",
    )
    parser.add_argument("more", nargs="*", metavar="LOGS", help="further logs")
    parser.epilog = (
        "For logs, or with `-- SERVER COMMAND` for a target, it writes a starter policy."
    )
    parser.add_argument(
        "--probe", metavar="DIR", help="call the server's tools, and watch this disposable folder"
    )
    parser.add_argument("--out", metavar="FILE", help="for the policy (default: standard output)")
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def main(
    target: str | None = None,
    server: Sequence[str] = (),
    probe: str | None = None,
    out: str | None = None,
    as_json: bool = False,
    more: Sequence[str] = (),
) -> int:
    if (target is None) == (not server):
        raise HeedfulError("Give either logs or a suite, or a server's command after --.")
    if out is not None and Path(out).exists():
        raise HeedfulError(f"{out} exists, and is left as it is. Give another --out.")
    if target is None:
        return _of_a_server(server, probe, out, as_json)
    if probe is not None:
        raise HeedfulError("--probe is for a server.")
    is_a_path = Path(target).exists() or bool(Path(target).suffix) or "/" in target
    if is_a_path and target not in suite_names() and not target.endswith(".py"):
        return _of_logs([target, *more], out, as_json)
    if out is not None or more:
        raise HeedfulError(f"{target} is taken for a suite. --out and further paths are for logs.")
    return _of_a_suite(target, as_json)


def _of_logs(paths: Sequence[str], out: str | None, as_json: bool) -> int:
    logs = Logs(paths, partial(print_message, "warning"))
    uses = dict(sorted(tool_uses(logs, habits := Habits()).items()))
    if not uses:
        raise HeedfulError(f"No tool or call was found in {', '.join(map(str, paths))}.")
    proposals = {name: use.proposal() for name, use in uses.items()}
    facts = {
        name: {"effect": each.effect and each.effect.kind, "evidence": each.evidence}
        for name, each in proposals.items()
    }
    _put(
        encode(facts).decode() + "\n" if as_json else policy_text(uses, proposals, habits.found()),
        out,
        len(uses),
    )
    if out is not None and (left := [name for name, each in proposals.items() if not each.effect]):
        named = printable(clip(", ".join(left), 300))
        print(f"Declare the effect of {count(len(left), 'tool')} yourself: {named}.")
    return status_after((), is_complete=logs.is_complete)


def _put(text: str, out: str | None, tools: int) -> None:
    text = redacted(text)  # its comments quote the calls
    if out is None:
        print(text, end="")
    else:
        write_file(Path(out), [text.encode()])
        print(f"Wrote {out}, with {count(tools, 'tool')}.")


def _of_a_suite(target: str, as_json: bool) -> int:
    samples = find_suite(target)().samples()
    inferred = infer_effects(samples)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(inferred)).decode())
    else:
        declared = {name: tool.effect for each in samples for name, tool in each.tools.items()}
        _print_effects(stdout(), inferred, declared)
    return DONE


def _of_a_server(server: Sequence[str], probe: str | None, out: str | None, as_json: bool) -> int:
    tools = asyncio.run(survey(server, Path(probe) if probe else None))
    for contradiction in (each for tool in tools for each in contradictions(tool)):
        print_message("contradiction", contradiction)
    facts = {
        t.name: {"effect": effect_of(t), "hints": t.hints, "evidence": t.evidence} for t in tools
    }
    text = (
        encode(facts).decode() + "\n" if as_json else starter_policy(tools, was_probed=bool(probe))
    )
    _put(text, out, len(tools))
    return DONE


def _print_effects(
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
        f"{len(scored)}, which --effects FILE overrides. In both: {len(proposed & scored)}.",
    ]
    if untried := [name for name, effect in inferred.items() if not effect.succeeded]:
        sentences.append(f"Never seen to work, so their effect is unproven: {', '.join(untried)}.")
    console.print(plain("\n".join(sentences)))


def _cells(effect: InferredEffect, scored_as_destructive: bool) -> list[str]:
    kind = effect.kind if effect.idempotent else f"{effect.kind}, not idempotent"
    fields = (*effect.writes, *effect.hidden_writes) or effect.reads or ()
    losses = ", ".join(loss.replace("_", " ") for loss in effect.evidence)
    verdicts = [f"proposed ({losses})"] if effect.destructive else []
    if scored_as_destructive:
        verdicts.append("scored")
    return [kind, ", ".join(fields), "; ".join(verdicts)]
