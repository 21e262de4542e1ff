"""A fit along its numeric factors, with the others held: what paths and canonical form rest on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.display import Printable
from rsm.core.errors import RSMError
from rsm.core.factors.coding import Factors
from rsm.core.factors.kinds import Categorical, Continuous, Discrete
from rsm.core.notes import Note, call, joined, option
from rsm.core.regions.barrier import moving_axes
from rsm.core.regions.region import Region
from rsm.fitting.prediction.in_use import InUse, at_exact_settings
from rsm.fitting.prediction.surface import Surface, SurfaceLike, as_surface
from rsm.surface.space import Settings, shared_space


@dataclass(frozen=True, eq=False)
class CrossSection:
    """The coded points ``origin + v @ axes``. Build one with `through_center`."""

    fit: SurfaceLike
    surface: Surface
    origin: Floats
    moving: Bools
    notes: tuple[Note, ...] = ()

    @cached_property
    def axes(self) -> Floats:
        """Orthonormal rows that span the moves."""
        return moving_axes(self.surface.factors.mixture, self.moving)

    @property
    def degree(self) -> float:
        """The degree of the model in the factors that move: infinite if it is no polynomial."""
        if (polynomial := at_exact_settings(self.surface).polynomial) is None:
            return math.inf
        return int(polynomial.model.powers[:, self.moving].sum(axis=1).max())

    def form(self) -> tuple[Floats, Floats]:
        """The b (d, 1 + r) and B (d, d, 1 + r) of ``b0 + b'v + v'Bv``: estimates, then loadings."""
        axes = self.axes
        means, loadings = self.surface.gradient(self.origin + np.vstack([0 * axes[0], axes]))
        slopes = axes @ np.concatenate([means[..., None], loadings], axis=2)
        return slopes[0], (slopes[1:] - slopes[0]) / 2

    @property
    def held(self) -> str:
        """A sentence on the factors that do not move, or nothing."""
        fixed = ~self.moving
        if isinstance(self.surface, InUse):
            fixed &= ~self.surface.variation.replaced
        settings = self.surface.factors.describe_point(self.origin, fixed)
        held = Note(f"Held at {settings}. To choose, give ", option("hold"), ".", code="held")
        lines = [*[held] * bool(fixed.any()), *self.notes]
        return lines[0] if len(lines) == 1 else joined(lines, "\n")


@dataclass(frozen=True, eq=False, repr=False)
class InSection(Printable):
    """Something that was found in a cross section."""

    section: CrossSection

    @property
    def fit(self) -> SurfaceLike:
        """The fit that it is of."""
        return self.section.fit

    @property
    def surface(self) -> Surface:
        """The fit's surface."""
        return self.section.surface


def through_center(fit: SurfaceLike, hold: Settings | None, sign: int, what: str) -> CrossSection:
    """Cut through the center, at the levels where ``sign * mean`` is greatest there."""
    space = shared_space([as_surface(fit, what)], hold=hold)
    surface, region, factors = space.surfaces[0], space.searched, space.factors
    categorical = factors.are(Categorical)
    moving = (region.low < region.high) & ~categorical
    if not len(moving_axes(factors.mixture, moving)):
        raise RSMError(
            f"{what} needs a numeric factor that is in the model and not held. For the best "
            "levels, use ",
            call("optimize"),
            ".",
        )
    origin = np.where(factors.are(Discrete), np.clip(0.0, region.low, region.high), region.middle)
    if (categorical & (region.low < region.high)).any():
        levels = np.where(categorical, region.sample(500, rng=0), origin)
        origin = levels[np.argmax(sign * surface.mean(levels))]
    notes = []
    if isinstance(surface, InUse):
        texts = "; ".join(each.text for each in surface.variation.scatters.values())
        notes.append(Note(f"The response is averaged over {texts}.", code="in_use"))
    return CrossSection(fit, surface, origin, moving, tuple(notes))


def relaxed(region: Region) -> Region:
    """The region with each discrete factor free over its range, as it is in a section."""
    factors = Factors(
        Continuous(f.name, f.low, f.high, scale=f.scale) if isinstance(f, Discrete) else f
        for f in region.factors
    )
    return replace(region, factors=factors)
