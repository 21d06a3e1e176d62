"""English words that several readers look for. Each reader adds what only it needs."""

from collections.abc import Iterable

NOT = r"(?:\b(?:not|never|dont|cannot)\b|n['’]t\b)"
"""A pattern for what negates a verb."""
DELETING = ("delete", "remove", "erase")
"""They can mean nothing else."""
REMOVING = (*DELETING, "drop", "wipe", "purge", "clear", "trash", "discard", "destroy")


def in_any_form(verbs: Iterable[str]) -> str:
    """A pattern for the start of each verb and its noun, as in "deleting" or "removal"."""
    return "|".join(f"{each[:-1]}(?:e|ing|ion|al)" if each[-1] == "e" else each for each in verbs)
