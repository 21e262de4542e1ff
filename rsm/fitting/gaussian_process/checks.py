"""What a Gaussian process says of its factors, and how well it predicts runs that it leaves out."""

import numpy as np
import pandas as pd
from scipy import special

from rsm.core.arrays import Floats
from rsm.core.errors import listing
from rsm.core.notes import Note, option
from rsm.fitting.diagnostics.checks import Check
from rsm.fitting.diagnostics.findings import Finding
from rsm.fitting.diagnostics.residual_tests import bonferroni
from rsm.fitting.gaussian_process.posterior import WIDENING
from rsm.fitting.gaussian_process.surface import ProcessSurface
from rsm.fitting.inference.estimates import LEVEL

_SAMPLE, _PAIRS = 1_000, 40
_CLEAR = 2.0  # an effect's mean square, over that of its error
_EACH = LEVEL / 3
_LEAST_RUNS = 8
_TOO_LARGE = 1.4  # the mean square of errors at which a 95% interval covers 90%


def _swapped(surface: ProcessSurface, points: Floats, j: int) -> Floats:
    """The points, each with the next one's setting of a factor. A blend keeps its other ratios."""
    found, others = points.copy(), surface.factors.mixture.copy()
    found[:, j] = np.roll(points[:, j], 1)
    if others[j]:
        others[j] = False
        rest = points[:, others] + 1e-9
        found[:, others] = rest / rest.sum(axis=1, keepdims=True) * (1 - found[:, [j]])
    return found


def shares(surface: ProcessSurface) -> pd.DataFrame:
    """Each factor's total Sobol index (Jansen, 1999), and whether its effect is clear."""
    points = np.random.default_rng(0).permutation(surface.region.sample(_SAMPLE, 0))
    runs = np.random.default_rng(0).permutation(surface.runs.coded)[:_PAIRS]
    mean, k = surface.mean(points), len(surface.factors)
    share, clear = np.zeros(k), np.zeros(k, dtype=bool)
    for j in np.flatnonzero(surface.used).tolist():
        changes = surface.mean(_swapped(surface, points, j)) - mean
        share[j] = min(np.mean(changes**2) / (2 * mean.var() + 1e-300), 1)
        others = _swapped(surface, runs, j)
        errors = surface.variance(runs) + surface.variance(others)
        errors -= 2 * surface.covariance(runs, others).diagonal()
        clear[j] = ((surface.mean(others) - surface.mean(runs)) ** 2).sum() > _CLEAR * errors.sum()
    table = pd.DataFrame({"share": share, "active": clear}, list(surface.factors.names))
    return table.sort_values("share", ascending=False, kind="stable")


def diagnostics(surface: ProcessSurface) -> pd.DataFrame:
    """A row per run, with what the other runs predict for it."""
    errors, variances, leverage = surface.process.left_out()
    observed, scores = surface.runs.observed, errors / np.sqrt(WIDENING * variances)
    columns = {
        "observed": observed,
        "fitted": surface.fitted,
        "residual": observed - surface.fitted,
        "leverage": leverage,
        "left_out": observed - surface.unit * errors,
        "studentized_internal": scores,
        "studentized_external": scores,
        "cooks_d": scores**2 * leverage / leverage.sum(),  # in errors of the fit without the run
        "outlier": (bonferroni(scores, surface.df) < _EACH) & (len(scores) >= _LEAST_RUNS),
    }
    return pd.DataFrame(columns, surface.runs.labels)


def check(surface: ProcessSurface) -> Check:
    """Test the errors of the runs that are left out in turn."""
    if len(surface.runs) < _LEAST_RUNS:
        why = f"The checks need at least {_LEAST_RUNS} runs."
        return Check((), dict.fromkeys(["outliers", "coverage", "equal spread"], why))
    table = diagnostics(surface)
    scores = table["studentized_external"]
    findings = _spread(surface, table), _outliers(scores, surface.df), _coverage(surface, scores)
    return Check(findings, {}, ("Each run is compared with what the others predict for it.",))


def _finding(
    name: str, test: str, statistic: float, p_value: float, fault: str, advice: Note, *runs: object
) -> Finding:
    if p_value >= _EACH:
        return Finding(name, test, statistic, p_value, "Nothing stands out.")
    return Finding(name, test, statistic, p_value, fault, advice, runs, flagged=True)


def _outliers(scores: pd.Series, df: float) -> Finding:
    sizes = scores.abs().sort_values(ascending=False)
    chances = bonferroni(sizes.to_numpy(), df)
    runs = sizes.index[chances < _EACH].tolist()
    fault = f"Run {listing(runs)} is far from what the others predict."
    if len(runs) > 1:
        fault = f"Runs {listing(runs)} are far from what the others predict."
    advice = Note(
        "Check the records. If they are right, the response changes fast there: add runs nearby."
    )
    return _finding("outliers", "Bonferroni", sizes.iloc[0], chances[0], fault, advice, *runs)


def _coverage(surface: ProcessSurface, scores: pd.Series) -> Finding:
    missed = int((scores.abs() > special.stdtrit(surface.df, 1 - LEVEL / 2)).sum())
    fault = f"{missed} of {len(scores)} runs miss their 95% intervals, so those are too narrow."
    advice = Note("Add runs, or look for a factor that was not recorded.")
    if surface.runs.known_scale:
        advice = Note("Leave out ", option("sigma"), ", so that the error is estimated.")
    chance = float(special.bdtrc(missed - 1, len(scores), LEVEL))
    return _finding("coverage", "binomial", missed, chance, fault, advice)


def _spread(surface: ProcessSurface, table: pd.DataFrame) -> Finding:
    """Whether errors grow with the response, until they are too large in its highest third."""
    sizes, levels = table["studentized_external"].abs().rank(), table["left_out"].rank()
    z = float(np.mean((sizes - sizes.mean()) * (levels - levels.mean()))) * 12 / len(table) ** 1.5
    advice = Note("Add runs where the response is high.")
    if surface.transform is None and surface.runs.original.min() > 0:
        advice = Note("Try ", option("transform", "log"), ".")
    fault = "The errors grow with the response, so intervals are too narrow where it is high."
    high = table["studentized_external"][levels > 2 / 3 * len(table)]
    found = _finding("equal spread", "Spearman", z, float(special.ndtr(-z)), fault, advice)
    if found.flagged and (high**2).mean() < _TOO_LARGE:
        return found.cleared("The intervals are wider than they need be where the response is low.")
    return found
