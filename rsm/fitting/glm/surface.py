"""The surface of a generalized linear model: a polynomial on the link's scale."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rsm.core.arrays import Floats
from rsm.core.columns import column, naming_rows, numbers
from rsm.core.errors import RSMError
from rsm.core.notes import Note
from rsm.fitting.glm.distribution import FamilyPrediction
from rsm.fitting.glm.estimation import FamilyEstimates
from rsm.fitting.glm.runs import FamilyRuns, require_possible
from rsm.fitting.glm.working_fit import LikelihoodSurface
from rsm.fitting.prediction.distribution import Prediction
from rsm.fitting.prediction.export import Numbers, Reach, regression_form
from rsm.fitting.prediction.surface import Observations, RunColumns, Surface
from rsm.fitting.regression import Regression

_LEAST_WEIGHT = 1e-100
_IN_SCRIPT = "Binomial", "Poisson", "Gamma"  # families.js; a page follows any other by a series


class FamilySurface(LikelihoodSurface):
    """In original units it is a chance, a rate or a mean. A run's `weight` is its size."""

    def __init__(self, regression: Regression) -> None:
        super().__init__(regression)
        assert isinstance(regression.runs, FamilyRuns)
        assert isinstance(regression.estimates, FamilyEstimates)
        self._runs, self._estimates = regression.runs, regression.estimates
        self.family = self._runs.family

    @property
    def center_name(self) -> str:
        return "mean"

    @cached_property
    def observations(self) -> Observations:  # type: ignore[override]
        runs, found = self._runs, self._estimates
        weights = (
            runs.sizes
            * self.family.weight(found.centers)
            / found.spread.of(self.family, found.centers, runs.sizes)
        )
        return replace(super().observations, values=runs.rates, weights=weights)

    @cached_property
    def observed(self) -> Floats:
        return self._runs.observed

    @cached_property
    def _usual_weight(self) -> float:
        middle = len(self._runs) // 2
        return float(np.partition(self._runs.sizes, middle)[middle])

    @cached_property
    def _between_groups(self) -> float:
        if (noise := self._estimates.noise) is None:
            return 0.0
        return float(noise.at.variance * noise.structure.ratios(noise.at.theta)[0].sum())

    def _sizes(self, weight: ArrayLike | None, count: int, columns: RunColumns = ()) -> Floats:
        name = self.family.size
        if weight is None and isinstance(name, str) and name in columns:  # type: ignore[operator]
            weight = numbers(column(columns, name), name)
        sizes = self._weights(weight, count)
        if self.family.bounded and (sizes != np.rint(sizes)).any():
            raise RSMError("The trials of a new run must be a whole number.")
        return sizes

    def average_block(
        self,
        coded: Floats,
        n: int,
        weight: ArrayLike | None,
        columns: RunColumns,
        average: Sequence[int] = (),
    ) -> FamilyPrediction:
        family, spread = self.family, self._estimates.spread
        sizes = self._sizes(weight, len(coded), columns)
        eta = self.polynomial.averaged(average).mean(coded)
        weights = sizes * family.weight(eta) / spread.of(family, eta, sizes) + _LEAST_WEIGHT
        found = super().average_block(coded, n, weights, (), average)
        room = family.room_for_spread(sizes)
        return FamilyPrediction(
            found.mean,
            found.variance,
            found.df,
            found.run_variance,
            found.run_df,
            family=family,
            size=n * sizes,
            dispersion=np.maximum(spread.scale * (1 + spread.even * room), _LEAST_WEIGHT),
            wander=self._between_groups + spread.scale * spread.on_eta * room / n,
        )

    def export(self, reach: Reach) -> Numbers:
        if not self.df or type(self.family).__name__ not in _IN_SCRIPT:
            return Surface.export(self, reach)
        found = self.average_block(reach.start[None], 1, None, ())
        family = found.numbers() | {"onEta": found.wander.item() - self._between_groups}
        own = {"transform": {"link": self.family.link}, "family": family}
        return regression_form(self, self._regression, reach) | own

    def run_note(self, weight: float | None = None) -> Note:
        name, size = self.response, self._sizes(weight, 1).item()
        text = f"{name} is a share of the trials, and a new run has {size:g}."
        if not self.family.bounded:
            text = f"{name} is a rate per unit of exposure, and a new run has {size:g} units."
        elif size == 1:
            text = f"{name} is the chance of a pass. A limit is on that chance, not on one trial."
        shown = self.family.bounded or self.family.size is not None
        return Note(text, code="run_size", responses=[name], size=size) if shown else Note()

    def average(self, results: Floats, weight: float | None) -> Floats:
        """Counts are pooled before the link."""
        sizes = self._sizes(weight, len(results))
        with naming_rows(lambda row: f"result {row + 1}"):
            require_possible(self.family, self.response, results, sizes)
        return self.transformed(results.sum(keepdims=True) / sizes.sum())

    def beside(
        self, coded: Floats, control: Floats, results: Floats, n: int, weight: float | None
    ) -> Prediction:
        self.average(results, weight)
        runs = self.average_block(coded, n, weight, ())
        controls = self.average_block(control, len(results), weight, ())
        seen = self.family.start(results.sum(keepdims=True), controls.size)
        error = controls.dispersion / (controls.size * self.family.weight(seen))
        gap = ((self.loadings(coded) - self.loadings(control)) ** 2).sum(axis=1)
        return replace(
            runs,
            mean=runs.mean - controls.mean + seen,
            variance=gap + error + controls.wander - self._between_groups,
            run_variance=runs.run_variance - self._between_groups,
            wander=runs.wander - self._between_groups,
        )
