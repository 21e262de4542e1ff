"""What a user adds to a study by hand: runs of their own choice, and a copy that was filled in."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rsm.core.design import Design
from rsm.core.errors import RSMError
from rsm.core.roles import is_bookkeeping
from rsm.family.kinds import Binomial, Gamma, Poisson
from rsm.study.data import Setting
from rsm.study.study import Study


def with_runs_at(study: Study, settings: Mapping[str, Setting], count: int) -> Study:
    """Add a round of runs at one setting. At the best settings, they confirm those."""
    old = study.design
    new = Design.from_natural(
        {name: [each] * count for name, each in settings.items()},
        old.factors,
        region=old.region,
        whole_plots=None if old.whole_plots is None else np.ones(count, int),
    )
    return study.extend(new, "Runs at chosen settings")


def entry_columns(study: Study) -> list[str]:
    """The columns that are filled in at the bench, in order, with the notes last."""
    sheet, design = study.sheet, study.design
    results = [c for each in study.measured for c in sheet.readings.get(each.name, [each.name])]
    taken = {*design.factors.names, *results, *sheet.readings, *(g.name for g in design.groupings)}
    others = [name for name in sheet.table if name not in taken and not is_bookkeeping(name)]
    return [*results, *others, *["notes"] * ("notes" in sheet.table)]


def require_possible(study: Study, column: str, row: int, value: object) -> None:
    """Refuse a result that its family rules out, so that it is caught as it is typed."""
    response = next((each for each in study.measured if each.name == column), None)
    if (
        response
        and isinstance(value, str)
        and (response.family or not isinstance(response.model, str | None))
    ):
        raise RSMError("This response's model cannot take a value past a limit. Enter a number.")
    if response is None or not isinstance(value, float) or np.isnan(value):
        return
    family, sizes = response.family, response.size_column
    if isinstance(family, Gamma) and value <= 0:
        raise RSMError("This response must be above 0.")
    if isinstance(family, Binomial | Poisson) and (value < 0 or value % 1):
        raise RSMError("This response is a count: enter a whole number, 0 or more.")
    if isinstance(family, Binomial):
        trials = study.sheet.table[sizes].iloc[row] if sizes else 1
        if value > trials:
            raise RSMError(f"The count cannot be more than the {trials:g} tried in this run.")


def merged(study: Study, copy: Study) -> tuple[Study, int, int]:
    """Take what was typed into a copy of the run sheet. A blank there erases nothing.

    Returns the study, the number of cells that were filled, and the number that were replaced.
    """
    planned, theirs = study.design.natural, copy.design.natural
    if list(planned) != list(theirs) or not planned.reindex(theirs.index).astype(object).equals(
        theirs.astype(object)
    ):
        raise RSMError("That sheet has other runs than this study. Open it from Start instead.")
    own, typed = study.table, copy.table
    columns = [*planned, *entry_columns(study)]
    added = [c for c in entry_columns(copy) if c not in columns and typed[c].notna().any()]
    own, columns = own.assign(**dict.fromkeys(added)), [*columns, *added]
    study = study._with(sheet=replace(study.sheet, table=own))
    filled = replaced = 0
    for name in filter(typed.__contains__, columns):
        cells, old = typed[name], own[name].reindex(typed.index)
        untouched = theirs[name] if name in theirs else study.sheet.prefilled.get(name, "")
        new = cells.notna() & (cells != untouched) & (cells != old)
        if new.any():
            study = study.record({name: cells[new].to_numpy()}, cells.index[new])
            blank = int((new & (old.isna() | (old == ""))).sum())
            filled, replaced = filled + blank, replaced + int(new.sum()) - blank
    return study, filled, replaced
