"""What any fit offers to decisions, plots and pages."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Bools, Floats, Ints, chunks, read_only
from rsm.core.columns import TableLike, numbers
from rsm.core.errors import RSMError, require_count, unknown
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical
from rsm.core.limits import require_within
from rsm.core.notes import Note, call
from rsm.core.regions.region import Region
from rsm.fitting.data.families import family_advice, impossible_prediction
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.transforms import Transform, scale_name
from rsm.fitting.prediction.distribution import NewBlock, Prediction
from rsm.fitting.prediction.export import Numbers, Reach, any_surface
from rsm.fitting.prediction.polynomial import Polynomial

BlockLabel = str | int | float | None
"""Where new runs are made: a block's label, ``"mean"`` for their average, or None for a new one."""

RunColumns = TableLike | tuple[()]
"""What the variance of new runs may depend on besides the factors, by name."""

_ENDLESS = 10**12  # so many runs that only the variance of their group is left
_MOST_SWAPPED, _MOST_AVERAGED = 100, 10_000


@dataclass(frozen=True, eq=False)
class Observations:
    """The runs that a surface was fitted to, an entry for each.

    Attributes
    ----------
    labels : Index
        Their names.
    coded : ndarray, shape (n, k)
    values : ndarray
        The responses, in original units.
    residuals : ndarray
        On the fitted scale, without the shifts of fixed blocks.
    df_residual : float
    weights : ndarray or None
    order : ndarray of int or None
        When each was made, where that is known.
    blocks : Categorical or None
        The name and labels of the fixed blocks.
    block_codes : ndarray of int or None
    """

    labels: pd.Index
    coded: Floats
    values: Floats
    residuals: Floats
    df_residual: float
    weights: Floats | None = None
    order: Ints | None = None
    blocks: Categorical | None = None
    block_codes: Ints | None = None

    @classmethod
    def of(cls, runs: Runs, residuals: Floats, df_residual: float) -> Observations:
        """Those of a fit's runs."""
        order = None if runs.source.run_order is None else runs.order
        rest = runs.weights, order, runs.block, runs.block_codes
        return cls(runs.labels, runs.coded, runs.original, residuals, df_residual, *rest)


