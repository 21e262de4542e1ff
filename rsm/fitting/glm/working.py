"""What fits by a likelihood share: each is least squares on a weighted working response."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.columns import number_table
from rsm.core.errors import RSMError
from rsm.core.notes import Note, call, option
from rsm.fitting.data.runs import Runs
from rsm.fitting.gls.maximum_likelihood import ConvergenceError
from rsm.fitting.gls.noise_parameters import random_effects
from rsm.fitting.inference.estimates import Estimates, Test, f_test, t_quantile
from rsm.fitting.least_squares.qr import unchecked
from rsm.fitting.least_squares.sandwich import is_sandwich
from rsm.fitting.regression import Estimator, Regression
from rsm.noise.kinds import Noise, RandomGroups

MEAN_CHECKS = "curvature", "omitted terms", "lack of fit", "drift"
_MOST_ROUNDS = 100
_SETTLED = 1e-3  # of a run's own standard deviation
_LONGEST_STEP = 3.0
_PLAIN_ROUNDS = 8
_MOST_WORK = 2e7  # runs times the cube of the coefficients, up to which a table refits for each


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodEstimates(Estimates):
    """Estimates whose terms are tested by likelihood ratios, and whose intervals are lopsided.

    `centers` holds each run's mean on the fitted scale, with the shifts of its random groups.
    """

    centers: Floats

    @classmethod
    def like(cls, found: Estimates, **changes: Any) -> Self:
        """From those of a working response."""
        given = {each.name: getattr(found, each.name) for each in fields(Estimates)}
        given |= {"least_squares": None} | changes
        return cls(**given)

    @property
    def classical(self) -> bool:
        """Whether tables are Wald's, as in R."""
        return False

    def squares(self, hypotheses: Floats) -> Floats | None:
        """The likelihood ratios that each of (m, k, p) rows are zero, as k times F, if any."""
        raise NotImplementedError

    def further(self, rows: Floats) -> tuple[Floats, Floats]:
        """How much lower, and higher, these combinations may be than their errors suggest."""
        raise NotImplementedError

    def test(self, name: str, rows: Floats) -> Test:
        """The likelihood-ratio test; with random groups, Wald's."""
        if (squares := self.squares(rows[None])) is None:
            return super().test(name, rows)
        return f_test(name, squares.item() / len(rows), len(rows), self.df)

    def table(self, rows: Floats, names: Sequence[str], level: float = 0.95) -> pd.DataFrame:
        """The tests are those of `test`, and no interval contradicts its test."""
        found = super().table(rows, names, level)
        if self.classical or not self.df:
            return found
        estimate, error, df, statistic, p_value, lower, upper = found.to_numpy().T
        below, above = self.further(rows)
        lower, upper = lower - below, upper + above
        quick = len(self.centers) * rows.shape[1] ** 3 <= _MOST_WORK and error.all()
        if quick and (squares := self.squares(rows[:, None])) is not None:
            size, t = np.sqrt(squares), t_quantile(self.df, level)
            statistic, p_value = np.copysign(size, estimate), 2 * special.stdtr(df, -size)
            near = estimate * (1 - t / np.maximum(size, t / 2))  # Miettinen's test-based end
            contrary = (size > t) != (lower * upper > 0)
            lower = np.where(contrary & (estimate > 0), near, lower)
            upper = np.where(contrary & (estimate < 0), near, upper)
        cells = [estimate, error, df, statistic, p_value, lower, upper]
        return number_table(cells, found.columns, found.index)


def working_runs(
    runs: Runs, values: Floats, weights: Floats | None = None, known_scale: bool = False
) -> Runs:
    """The same settings, with normal responses on the fitted scale."""
    given = {each.name: getattr(runs, each.name) for each in fields(Runs)}
    given |= {"original": values, "transform": None, "weights": weights, "known_scale": known_scale}
    return _WorkingRuns(**given)


class _WorkingRuns(Runs):
    def _require_variation(self) -> None:
        """Equal counts are a result like any other."""


