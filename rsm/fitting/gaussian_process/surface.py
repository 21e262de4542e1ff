"""The surface of a Gaussian process: from runs in their own units to a posterior, and back."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack, solve_triangular

from rsm.core.arrays import Bools, Floats, read_only
from rsm.core.errors import RSMError, listing
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical
from rsm.core.limits import require_within
from rsm.core.notes import option
from rsm.core.regions.region import Region
from rsm.fitting.data.runs import Runs
from rsm.fitting.gaussian_process.kernel import DEGREE, NOISE, SHARPNESS, Kernel, squared_distances
from rsm.fitting.gaussian_process.link import BEND, with_and_without
from rsm.fitting.gaussian_process.posterior import WIDENING, Posterior, Sites
from rsm.fitting.gaussian_process.scales import MAX_RUNS, Training
from rsm.fitting.gls.error_model import Groups
from rsm.fitting.prediction.distribution import NewBlock, Prediction
from rsm.fitting.prediction.export import Numbers, Reach, script_scale
from rsm.fitting.prediction.surface import BlockLabel, Observations, RunColumns, Surface
from rsm.search.running import one_blas_thread

MAX_AXES = 200
_PROBES = 40
# A factor is idle if ignoring it moves the mean by less than a third of its standard error. So the
# mean loses at most about 5% of its accuracy for each.
_IDLE = 1 / 9
_POOL, _MAX_LANDMARKS, _UNEXPLAINED = 300, 250, 2e-3
_COARSEST_ROUNDING = 1e-3
_ERRORS_APART, _CLIFF = 30, 1e3  # standard errors; and a slope in standardized units


class ProcessSurface(Surface):
    """The `Surface` of a Gaussian process.

    Its mean ignores the idle factors, while its variance keeps the doubt about them.
    """

    posterior = True
    nudge = 1e-3  # exact runs leave far more rounding error than a polynomial has

    def __init__(self, runs: Runs, groupings: Sequence[Groups]) -> None:
        self.runs, self.groupings = runs, tuple(groupings)
        self.response, self.transform, self.df = runs.response, runs.transform, len(runs) - 1
        self._levels = [len(f.levels) if isinstance(f, Categorical) else 0 for f in runs.factors]
        owners = np.repeat(np.arange(len(self._levels)), np.maximum(self._levels, 1))
        require_within("runs for a Gaussian process", len(runs), MAX_RUNS)
        require_within("factors and levels for a Gaussian process", len(owners), MAX_AXES)
        low, high = runs.coded.min(axis=0), runs.coded.max(axis=0)
        self._middle, self._half = (low + high) / 2, np.where(high > low, (high - low) / 2, 1)
        self.center, self.unit = float(runs.observed.mean()), float(runs.observed.std())

        shifts: list[Floats] = [np.eye(len(each.labels))[each.codes] for each in groupings]
        shifts[:0] = [_contrasts(len(b.factor.levels))[b.codes] for b in runs.blockings]
        axes = self._axes(runs.coded)
        settings = np.array([len(np.unique(each.round(1))) for each in axes.T])
        kernel = Kernel(owners, [each.shape[1] for each in shifts], settings)
        terms = kernel.terms(axes, np.hstack(shifts) if shifts else None)
        values = (runs.observed - self.center) / self.unit
        weights = np.ones(len(runs)) if runs.weights is None else runs.weights
        if runs.known_scale:
            relative, known = 0 * weights, 1 / (weights * self.unit**2)
        else:
            relative, known = weights.mean() / weights, 0 * weights + _rounding(runs, values)
        training = Training(kernel, axes, terms, values, relative, known)
        if runs.known_scale and not shifts:
            _require_agreement(training, runs)
        with one_blas_thread():
            self.process = Posterior(training, *with_and_without(training))

    def _axes(self, coded: Floats) -> Floats:
        """A number's range in the runs goes from -1 to 1. Each level of a category is an axis."""
        scaled = (coded - self._middle) / self._half
        if not any(self._levels):
            return scaled
        return np.column_stack(
            [
                _contrasts(len(f.levels))[f.index(x)] if isinstance(f, Categorical) else u
                for f, x, u in zip(self.factors, coded.T, scaled.T, strict=True)
            ]
        )

    @property
    def factors(self) -> Factors:
        return self.runs.factors

    @property
    def region(self) -> Region:  # type: ignore[override]
        return self.runs.region

    @cached_property
    def observations(self) -> Observations:  # type: ignore[override]
        df = float((1 - self.process.left_out()[2]).sum())
        return Observations.of(self.runs, read_only(self.runs.observed - self.fitted), df)

    @cached_property
    def fitted(self) -> Floats:
        """The mean at the runs, with the shifts of fixed blocks."""
        shifts = 0 if self.runs.block is None else self._shifts[self.runs.block_codes]
        return read_only(self.mean(self.runs.coded) + shifts)

    @cached_property
    def used(self) -> Bools:
        process, rng = self.process, np.random.default_rng(0)
        owners, runs = process.kernel.owners, rng.permutation(process.runs.axes)[:_PROBES]
        mean, variance = process.mean(runs), process.variance(process.sites(runs))

        def moved(ignored: Bools) -> float:
            rests = process.mean(np.where(ignored[owners], self._rest, runs))
            return float(np.mean((rests - mean) ** 2 / variance))

        sizes = np.array([moved(each) for each in np.eye(len(self.factors), dtype=bool)])
        idle = (sizes < _IDLE) & ~self.factors.mixture
        while moved(idle) > 3 * _IDLE:  # many slight effects add up
            idle[np.where(idle, sizes, -1).argmax()] = False
        return read_only(~idle)

    @cached_property
    def _rest(self) -> Floats:
        """Where idle factors are taken to be."""
        return self.process.runs.axes.mean(axis=0)

    def mean(self, coded: Floats) -> Floats:
        axes = np.where(self.used[self.process.kernel.owners], self._axes(coded), self._rest)
        return self.center + self.unit * self.process.mean(axes)

    def _variance(self, coded: Floats, shifts: Floats | None = None) -> Floats:
        def job(axes: Floats) -> Floats:
            rows = None if shifts is None else np.tile(shifts, (len(axes), 1))
            return self.process.variance(self.process.sites(axes, rows))

        return self.unit**2 * self.process.in_pieces(job, self._axes(coded))

    def variance(self, coded: Floats) -> Floats:
        return self._variance(coded)

    def covariance(self, coded: Floats, others: Floats | None = None) -> Floats:
        process = self.process
        fixed = process.sites(self._axes(coded if others is None else others))
        return self.unit**2 * process.in_pieces(
            lambda axes: process.covariance(process.sites(axes), fixed), self._axes(coded)
        )

    @cached_property
    def _landmarks(self) -> tuple[Sites, Floats]:
        """Points whose errors tell those of all others, and the whitening of those errors."""
        runs = self.runs.coded[:: 1 + 4 * len(self.runs) // _POOL]
        pool = np.vstack([self.region.sample(_POOL, 0), runs])
        covariance = self.covariance(pool) / self.unit**2
        # Correlations, so that the well-known places are as faithful as the rest.
        sizes = np.sqrt(self.variance(pool)) / self.unit
        scaled = covariance / np.outer(sizes, sizes)
        lower, order, rank, _ = lapack.dpstrf(scaled, tol=_UNEXPLAINED, lower=True)
        chosen = order[: min(rank, _MAX_LANDMARKS)] - 1
        lower = lower[: len(chosen), : len(chosen)]
        whitening = solve_triangular(lower, np.diag(1 / sizes[chosen]), lower=True)
        return self.process.sites(self._axes(pool[chosen])), whitening.T

    def _projected(self, sites: Sites) -> Floats:
        landmarks, whitening = self._landmarks
        return self.process.covariance(sites, landmarks) @ whitening

    def loadings(self, coded: Floats) -> Floats:
        """Each error's regression on those at the landmarks, scaled up to its exact variance."""

        def job(axes: Floats) -> Floats:
            found = self._projected(sites := self.process.sites(axes))
            gains = self.process.variance(sites) / (np.vecdot(found, found) + 1e-300)
            return found * np.sqrt(gains)[:, None]

        found = self.unit * self.process.in_pieces(job, self._axes(coded))
        return np.pad(found, [(0, 0), (0, len(self._block_rows))])

    def gradient(self, coded: Floats) -> tuple[Floats, Floats]:
        """Loadings are dear, so theirs are one-sided differences, and none along idle factors."""
        moving = np.flatnonzero(self.used & ~self.factors.are(Categorical))
        here = self.loadings(coded)
        slopes, loadings = np.zeros(coded.shape), np.zeros((*coded.shape, here.shape[1]))
        for j, step in zip(moving, self.nudge * np.eye(coded.shape[1])[moving], strict=True):
            slopes[:, j] = (self.mean(coded + step) - self.mean(coded - step)) / 2
            loadings[:, j] = self.loadings(coded + step) - here
        return slopes / self.nudge, loadings / self.nudge

    @cached_property
    def _block_rows(self) -> Floats:
        """Each fixed block's row among the kernel's shifts."""
        firsts = self.runs.block_firsts
        parts = zip(self._blocking_rows, self.runs.blockings, strict=True)
        empty = np.zeros((len(firsts) * bool(self.runs.blockings), self.process.kernel.shifts))
        return sum((rows[each.codes[firsts]] for rows, each in parts), empty)

    @cached_property
    def _blocking_rows(self) -> list[Floats]:
        """For each column of blocks, its labels' rows among the kernel's shifts."""
        found: list[Floats] = []
        start = 0
        for each in self.runs.blockings:
            own = _contrasts(len(each.factor.levels))
            found.append(rows := np.zeros((len(own), self.process.kernel.shifts)))
            rows[:, start : (start := start + own.shape[1])] = own
        return found

    @cached_property
    def _shifts(self) -> Floats:
        return self.unit * self.process.shifts(self._block_rows).terms @ self.process.coefficients

    @cached_property
    def block_shifts(self) -> tuple[Floats, Floats] | None:
        if self.runs.block is None:
            return None
        shared = self._projected(sites := self.process.shifts(self._block_rows))
        sizes, axes = np.linalg.eigh(self.process.covariance(sites, sites) - shared @ shared.T)
        return self._shifts, self.unit * np.hstack([shared, axes * np.sqrt(np.maximum(sizes, 0))])

    @cached_property
    def new_block(self) -> NewBlock | None:
        def like(rows: Floats) -> NewBlock:
            # The shifts are shrunk, so their errors add to their spread rather than account for it.
            sites = self.process.shifts(rows)
            squares = (sites.terms @ self.process.coefficients) ** 2 + self.process.variance(sites)
            return NewBlock.like(self.unit * np.sqrt(squares), np.zeros(0))

        return NewBlock.total(map(like, self._blocking_rows))

    @cached_property
    def _long_run(self) -> tuple[Floats, NewBlock] | None:
        """The row of shifts for the mean of all blocks to come, and how one strays from that.

        The blocks so far share a shift that no run can see, so the mean carries it as an error.
        """
        if (new := self.new_block) is None:
            return None
        row, shared = np.abs(np.sign(self._block_rows)).max(axis=0), new.variance / (new.df + 2)
        row *= np.sqrt(shared / self.process.variance(self.process.shifts(row[None]))) / self.unit
        return row, new._replace(variance=new.variance - shared)

    def _block(self, block: BlockLabel) -> tuple[float, Floats | None]:
        """A block's shift, and its row among the kernel's shifts."""
        blocks = self.runs.block
        if self.block_shift(block) is None or blocks is None or block is None:
            return 0.0, self._long_run[0] if block is None and self._long_run else None
        i = blocks.index(blocks.encode([block]))[0]
        return float(self._shifts[i]), self._block_rows[i]

    def _in_block(self, found: Prediction, coded: Floats, block: BlockLabel) -> Prediction:
        shift, row = self._block(block)
        if row is None:
            return super()._in_block(found, coded, block)
        new = self._long_run[1] if block is None and self._long_run else None
        variance = self._variance(coded, row)
        return replace(found, mean=found.mean + shift, variance=variance, new_block=new)

    @property
    def grouped(self) -> bool:
        return bool(self.groupings)

    @cached_property
    def within(self) -> float:
        """The error variance of a run of weight 1."""
        if self.runs.known_scale:
            return 1.0
        variance = self.process.sizes[:, NOISE].mean() + self.process.runs.known[0]
        return float(self.unit**2 * variance * self._usual_weight)

    @cached_property
    def between(self) -> Floats:
        """The variance between the groups of each random grouping."""
        scales = self.process.scales
        return self.unit**2 * np.exp(scales[:, scales.shape[1] - len(self.groupings) :]).mean(0)

    @property
    def _scatter(self) -> float:
        """`within` as new runs take it: a flexible surface passes some noise off as signal."""
        return self.within * (1 if self.runs.known_scale else WIDENING)

    def run_variance(self, coded: Floats) -> Floats:
        return np.full(len(coded), self._scatter / self._usual_weight + self.between.sum())

    def average_block(
        self, coded: Floats, n: int, weight: ArrayLike | None, columns: RunColumns
    ) -> Prediction:
        df = np.full(len(coded), float(self.df))
        scatter = self._scatter / (n * self._weights(weight, len(coded))) + self.between.sum()
        return Prediction(self.mean(coded), self.variance(coded), df, scatter, df)

    def export(self, reach: Reach) -> Numbers:
        """Exact. The script factors the runs' covariances itself, as they are large."""
        process, kernel, link = self.process, self.process.kernel, self.process.link
        new = self._long_run and self._long_run[1]
        arrays = {
            "middle": self._middle,
            "half": self._half,
            "numeric": kernel.numeric,
            "kept": kernel.kept,
            "pairs": kernel.pairs.T,
            "used": self.used[kernel.owners],
            "rest": self._rest,
            "runs": process.runs.axes,
            "shifts": process.runs.terms[:, kernel.varying.stop :],
            "coefficients": process.coefficients,
        }
        drawn = {
            "rates": np.exp(process.scales @ kernel.to_rates.T),
            "warps": process.scales @ kernel.to_warps.T,
            "sizes": process.sizes,
            "variances": process.variances,
            "offset": process.offsets,
            "weights": process.weights,
            "errors": process.errors,
        }
        blocks = [
            {
                "shift": shift,
                "row": [] if row is None else row.tolist(),
                "newBlock": [*map(float, new)] if new and block is None else None,
            }
            for block in reach.blocks
            for shift, row in [self._block(block)]
        ]
        own = {name: each.tolist() for name, each in arrays.items()} | {
            "draws": [
                {k: v[i].tolist() for k, v in drawn.items()} for i in range(len(process.sizes))
            ],
            "center": self.center,
            "unit": self.unit,
            "link": link and [link.coefficients.tolist(), link.bend, link.top, BEND],
            "degree": DEGREE,
            "sharpness": SHARPNESS,
            "widening": float(process.widening),
        }
        noise = {
            "within": float(self.run_variance(reach.start[None])[0]),
            "between": 0,
            "spreads": [],
        }
        numbers = {"process": own, "blocks": blocks, "noise": noise, "inverseDf": 1 / self.df}
        return numbers | (script_scale(self) or {})


def _contrasts(levels: int) -> Floats:
    return np.eye(levels) - 1 / max(levels, 1)


def _require_agreement(training: Training, runs: Runs) -> None:
    """No smooth surface passes through two results at nearly one setting."""
    axes, values, known = training.axes, training.values, training.known
    allowed = _ERRORS_APART**2 * (known[:, None] + known) + _CLIFF**2 * squared_distances(
        axes, axes
    )
    if (apart := np.square(values[:, None] - values) > allowed + _CLIFF**2 * 1e-14).any():
        pair = listing(runs.labels[np.argwhere(apart)[0]])
        raise RSMError(
            f"Runs {pair} have nearly the same settings, but differ by far more than ",
            option("sigma"),
            " allows. Without that option, the error is estimated.",
        )


def _rounding(runs: Runs, values: Floats) -> float:
    """The variance of rounding, where replicates that agree could be a coarse gauge's doing."""
    if len(np.unique(np.column_stack([runs.coded, values]), axis=0)) == len(runs):
        return 0.0
    return min(float(np.diff(np.unique(values)).min()) ** 2 / 12, _COARSEST_ROUNDING)
