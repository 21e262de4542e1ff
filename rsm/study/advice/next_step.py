"""What to do next, and why. All of the policy is in `first_design` and `choose`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

import rsm
from rsm.core.arrays import Seed
from rsm.core.design import Design
from rsm.core.display import Printable, counted
from rsm.core.factors.coding import FactorsLike
from rsm.core.factors.kinds import Continuous
from rsm.core.notes import Note, joined, option
from rsm.fitting.nonlinear.result import NonlinearFit
from rsm.fitting.prediction.surface import SurfaceLike
from rsm.fitting.result import Fit
from rsm.study.advice.prospects import Prospects, can_improve, is_screening
from rsm.study.advice.rounds import confirming, exploring, widening
from rsm.study.data import StudyData
from rsm.study.surface_choice import is_exact
from rsm.surface.confirmation import Confirmation
from rsm.surface.more_runs.follow_up import open_questions
from rsm.surface.more_runs.rivals import USUAL_RUNS
from rsm.surface.optimum import Optimum

_CONFIRMATIONS, _CONTROLS = 3, 2
_LEAST_ROUND = 3  # runs: one of them only measures the day's shift
_MENDING_ROUNDS, _MOST_ROUNDS = 3, 8  # so that every study ends, whatever its runs show
# What a run must be expected to gain after each round, in standard deviations of a run. A second
# round also shows how days differ. Later the bar rises, because rounds cost time. Set on the plants
# of benchmarks/campaigns.py, so that a campaign takes no more runs than the textbook's.
_WORTH_A_RUN = 0.02, 0.025, 0.045, 0.3, 0.4, 0.5
# Beyond two for each term. Runs that are placed for a goal do more than further screening would.
_SPARE_SCREENING_RUNS, _SPARE_WITH_GOAL = 4, 2
_FIRST_SHARE = 0.6  # of a budget, for screening
_MUCH = 1.0  # a round's gain, in standard deviations of a run, that is not passed over in silence
_SHARPENING_ROUNDS = 2
_VAGUE = 0.05  # a standard error, over its estimate: about 10% either way at 95%. A judgment.
_FAR = 0.25  # coded units from other runs
_FINAL = {"confirm", "confirmed", "no_goal", "no_effect", "out_of_reach", "budget"}
_CURED_BY_RUNS = {"add_axial", "next_runs"}


@dataclass(frozen=True, eq=False, repr=False)
class NextStep(Printable):
    """What an `Analysis` advises.

    Attributes
    ----------
    reason : Note
        Its code is ``"pending"``; for new runs ``"explore"``, ``"narrow"``, ``"move"``,
        ``"refine"``, ``"sharpen"`` or ``"confirm"``; and for a study that is done
        ``"confirmed"``, ``"no_goal"``, ``"no_effect"``, ``"out_of_reach"`` or ``"budget"``.
    offer : Note or None
        Wider ranges, where the best settings seem to lie past them. Only the experimenter knows
        whether they are safe. `Study.apply` takes it up, in place of the `design`.
    """

    reason: Note
    _plan: Callable[[], Design] | None = None
    offer: Note | None = None

    @cached_property
    def design(self) -> Design | None:
        """The new runs, for `Study.extend`, or None if there are none to add.

        They are worked out when first asked for.
        """
        return None if self._plan is None else self._plan().replace(notes=[self.reason])

    @property
    def adds_runs(self) -> bool:
        """Whether there is a `design`."""
        return self._plan is not None

    def sections(self) -> Iterator[str]:
        yield from filter(None, (self.reason, self.offer))


def first_design(
    factors: FactorsLike, model: str | None, budget: int | None, has_goal: bool, **options: Any
) -> rsm.Recommendation:
    """What `rsm.recommend` finds, made smaller where later rounds have better use for the runs."""
    usual = rsm.recommend(factors, model, **options)
    budget = budget or 2 * len(usual.design) + _CONFIRMATIONS
    share = budget - _CONFIRMATIONS
    if usual.purpose == "screen":
        extra = _SPARE_WITH_GOAL if has_goal else _SPARE_SCREENING_RUNS
        share = min(2 * len(usual.model) + extra, int(_FIRST_SHARE * budget))
        # Without its center and curves, a small budget would end at a corner.
        definitive = 4 * (len(usual.model) // 2) + 1
        share, options["purpose"] = max(share, definitive * (definitive <= budget)), "screen"
    if len(usual.design) <= share:
        return usual
    share = min(max(share, len(usual.model) + _LEAST_ROUND), budget)
    return rsm.recommend(factors, model, max_runs=share, **options)


def choose(
    fits: Mapping[str, SurfaceLike],
    optimum: Optimum | None,
    flexible: Callable[[], Optimum],
    confirmation: Confirmation | None,
    study: StudyData | None,
    rng: Seed,
) -> NextStep:
    """Finish the runs; mend the model; improve the settings while that pays; confirm; stop.

    `flexible` gives the optimum on Gaussian processes, wherever they can be fitted.
    """
    if study and (waiting := _waiting(study)):
        reason = f"Make the {counted(waiting, 'run')} of the latest round, and enter the results."
        return NextStep(Note(reason, code="pending"))
    budget, rounds = (study.runs_left, _rounds(study)) if study else (math.inf, 1)
    if optimum is None:
        reason = "State a goal or a specification for a response, to get the best settings."
        step = _mend(fits, None, study, budget, rounds, rng) or _sharpen(fits, study, budget, rng)
        return step or NextStep(Note(reason, code="no_goal"))
    prospects = Prospects(optimum, flexible, study, rng)
    failure = why_unconfirmed(confirmation, optimum) if confirmation else None
    spare = budget - _CONFIRMATIONS
    if rounds == 1 and spare < _LEAST_ROUND and prospects.gain(USUAL_RUNS) > _MUCH:
        spare = budget  # settings so much in doubt are not worth confirming
    if confirmation and not failure:
        text = "The best settings are confirmed: use them."
        step = NextStep(Note(text, _what_is_left(fits, prospects), code="confirmed"))
    else:
        step = (
            _mend(fits, optimum, study, spare, rounds, rng)
            or _improve(prospects, failure, spare, rounds)
            or _conclude(fits, prospects, bool(failure), budget, rounds)
        )
    return replace(step, offer=widening(optimum) if study and spare >= _LEAST_ROUND else None)


def why_unconfirmed(confirmation: Confirmation, optimum: Optimum) -> str | None:
    """Runs can agree with a wide prediction, and still miss what was asked for."""
    if not confirmation.confirmed:
        return "did not agree"
    observed = confirmation.table["observed"]
    for goal in optimum.goals:
        if goal.name in observed and not goal.limits[0] <= observed[goal.name] <= goal.limits[1]:
            return f"missed the specification of {goal.name}"
    return None


def _mend(
    fits: Mapping[str, SurfaceLike],
    optimum: Optimum | None,
    study: StudyData | None,
    spare: float,
    rounds: int,
    rng: Seed,
) -> NextStep | None:
    """Runs for a model that cannot be tested, or that lacks terms which the runs cannot give."""
    if spare < 2 or rounds > _MENDING_ROUNDS:
        return None
    for name, fit in fits.items():
        if not isinstance(fit, Fit) or fit.surface.polynomial is None:
            continue
        if optimum and is_screening(fit) and _shows_curves(fit) and can_improve(optimum):
            continue  # the runs for the goal settle those doubts that bear on it
        faults = [each.message for each in fit.check().problems if is_cured_by_runs(each.action)]
        untested = ["The model uses up every run, and so cannot be tested."] * (not fit.surface.df)
        if why := joined(untested or faults[:1] or open_questions(fit)):
            reason = Note(f"Make more runs, for {name}. ", why, code="explore", response=name)
            return NextStep(reason, partial(exploring, fit, optimum, study, spare, rng))
    return None


def _sharpen(
    fits: Mapping[str, SurfaceLike], study: StudyData | None, spare: float, rng: Seed
) -> NextStep | None:
    """With no goal, an equation is fitted for its parameters: a round for them, or two if vague."""
    rounds = len(study.history) if study else 1
    if spare < _LEAST_ROUND or rounds > _SHARPENING_ROUNDS:
        return None
    for name, fit in fits.items():
        if not isinstance(fit, NonlinearFit) or fit.adequate is False:
            continue
        if rounds <= 1 or _is_vague(fit):
            text = f"Make more runs, to sharpen the parameters of {name}."
            reason = Note(text, code="sharpen", response=name)
            return NextStep(reason, partial(exploring, fit, None, study, spare, rng))
    return None


def _is_vague(fit: NonlinearFit) -> bool:
    if not fit.surface.df:
        return True
    errors = fit.coefficients["std_error"][fit.parameters.index]
    return bool((errors > _VAGUE * fit.parameters.abs()).any())


def _improve(
    prospects: Prospects, failure: str | None, spare: float, rounds: int
) -> NextStep | None:
    """Runs among the settings that may be better, if they are expected to gain enough."""
    optimum = prospects.optimum
    if spare < _LEAST_ROUND or rounds >= _MOST_ROUNDS - 1 or not can_improve(optimum):
        return None
    if prospects.is_enough and not failure:
        return None
    count = int(spare if spare < USUAL_RUNS + _LEAST_ROUND else USUAL_RUNS)
    runs, moving = f"Make {counted(count, 'run')}", prospects.moving
    if any(map(is_screening, optimum.space.fits)):
        text = f"{runs} where the best may lie, as screening says little yet of the best {moving}."
        return NextStep(Note(text, code="narrow", runs=count), partial(prospects.narrowing, count))
    gain = prospects.gain(count)
    if prospects.is_hopeless or not (failure or gain > _WORTH_A_RUN[rounds - 1] * count):
        return None
    if failure:
        code, why = "refine", f"around the best settings, as the confirmation runs {failure}"
    elif prospects.judge is not optimum:
        code, why = "refine", f"around the best {moving}, as a polynomial may be off there"
    elif _is_far_from_runs(optimum):
        code, why = "move", f"toward the best {moving}, as no run has been near that point yet"
    else:
        code, why = "refine", f"around the best {moving}, as a nearby point may well be better"
    reason = Note(f"{runs} {why}.", code=code, runs=count, gain=gain)
    return NextStep(reason, partial(prospects.deciding, count))


def _conclude(
    fits: Mapping[str, SurfaceLike], prospects: Prospects, failed: bool, budget: float, rounds: int
) -> NextStep:
    """Confirm the best settings, or say why the study ends without that."""
    optimum, space = prospects.optimum, prospects.optimum.space
    if not optimum.feasible:
        reason = "No setting here meets every limit. Loosen one, or study other ranges."
        return NextStep(Note(reason, code="out_of_reach"))
    left = _what_is_left(fits, prospects)
    if budget < 2 or rounds >= _MOST_ROUNDS:
        stop = "The budget of runs is spent" if budget < 2 else "The rounds are many"
        text = Note(stop, ", so use the best settings, although they are not confirmed.", left)
        return NextStep(
            Note(text, code="budget", action=option("max_runs") if budget < 2 else None)
        )
    if prospects.is_flat and not left:
        reason = (
            "No factor shows a clear effect, so the best settings are only a guess. Study wider "
            "ranges, or other factors."
        )
        return NextStep(Note(reason, code="no_effect"))
    exact = all(
        is_exact(each.observed, each.run_variance(each.observations.coded[:1]))
        for each in space.fitted
    )
    count = 1 if exact else int(min(_CONFIRMATIONS, budget))
    # Until there are blocks enough to say how days differ, runs at the center cancel the shift.
    blocks = [each.new_block for each in space.surfaces if each.new_block]
    shifts = any(each.few for each in blocks) if blocks else failed and not exact
    apart = not np.allclose(optimum.coded, space.center, atol=0.1)
    controls = _CONTROLS if shifts and apart and budget >= count + _CONTROLS else 0
    reason = f"Make {counted(count, 'confirmation run')} at the best settings"
    if controls:
        reason += f", and {controls} at the center to measure any shift since the earlier runs"
    plan = partial(confirming, optimum, count, controls, prospects.study)
    why = left or " Searching further is expected to gain little." * can_improve(optimum)
    return NextStep(Note(reason, ".", why, code="confirm"), plan)


def _what_is_left(fits: Mapping[str, SurfaceLike], prospects: Prospects) -> str:
    """Where a study ends with much still to gain, say so."""
    asked = (note for fit in fits.values() if isinstance(fit, Fit) for note in open_questions(fit))
    curved = any(note.code == "no_curvature" for note in asked)
    if not (curved or prospects.gain(USUAL_RUNS) > _MUCH):
        return ""
    return (
        " They are the best that these runs show, but more runs may well find clearly better ones."
    )


def _rounds(study: StudyData) -> int:
    """How many there have been, since the last that went past the ranges of those before."""
    coded, count = study.design.coded, 0
    seen = np.zeros(len(coded), dtype=bool)
    for each in study.history:
        own = study.sheet.table.index.isin(each.runs)
        old, new = coded[seen], coded[own]
        past = len(old) and ((new > old.max(0) + _FAR) | (new < old.min(0) - _FAR)).any()
        count, seen = 1 if past else count + 1, seen | own
    return count


def _waiting(study: StudyData) -> int:
    """The runs of the latest round that come after the last with a result. One alone was lost."""
    order = study.sequence
    blank = study.waiting[order[(study.latest & study.kept)[order]]]
    last = int(np.logical_and.accumulate(blank[::-1]).sum())
    return last if last > 1 or blank.all() else 0


def after_refitting(step: NextStep, advice: Iterable[Note]) -> NextStep:
    """A step that takes the fits as final must wait for any other transform or family."""
    fault = next((note for note in advice if is_of_scale(note.action)), None)
    if fault is None or fault.action is None or step.reason.code not in _FINAL:
        return step
    name, reason = fault.values["response"], step.reason
    first = Note(f"First fit {name} with ", fault.action, ", which may change the best settings. ")
    reason = Note(first, "As the fit stands: ", reason, code=reason.code, response=name)
    return replace(step, reason=reason)


def is_of_scale(action: rsm.Action | None) -> bool:
    """Whether an action is to fit with another transform or family."""
    return bool(action and not action.function and action.options.keys() & {"transform", "family"})


def is_cured_by_runs(action: rsm.Action | None) -> bool:
    """Whether an action is to make more runs, which the next step sees to."""
    return action is not None and action.function in _CURED_BY_RUNS


def _shows_curves(fit: Fit) -> bool:
    """Whether some run has one factor at its middle and another at an end, unlike a factorial."""
    ends = np.abs(fit.surface.observations.coded[:, fit.factors.are(Continuous)]) > 0.5
    return bool((ends.any(axis=1) != ends.all(axis=1)).any())


def _is_far_from_runs(optimum: Optimum) -> bool:
    surface, (i, *_) = next(iter(optimum.space.fitted.items()))
    gaps = np.abs(surface.observations.coded - optimum.space.own(i, optimum.coded[None]))
    return bool(gaps[:, surface.used].max(axis=1, initial=0).min() > _FAR)
