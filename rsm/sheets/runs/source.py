"""Opening a file of runs: its cells, and its plan wherever that is kept."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from rsm.core.errors import DataWarning, RSMError, listing, require_choice, unknown, warn
from rsm.core.factors.coding import FactorsLike, as_factors
from rsm.core.factors.kinds import Factor
from rsm.core.notes import Note, option
from rsm.sheets.files import PathLike, as_path, read_bytes
from rsm.sheets.formats.delimited import read_delimited
from rsm.sheets.formats.workbook import Workbook, open_workbook
from rsm.sheets.plan import ID, ORDER, Plan, as_names, plan_path, read_plan
from rsm.sheets.tables.cells import fold
from rsm.sheets.tables.grid import Grid
from rsm.sheets.tables.header import SEARCHED_ROWS, rate_rows


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file: the options of `rsm.read_sheet`, once they are checked.

    With `also_planned`, the `responses` come after those of the plan that still have a column.
    """

    factors: Mapping[str, Factor | None] = field(default_factory=dict)
    responses: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    plan: Path | Literal[False] | None = None
    worksheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    also_planned: bool = False

    @property
    def wanted(self) -> dict[str, str]:
        """The heading that each named column is expected to have."""
        names = {name: name for name in (*self.factors, *self.responses, *self.columns)}
        return names | {name: factor.label for name, factor in self.factors.items() if factor}


def read_options(
    factors: FactorsLike | Sequence[Factor | str] | None = None,
    responses: str | Iterable[str] | None = None,
    columns: str | Iterable[str] | None = None,
    plan: PathLike | Literal[False] | None = None,
    **others: Any,
) -> ReadOptions:
    """Check the options of reading."""
    if others.get("decimal") is not None:
        require_choice("decimal mark", others["decimal"], (".", ","))
    names = _factors_by_name(factors), as_names(responses), as_names(columns)
    if plan is False:
        return ReadOptions(*names, False, **others)
    return ReadOptions(*names, as_path(plan).absolute() if plan else None, **others)


def _factors_by_name(factors: Any) -> dict[str, Factor | None]:
    if factors is None:
        return {}
    if isinstance(factors, Iterable) and not isinstance(factors, Mapping):
        listed = as_names(factors)
        if all(isinstance(each, str | Factor) for each in listed):
            return {getattr(f, "name", f): f if isinstance(f, Factor) else None for f in listed}
    return {factor.name: factor for factor in as_factors(factors)}


@dataclass(frozen=True, eq=False)
class OpenFile:
    """A file as it was saved.

    Attributes
    ----------
    plan_in : Path or None
        The other file that holds its plan, if one does.
    has_plan : bool
        Whether there is a plan in it or beside it, read or not.
    """

    name: str
    grid: Grid
    plan: Plan | None
    plan_in: Path | None
    has_plan: bool
    workbook: Workbook | None
    digest: str


def digest(table: bytes, plan: bytes) -> str:
    """What changes whenever a file or the plan beside it does."""
    return hashlib.sha256(table).hexdigest() + hashlib.sha256(plan).hexdigest()


def open_source(path: Path, options: ReadOptions) -> OpenFile:
    """Read a file. Its plan is where the options say, else inside it, else beside it."""
    raw, beside = read_bytes(path), plan_path(path)
    workbook = open_workbook(raw, path.name)
    inside = bool(workbook and workbook.plan_title)
    plan, plan_in, seeking = None, options.plan or None, options.plan is None
    if plan_in and not (plan := _plan_of(plan_in)):
        raise RSMError(f"{plan_in.name} holds no plan. Give the workbook that rsm wrote.")
    companion = read_bytes(beside) if not inside and beside.is_file() else b""
    if seeking and inside:
        plan = _inside(workbook)
    elif seeking and beside.is_file():
        plan, plan_in = read_plan(companion, beside.name), beside
    if workbook:
        wanted = [*options.wanted, *(plan.headings if plan else ())]
        grid = workbook.grid(_worksheet(workbook, wanted, options.worksheet))
    else:
        grid = read_delimited(raw, path.name, options.encoding)
    if seeking and not plan and max(rate_rows(grid, [ID, ORDER]), default=[0])[0] == 2:
        original = path.with_suffix(".xlsx")  # it may have been saved from this, as CSV
        if original.is_file() and (plan := _plan_of(original)):
            plan_in = original
        else:
            warn(_lost_plan(path), DataWarning)
    has_plan = inside or bool(companion)
    return OpenFile(path.name, grid, plan, plan_in, has_plan, workbook, digest(raw, companion))


def _lost_plan(path: Path) -> Note:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        where, remedy = "its worksheet 'Plan' is gone", "Name an earlier copy of the workbook"
    else:
        where = "its plan is not beside it"
        remedy = (
            f"Put {plan_path(path).name} or {path.with_suffix('.xlsx').name} in the same folder, "
            "or name either"
        )
    return Note(
        f"{path.name} looks like a run sheet, but {where}, so it is read as a plain table, "
        f"without the planned ranges, constraints and model. {remedy} with ",
        option("plan"),
        ". If there is none, go on with ",
        option("plan", False),
        ".",
        code="lost_plan",
    )


def _plan_of(path: Path) -> Plan | None:
    raw = read_bytes(path)
    workbook = open_workbook(raw, path.name)
    return _inside(workbook) if workbook else read_plan(raw, path.name)


def _inside(workbook: Workbook | None) -> Plan | None:
    text = workbook.plan_text() if workbook else None
    return None if workbook is None or text is None else read_plan(text, workbook.name)


def _worksheet(workbook: Workbook, wanted: Collection[str], title: str | None) -> str:
    """The named worksheet, else the first with the most wanted headings over numbers."""
    if title is not None:
        titles = {fold(each): each for each in workbook.titles}
        if fold(title) not in titles:
            raise unknown("worksheet", title, workbook.titles)
        return titles[fold(title)]
    if not workbook.titles:
        raise RSMError(f"{workbook.name} has no worksheet of runs.")
    scores = {}
    for each in workbook.titles:
        ratings = rate_rows(workbook.grid(each, SEARCHED_ROWS), wanted)
        tabular = any(words > 1 and numbers for _, words, numbers in ratings)
        scores[each] = max(ratings, default=[0])[0], tabular, bool(ratings)
    top = max(scores.values())
    best, *rivals = (each for each, score in scores.items() if score == top)
    if rivals and any(top):
        choice = f"Read the worksheet {best!r} of {workbook.name}."
        remedy = f" To read {listing(map(repr, rivals))} instead, use "
        warn(Note(choice, remedy, option("worksheet", rivals[0]), "."), DataWarning)
    return best
