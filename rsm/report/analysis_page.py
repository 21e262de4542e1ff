"""The report of a study that has been run: its analysis, laid out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import pandas as pd

from rsm.core.arrays import Floats
from rsm.core.display import counted, percent
from rsm.core.errors import RSMError, listing, unknown
from rsm.core.factors.kinds import Categorical
from rsm.core.notes import Note
from rsm.core.regions.region import Region
from rsm.fitting.comparisons.conclusions import worth_comparing
from rsm.fitting.comparisons.means import means
from rsm.fitting.nonlinear.result import NonlinearFit
from rsm.fitting.prediction.surface import SurfaceLike, as_surface
from rsm.fitting.result import Fit
from rsm.fitting.selection.lenth import lenth
from rsm.fitting.selection.result import SelectedFit
from rsm.fitting.summary import shown
from rsm.plot.drawing.slicer import Slicer
from rsm.plot.fits.scatters import ResidualPlots
from rsm.plot.standard import figures, suited_plots
from rsm.report import charts
from rsm.report.parts import Chapter, Page, PagePart, attempt, concluded, printed, table
from rsm.report.profiler import fit_profiler
from rsm.report.scatters import scatters
from rsm.report.spreadsheet import formula
from rsm.study.analysis import Analysis
from rsm.study.conclusions import Conclusion
from rsm.study.data import StudyData
from rsm.study.study import Study

_OF_EFFECTS = "inclusion", "half_normal", "pareto_effects", "interactions"
_PER_RUN = ["observed", "fitted", "residual", "leverage", "studentized_external", "cooks_d"]


def analysis_page(
    analysis: Analysis, columns: Sequence[str] = (), notes: tuple[Conclusion, ...] = ()
) -> Page:
    """The conclusions, then the decisions, then the evidence for each response."""
    fits = analysis.fits
    surfaces = [as_surface(fit) for fit in fits.values()]
    data = list(_data(fits, columns))  # first, since it may refuse
    decisions = {
        "Profiler": lambda: profiler_parts(analysis),
        "Next runs": lambda: next_run_parts(analysis),
        "Confirmation runs": lambda: printed(
            analysis.confirmation.sections() if analysis.confirmation else ()
        ),
        "Around the best settings": lambda: optimum_parts(analysis),
        "Operating window": lambda: window_parts(analysis),
        "Trade-offs": lambda: trade_off_parts(analysis),
    }
    chapters = [concluded(analysis.conclusions + notes)]
    chapters += [Chapter(title, attempt(parts)) for title, parts in decisions.items()]
    for i, (name, fit) in enumerate(fits.items()):
        chapters.append(Chapter(f"Model of {name}", list(evidence_parts(fit, with_variance=not i))))
    chapters += [Chapter("History", list(_history(analysis.study))), Chapter("Data", data)]
    factors = dict.fromkeys(factor.label for each in surfaces for factor in each.factors)
    runs = counted(max(len(each.observed) for each in surfaces), "run")
    return Page(
        f"Analysis of {listing(dict.fromkeys(each.response for each in surfaces), most=5)}",
        f"{runs} on {listing(factors)}",
        [chapter for chapter in chapters if chapter.parts],
    )


def _drawn(plots: Mapping[str, tuple[object, ...]]) -> list[PagePart]:
    return [PagePart("figures", drawn)] if (drawn := [*figures(plots).values()]) else []


def _has_map(slicer: Slicer) -> bool:
    with suppress(RSMError):
        return len(slicer.slices(None, None, single=True)[0].axes) > 1
    return False


def _maps(*makers: Callable[[], charts.MapChart]) -> list[PagePart]:
    """Maps side by side, without any that has no meaning here."""
    made = []
    for make in makers:
        with suppress(RSMError):
            made.append(make())
    return [PagePart("maps", made)] if made else []


def profiler_parts(analysis: Analysis) -> Iterator[PagePart]:
    """The sliders, which start at the best settings."""
    fits, vary = [*analysis.fits.values()], analysis.choices.vary or None
    yield PagePart("profiler", fit_profiler(fits, analysis.optimum, vary))


def next_run_parts(analysis: Analysis) -> Iterator[PagePart]:
    """The runs that are pending, or else those to make next."""
    step, study = analysis.next_step, analysis.study
    if isinstance(study, Study) and step.reason.code == "pending":
        yield from (PagePart("text", step.reason), table(study.pending, "run", data=True))
    # Only a study can take up new runs, so a search for them is not worth its wait without one.
    elif (study is not None or step.reason.code == "confirm") and step.design is not None:
        runs = _settings(step.design.region, step.design.coded)
        yield from (PagePart("text", step.reason), table(runs, data=True))


def _settings(region: Region, coded: Floats) -> pd.DataFrame:
    """Numbered rows of text, with the digits that matter, and within the region's limits."""
    factors, points = region.factors, map(region.rounded, coded)
    rows = [[factors.setting(j, x, unit=False) for j, x in enumerate(row)] for row in points]
    return pd.DataFrame(rows, range(1, len(rows) + 1), [factor.label for factor in factors])


