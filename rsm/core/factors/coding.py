"""The factors of one experiment, and the coding of whole tables."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rsm.core.arrays import Bools, Floats, read_only
from rsm.core.columns import PointsLike, column, column_names, is_table, matching, numbers, row_name
from rsm.core.errors import RSMError, is_number, listing, require_count, unknown
from rsm.core.factors.kinds import Categorical, Component, Continuous, Discrete, Factor, to_coded
from rsm.core.limits import MAX_FACTORS, require_within
from rsm.core.notes import call

if TYPE_CHECKING:
    import pandas as pd

FactorsLike = int | Factor | Mapping[str, Any] | Sequence[Factor]

# Recorded amounts are rounded: 0.33 + 0.33 + 0.33 is still a mixture.
_MIXTURE_TOLERANCE = 0.02
_VISIBLE = 1e-3  # a smaller share of a factor's range makes no difference to a run


class Factors(tuple[Factor, ...]):
    """A tuple of factors with distinct names. Build one with `as_factors`."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names, in order."""
        return tuple(factor.name for factor in self)

    def position(self, name: str) -> int:
        """The column that a named factor has in a coded array."""
        if name not in self.names:
            raise unknown("factor", name, self.names)
        return self.names.index(name)

    def are(self, *kinds: type) -> Bools:
        """Mark the factors of the given kinds."""
        return np.array([isinstance(factor, kinds) for factor in self], dtype=bool)

    @cached_property
    def control(self) -> Bools:
        """Which factors are set both in the experiment and in use."""
        return read_only([factor.role == "control" for factor in self], bool)

    @cached_property
    def noise(self) -> Bools:
        """Which factors are set in the experiment, but vary in use."""
        return read_only([factor.role == "noise" for factor in self], bool)

    @cached_property
    def covariate(self) -> Bools:
        """Which factors are known, but never set."""
        return read_only([factor.role == "covariate" for factor in self], bool)

    @cached_property
    def mixture(self) -> Bools:
        """Which factors are mixture components."""
        return read_only(self.are(Component))

    @cached_property
    def finite(self) -> Bools:
        """Which factors have only a list of settings: the discrete and categorical ones."""
        return read_only(self.are(Discrete, Categorical))

    def encode(self, points: PointsLike) -> Floats:
        """Code natural settings into an (n, k) array.

        `points` is a DataFrame, a mapping of columns or of single values, a Series, a list of
        mappings, or rows with one entry per factor. Columns of other names are ignored.
        """
        table: Any = points if is_table(points) else self._by_name(points)
        for name in self.names:
            # Factors "t" and "T" may not both be read from one column.
            if name not in table and matching(name, column_names(table)) in (None, *self.names):
                raise RSMError(
                    f"There is no column for the factor {name!r}. Add one, or rename one of these: "
                    f"{listing(map(repr, column_names(table))) or 'none'}."
                )
        columns = [column(table, name) for name in self.names]
        if len(lengths := {len(each) for each in columns} - {1}) > 1:
            raise RSMError(f"The factors' columns differ in length: {listing(sorted(lengths))}.")
        return self.encode_columns(columns, lengths.pop() if lengths else 1)

    def encode_columns(self, columns: Sequence[NDArray[Any]], rows: int) -> Floats:
        """Code a column of natural settings for each factor. A single setting serves every row."""
        coded = np.empty((len(self), rows))
        ends = [(f.low, f.high) for f in self if type(f) is Continuous and not f.is_log]
        together = 0 < len(ends) == len(self)  # which is the usual case, and the quicker one
        for j, (factor, cells) in enumerate(zip(self, columns, strict=True)):
            coded[j] = numbers(cells, factor.name) if together else factor.encode(cells)
        if together:
            return to_coded(coded, ends, out=coded).T
        self.require_mixtures(coded.T)
        return coded.T

    def _by_name(self, points: Any) -> Mapping[str, Any]:
        if hasattr(points, "natural"):
            return points.natural
        if isinstance(points, list | tuple) and points and all(map(is_table, points)):
            return {name: [column(point, name)[0] for point in points] for name in self.names}
        rows = points if isinstance(points, np.ndarray) else np.array(points, dtype=object)
        if rows.ndim < 2:
            rows = rows.reshape((-1, 1) if len(self) == 1 else (1, -1))
        if rows.ndim != 2 or rows.shape[1] != len(self):
            raise RSMError(
                f"Each point needs {len(self)} settings ({listing(self.names)}), "
                f"but the points have shape {np.shape(rows)}."
            )
        return dict(zip(self.names, rows.T, strict=True))

    def require_mixtures(self, coded: Floats) -> None:
        """Refuse rows whose components do not add up to the total."""
        if not self.mixture.any():
            return
        sums = coded[:, self.mixture].sum(axis=1)
        if (off := np.abs(sums - 1) > _MIXTURE_TOLERANCE).any():
            total = next(factor.total for factor in self if isinstance(factor, Component))
            raise RSMError(
                f"The components must add up to {total:g}, but in {row_name(off.argmax())} they "
                f"add up to {total * sums[off.argmax()]:g}."
            )

    def natural_columns(self, coded: Floats) -> dict[str, Any]:
        """Convert an (n, k) coded array to natural columns, without loading pandas."""
        return {factor.name: factor.decode(coded[:, j]) for j, factor in enumerate(self)}

    def decode(self, coded: Floats) -> pd.DataFrame:
        """Convert an (n, k) coded array to a table in natural units."""
        import pandas as pd

        return pd.DataFrame(self.natural_columns(coded))

    def decode_point(self, coded: Floats) -> pd.Series:
        """Convert one coded point to a Series in natural units."""
        return self.decode(coded[None]).iloc[0].rename(None)

    def describe_point(self, coded: Floats, only: Bools | None = None) -> str:
        """Write a coded point, or `only` some of its factors, as in ``time = 85 min, oil = A``."""
        shown = range(len(self)) if only is None else np.flatnonzero(only).tolist()
        return ", ".join(f"{self.names[j]} = {self.setting(j, coded[j])}" for j in shown)

    def setting(self, j: int, coded: float, *, unit: bool = True) -> str:
        """Write one factor's setting, with no more digits than can be dialed or than matter."""
        factor = self[j]
        if isinstance(factor, Categorical):
            return str(factor.decode(coded))
        value = float(factor.decode(coded))
        exact = factor.values if isinstance(factor, Discrete) else (factor.low, factor.high)
        if value not in exact and math.isfinite(value):
            span = factor.high - factor.low
            span = min(span, value) if factor.is_log and value else span
            decimals = -math.floor(math.log10(span * _VISIBLE) + 1e-9)
            if factor.step:
                stepped = len(
                    np.format_float_positional(factor.step, 12, trim="-").partition(".")[2]
                )
                on_step = math.isclose(value / factor.step, round(value / factor.step))
                decimals = stepped if on_step else min(decimals, stepped + 1)
            value = round(value, max(decimals, 0)) + 0.0
        return f"{value:.12g} {factor.unit if unit else ''}".rstrip()

    def dial(self, coded: Floats) -> Floats:
        """Round each factor, on its own, to the nearest setting that it can take."""
        dialed = coded.copy()
        for j, factor in enumerate(self):
            if isinstance(factor, Categorical):
                dialed[:, j] = factor.coded_levels[factor.index(coded[:, j])]
            elif factor.is_dialed:
                dialed[:, j] = factor.encode(factor.dial(factor.decode(coded[:, j])))
        return dialed

    def undial(self, coded: Floats) -> Floats:
        """Put back at -1, 0 and 1 the settings that `dial` rounds those to."""
        if not any(f.is_dialed for f in self):
            return coded
        marks = [-1.0, 1.0, 0.0]  # a center that rounds to an end is that end
        dialed = self.dial(np.outer(marks, np.ones(len(self))))
        numeric = self.are(Continuous, Discrete)
        return np.select([numeric & (np.abs(coded - at) < 1e-9) for at in dialed], marks, coded)


