"""The caller's data, whatever its form, as columns over the runs that have a response."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rsm.core.arrays import Bools, Floats, Ints, label_codes
from rsm.core.columns import (
    TableLike,
    as_cells,
    column,
    column_names,
    is_blank,
    is_table,
    naming_rows,
    numbers,
)
from rsm.core.design import Design
from rsm.core.errors import RSMError
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical, Continuous, Factor
from rsm.core.groupings import WHOLE_PLOT, Grouping
from rsm.core.notes import call
from rsm.core.roles import Role, column_roles
from rsm.core.sheet import Sheet
from rsm.noise.kinds import Column

Data = TableLike | Sheet | Design
"""Runs to fit: a DataFrame of pandas or polars, a mapping of columns, a sheet or a design."""

RUN_ORDER = "run order"
# Also "166,5", "<0.05" and "1 200": one such cell is a mistyped number, not a category.
_NUMBER_LIKE = re.compile(r"[<>~\s]*[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?\s*")
_NUMERAL = re.compile(r"\s*[-+]?\d+(\.\d+)?\s*")
_COPIES_ON_WRITE = not pd.__version__.startswith("2.")
_roles = lru_cache(maxsize=8)(column_roles)


@dataclass(frozen=True, eq=False)
class Source:
    """A copy of a table, with its plan if it has one, and which of its rows are in use.

    Attributes
    ----------
    table : DataFrame or dict
    index, labels : Index
        The table's own index, and each run's name.
    kind : type
        What the caller gave: a DataFrame, a Sheet, a Design, or else a dict.
    plan : Design or None
    run_order : ndarray of int or None
    used : ndarray of bool or None
    repeated : ndarray of bool or None
        The rows that are not in use because they are further readings of an earlier one's run.
    reading_of : Series or None
        Each row's run, where rows are readings that stay apart.
    roles : dict
        In a table with no plan, the headings of the columns that keep its books.
    """

    table: Any
    index: pd.Index
    labels: pd.Index
    kind: type = dict
    plan: Design | None = None
    run_order: Ints | None = None
    used: Bools | None = None
    repeated: Bools | None = None
    reading_of: pd.Series | None = None
    roles: Mapping[Role, str] = field(default_factory=dict)
    _named: dict[str, NDArray[Any]] = field(default_factory=dict)
    _given: dict[str, NDArray[Any]] = field(default_factory=dict)
    _categories: dict[str, pd.Index] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self._named or name in self.headings or name in self._implied

    @cached_property
    def headings(self) -> tuple[Any, ...]:
        """The names of the table's columns."""
        return tuple(
            self.table.columns.tolist() if isinstance(self.table, pd.DataFrame) else self.table
        )

    @cached_property
    def _implied(self) -> dict[str, NDArray[Any]]:
        """What a model or a noise may name although the table has no such column."""
        rows = np.arange(len(self.labels)) + 1
        found: dict[str, Any] = {RUN_ORDER: rows if self.run_order is None else self.run_order}
        if self.plan is not None:
            found |= {each.name: each.labels for each in self.plan.groupings}
            found["whole_plot"] = self.plan.whole_plots
        return {name: labels for name, labels in found.items() if labels is not None}

    def peek(self, name: str) -> NDArray[Any]:
        """A column, without counting it among those that were fitted."""
        if name not in self.headings:
            return column(self._implied if name in self._implied else self.table, name)
        cells = self.table[name]
        if not isinstance(cells, pd.Series):
            return column(self.table, name)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            self._categories[name] = cells.dtype.categories
        return cells.to_numpy(copy=True)

    def take(self, values: Any) -> Any:
        """Keep the entries of the rows in use."""
        return values if self.used is None else values[self.used]

    def cells(self, given: Column, role: str) -> NDArray[Any]:
        """A column with an entry for every row, given by name or as the values themselves."""
        if isinstance(given, str) and given in self._named:
            return self._named[given]
        name = name_of(given, role)
        if isinstance(given, str):
            values = self.peek(name)
        else:
            if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
                name = name_of(given := given.iloc[:, 0], role)
            if isinstance(given, pd.Series):
                _require_same_order(given, name, self.index)
            values = as_cells(given).copy()
            values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.shape != (len(self.labels),):
            raise RSMError(
                f"{name!r} needs one value for each of the {len(self.labels)} runs, but has shape "
                f"{values.shape}."
            )
        (self._named if isinstance(given, str) else self._given)[name] = values
        return values

    def naming_runs(self) -> AbstractContextManager[None]:
        """Let errors about a cell name its run."""
        return naming_rows(lambda row: f"run {self.take(self.labels)[row]}")

    def numbers(self, given: Column, role: str, *, blanks: bool = False) -> Floats:
        """A column of finite numbers. With `blanks`, an empty cell is NaN."""
        cells = self.take(self.cells(given, role))
        if cells.dtype.kind in "fi" and np.count_nonzero(np.isfinite(cells)) == len(cells):
            return cells.astype(float, copy=False)
        with self.naming_runs():
            return numbers(cells, name_of(given, role), blanks=blanks)

    def plain_range(self, name: str) -> tuple[float, float] | None:
        """The ends of a column that is stored as numbers, all finite and not all the same."""
        cells = self.take(self.cells(name, "factor"))
        if cells.dtype.kind not in "fi" or name in self._categories:
            return None
        low, high = float(cells[cells.argmin()]), float(cells[cells.argmax()])
        return (low, high) if -np.inf < low < high < np.inf else None

    def encode(self, factors: Factors) -> Floats:
        """The (n, k) settings, in coded units."""
        columns = [self.take(self.cells(name, "factor")) for name in factors.names]
        with self.naming_runs():
            return factors.encode_columns(columns, len(self.take(self.labels)))

    def groups(self, given: Column, role: str) -> tuple[list[Any], Ints]:
        """The sorted labels in a column, and each run's number among them."""
        cells = self.take(self.cells(given, role))
        if cells.dtype.kind in "iu":
            labels, codes = np.unique(cells, return_inverse=True)
            return labels.tolist(), codes
        found, codes = label_codes(cells)
        for number, label in enumerate(found):
            if is_blank(label):
                run = self.take(self.labels)[(codes == number).argmax()]
                raise RSMError(
                    f"{name_of(given, role)!r} is blank in run {run}. Give every run a label."
                )
        order = sorted(range(len(found)), key=lambda i: _sort_key(found[i]))
        return [found[i] for i in order], np.argsort(order)[codes]

    def observed_factor(self, name: str, *, powered: bool = False) -> Factor:
        """The factor that a column shows: its range, or its categories if it holds text.

        Numerals are numbers after all if they seldom repeat, or if a formula has them `powered`.
        """
        if ends := self.plain_range(name):
            return Continuous(name, *ends)
        cells = self.take(self.cells(name, "factor"))
        declared = self._categories.get(name)
        if declared is not None or cells.dtype.kind == "b" or _is_text(cells, powered):
            levels = self.groups(name, "factor")[0]
            if declared is not None:
                levels.sort(key=declared.get_loc)
            if len(levels) > 1:
                return Categorical(name, levels)
        else:
            values = self.numbers(name, "factor")
            if (low := values.min()) < (high := values.max()):
                return Continuous(name, low, high)
        raise RSMError(
            f"{name!r} is {cells[0]} in every run, so its effect cannot be estimated. "
            "Leave it out, or add runs at another setting."
        )

    def is_numerals(self, factor: Factor) -> bool:
        """Whether a factor is categorical only because its numbers are written as text."""
        plain = isinstance(factor, Categorical) and factor.name not in self._categories
        return plain and all(map(_is_numeral, getattr(factor, "levels", ())))

    def grouping(self, planned: Grouping) -> Column:
        """The labels of one of the plan's groupings: by name, where a name leads to them."""
        name = "whole_plot" if planned.name == WHOLE_PLOT else planned.name
        if np.array_equal(self.cells(name, "groups"), planned.labels):
            return name
        return pd.Series(planned.labels, self.index, name=name)

    def keeping(self, marks: Bools) -> "Source":
        """The same, with only the marked ones of the rows in use."""
        used = np.zeros(len(self.labels), dtype=bool)
        used[self.take(np.arange(len(used)))] = marks
        return replace(self, used=used)

    def frame(self, names: list[str]) -> pd.DataFrame:
        """Every row of these columns, then of the others that have been read, by run name."""
        columns = {name: self.peek(name) for name in names} | self._named | self._given
        return pd.DataFrame(columns, self.labels, copy=True)


