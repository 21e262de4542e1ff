"""Polynomial models with categorical contrasts, as a table of exponents."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import product

import numpy as np

from rsm.core.arrays import Bools, Floats, Ints, chunks, read_only
from rsm.core.errors import RSMError, unknown
from rsm.core.factors.coding import Factors, FactorsLike, as_factors
from rsm.core.factors.kinds import Categorical
from rsm.core.limits import MAX_TERMS, require_within
from rsm.core.models.formula import formula_names, formula_terms
from rsm.core.models.named import NAMED_MODELS, Term, named_terms
from rsm.core.tokens import quote

BLENDING = "linear blending"
"""The name under which a mixture's linear terms are tested together."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The columns f(x) of a model, in coded units. Build one with `as_model`.

    Attributes
    ----------
    factors : Factors
    exponents : ndarray of int, shape (p, k)
        Column i is the product over factors j of ``x[j] ** exponents[i, j]``. For a categorical
        factor the entry numbers a sum-to-zero contrast from 1 instead, and 0 leaves it out.
    spelling : tuple of int
        The factors in the order in which the names of terms list them.
    """

    factors: Factors
    exponents: Ints
    spelling: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "exponents", read_only(self.exponents, np.intp))

    def __len__(self) -> int:
        return len(self.exponents)

    def __repr__(self) -> str:
        return f"Model({self.formula})"

    @cached_property
    def powers(self) -> Ints:
        """The exponents, with 1 for any contrast."""
        categorical = self.factors.are(Categorical)
        return read_only(np.where(categorical, self.exponents > 0, self.exponents))

    @cached_property
    def has_intercept(self) -> bool:
        """Whether one column is the constant."""
        return not self.exponents.any(axis=1).all()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The name of each column, such as ``a:b``, ``a^2`` or ``f[level]:a``."""
        return tuple(self._spell(row, self._write, levels=True) for row in self.exponents.tolist())

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        """The columns of each term. Only terms with a categorical factor have several."""
        return _positions(self._spell(row, self._write) for row in self.powers.tolist())

    @cached_property
    def groups(self) -> dict[str, list[int]]:
        """The columns of each kind: Intercept, linear, interaction, quadratic, cubic and so on."""
        return _positions(_kind([e for e in row if e]) for row in self.powers.tolist())

    @cached_property
    def blending(self) -> list[int]:
        """A mixture's linear columns, if the model has them all: they stand in for the constant."""
        mixture = self.factors.mixture
        linear = (self.powers.sum(axis=1) == 1) & self.powers[:, mixture].any(axis=1)
        return linear.nonzero()[0].tolist() if linear.sum() == mixture.sum() else []

    @cached_property
    def formula(self) -> str:
        """A formula that gives this model."""
        terms = dict.fromkeys(self._spell(row, quote) for row in self.powers.tolist() if any(row))
        return " + ".join(terms if self.has_intercept else ["0", *terms]) or "1"

    @cached_property
    def _write(self) -> Callable[[str], str]:
        # A factor may be named "a:b". Names are quoted only where they would then collide.
        rows = self.exponents.tolist()
        terms = {tuple(row) for row in self.powers.tolist()}
        distinct_columns = len({self._spell(row, str, levels=True) for row in rows}) == len(rows)
        distinct_terms = len({self._spell(row, str) for row in terms}) == len(terms)
        return str if distinct_columns and distinct_terms else quote

    def _spell(self, row: Sequence[int], write: Callable[[str], str], levels: bool = False) -> str:
        parts = []
        for j in self.spelling:
            if power := row[j]:
                factor = self.factors[j]
                if levels and isinstance(factor, Categorical):
                    parts.append(f"{write(factor.name)}[{factor.levels[power - 1]}]")
                else:
                    parts.append(write(factor.name) + (f"^{power}" if power > 1 else ""))
        return ":".join(parts) or "Intercept"

    def select(self, columns: Sequence[int] | Ints) -> Model:
        """The model of only these columns."""
        return replace(self, exponents=self.exponents[list(columns)])

    def joined(self, *others: Model) -> Model:
        """These columns, and then those of other models in the same factors. Repeats stay."""
        return replace(self, exponents=np.vstack([each.exponents for each in (self, *others)]))

    def by_degree(self) -> Model:
        """The same columns, from the lowest degree up, and then in the order of the factors."""
        return self.select(np.lexsort([*-self.exponents.T[::-1], self.powers.sum(axis=1)]))

    @cached_property
    def lower_first(self) -> Model:
        """The same columns, from the lowest degree up, and otherwise in their own order."""
        degrees = self.powers.sum(axis=1)
        in_order = (degrees[1:] >= degrees[:-1]).all()
        return self if in_order else self.select(degrees.argsort(stable=True))

    def within(self, factors: Bools) -> Model:
        """The columns that involve none but the marked factors."""
        return self.select(np.flatnonzero(~self.exponents[:, ~factors].any(axis=1)))

    def without(self, *terms: str) -> Model:
        """The model with the named terms left out."""
        for term in terms:
            if term not in self.terms:
                raise unknown("term", term, self.terms)
        dropped = {i for term in terms for i in self.terms[term]}
        return self.select([i for i in range(len(self)) if i not in dropped])

    @cached_property
    def entries(self) -> list[tuple[tuple[int, int], ...]]:
        """What each column is the product of: a factor's position, with its power or contrast."""
        return [tuple((j, e) for j, e in enumerate(row) if e) for row in self.exponents.tolist()]

    def matrix(self, coded: Floats, *, out: Floats | None = None) -> Floats:
        """The (n, p) model matrix of (n, k) coded points, in column-major order."""
        matrix = np.empty((len(coded), len(self)), order="F") if out is None else out
        for rows in chunks(len(coded), len(self.factors)):
            settings = np.ascontiguousarray(coded[rows].T)
            parts = {entry: self._part(settings, *entry) for entry in self._distinct_entries}
            for entries, column in zip(self.entries, matrix[rows].T, strict=True):
                if len(entries) < 2:
                    column[:] = parts[entries[0]] if entries else 1.0
                    continue
                np.multiply(parts[entries[0]], parts[entries[1]], out=column)
                for entry in entries[2:]:
                    column *= parts[entry]
        return matrix

    @cached_property
    def _distinct_entries(self) -> set[tuple[int, int]]:
        return {entry for entries in self.entries for entry in entries}

    def _part(self, settings: Floats, j: int, exponent: int) -> Floats:
        factor = self.factors[j]
        if isinstance(factor, Categorical):
            level = factor.index(settings[j]) + 1
            return np.subtract(level == exponent, level == len(factor.levels), dtype=float)
        return reduce(np.multiply, [settings[j]] * exponent)  # many times as fast as a power

    @cached_property
    def _derivatives(self) -> tuple[Ints, Model, Ints]:
        """Along factor j, column i has the slope ``multipliers[j, i] * shared[which[j, i]]``."""
        multipliers = (self.exponents * ~self.factors.are(Categorical)).T
        j, i = multipliers.nonzero()
        lowered, which = self.exponents[i], np.zeros_like(multipliers)
        lowered[np.arange(len(j)), j] -= 1
        constant = np.zeros((1, len(self.factors)), np.intp)
        shared, positions = np.unique(np.vstack([constant, lowered]), axis=0, return_inverse=True)
        which[j, i] = positions[1:]
        return multipliers, replace(self, exponents=shared), which

    def gradient(self, coded: Floats) -> Floats:
        """The (n, k, p) derivatives of each column along each factor; 0 along a categorical one."""
        multipliers, shared, which = self._derivatives
        return multipliers * shared.matrix(coded).take(which, axis=1)

    def substitute(self, offset: Sequence[float], slope: Sequence[float]) -> tuple[Model, Floats]:
        """Rewrite the columns in new variables u, where x = offset + slope * u.

        Returns a model g and a matrix T with f(x) = T g(u), so coefficients b become ``b @ T``.
        The columns of g are those of f, then any that f's lack of hierarchy adds. Categorical
        factors stay as they are.
        """
        categorical = self.factors.are(Categorical)
        position = {tuple(row): i for i, row in enumerate(self.exponents.tolist())}
        cells: dict[tuple[int, int], float] = {}
        for i, entries in enumerate(self.entries):
            moved = [(j, e) for j, e in entries if not categorical[j]]
            for powers in product(*(range(0 if offset[j] else e, e + 1) for j, e in moved)):
                row, weight = self.exponents[i].tolist(), 1.0
                for (j, e), power in zip(moved, powers, strict=True):
                    row[j] = power
                    weight *= math.comb(e, power) * offset[j] ** (e - power) * slope[j] ** power
                cells[i, position.setdefault(tuple(row), len(position))] = weight
                require_within("terms in the expanded model", len(position), MAX_TERMS)
        transform = np.zeros((len(self), len(position)))
        transform[tuple(zip(*cells, strict=True))] = list(cells.values())
        return replace(self, exponents=np.array(list(position))), transform


