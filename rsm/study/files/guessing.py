"""What the columns of a plain table are for: a first guess, and the study that an answer gives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import pandas as pd

from rsm.core.errors import RSMError
from rsm.core.factors.kinds import Categorical, Factor
from rsm.core.roles import column_roles, is_bookkeeping
from rsm.sheets.tables.cells import is_result
from rsm.study.study import Study

ColumnUse = Literal["factor", "category", "response", "block", "covariate", "other"]


def guessed_uses(table: pd.DataFrame) -> dict[str, ColumnUse]:
    """Settings repeat and come first; results seldom repeat, and come last.

    Examples
    --------
    >>> guessed_uses(pd.DataFrame({"Run": [1, 2, 3, 4], "t": [5, 5, 9, 9], "y": [3, 1, 4, 2]}))
    {'Run': 'other', 't': 'factor', 'y': 'response'}
    """
    uses: dict[str, ColumnUse] = {}
    for name, column in table.items():
        cells = column.dropna()
        repeats = 2 * cells.nunique() <= len(cells) + 1 and len(cells) == len(table)
        if is_bookkeeping(name) or cells.nunique() < 2:
            uses[name] = "block" if name == column_roles(table).get("block") else "other"
        elif cells.map(is_result).mean() < 0.5:
            uses[name] = "category" if repeats else "other"
        else:
            uses[name] = "factor" if repeats and "response" not in uses.values() else "response"
    numeric = [name for name, use in uses.items() if use in ("factor", "response")]
    if not {"factor", "category"} & {*uses.values()}:
        uses.update(dict.fromkeys(numeric[:-1], "factor"))
    return {**uses, **dict.fromkeys(numeric[-1:], "response")}


def study_of_table(path: Path, table: pd.DataFrame, uses: Mapping[str, str]) -> Study:
    """Open the file that `table` was read from, with each column put to its use."""

    def named(*wanted: str) -> list[str]:
        return [name for name, use in uses.items() if use in wanted]

    if not named("factor", "category") or not named("response"):
        raise RSMError("Mark at least one column as a factor, and one as a response.")
    factors: list[Factor | str] = [
        Categorical(name, table[name].dropna().unique().tolist()) if use == "category" else name
        for name, use in uses.items()
        if use in ("factor", "category")
    ]
    blocks, covariates = named("block"), named("covariate")
    study = Study.open(
        path, factors=factors, responses=named("response"), columns=blocks + covariates, plan=False
    )
    return study.change(
        blocks=blocks[0] if len(blocks) == 1 else blocks or False, covariates=covariates or None
    )
