"""What an analysis says, in plain words: the answer first, then how far it can be trusted."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

import rsm
from rsm.core.display import number, writer_within
from rsm.core.errors import RSMError, listing
from rsm.core.factors.kinds import Categorical
from rsm.core.notes import Note, as_note, joined, quietly
from rsm.fitting.prediction.surface import SurfaceLike, as_surface
from rsm.fitting.result import Fit
from rsm.study.data import Choices
from rsm.surface.confidence import OptimumRegion
from rsm.surface.confirmation import Confirmation
from rsm.surface.goals import Goal, Target, Within
from rsm.surface.optimum import Optimum

Tone = Literal["good", "bad", "unsure", ""]
Line = str | tuple[str, str]
"""A paragraph, or its subject and its text."""

_TONES: dict[bool | None, Tone] = {True: "good", False: "bad", None: "unsure"}
_ABSURD_CPK = 1e3  # as for a response with no scatter
_WHOLE = 0.99  # the share of a range that counts as all of it


@dataclass(frozen=True, eq=False)
class Conclusion:
    """The answer to one question.

    Attributes
    ----------
    question : str
    lines : tuple
        Paragraphs, each a `Note` or a pair of a subject and a `Note`.
    tone : {"good", "bad", "unsure", ""}
    table : DataFrame or None
        It follows the last line.
    """

    question: str
    lines: tuple[Line, ...]
    tone: Tone = ""
    table: pd.DataFrame | None = None

    def sections(self) -> Iterator[str | pd.DataFrame]:
        """The conclusion as it prints."""
        lines = (line if isinstance(line, str) else joined(line, ": ") for line in self.lines)
        yield joined([self.question, *lines], "\n  ")
        if self.table is not None:
            yield self.table


def what_matters(fits: Mapping[str, SurfaceLike]) -> Conclusion:
    """Which terms move each response."""
    lines: list[Line] = []
    for name, fit in fits.items():
        if isinstance(fit, Fit):
            doubt = "The model is in doubt, which can hide effects." * (fit.adequate is False)
            lines.append((name, joined([*fit.conclusions(), doubt])))
        else:
            surface = as_surface(fit)
            used = np.array(surface.factors.names)[surface.used]
            lines.append((name, f"It depends on {listing(used) or 'no factor'}."))
    return Conclusion("What matters", tuple(lines))


def verdict(fit: SurfaceLike) -> Tone:
    """Whether a fit can be believed."""
    return _TONES[fit.adequate if isinstance(fit, Fit) else None]


def adequacy(fits: Mapping[str, SurfaceLike]) -> Conclusion:
    """Whether each model can be believed."""
    tones = set(map(verdict, fits.values()))
    worst = next(tone for tone in (_TONES[False], _TONES[None], _TONES[True]) if tone in tones)
    lines = tuple((name, joined(_adequacy(fit))) for name, fit in fits.items())
    return Conclusion("Is the model adequate?", lines, worst)


def _adequacy(fit: SurfaceLike) -> Iterator[str]:
    if not isinstance(fit, Fit):
        yield "Its adequacy was not tested."
        return
    said = as_note(fit.adequacy)
    # Their last part asks for runs, which is for the next step to do.
    asks = said.values.get("reason") in ("low_power", "no_prediction") and said.parts[1:]
    yield Note(*said.parts[:-1]) if asks else said
    # With estimated noise, R2 is that of whitened runs, which nobody measured.
    with suppress(RSMError):
        if fit.method == "Least squares" and fit.df_residual:
            yield f"It explains {_percent(fit.r2)} of the variation in these runs."
            if fit.pred_r2 > 0:
                yield f"In runs that it has not seen, expect {_percent(fit.pred_r2)}."


def _percent(share: float) -> str:
    return "over 99.9%" if share > 0.999 else f"{share:.1%}"


def best_settings(optimum: Optimum) -> Conclusion:
    """Where the goals are best met, what to expect there, and how sure that is."""
    settings = optimum.settings
    lines: list[Line] = [(settings, "") if optimum.feasible else f"The nearest miss is {settings}."]
    lines += [(str(name), f"{_predicted(row)}.") for name, row in optimum.predictions.iterrows()]
    lines.append(f"The aim is to {', and '.join(map(aim, optimum.goals))}.")
    lines += _capability(optimum)
    lines += optimum.notes
    if optimum.confidence_region is not None:
        lines += _extent(optimum, optimum.confidence_region)
    doubted = [as_surface(fit).response for fit in optimum.space.fits if verdict(fit) == "bad"]
    if doubted:
        names = listing(dict.fromkeys(doubted))
        lines.append(f"Treat this with caution: the model of {names} is in doubt.")
    others = None
    if len(optimum.coded_alternatives):
        lines.append("Other settings are nearly as good:")
        others = optimum.alternatives.rename(lambda i: i + 1)
    tone: Tone = "bad" if not optimum.feasible else "unsure" if doubted else ""
    return Conclusion("Best settings", tuple(lines), tone, others)


def _capability(optimum: Optimum) -> Iterator[str]:
    """Say how much will be out of specification."""
    table = optimum.capability
    for name, row in () if table is None else table.iterrows():
        share = row["out_of_spec"]
        amount = "under 0.01%" if share < 1e-4 else f"{float(f'{100 * share:.2g}'):g}%"
        said = f"Expect {amount} of runs to have {name} out of specification"
        said += ", allowing for what the runs leave uncertain."
        if abs(row["cpk"]) < _ABSURD_CPK:
            said += f" Cpk is estimated at {row['cpk']:.2f}, and with 95% confidence is over "
            said += f"{row['cpk_lower']:.2f}."
        yield said


def extremes(fits: Mapping[str, SurfaceLike], choices: Choices) -> Conclusion:
    """What stands in for the best settings where no goal is stated."""
    lines: list[Line] = ["No goal was given, so these are the extremes in the region studied."]
    for name, fit in fits.items():
        for word, goal in (("Highest", rsm.Maximize), ("Lowest", rsm.Minimize)):
            with suppress(RSMError), quietly():
                found = rsm.optimize(goal(fit), block=choices.block, **choices.where)
                value = _predicted(found.predictions.iloc[0])
                lines.append((f"{word} {name}", f"{value} at {found.settings}."))
    return Conclusion("Best settings", tuple(lines))


def confirmed(confirmation: Confirmation) -> Conclusion:
    """Whether the confirmation runs gave what was predicted."""
    tone = _TONES[confirmation.confirmed]
    return Conclusion("Did the confirmation runs agree?", confirmation.lines, tone)


def _predicted(row: pd.Series) -> str:
    """A row of predictions, to the digits that its interval warrants."""
    low, high = row.get("lower", math.nan), row.get("upper", math.nan)
    text = row.map(writer_within(low, high))
    if math.isnan(high - low):
        return str(text["mean"])
    run = f"; one new run {text['pred_lower']} to {text['pred_upper']}"
    run *= not math.isnan(row["pred_lower"])
    return f"{text['mean']} (95% interval {text['lower']} to {text['upper']}{run})"


def _extent(optimum: Optimum, plausible: OptimumRegion) -> Iterator[str]:
    """Say where the true best settings lie, and which of them the runs leave open."""
    region, members, spans, free = optimum.region, plausible.members, [], []
    factors = region.factors
    for j, factor in enumerate(factors):
        if factor.role != "control" or optimum.space.idle[j]:
            continue
        coded = np.unique(members[:, j])
        if isinstance(factor, Categorical):
            whole = len(coded) == len(factor.levels)
            span = "at " + " or ".join(map(str, factor.decode(coded)))
        else:
            whole = np.ptp(coded) > _WHOLE * (region.high[j] - region.low[j]) > 0
            low, high = (factors.setting(j, x, unit=False) for x in coded[[0, -1]])
            span = f"{f'at {low}' if low == high else f'from {low} to {high}'} {factor.unit}"
        if whole:
            free.append(factor.name)
        else:
            spans.append(f"{factor.name} {span}".rstrip())
    if spans:
        yield f"With {plausible.level:.0%} confidence, the true best has {listing(spans)}."
    if free:
        yield f"The runs do not settle the best {listing(free)}."


def aim(goal: Goal) -> str:
    ends = zip(("above", "below"), goal.limits, strict=True)
    limits = " and ".join(f"{side} {number(end)}" for side, end in ends if math.isfinite(end))
    if getattr(goal.fit, "total", False):  # a spread whose limit only sets its scale
        limits = ""
    if isinstance(goal, Within):
        return f"keep {goal.name} {limits}"
    wish = f"{type(goal).__name__.lower()} {goal.name}"
    if isinstance(goal, Target) and goal.target is not None:
        wish = f"bring {goal.name} to {number(goal.target)}"
    return f"{wish} ({limits})" if limits else wish
