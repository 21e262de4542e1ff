"""A design: immutable runs in coded units, with all that is needed to read them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rsm.core.arrays import Floats, Ints, held_within
from rsm.core.columns import PointsLike, as_cells, column, is_table
from rsm.core.display import Printable, counted
from rsm.core.errors import DesignWarning, RSMError, listing, warn
from rsm.core.factors.coding import Factors, FactorsLike, as_factors
from rsm.core.factors.kinds import Categorical, Continuous, Discrete, Factor
from rsm.core.groupings import BLOCK, WHOLE_PLOT, Grouping, as_groupings, as_labels, require_ratio
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import Note, call, joined
from rsm.core.regions.region import Region, RegionLike, as_region

if TYPE_CHECKING:
    import pandas as pd

_FROM_NATURAL = call("Design.from_natural")


class Design(Printable):
    """The runs of an experiment.

    Parameters
    ----------
    coded : array_like, shape (n, k)
        The settings in coded units, such as a matrix from pyDOE2.
    factors : int, mapping or sequence of factors, optional
        By default ``x1`` to ``xk``, each from -1 to 1.
    region : {"cube", "sphere"} or Sphere, optional
        By default the cube, or the simplex for a mixture.
    constraints : sequence of str
        Limits on the region, in natural units.
    blocks, whole_plots : array_like, shape (n,), optional
        A label for each run.
    variance_ratio : float
        The whole plots' variance over the runs', as assumed in planning.
    groupings : sequence of Grouping
        Other ways in which the runs are grouped, such as by rows and columns, or in subplots.
        The attribute lists them all, with any ``"block"`` and ``"whole plot"`` first.
    measured : sequence of factors
        Covariates with no planned value. Each gets a blank column on the run sheet.
    covariate_terms : str
        The planned terms in those covariates, such as ``"humidity:time"``, which `model` cannot
        have before they are measured.
    ordered : bool
        The runs must be made in the order given, so a run sheet does not shuffle them.
    ids : array_like of int, shape (n,), optional
        Each run's number in standard order; by default 1 to n.
    model : str or Nonlinear, optional
        The model that the runs were planned for, which a fit of them takes by default.
    name : str
        What kind of design it is.
    notes : sequence of str
        Facts to print with it.
    exact : bool
        Take the settings as they are. By default they are rounded to the factors' dial steps.

    Examples
    --------
    >>> Design([[-1], [0], [1]], {"time": (80, 90)}).natural["time"].tolist()
    [80.0, 85.0, 90.0]
    """

    coded: Floats
    factors: Factors
    region: Region
    groupings: tuple[Grouping, ...]
    variance_ratio: float
    measured: tuple[Factor, ...]
    covariate_terms: str
    ordered: bool
    ids: Ints
    model: str | Nonlinear | None
    name: str
    notes: tuple[str, ...]

    def __init__(
        self,
        coded: ArrayLike,
        factors: FactorsLike | None = None,
        *,
        region: RegionLike = None,
        constraints: str | Iterable[str] = (),
        blocks: ArrayLike | None = None,
        whole_plots: ArrayLike | None = None,
        variance_ratio: float = 1.0,
        groupings: Grouping | Iterable[Grouping] = (),
        measured: Iterable[Factor] = (),
        covariate_terms: str = "",
        ordered: bool = False,
        ids: ArrayLike | None = None,
        model: str | Nonlinear | None = None,
        name: str = "Design",
        notes: Iterable[str] = (),
        exact: bool = False,
    ) -> None:
        runs, factors = _read_runs(coded, factors)
        region = as_region(region, factors, runs).cut(constraints)
        if not exact:
            _warn_if_not_coded(runs, factors)
            runs = region.dial(runs)
        ratio = require_ratio(variance_ratio)
        groupings = as_groupings(groupings, blocks, whole_plots, ratio, len(runs))
        if measured := tuple(measured):
            as_factors([*factors, *measured])  # refuses a name that is taken
        self.__setstate__(
            {
                "coded": runs + 0.0,  # never -0.0
                "factors": factors,
                "region": region,
                "groupings": groupings,
                "variance_ratio": next((g.ratio for g in groupings if g.name == WHOLE_PLOT), ratio),
                "measured": tuple(replace(each, role="covariate") for each in measured),
                "covariate_terms": covariate_terms if measured else "",
                "ordered": bool(ordered),
                "ids": _ids(ids, len(runs)),
                "model": model,
                "name": name,
                "notes": (notes,) if isinstance(notes, str) else tuple(notes),
            }
        )

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(fields)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A design cannot be changed. Use design.replace({name}=...).")

    @classmethod
    def from_natural(cls, table: PointsLike, factors: FactorsLike, **options: Any) -> Design:
        """Make a design from settings in natural units, taken exactly as they are.

        The options are those of `Design`. `blocks` and `whole_plots` may name columns.
        """
        factors = as_factors(factors)
        for role in ("blocks", "whole_plots"):
            if isinstance(options.get(role), str) and is_table(table):
                options[role] = column(table, options[role])
        options.setdefault("exact", True)
        return cls(factors.encode(table), factors, **options)

    def replace(self, **changes: Any) -> Design:
        """A copy with some of the constructor's arguments changed."""
        fields = {name: getattr(self, name) for name in Design.__annotations__}
        if "groupings" not in changes:
            if "variance_ratio" in changes:
                changes.setdefault("whole_plots", self.whole_plots)
            given = [BLOCK] * ("blocks" in changes) + [WHOLE_PLOT] * ("whole_plots" in changes)
            changes["groupings"] = [each for each in self.groupings if each.name not in given]
        changes.setdefault("exact", True)
        return Design(**fields | changes)

    def take(self, rows: ArrayLike | slice) -> Design:
        """The design of only these rows, given as positions, a slice or a mask."""
        picked: Any = rows
        groupings = [each.relabeled(each.labels[picked]) for each in self.groupings]
        return self.replace(coded=self.coded[picked], ids=self.ids[picked], groupings=groupings)

    @property
    def formula(self) -> str | None:
        """The planned model, unless it is nonlinear."""
        return self.model if isinstance(self.model, str) else None

    def grouping(self, name: str) -> Grouping | None:
        """The grouping of this name, if there is one."""
        return next((each for each in self.groupings if each.name == name), None)

    @property
    def blocks(self) -> NDArray[Any] | None:
        """Each run's block, if there are blocks and they are fixed."""
        found = self.grouping(BLOCK)
        return None if found is None or found.random else found.labels

    @property
    def whole_plots(self) -> NDArray[Any] | None:
        """Each run's whole plot, if there are any."""
        found = self.grouping(WHOLE_PLOT)
        return None if found is None else found.labels

    @property
    def natural(self) -> pd.DataFrame:
        """The settings in natural units, a column per factor and a row for each run id."""
        return self.factors.decode(self.coded).set_axis(self.ids)

    @property
    def hard_to_change(self) -> tuple[str, ...]:
        """The factors that vary between whole plots, but within none."""
        found = self.grouping(WHOLE_PLOT)
        return () if found is None else self.held_through(found)

    def held_through(self, grouping: Grouping) -> tuple[str, ...]:
        """The factors that are set anew between a grouping's groups, but within none."""
        held = held_within(self.coded, grouping.codes) & ~self.factors.covariate
        return tuple(compress(self.factors.names, held))

    def region_for(self, region: RegionLike) -> Region:
        """Read a `region` argument: by default the design's own. Its constraints always apply."""
        if region is None or isinstance(region, Region):
            return as_region(region or self.region, self.factors)
        runs = self.coded if self.coded.any() else None
        return as_region(region, self.factors, runs).cut(self.region.without_edges().texts)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of runs and of factors."""
        return self.coded.shape

    def __len__(self) -> int:
        return len(self.coded)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.coded, dtype=dtype, copy=copy)

    @property
    def headline(self) -> str:
        """The kind and size of the design, in one line."""
        sizes = [counted(len(self), "run"), counted(len(self.factors), "factor")]
        sizes += [counted(each.count, each.name) for each in self.groupings]
        return f"{self.name}: {', '.join(sizes)}"

    def sections(self) -> Iterator[str | pd.DataFrame]:
        lines = [f"{self.headline}. Settings are in natural units.", *self.notes]
        if self.measured:
            lines.append(f"To be measured in each run: {listing(f.label for f in self.measured)}.")
        if self.covariate_terms:
            lines.append(f"Then the model also has {self.covariate_terms}.")
        if self.ordered:
            lines.append("Make the runs in this order.")
        yield joined(lines, "\n")
        table = self.natural.map(lambda x: f"{x:.8g}" if isinstance(x, float) else x)
        table = table.set_axis([f.label for f in self.factors], axis=1)
        for each in reversed(self.groupings):
            table.insert(0, each.name, each.labels, allow_duplicates=True)
        yield table


class Planned(Protocol):
    """Anything that holds a design, such as a sheet or a fit."""

    @property
    def design(self) -> Design | None:
        """Its runs."""


DesignLike = Design | Planned | ArrayLike
"""A design, a sheet or fit that has one, or a matrix of coded runs."""


def as_design(design: DesignLike) -> Design:
    """Accept a design, a sheet's plan, or any coded matrix."""
    runs: Any = getattr(design, "design", design)
    return runs if isinstance(runs, Design) else Design(runs)


