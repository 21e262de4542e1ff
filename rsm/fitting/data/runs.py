"""Data made ready for fitting: what every kind of fit starts from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Bools, Floats, Ints, read_only
from rsm.core.columns import numbers
from rsm.core.design import Design
from rsm.core.errors import RSMError
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical
from rsm.core.groupings import BLOCK, WHOLE_PLOT, Grouping
from rsm.core.limits import MAX_TERMS, require_within
from rsm.core.models.formula import formula_names
from rsm.core.models.model import Model, ModelLike, as_model
from rsm.core.models.named import NAMED_MODELS
from rsm.core.notes import Note
from rsm.core.regions.region import Region
from rsm.core.tokens import quote
from rsm.fitting.data.basis import Basis, working_basis
from rsm.fitting.data.blocks import Blocking, combinations
from rsm.fitting.data.source import Source
from rsm.fitting.data.support import trusted_region
from rsm.fitting.data.transforms import Transform, TransformLike, as_transform, scale_name

MAX_MATRIX_CELLS = 500_000_000
_FIRST_RUNS = 50  # enough to see, in most tables, that no column is of a few settings
_FEW_RUNS = 300  # up to here, a dict tells settings apart sooner than pandas does
_LEVELS = 5  # the most that a classical design gives a factor


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """The runs that a fit uses, and its model. Build them with `prepare`.

    There may be more terms than runs. The working columns are the model's, in the order of
    ``model.columns``, then the blocks'.

    Attributes
    ----------
    response : str
    original : ndarray
        The responses as they were recorded.
    transform : Transform or None
    model : Model
        The terms as the caller named them.
    coded : ndarray, shape (n, k)
        The settings that were actually run.
    uncoded, by_range : ndarray of bool, shape (k,)
        Which factors enter the formula as they are, and which the caller had coded by their
        observed range.
    covariates : ndarray of bool, shape (k,)
        Covariates, and the formula's other columns beside given factors. A named model does not
        reach them.
    blockings : tuple of Blocking
        The fixed blocks, one for each column of labels.
    weights : ndarray or None
        Inverse variances: relative ones, or absolute ones if `known_scale`.
    known_scale : bool
    source : Source
    notes : tuple of Note
        What was read into the table, such as its blocks.
    adjusted : tuple of str
        The covariates that, like the blocks, join any model that does not mention them.
    """

    response: str
    original: Floats
    transform: Transform | None
    model: Model
    coded: Floats
    uncoded: Bools
    by_range: Bools
    covariates: Bools
    blockings: tuple[Blocking, ...]
    weights: Floats | None
    known_scale: bool
    source: Source
    notes: tuple[Note, ...] = ()
    adjusted: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._require_variation()
        require_within("coefficients", self.width, MAX_TERMS)
        require_within("runs times coefficients", len(self) * self.width, MAX_MATRIX_CELLS)

    def _require_variation(self) -> None:
        if not np.count_nonzero(self.original != self.original[0]):
            raise RSMError(
                f"{self.response!r} is {self.original[0]:g} in every run, so there is nothing to "
                "fit. Check the column, or record it with more digits."
            )

    def __len__(self) -> int:
        return len(self.original)

    def changed(
        self, model: ModelLike | None = None, values: ArrayLike | None = None, **changes: Any
    ) -> Runs:
        """The same runs with another model, other responses (in original units) or transform."""
        if others := changes.keys() - {"transform"}:
            raise RSMError(
                "A refit can change the model, the values or the transform. For another "
                f"{min(others)!r}, fit the data afresh."
            )
        if changes:
            changes["transform"] = read_transform(changes["transform"])
        if model is not None:
            changes["model"] = read_model(model, self.factors, self.covariates, self.adjusted)
        if values is not None:
            changes["original"] = read_only(numbers(values, self.response))
            if changes["original"].shape != self.original.shape:
                raise RSMError(f"The response needs one value for each of the {len(self)} runs.")
        return replace(self, **changes)

    @property
    def factors(self) -> Factors:
        """The factors that were given, then the formula's other columns."""
        return self.model.factors

    @cached_property
    def observed(self) -> Floats:
        """The responses on the fitted scale."""
        if self.transform is None:
            return self.original
        return read_only(self.transform.forward(self.original))

    @property
    def log_jacobian(self) -> float:
        """What a log-likelihood gains on going from the fitted scale to the original one."""
        slopes = 1.0 if self.transform is None else self.transform.inverse_slope(self.observed)
        return -float(np.log(slopes).sum())

    @property
    def by_chance(self) -> list[int]:
        """The runs whose likelihood is a chance. That of the others is a density."""
        return []

    @property
    def scale_name(self) -> str:
        """The name of what is fitted, such as ``log(yield)``."""
        return scale_name(self.response, self.transform)

    @property
    def labels(self) -> pd.Index:
        """Each run's label in the caller's table."""
        return self.source.take(self.source.labels)

    @property
    def dropped(self) -> list[Any]:
        """The labels of the runs that were left out."""
        used, repeated = self.source.used, self.source.repeated
        if used is None:
            return []
        return self.source.labels[~(used if repeated is None else used | repeated)].tolist()

    @cached_property
    def order(self) -> Ints:
        """When each run was made, from 1: a sheet's run order, else the row. Lost runs are gaps."""
        order = self.source.run_order
        return self.source.take(np.arange(len(self.source.labels)) + 1 if order is None else order)

    @property
    def width(self) -> int:
        """The number of coefficients."""
        return len(self.model) + sum(len(each.fitted) for each in self.blockings)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        return (*self.model.columns, *(name for each in self.blockings for name in each.names))

    @cached_property
    def block_term(self) -> dict[str, list[int]]:
        """The columns of each of the `blockings`, by its name."""
        start = len(self.model)
        return {
            each.factor.name: list(range(start, start := start + len(each.fitted)))
            for each in self.blockings
        }

    @cached_property
    def block_codes(self) -> Ints | None:
        """Each run's number among the labels of `block`."""
        if len(self.blockings) > 1:
            return combinations(self.blockings)[0]
        return self.blockings[0].codes if self.blockings else None

    @cached_property
    def block_firsts(self) -> Ints:
        """A run for each of the labels of `block`."""
        return combinations(self.blockings)[1]

    @cached_property
    def block(self) -> Categorical | None:
        """The fixed blocks. With several columns, their combinations that occur, as ``r1/c2``."""
        if len(self.blockings) < 2:
            return self.blockings[0].factor if self.blockings else None
        parts = ([b.factor.levels[i] for i in b.codes[self.block_firsts]] for b in self.blockings)
        labels = ["/".join(map(str, each)) for each in zip(*parts, strict=True)]
        return Categorical("/".join(self.block_term), labels)

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """The columns of each term, and of the blocks."""
        return self.model.terms | self.block_term

    @cached_property
    def basis(self) -> Basis:
        """How the model's working columns are built."""
        return working_basis(self.model, tuple(self.uncoded.tolist()))

    @cached_property
    def to_reported(self) -> Floats:
        """The matrix that turns working coefficients into those that `names` lists."""
        if not self.blockings:
            return self.basis.to_reported
        matrix = np.eye(self.width)
        matrix[: len(self.model), : len(self.model)] = self.basis.to_reported
        return matrix

    @property
    def log_coding(self) -> float:
        """What a restricted log-likelihood gains on going from working to reported columns."""
        return float(np.log(np.abs(self.to_reported.diagonal())).sum())

    @cached_property
    def augmented(self) -> Floats:
        """The working columns, then the response, in column-major order."""
        columns = np.empty((len(self), self.width + 1), order="F")
        self.basis.fill(columns[:, : len(self.model)], self.coded)
        for each, own in zip(self.blockings, self.block_term.values(), strict=True):
            columns[:, own[0] : own[-1] + 1] = each.contrasts[each.codes]
        columns[:, -1] = self.observed
        columns.flags.writeable = False
        return columns

    @property
    def matrix(self) -> Floats:
        """The (n, p) working columns, unweighted."""
        return self.augmented[:, :-1]

    def weighted(self, columns: Floats) -> Floats:
        """Multiply each row by the root of its weight."""
        return columns if self.weights is None else columns * np.sqrt(self.weights)[:, None]

    @cached_property
    def constant(self) -> Floats | None:
        """The working coefficients of a response of 1 everywhere, if the model has them."""
        model, marks = self.model, np.zeros(self.width)
        marks[np.flatnonzero(~model.exponents.any(axis=1)).tolist() or model.blending] = 1
        return marks if marks.any() else None

    @cached_property
    def planned(self) -> Floats:
        """The plan's settings, without its covariates, then the actual settings of any others."""
        if (plan := self.source.plan) is None:
            return self.coded[:, ~self.measured] if self.measured.any() else self.coded
        settings = self.source.take(plan.coded)[:, ~plan.factors.covariate]
        others = np.array([name not in plan.factors.names for name in self.factors.names])
        return np.hstack([settings, self.coded[:, others & ~self.measured]])

    @cached_property
    def measured(self) -> Bools:
        """Mark the columns that were recorded, not set, so that replicates may differ in them.

        They are the numeric covariates. Where a formula names every column, they are those
        that seldom repeat, if the others are settings that do.
        """
        if not self.uncoded.any() or self.covariates.any():
            numeric = ~self.factors.are(Categorical)
            return self.covariates & (self.uncoded | self.factors.covariate) & numeric
        if all(len(set(each)) > _LEVELS for each in self.coded[:_FIRST_RUNS].T.tolist()):
            return self.uncoded & False
        counts = np.array([len(pd.unique(each)) for each in self.coded.T])
        scattered = self.uncoded & ~self.factors.mixture & (counts > max(_LEVELS, len(self) / 2))
        return scattered & (counts[~scattered] <= _LEVELS).any()

    @cached_property
    def treatments(self) -> Ints:
        """Number the distinct planned settings."""
        if len(self) <= _FEW_RUNS:
            rows = map(tuple, self.planned.round(10).tolist())
            known: dict[tuple[float, ...], int] = {}
            return np.array([known.setdefault(row, len(known)) for row in rows], np.intp)
        codes = np.zeros(len(self), np.intp)
        for settings in self.planned.T:
            levels, found = pd.factorize(settings.round(10) + 0.0)
            codes, found = pd.factorize(codes * len(found) + levels)
            if len(found) == len(self):
                break
        return codes

    @cached_property
    def cells(self) -> Ints:
        """Number the groups of replicates: runs that share planned settings and a block."""
        if self.block_codes is None:
            return self.treatments
        return pd.factorize(self.block_codes * len(self) + self.treatments)[0]

    @cached_property
    def region(self) -> Region:
        """Where a fit of these runs can be trusted."""
        return trusted_region(self.basis.model, self.coded, self.source.plan)

    @property
    def _ids(self) -> Ints:
        if self.source.plan is not None:
            return self.source.take(self.source.plan.ids)
        named = "id" in self.source.roles and self.labels.dtype.kind in "iu"
        return self.labels.to_numpy() if named else self.order

    def frame(self, others: Iterable[str] = ()) -> pd.DataFrame:
        """The columns that were fitted and these `others`, with the runs that were left out."""
        table = self.source.frame([*self.factors.names, *others])
        response = pd.to_numeric(table.pop(self.response), errors="coerce").to_numpy(
            float, copy=True
        )
        response[self.source.take(np.arange(len(table)))] = self.original
        table[self.response] = response
        return table if self.source.repeated is None else table[~self.source.repeated]

    def design(self, whole_plots: Any = None, random: Iterable[Grouping] = ()) -> Design:
        """The runs as a design, with these whole plots or other random groups."""
        plan, groupings = self.source.plan, list(random)
        planned = [] if plan is None else [each.name for each in plan.groupings]
        for each in self.blockings:
            name, labels = each.factor.name, np.array(each.factor.levels, dtype=object)
            if len(self.blockings) == 1 and name not in planned:
                name = BLOCK
            if name in (WHOLE_PLOT, *(other.name for other in groupings)):
                name = f"{name} (blocks)"
            groupings.append(Grouping(name, labels[each.codes]))
        return Design(
            self.coded,
            self.factors,
            region=self.region,
            whole_plots=whole_plots,
            groupings=groupings,
            ids=self._ids,
            name="Runs" if plan is None else plan.name,
            exact=True,
        )


def read_model(
    model: ModelLike,
    factors: Factors,
    covariates: Bools | None = None,
    adjusted: Iterable[str] = (),
) -> Model:
    """Read a model, with lower terms before higher ones. A named one leaves out `covariates`.

    Text gains a linear term for each of the `adjusted` that it does not mention.
    """
    extra = () if covariates is None else compress(factors.names, covariates)
    read = as_model(model, factors, extra)
    if adjusted and isinstance(model, str):
        said = [] if model.strip() in NAMED_MODELS else formula_names(model, factors.names)
        said = [*said, *compress(factors.names, read.exponents.sum(axis=0))]
        if added := [quote(name) for name in adjusted if name not in said]:
            rows = as_model(" + ".join(added), factors).exponents
            rows = rows[rows.any(axis=1)]
            read = replace(read, exponents=np.vstack([read.exponents, rows]))
    return read.lower_first


def read_transform(transform: TransformLike | None) -> Transform | None:
    """Read a `transform` argument."""
    return None if transform is None else as_transform(transform)
