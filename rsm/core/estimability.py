"""Whether runs can tell a model's columns apart, and if not, which are aliased."""

from collections.abc import Sequence

import numpy as np

from rsm.core.arrays import Floats, row_lengths
from rsm.core.errors import NotEstimableError, listing

# A column is aliased when the earlier ones leave less than this share of its length.
_TOLERANCE = 1e-8


def require_runs(runs: int, columns: int, contrasts: int = 0) -> None:
    """Refuse fewer runs than the model's columns and the blocks' contrasts."""
    if runs < columns + contrasts:
        blocks = f" and the blocks take {contrasts} more" if contrasts else ""
        raise NotEstimableError(
            f"The model has {columns} coefficients{blocks}, so {columns + contrasts} runs are "
            f"needed, but there are only {runs}. Add runs, or use a smaller model."
        )


def require_full_rank(triangle: Floats, names: Sequence[str]) -> None:
    """Refuse aliased columns, given the square R of the model matrix's QR factorization."""
    if (np.abs(triangle.diagonal()) > _TOLERANCE * row_lengths(triangle.T)).all():
        return
    aliases = aliased_columns(triangle)
    findings = [
        f"{names[i]} is aliased with {listing((names[j] for j in others), most=6)}"
        if others
        else f"{names[i]} is zero in every run"
        for i, others in aliases.items()
    ]
    more = f"; and {len(findings) - 6} more" if len(findings) > 6 else ""
    raise NotEstimableError(
        f"These runs can estimate only {len(names) - len(aliases)} of the model's {len(names)} "
        f"coefficients: {'; '.join(findings[:6])}{more}. Leave such terms out of the model, or "
        "add runs at new settings that tell them apart."
    )


def aliased_columns(matrix: Floats) -> dict[int, list[int]]:
    """Map each column that earlier ones can reproduce to those earlier ones."""
    lengths = np.linalg.norm(matrix, axis=0)
    unit = matrix / np.where(lengths > 0, lengths, 1)
    if np.sum(np.abs(np.diagonal(np.linalg.qr(unit, mode="r"))) > _TOLERANCE) == len(lengths):
        return {}
    basis = np.empty((min(matrix.shape), len(matrix)))
    kept: list[int] = []
    for i, rest in enumerate(unit.T):
        for _ in range(2):  # a second pass restores the orthogonality that rounding loses
            rest = rest - (basis[: len(kept)] @ rest) @ basis[: len(kept)]
        if (length := np.linalg.norm(rest)) > _TOLERANCE:
            basis[len(kept)] = rest / length
            kept.append(i)
    aliased = sorted(set(range(matrix.shape[1])) - set(kept))
    weights = np.linalg.lstsq(unit[:, kept], unit[:, aliased])[0]
    return {
        i: [j for j, weight in zip(kept, column, strict=True) if abs(weight) > 1e-6]
        for i, column in zip(aliased, weights.T, strict=True)
    }


def triangular_factor(matrix: Floats, names: Sequence[str]) -> Floats:
    """The R with R'R = X'X, for a model matrix X that must have full rank."""
    require_runs(*matrix.shape)
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    require_full_rank(triangle, names)
    return triangle