def require_only_groups(what: str, kinds: Sequence[Noise], std_errors: str) -> None:
    """Refuse the noise and the standard errors that only least squares has."""
    if not all(isinstance(each, RandomGroups) for each in kinds):
        raise RSMError(f"With {what}, the only ", option("noise"), " is random groups.")
    if is_sandwich(std_errors):
        raise RSMError(option("std_errors", std_errors), f" cannot go with {what}. Leave it out.")


def with_groups(
    linearized: Callable[[Floats], Runs], estimator: Estimator, center: Floats
) -> tuple[Regression, Floats]:
    """Penalized quasi-likelihood (Breslow and Clayton, 1993), from a start for each run's center.

    The mixed model is fitted to the runs as they are `linearized` about their centers, which
    include their groups' shifts, until those settle. Returns the last fit and centers.
    """
    for turn in range(_MOST_ROUNDS):
        fit = Regression.of(linearized(center), estimator)
        if not fit.estimates.df:
            raise RSMError(
                f"The groups have an error of their own, but {fit.why_no_error}. Drop terms that "
                "are constant within groups, or add groups."
            )
        change = fit.fitted + group_shifts(fit) - center
        size = np.abs(fit.runs.weighted(change[:, None])).max() / fit.estimates.scale
        if size < _SETTLED:
            return fit, center
        longest = _LONGEST_STEP * max(np.abs(center).max(), 1) / np.abs(change).max()
        center = center + change * min(1.0 if turn < _PLAIN_ROUNDS else 0.5, longest)
    raise ConvergenceError(
        "The fit with random groups did not converge: the runs say too little about how the groups "
        "differ. Use fewer terms, or add runs."
    )


def with_estimated_scale(found: Estimates, df: float, spare: float) -> Estimates:
    """A mixed model that took its runs' variances as known, with the df of their estimate.

    REML would have had the `spare` df within the groups for them. They have only `df`.
    """
    if found.noise is None or (small := found.small_sample) is None:
        return replace(found, df=df)
    values, axes = np.linalg.eigh(small.at.sensitivity[1] / 2)
    more = np.eye(len(axes), 1) * np.sqrt(max(2 / df - 2 / spare, 0))
    small = replace(small, uncertainty=np.hstack([axes / np.sqrt(np.abs(values)), more]))
    return replace(found, df=df, small_sample=small, noise=replace(found.noise, adjustment=small))


def group_shifts(fit: Regression) -> Floats:
    """The predicted shift of each run's random groups."""
    assert fit.estimates.noise is not None
    pairs = zip(random_effects(fit).values(), fit.estimates.noise.model.groupings, strict=True)
    return np.sum([shifts.to_numpy()[each.codes] for shifts, each in pairs], axis=0)


def with_influence(table: pd.DataFrame) -> pd.DataFrame:
    """Add Cook's distance, from the quantile residuals and the leverages."""
    leverage = table["leverage"]
    spare = (1 - leverage).mask(unchecked(leverage.to_numpy()))
    return table.assign(
        cooks_d=table["quantile_residual"] ** 2 * leverage / (spare * leverage.sum())
    )


def stray_advice(labels: list[Hashable]) -> Note:
    """What to do about outliers, for which these fits have no robust form."""
    return Note(
        "Check the records, and repeat such a run if you can. Leave it out only for a known cause.",
        action=call("study.leave_out", runs=labels),
    )


def deviates(below: Floats, above: Floats) -> Floats:
    """The normal deviates with these two tails, from the one that has its digits."""
    return np.where(below < above, 1, -1) * special.ndtri(np.minimum(below, above) + 1e-300)


def quantile_residuals(below: Floats, above: Floats) -> Floats:
    """Dunn and Smyth's (1996), from the chances of less and of more than was seen.

    They are standard normal if the model is right. The draws are the same on every call.
    """
    at, draws = np.maximum(1 - below - above, 0), np.random.default_rng(0).random(len(below))
    return deviates(below + draws * at, above + (1 - draws) * at)
