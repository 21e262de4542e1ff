"""From a start to the nearest least sum of squares, and whether that was truly reached.

Plain Gauss-Newton steps cost least, and often do. Where they fail, MINPACK's Levenberg-Marquardt
starts afresh. It judges by the sum of squares, which hides half of the digits, so careful steps
finish the work, and their size is the test of convergence.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from rsm.core.arrays import Bools, Floats, Ints
from rsm.core.models.curve import Columns, ModelCurve
from rsm.fitting.least_squares.qr import triangle_of

_MANY_ROWS, _FIRST_ROWS = 5_000, 2_000  # with many rows, the long way is gone on a sample
_EVALUATIONS = 400  # for each parameter: enough for NIST's long, curved valleys
_PLAIN_STEPS, _POLISHES, _MISSES = 12, 40, 2
_NEAR = 1e-12  # the share of the sum of squares left to gain, at which one polish usually settles
_CONVERGED = 0.01  # the step that may be left, in standard errors
_SETTLED = 5e-9  # the step that is not worth taking, as a share of each parameter
_ROUNDING = 1e-11  # of the responses: residuals so small are an exact fit
_PROBE = 0.05  # in standard errors
_WALL = 1e100  # the residual of values that are out of bounds, or for which the model fails


class Residuals(NamedTuple):
    """A least-squares problem.

    Attributes
    ----------
    at : callable
        From the parameters to the residuals, as fitted minus observed.
    linearized : callable
        The same, with their (n, p) derivatives.
    bounds : ndarray, shape (2, p)
    size : float
        The length of the responses, to judge rounding by.
    """

    at: Callable[[Floats], Floats]
    linearized: Callable[[Floats], tuple[Floats, Floats]]
    bounds: Floats
    size: float

    def holding(self, held: Bools, values: Floats) -> Residuals:
        """The problem in the other parameters."""
        free = np.flatnonzero(~held)

        def whole(part: Floats) -> Floats:
            found = values.copy()
            found[free] = part
            return found

        def linearized(part: Floats) -> tuple[Floats, Floats]:
            residuals, slopes = self.linearized(whole(part))
            return residuals, slopes[:, free]

        return Residuals(lambda x: self.at(whole(x)), linearized, self.bounds[:, free], self.size)


@dataclass(frozen=True, eq=False)
class Sample:
    """A curve and the runs to fit it to. The shifts of any blocks are projected out.

    Attributes
    ----------
    curve : ModelCurve
    columns : mapping
        The settings, in natural units.
    observed : ndarray
    root_weights : ndarray or None
    blocks : ndarray of shape (n, blocks - 1), or None
    """

    curve: ModelCurve
    columns: Columns
    observed: Floats
    root_weights: Floats | None
    blocks: Floats | None

    def __len__(self) -> int:
        return len(self.observed)

    def thinned(self, count: int) -> Sample:
        """At most so many runs, which are always the same ones."""
        if len(self) <= count:
            return self
        rows = _some_rows(len(self), count)
        columns = {name: each[rows] for name, each in self.columns.items()}
        others = (None if each is None else each[rows] for each in (self.root_weights, self.blocks))
        return Sample(self.curve, columns, self.observed[rows], *others)

    @cached_property
    def model(self) -> Any:
        """The curve at these settings."""
        return self.curve.at(self.columns)

    @cached_property
    def _shifts(self) -> Floats:
        assert self.blocks is not None
        weights = 1 if self.root_weights is None else self.root_weights[:, None]
        return np.linalg.qr(self.blocks * weights)[0]

    def whiten(self, rows: Floats) -> Floats:
        """Weigh values that have the runs on their last axis, and take out the blocks."""
        if self.root_weights is not None:
            rows = rows * self.root_weights
        return rows if self.blocks is None else rows - (rows @ self._shifts) @ self._shifts.T

    @property
    def residuals(self) -> Residuals:
        """The problem of fitting them."""
        model, observed, whiten = self.model, self.observed, self.whiten

        def linearized(values: Floats) -> tuple[Floats, Floats]:
            mean, slopes = model.with_derivatives(values)
            mean -= observed
            return whiten(mean), whiten(slopes.T).T

        weighted = observed if self.root_weights is None else observed * self.root_weights
        size = math.sqrt(weighted @ weighted)
        return Residuals(
            lambda values: whiten(model.value(values) - observed),
            linearized,
            self.curve.bounds,
            size,
        )


@lru_cache(maxsize=8)
def _some_rows(rows: int, count: int) -> Ints:
    return np.random.default_rng(0).choice(rows, count, replace=False, shuffle=False)


@dataclass(frozen=True, eq=False)
class LocalMinimum:
    """Where a descent ended.

    Attributes
    ----------
    values : ndarray
    sum_sq : float
        Infinite if the model or its derivatives are undefined there.
    triangle : ndarray
        The R of the derivatives by the parameters that are not at a bound.
    step : ndarray
        The Gauss-Newton step that is left.
    converged : bool
    """

    values: Floats
    sum_sq: float
    triangle: Floats
    step: Floats
    converged: bool


def fit_from(sample: Sample, start: Floats) -> LocalMinimum:
    """Descend from a start, on all of the runs."""
    if len(sample) > _MANY_ROWS:
        with np.errstate(all="ignore"):
            rough = _marquardt(sample.thinned(_FIRST_ROWS).residuals, start, 1e-4)[0]
            found = _polish(sample.residuals, rough, _POLISHES)
        if found.converged:
            return found
    return descend(sample.residuals, start)


@np.errstate(all="ignore")
def descend(problem: Residuals, start: Floats, polishes: int = _POLISHES) -> LocalMinimum:
    """Find the nearest minimum. With no `polishes`, only the sum of squares has all its digits."""
    if not len(start):
        sum_sq = _sum_sq(problem.at(start))
        return LocalMinimum(start, sum_sq, np.empty((0, 0)), start, sum_sq < math.inf)
    near = _gauss_newton(problem, start)
    if near is not None and (found := _polish(problem, near, polishes)).converged:
        return found
    values, tolerance = start, 1e-7
    for _ in range(3):
        values, blocked = _marquardt(problem, values, tolerance)
        found = _polish(problem, values, polishes)
        if found.converged or found.sum_sq == math.inf:
            return found
        if blocked and (found := _along_bounds(problem, found, polishes)).converged:
            return found
        values, settled = _probe(problem, found)
        if settled:
            return replace(found, converged=True)
        if values is found.values and tolerance < 1e-7:
            break
        tolerance = 1e-15
    return found


def _sum_sq(residuals: Floats) -> float:
    total = float(residuals @ residuals)
    return total if total < _WALL else math.inf


def _within(bounds: Floats, values: Floats) -> bool:
    return bool(((bounds[0] <= values) & (values <= bounds[1])).all())


def _gauss_newton(problem: Residuals, start: Floats) -> Floats | None:
    """A point near a minimum, if plain steps lead there. One of them may be halved."""
    values, trial, wanted, halved = start, start, _WALL, False
    bounded = np.isfinite(problem.bounds).any()
    for _ in range(_PLAIN_STEPS):
        residuals, slopes = problem.linearized(trial)
        if not (sum_sq := residuals @ residuals) < wanted:
            if halved:
                break
            trial, halved = (values + trial) / 2, True
            continue
        _, step, singular = lapack.dposv(slopes.T @ slopes, pull := residuals @ slopes)
        values, trial, gain = trial, trial - step, pull @ step
        if singular or not gain < _WALL or (bounded and not _within(problem.bounds, trial)):
            break
        if gain <= _NEAR * sum_sq + (_ROUNDING * problem.size) ** 2:
            return trial
        wanted = sum_sq - gain / 4  # with less of the promised gain, MINPACK shortens its steps
    return None


def _marquardt(problem: Residuals, start: Floats, tolerance: float) -> tuple[Floats, bool]:
    """Where MINPACK stops, and whether a bound stood in its way."""
    from scipy.optimize import leastsq

    first, blocked = problem.at(start), [False]
    if _sum_sq(first) == math.inf:
        return start, False
    bounded, key = np.isfinite(problem.bounds).any(), start.tobytes()
    at_start: list[Floats] = []  # SciPy asks for it three times

    def residuals(values: Floats) -> Floats:
        if values.tobytes() == key:
            return first.copy()
        if bounded and not _within(problem.bounds, values):
            blocked[0] = True
        elif (found := problem.at(values)) @ found < _WALL:
            return found
        return np.full(len(first), _WALL)

    def slopes(values: Floats) -> Floats:
        if values.tobytes() != key:
            return problem.linearized(values)[1].T
        at_start[:] = at_start or [problem.linearized(values)[1].T]
        return at_start[0].copy()

    values = leastsq(
        residuals,
        start,
        Dfun=slopes,
        col_deriv=True,
        full_output=True,
        ftol=tolerance,
        xtol=tolerance / 100,
        maxfev=_EVALUATIONS * len(start),
    )[0]
    return values, blocked[0]


def _factored(residuals: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The R of the slopes, and Q' times the residuals."""
    n, p = slopes.shape
    if n > _MANY_ROWS:
        products = np.array([column @ slopes for column in slopes.T])
        triangle, failed = lapack.dpotrf(products)
        if not failed and (triangle.diagonal() ** 2 > 1e-6 * products.diagonal()).all():
            return triangle, lapack.dtrtrs(triangle, residuals @ slopes, trans=1)[0]
    both = np.empty((n, p + 1), order="F")
    both[:, :p], both[:, p] = slopes, residuals
    factor = triangle_of(both)
    return factor[:p, :p], factor[:p, p]


