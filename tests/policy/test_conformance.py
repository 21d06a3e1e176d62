"""Our evaluator gives what CEL's library gives."""

from unittest import mock

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings
from hypothesis import given, settings
from hypothesis import strategies as st

from support.expressions import DATA, ours

pytestmark = pytest.mark.integration

LIBRARY = cel.NewEnv(
    variables={"d": cel.Type.DYN},
    extensions=[ext_strings.ExtStrings(), ext_bindings.ExtBindings(), ext_optional.ExtOptional()],
)


def librarys(source):
    try:
        result = LIBRARY.compile(source).eval(data={"d": DATA})
    except RuntimeError:
        return "an error"
    return "an error" if str(result.type()) == "ERROR" else result.plain_value()


@pytest.mark.parametrize(
    "source",
    """d.n / 2; -d.n / 2; -d.n % 2; d.n / 0; d.f * 2.0; d.s + '!'; d.list + [4]; d.n == 7.0
    d.s < 1; d.yes < false; d.none == null; d.map == {'k': 1, 'z': [0]}
    d.absent; d.absent || true; false && d.absent; d.absent && true; d.n && true; d.n ? 1 : 2
    has(d.none); has(d.absent); has(d.s.k); 'k' in d.map; 2.0 in d.list; 'H' in d.s
    d.list[1]; d.list[3]; d.list[-1]; d.list[1.0]; d.map['k']; d.map['x']; d.s[0]
    size(d.s); size(d.n)
    d.mixed.exists(x, x.k == 1); d.mixed.all(x, x.k == 2); d.mixed.all(x, x.k == 1)
    d.list.exists_one(x, x > 2); d.list.map(x, x > 1, x * 2); d.mixed.filter(x, x > 0)
    d.list.map(x, d.list.filter(y, y < x).size()); d.list.map(x, d.list.map(x, x)[0] + x)
    d.list.map(d, d + 1); d.map.exists(k, k == 'z'); d.s.exists(c, true); d.list.map(x, [x])
    d.s.matches('^H.*é$'); matches(d.s, '('); d.s.lowerAscii().split(', ')[0]; d.s.substring(d.n)
    strings.quote(d.s); '%s %d'.format([d.s, d.n]); ['a', 'b'].join('-'); d.s.contains(1)
    int('12') + int(d.f); string(d.f); double('1e3'); bytes(d.s); b'a' + b'b'; 2u + 3u; dyn(d.n)
    type(d.n) == int; type(d.s) == string; type(d.list) == list; type(d.none) == null_type
    type(d.map) == map; type(d.f) in [int, double]; type(type(d.n)) == type; -9223372036854775808
    timestamp(d.when) - duration('36h') < timestamp('2026-01-01T00:00:00Z')
    timestamp(d.when).getFullYear()
    (timestamp(d.when) - timestamp('2026-01-01T00:00:00Z')).getHours()
    string(duration('-1.5s')); type(timestamp(d.when)) == google.protobuf.Timestamp
    d.?absent.orValue(1); d.?map.k.orValue(0); d.?absent.k.hasValue(); d.list[?7].orValue(-1)
    d.map[?'k'].value(); d.?absent.value(); d.?absent.or(d.?n).value(); d.?n.orValue(d.absent)
    optional.of(1) == optional.none(); has(d.?map.k); d.?map.z[0].orValue(9); d.?none.hasValue()
    cel.bind(x, d.n + 1, x * x); cel.bind(x, d.absent, true)
    cel.bind(d, d.n, cel.bind(d, d + 1, d))
    ''; 0; 0.0""".replace("\n", ";").split(";"),
)
def test_it_agrees_with_the_library(source):
    assert ours(source) == librarys(source)
    assert isinstance(ours(source), bool) == isinstance(librarys(source), bool)


LEAVES = [
    "d.n",
    "d.s",
    "d.yes",
    "d.none",
    "d.list",
    "d.mixed",
    "d.one",
    "d.absent",
    "dyn(2)",
    "dyn(0)",
]
FORMS = [
    f"({{}} {sign} {{}})"
    for sign in ["+", "-", "*", "/", "%", "<", ">=", "==", "!=", "&&", "||", "in"]
]
FORMS += ["{}[{}]", "({} ? {} : d.n)", "(!{} || {})", "(size({}) > {})", "{}.startsWith({})"]
FORMS += ["{}.exists(x, x == {})", "{}.all(x, x < {})", "{}.map(x, x + {})", "[{}, {}]"]


@settings(max_examples=1500, deadline=None, derandomize=True, database=None)
@given(
    st.recursive(
        st.sampled_from(LEAVES),
        lambda part: st.builds(
            lambda form, *parts: f"dyn({form.format(*parts)})", st.sampled_from(FORMS), part, part
        ),
        max_leaves=5,
    )
)
def test_it_agrees_with_the_library_on_made_up_expressions(source):
    """The only map has one key, since the library's maps have no fixed order."""
    with mock.patch("heedful.policy.rule_functions._may_be_taken_for", return_value=False):
        assert repr(ours(source)) == repr(librarys(source))
