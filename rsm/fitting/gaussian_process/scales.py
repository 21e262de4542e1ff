"""The posterior of a kernel's scales: its mode, then draws by Hamiltonian Monte Carlo."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from rsm.core.arrays import Floats
from rsm.fitting.gaussian_process.kernel import (
    GAUSSIAN,
    MATERN,
    NOISE,
    SHARPNESS,
    Kernel,
    correlations,
    squared_distances,
)

MAX_RUNS = 2_000
JITTER = 1e-13  # times the runs and their variance: more than rounding takes from an eigenvalue
_LARGEST_SCALE = 60.0
_MAX_SCORING_STEPS, _LONGEST_STEP, _MOST_DAMPING, _SETTLED = 40, 3.0, 1e4, 0.02
_LEAPS, _FIRST_LEAP, _ACCEPTED = 5, 0.3, 0.7
# The `effort` up to so many runs. More runs leave less in doubt.
_EFFORT = {100: (16, 3), 250: (8, 2), MAX_RUNS: (4, 1)}


@dataclass(frozen=True, eq=False)
class Training:
    """Standardized runs. Their error variances are ``known + exp(noise) * relative``.

    Under a link, `bending` is one more term, whose coefficient has a variance of 1.
    """

    kernel: Kernel
    axes: Floats
    terms: Floats
    values: Floats
    relative: Floats
    known: Floats
    bending: Floats | None = None


class Draw(NamedTuple):
    """Scales, with K^-1 y, the inverse of K's Cholesky factor, and each run's error variance."""

    scales: Floats
    weights: Floats
    whitening: Floats
    errors: Floats
    linked: bool = False


class State:
    """The runs' covariance at some scales, and the energy there: minus the log posterior."""

    def __init__(self, runs: Training, scales: Floats) -> None:
        self.runs, self.scales, self.energy = runs, scales, np.inf
        if not np.abs(scales).max() < _LARGEST_SCALE:
            return
        kernel, n = runs.kernel, len(runs.values)
        self.sizes = gaussian, matern, noise = np.exp(scales[: NOISE + 1])
        self.points = kernel.stretched(runs.axes, scales)
        self.parts = correlations(squared_distances(self.points, self.points))
        self.terms = runs.terms * np.exp(kernel.to_variances @ scales / 2)
        covariance = self.terms @ self.terms.T
        covariance += gaussian * self.parts[GAUSSIAN] + matern * self.parts[MATERN]
        if runs.bending is not None:
            covariance += runs.bending[:, None] * runs.bending
        diagonal = covariance.reshape(-1)[:: n + 1]
        self.errors = runs.known + noise * runs.relative + JITTER * n * diagonal
        diagonal += self.errors
        lower, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            return
        self.whitening = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        white = self.whitening @ runs.values
        self.weights = white @ self.whitening
        penalty, self._pull = kernel.penalty(scales)
        self.energy = white @ white / 2 - np.log(self.whitening.diagonal()).sum() + penalty

    @cached_property
    def _slopes(self) -> tuple[Floats, Floats]:
        """Of the covariance in the squared distances, and of the points in the warps."""
        gaussian, matern, _ = self.sizes
        return (
            -gaussian / 2 * self.parts[GAUSSIAN] - SHARPNESS / 6 * matern * self.parts[2],
            self.runs.kernel.warp_slopes(self.runs.axes, self.scales),
        )

    @cached_property
    def gradient(self) -> Floats:
        """Of the energy: half the trace of ``(K^-1 - w w') dK`` for each scale."""
        kernel, z, (slopes, warps) = self.runs.kernel, self.points, self._slopes
        misfit = self.whitening.T @ self.whitening - self.weights[:, None] * self.weights
        pulls = misfit * slopes
        forces = pulls.sum(axis=1)[:, None] * z - pulls @ z
        found = (
            self._pull
            + np.vecdot(z.T, forces.T) @ kernel.to_rates
            + 2 * np.vecdot(warps.T, forces.T) @ kernel.to_warps
            + np.vecdot(self.terms.T, self.terms.T @ misfit) @ kernel.to_variances / 2
        )
        traces = [np.vdot(misfit, part) for part in self.parts[:NOISE]]
        found[: NOISE + 1] += self.sizes / 2 * [*traces, misfit.diagonal() @ self.runs.relative]
        return found

    def information(self) -> Floats:
        """The average information of Gilmour, Thompson and Cullis (1995), with the prior's."""
        kernel, z, w, (slopes, warps) = self.runs.kernel, self.points, self.weights, self._slopes
        weighted = slopes * w

        def moved(t: Floats) -> Floats:
            total = weighted.sum(axis=1)[:, None]
            return z * t * total - z * (weighted @ t) - t * (weighted @ z) + weighted @ (z * t)

        changes = moved(z) @ kernel.to_rates + 2 * moved(warps) @ kernel.to_warps
        changes += self.terms * (w @ self.terms) @ kernel.to_variances
        own = [*(part @ w for part in self.parts[:NOISE]), self.runs.relative * w]
        changes[:, : NOISE + 1] += self.sizes * np.transpose(own)
        white = self.whitening @ changes
        return white.T @ white / 2 + kernel.information


def improved(state: State, damping: float) -> tuple[State, float]:
    """A scoring step, damped until it gains, and the damping for the next. It may be no step."""
    information = state.information()
    while damping <= _MOST_DAMPING:
        step = np.linalg.solve(information + damping * np.eye(len(information)), state.gradient)
        trial = State(state.runs, state.scales - step / max(1, np.abs(step).max() / _LONGEST_STEP))
        if trial.energy < state.energy:
            return trial, damping / 3
        damping = 4 * damping + 0.1
    return state, 1.0


def mode(runs: Training) -> State:
    """The most probable scales."""
    state, damping = State(runs, runs.kernel.start), 1.0
    for _ in range(_MAX_SCORING_STEPS):
        before, (state, damping) = state.energy, improved(state, damping)
        if before - state.energy < _SETTLED:
            break
    return state


def effort(runs: Training) -> tuple[int, int]:
    """How many draws to make, and the paths between two."""
    return next(v for most, v in _EFFORT.items() if len(runs.values) <= most)


def draws(state: State, count: int) -> list[Draw]:
    """Scales drawn from their posterior, near a mode. The same runs always give the same draws."""
    if not count:
        return []
    rng, leap, paths = np.random.default_rng(0), _FIRST_LEAP, effort(state.runs)[1]
    root = np.linalg.inv(np.linalg.cholesky(state.information()))
    linked = state.runs.bending is not None
    found = []
    for path in range((count + 1) * paths):
        momentum = rng.standard_normal(len(root))
        end, gain = _path(state, root, momentum, leap)
        chance = np.exp(min(gain, 0))
        if rng.random() < chance:
            state = end
        leap *= np.exp((chance - _ACCEPTED) / (1 + path) ** 0.5)
        if path >= paths and (path + 1) % paths == 0:
            found.append(Draw(state.scales, state.weights, state.whitening, state.errors, linked))
    return found


def _path(start: State, root: Floats, momentum: Floats, leap: float) -> tuple[State, float]:
    """Follow leapfrog steps. Give their end, and the total energy that they lost."""
    state, total = start, start.energy + momentum @ momentum / 2
    for _ in range(_LEAPS):
        momentum = momentum - leap / 2 * (root @ state.gradient)
        state = State(start.runs, state.scales + leap * momentum @ root)
        if not state.energy < total + 50:
            return start, -np.inf
        momentum = momentum - leap / 2 * (root @ state.gradient)
    return state, float(total - state.energy - momentum @ momentum / 2)
