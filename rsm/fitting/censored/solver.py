"""The peak of the censored normal likelihood (Tobin, 1958).

Olsen's (1978) parameters, the coefficients over sigma and then 1 / sigma, make it concave.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from scipy.linalg import lapack

from rsm.core.arrays import Floats, Ints

Parts = tuple[Floats, Floats, Floats]

_MOST_STEPS = 100
_TOLERANCE = 1e-7  # of a step, in standard errors
_ROUGHLY = 1e-4  # where only the height counts
_SURE_STEP = 0.3  # so near the peak, a whole step cannot overshoot
_RUNAWAY = 1e-2  # a step this long in sigmas that gains nothing is on its way to infinity
_ROUNDS = 3
# Firth's half would pull a wholly censored level too near its limit for intervals to cover.
_DOUBT = 0.1
# With a thousandth of the doubt, a run that nothing else holds sinks about 2 sigmas further, and
# one that others hold far less than `_HELD`. Intervals then reach some 10 sigmas past its limit,
# or `_FURTHER` past where the measured runs would put it.
_LESS_DOUBT, _HELD, _REACH, _FURTHER = 1e-3, 0.5, 5.0, 8.0


@dataclass(frozen=True, eq=False)
class CensoredLikelihood:
    """Each row, times the parameters, is a standardized residual; censored ones are `beyond`.

    Attributes
    ----------
    exact : ndarray, shape (m, p + 1)
    beyond : ndarray, shape (c, p + 1)
        Signed to give how far the mean lies beyond the limit.
    count : float
        The measured runs, less any that the coefficients use up.
    doubts : ndarray, shape (c,), or None
        The share of a run on the other side of each limit, which keeps estimates finite.
    """

    exact: Floats
    beyond: Floats
    count: float
    known_scale: bool = False
    doubts: Floats | None = None

    @classmethod
    def of(cls, augmented: Floats, sides: Ints, known_scale: bool) -> CensoredLikelihood:
        """From weighted columns, of which the last holds the responses and limits."""
        rows, censored = (
            augmented.T * np.r_[np.ones(augmented.shape[1] - 1), -1][:, None],
            sides != 0,
        )
        beyond = np.compress(censored, rows, axis=1) * sides[censored]
        exact = np.compress(~censored, rows, axis=1)
        return cls(exact.T, beyond.T, exact.shape[1], known_scale)

    @cached_property
    def _products(self) -> Floats:
        return self.exact.T @ self.exact

    @cached_property
    def free(self) -> Floats:
        """The directions in which the parameters can move."""
        return np.eye(len(self._products))[:, : -1 if self.known_scale else None]

    def censored_parts(self, parameters: Floats) -> Parts:
        """Each censored run's log-likelihood, its slope and minus its curvature, by its depth."""
        depth = self.beyond @ parameters
        value, slope, weight = _probit(depth)
        if self.doubts is None:
            return value, slope, weight
        other = self.doubts * np.array(_probit(-depth))
        return value + other[0], slope - other[1], weight + other[2]

    def at(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood without its constant, its gradient, and the observed information."""
        values, slopes, weights = self.censored_parts(parameters)
        pull, precision = self._products @ parameters, parameters[-1]
        value = values.sum() - parameters @ pull / 2 + self.count * math.log(precision)
        gradient = slopes @ self.beyond - pull
        information = (self.beyond.T * weights) @ self.beyond + self._products
        gradient[-1] += self.count / precision
        information[-1, -1] += self.count / precision**2
        return float(value), gradient, information

    def peak(
        self, start: Floats, free: Floats | None = None, tolerance: float = _TOLERANCE
    ) -> Peak | None:
        """Newton's method, along the `free` directions. None if there is no finite peak."""
        free = self.free if free is None else free
        parameters, (value, gradient, information) = start, self.at(start)
        for _ in range(_MOST_STEPS if free.size else 0):
            _, step, failed = lapack.dposv(free.T @ information @ free, gradient @ free)
            if failed:
                return None
            step = free @ step
            if (size := math.sqrt(abs(step @ gradient))) < tolerance:
                if self.doubts is None and np.abs(self.beyond @ step).max(initial=0) > _RUNAWAY:
                    return None
                return Peak(parameters + step, value, information)
            if step[-1] < -0.8 * parameters[-1]:
                step *= -0.8 * parameters[-1] / step[-1]
            while (there := self.at(parameters + step))[0] < value and size > _SURE_STEP:
                step, size = step / 2, size / 2
            parameters, (value, gradient, information) = parameters + step, there
        return None if free.size else Peak(parameters, value, information)

    def restricted(self, start: Floats) -> tuple[CensoredLikelihood, Peak] | None:
        """The likelihood for small samples, and its peak.

        As in REML, the measured runs lose their leverage from the count that sigma rests on. As in
        Firth's method, each censored run puts some of its leverage on the other side of its limit.
        """
        weights: Floats = np.ones(len(self.beyond))
        parameters = start
        beyond, width = self.beyond[:, :-1], len(start) - 1
        for _ in range(_ROUNDS):
            inverse = np.linalg.inv(self._products[:-1, :-1] + (beyond.T * weights) @ beyond)
            leverages = weights * np.einsum("ij,ij->i", beyond @ inverse, beyond)
            count = max(self.count - width + leverages.sum(), 1e-3)
            found = replace(self, count=count, doubts=_DOUBT * leverages)
            if (peak := found.peak(parameters)) is None:
                return None
            parameters = peak.parameters
            weights = self.censored_parts(parameters)[2] + 1e-12
        assert peak is not None
        return found, peak

    def loosened(self, peak: Peak) -> tuple[Floats | None, CensoredLikelihood, Peak]:
        """A column for each censored run that only its doubt holds near its limit, if any.

        The runs cannot say how far beyond it lies, so the coefficients may be off by that column.
        Tests must then rest on next to no doubt: the likelihood for them follows, with its peak.
        Both keep this sigma.
        """
        assert self.doubts is not None
        weak = replace(self, doubts=_LESS_DOUBT * self.doubts, known_scale=True)
        if self.doubts.sum() < _DOUBT / 4 or (top := weak.peak(peak.parameters)) is None:
            return None, self, peak
        sunk = self.beyond @ (top.parameters - peak.parameters) - _HELD
        if not (loose := sunk > 0).any():
            return None, self, peak
        # Each sinks the way that costs the measured runs least, and has its leverage's share in it.
        rows, weights = self.beyond[loose, :-1].T, self.censored_parts(peak.parameters)[2][loose]
        ways, pulls = (np.linalg.solve(each.information[:-1, :-1], rows) for each in (top, peak))
        shares = weights * np.vecdot(pulls.T, rows.T) / np.vecdot(ways.T, rows.T)
        reach = np.minimum(_REACH * sunk, sunk + _FURTHER)[loose]
        return ways * shares * reach * peak.scale, weak, top

    def rise(self, peak: Peak, held: Floats) -> float:
        """Twice the loss of log-likelihood, at its sigma, if these combinations are held at 0."""
        rows, start = held[:, :-1], peak.parameters.copy()
        across = np.linalg.solve(peak.information[:-1, :-1], rows.T)
        start[:-1] -= across @ np.linalg.solve(rows @ across, held @ start)
        free = np.eye(len(start), len(across)) @ np.linalg.svd(rows)[2][len(rows) :].T
        lower = self.peak(start, free, _ROUGHLY)
        return math.nan if lower is None else max(2 * (peak.value - lower.value), 0.0)


@dataclass(frozen=True, eq=False)
class Peak:
    """The parameters there, the log-likelihood without its constant, and the information."""

    parameters: Floats
    value: float
    information: Floats

    @property
    def scale(self) -> float:
        """Sigma."""
        return float(1 / self.parameters[-1])

    @property
    def coefficients(self) -> Floats:
        """Those of the columns."""
        return self.parameters[:-1] * self.scale

    def root(self, known_scale: bool) -> Floats:
        """A root of the coefficients' covariance, by the delta method."""
        kept = slice(-1 if known_scale else None)
        inverse = lapack.dtrtri(lapack.dpotrf(self.information[kept, kept])[0])[0]
        if known_scale:
            return np.asarray(inverse)
        return self.scale * (inverse[:-1] - self.coefficients[:, None] * inverse[-1])


def _probit(depth: Floats) -> Parts:
    value = special.log_ndtr(depth)
    slope = np.exp(-(depth**2) / 2 - value) / math.sqrt(2 * math.pi)
    return value, slope, np.minimum(np.maximum(slope * (slope + depth), 0), 1)
