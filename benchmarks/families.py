"""Counts, passes and censored values: how often 95% intervals cover, and how fast fits are.

python -m benchmarks.families [coverage | speed] [STUDIES]

statsmodels is at its defaults: maximum likelihood, a dispersion of 1 for counts, and z intervals.
It has no default for whole plots or censored values, so there it ignores the plots, and takes each
limit as the value. A study that a tool refuses counts as a miss.

`width` is the median of the coefficients' intervals, `power` how often the term b is found,
`false_effect` how often the idle c is, and `faulted` how often a check fails the true model.
`selected_means` is the coverage of `select_model`, in every fourth study without whole plots.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import rsm
from benchmarks.harness import FOLDER, cpu_seconds, rscript, save
from rsm.family import Binomial, Gamma, Poisson

STUDIES = 60
_CUBE = np.array([*product([-1.0, 1.0], repeat=3)])
_COMPOSITE = np.vstack([_CUBE, np.eye(3), -np.eye(3), np.zeros((6, 3))])
_SLOPES = {"a": 0.6, "b": -0.4, "c": 0.0}
_CURVED = _SLOPES | {"a:b": 0.3, "a:c": 0.0, "b:c": 0.0, "a^2": -0.3, "b^2": 0.2, "c^2": 0.0}
# In the last two, a is the same in each four runs: their whole plot.
DESIGNS = {
    "12": (np.vstack([_CUBE, np.zeros((4, 3))]), _SLOPES),
    "16, strong effects": (np.vstack([_CUBE] * 2), {"a": 1.5, "b": -0.8, "c": 0.0, "a:b": 0.3}),
    "20": (_COMPOSITE, _CURVED),
    "40": (np.vstack([_COMPOSITE] * 2), _CURVED),
    "24 in 6 plots": (np.vstack([_CUBE] * 3), _SLOPES),
    "40 in 10 plots": (np.vstack([_CUBE] * 5), _SLOPES | {"a:b": 0.3}),
}
# The family, the mean at the center, and for normal errors the share that is censored.
RESPONSES = {
    "half of 20 pass": (Binomial(20), 0.5),
    "2% of 50 fail": (Binomial(50), 0.02),
    "pass or fail": (Binomial(), 0.4),
    "15 defects": (Poisson(), 15.0),
    "0.7 defects": (Poisson(), 0.7),
    "gamma": (Gamma(), 5.0),
    "20% censored": (None, 0.2),
    "40% censored": (None, 0.4),
}
PLOT_SD, RUN_SD, CLUSTER, GAMMA_SHAPE, SIGMA = 0.5, 0.5, 3.0, 4.0, 0.4


@dataclass(frozen=True)
class Truth:
    """Extra spread is ``"runs"``, whose rates vary by `RUN_SD` of themselves, or ``"clusters"``."""

    design: str
    response: str
    spread: str = "none"

    def responses(self, eta, plots, rng):
        """Each run's result, for the fitted scale's means and each run's whole plot."""
        family = RESPONSES[self.response][0]
        eta = eta + PLOT_SD * ("plots" in self.design) * rng.normal(size=len(eta))[plots]
        if family is None:
            return eta + SIGMA * rng.normal(size=len(eta))
        mean, size = family.mean(eta), family.size or 1
        if isinstance(family, Gamma):
            return rng.gamma(GAMMA_SHAPE, mean / GAMMA_SHAPE)
        if self.spread == "none":
            return rng.poisson(mean) if isinstance(family, Poisson) else rng.binomial(size, mean)
        extra = CLUSTER - 1 if self.spread == "clusters" else RUN_SD**2 * size * family.weight(eta)
        if isinstance(family, Poisson):
            return rng.poisson(rng.gamma(mean / extra, extra))
        tightness = (size - 1) / extra - 1
        return rng.binomial(size, rng.beta(tightness * mean, tightness * (1 - mean)))


def truths():
    for design, (response, (family, _)) in product(DESIGNS, RESPONSES.items()):
        counts = isinstance(family, Poisson) or (isinstance(family, Binomial) and family.size)
        kinds = ["none", "runs", "clusters"] if counts else ["none"]
        yield from (Truth(design, response, kind) for kind in kinds)


def columns(points, terms):
    named = dict(zip("abc", points.T, strict=True))
    parts = [term.replace("^2", f":{term[0]}").split(":") for term in terms]
    return np.column_stack(
        [np.ones(len(points)), *(np.prod([named[n] for n in p], 0) for p in parts)]
    )


