"""Reading a request for a nonlinear model."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache, partial

from rsm.core.errors import DataWarning, RSMError, listing, warn
from rsm.core.factors.coding import Factors, as_factors
from rsm.core.factors.kinds import Categorical, Continuous
from rsm.core.models.curve import ModelCurve
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import Note, option
from rsm.fitting.data.runs import Runs
from rsm.fitting.data.source import RUN_ORDER
from rsm.fitting.data.table_factors import FitFactors, given_factors
from rsm.fitting.nonlinear.estimation import is_sound
from rsm.fitting.nonlinear.result import NonlinearFit
from rsm.fitting.nonlinear.solver import Sample, fit_from
from rsm.fitting.nonlinear.starts import guessed, is_start
from rsm.fitting.request import Request
from rsm.fitting.result import Fit

_ALIKE = 0.75  # "tmp" and "temp" are 0.86 alike, "tiem" and "time" 0.75, "k1" and "x1" 0.5


def fit_nonlinear(request: Request) -> Fit | None:
    """Answer a request for a `Nonlinear`, or one for runs that were planned for it."""
    plan = request.source.plan
    model = getattr(plan, "model", None) if request.model is None else request.model
    if not isinstance(model, Nonlinear):
        return None
    for name, usual in (("method", "reml"), ("std_errors", "model"), ("family", None)):
        if getattr(request, name) != usual:
            raise RSMError("A nonlinear model does not take ", option(name), ". Leave it out.")
    headings = request.source.headings
    if not (columns := model.columns([*headings, RUN_ORDER])):
        raise RSMError(
            f"The model {model} names no column, so each name in it would be a parameter. The "
            f"columns are {listing(map(repr, headings))}."
        )
    if isinstance(request.response, str) and request.response in columns:
        raise RSMError(
            f"The model uses the response {request.response!r}. Give only the right side of the "
            "equation, solved for the response."
        )
    factors = _factors(request, model, columns, plan is not None)
    if request.covariates:
        raise RSMError(
            "Write each covariate into the equation, in place of ", option("covariates"), "."
        )
    if plan is None and (quick := _plain_fit(request, model, columns)):
        return quick
    runs = _runs(replace(request, factors=factors))
    curve = ModelCurve.of(model, runs.factors)
    unused = tuple(str(h) for h in headings if h not in columns and h != runs.response)
    named = {*(model.guess or ()), *(model.bounds or ()), *(model.by or ())}
    for note in _misspelled(tuple(n for n in curve.stems.values() if n not in named), unused):
        warn(note, DataWarning)
        runs = replace(runs, notes=(*runs.notes, note))
    if ignored := [
        f.name for f in (plan.measured if plan is not None else ()) if f.name not in columns
    ]:
        note = Note(f"Not in the equation, so not allowed for: {listing(ignored)}.", code="ignored")
        runs = replace(runs, notes=(*runs.notes, note))
    return NonlinearFit.of(runs, curve)


def _runs(request: Request) -> Runs:
    runs, noise = replace(request, covariates=False).runs("linear")
    if noise:
        raise RSMError(
            "A nonlinear model takes its errors as independent, so it cannot have whole plots or ",
            option("noise"),
            ". Give groups of runs as ",
            option("blocks"),
            ", and unequal errors as ",
            option("weights"),
            "; ",
            option("noise", ()),
            " ignores whole plots.",
        )
    return runs


def _plain_fit(request: Request, model: Nonlinear, columns: tuple[str, ...]) -> NonlinearFit | None:
    """A sound fit from a guess to columns of plain numbers, with no options.

    Coding the runs takes longer than such a fit, so it waits until more than the parameters is
    asked for. Whatever needs an error, a warning or a search is left to the usual way.
    """
    options = request.factors, request.blocks, request.weights, request.sigma, request.noise
    response = request.response
    if any(each is not None for each in (*options, request.transform, model.by)):
        return None
    if not (model.guess and isinstance(response, str)):
        return None
    source = request.source
    names = (response, *columns)
    if source.roles or not all(
        name in source.headings and source.plain_range(name) for name in names
    ):
        return None
    curve = ModelCurve.of(model, _numeric(columns))
    if not is_start(curve) or len(source.labels) < len(curve.names):
        return None
    values = {name: source.cells(name, "factor").astype(float, copy=False) for name in names}
    observed = values.pop(response)
    sample, start = Sample(curve, values, observed, None, None), guessed(curve)
    if start is None or not is_sound(sample, best := fit_from(sample, start)):
        return None
    later = replace(request, data=source, factors=columns)  # type: ignore[arg-type]
    return NonlinearFit(partial(_runs, later), sample, best)


@lru_cache(maxsize=32)
def _numeric(columns: tuple[str, ...]) -> Factors:
    """An equation is read by its factors' names and kinds, whatever their ranges."""
    return as_factors([Continuous(name, -1, 1) for name in columns])


def _factors(
    request: Request, model: Nonlinear, columns: tuple[str, ...], planned: bool
) -> FitFactors:
    """Those that were given or planned, then the model's other columns."""
    if request.factors is None and not planned and not model.by:
        return columns
    source = request.source
    given = {each.name: each for each in given_factors(source, request.factors)[0]}
    groups = (model.by or {}).values()
    others = (
        Categorical(name, source.groups(name, "factor")[0]) if name in groups else name
        for name in columns
        if name not in given
    )
    return [*given.values(), *others]


@lru_cache(maxsize=32)
def _misspelled(parameters: tuple[str, ...], unused: tuple[str, ...]) -> tuple[Note, ...]:
    def notes() -> Iterator[Note]:
        folded = {name.casefold(): name for name in unused}
        for name in parameters:
            for near in get_close_matches(name.casefold(), folded, n=1, cutoff=_ALIKE):
                yield Note(
                    f"{name!r} is taken as a parameter, but looks like the column "
                    f"{folded[near]!r}, which the model does not use. Correct it, or if it is a "
                    "parameter, name it in ",
                    option("guess"),
                    ".",
                    code="misspelled",
                    parameter=name,
                    column=folded[near],
                )

    return tuple(notes())
