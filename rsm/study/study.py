"""A study: runs, with what they are for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
import pandas as pd

import rsm
from rsm.core.arrays import Seed
from rsm.core.columns import is_table, matching
from rsm.core.design import Design, as_design
from rsm.core.display import Printable, counted
from rsm.core.errors import RSMError, listing, unknown
from rsm.core.factors.coding import FactorsLike
from rsm.core.factors.kinds import Factor
from rsm.core.notes import Note, joined, listening, option
from rsm.core.progress import Progress
from rsm.core.regions.reading import read_expression
from rsm.core.roles import is_bookkeeping
from rsm.core.sheet import Sheet
from rsm.core.wording import plain
from rsm.sheets.files import PathLike
from rsm.sheets.storing import Origin, load, store
from rsm.sheets.writing import as_seed, run_order
from rsm.study.columns import Results, entered, likely_counts, with_columns
from rsm.study.data import Choices, Round, RunName, StudyData, as_record
from rsm.study.files.opening import as_columns, opened, with_responses
from rsm.study.files.settings import besides_settings
from rsm.study.response import Response, ResponsesLike, as_responses

if TYPE_CHECKING:
    from rsm.core.models.nonlinear import Nonlinear
    from rsm.optimality.priors.prior import PriorLike
    from rsm.study.advice.rounds import Ranges
    from rsm.study.analysis import Analysis

_OF_STUDY = {each.name for each in fields(Choices)}
_OF_RESPONSE = {each.name for each in fields(Response)} - {"name"}


class Study(StudyData, Printable):
    """Runs with their responses, goals, choices of fit and history. Its run sheet keeps it all.

    A study never changes: each method that would change it returns a new one.

    Parameters
    ----------
    design : Design
        The first round of runs.
    responses : str, Response, or a sequence of them
    rng : int or Generator, optional
        For the run order.
    randomize : bool
    **choices
        ``max_runs``, the budget for all rounds; ``constraints``, ``hold``, ``region``, ``block``
        and ``probability``, as in `rsm.optimize`; ``stray``, the standard deviations of factors
        whose variation the best settings should pass on little of; ``vary``, as in `rsm.optimize`;
        ``blocks`` and ``covariates``, as in `rsm.fit`.

    Attributes
    ----------
    responses : tuple of Response
    choices : Choices
    left_out : dict
        The reason, for each run that is kept out of the fits.
    history : tuple of Round
    seeds : tuple of int
        Of each round's run order.

    Examples
    --------
    >>> design = rsm.central_composite({"time": (80, 90), "temp": (170, 180)}, center=4)
    >>> study = Study(design, Response("yield", goal="maximize"), rng=1)
    >>> time, temp = study.pending["time"], study.pending["temp"]
    >>> noise = np.random.default_rng(1).normal(0, 0.1, 12)
    >>> study = study.record({"yield": 82 - (time - 87) ** 2 / 9 - (temp - 176) ** 2 / 9 + noise})
    >>> analysis = study.analyze()
    >>> analysis.optimum.point.round().to_dict(), analysis.next_step.reason.code
    ({'time': 87.0, 'temp': 176.0}, 'confirm')
    """

    _origin: Origin
    _heard: tuple[Note, ...]

    def __init__(
        self,
        design: Design,
        responses: ResponsesLike,
        *,
        rng: Seed = None,
        randomize: bool = True,
        **choices: Any,
    ) -> None:
        design, seed = as_design(design), as_seed(rng)
        order = run_order(design, seed if randomize else None)
        vars(self).update(
            sheet=Sheet(design.natural, design, (), order),
            responses=(),
            choices=Choices(),
            left_out={},
            history=(Round(tuple(design.ids.tolist()), design.name),),
            seeds=(seed,) if randomize else (),
            columns=(),
            _origin=Origin(),
            _heard=(),
        )
        vars(self).update(vars(self.measure(responses).change(**choices)))

    @classmethod
    def plan(
        cls,
        factors: FactorsLike,
        responses: ResponsesLike,
        *,
        max_runs: int | None = None,
        model: str | Nonlinear | None = None,
        prior: PriorLike = None,
        blocks: int | None = None,
        hard_to_change: str | Iterable[str] = (),
        whole_plots: int | None = None,
        constraints: str | Iterable[str] = (),
        rng: Seed = None,
        progress: Progress = None,
        **choices: Any,
    ) -> Study:
        """Begin with the design that `rsm.recommend` puts first.

        `max_runs` is the budget for the whole study, so the design leaves room for later runs
        where it can. It may instead be an optimal one where there are `blocks`, factors that are
        `hard_to_change`, a `prior` for the first response with a family, or an equation with a
        guess. An equation with none, or a Gaussian process, gets runs that are spread evenly. With
        a `Guess` of what matters, a family that states no trials or exposure is given enough.
        The other arguments are those of `Study` and of `rsm.optimal_design`.
        """
        from rsm.study.plans.first_round import Brief, shortlist, with_parts

        seed, wanted = as_seed(rng), as_responses(responses)
        hard, limits = ([x] if isinstance(x, str) else [*x] for x in (hard_to_change, constraints))
        brief = Brief(
            factors, wanted, model, prior, limits, max_runs, blocks, hard, whole_plots, seed
        )
        design, sized = with_parts(shortlist(brief, progress)[0].design, wanted, prior)
        return cls(design, sized, rng=seed, max_runs=max_runs, **choices)

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        factors: FactorsLike | Sequence[Factor | str] | None = None,
        responses: ResponsesLike | None = None,
        columns: Iterable[str] | None = None,
        plan: PathLike | Literal[False] | None = None,
        worksheet: str | None = None,
        decimal: Literal[".", ","] | None = None,
        encoding: str | None = None,
    ) -> Study:
        """Open a run sheet of any version, or any table of runs.

        Parameters
        ----------
        path : path
        factors : mapping, or sequence of factors or of names, optional
            A plain table's. By default its other columns, if they repeat as settings do.
        responses : str, Response, or a sequence of them, optional
            A plain table's; by default its other columns of numbers. For a run sheet they add
            to those of the plan, and what a `Response` states replaces what the plan does.
        columns, plan, worksheet, decimal, encoding
            As in `rsm.read_sheet`.
        """
        asked = () if responses is None else as_responses(responses)
        columns = (columns,) if isinstance(columns, str) else tuple(columns or ())
        names = [each.name for each in asked if each.is_entered]
        form = {"plan": plan, "worksheet": worksheet, "decimal": decimal, "encoding": encoding}
        read = partial(load, path, factors=factors, columns=columns, also_planned=True, **form)
        heard: list[Note] = []
        with listening(heard.append):
            stored = with_responses(read, names)
            study = cls.__new__(cls)
            vars(study).update(opened(stored, as_columns(factors), asked, columns, Path(path).name))
        study = study._with(_origin=stored.origin, _heard=tuple(dict.fromkeys(heard)))
        return study._measuring({each.name: each for each in study.responses})

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the run sheet, ``.xlsx`` or ``.csv``, with all that was typed into it before.

        Without `overwrite`, it refuses a file that has changed since it was opened, or that
        holds anything which the study does not.
        """
        store(
            path,
            self.run_sheet,
            study=as_record(self._planned()),
            seeds=self.seeds,
            summary=list(self._summary()),
            origin=self._origin,
            overwrite=overwrite,
        )

    def analyze(
        self, rng: Seed = None, *, responses: Iterable[str] | None = None, progress: Progress = None
    ) -> Analysis:
        """Fit each response, and find the best settings and the next step.

        Without `rng`, a study always gives the same answer. `progress` is told the share of the
        work that is done, and stops it by returning False. `responses` names the only ones to fit.
        """
        from rsm.study.analysis import analyze  # here, so that opening a study loads no estimator

        study = self
        if responses is not None:
            names = [responses] if isinstance(responses, str) else responses
            wanted = {each.name: each for each in map(self.response, names)}
            study = self._measuring(wanted)
        analysis = analyze(study, self._heard, 0 if rng is None else as_seed(rng), progress)
        if not (hints := list(likely_counts(study.sheet.table, study.measured))):
            return analysis
        said = {note.values["response"] for note in analysis.advice if note.code == "family"}
        said |= {note.values["response"] for note in analysis.remarks if note.code == "binomial"}
        unsaid = [note for note in hints if note.values["response"] not in said]
        return replace(analysis, _heard=(*analysis.remarks, *unsaid))

    @property
    def remarks(self) -> tuple[Note, ...]:
        """What was met in reading its file."""
        return self._heard

    @property
    def next_seed(self) -> int:
        """The seed of the next round's run order, which follows from those of the earlier ones."""
        return as_seed(np.random.default_rng([*self.seeds, len(self.sheet)]))

    @property
    def pending(self) -> pd.DataFrame:
        """The settings of the runs with no results, in run order and natural units, by run id.

        A run that was still blank when a later round was added is lost, and not among them.
        """
        rows = self.sequence
        rows = rows[self.waiting[rows]]
        return self.sheet.table.iloc[rows][list(self.design.factors.names)]

    def record(self, results: Results, runs: Iterable[RunName] | None = None) -> Self:
        """Enter results, by response, for the `pending` runs in their order.

        NaN leaves a result blank. To enter or correct other runs, name them in `runs`. A
        value past a limit is text, such as ``"<0.05"``. Other columns of the sheet can be entered
        too: a factor's settings as they were actually run, a covariate, or the trials.
        """
        names = self.pending.index if runs is None else pd.Index([*map(self._run, runs)])
        if not is_table(results):
            raise RSMError(f"Give results by response, as in {{{self.responses[0].name!r}: ...}}.")
        if not len(names):
            raise RSMError("No run is pending. To correct results, give ", option("runs"), ".")
        factors = [*self.design.factors, *self.design.measured]
        return self._with(sheet=entered(self.sheet, names, results, factors))

    def begun_with(self, made: Sheet) -> Self:
        """Take the results and other columns of a table that holds the design's first runs.

        Runs with a result come first in the run order, as they were made.
        """
        others = besides_settings(made.table, self.design)
        names = [each.name for each in self.measured]
        others = others.rename(columns=lambda each: matching(each, names) or each)
        table = self.table.assign(**others.set_axis(self.table.index[: len(made)]))
        study = self._with(sheet=replace(self.sheet, table=table)).measure(self.responses)
        earlier = np.arange(len(made)) if made.run_order is None else made.run_order
        when = np.where(
            study.finished, np.resize(earlier, len(table)), np.asarray(self.sheet.run_order)
        )
        order = np.lexsort((when, ~study.finished)).argsort() + 1
        return study._with(sheet=replace(study.sheet, run_order=order))

    def extend(self, design: Design | None, reason: str | None = None, *, rng: Seed = None) -> Self:
        """Add a round of runs, as a new block, with a `reason` for the history.

        `design` holds the new runs only, or the study's own and then the new ones, as from
        `rsm.add_axial`. Their order follows from the study's seeds, unless `rng` is given.
        """
        if design is None:
            raise RSMError("There are no runs to add. The next step's reason says why.")
        study, design = self._planned(), as_design(design)
        old, n = study.design, len(study.sheet)
        if _continues(design, old, study.sheet.table) and design.factors == old.factors:
            design = design.replace(coded=np.vstack([old.coded, design.coded[n:]]))
        elif not _continues(design, old, old):
            reason = reason or joined(design.notes) or design.name
            design = rsm.join(old, design)
        # A run that was deleted from the sheet keeps its id.
        last = max(old.ids.max(), *(run for each in study.history for run in each.runs))
        design = design.replace(ids=np.append(old.ids, last + 1 + np.arange(len(design) - n)))
        new = design.take(slice(n, None))
        seed = study.next_seed if rng is None else as_seed(rng)
        order, fresh = (
            np.asarray(study.sheet.run_order),
            new.natural.assign(**study.sheet.prefilled),
        )
        sheet = replace(
            study.sheet,
            table=pd.concat([study.sheet.table, fresh.rename_axis(study.sheet.table.index.name)]),
            design=design,
            run_order=np.append(order, order.max() + run_order(new, seed)),
        )
        # Made with the new runs, a lost one would be fitted in the wrong block.
        blank, made = study.pending.index, study.finished[study.latest].sum()
        lost = tuple(blank.tolist()) if len(blank) < made else ()
        added = Round(
            tuple(new.ids.tolist()), str(plain(reason or joined(design.notes[-1:]))), lost
        )
        return study._with(sheet=sheet, history=(*study.history, added), seeds=(*self.seeds, seed))

    def widen(self, ranges: Ranges) -> Self:
        """Give factors wider ranges, by name, and add a round of runs that reaches the new ends."""
        from rsm.study.advice.rounds import widened

        study = self._planned()
        if (optimum := study.analyze().optimum) is None:
            raise RSMError("State a goal or a specification, to say what wider ranges are for.")
        spans = listing(f"{name} from {low:g} to {high:g}" for name, (low, high) in ranges.items())
        return study.extend(widened(study, optimum, ranges), f"Try {spans}.")

    def leave_out(self, run_id: RunName, reason: str) -> Self:
        """Keep a run out of every fit. It stays on the sheet, and reports give the reason."""
        if not isinstance(reason, str) or not reason.strip():
            raise RSMError("Say why the run is left out, as in 'the seal leaked'.")
        return self._with(left_out={**self.left_out, self._run(run_id): reason})

    def put_back(self, run_id: RunName) -> Self:
        """Fit a run that was left out again."""
        run = self._run(run_id)
        return self._with(left_out={k: why for k, why in self.left_out.items() if k != run})

    def measure(self, responses: ResponsesLike) -> Self:
        """Add responses, or replace those of the same names. A column of results is kept."""
        added = {each.name: each for each in as_responses(responses)}
        for name in added.keys() & self.design.factors.names:
            raise RSMError(f"{name!r} cannot be both a response and a factor.")
        return self._measuring({each.name: each for each in self.responses} | added)

    def _measuring(self, responses: Mapping[str, Response]) -> Self:
        study = self._with(responses=tuple(responses.values()))
        if not study.measured:
            raise RSMError("A study needs a response that is measured.")
        for text in filter(None, (each.expression for each in study.responses)):
            read_expression(text, study.design.factors, "goal")
        return study._with(sheet=with_columns(study.sheet, study.measured))

    def change(self, response: str | None = None, /, **changes: Any) -> Self:
        """Change the study's choices, or options of the named `Response`; by default of each.

        Examples
        --------
        >>> study = Study(rsm.full_factorial(2), "haze", rng=1)
        >>> study.change("haze", goal="minimize", transform="log").responses
        (Response('haze', goal='minimize', transform='log'),)
        """
        for name in changes.keys() - _OF_STUDY - _OF_RESPONSE:
            raise unknown("option", name, sorted(_OF_STUDY | _OF_RESPONSE))
        own, shared = (
            {k: changes[k] for k in changes.keys() & of} for of in (_OF_RESPONSE, _OF_STUDY)
        )
        if not changes:
            return self
        named = self.measured if response is None else [self.response(response)]
        changed = self._with(choices=replace(self.choices, **shared))._measuring(
            {r.name: replace(r, **own) if r in named else r for r in self.responses}
        )
        design, own_choices = changed.design, changed.choices
        covariates = {each.name: each for each in design.measured}
        for name in {*shared.get("stray", ()), *shared.get("vary", ())} - covariates.keys():
            design.factors.position(name)
        if shared.keys() & {"constraints", "hold"}:  # so that no study is saved with a slip in them
            held = dict(own_choices.hold)
            for name in held.keys() & covariates:
                covariates[name].encode([held.pop(name)])
            design.region.cut(own_choices.constraints).hold(held)
        return changed

    def forget(self, *options: str, response: str | None = None) -> Self:
        """Put options back to their defaults: the study's, or a response's; by default each's."""
        defaults = vars(Choices()) | vars(Response("any"))
        return self.change(response, **{name: defaults.get(name) for name in options})

    def differs_from(self, other: Study) -> bool:
        """Whether its goals, choices or runs left out are not those of the other."""
        own, others = ((s.responses, s.choices, s.left_out) for s in (self, other))
        return own != others

    def apply(self, note: Note) -> Self:
        """Carry out the action of one of an analysis's notes."""
        action, name = note.action, note.values.get("response")
        if note.code == "unplanned_response":
            return self.measure(note.values["column"])
        if action is None or any(value is ... for value in action.options.values()):
            raise RSMError(f"This note has no action that can be carried out for you: {note}")
        options = dict(action.options)
        match action.function:
            case None:
                return self.change(name, **options)
            case "fit_huber":
                return self.change(name, huber=True)
            case "study.leave_out":
                left_out = dict.fromkeys(map(self._run, options["runs"]), f"an outlier in {name}")
                return self._with(left_out={**self.left_out, **left_out})
            case "add_axial":
                return self.extend(rsm.add_axial(self.design, **options), note)
            case "study.widen":
                return self.widen(**options)
            case "next_runs":
                return self.extend(self.analyze().next_step.design)
        raise RSMError("This is no change to a study. Use ", action, " yourself.")

    def _run(self, name: RunName) -> RunName:
        for label in self.sheet.table.index.tolist():
            if name in (label, str(label)):
                return label
        raise RSMError(f"There is no run {name!r}. The runs are {listing(self.sheet.table.index)}.")

    def _with(self, **changes: Any) -> Self:
        study = object.__new__(type(self))
        vars(study).update({k: v for k, v in vars(self).items() if k != "_as_run"} | changes)
        return study

    def _planned(self) -> Self:
        """The same study with a plan, in which every run has a number."""
        if self.sheet.design is not None:
            return self
        ids = dict(zip(self.sheet.table.index, self.design.ids.tolist(), strict=True))
        blocks: Literal[False] | None = False if self.choices.blocks is False else None
        return self._with(
            sheet=self.run_sheet,
            columns=(),
            choices=replace(self.choices, blocks=blocks, covariates=None),
            left_out={ids[run]: reason for run, reason in self.left_out.items()},
            history=tuple(
                replace(r, runs=tuple(map(ids.__getitem__, r.runs))) for r in self.history
            ),
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Study):
            return NotImplemented
        return _contents(self._planned()) == _contents(other._planned())

    __hash__ = None  # type: ignore[assignment]
    __repr__ = Printable.__repr__

    def _summary(self) -> Iterator[tuple[str, list[str]]]:
        aims = [f"{each.aim[0].upper()}{each.aim[1:]}." for each in self.responses if each.aim]
        design, own = self.design, [each for each in self.responses if each.model]
        planned = design.model not in (None, *(each.model for each in own))
        parts = {
            "Goals": aims,
            "Models": [f"Planned: {design.model}"] * planned
            + [f"{each.name}: {each.model}" for each in own]
            + [f"{each.name} = {each.expression}" for each in self.responses if each.expression],
            "Rounds": [f"{_span(each.runs)}: {each.reason}" for each in self.history],
            "Left out": [f"Run {run}: {reason}" for run, reason in self.left_out.items()],
        }
        return ((heading, lines) for heading, lines in parts.items() if lines)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A study cannot be changed. Its methods return new ones.")

    def sections(self) -> Iterator[str | pd.DataFrame]:
        pending = self.pending
        yield f"{self.design.headline}. {counted(len(pending), 'run')} pending."
        yield from ("\n  ".join([heading, *lines]) for heading, lines in self._summary())
        yield from self._heard
        yield from () if self.finished.any() else self.design.notes
        if texts := self.design.region.texts:
            yield "\n  ".join(["Constraints", *texts])
        rows = self.sheet.table.index.get_indexer(pending.index)
        groups = {each.name: np.asarray(each.labels)[rows] for each in self.design.groupings}
        yield pending.assign(**groups)[[*groups, *pending]] if len(pending) else self.sheet.table


