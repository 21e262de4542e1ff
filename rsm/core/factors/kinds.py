"""The four kinds of factor, each with its coding between natural and coded units."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rsm.core.arrays import Floats, Ints, chunks, label_codes
from rsm.core.columns import as_cells, is_blank, matching, numbers, row_name
from rsm.core.errors import RSMError, listing, require_choice, require_number
from rsm.core.limits import MAX_LEVELS, require_within
from rsm.core.notes import option

FactorRole = Literal["control", "noise", "covariate"]
_ROLES = get_args(FactorRole)


@dataclass(frozen=True, repr=False)
class _Named:
    name: str
    _: KW_ONLY
    role: FactorRole = "control"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or self.name == "Intercept":
            raise RSMError(f"A factor's name is any text but 'Intercept', not {self.name!r}.")
        require_choice(f"The role of {self.name!r}", self.role, _ROLES)

    def __repr__(self) -> str:
        shown = [each.name for each in fields(self) if each.name != "role"]
        shown += ["role"] * (self.role != "control")
        return f"{type(self).__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in shown)})"

    @property
    def label(self) -> str:
        """The name with its unit, for axes and headings."""
        unit = getattr(self, "unit", "")
        return f"{self.name} ({unit})" if unit else self.name

    @property
    def is_log(self) -> bool:
        """Whether equal coded distances are equal ratios."""
        return getattr(self, "scale", "") == "log"

    @property
    def is_dialed(self) -> bool:
        """Whether numeric settings are rounded: to a step, or to a list of values."""
        return isinstance(self, Discrete) or getattr(self, "step", None) is not None

    def _set(self, **values: object) -> None:
        vars(self).update(values)


@dataclass(frozen=True, repr=False)
class _Ranged(_Named):
    low: float
    high: float
    _: KW_ONLY
    unit: str = ""
    step: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        low = require_number(f"The low end of {self.name!r}", self.low)
        high = require_number(f"The high end of {self.name!r}", self.high)
        if low >= high:
            raise RSMError(
                f"The range of {self.name!r} runs from {low:g} to {high:g}: low must be below high."
            )
        if not math.isfinite(size := abs(low) + abs(high)):
            raise RSMError(f"The range of {self.name!r} is too large to code. Use a larger unit.")
        self._set(low=low, high=high, unit=self.unit or "")
        if self.step is not None:
            step = require_number(f"The step of {self.name!r}", self.step, above=0)
            if not math.isfinite(size / step):
                raise RSMError(f"The step of {self.name!r} is too fine to count. Leave it out.")
            self._set(step=step)
            if self._steps_in_range()[0] >= self._steps_in_range()[1]:
                raise RSMError(
                    f"A step of {self.step:g} leaves {self.name!r} fewer than two settings from "
                    f"{low:g} to {high:g}. Use a finer step or a wider range."
                )

    def _steps_in_range(self) -> tuple[int, int]:
        assert self.step
        return math.ceil(self.low / self.step - 1e-9), math.floor(self.high / self.step + 1e-9)

    def dial(self, natural: Floats) -> Floats:
        """Round natural settings to multiples of the step. Those in the range stay in it."""
        if self.step is None:
            return natural
        steps = np.rint(natural / self.step)
        inside = (natural >= self.low) & (natural <= self.high)
        dialed = np.where(inside, np.clip(steps, *self._steps_in_range()), steps) * self.step
        return _tidy(dialed, dialed, 15)


@dataclass(frozen=True, repr=False)
class Continuous(_Ranged):
    """A factor that can take any value. Its range is coded -1 to 1.

    Parameters
    ----------
    name : str
        Any text but ``Intercept``.
    low, high : float
        The range, in natural units.
    unit : str, optional
        Shown in tables and on axes.
    step : float, optional
        The dial step: designs use only multiples of it.
    scale : {"linear", "log"}
        With ``"log"``, equal coded distances are equal ratios.
    role : {"control", "noise", "covariate"}
        A noise factor is set in the experiment, but varies in use. A covariate is measured, and
        never set. Every kind of factor takes a role.

    Examples
    --------
    >>> Continuous("dose", 1, 100, scale="log").decode([-1, 0, 1])
    array([  1.,  10., 100.])
    """

    _: KW_ONLY
    scale: Literal["linear", "log"] = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("scale", self.scale, ("linear", "log"))
        if self.is_log:
            require_number(f"The low end of {self.name!r}, on a log scale,", self.low, above=0)

    @property
    def line(self) -> tuple[float, float]:
        """Center and half-range: natural (or its log) = center + half-range * coded."""
        low, high = self._ends
        return (low + high) / 2, (high - low) / 2

    @property
    def _ends(self) -> tuple[float, float]:
        low, high = np.log([self.low, self.high]) if self.is_log else (self.low, self.high)
        return float(low), float(high)

    def dial(self, natural: Floats) -> Floats:
        """Round natural settings to multiples of the step; on a log scale, to at least one."""
        dialed = super().dial(natural)
        return np.maximum(dialed, self.step) if self.step and self.is_log else dialed

    def encode(self, natural: ArrayLike) -> Floats:
        """Convert natural settings to coded ones."""
        values = numbers(natural, self.name)
        if self.is_log:
            if (values <= 0).any():
                raise RSMError(
                    f"{self.name!r} is on a log scale, so it cannot be {values.min():g}."
                )
            values = np.log(values)
        row = values.reshape(1, -1)
        return to_coded(row, [self._ends], np.empty(row.shape)).reshape(values.shape)

    def decode(self, coded: ArrayLike) -> Floats:
        """Convert coded settings to natural ones."""
        coded = np.asarray(coded, dtype=float)
        center, half = self.line
        values = center + half * coded
        if self.is_log:
            values = _tidy(np.exp(values), np.exp(values), 13)
        else:
            values = _tidy(values, max(abs(center) / 100, half), 13)
        return np.where(coded == -1, self.low, np.where(coded == 1, self.high, values))


@dataclass(frozen=True, repr=False)
class Component(_Ranged):
    """An ingredient of a mixture. It is coded as its share of the total, from 0 to 1.

    Parameters
    ----------
    name : str
        Any text but ``Intercept``.
    low, high : float, optional
        Bounds in natural units; by default 0 and the total.
    unit : str, optional
        Shown in tables and on axes.
    step : float, optional
        Designs use only multiples of it.
    total : float
        What the components add up to, such as 1, 100 (percent) or 250 (grams).
    """

    low: float = 0.0
    high: float = math.inf
    _: KW_ONLY
    total: float = 1.0

    def __post_init__(self) -> None:
        total = require_number(f"The total of {self.name!r}", self.total, above=0)
        self._set(total=total, high=total if self.high == math.inf else self.high)
        super().__post_init__()
        if self.low < 0 or self.high > total:
            raise RSMError(
                f"The bounds of {self.name!r}, {self.low:g} to {self.high:g}, must lie between 0 "
                f"and the mixture's total of {total:g}. For percentages, give ",
                option("total", 100),
                ".",
            )

    @property
    def line(self) -> tuple[float, float]:
        """Offset and slope: natural = offset + slope * coded."""
        return 0.0, self.total

    def encode(self, natural: ArrayLike) -> Floats:
        """Convert amounts to shares."""
        return numbers(natural, self.name) / self.total

    def decode(self, coded: ArrayLike) -> Floats:
        """Convert shares to amounts."""
        return _tidy(np.asarray(coded, dtype=float) * self.total, self.total, 14)


@dataclass(frozen=True, repr=False)
class Discrete(_Named):
    """A numeric factor that can be set to only a few values. Their range is coded -1 to 1.

    Examples
    --------
    >>> Discrete("blades", [2, 3, 6]).coded_levels
    array([-1. , -0.5,  1. ])
    """

    values: Sequence[float]
    _: KW_ONLY
    unit: str = ""
    scale: Literal["linear", "log"] = "linear"
    step: ClassVar[None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        given = _listed(self.name, self.values)
        values = [require_number(f"Each value of {self.name!r}", each) for each in given]
        self._set(values=_distinct(self.name, sorted(values)), unit=self.unit or "")
        _ = self._range  # checks the scale

    @property
    def _range(self) -> Continuous:
        return Continuous(self.name, self.low, self.high, scale=self.scale)

    @property
    def low(self) -> float:
        """The smallest value."""
        return self.values[0]

    @property
    def high(self) -> float:
        """The largest value."""
        return self.values[-1]

    @property
    def line(self) -> tuple[float, float]:
        """Center and half-range: natural (or its log) = center + half-range * coded."""
        return self._range.line

    @property
    def coded_levels(self) -> Floats:
        """The values in coded units."""
        return self.encode(self.values)

    def encode(self, natural: ArrayLike) -> Floats:
        """Convert natural settings to coded ones."""
        return self._range.encode(natural)

    def decode(self, coded: ArrayLike) -> Floats:
        """Convert coded settings to natural ones."""
        coded = np.asarray(coded, dtype=float)
        values = self._range.decode(coded)
        nearest = self.dial(values)
        return np.where(np.abs(self.encode(nearest) - coded) < 1e-11, nearest, values)

    def dial(self, natural: Floats) -> Floats:
        """Move natural settings to the nearest of the values."""
        levels = self.coded_levels
        between = (levels[1:] + levels[:-1]) / 2
        return np.array(self.values)[np.searchsorted(between, self.encode(natural))]


@dataclass(frozen=True, repr=False)
class Categorical(_Named):
    """A factor with unordered levels. They are coded evenly from -1 to 1, in the order given.

    The codes only stand for the levels: a model sees sum-to-zero contrasts.

    Examples
    --------
    >>> Categorical("catalyst", ["Ni", "Pd", "Pt"]).encode(["Pt", "Ni"])
    array([ 1., -1.])
    """

    levels: Sequence[Any]
    step: ClassVar[None] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = _listed(self.name, self.levels)
        if any(map(is_blank, levels)):
            raise RSMError(f"The levels of {self.name!r} must be a list with no blank in it.")
        _distinct(self.name, [_level_text(level) for level in levels])
        self._set(levels=tuple(levels))

    @property
    def coded_levels(self) -> Floats:
        """The codes that stand for the levels."""
        last = len(self.levels) - 1
        return (2 * np.arange(last + 1) - last) / last

    def index(self, coded: ArrayLike) -> Ints:
        """Number coded settings by their level, from 0."""
        last = len(self.levels) - 1
        return np.rint((np.clip(np.asarray(coded), -1, 1) + 1) * (last / 2)).astype(np.intp)

    def encode(self, natural: ArrayLike) -> Floats:
        """Convert levels to their codes."""
        by_text = dict(zip(map(_level_text, self.levels), self.coded_levels, strict=True))
        found, rows = label_codes(np.atleast_1d(as_cells(natural).astype(object, copy=False)))
        texts = [t if t in by_text else matching(t, by_text) for t in map(_level_text, found)]
        for number, (level, text) in enumerate(zip(found, texts, strict=True)):
            if is_blank(level) or text is None:
                raise RSMError(
                    f"{self.name!r} has {level!r} in {row_name((rows == number).argmax())}, which "
                    f"is not one of its levels: {listing(map(repr, self.levels))}."
                )
        return np.array([by_text[text] for text in texts])[rows]

    def decode(self, coded: ArrayLike) -> NDArray[Any]:
        """Convert codes to their levels."""
        return np.array(self.levels, dtype=object)[self.index(coded)]


Factor = Continuous | Discrete | Categorical | Component


def to_coded(settings: Floats, ends: Sequence[tuple[float, float]], out: Floats) -> Floats:
    """Code each row of (k, n) settings, so that its two `ends` become -1 and 1."""
    lines = [(a, b, b - a, 2 * math.ulp(max(abs(a), abs(b)))) for a, b in ends]
    low, high, span, noise = np.array(lines).T[:, :, None]
    for runs in chunks(settings.shape[1], 8 * len(ends)):
        offset = (settings[:, runs] - low) - (high - settings[:, runs])  # so both ends are exact
        offset[np.abs(offset) <= noise] = 0
        np.divide(offset, span, out=out[:, runs])
    return out


def _level_text(level: object) -> str:
    # A level 1 may come back from a file as 1.0 or as "1".
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


def _listed(name: str, levels: object) -> list[Any]:
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise RSMError(f"The levels of {name!r} must be a list, not {levels!r}.")
    return [each.item() if isinstance(each, np.generic) else each for each in levels]


def _distinct(name: str, levels: list[Any]) -> tuple[Any, ...]:
    require_within(f"levels of {name!r}", len(levels), MAX_LEVELS)
    if len(levels) < 2 or len(set(levels)) < len(levels):
        raise RSMError(
            f"{name!r} needs two or more levels, each given once, but has: {listing(levels)}."
        )
    return tuple(levels)


def _tidy(values: Floats, size: ArrayLike, digits: int) -> Floats:
    """Round away binary noise, keeping `digits` digits of a number as large as `size`."""
    size = np.abs(size)
    decimals = digits - np.ceil(np.log10(np.where(size > 0, size, 1)))
    exact = np.abs(decimals) <= 22  # larger powers of ten are not exact floats
    up, down = (10.0 ** np.clip(sign * decimals, 0, 22) for sign in (1, -1))
    return np.where(exact, np.rint(values * up / down) / up * down, values) + 0.0
