"""Least squares for independent errors."""

import math

from rsm.fitting.data.runs import Runs
from rsm.fitting.inference.estimates import Estimates
from rsm.fitting.least_squares.qr import solve
from rsm.fitting.least_squares.sandwich import is_sandwich, sandwich


def independent(runs: Runs, std_errors: str = "model") -> Estimates:
    """Least squares for independent errors, weighted if the runs have weights."""
    solution = solve(runs.weighted(runs.augmented), runs.names)
    title = "Least squares" if runs.weights is None else "Weighted least squares"
    df: float = solution.df
    scale = math.sqrt(solution.sum_sq / df) if df else math.nan
    notes = []
    if runs.known_scale:
        df, scale = math.inf, 1.0
        notes.append(
            f"Sigma is taken as known for {runs.scale_name}, so the tests are z and chi-square."
        )
    root = scale * solution.root
    if robust := is_sandwich(std_errors):
        root, df = sandwich(runs, solution, std_errors)
        notes.append(f"Standard errors and tests are robust ({std_errors.upper()}).")
    return Estimates(
        title,
        solution.coefficients,
        root,
        df,
        scale,
        tuple(notes),
        least_squares=solution,
        sandwich=std_errors * robust,
    )
