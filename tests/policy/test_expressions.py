"""Where our expressions go beyond CEL, and what is refused when they are loaded."""

import pytest

from heedful.policy.expressions import Expression

from support.expressions import ours


@pytest.mark.parametrize(
    "source", ["d.yes == 1", "[d.yes] == [1]", "true in d.list", "d.s != false", "d.n == '7'"]
)
def test_values_that_a_tool_may_take_for_equal_are_not_called_unequal(source):
    assert ours(source) == "an error"


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("d.f + 5", 7.5),
        ("size(d.list) * 1.5 > 4", True),
        ("10 + 9.99 <= 19.99", True),
        ("sum([0.1, 0.2]) == 0.3", True),
        ("sum(d.list.filter(x, x > 9))", 0),
        ("sum(d.mixed)", "an error"),
        ("normpath('x/.././/a')", "a"),
        ("normpath('//etc/')", "/etc"),
        ("basename('/a/.env/')", ".env"),
        ("inside('/srv/x/../../etc/passwd', '/etc')", True),
        ("inside('/etcetera', '/etc')", False),
        ("inside('/etc', '/')", True),
        ("inside('a/../../b', '.')", "an error"),
        ("inside('./a/b', 'a/')", True),
        ("inside('../etc', '/etc')", "an error"),
        ("inside('~/a', '.')", "an error"),
        ("glob('/a/b/c.pem', '**/*.pem')", True),
        ("glob('./c.pem', '**/*.pem')", True),
        ("glob('/a/b/c', '/a/*')", False),
        ("glob('/a/x/../b/c', '/a/b/**')", True),
    ],
)
def test_what_a_policy_has_beyond_the_library(source, wanted):
    assert ours(source) == wanted


def test_loops_go_on_past_the_librarys_budget():
    assert ours("d.filter(x, x % 2 == 0).size()", list(range(30_000))) == 15_000
    assert ours("d.exists(x, d.exists(y, x + y < 0))", list(range(300))) is False


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("d.n >", "Syntax error"),
        (r"'\d'", "is no escape"),
        ("e.n", "undeclared reference to 'e"),
        ("sizes(d)", "undeclared reference to 'sizes'"),
        ("has(d)", "takes a field"),
        ("d.all(1, true)", "variable's name"),
        ("1 && true", "a bool is needed"),
    ],
)
def test_a_mistake_is_named_when_the_expression_is_loaded(source, cause):
    with pytest.raises(ValueError, match=cause):
        Expression(source, ["d"])
