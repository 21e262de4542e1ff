"""Every contrast of a two-level design, whichever of them a model took."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.factors.kinds import Categorical
from rsm.fitting.data.runs import Runs
from rsm.fitting.least_squares.qr import LeastSquares

_MOST_RUNS = 1_024
_MOST_PRODUCTS = 20_000
_MOST_ALIASES = 5
_FEW_FACTORS = 15  # up to here, a chain is worth following to the third order
_NEW = 0.05  # the share of a product that must lie outside the earlier contrasts


class Contrast(NamedTuple):
    """A column over the runs, its coefficient, and that one's standard error over sigma."""

    name: str
    column: Floats
    coefficient: float
    error: float
    aliases: str


def with_remaining(runs: Runs, solution: LeastSquares, fitted: list[Contrast]) -> list[Contrast]:
    """The fitted contrasts with their alias chains, then those that the residuals hold.

    Each further one is the part of the simplest product of factors that is new. In a regular
    fraction that is all of it or none. A design of more levels has no others.
    """
    if (found := _signs(runs)) is None:
        return fitted
    names, signs = found
    order = np.argsort(-np.abs(signs.T @ (runs.observed - runs.observed.mean())), kind="stable")
    rank, corner = order.argsort(), np.abs(signs).sum(axis=1) > 0
    blocks = np.zeros(len(runs), int) if runs.block_codes is None else runs.block_codes
    room = len({(*row, b) for row, b in zip(signs.tolist(), blocks.tolist(), strict=True)})
    basis, used = np.zeros((len(runs) + 1, len(runs))), runs.width
    basis[:used] = solution.orthonormal().T
    if not corner.all():  # curvature is no effect
        used += _extend(basis, used, runs.weighted(1.0 * corner[:, None])[:, 0]) > 0
    chains: dict[bytes, list[tuple[str, float]]] = defaultdict(list)
    contrasts, k = list(fitted), len(names)
    for size in range(1, k + 1):
        enough = used >= room and size > 2 + (k <= _FEW_FACTORS)
        if enough or math.comb(k, size) > _MOST_PRODUCTS:
            break
        # Of aliased products, that of the strongest factors is the likeliest to be real.
        products = np.array([*combinations(range(k), size)])
        first = rank[products].sum(axis=1).argsort(kind="stable")
        labels, columns = [*map(":".join, combinations(names, size))], signs.T[products].prod(1)
        whitened, keys = runs.weighted(columns.T).T, [*_patterns(columns)]
        for i in first.tolist():
            name, (key, sign) = labels[i], keys[i]
            chains[key].append((name, sign))
            if len(chains[key]) == 1 and used < room and (new := _extend(basis, used, whitened[i])):
                coefficient, used = float(basis[used] @ solution.residuals) / new, used + 1
                partial = "part of " * bool(new**2 < 0.95**2 * (whitened[i] @ whitened[i]))
                contrasts.append(Contrast(name, columns[i], coefficient, 1 / new, partial + name))
    patterns = _patterns(np.array([each.column for each in contrasts]))
    return [
        each._replace(aliases=_chain(each, sign, chains[key]))
        for each, (key, sign) in zip(contrasts, patterns, strict=True)
    ]


def _signs(runs: Runs) -> tuple[list[str], Floats] | None:
    """The factors, each as -1 or 1 and 0 at the center, if the design has two levels."""
    plan, factors, coded = runs.source.plan, runs.factors, runs.coded
    if plan is not None:
        factors, coded = plan.factors, runs.source.take(plan.coded)
    kept = np.ptp(coded, axis=0) > 0
    kept &= ~runs.measured if plan is None else ~factors.covariate
    low, high = coded[:, kept].min(axis=0), coded[:, kept].max(axis=0)
    scaled = (2 * coded[:, kept] - low - high) / (high - low)
    signs, numeric = scaled.round(), ~factors.are(Categorical)[kept]
    center = ~signs[:, numeric & (signs == 0).any(axis=0)].any(axis=1) & ~signs.all(axis=1)
    two_level = signs[~center].all() and signs[:, ~numeric].all() and not center.all()
    if len(runs) > _MOST_RUNS or not two_level or np.abs(scaled - signs).max(initial=0) > 0.2:
        return None
    return np.array(factors.names)[kept].tolist(), signs * ~center[:, None]


def _extend(basis: Floats, used: int, column: Floats) -> float:
    """Put what is new in a column after the `used` orthonormal rows. Returns its length, or 0."""
    rest = column - (basis[:used] @ column) @ basis[:used]
    if (square := rest @ rest) <= _NEW**2 * (column @ column):
        return 0.0
    basis[used] = rest / (length := math.sqrt(square))
    return length


def _patterns(columns: Floats) -> Iterator[tuple[bytes, float]]:
    """For each row, what it shares with its aliases, and its sign."""
    steps = np.rint(columns / np.abs(columns).max(axis=1, keepdims=True)).astype(np.int8)
    signs = np.take_along_axis(steps, np.abs(steps).argmax(axis=1, keepdims=True), axis=1)
    return zip(map(np.ndarray.tobytes, signs * steps), signs.ravel().tolist(), strict=True)


def _chain(contrast: Contrast, own: float, aliased: list[tuple[str, float]]) -> str:
    parts = sorted(re.sub(r"\[.*?\]", "", contrast.name).split(":"))
    others = [
        "-" * (sign != own) + name for name, sign in aliased if sorted(name.split(":")) != parts
    ]
    more = " = ..." * (len(others) > _MOST_ALIASES)
    return " = ".join([contrast.aliases, *others[:_MOST_ALIASES]]) + more
