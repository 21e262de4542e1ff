"""Adding runs to a sheet that has been to the lab, and keeping all that was typed into it."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from rsm.core.arrays import Seed, label_codes
from rsm.core.design import Design
from rsm.core.errors import RSMError
from rsm.core.groupings import BLOCK, Grouping
from rsm.core.notes import call, option
from rsm.core.sheet import Sheet
from rsm.search.covariates import to_be_measured
from rsm.sheets.files import PathLike, as_path
from rsm.sheets.overwriting import require_replaceable
from rsm.sheets.plan import Plan
from rsm.sheets.runs.parsing import parse_file
from rsm.sheets.runs.source import read_options
from rsm.sheets.storing import Origin, SeenFile, plan_of, save_runs
from rsm.sheets.tables.cells import cell_text, fold
from rsm.sheets.writing import SUFFIXES, as_seed, run_order


def extend_sheet(
    source: PathLike,
    design: Design,
    path: PathLike,
    *,
    rng: Seed = None,
    overwrite: bool = False,
    plan: PathLike | None = None,
    worksheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> int:
    """Write a run sheet again with more runs, and keep every result, note and added column.

    Parameters
    ----------
    source : path
        A run sheet with its plan.
    design : Design
        The runs of ``read_sheet(source).design``, then the new ones. These are randomized, and
        form a new block unless the design gives them blocks of their own.
    path : path
        The ``.xlsx`` or ``.csv`` file to write. To name `source` itself takes `overwrite`.
    rng : int or Generator, optional
    overwrite : bool
        As for `write_sheet`.
    plan, worksheet, decimal, encoding : optional
        As for `read_sheet`.

    Returns
    -------
    int
        The seed of the new runs' order.

    Examples
    --------
    >>> import pathlib, tempfile, rsm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first, second = pathlib.Path(folder, "1.csv"), pathlib.Path(folder, "2.csv")
    ...     seed = rsm.write_sheet(Design([[-1], [1]]), first)
    ...     seed = extend_sheet(first, Design([[-1], [1], [0]]), second)
    ...     rsm.read_sheet(second).design.blocks
    array([1, 1, 2])
    """
    source, path, seed = as_path(source), as_path(path, *SUFFIXES), as_seed(rng)
    if not overwrite:
        require_replaceable(path)
    options = read_options(plan=plan, worksheet=worksheet, decimal=decimal, encoding=encoding)
    old, _, sheet = parsed = parse_file(source, options)
    if old.plan is None:
        raise RSMError(
            f"{old.name} has no plan, so it cannot be extended as a run sheet. Name its plan with ",
            option("plan"),
            ".",
        )
    origin = Origin({source.resolve(): SeenFile(old.digest, options)})
    longer = _extended(old.plan, sheet, design, seed)
    new = plan_of(longer, old.plan.study, (*old.plan.seeds, seed), old.plan.summary)
    save_runs(path, new, longer.table, origin, overwrite=overwrite, old=parsed)
    return seed


def _extended(plan: Plan, sheet: Sheet, design: Design, seed: int) -> Sheet:
    before, done = sheet.design, len(sheet)
    assert before is not None and sheet.run_order is not None
    if design.factors.names != before.factors.names:
        before = to_be_measured(before)
    if not _starts_with(design, before, sheet):
        raise RSMError(
            f"The design must have the sheet's factors, and start with its {done} runs before "
            "the new ones. Build it from the design that ",
            call("read_sheet"),
            " gives.",
        )
    coded = np.vstack([design.factors.encode(before.natural), design.coded[done:]])
    new = np.arange(1, len(design) - done + 1)
    ids = np.concatenate([before.ids, max(plan.design.ids.max(), before.ids.max()) + new])
    design = design.replace(
        coded=coded,
        ids=ids,
        groupings=_groupings(sheet, before, design),
        model=design.model or before.model,
        measured=design.measured or before.measured,
        covariate_terms=design.covariate_terms or before.covariate_terms,
    )
    last = max(plan.order.max(), sheet.run_order.max())
    order = np.concatenate(
        [sheet.run_order, last + run_order(design.take(slice(done, None)), seed)]
    )
    return replace(sheet, table=sheet.table.reindex(ids), design=design, run_order=order)


def _starts_with(design: Design, before: Design, sheet: Sheet) -> bool:
    if design.factors.names != before.factors.names or len(design) <= len(before):
        return False
    for name in (each.name for each in before.groupings if each.name != BLOCK):
        if design.grouping(name) is None:
            raise RSMError(f"The sheet has {name}s, so the new runs need {name}s too.")
    return any(
        np.allclose(design.coded[: len(before)], design.factors.encode(settings), atol=1e-6)
        for settings in (before.natural, sheet.table)
    )


def _groupings(sheet: Sheet, before: Design, design: Design) -> list[Grouping]:
    """The design's groupings, with the new runs in new blocks."""
    others = [each for each in design.groupings if each.name != BLOCK]
    planned, old = design.grouping(BLOCK), before.grouping(BLOCK)
    if not (planned or old) and any(_keeps_apart(each, len(before)) for each in others):
        return others
    new = [1] * len(design) if planned is None else planned.labels.tolist()
    kind = planned or old
    labels = _blocks(_blocks_so_far(sheet, before), new[len(before) :])
    return [Grouping(BLOCK, labels, kind.ratio if kind else None), *others]


def _keeps_apart(grouping: Grouping, done: int) -> bool:
    """Whether fixed groups already take up a shift between the earlier runs and the new."""
    return not grouping.random and grouping.codes[done:].min() > grouping.codes[:done].max()


def _blocks_so_far(sheet: Sheet, design: Design) -> list[Any]:
    """The planned blocks, else those that the lab wrote in a column of its own, else one."""
    if planned := design.grouping(BLOCK):
        return list(planned.labels.tolist())
    for name, column in sheet.table.items():
        if fold(name) == BLOCK and name not in (*design.factors.names, *sheet.responses):
            return column.astype(object).where(column.notna(), 1).tolist()
    return [1] * len(sheet)


def _blocks(old: list[Any], new: list[Any]) -> list[Any]:
    """The sheet's blocks as they were, then the new runs' under labels that it has not used."""
    used = set(map(cell_text, old))
    if used.isdisjoint(map(cell_text, new)):
        return old + new
    labels, codes = label_codes(new)
    numbers = range(len(used) + 1, 2 * len(used) + len(labels) + 1)
    free = [number for number in numbers if str(number) not in used]
    return old + [free[code] for code in codes]
