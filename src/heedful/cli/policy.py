"""`heedful policy`"""

import argparse
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from heedful.api.logs import SYSTEM, Logs
from heedful.authoring.brief import PERSONAL, Brief
from heedful.authoring.check import Checked, check
from heedful.authoring.diff import MEASURES, difference
from heedful.authoring.known_tools import KnownTools
from heedful.authoring.policy_tests import test_of
from heedful.authoring.rulings import Backtest
from heedful.authoring.toml_text import comment
from heedful.authoring.why import calls_named, explanation
from heedful.cli.exit_status import MISSED
from heedful.cli.flags import amount, comma_list, limits, positive, whole_number
from heedful.cli.model_flags import add_model_flags, take_team
from heedful.cli.printing import print_message, status_after
from heedful.errors import HeedfulError
from heedful.files.writing import write_file
from heedful.policy.needs import LACKING
from heedful.redaction.detector import redacted
from heedful.trace.phrases import count, printable
from heedful.trace.tools import Tool

_warn = partial(print_message, "warning")


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    jobs = parser.add_subparsers(dest="job", metavar="JOB", required=True)

    def job(name: str, summary: str, **files: str) -> argparse.ArgumentParser:
        made = jobs.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        for file, about in files.items():
            made.add_argument(file, metavar=file.upper(), help=about)
        many = "*" if name in ("check", "draft") else "+"
        made.add_argument("paths", nargs=many, metavar="LOGS", help="logs, recordings or results")
        return made

    about = "find faults in a policy, and run its tests; a server's command may follow --"
    add = job("check", about, policy="a TOML file").add_argument
    add("--host", choices=LACKING, help="where it will run (default: with a server, proxy)")
    add("--text", metavar="FILE", help=f"the written policy, or {SYSTEM} for the logs' prompt")
    add("--details", action="store_true", help="show calls that each rule fires on")
    add = job("why", "show each rule's decision on a logged call", policy="a file").add_argument
    add("--call", required=True, metavar="CONVERSATION[#N]", help="such as chats.jsonl:7#3")
    add("--as-test", action="store_true", help="print it as a [[test]]")
    about = "list the logged calls whose decision changes"
    add = job("diff", about, old="a policy", new="its next version").add_argument
    about = f"exit with 1 above X calls, or X%%; NAME is {', '.join(MEASURES)}"
    add("--fail-over", type=limits, action="extend", metavar="NAME=X", help=about)
    add("--markdown", action="store_true", help="for a pull request")
    add("--show", type=whole_number, metavar="N", help="calls for each change (default: 20)")
    about = "have a model write rules; without --model, print the brief"
    drafting = job("draft", about, text=f"the written policy, or {SYSTEM} for the logs' prompt")
    add = drafting.add_argument
    add("--out", metavar="FILE", help="for the policy (default: policy.toml)")
    add("--mask", type=comma_list, action="extend", metavar="FIELD", help="send none of its values")
    add("--rounds", type=positive, metavar="N", help="the most requests (default: 4)")
    add("--max-tokens-total", type=positive, metavar="N", help="stop there (default: 500000)")
    add("--max-cost", type=amount, metavar="DOLLARS", help="stop at this cost")
    add_model_flags(drafting, is_required=False)


def main(job: str, **settings: Any) -> int:
    if "server" in settings and job != "check":
        raise HeedfulError("Only `heedful policy check` takes a server's command.")
    jobs: dict[str, Any] = {"check": _check, "why": _why, "diff": _diff, "draft": _draft}
    return int(jobs[job](**settings))


def _check(
    policy: str,
    paths: Sequence[str] = (),
    server: Sequence[str] = (),
    host: str | None = None,
    text: str | None = None,
    details: bool = False,
) -> int:
    logs, tools = Logs(paths, _warn), _tools_of(server) if server else None
    if text == SYSTEM and not paths:
        raise HeedfulError(f"--text {SYSTEM} needs logs.")
    written = None if text is None else logs.written_policy(text)
    host = host or ("proxy" if server else "wrapper")
    checked = check(policy, logs if paths else (), tools, host=host, written=written)
    return _present(checked, logs, details=details)


