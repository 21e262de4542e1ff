"""Which of several fits of the same runs the data favor."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.display import Printable
from rsm.core.errors import RSMError, listing
from rsm.core.notes import option
from rsm.fitting.gls.error_model import ErrorModel, error_model
from rsm.fitting.gls.likelihood import Likelihood, LikelihoodAt
from rsm.fitting.inference.estimates import LEVEL
from rsm.fitting.inference.goodness import loglik, parameter_count
from rsm.fitting.nonlinear.result import NonlinearFit
from rsm.fitting.nonlinear.tangent import Tangent
from rsm.fitting.regression import Regression
from rsm.fitting.result import Fit, SurfaceFit
from rsm.noise.structure import lies_within


@dataclass(frozen=True, eq=False, repr=False)
class FitComparison(Printable):
    """Fits side by side, as `rsm.compare_fits` returns them.

    Attributes
    ----------
    table : DataFrame
        A row per fit, fewest parameters first: ``parameters``, ``loglik``, ``aic``, ``bic``, and
        the likelihood-ratio ``statistic``, ``df`` and ``p_value`` against the row above. Those
        three are NaN where that row is not a special case of this one.
    method : {"ml", "reml", "leave-one-out"}
    """

    table: pd.DataFrame
    method: str

    @property
    def best(self) -> str:
        """The name of the fit with the smallest AIC."""
        return str(self.table["aic"].idxmin())

    @property
    def statistic(self) -> float:
        """Twice the gain in log-likelihood, from the last fit but one to the last."""
        return self._tested("statistic")

    @property
    def df(self) -> int:
        """The number of parameters that the last fit adds."""
        return int(self._tested("df"))

    @property
    def p_value(self) -> float:
        """Of the likelihood-ratio test of the last two fits."""
        return self._tested("p_value")

    def _tested(self, column: str) -> float:
        if np.isnan(value := float(self.table[column].iloc[-1])):
            raise RSMError(
                "Neither fit is a special case of the other, so there is no likelihood-ratio "
                "test. Compare their AIC."
            )
        return value

    def sections(self) -> Iterator[str | pd.DataFrame]:
        yield (
            f"By AIC, the best is {self.best}. Likelihoods are {self.method.upper()}. Each fit is "
            "tested against the one above it, where that is a special case of it."
        )
        yield self.table


class PredictionComparison(FitComparison):
    """A comparison of fits that do not all have a likelihood.

    Its `table` has a row per fit, the best first: the root mean square ``error`` in original units
    when each run is predicted from the others, and a ``p_value`` for being no worse than the best.
    """

    @property
    def best(self) -> str:
        """The name of the fit with the smallest error."""
        return str(self.table.index[0])

    def _tested(self, column: str) -> float:
        raise RSMError("These fits are compared by prediction, with no likelihood-ratio test.")

    def sections(self) -> Iterator[str | pd.DataFrame]:
        level = self.table.index[1:][self.table["p_value"].iloc[1:] >= LEVEL]
        yield f"Predicting each run from the others, the best is {self.best}." + (
            f" Its lead over {listing(level)} may be chance." if len(level) else ""
        )
        yield self.table


def _by_prediction(fits: dict[str, Fit]) -> PredictionComparison:
    runs, squares = next(iter(fits.values())).surface.observations, {}
    if not all(np.array_equal(f.surface.observations.values, runs.values) for f in fits.values()):
        raise RSMError("The fits must be of the same response in the same runs.")
    weights = 1 if runs.weights is None else runs.weights / runs.weights.mean()
    for name, fit in fits.items():
        predicted = fit.surface.original(fit.observed - fit._left_out)
        squares[name] = weights * (runs.values - predicted) ** 2
    losses = pd.DataFrame(squares)
    losses = losses[losses.mean().sort_values(kind="stable").index]
    gaps = losses.sub(losses.iloc[:, 0], axis=0)
    chances = special.stdtr(len(gaps) - 1, -gaps.mean() / gaps.sem())
    table = pd.DataFrame({"error": np.sqrt(losses.mean()), "p_value": chances})
    return PredictionComparison(table, "leave-one-out")


def compare_fits(*fits: Fit, **named: Fit) -> FitComparison:
    """Compare fits of the same runs by likelihood ratio, AIC and BIC.

    REML fits must have the same terms. A fit with no estimated noise is scored by the method of
    the others. Where a fit adds one kind of random group, the p-value allows for the bound at 0.
    If one is a Gaussian process, all are compared by how well they predict runs left out in turn.

    Parameters
    ----------
    *fits, **named : Fit
        Two or more. Those without a name are called ``fit 1``, ``fit 2`` and so on.

    Examples
    --------
    >>> import rsm
    >>> runs = {"x": [0, 1, 2, 3, 4, 5], "y": [0.1, 0.9, 4.2, 8.8, 16.1, 25.0]}
    >>> line, curve = rsm.fit(runs, "y", "x"), rsm.fit(runs, "y", "x + x^2")
    >>> compare_fits(line=line, curve=curve).best
    'curve'
    """
    every = {f"fit {i}": each for i, each in enumerate(fits, start=1)} | named
    if len(every) < 2 or not all(isinstance(each, Fit) for each in every.values()):
        raise RSMError("A comparison needs two or more fits, as separate arguments.")
    if any(isinstance(f, SurfaceFit) and not isinstance(f, NonlinearFit) for f in every.values()):
        return _by_prediction(every)
    behind = {name: each._linear for name, each in every.items()}
    restricted = _require_comparable(list(behind.values()))
    names = sorted(behind, key=lambda name: parameter_count(behind[name]))
    ordered = [behind[name] for name in names]
    counts = np.array([parameter_count(each) for each in ordered])
    logliks = np.array([_loglik(each, ordered[0] if restricted else None) for each in ordered])
    size = ordered[0].df_residual if restricted else len(ordered[0].runs)
    tests = np.full((len(ordered), 3), np.nan)
    for i in range(1, len(ordered)):
        df = counts[i] - counts[i - 1]
        if df and _is_special_case(ordered[i - 1], ordered[i]):
            statistic = max(2 * (logliks[i] - logliks[i - 1]), 0.0)
            p_value = special.chdtrc(df, statistic)
            if isinstance(ordered[i], Tangent) and not ordered[i].estimates.known_scale:
                spare = ordered[i].df_residual  # the same ratio as F, which suits few runs
                p_value = special.fdtrc(df, spare, np.expm1(statistic / size) * spare / df)
            before, after = (len(_error_model(each).groupings) for each in ordered[i - 1 : i + 1])
            if after == before + 1:
                # Half of the time the new variance is estimated as 0 (Self and Liang, 1987).
                fewer = special.chdtrc(df - 1, statistic) if df > 1 else statistic < 1e-8
                p_value = (p_value + fewer) / 2
            tests[i] = statistic, df, p_value
    columns = {
        "parameters": counts,
        "loglik": logliks,
        "aic": 2 * counts - 2 * logliks,
        "bic": np.log(size) * counts - 2 * logliks,
    } | dict(zip(("statistic", "df", "p_value"), tests.T, strict=True))
    return FitComparison(pd.DataFrame(columns, names), "reml" if restricted else "ml")


def _require_comparable(fits: list[Regression]) -> bool:
    """Refuse likelihoods of different data, and say whether they are restricted."""
    for fit in fits:
        fit.require_error("A comparison of likelihoods")
        if not fit.estimates.likelihood(fit.runs):
            fit.least_squares("A comparison of likelihoods")
        if fit.runs.by_chance != fits[0].runs.by_chance:
            raise RSMError(
                "The chances of counts, or of censored values, cannot be compared with densities. "
                "Fit each with one kind of family, and the same limits."
            )
        if fit.estimates.is_exact:
            raise RSMError("One model fits every run exactly, so its likelihood has no bound.")
        if not np.array_equal(fit.runs.original, fits[0].runs.original):
            raise RSMError("The fits must be of the same response in the same runs.")
    noises = [fit.estimates.noise for fit in fits]
    methods = {noise.restricted for noise in noises if noise and noise.estimated}
    if len(methods) > 1:
        raise RSMError("ML and REML likelihoods cannot be compared. Fit each with one method.")
    if True not in methods:
        return False
    for fit in fits:
        same_scale = np.array_equal(fit.observed, fits[0].observed)
        same_width = fit.runs.width == fits[0].runs.width
        if not (same_scale and same_width and _spans(fit.runs.matrix, fits[0].runs.matrix)):
            raise RSMError(
                "REML likelihoods cannot compare fits with different terms or transforms. Fit "
                "each with ",
                option("method", "ml"),
                ", or read the terms' tests in the larger fit.",
            )
    return True


def _loglik(fit: Regression, coding: Regression | None) -> float:
    """The likelihood of the original response; if restricted, in the coding of another fit."""
    if coding is None:
        return loglik(fit) + fit.runs.log_jacobian
    noise = fit.estimates.noise
    likelihood = Likelihood(_error_model(fit), coding.runs.augmented, restricted=True)
    deviance = LikelihoodAt(likelihood, noise.at.theta if noise else np.zeros(0)).deviance()
    return coding.runs.log_coding - deviance / 2


def _is_special_case(small: Regression, large: Regression) -> bool:
    if small.estimates.likelihood(small.runs) or large.estimates.likelihood(large.runs):
        return False  # their own tests of terms allow for few runs, which chi-square would not
    inner, outer = _error_model(small).structure, _error_model(large).structure
    ones = np.ones((len(small.runs), 1))
    spreads = np.column_stack([inner.spread, np.log(inner.root_weights / outer.root_weights)])
    same_groups = (
        any(lies_within(a, b) and lies_within(b, a) for b in outer.groupings)
        for a in inner.groupings
    )
    return (
        np.array_equal(small.observed, large.observed)
        and _holds_mean(large, small)
        and (_by_fitted(small) <= _by_fitted(large))
        and (_by_fitted(small) != set() or _spans(np.hstack([ones, outer.spread]), spreads))
        and (inner.order is None or _equal(inner.order, outer.order))
        and _equal(inner.lower, outer.lower)
        and all(same_groups)
        and (small.estimates.known_scale or not large.estimates.known_scale)
    )


def _holds_mean(large: Regression, small: Regression) -> bool:
    if isinstance(large, Tangent) and isinstance(small, Tangent):
        return large.splits(small)
    linear = not isinstance(large, Tangent) and not isinstance(small, Tangent)
    return linear and _spans(large.runs.matrix, small.runs.matrix)


def _equal(a: np.ndarray | None, b: np.ndarray | None) -> bool:
    return a is b if a is None or b is None else np.array_equal(a, b)


def _by_fitted(fit: Regression) -> set[type]:
    return {type(each.kind) for each in _error_model(fit).spreads if each.by_fitted}


def _error_model(fit: Regression) -> ErrorModel:
    noise = fit.estimates.noise
    return noise.model if noise else error_model(fit.runs, (), fit.fitted)


def _spans(columns: Floats, others: Floats) -> bool:
    """Whether the columns can reproduce all of the others."""
    left = others - columns @ np.linalg.lstsq(columns, others)[0]
    return bool(
        (np.linalg.norm(left, axis=0) <= 1e-8 * (np.linalg.norm(others, axis=0) + 1e-6)).all()
    )
