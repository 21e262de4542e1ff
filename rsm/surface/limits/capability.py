"""How well a process at some settings keeps within its specifications."""

import numpy as np
import pandas as pd

from rsm.core.arrays import Floats
from rsm.fitting.prediction.distribution import NewBlock
from rsm.fitting.prediction.in_use import InUse, at_exact_settings
from rsm.fitting.prediction.surface import Surface
from rsm.surface.goals import is_perfection
from rsm.surface.limits.specifications import Specifications

_DRAWS, _LOWER_BOUND = 2000, 0.05


def capability(specifications: Specifications, point: Floats) -> pd.DataFrame:
    """A row for each response that has limits, at a coded point."""
    space, rows, block = specifications.space, {}, specifications.blocks[0]
    shares = specifications.tails(point[None])[0].sum(axis=0)[0]
    names = {i: name for name, i in space.labels.items()}
    for i, limits, share in zip(
        specifications.positions, specifications.limits.T, shares, strict=True
    ):
        surface = space.surfaces[i]
        found = space.predict(i, point[None], block, specifications.optimism)
        own = space.own(i, point[None])
        errors, variances = _plausible(surface, own, found.run_df[0], found.new_block)
        means, spreads = found.run_center + errors, np.sqrt(variances) + 1e-300
        cpk = np.minimum(means - limits[0], limits[1] - means) / (3 * spreads)
        low, high = surface.original(limits)
        if is_perfection(surface, low, 1) or is_perfection(surface, high, -1):
            cpk *= np.nan  # no mean lies inside such a limit
        slope = 1 if surface.transform is None else surface.transform.inverse_slope(found.mean)[0]
        rows[names[i]] = {
            "mean": surface.original(found.mean).item(),
            "std_dev": abs(slope) * np.median(spreads),
            "out_of_spec": min(share, 1),
            "cpk": np.median(cpk),
            "cpk_lower": np.quantile(cpk, _LOWER_BOUND),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("response")


def _plausible(
    surface: Surface, coded: Floats, df: float, new: NewBlock | None
) -> tuple[Floats, Floats]:
    """Draws of the error of the fitted mean at a (1, k) point, and of the variance of runs."""
    base, rng = at_exact_settings(surface), np.random.default_rng(0)
    weights: Floats = np.ones(1)
    if isinstance(surface, InUse):
        nodes = surface.variation.nodes
        coded, weights = surface.variation.moved(coded, nodes), nodes.weights
    df, loadings = min(df, 1e9), base.loadings(coded)
    scales = df / rng.chisquare(df, _DRAWS)
    errors = np.sqrt(scales)[:, None] * rng.standard_normal((_DRAWS, len(loadings.T))) @ loadings.T
    means = base.mean(coded) + errors
    passed = (means - (means @ weights)[:, None]) ** 2 @ weights
    variances = passed + scales * (base.run_variance(coded) @ weights)
    if new is not None:  # a few blocks say little of how far the next may shift
        between = new.variance * new.df / rng.chisquare(new.df, _DRAWS)
        variances += np.maximum(between - scales * new.from_error, 0)
    return errors @ weights, variances
