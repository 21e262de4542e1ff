"""The checks of a nonlinear fit: those of a regression's errors, and two of its own."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rsm.core.errors import RSMError
from rsm.core.factors.kinds import Categorical
from rsm.core.notes import Action, Note, call, option
from rsm.fitting.diagnostics import error_checks, model_checks, residual_tests
from rsm.fitting.diagnostics.checks import Check
from rsm.fitting.diagnostics.findings import Finding
from rsm.fitting.diagnostics.lack_of_fit import lack_of_fit
from rsm.fitting.inference.estimates import LEVEL
from rsm.fitting.nonlinear.starts import search
from rsm.fitting.nonlinear.tangent import Tangent

_LEAST_DF = 3
_BENDS = 2  # beyond those that the parameters can make
_MOST_DUMMIES = 20
_ANOTHER = Note(
    "Try another equation, and compare the two with ",
    call("compare_fits"),
    ".",
)


def _lack_of_fit(fit: Tangent) -> Finding:
    test = lack_of_fit(fit)
    message = "The model misses the runs by more than their error explains."
    kind = "F" if len(test.df) == 2 else "chi-square"
    return Finding("lack of fit", kind, test.statistic, test.p_value, message, _ANOTHER)


def _shape(fit: Tangent) -> Finding:
    """Do the residuals rise and fall smoothly along a factor? It needs no replicates."""
    solution, tried = fit.least_squares("A check"), []
    for factor, settings in zip(fit.factors, fit.runs.coded.T, strict=True):
        levels, ranks = np.unique(settings.round(9), return_inverse=True)
        if isinstance(factor, Categorical):
            if len(levels) > _MOST_DUMMIES:
                continue
            columns, most = np.eye(len(levels))[ranks], len(levels) - 1
        else:  # by rank, which suits doses over decades too
            degree = min(len(fit.runs.values), 10) + _BENDS - 1
            columns = np.polynomial.legendre.legvander(2 * ranks / max(ranks.max(), 1) - 1, degree)
            most = _BENDS + 1
        white = fit.whiten(columns)
        axes, sizes, _ = np.linalg.svd(solution.outside(white), full_matrices=False)
        count = min(int((sizes > 1e-6 * np.linalg.norm(white)).sum()), most, solution.df // 2)
        if count:
            test = residual_tests.added_columns("A bend", solution, axes[:, :count])
            tried.append((test.p_value, test.statistic, factor.name))
    if not tried:
        raise RSMError("The model has a parameter for each distinct setting.")
    chance, statistic, name = min(tried)
    message = f"The residuals follow {name} in a way that the equation does not."
    return Finding("shape", "F", statistic, min(1, chance * len(tried)), message, _ANOTHER)


def _drift(fit: Tangent) -> Finding:
    _require_unsorted(fit)
    advice = Note("Look for what changed over time, and add a term in `run order` for it.")
    return replace(model_checks.check_drift(fit), advice=advice)


def _independence(fit: Tangent) -> Finding:
    _require_unsorted(fit)
    advice = Note("Look for what neighboring runs shared, and give it as ", option("blocks"), ".")
    return replace(error_checks.check_independence(fit), advice=advice)


def _require_unsorted(fit: Tangent) -> None:
    steps = np.diff(fit.runs.coded, axis=0)
    if fit.runs.source.run_order is None and ((steps >= 0).all(0) | (steps <= 0).all(0)).any():
        raise RSMError("The rows are sorted by a factor, which cannot be told from time.")


def _spread(fit: Tangent) -> Finding:
    found, model = error_checks.check_spread(fit), fit.runs.sample.curve.model
    if fit.runs.known_scale:
        return found
    advice = Note("Give each run's inverse variance as ", option("weights"), ".")
    grows = np.cov(np.abs(fit.residuals), fit.fitted)[0, 1] > 0
    plain = fit.transform is None and fit.runs.weights is None and isinstance(model.equation, str)
    if grows and plain and min(fit.observed.min(), fit.fitted.min()) > 0:
        logged = {"model": replace(model, equation=f"log({model})"), "transform": "log"}
        advice = Note("Take the log of both sides: fit again with ", Action(None, logged), ".")
    return replace(found, advice=advice)


def _outliers(fit: Tangent) -> Finding:
    found = error_checks.check_outliers(fit)
    text = (
        "Check the records, and repeat such a run if you can. Leave it out only for a known cause."
    )
    return replace(found, advice=Note(text, action=call("study.leave_out", runs=[*found.runs])))


def _normality(fit: Tangent) -> Finding:
    return replace(error_checks.check_normality(fit), advice=Note("Mend any other finding first."))


# Each with its share of the false alarms. The more basic a fault, the earlier.
_CHECKS: dict[str, tuple[Callable[[Tangent], Finding], float]] = {
    "lack of fit": (_lack_of_fit, 6),
    "shape": (_shape, 6),
    "equal spread": (_spread, 3),
    "drift": (_drift, 2),
    "independence": (_independence, 1),
    "outliers": (_outliers, 4),
    "normality": (_normality, 1),
}


def _false_minimum(fit: Tangent) -> Finding | None:
    """A fit from a guess has made no search for a better one."""
    curve, own = fit.runs.sample.curve, fit.least_squares("A check")
    best = next(iter(search(fit.runs.sample)), None)
    if best is None or own.is_exact or not own.sum_sq - best.sum_sq > fit.estimates.scale**2 / 10:
        return None
    guess = {n: float(f"{v:.6g}") for n, v in zip(curve.names, best.values, strict=True)}
    message = f"The guess led to a false minimum: {curve.describe(best.values)} fits better."
    advice = Note("Fit again with ", option("model", replace(curve.model, guess=guess)), ".")
    return Finding("minimum", "search", best.sum_sq, math.nan, message, advice, flagged=True)


def check(fit: Tangent, searched: bool) -> Check:
    """Test the residuals. A sound fit has any check flagged at most about 5% of the time."""
    findings, skipped = [], dict[str, str]()
    for name, (test, _) in _CHECKS.items():
        try:
            if fit.df_residual < (1 if name == "lack of fit" else _LEAST_DF):
                raise RSMError(f"That needs at least {_LEAST_DF} more runs than parameters.")
            if fit.least_squares("A check").is_exact:
                raise RSMError("The model fits every run exactly.")
            findings.append(test(fit))
        except RSMError as error:
            skipped[name] = error.note
    total = sum(_CHECKS[each.name][1] for each in findings)
    findings = [
        replace(each, flagged=each.p_value < LEVEL * _CHECKS[each.name][1] / total)
        if each.p_value < LEVEL
        else each.cleared("No sign of a problem.")
        for each in findings
    ]
    false = None if searched else _false_minimum(fit)
    return Check((*filter(None, [false]), *findings), skipped)
