"""What one check of a fit finds."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from rsm.core.arrays import Ints
from rsm.core.errors import RSMError
from rsm.core.notes import Action, Note, call, joined
from rsm.fitting.data.source import RUN_ORDER
from rsm.fitting.regression import Regression

_SUBJECTS = {"add_axial": "fit.design", "next_runs": "fit", "fit_huber": "..."}
_CODES = {"equal spread": "spread", "outliers": "outlier", "longer memory": "independence"}


@dataclass(frozen=True)
class Finding:
    """The result of one check.

    Attributes
    ----------
    name, test : str
        What was checked, and by which test.
    statistic, p_value : float
    message, advice : Note
        What was found, and what to do about it. The advice is empty if there is nothing to do.
    runs : tuple
        The names of the runs concerned, the worst first.
    flagged : bool
        Whether it is significant after allowing for the number of checks.
    """

    name: str
    test: str
    statistic: float
    p_value: float
    message: str
    advice: Note = field(default_factory=Note)
    runs: tuple[Hashable, ...] = ()
    flagged: bool = False

    @property
    def action(self) -> Action | None:
        """The step that the advice names."""
        return self.advice.action

    @property
    def note(self) -> Note:
        """The message and the advice, with a code, the values found and the action."""
        return Note(
            joined([self.message, self.advice]),
            code=_CODES.get(self.name, self.name.replace(" ", "_")),
            action=self.action,
            p_value=self.p_value,
            runs=list(self.runs),
            **self.advice.values,
        )

    @property
    def call(self) -> str:
        """The action as Python, or nothing."""
        if (action := self.action) is None:
            return ""
        if action.function:
            first = _SUBJECTS.get(action.function, "")
            given = ", ".join(filter(None, [first, str(Action(None, action.options))]))
            return f"{call(action.function)}({given})"
        if "noise" in action.options or self.name in ("drift", "family"):
            return f"rsm.fit(..., {action})"
        return f"fit.refit({str(action).removeprefix('model=')})"

    def cleared(self, message: str) -> Finding:
        """The same numbers, as no cause for action."""
        return replace(self, message=message, advice=Note(), flagged=False)


def run_order(fit: Regression) -> Ints:
    """When each run was made. Rows that cycle through a factor's settings do not tell."""
    runs = fit.runs
    if runs.source.run_order is None:
        for period in range(2, 6):
            # Enough rows that a random order passes for a cycle less than 1% of the time.
            count = max(8, 3 * period, len(runs) // 2)
            rows = runs.planned[:count]
            cycles = (rows[period:] == rows[:-period]).all(axis=0) & (rows != rows[0]).any(axis=0)
            if len(rows) == count and cycles.any() and rows.shape[1] > 1:
                raise RSMError(
                    "The rows are in standard order, which is not time. If the order of the runs "
                    f"is known, give it in a column headed {RUN_ORDER!r}."
                )
    return runs.order


def sequence_name(fit: Regression) -> str:
    """What stands for time in the checks."""
    return "the order of the rows" if fit.runs.source.run_order is None else "run order"