def _present(checked: Checked, logs: Logs, *, details: bool = False) -> int:
    print(checked.text(has_examples=details))
    return MISSED if checked.faults else status_after((), is_complete=logs.is_complete)


def _tools_of(server: Sequence[str]) -> KnownTools:
    import asyncio

    from heedful.authoring.survey import survey

    tools = KnownTools()
    for each in asyncio.run(survey(server, None)):
        tool = Tool(
            each.name,
            str(each.listed.get("description", "")),
            each.listed.get("inputSchema") or {},
            is_marked_destructive=each.hints.get("destructiveHint") is True,
            is_marked_read_only=each.hints.get("readOnlyHint") is True,
        )
        tools.offer(tool, each.listed.get("outputSchema"))
    tools.is_whole = True
    return tools


def _why(policy: str, paths: Sequence[str], call: str, as_test: bool = False) -> int:
    backtest, logs = Backtest(policy), Logs(paths, _warn)
    for ruled in calls_named(call, backtest, logs):
        print(f"\n{redacted(test_of(ruled, backtest.rules))}" if as_test else explanation(ruled))
    return status_after((), is_complete=logs.is_complete)


def _diff(
    old: str,
    new: str,
    paths: Sequence[str],
    fail_over: Sequence[tuple[str, float]] = (),
    markdown: bool = False,
    show: int = 20,
) -> int:
    if unknown := dict(fail_over).keys() - set(MEASURES):
        raise HeedfulError(f"--fail-over takes {', '.join(MEASURES)}, and not {min(unknown)}.")
    found = difference(old, new, logs := Logs(paths, _warn))
    print(found.markdown(show) if markdown else found.text(show))
    misses = found.misses(dict(sorted(fail_over, reverse=True)))
    return status_after(misses, is_complete=logs.is_complete)


def _draft(
    text: str,
    paths: Sequence[str] = (),
    out: str = "policy.toml",
    mask: Sequence[str] = (),
    **settings: Any,
) -> int:
    import asyncio

    from heedful.api.draft import ADVICE, Drafting

    text, paths = (text, paths) if paths else (SYSTEM, [text])
    if "specs" in settings and Path(out).exists():
        raise HeedfulError(f"{out} exists, and is left as it is. Give another --out.")
    logs, masked = Logs(paths, _warn), [*PERSONAL, *mask]
    written = logs.written_policy(text)
    brief = Brief(written.text, logs, masked)
    if "specs" not in settings:
        command = shlex.join(["heedful", "policy", "check", out, *paths, "--text", text])
        task = f"Write the policy to {out}, and run `{command} --details`. {ADVICE}"
        print(
            f"{brief.text()}\n\n# Your answer\n\n{printable(task)} Repeat until no fault is left."
        )
        return status_after((), is_complete=logs.is_complete)
    model = take_team(settings)[-1]
    drafting = Drafting(logs, written, masked, model, _tell, **settings)
    _tell(_what_is_sent(brief, model.full_name, drafting.connection.settings()["base_url"]))
    try:
        asyncio.run(drafting.run(brief.text()))
    finally:  # what has been paid for is kept, after Ctrl-C too
        if drafting.best or drafting.last_reply:
            best = drafting.best
            whole = best[0].text(best[1], model.full_name) if best else comment(drafting.last_reply)
            write_file(Path(out), [redacted(whole).encode(errors="replace")])
    if not drafting.best:
        kept = f" Its last answer is in {out}, as a comment." if drafting.last_reply else ""
        raise HeedfulError(f"The model wrote no policy.{kept}")
    _tell(f"Wrote {out}, for {drafting.meter.spend.tokens:,} tokens.")
    return _present(check(out, logs, written=written), logs)


def _tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def _what_is_sent(brief: Brief, model: str, address: str | None) -> str:
    where = f"{model} at {address}" if address else model
    return (
        f"Sending {len(brief.text()):,} characters to {where}: "
        f"the written policy, the fields of {count(len(brief.tools), 'tool')} with example values, "
        f"and parts of {count(len(brief.samples), 'conversation')}. Later rounds add some calls "
        "that the rules fire on, with the user's last words. Secrets and the usual personal fields "
        "are masked, and --mask adds fields. Without --model, the brief is printed and not sent."
    )
