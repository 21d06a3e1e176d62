"""English words that several readers look for. Each reader adds what only it needs."""

from collections.abc import Iterable

from heedful.text.patterns import lazy_pattern

NOT = r"(?:\b(?:not|never|dont|cannot)\b|n['’]t\b)"
"""A pattern for what negates a verb."""
OWN_ID = lazy_pattern(r"(?i)\bmy (?:own )?(?:user.?|account )?id(?: is)?\W{1,4}([\w-]+)")
DELETING = ("delete", "remove", "erase")
"""They can mean nothing else."""
REMOVING = (*DELETING, "drop", "wipe", "purge", "clear", "trash", "discard", "destroy")
DESTROYING = " ".join(REMOVING) + (
    " cancel rm rmdir terminate kill revoke reset truncate overwrite void uninstall deactivate ban "
    "flush del unlink rmtree shred prune"
)
"""Verbs in tools' names."""


def in_any_form(verbs: Iterable[str]) -> str:
    """A pattern for the start of each verb and its noun, as in "deleting" or "removal"."""
    return "|".join(f"{each[:-1]}(?:e|ing|ion|al)" if each[-1] == "e" else each for each in verbs)