def optimum_parts(analysis: Analysis) -> Iterator[PagePart]:
    """Maps through the best settings."""
    if (optimum := analysis.optimum) is not None:
        if (by_block := optimum.by_block) is not None:
            yield PagePart("remark", "What to expect there in each of the earlier blocks:")
            yield table(by_block)
        if _has_map(Slicer.of_space(optimum.space, optimum.coded)):
            limits = [lambda: charts.limits_map(optimum)] * (analysis.window is None)
            yield from _maps(lambda: charts.optimum_map(optimum), *limits)
        else:
            yield from _drawn({"optimum_contour": (optimum.confidence_region or optimum,)})


def window_parts(analysis: Analysis) -> Iterator[PagePart]:
    """The operating window, if there are specifications."""
    if (window := analysis.window) is not None:
        yield from printed(window.sections())
        if _has_map(Slicer.of_space(window.specifications.space, window.coded)):
            yield from _maps(lambda: charts.limits_map(window))


def trade_off_parts(analysis: Analysis) -> Iterator[PagePart]:
    """The Pareto front, if there are two or three goals."""
    if (front := analysis.pareto_front) is not None:
        yield PagePart("text", "At each of these settings, no goal can gain unless another loses.")
        yield from _drawn({"pareto_front": (front, analysis.optimum)})
        shown, factors = front.table.set_axis(range(1, len(front) + 1)), front.space.factors
        settings = _settings(front.space.region, front.coded).set_axis(factors.names, axis=1)
        shown.isetitem([*range(front.space.shown.sum())], settings.loc[:, front.space.shown])
        yield table(shown, named=True)


def evidence_parts(fit: SurfaceLike, with_variance: bool) -> Iterator[PagePart]:
    """The profiler stands in for the main effects and for maps of the lesser factors."""
    suited = suited_plots(fit)

    def drawn(*names: str) -> list[PagePart]:
        return _drawn({name: (fit,) for name in suited if name in names})

    surface = as_surface(fit)
    if _has_map(Slicer.of_surface(surface)):
        variance = [lambda: charts.variance_map(surface)] * with_variance
        title, maps = "Contours", _maps(lambda: charts.response_map(surface), *variance)
    elif (surface.used & ~surface.factors.are(Categorical) & surface.factors.control).any():
        variance_too = {"variance_contour": (fit,)} if with_variance else {}
        title, maps = "Curves", _drawn({"fitted_curves": (fit,), **variance_too})
    else:
        title, maps = "", []
    ranked: list[PagePart] = []
    if "pareto_effects" in suited and isinstance(fit, Fit) and surface.df:
        suited.remove("pareto_effects")
        with suppress(RSMError):
            ranked = [charts.effect_bars(fit)]
    parts = {"Diagnostics": list(residual_parts(fit))}
    has_terms = as_surface(fit).polynomial is not None
    if isinstance(fit, Fit) and not has_terms:
        effects = attempt(
            lambda: printed(
                [fit.summary.headline, *fit.notes, *fit.summary.sections()], aligned=False
            )
        )
        checks = attempt(lambda: _checks(fit))
        parts = {"Effects": effects, "Diagnostics": checks + parts["Diagnostics"]}
    elif isinstance(fit, Fit):
        parts = {
            "Effects": [*ranked, *drawn(*_OF_EFFECTS), *attempt(lambda: _effects(fit))],
            "Which levels differ": attempt(lambda: _levels(fit)),
            "Analysis of variance": attempt(lambda: _anova(fit)),
            "Lack of fit": [*_lack_of_fit(fit)],
            "Diagnostics": [*attempt(lambda: _checks(fit)), *parts["Diagnostics"], *_each_run(fit)],
        }
    parts[title + " and prediction variance" * with_variance] = maps
    parts["Equation"] = (
        attempt(lambda: _equation(fit)) if has_terms or isinstance(fit, NonlinearFit) else []
    )
    for title, own in parts.items():
        if own:
            yield from (PagePart("heading", title), *own)


