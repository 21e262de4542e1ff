"""What confirmation runs should give if the fit is right, and whether they did."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rsm.core.arrays import Floats
from rsm.core.columns import (
    PointsLike,
    TableLike,
    column,
    is_table,
    numbers,
    split_limits,
    text_index,
)
from rsm.core.display import Printable, counted, writer_within
from rsm.core.errors import RSMError, require_count, require_probability, unknown
from rsm.core.notes import Note, call, joined, option
from rsm.fitting.prediction.distribution import Prediction
from rsm.fitting.prediction.surface import BlockLabel, Surface, SurfaceLike, as_surface
from rsm.fitting.prediction.table import block_note
from rsm.surface.optimum import Optimum
from rsm.surface.space import Space, shared_space

Results = ArrayLike | TableLike | None
"""The responses of some runs: for several responses, by name."""

_SAME = 0.05  # coded units, within which runs were made at the optimum's settings


@dataclass(frozen=True, eq=False, repr=False)
class Confirmation(Printable):
    """Intervals for the mean of new runs, with a verdict on any results.

    Attributes
    ----------
    table : DataFrame
        A row per response, in original units: the number of runs ``n``, the ``predicted`` mean
        and its interval ``lower`` to ``upper``. With fixed blocks, ``unshifted_lower`` to
        ``unshifted_upper`` leaves out the shift of a new block. With results, their mean is
        ``observed``, and ``confirmed`` is whether it lies in the interval.
    settings : str
    level : float
    """

    table: pd.DataFrame
    settings: str
    level: float
    notes: tuple[Note, ...]

    @property
    def confirmed(self) -> bool:
        """Whether the mean of every response's results lies in its interval."""
        if "confirmed" not in self.table:
            raise RSMError(
                "There is no verdict without results. Give them to ", call("confirm"), "."
            )
        return bool(self.table["confirmed"].all())

    @property
    def lines(self) -> tuple[str, ...]:
        """The verdict on each response, the settings and the notes, as they print."""
        verdicts = (self._verdict(str(name), row) for name, row in self.table.iterrows())
        return (*verdicts, f"Settings: {self.settings}.", *self.notes)

    def sections(self) -> Iterator[str | pd.DataFrame]:
        yield joined(self.lines, "\n")
        yield self.table

    def _verdict(self, name: str, row: pd.Series) -> str:
        write = writer_within(row["lower"], row["upper"])
        interval = f"{write(row['lower'])} to {write(row['upper'])} ({100 * self.level:g}%)"
        mean = f"the mean {name} of {counted(int(row['n']), 'new run')}"
        if "observed" not in row:
            return f"If the fit is right, {mean} will be from {interval}."
        found = f"{mean} is {write(row['observed'])}"
        if not row["confirmed"]:
            return f"Not confirmed: {found}, outside {interval}. The model may be wrong here."
        if not row["lower"] <= row["observed"] <= row["upper"]:
            side = "most" if row["observed"] > row["upper"] else "least"
            bound = f"{mean} is at {side} {write(row['observed'])}"
            return f"Confirmed: {bound}, which allows {interval}."
        if row.get("unshifted_lower", -np.inf) > row["observed"] or (
            row.get("unshifted_upper", np.inf) < row["observed"]
        ):
            return Note(
                f"Confirmed only if the block shifted: {found}, within {interval}. To tell a shift "
                "from a wrong model, add runs at the center and give them as ",
                option("control"),
                ".",
                code="block_shifted",
            )
        return f"Confirmed: {found}, within {interval}."


