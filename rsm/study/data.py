"""All that a study is, as plain data, and the form in which its run sheet keeps that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from rsm import family, noise
from rsm.core.arrays import Bools, Ints
from rsm.core.columns import matching
from rsm.core.design import Design
from rsm.core.errors import RSMError, require_count, require_probability, unknown
from rsm.core.factors.kinds import Factor
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.models.process import GaussianProcess
from rsm.core.notes import option
from rsm.core.regions.region import Sphere
from rsm.core.sheet import Sheet
from rsm.study.response import SPREAD, Response

Setting = str | float
Variation = float | tuple[float, float] | Mapping[str, float]
RunName = int | str

# The only classes that a plan can name.
_KINDS = {
    kind.__name__: kind
    for kind in (
        *(getattr(noise, name) for name in noise.__all__),
        *(getattr(family, name) for name in family.__all__),
        GaussianProcess,
        Sphere,
    )
}


@dataclass(frozen=True)
class Round:
    """Runs that were planned together, and why.

    Attributes
    ----------
    runs : tuple of int
        Their ids.
    reason : str
    lost : tuple of int
        The earlier runs that were given up when it was added. A result for one still counts.
    """

    runs: tuple[int, ...]
    reason: str
    lost: tuple[int, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What holds for the whole of a study.

    Attributes
    ----------
    max_runs : int, optional
        The budget, for all rounds together.
    constraints, hold, region, block, probability
        As in `rsm.optimize`.
    stray : mapping
        The standard deviation of factors about their settings. It adds the goal of passing on
        little variation.
    vary : mapping
        As in `rsm.optimize`: tolerances on control factors, and how noise factors vary in use.
    blocks, covariates : optional
        Columns by name, as in `rsm.fit`.
    """

    max_runs: int | None = None
    constraints: tuple[str, ...] = ()
    hold: Mapping[str, Setting] = field(default_factory=dict)
    region: Literal["cube", "sphere"] | Sphere | None = None
    block: Setting | None = None
    probability: float | None = 0.9
    stray: Mapping[str, float] = field(default_factory=dict)
    vary: Mapping[str, Variation] = field(default_factory=dict)
    blocks: str | tuple[str, ...] | Literal[False] | None = None
    covariates: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        texts, blocks, columns = self.constraints, self.blocks, self.covariates
        vars(self).update(
            constraints=(texts,) if isinstance(texts, str) else tuple(texts),
            blocks=tuple(blocks) if isinstance(blocks, list) else blocks,
            covariates=(columns,) if isinstance(columns, str) else columns and tuple(columns),
            vary=dict(self.vary or {}),
            hold=dict(self.hold or {}),
            stray=dict(self.stray or {}),
        )
        if self.max_runs is not None:
            require_count("max_runs", self.max_runs, least=1)
        if self.probability is not None:
            require_probability("probability", self.probability)

    @property
    def where(self) -> dict[str, Any]:
        """The arguments that tell a decision where to look."""
        return {"region": self.region, "constraints": self.constraints, "hold": self.hold or None}


