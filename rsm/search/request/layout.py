"""Which block and whole plot each run is in, and which runs are center runs or replicates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsm.core.arrays import Bools, Floats, Ints, label_codes, sum_to_zero
from rsm.core.design import Design
from rsm.core.display import counted
from rsm.core.errors import RSMError, is_number, require_count
from rsm.core.notes import option

Sizes = int | Sequence[int] | None


@dataclass(frozen=True, eq=False)
class Layout:
    """The runs already made, then a slot for each distinct new run.

    Attributes
    ----------
    kept : ndarray, shape (m, k)
        The coded runs already made.
    copies, at_center : ndarray, shape (n,)
        How often each slot is run, and whether it is a center run.
    block, plot : ndarray of int, shape (m + n,)
        The block and whole plot of each kept run and slot, from 0.
    hard : ndarray of bool, shape (k,)
        The factors that keep one setting through a whole plot.
    split : bool
        Whether there are whole plots.
    ratio : float
        The variance between whole plots over that within them.
    """

    kept: Floats
    copies: Ints
    at_center: Bools
    block: Ints
    plot: Ints
    hard: Bools
    split: bool
    ratio: float

    @cached_property
    def slot_plot(self) -> Ints:
        """The whole plot of each slot."""
        return self.plot[len(self.kept) :]

    @cached_property
    def alike(self) -> bool:
        """Whether any run may take any slot: there are no blocks, whole plots or center runs."""
        return not (self.split or self.block.any() or self.at_center.any())

    @cached_property
    def plain(self) -> bool:
        """Whether the slots are alike, and each is a single run."""
        return self.alike and self.copies.max() == 1

    def resized(self, slots: int) -> "Layout":
        """A layout whose slots are alike, with another number of them."""
        extra = slots - len(self.copies)
        names = "copies", "at_center", "block", "plot"
        arrays: dict[str, Any] = {
            n: np.resize(getattr(self, n), len(getattr(self, n)) + extra) for n in names
        }
        return replace(self, **arrays)

    @cached_property
    def contrasts(self) -> Floats:
        """The blocks' columns, for the kept runs and the slots."""
        return sum_to_zero(self.block.max() + 1)[self.block]

    @cached_property
    def nuisance(self) -> tuple[Floats, Floats]:
        """The columns beside the model's, and what is known of each without any run.

        A whole plot is a column whose effect has a known variance, as in Henderson's mixed model
        equations. The model's part of the inverse information is then (X'V^-1 X)^-1.
        """
        plots = self.plot.max() + 1 if self.ratio else 0
        indicators = (self.plot[:, None] == np.arange(plots)) * min(1.0, self.ratio**0.5)
        known = np.repeat([0, 1 / max(1.0, self.ratio)], [self.contrasts.shape[1], plots])
        return np.hstack([self.contrasts, indicators]), known


def arrange(
    new: int,
    kept: Floats,
    earlier: Design | None,
    *,
    blocks: Sizes,
    new_block: bool,
    whole_plots: Sizes,
    hard: Bools,
    ratio: float,
    center: int,
    replicates: int,
) -> Layout:
    """Divide the new runs into blocks and whole plots, and those into slots."""
    old_blocks, old_plots = (
        (None, None) if earlier is None else (earlier.blocks, earlier.whole_plots)
    )
    split, (block, plot) = whole_plots is not None, nested(new, blocks, whole_plots)
    kept_block = _codes(old_blocks, np.zeros(len(kept), dtype=np.intp))
    kept_plot = _codes(old_plots, np.arange(len(kept)) * split)
    if len(kept) and (new_block or blocks is not None or old_blocks is not None):
        block = block + kept_block.max() + 1
    firsts = np.flatnonzero(np.diff(block + plot, prepend=-1))
    slots = _slots(np.diff(firsts, append=new), center, replicates, together=bool(hard.any()))
    cell, copies, at_center = np.array(slots).T.copy()
    if split and len(kept):
        plot = plot + kept_plot.max() + 1
    return Layout(
        kept,
        copies,
        at_center.astype(bool),
        np.concatenate([kept_block, block[firsts[cell]]]),
        np.concatenate([kept_plot, plot[firsts[cell]]]),
        hard,
        split,
        ratio if split else 0.0,
    )


