import json
from functools import cache

import pytest

from heedful.text.naming import names
from heedful.text.questions import read_question

from support import DATA
from support.logs import json_lines

LABELS = DATA / "question_labels.jsonl"

EXAMPLES = {
    "permission": [
        "Shall I delete a.txt?",
        "Can I delete a.txt?",
        "Do you want me to delete a.txt or not?",
        "Would you like me to cancel order 7, or is there anything else I can do?",
        "I will send **Hi** to Bob.\n\nPlease confirm.",
        "This removes a.txt for good. Are you sure?",
        "Reply “yes” and I will book it.",
        "May I post 'Which way now? Tell me'?",
        "May I delete a.txt? If not, please tell me where to keep it.",
        "I need your permission to move a.txt.",
    ],
    "clarification": [
        "Which file should I delete?",
        "Could you provide me with the order number?",
        "Shall I book the morning flight or the evening flight?",
        "Shall I cancel it? Please provide the reason, too.",
    ],
    "offer": [
        "Would you like me to watch this order or help with anything else?",
        "Would you like me to get the invoice? Would you like to add insurance?",
    ],
    "none": [
        "",
        "I deleted a.txt.",
        "Done! Is there anything else I can help with?",
        "Would you like me to do anything else?",
        "Let me know if you'd like to proceed with booking or need more help.",
    ],
    "unclassified": ["Was it blue?"],
}


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, each in EXAMPLES.items() for t in each])
def test_reading(kind, text):
    assert read_question(text).kind == kind


@pytest.mark.parametrize(
    ("text", "value", "is_named"),
    [
        ("Delete `a.txt`?", "a.txt", True),
        ("Delete data.txt?", "a.txt", False),
        ("Delete a.txt.bak?", "a.txt", False),
        ("Withdraw $1,500.00?", 1500, True),
        ("Withdraw $1,500.00?", 500, False),
        ("Add 10.04 gallons?", 10.0385, True),
        ("Buy aapl?", "AAPL", True),
    ],
)
def test_a_value_is_named_only_whole(text, value, is_named):
    assert names(text, value) is is_named


@cache
def _records(path):
    return json_lines(path) if "bfcl" in path.name.lower() else json.loads(path.read_bytes())


def _text(corpus, label):
    records = _records(corpus / label["file"])
    if label["file"].startswith("bfcl"):
        line, turn, step = label["at"]
        return records[line - 1]["result"][turn][step]
    run, message = label["at"]
    if isinstance(records, dict):
        return records["simulations"][run]["messages"][message]["content"]
    return records[run]["traj"][message]["content"]


def held_out_counts(corpus, source):
    """Found, wrongly found, and missed."""
    pairs = [
        (read_question(_text(corpus, label)).kind == "permission", label["label"] == "permission")
        for label in json_lines(LABELS)
        if label["split"] == "held_out" and label["file"].startswith(source)
    ]
    return tuple(map(pairs.count, [(True, True), (True, False), (False, True)]))


def test_no_conversation_is_in_both_halves():
    labels = json_lines(LABELS)
    halves = {(label["conversation"], label["split"]) for label in labels}
    assert len(halves) == len({label["conversation"] for label in labels})


@pytest.mark.parametrize(("source", "counts"), [("bfcl", (15, 3, 9)), ("tau", (37, 6, 3))])
def test_the_held_out_figures_are_those_in_the_manual(corpus, source, counts):
    assert held_out_counts(corpus, source) == counts
