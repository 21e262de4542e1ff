"""The plan that a plain table amounts to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rsm.core.design import Design
from rsm.core.factors.kinds import Factor
from rsm.core.groupings import Grouping
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.roles import column_roles
from rsm.core.sheet import Sheet
from rsm.fitting.data.preparation import prepare
from rsm.study.response import Response


def planned(
    sheet: Sheet,
    columns: Sequence[Factor | str],
    responses: Sequence[Response],
    blocks: str | Sequence[str] | bool | None,
    covariates: Sequence[str] | None,
) -> Sheet:
    """The sheet with what was run as its plan. Runs keep their names where those are numbers."""
    table, roles = sheet.table, column_roles(sheet.table)
    # Without named factors, the first response's formula or equation has them.
    model = responses[0].model
    if isinstance(model, Nonlinear):
        columns = columns or model.columns(table)
    formula = model if isinstance(model, str) and not columns else "linear"
    options: dict[str, Any] = {"factors": columns or None, "covariates": covariates or ()}
    every = prepare(table, np.arange(len(table)), formula, blocks=False, **options).factors
    names = {*every.names, *(each.name for each in responses)}
    several = [] if isinstance(blocks, str | bool | None) else blocks
    single = blocks if isinstance(blocks, str) else None if several else roles.get("block")
    groups = {"blocks": single, "whole_plots": roles.get("whole_plot")}
    design = Design.from_natural(
        table,
        [each for each in every if each.role != "covariate"],
        ids=table.index if table.index.dtype.kind in "iu" else range(1, len(table) + 1),
        name="Runs",
        groupings=[Grouping(name, table[name].to_numpy()) for name in several],
        measured=[each for each in every if each.role == "covariate"],
        **{role: name for role, name in groups.items() if name and name not in names},
    )
    order = np.arange(1, len(table) + 1) if sheet.run_order is None else sheet.run_order
    return replace(sheet, table=table.set_axis(design.ids), design=design, run_order=order)
