"""How near the default search comes to one of twelve times the effort."""

import pandas as pd

from benchmarks.harness import save
from benchmarks.search.problems import Problem, solve
from benchmarks.search.scoring import score

TUNED = [Problem("I", 9, 66), Problem("G", 5, 25), Problem("D", 12, 84, "interaction")]
UNTUNED = [
    Problem("D", 7, 43),
    Problem("A", 6, 33),
    Problem("I", 4, 19),
    Problem("G", 4, 22),
    Problem("D", 9, 68),
    Problem("I", 10, 86),
    Problem("A", 11, 80, "interaction"),
]


def shortfall() -> None:
    """In percent of the criterion, for three seeds. Below 0, the default did better."""
    rows = []
    for problem in TUNED + UNTUNED:
        long = score(problem, solve(problem, effort=12, rng=0))
        gaps = [100 * (1 - score(problem, solve(problem, rng=seed)) / long) for seed in (1, 2, 3)]
        rows.append([problem.name, problem in TUNED, sum(gaps) / len(gaps), max(gaps)])
    columns = ["problem", "tuned", "mean_percent", "worst_percent"]
    save("search_effort", pd.DataFrame(rows, columns=columns).round(2))