@dataclass(frozen=True, eq=False)
class _NaturalColumns(Mapping[str, NDArray[Any]]):
    """A design's settings, decoded only when asked for: most fits read the coded ones."""

    design: Design

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in (factors := self.design.factors).names:
            raise KeyError(name)
        j = factors.position(name)
        return factors[j].decode(self.design.coded[:, j])

    def __iter__(self) -> Iterator[str]:
        return iter(self.design.factors.names)

    def __len__(self) -> int:
        return len(self.design.factors)


def read_source(data: "Data | Source") -> Source:
    """Copy the data, so that later edits change no fit, and find the roles of its columns."""
    if isinstance(data, Source):
        return data
    if isinstance(data, Design):
        ids = pd.Index(data.ids)
        return Source(_NaturalColumns(data), ids, ids, Design, data)
    table = data.table if isinstance(data, Sheet) else data
    if isinstance(table, pd.DataFrame):
        copy = table.copy(deep=not _COPIES_ON_WRITE)
        source = Source(copy, table.index, table.index, pd.DataFrame)
    elif is_table(table):
        source = _from_columns(table)
    else:
        raise RSMError(
            "The data must be a DataFrame, a mapping of columns, a sheet or a design, not "
            f"{type(data).__name__}. Read a file with ",
            call("read_sheet"),
            "; wrap a coded matrix in ",
            call("Design"),
            ".",
        )
    if not len(source.labels):
        raise RSMError("The table is empty. It needs a row for each run.")
    if isinstance(data, Sheet):
        order = None if data.run_order is None else np.array(data.run_order)
        source = replace(source, kind=Sheet, plan=data.design, run_order=order)
    return source if source.plan is not None else _with_roles(source)


