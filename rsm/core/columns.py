"""Reading the columns of a caller's table, with errors that name the cell, and making tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rsm.core.arrays import Floats, Ints
from rsm.core.errors import RSMError, unknown

if TYPE_CHECKING:
    import pandas as pd

_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "*", ".", "•", "-", "--", "---", "–", "—", "−"}


class Columns(Protocol):
    """Named columns, such as a pandas or polars DataFrame."""

    @property
    def columns(self) -> Iterable[Any]:
        """The names."""

    def __getitem__(self, name: Any, /) -> Any: ...


TableLike = Columns | Mapping[str, Any]
"""A DataFrame of pandas or polars, or a mapping from names to columns."""

PointsLike = TableLike | Sequence[Mapping[str, Any]] | ArrayLike
"""Natural settings: a table, one point by name, a list of those, or rows with every factor."""


_SIDES = {"<": -1, "≤": -1, ">": 1, "≥": 1}
_row_names: ContextVar[Callable[[int], str] | None] = ContextVar("row_names", default=None)


@contextmanager
def naming_rows(name: Callable[[int], str]) -> Iterator[None]:
    """Let errors about a cell call its row, counted from 0, by a name such as ``run 6``."""
    token = _row_names.set(name)
    try:
        yield
    finally:
        _row_names.reset(token)


def row_name(row: int | np.integer) -> str:
    """What a message calls a row that is counted from 0: ``row 1``, unless `naming_rows`."""
    name = _row_names.get()
    return f"row {row + 1}" if name is None else name(int(row))


def is_table(data: object) -> bool:
    """Whether data has named columns, as a DataFrame, a pandas Series or a mapping has."""
    return hasattr(data, "keys") or hasattr(data, "get_column")  # the latter is polars'


def column_names(table: Any) -> list[Any]:
    """The names of a table's columns."""
    return list(table.keys() if hasattr(table, "keys") else table.columns)


def as_cells(values: Any) -> NDArray[Any]:
    """Any column as an array. A masked entry becomes a blank."""
    # Only a subclass can be masked, and numpy.ma is slow to load.
    if (
        isinstance(values, np.ndarray)
        and type(values) is not np.ndarray
        and np.ma.is_masked(values)
    ):
        values = np.ma.asarray(values)
        numeric = values.dtype.kind in "iuf"
        return np.where(values.mask, np.nan, values.data if numeric else values.data.astype(object))
    # NumPy would turn a list that mixes numbers and text into all text.
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def column(table: Any, name: str) -> NDArray[Any]:
    """Take one named column. Letter case and stray spaces count only where they must."""
    key = name if name in table else matching(name, column_names(table))
    if key is None:
        raise unknown("column", name, column_names(table))
    values = np.atleast_1d(as_cells(table[key]))
    if values.ndim > 1:
        raise RSMError(f"More than one column is named {name!r}. Give each its own name.")
    return values


def matching(name: object, names: Iterable[Any]) -> Any:
    """The one of `names` that differs from `name` only in case and spacing, or None."""
    wanted = str(name).casefold().split()
    found = [each for each in names if str(each).casefold().split() == wanted]
    return found[0] if len(found) == 1 else None


def is_blank(cell: Any) -> bool:
    """Whether a cell holds nothing: None, NaN, pandas' NA, a masked entry or empty text."""
    if isinstance(cell, str):
        return not cell.strip()
    import pandas as pd

    return cell is np.ma.masked or pd.isna(cell) is True


def is_missing(cell: object) -> bool:
    """Whether a cell's text stands for no value, where a number is expected."""
    return isinstance(cell, str) and cell.strip().casefold() in _MISSING


def split_limits(cells: NDArray[Any]) -> tuple[NDArray[Any], Ints] | None:
    """The cells without their signs, and -1 for below, 1 for above, else 0. None if all are 0."""
    if cells.dtype.kind not in "OU" or cells.ndim != 1:
        return None
    plain, sides = cells.astype(object), np.zeros(len(cells), np.intp)
    for row, cell in enumerate(cells.tolist()):
        if isinstance(cell, str) and (text := cell.lstrip())[:1] in _SIDES:
            try:
                limit = float(text[1:].removeprefix("="))
            except ValueError:  # left for the error that names its run
                continue
            if limit == limit:
                plain[row], sides[row] = limit, _SIDES[text[0]]
    return (plain, sides) if sides.any() else None


def numbers(values: Any, name: str, *, blanks: bool = False) -> Floats:
    """Convert a column to finite floats. With `blanks`, an empty cell becomes NaN."""
    cells = as_cells(values) if isinstance(values, np.ndarray) else np.asarray(values)
    if cells.dtype.kind in "biuf":
        floats = cells.astype(float, copy=False)
    else:
        parsed = [_number(cell, name, row) for row, cell in enumerate(cells.ravel().tolist())]
        floats = np.array(parsed, dtype=float).reshape(cells.shape)
    good = ~np.isinf(floats) if blanks else np.isfinite(floats)
    if np.count_nonzero(good) < good.size:
        row = int(good.argmin())
        found = "is blank" if np.isnan(floats.flat[row]) else "is infinite"
        raise RSMError(f"{name!r} {found} in {row_name(row)}. Enter a number, or remove the row.")
    return floats


def _number(cell: Any, name: str, row: int) -> float:
    try:
        return np.nan if is_blank(cell) or is_missing(cell) else float(cell)
    except (TypeError, ValueError, OverflowError):
        raise RSMError(
            f"{name!r} must hold numbers, but {row_name(row)} has {cell!r}. Correct that cell."
        ) from None


def number_table(columns: ArrayLike, names: Sequence[str], index: Any = None) -> pd.DataFrame:
    """A table of these columns of floats, several times sooner than pandas makes it from a dict."""
    import pandas as pd

    return pd.DataFrame(np.array(columns, dtype=float).T, index, text_index(names), copy=False)


def text_index(labels: Sequence[str], name: str | None = None) -> pd.Index:
    """An index of text. Building one afresh takes longer than a small fit's algebra."""
    return _text_index(tuple(labels), name).view()


@lru_cache(maxsize=64)
def _text_index(labels: tuple[str, ...], name: str | None) -> pd.Index:
    import pandas as pd

    return pd.Index(labels, name=name)
