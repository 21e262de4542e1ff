"""A file as a study: what its plan remembers, or which columns of a plain table are what."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from rsm.core.columns import matching, split_limits
from rsm.core.errors import DataWarning, RSMError, listing, warn
from rsm.core.factors.coding import as_factors
from rsm.core.factors.kinds import Factor
from rsm.core.models.named import NAMED_MODELS
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import Note, option
from rsm.core.roles import is_bookkeeping
from rsm.sheets.storing import Stored
from rsm.study.data import Round, from_record
from rsm.study.response import Response


def as_columns(factors: Any) -> tuple[Factor | str, ...]:
    """Read a plain table's factors, of which some may be only names."""
    if factors is None or isinstance(factors, str):
        return (factors,) if factors else ()
    return tuple(as_factors(factors) if isinstance(factors, Mapping | int | Factor) else factors)


def with_responses(read: Callable[..., Stored], names: Sequence[str]) -> Stored:
    """Read a file for these responses, of which its plan may know some as expressions."""
    try:
        return read(responses=names or None)
    except RSMError as refusal:
        try:
            saved = from_record(read().study, "")["responses"] if names else ()
        except RSMError:
            raise refusal from None
        if not (derived := {each.name for each in saved if each.expression} & set(names)):
            raise
    return read(responses=[name for name in names if name not in derived] or None)


def opened(
    stored: Stored,
    columns: tuple[Factor | str, ...],
    asked: Sequence[Response],
    others: Sequence[str],
    name: str,
) -> dict[str, Any]:
    """The fields of a study, from its file and from what the caller says of that.

    `others` are columns that have some other use, and so are neither factors nor responses.
    """
    sheet, table = stored.sheet, stored.sheet.table
    saved = from_record(stored.study, name)
    responses = {
        each.name: each for each in saved["responses"] if each.name in table or not each.is_entered
    }
    for column in sheet.responses:
        responses.setdefault(
            column,
            Response(
                column,
                unit=sheet.units.get(column),
                readings=len(sheet.readings.get(column, [column])),
            ),
        )
    for each in asked:
        if each.name in table and each.expression:
            raise RSMError(
                f"{each.name!r} is a column of {name}. Give the expression another name."
            )
        if each.name not in table and not each.is_entered:
            responses.setdefault(each.name, each)
        found = each.name if each.name in responses else matching(each.name, table)
        responses[found] = replace(responses[found], **each.stated)
    if sheet.design is None:
        others = [*others, *filter(None, (each.size_column for each in responses.values()))]
        named = [getattr(each, "name", each) for each in (*columns, *others)]
        rest = [each for each in table if each not in named and not is_bookkeeping(each)]
        if columns and not responses:
            responses = {each: Response(each) for each in rest if _is_measured(table[each])}
        if not responses:
            raise RSMError(
                f"{name} has no plan, so name its response with ",
                option("responses"),
                f". Its columns are {listing(map(repr, table))}.",
            )
        formulas = all(
            _names_columns(each.model) for each in responses.values() if not each.expression
        )
        if not columns and not formulas:
            columns = _set_columns(table, [*responses, *others], name)
    runs = tuple(table.index.tolist())
    return saved | {
        "sheet": sheet,
        "responses": tuple(responses.values()),
        "left_out": {run: why for run, why in saved["left_out"].items() if run in runs},
        "history": saved["history"]
        or (Round(runs, sheet.design.name if sheet.design else f"Read from {name}"),),
        "seeds": stored.seeds,
        "columns": columns,
    }


def _is_measured(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" or split_limits(cells.to_numpy()) is not None


def _names_columns(model: object) -> bool:
    return isinstance(model, Nonlinear) or (
        isinstance(model, str) and model.strip() not in NAMED_MODELS
    )


def _set_columns(table: pd.DataFrame, others: Sequence[str], name: str) -> tuple[str, ...]:
    """Take the remaining columns for factors, if each repeats its settings as a design does."""
    rest = [each for each in table if each not in others and not is_bookkeeping(each)]
    rest = [each for each in rest if table[each].nunique() > 1]
    if not rest or any(2 * table[each].nunique() > len(table) + 1 for each in rest):
        raise RSMError(
            f"{name} has no plan, so name each factor with ",
            option("factors"),
            f". Its other columns are {listing(map(repr, rest)) or 'none'}.",
        )
    took = f"{name} has no plan, so these columns are taken as factors: {listing(rest)}. "
    warn(Note(took, "To choose, give ", option("factors"), ".", code="factors_taken"), DataWarning)
    return tuple(rest)
