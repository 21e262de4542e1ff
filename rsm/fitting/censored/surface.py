"""The surface of a fit with censored values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from numpy.typing import ArrayLike

from rsm.core.arrays import Floats
from rsm.fitting.censored.estimation import CensoredEstimates
from rsm.fitting.glm.working_fit import LikelihoodSurface
from rsm.fitting.prediction.distribution import Prediction, Side
from rsm.fitting.prediction.export import Numbers, Reach
from rsm.fitting.prediction.surface import RunColumns, Surface


@dataclass(frozen=True, eq=False, kw_only=True)
class LoosePrediction(Prediction):
    """Near settings that have only censored runs, the mean may be further `below` or `above`."""

    below: Floats
    above: Floats

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        lower, upper = super().interval(level)
        return lower - self.below, upper + self.above

    def run_quantile(self, probability: float) -> Floats:
        further = self.above if probability > 0.5 else -self.below
        return super().run_quantile(probability) + further

    def run_tail(self, limit: float, side: Side) -> Floats:
        moved = replace(self, mean=self.mean + (self.above if side > 0 else -self.below))
        return Prediction.run_tail(moved, limit, side)


class CensoredSurface(LikelihoodSurface):
    """It predicts the response itself, also beyond the limits of measurement."""

    def _weights(self, weight: ArrayLike | None, count: int) -> Floats:
        found, weights = self._regression.estimates, super()._weights(weight, count)
        return weights / found.scale**2 if self.grouped else weights  # the groups' fit knows sigma

    def export(self, reach: Reach) -> Numbers:
        return Surface.export(self, reach) if self.grouped else super().export(reach)

    def average_block(
        self,
        coded: Floats,
        n: int,
        weight: ArrayLike | None,
        columns: RunColumns,
        average: Sequence[int] = (),
    ) -> Prediction:
        found = super().average_block(coded, n, weight, columns, average)
        estimates = self._regression.estimates
        if not isinstance(estimates, CensoredEstimates) or estimates.looseness is None:
            return found
        below, above = estimates.further(self._averaged_rows(coded, average))
        given = {each.name: getattr(found, each.name) for each in fields(found)}
        return LoosePrediction(**given, below=below, above=above)
