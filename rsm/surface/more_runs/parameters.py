"""The runs that best sharpen the parameters of a nonlinear fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from rsm.core.arrays import Seed, as_generator
from rsm.core.design import Design
from rsm.core.display import counted
from rsm.core.errors import RSMError, require_count
from rsm.core.notes import call, option
from rsm.fitting.nonlinear.result import NonlinearFit

_SPARE_RUNS = 2


def parameter_runs(
    fit: NonlinearFit,
    runs: int | None,
    model: object,
    new_block: bool,
    rng: Seed,
    options: dict[str, Any],
) -> Design:
    """Add runs that are D-optimal on average over the parameters that are still plausible."""
    from rsm.generators.optimal import optimal_design

    if model is not None:
        raise RSMError(
            "The next runs are for the equation that was fitted. For another, use ",
            call("optimal_design", augment=...),
            ", or leave out ",
            option("model"),
            ".",
        )
    earlier, estimates, generator = fit.design, fit.parameters, as_generator(rng)
    for_block = int(new_block or earlier.blocks is not None)
    runs = require_count("runs", len(estimates) + _SPARE_RUNS if runs is None else runs, least=1)
    if runs <= for_block:
        raise RSMError("One run in a new block only measures that block's shift. Add two or more.")
    if "prior" not in options:  # each draw would cost a simulator a whole search
        text = isinstance(fit.nonlinear.equation, str)
        options["prior"] = fit.draws(rng=generator) if text else estimates
    # The best runs at a guess seldom reach the ends of the ranges, and the next ones may need to.
    region = earlier.region.without_edges()
    if region.candidates is None and not fit.factors.mixture.any():
        region = replace(region, low=np.minimum(region.low, -1), high=np.maximum(region.high, 1))
    design = optimal_design(
        fit.factors,
        len(earlier) + runs,
        fit.nonlinear,
        augment=earlier.replace(region=region),
        new_block=new_block,
        rng=generator,
        **options,
    )
    added = f"Added {counted(runs, 'run')} to the first {len(earlier)}, for {fit.response}."
    notes = [added, "They best sharpen the parameters.", f"Then fit: {fit.nonlinear}"]
    return design.replace(model=fit.nonlinear, name="Follow-up design", notes=notes)