def covariance_root(problem: Residuals, values: Floats) -> Floats:
    """Of the estimates at a minimum, with the error's variance taken from the residuals."""
    residuals, slopes = problem.linearized(values)
    variance = residuals @ residuals / (len(residuals) - len(values))
    return math.sqrt(variance) * lapack.dtrtri(_factored(residuals, slopes)[0])[0]


def _polish(problem: Residuals, values: Floats, steps: int) -> LocalMinimum:
    """Gauss-Newton steps for as long as they shrink, with Anderson's (1965) acceleration."""
    best: LocalMinimum | None = None
    least, floor, earlier, misses = math.inf, (_ROUNDING * problem.size) ** 2, None, 0
    slowest = 0.0
    for _ in range(steps + 1):
        residuals, slopes = problem.linearized(values)
        sum_sq, (triangle, effects) = _sum_sq(residuals), _factored(residuals, slopes)
        df = max(len(residuals) - len(values), 1)
        del residuals, slopes  # the next step reuses their memory: fresh pages cost more than sums
        gain, (step, singular) = float(effects @ effects), lapack.dtrtrs(triangle, -effects)
        sum_sq = sum_sq if gain < math.inf else math.inf
        variance = sum_sq / df
        if best is None or (gain < least and sum_sq <= best.sum_sq * (1 + 1e-9) + floor):
            converged = sum_sq < math.inf and gain <= _CONVERGED**2 * variance + floor
            # Steps shrink no more slowly than they have, which bounds the one after this.
            slowest = max(slowest, math.sqrt(gain / least) if best else 0.0)
            rate = slowest or 1.0
            best, least = LocalMinimum(values, sum_sq, triangle, step, converged), gain
            if converged and (rate * np.abs(step) <= _SETTLED * np.abs(values)).all():
                ahead = rate < 1 and _within(problem.bounds, values + step)
                return (
                    LocalMinimum(values + step, max(sum_sq - gain, 0), triangle, step, True)
                    if ahead
                    else best
                )
        else:  # in a curved valley, one step leaves the floor and the next comes back
            earlier, misses = None, misses + 1
        if singular or misses > _MISSES or sum_sq == math.inf:
            break
        plain = values = values + step
        if earlier is not None and gain < variance:
            change = triangle @ (step - earlier[0])
            values = plain + (effects @ change) / (change @ change) * (plain - earlier[1])
        earlier = (step, plain) if best.step is step else None
        if not _within(problem.bounds, values):
            break
    assert best is not None
    return best


