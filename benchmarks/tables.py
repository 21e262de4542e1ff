"""Copy the results into docs/performance.md, each below its ``<!-- results: NAME -->`` line.

Numbers keep three significant digits, or as many as follow the name.
"""

import csv
import re
from pathlib import Path

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "performance.md"
_TABLE = re.compile(r"^(<!-- results: (\w+)(?: (\d))? -->\n)(?:\n?(?:\|.*\n)+)?", re.MULTILINE)
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?")
_WORDS = {"True": "yes", "False": "no"}


def with_results(page: str) -> str:
    """The page with every table as the results now have it."""
    return _TABLE.sub(lambda found: f"{found[1]}\n{_markdown(found[2], int(found[3] or 3))}", page)


def _markdown(name: str, digits: int) -> str:
    with (FOLDER / "results" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    numeric = [all(map(_NUMBER.fullmatch, filter(None, each))) for each in zip(*rows, strict=True)]
    lines = [
        [cell.replace("_", " ") for cell in header],
        ["--:" if each else "---" for each in numeric],
        *([_shown(cell, digits) for cell in row] for row in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _shown(cell: str, digits: int) -> str:
    if not _NUMBER.fullmatch(cell):
        return _WORDS.get(cell, cell.replace("|", r"\|"))
    value = float(cell) + 0.0
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


if __name__ == "__main__":
    PAGE.write_text(with_results(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
