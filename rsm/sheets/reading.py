"""Reading a run sheet, or any table of runs, as people save it."""

from collections.abc import Iterable, Sequence
from typing import Literal

from rsm.core.factors.coding import FactorsLike
from rsm.core.factors.kinds import Factor
from rsm.core.sheet import Sheet
from rsm.sheets.files import PathLike
from rsm.sheets.storing import load


def read_sheet(
    path: PathLike,
    *,
    factors: FactorsLike | Sequence[Factor | str] | None = None,
    responses: str | Iterable[str] | None = None,
    columns: str | Iterable[str] | None = None,
    plan: PathLike | Literal[False] | None = None,
    worksheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> Sheet:
    """Read a run sheet back from the lab, or any table of runs.

    Parameters
    ----------
    path : path
        An ``.xlsx``, ``.xls`` or ``.ods`` workbook, or text that is separated by commas,
        semicolons or tabs, or aligned with spaces.
    factors : mapping, sequence of factors or of names, optional
        For a table with no plan: the factors, so that their headings and levels are found in
        any letter case.
    responses : str or sequence of str, optional
        The columns that must hold numbers; by default those of the plan. With neither, every
        column that is mostly numbers must be all numbers.
    columns : str or sequence of str, optional
        Other columns that must be there, such as blocks or weights.
    plan : path or False, optional
        The workbook or ``.plan.json`` file that holds the plan, if the sheet has lost it.
        With False, the file is read as a plain table whatever plan it has.
    worksheet : str, optional
        By default the one whose headings match best.
    decimal : {".", ","}, optional
        Needed only where no cell shows what ``1,234`` means.
    encoding : str, optional
        For text that is not in UTF-8, UTF-16 or cp1252, such as ``"cp1251"`` or ``"shift_jis"``.

    Returns
    -------
    Sheet
        With a plan, its rows are in standard order however the file is sorted.

    Warns
    -----
    DataWarning
        For runs that were deleted, added or moved, and settings far from the plan.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "data.csv")
    >>> _ = path.write_text("Trial 7\\nTime;Yield\\n80;76,5\\n90;n/a\\n")
    >>> read_sheet(path, responses="yield").table
       Time  yield
    1    80   76.5
    2    90    NaN
    >>> folder.cleanup()
    """
    form = {"plan": plan, "worksheet": worksheet, "decimal": decimal, "encoding": encoding}
    return load(path, factors=factors, responses=responses, columns=columns, **form).sheet
