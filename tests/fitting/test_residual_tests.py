import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from rsm.fitting.diagnostics import residual_tests
from rsm.fitting.least_squares.qr import solve


@pytest.mark.parametrize(("above", "below"), [(1, 1), (1, 2), (5, 3), (40, 1), (300, 400)])
@pytest.mark.parametrize("ratio", [1e-3, 0.5, 1, 4])
def test_the_chance_of_a_negative_sum_agrees_with_the_f_distribution(above, below, ratio):
    weights = np.repeat([1 / above, -ratio / below], [above, below])
    want = special.fdtr(above, below, ratio)
    assert_allclose(residual_tests.chance_negative(weights), want, rtol=1e-8, atol=1e-300)


def line(n):
    rng = np.random.default_rng(1)
    return np.column_stack([np.ones(n), rng.normal(size=(n, 3)).cumsum(axis=0), rng.normal(size=n)])


def test_the_large_sample_durbin_watson_meets_the_exact_one(monkeypatch):
    solution, order = solve(line(300)), np.arange(300)
    exact = residual_tests.durbin_watson(solution, order)
    monkeypatch.setattr(residual_tests, "MAX_EXACT_RUNS", 0)
    assert_allclose(residual_tests.durbin_watson(solution, order), exact, rtol=1e-3)


def test_durbin_watson_is_the_same_in_pieces(monkeypatch):
    solution, order = solve(line(1000)), np.random.default_rng(2).permutation(1000)
    whole = residual_tests.durbin_watson(solution, order)
    monkeypatch.setattr("rsm.core.arrays._CHUNK_CELLS", 1)
    assert_allclose(residual_tests.durbin_watson(solution, order), whole, rtol=1e-10)


def test_serial_tests_follow_the_order_and_not_the_rows():
    columns, order = line(30), np.random.default_rng(1).permutation(30)
    plain, shuffled = (solve(columns), np.arange(30)), (solve(columns[order]), order)
    assert_allclose(residual_tests.durbin_watson(*shuffled), residual_tests.durbin_watson(*plain))
    tests = [residual_tests.breusch_godfrey(*each, 3).statistic for each in (plain, shuffled)]
    assert_allclose(*tests)
