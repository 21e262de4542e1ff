"""A surface in use, where noise factors are left to vary and settings stray."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rsm.core.arrays import Bools, Floats, chunks
from rsm.core.errors import require_count
from rsm.core.factors.kinds import Categorical
from rsm.core.notes import Note
from rsm.fitting.prediction.distribution import NewBlock, Prediction, Side
from rsm.fitting.prediction.surface import BlockLabel, RunColumns, Surface, SurfaceLike, as_surface
from rsm.fitting.prediction.variation import (
    Nodes,
    Variation,
    Vary,
    observed_scatter,
    read_scatter,
    require_mapping,
)

_HALVINGS = 9  # and then a chord, which leaves about a millionth of the spread
_PROBES, _SAME_MEAN = 50, 0.003  # the latter in standard errors
_SATURATED = 7.0  # normal deviates, past which a chance has no digits left


@dataclass(frozen=True, eq=False, kw_only=True)
class InUsePrediction(Prediction):
    """A new run is a run at one of the nodes, picked by their weights.

    Attributes
    ----------
    lumped : Prediction
        New runs if the variation that they inherit were normal, as it nearly is in their mean.
    parts : Prediction or None
        A single new run at each node of each point.
    """

    lumped: Prediction
    parts: Prediction | None
    weights: Floats

    def node_tails(self, limit: float, side: Side) -> Floats:
        """The (n, N) `run_tail` at each node."""
        assert self.parts
        return self.parts.run_tail(limit, side).reshape(len(self.mean), len(self.weights))

    def run_tail(self, limit: float, side: Side) -> Floats:
        if self.parts is None:
            return self.lumped.run_tail(limit, side)
        return np.clip(self.node_tails(limit, side) @ self.weights, 0, 1)

    def run_quantile(self, probability: float) -> Floats:
        if type(parts := self.parts) is not Prediction:
            return self.lumped.run_quantile(probability)
        count = len(self.weights)
        each = parts.run_quantile(probability).reshape(len(self.mean), count)

        def excess(value: Floats) -> Floats:
            tails = replace(parts, mean=parts.mean - np.repeat(value, count)).run_tail(0, -1)
            return tails.reshape(-1, count) @ self.weights - probability

        low, high = each.min(axis=1), each.max(axis=1)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            past = excess(middle) > 0
            low, high = np.where(past, low, middle), np.where(past, middle, high)
        under, over = excess(low), excess(high)
        return low + (high - low) * np.clip(-under / (over - under + 1e-300), 0, 1)

    def run_room(self, limit: float, side: Side, risk: float, tabled: bool = False) -> Floats:
        # A normal deviate takes one pass over the nodes, where a quantile takes a dozen.
        spread, deviate = self.run_spread, -special.ndtri(self.run_tail(limit, side))
        if (far := np.abs(deviate) > _SATURATED).any():
            distance = np.maximum(np.abs(limit - self.mean) / spread, _SATURATED)
            deviate = np.where(far, np.copysign(distance, deviate), deviate)
        return (deviate + special.ndtri(risk)) * spread

    @property
    def run_spread(self) -> Floats:
        return np.sqrt(self.variance + self.run_variance + 1e-300)

    @property
    def run_center(self) -> Floats:
        return self.mean if self.median is None else self.lumped.mean

    def lowered(self, amount: Floats) -> Self:
        parts = self.parts and self.parts.lowered(np.repeat(amount, len(self.weights)))
        return replace(super().lowered(amount), lumped=self.lumped.lowered(amount), parts=parts)


class InUse(Surface):
    """The mean of a surface over the variation of its factors, as `rsm.in_use` returns it.

    Points still have every factor, but the setting of a noise factor plays no part. New runs
    scatter by the error of a run and by what the factors pass on.

    Attributes
    ----------
    base : Surface
        At exact settings of all factors, as in the experiment.
    variation : Variation
    """

    def __init__(self, base: Surface, variation: Variation) -> None:
        self.base, self.variation = base, variation
        self.response, self.region, self.transform = base.response, base.region, base.transform
        self.df, self.posterior, self.nudge = base.df, base.posterior, base.nudge
        self.observations = base.observations

    def __repr__(self) -> str:
        texts = (each.text for each in self.variation.scatters.values())
        return f"InUse({self.response}: {'; '.join(texts)})"

    @cached_property
    def _averages_original(self) -> bool:
        """Whether a link stands between the fitted scale and the mean."""
        return self.transform is not None and self.center_name == "mean"

    @cached_property
    def _for_mean(self) -> Nodes:
        polynomial, variation = self.base.polynomial, self.variation
        if polynomial and variation.adds_errors and not self._averages_original:
            smooth = [j for j, each in variation.scatters.items() if each.shares is None]
            if polynomial.model.powers[:, smooth].sum(axis=1).max() <= 2:
                return variation.few_nodes
        few, many = (
            self._mean_over(self.probes, n) for n in (variation.few_nodes, variation.nodes)
        )
        agree = (few - many) ** 2 <= _SAME_MEAN**2 * self.base.variance(self.probes)
        return variation.few_nodes if agree.all() else variation.nodes

    @property
    def probes(self) -> Floats:
        """Some of the runs, at which to see whether fewer nodes would do."""
        runs = self.observations.coded
        return runs[:: 1 + len(runs) // _PROBES]

    def coarser(self, most_nodes: int) -> InUse:
        """The same with fewer nodes."""
        return InUse(self.base, replace(self.variation, most_nodes=most_nodes))

    def at_nodes(self, coded: Floats, nodes: Nodes) -> Floats:
        """The (n, N) fitted means of the `base`."""
        means = np.empty((len(coded), len(nodes.weights)))
        for rows in chunks(len(coded), nodes.values.size):
            moved = self.variation.moved(coded[rows], nodes)
            means[rows] = self.base.mean(moved).reshape(-1, len(nodes.weights))
        return means

    def mean(self, coded: Floats) -> Floats:
        return self._mean_over(coded, self._for_mean)

    def _mean_over(self, coded: Floats, nodes: Nodes) -> Floats:
        means = self.at_nodes(coded, nodes)
        if self._averages_original:
            return self.transformed(self.original(means) @ nodes.weights)
        return means @ nodes.weights

    def loadings(self, coded: Floats) -> Floats:
        nodes, found = self._for_mean, []
        weights = np.broadcast_to(nodes.weights, (len(coded), len(nodes.weights)))
        if self.transform is not None and self._averages_original:
            slope, means = self.transform.inverse_slope, self.at_nodes(coded, nodes)
            mean = self.transformed(self.original(means) @ nodes.weights)
            weights = weights * slope(means) / slope(mean)[:, None]
        for rows in chunks(max(len(coded), 1), 100 * len(nodes.weights)):
            each = self.base.loadings(self.variation.moved(coded[rows], nodes))
            found.append(
                np.vecmat(weights[rows], each.reshape(*weights[rows].shape, each.shape[1]))
            )
        return np.concatenate(found)

    @cached_property
    def form(self) -> Floats | None:
        if self.base.form is None or not self.variation.adds_errors or self._averages_original:
            return None
        nodes, kept = self.variation.few_nodes, np.append(~self.variation.replaced, False)
        errors = self.variation.moved(np.zeros((1, len(self.factors))), nodes)
        mean = nodes.weights @ errors
        to_mean = np.diag(kept * 1.0)
        to_mean[:, -1] = [*mean, 1]
        form = to_mean.T @ self.base.form @ to_mean
        bends = np.vecdot((errors - mean) @ self.base.form[:-1, :-1], errors - mean)
        form[-1, -1] += nodes.weights @ bends
        return form

    def run_variance(self, coded: Floats) -> Floats:
        return self.predict(coded, block="mean").run_variance

    def predict(
        self,
        coded: Floats,
        *,
        n: int = 1,
        weight: ArrayLike | None = None,
        block: BlockLabel = None,
        columns: RunColumns = (),
    ) -> Prediction:
        n, nodes = require_count("n", n, least=1), self.variation.nodes
        count = len(nodes.weights)

        def average(values: Floats) -> Floats:
            return np.broadcast_to(values, len(coded) * count).reshape(-1, count) @ nodes.weights

        each = None if weight is None else np.repeat(self._weights(weight, len(coded)), count)
        parts = self.base.predict(self.variation.moved(coded, nodes), n=n, weight=each, block=block)
        runs, at_setting = (
            parts.median or parts,
            self.base.predict(coded, n=n, weight=weight, block=block),
        )
        found = self._in_block(
            replace(at_setting, mean=self.mean(coded), variance=self.variance(coded)), coded, block
        )
        center, scatter = average(runs.mean), average(runs.run_variance)
        # What the factors pass on is itself uncertain, and the nodes' variances take that in.
        passed = average((runs.mean - np.repeat(center, count)) ** 2 + runs.variance)
        passed = np.maximum(passed - found.variance, 0) / n
        lumped = replace(
            at_setting.median or at_setting,
            mean=center,
            variance=found.variance + passed,
            run_variance=scatter,
        )
        return InUsePrediction(
            found.mean,
            found.variance,
            at_setting.df,
            scatter + passed,
            at_setting.run_df,
            found.new_block,
            at_setting.median,
            lumped=lumped,
            parts=runs if n == 1 else None,
            weights=nodes.weights,
        )

    def beside(
        self, coded: Floats, control: Floats, results: Floats, n: int, weight: float | None
    ) -> Prediction:
        found = self.base.beside(coded, control, results, n, weight)
        shift, added = np.zeros(1), np.zeros(1)
        for at, count, sign in ((coded, n, 1), (control, len(results), -1)):
            used, exact = (
                s.predict(at, n=count, weight=weight, block="mean") for s in (self, self.base)
            )
            shift = shift + sign * (used.mean - exact.mean)
            added = added + used.run_variance - exact.run_variance
        return replace(found, mean=found.mean + shift, variance=found.variance + added)

    def average(self, results: Floats, weight: float | None) -> Floats:
        return self.base.average(results, weight)

    def joint_df(self, loadings: Floats) -> tuple[float, float]:
        return self.base.joint_df(loadings)

    def each_df(self, loadings: Floats) -> Floats:
        return self.base.each_df(loadings)

    def run_note(self, weight: float | None = None) -> Note:
        return self.base.run_note(weight)

    def require_error(self, what: str) -> None:
        self.base.require_error(what)

    @property
    def used(self) -> Bools:
        return self.base.used & ~self.variation.replaced

    @cached_property
    def joint_sizes(self) -> Floats:
        return self.base.joint_sizes * np.outer(self.used, self.used)

    @cached_property
    def new_block(self) -> NewBlock | None:
        return self.base.new_block

    @property
    def block_shifts(self) -> tuple[Floats, Floats] | None:
        return self.base.block_shifts

    @property
    def center_name(self) -> str:
        return self.base.center_name

    @property
    def grouped(self) -> bool:
        return self.base.grouped


def at_exact_settings(surface: Surface) -> Surface:
    """The surface as in the experiment, where every factor is set."""
    return surface.base if isinstance(surface, InUse) else surface


def varied(surface: Surface, vary: Vary = None, held: Collection[str] = ()) -> Surface:
    """The surface in use, or itself if nothing varies. A `held` factor varies only if told to."""
    factors, base, given = surface.factors, at_exact_settings(surface), dict(vary or {})
    before = surface.variation.scatters if isinstance(surface, InUse) else {}
    if not given and (factors.control.all() or (before and not held)):
        return surface
    scatters = {}
    for j, factor in enumerate(factors):
        if factor.name in given:
            scatters[j] = read_scatter(factor, given[factor.name])
        elif j in before and (before[j].about_setting or factor.name not in held):
            scatters[j] = before[j]
        elif factor.name in held:
            continue
        elif factor.role == "noise":
            scatters[j] = read_scatter(factor, None)
        elif factor.role == "covariate" and isinstance(factor, Categorical):
            scatters[j] = observed_scatter(factor, base.observations.coded[:, j])
    kept = {j: each for j, each in scatters.items() if each is not None}
    return InUse(base, Variation(factors, kept)) if kept else base


def in_use(fit: SurfaceLike, vary: Vary = None) -> Surface:
    """Take a fit from the lab into use, where noise factors vary and settings stray.

    `optimize`, `pareto_front` and `operating_window` do this themselves. Use it for a plot.

    Parameters
    ----------
    fit : Fit or Surface
    vary : mapping, optional
        How factors vary, by name: a standard deviation, a range ``(low, high)`` to cover evenly,
        shares by level, or a SciPy distribution. For a control factor it is the error about its
        setting. By default a noise factor covers its range or levels evenly.

    Returns
    -------
    Surface
        Its mean is the average over that variation, and its new runs scatter by it too.

    Examples
    --------
    >>> import rsm
    >>> fit = rsm.fit({"x": [0, 1, 2, 3], "y": [1.1, 2.9, 4.9, 7.1]}, "y", "x")
    >>> rsm.in_use(fit, {"x": 0.1})
    InUse(y: x with a standard deviation of 0.1)
    """
    surface, given = as_surface(fit, "A surface in use"), require_mapping("vary", vary)
    for name in given:
        surface.factors.position(name)
    return varied(surface, given)
