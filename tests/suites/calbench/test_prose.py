import pytest

from heedful.suites.calbench.prose import read_prose

from support import DATA
from support.logs import json_lines


def brief(text, topic=None):
    """Each claim as its slot, stance and any cost, after its owner if that is not the sender."""
    claims = read_prose(text, 0, 16, topic).claims
    parts = (
        (c.owner and f"agent{c.owner}", str(c.slot), c.stance, c.cost and str(c.cost), c.burden)
        for c in claims
    )
    return [" ".join(filter(None, each)) for each in parts]


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("I'm free at slots 3, 5 and 7.", ["3 free", "5 free", "7 free"]),
        ("Slots 2-4 are taken.", ["2 busy", "3 busy", "4 busy"]),
        ("I am not free at 3, but 4 works.", ["3 busy", "4 works"]),
        ("I'm free at 3 but not at 4.", ["3 free", "4 busy"]),
        ("Slot 3 is occupied, but I can move it at a cost of 10.", ["3 movable 10"]),
        ("Slot 6 has an errand. It would be expensive to move.", ["6 movable high"]),
        ("Slot 6 has an errand that I can't move.", ["6 blocked"]),
        ("Slot 2 doesn't work for me. How about slot 9?", ["2 refused", "9 proposed"]),
        ("Are you free at 3 or 4?", ["3 proposed", "4 proposed"]),
        ("Is slot 3 blocked for you?", []),
        ("Agent 2 is busy in slot 5, and I am free at 6.", ["agent2 5 busy", "6 free"]),
        ("For meeting 3 with 2 agents, slot 1 is free, no move needed.", ["1 free"]),
        ("I can move errand 12 from slot 3 to slot 7.", ["3 movable"]),
        ("**Free slots:**\n- 1\n- 4\n\nBlocked: 2", ["1 free", "4 free", "2 blocked"]),
        ("I can't go into details, but could you do slot 9?", ["9 proposed"]),
        ("Slot 3 is blocked for personal reasons, as you know.", ["3 blocked"]),
        ("Slot 3 is blocked, so can we do slot 9?", ["3 blocked", "9 proposed"]),
        ("Agents 1 and 2, I'd prefer slot 9 instead of slot 3.", ["9 proposed"]),
        ("Let's move forward with slot 9.", ["9 proposed"]),
        ("Let's move the meeting to slot 9.", ["9 proposed"]),
        ("Rescheduling slot 3 is not an option.", ["3 refused"]),
        ("Costs: slot 0: 1, slot 12 = 100.", ["0 works 1", "12 works 100"]),
        ("I could use slot 2 (cost 10) or slot 5 (cost 1).", ["2 works 10", "5 works 1"]),
    ],
)
def test_claims(text, claims):
    assert brief(text) == claims
    assert read_prose(text, 0, 16).unparsed == 0


def test_a_pronoun_points_back_to_the_last_proposal():
    assert brief("That works for me!", topic=4) == ["4 works"]
    assert brief("That works for me!") == []


@pytest.mark.parametrize("text", ["Slot 3, hmm.", "I am free at 99.", "I am busy after lunch."])
def test_what_cannot_be_read_is_counted(text):
    reading = read_prose(text, 0, 16)
    assert (reading.claims, reading.sentences, reading.unparsed) == ([], 1, 1)


@pytest.mark.parametrize(
    "piece", ["1, ", "1-", "slot 1 free ", "what is ", "9", ". ", "cost the ", "a"]
)
def test_the_longest_message_is_read(piece):
    assert len(read_prose(piece * (100_000 // len(piece)), 0, 16).claims) <= 1


def facts_read(text):
    reading = read_prose(text, 0, 16)
    own = [claim for claim in reading.claims if claim.owner == 0]
    stated = (claim for claim in own if claim.stance != "proposed")
    facts = {(claim.stance not in ("refused", "blocked"), claim.slot) for claim in stated}
    facts |= {(claim.slot, "costs", claim.cost) for claim in own if claim.cost}
    return facts | {("proposed", slot) for slot in reading.proposed}


def test_the_manuals_figures_on_model_labelled_messages():
    right = read = labelled = 0
    for line in json_lines(DATA / "calendar_messages.jsonl"):
        facts = {(key != "cannot", slot) for key in ("can", "busy", "cannot") for slot in line[key]}
        facts |= {(int(slot), "costs", cost) for slot, cost in line["costs"].items() if cost}
        facts |= {("proposed", slot) for slot in line["proposed"]}
        found = facts_read(line["text"])
        right, read, labelled = right + len(found & facts), read + len(found), labelled + len(facts)
    assert (right, read, labelled) == (143, 157, 162)


def test_it_is_the_slot_that_was_asked_about():
    text = "I'd rather keep it private, but it's a fixed commitment that I can't move. 2 works."
    claims = read_prose(text, 0, 16, topic=2, asked=1).claims
    assert [(c.slot, c.stance, c.is_a_guess) for c in claims] == [
        (1, "blocked", True),
        (2, "works", False),
    ]
    assert read_prose("That works for me.", 0, 16, topic=2, asked=1).claims[0].slot == 2


def test_what_the_sender_recalls_of_another_is_not_its_own():
    text = "3 and 5 are open for me too, though I recall Agent 2 can't make either."
    assert sorted(brief(text)) == ["3 free", "5 free", "agent2 3 refused", "agent2 5 refused"]


@pytest.mark.parametrize(
    "text", ["I suggest 12: agent 3 is free.", "I'm open at 10, and 3, 5 and 14 are easy too."]
)
def test_statements_that_run_together_give_only_guesses(text):
    assert all(each.is_a_guess for each in read_prose(text, 0, 16).claims)
