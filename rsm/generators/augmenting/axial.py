"""Axial runs after a two-level design, in all of its factors or in some."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from rsm.core.arrays import Bools, Floats, sum_to_zero
from rsm.core.design import Design, as_design, warn_if_negative
from rsm.core.errors import DesignWarning, NotEstimableError, RSMError, listing, require_count, warn
from rsm.core.estimability import aliased_columns
from rsm.core.factors.coding import Factors
from rsm.core.limits import require_buildable
from rsm.core.models.model import as_model
from rsm.core.notes import Note, call, option
from rsm.generators.augmenting.appending import (
    SLACK,
    DesignLike,
    current_stage,
    extend,
    groups_of,
    require_allowed,
)
from rsm.generators.classical.axial import Alpha, axial_distance
from rsm.generators.patterns import (
    center_runs,
    crossed,
    dialed,
    process_factors,
    quadratic_for,
    surface_factors,
)
from rsm.optimality.information import inform
from rsm.search.constructions.second_order import axial_runs
from rsm.search.covariates import to_be_measured
from rsm.search.potential import model_text, with_terms


def add_axial(
    design: DesignLike,
    alpha: Alpha = "rotatable",
    *,
    on: str | Sequence[str] | None = None,
    hold: Mapping[str, float | str] | None = None,
    center: int = 2,
    new_block: bool = True,
) -> Design:
    """Add axial and center runs, which turn a two-level design into a central composite.

    Parameters
    ----------
    design : Design or array_like
    alpha : float or str
        As in `central_composite`, counting the runs that are corners and centers in the factors
        that get axial runs.
    on : str or sequence of str, optional
        The factors to fit a quadratic in; by default all that are not in `hold`. The new runs are
        repeated at each level of a categorical one.
    hold : mapping, optional
        Natural settings for the other factors. By default each is at its center, or if it has
        none, at its first level.
    center : int
        Center runs to add with them.
    new_block : bool
        Put the new runs in a block of their own, since they are run later.

    Returns
    -------
    Design
        Its model is the quadratic in those factors, and the earlier model's terms (by default the
        main effects) that the runs can tell apart from it.

    Examples
    --------
    >>> import rsm
    >>> add_axial(rsm.full_factorial(3, center=4), "orthogonal_blocks").coded.max().round(3).item()
    1.633
    >>> add_axial(rsm.full_factorial(3), on=["x1", "x3"]).model
    'x1 + x3 + x1:x3 + x1^2 + x3^2 + x2'
    """
    design = to_be_measured(as_design(design))
    factors = process_factors(design.factors, "set of axial runs")
    moving, point = _moving_and_held(factors, on, hold or {})
    chosen, curved = surface_factors(list(compress(factors, moving)), "set of axial runs", least=1)
    k, center = int(curved.sum()), require_count("center", center)
    require_buildable(2 * k + center, k)
    pattern, left_out = current_stage(design)
    copies = len(crossed(np.zeros((1, k)), chosen, curved)[0])
    distance = _distance(alpha, factors.undial(pattern.coded)[:, moving][:, curved], copies, center)
    star = np.vstack([axial_runs(k, distance), np.zeros((center, k))])
    star, notes = dialed(crossed(star, chosen, curved)[0], chosen)
    runs = np.tile(point, (len(star), 1))
    runs[:, moving] = star
    require_allowed(design, runs, "axial")
    warn_if_negative(chosen, [-distance] * len(chosen), Note(option("alpha", "face")))
    if not moving.all():
        notes.append(f"Held in the new runs: {factors.describe_point(point, ~moving)}.")
    what = f"axial runs at alpha = {distance:.5g}{', and center runs' if center else ''}"
    return _with_quadratic(extend(design, runs, what, new_block, notes=notes + left_out), chosen)


def _moving_and_held(
    factors: Factors, on: str | Sequence[str] | None, hold: Mapping[str, float | str]
) -> tuple[Bools, Floats]:
    """Which factors the new runs vary, and a coded point with the settings of the rest."""
    if not hasattr(hold, "items"):
        raise RSMError("Give ", option("hold"), f" a setting for each name, not {hold!r}.")
    held = {factors.position(name): setting for name, setting in hold.items()}
    moving = ~np.isin(range(len(factors)), list(held))
    if on is not None:
        names = np.atleast_1d(np.array(on, object)).tolist()
        named = np.isin(range(len(factors)), [factors.position(name) for name in names])
        if (both := named & ~moving).any():
            name = factors.names[both.argmax()]
            raise RSMError(f"{name!r} cannot both be held and get axial runs. Choose one.")
        moving = named
    if not moving.any():
        raise RSMError("Name at least one factor to add axial runs in, with ", option("on"), ".")
    point = center_runs(factors, 1)
    for j, setting in held.items():
        point[0, j] = factors[j].encode([setting])[0]
    return moving, factors.dial(point)[0]


def _distance(alpha: Alpha, runs: Floats, copies: int, center: int) -> float:
    """Read `alpha` for runs that are projected on the factors that get axial runs."""
    if not isinstance(alpha, str) or alpha in ("face", "spherical"):
        return axial_distance(alpha, runs.shape[1], 1, 0, 0)
    corners = np.count_nonzero((np.abs(runs) > 1 - SLACK).all(axis=1))
    middles = np.count_nonzero((np.abs(runs) < SLACK).all(axis=1))
    if not corners or corners + middles < len(runs):
        raise RSMError(
            option("alpha", alpha),
            " is defined for a design of only corner and center runs. Give a number, ",
            Note(option("alpha", "face"), " or ", option("alpha", "spherical"), "."),
        )
    return axial_distance(alpha, runs.shape[1], corners / copies, middles / copies, center)


def _with_quadratic(design: Design, chosen: Factors) -> Design:
    """Record the model that the runs are now for, and warn if they cannot fit its quadratic."""
    factors, everywhere = design.factors, len(chosen) == len(design.factors)
    text = quadratic_for(chosen) if everywhere else as_model(quadratic_for(chosen), chosen).formula
    try:
        quadratic = inform(design, text).model
    except NotEstimableError as error:
        where = "" if everywhere else f" in {listing(chosen.names)}"
        remedy = call("optimal_design", augment=..., model=text)
        message = f"A quadratic{where} cannot be fitted, even with the axial runs. "
        note = Note(message, error.note, " ", remedy, " finds those runs.", code="not_estimable")
        warn(note, DesignWarning)
        return design.replace(model=model_text(factors, text, design.formula or "linear"))
    model, blocks = with_terms(quadratic, design.formula or "linear"), groups_of(design.blocks)
    shifts = np.empty((len(design), 0)) if blocks is None else sum_to_zero(blocks.max() + 1)[blocks]
    aliased = aliased_columns(np.hstack([shifts, model.matrix(design.coded)]))
    terms = model.terms.items() if aliased else ()
    lost = [t for t, at in terms if any(i + shifts.shape[1] in aliased for i in at)]
    notes = [f"The runs cannot tell {listing(lost)} from the model's terms."] * bool(lost)
    kept = model.without(*lost) if lost else model
    text = text if len(kept) == len(quadratic) else kept.formula
    return design.replace(model=text, notes=[*design.notes, *notes])
