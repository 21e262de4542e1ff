"""The fit of each response: as the study asks for it, and otherwise as the runs allow."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import rsm
from rsm.core.arrays import Seed
from rsm.core.errors import NotEstimableError, warn
from rsm.core.factors.kinds import Categorical
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import Note, listening, option
from rsm.core.progress import Progress
from rsm.core.sheet import Sheet
from rsm.core.tokens import quote
from rsm.fitting.result import Fit
from rsm.study.columns import is_pass_or_fail
from rsm.study.data import StudyData
from rsm.study.response import Response
from rsm.study.surface_choice import is_exact, is_open, supported

# With fewer runs, a saturated model's effects are too few to tell the idle ones by.
_LEAST_TO_SELECT = 8
_LEAST_WITHIN_BLOCKS = 2  # degrees of freedom: for one effect, and for the error to judge it by


def fit_response(
    study: StudyData,
    sheet: Sheet,
    response: Response,
    rng: Seed,
    progress: Progress,
    flexible: bool = False,
) -> Fit:
    """The surface that the runs support. If `flexible`, a Gaussian process wherever one can be."""
    heard: list[Note] = []
    shared = _shared(study, sheet, response)
    if is_pass_or_fail(sheet.table, response):
        response = replace(response, family="binomial")
        text = (
            f"{response.name} is 0 or 1 in every run, so it is fitted as binomial, and its "
            "predictions are the chance of a 1."
        )
        warn(Note(text, code="binomial", response=response.name))
    response = replace(response, family=response.fitted_family)
    models: list[Any] = [response.model] if response.model else list(_suitable_models(study))
    with listening(heard.append):
        whole = None if response.select else _first_whole(sheet, response, models, shared, rng)
    if is_open(study, response) and not isinstance(models[0], Nonlinear):
        options = shared | _stated(response, "transform", "weights")
        process = partial(rsm.fit, sheet, response.name, rsm.GaussianProcess(), **options)
        later = sum(sheet.table.index.isin(each.runs).any() for each in study.history) > 1
        planned = study.design.model is not None
        if found := supported(whole, process, planned=planned, later=later, flexible=flexible):
            return found
    for note in heard:
        warn(note)
    if whole is None:
        return _weighed(sheet, response, models[0], shared, rng, progress)
    if response.reduce is not None:
        return rsm.reduce_model(whole, response.reduce, keep=response.keep)
    if response.keep:
        unused = " has no effect, as no term is dropped. See "
        warn(Note(option("keep"), unused, option("select"), ".", code="unused"))
    return whole


def _shared(study: StudyData, sheet: Sheet, response: Response) -> dict[str, Any]:
    """The columns of any fit. Blocks go where their shifts would leave no room for a factor."""
    own, labels = study.choices, study.design.blocks
    blocks, made = own.blocks, sheet.table[response.name].dropna().index
    if isinstance(response.sigma, float | int):
        results = pd.to_numeric(sheet.table[response.name], errors="coerce").dropna()
        if is_exact(results.to_numpy(float), response.sigma**2):
            blocks = blocks or False  # a simulator is the same on every day
    if blocks is not False and labels is not None:
        count = len(np.unique(labels[study.sheet.table.index.isin(made)]))
        if count > max(1, len(made) - _LEAST_WITHIN_BLOCKS):
            text = (
                f"The {len(made)} runs of {response.name} are in {count} blocks, too many to tell "
                "from the factors, so it is fitted without blocks."
            )
            warn(Note(text, code="blocks_ignored", response=response.name))
            blocks = False
    return {"factors": study.columns or None, "blocks": blocks, "covariates": own.covariates}


def _weighed(
    sheet: Sheet,
    response: Response,
    model: Any,
    shared: dict[str, Any],
    rng: Seed,
    progress: Progress,
) -> Fit:
    if response.select is None:
        text = (
            f"The runs are too few to fit and test every term of {response.name} at once, so the "
            "plausible models are weighed."
        )
        warn(Note(text, code="selected", response=response.name))
    return rsm.select_model(
        sheet,
        response.name,
        model,
        method=response.select or "average",
        keep=response.keep,
        rng=rng,
        progress=progress,
        **_stated(response, "transform", "weights", "family"),
        **shared,
    )


def _first_whole(
    sheet: Sheet, response: Response, models: list[Any], shared: dict[str, Any], rng: Seed
) -> Fit | None:
    chosen = response.model is not None
    few = sheet.table[response.name].count() < _LEAST_TO_SELECT
    if not chosen and isinstance(models[0], str) and (few or not response.can_select):
        models = [*models, "interaction", "linear"]
    for i, model in enumerate(models, start=1):
        heard: list[Note] = []
        try:
            with listening(heard.append):
                fit = _whole(sheet, response, model, shared, rng)
        except NotEstimableError as error:
            if i == len(models) and not response.can_select:
                raise NotEstimableError(error.note, " See ", option("model"), ".") from None
            continue
        saturated = not fit.surface.df and len(fit.observed) >= _LEAST_TO_SELECT
        if chosen or not isinstance(model, str) or not (saturated and response.can_select):
            for note in heard:
                warn(note)
            return fit
    return None


def _whole(sheet: Sheet, response: Response, model: Any, shared: dict[str, Any], rng: Seed) -> Fit:
    options = shared | _stated(response, "transform", "std_errors")
    if response.huber:
        return rsm.fit_huber(sheet, response.name, model, **options)
    if response.quantile is not None:
        quantile = response.quantile
        return rsm.fit_quantile(sheet, response.name, model, quantile=quantile, rng=rng, **options)
    options |= _stated(response, "weights", "sigma", "noise", "method", "family")
    return rsm.fit(sheet, response.name, model, **options)


def _stated(response: Response, *names: str) -> dict[str, Any]:
    return {name: value for name, value in response.stated.items() if name in names}


def _suitable_models(study: StudyData) -> Iterator[str | Nonlinear]:
    """The planned model, else a quadratic as far as the settings can show one.

    Center runs show curvature, but not whose. That is left to the curvature test wherever the
    interactions can be fitted whole.
    """
    design = study.design
    # An equation that one response states says nothing of another.
    equations = [each.model for each in study.responses if isinstance(each.model, Nonlinear)]
    if design.model is not None and not (equations and isinstance(design.model, Nonlinear)):
        yield design.model
        return
    factors = design.factors
    coded = factors.undial(design.coded).round(6)
    numeric = np.flatnonzero(~factors.are(Categorical) & ~factors.mixture).tolist()
    straight = [j for j in numeric if len(np.unique(coded[:, j])) < 3]
    if straight and straight == numeric and not factors.mixture.any():
        yield "interaction"
        return
    yield "quadratic" + "".join(f" - {quote(factors.names[j])}^2" for j in straight)
    bent = np.abs(coded[:, [j for j in numeric if j not in straight]]) > 0.5
    if bent.size and (bent.all(axis=1) == bent.any(axis=1)).all():
        yield "interaction"
