"""Whole analyses by rsm at its defaults, each against a hidden truth."""

from functools import partial
from itertools import product

import numpy as np

import rsm
from benchmarks.selection import scenarios
from rsm.surface.more_runs.follow_up import open_questions


def terms_of(names):
    """Read ``x1``, ``x1:x3`` and ``x2^2`` as the scenarios write them."""
    return [
        tuple(int(x[1:]) - 1 for x in name.removesuffix("^2").split(":")) * (1 + ("^" in name))
        for name in names
    ]


def selected(design, y, points, method="average"):
    """`rsm.select_model` as an analysis to score. `design` is a coded matrix."""
    fit = rsm.select_model(rsm.Design(design, exact=True), y, method=method)
    found = fit.surface.predict(points)
    return terms_of(fit.active), found.mean, *found.interval(0.95)


def fresh_designs():
    """Designs that had no part in setting the prior."""
    return {
        "dsd_8_in_21": rsm.definitive_screening(8, extra_runs=4).coded,
        "dsd_12_in_29": rsm.definitive_screening(12, extra_runs=4).coded,
        "pb_15_in_24": rsm.plackett_burman(15, runs=24).coded,
        "fraction_8_in_32": rsm.fractional_factorial(8, runs=32).coded,
        "box_behnken_4_in_27": rsm.box_behnken(4).coded,
    }


def reduced(design, studies, std_errors="model", fitter=rsm.fit, size=1.0, seed=0):
    """Coverage in percent after `rsm.reduce_model`, with every effect from 0.4 to 2 sigma."""
    rng, rows = np.random.default_rng(seed), []
    model = rsm.fit(design, np.arange(len(design)) ** 2.0).model
    points = design.region.sample(400, rng=0)
    for _ in range(studies):
        beta = size * rng.uniform(0.4, 2, len(model)) * rng.choice([-1, 1], len(model))
        y = model.matrix(design.coded) @ beta + rng.normal(size=len(design))
        fit = rsm.reduce_model(fitter(design, y), std_errors=std_errors)
        true = model.matrix(points) @ beta
        lower, upper = fit.surface.predict(points).interval(0.95)
        table, named = (
            fit.coefficients[: len(fit.model)],
            dict(zip(map(tuple, model.exponents), beta, strict=True)),
        )
        own = np.array([named[tuple(row)] for row in fit.model.exponents])
        region = rsm.optimum_region(fit)
        best = region.optimum.predictions.iloc[0]
        exact = rsm.fit(design, model.matrix(design.coded) @ beta)
        rows.append(
            {
                "coefficients": np.mean((table.lower <= own) & (own <= table.upper)),
                "predictions": np.mean((lower <= true) & (true <= upper)),
                "at_optimum": best.lower
                <= model.matrix(region.coded[None])[0] @ beta
                <= best.upper,
                "region": region.contains(rsm.optimize(rsm.Maximize(exact)).point.to_dict()),
            }
        )
    return {name: 100 * np.mean([row[name] for row in rows]) for name in rows[0]}


def at_best(analysis, sizes, studies, seed=0):
    """In sigmas: the error of the highest prediction, and what is lost by going there."""
    rng, rows, design = (
        np.random.default_rng(seed),
        [],
        rsm.central_composite(3, alpha="face", center=6),
    )
    grid = sorted(product(np.linspace(-1, 1, 7), repeat=3), key=np.linalg.norm)  # ties go inward
    points, terms = np.array(grid), scenarios.candidates(design.coded)
    for _ in range(studies):
        beta = np.r_[10, rng.uniform(*sizes, len(terms)) * rng.choice([-1, 1], len(terms))]
        y = scenarios.columns(design.coded, terms) @ beta + rng.normal(size=len(design))
        found = analysis(design, y).surface.predict(points)
        best, true = found.mean.argmax(), scenarios.columns(points, terms) @ beta
        lower, upper = (each[best] for each in found.interval(0.95))
        rows.append(
            [found.mean[best] - true[best], true.max() - true[best], lower < true[best] < upper]
        )
    bias, loss, coverage = np.mean(rows, axis=0)
    return {"bias": bias, "loss": loss, "coverage": 100 * coverage}


def called_adequate(analysis, design, studies, seed=0):
    """The percentage of studies of pure noise whose model is called adequate."""
    rng = np.random.default_rng(seed)
    fits = (analysis(design, rng.normal(size=len(design))) for _ in range(studies))
    return 100 * np.mean([fit.adequate is True for fit in fits])


def sequence(design, rng, steps=2):
    """Screen, and add the runs that `next_runs` asks for, each time on a day that differs."""
    terms, beta = scenarios.sparse(np.vstack([design.coded, np.zeros(design.shape[1])]), rng)
    points = rng.uniform(-1, 1, (50, design.shape[1]))
    true, first = scenarios.columns(points, terms) @ beta, len(design)

    def results(coded, shift):
        return scenarios.columns(coded, terms) @ beta + shift + rng.normal(size=len(coded))

    y, shifts, rows = results(design.coded, 0), [0.0], []
    while True:
        fit = rsm.select_model(design, y)
        chosen, found = (
            terms_of(fit.active),
            fit.surface.predict(points),
        )
        lower, upper = (bound - np.mean(shifts) for bound in found.interval(0.95))
        f1 = 2 * len({*chosen} & {*terms}) / (len(chosen) + len(terms))
        error = np.mean((found.mean - np.mean(shifts) - true) ** 2)
        rows.append([len(design) - first, f1, error, np.mean((lower <= true) & (true <= upper))])
        if len(rows) > steps or not open_questions(fit):
            return rows[0], rows[-1]
        design = rsm.next_runs(fit, rng=rng, effort=0.05, progress=False)
        shifts.append(rng.normal(0, 2))
        y = np.r_[y, results(design.coded[len(y) :], shifts[-1])]


def split_plot(studies, seed=0):
    """Eight whole plots of four runs, with two idle hard-to-change factors out of three."""
    rng, rows = np.random.default_rng(seed), []
    coded = rsm.full_factorial(5).coded
    plots = (coded[:, :3] > 0) @ [1, 2, 4]
    design, mean = (
        rsm.Design(coded, whole_plots=plots),
        partial(scenarios.columns, terms=[(0,), (3,), (0, 3)]),
    )
    for _ in range(studies):
        beta = np.r_[10, rng.uniform(1.5, 4, 3) * rng.choice([-1, 1], 3)]
        y = mean(coded) @ beta + rng.normal(0, 1.5, 8)[plots] + rng.normal(size=32)
        fit, points = rsm.select_model(design, y), rng.uniform(-1, 1, (50, 5))
        (lower, upper), true = fit.surface.predict(points).interval(0.95), mean(points) @ beta
        idle = bool({"x2", "x3"} & {*fit.active})
        rows.append([np.mean((lower <= true) & (true <= upper)), idle])
    return dict(zip(["coverage", "idle_called_active"], 100 * np.mean(rows, axis=0), strict=True))
