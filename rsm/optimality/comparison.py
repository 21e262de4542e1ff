"""Several designs in one table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from rsm.core.design import Design, DesignLike, as_design
from rsm.core.errors import NotEstimableError, RSMError
from rsm.core.models.model import ModelLike
from rsm.core.progress import Progress, report
from rsm.core.regions.region import RegionLike
from rsm.family.kinds import FamilyLike
from rsm.optimality.aliasing import biases, omitted_terms
from rsm.optimality.detection import term_powers
from rsm.optimality.evaluation import Evaluation, evaluate
from rsm.optimality.priors.detection import Effect, TermTests, require_size
from rsm.optimality.priors.evaluation import PriorEvaluation
from rsm.optimality.priors.prior import PriorLike
from rsm.optimality.priors.reading import AnyModel

if TYPE_CHECKING:
    import pandas as pd

_Scored = TypeVar("_Scored")
Designs = Mapping[str, DesignLike] | Iterable[DesignLike] | DesignLike


def compare(
    designs: Designs,
    model: AnyModel | None = None,
    *,
    region: RegionLike = None,
    omitted: ModelLike | None = None,
    effect: Effect = None,
    sigma: float = 1.0,
    alpha: float = 0.05,
    family: FamilyLike = None,
    prior: PriorLike = None,
    progress: Progress = None,
) -> pd.DataFrame:
    """Score designs for the same factors side by side, over one region.

    Parameters
    ----------
    designs : sequence of Design, or mapping from name to Design
    model : str, optional
        A model's name or a formula's right side; by default the first that one was planned for.
    region : {"cube", "sphere"} or Sphere, optional
        By default the first design's. ``"sphere"`` passes through the farthest run of all.
    omitted : str, optional
        As in `alias_matrix`.
    effect, sigma, alpha, family, prior
        As in `power`.
    progress : callable, optional
        Told the share of the designs that is scored. It returns False to stop.

    Returns
    -------
    DataFrame
        A row per design:

        - ``runs``, and how many lie ``outside`` the region;
        - ``A_eff``, ``D_eff``, ``E_eff``, ``G_eff``: efficiencies per run, in percent;
        - ``G`` and ``I``: the largest and the mean prediction variance, in units of sigma^2;
        - ``power``: that of the weakest term, and 0 where the design leaves no way to test;
        - ``correlation``: the largest between two terms' estimates;
        - ``alias``: the largest entry of `alias_matrix` outside the intercept's row;
        - ``lack_of_fit_df`` and ``pure_error_df``.

        With a family or a nonlinear model, ``D_eff`` is in percent of the best of these designs
        and the only efficiency, and there is no ``alias`` or df. ``power`` is blank where no
        change to look for, or no number of parts, is given.

    Examples
    --------
    >>> designs = {"ends": [[-1], [-1], [1], [1]], "even": [[-1], [-0.5], [0.5], [1]]}
    >>> compare(designs, "linear")["G"].round(2).to_dict()
    {'ends': 0.5, 'even': 0.65}
    """
    import pandas as pd

    test: dict[str, Any] = {"effect": effect, "sigma": sigma, "alpha": alpha}
    score = partial(evaluate, family=family, prior=prior)
    evaluations, rows = _score_all(designs, model, region, score), []
    for each in evaluations.values():
        plain = isinstance(each, Evaluation)
        rows.append(
            _row(each, omitted, test)
            if isinstance(each, Evaluation)
            else _prior_row(each, prior, test)
        )
        report(progress, len(rows) / len(evaluations))
    table = pd.DataFrame(rows, list(evaluations))
    if not plain:
        table["D_eff"] = 100 * np.exp(table["D_eff"] - table["D_eff"].max())
    return table


def evaluate_all(
    designs: Designs, model: ModelLike | None, region: RegionLike
) -> dict[str, Evaluation]:
    """Evaluate one design or several over one region, each under a name of its own."""
    return _score_all(designs, model, region, evaluate)


def _score_all(
    designs: Designs, model: AnyModel | None, region: RegionLike, score: Callable[..., _Scored]
) -> dict[str, _Scored]:
    named = _by_name(designs)
    first = next(iter(named.values()))
    for name, design in named.items():
        if _coding(design) != _coding(first):
            raise RSMError(f"{name!r} has other factors or ranges than the first design.")
    if model is None:
        model = next((design.model for design in named.values() if design.model), None)
    runs = np.vstack([design.coded for design in named.values()])
    common = Design(runs, first.factors, region=first.region, exact=True).region_for(region)
    evaluations = {}
    for name, design in named.items():
        try:
            evaluations[name] = score(design.replace(factors=first.factors, region=common), model)
        except RSMError as error:
            raise type(error)(f"{name}: ", error.note) from None
    return evaluations


def _by_name(designs: Designs) -> dict[str, Design]:
    if isinstance(designs, np.ndarray) or not isinstance(designs, Iterable):
        designs = [designs]
    given: list[Any] = list(designs.values() if isinstance(designs, Mapping) else designs)
    if not given:
        raise RSMError("There are no designs to compare.")
    # A bare coded matrix is for the same factors as the designs beside it.
    factors = next((each.factors for each in given if isinstance(each, Design)), None)
    listed = [
        Design(each, factors) if isinstance(each, np.ndarray | list) else as_design(each)
        for each in given
    ]
    if isinstance(designs, Mapping):
        return dict(zip(map(str, designs), listed, strict=True))
    counts = Counter(design.name for design in listed)
    return {
        design.name if counts[design.name] == 1 else f"{design.name} ({i})": design
        for i, design in enumerate(listed, 1)
    }


def _coding(design: Design) -> list[object]:
    return [(f.name, getattr(f, "line", None), getattr(f, "levels", None)) for f in design.factors]


def _row(scores: Evaluation, omitted: ModelLike | None, test: dict[str, Any]) -> dict[str, float]:
    scores = replace(scores, proving=False)
    runs, outside, *rest = quick_scores(scores, omitted, **test).items()
    efficiencies = [(f"{name}_eff", percent) for name, percent in scores.efficiency.items()]
    return dict([runs, outside, *efficiencies, ("G", scores.criteria["G"]), *rest])


def quick_scores(
    scores: Evaluation, omitted: ModelLike | None, effect: Effect, sigma: float, alpha: float = 0.05
) -> dict[str, Any]:
    """The columns of `compare` but for G and the efficiencies, which take far longer."""
    weakest, df = 0.0, scores.degrees_of_freedom
    with suppress(NotEstimableError):
        weakest = term_powers(scores.information, effect, sigma, alpha)[0]["power"].min()
    bias = biases(scores.information, omitted_terms(scores.model, omitted))
    return {
        "runs": len(scores.design),
        "outside": scores.runs_outside,
        "I": scores.criteria["I"],
        "power": weakest,
        "correlation": round(scores.largest_correlation, 12),
        "alias": np.abs(bias[scores.model.exponents.any(axis=1)]).max(initial=0),
        "lack_of_fit_df": df["lack_of_fit"],
        "pure_error_df": df["pure_error"],
    }


def _prior_row(scores: PriorEvaluation, prior: PriorLike, test: dict[str, Any]) -> dict[str, float]:
    """Here ``D_eff`` is still the log of the information per run and coefficient."""
    runs, names, weakest = len(scores.design), scores.unit.names, np.nan
    try:
        require_size(scores)
        table = TermTests.of(scores, prior, **test).table()
        weakest = table["power"][table["effect"] != 0].min()
    except NotEstimableError:
        weakest = 0.0
    except RSMError as error:
        if error.note.code != "no_power":
            raise
    correlation = np.abs(scores.correlation.to_numpy() - np.eye(len(names)))
    effects = np.not_equal(names, "Intercept")
    return {
        "runs": runs,
        "outside": scores.runs_outside,
        "D_eff": -scores.log_det / len(names) - np.log(runs),
        "G": scores.criteria["G"],
        "I": scores.criteria["I"],
        "power": weakest,
        "correlation": round(correlation[np.ix_(effects, effects)].max(initial=0), 12),
    }
