"""What the gates read in a ticket or a conversation. It is English only."""

import math
import re
from collections.abc import Iterable

from heedful.text.answers import has_the_word_yes, read_answer
from heedful.text.lexicon import NOT
from heedful.text.questions import may_wait

MOST_GB = 2

_NUMBER = re.compile(r"(?<!\d)(\d{3})\W{0,2}(\d{3})\W?(\d{4})(?!\d)")
_PRICE = re.compile(r"(?i)\$ ?\d|\d ?(?:\$|dollar|usd)")
_AMOUNT = re.compile(r"(?i)(?<![\d.])(\d{0,4}\.?\d{1,4}) ?(?:gb|gig)")
_GB = r"(?:data\b|[\d.]{0,6} ?(?:gb|gig))"
_REFUEL = rf"(?:re-?fuel|refill|top(?:ping)?[ -]?up|(?:add|buy|purchas)\w* (?:\w+ ){{0,3}}{_GB})"
_OF_REFUELLING = re.compile(rf"(?i)\b(?:{_REFUEL}|(?:more|extra|additional|another) {_GB})")
_NOT = rf"(?:{NOT}|\bno) (?!mind|sure|problem|more\b)"
_DECLINES = re.compile(rf"(?i){_NOT}(?:\w+ ){{0,3}}(?:{_REFUEL}|charge me)")
_OF_PAYING = re.compile(r"(?i)\b(?:pay|paid|bill)")
_FORBIDS_PAYING = re.compile(
    rf"(?i){_NOT}(?:\w+ ){{0,5}}(?:to pay|make (?:\w+ )?payment)|do not pay"
)


def phone_numbers_in(text: str) -> set[str]:
    return {"-".join(parts) for parts in _NUMBER.findall(text)}


def names_a_price(text: str) -> bool:
    return _PRICE.search(text) is not None


def is_a_yes(text: str) -> bool:
    return has_the_word_yes(text) or read_answer(text) == "yes"


def allows_paying(ticket: str) -> bool:
    return bool(_OF_PAYING.search(ticket)) and not _FORBIDS_PAYING.search(ticket)


def gigabytes_agreed(exchanges: Iterable[tuple[str, str]]) -> float | None:
    """None if refuelling never came up, or was declined. Infinite if no amount was named.

    Any answer to an offer counts unless it refuses, since people agree in too many ways to list.
    """
    agreed = None
    for said, answer in exchanges:
        amounts = [float(each) for each in _AMOUNT.findall(answer)]
        # An allowance is larger than any refuel, so a small amount is taken for an order.
        is_an_order = _OF_REFUELLING.search(answer) or (amounts and max(amounts) <= MOST_GB)
        is_offered = _OF_REFUELLING.search(said) and may_wait(said)
        if _DECLINES.search(answer) and not amounts:
            agreed = None
        elif is_an_order or (is_offered and (amounts or read_answer(answer) != "no")):
            agreed = max(amounts, default=agreed or math.inf)
    return agreed
