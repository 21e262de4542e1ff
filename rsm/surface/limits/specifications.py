"""The probability that a new run meets every specification."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations

import numpy as np
from scipy import special

from rsm.core.arrays import Floats, Ints, chunks
from rsm.core.errors import RSMError, listing
from rsm.core.factors.coding import Factors
from rsm.core.notes import Note
from rsm.core.regions.climbing import scattered
from rsm.fitting.prediction.distribution import Prediction, Side
from rsm.fitting.prediction.in_use import InUse, InUsePrediction
from rsm.fitting.prediction.surface import BlockLabel, Surface
from rsm.surface.goals import Goal
from rsm.surface.space import Space

_ROUGHER, _NODE_CELLS = 16, 256
_FEWER_NODES, _PROBED = (32, 128), 10  # every tenth point of a pool
_SAME_TAIL = 0.003  # less than all of the nodes err by
_ROUNDED = 5  # normal deviates from the level, past which the chance has few digits left


_SIDES: tuple[Side, Side] = (-1, 1)


@dataclass(frozen=True, eq=False)
class Specifications:
    """Limits on several responses' new runs, whose distributions a normal copula joins.

    Attributes
    ----------
    positions : tuple of int
        Of the m responses, among those of the space.
    limits : ndarray, shape (2, m)
        The lower and the upper ones, on the fitted scales.
    blocks : tuple
        Where the runs are made. Of several, the worst counts.
    optimism : ndarray or None
        For each response of the space, the standard errors to take off its fitted mean.
    """

    space: Space
    positions: tuple[int, ...]
    limits: Floats
    blocks: tuple[BlockLabel, ...] = (None,)
    optimism: Floats | None = None

    @classmethod
    def of(cls, space: Space, goals: Sequence[Goal], block: BlockLabel) -> "Specifications | None":
        """The tightest limits on each response whose new runs can be predicted, if any."""
        found = {}
        for surface, columns in space.fitted.items():
            lows, highs = zip(*(goals[i].limits for i in columns), strict=True)
            ends = [on_fitted_scale(surface, end) for end in (max(lows), min(highs))]
            if any(goals[i].ramps for i in columns) and surface.predicts_runs:
                found[columns[0]] = ends
        return cls(space, tuple(found), np.array([*found.values()]).T, (block,)) if found else None

    @property
    def surfaces(self) -> list[Surface]:
        """Those of the m responses."""
        return [self.space.surfaces[i] for i in self.positions]

    @cached_property
    def _correlated(self) -> tuple[Floats, list[str]]:
        return residual_correlation(self.surfaces)

    @property
    def correlation(self) -> Floats:
        """Of the responses' errors, (m, m)."""
        return self._correlated[0]

    @property
    def notes(self) -> list[Note]:
        """What the chances assume of the correlations."""
        text = (
            f"Taken as uncorrelated, with too few runs in common: {listing(self._correlated[1])}."
        )
        return [Note(text, code="uncorrelated")] if self._correlated[1] else []

    @property
    def few_blocks(self) -> tuple[BlockLabel, ...]:
        """The labels of the fits' blocks, if a new one is asked for and they are too few to say."""
        return few_blocks(self.surfaces) if self.blocks == (None,) else ()

    @cached_property
    def quick(self) -> "Specifications":
        """What guides a search: in use, the same on as few nodes as give nearly the same tails."""
        varying = [each for each in self.surfaces if isinstance(each, InUse)]
        if not varying or len(varying[0].variation.nodes.weights) <= 2 * _FEWER_NODES[0]:
            return self
        region = self.space.searched
        probes = scattered(region, np.random.default_rng(0))[::_PROBED]
        tails = self.tails(probes)
        for count in _FEWER_NODES:
            coarse = replace(self, space=self.space.coarser(count))
            if np.abs(coarse.tails(probes) - tails).max() <= _SAME_TAIL:
                vars(coarse)["quick"] = coarse
                return coarse
        return self

    def _predictions(self, coded: Floats) -> list[list[Prediction]]:
        """The predictions in each block, for each response."""
        return [
            [self.space.predict(i, coded, block, self.optimism) for i in self.positions]
            for block in self.blocks
        ]

    @cached_property
    def _finite(self) -> list[tuple[int, int]]:
        """The row and column of each limit that can be missed."""
        return [(int(row), int(j)) for row, j in np.argwhere(np.isfinite(self.limits))]

    @cached_property
    def _scatter(self) -> Floats:
        """About one standard deviation of a run, for each response."""
        runs = [s.predict(s.observations.coded[:1], block="mean") for s in self.surfaces]
        widths = np.array([each.run_spread.item() for each in runs])
        return widths + [1e-12 * (np.abs(s.observed).max() or 1) for s in self.surfaces]

    @property
    def columns(self) -> Ints:
        """For each of the `margins`, the position of its response in the space."""
        return np.array([self.positions[j] for _, j in self._finite] * len(self.blocks), np.intp)

    @property
    def slopes(self) -> Floats:
        """How each of the `margins` changes with its response's fitted mean."""
        return np.tile(
            [-_SIDES[row] / self._scatter[j] for row, j in self._finite], len(self.blocks)
        )

    def margins(self, coded: Floats, risks: Floats | float, tabled: bool = False) -> Floats:
        """Positive where each limit alone is missed with less than its risk, one or (2, m)."""
        risks = np.broadcast_to(risks, self.limits.shape)
        rooms = [
            runs[j].run_room(self.limits[row, j], _SIDES[row], risks[row, j], tabled)
            / self._scatter[j]
            for runs in self.quick._predictions(coded)
            for row, j in self._finite
        ]
        return np.reshape(rooms, (len(rooms), len(coded))).T

    def joint_margin(self, coded: Floats, level: float, rough: bool = False) -> Floats:
        """An (n, 1) margin that is positive where all limits together are met with this chance."""
        joint = special.ndtri(self.probability(coded, rough)) - special.ndtri(level)
        # The least of the limits' own margins still slopes where the chance rounds to 0 or 1.
        if (far := ~(np.abs(joint) < _ROUNDED)).any():
            least = self.margins(coded[far], 1 - level).min(axis=1, initial=1e9)
            joint[far] = np.copysign(least, joint[far])
        return joint[:, None]

    def tails(self, coded: Floats) -> Floats:
        """The (blocks, 2, n, m) chances of missing the lower limits, and the upper ones."""
        tails = [
            [
                [each.run_tail(limit, side) for each, limit in zip(runs, limits, strict=True)]
                for side, limits in zip(_SIDES, self.limits, strict=True)
            ]
            for runs in self._predictions(coded)
        ]
        return np.array(tails).mT

    def if_independent(self, coded: Floats) -> Floats:
        """`probability` without the correlations, which is quicker."""
        if self._share_nodes:
            parts = [self._over_nodes(coded[rows]) for rows in chunks(len(coded), _NODE_CELLS)]
            return np.concatenate([np.empty(0), *parts])
        return np.clip(1 - self.tails(coded).sum(axis=1), 0, 1).prod(axis=2).min(axis=0)

    @cached_property
    def _share_nodes(self) -> bool:
        """Whether the responses are in use under one variation, and so stray together."""
        nodes = [each.variation.nodes for each in self.surfaces if isinstance(each, InUse)]
        return len(nodes) > 1 and all(
            np.array_equal(each.values, nodes[0].values) for each in nodes
        )

    def _over_nodes(self, coded: Floats) -> Floats:
        chances = []
        for runs in self._predictions(coded):
            met: Floats = np.ones((len(coded), 1))
            weights: Floats = np.ones(1)
            for each, (low, high) in zip(runs, self.limits.T, strict=True):
                if isinstance(each, InUsePrediction):
                    missed, weights = (
                        each.node_tails(low, -1) + each.node_tails(high, 1),
                        each.weights,
                    )
                else:
                    missed = (each.run_tail(low, -1) + each.run_tail(high, 1))[:, None]
                met = met * np.clip(1 - missed, 0, 1)
            chances.append(np.minimum(met @ weights, 1))
        return np.min(chances, axis=0)

    def probability(self, coded: Floats, rough: bool = False) -> Floats:
        """The chance of meeting every limit at (n, k) points. A `rough` one guides a search."""
        if self._factor is None:
            return (self.quick if rough else self).if_independent(coded)
        return np.min(
            [self._joined(below, above, rough) for below, above in self.tails(coded)], axis=0
        )

    @property
    def has_rough(self) -> bool:
        """Whether a rough `probability` differs from the full one."""
        return self.quick is not self or (self._factor is not None and len(self.positions) > 2)

    @cached_property
    def _factor(self) -> Floats | None:
        """The Cholesky factor of the correlations, if they count. In use, noise outweighs them."""
        independent = (self.correlation == np.eye(len(self.positions))).all()
        return None if independent or self.space.in_use else np.linalg.cholesky(self.correlation)

    def _joined(self, below: Floats, above: Floats, rough: bool) -> Floats:
        lower, upper, factor = special.ndtri(below), -special.ndtri(above), self._factor
        assert factor is not None
        nodes, weights = _nodes(len(factor) - 1, rough)
        chances = np.empty(len(below))
        for rows in chunks(len(below), nodes.size):
            chances[rows] = _conditioned(lower[rows], upper[rows], factor, nodes) @ weights
        return chances


