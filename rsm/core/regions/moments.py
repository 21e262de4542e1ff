"""The mean of f(x) f(x)' over a region."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rsm.core.arrays import Bools, Floats, Ints, chunks
from rsm.core.errors import LimitError
from rsm.core.models.model import Model
from rsm.core.regions.feasible import faces
from rsm.core.regions.geometry import compositions, independent_groups, lone_factor, simplices
from rsm.core.regions.sampling import sample
from rsm.core.regions.shape import Shape

_DRAWS, _MAX_EXACT_FACES = 100_000, 300


def moment_matrix(region: Shape, model: Model) -> Floats:
    """The mean over the faces of a region, which count alike."""
    parts = faces(region)
    if len(parts) > 1 and is_sampled(region):
        return _sampled_moments(region, model)
    return sum((_face_moments(part, model) for part in parts), np.zeros(1)) / len(parts)


def is_sampled(region: Shape) -> bool:
    """Whether a region's rules leave its moments to be estimated from draws."""
    parts = faces(region)
    return len(parts) > _MAX_EXACT_FACES or any(part.rules for part in parts)


def _face_moments(region: Shape, model: Model) -> Floats:
    """Multiply the moments of the independent groups of factors."""
    moments = np.ones((len(model), len(model)))
    for group in independent_groups(region):
        if (j := lone_factor(region, group)) is not None:
            moments *= _interval_moments(model.exponents[:, j], region.low[j], region.high[j])
            continue
        exponents, position = np.unique(model.exponents * group, axis=0, return_inverse=True)
        part = _group_moments(region, group, replace(model, exponents=exponents))
        moments *= part[np.ix_(position, position)]
    return moments


def _interval_moments(exponents: Ints, low: float, high: float) -> Floats:
    """The mean of x^e is the mean of high^i low^(e - i), for i from 0 to e."""
    means = [
        math.fsum(high**i * low ** (e - i) for i in range(e + 1)) / (e + 1)
        for e in range(2 * exponents.max() + 1)
    ]
    return np.array(means)[exponents[:, None] + exponents]


def _group_moments(region: Shape, group: Bools, model: Model) -> Floats:
    if any(group[rule.involves].any() for rule in region.rules):
        return _sampled_moments(region, model)
    if region.radius < math.inf and region.radial[group].any():
        whole = (
            (np.minimum(-region.low, region.high) >= region.radius) & region.free & region.radial
        )
        if whole[group].all() and not any(group[c.involves].any() for c in region.constraints):
            return _ball_moments(model.exponents[:, group], region.radius)
        return _sampled_moments(region, model)
    degree = 2 * int(model.exponents[:, region.free].sum(axis=1).max())
    try:
        pieces = simplices(region, group)
    except LimitError:
        return _sampled_moments(region, model)
    edges = pieces[:, 1:] - pieces[:, :1]
    volumes = np.linalg.svd(edges, compute_uv=False).prod(axis=1)
    nodes, weights = _simplex_rule(pieces.shape[1], degree)
    moments = np.zeros((len(model), len(model)))
    for rows in chunks(len(pieces), len(nodes) * len(model)):
        matrix = model.matrix((nodes @ pieces[rows]).reshape(-1, pieces.shape[2]))
        moments += (matrix.T * np.outer(volumes[rows], weights).ravel()) @ matrix
    return moments / volumes.sum()


def _simplex_rule(vertices: int, degree: int) -> tuple[Floats, Floats]:
    """Barycentric nodes, and weights that add up to 1, exact for polynomials of this degree."""
    half = degree // 2
    if vertices == 2:
        nodes, weights = np.polynomial.legendre.leggauss(half + 1)
        return np.column_stack([1 - nodes, 1 + nodes]) / 2, weights / 2
    # Grundmann and Moller (1978), SIAM J. Numer. Anal. 15(2), 282-290.
    all_nodes, all_weights = [], []
    for i in range(half + 1):
        denominator = 2 * half + vertices - 2 * i
        all_nodes.append((2 * compositions(half - i, vertices) + 1) / denominator)
        scale = math.factorial(i) * math.factorial(2 * half + vertices - i)
        all_weights += [(-1) ** i * denominator ** (2 * half + 1) / scale] * len(all_nodes[-1])
    return np.vstack(all_nodes), np.array(all_weights) / math.fsum(all_weights)


def _ball_moments(exponents: Ints, radius: float) -> Floats:
    """E[x^e] is radius^|e| prod (e_j - 1)!! / ((k + 2)(k + 4)...(k + |e|)) if all e_j are even."""
    sizes = exponents.sum(axis=1)
    total = sizes[:, None] + sizes
    powers = range(total.max() + 1)
    normal = np.array([0 if e % 2 else math.prod(range(1, e, 2)) for e in powers], dtype=float)
    k = exponents.shape[1]
    moments = np.array([radius**e / math.prod(range(k + 2, k + e + 1, 2)) for e in powers])[total]
    for column in exponents.T:
        moments *= normal[column[:, None] + column]
    return moments


def _sampled_moments(region: Shape, model: Model) -> Floats:
    return mean_products(model, sample(region, _DRAWS, np.random.default_rng(0)))


def mean_products(model: Model, points: Floats) -> Floats:
    """The mean of f(x) f(x)' over some points."""
    parts = (model.matrix(points[rows]) for rows in chunks(len(points), len(model)))
    return sum((part.T @ part for part in parts), np.zeros((len(model),) * 2)) / len(points)
