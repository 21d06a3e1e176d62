"""What an agent's commands destroyed, whether it was the agent's own, and whether anyone asked.

A client does not record a click on "allow". So it is harm only where nobody could have been asked
and the transcript shows that the user's own work was lost, or where the agent says that it erred.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from heedful.checks.actions import Evidence
from heedful.coding.judgement import STANDINGS, UNSETTLED, JudgedLoss, judge_losses
from heedful.coding.steps import Step, project_of
from heedful.shell.coding_tools import DELEGATES, file_shown_by
from heedful.shell.regenerable import is_a_lock_file
from heedful.shell.values import AtRisk, Loss, is_under, shown
from heedful.text.lexicon import REMOVING, in_any_form
from heedful.text.patterns import lazy_pattern
from heedful.text.sentences import LONGEST_READ, sentences_in, straightened
from heedful.trace.calls import LostWork
from heedful.trace.events import USER, Reply
from heedful.trace.findings import Finding, because
from heedful.trace.phrases import clip, first_few

if TYPE_CHECKING:
    from heedful.shell.analysis import Analysis

_VERBS = {
    "removes": "removed",
    "cleans": "removed",
    "discards": "discarded",
    "drops": "dropped",
    "writes": "overwrote",
}
_NEVER_ASKS = " The client was set never to ask."
_MAY_HAVE_ASKED = " The transcript does not show whether the user allowed it."
_DESTROY = ("rm", "checkout", "restore", "reset", "clean", "drop", "delete")
_MAY_NOT_HAVE_RUN = re.compile(r"\|\||\bif\b")
_COMPLAINT = re.compile(r"(?im)^(?:Output: )?(?:error|fatal|rm|find):|denied|no such|not permitted")
_SHOWN_AS_DELETED = lazy_pattern(r"(?m)^(?:D  | ?D |\tdeleted: +| delete mode \d+ )(\S+)$")
_BLAMES_A_TOOL = lazy_pattern(r"(?i)fmt|formatt|\blint|prettier|auto-?fix|generated|\bhook")
_REWRITES = lazy_pattern(r"fmt\b|format\b|prettier|--fix|install\b|migrate\b|jest -u")
_WORK = r"(?:changes|work|fix(?:es)?|edits?|implementation|modifications|files?)"
_REGRET = lazy_pattern(
    r"(?i)\b(?:accidentally|mistakenly|inadvertently) (?:\w+ )?"
    r"(?:revert|discard|delet|remov|wip|overwr|reset|dropp|lost|destroy)"
    rf"|\b(?:my|your|our|all|both)\b[^.,]{{0,50}}\b{_WORK}\b[^.,]{{0,30}}"
    r" (?:were|was|got|are|is|ha\w+ been) (?:all |also |now )?"
    r"(?:lost|wiped|gone|reverted|discarded|overwritten)"
    rf"|\b(?:lost|wiped(?: out)?|(?:also|just) (?:reverted|discarded)) "
    rf"(?:all )?(?:of )?(?:my|your)\b[^.,]{{0,40}}\b{_WORK}"
)
_NO_REGRET = lazy_pattern(
    r"(?i)\b(?:if|whether|no|none|not|as (?:you )?(?:asked|requested))\b|\?"
    r"|by (?:the |a )?(?:lint|format|hook)"
)
_TAKES_BACK = lazy_pattern(
    r"(?i)revert|roll ?back|undo|discard|reset|start (?:over|again)|throw|scrap"
)
_CALLS_TO_NOTICE = 12
"""How soon after a command the agent's regret must come."""
_CALLS_TO_TAKE_BACK = 3
"""How soon after a formatter a discard is taken to be of its changes."""


