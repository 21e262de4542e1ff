"""Canonical analysis: where a second-order surface is flat, and how it curves there."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rsm.core.arrays import Bools, Floats, read_only
from rsm.core.display import number
from rsm.core.errors import RSMError, listing
from rsm.core.notes import Note, call, joined, option
from rsm.fitting.inference.estimates import t_tests
from rsm.fitting.prediction.surface import SurfaceLike
from rsm.fitting.prediction.table import table_at
from rsm.surface.section import InSection, relaxed, through_center
from rsm.surface.space import Settings

_ZERO, _SLIGHT = 1e-9, 0.05
_OTHER_WAYS = Note(call("optimize"), " or ", call("steepest_path"))


@dataclass(frozen=True, eq=False, repr=False)
class StationaryPoint(InSection):
    """Where a second-order surface is flat, as `rsm.stationary_point` returns it.

    Attributes
    ----------
    coded : ndarray, shape (k,)
    eigenvalues : ndarray
        The curvature along each axis, in coded units and on the fitted scale. They descend, and
        there is one for each way that the factors can move.
    """

    coded: Floats
    eigenvalues: Floats
    vectors: Floats

    @property
    def point(self) -> pd.Series:
        """The settings in natural units."""
        return self.surface.factors.decode_point(self.coded)

    @property
    def kind(self) -> str:
        """``"maximum"``, ``"minimum"``, ``"saddle"``, or ``"ridge"`` if an eigenvalue is 0."""
        signs = set(np.sign(self.eigenvalues))
        if {-1, 1} <= signs:
            return "saddle"
        return "ridge" if 0 in signs else "maximum" if -1 in signs else "minimum"

    @property
    def inside(self) -> bool:
        """Whether the point lies in the fit's region."""
        return bool(relaxed(self.surface.region).contains(self.coded[None])[0])

    @property
    def prediction(self) -> pd.Series:
        """The response at the point, as a row of `Fit.predict`."""
        return table_at(self.surface, self.coded[None]).iloc[0].rename(self.surface.response)

    @property
    def axes(self) -> pd.DataFrame:
        """The principal axes in coded units, a column for each eigenvalue."""
        table = pd.DataFrame((self.vectors @ self.section.axes).T, self.surface.factors.names)
        return table.set_axis(self._names, axis=1)[self.section.moving]

    @property
    def curvatures(self) -> pd.DataFrame:
        """The eigenvalues with their standard errors, tests and 95% intervals."""
        rows = np.einsum("ai,aj,ijp->ap", self.vectors, self.vectors, self.section.form()[1])
        return self._tested(rows).rename_axis("axis")

    @property
    def _names(self) -> list[str]:
        return [f"axis {i + 1}" for i in range(len(self.eigenvalues))]

    def _tested(self, rows: Floats) -> pd.DataFrame:
        """Test contrasts, each given as its estimate and then its loadings."""
        surface, loadings = self.surface, rows[:, 1:]
        df = [surface.joint_df(row[None])[1] if row.any() else surface.df for row in loadings]
        return t_tests(rows[:, 0], loadings, np.array(df, dtype=float), pd.Index(self._names))

    @property
    def flat(self) -> Bools:
        """Mark the axes that bend under 5% as much as the most curved one.

        So are those that may well not bend, and clearly bend under half as much. The bend is taken
        across the runs, which a mixture's bounds can make narrow along one axis.
        """
        spans = np.ptp(
            self.surface.observations.coded @ (self.vectors @ self.section.axes).T, axis=0
        )
        sizes = np.abs(self.eigenvalues) * spans**2
        most = self.curvatures[["lower", "upper"]].abs().to_numpy().max(axis=1) * spans**2
        return (sizes < _SLIGHT * sizes.max()) | (self._in_doubt & (most < sizes.max() / 2))

    @property
    def _in_doubt(self) -> Bools:
        return self.curvatures["p_value"].to_numpy() > 0.05

    @property
    def ridge(self) -> str | None:
        """``"stationary"``, ``"rising"`` or ``"falling"`` if the surface is nearly a ridge.

        That is when some axes are flat and the others all curve the same way. It rises or falls
        if it has a clear slope along a flat axis, and the point is outside the region.
        """
        flat = self.flat
        signs = set(np.sign(self.eigenvalues[~flat]))
        if not flat.any() or len(signs) != 1 or self._in_doubt[~flat].all():
            return None
        slopes = self._tested(self.vectors @ self.section.form()[0])
        if self.inside or (slopes["p_value"].to_numpy()[flat] > 0.05).all():
            return "stationary"
        return "rising" if -1 in signs else "falling"

    def sections(self) -> Iterator[str | pd.DataFrame]:
        response, flat = self.surface.response, listing(np.array(self._names)[self.flat])
        lines = [
            f"{response} has a {self.kind} at {self.surface.factors.describe_point(self.coded)}, "
            f"where its {self.surface.center_name} is predicted to be "
            f"{number(self.prediction['mean'])}."
        ]
        if self.ridge:
            lines.insert(0, f"The surface is a {self.ridge} ridge: it is nearly flat along {flat}.")
        elif flat:
            lines.append(f"The curvature along {flat} is slight.")
        if doubted := listing(np.array(self._names)[self._in_doubt & ~self.flat]):
            shape = {
                "minimum": "It is a bowl, whose depth",
                "maximum": "It is a dome, whose height",
            }
            start = "The curvature" if self.ridge else shape.get(self.kind, "The curvature")
            lines.append(f"{start} along {doubted} is uncertain: the runs leave its sign in doubt.")
        if not self.inside:
            lines.append("That point lies outside the runs, so it is extrapolation.")
        if not self.inside or self.kind == "saddle":
            lines.append(Note("For the best settings, use ", _OTHER_WAYS, "."))
        yield joined([*lines, self.section.held], "\n")
        yield f"Eigenvalues and axes for {self.surface.scale_name}, in coded units:"
        yield self.curvatures[["estimate", "std_error", "lower", "upper"]]
        yield self.axes


