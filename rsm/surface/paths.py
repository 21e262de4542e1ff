"""The path of steepest ascent, which on a curved surface is the ridge path of Hoerl and Draper."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsm.core.arrays import Bools, Floats, Ints, read_only
from rsm.core.columns import numbers
from rsm.core.design import Design, warn_if_negative
from rsm.core.errors import RSMError
from rsm.core.factors.kinds import Continuous
from rsm.core.limits import require_within
from rsm.core.notes import Note, call, joined, option
from rsm.core.regions.barrier import BarrierProblem, climb
from rsm.core.regions.climbing import climbers, level_and_spread, search
from rsm.core.regions.region import Region, as_region
from rsm.fitting.prediction.surface import SurfaceLike
from rsm.fitting.prediction.table import table_at
from rsm.surface.section import CrossSection, InSection, relaxed, through_center
from rsm.surface.space import Settings

MAX_DISTANCES, MAX_DISTANCE = 1_000, 1_000
_MAX_NEWTON_STEPS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Path(InSection):
    """The best settings at each distance from the center, as `rsm.steepest_path` returns them.

    Indexing it takes a column of `table`.

    Attributes
    ----------
    distances : ndarray, shape (n,)
        In coded units.
    coded : ndarray, shape (n, k)
    minimize : bool
    """

    distances: Floats
    coded: Floats
    minimize: bool

    @property
    def points(self) -> pd.DataFrame:
        """The settings in natural units."""
        return self.surface.factors.decode(self.coded)

    @property
    def predictions(self) -> pd.DataFrame:
        """The response at each point, with the columns of `Fit.predict`."""
        return table_at(self.surface, self.coded)

    @property
    def inside(self) -> Bools:
        """Mark the points in the fit's region. The others are extrapolation."""
        return relaxed(self.surface.region).contains(self.coded)

    @property
    def table(self) -> pd.DataFrame:
        """The distance, settings and prediction at each point."""
        first, last = (
            pd.Series(self.distances, name="distance"),
            pd.Series(self.inside, name="inside"),
        )
        return pd.concat([first, self.points, self.predictions, last], axis=1)

    def __getitem__(self, column: str | list[str]) -> pd.Series | pd.DataFrame:
        return self.table[column]

    def __len__(self) -> int:
        return len(self.distances)

    @property
    def design(self) -> Design:
        """The points as runs to make, on the factors' dial steps."""
        room = _room(self.surface.region, 2 * np.abs(self.coded).max() + 2)
        coded = room.dial(self.coded)
        warn_if_negative(
            room.factors, coded.min(axis=0), Note("a shorter path, or ", option("hold"))
        )
        return Design(coded, room.factors, constraints=room.texts, name=self.title, exact=True)

    @property
    def title(self) -> str:
        """Which way it goes, and for which response."""
        return (
            f"Path of steepest {'descent' if self.minimize else 'ascent'} for "
            f"{self.surface.response}"
        )

    def sections(self) -> Iterator[str | pd.DataFrame]:
        lines = [f"{self.title}, with 95% intervals for the {self.surface.center_name}."]
        lines.append("Distances are from the center in coded units, and settings are natural.")
        if not self.inside.all():
            lines.append("Outside the runs the predictions are extrapolation: run the path to see.")
        yield joined([*lines, self.section.held], "\n")
        shown = self.table.drop(columns=["std_error", "pred_lower", "pred_upper"])
        yield shown.rename(columns={"mean": self.surface.center_name})


