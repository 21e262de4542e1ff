import numpy as np
import pytest

import rsm
from rsm.core.models.process import GaussianProcess
from rsm.surface.more_runs.follow_up import open_questions

QUICK = {"rng": 1, "effort": 0.1}


def refit(design, surface):
    formula = design.notes[-1].removeprefix("Then fit: ")
    return rsm.fit(design, surface(*design.coded.T), formula).coefficients["estimate"]


def test_a_factorial_gains_the_runs_that_separate_its_squares(fitted):
    def surface(a, b, c):
        return a + b + c - a**2 - 2 * b**2

    fit = fitted(surface, rsm.full_factorial(3, center=3), "interaction")
    design = rsm.next_runs(fit, **QUICK)
    assert len(design) == 11 + 2 + 1 + 2  # two more squares, the block, and two to spare
    assert (design.coded[:11] == fit.design.coded).all()
    assert refit(design, surface)[["x1^2", "x2^2", "x3^2"]].tolist() == pytest.approx([-1, -2, 0])


def test_a_quadratic_that_fits_badly_gains_the_likeliest_cubic_terms():
    def surface(a, b):
        return 3 * a**3 - a**2 - b**2 + a * a * b / 2

    design = rsm.full_factorial(2, 3, center=4)
    fit = rsm.fit(design, surface(*design.coded.T) + np.random.default_rng(0).normal(0, 0.01, 13))
    more = rsm.next_runs(fit, 2, **QUICK)
    assert "Too few to add x2^3." in more.notes
    assert refit(more, surface)["x1^3"] == pytest.approx(3)


def test_runs_for_the_optimum_locate_it_better_than_d_optimal_ones(fitted):
    fit = fitted(lambda a, b: -((a - 0.6) ** 2) / 2 - 5 * b**2, rsm.central_composite(2))

    def variance(design):
        slope = fit.model.gradient(np.array([[0.6, 0]]))[0, 0]
        root = rsm.fit(design, np.arange(len(design)), sigma=1).surface.polynomial.root
        return ((slope @ root) ** 2).sum()

    general = rsm.optimal_design(2, 13 + 5, augment=fit.design, new_block=True, **QUICK)
    assert variance(rsm.next_runs(fit, 5, "optimum", **QUICK)) < 0.85 * variance(general)


def test_one_run_cannot_be_a_block(fitted):
    with pytest.raises(rsm.RSMError, match="two or more"):
        rsm.next_runs(fitted(lambda a, b: a), 1)


def results(design, surface, seed=0):
    shift = 0 if design.blocks is None else 5.0 * (design.blocks != design.blocks[0])
    return (
        surface(*design.coded.T) + shift + np.random.default_rng(seed).normal(0, 0.3, len(design))
    )


@pytest.mark.parametrize("analysis", [rsm.select_model, lambda *data: rsm.fit(*data, "linear")])
def test_curvature_in_a_small_fraction_takes_a_few_runs_in_what_matters(analysis):
    def surface(a, b, c, *others):
        return 3 * a + 2 * b - 2 * c - 4 * b**2

    screen = rsm.fractional_factorial(9, runs=16, center=4)
    fit = analysis(screen, results(screen, surface))
    assert "no_curvature" in [each.code for each in open_questions(fit)]
    design = rsm.next_runs(fit, **QUICK)
    assert len(design) <= 20 + 6
    assert not design.coded[20:, 4:].any()  # by chance, these errors leave x4 in doubt
    y = results(design, surface)
    assert {"x1^2", "x2^2", "x3^2", "x1:x2", "x1:x3", "x2:x3"} < {*rsm.fit(design, y).model.terms}
    again = rsm.select_model(design, y)
    assert again.active == ["x1", "x2", "x3", "x2^2"]
    assert not open_questions(again)


def test_aliases_are_told_apart():
    def surface(a, b, c, d):
        return 4 * (a + b + c + d + c * d)

    screen = rsm.fractional_factorial(4, runs=8, center=4)
    fit = rsm.select_model(screen, results(screen, surface))
    assert {"x1:x2", "x3:x4"} <= set(open_questions(fit)[0].values["terms"])
    design = rsm.next_runs(fit, **QUICK)
    assert len(design) <= 12 + 4
    assert rsm.select_model(design, results(design, surface)).active[4:] == ["x3:x4"]


def test_a_surface_without_terms_leaves_none_in_doubt():
    design = rsm.central_composite(2)
    fit = rsm.fit(design, results(design, lambda a, b: a - b * b), GaussianProcess())
    assert open_questions(fit) == ()
