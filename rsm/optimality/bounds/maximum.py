"""The largest prediction variance in a region, between certified bounds."""

import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.errors import LimitError
from rsm.core.factors.kinds import Categorical
from rsm.core.limits import require_within
from rsm.core.models.model import Model
from rsm.core.regions.climbing import maxima
from rsm.core.regions.region import Region
from rsm.optimality.bounds.ball import ball_maximum
from rsm.optimality.bounds.bernstein import polytope_maximum
from rsm.optimality.bounds.box import box_peaks
from rsm.optimality.variance import variance_at

TIGHT = 1e-6
"""Bounds this close, relative to their size, count as one number."""

_SURE_FACTORS = 6
_SURE_BUDGET, _QUICK_BUDGET, _GLANCE_BUDGET = 2e9, 5e7, 1e6
_MAX_BALL_TERMS, _MAX_PIECES = 1_000, 100


class Maximum(NamedTuple):
    """The best coded point found, the variance there, and what no point can exceed."""

    point: Floats
    lower: float
    upper: float

    @property
    def tight(self) -> bool:
        """Whether the bounds leave no doubt."""
        return self.upper <= self.lower * (1 + TIGHT)


def largest_variance(
    model: Model,
    loadings: Floats,
    region: Region,
    starts: Floats | None = None,
    proving: bool = True,
) -> Maximum:
    """Maximize the squared length of f(x)' loadings, with the cheapest method that settles it."""
    variance = partial(variance_at, model, loadings)

    def improved(found: Maximum, points: Floats, upper: float = math.inf) -> Maximum:
        points = np.vstack([found.point, points[region.contains(points)]])
        values = variance(points)
        lower = float(values.max())
        return Maximum(points[values.argmax()], lower, max(lower, min(found.upper, float(upper))))

    if region.candidates is not None:
        return improved(Maximum(region.listed[0], 0.0, 0.0), region.listed)
    found = Maximum(region.center, 0.0, _spectral_bound(model, loadings, region))
    found = improved(found, region.high[None] if starts is None else starts)
    is_ball = region.radius < math.inf
    is_box = not (is_ball or region.limits or region.factors.mixture.any())
    slow = is_box and len(region.factors) > _SURE_FACTORS and model.powers.max() > 1
    if found.upper > found.lower * (1 + 1e-11) and not is_ball:
        budget = _SURE_BUDGET if len(region.factors) <= _SURE_FACTORS else _QUICK_BUDGET
        budget = _GLANCE_BUDGET if slow and not proving else budget  # enough for symmetric designs
        with suppress(LimitError):
            pieces = region.pieces  # a piece's polytope holds it, whatever its curves cut off
            require_within("pieces to bound", len(pieces), _MAX_PIECES)
            budget = (_QUICK_BUDGET if region.curves else budget) / len(pieces)
            tops = [polytope_maximum(model, loadings, piece, budget) for piece in pieces]
            found = improved(found, np.array([top[0] for top in tops]), max(top[1] for top in tops))
    if not found.tight:
        if is_box:
            found = improved(found, box_peaks(model, loadings, region, starts))
        else:
            found = improved(found, maxima(region, variance, starts=starts)[0])
    if not found.tight and is_ball and not region.factors.mixture.any():
        with suppress(LimitError):
            require_within("terms to bound in a ball", len(model), _MAX_BALL_TERMS)
            point, upper = ball_maximum(model, loadings, region, found.point)
            found = improved(found, point[None], upper)
    return found


def _spectral_bound(model: Model, loadings: Floats, region: Region) -> float:
    """Let each column range freely between its extremes. Exact for an orthogonal two-level plan."""
    reach = np.maximum(-region.low, region.high)
    sizes = (np.where(region.factors.are(Categorical), 1, reach) ** model.powers).prod(axis=1)
    keeps_sign = (region.low >= 0) & ~region.factors.are(Categorical)
    never_negative = ((model.powers % 2 == 0) | keeps_sign).all(axis=1)
    constant = ~model.powers.any(axis=1)
    middle = np.where(constant, 1, sizes * never_negative / 2)
    spans = np.vstack([middle @ loadings, (sizes - middle)[:, None] * loadings])
    lengths = np.linalg.norm(spans, axis=1)
    spans, lengths = spans[lengths > 0], lengths[lengths > 0]
    by_entries = np.abs(spans @ spans.T).sum()
    by_eigenvalue = lengths.sum() * np.linalg.eigvalsh((spans.T / lengths) @ spans)[-1]
    return float(min(by_entries, by_eigenvalue)) * (1 + 1e-12)
