"""One type for constraints, costs and models of one's own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from numpy.typing import ArrayLike

from rsm.core.arrays import Floats
from rsm.core.expressions.evaluator import Evaluator
from rsm.core.expressions.grammar import Levels, parse
from rsm.core.expressions.steps import CONDITIONS, Step, is_affine


@dataclass(frozen=True)
class Expression:
    """Arithmetic and logic over named values. Build one with `Expression.read`.

    Attributes
    ----------
    text : str
        As it was written.
    steps : tuple
        The parsed form, as plain data. The last step is the result.

    Examples
    --------
    >>> rate = Expression.read("top * dose / (half + dose)")
    >>> rate.names, rate.linear(["top", "half"])
    (('top', 'dose', 'half'), ('top',))
    >>> rate.with_derivatives({"top": 8, "half": 1, "dose": [1, 3]}, ["top", "half"])
    (array([4., 6.]), array([[ 0.5 , -2.  ],
           [ 0.75, -1.5 ]]))
    """

    text: str
    steps: tuple[Step, ...] = field(repr=False)

    @classmethod
    def read(
        cls,
        text: str,
        known: Iterable[object] = (),
        *,
        levels: Levels | None = None,
        closed: bool = False,
        what: str = "expression",
    ) -> Expression:
        """Parse a text.

        Parameters
        ----------
        text : str
        known : iterable of str
            Names that need no quotes, even with spaces or symbols in them.
        levels : mapping, optional
            The levels of the categorical names. Their values are given as these labels.
        closed : bool
            Whether to refuse any other name.
        what : str
            What an error calls the text.
        """
        levels = levels or {}
        names = dict.fromkeys(name for name in (*known, *levels) if isinstance(name, str))
        return cls(text, parse(text, what, names, levels, closed))

    def __str__(self) -> str:
        return self.text

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names in it, in order of appearance."""
        return tuple(step[1] for step in self.steps if step[0] == "name")

    @property
    def is_condition(self) -> bool:
        """Whether it is true or false, which it gives as 1 or 0."""
        return self.steps[-1][0] in CONDITIONS

    def __call__(self, values: Mapping[str, ArrayLike]) -> Floats:
        """The value at named numbers or arrays, which broadcast. It is NaN where undefined."""
        return self._evaluator(()).value([values[name] for name in self.names])

    def with_derivatives(
        self, values: Mapping[str, ArrayLike], by: Sequence[str]
    ) -> tuple[Floats, Floats]:
        """The value, and its exact derivatives by some names along one more axis at the end."""
        return self._evaluator(tuple(by)).with_derivatives([values[name] for name in self.names])

    def bind(
        self, names: Sequence[str], fixed: Mapping[str, ArrayLike], by: Sequence[str] | None = None
    ) -> Evaluator:
        """A function of `names` for many calls. What the `fixed` values settle is done once.

        Its derivatives are by the names in `by`, which are `names` by default.
        """
        return Evaluator(self.steps, names, fixed, by)

    def linear(self, among: Iterable[str]) -> tuple[str, ...]:
        """Some of these names that enter linearly, all at once. Of ``a * b``, it is the first."""
        found: list[str] = []
        for name in among:
            if is_affine(self.steps, [*found, name]):
                found.append(name)
        return tuple(found)

    @cached_property
    def _evaluators(self) -> dict[tuple[str, ...], Evaluator]:
        return {}

    def _evaluator(self, by: tuple[str, ...]) -> Evaluator:
        if by not in self._evaluators:
            self._evaluators[by] = self.bind(self.names, {}, by)
        return self._evaluators[by]
