"""An expression in a decorator has the value that Python gives it, unless it is too large to build."""

import random
import tracemalloc

import pytest

from barca_core.analysis import evaluation
from barca_core.analysis.evaluation import OverBudget, evaluate


def outcome(run, source):
    try:
        return repr(run(source))
    except Exception as error:
        return type(error), str(error)


def plainly(source):
    exec(source, names := {})
    return names["__keys__"]


@pytest.mark.parametrize(
    "source",
    [
        "list = [3, 1]\nset = 2\n__keys__ = [x * set for x in list], {x for x in list}, {x: set for x in list}",
        "pairs = zip('ab', range(2))\n__keys__ = [f'{a!r:>{n + 4}}{b:03}' for a, n in pairs for b in (1, 2)]",
        "__keys__ = any(1 / x for x in (1, 0)), [*map(str, range(3))], [(a, b) for a, *b in ('xyz',)]",
        "__keys__ = sorted({'b': 1, 'a': 2}.items(), key=lambda pair: -pair[1]), dict(zip('ab', 'cd'), e=1)",
        "__keys__ = pow(2, 10**30, 7), pow(base=2, exp=3), 1**10**30, (-1)**10**30, 0 << 10**30, 2**-(10**2)",
        "__keys__ = ['%s-123456789012' % 1, 'id:123456789012:{}'.format(10**12), '100%%123456789012' % ()]",
        "__keys__ = [a for a in range(4000) for b in range(a, a + 1)][-1], [] * 10**12, ['a'] * -(10**12)",
        "__keys__ = '-'.join(str(n).zfill(3) for n in range(3000))[-9:], bytes(3), bytes(n for n in (1, 2))",
        "a = 1\n__keys__ = " + " + ".join(["a"] * 2500),
    ],
    ids=lambda source: source[:40],
)
def test_the_value_is_pythons(source):
    assert repr(evaluate(source)) == repr(plainly(source))


def test_random_expressions_have_pythons_value_or_error():
    forms = [
        *("({} * {})", "({} + {})", "({} % {})", "[*{}, {}]", "[{} for x in {}]", "[x for x in {} for y in {}]"),
        *("sorted({})", "list(zip({}, {}))", "dict({})", "{{x: {} for x in {}}}", "'-'.join({})", "format({}, {})"),
        *("tuple(x for x in {} if {})", "str({}).center({})", "len({})"),
    ]

    def expression(depth):
        if not depth or chance.random() < 0.2:
            return chance.choice(["2", "3", "'ab'", "'%s'", "'>4'", "[1, 2]", "range(3)", "[('k', 1)]"])
        return chance.choice(forms).format(expression(depth - 1), expression(depth - 1))

    chance = random.Random(1)
    sources = [f"x = 1\n__keys__ = {expression(2)}" for _ in range(600)]
    expected = [outcome(plainly, source) for source in sources]
    assert sum(isinstance(each, str) for each in expected) > 150
    for source, plain in zip(sources, expected, strict=True):
        found = outcome(evaluate, source)
        assert found == plain if isinstance(plain, str) else found[0] is plain[0], source


@pytest.mark.parametrize(
    "expression",
    [
        *("['a'] * 10**9", "10**9 * ('a',)", "['a' * 10**10]", "[10**10**10]", "[pow(10, 10**10)]", "[1 << 10**11]"),
        *("list(range(10**9))", "[*range(10**30)]", "sum(range(10**12))", "bytes(10**10)", "'1'.zfill(10**10)"),
        *("f'{1:{10**10}}'", "'%9999999999d' % 1", "'{:>9999999999}'.format(1)", "format(1, '9999999999')"),
        "[f'{a}-{b}' for a in range(10**5) for b in range(10**5)]",
        "list((a, b, c) for a in range(999) for b in range(999) for c in range(999))",
    ],
)
def test_what_is_too_large_is_not_built(expression):
    evaluate("__keys__ = [] * 2")
    tracemalloc.start()
    try:
        with pytest.raises(OverBudget, match="10,000,000"):
            evaluate(f"__keys__ = {expression}")
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("[a for a in range(9999) for b in range(a)]", "10,000 items"),
        ("{(a, b) for a in range(9999) for b in range(9999)}", "10,000 items"),
        ("[*(a for a in range(9999) for b in range(9999) if b)]", "10,000 items"),
        ("[[0] * 9999 for _ in range(9999)]", "GB"),
        ("[list(range(9999)) for _ in range(9999)]", "GB"),
    ],
)
def test_what_has_no_size_in_advance_is_stopped_at_the_limit(monkeypatch, expression, said):
    monkeypatch.setattr(evaluation, "MAX_LENGTH", 10_000)
    monkeypatch.setattr(evaluation, "MAX_BYTES", 5_000_000)
    with pytest.raises(OverBudget, match=said):
        evaluate(f"__keys__ = {expression}")