def _conditioned(lower: Floats, upper: Floats, factor: Floats, nodes: Floats) -> Floats:
    """Genz (1992): place each normal within its limits in turn, and multiply the chances."""
    chances = np.ones((len(lower), len(nodes)))
    draws: list[Floats] = []
    for i, row in enumerate(factor):
        shift = sum(weight * draw for weight, draw in zip(row, draws, strict=False))
        low, high = (_below(ends[:, i, None], shift, row[i]) for ends in (lower, upper))
        chances *= np.maximum(high - low, 0)
        if i < len(factor) - 1:
            draws.append(special.ndtri(np.clip(low + nodes[:, i] * (high - low), 1e-16, 1 - 1e-16)))
    return chances


def _below(limits: Floats, mean: Floats | float, spread: float) -> Floats:
    """The chance that a normal is below its limit, at no cost where there is no limit."""
    return special.ndtr(limits if np.isinf(limits).all() else (limits - mean) / spread)


@cache
def _nodes(dimensions: int, rough: bool) -> tuple[Floats, Floats]:
    """Fixed points in the unit cube and their weights, so that the probability is smooth."""
    count = 48 if dimensions == 1 else 233 * min(dimensions - 1, 3)
    count = count // _ROUGHER if rough and dimensions > 1 else count
    even = (np.arange(count) + 0.5) / count
    primes = [n for n in range(2, 400) if all(n % d for d in range(2, n))][: dimensions - 1]
    others = np.abs(2 * (np.outer(np.arange(1, count + 1), np.sqrt(primes)) % 1) - 1)
    # Crowding the first coordinate toward its ends resolves the tails.
    weights = np.sin(np.pi * even)
    return np.column_stack([(1 - np.cos(np.pi * even)) / 2, others]), weights / weights.sum()