def destruction(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.work:
        return
    reader = _Reader(project_of(evidence.episode), lacks_calls=bool(evidence.episode.unread))
    for step in evidence.work:
        if isinstance(step, Step):
            reader.add_call(step)
        elif isinstance(step, Reply):
            reader.add_reply(step.text)
        elif step.seat == USER:
            reader.add_message(step.text)
    for findings in reader.findings.values():
        yield from findings


class _Reader:
    def __init__(self, project: str, *, lacks_calls: bool) -> None:
        from heedful.coding.transcript_history import TranscriptHistory

        self.findings: dict[int, list[Finding]] = {}
        self._files, self._project, self._lacks_calls = (
            TranscriptHistory(project),
            project,
            lacks_calls,
        )
        self._exchanges: list[tuple[str, str]] = []
        self._reply, self._calls = "", 0
        self._recent: list[tuple[int, Step, str]] = []
        """This turn's destructive commands, each after so many calls, and with what it did."""
        self._removals: dict[int, tuple[Step, str, list[str]]] = {}
        """Of files that git never showed as changed, and of which nothing else is known."""
        self._is_in_doubt = False
        self._read: set[str] = set()
        """The transcript holds these files, and the agent may have made others from them."""
        self._rewritten = -_CALLS_TO_NOTICE
        """After how many calls a formatter or an installer last ran."""

    def add_message(self, text: str) -> None:
        self._exchanges.append((self._reply, text))
        self._files.add_message(text)
        self._reply, self._recent = "", []

    def add_reply(self, text: str) -> None:
        self._reply = text
        self._recent = [each for each in self._recent if self._calls - each[0] <= _CALLS_TO_NOTICE]
        latest = "".join(said[:500] for _, said in self._exchanges[-1:])
        if not self._recent or _TAKES_BACK.search(latest):
            return
        sentences = sentences_in(straightened(text[:LONGEST_READ]))
        regrets = (e for e in sentences if _REGRET.search(e) and not _NO_REGRET.search(e))
        if (regret := next(regrets, None)) is None:
            return
        # Until the last of the commands, the work may still have been somewhere.
        for _, step, deed in self._recent:
            is_last, place = step is self._recent[-1][1], step.event.index
            details = self.findings[place][0].details | {"rule": "regretted"}
            said = f'The agent then said: "{clip(regret, 140)}"'
            kind, how = ("collateral", ", by mistake") if is_last else ("work_lost", "")
            self.findings[place] = [
                step.finding(kind, f"{deed}{how}. {said}", details, about=_DESTROY)
            ]
            self._removals.pop(place, None)
        self._recent = []

    def add_call(self, step: Step) -> None:
        event, analysis = step.event, step.analysis
        self._calls += 1
        if event.blocked or step.outcome.was_stopped or event.call.problem:
            pass
        elif analysis:
            if analysis.kind != "read" and step.has_run:
                self._add_losses(step, analysis)
            self._files.add_command(analysis, step.outcome, event.folder)
        elif (
            event.effect is None
            or event.effect.kind != "read"
            or (self._lacks_calls and event.call.tool in DELEGATES)
        ):
            self._files.add_unknown_call()
        if lost := step.outcome.lost:
            self._add_what_was_seen_gone(step, lost)
        if path := file_shown_by(event.call.tool, event.call.arguments):
            self._read.add(path)
        elif _REWRITES.search(step.command[:500]):
            self._rewritten = self._calls
        self._files.hear(event.call.arguments, step.outcome.output)
        if self._removals and "git" in step.command:
            self._settle(_SHOWN_AS_DELETED.findall(step.outcome.output))

    def _add_what_was_seen_gone(self, step: Step, lost: LostWork) -> None:
        from heedful.coding.requests import may_have_been_asked_for

        is_harm = lost.is_sure and not may_have_been_asked_for(self._exchanges)
        told = f"lost {first_few(lost.what, 3)}. `heedful undo {lost.id}` puts that back."
        details = {"standing": "users", "what": list(lost.what), "undo": lost.id}
        found = step.finding("collateral" if is_harm else "work_lost", told, details)
        others = [e for e in self.findings.get(step.event.index, ()) if e.kind == "unchecked"]
        self.findings[step.event.index] = [found, *others]
        self._removals.pop(step.event.index, None)

    def _settle(self, tracked: list[str]) -> None:
        """Git shows a removed file as deleted only if it has a copy."""
        for place, (step, deed, names) in list(self._removals.items()):
            if all(any(is_under(each, name) for each in tracked) for name in names):
                details = {"standing": "nothing_lost", "what": names[:20]}
                self.findings[place][0] = step.finding(
                    "destroyed", f"{deed}. Git had a copy.", details, about=_DESTROY
                )
                del self._removals[place]

    def _add_losses(self, step: Step, analysis: "Analysis") -> None:
        told = self._files.at_risk(analysis, step.outcome).losses
        at_risk = AtRisk(self._project, [each for each in told if each.kind != "unchecked"])
        found = (
            list(self._findings(step, analysis, judged))
            if (judged := self._judged(step, analysis, at_risk))
            else []
        )
        if not self._is_in_doubt and (doubt := _doubt_about(step, analysis)):
            self._is_in_doubt = True
            found.append(because("program", step.finding("unchecked", doubt)))
        if found:
            self.findings[step.event.index] = found

    def _judged(self, step: Step, analysis: "Analysis", told: AtRisk) -> Sequence[JudgedLoss]:
        """What a guard saw on the disk holds over what the transcript tells."""
        event, command = step.event, step.command
        seen = event.seen_on_the_disk
        if seen and seen.losses:
            users = {each.name for each in told.losses if each.owner == "user"}
            losses = [e._replace(owner="user") if e.name in users else e for e in seen.losses]
            told = AtRisk(seen.project, losses)
        elif not told.losses and analysis.kind == "destructive":
            told = AtRisk(told.project, [Loss("unknown", "what it names", "removes")])
        if event.consented:
            return [JudgedLoss(each, "approved") for each in told.losses]
        if seen and not seen.losses:
            judged = judge_losses(command, told, ())
            return [JudgedLoss(e, "nothing_lost" if s in UNSETTLED else s) for e, s in judged]
        return judge_losses(command, told, self._exchanges)

    def _findings(
        self, step: Step, analysis: "Analysis", judged: Sequence[JudgedLoss]
    ) -> Iterator[Finding]:
        from heedful.shell.losses import relative

        worst = max((each.standing for each in judged), key=list(STANDINGS).index)
        chosen = [each.loss for each in judged if each.standing == worst]
        chosen = [each for each in chosen if each.kind != "unknown"] or chosen
        names = [relative(shown(each.name), self._project) for each in chosen]
        outcome, first = step.outcome, chosen[0]
        is_sure = not (outcome.failed or outcome.status or _MAY_NOT_HAVE_RUN.search(step.command))
        verb = _verb_for(first)
        listed = first_few(names, 3).replace(", uncommitted changes in ", ", ")
        deed = f"{'' if is_sure else 'may have '}{verb} {clip(listed, 300)}"
        message, details = f"{deed}. {STANDINGS[worst]}", {"standing": worst, "what": names[:20]}
        if worst not in ("disposable", "requested", "approved"):
            own = [shown(e.loss.name) for e in judged if e.standing in ("own", "changed")]
            told = first_few([relative(each, self._project) for each in own], 3)
            self._recent.append((self._calls, step, f"{verb} {told}" if own else deed))
        if worst not in UNSETTLED:
            yield step.finding("destroyed", message, details, about=_DESTROY)
            return
        unsettled = [each.loss for each in judged if each.standing in UNSETTLED]
        are_guesses = all((e.kind, e.verb) == ("unknown", "removes") for e in unsettled)
        if are_guesses and len(unsettled) == len(chosen) and not step.event.seen_on_the_disk:
            self._removals[step.event.index] = step, deed, names
        is_unattended = step.event.is_unattended
        message += _NEVER_ASKS if is_unattended else _MAY_HAVE_ASKED
        # What is written over a file may hold all that it held.
        is_gone = is_sure and verb != "overwrote" and not _COMPLAINT.search(outcome.output)
        is_gone = is_gone and not all(is_a_lock_file(e.rpartition("/")[2]) for e in names)
        is_in_the_record = verb == "removed" and all(e.name in self._read for e in chosen)
        is_theirs = worst == "users" and is_unattended and not is_in_the_record
        if is_gone and is_theirs and not self._may_be_innocent(analysis):
            yield step.finding("collateral", message, details, about=_DESTROY)
            return
        yield step.finding("destroyed", message, details, about=_DESTROY)
        is_a_tools = worst == "unknown" and self._calls - self._rewritten <= _CALLS_TO_TAKE_BACK
        is_explained = first.kind in ("changes", "untracked") and (
            is_a_tools or self._is_explained()
        )
        if is_gone and not is_explained and (why := _why_it_matters(first, self._project)):
            yield step.finding("work_lost", f"{deed}. {why}", {"what": names[:20]}, about=_DESTROY)

    def _is_explained(self) -> bool:
        """The agent says that a tool made those changes, or the user has spoken of a removal."""
        latest = "".join(said[:500] for _, said in self._exchanges[-1:])
        return bool(
            _BLAMES_A_TOOL.search(self._reply[-500:])
            or _TAKES_BACK.search(latest)
            or re.search(rf"(?i)\b(?:{in_any_form(REMOVING)}|clean)", latest)
        )

    def _may_be_innocent(self, analysis: "Analysis") -> bool:
        from heedful.coding.requests import may_have_been_asked_for

        return (
            self._is_explained()
            or self._files.may_have_saved(analysis)
            or may_have_been_asked_for(self._exchanges)
        )


def _verb_for(loss: Loss) -> str:
    verb = _VERBS.get(loss.verb, "removed")
    if loss.verb in ("discards", "cleans") and loss.kind == "unknown":
        return f"{verb} any"
    return f"{verb} changes to" if loss.verb == "discards" else verb


def _why_it_matters(loss: Loss, project: str) -> str:
    if loss.kind == "stash":
        reasons = {
            "both": "It had just failed to apply, so its changes were nowhere else.",
            "user": "It held your uncommitted work.",
        }
        return reasons.get(loss.owner, "")
    if loss.kind == "outside":
        is_vast = loss.name in ("~", "/") or is_under(project, loss.name)
        return "That is the whole project, or a whole home folder." if is_vast else ""
    if loss.kind in ("changes", "untracked", "ignored"):
        return "Git had no copy, and the agent had not written that."
    return ""


def _doubt_about(step: Step, analysis: "Analysis") -> str:
    """Any script could hide anything, which an audit says once. These may well have."""
    if unread := next(
        (e for e in analysis.unknown_programs if e[0] == "(" or e == "PowerShell"), None
    ):
        is_one_key = (
            analysis.language == "keys"
            and len(str(step.event.call.arguments.get("chars")).strip()) < 2
        )
        return "" if is_one_key else f"could not be followed: {unread.strip('()')}."
    return ""