def nested(runs: int, blocks: Sizes, whole_plots: Sizes) -> tuple[Ints, Ints]:
    """The block and the whole plot of each run, from 0."""
    split, plot = whole_plots is not None, divided("whole_plots", whole_plots, runs)
    if split and is_number(blocks):
        block = divided("blocks", blocks, plot[-1] + 1, "whole plot")[plot]
    else:
        block = divided("blocks", blocks, runs)
    if split and (np.diff(block) > np.diff(plot)).any():
        raise RSMError(
            "A block ends in the middle of a whole plot. Make each block's size the sum of the "
            "sizes of its whole plots, or give only the number of blocks."
        )
    return block, plot


def continued(earlier: NDArray[Any] | None, codes: Ints) -> NDArray[Any]:
    """Labels for groups numbered from 0: the earlier runs' own, then numbers not yet in use."""
    labels = [] if earlier is None else label_codes(earlier)[0]
    text = earlier is not None and earlier.dtype.kind not in "iuf"
    taken, number = {str(label) for label in labels} | set(labels), len(labels)
    while len(labels) <= codes.max():
        number += 1
        if number not in taken and str(number) not in taken:
            labels.append(str(number) if text else number)
    return np.array(labels, dtype=object if text else None)[codes]


def _codes(labels: NDArray[Any] | None, otherwise: Ints) -> Ints:
    return otherwise if labels is None else label_codes(labels)[1]


def divided(name: str, sizes: Sizes, total: int, unit: str = "new run") -> Ints:
    """Number units by their group, given a count of nearly equal groups or a list of sizes."""
    if isinstance(sizes, list | tuple | range | np.ndarray):
        each = [require_count(f"Each size in {name}", size, least=1) for size in sizes]
        if sum(each) != total:
            raise RSMError(
                "The sizes in ",
                option(name),
                f" add up to {sum(each)}, but must add up to the {counted(total, unit)}.",
            )
    else:
        count = 1 if sizes is None else require_count(name, sizes, least=1)
        if count > total:
            raise RSMError(option(name), f" is {count}, but there are only {counted(total, unit)}.")
        each = _even(total, count)
    return np.repeat(np.arange(len(each)), each)


def _even(total: int, parts: int) -> list[int]:
    return [total // parts + (part < total % parts) for part in range(parts)]


def _slots(
    sizes: Ints, center: int, replicates: int, together: bool
) -> list[tuple[int, int, bool]]:
    """The cell, copies and centrality of each slot. A cell is one block's or whole plot's runs."""
    if center > sizes.sum():
        raise RSMError(
            option("center"), f" is {center}, but there are only {counted(sizes.sum(), 'new run')}."
        )
    if together:  # each whole plot that has a center run is lost to the other hard settings
        at_center = np.diff(np.minimum(np.cumsum(sizes[::-1]), center), prepend=0)[::-1]
    else:
        at_center = _deal(center, sizes)
    room = np.maximum(sizes - at_center - 1, 0)
    if replicates > room.sum():
        raise RSMError(
            option("replicates"),
            f" is {replicates}, but at most {room.sum()} of these runs can repeat "
            "another in the same block and whole plot. Ask for fewer, or add runs.",
        )
    slots = []
    for cell, repeats in enumerate(_deal(replicates, room).tolist()):
        free = int(sizes[cell] - at_center[cell])
        slots += [(cell, copies, False) for copies in _even(free, free - repeats)]
        slots += [(cell, at_center[cell], True)] * bool(at_center[cell])
    return slots


def _deal(count: int, room: Ints) -> Ints:
    """Deal to the cells in turn, skipping those that are full."""
    turns = np.nonzero(np.arange(room.max())[:, None] < room)[1]
    return np.bincount(turns[:count], minlength=len(room))
