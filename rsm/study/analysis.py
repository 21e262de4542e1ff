"""From a study's results to its fits, its best settings, its conclusions and its next step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

import rsm
from rsm.core.arrays import Bools, Seed
from rsm.core.columns import split_limits
from rsm.core.design import Design
from rsm.core.display import Printable, counted, number
from rsm.core.errors import RSMError, listing, require_count, warn
from rsm.core.notes import Note, as_note, call, listening, option, quietly
from rsm.core.progress import Progress, part, report
from rsm.core.sheet import Sheet
from rsm.fitting.prediction.surface import SurfaceLike, as_surface
from rsm.fitting.result import Fit
from rsm.sheets.files import PathLike
from rsm.study import conclusions
from rsm.study.advice.next_step import (
    NextStep,
    after_refitting,
    choose,
    is_cured_by_runs,
    why_unconfirmed,
)
from rsm.study.advice.rounds import deciding, exploring, rivals_of
from rsm.study.conclusions import Conclusion
from rsm.study.data import Choices, Setting, StudyData
from rsm.study.fits import fit_response
from rsm.study.response import SPREAD, Response
from rsm.study.surface_choice import is_open
from rsm.surface.confirmation import Confirmation
from rsm.surface.goals import Goal, Maximize, Minimize, Target, Within
from rsm.surface.more_runs.rivals import USUAL_RUNS
from rsm.surface.optimum import Optimum, optimize
from rsm.surface.pareto import ParetoFront, front_around
from rsm.surface.window import OperatingWindow

_FITTING = 0.7  # its share of the work
_SAME_SETTINGS = 0.1  # coded units, so that confirmation runs may be at rounded settings


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Printable):
    """What `Study.analyze` found. Print it for the conclusions.

    The window, the Pareto front, the conclusions and the next step are worked out when first
    asked for.

    Attributes
    ----------
    fits : dict of str to Fit
        By response.
    optimum : Optimum or None
        None where no response has a goal or a specification.
    confirmation : Confirmation or None
        The verdict on the latest round, if that was at the best settings. Runs that confirm the
        fits are kept out of them, so that the settings which they confirm stand.
    study : Study or None
    """

    fits: Mapping[str, Fit]
    optimum: Optimum | None
    confirmation: Confirmation | None
    study: StudyData | None
    _heard: tuple[Note, ...]
    _rng: int

    @classmethod
    def of(
        cls, fits: Iterable[SurfaceLike], optimum: Optimum | None = None, notes: Iterable[str] = ()
    ) -> Analysis:
        """The analysis of fits and an optimum that were made without a `Study`."""
        every = list(dict.fromkeys([*fits, *(optimum.space.fits if optimum else ())]))
        names = [as_surface(fit, "An analysis").response for fit in every]
        named = {
            name if names.count(name) == 1 else f"{name} (fit {i})": fit
            for i, (name, fit) in enumerate(zip(names, every, strict=True), start=1)
        }
        return cls(named, optimum, None, None, tuple(map(as_note, notes)), 0)  # type: ignore[arg-type]

    @property
    def choices(self) -> Choices:
        """The study's choices, or without a study the defaults."""
        return self.study.choices if self.study else Choices()

    @property
    def _where(self) -> dict[str, Any]:
        assert self.optimum is not None
        own = self.choices
        return {"region": self.optimum.region, "block": own.block, "vary": own.vary or None}

    @cached_property
    def window(self) -> OperatingWindow | None:
        """Where a new run is likely to meet the specifications; None if that has no answer."""
        if self.optimum is None or self.optimum.probability is None:
            return None
        try:
            return self.window_at(self.choices.probability or 0.9)
        except RSMError:
            return None

    def window_at(self, probability: float) -> OperatingWindow:
        """Where a new run meets the specifications with this chance."""
        goals = self.optimum.goals if self.optimum else ()
        if not (limited := [goal for goal in goals if np.isfinite(goal.limits).any()]):
            raise RSMError("A window needs limits to meet, such as those of ", call("Within"), ".")
        return rsm.operating_window(*limited, probability=probability, **self._where)

    @cached_property
    def pareto_front(self) -> ParetoFront | None:
        """The best trade-offs, where there are two or three goals besides specifications."""
        try:
            return self.trade_offs() if self.optimum and self.optimum.feasible else None
        except RSMError:
            return None

    def trade_offs(self) -> ParetoFront:
        """The `pareto_front`, or else an error that says why there is none."""
        best = self.optimum
        if best is None or sum(not isinstance(goal, Within) for goal in best.goals) not in (2, 3):
            raise RSMError("A Pareto front needs two or three goals, besides specifications.")
        level, where = self.choices.probability, self._where
        block = where.pop("block")
        return front_around(lambda: best, best.goals, where, level, block, self._rng)

    def confirm(
        self,
        response: str,
        results: Sequence[float],
        *,
        at: Mapping[str, Setting] | None = None,
        control: Sequence[float] | None = None,
    ) -> Confirmation:
        """Judge runs that are not on the sheet, as `rsm.confirm` does; by default at the best."""
        best, block = self.optimum, None if control else self.choices.block
        if at is None and best is not None and response in best.predictions.index:
            controls = {response: control} if control else None
            return rsm.confirm(best, {response: results}, block=block, control=controls)
        at = at or (None if best is None else best.point.to_dict())
        return rsm.confirm(self.fits[response], results, at=at, block=block, control=control)

    def more_runs(self, *, rng: Seed = None, **options: Any) -> Design:
        """New runs from `rsm.next_runs`, whatever the `next_step` is.

        They are for the only response; or for the goals, if there are several or it has no terms.
        """
        fit, *others = self.fits.values()
        for_goals = others or as_surface(fit).is_flexible
        if for_goals and self.optimum is not None and options.keys() <= {"runs"}:
            count = require_count("runs", options.get("runs", USUAL_RUNS), least=2)
            return deciding(rivals_of(self.optimum, self.study, rng), count, self.study)
        if others:
            raise RSMError(f"Choose one of {listing(self.fits)} with ", option("responses"), ".")
        return exploring(fit, self.optimum, self.study, np.inf, rng, **options)

    @cached_property
    def next_step(self) -> NextStep:
        """The runs to make next, and why."""
        with quietly():
            step = choose(
                self.fits, self.optimum, self._flexible, self.confirmation, self.study, self._rng
            )
            return after_refitting(step, self.advice)

    def _flexible(self) -> Optimum:
        study = self.study
        assert self.optimum is not None
        polynomials = [name for name, fit in self.fits.items() if as_surface(fit).polynomial]
        if not study or not any(
            r.name in polynomials and is_open(study, r) for r in study.measured
        ):
            return self.optimum
        found = _analyzed(study, study.kept, (), self._rng, None, True)
        changed = any(found.fits[name].surface.is_flexible for name in polynomials)
        return (changed and found.optimum) or self.optimum

    @cached_property
    def advice(self) -> tuple[Note, ...]:
        """The faults that the checks found, each with its response. `Study.apply` takes one."""
        return tuple(
            Note(note, code=note.code, action=_cure(note), **{**note.values, "response": name})
            for name, fit in self.fits.items()
            if isinstance(fit, Fit)
            for note in (problem.note for problem in fit.check().problems)
        )

    @property
    def remarks(self) -> tuple[Note, ...]:
        """What was met in reading and fitting the runs."""
        return self._heard

    @property
    def notes(self) -> tuple[Note, ...]:
        """Every finding: the `remarks`, the `advice`, the optimum's notes, and any offer."""
        of_optimum = map(as_note, self.optimum.notes if self.optimum else ())
        offers = [self.next_step.offer] if self.next_step.offer else []
        return tuple(dict.fromkeys([*self.remarks, *self.advice, *of_optimum, *offers]))

    @cached_property
    def conclusions(self) -> tuple[Conclusion, ...]:
        """The answers to the questions that an experimenter has, the best settings first."""
        fits, optimum = self.fits, self.optimum
        found = [
            conclusions.best_settings(optimum)
            if optimum
            else conclusions.extremes(fits, self.choices)
        ]
        if self.confirmation is not None:
            found.append(conclusions.confirmed(self.confirmation))
        found += [conclusions.what_matters(fits), conclusions.adequacy(fits)]
        # Each response's first fault can cause its others, and the next step speaks of new runs.
        first = {note.values["response"]: note for note in reversed(self.advice)}
        reason = self.next_step.reason
        steps = [
            (name, Note("First see to the fault above, with ", action, "."))
            for name in fits
            if name in first and (action := first[name].action) and not is_cured_by_runs(action)
            if action is not reason.action or name != reason.values.get("response")
        ]
        found.append(Conclusion("What to do next", (*steps, *self.next_step.sections())))
        if remarks := [note for note in self.remarks if not optimum or note not in optimum.notes]:
            found.append(Conclusion("Notes", tuple(remarks)))
        return tuple(found)

    def sections(self) -> Iterator[str | pd.DataFrame]:
        for conclusion in self.conclusions:
            yield from conclusion.sections()

    def write_report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        columns: Iterable[str] = (),
        overwrite: bool = False,
    ) -> None:
        """Write the conclusions and their evidence as one HTML file, as `rsm.write_report` does."""
        rsm.write_report(path, self, title=title, columns=columns, overwrite=overwrite)

    def write_workbook(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the best settings, coefficients, ANOVA, predictions and residuals as ``.xlsx``."""
        from rsm.sheets.outputs import write_tables
        from rsm.study.files.workbook import result_tables

        tables = result_tables(self.fits, self.optimum, self.conclusions)
        write_tables(path, tables, overwrite=overwrite)


def _cure(fault: Note) -> rsm.Action | None:
    """Comparing fits only judges another equation: the cure is to give one."""
    compares = fault.action is not None and fault.action.function == "compare_fits"
    return option("model") if compares else fault.action


def analyze(study: StudyData, heard: Sequence[Note], rng: int, progress: Progress) -> Analysis:
    """Judge any confirmation runs by the runs before them; and unless they confirm, fit all."""
    finished, confirmation = study.finished, None
    if not study.kept.any():
        raise RSMError("Every run is left out, so none is left to fit.")
    if not finished.any():
        raise RSMError("No run has a result yet. Make the pending runs, and enter their results.")
    trial = _possible_confirmation(study) & finished
    if trial.any() and (finished & ~trial).any():
        before = _analyzed(study, study.kept & ~trial, heard, rng, part(progress, 0, 0.5))
        best = before.optimum
        confirmation = _judged(study, trial, best) if best else None
        if best and confirmation and not why_unconfirmed(confirmation, best):
            report(progress, 1)
            return replace(before, confirmation=confirmation)
        progress = part(progress, 0.5, 1)
    try:
        found = _analyzed(study, study.kept, heard, rng, progress)
    except RSMError as error:
        if finished.sum() < study.waiting.sum():
            so_far = f"Only {finished.sum()} of the {study.kept.sum()} runs are made so far. "
            raise type(error)(so_far, error.note) from None
        raise
    return replace(found, confirmation=confirmation)


def _analyzed(
    study: StudyData,
    used: Bools,
    earlier: Sequence[Note],
    rng: int,
    progress: Progress,
    flexible: bool = False,
) -> Analysis:
    heard, sheet, choices = list(earlier), study.runs(used), study.choices
    with listening(heard.append):
        _account_for_runs(study)
        sheet, spreads = _with_spreads(study, sheet)
        responses = [r for r in (*study.measured, *spreads) if _has_results(sheet.table, r)]
        flat = [each for each in responses if _needs_no_fit(sheet.table, each)]
        if len(flat) < len(responses):  # otherwise the fit says why there is no answer
            responses = [each for each in responses if each not in flat]
            for each in flat:
                warn(_unfitted(sheet.table[each.name].dropna(), each))
        fits, share = {}, _FITTING / len(responses)
        for i, response in enumerate(responses):
            report(progress, i * share)
            step = part(progress, i * share, (i + 1) * share)
            fits[response.name] = fit_response(study, sheet, response, rng, step, flexible)
        goals = [goal for each in responses for goal in _goals(each, fits[each.name], choices)]
        for each in study.responses:
            if each.expression is not None:
                goals += _goals(each, rsm.Cost(each.expression, each.name), Choices())
        optimum = None
        if choices.stray and not goals:
            warn(Note(option("stray"), " has no effect without a goal.", code="unused"))
        if goals:
            optimum = optimize(
                *goals,
                **choices.where,
                probability=choices.probability,
                block=choices.block,
                vary=choices.vary or None,
                rng=rng,
                progress=part(progress, _FITTING, 1),
            )
    report(progress, 1)
    # Of runs with no results at all, one note speaks for every response.
    pending = study.sheet.table.index[~study.finished]
    heard = [n for n in heard if n.code != "blank" or not set(n.values["runs"]) <= set(pending)]
    return Analysis(fits, optimum, None, study, tuple(dict.fromkeys(heard)), rng)


def _with_spreads(study: StudyData, sheet: Sheet) -> tuple[Sheet, list[Response]]:
    """The log spread of each response's readings, as a column and as a response."""
    stated, table, spreads = {each.name: each for each in study.responses}, sheet.table, []
    for name in (each.name for each in study.measured if each.name in sheet.readings):
        spread = name + SPREAD
        table = table.assign(**{spread: rsm.combine_readings(sheet, name)[spread].to_numpy()})
        spreads.append(stated.get(spread, Response(spread)))
    return replace(sheet, table=table), spreads


def _account_for_runs(study: StudyData) -> None:
    table, names = study.sheet.table, [each.name for each in study.measured]
    for run, reason in study.left_out.items():
        cells = table.loc[run, names].items()
        had = listing(f"{k} = {v if isinstance(v, str) else number(v)}" for k, v in cells)
        text = f"Left out run {run} ({reason}). It has {had}."
        warn(Note(text, code="left_out", runs=[run], reason=reason))
    if len(blank := table.index[study.kept & ~study.finished]):
        yet = " yet" * bool(study.waiting.any())
        text = f"Left out {counted(len(blank), 'run')} with no results{yet}: {listing(blank)}."
        warn(Note(text, code="pending", runs=blank.tolist()))


def _has_results(table: pd.DataFrame, response: Response) -> bool:
    if not (filled := table[response.name].notna().any()):
        text = f"Left out {response.name!r}, with no results yet."
        warn(Note(text, code="no_results", response=response.name))
    return bool(filled)


def _needs_no_fit(table: pd.DataFrame, response: Response) -> bool:
    """Whether every run gave the same, or lay past a limit, and so met any specification."""
    cells = table[response.name].dropna()
    values, sides = split_limits(cells.to_numpy()) or (cells.to_numpy(), np.zeros(len(cells)))
    if np.ptp(sides) or (not sides[0] and (values != values[0]).any()):
        return False
    sizes = table.loc[cells.index, response.size_column] if response.size_column else 1
    values, low, high = values.astype(float) / sizes, response.low, response.high
    meets_low = low is None or (sides[0] >= 0 and (values >= low).all())
    return bool(meets_low and (high is None or (sides[0] <= 0 and (values <= high).all())))


def _unfitted(cells: pd.Series, response: Response) -> Note:
    values = listing(each if isinstance(each, str) else number(each) for each in cells.unique())
    text = f"{response.name} is {values} in every run that has it, so it has no fit."
    text += " The best settings take no account of it." * bool(response.aim)
    return Note(text, code="no_variation", response=response.name)


def _goals(response: Response, fit: Fit | rsm.Cost, choices: Choices) -> Iterator[Goal]:
    low, high, goal = response.low, response.high, response.goal
    emphasis = {"importance": response.importance, "weight": response.shape}
    if goal == "maximize":
        yield Maximize(fit, low, response.enough, **emphasis)
        low = None
    elif goal == "minimize":
        yield Minimize(fit, response.enough, high, **emphasis)
        high = None
    elif not isinstance(goal, str | None):
        yield Target(fit, low, goal, high, **emphasis)
        low = high = None
    if low is not None or high is not None:
        yield Within(fit, low, high)
    if choices.stray and isinstance(fit, Fit) and (goal is not None or response.has_limits):
        yield Minimize(rsm.transmitted_variation(fit, choices.stray))


def _possible_confirmation(study: StudyData) -> Bools:
    """Mark the latest round, if it follows others and has only a setting and perhaps a control."""
    latest = study.latest & (len(study.history) > 1)
    return latest & (latest.any() and len(np.unique(study.design.coded[latest], axis=0)) <= 2)


def _judged(study: StudyData, trial: Bools, optimum: Optimum) -> Confirmation | None:
    """The verdict on the marked runs, if they are at the best settings and the center."""
    space, table = optimum.space, study.sheet.table[trial]
    planned = study.design.take(trial).natural
    coded = space.encode(optimum.point.to_dict() | planned.to_dict("list"))
    at_best, at_center = (
        (np.abs(coded - point) <= _SAME_SETTINGS).all(axis=1)
        for point in (optimum.coded, space.center)
    )
    if not at_best.any() or not (at_best | at_center).all():
        return None
    names = [name for name in optimum.predictions.index if name in table]
    if not (judged := [name for name in names if table[name][at_best].count()]):
        return None
    if not all(each.df for each in space.surfaces):
        return None
    settings = space.factors.decode_point(coded[at_best.argmax()])
    covariates = table.filter(compress(space.factors.names, space.factors.covariate))
    runs = table[judged].assign(**settings)
    runs = runs.assign(**covariates.astype(object).where(covariates.notna(), runs))
    # A control that is only a limit measures no shift, and the others alone would be biased.
    limited = [name for name in judged if split_limits(runs[name][~at_best].to_numpy())]
    control = runs[~at_best].drop(columns=limited).dropna(axis=1, how="all")
    has_control = any(name in control for name in judged)
    # Runs are judged as being of one size: so many trials, or so much exposure.
    sized = [each.size_column for each in study.measured if each.name in judged]
    sizes = table[list(filter(None, sized))].stack().dropna().unique()
    if len(sizes) > 1:
        return None
    weight = float(sizes[0]) if len(sizes) and all(sized) else None
    shift: dict[str, Any] = {"control": control} if has_control else {"block": study.choices.block}
    with quietly():
        return rsm.confirm(optimum, runs[at_best], weight=weight, **shift)
