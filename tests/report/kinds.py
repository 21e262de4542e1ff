"""A study of each kind, with results from a known truth."""

import numpy as np
from scipy import special

import rsm
from rsm import Continuous, Response

SQUARE = {"a": (0, 10), "b": (0, 10)}


def hill(runs):
    return 9 - 0.08 * (runs["a"] - 6) ** 2 - 0.06 * (runs["b"] - 4) ** 2


def noisy(values, sd=0.1):
    return np.asarray(values) + np.random.default_rng(0).normal(0, sd, np.shape(values))


def composite(factors=SQUARE):
    return rsm.replicate(rsm.central_composite(factors, alpha="face"), new_block=False)


def studied(design, responses, truth, **choices):
    study = rsm.Study(design, responses, rng=1, **choices)
    return study.record(truth(study.pending))


def counts():
    rng = np.random.default_rng(0)
    responses = [
        Response("passed", goal="maximize", family=rsm.family.Binomial(200)),
        Response("defects", family="poisson", high=12),
        Response("y", low=7),
    ]
    return studied(
        composite(),
        responses,
        lambda runs: {
            "passed": rng.binomial(200, special.expit(hill(runs) - 7)),
            "defects": rng.poisson(np.exp(0.2 * runs["b"] + 0.5)),
            "y": noisy(hill(runs)),
        },
    )


def censored():
    def truth(runs):
        impurity = np.exp(noisy(0.3 * (runs["a"] - 8))).round(3)
        return {"y": noisy(hill(runs)), "impurity": [x if x > 0.1 else "<0.1" for x in impurity]}

    responses = [Response("y", goal="maximize"), Response("impurity", high=0.5, transform="log")]
    return studied(composite(), responses, truth)


def modeled(model):
    response = Response("y", goal="maximize", model=model)
    return studied(composite(), response, lambda runs: {"y": noisy(hill(runs))})


def process():
    """Its response levels off, so that the process has a link."""
    response = Response("y", goal="maximize", model=rsm.GaussianProcess())
    design = rsm.space_filling(SQUARE, 20, rng=1)
    return studied(design, response, lambda runs: {"y": noisy(np.exp(hill(runs) - 6))})


def nonlinear():
    return modeled(rsm.Nonlinear("top * exp(-k * (a - c)^2 - m * (b - 4)^2)", {"c": (0, 10)}))


def averaged():
    return studied(
        rsm.definitive_screening(dict.fromkeys("abcde", (0, 10))),
        Response("y", goal="maximize", select="average"),
        lambda runs: {"y": noisy(hill(runs))},
    )


def treatments():
    wear = dict(zip("ABCDE", [5, 5.05, 6, 6.05, 8], strict=True))
    return studied(
        rsm.incomplete_blocks(rsm.Categorical("oil", [*wear]), 3, rng=1),
        Response("wear", goal="minimize"),
        lambda runs: {"wear": noisy(runs["oil"].map(wear).astype(float), 0.2)},
    )


def covariate():
    def truth(runs):
        humidity = np.random.default_rng(1).uniform(30, 60, len(runs)).round()
        return {"y": noisy(hill(runs) + humidity / 10), "humidity": humidity}

    factors = [Continuous(name, 0, 10) for name in "ab"]
    factors.append(Continuous("humidity", 30, 70, role="covariate"))
    return studied(composite(factors), Response("y", goal="maximize"), truth)


def readings():
    def truth(runs):
        a, b = runs.to_numpy().T[..., None]
        return {"gap": a + noisy(np.zeros((len(a), 6)), 1) * np.exp(0.4 * b - 4)}

    responses = [Response("gap", goal=5, readings=6), Response("gap log sd", goal="minimize")]
    return studied(composite(), responses, truth)


def noise():
    factors = [Continuous("a", 0, 10), Continuous("b", 0, 10), Continuous("n", -1, 1, role="noise")]
    return studied(
        composite(factors),
        Response("y", low=8, high=9.6),
        lambda runs: {"y": noisy(hill(runs) + 0.3 * (runs["a"] - 5) * runs["n"])},
        vary={"b": 0.5},
    )


def cost():
    price = Response("cost", expression="3 * a + abs(b - 2)", goal="minimize", high=30)
    return studied(composite(), [Response("y", low=8), price], lambda r: {"y": noisy(hill(r))})


def curved():
    design = rsm.optimal_design(SQUARE, 12, "quadratic", constraints="a * b <= 20", rng=1)
    return studied(design, Response("y", goal="maximize"), lambda runs: {"y": noisy(hill(runs))})


def counted():
    parts = [rsm.Component(name) for name in "abc"]
    design = rsm.optimal_design(
        parts, 10, "quadratic", constraints="count(a > 0, b > 0, c > 0) <= 2", rng=1
    )
    return studied(
        design,
        Response("y", goal="maximize"),
        lambda runs: {"y": noisy(5 + runs["a"] + 8 * runs["a"] * runs["b"])},
    )


def split_split():
    design = rsm.optimal_design(
        dict.fromkeys("abc", (0, 10)),
        24,
        "quadratic",
        whole_plots=6,
        subplots=12,
        hard_to_change={"whole plot": ["a"], "subplot": ["b"]},
        rng=1,
    )
    response = Response("y", goal="maximize")
    return studied(design, response, lambda runs: {"y": noisy(hill(runs) + runs["c"] / 9)})


def transformed():
    responses = [
        Response("y", goal="maximize", transform="log10", model="quadratic"),
        Response("z", transform="log(y + 2)"),
        Response("share", transform="arcsine"),
    ]
    return studied(
        composite(),
        responses,
        lambda r: {"y": noisy(hill(r)), "z": noisy(hill(r) - 5), "share": noisy(hill(r)) / 10},
    )
