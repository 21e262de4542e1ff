"""One description of a result, shown as text in a terminal and as HTML in a notebook."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MAX_ROWS = 200


class Printable:
    """A result that prints its `sections`. A dataclass that uses it sets ``repr=False``."""

    def sections(self) -> Iterable[str | pd.DataFrame]:
        """The paragraphs and tables to show, the finding first."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, self.sections()))

    def _repr_html_(self) -> str:
        return "\n".join(map(as_html, self.sections()))


def as_text(section: str | pd.DataFrame) -> str:
    """Write a paragraph or a table for a terminal."""
    if not isinstance(section, str):
        section = _plain_table(section) or section.to_string(
            float_format=number, na_rep="", max_rows=_MAX_ROWS
        )
    return visible("\n".join(line.rstrip() for line in section.split("\n")))


def _plain_table(table: pd.DataFrame) -> str | None:
    """Lay out numbers and plain text as pandas does, which takes longer than a small fit."""
    labels, named = table.index.tolist(), table.index.name or table.columns.name
    if named or not 0 < len(labels) <= _MAX_ROWS or not _all_plain([*labels, *table.columns]):
        return None
    width = max(map(len, labels))
    columns = [[each.ljust(width) for each in ("", *labels)]]
    for name, column in table.items():
        cells, kind = column.tolist(), column.dtype.char if hasattr(column.dtype, "char") else "O"
        if kind == "d":
            cells = [f" {name}", *("" if math.isnan(each) else number(each) for each in cells)]
        elif kind in "lq":
            cells = [f" {name}", *(f"{each: d}" for each in cells)]
        elif _all_plain(cells):
            cells = [name, *(f" {each}" for each in cells)]
        else:
            return None
        width = max(map(len, cells))
        columns.append([each.rjust(width) for each in cells])
    return "\n".join(map(" ".join, zip(*columns, strict=True))) if len(columns) > 1 else None


def _all_plain(cells: Iterable[object]) -> bool:
    return all(isinstance(c, str) and c.isprintable() and c == c.strip() for c in cells)


def as_html(section: str | pd.DataFrame) -> str:
    """Write a paragraph or a table for a page, with all of its text escaped."""
    if isinstance(section, str):
        return "<p>" + html.escape(section).replace("\n", "<br>") + "</p>"
    return section.to_html(float_format=number, na_rep="", max_rows=_MAX_ROWS, border=0)


def number(value: float) -> str:
    """Write a number to five significant digits."""
    return f"{value + 0.0:.5g}" if abs(value) < 99_999 or abs(value) >= 1e9 else f"{value:.0f}"


def writer_within(low: float, high: float) -> Callable[[float], str]:
    """A way to write numbers with no more digits than an interval's width warrants."""
    if not max(1e-6, 1e-6 * abs(low)) < (width := high - low) < 1e9:
        return number
    return f"{{:z.{max(0, 2 - math.ceil(math.log10(width / 3)))}f}}".format


def percent(chance: float) -> str:
    """Write a chance or a share, and never as a certainty."""
    if chance > 0.999:
        return "over 99.9%"
    return "under 1%" if chance < 0.01 else f"{chance:.1%}" if chance > 0.99 else f"{chance:.0%}"


def visible(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


def counted(count: int, noun: str) -> str:
    """Write ``1 run`` or ``2 runs``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
