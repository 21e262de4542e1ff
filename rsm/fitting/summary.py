"""The printout of a fit, to be read from top to bottom."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd

from rsm.core.arrays import Floats
from rsm.core.display import Printable, counted, number
from rsm.core.errors import RSMError, listing
from rsm.core.factors.kinds import Categorical, Component
from rsm.core.notes import Note, call, joined, option
from rsm.fitting.data.runs import Runs
from rsm.fitting.diagnostics.lack_of_fit import curvature, lack_of_fit
from rsm.fitting.gls import noise_parameters
from rsm.fitting.inference import anova, goodness
from rsm.fitting.inference.aliasing import alias_chains
from rsm.fitting.inference.estimates import Test
from rsm.fitting.regression import Regression

# Past these, profiling the likelihood would make printing slow.
_MOST_PROFILED = 10
_MOST_PROFILED_RUNS = 10_000
_MEASURES = {
    "R2": goodness.r2,
    "adjusted R2": goodness.adjusted_r2,
    "predicted R2": goodness.predicted_r2,
    "PRESS": goodness.press,
}
_MEASURES_WITH_NOISE = {
    "whitened R2": goodness.r2,
    "log-likelihood": goodness.loglik,
    "AIC": goodness.aic,
    "BIC": goodness.bic,
}


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Printable):
    """The parts of a fit's printout by name, tidied for reading."""

    _fit: Regression

    @property
    def headline(self) -> str:
        """The method, the response and the size, in one line."""
        runs = self._fit.runs
        return headline(runs, self._fit.estimates.title, counted(runs.width, "coefficient"))

    @property
    def coding(self) -> Note:
        """The units in which each factor enters the coefficients."""
        fit, runs = self._fit, self._fit.runs
        coded, plain, shares = [], [], []
        for j, factor in enumerate(fit.factors):
            if isinstance(factor, Categorical) or not runs.model.exponents[:, j].any():
                continue
            if runs.uncoded[j]:
                plain.append(factor.name)
            elif isinstance(factor, Component):
                shares.append(factor.name)
            elif (factor.low, factor.high) != (-1, 1):
                details = ["observed range"] * int(runs.by_range[j])
                details += ["log scale"] * factor.is_log
                span = f"{factor.name} {factor.low:.6g} to {factor.high:.6g} {factor.unit}".rstrip()
                coded.append(span + (f" ({', '.join(details)})" if details else ""))
        kinds = {"Coded -1 to 1": coded, "As shares of the total": shares, "Not coded": plain}
        sentences = [f"{kind}: {listing(names)}." for kind, names in kinds.items() if names]
        if plain and runs.model.powers.sum(axis=1).max() > 1:
            sentences.append(
                Note(
                    "A term that a higher one contains is tested where those columns are 0. To "
                    "test it at the center, give ",
                    option("factors"),
                    ".",
                )
            )
        if held := list(compress(fit.factors.names, fit.factors.covariate)):
            sentences.append(f"Covariates, adjusted for and never optimized: {listing(held)}.")
        if runs.block or fit.factors.are(Categorical).any():
            sentences.append("Each [level] is measured from the mean of the levels.")
        return joined(sentences, "\n")

    @property
    def coefficients(self) -> pd.DataFrame:
        """The coefficients, with their tests and 95% intervals."""
        fit = self._fit.reported
        rows, names = _with_last_levels(fit.runs)
        own = fit.intervals()
        table = own if len(names) == len(own) else fit.estimates.table(rows, names)
        if table is not own:  # a family tests its coefficients in its own way
            table.loc[own.index] = own
        table = shown(table)
        # That a pure component gives zero is not worth a test.
        if "p_value" in table and fit.model.blending:
            table.loc[own.index[fit.model.blending], ["statistic", "p_value"]] = math.nan, ""
        return table

    @property
    def aliases(self) -> list[str]:
        """Chains of the terms that the runs cannot tell apart, such as ``a:b = c:d``."""
        return alias_chains(self._fit, (t for t in self._fit.model.terms if t != "Intercept"))

    @property
    def noise(self) -> list[str | pd.DataFrame]:
        """A heading and the table of the noise parameters, if any were estimated."""
        noise = self._fit.estimates.noise
        return list(_noise(self._fit, noise.estimated)) if noise and noise.estimated else []

    @property
    def anova(self) -> pd.DataFrame | None:
        """Each term tested after all of the others. None where no run is spare."""
        return (
            shown(anova.table(self._fit, "partial", None))
            if self._fit.estimates.df and self._fit.runs.width > 1
            else None
        )

    @property
    def statistics(self) -> str:
        """The measures of fit on one line, then what is unavailable and the model's tests."""
        fit, found = self._fit, self._fit.estimates
        if found.least_squares is None:
            return f"Objective = {number(goodness.objective(fit))}"
        plain = not found.known_scale and not (found.noise and found.noise.estimated)
        wanted = {"sigma": goodness.sigma} if plain else {}
        wanted |= _MEASURES if found.noise is None else _MEASURES_WITH_NOISE
        measures = {label: partial(measure, fit) for label, measure in wanted.items()}
        tests = partial(lack_of_fit, fit), partial(curvature, fit)
        return measured(measures, tests, reasons=bool(found.df))

    def sections(self) -> Iterator[str | pd.DataFrame]:
        """The evidence. A part that is unavailable gives its reason instead."""
        if not self._fit.model.exponents.any():
            yield from _components(self._fit)
        yield Note("Coefficients, with 95% intervals.", " " * bool(self.coding), self.coding)
        yield self.coefficients
        if chains := self.aliases:
            yield "\n  ".join(
                ["The runs cannot tell these terms apart, so each estimate is a sum:", *chains]
            )
        yield from self.noise
        if (table := self.anova) is not None:
            yield "Analysis of variance, each term after all of the others:"
            yield table
        yield self.statistics