def as_factors(factors: FactorsLike) -> Factors:
    """Read any of the ways to give factors: a count, a mapping or a sequence of factors.

    Examples
    --------
    >>> [type(f).__name__ for f in as_factors({"t": (1, 2), "n": (2, 3, 5), "oil": ("A", "B")})]
    ['Continuous', 'Discrete', 'Categorical']
    """
    if isinstance(factors, Factors):
        return factors
    made: list[Any]
    if isinstance(factors, Mapping):
        made = [_from_settings(name, settings) for name, settings in factors.items()]
    elif isinstance(factors, Factor):
        made = [factors]
    elif isinstance(factors, Iterable) and not isinstance(factors, str):
        made = list(factors)
    else:
        count = require_count("The number of factors", factors, least=1)
        require_within("factors", count, MAX_FACTORS)
        return _numbered(count)
    if not made or not all(isinstance(factor, Factor) for factor in made):
        raise RSMError(
            "Give factors as a count, as a mapping such as {'time': (80, 90)}, or as a list of ",
            call("Continuous"),
            ", ",
            call("Discrete"),
            ", ",
            call("Categorical"),
            " and ",
            call("Component"),
            ".",
        )
    require_within("factors", len(made), MAX_FACTORS)
    found = Factors(made)
    if len(set(found.names)) < len(found):
        repeated = Counter(found.names).most_common(1)[0][0]
        raise RSMError(f"More than one factor is named {repeated!r}. Give each its own name.")
    _require_room([factor for factor in made if isinstance(factor, Component)])
    return found


@lru_cache(maxsize=32)
def _numbered(count: int) -> Factors:
    return Factors(Continuous(f"x{j + 1}", -1, 1) for j in range(count))


def _from_settings(name: str, settings: Any) -> Factor:
    if isinstance(settings, Iterable) and not isinstance(settings, str):
        values = list(settings)
        if not any(isinstance(value, str | bool | np.bool_) for value in values):
            return Continuous(name, *values) if len(values) == 2 else Discrete(name, values)
        if not any(map(is_number, values)):
            return Categorical(name, values)
    raise RSMError(
        f"Factor {name!r} needs two numbers (a range), three or more numbers (its values) or "
        f"strings (its categories), not {settings!r}."
    )


def _require_room(components: list[Component]) -> None:
    if not components:
        return
    if len(components) == 1 or len({each.total for each in components}) > 1:
        raise RSMError("A mixture needs two or more components, all with the same total.")
    if len({each.role == "covariate" for each in components}) > 1:
        raise RSMError("Components add up to a total, so all of them are covariates, or none is.")
    total = components[0].total
    lows, highs = sum(each.low for each in components), sum(each.high for each in components)
    if lows >= total * (1 - 1e-9) or highs <= total * (1 + 1e-9):
        raise RSMError(
            f"The mixture's bounds leave no room: the lower bounds add up to {lows:g} and the "
            f"upper bounds to {highs:g}. The total, {total:g}, must lie strictly between the two."
        )
