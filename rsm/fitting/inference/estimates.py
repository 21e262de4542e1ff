"""Tests and intervals from estimates and their covariance."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rsm.core.arrays import Floats, row_lengths
from rsm.core.columns import number_table, text_index
from rsm.core.display import Printable, number
from rsm.core.errors import require_probability
from rsm.fitting.data.runs import Runs
from rsm.fitting.gls.error_model import Groups
from rsm.fitting.gls.noise_fit import NoiseFit
from rsm.fitting.gls.small_sample import SmallSample
from rsm.fitting.least_squares.qr import LeastSquares

LEVEL = 0.05
"""The significance level of every verdict."""

_COLUMNS = ("estimate", "std_error", "df", "statistic", "p_value", "lower", "upper")


@dataclass(frozen=True, eq=False, repr=False)
class Test(Printable):
    """An F or chi-square test.

    Attributes
    ----------
    name : str
    statistic, p_value : float
    df : tuple
        Two numbers for F, one for chi-square.
    sum_sq : float or None
        The sum of squares that is tested, where there is one.
    error_sum_sq : float or None
        The one that it is tested against.
    approximate : bool
    """

    __test__ = False

    name: str
    statistic: float
    df: tuple[float, ...]
    p_value: float
    sum_sq: float | None = None
    error_sum_sq: float | None = None
    approximate: bool = False

    def sections(self) -> Iterator[str]:
        yield (
            f"{self.name}{' (approximate)' if self.approximate else ''}: "
            f"{'F' if len(self.df) == 2 else 'chi-square'} = {number(self.statistic)} on "
            f"{' and '.join(map(number, self.df))} df, p = {self.p_value:.3g}"
        )


def f_test(name: str, ratio: float, df: float, error_df: float, **details: Any) -> Test:
    """The F test of a ratio of mean squares. With infinite `error_df` it is chi-square."""
    if error_df == math.inf:
        return Test(name, ratio * df, (df,), float(special.chdtrc(df, ratio * df)), **details)
    return Test(name, ratio, (df, error_df), float(special.fdtrc(df, error_df, ratio)), **details)


def t_quantile(df: Any, level: float) -> Any:
    """The half-width of a two-sided interval, in standard errors."""
    return special.stdtrit(df, (1 + require_probability("level", level)) / 2)


def t_tests(
    estimate: Floats, loadings: Floats, df: Floats | float, index: pd.Index, level: float = 0.95
) -> pd.DataFrame:
    """Each estimate with its standard error, test and interval."""
    error = row_lengths(loadings)
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit
        statistic = estimate / error
    half, df = t_quantile(df, level) * error, np.full(len(error), df)
    p_value = 2 * special.stdtr(df, -np.abs(statistic))
    cells = [estimate, error, df, statistic, p_value, estimate - half, estimate + half]
    return number_table(cells, _COLUMNS, index)


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """What a method of fitting found, for the working columns of its `Runs`.

    Attributes
    ----------
    title : str
        The method, such as ``"Least squares"``.
    coefficients : ndarray, shape (p,)
    root : ndarray, shape (p, r)
        The covariance of the coefficients is ``root @ root.T``. NaN if there is no estimate.
    df : float
        Of the t tests; infinite for z tests.
    scale : float
        The standard deviation of a run of weight 1. NaN if there is no estimate.
    notes : tuple of str
        Sentences to print with the fit.
    objective : float or None
        The loss that was minimized, where that is not a sum of squares.
    least_squares : LeastSquares or None
        The whitened solution. Without it, R2, PRESS and lack of fit have no meaning.
    noise : NoiseFit or None
    small_sample : SmallSample or None
        Gives each test its own degrees of freedom, in place of `df`.
    sandwich : str
        The kind, such as ``"hc3"``, if `root` allows for errors of an unknown covariance.
    strata : tuple of Groups
        Random groups whose variance the model leaves no runs to estimate, the finest first.
    """

    title: str
    coefficients: Floats
    root: Floats
    df: float
    scale: float
    notes: tuple[str, ...] = ()
    objective: float | None = None
    least_squares: LeastSquares | None = None
    noise: NoiseFit | None = None
    small_sample: SmallSample | None = None
    sandwich: str = ""
    strata: tuple[Groups, ...] = ()

    @property
    def known_scale(self) -> bool:
        """Whether the size of the errors was given, by `sigma` or by a covariance."""
        return self.df == math.inf

    @property
    def is_exact(self) -> bool:
        """Whether the size of the errors was estimated from nothing but rounding error."""
        solution = self.least_squares
        return not self.known_scale and (solution.is_exact if solution else not self.root.any())

    def likelihood(self, runs: Runs) -> tuple[float, int] | None:
        """The log-likelihood and its number of parameters, where it is not least squares'."""
        return None

    def table(self, rows: Floats, names: Sequence[str], level: float = 0.95) -> pd.DataFrame:
        """Estimate and test each of the combinations ``rows @ coefficients``."""
        df = self.small_sample.df(rows) if self.small_sample else self.df
        return t_tests(
            rows @ self.coefficients, rows @ self.root, df, text_index(names, "term"), level
        )

    def test(self, name: str, rows: Floats) -> Test:
        """The Wald test that ``rows @ coefficients`` are all zero."""
        ratio = wald(rows, self.coefficients, self.root) / len(rows)
        factor, df = self.joint(rows)
        return f_test(name, factor * ratio, len(rows), df)

    def joint(self, rows: Floats) -> tuple[float, float]:
        """The factor for the F statistic of these rows, and its denominator df."""
        adjustment = self.noise.adjustment if self.noise and len(rows) > 1 else self.small_sample
        return adjustment.joint(rows) if adjustment else (1.0, self.df)


def wald(rows: Floats, coefficients: Floats, root: Floats) -> float:
    """The squared length of ``rows @ coefficients``, in its own standard errors."""
    if len(rows) == 1:  # most terms, which need no decomposition
        error = math.hypot(*(rows[0] @ root).tolist())
        return (ratio := float(rows[0] @ coefficients) / error) * ratio if error else math.inf
    spread = np.asarray(np.linalg.qr((rows @ root).T, mode="r"))
    if not np.diag(spread).all():  # an exact fit
        return math.inf
    standardized = np.linalg.solve(spread.T, rows @ coefficients)
    return float(standardized @ standardized)