def steepest_path(
    fit: SurfaceLike,
    coded_distances: ArrayLike,
    *,
    minimize: bool = False,
    hold: Settings | None = None,
) -> Path:
    """Find the settings with the highest response at each distance from the center.

    The path is straight for a first-order fit, and bends where the fit is curved. It may leave
    the runs, but keeps to the design's constraints and to a mixture's bounds. Where those bind,
    or the model is past second order, a point is the best *within* its distance.

    Parameters
    ----------
    fit : Fit
    coded_distances : array_like
        From the center; 1 is the half-range of a factor, or the whole of a mixture.
    minimize : bool
        Descend instead.
    hold : mapping, optional
        Factors to keep at these natural settings. Otherwise a categorical factor takes the level
        that is best at the center.

    Examples
    --------
    >>> import rsm
    >>> design = rsm.full_factorial({"time": (80, 90), "temp": (170, 180)}, center=1)
    >>> fit = rsm.fit(design, [73, 79, 81, 87, 80.5], "linear")
    >>> rsm.steepest_path(fit, [1, 2]).design.natural
       time   temp
    1  88.0  179.0
    2  91.0  183.0
    """
    sign = -1 if minimize else 1
    section = through_center(fit, hold, sign, "A path")
    distances = numbers(np.ravel(coded_distances), "coded_distances")
    require_within("distances", len(distances), MAX_DISTANCES)
    if not len(distances) or distances.min() < 0 or distances.max() > MAX_DISTANCE:
        raise RSMError(
            f"Give one or more coded distances from 0 to {MAX_DISTANCE:,}. To go downhill, give ",
            option("minimize", True),
            ".",
        )
    surface = section.surface
    linear, quadratic = (sign * each[..., 0] for each in section.form())
    slope = max(np.abs(linear).max(), np.abs(quadratic).max())
    if slope <= 1e-13 * np.abs(surface.observed).max():
        raise RSMError("The fitted surface is level, so no direction is steepest.")
    coded = section.origin + _ridge(linear, quadratic, distances) @ section.axes
    room = _room(surface.region, 2 * distances.max() + 2)
    blocked = (distances > 0) & ((section.degree > 2) | ~relaxed(room).contains(coded))
    if blocked.any():
        coded[blocked] = _best_within(section, room, sign, distances[blocked])
    return Path(section, read_only(distances), read_only(coded), minimize)


def _ridge(linear: Floats, quadratic: Floats, radii: Floats) -> Floats:
    """Maximize b'v + v'Bv on each sphere: v = (mu - B)^-1 b / 2, with mu past B's eigenvalues."""
    eigenvalues, vectors = np.linalg.eigh(quadratic)
    halves, gaps = linear @ vectors / 2, eigenvalues[-1] - eigenvalues
    # With no slope along the top axis the path forks, and a trace of one picks a branch.
    trace = 1e-14 * max(np.abs(halves).max(), np.abs(eigenvalues).max())
    halves[-1] = halves[-1] if abs(halves[-1]) > trace else trace
    reach = np.maximum(radii, 1e-100)[:, None]
    # 1 / |v| is concave in mu, so from below Newton's method rises straight to the root.
    shift = (np.abs(halves) / reach - gaps).max(axis=1, keepdims=True)
    for _ in range(_MAX_NEWTON_STEPS):
        moves = halves / (gaps + shift) / reach
        squares = (moves**2).sum(axis=1, keepdims=True)
        if squares.max() < 1 + 1e-14:
            break
        slopes = (moves**2 / (gaps + shift)).sum(axis=1, keepdims=True)
        shift += (np.sqrt(squares) - 1) * squares / slopes
    return radii[:, None] * moves @ vectors.T


def _room(region: Region, reach: float) -> Region:
    """Only the limits that cannot be crossed: constraints, candidates, a mixture's bounds."""
    cube, opened = as_region(None, region.factors), region.factors.are(Continuous)
    low, high = np.where(opened, -reach, cube.low), np.where(opened, reach, cube.high)
    return replace(region.without_edges(), low=low, high=high, radius=np.inf)


def _best_within(section: CrossSection, room: Region, sign: int, distances: Floats) -> Floats:
    origin, surface = section.origin, section.surface
    reach = distances.max() * section.moving
    low, high = np.maximum(room.low, origin - reach), np.minimum(room.high, origin + reach)
    room = replace(relaxed(room), low=low, high=high)
    if not room.contains(origin[None])[0]:
        raise RSMError(
            f"A path starts at the center ({room.factors.describe_point(origin)}), which the "
            "design's constraints exclude. Use ",
            call("optimize"),
            ".",
        )
    level, spread = level_and_spread(surface.mean(surface.observations.coded))

    def curves(coded: Floats) -> Floats:
        heights = sign * (surface.mean(coded) - level) / spread
        return np.column_stack([heights, -((coded - origin) ** 2).sum(axis=1)])

    def scores(coded: Floats) -> Floats:
        heights, nearness = curves(coded).T
        return np.where(nearness[:, None] + distances**2 > 0, heights[:, None], -1e300)

    def ascend(starts: Floats, which: Ints) -> Floats:
        radii = distances[which, None]
        lengths = np.linalg.norm(starts - origin, axis=1, keepdims=True)
        starts = origin + (starts - origin) * 0.9 * radii / np.maximum(lengths, radii)
        problem = BarrierProblem(curves, np.eye(2), np.column_stack([0 * radii, radii**2]))
        return climb(room, problem, starts, room.free)

    pool = np.vstack([origin, room.listed, room.sample(500, rng=0)])
    points = search(room, scores, ascend, pool, climbers(room))
    points = np.vstack([points[room.contains(points)], origin])
    return points[scores(points).argmax(axis=0)]
