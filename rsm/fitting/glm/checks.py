"""Checks of a generalized linear model: of its working response, and of the family's tails."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from rsm.core.arrays import Floats, Ints
from rsm.core.errors import RSMError, listing
from rsm.core.notes import Note, option
from rsm.family import solver
from rsm.fitting.diagnostics import lack_of_fit as against_replicates
from rsm.fitting.diagnostics.checks import Check, judged, run_checks
from rsm.fitting.diagnostics.findings import Finding, run_order
from rsm.fitting.diagnostics.residual_tests import bonferroni
from rsm.fitting.diagnostics.verdict import Verdict, judge
from rsm.fitting.glm.estimation import FamilyEstimates, linearized
from rsm.fitting.glm.runs import FamilyRuns
from rsm.fitting.glm.working import (
    MEAN_CHECKS,
    deviates,
    quantile_residuals,
    stray_advice,
    with_influence,
)
from rsm.fitting.inference.estimates import LEVEL, Test, f_test
from rsm.fitting.least_squares.independent import independent
from rsm.fitting.least_squares.qr import solve, unchecked
from rsm.fitting.regression import Regression
from rsm.noise.whitening import group_sums

_LEAST_EVENTS = 1.0  # the median variance of a setting's count, below which chi-square fails


@dataclass(frozen=True, eq=False)
class FamilyChecks:
    """What the residuals of a fit say."""

    runs: FamilyRuns
    estimates: FamilyEstimates

    @cached_property
    def _squares(self) -> Floats:
        runs = self.runs
        return solver.pearson_squares(runs.family, runs.rates, self.estimates.centers, runs.sizes)

    @property
    def pearson(self) -> float:
        """Pearson's chi-square."""
        return float(self._squares.sum())

    @cached_property
    def working(self) -> Regression:
        """Least squares on the working response, whose tests of added terms are score tests."""
        runs, found = self.runs, self.estimates
        if found.mixed is not None:
            free = replace(found.mixed.runs, known_scale=False)
            return Regression.of(free, found.mixed.estimator) if found.spread.even else found.mixed
        known = not found.shows_spread(runs)
        spread = solver.OWN_SPREAD if known else found.spread
        return Regression.of(linearized(runs, spread, known, found.centers, False), independent)

    @cached_property
    def leverage(self) -> Floats:
        """Each run's, among the weighted runs."""
        runs = self.working.runs
        return solve(runs.weighted(runs.augmented)).leverage

    def lack_of_fit(self) -> Test:
        """Against the family's own spread, or where there is more, against the replicates."""
        working, runs = self.working, self.runs
        if not working.estimates.known_scale or self.estimates.mixed is not None:
            try:
                test = against_replicates.lack_of_fit(working)
            except RSMError as error:
                if not self.estimates.spread.on_eta:
                    raise
                why = "Extra spread and a poor model look alike. "
                raise RSMError(why, error.note) from None
            return replace(test, approximate=True)
        # Replicates are pooled, so that even single trials add up to counts.
        cells = np.arange(len(runs)) if runs.measured.any() else runs.cells
        weights = cast("Floats", working.runs.weights)
        totals = np.bincount(cells, weights)
        if (df := len(totals) - runs.width) < 1:
            raise RSMError(
                "Lack of fit cannot be tested: the model has a coefficient for each distinct "
                "setting. Add runs at new settings."
            )
        if np.median(totals) < _LEAST_EVENTS:
            raise RSMError(
                "Lack of fit cannot be tested: most settings have too few "
                f"{'passes or failures' if runs.family.bounded else 'events'}. "
                "Test more at each."
            )
        pooled = group_sums(working.runs.augmented * weights[:, None], cells)
        squares = solve(pooled / np.sqrt(totals)[:, None]).sum_sq
        return f_test("Lack of fit", squares / df, df, math.inf, approximate=True)

    def _tails(self, low: Floats, high: Floats, dispersions: Floats) -> tuple[Floats, Floats]:
        """Each run's chance of a total below `low`, and of one above `high`."""
        given = self.estimates.centers, self.runs.sizes, dispersions + 1e-300
        return self.runs.family.tail(low, *given, -1), self.runs.family.tail(high, *given, 1)

    @cached_property
    def quantile_residuals(self) -> Floats:
        """Standard normal, if the model and its spread are right."""
        y, half = self.runs.original, 0.5 * self.runs.family.counts
        return quantile_residuals(
            *self._tails(y - half, y + half, self.estimates.dispersions(self.runs))
        )

    @cached_property
    def _outlying(self) -> tuple[Floats, Floats]:
        """Each run's studentized residual, and its Bonferroni p-value."""
        runs, family, df = self.runs, self.runs.family, len(self.runs) - self.runs.width
        dispersions, half = self.estimates.dispersions(runs), 0.5 * family.counts
        spare = np.where(unchecked(self.leverage), np.inf, 1 - self.leverage)
        # What bias reduction adds to a count is no fault of its run.
        added = family.bias_reduced * dispersions * self.leverage / 2
        added *= np.clip(family.bend(self.estimates.centers), -1, 1)
        edges = runs.original + half + added.clip(0), runs.original - half + added.clip(None, 0)

        def studentized(dispersions: Floats) -> Floats:
            """The deviate nearest to 0 that each response could stand for."""
            return deviates(*np.minimum(self._tails(*edges, dispersions), 0.5)) / np.sqrt(spare)

        own = studentized(np.ones(len(runs)))
        chances = bonferroni(own, np.inf) * (family.dispersion != "pearson")
        if not family.estimates_spread(runs.sizes):
            return own, chances
        if df < 2:
            return own, np.ones(len(runs))
        # As for normal errors, a run is judged by the spread of the others.
        squares = self._squares / (dispersions + 1e-300)
        others = dispersions * (squares.sum() - squares / spare) / (df - 1)
        outer = studentized(np.maximum(others, 1 if family.dispersion == "auto" else 1e-12))
        return outer, np.maximum(chances, bonferroni(outer, df - 1))

    def diagnostics(self) -> pd.DataFrame:
        """A row per run, with rates in original units."""
        runs, eta = self.runs, self.estimates.centers
        fitted = runs.family.mean(eta)
        signs = np.sign(runs.rates - fitted)
        squares = {
            "pearson_residual": self._squares,
            "deviance_residual": runs.sizes * runs.family.deviance(runs.rates, eta),
        }
        columns = {
            "observed": runs.rates,
            "fitted": fitted,
            "residual": runs.rates - fitted,
            "leverage": self.leverage,
            **{name: signs * np.sqrt(np.abs(each)) for name, each in squares.items()},
            "quantile_residual": self.quantile_residuals,
            "outlier": self._outlying[1] < LEVEL,
        }
        return with_influence(pd.DataFrame(columns, runs.labels))

    @cached_property
    def check(self) -> Check:
        """The checks of the mean, and of stray runs."""
        found, skipped = run_checks(self.working, MEAN_CHECKS)
        findings = {each.name: each for each in found}
        if (usual := findings.pop("lack of fit", None)) is not None:
            try:
                findings["lack of fit"] = self._misfit(usual, findings.get("omitted terms"))
            except RSMError as error:
                skipped["lack of fit"] = error.note
        if "drift" in findings and findings["drift"].p_value < LEVEL:
            findings["drift"] = self._confirmed(findings["drift"], run_order(self.working))
        if len(self.runs) - self.runs.width > 1 and not self.working.estimates.is_exact:
            findings["outliers"] = self._strays()
        note = "The checks are of the working response, so their p-values are approximate."
        return Check(tuple(judged([*findings.values()])), skipped, (note,))

    def _confirmed(self, found: Finding, column: Ints) -> Finding:
        """A score test overrates events where few are expected. The likelihood ratio must agree."""
        if self.estimates.mixed is not None:
            return found
        runs = self.runs
        matrix = np.column_stack([runs.matrix, (column - column.mean()) / np.ptp(column)])
        wider = solver.estimate(runs.family, matrix, runs.original[None], runs.sizes)
        chance = solver.p_values(wider, np.eye(runs.width + 1)[-1:]).item()
        return replace(found, p_value=max(found.p_value, chance))

    def _misfit(self, usual: Finding, omitted: Finding | None) -> Finding:
        test, family, advice = self.lack_of_fit(), self.runs.family, usual.advice
        if family.dispersion == 1 and not (omitted and omitted.advice):
            wider = option("family", replace(family, dispersion="auto"))  # type: ignore[type-var]
            advice = Note("Real counts often have extra spread. Allow for it with ", wider, ".")
        return replace(usual, statistic=test.statistic, p_value=test.p_value, advice=advice)

    def _strays(self) -> Finding:
        sizes, chances = self._outlying
        rows = np.lexsort([-np.abs(sizes), chances])
        labels = self.runs.labels[rows[chances[rows] < LEVEL]].tolist()
        who = "Runs {} are outliers" if len(labels) > 1 else "Run {} is an outlier"
        return Finding(
            "outliers",
            "Bonferroni",
            float(sizes[rows[0]]),
            float(chances[rows[0]]),
            f"{who.format(listing(labels, most=6))}, far from what the other runs predict.",
            stray_advice(labels),
            tuple(labels),
        )

    def verdict(self) -> Verdict:
        """That of the working response, unless the counts are too few to test the fit."""
        found, why = judge(self.working, self.check), self.check.skipped.get("lack of fit")
        if _is_exact(self.working) and self.runs.family.counts:
            why = "The model accounts for every count, which leaves nothing to check it by."
        elif not found.adequate or against_replicates.fits_each_treatment(self.runs):
            return found
        if why:
            text = Note("Adequacy is not established. ", why, code="cannot_tell", reason="untested")
            return Verdict(None, text)
        return found


def _is_exact(working: Regression) -> bool:
    return bool(working.df_residual) and working.least_squares("A check").is_exact
