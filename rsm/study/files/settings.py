"""The design that a file holds: a run sheet's plan, or a plain table of settings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

import rsm
from rsm.core.columns import column, matching, numbers
from rsm.core.design import Design
from rsm.core.errors import DataWarning, RSMError, listing, warn
from rsm.core.factors.kinds import Factor
from rsm.core.notes import Note, option
from rsm.core.roles import column_roles, is_bookkeeping
from rsm.core.sheet import Sheet

_UNREPEATED = 0.75  # the share of distinct values, above which a column is unlike a set factor


def design_of(
    sheet: Sheet,
    name: str,
    factors: list[Factor | str],
    groups: Mapping[str, str],
    responses: Sequence[str],
    *,
    coded: bool,
) -> Design:
    """Give each column its role, and code the settings. `groups` has blocks and whole_plots."""
    plan, table = sheet.design, sheet.table
    if plan and not groups and factors in ([], list(plan.factors)):
        return plan
    roles, named = column_roles(table), [getattr(each, "name", each) for each in factors]
    found = {"blocks": roles.get("block"), "whole_plots": roles.get("whole_plot"), **groups}
    groups = {role: each for role, each in found.items() if each and each not in named}
    aside = [*groups.values(), *responses, *sheet.responses]
    settings = table[
        [c for c in table if c in named or not (is_bookkeeping(c) or matching(c, aside))]
    ]
    options: dict[str, Any] = {role: table[each].to_numpy() for role, each in groups.items()}
    options["name"] = plan.name if plan else name
    if table.index.dtype.kind in "iu":
        options["ids"] = table.index.to_numpy()
    if plan and not factors:
        factors = list(plan.factors)
    if not factors:
        settings = _varying(settings, name)
    if coded and not plan:
        return _coded_design(settings, factors, options)
    return Design.from_natural(settings, _with_ranges(settings, factors, name), **options)


def require_no_results(design: Design) -> None:
    """Refuse a column that never repeats among others that do, as results stand among settings."""
    distinct = design.natural.nunique() / len(design)
    doubted = list(distinct.index[distinct > _UNREPEATED])
    if doubted and (distinct <= 1 / 2).any():
        raise RSMError(
            f"{listing(map(repr, doubted))} may hold results, not settings. Name the results with ",
            option("responses"),
            ", or each factor with ",
            option("factors"),
            ".",
        )


def besides_settings(table: pd.DataFrame, design: Design) -> pd.DataFrame:
    """The columns that a design does not hold: results, notes and the like."""
    names = design.factors.names
    if not set(names) & set(table):  # the file has no header
        return table[[]]
    return table[[c for c in table if c not in names and (c == "notes" or not is_bookkeeping(c))]]


def result_columns(sheet: Sheet, design: Design) -> list[str]:
    """The responses of a sheet's plan, or else its other columns of numbers."""
    numeric = (
        besides_settings(sheet.table, design).select_dtypes("number").dropna(axis=1, how="all")
    )
    return [*(sheet.responses or numeric)]


def _took(*parts: str | rsm.Action) -> None:
    warn(Note(*parts, code="coding_taken"), DataWarning)


def _varying(table: pd.DataFrame, path: str) -> pd.DataFrame:
    varies = table.nunique() > 1
    if not varies.any():
        raise RSMError(f"{path} has no column of settings that differ between runs.")
    if not varies.all():
        _took(f"{path}: leaving out what never changes: {listing(table.columns[~varies])}.")
    return table.loc[:, varies]


def _coded_design(table: pd.DataFrame, factors: list[Any], options: dict[str, Any]) -> Design:
    if not factors and _are_shares(table):
        factors = [rsm.Component(name) for name in table]
    factors = [rsm.Continuous(f, -1, 1) if isinstance(f, str) else f for f in factors or table]
    names = [factor.name for factor in factors]
    if list(table) == [f"x{j + 1}" for j in range(len(names))] and not set(names) & set(table):
        table = table.set_axis(names, axis=1)  # the file has no header
    coded = list(zip(*(numbers(column(table, name), name) for name in names), strict=True))
    return rsm.Design(coded, factors, **options)


def _with_ranges(table: pd.DataFrame, factors: list[Any], path: str) -> list[Factor]:
    """Give a range to each factor that has none, and say which."""
    from rsm.fitting.data.source import read_source
    from rsm.fitting.data.table_factors import given_factors

    made, observed = given_factors(read_source(table), factors or list(table))
    seen = {each.name: each for each in made if each.name in observed}
    if parts := [each for each in seen.values() if isinstance(each, rsm.Component)]:
        names = listing(each.name for each in parts)
        _took(f"{path}: {names} add up to {parts[0].total:g}, so they are taken as a mixture.")
    ranges = [each for each in seen.values() if isinstance(each, rsm.Continuous)]
    # No classical design reaches beyond twice the distance of its corners.
    reach = 2 * math.sqrt(len(ranges))
    if all(-reach <= each.low < 0 < each.high <= reach for each in ranges):
        seen |= {each.name: rsm.Continuous(each.name, -1, 1) for each in ranges}
        taken = f"{listing(each.name for each in ranges)} as coded already"
    else:
        spans = listing(f"{each.name}={each.low:g}:{each.high:g}" for each in ranges)
        taken = f"the observed ranges as -1 to 1: {spans}"
    if categories := [name for name, each in seen.items() if isinstance(each, rsm.Categorical)]:
        _took(f"{path}: taking {listing(categories)} as categories.")
    if ranges:
        _took(f"{path}: taking {taken}. State the ranges with ", option("factors"), ".")
    return [seen.get(each.name, each) for each in made]


def _are_shares(table: pd.DataFrame) -> bool:
    amounts = table.select_dtypes("number")
    if amounts.shape != table.shape or table.shape[1] < 2 or (amounts < 0).any(axis=None):
        return False
    return bool((abs(amounts.sum(axis=1) - 1) <= 0.011).all())  # three of 0.33 still make a blend
