"""Scores and power under a family, against dense formulas and exact enumeration."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import entr

import rsm
from rsm.family import Binomial, Gamma, Poisson, whole_plots
from rsm.optimality.priors.detection import parts_per_run
from rsm.optimality.priors.prior import Guess

SQUARE = rsm.Design(np.tile([[-1, -1], [1, -1], [-1, 1], [1, 1]], (3, 1)))
GUESS = {"Intercept": -1, "x1": 0.8, "x2": -0.3}


@pytest.mark.parametrize("ratio", [None, 0.7])
def test_the_covariance_is_the_inverse_of_the_weighted_information(ratio):
    plots = np.arange(12) // 3
    design = SQUARE.replace(blocks=plots // 2, whole_plots=plots if ratio else None)
    x = np.c_[np.ones(12), design.coded, 1 - 2 * (plots // 2)]
    v = np.diag(1 / (20 * stats.logistic.pdf(x[:, :3] @ list(GUESS.values()))))
    v += (ratio or 0) * (plots[:, None] == plots)
    expected = np.linalg.inv(x.T @ np.linalg.solve(v, x))[:3, :3]
    given = {"family": Binomial(20), "prior": GUESS, "variance_ratio": ratio}
    scores = pickle.loads(pickle.dumps(rsm.evaluate(design, "linear", **given)))
    assert_allclose(scores.covariance, expected, atol=1e-12)
    corners = np.einsum("ni,ij,nj->n", x[:4, :3], expected, x[:4, :3])
    assert_allclose(rsm.prediction_variance(design, design.coded[:4], "linear", **given), corners)
    assert scores.criteria["G"] == pytest.approx(corners.max())
    assert scores.criteria["I"] == pytest.approx(expected.diagonal() @ [1, 1 / 3, 1 / 3])
    assert "20 trials" in repr(scores)


def test_scores_over_a_prior_are_geometric_means():
    # The information is in proportion to exp(Intercept), whose mean log is 1.
    given = {"family": Poisson(), "prior": {"Intercept": stats.norm(1, 0.5)}}
    usual, scores = rsm.evaluate(SQUARE, "linear"), rsm.evaluate(SQUARE, "linear", **given)
    for name in "AEGI":
        assert scores.criteria[name] == pytest.approx(usual.criteria[name] / np.e, rel=2e-3)


def test_power_is_that_of_every_outcome_weighed_by_its_chance():
    # With two settings, Firth's estimates add a half to each count.
    passes, trials = np.arange(61), 60
    shares = (passes + 0.5) / (trials + 1)
    apart, pooled = entr(shares) + entr(1 - shares), (shares[:, None] + shares) / 2
    rises = 2 * (trials + 1) * (2 * (entr(pooled) + entr(1 - pooled)) - apart[:, None] - apart)
    chances = np.outer(stats.binom.pmf(passes, trials, 0.2), stats.binom.pmf(passes, trials, 0.04))
    exact = chances[rises > stats.chi2.ppf(0.95, 1)].sum()
    family = Binomial(10, dispersion=1)
    table = rsm.power(6 * [[-1], [1]], "linear", family=family, prior=Guess(0.2, matters=0.04))
    assert table["power"].item() == pytest.approx(exact, abs=0.025)


def test_a_gamma_response_of_little_spread_has_the_usual_power_on_the_log_scale():
    design = rsm.full_factorial({"a": (0, 1, 2), "k": ("u", "v", "w", "z")})
    usual = rsm.power(design, "a + a^2 + k", effect=np.log(1.02), sigma=0.01)
    found = rsm.power(design, "a + a^2 + k", family=Gamma(), prior=Guess(5, 5.1), sigma=0.01)
    assert_allclose(found, usual, atol=0.015)  # under three errors of its simulation


@pytest.mark.parametrize("family", [Binomial, Poisson])
def test_the_parts_per_run_are_just_enough(family):
    given = {"prior": Guess(0.05, matters=0.02)}
    parts = parts_per_run(SQUARE, "linear", family=family(), **given)
    enough, fewer = (
        rsm.power(SQUARE, "linear", family=family(n), **given)["power"].min()
        for n in (parts, int(0.85 * parts))
    )
    assert fewer < 0.8 <= enough + 0.01
    assert parts_per_run(SQUARE, "linear", family=family(), sigma=1.5, **given) > 1.3 * parts


def test_more_parts_cannot_make_up_for_few_whole_plots():
    design = SQUARE.replace(
        whole_plots=np.where(np.arange(12) < 8, np.arange(12) % 4, np.arange(12) % 2 + 4)
    )
    with pytest.raises(rsm.RSMError, match="However many parts.*Add whole plots"):
        parts_per_run(design, "linear", prior=Guess(0.05, 0.02))


@pytest.mark.parametrize("term", ["x1", "x2"])
def test_power_with_whole_plots_simulates_the_test_that_the_fit_makes(term):
    plots, rng = np.arange(24) // 4, np.random.default_rng(1)
    design = rsm.Design(np.c_[plots % 2 * 2 - 1, [-1, 1] * 12], whole_plots=plots)
    matrix, members = np.c_[np.ones(24), design.coded], np.eye(6)[plots]
    eta = matrix @ [0.5, 0.5, 0.3] + rng.normal(0, 0.5, (12, 6)) @ members.T
    counts, row = Poisson().draw(eta, 1, 1.5, rng), np.eye(3)[[int(term[1])]]
    own = [rsm.fit(design, y, "linear", family="poisson").test(term).p_value for y in counts]
    found = whole_plots.p_values(Poisson(), matrix, members, counts, 1.0, row)
    assert_allclose(found, own, rtol=0.1)


def test_designs_are_compared_per_run():
    designs = {"ends": [[-1], [1]] * 2, "best": [[-1.5434 / 4], [1.5434 / 4]] * 3}
    table = rsm.compare(designs, "linear", family=Binomial("parts"), prior={"x1": 4})
    ends, best = (eta * stats.logistic.pdf(eta) for eta in (4, 1.5434))
    assert_allclose(table["D_eff"], [100 * ends / best, 100])
    assert table["power"].isna().all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": Binomial("n")}, "parts_per_run"),
        ({"prior": 0.05}, "a change to look for"),
        ({"sigma": 0.5}, "at least 1"),
        ({"effect": {"x3": 1}}, "Unknown term"),
    ],
)
def test_power_refuses_what_it_cannot_know(options, cause):
    with pytest.raises(rsm.RSMError, match=cause):
        rsm.power(SQUARE, "linear", **{"family": Binomial(9), "prior": GUESS} | options)


def test_the_variance_map_shows_the_variance_on_the_link_scale():
    given = {"family": Poisson(2), "prior": {"x1": 1}}
    line = rsm.Design([[-1], [1]])
    for shown in (
        rsm.plot.variance_contour(line, "linear", **given),
        rsm.plot.variance_contour(rsm.evaluate(line, "linear", **given)),
    ):
        x, y = max((each.get_data() for each in shown.lines), key=lambda xy: len(xy[0]))
        assert_allclose(y, ((1 - x) ** 2 * np.e + (1 + x) ** 2 / np.e) / 8)