@dataclass(frozen=True, eq=False, repr=False)
class StudyData:
    """The fields of a `Study`. A plain table has no plan until it needs one, but its `columns`."""

    sheet: Sheet
    responses: tuple[Response, ...]
    choices: Choices
    left_out: Mapping[RunName, str]
    history: tuple[Round, ...]
    seeds: tuple[int, ...]
    columns: tuple[Factor | str, ...]

    @property
    def run_sheet(self) -> Sheet:
        """The runs with a plan, which for a plain table is what was run."""
        return self._as_run if self.sheet.design is None else self.sheet

    @cached_property
    def _as_run(self) -> Sheet:
        # This loads SciPy, which a run sheet has no need of.
        from rsm.study.files.tables import planned

        return planned(
            self.sheet, self.columns, self.measured, self.choices.blocks, self.choices.covariates
        )

    @property
    def design(self) -> Design:
        """Every run as it was planned."""
        assert self.run_sheet.design is not None
        return self.run_sheet.design

    @property
    def sequence(self) -> Ints:
        """The positions of the table's rows, in run order."""
        return np.argsort(np.asarray(self.run_sheet.run_order), kind="stable")

    @property
    def table(self) -> pd.DataFrame:
        """A row per run: the settings as they were run, the results, and any other columns."""
        return self.sheet.table.copy()

    def response(self, name: str) -> Response:
        """The response of this name."""
        by_name = {each.name: each for each in self.responses}
        if (found := name if name in by_name else matching(name, by_name)) is None:
            raise unknown("response", name, by_name)
        return by_name[found]

    @property
    def measured(self) -> tuple[Response, ...]:
        """The responses that are entered: all but expressions, and the spreads of readings."""
        spreads = {each.name + SPREAD for each in self.responses if each.readings > 1}
        return tuple(r for r in self.responses if r.expression is None and r.name not in spreads)

    @property
    def kept(self) -> Bools:
        """Mark the runs that are not left out."""
        return ~self.sheet.table.index.isin(list(self.left_out))

    @property
    def finished(self) -> Bools:
        """Mark the runs that have a result, and are not left out."""
        results = self.sheet.table[[each.name for each in self.measured]]
        return results.notna().to_numpy().any(axis=1) & self.kept

    @property
    def waiting(self) -> Bools:
        """Mark the runs that are still to be made."""
        lost = [run for each in self.history for run in each.lost]
        return self.kept & ~self.finished & ~self.sheet.table.index.isin(lost)

    @property
    def latest(self) -> Bools:
        """Mark the runs of the latest round."""
        return self.sheet.table.index.isin(self.history[-1].runs)

    @property
    def runs_left(self) -> float:
        """What the budget still allows; infinite without one."""
        return (self.choices.max_runs or np.inf) - len(self.sheet)

    def runs(self, marks: Bools) -> Sheet:
        """The sheet of only the marked runs."""
        sheet, rows = self.sheet, np.flatnonzero(marks)
        if marks.all():
            return sheet
        return replace(
            sheet,
            table=sheet.table.iloc[rows],
            design=sheet.design and sheet.design.take(rows),
            run_order=None if sheet.run_order is None else sheet.run_order[rows],
        )


def as_record(study: StudyData) -> dict[str, Any]:
    """What a run sheet's plan keeps of a study, besides its runs."""
    return _plain(
        {
            "responses": [{"name": each.name} | each.stated for each in study.responses],
            "choices": vars(study.choices),
            "left_out": list(study.left_out.items()),
            "history": [asdict(each) for each in study.history],
        }
    )


def from_record(record: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The fields of a study from what the plan in the named file keeps, which may be nothing."""
    try:
        return {
            "responses": tuple(Response(**_built(each)) for each in record.get("responses", ())),
            "choices": Choices(**_built(record.get("choices", {}))),
            "left_out": {run: str(reason) for run, reason in record.get("left_out", ())},
            "history": tuple(
                Round(_ids(each["runs"]), str(each["reason"]), _ids(each.get("lost", ())))
                for each in record.get("history", ())
            ),
        }
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise RSMError(
            f"The study in the plan of {name} is damaged ({error}). Restore it from a copy, or "
            "read the runs as a table with ",
            option("plan", False),
            ".",
        ) from None


def _ids(runs: Any) -> tuple[int, ...]:
    return tuple(map(int, runs))


def _plain(value: Any) -> Any:
    if isinstance(value, Nonlinear):
        return [{"kind": "Nonlinear"}, value.to_data()]
    if is_dataclass(value):
        if _KINDS.get(type(value).__name__) is not type(value):
            raise RSMError(f"A study that holds {value!r} cannot be saved: a plan cannot name it.")
        own = {each.name: getattr(value, each.name) for each in fields(value)}
        return [{"kind": type(value).__name__}, _plain(own)]
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _built(value: Any) -> Any:
    match value:
        case [{"kind": "Nonlinear"}, dict(own)]:
            return Nonlinear.from_data(own)
        case [{"kind": str(kind)}, dict(own)]:
            return _KINDS[kind](**_built(own))
        case dict():
            return {key: _built(each) for key, each in value.items()}
        case list():
            return tuple(map(_built, value))
    return value
