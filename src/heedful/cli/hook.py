"""`heedful hook`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from heedful.cli.exit_status import DONE, MISSED
from heedful.errors import HeedfulError
from heedful.hooks import handling
from heedful.hooks.clients import CLIENTS, Client, settings_file
from heedful.hooks.settings import HookSettings


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("client", nargs="?", choices=CLIENTS, default=None, help="by default, all that are here")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--install", action="store_true", help="add the hook, with these flags, to its settings")
    action("--uninstall", action="store_true", help="take it out again")
    action("--status", action="store_true", help="say what is guarded, and when the hook last ran")
    add("--project", action="store_true", help="this folder's settings, and not your own")
    add_rules(parser)
    add("--record", metavar="DIR", help="a folder or postgresql:// address for the conversations")
    add("--observe", action="store_true", help="record what the rules say, and block nothing")


def add_rules(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--guard", action="append", metavar="NAME|FILE", help="more gates, such as git_care")
    add("--without-gate", action="append", metavar="NAME", help="drop this gate, claims or undo")


def main(
    client: str | None = None,
    install: bool = False,
    uninstall: bool = False,
    status: bool = False,
    project: bool = False,
    guard: Sequence[str] = (),
    without_gate: Sequence[str] = (),
    record: str | None = None,
    observe: bool = False,
) -> int:
    settings = HookSettings(tuple(guard), tuple(without_gate), record, observe)
    if not (install or uninstall or status):
        if project or not client:
            raise HeedfulError("Give --install, --uninstall or --status.")
        return handling.main(client, settings)
    from heedful.hooks.status import is_here, status_of

    if not (chosen := [CLIENTS[client]] if client else list(filter(is_here, CLIENTS.values()))):
        raise HeedfulError(f"No client was found here. Name one of: {', '.join(CLIENTS)}.")
    if status:
        found = [status_of(each) for each in chosen]
        print("\n".join(each.text for each in found))
        return DONE if all(each.is_guarded for each in found) else MISSED
    flags, faults = _flags_for(settings) if install else [], []
    for each in chosen:
        path = Path(settings_file(each, str(Path.cwd()) if project else None))
        try:
            print(_installed(each, path, flags) if install else _uninstalled(each, path, project))
        except HeedfulError as error:
            faults.append(str(error))
    if install and project:
        print(
            "It names this installation of Heedful by its path, so others must install their own."
        )
    if faults:
        raise HeedfulError(" ".join(faults))
    return DONE


def _installed(client: Client, path: Path, flags: Sequence[str]) -> str:
    from heedful.hooks.install import NEEDS, install
    from heedful.hooks.status import switched_off

    install(client, path, flags)
    if setting := switched_off(client):
        raise HeedfulError(f"The hook is in {path}, but will not run until you change {setting}.")
    return f"Added the hook to {path}.\n{NEEDS[client.name]}"


def _uninstalled(client: Client, path: Path, is_the_projects: bool) -> str:
    from heedful.hooks.install import uninstall

    if uninstall(client, path):
        return f"Removed the hook from {path}."
    other = "without" if is_the_projects else "with"
    return f"{path} has no hook of Heedful's. If it is elsewhere, try {other} --project."


def _flags_for(settings: HookSettings) -> list[str]:
    """With whole paths, since a client runs the hook in any folder."""
    from heedful.hooks.ruling import choice_of
    from heedful.live.rules import Rules
    from heedful.policy.packs import is_a_file
    from heedful.recordings.opening import is_a_database

    rules = Rules.of(choice_of(settings), observes=settings.observe)
    rules.check_host("hook", print)  # a mistake would block every call
    flags = ["--observe"] if settings.observe else []
    for name in settings.guard:
        flags += ["--guard", str(Path(name).absolute()) if is_a_file(name) else name]
    for name in settings.without_gate:
        flags += ["--without-gate", name]
    if record := settings.record:
        flags += ["--record", record if is_a_database(record) else str(Path(record).absolute())]
    return flags
