"""Goals on a factor, or on an expression of the factors."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rsm

DESIGN = rsm.full_factorial({"a": (-1, 1), "b": (-1, 1), "c": (-1, 1)}, 3)


@pytest.fixture(scope="module")
def fit(fitted):
    return fitted(lambda a, b, c: 1 - a**2 - b**2, DESIGN, "a + b + a^2 + b^2", noise=0.01)


def test_the_least_cost_on_a_circle_is_along_its_gradient(fit):
    goals = rsm.Minimize("3*a + 4*b + c"), rsm.Within(fit, low=0.75)
    best = rsm.optimize(*goals, probability=None)
    assert_allclose(best.point, [-0.3, -0.4, -1], atol=1e-5)
    assert "idle_factors" not in {note.code for note in best.notes}
    assert_allclose(pickle.loads(pickle.dumps(best)).predictions["mean"], [-3.5, 0.75], atol=1e-5)
    assert 0.9 <= rsm.optimize(*goals).probability < 0.91


def test_a_limit_on_a_cost_keeps_no_margin_and_holds_as_printed(fit):
    best = rsm.optimize(rsm.Maximize(fit), rsm.Within("a + 2*b", low=1.0037))
    assert_allclose(best.point[:2], np.array([0.2, 0.4]) * 1.0037, atol=1e-5)
    assert best.probability is None
    a, b, _ = (float(each.split(" = ")[1]) for each in best.settings.split(", "))
    assert a + 2 * b >= 1.0037


def test_a_goal_on_a_factor_is_not_listed_twice(fit):
    front = rsm.pareto_front(rsm.Maximize(fit), rsm.Maximize("a"), points=5)
    assert list(front.table) == ["a", "b", "c", "y"]
    assert_allclose(front.values["y"], 1 - front.values["a"] ** 2, atol=1e-6)


def test_a_window_keeps_within_a_cost(fit):
    cost = rsm.Within(rsm.Cost("a + b", "cost"), high=0.2)
    window = rsm.operating_window(rsm.Within(fit, low=0.5), cost)
    assert window.box["high"][:2].sum() == pytest.approx(0.2, abs=1e-3)
    assert window.probability({"a": 0.2, "b": 0.2}) == 0
    assert "cost at most 0.2" in str(window)


def test_a_cost_may_depend_on_a_level(fitted):
    fit = fitted(lambda a, oil: a, rsm.full_factorial({"a": (-1, 1), "oil": ["x", "z"]}, 3), "a")
    best = rsm.optimize(rsm.Minimize("a + 5*(oil == x)"), rsm.Within(fit, low=0))
    assert best.point["oil"] == "z"


@pytest.mark.parametrize("text", ["a +", "d", "log(a)", "3", ""])
def test_bad_costs_are_refused(fit, text):
    with pytest.raises(rsm.RSMError):
        rsm.optimize(rsm.Maximize(fit), rsm.Minimize(text))


def test_a_dearer_optimum_is_not_nearly_as_good(fitted):
    fit = fitted(lambda a, b: a**2, noise=0.001)
    goals = rsm.Minimize("100 + x1 + 10 * x2^2"), rsm.Within(fit, low=0.81)
    best = rsm.optimize(*goals, probability=None)
    assert best.point["x1"] == pytest.approx(-1) and best.alternatives.empty
