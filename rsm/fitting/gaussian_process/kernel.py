"""The prior covariance of a response, and the prior of the scales that set it.

A response is the sum of a stationary process (a Gaussian and a Matern 5/2 kernel, on warped axes)
and of regression terms with random coefficients: a curve in each factor, products of two factors,
and the shifts of groups. Each factor has one *rate*, its inverse squared length, which scales its
part in all of them. So a factor can fade from the whole, and the whole can fade to a quadratic.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from rsm.core.arrays import Floats, Ints

DEGREE = 8
SHARPNESS = 12.0  # the textbook's 5, raised so that the Matern part is the finer of the two
_MAX_PRODUCTS = 1_500  # past this many, interactions are left to the stationary part


class Prior(NamedTuple):
    """A generalized logistic density, whose log falls at two slopes on either side of a knee."""

    knee: float
    left: float
    right: float
    start: float
    width: float = 1.0


# All but the warp are logs of variances, or of their ratios, for a standardized response on axes
# from -1 to 1. A gentle left slope lets a part vanish. Tuned for error and coverage together,
# on the "tuned" rows of benchmarks/surrogates.py, and on plants like those of campaigns.py there.
PRIORS = {
    "gaussian": Prior(2.0, 0.1, 0.5, 0.0),
    "matern": Prior(-1.0, 0.4, 0.6, -2.0),
    "noise": Prior(-1.5, 0.6, 1.0, -3.0),
    "level": Prior(2.0, 6.0, 6.0, 2.0, 0.2),
    "main": Prior(1.0, 0.2, 0.7, 0.0),
    "products": Prior(-0.5, 1.0, 1.0, -1.0),
    "decay": Prior(-1.0, 2.0, 2.0, -1.0),
    "beyond": Prior(-2.0, 0.3, 0.3, -1.0),
    "rate": Prior(0.0, 0.1, 1.2, -1.0, 0.5),
    "own": Prior(0.0, 0.8, 0.8, 0.0),
    "bend": Prior(0.0, 2.0, 2.0, 0.0, 0.5),
    "warp": Prior(0.0, 6.0, 6.0, 0.0, 0.2),
    "group": Prior(-3.0, 0.7, 0.4, -3.0),
}
# These priors are of the ratio to another part. So all that is not quadratic can vanish at once.
_RELATIVE_TO = {"matern": "gaussian", "beyond": "gaussian", "products": "main"}
_SMOOTH = {"main": 0.0, "products": -0.5, "decay": -1.0, "beyond": -5.0}
_SHARED = "gaussian", "matern", "noise", "level", "main", "products", "decay", "beyond"
_OF_EACH_FACTOR = "rate", "own", "bend", "warp"
GAUSSIAN, MATERN, NOISE = range(3)


class Kernel:
    """The layout of the scales, for some factors and groupings.

    `owners` gives the factor of each axis: a categorical factor has an axis for each level.
    `groups` gives the number of groups in each grouping. `settings` counts the distinct ones on
    each axis: a curve of that degree or more would only share the work of the lower ones.
    """

    def __init__(self, owners: Ints, groups: Sequence[int], settings: Ints | None = None) -> None:
        k = owners.max() + 1
        names = [*_SHARED, *np.repeat(_OF_EACH_FACTOR, k), *["group"] * len(groups)]
        self.priors = np.array([PRIORS[name] for name in names]).T
        self.owners, self.shifts = owners, sum(groups)
        self.numeric = np.bincount(owners)[owners] == 1
        pairs = np.array(np.nonzero(owners[:, None] < owners))
        self.pairs = pairs if pairs.shape[1] <= _MAX_PRODUCTS else pairs[:, :0]

        unit = np.eye(len(names))
        self._to_ratios = unit.copy()
        for name, other in _RELATIVE_TO.items():
            self._to_ratios[names.index(name), names.index(other)] = -1
        rate, own, bend, warp = (unit[names.index(name) + owners] for name in _OF_EACH_FACTOR)
        level, main, products, decay, beyond = unit[3 : len(_SHARED)]
        linear = main + rate + own
        curves = [
            (linear + (degree - 1) * (decay + bend) + (degree > 2) * beyond)[self.numeric]
            for degree in range(2, DEGREE + 1)
        ]
        shifts = np.repeat(unit[len(names) - len(groups) :], groups, axis=0)
        # Each of these turns the scales into a value for each axis, or for each term.
        self.to_rates, self.to_warps = rate, warp * self.numeric[:, None]
        self.to_variances = np.vstack(
            [level, linear, *curves, products + rate[self.pairs].sum(axis=0), shifts]
        )
        self.varying = slice(1, len(self.to_variances) - self.shifts)
        self.kept = np.ones(len(self.to_variances))
        if settings is not None:
            seen = np.arange(2, DEGREE + 1)[:, None] < np.maximum(settings[self.numeric], 3)
            self.kept[1 + len(owners) :][: seen.size] = seen.ravel()

    def terms(self, axes: Floats, shifts: Floats | None = None) -> Floats:
        """The regression terms: a constant, Legendre polynomials, products and the `shifts`."""
        x = axes[:, self.numeric]
        curves = [np.ones_like(x), x]
        for d in range(2, DEGREE + 1):
            curves.append(((2 * d - 1) * x * curves[-1] - (d - 1) * curves[-2]) / d)
        return self.kept * np.hstack(
            [
                np.ones((len(axes), 1)),
                axes,
                *curves[2:],
                axes[:, self.pairs[0]] * axes[:, self.pairs[1]],
                np.zeros((len(axes), self.shifts)) if shifts is None else shifts,
            ]
        )

    def stretched(self, axes: Floats, scales: Floats) -> Floats:
        """The points on axes that are warped, and measured in lengths; for each row of scales."""
        warps, rates = ((scales @ each.T)[..., None, :] for each in (self.to_warps, self.to_rates))
        return axes * special.exprel(warps * axes) * np.exp(rates / 2)

    def warp_slopes(self, axes: Floats, scales: Floats) -> Floats:
        """The derivatives of `stretched` in each axis's warp."""
        t = (self.to_warps @ scales) * axes
        t = np.where(np.abs(t) < 1e-6, 1e-6, t)
        return axes**2 * (np.exp(t) - np.expm1(t) / t) / t * np.exp(self.to_rates @ scales / 2)

    def penalty(self, scales: Floats) -> tuple[float, Floats]:
        """Minus the log of the prior density, and its gradient."""
        knee, left, right, _, width = self.priors
        z, both = (self._to_ratios @ scales - knee) / width, left + right
        value = width @ (both * np.logaddexp(0, z) - left * z)
        return float(value), (both * special.expit(z) - left) @ self._to_ratios

    @property
    def start(self) -> Floats:
        """Scales at which a search begins."""
        return self.priors[3]

    def smooth(self, scales: Floats) -> Floats:
        """The same rates, with nearly all of the variation left to a quadratic and to noise."""
        found = scales.copy()
        found[[_SHARED.index(name) for name in _SMOOTH]] = [*_SMOOTH.values()]
        found[:NOISE], found[NOISE] = np.minimum(scales[:NOISE], [-4, -5]), max(scales[NOISE], -4)
        return found

    @cached_property
    def information(self) -> Floats:
        """The mean curvature of the `penalty`."""
        _, left, right, _, width = self.priors
        return self._to_ratios.T * (left * right / ((left + right) * width + 1)) @ self._to_ratios


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Between the rows of two arrays, or of each pair in two stacks of them."""
    found = (-2 * a) @ b.mT
    found += np.vecdot(a, a)[..., None]
    found += np.vecdot(b, b)[..., None, :]
    return np.maximum(found, 0, out=found)


def correlations(squared: Floats) -> tuple[Floats, Floats, Floats]:
    """The Gaussian and Matern 5/2 correlations, and the latter's slope over ``-SHARPNESS / 6``.

    Most of a search for the best settings is spent here, so it works in place, on `squared` too.
    """
    np.minimum(squared, 400, out=squared)  # subnormal numbers are slow
    slope = np.sqrt(SHARPNESS * squared)
    matern = np.exp(-slope)
    slope += 1
    slope *= matern
    matern *= squared
    matern *= SHARPNESS / 3
    matern += slope
    squared *= -0.5
    return np.exp(squared, out=squared), matern, slope