class PlainSummary(Summary):
    """That of a fit with no regression. It has a headline and sections; other parts are refused."""

    def __init__(
        self, runs: Runs, method: str, why: Note, parts: Callable[[], Iterator[str | pd.DataFrame]]
    ) -> None:
        self._headline, self._why, self._parts = headline(runs, method), why, parts

    @property
    def _fit(self) -> Regression:
        raise RSMError(self._why)

    @property
    def headline(self) -> str:
        return self._headline

    def sections(self) -> Iterator[str | pd.DataFrame]:
        return self._parts()


def _components(fit: Regression) -> Iterator[str | pd.DataFrame]:
    """Where the variation comes from, in a model of random groups alone."""
    if (noise := fit.estimates.noise) and noise.model.groupings:
        parts = noise_parameters.variance_components(fit).rename_axis(None)
        parts["total"] = total = parts.sum()
        shares = [f"{each:.1%}" for each in parts / total]
        yield "Variance components:"
        yield pd.DataFrame({"variance": parts, "std_dev": np.sqrt(parts), "share": shares})


def _noise(fit: Regression, count: int) -> Iterator[str | pd.DataFrame]:
    table, heading = (
        noise_parameters.table(fit, None),
        Note("Noise; ", call("fit.noise_parameters"), " adds intervals."),
    )
    if count <= _MOST_PROFILED and len(fit.runs) <= _MOST_PROFILED_RUNS:
        try:
            table = noise_parameters.table(fit, 0.95)
            heading = Note("Noise, with 95% profile-likelihood intervals.")
        except RSMError:
            heading = Note("Noise. Unavailable: intervals, as the likelihood is too irregular.")
    yield Note(heading, " Each sigma is a standard deviation.")
    yield table.rename_axis(None)


def headline(runs: Runs, method: str, *sizes: str) -> str:
    """The method, the response and the size, in one line."""
    counts = " by ".join(str(len(each.factor.levels)) for each in runs.blockings)
    blocks = f" in {counts} blocks" if counts else ""
    size = ", ".join([counted(len(runs), "run") + blocks, *sizes])
    dropped = f" Left out: {listing(runs.dropped)}." if runs.dropped else ""
    return f"{method} fit of {runs.scale_name}: {size}.{dropped}"


def _with_last_levels(runs: Runs) -> tuple[Floats, list[str]]:
    """The reported coefficients, and each main effect's last level, which is minus their sum."""
    model, lasts = runs.model, {}
    for term, own in model.terms.items():
        powers = model.powers[own[0]]
        if powers.sum() == 1 and isinstance(factor := runs.factors[powers.argmax()], Categorical):
            lasts[term] = factor.levels[-1]
    lasts |= {each.factor.name: each.factor.levels[-1] for each in runs.blockings}
    rows, names = list(runs.to_reported), list(runs.names)
    for term in sorted(lasts, key=lambda term: -runs.terms[term][-1]):
        own = runs.terms[term]
        rows.insert(own[-1] + 1, -runs.to_reported[own].sum(axis=0))
        names.insert(own[-1] + 1, f"{term}[{lasts[term]}]")
    return np.array(rows), names


def shown(table: pd.DataFrame) -> pd.DataFrame:
    """A table of tests, tidied for reading."""
    cells = {name: each.to_numpy(copy=True) for name, each in table.items()}
    cells = {name: each for name, each in cells.items() if not pd.isna(each).all()}
    if "statistic" in cells:  # rounding error is not worth five digits
        idle = np.abs(cells["statistic"]) < (1e-10 if "estimate" in cells else 1e-20)
        for name in cells.keys() & {"estimate", "sum_sq", "mean_sq", "statistic"}:
            cells[name][idle] = 0
    if "p_value" in cells:
        cells["p_value"] = np.array(list(map(_chance, cells["p_value"])), dtype=object)
    return pd.DataFrame(cells, table.index.rename(None))


def _chance(p: float) -> str:
    return "" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def measured(
    measures: Mapping[str, Callable[[], float]],
    tests: Iterable[Callable[[], Test]],
    reasons: bool = False,
) -> Note:
    """A line of the measures that have a value, any `reasons` for the others, then the tests."""
    found, lines = [], []
    for label, measure in measures.items():
        try:
            if math.isfinite(value := measure()):
                found.append(f"{label} = {number(value)}")
        except RSMError as error:
            lines += [error.note] * reasons
    for test in tests:
        with suppress(RSMError):  # the verdict gives the reason
            lines.append(Note(repr(test())))
    return joined([", ".join(found), *dict.fromkeys(lines)], "\n")