def confirm(
    subject: SurfaceLike | Optimum,
    results: Results = None,
    *,
    at: PointsLike | None = None,
    n: int | None = None,
    level: float = 0.95,
    block: BlockLabel = None,
    control: Results = None,
    weight: float | None = None,
) -> Confirmation:
    """Give the interval for the mean of confirmation runs, and judge their results.

    Parameters
    ----------
    subject : Optimum, Fit or Surface
        At an optimum's own settings, the interval allows for their having been picked as the best.
    results : array_like or mapping, optional
        The new runs' responses; for several responses, by name. In a DataFrame, here or as
        `control`, each run may have its own covariates, and a blank result is left out.
    at : mapping or Series, optional
        The natural settings. By default, those in the factors' columns if `results` is a
        DataFrame, and otherwise the optimum's. A noise factor that is left out varies as in use.
    n : int, optional
        How many runs there will be, if there are no results yet; by default 1.
    level : float
        Of each response's interval.
    block : optional
        The label of the fit's block in which the runs are made, or ``"mean"`` for an average one.
        By default it is the optimum's, or else a new block, which may shift as the fit's own do.
    control : array_like or mapping, optional
        Results at the center, from the same block as the new runs. They measure its shift, which
        narrows the interval where blocks differ.
    weight : float, optional
        Of each new run, as for `Fit.predict`.

    Examples
    --------
    >>> import rsm
    >>> data = {"temp": [150, 160, 170, 180, 190], "yield": [71, 80, 84, 82, 75]}
    >>> best = rsm.optimize(rsm.Maximize(rsm.fit(data, "yield", "temp + temp^2")))
    >>> rsm.confirm(best, [83.6, 84.2, 83.9]).confirmed, rsm.confirm(best, [80, 81]).confirmed
    (True, False)
    """
    level = require_probability("level", level)
    space = (
        subject.space
        if isinstance(subject, Optimum)
        else shared_space([as_surface(subject, "A confirmation")])
    )
    if at is None and isinstance(results, pd.DataFrame):
        at = _settings_run(results, space, subject.point if isinstance(subject, Optimum) else {})
    if at is not None:
        coded, uncontrolled = space.encode(at), compress(space.factors.names, ~space.shown)
        names = [name for name in uncontrolled if not is_table(at) or name in cast(Any, at)]
        space = space.in_the_lab(names) if names else space
    elif isinstance(subject, Optimum):
        coded = subject.coded[None]
    else:
        raise RSMError("Give the settings of the new runs, as ", option("at"), ".")
    if len(coded) != 1:
        raise RSMError(
            "Confirmation runs share one setting, but ", option("at"), f" has {len(coded)}."
        )
    if at is not None:
        space.warn_if_beyond_runs(coded[0])
    means = [columns[0] for columns in space.fitted.values()]
    fits = {name: i for name, i in space.labels.items() if i in means}
    if not fits:
        raise RSMError(
            "No goal is about a fit's mean. Give the fit, and the settings as ", option("at"), "."
        )
    if block is not None and control is not None:
        raise RSMError(
            "Give ",
            option("block"),
            " or ",
            option("control"),
            ", not both: each fixes the new runs' shift.",
        )
    optimism = None
    if isinstance(subject, Optimum):
        block = subject.block if block is None else block
        if (
            np.abs(coded - subject.coded)[:, ~space.idle & space.factors.control].max(initial=0)
            < _SAME
        ):
            optimism = subject.optimism
    space.require_block(block)
    rows, notes, controls = {}, [], _by_response(control, list(fits))
    for name, cells in _by_response(results, list(fits)).items():
        values, sides = _with_sides(cells, name)
        i = fits[name]
        surface = space.surfaces[i]
        surface.require_runs("A confirmation interval")
        if values is not None and n is not None and n != len(values):
            raise RSMError(
                option("n"), f" is {n!r}, but {name!r} has {counted(len(values), 'result')}."
            )
        count = len(values) if values is not None else require_count("n", 1 if n is None else n, 1)
        runs, unshifted = space.predict(i, coded, block, optimism, count, weight), None
        own, made = space.own(i, coded), _as_made(results, name, space, coded)
        if (baseline := controls.get(name)) is not None:
            center = space.own(i, space.center[None])
            runs = surface.beside(own, center, numbers(baseline, name), count, weight)
            runs = space.discounted(runs, i, coded, optimism)
            against = center, _as_made(control, name, space, space.center[None])
            runs = _moved(runs, surface, (own, made), against=against)
            where = surface.factors.describe_point(center[0], ~surface.factors.covariate)
            measured = f"{counted(len(baseline), 'control run')} at {where}"
            notes.append(Note(f"The block's shift is measured by {measured}.", code="control"))
        else:
            notes.append(block_note(surface, block) or _unblocked(surface))
            runs = _moved(runs, surface, (own, made), block if surface.new_block else None)
            if surface.new_block and block is None:
                unshifted = space.predict(i, coded, "mean", optimism, count, weight)
                unshifted = _moved(unshifted, surface, (own, made))
        if (made != own).any():
            notes.append(Note("Each run is predicted at its own covariates.", code="adjusted"))
        observed = None if values is None else surface.average(values, weight)
        rows[name] = {"n": count} | _row(surface, runs, unshifted, observed, level, sides)
        notes.append(surface.run_note(weight))
        if sides:
            text = f"Some results of {name} are only limits, so their observed mean is a bound."
            notes.append(Note(text, code="censored", responses=[name]))
        if surface.center_name == "quantile":
            notes.append(
                Note(f"New runs of {name} are judged by its median, not the fitted quantile.")
            )
        if surface.scale_name != surface.response and surface.center_name != "mean":
            text = (
                f"The predicted {name} is a median, and its runs are averaged as "
                f"{surface.scale_name}."
            )
            notes.append(Note(text, code="median", responses=[name]))
    table = pd.DataFrame([*rows.values()], text_index([*rows], "response"))
    notes += [note for note in space.notes if note.code == "covariates_held"]
    if space.in_use:
        text = "The runs are taken to be in use, where factors vary. If noise was set, give it in "
        notes.append(Note(text, option("at"), ".", code="in_use"))
    settings = space.factors.describe_point(coded[0], space.shown)
    return Confirmation(table, settings, level, tuple(dict.fromkeys(filter(None, notes))))


