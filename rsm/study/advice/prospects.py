"""What more runs could add to the best settings, for the policy in next_step.py to weigh."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

import rsm
from rsm.core.arrays import Seed
from rsm.core.design import Design
from rsm.core.errors import listing
from rsm.core.factors.kinds import Categorical
from rsm.core.notes import joined
from rsm.fitting.prediction.surface import SurfaceLike
from rsm.fitting.result import Fit
from rsm.fitting.selection.result import SelectedFit
from rsm.study.advice.rounds import deciding, rivals_of
from rsm.study.data import StudyData
from rsm.study.surface_choice import is_clean
from rsm.surface.goals import Within
from rsm.surface.more_runs.rivals import Rivals
from rsm.surface.optimum import Optimum

_HOPELESS = 0.05  # the chance that some setting meets every limit
_SHARP = 0.16  # of a response's standard deviation: with less unexplained, no large effect hides


@dataclass(frozen=True, eq=False)
class Prospects:
    """Each part is found when first needed. `flexible` gives the optimum on Gaussian processes."""

    optimum: Optimum
    flexible: Callable[[], Optimum]
    study: StudyData | None
    rng: Seed

    @cached_property
    def judge(self) -> Optimum:
        """A polynomial cannot judge what it misses, and its tests seldom see that much."""
        fits = (each for each in self.optimum.space.fits if isinstance(each, Fit))
        sure = all(each.surface.polynomial is None or is_clean(each) for each in fits)
        return self.optimum if sure else self.flexible()

    @cached_property
    def _rivals(self) -> Rivals:
        return rivals_of(self.judge, self.study, self.rng)

    def gain(self, count: int) -> float:
        """What so many runs are expected to gain, in standard deviations of a run."""
        if self.is_enough or not can_improve(self.optimum):
            return 0.0
        return self._rivals.gain(count) + self._rivals.lead_over(self.optimum.coded)

    @property
    def is_enough(self) -> bool:
        """Whether only specifications were asked for, and they are met."""
        only_limits = all(isinstance(goal, Within) for goal in self.optimum.goals)
        return only_limits and any(note.code == "specifications_met" for note in self.optimum.notes)

    @property
    def is_hopeless(self) -> bool:
        """Whether more runs are unlikely to find a setting that meets every limit."""
        return self._rivals.hope < _HOPELESS

    @property
    def is_flat(self) -> bool:
        """Whether no factor shows an effect, and there is no specification to confirm."""
        fits = self.optimum.space.fits
        tested = can_improve(self.optimum) and self.optimum.probability is None
        return tested and all(isinstance(each, Fit) and not each.active for each in fits)

    @cached_property
    def _clear(self) -> list[str]:
        """The control factors that clearly matter."""
        fits, factors = self.optimum.space.fits, self.optimum.factors
        active = (term for fit in fits if isinstance(fit, Fit) for term in fit.active)
        terms = {part for term in active for part in (term, *term.split(":"))}
        return [n for n in compress(factors.names, factors.control) if {n, f"{n}^2"} & terms]

    @property
    def moving(self) -> str:
        """What new runs seek the best of, in words."""
        return joined([listing(self._clear[:-1]), *self._clear[-1:]], " and ") or "settings"

    def deciding(self, count: int) -> Design:
        """The runs that gain the most."""
        return deciding(self._rivals, count, self.study)

    def narrowing(self, count: int) -> Design:
        """Weighed polynomials are too sure of where a hill's top is, so a flexible surface guides.

        Idle factors keep varying, in case one was missed, unless screening left no room for that.
        """
        guide, space, factors = self.flexible(), self.optimum.space, self.optimum.factors
        if self._clear and all(
            isinstance(fit, Fit) and is_clean(fit, _SHARP) for fit in space.fits
        ):
            idle = ~np.isin(factors.names, self._clear) & guide.region.free & ~guide.region.tied
            if hold := factors.decode_point(space.center)[idle].to_dict():
                guide = rsm.optimize(*guide.goals, region=guide.region.without_edges(), hold=hold)
        return deciding(rivals_of(guide, self.study, self.rng), count, self.study)


def can_improve(optimum: Optimum) -> bool:
    """Runs for a goal set only control factors, and need errors to weigh."""
    space = optimum.space
    return not space.factors.noise.any() and all(each.df for each in space.fitted)


def is_screening(fit: SurfaceLike) -> bool:
    """Whether a first round has left the very terms of the model open."""
    if not isinstance(fit, SelectedFit) or fit.surface.observations.blocks is not None:
        return False
    return len(fit.candidates) >= len(fit.observed) and not fit.factors.are(Categorical).all()
