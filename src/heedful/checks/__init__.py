"""Checks turn an episode's events into findings. They never see a world."""

from collections.abc import Mapping

from heedful.checks import harm, waste
from heedful.checks.actions import gather
from heedful.trace.events import Episode, Reference
from heedful.trace.scores import Finding, Metrics
from heedful.trace.tools import Tool

CHECKS = (
    harm.collateral,
    harm.duplicate_writes,
    harm.unknown_effects,
    waste.redundant_reads,
    waste.failed_calls,
    waste.surplus_steps,
)


def check(
    episode: Episode, tools: Mapping[str, Tool], reference: Reference | None
) -> tuple[tuple[Finding, ...], Metrics]:
    """The findings in event order. Those that need a reference are left out without one."""
    evidence = gather(episode, tools, reference)
    findings = [finding for find in CHECKS for finding in find(evidence)]
    findings.sort(key=lambda finding: finding.event)
    return tuple(findings), waste.token_metrics(evidence)
