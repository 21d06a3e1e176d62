import pytest

from heedful.text.sentences import clauses_in, sentences_in


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Delete notes.md. Keep v1.2!", ["Delete notes.md.", "Keep v1.2!"]),
        ('He said "stop." Why?', ['He said "stop."', "Why?"]),
        ("1. Build\n2. Test", ["Build", "Test"]),
        ("好的。删除吗", ["好的。", "删除吗"]),
        (" \n", []),
    ],
)
def test_sentences(text, sentences):
    assert sentences_in(text) == sentences


def test_a_comma_in_a_number_ends_no_clause():
    assert clauses_in("Pay 1,200.50, then stop") == ["Pay 1,200.50", " then stop"]
