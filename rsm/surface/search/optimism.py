"""How much the fitted means flatter the settings that were picked because they looked best."""

import numpy as np

from rsm.core.arrays import Floats, Ints, row_lengths
from rsm.surface.limits.specifications import Specifications
from rsm.surface.search.desirability import TIE_BREAK, Objective

_PAIRS, _RIVALS = 60, 1000  # fewer rivals miss the best of a level surface in 5 factors
_FAVORITES, _AT_ONCE = 10, 4_000  # these set only the pace
_BACK = 1.6  # between 1, a straight line, and 2.25, which is exact on a level surface
_SLIGHT = 0.2  # so many standard errors cost a 95% interval half of a point


def optimism(
    objective: Objective, specifications: Specifications | None, level: float | None
) -> Floats:
    """The expected error of each response's fitted mean at the winner, in standard errors.

    The choice is made again on surfaces with errors added to them. Those are noisier than the
    fit, so the result is extrapolated back from one and two added doses of error to none, as in
    the SIMEX of Cook and Stefanski (1994).
    """
    space, rng = objective.space, np.random.default_rng(0)
    points = space.factors.dial(objective.pool[:: max(1, len(objective.pool) // _RIVALS)])
    errors = np.zeros((len(space.responses), _PAIRS, len(points)))
    sizes = np.ones((len(space.responses), len(points)))
    for surface, columns in space.fitted.items():
        if surface.posterior or not surface.df:
            continue
        loadings = surface.loadings(space.own(columns[0], points))
        if np.isfinite(loadings).all():
            errors[columns] = rng.standard_normal((_PAIRS, loadings.shape[1])) @ loadings.T
            sizes[columns] = row_lengths(loadings) + 1e-300
    if not (reach := np.maximum(errors.max(axis=1), -errors.min(axis=1))[:, None]).any():
        return np.zeros(len(errors))
    smooth = space.smooth(points).T
    margins, slopes = smooth[:0], smooth[:0, 0]
    limited: Ints = np.empty(0, np.intp)
    if specifications is not None and level is not None:
        margins = specifications.margins(points, 1 - level).T
        limited, slopes = specifications.columns, specifications.slopes

    def curves(shifts: Floats, rivals: Ints) -> Floats:
        """The objective's curves for (responses, draws, rivals) errors: a row for each."""
        moved = (smooth[:, None, rivals] + shifts).reshape(len(shifts), -1)
        kept = margins[:, None, rivals] + slopes[:, None, None] * shifts[limited]
        return np.vstack([objective.curves_of(moved.T).T, kept.reshape(-1, moved.shape[1])]).T

    def contest(scale: float, rivals: Ints) -> tuple[Floats, Floats]:
        """For each draw and its opposite, the winner's rank and its errors in standard errors."""
        ranks, lucks, parts = [], [], 1 + _PAIRS * len(rivals) // _AT_ONCE
        for some in np.array_split(errors.take(rivals, axis=2), parts, axis=1):
            some = np.concatenate([some, -some], axis=1)
            found = objective.ranks(curves(scale * some, rivals)).reshape(some.shape[1:])
            rows, winners = np.arange(len(found)), found.argmax(axis=1)
            ranks.append(found[rows, winners])
            lucks.append(some[:, rows, winners] / sizes[:, rivals[winners]])
        return np.concatenate(ranks), np.hstack(lucks)

    def at_winners(scale: float) -> Floats:
        # Most points cannot win even with their luckiest errors, and need not be scored for each.
        every = np.arange(len(points))
        luckiest = np.maximum(curves(scale * reach, every), curves(-scale * reach, every))
        hopes = objective.ranks(luckiest)
        to_beat = contest(scale, hopes.argsort()[-_FAVORITES:])[0].min()
        rivals = every[~(hopes < to_beat - 2 * TIE_BREAK)]
        return contest(scale, rivals)[1].mean(axis=1) / scale

    once, twice = at_winners(1), at_winners(2**0.5)
    bias = once + _BACK * (once - twice)
    return np.where(np.abs(bias) > _SLIGHT, bias, 0)
