"""Each family's formulas agree with each other, also far into the tails."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rsm.core.errors import RSMError
from rsm.family import Binomial, Gamma, Poisson
from rsm.family.kinds import as_family

FAMILIES = [Binomial(), Binomial(link="probit"), Binomial(link="cloglog"), Poisson(), Gamma()]
ETA = np.linspace(-4, 2, 13)


def derivative(curve, step=1e-5):
    return (curve(ETA + step) - curve(ETA - step)) / (2 * step)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_the_formulas_follow_from_the_link_and_the_variance(family):
    mean, slope = family.mean(ETA), family.slope(ETA)
    assert_allclose(family.predictor(mean), ETA, atol=1e-12)
    assert_allclose(slope, derivative(family.mean), rtol=1e-7)
    assert_allclose(family.bend(ETA) * slope, derivative(family.slope), atol=1e-8)
    assert_allclose(family.weight(ETA), slope**2 / family.variance(mean), rtol=1e-10)
    log_slope = derivative(lambda eta: np.log(family.weight(eta)))
    assert_allclose(family.log_weight_slope(ETA), log_slope, atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_nothing_overflows(family):
    for curve in (family.mean, family.slope, family.weight, family.log_weight_slope):
        assert np.isfinite(curve([-1e6, -50, 50, 1e6])).all()


def test_families_are_values():
    assert pickle.loads(pickle.dumps(Binomial("n"))) == Binomial("n") != Poisson("n")
    assert as_family("Poisson") == as_family(Poisson) == Poisson()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Binomial(0), "trials"),
        (lambda: Binomial(2.5), "trials"),
        (lambda: Poisson(0), "exposure"),
        (lambda: Binomial(link="log"), "link"),
        (lambda: Poisson(dispersion=2), "dispersion"),
        (lambda: as_family("binomal"), "Did you mean 'binomial'"),
        (lambda: as_family(3), "no family"),
    ],
)
def test_bad_input_is_named(make, cause):
    with pytest.raises(RSMError, match=cause):
        make()


@pytest.mark.parametrize("family", [Binomial(20), Poisson(20), Gamma()], ids=repr)
def test_draws_have_the_mean_and_the_variance_of_their_family(family):
    size, mean = family.size or 1, family.mean(-1.0)
    drawn = family.draw(np.full(100_000, -1.0), size, 2.0, np.random.default_rng(1))
    assert drawn.mean() == pytest.approx(size * mean, rel=0.02)
    assert drawn.var() == pytest.approx(2 * size * family.variance(mean), rel=0.05)
