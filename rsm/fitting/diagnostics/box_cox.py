"""The power of the response that suits the model best (Box and Cox, 1964)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.display import Printable
from rsm.core.errors import RSMError, require_probability
from rsm.core.notes import Action, Note, option
from rsm.fitting.data.transforms import NAMED_TRANSFORMS, PowerTransform
from rsm.fitting.diagnostics.residual_tests import added_columns
from rsm.fitting.inference.estimates import Test, f_test
from rsm.fitting.inference.goodness import loglik, sample_size
from rsm.fitting.prediction.surface import Fitted
from rsm.fitting.regression import Regression, regression_of

_REACH = 5.0
_ROUND_POWERS = (1.0, 0.0, 0.5, -1.0, -0.5, 2.0, -2.0)  # the simplest first
_NAMES = {each: name for name, each in NAMED_TRANSFORMS.items()}


@dataclass(frozen=True, eq=False, repr=False)
class BoxCox(Printable):
    """The likelihood of each power of the response, as `box_cox` returns it."""

    fit: Regression
    level: float

    @property
    def response(self) -> str:
        """The name of the response."""
        return self.fit.response

    @cached_property
    def _logs(self) -> Floats:
        return np.log(self.fit.runs.original)

    def _powered(self, power: float) -> Floats:
        # Measured from the geometric mean, every power has the same Jacobian.
        logs = self._logs - self._logs.mean()
        return logs * special.exprel(np.minimum(power * logs, 300))

    def loglik_at(self, power: float) -> float:
        """The profile log-likelihood of a power, with the Jacobian of the transform."""
        fit, values = self.fit, self._powered(power)
        jacobian = -sample_size(fit) * self._logs.mean()
        if (noise := fit.estimates.noise) and noise.estimated:
            return loglik(fit.refit(values=values, transform=None)) + jacobian
        solution, values = fit.least_squares("Box-Cox"), fit.whiten(values[:, None])[:, 0]
        rest = values - solution.matrix @ (
            solution.root @ (values @ solution.matrix @ solution.root)
        )
        variance = max(rest @ rest, 1e-28 * (values @ values)) / len(rest)
        return self._whitening + jacobian - len(rest) * (math.log(2 * math.pi * variance) + 1) / 2

    @cached_property
    def _whitening(self) -> float:
        """The part of the log-likelihood that weights or a given covariance contribute."""
        solution, n = self.fit.least_squares("Box-Cox"), len(self._logs)
        return loglik(self.fit) + n * (math.log(2 * math.pi * solution.sum_sq / n) + 1) / 2

    @cached_property
    def power(self) -> float:
        """The most likely power from -5 to 5, often called lambda. 0 is the logarithm."""
        from scipy.optimize import brentq

        def slope(power: float) -> float:
            return self.loglik_at(power + 1e-4) - self.loglik_at(power - 1e-4)

        best = max(np.linspace(-_REACH, _REACH, 21).tolist(), key=self.loglik_at)
        low, high = max(best - 0.5, -_REACH), min(best + 0.5, _REACH)
        return brentq(slope, low, high, xtol=1e-10) if slope(low) > 0 > slope(high) else best

    @cached_property
    def loglik(self) -> float:
        """The log-likelihood at the most likely power."""
        return self.loglik_at(self.power)

    @property
    def cutoff(self) -> float:
        """The log-likelihood at the ends of `interval`."""
        df = self.fit.df_residual - 1
        drop = sample_size(self.fit) * math.log1p(special.fdtri(1, df, self.level) / df) / 2
        return self.loglik - drop

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The powers that `test` accepts. An end beyond -5 or 5 is infinite."""
        return self._above(self.cutoff)

    @property
    def small_sample_interval(self) -> tuple[float, float]:
        """The same as `interval`, named for keeping its level with few runs."""
        return self.interval

    @property
    def profile_cutoff(self) -> float:
        """The log-likelihood at the ends of `profile_interval`."""
        return self.loglik - float(special.chdtri(1, 1 - self.level)) / 2

    @cached_property
    def profile_interval(self) -> tuple[float, float]:
        """The textbook's chi-square interval, which is too short with few runs."""
        return self._above(self.profile_cutoff)

    def score_test(self, power: float = 1.0) -> Test:
        """Atkinson's quicker form of `test`: that of the transform's slope, as one more term."""
        slope = (self._powered(power + 1e-4) - self._powered(power - 1e-4)) / 2e-4
        whitened = self.fit.whiten(np.column_stack([slope, self._powered(power)]))
        name, solution = f"Box-Cox power {power:g}", self.fit.least_squares("Box-Cox")
        return added_columns(name, solution, whitened[:, :1], whitened[:, 1:])

    def test(self, power: float = 1.0) -> Test:
        """The approximate F test of one power against the most likely one."""
        df, drop = self.fit.df_residual - 1, max(self.loglik - self.loglik_at(power), 0)
        ratio = df * math.expm1(min(2 * drop / sample_size(self.fit), 300))
        return f_test(f"Box-Cox power {power:g}", ratio, 1, df, approximate=True)

    def _above(self, cutoff: float) -> tuple[float, float]:
        from scipy.optimize import brentq

        def excess(power: float) -> float:
            return self.loglik_at(power) - cutoff

        low, high = (
            end * math.inf if excess(end) > 0 else brentq(excess, end, self.power, xtol=1e-10)
            for end in (-_REACH, _REACH)
        )
        return low, high

    @cached_property
    def suggested(self) -> float:
        """The simplest power in the interval, for ``transform=``. 1 is none."""
        low, high = self.interval
        inside = (power for power in _ROUND_POWERS if low <= power <= high)
        return next(inside, round(self.power, 2) + 0.0)

    @property
    def action(self) -> Action:
        """The option that fits the suggested power."""
        name = _NAMES.get(PowerTransform(self.suggested), self.suggested)
        return option("transform", None if name == 1 else name)

    @property
    def call(self) -> str:
        """The same as Python."""
        return f"fit.refit({self.action})"

    @cached_property
    def profile(self) -> pd.DataFrame:
        """The log-likelihood at powers that span both intervals, and at least -2 to 2."""
        low, high = np.clip(self.interval, -_REACH, _REACH)
        wide = np.linspace(max(min(low - 0.5, -2), -_REACH), min(max(high + 0.5, 2), _REACH), 41)
        powers = np.unique([*wide, *np.linspace(low, high, 21), self.power])
        return pd.DataFrame({"power": powers, "loglik": [self.loglik_at(each) for each in powers]})

    def sections(self) -> Iterator[str]:
        if self.suggested == 1:
            yield f"{self.response} needs no transform: a power of 1 suits the runs."
        else:
            label = PowerTransform(self.suggested).label(self.response)
            yield Note(f"Fit {label}, with ", self.action, ".", code="transform")
        (low, high), (least, most) = self.interval, self.profile_interval
        end = ", the end of the search" * (abs(self.power) == _REACH)
        yield (
            f"The most likely Box-Cox power (lambda) is {self.power:.4g}{end}.\n"
            f"Its {100 * self.level:g}% interval is {low:.4g} to {high:.4g}; the "
            f"profile-likelihood one, which is for many runs, is {least:.4g} to {most:.4g}."
        )


