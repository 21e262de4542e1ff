"""The designs that users sit and wait for, beside the first release, which is taken from git.

Each job runs once in a process of its own, after a small one has loaded the code. It returns a
number by which the two versions' answers can be compared.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import rsm

RELEASE = "ebb6143"
FIRST = "first search, with imports and compiling"


def advice(k: int, max_runs: int | None = None) -> float:
    """The I of the recommended design, which is also printed."""
    found = rsm.recommend(k, "quadratic", max_runs=max_runs)
    str(found)
    return found.table["I"].iloc[0]


def size(k: int, effect: float) -> float:
    return len(rsm.fewest_runs(k, "quadratic", effect=effect))


def scores(k: int) -> float:
    runs = np.random.default_rng(0).integers(-1, 2, ((k + 1) * (k + 2), k)).astype(float)
    found = rsm.evaluate(runs, "quadratic")
    str(found)
    return found.criteria["G"]


def searches(k: int, runs: int, seeds: int) -> float:
    """The least D-efficiency."""
    designs = [rsm.optimal_design(k, runs, rng=seed) for seed in range(seeds)]

    return min(rsm.evaluate(each, "quadratic").efficiency["D"] for each in designs)


JOBS: dict[str, Callable[[], float]] = {
    FIRST: partial(searches, 3, 14, 1),
    "20 searches, 3 factors in 14 runs": partial(searches, 3, 14, 20),
    "recommend, 3 factors": partial(advice, 3),
    "recommend, 7 factors": partial(advice, 7),
    "recommend, 8 factors in 60 runs": partial(advice, 8, 60),
    "fewest_runs, 7 factors": partial(size, 7, 2),
    "fewest_runs, 8 factors": partial(size, 8, 1.5),
    "evaluate, 12 factors": partial(scores, 12),
    "evaluate, 30 factors": partial(scores, 30),
}


def measure(job: str) -> list[float]:
    """The CPU seconds, the answer, and the process's peak of memory in megabytes."""
    began = 0.0
    if job != FIRST:
        advice(3)
        began = time.process_time()
    answer = JOBS[job]()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return [round(time.process_time() - began, 2), answer, round(peak)]


def main() -> None:
    import pandas as pd

    from benchmarks.harness import FOLDER, save

    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", RELEASE, "rsm"], cwd=FOLDER.parent)
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)

        def measured(job: str, tree: object) -> list[float]:
            paths = {"PYTHONPATH": f"{tree}{os.pathsep}{FOLDER.parent}", "NUMBA_CACHE_DIR": scratch}
            command = [sys.executable, "-P", "-m", "benchmarks.waiting_designs", job]
            return json.loads(subprocess.check_output(command, env=os.environ | paths))

        rows = [[job, *measured(job, FOLDER.parent), *measured(job, scratch)] for job in JOBS]
    names = ["CPU s", "answer", "peak MB"]
    table = pd.DataFrame(rows, columns=["job", *names, *(f"release {name}" for name in names)])
    table.insert(2, "times as fast", (table["release CPU s"] / table["CPU s"]).round(1))
    save("waiting_designs", table)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]))) if sys.argv[1:] else main()
