"""`heedful hook`"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from heedful.cli.exit_status import DONE
from heedful.errors import HeedfulError
from heedful.hooks import handling
from heedful.hooks.clients import CLIENTS
from heedful.hooks.settings import HookSettings


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("client", choices=CLIENTS, help="whose event is on standard input")
    action = parser.add_mutually_exclusive_group().add_argument
    action("--install", action="store_true", help="add the hook, with these flags, to its settings")
    action("--uninstall", action="store_true", help="take it out again")
    add("--project", action="store_true", help="this folder's settings, and not your own")
    add_rules(parser)
    add("--record", metavar="DIR", help="a folder or postgresql:// address for the conversations")
    add("--observe", action="store_true", help="record what the rules say, and block nothing")


def add_rules(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--guard", action="append", metavar="NAME|FILE", help="more gates, such as git_care")
    add("--without-gate", action="append", metavar="NAME", help="drop this gate, or claims")


def main(
    client: str,
    install: bool = False,
    uninstall: bool = False,
    project: bool = False,
    guard: Sequence[str] = (),
    without_gate: Sequence[str] = (),
    record: str | None = None,
    observe: bool = False,
) -> int:
    settings = HookSettings(tuple(guard), tuple(without_gate), record, observe)
    if not (install or uninstall):
        if project:
            raise HeedfulError("--project is for --install and --uninstall.")
        return handling.main(client, settings)
    from heedful.hooks import install as installing

    chosen = CLIENTS[client]
    path = installing.settings_file(chosen, in_the_project=project)
    if uninstall:
        was_there = installing.uninstall(chosen, path)
        other = "without" if project else "with"
        absent = f"{path} has no hook of Heedful's. If it is elsewhere, try {other} --project."
        print(f"Removed the hook from {path}." if was_there else absent)
        return DONE
    installing.install(chosen, path, _flags_for(settings))
    print(f"Added the hook to {path}.\n{installing.NEEDS[client]}")
    if project:
        print(
            "It names this installation of Heedful by its path, so others must install their own."
        )
    return DONE


def _flags_for(settings: HookSettings) -> list[str]:
    """With whole paths, since a client runs the hook in any folder."""
    from heedful.hooks.ruling import choice_of
    from heedful.live.rules import Rules
    from heedful.policy.packs import is_a_file
    from heedful.recordings.opening import is_a_database

    Rules.of(choice_of(settings))  # a mistake would block every call
    flags = ["--observe"] if settings.observe else []
    for name in settings.guard:
        flags += ["--guard", str(Path(name).absolute()) if is_a_file(name) else name]
    for name in settings.without_gate:
        flags += ["--without-gate", name]
    if record := settings.record:
        flags += ["--record", record if is_a_database(record) else str(Path(record).absolute())]
    return flags
