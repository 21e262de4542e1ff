"""Array types, and the small array jobs that every layer has."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rsm.core.errors import require_count

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Seed = Union[int, "np.random.Generator", None]  # quoted, as numpy.random is slow to import

_CHUNK_CELLS = 2**17  # 1 MB, so that a chunk stays in cache


def as_generator(rng: Seed) -> np.random.Generator:
    """Read an `rng` argument."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence):
        return np.random.default_rng(rng)
    return np.random.default_rng(require_count("rng, unless it is a NumPy Generator,", rng))


def read_only(values: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Copy values into an array that cannot be changed."""
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Split rows into slices that are small when each row becomes `width` numbers."""
    size = max(256, _CHUNK_CELLS // max(width, 1))
    return (slice(start, start + size) for start in range(0, rows, size))


def row_lengths(rows: Floats) -> Floats:
    """The Euclidean length of each row, sooner than `numpy.linalg.norm` gives it."""
    return np.sqrt(np.vecdot(rows, rows))


def label_codes(labels: ArrayLike) -> tuple[list[Any], Ints]:
    """List the distinct labels in order of appearance, and number each row by its label."""
    numbers: dict[Any, int] = {}
    codes = [numbers.setdefault(label, len(numbers)) for label in np.asarray(labels).tolist()]
    return list(numbers), np.array(codes, dtype=np.intp)


def held_within(columns: Floats, labels: ArrayLike) -> Bools:
    """Mark the columns that vary, but within no group. None are, where no group has two rows."""
    groups = label_codes(labels)[1]
    firsts = np.unique(groups, return_index=True)[1]
    held = np.isclose(columns, columns[firsts[groups]], rtol=0, atol=1e-9).all(axis=0)
    return np.asarray(held & (np.ptp(columns, axis=0) > 1e-9) & (len(firsts) < len(groups)))


def distinct_rows(points: Floats) -> Floats:
    """The rows without their repeats, in order. Rounding error does not tell rows apart."""
    return points[np.sort(np.unique(points.round(9) + 0.0, axis=0, return_index=True)[1])]


def sum_to_zero(levels: int) -> Floats:
    """Contrasts, a row per level: column j is +1 on level j and -1 on the last level."""
    return np.vstack([np.eye(levels - 1), -np.ones(levels - 1)])
