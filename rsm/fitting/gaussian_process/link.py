"""A link between the regression terms and the response, for one that levels off.

A yield falls to a floor on every side of its peak, and an impurity grows by factors. No polynomial
does that, but ``(exp(bend * q) - 1) / bend`` of a polynomial ``q`` does. The process takes that
curve as linear about its most probable `bend` and coefficients (Laplace's approximation), so a
link is only another set of terms.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from rsm.core.arrays import Floats
from rsm.fitting.gaussian_process.scales import Draw, State, Training, draws, effort, improved, mode

BEND = 0.7  # the prior's standard deviation, for a standardized response
_STEEPEST = 10.0  # the log of the curve's slope
_MAX_RUNS = 250  # more can show any shape by themselves
_STEPS, _UNSCORED_STEPS, _STRIDE = 12, 3, 0.7
# An energy at the mode is only a rough guide to the evidence, so the odds are tempered. These were
# tuned with the kernel's priors.
_HEAD_START, _TEMPERATURE = 1.0, 2.0


class LinearLink(NamedTuple):
    """Where the curve is taken as linear. Past `top`, the most in any run, it goes straight on."""

    coefficients: Floats
    bend: float = 0.0
    top: float = _STEEPEST

    def terms(self, varying: Floats) -> Floats:
        """The curve's slopes in the bend and in each coefficient, from the plain terms."""
        q = varying @ self.coefficients
        u = np.minimum(self.bend * q, self.top)
        q = u / self.bend if self.bend else q
        u = np.where(np.abs(u) < 1e-6, 1e-6, u)
        slope = np.exp(u)
        return np.column_stack(
            [BEND * q**2 * (slope - special.exprel(u)) / u, slope[:, None] * varying]
        )

    @property
    def offset(self) -> float:
        """The prior mean of the first term's coefficient, given that the bend's own is 0."""
        return -2 * self.bend / BEND

    def training(self, plain: Training) -> Training:
        """The runs, with these terms in place of the plain ones."""
        own, terms = self.terms(plain.terms[:, plain.kernel.varying]), plain.terms.copy()
        terms[:, plain.kernel.varying] = own[:, 1:]
        values = plain.values - self.offset * own[:, 0]
        return replace(plain, terms=terms, values=values, bending=own[:, 0])


def _most_probable(plain: State) -> tuple[LinearLink, State]:
    """Take Gauss-Newton steps in the link, and scoring steps in the scales, in turn."""
    runs, kernel = plain.runs, plain.runs.kernel
    varying, scales, damping = runs.terms[:, kernel.varying], kernel.smooth(plain.scales), 1.0
    link = LinearLink(np.zeros(varying.shape[1]))
    for step in range(_STEPS):
        linear = link.training(runs)
        state = State(linear, scales)
        if not np.isfinite(state.energy):
            return link, state
        if step >= _UNSCORED_STEPS:
            state, damping = improved(state, damping)
        scales, stride = state.scales, _STRIDE if step else 1
        found = (np.exp(kernel.to_variances @ scales) * (state.weights @ linear.terms))[
            kernel.varying
        ]
        bend = BEND * state.weights @ linear.bending
        link = LinearLink(
            link.coefficients + stride * (found - link.coefficients),
            link.bend + stride * (bend - link.bend),
        )
    link = link._replace(top=min((link.bend * varying @ link.coefficients).max(), _STEEPEST))
    return link, State(link.training(runs), scales)


def with_and_without(runs: Training) -> tuple[list[Draw], LinearLink | None]:
    """Draws of the scales, with a link and without one, in step with how well each fits."""
    plain, count = mode(runs), effort(runs)[0]
    if len(runs.values) > _MAX_RUNS:
        return draws(plain, count), None
    link, linked = _most_probable(plain)
    share = round(
        count * special.expit((plain.energy - linked.energy + _HEAD_START) / _TEMPERATURE)
    )
    return [*draws(plain, count - share), *draws(linked, share)], link if share else None
