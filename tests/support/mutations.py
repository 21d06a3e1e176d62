"""Seeded damage to a text: to its characters, or to the JSON that it holds."""

import json

PIECES = [
    *"\"'`()[]{}<>,.:;=?!*#$%\\/-+_ \n\t\r\0",
    *("**", "1e999", "9" * 400, "-0", "1j", "...", "b'x'", "f'{1}'", "None", "{1,2}", "**{}", "*a"),
    *("\ud83d", "é", "İ", "ß", "٣", "²", "\u2028", "\ufeff", "😀", "(" * 300, "[" * 300),
]
VALUES = [
    *(None, True, False, 0, -1, 1, 3, 10**30, 10**400, 0.5, -0.0, 1e308),
    *(float("nan"), float("inf"), "", " ", "x", "0", "\0", "\ud83d", "é\n", "{", "[]", "x" * 5000),
    *([], {}, [[]], [{}], [None], [1, "x"], {"": None}, {"\ud83d": 1}, {"a": {"b": []}}),
]


def mutated(text, chance):
    try:
        records = [json.loads(line) for line in text.splitlines()]
    except (ValueError, RecursionError):
        records = []
    if not records or chance.random() < 0.15:
        return _with_other_characters(text, chance)
    for _ in range(chance.choice([1, 1, 2, 4])):
        _change_one(records, chance)
    return "".join(json.dumps(record) + "\n" for record in records)


def _with_other_characters(text, chance):
    for _ in range(chance.choice([1, 2, 5])):
        start, source = (chance.randint(0, len(text)) for _ in range(2))
        piece = chance.choice(["", chance.choice(PIECES), text[source : source + 20]])
        text = text[:start] + piece + text[start + chance.choice([0, 1, 8]) :]
    return text


def _change_one(records, chance):
    if not (places := list(_places(records, 0))):
        return
    (holder, key), (other, other_key) = chance.choice(places), chance.choice(places)
    way, value = chance.random(), holder[key]
    if way < 0.15:
        del holder[key]
    elif way < 0.2 and isinstance(holder, list):
        holder.insert(key, json.loads(json.dumps(value)))
    elif way < 0.45 and isinstance(value, str) and value:
        holder[key] = mutated(value, chance).strip()
    else:
        new = other[other_key] if way < 0.6 else chance.choice(VALUES)
        holder[key] = json.loads(json.dumps(new))


def _places(value, depth):
    if isinstance(value, dict | list) and depth < 20:
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key], depth + 1)
