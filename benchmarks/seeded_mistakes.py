"""How many one-word mistakes `heedful policy check` finds.

    python -m benchmarks.seeded_mistakes SEED POLICY LOG [POLICY LOG]...

A word is drawn from the rules' tools, lookups and conditions: a name of any kind, or a text of one
word. It gets a slip of the keys, another case or number, or another word's place. Words inside
a pattern or a phrase are left alone.
"""

import random
import re
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from heedful.api.logs import Logs
from heedful.authoring.check import check
from heedful.authoring.drafts import PolicyDraft
from heedful.authoring.known_tools import KnownTools

MISTAKES = 200
_WORD = re.compile(r"""//.*|(['"]?)([A-Za-z_]\w+)\1|r?'[^']*'|r?"[^"]*\"""")
_OTHERS = "value kind state total owner level code entry label count category pending"


def mistaken(word, chance):
    at, letter = chance.randrange(len(word) - 1), chance.choice("aeinorst")
    forms = [
        word[:at] + word[at + 1 :],
        word[:at] + word[at] + word[at:],
        word[:at] + word[at + 1] + word[at] + word[at + 2 :],
        word[:at] + letter + word[at + 1 :],
        word.removesuffix("s") if word.endswith("s") else f"{word}s",
        word[0].swapcase() + word[1:],
        chance.choice(_OTHERS.split()),
    ]
    return chance.choice([each for each in forms if each != word])


def _texts_of(rule):
    """Each as its owner and key."""
    yield from ((rule["tools"], n) for n in range(len(rule.get("tools", ()))))
    for lookup in rule.get("lookup", {}).values():
        yield lookup, "tool"
        yield from ((lookup["args"], name) for name in lookup.get("args", ()))
    if "when" in rule:
        yield rule, "when"


def seeded(text, chance):
    """A draft with one mistake, and the mistake in its surroundings."""
    draft = PolicyDraft(**tomllib.loads(text))
    places = [
        (owner, key, found)
        for rule in draft.rule
        for owner, key in _texts_of(rule)
        for found in _WORD.finditer(owner[key])
        if found[2]
    ]
    owner, key, found = chance.choice(places)
    before, after, word = owner[key][: found.start(2)], owner[key][found.end(2) :], found[2]
    owner[key] = before + (wrong := mistaken(word, chance)) + after
    return draft, " ".join(f"{before[-40:]}[{word} → {wrong}]{after[:20]}".split())


def measured(pairs, seed, folder):
    """Yields for each mistake what found it: the logs, a test, or nothing."""
    chance, path, known = random.Random(seed), folder / "policy.toml", []
    for policy, log in pairs:
        episodes, tools = list(Logs([str(log)], print)), KnownTools()
        assert not check(str(policy), episodes, tools).faults, f"{policy} has a fault already"
        known.append((Path(policy).read_text(encoding="utf-8"), episodes, tools))
    for number in range(MISTAKES):
        text, episodes, tools = known[number % len(known)]
        draft, shown = seeded(text, chance)
        path.write_text(draft.text(), encoding="utf-8")
        faults = check(str(path), (), tools).faults
        if all(each.subject.startswith("test") for each in faults):
            faults = check(str(path), episodes).faults
        is_by_a_test = all(each.subject.startswith("test") for each in faults)
        yield ("nothing" if not faults else "a test" if is_by_a_test else "the logs"), shown


if __name__ == "__main__":
    seed, *files = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        found = list(measured(zip(files[::2], files[1::2], strict=True), int(seed), Path(scratch)))
    for finder, shown in found:
        if finder != "the logs":
            print(f"{finder}: {shown}")
    print("Found by", dict(Counter(finder for finder, _ in found)))
