"""The distribution of new runs that follow a family."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy import special

from rsm.core.arrays import Floats
from rsm.family.kinds import Family
from rsm.fitting.data.families import LinkTransform
from rsm.fitting.glm.working import deviates
from rsm.fitting.prediction.distribution import Prediction, Side
from rsm.fitting.prediction.export import Numbers

_NODES, _WEIGHTS = special.roots_hermitenorm(13)
_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()
# This share of eta's variance widens the family itself, which fills the gaps between the nodes.
_FOLDED = 0.2
# Cornish and Fisher's term for the log of one count is 1 at 95%. A fitted mean, which also has
# negative weights on some counts, needs less to cover (benchmarks/families.py).
SKEW = 0.6
_ROUNDING = 1e-9
_MOST_HALVINGS = 64
_FARTHEST = 30.0  # in eta, or in standard deviations
# A table's knots: how far eta is from an edge, in standard deviations; and the angle whose tangent
# is eta's own over the family's. Within 3 deviates, nine trials erred by 3e-4 at worst.
_DISTANCES, _ANGLES = np.linspace(-8, 8, 129), np.linspace(0, 1.2, 25)


@dataclass(frozen=True, eq=False, kw_only=True)
class FamilyPrediction(Prediction):
    """New runs scatter by their family, about an eta that is itself uncertain.

    A limit is turned into the normal deviate that has its chance. The t distributions of
    `Prediction` then allow for an estimated spread and for few blocks.

    Attributes
    ----------
    size : ndarray
        The trials or the exposure of the new runs together.
    dispersion : ndarray
        Their variance at a given eta, as a multiple of the family's.
    wander : ndarray
        The variance of their eta about the true mean: that of groups, and extra spread.
    """

    family: Family
    size: Floats
    dispersion: Floats
    wander: Floats

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Few events say less of how rare they are than of how common, so it leans that way."""
        (lower, upper), bend = super().interval(level), np.clip(self.family.bend(self.mean), -1, 1)
        lean = (
            SKEW
            * self.family.bias_reduced
            * bend
            * np.minimum(self.variance, np.sqrt(self.variance))
        )
        return lower - np.maximum(lean, 0), upper - np.minimum(lean, 0)

    def numbers(self) -> Numbers:
        """What a page's script needs of the first point, besides its eta."""
        return {
            "kind": type(self.family).__name__,
            "size": self.size.item(0),
            "dispersion": self.dispersion.item(0),
            "folded": _FOLDED * self.family.room_for_spread(self.size).item(0),
            "skew": SKEW * self.family.bias_reduced,
            "nodes": _NODES.tolist(),
            "weights": _WEIGHTS.tolist(),
        }

    def run_quantile(self, probability: float) -> Floats:
        """For counts, the least rate that is not exceeded with this probability."""
        wanted, family = self._deviate_for(probability), self.family
        if np.isnan(wanted).all():  # nothing is known of the spread
            return wanted
        reach = np.minimum(np.abs(wanted) * np.sqrt(self._eta_variance), _FARTHEST)
        whole = family.counts
        mean = self.size * family.mean(np.minimum(self.mean + 2 * reach, 2 * _FARTHEST))
        low, high = -np.ones(len(mean)), np.ceil(4 * (mean + self.dispersion * (1 + wanted**2)))
        if family.bounded:
            high = np.minimum(high, self.size)
        if not whole:
            low, high = np.log(self.size) + self.mean + [[-_FARTHEST], [_FARTHEST]]
        for _ in range(_MOST_HALVINGS):
            if ((high - low) <= np.maximum(whole or 1e-6, _ROUNDING * high)).all():
                break
            middle = np.ceil((low + high) / 2) if whole else (low + high) / 2
            enough = self._deviate(middle + 0.5 if whole else np.exp(middle)) >= wanted
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        if not whole:
            return high - np.log(self.size)
        # A result that equals an end lies inside the interval, whatever the rounding.
        end = LinkTransform.of(family).forward(high / self.size)
        return end + np.copysign(1e-13, probability - 0.5)

    def run_tail(self, limit: float, side: Side) -> Floats:
        if np.isinf(limit):
            return super().run_tail(limit, side)
        return self._normal(-self._room(limit, side) * self._width).run_tail(0.0, 1)

    def run_room(self, limit: float, side: Side, risk: float, tabled: bool = False) -> Floats:
        return self._room(limit, side, tabled) - self._deviate_for(1 - risk)

    @property
    def run_spread(self) -> Floats:
        return np.ones(len(self.mean))

    def _room(self, limit: float, side: Side, tabled: bool = False) -> Floats:
        """How far within a limit new runs are, as a normal deviate.

        A limit that is finer than one event must hold for the true rate as well. A single trial
        has no rate of its own, so there only the true one counts.
        """
        total = self.size * LinkTransform.of(self.family).inverse(np.asarray(limit))
        deviate = self._tabled_deviate if tabled else self._deviate
        if not self.family.counts:
            return side * deviate(total)
        edge = side * (np.floor(side * total * (1 + side * 1e-12) + _ROUNDING) + 0.5)
        room = side * deviate(edge)
        true = side * (limit - self.mean) / np.sqrt(self._eta_variance + 1e-300)
        binomial = self.family.bounded
        events = np.minimum(total, self.size - total) if binomial else total
        true = np.minimum(true, np.where(binomial & (self.size == 1), _FARTHEST, room))
        return np.where((events > 0) & (events < 1 - _ROUNDING), true, room)

    def _deviate(self, edge: Floats) -> Floats:
        """The normal deviate that has the chance of a total below an edge."""
        return _deviate(
            self.family, edge, self.size, self.dispersion, self.mean, self._eta_variance
        )

    def _tabled_deviate(self, edge: Floats) -> Floats:
        runs = np.array([edge, self.size, self.dispersion])
        if not len(edge) or (runs != runs[:, :1]).any():
            return self._deviate(edge)
        return _table(self.family, *runs[:, 0])(self.mean, self._eta_variance)

    def _deviate_for(self, probability: float) -> Floats:
        return self._normal(np.zeros(len(self.mean))).run_quantile(probability) / self._width

    def _normal(self, mean: Floats) -> Prediction:
        parts = self.variance, self.df, self.run_variance, self.run_df, self.new_block
        return Prediction(mean, *parts)

    @cached_property
    def _block_variance(self) -> float:
        block = self.new_block
        return 0.0 if block is None else max(block.variance - block.from_error, 0.0)

    @cached_property
    def _eta_variance(self) -> Floats:
        return self.variance + self.wander + self._block_variance

    @cached_property
    def _width(self) -> Floats:
        return np.sqrt(self.variance + self.run_variance + self._block_variance + 1e-300)