def coverage(truth, studies, seed=1, whole=True):
    """The shares of intervals that cover, for coefficients, means, and new runs in new plots."""
    (points, effects), (family, level) = DESIGNS[truth.design], RESPONSES[truth.response]
    rng, plots = np.random.default_rng(seed), np.arange(len(points)) // 4
    beta = np.array([family.predictor(level) if family else 0, *effects.values()])
    matrix, data = columns(points, effects), dict(zip("abc", points.T, strict=True))
    noise = rsm.noise.RandomGroups(plots) if "plots" in truth.design else None
    many = np.concatenate([truth.responses(matrix @ beta, plots, rng) for _ in range(200)])
    limit, found = -np.inf if family else np.quantile(many, level), []
    for study in range(studies):
        y = truth.responses(matrix @ beta, plots, rng)
        at = np.vstack([_CUBE[rng.integers(8, size=3)], rng.uniform(-1, 1, (3, 3))])
        eta = columns(at, effects) @ beta
        mean = family.mean(eta) if family else eta
        new = truth.responses(eta, np.arange(len(at)), rng) / ((family and family.size) or 1)
        cells = [each if each > limit else f"<{limit}" for each in y.tolist()]
        row = dict.fromkeys(["coefficients", "means", "new_runs"], 0.0) | {"refused": 1.0}
        try:
            fit = rsm.fit(data, cells, " + ".join(effects), family=family, noise=noise)
        except rsm.RSMError:
            pass
        else:
            own = fit.coefficients.loc[["Intercept", *effects]]
            told = fit.predict(there := dict(zip("abc", at.T, strict=True)))
            row = {
                "coefficients": _covered(beta, own["lower"], own["upper"]),
                "means": _covered(mean, told["lower"], told["upper"]),
                "new_runs": _covered(new, told["pred_lower"], told["pred_upper"]),
                "refused": 0.0,
                "width": (own["upper"] - own["lower"]).median(),
                "power": float(own["p_value"]["b"] < 0.05),
                "false_effect": float(own["p_value"]["c"] < 0.05),
            }
            if whole:
                row["faulted"] = float(bool(fit.check().problems))
            if whole and not noise and not study % 4:
                told = rsm.select_model(data, cells, factors=[*"abc"], family=family).predict(there)
                row["selected_means"] = _covered(mean, told["lower"], told["upper"])
        if whole:
            rows = np.vstack([np.eye(len(beta)), columns(at, effects)])
            lower, upper = _statsmodels(family, np.maximum(y, limit), matrix, rows)
            inside = (lower <= rows @ beta) & (rows @ beta <= upper)
            row["statsmodels_coefficients"] = inside[: len(beta)].mean()
            row["statsmodels_means"] = inside[len(beta) :].mean()
        found.append(row)
    table = pd.DataFrame(found)
    return vars(truth) | {"studies": studies, **table.mean(), "width": table["width"].median()}


def _covered(truth, lower, upper):
    return np.mean((lower.to_numpy() <= truth) & (truth <= upper.to_numpy()))


def _statsmodels(family, y, matrix, rows):
    if family is None:
        return sm.OLS(y, matrix).fit().t_test(rows).conf_int().T
    if isinstance(family, Binomial):
        y = np.column_stack([y, (family.size or 1) - y])
    try:
        fit = sm.GLM(y, matrix, family=_their(family)).fit()
    except ValueError:
        return np.full((2, len(rows)), np.nan)
    half = 1.959964 * np.sqrt(np.einsum("ij,jk,ik->i", rows, fit.cov_params(), rows))
    return rows @ fit.params - half, rows @ fit.params + half


def _their(family):
    kinds = sm.families
    return (
        kinds.Gamma(kinds.links.Log())
        if family == Gamma()
        else getattr(kinds, type(family).__name__)()
    )


def speed(runs, peers=True):
    """CPU seconds from a table and a formula to estimates with standard errors, by plain ML."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.uniform(-1, 1, (runs, 3)), columns=[*"abc"])
    terms = _CURVED if runs > 20 else _SLOPES | {"a:b": 0.3, "a^2": -0.3}
    eta = columns(data.to_numpy(), terms) @ [0.3, *terms.values()]
    normal = eta + SIGMA * rng.normal(size=runs)
    data = data.assign(
        passes=rng.binomial(20, Binomial().mean(eta)),
        defects=rng.poisson(5 * np.exp(eta)),
        life=rng.gamma(GAMMA_SHAPE, np.exp(eta)),
        trace=np.maximum(normal, 0),
        cells=pd.Series([each if each > 0 else "<0" for each in normal.tolist()], dtype=object),
    )
    ours = " + ".join(terms)
    theirs = ours
    for name in "abc":
        theirs = theirs.replace(f"{name}^2", f"I({name}**2)")
    plain = {"bias_reduced": False, "dispersion": 1}
    jobs = {
        "binomial": ("passes", Binomial(20, **plain), Binomial(20), "passes + I(20 - passes)"),
        "Poisson": ("defects", Poisson(**plain), Poisson(), "defects"),
        "gamma": ("life", Gamma(), Gamma(), "life"),
        "censored": ("cells", None, None, None),
    }
    in_r = _r_seconds(data.drop(columns="cells"), theirs) if peers else {}
    for job, (response, family, default, left) in jobs.items():
        classical = {"family": family} if family else {"method": "ml", "std_errors": "plug_in"}

        def run(options, response=response):
            return cpu_seconds(lambda: rsm.fit(data, response, ours, **options).coefficients)

        def peer(left=left, family=family):
            return smf.glm(f"{left} ~ {theirs}", data, family=_their(family)).fit().bse

        row = {
            "job": job,
            "runs": runs,
            "rsm": run(classical),
            "defaults": run({"family": default}),
        }
        if peers:
            row |= {"statsmodels": cpu_seconds(peer) if family else np.nan, "R": in_r[job]}
            row["times_faster"] = np.nanmin([row["statsmodels"], row["R"]]) / row["rsm"]
        yield row


def _r_seconds(data, formula):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "runs.csv", index=False)
        command = [rscript(), FOLDER / "families.R", path, formula]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def main(part=None, studies=STUDIES):
    warnings.simplefilter("ignore")  # statsmodels warns of every separated study
    if part != "speed":
        rows = [coverage(truth, int(studies), [2, i]) for i, truth in enumerate(truths())]
        save("families_coverage", pd.DataFrame(rows).round(3))
    if part != "coverage":
        save("families_speed", pd.DataFrame([*speed(20), *speed(200_000)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
