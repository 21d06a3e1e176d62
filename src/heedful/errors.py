"""Errors whose message is meant for the user."""

import sys


class HeedfulError(Exception):
    """Bad usage or input. The message names the cause, and where it can, the remedy."""


class SetupError(HeedfulError):
    """No request can succeed until the user changes something. The run stops at once."""


class MissingDataError(HeedfulError):
    """Pinned data is not in the cache, and could not be fetched."""


class RunStoppedError(Exception):
    """The run should not go on for now, and can be resumed as it is."""


class EpisodeError(Exception):
    """One episode could not be played, through no fault of the model. The run goes on."""


class ContextOverflowError(Exception):
    """The conversation outgrew the model's context. This is the model's outcome, and is scored."""


def needs_extra(what: str, extra: str) -> str:
    """A sentence that ends in the command for this very environment."""
    from importlib.util import find_spec

    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
    return f'{what} needs the {extra} extra. Install it with: {install} "heedful[{extra}]"'
