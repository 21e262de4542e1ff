"""The distributions of the true mean, and of new runs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.errors import require_probability

Side = Literal[-1, 1]

_FEW_BLOCKS = 3  # their t is 4.3 or more, over twice that of a known variance
_ROUGH_STEPS, _MAX_NEWTON_STEPS = 3, 40
_TINY = 1e-300
_MANY_TAILS, _KNOTS_PER_UNIT, _LAST_KNOT = 200, 256, 20


class NewBlock(NamedTuple):
    """What some fixed blocks say of the shift of a new one, about their mean.

    Of its estimated `variance`, the part `from_error` is expected even if blocks do not differ.
    """

    variance: float
    from_error: float
    df: float

    @classmethod
    def like(cls, shifts: Floats, loadings: Floats) -> NewBlock:
        """Judge it by the blocks' estimated shifts, and the loadings of their errors."""
        share = (1 + 1 / len(shifts)) / (len(shifts) - 1)
        return cls(share * (shifts**2).sum(), share * (loadings**2).sum(), len(shifts) - 1)

    @classmethod
    def total(cls, parts: Iterable[NewBlock]) -> NewBlock | None:
        """The sum of the shifts of several kinds of block, such as a new row and a new column."""
        if len(found := list(parts)) < 2:
            return next(iter(found), None)
        variances, from_error, df = np.array(found).T
        # The df at which the sum has the 95% margin that its parts, each with its own t, add up to.
        t = np.average(special.stdtrit(df, 0.975) ** 2, weights=variances + _TINY) ** 0.5
        return cls(variances.sum(), from_error.sum(), round(special.stdtridf(0.975, t), 6))

    @property
    def few(self) -> bool:
        """Whether the blocks are too few to say much."""
        return self.df < _FEW_BLOCKS


@dataclass(frozen=True, eq=False)
class Prediction:
    """Predictions on the fitted scale, an entry per point.

    Ask it for intervals and chances. Here they follow t distributions; where they do not, a
    subclass overrides `interval`, `run_quantile` and `run_tail`.

    Attributes
    ----------
    mean, variance, df : ndarray
        The fitted mean, the variance of that estimate, and its degrees of freedom.
    run_variance : ndarray
        The variance of the mean of the new runs about the true mean, with that of any random
        groups. NaN where the fit has no estimate of it.
    run_df : ndarray
        The degrees of freedom of ``variance + run_variance``.
    new_block : NewBlock or None
        A further shift of the new runs.
    median : Prediction or None
        What new runs follow, if `mean` is an outer quantile.
    """

    mean: Floats
    variance: Floats
    df: Floats
    run_variance: Floats
    run_df: Floats
    new_block: NewBlock | None = None
    median: Prediction | None = None

    @property
    def run_center(self) -> Floats:
        """The value about which new runs scatter."""
        return (self.median or self).mean

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The confidence interval for the true mean."""
        half = _t(self.df, (1 + require_probability("level", level)) / 2) * np.sqrt(self.variance)
        return self.mean - half, self.mean + half

    def run_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The prediction interval for the mean of the new runs."""
        risk = (1 - require_probability("level", level)) / 2
        return self.run_quantile(risk), self.run_quantile(1 - risk)

    def run_quantile(self, probability: float) -> Floats:
        """The value that the mean of the new runs stays below with this probability."""
        if self.median is not None:
            return self.median.run_quantile(probability)
        t, variance = _t(self.run_df, probability), self.variance + self.run_variance
        squared = t**2 * variance
        if (block := self.new_block) is not None:
            # Banerjee (1961): each variance takes the t of its own degrees of freedom.
            between = _one_t(block.df, float(probability)) ** 2 * block.variance
            squared = np.maximum(squared, between + t**2 * self._within(block))
        return self.mean + np.copysign(np.sqrt(squared), probability - 0.5)

    def run_tail(self, limit: float, side: Side) -> Floats:
        """The chance that the mean of the new runs is below (-1) or above (1) a limit."""
        if self.median is not None:
            return self.median.run_tail(limit, side)
        room = side * (limit - self.mean)
        if np.isinf(limit):
            return (room < 0) * 1.0
        error = np.sqrt(self.variance + self.run_variance + _TINY)
        tail = _upper_tail(self.run_df, np.abs(room) / error)
        if (block := self.new_block) is not None:
            shifted = _banerjee_tail(np.abs(room), block, self._within(block), self.run_df)
            tail = np.maximum(tail, shifted)
        return np.where(room < 0, 1 - tail, tail)

    def run_room(self, limit: float, side: Side, risk: float, tabled: bool = False) -> Floats:
        """Positive where `run_tail` is below this risk. It is smooth, also for counts.

        A long search may have it `tabled`, which can be quicker, and keeps about four decimals.
        """
        return side * (limit - self.run_quantile(1 - risk if side > 0 else risk))

    @property
    def run_spread(self) -> Floats:
        """The `run_room` of about one standard deviation."""
        return np.ptp(self.run_interval(0.68), axis=0) / 2

    def lowered(self, amount: Floats) -> Self:
        """The same after a correction of the mean, which is as uncertain as it is large."""
        variance, median = self.variance + amount**2, self.median and self.median.lowered(amount)
        return replace(self, mean=self.mean - amount, variance=variance, median=median)

    def _within(self, block: NewBlock) -> Floats:
        return np.maximum(self.variance + self.run_variance - block.from_error, 0)


