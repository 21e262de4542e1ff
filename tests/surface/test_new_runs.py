"""One distribution of a new run, whoever is asked."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rsm
from rsm.fitting.prediction.distribution import NewBlock, Prediction

DESIGN = rsm.central_composite(2, blocks=2)
ENDS = ["pred_lower", "pred_upper"]


def two_days(shift):
    errors = np.random.default_rng(0).normal(0, 0.1, len(DESIGN))
    day = pd.factorize(DESIGN.blocks)[0]
    return rsm.fit(DESIGN, 80 - (DESIGN.coded**2).sum(axis=1) + shift * day + errors)


@pytest.mark.parametrize("block", [None, "mean", 2])
def test_everything_quotes_the_same_interval(block):
    fit = two_days(4.5)
    best = rsm.optimize(rsm.Maximize(fit), block=block)
    ends = fit.predict(best.point, block=block)[ENDS].to_numpy()[0]
    assert_allclose(best.predictions[ENDS].to_numpy()[0], ends)
    for found in (rsm.confirm(best), rsm.confirm(fit, at=best.point, block=block)):
        assert_allclose(found.table[["lower", "upper"]].to_numpy()[0], ends)
    window = rsm.operating_window(rsm.Within(fit, *ends), block=block, probability=0.99)
    assert window.probability(best.point) == pytest.approx(0.95)


def test_two_blocks_are_shown_each_and_control_runs_are_advised():
    fit = two_days(4.5)
    best = rsm.optimize(rsm.Maximize(fit))
    assert_allclose(best.by_block["mean"], [80, 84.5], atol=0.15)
    assert best.predictions["pred_lower"].item() < 80 < 84.5 < best.predictions["pred_upper"].item()
    assert "few_blocks" in [note.code for note in best.notes] and "Control runs" in repr(best)
    with pytest.raises(rsm.RSMError, match="Unknown block 3"):
        fit.predict([0, 0], block=3)


def test_an_average_block_has_the_textbook_interval():
    fit = two_days(4.5)
    row = fit.predict([0, 0], block="mean").iloc[0]
    half = stats.t.ppf(0.975, fit.df_residual) * np.hypot(row["std_error"], fit.sigma)
    assert_allclose(row[ENDS], row["mean"] + np.array([-half, half]))


@pytest.mark.parametrize("block_df", [1, 2, 5, 40])
@pytest.mark.parametrize("between", [0, 1e-4, 1, 1e6])
def test_a_new_block_s_tails_invert_its_quantiles(block_df, between):
    for df in (1, 7.5, np.inf):
        parts = (np.array([each], dtype=float) for each in (3, 0.5, df, 1, df))
        runs = Prediction(*parts, NewBlock(between, 0.3, block_df))
        for chance in (1e-5, 0.025, 0.4, 0.5, 0.9):
            limit = runs.run_quantile(chance).item()
            assert runs.run_tail(limit, -1) == pytest.approx(chance, rel=1e-5)
            assert runs.run_tail(limit, 1) == pytest.approx(1 - chance, rel=1e-5)


def test_a_median_is_named_for_what_it_is(fitted):
    fit = fitted(lambda a, b: 9 - a**2 - b**2, transform="log")
    best = rsm.optimize(rsm.Maximize(fit))
    for result in (best, rsm.stationary_point(fit), rsm.steepest_path(fit, [1])):
        assert "median" in repr(result) and "mean" not in repr(result)
    assert "median" in repr(rsm.confirm(best)) and "median" in repr(fit.predict([0, 0]))
    assert fit.predict([0, 0])["mean"].item() == pytest.approx(9, abs=0.2)


def test_an_impossible_prediction_does_not_pass_in_silence():
    counts = [1, 8, 0, 3, 3, 10, 1, 4, 4, 7, 0, 6, 1, 5, 0, 5]
    fit = rsm.fit(rsm.full_factorial(4), counts, "linear")
    with pytest.warns(rsm.RSMWarning, match="is a count.*poisson"):
        best = rsm.optimize(rsm.Minimize(fit))
    assert "impossible_prediction" in [note.code for note in best.notes]
    with pytest.warns(rsm.RSMWarning, match="is a count"):
        fit.predict(best.point)


@pytest.mark.parametrize("df", [0.7, 3, 25.5, 1e4, np.inf])
def test_tails_at_many_points_are_those_of_t(df):
    means, ones = np.linspace(-20, 20, 1001), np.ones(1001)
    found = Prediction(means, 0 * ones, df * ones, ones, df * ones).run_tail(0, -1)
    assert_allclose(found, stats.t.sf(means, df), rtol=1e-8)


def test_allowing_for_luck_never_makes_the_best_worse_than_the_average():
    design = rsm.full_factorial(3, replicates=2)
    for rng in map(np.random.default_rng, range(10)):
        fit = rsm.fit(design, rng.normal(size=len(design)), "linear")
        best = rsm.optimize(rsm.Maximize(fit)).predictions["mean"].item()
        # A plane's average over the cube is that of these runs. The search samples it.
        assert best > fit.observed.mean() - 0.02