def _settings_run(results: pd.DataFrame, space: Space, planned: Any) -> dict[str, Any] | None:
    """The one setting in a table's columns of factors, with the planned one for other factors."""
    factors = space.factors
    settings = results[[name for name in factors.names if name in results]]
    if settings.empty:
        return None
    typical = {
        name: settings[name].mode()[0] if finite else numbers(settings[name], name).mean()
        for name, finite in compress(
            zip(factors.names, factors.finite, strict=True), factors.covariate
        )
        if name in settings and settings[name].nunique() > 1
    }
    if len(settings.assign(**typical).drop_duplicates()) > 1:
        raise RSMError(
            "Confirmation runs share one setting, but those in the results differ. Confirm each "
            "setting in turn, or give the one that was aimed for as ",
            option("at"),
            ".",
        )
    return dict(planned) | dict(settings.iloc[0]) | typical


def _as_made(runs: Results, response: str, space: Space, coded: Floats) -> Floats:
    """The runs at a (1, k) point, each with any covariates of its own, coded for the response."""
    factors = space.factors
    if isinstance(runs, pd.DataFrame) and factors.covariate.any():
        filled = runs[response].notna()
        coded = coded.repeat(filled.sum(), axis=0)
        for j in np.flatnonzero(factors.covariate & np.isin(factors.names, runs.columns)):
            coded[:, j] = factors[j].encode(column(runs, factors.names[j])[filled])
    return space.own(space.labels[response], coded)


def _moved(
    found: Prediction,
    surface: Surface,
    runs: tuple[Floats, Floats],
    block: BlockLabel = None,
    against: tuple[Floats, Floats] | None = None,
) -> Prediction:
    """Move a prediction from one point to the runs as made, and so too any controls.

    The error of the move is shared by all the runs, and is correlated with the prediction's own.
    """
    if all((point == made).all() for point, made in filter(None, [runs, against])):
        return found
    found = found.median or found
    before, after = (_average(surface, each) for each in runs)
    if against:
        before, after = (
            before - _average(surface, against[0]),
            after - _average(surface, against[1]),
        )
    elif shift := surface.block_shift(block):
        before, after = before + np.append(*shift), after + np.append(*shift)
    variance = found.variance + after[1:] @ after[1:] - before[1:] @ before[1:]
    return replace(found, mean=found.mean + after[0] - before[0], variance=np.maximum(variance, 0))


def _average(surface: Surface, coded: Floats) -> Floats:
    """The fitted mean of runs at these points, and then its loadings."""
    means = surface.mean(coded)
    if surface.center_name == "mean":  # counts are pooled before the link
        means = surface.transformed(surface.original(means).mean(keepdims=True))
    return np.append(means.mean(), surface.loadings(coded).mean(axis=0))


def _by_response(results: Any, names: list[str]) -> Mapping[str, NDArray[Any] | None]:
    if results is None:
        return dict.fromkeys(names)
    if not is_table(results) or (isinstance(results, pd.Series) and names[0] not in results):
        if len(names) > 1:
            raise RSMError(f"Give the results by response, as in {{{names[0]!r}: [...]}}.")
        results = {names[0]: np.ravel(results)}
    given = [name for name in names if name in results] or names
    if isinstance(results, Mapping) and (others := [key for key in results if key not in names]):
        raise unknown("response", others[0], names)
    found = {name: column(results, name) for name in given}
    if isinstance(results, pd.DataFrame):
        found = {name: cells[pd.notna(cells)] for name, cells in found.items()}
    if not all(map(len, found.values())):
        raise RSMError("The results are empty. To plan the runs, give ", option("n"), " instead.")
    return found


def _with_sides(cells: NDArray[Any] | None, name: str) -> tuple[Floats | None, set[int]]:
    """The results or their limits, and the sides on which any lie beyond those."""
    if cells is None:
        return None, set()
    cells, sides = split_limits(cells) or (cells, np.zeros(0))
    return numbers(cells, name), {*sides.tolist()} - {0}


def _unblocked(surface: Surface) -> Note:
    if surface.grouped:
        return Note(
            "The interval allows for the new runs being in one new group.", code="new_group"
        )
    text = "The interval cannot allow for a shift between days, as the fit has no blocks."
    return Note(text, code="no_blocks")


def _row(
    surface: Surface,
    runs: Prediction,
    unshifted: Prediction | None,
    observed: Floats | None,
    level: float,
    sides: set[int],
) -> dict[str, float | bool]:
    ends = {"predicted": runs.run_center}
    ends["lower"], ends["upper"] = runs.run_interval(level)
    if unshifted is not None:
        ends["unshifted_lower"], ends["unshifted_upper"] = unshifted.run_interval(level)
    if observed is not None:
        ends["observed"] = observed
    row = dict(zip(ends, surface.original(np.concatenate([*ends.values()])), strict=True))
    if observed is None:
        return row
    low, high = (
        observed < ends["lower"] and 1 not in sides,
        observed > ends["upper"] and -1 not in sides,
    )
    return row | {"confirmed": not (low or high)}
