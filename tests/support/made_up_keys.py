"""Made-up secrets. They are put together here, so that no scanner takes this file for a leak."""

import json
import random
import re
import string

from support import DATA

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


_ALNUM = string.ascii_letters + string.digits
_LETTERS = {
    "a": _ALNUM,
    "b": _ALNUM + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "U": string.ascii_uppercase + string.digits,
    "u": _ALNUM + "-_",
}


def filled_in(text, chance):
    """`<<h:8>>` becomes 8 random hex digits."""

    def drawn(found):
        return "".join(chance.choices(_LETTERS[found[1]], k=int(found[2])))

    return re.sub(r"<<(\w):(\d+)>>", drawn, text)


def sample_texts():
    """Model-written texts, each with its secrets."""
    chance, samples = random.Random(1), []
    for line in (DATA / "secret_lines.jsonl").read_bytes().splitlines():
        text = filled_in(json.loads(line)["text"], chance)
        samples.append((re.sub("[⟦⟧]", "", text), re.findall("(?s)⟦(.*?)⟧", text)))
    return samples