def _effects(fit: Fit) -> Iterator[PagePart]:
    if isinstance(fit, SelectedFit):
        yield from printed(list(fit.sections())[1:-1])
        yield PagePart("remark", "The likeliest sets of terms:")
        yield table(fit.models(5).map(percent), "model")
        yield PagePart("remark", "The tests and residuals below are of the terms judged real.")
        return
    summary = fit.summary
    yield from printed([summary.headline, *fit.notes])
    yield PagePart("remark", Note("Coefficients. ", summary.coding))
    yield table(summary.coefficients, "term")
    if not fit.surface.df:
        with suppress(RSMError):
            yield from printed(lenth(fit).sections())
    yield from printed(summary.noise)


def _levels(fit: Fit) -> Iterator[PagePart]:
    for name in worth_comparing(fit):
        found = means(fit, name)
        yield from _drawn({"means": (found,)})
        yield from printed(found.sections())


def _anova(fit: Fit) -> Iterator[PagePart]:
    fit.surface.require_error("The analysis of variance")
    if (anova := fit.summary.anova) is not None:
        yield PagePart("remark", "Each term is tested after all of the others.")
        yield table(anova, "source")
    yield next(printed([fit.summary.statistics]))


def _lack_of_fit(fit: Fit) -> Iterator[PagePart]:
    yield from attempt(lambda: printed(fit.lack_of_fit().sections()))
    with suppress(RSMError):
        yield from printed(fit.curvature_test().sections())


def _checks(fit: Fit) -> Iterator[PagePart]:
    check = fit.check()
    for text in (check.verdict, *check.notes, *(problem.note for problem in check.problems)):
        yield PagePart("text", text)
    if check.findings:
        yield table(shown(check.table), "check")


def residual_parts(fit: SurfaceLike) -> Iterator[PagePart]:
    """The plots of a fit's runs."""
    with suppress(RSMError):
        plots = ResidualPlots(fit)
        yield scatters([plots.agreement(), *plots.checks(), *plots.by_factors()[0]])


def _each_run(fit: Fit) -> Iterator[PagePart]:
    if fit.surface.df:
        yield PagePart("remark", f"Each run, on the scale of {fit.surface.scale_name}:")
        yield from attempt(lambda: [table(_per_run(fit.diagnostics()), "run")])


def _per_run(found: pd.DataFrame) -> pd.DataFrame:
    shown = found.filter(_PER_RUN)
    if "censored" not in found:
        return shown
    sides = found["censored"].map({-1: "below that", 0: "", 1: "above that"})
    shown = shown.assign(residual=shown["residual"].where(sides == ""))
    shown.insert(1, "censored", sides)
    return shown


def _equation(fit: SurfaceLike) -> Iterator[PagePart]:
    text, inputs = formula(fit)
    if isinstance(fit, Fit):
        averaged = ", averaged over blocks" * bool(fit.surface.observations.blocks)
        yield from (
            PagePart("remark", f"In natural units{averaged}:"),
            PagePart("code", fit.equation),
        )
    where = " at A4, where the result appears" * ("\n" in text)
    inputs = inputs or ["no inputs"]
    yield PagePart("remark", f"To paste into a spreadsheet{where}, with {', '.join(inputs)}:")
    yield PagePart("code", text)


def _history(study: StudyData | None) -> Iterator[PagePart]:
    if study is None:
        return
    rounds = [(len(each.runs), listing(each.runs, 6), each.reason) for each in study.history]
    numbers = range(1, len(rounds) + 1)
    yield table(pd.DataFrame(rounds, numbers, ["runs", "which", "why"]), "round")
    if study.left_out:
        yield PagePart("heading", "Runs left out")
        yield table(pd.Series(dict(study.left_out)).to_frame("why"), "run")


def _data(fits: Mapping[str, SurfaceLike], columns: Sequence[str]) -> Iterator[PagePart]:
    """What was fitted, with the runs that were left out. Fits of the same runs share a table."""
    tables: list[pd.DataFrame] = []
    for fit in fits.values():
        own = _fitted_table(fit, columns)
        for i, seen in enumerate(tables):
            shared = own.columns.intersection(seen.columns)
            if seen[shared].equals(own[shared]):
                tables[i] = pd.concat([seen, own.drop(columns=shared)], axis=1)
                break
        else:
            tables.append(own)
    labels = {f.name: f.label for fit in fits.values() for f in as_surface(fit).factors}
    for each in tables:
        yield table(each.rename(columns=labels), "run", data=True)


def _fitted_table(fit: SurfaceLike, columns: Sequence[str]) -> pd.DataFrame:
    if isinstance(fit, Fit):
        return fit.data(columns)
    surface = as_surface(fit)
    runs = surface.observations
    settings = surface.factors.decode(runs.coded).set_axis(runs.labels)
    for name in {*columns} - {*settings}:
        raise unknown("column", name, settings)
    return settings.assign(**{surface.response: runs.values})
