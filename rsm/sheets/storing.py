"""Opening and saving the file that a study lives in."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rsm.core.errors import DataWarning, RSMError, warn
from rsm.core.notes import Note, option, quietly
from rsm.core.sheet import Sheet
from rsm.sheets.files import PathLike, as_path, refusal, replace_files
from rsm.sheets.formats.workbook import Xlsx
from rsm.sheets.overwriting import require_replaceable
from rsm.sheets.plan import Json, Plan, Summary, plan_path
from rsm.sheets.runs.changes import Changes, fresh_columns, further_columns
from rsm.sheets.runs.parsing import ParsedFile, parse_file
from rsm.sheets.runs.source import ReadOptions, digest, read_options
from rsm.sheets.writing import SUFFIXES, sheet_files


class SeenFile(NamedTuple):
    """What a file held when it was last opened or saved, and how to read it again."""

    digest: str
    options: ReadOptions


@dataclass(eq=False)
class Origin:
    """The files that a study came from or went to, the latest last.

    Studies that derive from one another share one, and `store` keeps it up to date.
    """

    files: dict[Path, SeenFile] = field(default_factory=dict)

    @property
    def path(self) -> Path | None:
        """The file that was last opened or saved."""
        return next(reversed(self.files), None)

    def record(self, path: Path, seen: SeenFile) -> None:
        """Make a file the latest."""
        self.files.pop(path.resolve(), None)
        self.files[path.resolve()] = seen


@dataclass(frozen=True, eq=False)
class Stored:
    """All that a file holds. `study` is empty for a plain table, and for a plan of version 1."""

    sheet: Sheet
    study: dict[str, Json]
    seeds: tuple[int, ...]
    origin: Origin


def load(path: PathLike, **given: Any) -> Stored:
    """Open a run sheet of any version, or any table, with the arguments of `read_options`."""
    path, origin, options = as_path(path), Origin(), read_options(**given)
    source, _, sheet = parse_file(path, options)
    origin.record(path, SeenFile(source.digest, options))
    if source.plan is None:
        return Stored(sheet, {}, (), origin)
    return Stored(sheet, dict(source.plan.study), source.plan.seeds, origin)


def store(
    path: PathLike,
    sheet: Sheet,
    *,
    study: Mapping[str, Json],
    seeds: Iterable[int],
    summary: Summary,
    origin: Origin,
    overwrite: bool = False,
) -> None:
    """Save runs as a run sheet, with all that was typed or formatted in the file they came from.

    Parameters
    ----------
    path : path
        An ``.xlsx`` or ``.csv`` file.
    sheet : Sheet
        With a design, and a table that has a row for each of its runs. Ids and groupings
        are taken from the design, and the order from `run_order`.
    study : mapping
        Anything that JSON can hold. `load` gives it back.
    seeds : sequence of int
    summary : sequence of (heading, lines)
        Text for the worksheet that people read.
    origin : Origin
    overwrite : bool
        Save even over a file that has changed since it was opened, that was never opened, or
        that holds runs or results which `sheet` lacks.
    """
    plan = plan_of(sheet, study, seeds, summary)
    save_runs(as_path(path, *SUFFIXES), plan, sheet.table, origin, overwrite=overwrite)


def plan_of(
    sheet: Sheet, study: Mapping[str, Json], seeds: Iterable[int], summary: Summary
) -> Plan:
    """The plan by which a sheet is read back as it is."""
    if sheet.design is None or len(sheet.design) != len(sheet):
        raise RSMError("A run sheet needs a design, with a run for each row of its table.")
    order = np.arange(1, len(sheet) + 1) if sheet.run_order is None else sheet.run_order
    return Plan(
        sheet.design,
        np.asarray(order),
        tuple(sheet.responses),
        tuple(seeds),
        units=sheet.units,
        further=further_columns(sheet),
        study=study,
        summary=summary,
        readings=sheet.readings,
        prefilled=sheet.prefilled,
    )


def save_runs(
    path: Path,
    plan: Plan,
    table: pd.DataFrame,
    origin: Origin,
    *,
    overwrite: bool,
    old: ParsedFile | None = None,
) -> None:
    """Save a table with its plan. `old` is the origin's only file, if that was just read."""
    in_place = path.is_file() and path.resolve() in origin.files
    if not (in_place or overwrite):
        require_replaceable(path, plan)
    before = path.resolve() if in_place else origin.path
    if before and not old:
        old = _reopened(before, origin.files[before], plan)
    if before and not (old and old.source.digest == origin.files[before].digest):
        _heed_change(before, path, in_place=in_place, overwrite=overwrite)
    columns, options = fresh_columns(plan, table), ReadOptions()
    if before is None or old is None:
        files = sheet_files(path, plan, plan.rows(columns), list(columns))
    else:
        changes = Changes(old, plan, columns)
        if in_place and not overwrite and (loss := changes.loss()):
            raise refusal(f"{path.name} {loss}", code="would_lose")
        files, options = _changed_files(path, changes, origin.files[before], in_place=in_place)
    replace_files(files)
    origin.record(path, SeenFile(digest(files[path], files.get(plan_path(path), b"")), options))


def _reopened(path: Path, seen: SeenFile, plan: Plan) -> ParsedFile | None:
    """A file as it is now, if it still holds this experiment. Its warnings were given before."""
    with suppress(RSMError), quietly():
        if path.is_file():
            old = parse_file(path, seen.options)
            shared = old.table.columns.keys() & plan.design.factors.names
            return old if shared or old.source.digest == seen.digest else None
    return None


def _heed_change(before: Path, path: Path, *, in_place: bool, overwrite: bool) -> None:
    if in_place and not overwrite:
        raise RSMError(
            Note(
                f"{path.name} has changed since it was opened, so nothing was written. Open it "
                "again, or choose another name, or discard its changes with ",
                option("overwrite", True),
                ".",
                code="file_changed",
            )
        )
    if not in_place and before.is_file():
        warn(
            f"{before.name} has changed since it was opened. Runs and results that were entered "
            f"there since are not in {path.name}.",
            DataWarning,
        )


def _changed_files(
    path: Path, changes: Changes, seen: SeenFile, *, in_place: bool
) -> tuple[dict[Path, bytes], ReadOptions]:
    """The new files, and the options that they must be read with."""
    source, plan = changes.old.source, changes.plan
    if source.plan is None and not (in_place and changes.can_edit):
        return sheet_files(path, plan, *changes.runs_alone()), ReadOptions()
    book = source.workbook
    if not isinstance(book, Xlsx) or path.suffix.lower() != ".xlsx":
        if in_place and book:
            raise RSMError(f"{path.name} is not in the format that its name says. Choose another.")
        return sheet_files(path, plan, *changes.whole_file()), ReadOptions()
    from rsm.sheets.runs.editing import edited_workbook

    if fragile := book.fragile_parts():
        problem = f"{source.name} has {' and '.join(fragile)}, which cannot be carried over intact"
        if in_place:
            raise RSMError(f"{problem}, so nothing was written. Save it under another name.")
        warn(f"{problem} to {path.name}.", DataWarning)
    options = ReadOptions(worksheet=source.grid.worksheet, decimal=seen.options.decimal)
    return {path: edited_workbook(book, changes)}, options
