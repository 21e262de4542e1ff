"""The settings that several responses share, and their predictions there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from rsm.core.arrays import Bools, Floats, Ints
from rsm.core.columns import is_table
from rsm.core.errors import RSMError, listing
from rsm.core.factors.coding import Factors, as_factors
from rsm.core.factors.kinds import Factor
from rsm.core.notes import Note, call, option
from rsm.core.regions.region import ConstraintsLike, Region, RegionLike, as_region
from rsm.fitting.prediction.distribution import Prediction
from rsm.fitting.prediction.in_use import InUse, at_exact_settings, varied
from rsm.fitting.prediction.polynomial import lifted
from rsm.fitting.prediction.surface import BlockLabel, Surface, SurfaceLike, as_surface
from rsm.fitting.prediction.table import block_note, warn_if_far
from rsm.fitting.prediction.variation import Vary, require_mapping
from rsm.surface.costs import Cost, KnownSurface
from rsm.surface.goals import Goal, Subject, modeled
from rsm.surface.robustness import TransmittedVariation
from rsm.surface.shared_factors import coding, overlap, runs_of

Settings = Mapping[str, float | str]
"""Natural settings, by the factors' names."""


@dataclass(frozen=True, eq=False)
class Space:
    """Responses over one set of factors. Build one with `shared_space`.

    Attributes
    ----------
    responses : tuple
        What the goals are about, as it was given.
    region : Region
        Where they may be set. Held factors, covariates and noise factors are pinned.
    held : tuple of str
        The factors that the user holds.
    """

    responses: tuple[Subject, ...]
    region: Region
    _modeled: tuple[Surface | TransmittedVariation, ...]
    held: tuple[str, ...] = ()

    @property
    def factors(self) -> Factors:
        """The factors of all the responses."""
        return self.region.factors

    @cached_property
    def fits(self) -> tuple[SurfaceLike, ...]:
        """The fits behind the responses, as they were given. A cost has none."""
        return _fits_of(self.responses)

    @cached_property
    def surfaces(self) -> tuple[Surface, ...]:
        """The surface behind each response: in use, if any of its factors vary."""
        return tuple(each if isinstance(each, Surface) else each.in_use for each in self._modeled)

    @cached_property
    def in_use(self) -> list[InUse]:
        """The surfaces of the `fitted` responses whose factors vary."""
        return [each for each in self.fitted if isinstance(each, InUse)]

    @cached_property
    def shown(self) -> Bools:
        """Mark the factors that an answer has settings for: those controlled, and those held."""
        return self.factors.control | np.isin(self.factors.names, self.held)

    def settings(self, coded: Floats) -> pd.DataFrame:
        """The natural settings of the `shown` factors at (n, k) coded points."""
        table = self.factors.decode(coded)
        return table if self.shown.all() else table.loc[:, self.shown]

    def point(self, coded: Floats) -> pd.Series:
        """The same for one point."""
        return self.settings(coded[None]).iloc[0].rename(None)

    def describe(self, coded: Floats, goals: Sequence[Goal] = ()) -> str:
        """The same as text, rounded so as to keep to the constraints and to limits on costs."""
        try:
            return self.within_costs(goals).region.describe(coded, self.shown)
        except RSMError:  # the limits leave no room
            return self.region.describe(coded, self.shown)

    def within_costs(self, goals: Sequence[Goal]) -> "Space":
        """The space cut by the limits on any costs among the responses, which have no error."""
        pairs = zip(goals, self.surfaces, strict=False)
        texts = [
            t for g, s in pairs if isinstance(s, KnownSurface) for t in s.constraints(*g.limits)
        ]
        return replace(self, region=self.region.cut(texts)) if texts else self

    def in_the_lab(self, names: Sequence[str]) -> "Space":
        """The space for runs at exact settings, with these uncontrolled factors known too."""
        held = (*self.held, *names)
        exact = {each: varied(at_exact_settings(each), held=held) for each in self.fitted}
        own = (
            exact.get(each, each) if isinstance(each, Surface) else each for each in self._modeled
        )
        return replace(self, _modeled=tuple(own), held=held)

    def coarser(self, most_nodes: int) -> "Space":
        """The space with fewer nodes to stand for what varies in use."""
        new: dict[object, Surface] = {each: each.coarser(most_nodes) for each in self.in_use}
        return replace(self, _modeled=tuple(new.get(each, each) for each in self._modeled))

    @cached_property
    def fitted(self) -> dict[Surface, list[int]]:
        """The positions of the responses that are a fit's mean, for each such surface."""
        found: dict[Surface, list[int]] = {}
        for i, each in enumerate(self._modeled):
            if isinstance(each, Surface) and not isinstance(each, KnownSurface):
                found.setdefault(each, []).append(i)
        return found

    @cached_property
    def idle(self) -> Bools:
        """The factors that are not held, and that no model or constraint involves."""
        if self._as_shared[0] and self.surfaces[0].used.all():
            return np.zeros(len(self.factors), dtype=bool)
        used = self.region.tied | (self.region.low == self.region.high)
        for surface, (columns, _, _) in zip(self.surfaces, self._codings, strict=True):
            used[columns] |= surface.used
        return ~used

    @cached_property
    def searched(self) -> Region:
        """The region with the idle factors at their centers."""
        if not self.idle.any():
            return self.region
        low, high = self.region.low, self.region.high
        middle = self.factors.dial(np.clip(0.0, low, high)[None])[0]
        return replace(
            self.region,
            low=np.where(self.idle, middle, low),
            high=np.where(self.idle, middle, high),
        )

    @property
    def center(self) -> Floats:
        """The middle of the factors' ranges where the region has it, else a point well inside."""
        return self.searched.dial(self.searched.middle[None])[0]

    @property
    def notes(self) -> list[Note]:
        """What became of the factors that were not chosen."""
        notes, factors = [], self.factors
        if names := list(compress(factors.names, self.idle)):
            text = f"In no model, and so left at the center: {listing(names)}."
            notes.append(Note(text, code="idle_factors", factors=names))
        scatters = {
            surface.factors.names[j]: each
            for surface in self.in_use
            for j, each in surface.variation.scatters.items()
        }
        if scatters:
            texts = "; ".join(each.text for each in scatters.values())
            text = f"Means and chances allow for what varies in use: {texts}. To change that, give "
            notes.append(Note(text, option("vary"), ".", code="in_use", factors=list(scatters)))
        drawn = [name for name, each in scatters.items() if not each.about_setting]
        if (at_mean := factors.covariate & ~self.shown & ~np.isin(factors.names, drawn)).any():
            settings = factors.describe_point(self.region.low, at_mean)
            text = f"Covariates are held at their mean: {settings}. For other values, give "
            names = list(compress(factors.names, at_mean))
            notes.append(Note(text, option("hold"), ".", code="covariates_held", factors=names))
        return notes

    @cached_property
    def _codings(self) -> list[tuple[Ints, Floats, Floats]]:
        return [coding(self.factors, each.factors) for each in self.surfaces]

    def encode(self, points: Any) -> Floats:
        """Code natural settings. Factors that are held or idle may be left out."""
        if is_table(points):
            region = self.searched
            pinned = zip(self.factors, region.low, region.high, strict=True)
            points = {f.name: f.decode([a]) for f, a, b in pinned if a == b} | dict(points)
        return self.factors.encode(points)

    def own(self, i: int, coded: Floats) -> Floats:
        """Recode (n, k) points for the i-th response."""
        if self._as_shared[i]:
            return coded
        columns, offset, slope = self._codings[i]
        return offset + slope * coded[:, columns]

    @cached_property
    def _as_shared(self) -> list[bool]:
        return [each.factors == self.factors for each in self.surfaces]

    def smooth(self, coded: Floats) -> Floats:
        """The (n, m) responses on the scales where they are smoothest: as fitted, or a variance."""
        if (forms := self.forms) is not None:
            entries = lifted(coded)
            return np.einsum("mij,ij->mj", forms @ entries, entries).T
        columns = {  # a response that has two goals is asked once
            each: (each.mean if isinstance(each, Surface) else each.variance)(self.own(i, coded))
            for each, i in {each: i for i, each in enumerate(self._modeled)}.items()
        }
        return np.array([columns[each] for each in self._modeled]).T

    @cached_property
    def forms(self) -> Floats | None:
        """The (m, k + 1, k + 1) `Surface.form` of `smooth`, if every response has one."""
        forms = [each.form for each in self._modeled]
        return (
            np.array(forms) if all(self._as_shared) and all(f is not None for f in forms) else None
        )

    def original(self, smooth: Floats) -> Floats:
        """Convert the result of `smooth` to original units."""
        if self._as_fitted:
            return smooth
        values = smooth.copy(order="F")
        for column, response in zip(values.T, self._modeled, strict=True):
            column[:] = (
                response.original(column)
                if isinstance(response, Surface)
                else np.abs(column) ** 0.5
            )
        return values

    @cached_property
    def _as_fitted(self) -> bool:
        return all(isinstance(each, Surface) and each.transform is None for each in self._modeled)

    def values(self, coded: Floats) -> Floats:
        """The (n, m) responses in original units."""
        return self.original(self.smooth(coded))

    @cached_property
    def labels(self) -> dict[str, int]:
        """A name of its own for each distinct response, and its first position."""
        labels: dict[str, int] = {}
        for response in dict.fromkeys(self._modeled):
            i, name = self._modeled.index(response), response.response
            labels[f"{name} ({i + 1})" if name in labels else name] = i
        return labels

    def expected(self, coded: Floats, optimism: Floats | None) -> Floats:
        """The `values`, less each response's `optimism` in standard errors."""
        if optimism is None or not optimism.any():
            return self.values(coded)
        smooth = self.smooth(coded)
        for i in optimism.nonzero()[0].tolist():
            smooth[:, i] -= optimism[i] * np.sqrt(self.surfaces[i].variance(self.own(i, coded)))
        return self.original(smooth)

    def table(self, coded: Floats, optimism: Floats | None = None) -> pd.DataFrame:
        """The natural settings of (n, k) coded points, then the responses `expected` there."""
        settings = self.settings(coded)
        labels = {name: i for name, i in self.labels.items() if not self._is_factor(i)}
        values = pd.DataFrame(
            self.expected(coded, optimism)[:, list(labels.values())], columns=list(labels)
        )
        return pd.concat([settings, values], axis=1)

    def _is_factor(self, i: int) -> bool:
        surface = self.surfaces[i]
        return isinstance(surface, KnownSurface) and surface.response in self.factors.names

    def predict(
        self,
        i: int,
        coded: Floats,
        block: BlockLabel,
        optimism: Floats | None = None,
        n: int = 1,
        weight: float | None = None,
    ) -> Prediction:
        """Predict the i-th response, less its `optimism` in standard errors."""
        surface, own = self.surfaces[i], self.own(i, coded)
        found = surface.predict(own, n=n, weight=weight, block=block if surface.new_block else None)
        return self.discounted(found, i, coded, optimism)

    def discounted(
        self, found: Prediction, i: int, coded: Floats, optimism: Floats | None
    ) -> Prediction:
        """Take the i-th response's optimism, in standard errors, off its predictions."""
        if optimism is None or not optimism[i]:
            return found
        errors = np.sqrt(self.surfaces[i].variance(self.own(i, coded)))
        return found.lowered(optimism[i] * errors)

    def clearly_changes(self, point: Floats, j: int) -> bool:
        """Whether a response differs by two standard errors half way to a factor's middle."""
        pair = np.array([point, point])
        pair[1, j] = (point[j] + self.region.middle[j]) / 2
        own = ((surface, self.own(at[0], pair)) for surface, at in self.fitted.items())
        return any(np.ptp(s.mean(x)) ** 2 > 4 * s.covariance(x) @ [1, -1] @ [1, -1] for s, x in own)

    def require_block(self, block: BlockLabel) -> None:
        """Refuse a block that the fits do not have."""
        if block is None:
            return
        blocked = [each for each in self.surfaces if each.new_block]
        for surface in blocked or self.surfaces:
            surface.predict(surface.observations.coded[:1], block=block)

    def block_notes(self, block: BlockLabel) -> list[Note]:
        """Say which block new runs are taken to be in, if the fits have any."""
        return list(dict.fromkeys(filter(None, (block_note(each, block) for each in self.fitted))))

    def warn_if_beyond_runs(self, point: Floats) -> None:
        """Warn if a coded point is extrapolation for any of the fits."""
        for i in self.labels.values():
            if not isinstance(self.surfaces[i], KnownSurface):
                warn_if_far(self.surfaces[i], self.own(i, point[None]))


