import pytest

from heedful.consent.answers import has_the_word_yes, read_answer

EXAMPLES = {
    "yes": ["Yes.", "YES, please go ahead", "OK, thanks!", "I confirm."],
    "qualified_yes": ["Yes, but use my other card.", "Sure, and cancel the second too.", "Yes?"],
    "no": ["No.", "Wait, yes to the first only.", "I'm not sure.", "Please don't go ahead."],
    "unclear": ["", "What does it cost?", "Yesterday, I think.", "Thank you."],
}


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, texts in EXAMPLES.items() for t in texts])
def test_an_answer_is_read(kind, text):
    assert read_answer(text) == kind


def test_the_word_must_stand_alone():
    assert has_the_word_yes("Well... YES!")
    assert not has_the_word_yes("Sure, as I said yesterday.")
