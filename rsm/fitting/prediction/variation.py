"""How factors vary in use, and weighted nodes that stand for that."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rsm.core.arrays import Bools, Floats
from rsm.core.columns import is_table
from rsm.core.display import number
from rsm.core.errors import RSMError, is_number, listing, require_number
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical, Discrete, Factor
from rsm.core.notes import option

Value = TypeVar("Value")


@runtime_checkable
class _Distribution(Protocol):
    def ppf(self, q: Floats, /) -> ArrayLike: ...


DistributionLike = float | tuple[float, float] | Mapping[str, float] | _Distribution
"""A standard deviation, a range to cover evenly, shares by level, or a SciPy distribution."""

Vary = Mapping[str, DistributionLike] | None
"""How factors vary in use, by name."""

# For a linear response, these keep a share of 10% to half a point as a rule, and 2 at worst.
_NODES, _MOST_COMBINATIONS = (1, 64, 256, 512), 2048  # for 0, 1, 2 and more numeric factors
_PAIR_WEIGHT = 6  # of the lattice's error, so that pairs of factors count most
_SCORES = np.linspace(-6, 6, 1201)
_DENSITY = special.softmax(-(_SCORES**2) / 2)


class FactorVariation(NamedTuple):
    """One factor's distribution in use.

    `values` are errors in natural units if it is `about_setting`, and else coded settings. With
    `shares` they are its only values, and without, its quantiles at the normal `_SCORES`.
    """

    text: str
    about_setting: bool
    values: Floats
    shares: Floats | None = None
    is_normal: bool = False
    is_bounded: bool = False

    @property
    def mean(self) -> float:
        return float(self.values @ (_DENSITY if self.shares is None else self.shares))

    @property
    def std_dev(self) -> float:
        if self.is_normal:
            return float(self.values[-1] / _SCORES[-1])
        shares = _DENSITY if self.shares is None else self.shares
        return math.sqrt((self.values - self.mean) ** 2 @ shares)


def require_mapping(name: str, value: Mapping[str, Value] | None) -> dict[str, Value]:
    """Read the option of this name: values by factor name. None is no values."""
    if value is not None and not (is_table(value) and getattr(value, "ndim", 1) == 1):
        raise RSMError(
            option(name), f" maps names to values, as in {{'temp': 2}}, and is not {value!r}."
        )
    return {} if value is None else dict(value)


def read_scatter(factor: Factor, given: DistributionLike | None) -> FactorVariation | None:
    """Read how a factor varies. By default it covers its range or levels evenly."""
    name, is_set = factor.name, factor.role == "control"
    if given is None and isinstance(factor, Categorical | Discrete):
        levels = factor.coded_levels
        return _by_level(factor, levels, np.ones(len(levels)))
    if isinstance(given, Mapping):
        if is_set:
            raise RSMError(f"{name!r} is a control factor. Only noise has shares by level.")
        shares = [require_number(f"A share of {name!r}", each) for each in given.values()]
        if min(shares, default=0) < 0 or not any(shares):
            raise RSMError(f"The shares of {name!r} must be 0 or more, and not all 0.")
        return _by_level(factor, factor.encode(list(given)), np.array(shares))
    if isinstance(factor, Categorical):
        raise RSMError(f"{name!r} is categorical, so it has no standard deviation or range.")
    if is_number(given):
        if (size := require_number(f"The standard deviation of {name!r}", given)) < 0:
            raise RSMError(f"The standard deviation of {name!r} cannot be below 0.")
        text = f"{name} with a standard deviation of {size:g}"
        return FactorVariation(text, True, size * _SCORES, is_normal=True) if size else None
    if isinstance(given, _Distribution):
        values = np.asarray(given.ppf(special.ndtr(_SCORES)), dtype=float)
        if values.shape != _SCORES.shape or not np.isfinite(values).all():
            raise RSMError(f"The distribution of {name!r} must be of one finite number.")
        text = f"{name} by the distribution given"
        return FactorVariation(text, is_set, values if is_set else factor.encode(values))
    ends = (factor.low, factor.high) if given is None else given
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise RSMError(
            f"Say how {name!r} varies by a standard deviation, a range (low, high), shares by "
            f"level or a SciPy distribution, not by {given!r}."
        )
    low, high = (require_number(f"An end of the range of {name!r}", end) for end in ends)
    if low >= high or (is_set and not low <= 0 <= high):
        wanted = "is an error about its setting, such as (-2, 2)" if is_set else "must rise"
        raise RSMError(f"The range of {name!r} {wanted}, and is not ({low:g}, {high:g}).")
    text = f"{name} evenly from {number(low)} to {number(high)}" + " about its setting" * is_set
    low, high = (low, high) if is_set else factor.encode([low, high])
    return FactorVariation(
        text, is_set, low + (high - low) * special.ndtr(_SCORES), is_bounded=True
    )


def observed_scatter(factor: Factor, coded: Floats) -> FactorVariation:
    """The levels of a factor, as often as some runs have them."""
    levels, counts = np.unique(coded, return_counts=True)
    return _by_level(factor, levels, counts * 1.0)


def _by_level(factor: Factor, coded: Floats, shares: Floats) -> FactorVariation:
    coded, shares = coded[shares > 0], shares[shares > 0] / shares.sum()
    each = (
        f"{level} {share:.0%}" for level, share in zip(factor.decode(coded), shares, strict=True)
    )
    return FactorVariation(f"{factor.name} ({listing(each)})", False, coded, shares)


class Nodes(NamedTuple):
    """The (N, d) values of the varying factors, and their weights."""

    values: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class Variation:
    """The independent distributions of some factors, by their positions."""

    factors: Factors
    scatters: Mapping[int, FactorVariation]
    most_nodes: int = max(_NODES)

    @cached_property
    def replaced(self) -> Bools:
        """Mark the factors whose settings play no part."""
        own = [j for j, each in self.scatters.items() if not each.about_setting]
        return np.isin(np.arange(len(self.factors)), own)

    @cached_property
    def adds_errors(self) -> bool:
        """Whether it only adds the same errors to every coded point."""
        bent = (self.factors[j].is_log and each.about_setting for j, each in self.scatters.items())
        return not (any(bent) or self.factors.mixture[list(self.scatters)].any())

    @cached_property
    def nodes(self) -> Nodes:
        """Enough nodes for the shape of a response's distribution."""
        smooth = sum(each.shares is None for each in self.scatters.values())
        return self._nodes(max(min(_NODES[min(smooth, 3)], self.most_nodes), 4 * smooth))

    @cached_property
    def few_nodes(self) -> Nodes:
        """Enough for the mean of a quadratic."""
        return self._nodes(4 * len(self.scatters))

    def moved(self, coded: Floats, nodes: Nodes) -> Floats:
        """Each of (n, k) points at every node, as (n N, k)."""
        points = np.repeat(coded[:, None], len(nodes.weights), axis=1)
        for (j, each), values in zip(self.scatters.items(), nodes.values.T, strict=True):
            factor = self.factors[j]
            if not each.about_setting:
                points[..., j] = values
                continue
            assert not isinstance(factor, Categorical)
            offset, slope = factor.line
            if factor.is_log:  # a lognormal of the same mean and spread, which stays above 0
                setting = np.exp(offset + slope * coded[:, j, None])
                variance = np.log1p((each.std_dev / setting) ** 2)
                values = np.sqrt(variance) * values / each.std_dev - variance / 2
            points[..., j] += values / slope
        if (mixture := self.factors.mixture)[list(self.scatters)].any():
            points[..., mixture] /= points[..., mixture].sum(axis=2, keepdims=True)
        return points.reshape(-1, coded.shape[1])

    def _nodes(self, count: int) -> Nodes:
        """Every combination of levels, at each point of a lattice for the other factors."""
        scatters = list(self.scatters.values())
        smooth = [i for i, each in enumerate(scatters) if each.shares is None]
        levels = {i: each.shares for i, each in enumerate(scatters) if each.shares is not None}
        count = 2 ** math.ceil(math.log2(count))
        values: Floats = np.zeros((count if smooth else 1, len(scatters)))
        weights: Floats = np.ones(1)
        if smooth:
            values[:, smooth], weights = _matched([scatters[i] for i in smooth], count)
        if len(values) * math.prod(map(len, levels.values())) <= _MOST_COMBINATIONS:
            picks = np.array([*product(*(range(len(each)) for each in levels.values()))], np.intp)
            values, weights = np.tile(values, (len(picks), 1)), np.tile(weights, len(picks))
            picks = np.repeat(picks, len(values) // len(picks), axis=0)
            for (i, shares), pick in zip(levels.items(), picks.T, strict=True):
                values[:, i], weights = scatters[i].values[pick], weights * shares[pick]
        else:
            copies, rng = max(_MOST_COMBINATIONS // len(values), 1), np.random.default_rng(0)
            values, weights = np.tile(values, (copies, 1)), np.tile(weights, copies)
            for i, shares in levels.items():
                evenly = (rng.permutation(len(values)) + 0.5) / len(values)
                values[:, i] = scatters[i].values[np.searchsorted(shares.cumsum(), evenly)]
        return Nodes(values, weights / weights.sum())


@cache
def _lattice(count: int, d: int) -> Floats:
    """A rank-1 lattice in the unit cube, built component by component (Sloan and Reztsov 2002)."""
    odd = np.arange(1, 2 * count, 2)
    columns = np.outer(odd[: count // 2], odd) % (2 * count) / (2 * count)
    # The error is judged on the lattice through 0. On the shifted one, its terms could cancel.
    through_0 = np.outer(odd[: count // 2], np.arange(count)) % count / count
    waves, errors, picked = through_0**2 - through_0 + 1 / 6, np.ones(count), [0]
    for _ in range(1, d):
        errors = errors * (1 + _PAIR_WEIGHT * waves[picked[-1]])
        # A column that is nearly another's image would not vary on its own.
        overlap = np.abs((columns - 0.5) @ (columns[picked] - 0.5).T).max(axis=1) * 12 / count
        picked.append(int(np.argmin(waves @ errors / count + overlap**2)))
    return columns[picked].T


def _matched(scatters: list[FactorVariation], count: int) -> Nodes:
    """The points of a lattice, adjusted to have exactly the right means and covariances."""
    d = len(scatters)
    scores = special.ndtri(_lattice(count, d))
    # Endless tails get more than their share of nodes, at less weight.
    widths = np.array([1 if each.is_bounded else 1 + 1 / d for each in scatters])
    weights = special.softmax(scores**2 @ (1 - widths**2) / 2)
    pairs = zip((scores * widths).T, scatters, strict=True)
    values = np.transpose([np.interp(z, _SCORES, each.values) for z, each in pairs])
    values -= weights @ values
    values /= np.sqrt(weights @ values**2) + 1e-300
    sizes, axes = np.linalg.eigh((values.T * weights) @ values)
    values = values @ (axes / np.sqrt(np.maximum(sizes, 1e-12))) @ axes.T
    means, std_devs = np.transpose([(each.mean, each.std_dev) for each in scatters])
    return Nodes(means + std_devs * values, weights)
