"""A fitted curve as decisions, plots and pages see it. Its errors are by the delta method."""

from functools import cached_property

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.errors import RSMError
from rsm.core.factors.kinds import Categorical
from rsm.core.notes import option
from rsm.fitting.nonlinear.tangent import Tangent
from rsm.fitting.prediction.regression_surface import LinearizedSurface


class CurveSurface(LinearizedSurface):
    """The `Surface` of a nonlinear fit. Outside its region it is NaN where the model fails."""

    def __init__(self, tangent: Tangent) -> None:
        super().__init__(tangent)
        self._estimates, runs = tangent.estimates, tangent.runs
        self._curve, self._values = runs.sample.curve, runs.values

    @cached_property
    def used(self) -> Bools:
        return np.isin(self.factors.names, self._curve.columns)

    def mean(self, coded: Floats) -> Floats:
        columns = self.factors.natural_columns(coded)
        return self._defined(coded, self._curve.value(columns, self._values)[:, None])[:, 0]

    def loadings(self, coded: Floats) -> Floats:
        slopes = self._curve.with_derivatives(self.factors.natural_columns(coded), self._values)[1]
        return self._defined(coded, slopes) @ self._estimates.root[: len(self._values)]

    def _defined(self, coded: Floats, found: Floats) -> Floats:
        if (failed := ~np.isfinite(found).all(axis=1)).any():
            if (inside := self.region.outside(coded[failed]) <= 0).any():
                raise self.undefined(coded[failed][inside][0])
            found[failed] = np.nan
        return found

    def undefined(self, point: Floats) -> RSMError:
        """The error for a coded point at which the model fails."""
        return RSMError(
            f"The model overflows or is undefined at {self.factors.describe_point(point)}, with "
            f"{self._curve.describe(self._values)}. Keep away from there, or keep the parameters "
            "to values for which it holds with ",
            option("bounds"),
            ".",
        )

    def run_variance(self, coded: Floats) -> Floats:
        return np.full(len(coded), self._estimates.scale**2)

    def gradient(self, coded: Floats) -> tuple[Floats, Floats]:
        # Many models end where their range does, as the root of a time of 0.
        low, high = self.region.low + self.nudge, self.region.high - self.nudge
        near = (low - self.nudge <= coded) & (coded <= high + self.nudge) & (low < high)
        near &= ~self.factors.are(Categorical) & ~np.isin(self.factors.names, [*self._curve.levels])
        return super().gradient(np.where(near, coded.clip(low, high), coded))
