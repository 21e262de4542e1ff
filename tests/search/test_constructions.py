import math
from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rsm
from rsm.search.constructions.circulants import block_circulants
from rsm.search.constructions.orthogonal import conference, hadamard


@pytest.mark.parametrize("order", range(4, 116, 4))
def test_hadamard_matrices_are_orthogonal_signs(order):
    square = hadamard(order)
    assert_array_equal(np.abs(square), 1)
    assert_array_equal(square.T @ square, order * np.eye(order))


@pytest.mark.parametrize("order", [4, 6, 8, 12, 14, 18, 30])
def test_conference_matrices_are_orthogonal(order):
    square = conference(order)
    assert_array_equal(square.T @ square, (order - 1) * np.eye(order))


@pytest.mark.parametrize(("n", "bound"), [(25, 7 * 24**12), (26, 50 * 24**12), (30, 58 * 28**14)])
def test_block_circulants_reach_the_bounds_of_barba_and_of_ehlich_and_wojtas(n, bound):
    best = max(np.linalg.slogdet(square)[1] for square in block_circulants(n, 2e8, bool))
    assert best == pytest.approx(math.log(bound), abs=1e-9)


@pytest.mark.parametrize(("k", "runs"), [(23, 24), (39, 40), (51, 52)])
def test_saturated_main_effects_are_orthogonal(k, runs):
    design = rsm.optimal_design(k, runs, "linear", effort=0.01, rng=0)
    assert rsm.evaluate(design).efficiency["D"] == pytest.approx(100)


def test_a_spare_column_makes_orthogonal_blocks():
    design = rsm.optimal_design(26, 28, "linear", blocks=2, effort=0.01, rng=0)
    assert rsm.evaluate(design).efficiency["D"] == pytest.approx(100)


def _request(rng):
    """A classical design, its model, and the options that ask the search for the same."""
    pick = lambda low, high: int(rng.integers(low, high + 1))  # noqa: E731
    match pick(0, 5):
        case 0:
            center = pick(0, 3)
            return rsm.plackett_burman(pick(3, 47), center=center), "linear", {"center": center}
        case 1:
            return rsm.fractional_factorial(pick(4, 11), resolution=5), "interaction", {}
        case 2:
            design = rsm.central_composite(pick(2, 8), alpha="face", center=pick(0, 5))
            return design, "quadratic", {}
        case 3:
            design = rsm.central_composite(pick(2, 6), alpha="spherical", inscribed=True)
            return design, "quadratic", {"region": rsm.Sphere(1)}
        case 4:
            design = rsm.box_behnken(pick(3, 7))
            return design, "quadratic", {"region": rsm.Sphere(np.linalg.norm(design.coded[0]))}
    levels = list("abcde"[: (count := pick(3, 5))])
    k = pick(2, {3: 13, 4: 5, 5: 6}[count])
    return rsm.taguchi({f"x{j}": levels for j in range(k)}), "linear", {}


def _tied_request(rng, kind):
    """The same, where the runs are blends, candidates, or in groups."""
    pick = lambda low, high: int(rng.integers(low, high + 1))  # noqa: E731
    degree = pick(1, 2)
    model, fraction = (
        ["linear", "quadratic"][degree - 1],
        partial(rsm.fractional_factorial, runs=32),
    )
    match kind:
        case "simplex":
            family = [rsm.simplex_lattice, rsm.simplex_centroid][pick(0, 1)]
            return family(pick(3, 8), degree, interior=bool(pick(0, 1))), model, {}
        case "vertices":
            bounds = {name: (pick(0, 2) / 20, pick(9, 14) / 20) for name in "abcd"}
            return rsm.extreme_vertices(bounds, degree), model, {}
        case "candidates":
            design = rsm.plackett_burman(k := pick(8, 11), runs=4 * pick(3, 6))
            return design, "linear", {"candidates": rsm.full_factorial(k)}
        case "blocks":
            design, model = fraction(pick(8, 20), blocks=2 ** pick(1, 3)), "linear"
            if degree == 2:
                design = rsm.central_composite(pick(3, 7), alpha="face", blocks=pick(2, 3))
                model = "quadratic"
            return design, model, {"blocks": np.bincount(design.grouping("block").codes)}
        case "incomplete blocks":
            count, size = [(7, 3), (9, 3), (10, 4), (11, 5), (13, 3), (16, 4)][pick(0, 5)]
            design = rsm.incomplete_blocks(count, size, rng=rng)
            return design, "linear", {"blocks": len(design) // size}
        case "whole plots" | "strips":
            inner, outer = (
                rsm.plackett_burman({f"{side}{j}": (0, 1) for j in range(pick(4, 11))})
                for side in "ab"
            )
            design, hard = rsm.crossed_array(inner, outer, variance_ratio=1), inner.factors.names
            if kind == "whole plots":
                return design, "linear", {"whole_plots": len(inner), "hard_to_change": hard}
            column = rsm.Grouping("column", np.arange(len(design)) % len(outer), 1)
            design = design.replace(groupings=[*design.groupings, column])
            held = {"whole plot": hard, "column": outer.factors.names}
            return design, "linear", {"groupings": design.groupings, "hard_to_change": held}
        case "random groups":
            design = fraction(pick(8, 20), blocks=2 ** pick(1, 3))
            design = design.replace(groupings=[rsm.Grouping("day", design.blocks, 2)])
        case "squares":
            count, rows = [(7, 3), (9, 9), (11, 5), (13, 4), (10, 10)][pick(0, 4)]
            design = rsm.row_column(count, rows, count, rng=rng)
    return design, "linear", {"groupings": design.groupings}


_TIED = ["simplex", "vertices", "candidates", "blocks", "incomplete blocks", "whole plots"]
_TIED += ["strips", "random groups", "squares"]


@pytest.mark.parametrize(
    ("kind", "seed"), [*product(["free"], range(30)), *product(_TIED, range(6))]
)
def test_the_search_is_never_worse_than_a_classical_design(kind, seed):
    rng, criterion = np.random.default_rng(seed), "DAI"[seed % 3]
    classical, model, options = _request(rng) if kind == "free" else _tied_request(rng, kind)
    options |= {"effort": 0.1 if kind == "free" else 0.01, "rounding": 0, "rng": rng}
    found = rsm.optimal_design(classical.factors, len(classical), model, criterion, **options)
    ours, theirs = (rsm.evaluate(d.replace(region=found.region), model) for d in (found, classical))
    assert ours.criteria[criterion] <= theirs.criteria[criterion] * (1 + 1e-9)