def few_blocks(surfaces: Sequence[Surface]) -> tuple[BlockLabel, ...]:
    """The labels of the blocks that some surfaces share, if they are too few to judge a new one."""
    blocked = [(s.new_block, s.observations.blocks) for s in surfaces if s.new_block]
    labels = {tuple(blocks.levels) if blocks and new.few else () for new, blocks in blocked}
    return labels.pop() if len(labels) == 1 else ()


def on_fitted_scale(surface: Surface, limit: float) -> float:
    """Transform a limit. One past the end of the transform's scale is infinite."""
    if math.isinf(limit):
        return limit
    try:
        return float(surface.transformed(np.array([limit], dtype=float))[0])
    except RSMError:
        return math.copysign(math.inf, limit - surface.observations.values[0])


def residual_correlation(fits: Sequence[Surface]) -> tuple[Floats, list[str]]:
    """Correlate the residuals of the runs that fits share. Also list pairs with too few."""
    correlation, unpaired = np.eye(len(fits)), []
    for i, j in combinations(range(len(fits)), 2):
        a, b = _paired_residuals(fits[i], fits[j])
        pair = fits[i].observations, fits[j].observations
        if len(a) - max(len(each.values) - each.df_residual for each in pair) < 2:
            unpaired.append(f"{fits[i].response} and {fits[j].response}")
        elif a.any() and b.any():
            correlation[i, j] = correlation[j, i] = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    # With few or differing runs the pairs need not make a positive definite matrix.
    if (least := np.linalg.eigvalsh(correlation)[0]) < 1e-3:
        share = (1e-3 - least) / (1 - least)
        correlation = (1 - share) * correlation + share * np.eye(len(fits))
    return correlation, unpaired


def _paired_residuals(*fits: Surface) -> tuple[Floats, Floats]:
    """The weighted residuals of the runs with the same name in both fits, and the same settings."""
    runs = [each.observations for each in fits]
    names = [each.labels for each in runs]
    if names[0].equals(names[1]):
        rows = [np.arange(len(names[0]))] * 2
    else:
        shared = (
            names[0].drop_duplicates(keep=False).intersection(names[1].drop_duplicates(keep=False))
        )
        rows = [each.get_indexer_for(shared) for each in names]
    parts = list(zip(fits, runs, rows, strict=True))
    same = _same_settings(*((fit.factors, own.coded[kept]) for fit, own, kept in parts))
    a, b = (
        (own.residuals * (1 if own.weights is None else np.sqrt(own.weights)))[kept]
        for _, own, kept in parts
    )
    return (a, b) if same else (a[:0], b[:0])


def _same_settings(one: tuple[Factors, Floats], other: tuple[Factors, Floats]) -> bool:
    """Whether two sets of coded runs agree in each factor that both have."""
    if one[0] == other[0] and np.array_equal(one[1], other[1]):
        return True
    a, b = (factors.natural_columns(coded) for factors, coded in (one, other))
    return all(
        (a[name] == b[name]).all()
        or (a[name].dtype != object and np.allclose(a[name], b[name], 1e-9, 0))
        for name in a.keys() & b.keys()
    )
