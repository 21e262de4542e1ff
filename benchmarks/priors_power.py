"""`rsm.power` for other families, beside how often `rsm.fit` at its defaults finds the term."""

import sys

import numpy as np
import pandas as pd

import rsm
from benchmarks.harness import save
from rsm.core.notes import quietly
from rsm.family import Binomial, Gamma, Poisson

EXPERIMENTS = 1_000  # for a standard error of at most 1.6 points
# The family, the runs, the response at each end of x1, sigma, and the whole plots' variance.
CASES = [
    (Binomial(80), 12, 0.05, 0.02, 1, 0),
    (Binomial(10), 24, 0.05, 0.005, 1, 0),
    (Binomial(), 16, 0.2, 0.8, 1, 0),
    (Binomial(), 40, 0.3, 0.7, 1, 0),
    (Binomial(20), 16, 0.5, 0.7, 1.5, 0),
    (Poisson(), 12, 1.5, 0.2, 1, 0),
    (Poisson(), 40, 0.5, 0.1, 1, 0),
    (Poisson(), 20, 20, 14, 1.5, 0),
    (Gamma(), 12, 1, 2, 0.5, 0),
    (Binomial(40), 32, 0.08, 0.02, 1, 0.1),
    (Poisson(), 24, 10, 5, 1, 0.1),
    (Binomial(40), 16, 0.1, 0.01, 1, 0.1),
    (Poisson(), 24, 1.5, 0.2, 1, 0.2),
    (Poisson(), 16, 1.5, 0.2, 1, 0.2, "within"),
    (Binomial(30), 24, 0.5, 0.62, 1, 0.3, "within"),
    (Poisson(), 32, 6, 3, 1.5, 0.1),
    (Binomial(), 40, 0.2, 0.7, 1, 0.5),
]


def layout(runs: int, split: bool, held: bool = True) -> rsm.Design:
    """Whole plots have four runs each. If `held`, x1 keeps its setting through them."""
    quarters = np.repeat(np.arange(runs // 4), 4)
    square = np.resize([[-1, -1], [1, -1], [-1, 1], [1, 1]], (runs, 2))
    first = 2 * (quarters % 2) - 1 if split and held else square.prod(axis=1)
    return rsm.Design(np.c_[first, square], whole_plots=quarters if split else None)


def responses(family, design, now, then, sigma, plots, rng) -> np.ndarray:
    eta = family.predictor(np.where(design.coded[:, 0] < 0, now, then))
    eta += rng.normal(0, plots**0.5, len(eta) // 4).repeat(4)
    return family.draw(eta, family.size or 1, sigma**2, rng)


def found(design: rsm.Design, counts: np.ndarray, family) -> bool:
    try:
        return rsm.fit(design, counts, "linear", family=family).test("x1").p_value < 0.05
    except rsm.RSMError:  # nothing was counted
        return False


def main(experiments: int = EXPERIMENTS) -> None:
    rows, rng = [], np.random.default_rng(1)
    for family, runs, now, then, sigma, plots, *within in CASES:
        design, guess = layout(runs, plots > 0, held=not within), rsm.Guess(now, matters=then)
        stated = rsm.power(
            design, "linear", family=family, prior=guess, sigma=sigma, variance_ratio=plots or None
        ).at["x1", "power"]
        drawn = (
            responses(family, design, now, then, sigma, plots, rng) for _ in range(experiments)
        )
        with quietly():
            seen = np.mean([found(design, each, family) for each in drawn])
        case = type(family).__name__, family.size or 1, runs, now, then, sigma, plots, bool(within)
        rows.append((*case, experiments, stated, seen))
    columns = ["family", "size", "runs", "now", "matters", "sigma", "plot variance", "within plots"]
    table = pd.DataFrame(rows, columns=[*columns, "experiments", "stated", "simulated"])
    save("priors_power", table.round(3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
