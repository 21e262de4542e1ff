"""The model that a design is scored for, where none is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager

import rsm
from rsm.core.errors import DesignWarning, NotEstimableError, warn
from rsm.core.notes import Note, option


def default_model(plan: "rsm.Design") -> str:
    """The planned model; else a quadratic, unless the plan has two levels, or too few runs."""
    for model in (plan.formula, "quadratic"):
        if model is not None and _supports(plan, model):
            return model
    if _has_two_levels(plan):
        model = "interaction" if _supports(plan, "interaction") else "linear"
    elif _is_too_small(plan):
        model = "linear"  # interactions would soak up the curvature that is left out
    else:
        return "quadratic"  # to be refused, with the terms that are aliased
    took = f"The design is not for a quadratic, so the model is {model!r}. Change it with "
    warn(Note(took, option("model"), ".", code="model_taken", model=model), DesignWarning)
    return model


def _is_too_small(plan: "rsm.Design") -> bool:
    from rsm.core.models.model import as_model

    try:
        return len(plan) < len(as_model("quadratic", plan.factors))
    except rsm.LimitError:
        return True


def _has_two_levels(plan: "rsm.Design") -> bool:
    """Whether every run is at a corner or at the center."""
    if plan.factors.mixture.any():
        return False
    ranged = plan.coded[:, ~plan.factors.finite]
    at_ends = abs(ranged) > 0.5  # dial steps can move the ends and the center a little
    corners = ranged[at_ends.all(axis=1)]
    two_levels = all(len(set(column)) == 2 for column in corners.T.round(9))
    return two_levels and bool(at_ends.any(axis=1).sum() == len(corners))


def _supports(plan: "rsm.Design", model: str) -> bool:
    from rsm.optimality.information import inform

    try:
        inform(plan, model)
    except rsm.RSMError:
        return False
    return True


@contextmanager
def naming_the_option(chosen: object) -> Iterator[None]:
    """Where a model that the user did not choose cannot be fitted, say how to choose one."""
    try:
        yield
    except NotEstimableError as error:
        if chosen:
            raise
        raise NotEstimableError(
            error.note,
            "\nThis is the default model. Choose another with ",
            option("model"),
            ": linear, interaction, or a formula such as 'a + b + a^2'.",
        ) from None