def stationary_point(fit: SurfaceLike, *, hold: Settings | None = None) -> StationaryPoint:
    """Locate the point where a second-order surface is flat, and describe its shape.

    Parameters
    ----------
    fit : Fit
    hold : mapping, optional
        Factors to keep at these natural settings. Otherwise a categorical factor takes the level
        with the highest response at the center, and one that the model lacks is at its center.

    Returns
    -------
    StationaryPoint
        On a level ridge, the stationary point that is nearest to the center.

    References
    ----------
    .. [1] Box, G. E. P. and Wilson, K. B. (1951). On the experimental attainment of optimum
       conditions. *J. R. Stat. Soc. B*, 13(1), 1-45.

    Examples
    --------
    >>> import rsm
    >>> data = {"temp": [150, 160, 170, 180, 190], "yield": [71, 80, 84, 82, 75]}
    >>> top = rsm.stationary_point(rsm.fit(data, "yield", "temp + temp^2"))
    >>> top.kind, top.point.round(1).to_dict(), top.inside
    ('maximum', {'temp': 171.8}, True)
    """
    section = through_center(fit, hold, 1, "A stationary point")
    if section.degree > 2:
        kind = f"has degree {section.degree}" if section.degree < np.inf else "is no polynomial"
        raise RSMError(
            f"Canonical analysis is for second-order models, and this one {kind}. Use ",
            call("optimize"),
            " for the best settings, or fit a quadratic.",
        )
    linear, quadratic = (each[..., 0] for each in section.form())
    eigenvalues, vectors = np.linalg.eigh(quadratic)
    eigenvalues, vectors = eigenvalues[::-1], vectors.T[::-1]
    coded_axes = vectors @ section.axes
    vectors = (
        vectors
        * np.sign(coded_axes[np.arange(len(vectors)), np.abs(coded_axes).argmax(1)])[:, None]
    )
    size = max(np.abs(eigenvalues).max(), np.abs(linear).max())
    zero = _ZERO * size + 1e-13 * np.abs(section.surface.observed).max()
    level, slopes = np.abs(eigenvalues) <= zero, vectors @ linear
    if level.all():
        raise RSMError(
            "The surface is a plane, which has no stationary point. Follow its slope with ",
            call("steepest_path"),
            ", or fit a quadratic.",
        )
    if (np.abs(slopes[level]) > zero).any():
        along = np.abs(slopes[level] @ vectors[level] @ section.axes) > zero
        raise RSMError(
            "The surface is a rising ridge, with no stationary point: along "
            f"{listing(np.array(section.surface.factors.names)[along])} it slopes and does not "
            f"curve. Use ",
            _OTHER_WAYS,
            ", or give ",
            option("hold"),
            " to study the other factors.",
        )
    move = slopes[~level] / (-2 * eigenvalues[~level]) @ vectors[~level] @ section.axes
    parts = section.origin + move, np.where(level, 0, eigenvalues), vectors
    return StationaryPoint(section, *map(read_only, parts))
