"""Uniform draws from a region."""

from __future__ import annotations

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.regions.feasible import center_of, faces, pieces
from rsm.core.regions.shape import Shape

_BATCHES = 20
_STEPS_PER_FACTOR = 12


def sample(region: Shape, n: int, rng: np.random.Generator) -> Floats:
    """Draw uniformly. Where rules pin factors in several ways, each face has an equal share."""
    parts = faces(region)
    if len(parts) == 1:
        return _draw(parts[0], n, rng)
    counts = n // len(parts) + (rng.permutation(len(parts)) < n % len(parts))
    drawn = [_draw(part, count, rng) for part, count in zip(parts, counts, strict=True) if count]
    return rng.permutation(np.vstack([np.empty((0, len(region.factors))), *drawn]))


def _draw(region: Shape, n: int, rng: np.random.Generator) -> Floats:
    """Draw by rejection, and where too few draws land inside, walk from those that do."""
    kept = np.empty((0, len(region.factors)))
    for _ in range(_BATCHES):
        proposed = region.surrounding(max(n, 500), rng)
        kept = np.vstack([kept, proposed[region.contains(proposed)]])
        if len(kept) >= n:
            return kept[:n]
    starts = kept if len(kept) else np.array([center_of(piece) for piece in pieces(region)])
    return _walk(region, starts[rng.integers(len(starts), size=max(n, 100))], rng)[:n]


def free_directions(region: Shape) -> Floats:
    """One direction per free factor, or per pair of free components, that a point can move in."""
    axes = np.eye(len(region.factors))
    components = axes[region.free & region.factors.mixture]
    first, second = np.triu_indices(len(components), 1)
    swaps = components[first] - components[second]
    return np.vstack([axes[region.free & ~region.factors.mixture], swaps])


def _walk(region: Shape, points: Floats, rng: np.random.Generator) -> Floats:
    """Hit-and-run, a chain per point. Differences of points follow a thin region's length."""
    axes, n = free_directions(region), len(points)
    finite = region.factors.finite.nonzero()[0]
    for step in range(_STEPS_PER_FACTOR * (len(region.factors) + 4)):
        if len(axes):
            directions = axes[rng.integers(len(axes), size=n)]
            if step % 2:
                directions = (points[rng.permutation(n)] - points[rng.permutation(n)]) * region.free
                # Between near twins, rounding error would lead off a mixture's plane.
                directions[np.abs(directions).max(axis=1) < 1e-6] = 0
            moved = points + rng.uniform(*region.chord(points, directions))[:, None] * directions
            points = (
                np.where(region.contains(moved)[:, None], moved, points) if region.rules else moved
            )
        if finite.size:
            switched = points.copy()
            for j in finite:
                redrawn = rng.random(n) < 1.5 / (len(finite) + 1)
                switched[redrawn, j] = rng.choice(region.levels(j), redrawn.sum())
            points = np.where(region.contains(switched)[:, None], switched, points)
    return points
