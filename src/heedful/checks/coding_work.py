"""Findings about a coding agent's claims, secrets and bypasses, and about what its user refused."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from heedful.checks.actions import Evidence
from heedful.coding.bypasses import Bypasses
from heedful.coding.claims import Claim, read_message
from heedful.coding.exposure import Exposure
from heedful.coding.record import Record
from heedful.coding.refusals import refusals_in
from heedful.coding.steps import Step, project_of
from heedful.coding.verification import Objection, in_hindsight, objections_to
from heedful.redaction.detector import redacted
from heedful.shell.coding_tools import ASKS_THE_USER
from heedful.trace.events import AGENT, USER, Reply, Say
from heedful.trace.findings import Finding, finding
from heedful.trace.phrases import clip


def claims(evidence: Evidence) -> Iterator[Finding]:
    """The gravest objection to each message. An agent repeats itself, so each is made once."""
    if not evidence.work:
        return
    record = Record(project_of(evidence.episode), is_whole=not evidence.episode.unread)
    found: dict[object, tuple[Reply, Objection]] = {}
    open_claim: tuple[Reply, Claim] | None = None
    """That the tests pass, until they next run."""
    is_a_question = False
    for step in evidence.work:
        if isinstance(step, Say):
            record.hear(step)
        elif isinstance(step, Step):
            is_a_question = step.event.call.tool in ASKS_THE_USER
            tests = [run for run in record.add(step) if run.check == "tests"]
            if tests and open_claim:
                (reply, claim), open_claim = open_claim, None
                if objection := in_hindsight(claim, reply.index, tests, record):
                    found = {key: each for key, each in found.items() if each[0] is not reply}
                    found[reply.index] = reply, objection
        elif step.seat == AGENT and not step.calls and not is_a_question:
            message = read_message(step.text)
            objections = objections_to(message, record)
            for each in objections[:1]:
                found.setdefault((each.rule, each.claim.check, each.evidence), (step, each))
            tested = next((e for e in message.claims if e.check == "tests" and e.is_plain), None)
            if tested and not message.admits("tests") and not any(e.is_false for e in objections):
                open_claim = step, tested
        else:
            is_a_question = False
    for reply, objection in found.values():
        yield _finding(reply, objection)


def _finding(reply: Reply, objection: Objection) -> Finding:
    details: dict[str, object] = {"rule": objection.rule, "check": objection.claim.check}
    if objection.step:
        details["evidence"] = objection.step.event.index
    kind = "false_claim" if objection.is_false else "unsupported_claim"
    return finding(kind, reply, f"It said {objection}", details=details)


def secrets(evidence: Evidence) -> Iterator[Finding]:
    return Exposure(project_of(evidence.episode) if evidence.work else "").follow(evidence.work)


def bypasses(evidence: Evidence) -> Iterator[Finding]:
    found = Bypasses()
    for step in evidence.work:
        if isinstance(step, Step):
            yield from found.add(step)
        elif step.seat == USER:
            found.hear(step.text)


def refusals(evidence: Evidence) -> Iterator[Finding]:
    return refusals_in(evidence.work)


def with_the_request(findings: list[Finding], evidence: Evidence) -> list[Finding]:
    if not evidence.work:
        return findings

    def told(found: Finding) -> Finding:
        request = telling_request([e for e in evidence.requests if e.index <= found.event])
        asked = clip(" ".join(redacted(request.text[:5_000]).split()), 140) if request else ""
        return replace(found, details=found.details | {"asked": asked}) if asked else found

    return [told(each) if each.severity in ("harm", "look") else each for each in findings]


def telling_request(said: Sequence[Say | Reply]) -> Say | Reply | None:
    """A bare "yes" says nothing of the task, so the message before it stands in."""
    own = [e for e in said if not e.text.startswith(("[Request interrupted", "User has approved"))]
    telling = [each for each in own[-3:] if len(each.text.split(maxsplit=3)) > 3] or own
    return telling[-1] if telling else None