def _deviate(
    family: Family, edge: Floats, size: Floats, dispersion: Floats, mean: Floats, variance: Floats
) -> Floats:
    folded = _FOLDED * variance * family.room_for_spread(size)
    eta = mean + _NODES[:, None] * np.sqrt(variance - folded)
    dispersion = dispersion + folded * size * family.weight(eta)
    above = _WEIGHTS @ family.tail(edge, eta, size, dispersion, 1)
    below = 1 - above
    if (below < 1e-6).any():
        below = _WEIGHTS @ family.tail(edge, eta, size, dispersion, -1)
    return deviates(below, above)


@lru_cache(maxsize=64)
def _table(
    family: Family, edge: Floats, size: Floats, dispersion: Floats
) -> Callable[[Floats, Floats], Floats]:
    """`_deviate` by eta's mean and variance: from a spline, and beyond its knots from the tails."""
    from scipy.interpolate import RectBivariateSpline

    exact = partial(_deviate, family, edge, size, dispersion)
    if not 0 < edge < (size if family.bounded else np.inf):
        return exact
    center = LinkTransform.of(family).forward(np.array([edge / size]))
    own = np.minimum(np.sqrt(dispersion / (size * family.weight(center))), 1)
    means = center + own * _DISTANCES[:, None] / np.cos(_ANGLES)
    knots = exact(means.ravel(), np.resize((own * np.tan(_ANGLES)) ** 2, means.size))
    spline = RectBivariateSpline(_DISTANCES, _ANGLES, knots.reshape(means.shape), kx=5, ky=5)

    def read(mean: Floats, variance: Floats) -> Floats:
        angle = np.arctan(np.sqrt(variance) / own)
        distance = (mean - center) * np.cos(angle) / own
        found = spline.ev(distance, angle)
        if (beyond := ~((np.abs(distance) < _DISTANCES[-1]) & (angle < _ANGLES[-1]))).any():
            found[beyond] = exact(mean[beyond], variance[beyond])
        return found

    return read
