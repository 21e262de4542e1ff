"""The reactor of Box, Hunter and Hunter: screen with 8 of its 32 runs, then add a few."""

from pathlib import Path

import pandas as pd

import rsm
from rsm.surface.more_runs.follow_up import open_questions

HERE = Path(__file__).parent
FACTORS = [
    rsm.Discrete("feed", [10, 15]),
    rsm.Discrete("catalyst", [1, 2]),
    rsm.Discrete("agitation", [100, 120]),
    rsm.Discrete("temperature", [140, 180]),
    rsm.Discrete("concentration", [3, 6]),
]


def main():
    every = pd.read_csv(HERE / "data.csv")

    def run(design):
        return design.natural.astype(int).merge(every, how="left")["reacted"]

    design = rsm.fractional_factorial(FACTORS, runs=8)
    fit = rsm.select_model(design, run(design))
    print(fit, end="\n\n")
    while (open_questions(fit) or not fit.active) and len(design) < 24:
        # All 32 runs belong to one experiment, so the later ones need no block of their own.
        # Each was made only once, so none can be asked for again.
        unused = every.merge(design.natural.astype(int), how="left", indicator=True)
        unused = unused[unused["_merge"] == "left_only"]
        more = rsm.next_runs(fit, new_block=False, candidates=unused, rng=1)
        design = more.replace(region=design.region)
        print(design.take(slice(len(fit.design), None)), end="\n\n")
        fit = rsm.select_model(design, run(design))
        print(fit, end="\n\n")
    print(rsm.optimize(rsm.Maximize(fit)), end="\n\n")
    print(rsm.select_model(every, "reacted", factors=FACTORS))


if __name__ == "__main__":
    main()
