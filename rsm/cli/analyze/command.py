"""``rsm analyze``: a study's conclusions, and then their evidence."""
# ruff: noqa: B008

import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from cyclopts import Parameter

import rsm
from rsm.cli.analyze.changes import Remembering, changed
from rsm.cli.analyze.extras import Extras
from rsm.cli.analyze.fitting import Fitting
from rsm.cli.goals import Goals
from rsm.cli.options import File, Seed, StudyFile, panel, repeated
from rsm.cli.printing import Part, by_name, print_json, print_parts, progress, say
from rsm.cli.saving import Saving, file_stems, require_other_file
from rsm.cli.wording import worded
from rsm.core.errors import RSMError, warn
from rsm.core.notes import as_note


@panel("Output", 9)
@dataclass(frozen=True)
class Outputs(Saving):
    output: Annotated[File, Parameter(alias="-o")] = None
    """For --save: another name for the run sheet. A plain table needs one."""

    workbook: File = None
    """Write the best settings, coefficients, means, ANOVA and residuals as .xlsx."""

    report_column: Annotated[tuple[str, ...], repeated("COLUMN")] = ()
    """A column to show in the report, besides those that were fitted."""


def analyze(
    file: Annotated[str, Parameter(metavar="FILE")],
    *,
    seed: Seed = None,
    source: StudyFile = StudyFile(),
    fitting: Fitting = Fitting(),
    goals: Goals = Goals(),
    extras: Extras = Extras(),
    changes: Remembering = Remembering(),
    out: Outputs = Outputs(),
) -> None:
    """Fit the results, and find the best settings and the next step.

    A run sheet remembers its goals, and any options given with --save. For example:

      rsm analyze runs.xlsx
      rsm analyze runs.xlsx --maximize yield --save --report report.html
      rsm analyze data.csv --response yield --factor time=80:90 \\
          --factor temp=170:180 --block block --check --plots figures

    Parameters
    ----------
    file
        A run sheet, or any table of runs; - is standard input.
    seed
        For a bootstrap, and for the search for the best settings.
    """
    inputs = file, source.plan, extras.predict, out.config
    out.prepare(*inputs)
    require_other_file(out.workbook, *inputs, out.output)
    if out.output and not changes.save:
        raise RSMError(
            "-o names the run sheet for --save. For results, use --report or --workbook."
        )
    wanted = fitting.responses(source.response, goals.aims())
    columns = [*changes.block, *changes.covariate, *fitting.columns(), *out.report_column]
    opened = source.study(file, wanted, columns)
    if changes.save and not out.output and opened.sheet.design is None:
        raise RSMError(f"{file} is a plain table. Name its run sheet: --save -o runs.xlsx.")
    study = changed(fitting.applied(changes.applied(opened)), goals.changes())
    if changes.save and not study.finished.any():  # goals can be set before any run is made
        _save(study, out.output or file, out)
        return
    only = [each.name for each in wanted] if source.response else None
    analysis = study.analyze(seed, responses=only, progress=progress())
    for note in (*analysis.remarks, *(each for each in analysis.advice if each.code == "outlier")):
        warn(note)
    parts = {name: list(extras.of_fit(analysis, name)) for name in analysis.fits}
    shared = list(extras.of_study(analysis))
    _write(analysis, out)
    if changes.save:
        _save(study, out.output or file, out)
    if out.json:
        from rsm.cli.records import analysis_record

        record = analysis_record(analysis)
        for name, each in parts.items():
            record["responses"][name] |= by_name(each)
        print_json(record | by_name(shared))
        return
    evidence = [
        part for name, fit in analysis.fits.items() for part in (Part("", fit), *parts[name])
    ]
    unsaved = not changes.save and (opened.sheet.design is None or study.differs_from(opened))
    way = "Keep this study with --save, and then add" if unsaved else "Add"
    sheet = shlex.quote(out.output or ("FILE" if opened.sheet.design is None else file))
    step = f"{way} the runs with: rsm augment next {sheet} --save"
    print_parts([*_conclusions(analysis, sheet, step), *evidence, *shared])


def _conclusions(analysis: "rsm.Analysis", sheet: str, adding_runs: str) -> Iterator[Part]:
    def typed(text: str, subject: str | None = None) -> str:
        name = subject or as_note(text).values.get("response")
        return worded(
            text, name if len(analysis.fits) > 1 and name in analysis.fits else None, sheet
        )

    for each in analysis.conclusions:
        if each.question == "Notes" and sys.stdout.isatty() and sys.stderr.isatty():
            continue  # they are on the screen already, as warnings
        lines = [typed(x) if isinstance(x, str) else (x[0], typed(x[1], x[0])) for x in each.lines]
        if analysis.next_step.adds_runs and analysis.next_step.reason in each.lines:
            lines.append(adding_runs)
        yield from (Part("", part) for part in replace(each, lines=tuple(lines)).sections())
    if analysis.optimum and (blocks := analysis.optimum.by_block) is not None:
        yield Part("", blocks, "At the best settings, in each block so far:")


def _save(study: "rsm.Study", path: str, out: Outputs) -> None:
    study.save(path, overwrite=out.overwrite)
    say(f"Wrote {path}, which remembers the study and its options.")


def _write(analysis: "rsm.Analysis", out: Outputs) -> None:
    if out.workbook is not None:
        analysis.write_workbook(out.workbook, overwrite=out.overwrite)
        say(f"Wrote {out.workbook}.")
    out.write_report(analysis, columns=out.report_column)
    if out.plots is not None:
        out.save_plots(_figures(analysis))


def _figures(analysis: "rsm.Analysis") -> Iterator[tuple[str, Any]]:
    best = analysis.optimum and (analysis.optimum.confidence_region or analysis.optimum)
    for stem, fit in zip(file_stems(analysis.fits), analysis.fits.values(), strict=True):
        for name, figure in rsm.plot.fit_figures(fit, best).items():
            yield f"{stem}-{name}", figure