class Surface(ABC):
    """A fitted response as a function of the settings, with its uncertainty.

    Points are (n, k) arrays in coded units, and values are on the fitted scale. A new kind of
    surface gives the attributes, `mean`, `loadings` and `run_variance`; the rest follows.

    Attributes
    ----------
    response : str
    region : Region
        Where it can be trusted.
    observations : Observations
    transform : Transform or None
        From original units to the fitted scale.
    df : float
        Of its estimate of error: 0 if it has none, and infinite if the error is known.
    posterior : bool
        Whether the mean is already shrunk by a prior, so that picking its best does not flatter.
    nudge : float
        The coded step of `gradient`'s differences: about the cube root of the rounding error.
    """

    response: str
    region: Region
    observations: Observations
    transform: Transform | None = None
    df: float = math.inf
    posterior: bool = False
    nudge: float = 1e-5

    @abstractmethod
    def mean(self, coded: Floats) -> Floats:
        """The fitted mean, averaged over blocks."""

    @abstractmethod
    def loadings(self, coded: Floats) -> Floats:
        """The (n, r) L for which the errors of the fitted means have the covariance LL'."""

    @abstractmethod
    def run_variance(self, coded: Floats) -> Floats:
        """The variance of one new run about the true mean."""

    @property
    def factors(self) -> Factors:
        """The factors that a point sets."""
        return self.region.factors

    @cached_property
    def usual(self) -> Floats:
        """Where factors are held by default: the middle, with covariates at their runs' mean.

        A categorical covariate has its commonest level.
        """
        point = self.region.middle.copy()
        for j in self.factors.covariate.nonzero()[0]:
            values, counts = np.unique(self.observations.coded[:, j], return_counts=True)
            unordered = isinstance(self.factors[j], Categorical)
            point[j] = values[counts.argmax()] if unordered else values @ counts / counts.sum()
        return read_only(point)

    @property
    def used(self) -> Bools:
        """Mark the factors that the mean depends on."""
        return np.ones(len(self.factors), dtype=bool)

    @property
    def polynomial(self) -> Polynomial | None:
        """Its terms and coefficients, if it is a polynomial."""
        return None

    @property
    def is_flexible(self) -> bool:
        """Whether it takes any shape, as a Gaussian process does. Such a one is slow to predict."""
        return self.posterior and self.polynomial is None

    @property
    def form(self) -> Floats | None:
        """The symmetric Q of the mean ``[x, 1] Q [x, 1]``, if it has one. It is quick."""
        return None if self.polynomial is None else self.polynomial.form

    @cached_property
    def joint_sizes(self) -> Floats:
        """How much each factor (on the diagonal) and each pair moves the mean, to rank them by."""
        if (polynomial := self.polynomial) is not None:
            present = polynomial.model.exponents > 0
            return (present.T * (np.abs(polynomial.coefficients) + 1e-300)) @ present
        runs = self.observations.coded
        runs = runs[:: 1 + len(runs) // _MOST_SWAPPED]
        others, swaps = np.random.default_rng(0).permutation(runs), np.diag(self.used)
        before = self.mean(runs)
        changes = np.array([self.mean(np.where(swap, others, runs)) - before for swap in swaps])
        sizes = np.diag(np.abs(changes).mean(axis=1))
        for i, j in combinations(self.used.nonzero()[0], 2):
            both = self.mean(np.where(swaps[i] | swaps[j], others, runs)) - before
            sizes[i, j] = sizes[j, i] = np.abs(both - changes[i] - changes[j]).mean()
        return sizes * (sizes > 1e-12 * np.abs(before).max())

    @cached_property
    def is_exact(self) -> bool:
        """Whether its estimate of error is nothing but rounding."""
        error = np.sqrt(self.variance(self.observations.coded[:1]).item())
        return bool(error <= 1e-14 * np.abs(self.observed).max())

    @property
    def scale_name(self) -> str:
        """The name of what is fitted, such as ``log(yield)``."""
        return scale_name(self.response, self.transform)

    @property
    def center_name(self) -> str:
        """What the fitted mean is in original units: undoing a transform gives a median."""
        return "mean" if self.scale_name == self.response else "median"

    @cached_property
    def is_count(self) -> bool:
        """Whether every response is a count, or a pass or failure, and so has a limited range."""
        return family_advice(self.observations.values) is not None

    def impossible(self, original: Floats) -> Note | None:
        """What to say if the response cannot take some of these predicted values."""
        if not self.is_count:
            return None
        return impossible_prediction(self.response, self.observations.values, original)

    def original(self, fitted: Floats) -> Floats:
        """Convert from the fitted scale to original units."""
        return fitted if self.transform is None else self.transform.inverse(fitted)

    def transformed(self, original: Floats) -> Floats:
        """Convert from original units to the fitted scale."""
        return original if self.transform is None else self.transform.forward(original)

    @cached_property
    def observed(self) -> Floats:
        """The runs' responses on the fitted scale."""
        return self.transformed(self.observations.values)

    def variance(self, coded: Floats) -> Floats:
        """The variance of the fitted mean."""
        parts = (self.loadings(coded[rows]) for rows in chunks(max(len(coded), 1), 256))
        return np.concatenate([np.einsum("ij,ij->i", each, each) for each in parts])

    def covariance(self, coded: Floats, others: Floats | None = None) -> Floats:
        """The (n, m) covariance between the fitted means at two sets of points."""
        return self.loadings(coded) @ self.loadings(coded if others is None else others).T

    def gradient(self, coded: Floats) -> tuple[Floats, Floats]:
        """The mean's (n, k) slopes, 0 along a categorical factor, and their (n, k, r) loadings."""
        nudges = self.nudge * np.diag(~self.factors.are(Categorical))
        points = (coded[:, None] + [[nudges], [-nudges]]).reshape(-1, len(nudges))
        up, down = np.column_stack([self.mean(points), self.loadings(points)]).reshape(
            2, *coded.shape, -1
        )
        slopes = (up - down) / (2 * self.nudge)
        return slopes[..., 0], slopes[..., 1:]

    def joint_df(self, loadings: Floats) -> tuple[float, float]:
        """The factor on the F statistic of contrasts that have these loadings, and its df."""
        return 1.0, self.df

    def each_df(self, loadings: Floats) -> Floats:
        """The df of each of the contrasts that have these loadings."""
        return np.full(len(loadings), float(self.df))

    @property
    def block_shifts(self) -> tuple[Floats, Floats] | None:
        """Each fixed block's shift from their mean, and the (blocks, r) loadings of its error."""
        return None

    @property
    def grouped(self) -> bool:
        """Whether the variance of new runs includes that of a random group."""
        return False

    @cached_property
    def new_block(self) -> NewBlock | None:
        """What the fixed blocks say of a new one."""
        return None if self.block_shifts is None else NewBlock.like(*self.block_shifts)

    def predict(
        self,
        coded: Floats,
        *,
        n: int = 1,
        weight: ArrayLike | None = None,
        block: BlockLabel = None,
        columns: RunColumns = (),
    ) -> Prediction:
        """The distributions of the true mean, and of the mean of n new runs in one block."""
        found = self.average_block(coded, require_count("n", n, least=1), weight, columns)
        return self._in_block(found, coded, block)

    def average_block(
        self, coded: Floats, n: int, weight: ArrayLike | None, columns: RunColumns
    ) -> Prediction:
        """`predict` without the shift of a fixed block."""
        df = np.full(len(coded), self.df)
        scatter = self.run_variance(coded) / (n * self._weights(weight, len(coded)))
        return Prediction(self.mean(coded), self.variance(coded), df, scatter, df)

    def _in_block(self, found: Prediction, coded: Floats, block: BlockLabel) -> Prediction:
        if block is None:
            return replace(found, new_block=self.new_block) if self.new_block else found
        if (chosen := self.block_shift(block)) is None:
            return found
        shift, own = chosen
        variance = found.variance + (2 * self.loadings(coded) + own) @ own
        return replace(found, mean=found.mean + shift, variance=variance)

    def block_shift(self, block: BlockLabel) -> tuple[float, Floats] | None:
        """One of the `block_shifts`, if `block` names a fixed block."""
        blocks = self.observations.blocks
        if block is None or (block == "mean" and (blocks is None or block not in blocks.levels)):
            return None
        if blocks is None or self.block_shifts is None:
            raise RSMError(f"The fit of {self.response!r} has no fixed blocks to choose from.")
        try:
            i = blocks.index(blocks.encode([block]))[0]
        except RSMError:
            raise unknown("block", block, [*blocks.levels, "mean"]) from None
        return self.block_shifts[0][i], self.block_shifts[1][i]

    def averaged(self, coded: Floats, over: Sequence[int]) -> Prediction:
        """The true mean, averaged over blocks and the levels of the factors at these positions."""
        found, levels = self.predict(coded), [self.region.levels(j) for j in over]
        if not levels:
            return found
        count = math.prod(map(len, levels))
        require_within("combinations of levels to average over", count, _MOST_AVERAGED)
        points, total = coded.copy(), np.zeros(1)
        for combination in product(*levels):
            points[:, over] = combination
            total = total + np.column_stack([self.mean(points), self.loadings(points)]) / count
        return replace(found, mean=total[:, 0], variance=(total[:, 1:] ** 2).sum(axis=1))

    def export(self, reach: Reach) -> Numbers:
        """The numbers from which a page's script predicts."""
        return any_surface(self, reach)

    def further(self, loadings: Floats) -> tuple[Floats, Floats]:
        """How far the intervals of contrasts with these loadings reach past a t's, down and up."""
        return np.zeros(len(loadings)), np.zeros(len(loadings))

    def run_note(self, weight: float | None = None) -> Note:
        """What a reader must know of a new run, such as its number of trials. Often nothing."""
        return Note()

    def average(self, results: Floats, weight: float | None) -> Floats:
        """The mean of some runs' results on the fitted scale, as an array of one."""
        return self.transformed(results).mean(keepdims=True)

    def beside(
        self, coded: Floats, control: Floats, results: Floats, n: int, weight: float | None
    ) -> Prediction:
        """Predict n new runs in the same block as some results at a (1, k) control point.

        The block's shift cancels, and so does that of a random group.
        """
        runs, controls, shared = (
            self.predict(at, n=count, weight=weight, block="mean")
            for at, count in ((coded, n), (control, len(results)), (coded, _ENDLESS))
        )
        return replace(
            runs,
            mean=runs.mean - controls.mean + self.average(results, weight),
            variance=((self.loadings(coded) - self.loadings(control)) ** 2).sum(axis=1),
            run_variance=runs.run_variance + controls.run_variance - 2 * shared.run_variance,
        )

    def _weights(self, weight: ArrayLike | None, count: int) -> Floats:
        if weight is None:
            return np.full(count, self._usual_weight)
        weights = numbers(weight, "weight")
        if weights.shape not in ((), (1,), (count,)) or (weights <= 0).any():
            raise RSMError("weight must be a positive number, or one for each point.")
        return np.broadcast_to(weights, count)

    @property
    def _usual_weight(self) -> float:
        weights = self.observations.weights
        return 1.0 if weights is None else weights.mean()

    @cached_property
    def predicts_runs(self) -> bool:
        """Whether it has an estimate of how far new runs fall from the fitted mean."""
        at = self.observations.coded[:1]
        return bool(self.df) and not np.isnan(self.predict(at).run_quantile(0.9)).any()

    def require_runs(self, what: str) -> None:
        """Refuse `what` unless it `predicts_runs`."""
        self.require_error(what)
        if not self.predicts_runs:
            raise RSMError(
                f"{what} needs the spread of new runs, which this fit of {self.response!r} does "
                "not estimate. A least-squares fit does."
            )

    def require_error(self, what: str) -> None:
        """Refuse `what` if nothing is known of the error."""
        if not self.df:
            raise RSMError(f"{what} needs an estimate of error, which the runs do not give.")


class Fitted(Protocol):
    """A result that has a surface, as every fit has."""

    @property
    def surface(self) -> Surface: ...


SurfaceLike = Surface | Fitted


def as_surface(fit: object, what: str = "This function") -> Surface:
    """Accept a fit or a surface, and refuse anything else."""
    surface = getattr(fit, "surface", fit)
    if not isinstance(surface, Surface):
        raise RSMError(
            f"{what} needs a fit, such as ", call("fit"), f" returns, not {type(fit).__name__}."
        )
    return surface
