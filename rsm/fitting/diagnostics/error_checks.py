"""Checks of the errors. One that does not apply raises an `RSMError` with the reason."""

from collections.abc import Hashable, Iterator
from contextlib import suppress

import numpy as np

from rsm.core.arrays import Floats, Ints, sum_to_zero
from rsm.core.errors import NotEstimableError, RSMError, listing
from rsm.core.factors.kinds import Categorical
from rsm.core.notes import Note, call, option
from rsm.fitting.diagnostics import residual_tests
from rsm.fitting.diagnostics.findings import Finding, run_order, sequence_name
from rsm.fitting.diagnostics.influence import outlying
from rsm.fitting.inference.estimates import LEVEL
from rsm.fitting.least_squares.qr import unchecked
from rsm.fitting.regression import Regression
from rsm.noise.kinds import AR1, ByGroup, Covariance, Exponential, Noise, Power

_MOST_DUMMIES = 100
_LEAST_SPREAD_DF = 6  # with 5, a 2^4 with its interactions raised a false alarm 4% of the time
_TWINS = 0.9  # the squared correlation above which two residuals say the same


def check_spread(fit: Regression) -> Finding:
    """Does the size of the residuals follow the fitted value, a factor or the blocks?"""
    if fit.df_residual < _LEAST_SPREAD_DF:
        raise RSMError(f"That needs at least {_LEAST_SPREAD_DF} more runs than coefficients.")
    rows, residuals = _scaled_residuals(fit)
    tried = []
    for what, columns, noise in _drivers(fit):
        with suppress(NotEstimableError):
            tried.append((residual_tests.breusch_pagan(residuals, columns[rows]), what, noise))
    if not tried:
        raise RSMError("Neither the fitted value nor any factor varies.")
    test, what, noise = min(tried, key=lambda each: each[0].p_value)
    return Finding(
        "equal spread",
        test.name,
        test.statistic,
        min(1.0, len(tried) * test.p_value),
        f"The spread of the errors changes with {what} (unequal variance), so the intervals are "
        "too wide in some places and too narrow in others.",
        _noise_advice(fit, "Model the spread", noise, "hc3"),
    )


def _drivers(fit: Regression) -> Iterator[tuple[str, Floats, Noise]]:
    """What the spread might follow: its name, its columns, and the noise that would model it."""

    def along(values: Floats, name: str) -> Noise:
        return (Power if 0 < 3 * values.min() < values.max() else Exponential)(name)

    runs = fit.runs
    # With one factor, the fitted value is only that factor again.
    several = len(fit.factors) > 1 or runs.block
    if several and np.ptp(fit.fitted) > 1e-9 * np.ptp(fit.observed):
        yield "the fitted value", fit.fitted[:, None], along(fit.fitted, "fitted")
    groups = [(each.factor, each.codes) for each in runs.blockings]
    for factor, settings in zip(fit.factors, runs.coded.T, strict=True):
        if isinstance(factor, Categorical):
            groups.append((factor, factor.index(settings)))
        else:
            ends = factor.decode([settings.min(), settings.max()])
            yield factor.name, settings[:, None], along(ends, factor.name)
    for factor, codes in groups:
        if len(factor.levels) <= _MOST_DUMMIES:
            yield factor.name, sum_to_zero(len(factor.levels))[codes], ByGroup(factor.name)


def check_independence(fit: Regression) -> Finding:
    """Is each residual like the one before it?"""
    statistic, below = residual_tests.durbin_watson(fit.least_squares("A check"), run_order(fit))
    return Finding(
        "independence",
        "Durbin-Watson",
        statistic,
        2 * min(below, 1 - below),
        f"Neighbors in {sequence_name(fit)} have {'similar' if below < 0.5 else 'opposite'} errors "
        "(autocorrelation), so the standard errors cannot be trusted.",
        _noise_advice(fit, "Model the correlation", AR1(), "hac"),
    )


def check_memory(fit: Regression) -> Finding:
    """Do the last few residuals together predict the next?"""
    if (lags := min(4, fit.df_residual // 8)) < 2:
        raise RSMError("Correlation beyond the next run needs 16 residual degrees of freedom.")
    test = residual_tests.breusch_godfrey(fit.least_squares("A check"), run_order(fit), lags)
    return Finding(
        "longer memory",
        test.name,
        test.statistic,
        test.p_value,
        f"The last {lags} errors in {sequence_name(fit)} predict the next one.",
        _noise_advice(fit, "Model the correlation", AR1(), "hac"),
    )


def check_outliers(fit: Regression) -> Finding:
    """Is any run too far from the fit to the others?"""
    rows, studentized, chances = outlying(fit)
    labels = fit.runs.labels[rows[chances < LEVEL]].tolist()
    who = "Runs {} are outliers" if len(labels) > 1 else "Run {} is an outlier"
    return Finding(
        "outliers",
        "Bonferroni t",
        float(studentized[0]),
        float(chances[0]),
        f"{who.format(listing(labels, most=6))}, far from what the other runs predict.",
        _outlier_advice(fit, labels),
        tuple(labels),
    )


def check_normality(fit: Regression) -> Finding:
    """Could the residuals come from a normal distribution?"""
    rows, residuals = _scaled_residuals(fit)
    if len(rows) <= residual_tests.MAX_EXACT_RUNS:
        # A design can tie residuals together, as a fold-over does. Twins would count twice.
        basis = fit.least_squares("A check").orthonormal()[rows]
        covariance = np.eye(len(rows)) - basis @ basis.T
        twins = covariance**2 > _TWINS * np.outer(covariance.diagonal(), covariance.diagonal())
        residuals = residuals[~np.triu(twins, 1).any(axis=0)]
    statistic, p_value = residual_tests.shapiro_wilk(residuals)
    return Finding(
        "normality",
        "Shapiro-Wilk",
        statistic,
        p_value,
        "The errors are not normal, which matters most for prediction intervals.",
        Note("Mend any other finding first.", _robust_advice(fit, "If this one stays")),
    )


def _scaled_residuals(fit: Regression) -> tuple[Ints, Floats]:
    """The runs that have a residual, and those residuals on one variance."""
    solution = fit.least_squares("A check")
    rows = np.flatnonzero(~unchecked(solution.leverage))
    return rows, solution.residuals[rows] / np.sqrt(1 - solution.leverage[rows])


def _noise_advice(fit: Regression, aim: str, kind: Noise, robust: str) -> Note:
    if fit.runs.known_scale:
        return Note("Check the sigma that was given.")
    if (noise := fit.estimates.noise) is None:
        keep = option("std_errors", robust)
        return Note(f"{aim} with ", option("noise", (kind,)), ", or keep this fit with ", keep, ".")
    kinds = noise.model.kinds
    if kind in kinds or any(isinstance(each, Covariance) for each in kinds):
        return Note("The noise that was fitted does not account for it. Check its columns.")
    return Note(f"{aim} too, with ", option("noise", (*kinds, kind)), ".")


def _outlier_advice(fit: Regression, runs: list[Hashable]) -> Note:
    robust = _robust_advice(fit, "If it stands")
    return Note(
        "Check the records, and repeat such a run if you can. Leave it out only for a known cause.",
        robust,
        action=robust.action or call("study.leave_out", runs=runs),
    )


def _robust_advice(fit: Regression, condition: str) -> Note:
    if fit.estimates.noise or fit.runs.weights is not None:
        return Note()
    return Note(f" {condition}, ", call("fit_huber"), " limits the pull of stray runs.")
