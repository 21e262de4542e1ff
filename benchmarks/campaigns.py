"""Whole campaigns: how near the best settings each route ends, and for how many runs.

Give a number of plants, and any of the shapes and routes, to run only those; then nothing is
saved. ``all`` gives the manual's figures, in some thirty minutes of CPU time. Regret is in standard
deviations of a run. An interval covers if it holds the plant's true mean at the chosen settings,
over all days and not only those that were seen.

The advice was tuned on other seeds than these, of every shape but the skewed hill and the weak
one.
"""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import rsm
from benchmarks import plants
from benchmarks.harness import peer_python, save

SHAPES = {each.__name__.lower(): each for each in [plants.Hill, *plants.Hill.__subclasses__()]}
# Its defaults, with our rounds: the first fills the space, and each later one is a batch.
PEER = """
import json, sys, warnings
import numpy as np, skopt
warnings.simplefilter("ignore")
factors, rounds, seed = json.loads(input())
search = skopt.Optimizer(
    [(-1.0, 1.0)] * factors, n_initial_points=rounds[0], initial_point_generator="lhs",
    random_state=seed)
for count in rounds:
    print(json.dumps(runs := search.ask(count)), flush=True)
    result = search.tell(runs, [-y for y in json.loads(input())])
print(json.dumps(skopt.expected_minimum(result, random_state=seed)[0]), flush=True)
"""


def follow(plant, seed, max_runs=None):
    """Take the advice from the first plan to the end, and give the last analysis."""
    goal = rsm.Response("y", goal="maximize")
    study = rsm.Study.plan(plant.factors, goal, max_runs=max_runs, rng=seed)
    while True:
        study = study.record({"y": plant.run(study.pending.to_numpy())})
        analysis = study.analyze()
        if analysis.next_step.design is None:
            return analysis
        study = study.extend(analysis.next_step.design)


def advice(plant, seed, max_runs=None):
    best = follow(plant, seed, max_runs).optimum
    return best.point.to_numpy(float), best.predictions.loc["y", ["lower", "upper"]]


def scikit_optimize(plant, seed):
    rounds = [len(each.runs) for each in follow(type(plant)(seed), seed).study.history]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([peer_python(), "-c", PEER], **pipes) as peer:

        def ask(message):
            print(json.dumps(message), file=peer.stdin, flush=True)
            return np.array(json.loads(peer.stdout.readline()))

        settings = ask([plant.factors, rounds, seed])
        for _ in rounds:
            settings = ask(plant.run(settings).tolist())
    return settings, None


ROUTES = {
    "textbook": lambda plant, seed: (plants.textbook(plant), None),
    "advice": advice,
    "budget": partial(advice, max_runs=40),
    "scikit-optimize": scikit_optimize,
}


def outcomes(shape, route, seeds):
    """A row per plant."""
    rows = []
    for seed in seeds:
        settings, interval = ROUTES[route](plant := SHAPES[shape](seed), seed)
        regret = plant.regret(settings)[0]
        covered = np.nan if interval is None else np.searchsorted(interval, 80 - regret) == 1
        rows.append([plant.runs, plant.rounds, regret, regret < 1, covered])
    columns = ["runs", "rounds", "regret", "within_1_sigma", "covered"]
    return pd.DataFrame(rows, columns=columns, dtype=float)


def summary(shape, route, count):
    first = 0 if shape == "hill" else 100
    found = outcomes(shape, route, range(first, first + count))
    row = {"shape": shape, "route": route, "plants": count}
    return row | found.mean().to_dict() | {"regret_error": found["regret"].sem()}


def main(*words):
    if words == ("all",):
        jobs = [("hill", route, 200) for route in ("textbook", "advice")]
        jobs += [("hill", route, 60) for route in ("textbook", "budget")]
        jobs += [("hill", route, 30) for route in ("advice", "scikit-optimize")]
        for shape in [*SHAPES][1:]:
            count = 200 if shape in ("ridge", "lopsided", "boundary", "quadratic") else 60
            jobs += [(shape, route, count) for route in ("textbook", "advice")]
        rows = Parallel(n_jobs=-1)(delayed(summary)(*job) for job in jobs)
        save("campaigns", pd.DataFrame(rows))
        return
    count = next((int(word) for word in words if word.isdecimal()), 30)
    shapes = [word for word in words if word in SHAPES] or ["hill"]
    routes = [word for word in words if word in ROUTES] or ["textbook", "advice"]
    table = pd.DataFrame([summary(shape, route, count) for shape in shapes for route in routes])
    print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
