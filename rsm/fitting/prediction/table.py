"""Predictions from a fit: at coded points as arrays, and at natural ones as a table."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Bools, Floats
from rsm.core.columns import PointsLike, is_table, number_table
from rsm.core.display import counted
from rsm.core.errors import ExtrapolationWarning, warn
from rsm.core.factors.coding import Factors
from rsm.core.notes import Note, option
from rsm.core.regions.region import FAR
from rsm.fitting.prediction.distribution import Prediction
from rsm.fitting.prediction.in_use import InUse, varied
from rsm.fitting.prediction.surface import BlockLabel, Surface, SurfaceLike, as_surface

_IN_USE_AT_ONCE = 100  # points, each of which stands for hundreds of settings


def table(
    fit: SurfaceLike,
    points: PointsLike,
    level: float = 0.95,
    weight: ArrayLike | None = None,
    n: int = 1,
    block: BlockLabel = None,
) -> pd.DataFrame:
    """Predict at natural points, in the response's original units."""
    surface = as_surface(fit)
    coded, given = encode(surface, points)
    if given is not None:  # a noise factor that is left out varies as it does in use
        surface = varied(surface, held=list(compress(surface.factors.names, given)))
    warn_if_far(surface, coded, given)
    if surface.df == 0:
        warn("The model uses up every run, so its predictions have no standard errors.")
    columns: Any = points if is_table(points) else ()
    if isinstance(surface, InUse) and len(coded) > _IN_USE_AT_ONCE:
        weights, parts = surface._weights(weight, len(coded)), []
        for rows in np.array_split(np.arange(len(coded)), len(coded) // _IN_USE_AT_ONCE + 1):
            own = None if weight is None else weights[rows]
            found = surface.predict(coded[rows], weight=own, n=n, block=block)
            parts.append(in_original_units(surface, found, level))
        values = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
    else:
        found = surface.predict(coded, weight=weight, n=n, block=block, columns=columns)
        values = in_original_units(surface, found, level)
    if (note := surface.impossible(values["mean"])) is not None:
        warn(note)
    index = points.index if isinstance(points, pd.DataFrame) else None
    result = number_table([*values.values()], [*values], index)
    if surface.center_name != "mean":
        result.columns.name = f"('mean' is the {surface.center_name})"
    return result


def table_at(surface: Surface, coded: Floats) -> pd.DataFrame:
    """The same table at coded points, with no warnings."""
    return pd.DataFrame(in_original_units(surface, surface.predict(coded), 0.95))


def in_original_units(surface: Surface, found: Prediction, level: float) -> dict[str, Floats]:
    """The columns of a table of predictions."""
    ends = [found.mean, *found.interval(level), *found.run_interval(level)]
    mean, *intervals = map(surface.original, ends)
    error = np.sqrt(found.variance)
    if surface.transform is not None:
        error = error * surface.transform.inverse_slope(found.mean)
    names = ("mean", "std_error", "lower", "upper", "pred_lower", "pred_upper")
    return dict(zip(names, [mean, error, *intervals], strict=True))


def block_note(surface: Surface, block: BlockLabel) -> Note:
    """Say which block new runs are taken to be in. It is empty without fixed blocks."""
    if (new := surface.new_block) is None:
        return Note()
    if block is not None:
        where = "an average block, with no shift" if block == "mean" else f"block {block}"
        return Note(f"New runs are taken to be in {where}.", code="block", block=block)
    if not new.few:
        return Note(
            f"New runs are taken to be in a new block, which may shift as the "
            f"{new.df + 1:.0f} earlier ones did. For runs in one of those, give ",
            option("block"),
            ".",
            code="new_block",
        )
    return Note(
        f"New runs are taken to be in a new block, and {new.df + 1:.0f} blocks say little about "
        "how far it may shift. Control runs at the center beside them would measure the shift. "
        "For runs in an earlier block, give ",
        option("block"),
        ".",
        code="few_blocks",
        blocks=round(new.df + 1),
    )


def encode(surface: Surface, points: Any) -> tuple[Floats, Bools | None]:
    """Code the points, and mark the factors given. Idle and uncontrolled ones may be left out."""
    factors = surface.factors
    given = (surface.used & factors.control) | factors.mixture
    if given.all() or not given.any() or not is_table(points):
        return factors.encode(points), None
    given = given | [name in points for name in factors.names]
    part = Factors(each for each, keep in zip(factors, given, strict=True) if keep).encode(points)
    coded = np.tile(surface.usual, (len(part), 1))
    coded[:, given] = part
    return coded, given


def warn_if_far(surface: Surface, coded: Floats, given: Bools | None = None) -> None:
    """Warn of coded points that lie far outside the runs, in the factors that are `given`."""
    far = surface.region.outside(coded, given) > FAR
    if far.any():
        warn(
            Note(
                f"Extrapolation at {counted(int(far.sum()), 'point')}, such as "
                f"{surface.factors.describe_point(coded[far.argmax()])}: no run was made near "
                f"there. "
                "Points are given in natural units.",
                code="extrapolation",
            ),
            ExtrapolationWarning,
        )