def _t(df: Floats, probability: float) -> Floats | float:
    if len(df) and (df == df[0]).all():
        return _one_t(float(df[0]), float(probability))
    return special.stdtrit(df, probability)


@lru_cache(maxsize=256)
def _one_t(df: float, probability: float) -> float:
    return float(special.stdtrit(df, probability))


def _upper_tail(df: Floats | float, t: Floats) -> Floats:
    """The chance that a t distribution exceeds each t >= 0.

    Many values on one df are read from a table, to about eight digits and several times faster.
    """
    one = np.ravel(df)[:1]
    if len(t) < _MANY_TAILS or np.any(df != one) or not (one > 0).all() or np.isnan(t).any():
        return special.stdtr(df, -t)
    if np.isinf(one[0]):
        return special.ndtr(-t)
    place = np.minimum(np.arcsinh(t), _LAST_KNOT) * _KNOTS_PER_UNIT
    knot = place.astype(np.intp)
    a, b, c, d = (each.take(knot) for each in _tail_table(float(one[0])))
    place -= knot
    return np.exp(a + place * (b + place * (c + place * d)))


@lru_cache(maxsize=16)
def _tail_table(df: float) -> Floats:
    """Cubic Hermite pieces of the log tail, against arcsinh(t)."""
    t = np.sinh(np.arange(_LAST_KNOT * _KNOTS_PER_UNIT + 2) / _KNOTS_PER_UNIT)
    logs = np.log(special.stdtr(df, -t) + _TINY)
    slopes = -np.exp(_log_density(df, t) - logs) * np.hypot(1, t) / _KNOTS_PER_UNIT
    rise, first, last = np.diff(logs), slopes[:-1], slopes[1:]
    return np.array([logs[:-1], first, 3 * rise - 2 * first - last, first + last - 2 * rise])


def _banerjee_tail(distance: Floats, block: NewBlock, within: Floats, df: Floats) -> Floats:
    """The tail at which the two t quantiles u and v give ``within u^2 + between v^2 = distance^2``.

    Newton's method finds log(v / u), at which both have the same tail.
    """
    between, df = block.variance + _TINY, np.minimum(df, 1e7)
    df = df[:1] if (df == df[:1]).all() else df
    distance = np.clip(distance / np.sqrt(within + between), 1e-6, 1e6) * np.sqrt(within + between)
    # The start takes t to be normal in sqrt((df - 1/2) log(1 + t^2 / df)), after Wallace (1959).
    ratio, rate = np.ones(len(distance)), (block.df - 0.5) / np.maximum(df - 0.5, 0.5)
    for _ in range(_ROUGH_STEPS):
        squared = distance**2 / (between + within / ratio**2)
        exponent = np.minimum(rate * np.log1p(squared / block.df), 100)
        ratio = np.sqrt(squared / (df * np.expm1(exponent)))
    tails, going = np.empty(len(distance)), np.arange(len(distance))
    for _ in range(_MAX_NEWTON_STEPS):
        total = within[going] + between * ratio**2
        u, share = distance[going] / np.sqrt(total), between * ratio**2 / total
        inner, inner_rate = _log_tail(df if len(df) == 1 else df[going], u)
        outer, outer_rate = _log_tail(block.df, ratio * u)
        step = (outer - inner) / (share * inner_rate + (1 - share) * outer_rate)
        tails[going] = outer - step * (1 - share) * outer_rate
        far = np.abs(step) > 1e-5  # the error that is left is about the square of this
        going, ratio = going[far], (ratio * np.exp(np.clip(step, -1.5, 1.5)))[far]
        if not len(going):
            break
    return np.exp(tails)


def _log_density(df: Floats | float, t: Floats | int) -> Floats:
    return -(df + 1) / 2 * np.log1p(t**2 / df) - special.betaln(0.5, df / 2) - np.log(df) / 2


def _log_tail(df: Floats | float, t: Floats) -> tuple[Floats, Floats]:
    """The log of a t distribution's upper tail, and how fast that falls with log t."""
    log_tail = np.log(_upper_tail(df, t) + _TINY)
    return log_tail, t * np.exp(_log_density(df, t) - log_tail) + _TINY
