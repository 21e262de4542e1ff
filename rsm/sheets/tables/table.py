"""The named columns of a file, read as numbers or as levels, with errors that name the cell."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from datetime import date, time, timedelta
from functools import cached_property
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rsm.core.arrays import Bools, Floats, Ints
from rsm.core.columns import is_missing
from rsm.core.errors import DataWarning, RSMError, listing, unknown, warn
from rsm.core.notes import Note, option
from rsm.sheets.tables.cells import (
    Cell,
    Numeral,
    Percentage,
    Uncalculated,
    cell_text,
    column_letter,
    fold,
    is_error,
    is_result,
    numeral,
    split_limit,
)
from rsm.sheets.tables.grid import Grid
from rsm.sheets.tables.header import find_header, is_units_row, name_columns, rival_header, unit_of

_SAMPLE = 1_000
_NUMERIC = re.compile(r"[\d.,eE+\s-]*")


class Table:
    """The rows under a header.

    Attributes
    ----------
    columns : dict
        The position of each column that has a heading or any content.
    cells, rows : ndarray
        The cells, and the number that each row has in the file.
    header : list
        The heading at each position.
    units : dict
        The unit that each column's heading gives, if any.
    header_row : int
        The header's number in the file, or 0 if there is none.
    """

    def __init__(self, grid: Grid, name: str, wanted: Mapping[str, str], decimal: str | None):
        if not len(grid.cells):
            raise RSMError(f"{name} is empty.")
        self.grid, self.name, self.decimal = grid, name, decimal
        at = find_header(grid, [*wanted, *wanted.values()])
        start = 0 if at is None else at + 1
        self.header_row = 0 if at is None else int(grid.rows[at])
        self.cells, self.rows = grid.cells[start:], grid.rows[start:]
        used = (self.cells[:1] != "").any(axis=0)
        used[~used] = (self.cells[:, ~used] != "").any(axis=0)
        header: list[Cell]
        if at is None:
            header = [f"x{n}" if use else "" for n, use in zip(used.cumsum(), used, strict=True)]
        else:
            header = grid.cells[at].tolist()
            self._require_aligned(at)
            if (rival := rival_header(grid, at, [*wanted, *wanted.values()])) is not None:
                warn(
                    Note(
                        f"{name}: took row {self.header_row} as the header, and left out row "
                        f"{grid.rows[rival]}. If that is the header, name one of its columns with ",
                        option("responses"),
                        ".",
                    ),
                    DataWarning,
                )
            # Tables that were pasted together repeat the header.
            extra = self.cells[:, 0] == header[0]
            extra[extra] = (self.cells[extra] == grid.cells[at]).all(axis=1)
            if len(extra) > 1:
                extra[0] |= is_units_row(*self.cells[:2].tolist())
            if extra.any():
                self.cells, self.rows = self.cells[~extra], self.rows[~extra]
        if not len(self.cells):
            raise RSMError(f"{name} has no rows under its header, which is row {self.header_row}.")
        self._name_runs_above(at or 0)
        self.header = header
        names = name_columns(header, wanted, f"{name}, row {self.header_row}")
        self.units = dict(zip(names, map(unit_of, header), strict=True))
        self.columns = {each: j for j, each in enumerate(names) if used[j] or header[j] != ""}

    def _require_aligned(self, at: int) -> None:
        """An unquoted ``166,5`` moves every later cell of its row under the wrong heading."""
        width, widths = self.grid.widths[at], self.grid.widths[at + 1 :]
        if not self.grid.delimiter or not (longer := widths > width).any():
            return
        spilled = (self.cells[:, width:] != "").any(axis=1)
        if self.grid.delimiter == ",":
            last = self.cells[:, width - 1]
            numeric = np.array([bool(numeral(cell)) for cell in last])
            # Rows that merely end in a comma have their usual kind of cell in the last column.
            unusual = fold(self.grid.cells[at, width - 1]) == "notes" or numeric.mean() < 0.5
            spilled |= longer & numeric & unusual
        if spilled.any():
            i = spilled.argmax()
            raise RSMError(
                f"{self.name}, row {self.rows[i]}, has {widths[i]} cells under a header of "
                f"{width}: {self.grid.delimiter.join(self.cells[i, : widths[i]])!r:.200}. Put "
                f"quotation marks around a cell that holds {self.grid.delimiter!r}, or give "
                "every column a heading."
            )

    def _name_runs_above(self, at: int) -> None:
        """Sorting a table with its header leaves runs where only titles are expected."""
        numeric = [bool(numeral(cell)) for cell in self.cells[0]]
        above = zip(self.grid.rows[:at], self.grid.cells[:at, numeric], strict=True)
        if any(numeric) and (rows := [row for row, cells in above if all(map(numeral, cells))]):
            warn(
                f"{self.name}: left out row {listing(rows)}, above the header in row "
                f"{self.header_row}. If those are runs, move them under it.",
                DataWarning,
            )

    def take(self, rows: Bools | Ints) -> Self:
        """The table of only these rows."""
        part = copy(self)
        part.cells, part.rows = self.cells[rows], self.rows[rows]
        return part

    def without(self, remarks: Bools) -> Self:
        """The table without rows that are not runs. Those that hold a number are named."""
        if remarks.all():
            raise RSMError(f"{self.name} has no runs under its header, in row {self.header_row}.")
        if rows := [self.rows[i] for i in remarks.nonzero()[0] if any(map(numeral, self.cells[i]))]:
            warn(f"{self.name}: left out what is not a run, in row {listing(rows)}.", DataWarning)
        return self.take(~remarks) if remarks.any() else self

    def __getitem__(self, name: str) -> NDArray[np.object_]:
        if name not in self.columns:
            raise RSMError(f"{self.name}: {unknown('column', name, self.columns)}")
        return self.cells[:, self.columns[name]]

    def error(self, name: str, i: int | np.integer, problem: str) -> RSMError:
        """An error about one cell, which it names as a spreadsheet shows it."""
        cell = self[name][i]
        shown = "the cell" if cell == "" else f"{cell_text(cell)!r:.80}"
        letter = column_letter(self.columns[name])
        return RSMError(
            f"{self.name}, row {self.rows[i]}, column {letter} ({name!r}): {shown} ", problem
        )

    def numbers(self, name: str, span: tuple[float, float] = (0, 0)) -> Floats:
        """A column that must hold numbers. A missing one is NaN.

        A factor's `span` settles ``1,234`` where it holds just one of the two readings.
        """
        codes, distinct = pd.factorize(self._on_one_scale(name))  # each spelling is read once
        if (plain := self._plain(distinct)) is not None:
            return plain[codes]
        numerals = list(map(numeral, self._without_unit(name, distinct)))
        shown = [each for each in numerals if each and each.mark and not each.ambiguous]
        mark = self.decimal or _usual_mark(shown) or self._file_mark
        grouped = self.decimal or any(each.grouped for each in shown)
        values = np.full(len(distinct), np.nan)
        for code, (cell, found) in enumerate(zip(distinct, numerals, strict=True)):
            if found and (not found.ambiguous or found.mark == mark):
                values[code] = found.value
            elif found and grouped:
                values[code] = round(found.value * 1000)
            elif found and len(fitting := _readings_within(found, *span)) == 1:
                values[code] = fitting[0]
            elif not is_missing(cell):
                raise self.error(name, (codes == code).argmax(), _problem(cell, found))
        return values[codes] + 0.0

    def results(self, name: str) -> NDArray[Any]:
        """Like `numbers`, but a censored value stays text, in the one spelling ``<0.05``."""
        cells = self[name]
        if not self.grid.worksheet and (plain := self._plain(cells)) is not None:
            return plain
        texts = [cell for cell in pd.unique(cells) if type(cell) is str and not cell[:1].isdigit()]
        limits = {cell: split_limit(cell) for cell in texts}
        limits = {
            cell: found
            for cell, found in limits.items()
            if found and numeral(self._without_unit(name, found[1:])[0])
        }
        if not limits:
            return self.numbers(name)
        bare, rows = copy(self), [i for i, cell in enumerate(cells) if cell in limits]
        bare.cells, found = self.cells.copy(), [limits[cell] or ("", "") for cell in cells[rows]]
        bare.cells[rows, self.columns[name]] = [number for _, number in found]
        values = bare.numbers(name).astype(object)
        values[rows] = [
            sign + cell_text(x) for (sign, _), x in zip(found, values[rows], strict=True)
        ]
        return values

    def _on_one_scale(self, name: str) -> NDArray[np.object_]:
        """A spreadsheet stores ``45%`` as 0.45, which must not pass among numbers like 45."""
        cells = self[name]
        if not self.grid.worksheet or Percentage not in map(type, cells):
            return cells
        if any(n.value for c in cells if type(c) is not Percentage and (n := numeral(c))):
            raise self.error(
                name,
                list(map(type, cells)).index(Percentage),
                "is shown as a percentage, but others in its column are not. Format them alike, "
                "and check their values.",
            )
        if self.units[name] != "%":
            return cells
        return np.array([c.shown if type(c) is Percentage else c for c in cells], dtype=object)

    def _without_unit(self, name: str, cells: Iterable[Any]) -> list[Any]:
        """Drop from ``80 min`` the unit that the heading gives too. The 1 of ``y (1)`` is none."""
        unit = "" if _NUMERIC.fullmatch(self.units[name]) else self.units[name]
        return [cell.removesuffix(unit).strip() if type(cell) is str else cell for cell in cells]

    def _plain(self, cells: NDArray[np.object_]) -> Floats | None:
        """Convert cells at once where none needs a closer look."""
        texts = cells.tolist()
        if self.grid.worksheet:
            texts = [cell for cell in texts if isinstance(cell, str)]
        joined = "".join(texts).encode()
        if joined.translate(None, b"0123456789.eE+-"):
            return None
        if b"." in joined and (self.decimal or self._file_mark) != ".":
            return None
        try:
            values = (cells if all(texts) else np.where(cells == "", np.nan, cells)).astype(float)
        except (ValueError, TypeError, OverflowError):
            return None
        return None if np.isinf(values).any() else values + 0.0

    @cached_property
    def _file_mark(self) -> str:
        """The decimal mark that the numeric columns show. Semicolons cast doubt on the point."""
        shown, sample = [], self.cells[:_SAMPLE]
        if self.grid.delimiter != ";" and "," not in "".join(map(str, sample.flat)):
            return "."
        for cells in sample.T:
            if _mostly_numbers(cells):
                shown += [n for n in map(numeral, cells) if n and n.mark and not n.ambiguous]
        return _usual_mark(shown) or ("" if self.grid.delimiter == ";" else ".")

    def levels(self, name: str, levels: Sequence[Any], *, others: bool = False) -> NDArray[Any]:
        """A column of known levels, None where blank. With `others`, new ones stay as typed."""
        keys = (lambda cell: cell_text(cell).strip(), fold, _spelling, _value)
        known = [_index(levels, key) for key in keys]
        codes, distinct = pd.factorize(self[name])
        found = np.full(len(distinct), None, dtype=object)
        for code, cell in enumerate(distinct):
            matches = (
                by[key(cell)] for key, by in zip(keys, known, strict=True) if key(cell) in by
            )
            if len(match := next(matches, [])) == 1:
                found[code] = match[0]
            elif others and cell != "":
                found[code] = cell_text(cell)
            elif cell != "":
                problem = f"is not one of its levels: {listing(map(repr, levels))}."
                raise self.error(name, (codes == code).argmax(), problem)
        return found[codes]

    def texts(self, name: str) -> NDArray[Any]:
        """A column as it was typed, None where blank."""
        codes, distinct = pd.factorize(self[name])
        return np.array([cell_text(cell) or None for cell in distinct], dtype=object)[codes]

    def labels(self, name: str) -> NDArray[Any]:
        """A column of levels that are not known beforehand, each in its commonest spelling."""
        texts = self.texts(name)
        counts = Counter(filter(None, texts))
        if failed := next(filter(is_error, counts), None):
            raise self.error(name, (texts == failed).argmax(), _problem(failed, None))
        spellings = _index([text for text, _ in counts.most_common()], _spelling)
        if mixed := [
            each for each in spellings.values() if len({normalize("NFC", t) for t in each}) > 1
        ]:
            merged = listing((" and ".join(map(repr, each)) for each in mixed), most=4)
            warn(f"{self.name}, column {name!r}: took as one level {merged}.", DataWarning)
        usual = {text: normalize("NFC", each[0]) for each in spellings.values() for text in each}
        return np.array(list(map(usual.get, texts)), dtype=object)

    def inferred(self, name: str, *, censored: bool = False) -> NDArray[Any]:
        """A column of unknown kind. If most of it is numbers, all must be, or be `censored`."""
        cells = self[name]
        filled = np.flatnonzero(cells != "")
        sample = cells[filled[:: len(filled) // _SAMPLE + 1]]
        if _are_codes(sample, typed=any(type(cell) in (int, float) for cell in self.cells[0])):
            return self.texts(name)
        if self._plain(sample) is None:
            bare = self._without_unit(name, sample)
            # Classes such as "<10" and ">10" are levels: a response has some plain number too.
            given = [cell for cell in bare if not is_missing(cell)]
            limited = censored and all(map(is_result, given)) and any(map(numeral, given))
            if not (limited or _mostly_numbers(bare)):
                return self.labels(name)
        values = self.results(name) if censored else self.numbers(name)
        if values.dtype == object:
            return values
        whole = (values == np.rint(values)).all() and np.abs(values).max() < 2**53
        return values.astype(np.int64) if whole else values


def _are_codes(cells: NDArray[np.object_], typed: bool) -> bool:
    """Whether cells repeat digits that name things, such as machines.

    They do if padded, as 01 and 02; or if they count from 1 as text where others are `typed` as
    numbers.
    """
    if not all(type(cell) is str and cell.isdecimal() for cell in cells):
        return False
    distinct = set(cells)
    counting = typed and len(distinct) > 2 and distinct == {*map(str, range(1, len(distinct) + 1))}
    return 2 * len(distinct) <= len(cells) and (
        counting or any(c[0] == "0" and c[1:] for c in distinct)
    )


def _mostly_numbers(cells: Iterable[Any]) -> bool:
    given = [isinstance(c, Uncalculated) or bool(numeral(c)) for c in cells if not is_missing(c)]
    return 2 * sum(given) > len(given) or not given


def _usual_mark(numerals: list[Numeral]) -> str:
    counts = Counter(each.mark for each in numerals)
    return "" if counts["."] == counts[","] else max(counts, key=counts.__getitem__)


def _readings_within(found: Numeral, low: float, high: float) -> list[float]:
    return [each for each in (found.value, round(found.value * 1000)) if low <= each <= high]


def _spelling(cell: object) -> str:
    """What is left of a level without its case, its spacing and a full stop after a word."""
    return re.sub(r"(?<=[^\W\d])\.$", "", fold(cell))


def _value(cell: object) -> float | str:
    # A spreadsheet saves the level "01" or "1.50" as a number.
    found = numeral(cell)
    return found.value if found else cell_text(cell)


def _index(levels: Sequence[Any], key: Callable[[Any], object]) -> dict[object, list[Any]]:
    index: dict[object, list[Any]] = {}
    for level in levels:
        index.setdefault(key(level), []).append(level)
    return index


def _problem(cell: object, found: Numeral | None) -> str:
    if found:
        return Note(
            f"could mean {found.value:g} or {found.value * 1000:.0f}. Retype it, or say which "
            "the decimal mark is with ",
            option("decimal"),
            ".",
        )
    if isinstance(cell, Uncalculated):
        return "is a formula with no saved value. Open the file in a spreadsheet and save it."
    if isinstance(cell, date | time | timedelta):
        return "is a date or a time. Format the cell as a number, and type it again."
    if is_error(cell):
        return "is a spreadsheet's error. Correct the formula, or clear the cell."
    if split_limit(cell) and not is_result(cell):
        return "is a limit with no number. Enter the limit itself, as in <0.05, or clear the cell."
    if split_limit(cell):
        return "is a limit, not a measurement. Enter the value to use, or clear the cell."
    return "is not a number. Enter the number alone, with no unit or remark, or clear the cell."
