import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rsm.core.errors import LimitError, RSMError
from rsm.core.expressions.expression import Expression
from rsm.core.expressions.steps import FUNCTIONS

read = Expression.read


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a - b - 1", -2),
        ("-a^2", -4),
        ("a^b^2", 512),
        ("a**-1 * b", 1.5),
        ("12 / a / b", 2),
        ("1 < a < b <= 3", 1),
        ("1 < b < a", 0),
        ("not a > 1 or b > 1 and a > 5", 0),
        ("if a > 5 then b > 5", 1),
        ("count(a > 0, b > 5, a + b == 5)", 2),
        ("10 * (a < b) + max(a, b, 1) - min(a, b)", 11),
        ("where(a > b, log(-1 * a), LN(exp(b)))", 3),
        ("cos(pi * a) + pow(a, b)", 9),
    ],
)
def test_precedence_is_the_usual_one(text, value):
    assert read(text)({"a": 2, "b": 3}) == pytest.approx(value)


def test_names_with_spaces_levels_and_broadcasting():
    cost = read(
        "Oven temp * (1 + 2 * (my solvent == ethyl acetate)) + count",
        ["Oven temp", "count"],
        levels={"my solvent": ["water", "ethyl acetate"]},
    )
    values = {"Oven temp": [[1], [10]], "my solvent": ["water", "ethyl acetate"], "count": 1}
    assert cost(values).tolist() == [[2, 4], [11, 31]]
    assert pickle.loads(pickle.dumps(cost))(values).tolist() == [[2, 4], [11, 31]]
    assert json.loads(json.dumps(cost.steps))[0] == ["name", "Oven temp"]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("a + * b", 4, "expected a number"),
        ("a + epx(b)", 4, "Did you mean 'exp'"),
        ("2 a", 2, "expected an operator"),
        ("a (1 + b)", 0, "To multiply"),
        ("a + tmep", 4, "Did you mean 'temp'"),
        ("exp(a, b)", 0, "takes 1 argument"),
        ("a and b > 1", 2, "expected a comparison"),
        ("a + 9^9^9", 4, "too large"),
        ("a / (1 - 1)", 4, "divides by zero"),
        ("oil == C", 7, "not a level"),
        ("a * oil", 4, "categorical"),
        ("__import__('os')", 0, "Unknown function"),
    ],
)
def test_a_typo_is_pointed_at(text, place, cause):
    with pytest.raises(RSMError, match=cause) as caught:
        read(text, ["a", "b", "temp"], levels={"oil": "AB"}, closed=True)
    assert str(caught.value).splitlines()[-1].index("^") - 2 == place


def test_depth_is_limited_and_length_needs_no_recursion():
    assert read("abs(" * 50 + "a" + ")" * 50)({"a": -1}) == 1
    with pytest.raises(LimitError, match="nested"):
        read("(" * 51 + "a" + ")" * 51)
    value, slopes = read("+".join(["a"] * 3000)).with_derivatives({"a": 2}, ["a"])
    assert (value, slopes[0]) == (6000, 3000)
    assert read("-" * 3000 + "a" + "^a" * 2000)({"a": 1}) == 1


def test_any_text_is_read_or_refused():
    words = [
        *"ab()()+-*/^<>=,.'`1 0",
        "exp(",
        "count(",
        "min(",
        "where(",
        "oil",
        "==",
        "A",
        "1e400",
    ]
    words += [" and ", " or ", "not ", "if ", " then ", "a", "b", "a > b"]
    rng, accepted = np.random.default_rng(0), 0
    for _ in range(6000):
        text = "".join(rng.choice(words, rng.integers(1, 8)))
        try:
            found = read(text, "ab", levels={"oil": "AB"}, closed=True)
        except RSMError:
            continue
        accepted += 1
        value, slopes = found.with_derivatives({"a": 0.0, "b": -2.0, "oil": "A"}, ["a", "b"])
        assert value.shape == () and slopes.shape == (2,)
    assert accepted > 100


def random_text(rng, depth):
    if depth == 0:
        return rng.choice(["a", "b", "x", "a", "b", "0.7", "2", "3"])
    left, right = (random_text(rng, rng.integers(depth)) for _ in range(2))
    if rng.random() < 0.4:
        return f"{rng.choice([*FUNCTIONS, '-'])}({left})"
    forms = [f"({{}}) {symbol} ({{}})" for symbol in "+-*/"] + ["abs({})^({})", "({})^3 + ({})^-2"]
    forms += ["min({}, {})", "max({}, {})", "where(x > 0.5, {}, {})"]
    return rng.choice(forms).format(left, right)


def test_derivatives_are_the_limits_of_differences():
    rng, checked = np.random.default_rng(1), 0
    for _ in range(500):
        try:
            found = read(random_text(rng, 5))
        except RSMError:
            continue
        at = dict(zip("abx", rng.uniform(0.1, 0.9, (3, 6)), strict=True))
        value, slopes = found.with_derivatives(at, ["a", "b"])
        for j, name in enumerate("ab"):
            with np.errstate(all="ignore"):
                coarse, fine = (
                    (found(at | {name: at[name] + h}) - found(at | {name: at[name] - h})) / (2 * h)
                    for h in (1e-4, 1e-5)
                )
                smooth = (np.abs(coarse - fine) < 1e-6) & (np.abs(value) < 1e3)
            checked += smooth.sum()
            assert_allclose(slopes[..., j][smooth], fine[smooth], atol=1e-6, err_msg=found.text)
    assert checked > 3000


@pytest.mark.parametrize(
    "text", ["t * x^h / (k^h + x^h)", "t / (1 + (k / x)^h)", "t / (1 + exp(h * (log(k) - log(x))))"]
)
def test_a_dose_of_zero_has_derivatives(text):
    curve = read(text).bind(["t", "k", "h"], {"x": [0, 2]})
    for _ in range(2):
        value, slopes = curve.with_derivatives([8, 2, 0.5])
        assert_allclose(value, [0, 4])
        assert_allclose(slopes, [[0, 0, 0], [0.5, -0.5, 0]], atol=1e-15)


def test_long_columns():
    x, decay = np.linspace(0, 1, 20_001), read("a * exp(-k * x)")
    value, slopes = decay.bind(["a", "k"], {"x": x}).with_derivatives([2, 3])
    assert_allclose(slopes, np.column_stack([value / 2, -x * 2 * np.exp(-3 * x)]))


def test_names_that_enter_linearly():
    names = ["a", "b", "c", "k"]
    assert read("a + b * exp(-k * x) - x / c").linear(names) == ("a", "b")
    assert read("a * (x + b) / (c + k * x)").linear(names) == ("a",)
    assert read("a + (b - a) / (1 + (x / c)^k)").linear(names) == ("a", "b")


def test_nist_models_give_the_certified_sums_of_squares(reference):
    cases = json.loads((reference / "nonlinear" / "nist.json").read_text())
    assert len(cases) == 26
    for case in cases:
        y = np.log(case["data"]["y"]) if case["transform"] else np.array(case["data"]["y"])
        residuals = y - read(case["formula"])(case["data"] | case["coef"])
        assert residuals @ residuals == pytest.approx(case["sum_sq"], rel=1e-6, abs=1e-19)
