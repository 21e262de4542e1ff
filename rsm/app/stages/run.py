"""Run: the sheet in run order, whose cells are saved as they are typed."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from rsm.app.forms import as_number, as_setting
from rsm.app.pages import change, desk, folder, go, posted
from rsm.app.stages.start import uploaded
from rsm.core.columns import is_blank, is_missing
from rsm.core.design import Design
from rsm.core.display import counted
from rsm.core.errors import RSMError
from rsm.core.factors.kinds import Categorical
from rsm.core.wording import plain
from rsm.sheets.limits import MAX_CELL_TEXT
from rsm.sheets.storing import plan_of
from rsm.sheets.summary import what_to_do
from rsm.sheets.tables.cells import cell_text, split_limit
from rsm.study.additions import entry_columns, merged, require_possible
from rsm.study.study import Study

routes = Blueprint("run", __name__, url_prefix="/study/<name>")
_PER_PAGE = 100
_TYPED_LETTERS = 10  # a longer number was computed


@routes.get("/run")
def page() -> str:
    study = desk().study
    order = study.sequence
    waiting = study.waiting[order]
    first = request.args.get("from", int(waiting.argmax()), type=int)
    first = min(max(first, 0), len(order) - 1) // _PER_PAGE * _PER_PAGE
    pages = [(i, min(i + _PER_PAGE, len(order))) for i in range(0, len(order), _PER_PAGE)]
    sheet = _sheet(study, order[first : first + _PER_PAGE])
    runs = list(map(str, study.sheet.table.index[order]))
    return render_template("run.html", **sheet, first=first, pages=pages, runs=runs)


@routes.get("/print")
def paper() -> str:
    study = desk().study
    return render_template("paper.html", **_sheet(study, study.sequence), first=0)


@routes.post("/cells")
def cells() -> ResponseReturnValue:
    """Save the good entries among ``{run, column, text, was}``, and give the fault of each other.

    ``was`` is what the page showed, so that no entry from elsewhere is replaced unseen.
    """
    entries, keys = request.get_json(), ("run", "column", "text", "was")
    if not isinstance(entries, list) or not all(
        isinstance(each, dict) and all(isinstance(each.get(key), str) for key in keys)
        for each in entries
    ):
        abort(400)
    answers: list[dict[str, str]] = [{} for _ in entries]

    def step(study: Study) -> Study:
        table, good = study.sheet.table, defaultdict[str, dict[str, Any]](dict)
        rows = {str(run): i for i, run in enumerate(table.index)}
        columns = {
            c: table[c].tolist() for c in (*study.design.factors.names, *entry_columns(study))
        }
        for entry, answer in zip(entries, answers, strict=True):
            run, column = entry["run"], entry["column"]
            try:
                if run not in rows or column not in columns:
                    raise RSMError("This cell is no longer on the sheet.")
                answer["now"] = now = _text(columns[column][rows[run]])
                value = _value(study, column, entry["text"].strip(), columns[column])
                require_possible(study, column, rows[run], value)
                if now not in (entry["was"], _text(value)):
                    raise RSMError(
                        f"This was set to {now or 'a blank'} elsewhere. Press Enter here to "
                        "replace that, or Escape to keep it."
                    )
                if _text(value) != now:
                    good[column][run], answer["now"] = value, _text(value)
            except RSMError as error:
                answer["fault"] = plain(error.note)
        for column, values in good.items():
            study = study.record({column: np.array([*values.values()], dtype=object)}, values)
        return study

    one = len(entries) == 1
    what = (
        f"{entries[0]['column']} of run {entries[0]['run']}" if one else f"{len(entries)} entries"
    )
    with desk().lock:
        desk().change(what, step)
        study, done = desk().study, desk().done
        return {
            "cells": answers,
            "version": desk().version,
            "finished": int(study.finished.sum()),
            "undo": done[-1].what if done else "",
        }


@routes.post("/bring-back")
def bring_back() -> ResponseReturnValue:
    """Take the entries from a copy of the sheet that was filled in elsewhere."""
    with posted().at("file"), tempfile.TemporaryDirectory(prefix=".", dir=folder().path) as place:
        name, content = uploaded()
        path = Path(place, folder().unused(name.stem, name.suffix).name)
        path.write_bytes(content)
        try:
            copy = Study.open(path)
        except RSMError:
            copy = None
        if copy is None or copy.sheet.design is None:  # saved as CSV, it has lost its plan
            copy = Study.open(path, plan=desk().path)
        _, filled, replaced = merged(desk().study, copy)
    change(f"the entries from {name.name}", lambda study: merged(study, copy)[0])
    found = f"From {name.name}: {counted(filled, 'cell')} filled, {replaced} replaced."
    desk().notice = " ".join([found, *map(plain, copy.remarks)])
    return go("run.page")


def _sheet(study: Study, rows: np.ndarray) -> dict[str, Any]:
    design, table = study.design, study.sheet.table.iloc[rows]
    plan = plan_of(study.sheet, {}, (), ())
    labels = plan.labels
    columns = {c: labels.get(c, c) for c in (*design.factors.names, *entry_columns(study))}
    return {
        "instructions": what_to_do(plan),
        "columns": columns,
        "settings": {
            name: _dialable(design, j, table) for j, name in enumerate(design.factors.names)
        },
        "groups": {each.name: np.asarray(each.labels)[rows].tolist() for each in design.groupings},
        "rows": {
            run: dict(zip(columns, map(_text, row), strict=True))
            for run, *row in table[list(columns)].itertuples(name=None)
        },
    }


def _dialable(design: Design, j: int, table: pd.DataFrame) -> list[str]:
    """A factor's settings as they were typed or, where those run on, to the digits that matter."""
    factor = design.factors[j]
    cells = table[factor.name].to_numpy()
    return [
        design.factors.setting(j, factor.encode([cell])[0], unit=False)
        if len(text) > _TYPED_LETTERS and not isinstance(factor, Categorical)
        else text
        for cell, text in zip(cells.tolist(), map(_text, cells.tolist()), strict=True)
    ]


def _text(cell: object) -> str:
    if isinstance(cell, float) and not is_blank(cell):
        return f"{cell:z.12g}"
    return "" if is_blank(cell) else " ".join(cell_text(cell).split())


def _value(study: Study, column: str, text: str, others: list[object]) -> object:
    """What a cell's text stands for."""
    design = study.design
    factor = next((f for f in (*design.factors, *design.measured) if f.name == column), None)
    if factor is not None and (text or column in design.factors.names):
        return as_setting(factor, text)
    is_result = column in study.sheet.responses
    wordy = not is_result and any(isinstance(each, str) for each in others)
    if column == "notes" or (wordy and not isinstance(factor, Categorical)):
        if len(text) > MAX_CELL_TEXT or not text.isprintable():
            raise RSMError("A spreadsheet's cell cannot hold this text. Keep it short and plain.")
        return text
    if is_missing(text):
        return np.nan
    if is_result and (limit := split_limit(text)):
        return f"{limit[0]}{as_number(limit[1]):.12g}"
    return as_number(text)