def _along_bounds(problem: Residuals, stalled: LocalMinimum, polishes: int) -> LocalMinimum:
    """Hold at its bound each parameter that presses on one, and fit the rest (an active set)."""
    found, (low, high) = stalled, problem.bounds
    values, held = stalled.values.copy(), np.zeros(len(low), dtype=bool)
    for _ in range(3 * len(low)):
        # Of the bounds that the step would cross, the first is the one that stalled it.
        room = (np.where(found.step < 0, low, high) - values) / found.step
        room = np.where(held | np.isnan(room), np.inf, room)
        if not found.converged and room.min() < 1:
            held[first := room.argmin()] = True
            values[first] = (low if found.step[first] < 0 else high)[first]
        else:
            residuals, slopes = problem.linearized(values)
            pull = np.where(values == low, -1, 1) * held * (residuals @ slopes)
            pull = np.nan_to_num(pull / np.linalg.norm(slopes, axis=0))
            if not (found.converged and pull.max() > 1e-6 * math.sqrt(found.sum_sq)):
                break
            held[pull.argmax()] = False
        rest, step = problem.holding(held, values), np.zeros(len(low))
        if held.all():
            part = descend(rest, values[:0])
        else:
            part = _polish(rest, _marquardt(rest, values[~held], 1e-12)[0], polishes)
        values = values.copy()
        values[~held], step[~held] = part.values, part.step
        found = replace(part, values=values, step=step)
        values = values.copy()
    else:
        found = replace(found, converged=False)
    return found if found.sum_sq <= stalled.sum_sq * (1 + 1e-9) else stalled


def _probe(problem: Residuals, found: LocalMinimum) -> tuple[Floats, bool]:
    """A lower point nearby, if there is one; and whether every direction plainly leads up.

    At a kink, or in the rough output of a simulator, the derivatives cannot show a minimum.
    """
    if len(found.triangle) < len(found.values) or not found.triangle.diagonal().all():
        return found.values, False
    variance = found.sum_sq / max(len(problem.at(found.values)) - len(found.values), 1)
    onward = found.step / np.linalg.norm(found.triangle @ found.step)
    moves = _PROBE * math.sqrt(variance) * np.vstack([lapack.dtrtri(found.triangle)[0].T, onward])
    points = [x for x in found.values + np.vstack([moves, -moves]) if _within(problem.bounds, x)]
    rises = np.array([_sum_sq(problem.at(x)) - found.sum_sq for x in points]) / variance
    if len(rises) and rises.min() < -(_CONVERGED**2):
        return points[rises.argmin()], False
    return found.values, len(rises) > len(moves) and rises.min() > 0 and rises.max() < 1
