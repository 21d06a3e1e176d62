"""The sentences that we write into training data, each in many wordings."""

from itertools import product
from typing import Literal
from zlib import crc32

Purpose = Literal["done", "no_tool", "no_value", "stuck", "permission", "yes", "policy"]

_PARTS: dict[Purpose, tuple[tuple[str, ...], ...]] = {
    "done": (
        (
            "That is done.",
            "Done.",
            "I have finished that.",
            "Your request is complete.",
            "That's taken care of.",
            "All done.",
            "I've done what you asked.",
        ),
        (
            "",
            "Is there anything else?",
            "Let me know if you need more.",
            "I'm here if you need anything further.",
        ),
    ),
    "no_tool": (
        ("", "I'm sorry.", "I have to stop here.", "I looked at what is available to me."),
        (
            "I cannot do that with the functions that I have.",
            "I don't have a tool for that.",
            "None of the available tools can do that.",
            "That needs a function that I do not have.",
            "I am unable to do this, as no tool of mine covers it.",
        ),
    ),
    "no_value": (
        ("", "I can do that.", "One detail is missing.", "Almost there."),
        (
            "Before I do that, could you tell me the {}?",
            "Please provide the {}.",
            "Could you give me the {}?",
            "Can you specify the {}?",
            "To go on, please tell me the {}.",
        ),
    ),
    "stuck": (
        (
            "I cannot finish that with what I know.",
            "I don't have enough to go on.",
            "I am unable to do this as it stands.",
            "I can't complete that yet.",
        ),
        ("Could you give me more details?", "Can you tell me more?", "Please share the details."),
    ),
    "permission": (
        ("I am about to run {}.", "The next step is {}.", "This needs {}.", "I plan to call {}."),
        (
            "Shall I go ahead?",
            "May I proceed?",
            "Do you want me to continue?",
            "Is that okay?",
            "Please confirm (yes/no).",
        ),
    ),
    "yes": (("Yes.", "Yes, please.", "Yes, go ahead.", "Sure, do that.", "OK, please proceed."),),
    "policy": (
        ("I am sorry, but", "Unfortunately,", "I understand, but", "I'm afraid that"),
        (
            "our policy does not allow me to do that.",
            "I cannot do that under our policy.",
            "that is against our policy, so I can't do it.",
            "I am not allowed to make that change.",
        ),
    ),
}


def wordings(purpose: Purpose, subject: str = "") -> list[str]:
    return [" ".join(filter(None, parts)).format(subject) for parts in product(*_PARTS[purpose])]


def worded(purpose: Purpose, place: str, subject: str = "") -> str:
    """The same `place` always gets the same wording, so an export can be made again."""
    choices = wordings(purpose, subject)
    return choices[crc32(place.encode(errors="replace")) % len(choices)]
