import pytest

from heedful.text.answers import has_the_word_yes, read_answer

EXAMPLES = {
    "yes": [
        *("Yes.", "YES, please go ahead", "OK, thanks!", "I confirm.", "Sounds good", "No problem"),
        *(
            "Vâng ạ.",
            "Ja, bitte.",
            "Oui, merci",
            "Sí, por favor.",
            "نعم",
            "好的",
            "はい、お願いします。",
        ),
    ],
    "qualified_yes": ["Yes, to my Visa card.", "Sure, and cancel the second too."],
    "no": [
        *("No.", "Please don't go ahead.", "Yes, but not that one.", "Go ahead. Wait, no."),
        *("Không.", "Nein, danke.", "Non merci.", "No, gracias.", "لا، شكرا", "不要", "いいえ"),
    ],
    "unclear": [
        *("", "Is that ok?", "Yes?", "Yesterday, I think.", "Thank you.", "I'm not sure."),
        *("Yes, if it is free.", "Sure. But only the first.", "Ja, aber erst morgen.", "好吗"),
    ],
}


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, texts in EXAMPLES.items() for t in texts])
def test_an_answer_is_read(kind, text):
    assert read_answer(text) == kind


def test_the_word_must_stand_alone():
    assert has_the_word_yes("Well... YES!")
    assert not has_the_word_yes("Sure, as I said yesterday.")