ModelLike = str | Model


def as_model(model: ModelLike, factors: FactorsLike, covariates: Iterable[str] = ()) -> Model:
    """Read a model's name or a formula's right side.

    A named model, alone or in a formula, covers all factors but the `covariates`.

    Examples
    --------
    >>> as_model("(a + b)^2 + I(a**2)", {"a": (0, 1), "b": (0, 1)}).columns
    ('Intercept', 'a', 'b', 'a:b', 'a^2')
    """
    factors = as_factors(factors)
    if isinstance(model, Model):
        if model.factors == factors:
            return model
        model = model.formula
    if not isinstance(model, str):
        raise RSMError(f"A model is a name such as 'quadratic' or a formula, not {model!r}.")
    # Levels 1 and True are equal, but are spelled differently.
    spelled = repr([each.levels for each in factors if isinstance(each, Categorical)])
    return _read(model.strip(), factors, tuple(covariates), spelled)


@lru_cache(maxsize=32)
def _read(text: str, factors: Factors, covariates: tuple[str, ...], _spelled: str) -> Model:
    named = text in NAMED_MODELS
    terms = (named_terms if named else formula_terms)(text, factors, covariates)
    if not terms:
        raise RSMError(f"The formula {text!r} leaves no terms.")
    rows: list[list[int]] = []
    for term in sorted(terms, key=lambda term: (len(term), -len(set(term)))):
        rows += _rows(term, factors)
        require_within("terms in the model", len(rows), MAX_TERMS)
    names = [] if named else formula_names(text, factors.names)
    if not set(names) <= set(factors.names):  # it builds on a named model
        names = []
    spelling = dict.fromkeys(map(factors.position, [*names, *factors.names]))
    return Model(factors, np.array(rows), tuple(spelling))


def _rows(term: Term, factors: Factors) -> list[list[int]]:
    choices: dict[int, Sequence[int]] = {}
    for j, power in Counter(term).items():
        factor = factors[j]
        choices[j] = range(1, len(factor.levels)) if isinstance(factor, Categorical) else [power]
    require_within("terms in the model", math.prod(map(len, choices.values())), MAX_TERMS)
    return [list(row) for row in product(*(choices.get(j, [0]) for j in range(len(factors))))]


def _kind(powers: list[int]) -> str:
    if powers == [1, 1]:
        return "interaction"
    kinds = ("Intercept", "linear", "quadratic", "cubic")
    return kinds[sum(powers)] if sum(powers) < len(kinds) else f"degree {sum(powers)}"


def _positions(labels: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for i, label in enumerate(labels):
        positions.setdefault(label, []).append(i)
    return positions
