"""From a caller's arguments to `Runs`: the response, factors, blocks and weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from rsm.core.arrays import Bools, Floats, read_only
from rsm.core.columns import is_blank
from rsm.core.design import Design
from rsm.core.display import counted
from rsm.core.errors import DataWarning, RSMError, is_number, listing, warn
from rsm.core.factors.coding import Factors, as_factors
from rsm.core.factors.kinds import Categorical, Component, Factor
from rsm.core.models.model import ModelLike
from rsm.core.notes import Note, call, option
from rsm.fitting.data.blocks import Blocking, Blocks, read_blocks
from rsm.fitting.data.covariates import Covariates, covariate_names, with_planned_terms, with_roles
from rsm.fitting.data.readings import (
    as_groups,
    one_row_each,
    random_columns,
    run_means,
    shared_runs,
)
from rsm.fitting.data.runs import Runs, read_model, read_transform
from rsm.fitting.data.source import Data, Source, name_of, read_source
from rsm.fitting.data.table_factors import FitFactors, given_factors, other_factors
from rsm.fitting.data.transforms import TransformLike
from rsm.noise.kinds import Column, NoiseLike


def prepare(
    data: Data | Source,
    response: Column,
    model: ModelLike | None,
    *,
    factors: FitFactors | None = None,
    blocks: Blocks = None,
    covariates: Covariates = None,
    weights: Column | None = None,
    sigma: Column | float | None = None,
    transform: TransformLike | None = None,
    noise: NoiseLike | None = None,
    build: Callable[..., Runs] = Runs,
) -> Runs:
    """Check and code the data. The arguments are those of `rsm.fit`; `build` takes the fields."""
    source, name = read_source(data), name_of(response, "y")
    if model is None:
        alone = source.plan is None and factors is None and bool(random_columns(noise))
        model = getattr(source.plan, "model", None) or ("1" if alone else "quadratic")
    if source.kind is Design and isinstance(response, str):
        raise RSMError("A design holds no results. Give the responses as an array, one per run.")
    values = _read_response(source, response)
    if np.count_nonzero(blank := np.isnan(values)):
        hint = _one_run_off(source.index, values) if source.kind is pd.DataFrame else ""
        source = _without_blanks(source, blank, name, hint)
    adjusted = covariate_names(source, covariates)
    model = with_planned_terms(source, model, adjusted)
    for each in adjusted:
        cells = source.take(source.cells(each, "factor"))
        blank = np.isnan(cells) if cells.dtype == float else np.array([*map(is_blank, cells)])
        source = _without_blanks(source, blank, each)
    source, inverse_variances = _read_weights(source, weights, sigma)
    given, by_range = given_factors(source, factors)
    others = other_factors(source, model, given)
    listed = with_roles(source, given, others, adjusted)
    every = as_factors(listed) if listed else Factors()
    adjusted += [f.name for f in given if f.role == "covariate" and covariates is None]
    if isinstance(response, str) and response in every.names:
        raise RSMError(f"{name!r} cannot be both the response and a factor.")
    if source.roles:  # a column that the caller put to use has no other role
        roles = {k: v for k, v in source.roles.items() if v not in (name, *every.names)}
        source = replace(source, roles=roles)
    if source.kind is Design and source.plan is not None and every == source.plan.factors:
        coded = source.take(source.plan.coded)
    else:
        coded = source.encode(every)
    blockings = read_blocks(source, blocks, every)
    original, notes = source.take(values), []
    runs = shared_runs(source, every, coded, [each.codes for each in blockings], noise)
    if runs is not None and build is not Runs:  # counts and limits cannot be averaged
        source, note = as_groups(source, runs)
        notes = [note]
    elif runs is not None:
        source, firsts, note = one_row_each(source, runs)
        original, coded, rows, notes = run_means(original, runs), coded[firsts], coded, [note]
        for j in np.flatnonzero(every.covariate & ~every.are(Categorical)):
            coded[:, j] = run_means(rows[:, j], runs)
        blockings = tuple(replace(each, codes=each.codes[firsts]) for each in blockings)
        if inverse_variances is not None:
            inverse_variances = run_means(inverse_variances, runs)
    guessed = [*others, *(each for each in given if each.name in by_range)]
    extra = np.arange(len(every)) >= len(given)
    beside = (extra & bool(given)) | every.covariate
    return build(
        response=name,
        original=read_only(original),
        transform=read_transform(transform),
        model=read_model(model, every, beside, adjusted),
        coded=coded,
        uncoded=extra & ~every.are(Categorical),
        by_range=np.array([name in by_range for name in every.names], dtype=bool),
        covariates=beside,
        blockings=blockings,
        weights=inverse_variances,
        known_scale=sigma is not None,
        source=source,
        notes=(*notes, *_guesses(source, guessed, blockings if blocks is None else ())),
        adjusted=tuple(adjusted),
    )


def _guesses(source: Source, guessed: list[Factor], blocks: tuple[Blocking, ...]) -> Iterator[Note]:
    """Say what was read into the table, where the caller did not say it."""
    if blocks and "block" in source.roles:
        block = blocks[0].factor
        text = f"The column {block.name!r} is fitted as blocks; "
        yield Note(text, option("blocks", False), " ignores it.", code="blocks", column=block.name)
    if "order" in source.roles and source.run_order is not None:
        yield Note(f"The column {source.roles['order']!r} is the run order.", code="run_order")
    if parts := [each for each in guessed if isinstance(each, Component)]:
        names = listing(each.name for each in parts)
        yield Note(f"{names} add up to {parts[0].total:g}, so they are a mixture.", code="mixture")
    for each in filter(source.is_numerals, guessed):
        text = f"{each.name!r} holds text, so it is categorical. For a slope, store it as numbers."
        yield Note(text, code="categorical", column=each.name)


def _read_response(source: Source, response: Column) -> Floats:
    try:
        return source.numbers(response, "y", blanks=True)
    except RSMError as error:
        if not {"<", ">"} & {str(cell).lstrip()[:1] for cell in source.cells(response, "y")}:
            raise
        raise RSMError(
            error.note,
            " Only a polynomial fitted by ",
            call("fit"),
            " with no ",
            option("family"),
            " can take a limit such as <0.05.",
        ) from None


def _one_run_off(index: pd.Index, values: Floats) -> str:
    """A hint for what pandas leaves on assigning a Series from 0 to a table that counts from 1."""
    only_last = np.flatnonzero(np.isnan(values)).tolist() == [len(values) - 1]
    if not only_last or not index.equals(pd.RangeIndex(1, len(values) + 1)):
        return ""
    return (
        " If the results came from a Series numbered from 0, each is one run off: "
        "assign its .to_numpy()."
    )


def _without_blanks(source: Source, blank: Bools, name: str, hint: str = "") -> Source:
    if not blank.any():
        return source
    if blank.all():
        raise RSMError(f"{name!r} is blank in every run. Enter the results first.")
    lost = source.take(source.labels)[blank].tolist()
    text = f"Left out {counted(len(lost), 'run')} with no {name!r}: {listing(lost)}.{hint}"
    warn(Note(text, code="blank", runs=lost), DataWarning)
    return source.keeping(~blank)


def _read_weights(
    source: Source, weights: Column | None, sigma: Column | float | None
) -> tuple[Source, Floats | None]:
    role, given = ("weights", weights) if sigma is None else ("sigma", sigma)
    if given is None:
        return source, None
    if weights is not None and sigma is not None:
        relative, known = option("weights"), option("sigma")
        raise RSMError("Give ", relative, " (relative) or ", known, " (known), not both.")
    if isinstance(given, str) or np.ndim(given):
        values = source.numbers(given, role)
    elif is_number(given) and np.greater(given, 0):
        values = np.full(len(source.take(source.labels)), given, dtype=float)
    else:
        raise RSMError(option(role), f" must be a positive number or a column, not {given!r}.")
    if (bad := values < 0 if sigma is None else values <= 0).any() or not values.any():
        run, value = source.take(source.labels)[bad.argmax()], values[bad.argmax()]
        raise RSMError(option(role), f" must be positive, but run {run} has {value:g}.")
    if sigma is not None:
        return source, values**-2.0
    if not values.all():
        source = source.keeping(values > 0)
    return source, values[values > 0]