def warn_if_negative(factors: Iterable[Factor], least: ArrayLike, remedy: str) -> None:
    """Warn where the least coded settings take factors below zero although their ranges are not."""
    below = [
        f"{f.name!r} to {f.line[0] + x * f.line[1]:.4g}"
        for f, x in zip(factors, np.ravel(least).tolist(), strict=True)
        if isinstance(f, Continuous) and f.low >= 0 and not f.is_log
        if f.line[0] < -x * f.line[1] * (1 - 1e-12)
    ]
    if below:
        found = f"The runs take {listing(below)}, below zero. If that cannot be run, use "
        warn(Note(found, remedy, ".", code="negative_setting"), DesignWarning)


def _read_runs(coded: ArrayLike, factors: FactorsLike | None) -> tuple[Floats, Factors]:
    try:
        cells = coded.to_numpy() if hasattr(coded, "to_numpy") else coded  # sooner than asarray
        cells = as_cells(cells) if isinstance(cells, np.ndarray) else cells
        runs = np.asarray(cells, dtype=float, order="C")
    except (TypeError, ValueError):
        raise RSMError(
            "A design is a matrix of coded numbers, a row per run. For a table in natural units, "
            "use ",
            _FROM_NATURAL,
            ".",
        ) from None
    if runs.ndim != 2 or runs.size == 0:
        raise RSMError(f"A design needs a row per run and a column per factor, not {runs.shape}.")
    names = [str(name) for name in getattr(coded, "columns", ())]
    if factors is None:
        factors = [Continuous(name, -1, 1) for name in names] or runs.shape[1]
    factors = as_factors(factors)
    if runs.shape[1] != len(factors):
        raise RSMError(f"The design has {runs.shape[1]} columns but {len(factors)} factors.")
    if sorted(names) == sorted(factors.names):
        runs = runs[:, [names.index(name) for name in factors.names]]
    if not np.isfinite(runs).all():
        row, j = np.argwhere(~np.isfinite(runs))[0]
        raise RSMError(f"Run {row + 1} has no finite setting for {factors.names[j]!r}.")
    for j, factor in enumerate(factors):
        if isinstance(factor, Categorical):
            gaps = np.abs(factor.coded_levels[factor.index(runs[:, j])] - runs[:, j])
            if gaps.max() > 1e-3:
                raise RSMError(
                    f"Run {gaps.argmax() + 1} codes {factor.name!r} as {runs[gaps.argmax(), j]:g}, "
                    f"but its levels are coded {listing(f'{x:.4g}' for x in factor.coded_levels)}."
                )
    factors.require_mixtures(runs)
    return runs, factors


def _warn_if_not_coded(runs: Floats, factors: Factors) -> None:
    suspect = factors.are(Continuous, Discrete) & ~factors.covariate & ~(runs < 0).any(axis=0)
    if suspect.any():
        warn(
            Note(
                f"These columns are never negative: {listing(np.array(factors.names)[suspect])}. "
                "Coded settings run from -1 to 1. If these are level numbers (0, 1, 2), rescale "
                "them; if natural units, use ",
                _FROM_NATURAL,
                ".",
                code="not_coded",
            ),
            DesignWarning,
        )


def _ids(ids: ArrayLike | None, runs: int) -> Ints:
    if ids is None:
        return np.arange(1, runs + 1)
    given = as_labels("ids", ids, runs)
    if given.dtype.kind not in "iuf" or np.abs(given).max() > 2**53 or (given % 1).any():
        raise RSMError("ids must be whole numbers: each run's place in standard order.")
    return given.astype(np.intp)
