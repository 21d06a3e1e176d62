"""What both ways through the hook share: its flags, and what they make of an event."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from heedful.hooks.events import HookEvent
from heedful.hooks.file_notes import StoredDiskHistory
from heedful.redaction.sources import is_a_file_of_secrets
from heedful.shell.coding_tools import HOOK, file_shown_by
from heedful.shell.values import Language

if TYPE_CHECKING:
    from heedful.coding.inspection import Inspection

CLAIMS, UNDO = NO_GATES = "claims", "undo"
"""`--without-gate` takes these too: the check of the closing message, and saving."""


class HookSettings(NamedTuple):
    guard: Sequence[str] = ()
    without_gate: Sequence[str] = ()
    record: str | None = None
    observe: bool = False


def settings_in(flags: Sequence[str]) -> HookSettings | None:
    """For flags as `--install` writes them, since importing a parser would slow every call."""
    rest = [each for each in flags if each != "--observe"]
    pairs = list(zip(rest[::2], rest[1::2], strict=False))
    guard, without, records = (
        tuple(value for name, value in pairs if name == each and value[:1] != "-")
        for each in ("--guard", "--without-gate", "--record")
    )
    if 2 * len(guard + without + records) != len(rest):
        return None
    return HookSettings(guard, without, records[-1] if records else None, rest != list(flags))


def context_of(event: HookEvent) -> dict[str, Any]:
    return {"conversation": event.conversation, HOOK: event.client.name}


def inspected(
    event: HookEvent, runs: tuple[Language, str] | None, programs: Mapping[str, Any]
) -> "Inspection | None":
    """A tool that reads a file of secrets is taken for `cat`."""
    arguments = event.arguments
    if not runs:
        path = file_shown_by(event.tool, arguments)
        if not (path and is_a_file_of_secrets(path)):
            return None
        arguments = {"command": ["cat", "--", path]}
    from heedful.coding.inspection import Inspection

    found = Inspection(
        runs or ("shell", "command"),
        arguments,
        programs,
        StoredDiskHistory(event.conversation),
        folder=event.folder,
        project=None if event.is_remote else event.project,
        skips_patches=event.client.name == "codex",
    )
    seen = found.at_risk
    if seen and seen.losses and (most := event.prompts_since_a_hooks()) is not None:
        counts = (
            most if each.messages_since is None else each.messages_since for each in seen.losses
        )
        pairs = zip(seen.losses, counts, strict=True)
        found.at_risk = seen._replace(
            losses=[e._replace(messages_since=min(most, n)) for e, n in pairs]
        )
    return found
