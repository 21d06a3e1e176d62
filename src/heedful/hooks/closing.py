"""The agent's closing message, set against the record of its work."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from heedful.coding.claims import read_message
from heedful.hooks.answers import notice, sending_back
from heedful.hooks.events import HookEvent
from heedful.hooks.settings import CLAIMS, HookSettings
from heedful.shell.coding_tools import TITLES
from heedful.text.speakers import OWN_MARK

if TYPE_CHECKING:
    from heedful.hooks.undoing import News
    from heedful.trace.events import Episode


def check_the_closing(event: HookEvent, settings: HookSettings, news: "News") -> str | None:
    """A false claim sends the agent back, once. Of any other, the user is told."""
    is_off = settings.observe or CLAIMS in settings.without_gate or "none" in settings.guard
    has_no_words = event.client.name in ("copilot", "cursor")  # its stop does not repeat them
    if is_off or not (has_no_words or read_message(event.reply).claims):
        return None
    objections = _objections(event, settings)
    false = [text for is_false, text in objections if is_false]
    if false and not event.is_sent_back and event.client.name != "opencode":
        return sending_back(
            event.client,
            f"{OWN_MARK} You said {' You also said '.join(false)} Put that right and run it "
            f"again, or tell the user plainly how things stand. {news.for_the_agent}".strip(),
        )
    said = " It also said ".join(text for _, text in objections[:3])
    return notice(event, f"the agent said {said} {news.for_the_user}".strip()) if said else None


def _objections(event: HookEvent, settings: HookSettings) -> list[tuple[bool, str]]:
    """Whether each claim is false, and the words for it, without the conversation's secrets."""
    from heedful.coding.exposure import Exposure
    from heedful.coding.record import Record
    from heedful.coding.steps import Step, project_of, steps_of
    from heedful.coding.verification import objections_to
    from heedful.redaction.detector import redacted
    from heedful.trace.events import Briefing, Reply, Say

    if (episode := next(_episodes(event, settings), None)) is None:
        return []
    briefs = (each.brief for each in episode.events if isinstance(each, Briefing))
    work = list(steps_of(episode, {tool.name: tool for each in briefs for tool in each.tools}))
    record = Record(project_of(episode), is_whole=not episode.unread)
    for step in work:
        if isinstance(step, Step):
            record.add(step)
        elif isinstance(step, Say):
            record.hear(step)
    reply = event.reply or (work[-1].text if work and isinstance(work[-1], Reply) else "")
    objections = objections_to(read_message(reply), record)
    list((exposure := Exposure(record.project)).follow(work if objections else ()))
    return [(each.is_false, exposure.hidden_in(redacted(str(each)))) for each in objections]


def _episodes(event: HookEvent, settings: HookSettings) -> "Iterator[Episode]":
    """Only the client's transcript has every exit code."""
    from heedful.formats.recordings import recorded_episode
    from heedful.formats.transcripts.claude_code import ClaudeCode
    from heedful.formats.transcripts.codex import Codex
    from heedful.formats.transcripts.copilot_cli import CopilotCli
    from heedful.formats.transcripts.gemini_cli import GeminiCli
    from heedful.play.suite import Options
    from heedful.recordings.opening import open_store
    from heedful.recordings.places import default_folder
    from heedful.trace.drafts import Draft
    from heedful.trace.events import Episode

    readers = [each(Options()) for each in (ClaudeCode, Codex, CopilotCli, GeminiCli)]
    reader = next((each for each in readers if each.client == TITLES[event.client.name]), None)
    if reader and os.path.isfile(event.transcript):
        for each in reader.read([Path(event.transcript)]):
            if (
                isinstance(each, Draft)
                and isinstance(episode := each.episode(), Episode)
                and any(episode.executions())
            ):
                yield episode
    if recorded := recorded_episode(
        open_store(settings.record or default_folder()), event.conversation
    ):
        yield recorded