def box_cox(fit: Fitted | Regression, *, level: float = 0.95) -> BoxCox:
    """Find the power of the response that best gives this model equal, normal errors.

    Parameters
    ----------
    fit : Fit
        By least squares, of a positive response. Any transform that it has is ignored.
    level : float
        Of the intervals.

    Returns
    -------
    BoxCox

    Examples
    --------
    >>> import rsm
    >>> runs = {"x": range(8), "y": [1.1, 2.6, 7.9, 19.0, 57.0, 141.0, 420.0, 1050.0]}
    >>> box_cox(rsm.fit(runs, "y", "x"))
    Fit log(y), with transform='log'.
    ...
    """
    fit = regression_of(fit, "Box-Cox")
    level, runs, noise = require_probability("level", level), fit.runs, fit.estimates.noise
    solution = fit.least_squares("Box-Cox")
    if runs.original.min() <= 0:
        raise RSMError(
            f"Box-Cox needs a positive response, but {fit.response!r} is {runs.original.min():g} "
            f"in run {runs.labels[runs.original.argmin()]}. Measure it from a true zero."
        )
    obstacles = {
        "at least two more runs than coefficients. Drop terms, or add runs": solution.df < 2,
        "residuals, but the model fits every run exactly": solution.is_exact,
        "a model with an intercept. Add one": runs.constant is None,
        "an estimated sigma: a known one holds on one scale only": fit.estimates.known_scale,
        "a fit without a spread by the fitted value, whose place it takes": noise
        and any(each.by_fitted for each in noise.model.spreads),
    }
    for need, lacking in obstacles.items():
        if lacking:
            raise RSMError(f"Box-Cox needs {need}.")
    result = BoxCox(fit, level)
    if noise and noise.estimated:  # any refit that fails must do so now, not when it is printed
        repr(result)
    return result
