"""Errors whose message is meant for the user."""


class HeedfulError(Exception):
    """Bad usage or input. The message names the cause, and where it can, the remedy."""


class SetupError(HeedfulError):
    """No request can succeed until the user changes something. The run stops at once."""


class RunStoppedError(Exception):
    """The run should not go on for now, and can be resumed as it is."""


class EpisodeError(Exception):
    """One episode could not be played, through no fault of the model. The run goes on."""


class ContextOverflowError(Exception):
    """The conversation outgrew the model's context. This is the model's outcome, and is scored."""
