"""The columns that a study's responses need on its sheet, and what may be entered in them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rsm.core.columns import column, is_blank, matching, naming_rows, numbers, split_limits
from rsm.core.display import counted
from rsm.core.errors import RSMError, unknown
from rsm.core.factors.kinds import Factor
from rsm.core.notes import Note, option
from rsm.core.sheet import Sheet
from rsm.fitting.data.families import family_advice
from rsm.sheets.plan import as_readings
from rsm.study.response import Response

Results: TypeAlias = Mapping[str, ArrayLike] | pd.DataFrame

_FEW = 2  # counts that never fall so low are fitted nearly as well by least squares
_NOT_FOR_COUNTS = ("family", "transform", "weights", "sigma", "huber", "quantile", "readings")


def with_columns(sheet: Sheet, responses: Sequence[Response]) -> Sheet:
    """The sheet with a column for each response, reading, count of trials and covariate."""
    names = [each.name for each in responses]
    counts = {r.name: r.readings for r in responses if r.name not in sheet.readings}
    for name, count in counts.items():
        if count > 1 and name in sheet.table and sheet.table[name].notna().any():
            raise RSMError(
                f"{name!r} has results already, so it cannot take ", option("readings"), "."
            )
    readings = {**sheet.readings, **as_readings(counts, counts)}
    table, prefilled = sheet.table.copy(), dict(sheet.prefilled)
    for name in (*names, *(each for own in names for each in readings.get(own, ()))):
        table[name] = _results(table[name].to_numpy(), name) if name in table else np.nan
    for response in responses:
        if (sizes := response.size_column) is not None and sizes not in table:
            if not isinstance(size := getattr(response.family, "size", None), str | None):
                prefilled[sizes] = size
            table[sizes] = prefilled.get(sizes, np.nan)
    for covariate in sheet.design.measured if sheet.design else ():
        table[covariate.name] = table.get(covariate.name, np.nan)
    units = {each.name: each.unit for each in responses if each.unit}
    own: dict[str, Any] = {"readings": readings, "prefilled": prefilled, "units": units}
    return replace(sheet, table=table, responses=tuple(names), **own)


def entered(sheet: Sheet, runs: pd.Index, values: Results, factors: Sequence[Factor]) -> Sheet:
    """The sheet with values in these runs. Readings may come as a row of them for each run."""
    table, by_name = sheet.table.copy(), {each.name: each for each in factors}
    for key in values:
        if (name := key if key in table else matching(key, table)) is None:
            raise unknown("response", key, sheet.responses)
        if name in sheet.readings:
            rows = np.asarray(values[key], dtype=float)
            if rows.shape != (len(runs), len(columns := list(sheet.readings[name]))):
                raise RSMError(
                    f"{name!r} needs {len(columns)} readings for each of {len(runs)} runs."
                )
            table.loc[runs, columns] = rows
            continue
        cells = _in_order_of(runs, values, key)
        with naming_rows(lambda i: f"run {runs[i]}"):
            if (factor := by_name.get(name)) is not None:
                blank = np.array([factor.role == "covariate" and is_blank(c) for c in cells], bool)
                filled = np.where(blank, factor.decode(np.ones(1))[0], cells.astype(object))
                cells = np.where(blank, np.nan, factor.decode(factor.encode(filled)).astype(object))
            elif name in sheet.responses:
                cells = _results(cells, name)
            elif table[name].dtype.kind in "iuf" and table[name].notna().any():
                cells = numbers(cells, name, blanks=True)
        whole = table[name].astype(object)
        whole.loc[runs] = cells
        table[name] = whole.infer_objects()
    for name, own in sheet.readings.items():
        table[name] = table[list(own)].astype(float).mean(axis=1)
    return replace(sheet, table=table)


def is_pass_or_fail(table: pd.DataFrame, response: Response) -> bool:
    """Whether a response is 0 or 1 in every run, and nothing says how else to fit it."""
    stated = response.stated.keys() & {*_NOT_FOR_COUNTS, "method", "noise", "std_errors"}
    has_terms = isinstance(response.model, str | None)
    cells = table[response.name].dropna()
    return has_terms and not stated and {*cells.head()} <= {0, 1} and {*cells.unique()} == {0, 1}


def likely_counts(table: pd.DataFrame, responses: Sequence[Response]) -> Iterator[Note]:
    """Say which family suits each response that has none, but looks like counts or 0 and 1."""
    for each in responses:
        cells = table[each.name].dropna().to_numpy()
        if not each.stated.keys().isdisjoint(_NOT_FOR_COUNTS) or cells.dtype.kind not in "iuf":
            continue
        if not len(cells) or (cells != np.rint(cells)).any() or np.ptp(cells) == 0:
            continue
        if 0 <= cells.min() <= _FEW and (advice := family_advice(cells)) is not None:
            looks = f"{each.name!r} looks like {'counts' if cells.max() > 1 else 'pass or fail'}. "
            yield Note(looks, advice, code="family", response=each.name, **advice.values)


def _results(cells: NDArray[Any], name: str) -> NDArray[Any]:
    """Numbers, with NaN for a blank, and text such as ``<0.05`` for a value past a limit."""
    if (censored := split_limits(cells)) is None:
        return numbers(cells, name, blanks=True)
    limits, sides = censored
    return np.where(sides == 0, numbers(limits, name, blanks=True).astype(object), cells)


def _in_order_of(runs: pd.Index, values: Results, key: str) -> NDArray[Any]:
    """A column, matched by run id where it has those, and otherwise by position."""
    given = values[key]
    if isinstance(given, pd.Series) and len(given) == len(runs) and set(given.index) == set(runs):
        return np.asarray(given.loc[runs])
    if len(cells := column(values, key)) != len(runs):
        raise RSMError(
            f"{key!r} has {counted(len(cells), 'value')} for {counted(len(runs), 'run')}. "
            "Give one for each, with NaN for a run that has no result."
        )
    return cells