def _continues(design: Design, old: Design, settings: Design | pd.DataFrame) -> bool:
    """Whether a design has the old one's runs, at these settings, and then more."""
    if len(design) <= len(old) or design.factors.names != old.factors.names:
        return False
    first = design.take(slice(len(old)))
    same = np.allclose(old.factors.encode(first), old.factors.encode(settings), rtol=0, atol=1e-9)
    return same and np.array_equal(first.ids, old.ids)


def _contents(study: Study) -> list[object]:
    design, table = study.design, study.sheet.table
    filled = table.mask(table == "").dropna(axis=1, how="all")
    groups = [each.name for each in design.groupings]
    own = [c for c in filled if c == "notes" or not (is_bookkeeping(c) or c in groups)]
    labels = design.ids, study.sheet.run_order, *(each.labels for each in design.groupings)
    return [
        as_record(study),
        study.seeds,
        (design.factors, design.model, design.name, design.region.texts, design.variance_ratio),
        design.natural.to_dict(),
        [np.asarray(each).tolist() for each in labels],
        [(each.name, each.ratio) for each in design.groupings],
        (design.measured, design.covariate_terms),
        {name: filled[name].dropna().to_dict() for name in own},
    ]


def _span(runs: Sequence[RunName]) -> str:
    return f"Run {runs[0]}" if len(runs) == 1 else f"Runs {min(runs)} to {max(runs)}"
