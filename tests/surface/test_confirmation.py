import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rsm

DESIGN = rsm.replicate(rsm.full_factorial(1, 3), 3)  # four blocks of x = -1, 0, 1


def blocked(shifts, rng, **options):
    y = DESIGN.coded[:, 0] + np.repeat(shifts, 3) + 0.2 * rng.normal(size=12)
    return rsm.fit(DESIGN, y, "linear", **options)


def ends(confirmation):
    return confirmation.table[["lower", "upper"]].to_numpy()[0]


def test_without_blocks_it_is_the_textbook_interval_and_says_what_it_lacks():
    fit = blocked([0] * 4, np.random.default_rng(0), blocks=False)
    found = rsm.confirm(fit, at={"x1": 1}, n=5, level=0.9)
    half = stats.t.ppf(0.95, 10) * fit.sigma * (1 / 5 + 1 / 12 + 1 / 8) ** 0.5
    assert_allclose(
        ends(found), fit.surface.polynomial.coefficients.sum() + np.array([-half, half])
    )
    assert "cannot allow for a shift between days" in repr(found)
    with pytest.raises(rsm.RSMError, match="no verdict"):
        _ = found.confirmed


def test_a_new_day_s_interval_includes_the_variation_between_days():
    rng, hits = np.random.default_rng(0), np.zeros(2)
    for _ in range(100):
        new = 1 + rng.normal() + 0.2 * rng.normal(size=4)
        row = rsm.confirm(blocked(rng.normal(size=4), rng), new, at={"x1": 1}).table.iloc[0]
        hits += [row["confirmed"], row["unshifted_lower"] < new.mean() < row["unshifted_upper"]]
    assert hits[0] >= 88 and hits[1] < 40


def test_a_known_block_or_control_runs_take_the_shift_out():
    fit = blocked([0, 0, 0, 8], np.random.default_rng(0))
    slope, t = (
        fit.surface.polynomial.coefficients[1],
        stats.t.ppf(0.975, 7) * fit.sigma * np.array([-1, 1]),
    )
    same = rsm.confirm(fit, at={"x1": 1}, n=2, block=4)
    assert_allclose(
        ends(same), fit.observed[9:].mean() + slope + t * (1 / 2 + 1 / 3 + 1 / 8) ** 0.5
    )
    beside = rsm.confirm(fit, [6, 6.1], at={"x1": 1}, control=[4.9, 5, 5.1])
    assert_allclose(ends(beside), 5 + slope + t * (1 / 2 + 1 / 3 + 1 / 8) ** 0.5)
    assert beside.confirmed
    assert "only if the block shifted" in repr(rsm.confirm(fit, [6, 6.1], at={"x1": 1}))


def test_each_response_of_an_optimum_gets_a_verdict(fitted):
    u, v = fitted(lambda a, b: a + b, name="u"), fitted(lambda a, b: a - b, name="v")
    best = rsm.optimize(rsm.Maximize(u), rsm.Within(v, -1, 1))
    found = rsm.confirm(best, {"u": [2, 2.1], "v": [3]})
    assert found.table["confirmed"].to_dict() == {"u": True, "v": False}
    assert not found.confirmed and "Not confirmed: the mean v of 1 new run is 3" in repr(found)
    for results, message in [
        ([1, 2], "by response"),
        ({"w": [1]}, "Unknown"),
        ({"u": []}, "empty"),
    ]:
        with pytest.raises(rsm.RSMError, match=message):
            rsm.confirm(best, results)


def test_settings_far_from_the_runs_are_called_extrapolation(fitted):
    with pytest.warns(rsm.ExtrapolationWarning):
        rsm.confirm(fitted(lambda a, b: a), at={"x1": 85, "x2": 175})


def test_a_table_of_results_is_judged_at_the_settings_that_it_records(fitted):
    best = rsm.optimize(rsm.Maximize(fitted(lambda a, b: a + b)))
    runs = pd.DataFrame({"x1": [0.5, 0.5], "y": [1.45, 1.55]})
    found = rsm.confirm(best, runs)
    assert found.confirmed and found.table["predicted"].item() == pytest.approx(1.5)
    assert rsm.confirm(best.goals[0].fit, runs.assign(x2=1)).confirmed
    with pytest.raises(rsm.RSMError, match="those in the results differ"):
        rsm.confirm(best, runs.assign(x2=[0, 1]))


@pytest.mark.parametrize("with_control", [False, True])
def test_runs_at_their_own_covariates_have_the_interval_of_that_contrast(with_control):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"x": [-1, 0, 1] * 4, "h": rng.uniform(-1, 1, 12)})
    runs["y"] = runs["x"] + 3 * runs["h"] + 0.2 * rng.normal(size=12)
    factors = [rsm.Continuous("x", -1, 1), rsm.Continuous("h", -1, 1, role="covariate")]
    fit = rsm.fit(runs, "y", "x + h", factors=factors)
    new = pd.DataFrame({"x": 1, "h": [0.9, 0.5, -1], "y": [3.6, 2.6, np.nan]})
    control = pd.DataFrame({"h": [-0.8, -0.6, -0.7], "y": [-2.3, -1.9, -2.1]})
    found = rsm.confirm(fit, new, control=control if with_control else None)

    matrix = np.column_stack([np.ones(12), runs["x"], runs["h"]])
    row = np.array([1, 1, 0.7]) - with_control * np.array([1, 0, -0.7])
    mean = row @ np.linalg.lstsq(matrix, runs["y"])[0] - with_control * 2.1
    share = row @ np.linalg.solve(matrix.T @ matrix, row) + 1 / 2 + with_control / 3
    half = stats.t.ppf(0.975, 9) * fit.sigma * share**0.5
    assert_allclose(ends(found), [mean - half, mean + half])
    assert found.confirmed and found.table["observed"].item() == pytest.approx(3.1)
