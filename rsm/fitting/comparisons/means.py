"""`rsm.means`: the means of a factor's levels, and which of them differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from rsm.core.arrays import Bools, Floats, Ints, chunks, row_lengths
from rsm.core.columns import matching, numbers
from rsm.core.display import Printable, number
from rsm.core.errors import RSMError, listing, require_choice, require_probability, unknown
from rsm.core.notes import Note, joined, option
from rsm.fitting.comparisons.adjustments import Adjustment, Allowance, adjusted, letters, unbeaten
from rsm.fitting.comparisons.cells import Cells, Settings
from rsm.fitting.comparisons.largest_t import among_pairs, correlated
from rsm.fitting.inference.estimates import t_quantile
from rsm.fitting.prediction.surface import Surface, SurfaceLike, as_surface
from rsm.fitting.summary import shown

Weights = Sequence[float] | Mapping[object, float]
"""A weight for each mean in order, or weights by level."""

METHODS = {
    "tukey": "by Tukey's method",
    "dunnett": "by Dunnett's method",
    "holm": "by Holm's method",
    "none": "with no allowance for their number",
}
_MOST_SHOWN = 45  # the pairs of ten levels
_MOST_SAID = 4


def means(
    fit: SurfaceLike,
    factors: str | Sequence[str],
    *,
    adjust: Adjustment = "tukey",
    control: object = None,
    at: Settings | None = None,
    level: float = 0.95,
) -> Means:
    """Compare the levels of a factor, or the combinations of several, by least-squares means.

    Other categorical factors and fixed blocks are averaged with equal weights, and numbers are
    held at their mean. So lost runs, incomplete blocks and covariates favor no level.

    Parameters
    ----------
    fit : Fit
        Of any kind.
    factors : str or list of str
    adjust : {"tukey", "dunnett", "holm", "none"}
        All but the last keep the chance of any false difference within ``1 - level``.
    control : optional
        Compare each level with this one alone. Tukey's method then becomes Dunnett's.
    at : mapping, optional
        Settings of other factors, in natural units. For a compared factor, the levels to compare.
    level : float
        Of the intervals, the letters and `Means.could_be_best`.

    Returns
    -------
    Means

    References
    ----------
    .. [1] Dunnett, C. W. (1955). A multiple comparison procedure for comparing several treatments
       with a control. *J. Am. Stat. Assoc.*, 50, 1096-1121.

    Examples
    --------
    >>> import rsm
    >>> runs = {"oil": [*"AAABBBCCC"], "wear": [5.1, 5.5, 5.3, 5.2, 5.7, 5.6, 6.6, 6.9, 6.3]}
    >>> found = means(rsm.fit(runs, "wear", "oil"), "oil")
    >>> found.table["letters"].to_dict(), found.could_be_best("minimize")
    ({'A': 'b', 'B': 'b', 'C': 'a'}, ['A', 'B'])
    """
    require_choice(option("adjust"), adjust, get_args(Adjustment))
    level, surface = require_probability(option("level"), level), as_surface(fit, "Comparing means")
    names = list(factors) if isinstance(factors, list | tuple) else [factors]
    compared = tuple(surface.factors.position(name) for name in names)  # type: ignore[arg-type]
    if not compared or len(set(compared)) < len(compared):
        raise RSMError("Name each factor to compare once.")
    if not isinstance(at, Mapping | pd.Series | None):
        raise RSMError(
            option("at"), f" maps factors to settings, as in {{'temp': 80}}, not {at!r}."
        )
    at = {} if at is None else dict(at)
    if hasattr(fit, "_surface_for"):
        surface = fit._surface_for(compared, tuple(map(surface.factors.position, at)))
    _require_comparable(surface, compared)
    cells = Cells(surface, compared, at)
    found = Means(cells, *cells.estimates(), adjust, level, None)
    if control is not None:
        adjust = "dunnett" if adjust == "tukey" else adjust
        return Means(cells, found._means, found._loadings, adjust, level, found._place(control))
    if adjust == "dunnett":
        raise RSMError(
            "Dunnett's method compares each level with a control. Name it with ",
            option("control"),
            f": one of {listing(found.names)}.",
        )
    return found


def _require_comparable(surface: Surface, compared: Sequence[int]) -> None:
    for j in compared:
        if surface.polynomial is not None and not surface.polynomial.model.exponents[:, j].any():
            name = surface.factors.names[j]
            raise RSMError(f"The model has no term in {name!r}. To compare its levels, add one.")
    surface.require_error("Comparing means")
    if surface.is_exact:
        raise RSMError("The model fits every run exactly, so there is no noise to judge means by.")


@dataclass(frozen=True, eq=False, repr=False)
class Means(Printable):
    """Least-squares means and their differences, as `rsm.means` returns them.

    Attributes
    ----------
    adjust : str
        The method that was used.
    level : float
    """

    _cells: Cells
    _means: Floats
    _loadings: Floats
    adjust: Adjustment
    level: float
    _control: int | None

    @property
    def surface(self) -> Surface:
        """The surface that the means are of."""
        return self._cells.surface

    @property
    def factors(self) -> list[str]:
        """The names of the factors that are compared."""
        return [self.surface.factors.names[j] for j in self._cells.compared]

    @cached_property
    def names(self) -> list[str]:
        """Each mean's name in `differences`. The levels of several factors are joined by ``/``."""
        return ["/".join(map(_text, cell)) for cell in zip(*self._cells.labels, strict=True)]

    @property
    def control(self) -> str | None:
        """The name of the mean that the others are compared with."""
        return None if self._control is None else self.names[self._control]

    @property
    def conditions(self) -> str:
        """Where the other factors are, in words."""
        return self._cells.conditions()

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """Cautions, such as that the differences depend on another factor."""
        return tuple(self._cells.cautions())

    @property
    def table(self) -> pd.DataFrame:
        """By level: ``mean``, ``std_error``, ``df``, ``lower``, ``upper`` and ``letters``.

        They are in original units, and each interval is for one mean alone. Levels that share no
        letter differ. Letters always come from all pairs, by Tukey's method beside Dunnett's.
        """
        surface, errors = self.surface, np.linalg.norm(self._loadings, axis=1)
        df = surface.each_df(self._loadings)
        half = t_quantile(df, self.level) * errors
        if surface.transform is not None:
            errors = errors * surface.transform.inverse_slope(self._means)
        below, above = surface.further(self._loadings)
        shifts = 0, -half - below, half + above
        mean, lower, upper = (surface.original(self._means + each) for each in shifts)
        columns = {"mean": mean, "std_error": errors, "df": df, "lower": lower, "upper": upper}
        return pd.DataFrame(columns | {"letters": letters(self._means, self._differ)}, self._index)

    @property
    def effects(self) -> pd.DataFrame:
        """Each level's distance from the mean of them all, on the fitted scale and unadjusted."""
        return self._tested(np.eye(len(self.names)) - 1 / len(self.names), self._index, "none")

    @property
    def differences(self) -> pd.DataFrame:
        """By ``"A - B"``: ``estimate``, ``std_error``, ``df``, ``p_value``, ``lower``, ``upper``.

        They are on the fitted scale, and the intervals hold all at once. After a logarithm or a
        logit there are also ``ratio``, ``ratio_lower`` and ``ratio_upper``.
        """
        names, (first, second) = self.names, (each.tolist() for each in self.pairs)
        labels = [f"{names[i]} - {names[j]}" for i, j in zip(first, second, strict=True)]
        below, above = self._by_pair(self.surface.further)
        ends = {"lower": self._tests["lower"] - below, "upper": self._tests["upper"] + above}
        return self._frame(self._tests | ends, pd.Index(labels, name="difference"))

    @cached_property
    def pairs(self) -> tuple[Ints, ...]:
        """The two rows of `table` that each of the `differences` is between."""
        if self._control is None:
            return np.triu_indices(len(self._means), 1)
        others = np.delete(np.arange(len(self._means)), self._control)
        return others, np.full_like(others, self._control)

    def could_be_best(self, goal: Literal["maximize", "minimize"] = "maximize") -> list[object]:
        """The levels that cannot be ruled out as the best, the most promising first.

        The truly best is among them with a chance of at least `level`.
        """
        require_choice(option("goal"), goal, ("maximize", "minimize"))
        return self._index[self._contenders(1 if goal == "maximize" else -1)].tolist()

    def contrasts(
        self, weights: Mapping[str, Weights], *, adjust: Literal["holm", "none"] = "holm"
    ) -> pd.DataFrame:
        """Test contrasts of one's own, such as ``{"new - old": {"A": -1, "B": 0.5, "C": 0.5}}``.

        The columns are those of `differences`. Choose the contrasts before seeing the results.
        """
        require_choice(option("adjust"), adjust, ("holm", "none"))
        if (
            not isinstance(weights, Mapping)
            or not weights
            or any(map(np.isscalar, weights.values()))
        ):
            raise RSMError("Give each contrast a name, as in {'A - B': {'A': 1, 'B': -1}}.")
        rows = np.array([self._row(name, each) for name, each in weights.items()])
        return self._tested(rows, pd.Index(list(weights), name="contrast"), adjust)

    def conclusion(self) -> Note:
        """Which levels differ, and which could be the highest and the lowest, in plain words."""
        names, real = self.names, self._tests["p_value"] < 1 - self.level
        ahead = self._means[self.pairs[0]] > self._means[self.pairs[1]]
        high, low = np.where(ahead, self.pairs, self.pairs[::-1])[:, real]
        subject = "/".join(self.factors)
        text = f"No two levels of {subject} clearly differ."
        if self._control is not None:
            text = f"No level of {subject} clearly differs from {self.control}."
        if real.any():
            above: dict[str, list[str]] = {}
            for i in self._descending(np.unique(high)):
                below = listing((names[j] for j in self._descending(low[high == i])), 6)
                above.setdefault(below, []).append(names[i])
            parts = [
                f"{listing(own, 6)} {'is' if len(own) == 1 else 'are'} higher than {below}"
                for below, own in above.items()
            ]
            text = f"In {subject}, {'; '.join(parts)}."
            if len(parts) > _MOST_SAID:
                text = (
                    f"In {subject}, {real.sum()} of the {len(real)} comparisons show a difference."
                )
        ends = [[names[i] for i in self._contenders(sign)] for sign in (1, -1)]
        if real.any() and len(names) > 2:
            top, bottom = (
                f"is {each[0]}" if len(each) == 1 else f"could be any of {listing(each)}"
                for each in ends
            )
            text += f" The highest {top}; the lowest {bottom}."
        return Note(
            text,
            code="levels",
            factors=self.factors,
            higher=[(names[i], names[j]) for i, j in zip(high, low, strict=True)],
            highest=ends[0],
            lowest=ends[1],
        )

    def sections(self) -> Iterator[str | pd.DataFrame]:
        surface, percent = self.surface, f"{100 * self.level:.6g}%"
        yield joined([self.conclusion(), *self.notes], "\n")
        what = f"{surface.center_name.capitalize()}s of {surface.response}"
        heading = ", ".join(filter(None, [what, self.conditions, f"with {percent} intervals."]))
        table = self.table
        if self._control is None:
            yield f"{heading} Levels that share no letter differ."
            yield table
        else:
            yield heading
            yield table.drop(columns="letters")
        scale, differences = surface.scale_name, self.differences
        heading = f"Differences in {scale}, {METHODS[self.adjust]}, with {percent} intervals"
        heading += " (Bonferroni's)." if self.adjust == "holm" else "."
        if "ratio" in differences:
            heading += f" The last three columns are the {self.ratio_name}."
        if len(differences) > _MOST_SHOWN:
            heading += f" These are the clearest {_MOST_SHOWN} of {number(len(differences))}."
            differences = differences.nsmallest(_MOST_SHOWN, "p_value")
        yield heading
        yield shown(differences)

    @property
    def ratio_name(self) -> str | None:
        """What a difference becomes in original units, such as ``"odds ratio"``, if anything."""
        return getattr(self.surface.transform, "ratio_name", None)

    @cached_property
    def _index(self) -> pd.Index:
        labels, names = self._cells.labels, self.factors
        if len(labels) == 1:
            return pd.Index(labels[0], name=names[0])
        return pd.MultiIndex.from_arrays(labels, names=names)

    def _place(self, level: object) -> int:
        text = "/".join(map(_text, level)) if isinstance(level, tuple | list) else _text(level)
        if (found := text if text in self.names else matching(text, self.names)) is None:
            raise unknown(f"level of {'/'.join(self.factors)}", text, self.names)
        return self.names.index(found)

    def _row(self, name: str, weights: Weights) -> Floats:
        if isinstance(weights, Mapping | pd.Series):
            row: Floats = np.zeros(len(self.names))
            weights = dict(weights)
            np.add.at(row, [*map(self._place, weights)], numbers([*weights.values()], name))
        elif (row := numbers(weights, name)).shape != self._means.shape:
            raise RSMError(
                f"The contrast {name!r} needs a weight for each of {listing(self.names)}."
            )
        if not row.any() or abs(row.sum()) > 1e-9 * np.abs(row).sum():
            raise RSMError(
                f"The weights of a contrast add up to 0 and are not all 0, but those of {name!r} "
                f"add up to {row.sum():g}. Write a third as 1/3."
            )
        return row

    def _descending(self, places: Ints, sign: int = 1) -> Ints:
        return places[np.argsort(-sign * self._means[places], kind="stable")]

    def _contenders(self, sign: int) -> Ints:
        centered, df = self._loadings - self._loadings[0], np.ones((len(self._means),) * 2)
        df[self._all.pairs] = df.T[self._all.pairs] = self._all._spread[1]
        marks = unbeaten(sign * self._means, centered @ centered.T, df, self.level)
        return self._descending(np.flatnonzero(marks), sign)

    @cached_property
    def _all(self) -> Means:
        """The comparison of all pairs."""
        if self._control is None:
            return self
        adjust: Adjustment = "tukey" if self.adjust == "dunnett" else self.adjust
        return Means(self._cells, self._means, self._loadings, adjust, self.level, None)

    @cached_property
    def _differ(self) -> Bools:
        differ, every = np.zeros((len(self._means),) * 2, dtype=bool), self._all
        differ[every.pairs] = every._tests["p_value"] < 1 - self.level
        return differ | differ.T

    @cached_property
    def _spread(self) -> Floats:
        """The standard errors of the differences, and their df."""
        return self._by_pair(lambda gaps: (row_lengths(gaps), self.surface.each_df(gaps)))

    def _by_pair(self, job: Callable[[Floats], tuple[Floats, Floats]]) -> Floats:
        """Do a job on the loadings of the differences, a few at a time."""
        (first, second), loadings = self.pairs, self._loadings
        parts = chunks(len(first), loadings.shape[1])
        return np.hstack([job(loadings[first[rows]] - loadings[second[rows]]) for rows in parts])

    @cached_property
    def _tests(self) -> dict[str, Floats]:
        (first, second), (errors, df) = self.pairs, self._spread
        estimates = self._means[first] - self._means[second]
        by: Allowance
        if len(first) == 1 or self.adjust in ("holm", "none"):
            by = "holm" if self.adjust == "holm" else "none"
        elif self.adjust == "tukey":
            by = among_pairs(len(self._means))
        else:
            gaps = (self._loadings[first] - self._loadings[second]) / (errors[:, None] + 1e-300)
            by = correlated(gaps @ gaps.T)
        return _columns(estimates, errors, df, self.level, by)

    def _tested(self, rows: Floats, index: pd.Index, by: Literal["holm", "none"]) -> pd.DataFrame:
        loadings = rows @ self._loadings
        errors, df = np.linalg.norm(loadings, axis=1), self.surface.each_df(loadings)
        return self._frame(_columns(rows @ self._means, errors, df, self.level, by), index)

    def _frame(self, columns: dict[str, Floats], index: pd.Index) -> pd.DataFrame:
        if self.ratio_name:
            base = getattr(self.surface.transform, "base", np.e)
            ends = {"ratio": "estimate", "ratio_lower": "lower", "ratio_upper": "upper"}
            with np.errstate(over="ignore"):
                columns = columns | {name: base ** columns[end] for name, end in ends.items()}
        return pd.DataFrame(np.array([*columns.values()]).T, index, list(columns))


def _columns(
    estimates: Floats, errors: Floats, df: Floats, level: float, by: Allowance
) -> dict[str, Floats]:
    p_values, margins = adjusted(estimates / (errors + 1e-300), df, level, by)
    lower, upper = estimates - margins * errors, estimates + margins * errors
    names = "estimate", "std_error", "df", "p_value", "lower", "upper"
    return dict(zip(names, (estimates, errors, df, p_values, lower, upper), strict=True))


def _text(level: object) -> str:
    return f"{level:.10g}" if isinstance(level, float) else str(level)
