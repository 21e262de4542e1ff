"""Treatments in blocks, and in rows and columns."""

import math

import numpy as np

from rsm.core.arrays import Ints, Seed, as_generator
from rsm.core.design import Design
from rsm.core.display import counted
from rsm.core.errors import NotEstimableError, RSMError, require_count
from rsm.core.groupings import BLOCK
from rsm.core.limits import require_buildable
from rsm.core.notes import Note, call, option
from rsm.generators.comparing.balance import block_plan, fewest_balanced, meetings, row_column_plan
from rsm.generators.comparing.treatments import (
    Treatments,
    TreatmentsLike,
    numbered,
    read_treatments,
)
from rsm.generators.optimal import optimal_design

_MOST_RUNS_FOR_BALANCE = 100  # by default; past it, three replicates are the usual choice


def randomized_blocks(
    treatments: TreatmentsLike, blocks: int, *, variance_ratio: float | None = None
) -> Design:
    """Run every treatment once in each block. The run sheet shuffles them within blocks.

    Parameters
    ----------
    treatments : int, sequence of names, or factors
        A count or names make one factor, ``treatment``. Of several factors, each combination of
        levels is a treatment.
    blocks : int
    variance_ratio : float, optional
        Makes the blocks random, with this variance over the runs'. By default they are fixed.

    Examples
    --------
    >>> randomized_blocks({"supplier": ["Acme", "Bolt", "Core"]}, 4).headline
    'Randomized blocks: 12 runs, 1 factor, 4 blocks'
    """
    read = read_treatments(treatments)
    shape = require_count(option("blocks"), blocks, least=2), len(read.coded)
    require_buildable(math.prod(shape), len(read.factors))
    groups = [numbered(BLOCK, shape, 0, variance_ratio)]
    return read.design(np.indices(shape)[1], "Randomized blocks", groups, ())


def incomplete_blocks(
    treatments: TreatmentsLike,
    size: int,
    blocks: int | None = None,
    *,
    variance_ratio: float | None = None,
    rng: Seed = None,
) -> Design:
    """Compare treatments in blocks too small to hold them all, with balance where it is found.

    In a balanced design every pair shares a block equally often, so all are compared equally well.

    Parameters
    ----------
    treatments, variance_ratio
        As in `randomized_blocks`.
    size : int
        The runs in a block.
    blocks : int, optional
        By default the fewest that can be balanced. If those take over 100 runs, enough to run each
        treatment three times.
    rng : int or Generator, optional

    Examples
    --------
    >>> design = incomplete_blocks(7, 3, rng=1)
    >>> print(design.headline, *design.notes, sep="\\n")
    Balanced incomplete blocks: 21 runs, 1 factor, 7 blocks
    Each treatment is run 3 times, and each pair shares 1 block.
    """
    read = read_treatments(treatments)
    count, size = len(read.coded), require_count(option("size"), size, least=2)
    if size >= count:
        whole = call("randomized_blocks")
        raise RSMError(f"A block of {size} holds all {count} treatments. Use ", whole, ".")
    balanced = fewest_balanced(count, size)
    if blocks is None:
        blocks = balanced if balanced * size <= _MOST_RUNS_FOR_BALANCE else -(-3 * count // size)
    blocks, least = require_count(option("blocks"), blocks, least=1), -(-(count - 1) // (size - 1))
    if blocks < least:
        raise NotEstimableError(
            f"{counted(blocks, 'block')} of {size} cannot link all {count} treatments, so some "
            "could not be compared. Use ",
            option("blocks", least + 1),
            " or more.",
        )
    plan = block_plan(count, size, blocks, as_generator(rng))
    note, name = _balance(plan, count, "block"), "Balanced incomplete blocks"
    if np.ptp(meetings(plan, count)):
        name = "Incomplete blocks"
        if blocks % fewest_balanced(count, size) and balanced * size <= _MOST_RUNS_FOR_BALANCE:
            note = Note(note, " ", option("blocks", balanced), " would be balanced.")
    return read.design(plan, name, [numbered(BLOCK, plan.shape, 0, variance_ratio)], [note])


def _balance(plan: Ints, treatments: int, group: str) -> str:
    runs, met = np.bincount(plan.ravel()), meetings(plan, treatments)
    often, shared = (f"{each.min()} to " * bool(np.ptp(each)) for each in (runs, met))
    return (
        f"Each treatment is run {often}{counted(runs.max(), 'time')}, and each pair shares "
        f"{shared}{counted(met.max(), group)}."
    )


def latin_square(treatments: TreatmentsLike, *, rng: Seed = None) -> Design:
    """Run every treatment once in each row and once in each column, such as days and machines.

    Examples
    --------
    >>> latin_square(4, rng=1).headline
    'Latin square: 16 runs, 1 factor, 4 rows, 4 columns'
    """
    read = read_treatments(treatments)
    return _row_column(read, len(read.coded), len(read.coded), None, as_generator(rng))


def row_column(
    treatments: TreatmentsLike,
    rows: int,
    columns: int,
    *,
    variance_ratio: float | None = None,
    rng: Seed = None,
) -> Design:
    """Compare treatments with one run in each cell of any rows and columns.

    Where the rows hold whole sets of the treatments, the columns are balanced if they can be, as in
    a Youden square; and the other way round. Otherwise the design is D-optimal.

    Parameters
    ----------
    treatments, variance_ratio
        As in `randomized_blocks`. The ratio is for both rows and columns.
    rows, columns : int
    rng : int or Generator, optional

    Examples
    --------
    >>> row_column(7, 3, 7, rng=1).notes
    ('Each treatment is run 3 times, and each pair shares 1 column.',)
    """
    shape = require_count(option("rows"), rows, 2), require_count(option("columns"), columns, 2)
    return _row_column(read_treatments(treatments), *shape, variance_ratio, as_generator(rng))


def _row_column(
    read: Treatments, rows: int, columns: int, ratio: float | None, rng: np.random.Generator
) -> Design:
    count, shape, notes = len(read.coded), (rows, columns), []
    require_buildable(rows * columns, len(read.factors))
    groups = [numbered("row", shape, 0, ratio), numbered("column", shape, 1, ratio)]
    if rows % count == 0 or columns % count == 0:
        plan, across = row_column_plan(count, rows, columns, rng), columns % count == 0
        if (rows if across else columns) < count:
            notes.append(_balance(plan.T if across else plan, count, "column" if across else "row"))
    else:
        numbers = read_treatments(count).factors
        best = optimal_design(
            numbers, rows * columns, "linear", groupings=groups, effort=0.25, rng=rng
        )
        plan = np.unique(best.coded, return_inverse=True)[1].reshape(shape)
        plan = rng.permutation(count)[rng.permutation(rng.permutation(plan), axis=1)]
    name = "Latin square" if rows == columns == count else "Rows and columns"
    return read.design(plan, name, groups, notes)
