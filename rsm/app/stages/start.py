"""Start: from nothing, from an example, from a run sheet, or from any table."""

from pathlib import Path

from flask import Blueprint, abort, current_app, render_template, request
from flask.typing import ResponseReturnValue

from rsm.app.desk import TABLES
from rsm.app.examples import EXAMPLES
from rsm.app.pages import folder, go, posted
from rsm.core.errors import RSMError, listing
from rsm.sheets.reading import read_sheet
from rsm.sheets.tables.cells import cell_text
from rsm.sheets.writing import SUFFIXES
from rsm.study.files.guessing import guessed_uses, study_of_table
from rsm.study.study import Study

routes = Blueprint("start", __name__)
_SAMPLED = 5


@routes.get("/")
def home() -> ResponseReturnValue:
    """The file that the app was started with, or else the start."""
    first = current_app.config["FIRST"]
    return opening(first) if first else page()


@routes.get("/start")
def page() -> str:
    return render_template("start.html", folder=folder(), examples=EXAMPLES, kinds=TABLES)


@routes.post("/example")
def example() -> ResponseReturnValue:
    title = posted()["example"]
    chosen = EXAMPLES.get(title) or abort(404)
    return go("analyze.page", name=folder().keep(chosen.make(), f"{title} example"))


def uploaded() -> tuple[Path, bytes]:
    """The name and the bytes of the file that was sent."""
    sent = request.files.get("file")
    name = Path((sent and sent.filename) or "")
    if sent is None or name.suffix.lower() not in TABLES:
        raise RSMError(f"Choose a file whose name ends in one of {listing(TABLES)}.")
    return name, sent.read()


@routes.post("/upload")
def upload() -> ResponseReturnValue:
    with posted().at("file"), folder().lock:
        name, content = uploaded()
        path = folder().unused(name.stem, name.suffix.lower())
        path.write_bytes(content)
        try:
            sheet = read_sheet(path)
        except RSMError:
            path.unlink()
            raise
        if sheet.design is not None and path.suffix not in SUFFIXES:
            return go("run.page", name=folder().keep(Study.open(path), path.stem))
    return go("start.opening", file=path.name)


@routes.get("/open/<file>")
def opening(file: str) -> ResponseReturnValue:
    """Lead a run sheet to its present stage, and ask what a plain table's columns are."""
    sheet = read_sheet(path := folder().file(file))
    if sheet.design is None:
        table = sheet.table
        samples = {c: listing(map(cell_text, table[c].dropna().unique()), _SAMPLED) for c in table}
        uses = guessed_uses(table)
        return render_template("columns.html", path=path, uses=uses, samples=samples, table=table)
    stage = "run.page" if len(folder().desk(file).study.pending) else "analyze.page"
    return go(stage, name=file, token=request.args.get("token"))


@routes.post("/open/<file>")
def columns(file: str) -> ResponseReturnValue:
    """Make a workbook of a plain table, which is itself left as it is."""
    table, form = read_sheet(path := folder().file(file)).table, posted()
    uses = {name: form[f"c{j}-use"] for j, name in enumerate(table)}
    study = study_of_table(path, table, uses)
    for j, name in enumerate(table):
        if uses[name] == "response" and (goal := form[f"c{j}-goal"]):
            study = study.change(name, goal=goal)
    return go("analyze.page", name=folder().keep(study, f"{path.stem} study"))