def shared_space(
    responses: Sequence[Subject],
    region: RegionLike = None,
    constraints: ConstraintsLike = (),
    hold: Settings | None = None,
    vary: Vary = None,
    *,
    in_the_lab: bool = False,
) -> Space:
    """Match the responses' factors by name. By default, stay where every fit can be trusted.

    `in_the_lab`, noise factors and covariates are as free as any other, and nothing varies.
    """
    fits = list(dict.fromkeys(map(as_surface, _fits_of(responses))))
    if not fits:
        raise RSMError(
            "At least one goal needs a fit, such as ",
            call("fit"),
            " returns, not str. Text is read as an expression of a fit's factors.",
        )
    fits.sort(key=lambda fit: -len(fit.factors))
    by_name: dict[str, Factor] = {}
    for fit in fits:
        for factor in fit.factors:
            by_name.setdefault(factor.name, factor)
    factors = fits[0].factors
    if len(by_name) > len(factors):
        factors = as_factors(list(by_name.values()))
    if region is None:
        shape = overlap(fits, factors)
    else:
        shape = as_region(region, factors, runs_of(fits[0], factors))
    held = require_mapping("hold", hold)
    # The edge of the runs yields to a region that was asked for, and to a setting held past it.
    limits = [each.region if region is None else each.region.without_edges() for each in fits]
    shape = reduce(Region.within, [each for each in limits if each is not shape], shape).cut(
        constraints
    )
    given = require_mapping("vary", vary)
    for name in given:
        factors.position(name)
    pinning = not (in_the_lab or factors.control.all())
    if pinning:
        shape = _uncontrolled_pinned(shape, fits, held, region is None)
    if held or pinning:
        shape = shape.hold(held)
        _require_levels(shape)
        try:
            _ = shape.center
        except RSMError:
            shape = shape.without_edges()

    @cache
    def resolved(each: Surface | TransmittedVariation | Cost) -> Surface | TransmittedVariation:
        if isinstance(each, Cost):
            return KnownSurface(each, shape, runs_of(fits[0], factors))
        if isinstance(each, Surface):
            return each if in_the_lab else varied(each, given, held)
        surface = varied(each.in_use, given, held)
        return replace(each, in_use=surface) if isinstance(surface, InUse) else each

    own = tuple(resolved(modeled(each)) for each in responses)
    return Space(tuple(responses), shape, own, tuple(held))


