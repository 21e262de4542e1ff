"""The estimates from censored responses, with or without random groups."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.errors import RSMError
from rsm.core.limits import require_within
from rsm.core.notes import Note, option
from rsm.fitting.censored.runs import CensoredRuns
from rsm.fitting.censored.solver import CensoredLikelihood, Parts, Peak
from rsm.fitting.data.runs import Runs
from rsm.fitting.glm.working import LikelihoodEstimates, with_estimated_scale, working_runs
from rsm.fitting.gls.error_model import groupings
from rsm.fitting.gls.generalized import generalized
from rsm.fitting.gls.maximum_likelihood import ConvergenceError
from rsm.fitting.least_squares.qr import solve
from rsm.noise.kinds import Noise

MAX_GROUPS = 500
_LEAST_DF = 0.5
_MOST_ROUNDS = 100
_SETTLED = 1e-3
_SMALL_RATIO = 1e-4  # of the groups' variance to the runs', which stands in for 0


@dataclass(frozen=True, eq=False)
class Centered:
    """The runs' likelihood about a first guess, in `unit`s, so that no digits are lost."""

    likelihood: CensoredLikelihood
    origin: Floats
    unit: float

    @classmethod
    def of(cls, runs: CensoredRuns) -> Centered:
        """The guess is least squares, with the limits as values."""
        guess = solve(runs.weighted(runs.augmented), runs.names)
        if not runs.known_scale and (not guess.df or guess.is_exact):
            raise _too_few(runs)
        unit = 1.0 if runs.known_scale else math.sqrt(guess.sum_sq / len(runs))
        columns = np.array(guess.augmented, order="F")
        columns[:, -1] = guess.residuals / unit
        found = CensoredLikelihood.of(columns, runs.sides, runs.known_scale)
        return cls(found, guess.coefficients, unit)

    @property
    def start(self) -> Floats:
        """The parameters of the guess."""
        return np.append(0 * self.origin, 1.0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CensoredEstimates(LikelihoodEstimates):
    """Estimates from censored responses.

    Attributes
    ----------
    parts : tuple of ndarray
        The `CensoredLikelihood.censored_parts` at the centers.
    looseness : ndarray, shape (p, m), or None
        See `CensoredLikelihood.loosened`.
    ratios : (Centered, Peak) or None
        The small-sample likelihood and its peak, if terms are tested by its ratios.
    """

    parts: Parts
    ratios: tuple[Centered, Peak] | None = None
    looseness: Floats | None = None

    def further(self, rows: Floats) -> tuple[Floats, Floats]:
        moves = rows[:, :0] if self.looseness is None else rows @ self.looseness
        return np.maximum(-moves, 0).sum(axis=1), np.maximum(moves, 0).sum(axis=1)

    @property
    def classical(self) -> bool:
        return self.ratios is None and self.looseness is None

    def squares(self, hypotheses: Floats) -> Floats | None:
        """They keep the fit's sigma, so that with nothing censored they are least squares' F."""
        if self.ratios is None:
            return None
        centered, peak = self.ratios
        held = np.concatenate(
            [hypotheses, hypotheses @ centered.origin[:, None] / centered.unit], 2
        )
        rises = np.array([centered.likelihood.rise(peak, each) for each in held])
        return None if np.isnan(rises).any() else rises

    def likelihood(self, runs: Runs) -> tuple[float, int]:
        """At its peak, or where that is at infinity, just short of it."""
        assert isinstance(runs, CensoredRuns)
        if self.noise is not None:
            raise RSMError(
                "Censored values with random groups are fitted by quasi-likelihood, which has no "
                "likelihood to compare. Use the tests of its terms."
            )
        return highest_loglik(runs), runs.width + (not runs.known_scale)


def highest_loglik(runs: CensoredRuns) -> float:
    """The log-likelihood on the fitted scale, at its highest."""
    centered = Centered.of(runs)
    likelihood = replace(centered.likelihood, doubts=np.full(np.count_nonzero(runs.sides), 1e-9))
    if (peak := likelihood.peak(centered.start)) is None:
        raise _too_few(runs)
    weights = 0.0 if runs.weights is None else np.log(runs.weights[runs.sides == 0]).sum()
    return peak.value + (weights - likelihood.count * math.log(2 * math.pi * centered.unit**2)) / 2


def estimate(
    runs: Runs, kinds: tuple[Noise, ...] = (), method: str = "reml", std_errors: str = "model"
) -> CensoredEstimates:
    """Fit the runs, of which some gave only a limit."""
    assert isinstance(runs, CensoredRuns)
    centered = Centered.of(runs)
    if kinds:
        return _grouped(runs, centered, kinds, method, std_errors)
    plain, unit, tested, loose = centered.likelihood, centered.unit, None, None
    if method == "ml" and (peak := plain.peak(centered.start)) is None:
        raise ConvergenceError(
            "The fit did not converge: the measured runs are too few, or some settings have only "
            "censored ones, so maximum likelihood has no finite answer. Use ",
            option("method", "reml"),
            ".",
        )
    if method != "ml" or std_errors != "plug_in":
        likelihood, errors = _restricted(runs, plain, centered.start)
        peak = peak if method == "ml" else errors
    assert peak is not None
    if std_errors == "plug_in":
        errors = peak
    else:
        loose, to_test, top = likelihood.loosened(errors)
        loose, tested = _loose(runs, loose, unit), (replace(centered, likelihood=to_test), top)
    coefficients = centered.origin + unit * peak.coefficients
    return CensoredEstimates(
        "Censored" + " (ML)" * (method == "ml"),
        coefficients,
        unit * errors.root(runs.known_scale),
        math.inf if tested is None or runs.known_scale else round(likelihood.count, 2),
        unit * peak.scale,
        _notes(runs, loose),
        looseness=loose,
        centers=runs.matrix @ coefficients,
        parts=(plain if method == "ml" else likelihood).censored_parts(peak.parameters),
        ratios=tested,
    )


def _restricted(
    runs: CensoredRuns, plain: CensoredLikelihood, start: Floats
) -> tuple[CensoredLikelihood, Peak]:
    found = plain.restricted(start)
    if found is None or (found[0].count < _LEAST_DF and not runs.known_scale):
        raise _too_few(runs)
    return found


def _too_few(runs: CensoredRuns) -> RSMError:
    return RSMError(
        f"Only {np.count_nonzero(runs.sides == 0)} runs have a measured {runs.response!r}, and the "
        f"model's {runs.width} coefficients can fit them exactly, so nothing is left to estimate "
        "the error. Drop terms, or add runs at settings where it can be measured."
    )


def _loose(runs: Runs, columns: Floats | None, unit: float) -> Floats | None:
    return None if columns is None else unit * columns[: runs.width]


def _notes(runs: CensoredRuns, loose: Floats | None) -> tuple[Note, ...]:
    below, above = (int(np.count_nonzero(runs.sides == side)) for side in (-1, 1))
    counts = [f"{count} {side}" for count, side in ((below, "below"), (above, "above")) if count]
    text = (
        f"Of {len(runs)} runs, {' and '.join(counts) or 'none beyond'} a limit count as censored."
    )
    said = Note(text, code="censored", below=below, above=above)
    text = (
        "Some settings have only censored runs, and little shows how far beyond the limit they "
        "lie. Intervals reach further on that side."
    )
    return (said,) if loose is None else (said, Note(text, code="beyond_limit"))


def linearized(runs: CensoredRuns, centers: Floats, scale: float, parts: Parts) -> Runs:
    """Normal responses of known variance that pull on the fit as the censored ones do."""
    _, slopes, curvatures = parts
    weights = (np.ones(len(runs)) if runs.weights is None else runs.weights) / scale**2
    values, censored = runs.observed.copy(), runs.sides != 0
    curvatures = np.maximum(curvatures, 1e-8)
    pull = runs.sides[censored] * slopes / curvatures / np.sqrt(weights[censored])
    values[censored] = centers[censored] + pull
    weights[censored] *= curvatures
    return working_runs(runs, values, weights, known_scale=True)


def _grouped(
    runs: CensoredRuns, centered: Centered, kinds: tuple[Noise, ...], method: str, std_errors: str
) -> CensoredEstimates:
    """Alternate between the groups' shifts with sigma, and the variances between the groups.

    Each shift is one more coefficient, held toward 0 by one more measured run.
    """
    groups = groupings(runs, kinds)
    counts = [len(each.labels) for each in groups]
    require_within("random groups with censored values", sum(counts), MAX_GROUPS)
    matrix = np.hstack([runs.matrix, *(np.eye(len(each.labels))[each.codes] for each in groups)])
    guess = runs.matrix @ centered.origin
    columns = runs.weighted(np.column_stack([matrix, (runs.observed - guess) / centered.unit]))
    sides, ratios = np.pad(runs.sides, (0, sum(counts))), np.ones(len(groups))
    start = np.append(np.zeros(matrix.shape[1]), 1.0)
    for turn in range(_MOST_ROUNDS):
        holding = np.diag(np.repeat(ratios**-0.5, counts))
        rows = np.vstack([columns, np.pad(holding, [(0, 0), (runs.width, 1)])])
        plain = CensoredLikelihood.of(rows, sides, runs.known_scale)
        likelihood, peak = _restricted(runs, plain, start)
        start, scale = peak.parameters, centered.unit * peak.scale
        centers = guess + centered.unit * matrix @ peak.coefficients
        working = linearized(runs, centers, scale, likelihood.censored_parts(start))
        found = generalized(working, kinds, method, std_errors)
        assert found.noise is not None
        wanted = found.noise.structure.ratios(found.noise.at.theta)[0] / scale**2 + _SMALL_RATIO
        if (np.abs(wanted - ratios) < _SETTLED * (1 + ratios)).all():
            break
        ratios = wanted if turn < 5 else (ratios + wanted) / 2
    else:
        raise ConvergenceError(
            "The fit with random groups did not converge: too few runs were measured to tell how "
            "the groups differ. Use fewer terms, or add runs."
        )
    if not runs.known_scale:
        df = max(likelihood.count - sum(counts) + 1, 1.0)
        found = with_estimated_scale(found, df, len(runs) - runs.width)
    loose = _loose(runs, likelihood.loosened(peak)[0], centered.unit)
    return CensoredEstimates.like(
        found,
        title="Censored mixed-model",
        scale=scale,
        notes=(*_notes(runs, loose), *found.notes),
        looseness=loose,
        centers=centers,
        parts=likelihood.censored_parts(start),
    )
