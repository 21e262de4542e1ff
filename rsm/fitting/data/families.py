"""Responses that are counts or passes: their link's scale, and what to say if it is not used."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.errors import RSMError
from rsm.core.notes import Note, joined, option
from rsm.family.kinds import Binomial, Family
from rsm.family.links import LINKS

_ROUNDING = 1e-9
_NEARLY = 1e-15  # stands in for the ends of the range, where a link is infinite


@dataclass(frozen=True)
class LinkTransform:
    """A family's link, from a probability, a rate or a mean to the fitted scale."""

    link: str
    counts: bool

    @classmethod
    def of(cls, family: Family) -> LinkTransform:
        """The link of this family."""
        return cls(family.link, family.counts)

    def forward(self, y: Floats) -> Floats:
        """From original units to the fitted scale. The ends of the range stay finite."""
        top = np.inf if self.link == "log" else 1
        if (bad := (y < 0) | (y > top) | ((y == 0) & (not self.counts))).any():
            what = "cannot be negative" if top > 1 else "is from 0 to 1"
            raise RSMError(f"The mean of this family {what}, but one is {y[bad].flat[0]:g}.")
        return LINKS[self.link].of(np.clip(y, _NEARLY * self.counts, top - _NEARLY))

    def inverse(self, z: Any) -> Any:
        """Back to original units."""
        link = LINKS[self.link]
        mean = link.mean(np.clip(z, *link.reach))
        if self.link != "log":
            mean = np.where(mean > 1 - 2 * _NEARLY, 1.0, mean)
        return mean * ~(mean < 2 * _NEARLY * self.counts)

    def inverse_slope(self, z: Any) -> Any:
        """The derivative of `inverse`."""
        return LINKS[self.link].slope(np.clip(z, *LINKS[self.link].reach))

    def label(self, name: str) -> str:
        """The name of the fitted scale."""
        return f"{self.link}({name})"

    @property
    def ratio_name(self) -> str | None:
        """What the exponential of a difference on this scale is."""
        return {"logit": "odds ratio", "log": "rate ratio" if self.counts else "ratio"}.get(
            self.link
        )


def family_advice(responses: Floats) -> Note | None:
    """What to do if the responses are counts, passes or shares. Its values name the ``family``."""
    if responses.min() < 0:
        return None
    whole = responses == np.rint(responses)
    if responses.max() > 1:
        if not whole.all():
            return None
        text = ". If they count passes, give the trials or their column: "
        poisson, trials = option("family", "poisson"), option("family", Binomial("trials"))
        return Note("Fit counts with ", poisson, text, trials, ".", family="poisson")
    if whole.all():
        binomial = option("family", "binomial")
        return Note("Fit passes and failures with ", binomial, ".", family="binomial")
    if whole.sum() < 2:  # only runs that pile up at 0 or 1 show that it is a limit
        return None
    return Note("If it is a share of passes, fit their number, as binomial.", family=None)


def impossible_prediction(response: str, responses: Floats, predicted: Floats) -> Note | None:
    """What to say if such a response is predicted beyond its range. All in original units."""
    if not predicted.size or (advice := family_advice(responses)) is None:
        return None
    family = advice.values["family"]
    excess = -predicted if family == "poisson" else np.maximum(-predicted, predicted - 1)
    if not excess.max() > _ROUNDING:
        return None
    kind = {"poisson": "a count", "binomial": "0 or 1", None: "from 0 to 1"}[family]
    worst = predicted[excess.argmax()]
    text = f"{response!r} is {kind} in every run, but the fit predicts {worst:.3g}."
    return Note(joined([text, advice]), code="family", finding=text, **advice.values)
