"""The surface of a regression: a polynomial, with the noise and the blocks that it estimated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rsm.core.arrays import Bools, Floats, chunks, read_only
from rsm.core.errors import require_count
from rsm.core.factors.coding import Factors
from rsm.core.regions.region import Region
from rsm.fitting.gls.new_runs import new_run_variance
from rsm.fitting.prediction.distribution import NewBlock, Prediction
from rsm.fitting.prediction.export import Numbers, Reach, follows_t, regression_form
from rsm.fitting.prediction.polynomial import Polynomial
from rsm.fitting.prediction.surface import BlockLabel, Observations, RunColumns, Surface
from rsm.fitting.regression import Regression


class LinearizedSurface(Surface):
    """What a regression tells of its surface, also one that only touches a curve."""

    def __init__(self, regression: Regression) -> None:
        self._regression = regression
        self.response, self.transform = regression.response, regression.transform
        self.df = regression.estimates.df

    @cached_property
    def region(self) -> Region:  # type: ignore[override]
        return self._regression.runs.region

    @cached_property
    def observations(self) -> Observations:  # type: ignore[override]
        fit = self._regression
        return Observations.of(fit.runs, fit.at_median.residuals, fit.df_residual)

    @property
    def factors(self) -> Factors:
        return self._regression.factors

    @cached_property
    def _shifts(self) -> list[tuple[Floats, Floats]]:
        """For each column of blocks, its labels' shifts and their loadings."""
        runs, found = self._regression.runs, self._regression.estimates
        return [
            (each.contrasts @ found.coefficients[own], each.contrasts @ found.root[own])
            for each, own in zip(runs.blockings, runs.block_term.values(), strict=True)
        ]

    @cached_property
    def block_shifts(self) -> tuple[Floats, Floats] | None:
        if not (runs := self._regression.runs).blockings:
            return None
        rows = [each.codes[runs.block_firsts] for each in runs.blockings]
        parts = [(a[own], b[own]) for (a, b), own in zip(self._shifts, rows, strict=True)]
        shifts, loadings = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        return shifts, loadings

    @cached_property
    def new_block(self) -> NewBlock | None:
        return NewBlock.total(NewBlock.like(*each) for each in self._shifts)

    @property
    def is_exact(self) -> bool:
        return self._regression.estimates.is_exact

    @property
    def _usual_weight(self) -> float:
        weights = self._regression.runs.weights  # without gathering all of the observations
        return 1.0 if weights is None else weights.mean()


class RegressionSurface(LinearizedSurface):
    """The `Surface` of a fit by least squares, a likelihood or a robust loss."""

    @cached_property
    def used(self) -> Bools:
        # A dropped term keeps its uncertainty, with a coefficient of exactly 0.
        polynomial = self.polynomial
        return read_only(polynomial.model.exponents[polynomial.coefficients != 0].any(axis=0))

    @cached_property
    def polynomial(self) -> Polynomial:
        basis, estimates = self._regression.runs.basis, self._regression.estimates
        parts = (
            each[: len(basis.to_reported)] for each in (estimates.coefficients, estimates.root)
        )
        return Polynomial(basis.model, *(read_only(basis.to_coded @ part) for part in parts))

    def mean(self, coded: Floats) -> Floats:
        return self.polynomial.mean(coded)

    def loadings(self, coded: Floats) -> Floats:
        return self.polynomial.matrix(coded) @ self.polynomial.root

    def variance(self, coded: Floats) -> Floats:
        return self.polynomial.variance(coded)

    def gradient(self, coded: Floats) -> tuple[Floats, Floats]:
        return self.polynomial.gradient(coded)

    def joint_df(self, loadings: Floats) -> tuple[float, float]:
        estimates = self._regression.estimates
        if estimates.noise is None:
            return 1.0, self.df
        return estimates.joint(np.linalg.lstsq(estimates.root.T, loadings.T)[0].T)

    def each_df(self, loadings: Floats) -> Floats:
        estimates = self._regression.estimates
        if estimates.small_sample is None:
            return super().each_df(loadings)
        return estimates.small_sample.df(loadings @ np.linalg.inv(estimates.root))

    @cached_property
    def _median(self) -> "RegressionSurface | None":
        """The surface about which new runs scatter, if this one is of an outer quantile."""
        central = self._regression.at_median
        return None if central is self._regression else RegressionSurface(central)

    @property
    def center_name(self) -> str:
        return super().center_name if self._regression.median is None else "quantile"

    @property
    def grouped(self) -> bool:
        noise = self._regression.estimates.noise
        return noise is not None and bool(noise.model.groupings)

    def averaged(self, coded: Floats, over: Sequence[int]) -> Prediction:
        return self.predict(coded, average=over)

    def export(self, reach: Reach) -> Numbers:
        if not follows_t(self, self.predict(reach.start[None])):
            return super().export(reach)
        numbers = regression_form(self, self._regression, reach)
        return numbers | {"central": self._median and self._median.export(reach)}

    def run_variance(self, coded: Floats) -> Floats:
        return (self._median or self).average_block(coded, 1, None, ()).run_variance

    def predict(
        self,
        coded: Floats,
        *,
        n: int = 1,
        weight: ArrayLike | None = None,
        block: BlockLabel = None,
        columns: RunColumns = (),
        average: Sequence[int] = (),
    ) -> Prediction:
        """It is averaged over the levels of the categorical factors at the positions `average`."""
        found = self.average_block(coded, require_count("n", n, least=1), weight, columns, average)
        found = self._in_block(found, coded, block)
        if self._median is None:
            return found
        median = self._median.predict(
            coded, n=n, weight=weight, block=block, columns=columns, average=average
        )
        return replace(found, median=median)

    def beside(
        self, coded: Floats, control: Floats, results: Floats, n: int, weight: float | None
    ) -> Prediction:
        return Surface.beside(self._median or self, coded, control, results, n, weight)

    def average_block(
        self,
        coded: Floats,
        n: int,
        weight: ArrayLike | None,
        columns: RunColumns,
        average: Sequence[int] = (),
    ) -> Prediction:
        runs, estimates = self._regression.runs, self._regression.estimates
        surface = self.polynomial.averaged(average)
        mean, variance = surface.mean(coded), surface.variance(coded)
        weights = self._weights(weight, len(coded))
        df = run_df = np.full(len(coded), float(estimates.df))
        if estimates.noise is None:
            return Prediction(mean, variance, df, estimates.scale**2 / (n * weights), run_df)
        at = (estimates.small_sample or estimates.noise).at
        run_variance, slopes = new_run_variance(at, runs.factors, coded, mean, columns, weights, n)
        if estimates.small_sample:
            run_df = df.copy()
            for rows in chunks(len(coded), runs.width):
                matrix = self._averaged_rows(coded[rows], average)
                df[rows] = estimates.small_sample.df(matrix)
                run_df[rows] = estimates.small_sample.df(matrix, run_variance[rows], slopes[rows])
        return Prediction(mean, variance, df, run_variance, run_df)

    def _averaged_rows(self, coded: Floats, average: Sequence[int]) -> Floats:
        """The model matrix in the average block, averaged over the factors at these positions."""
        runs = self._regression.runs
        rows = np.zeros((len(coded), runs.width), order="F")
        runs.basis.fill(rows[:, : len(runs.model)], coded)
        rows[:, np.flatnonzero(runs.model.exponents[:, list(average)].any(axis=1))] = 0.0
        return rows

    def require_error(self, what: str) -> None:
        self._regression.require_error(what)
