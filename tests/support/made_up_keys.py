"""Made-up secrets. They are put together here, so that no scanner takes this file for a leak."""

import random
import string

_CHANCE = random.Random(7)


def made_up(length, letters=string.ascii_letters + string.digits):
    return "".join(_CHANCE.choices(letters, k=length))


OPENAI = "sk-proj-" + made_up(90)
GITHUB = "ghp_" + made_up(36)
AWS = "AKIA" + made_up(16, string.ascii_uppercase + "234567")
PASSWORD = "n7" + made_up(18)
ALL = (OPENAI, GITHUB, AWS, PASSWORD)


def leaks_in(text):
    """Twelve characters of a secret count."""
    parts = ((each, each[at : at + 12]) for each in ALL for at in range(4, len(each) - 11))
    return sorted({secret for secret, part in parts if part in text})