def _with_roles(source: Source) -> Source:
    """Name and order the runs by the table's own columns, where each run has its own entry."""
    if not (roles := _roles(source.headings)):
        return source
    labels, order = source.labels, source.run_order
    if "id" in roles and (ids := _distinct(source, roles["id"])) is not None:
        labels = ids
    times = _distinct(source, roles["order"]) if order is None and "order" in roles else None
    if times is not None and times.dtype.kind in "iu":
        order = times.to_numpy(np.intp)
    return replace(source, labels=labels, run_order=order, roles=roles)


def _distinct(source: Source, name: str) -> pd.Index | None:
    entries = pd.Index(column(source.table, name).tolist(), name=name)
    if len(entries) != len(source.index) or not entries.is_unique or entries.hasnans:
        return None
    whole = entries.dtype.kind == "f" and (entries % 1 == 0).all()
    return entries.astype(int) if whole else entries


def _from_columns(data: Any) -> Source:
    """Columns that are Series keep their categories, and the first of them labels the rows."""
    given = {name: data[name] for name in column_names(data)}
    table = {name: column(given, name).copy() for name in given}
    series = {name: cells for name, cells in given.items() if isinstance(cells, pd.Series)}
    count = max(map(len, table.values()), default=0)
    indexes = (each.index for each in series.values() if len(each) == count)
    labels = next(indexes, pd.RangeIndex(count))
    for name, each in series.items():
        _require_same_order(each, name, labels)
    kinds = {name: each.dtype for name, each in series.items()}
    declared = {k: v.categories for k, v in kinds.items() if isinstance(v, pd.CategoricalDtype)}
    return Source(table, labels, labels, _categories=declared)


def name_of(given: object, default: str) -> str:
    """The name of a column that was given by name or as values."""
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return name if isinstance(name, str) and name else default


def _require_same_order(series: pd.Series, name: str, labels: pd.Index) -> None:
    index = series.index
    if len(index) == len(labels) and not index.equals(labels) and index.isin(labels).all():
        raise RSMError(
            f"{name!r} has the data's row labels in another order. Put the columns in one "
            "DataFrame to match them by label, or give an array to match by position."
        )


def _is_numeral(cell: object) -> bool:
    return isinstance(cell, str) and bool(_NUMERAL.fullmatch(cell))


def _sort_key(label: Any) -> tuple[bool, Any]:
    is_number = isinstance(label, int | float) or _is_numeral(label)
    return not is_number, float(label) if is_number else str(label)


def _is_text(cells: NDArray[Any], powered: bool) -> bool:
    """Whether the cells are all words, or all numerals. A mix is numbers with a slip in them."""
    if cells.dtype.kind not in "OUS":
        return False
    filled = [cell for cell in label_codes(cells)[0] if not is_blank(cell)]
    words = (
        isinstance(cell, bool) or (isinstance(cell, str) and not _NUMBER_LIKE.fullmatch(cell))
        for cell in filled
    )
    labels = not powered and 2 * len(filled) <= len(cells) and all(map(_is_numeral, filled))
    return bool(filled) and (labels or all(words))
