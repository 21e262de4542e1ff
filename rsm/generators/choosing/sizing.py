"""The fewest runs that reach a stated power."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial

from rsm.core.arrays import Seed, as_generator
from rsm.core.design import Design
from rsm.core.errors import (
    LimitError,
    NotEstimableError,
    RSMError,
    require_count,
    require_number,
    require_probability,
)
from rsm.core.factors.coding import FactorsLike
from rsm.core.factors.covariates import leaves_covariates
from rsm.core.models.model import ModelLike, as_model
from rsm.core.notes import option
from rsm.core.progress import Progress, part, report
from rsm.generators.augmenting.sequential import replicate
from rsm.generators.optimal import optimal_design
from rsm.optimality import detection
from rsm.optimality.information import inform
from rsm.search.criterion import CriterionName
from rsm.search.potential import model_text

# Shares of the effort: to bracket the size, to try one, and to settle one.
_QUICK, _BRIEF, _LONG = 0.015, 0.1, 0.65
_NEARLY = 0.05  # a brief D-optimal design with this much less power than wanted is not pursued
_SHARE_OF_A_SEARCH = 0.08


@leaves_covariates
def fewest_runs(
    factors: FactorsLike | Design,
    model: ModelLike = "quadratic",
    *,
    effect: float | Mapping[str, float],
    sigma: float = 1.0,
    power: float = 0.8,
    alpha: float = 0.05,
    constraints: str | Iterable[str] = (),
    hard_to_change: str | Iterable[str] = (),
    plot_size: int | None = None,
    variance_ratio: float = 1.0,
    max_runs: int = 1_000,
    effort: float = 1.0,
    rng: Seed = 0,
    progress: Progress = None,
) -> Design:
    """Find the smallest optimal design in which every term's test reaches a stated power.

    At each size it tries the A- and the D-optimal design. The notes of the one returned give its
    power, and the best power at the next smaller size.

    Parameters
    ----------
    factors : int, mapping, sequence of factors, or Design
        Given a design, it finds the fewest replicates of it instead.
    model : str
        A model's name or a formula's right side.
    effect, sigma, alpha
        As in `power`. A mapping of effects asks for the power of those terms only.
    power : float
        The least chance of detecting the effect.
    constraints, hard_to_change, variance_ratio, effort, rng, progress
        As in `optimal_design`.
    plot_size : int, optional
        For a split plot, the runs in each whole plot. The design grows by whole plots.
    max_runs : int
        Give up past this size.

    Examples
    --------
    >>> len(fewest_runs(1, "linear", effect=2, sigma=1))  # a two-sample t test: 6 + 5
    11
    """
    effort = require_number("effort", effort, above=0)
    goal, max_runs = require_probability("power", power), require_count("max_runs", max_runs, 1)
    if isinstance(factors, Design):
        if constraints or hard_to_change or plot_size:
            raise RSMError("A design brings its own constraints and whole plots. Leave those out.")
        terms, unit, fewest = inform(factors, model).model, len(factors), 1
    else:
        if hard_to_change and plot_size is None:
            raise RSMError(
                "Give ",
                option("plot_size"),
                ": how many runs share one setting of ",
                option("hard_to_change"),
                ".",
            )
        terms = as_model(model, factors)
        unit = 1 if plot_size is None else require_count("plot_size", plot_size, least=2)
        fewest = len(terms) // unit + 1
    search = partial(
        optimal_design,
        constraints=constraints,
        hard_to_change=hard_to_change,
        variance_ratio=variance_ratio,
        rng=int(as_generator(rng).integers(2**63)),
    )

    done = 0.0

    def candidate(count: int, criterion: CriterionName, effort: float) -> Design:
        nonlocal done
        # How many searches there will be is not known, so each takes a share of what is left.
        began, done = done, done + (1 - done) * _SHARE_OF_A_SEARCH
        report(progress, began)
        if isinstance(factors, Design):
            return replicate(factors, count - 1, new_block=False) if count > 1 else factors
        plots, told = None if plot_size is None else count, part(progress, began, done)
        sized = partial(search, terms.factors, count * unit, terms, whole_plots=plots)
        return sized(criterion, effort=effort, progress=told)

    designs: dict[int, Design] = {}
    powers: defaultdict[int, float] = defaultdict(float)

    @cache
    def tried(count: int, criterion: CriterionName, share: float) -> float:
        """The weakest term's power in one search's design. Each size keeps its best."""
        try:
            design = candidate(count, criterion, share * effort)
            table = detection.power(design, terms, effect=effect, sigma=sigma, alpha=alpha)
        except NotEstimableError:
            if count >= 4 * fewest + len(terms):  # no number of runs will help
                raise
            return 0.0
        if (least := float(table["power"].min())) >= powers[count]:
            designs[count], powers[count] = design, least
        return least

    def reaches_quickly(count: int) -> bool:
        return tried(count, "A", _QUICK) >= goal or tried(count, "D", _QUICK) >= goal

    def reaches(count: int) -> bool:
        """One design is enough to say yes, but only long searches can say no."""
        if reaches_quickly(count) or any(tried(count, "A", s) >= goal for s in (_BRIEF, _LONG)):
            return True
        if goal - _NEARLY <= tried(count, "D", _BRIEF) < goal:
            tried(count, "D", _LONG)
        return powers[count] >= goal

    most = max_runs // unit
    count = _least(reaches_quickly, fewest, most)
    if most < fewest or not reaches(count):
        reached = f" reach a power of only {powers[most]:.0%}" if most >= fewest else " are too few"
        raise LimitError(
            f"{most * unit} runs{reached}, and ",
            option("max_runs"),
            f" is {max_runs}. Raise it, or look for a "
            "larger effect, widen the ranges or reduce the noise.",
        )
    while count > fewest and reaches(count - 1):
        count -= 1
    tried(count, "A", _LONG)  # the design to run deserves a long search
    note = f"The weakest term has a power of {powers[count]:.1%} at the {100 * alpha:g}% level"
    if count > fewest:
        short = math.floor(1000 * powers[count - 1]) / 1000  # never rounded up to the goal
        note += f", and {short:.1%} with {(count - 1) * unit} runs"
    report(progress, 1.0)
    notes = [*designs[count].notes, f"{note}."]
    return designs[count].replace(model=model_text(terms.factors, model), notes=notes)


def _least(reaches: Callable[[int], bool], low: int, most: int) -> int:
    """The least count that reaches the goal, or else `most`: widen an interval, then halve it."""
    high = low
    while high < most and not reaches(high):
        low, high = high + 1, min(most, math.ceil(1.6 * high))
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle + 1, high)
    return high