def _fits_of(subjects: Sequence[Subject]) -> tuple[SurfaceLike, ...]:
    fitted = (each for each in subjects if not isinstance(each, Cost | str))
    return tuple(each.fit if isinstance(each, TransmittedVariation) else each for each in fitted)


def _uncontrolled_pinned(
    region: Region, fits: list[Surface], held: Settings, by_runs: bool
) -> Region:
    """The region with noise factors and covariates where they usually are."""
    factors, usual = region.factors, region.middle.copy()
    for fit in reversed(fits):
        columns, offset, slope = coding(factors, fit.factors)
        usual[columns] = (fit.usual - offset) / slope
    usual = np.where(factors.finite, factors.dial(usual[None])[0], usual)
    pinned = ~factors.control
    low, high = (np.where(pinned, usual, end) for end in (region.low, region.high))
    radius = region.radius
    if by_runs and pinned.any() and radius < math.inf:
        # The ball measured these factors too. The room that they leave is not the others' to use.
        reach = (runs_of(fits[0], factors) ** 2 @ (region.radial & ~pinned)).max()
        at = replace(region, low=low, high=high).hold(held).low
        radius = math.sqrt(min(reach, radius**2) + at**2 @ (region.radial & pinned))
    return replace(region, low=low, high=high, radius=radius)


def _require_levels(region: Region) -> None:
    for j in region.factors.finite.nonzero()[0]:
        if not len(region.levels(j)):
            raise RSMError(f"{region.factors.names[j]!r} can be held only at one of its values.")
