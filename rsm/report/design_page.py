"""The report of a design that is yet to be run."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import pandas as pd

from rsm.core.design import Design
from rsm.core.errors import listing
from rsm.optimality.evaluation import Evaluation
from rsm.optimality.priors.evaluation import PriorEvaluation
from rsm.plot.standard import design_figures, figures
from rsm.report.parts import Chapter, Page, PagePart, attempt, concluded, printed, table
from rsm.report.profiler import design_profiler
from rsm.study.conclusions import Conclusion
from rsm.study.plans.design_review import alias_structure, chances_of_detecting, review

_EFFECTS = (1, 2, 3)


def design_page(evaluation: Evaluation, notes: tuple[Conclusion, ...] = ()) -> Page:
    """Lay out the review of a design, and the evidence for it."""
    evidence = {
        "Profiler": lambda: [PagePart("profiler", design_profiler(evaluation))],
        "Scores": lambda: printed(evaluation.sections()),
        "Power": lambda: _power(evaluation),
        "Aliasing": lambda: _aliasing(evaluation),
        "Plots": lambda: [PagePart("figures", [*design_figures(evaluation).values()])],
    }
    return _page(evaluation.design, review(evaluation) + notes, evidence)


def prior_page(evaluation: PriorEvaluation, notes: tuple[Conclusion, ...] = ()) -> Page:
    """The same for a design whose worth depends on a guess at the coefficients."""
    design, errors = evaluation.design, evaluation.std_errors
    scale = "times that of a run" if evaluation.model is None else "on the link's scale"
    typical, worst = (f"{evaluation.criteria[name] ** 0.5:.3g}" for name in "IG")
    predicts = (
        f"Over {evaluation.region}, the standard error of a prediction is typically {typical} "
        f"{scale}, and at worst {worst}."
    )
    estimates = f"The runs can estimate {listing(errors.index)}."
    found = (
        Conclusion("What it assumes", tuple(evaluation.unit.notes)),
        Conclusion("What it can estimate", (estimates,)),
        Conclusion("How well it predicts", (predicts,)),
    )
    plots = {"design_points": (design,), "variance_contour": (evaluation,)}
    evidence = {
        "Scores": lambda: printed(evaluation.sections()),
        "Plots": lambda: [PagePart("figures", [*figures(plots).values()])],
    }
    return _page(design, found + notes, evidence)


def _power(evaluation: Evaluation) -> Iterator[PagePart]:
    yield PagePart(
        "remark",
        "The chance, in percent, of detecting a term that moves the response over the factors' "
        "ranges by so many standard deviations of a run (sigma).",
    )
    chances = {f"{size} sigma": 100 * chances_of_detecting(evaluation, size) for size in _EFFECTS}
    yield table(pd.DataFrame(chances).round(), "term")


def _aliasing(evaluation: Evaluation) -> Iterator[PagePart]:
    if found := alias_structure(evaluation):
        yield from printed(found.sections())
    yield PagePart(
        "remark", "How many times each variance is inflated by the other terms and blocks:"
    )
    yield table(evaluation.vif.to_frame("VIF"), "term")


def _page(
    design: Design,
    conclusions: Iterable[Conclusion],
    evidence: Mapping[str, Callable[[], Iterable[PagePart]]],
) -> Page:
    chapters = [Chapter(title, attempt(parts)) for title, parts in evidence.items()]
    *remarks, runs = design.sections()
    listed = [*(PagePart("text", remark) for remark in remarks), table(runs, "run", data=True)]
    factors = listing(factor.label for factor in design.factors)
    return Page(
        design.headline, factors, [concluded(conclusions), *chapters, Chapter("Runs", listed)]
    )
