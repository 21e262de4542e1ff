"""Two ways downhill: exchanges of one run or whole plot at a time, and L-BFGS on all settings."""

from collections.abc import Callable

import numpy as np

from rsm.core.arrays import Bools, Floats
from rsm.core.regions.choices import pinned
from rsm.core.regions.constraints import Atom
from rsm.core.regions.region import Region
from rsm.search.general.objective import MeanLoss

_JUMPS, _NUDGES, _COPIES, _REGROUPINGS = 24, 24, 12, 8  # trials for each run or whole plot
_GAIN, _FAR = 1e-9, 1e3
_MOST_ROUNDS, _FIRST_PENALTY, _PENALTY_GROWTH = 10, 30.0, 3.0
_DIFFERENCE, _SLIVER = 1e-7, 1e-11


def exchange(
    objective: MeanLoss, coded: Floats, rng: np.random.Generator, stop: Callable[[], bool]
) -> tuple[float, Floats]:
    """Offer other settings to each whole plot, then each run. Returns the loss and the design."""
    ground, state = objective.ground, objective.state(coded)
    layout, (n, k) = ground.layout, coded.shape

    def attempt(slots: int | np.ndarray, settings: Floats) -> None:
        nonlocal coded, state
        trial = coded.copy()
        trial[slots] = settings
        if (tried := objective.state(trial)).loss < state.loss - _GAIN:
            coded, state = trial, tried

    for cell in (
        np.setdiff1d(ground.cells, ground.cells[layout.at_center]) if layout.hard.any() else ()
    ):
        slots = np.flatnonzero(ground.cells == cell)
        for settings in ground.regroupings(coded[slots], _REGROUPINGS * (not stop()) or 1, rng):
            attempt(slots, settings)
    jumps = ground.jumps(coded.repeat(_JUMPS, axis=0), rng).reshape(n, -1, k)
    nudges = ground.nudges(coded.repeat(_NUDGES, axis=0), rng).reshape(n, -1, k)
    for slot in rng.permutation(np.flatnonzero(~layout.at_center)).tolist():
        if stop():
            break
        others = coded[rng.permutation(n)[:_COPIES]]
        others = others[(others == coded[slot])[:, layout.hard].all(axis=1)]
        trials = np.vstack([jumps[slot], nudges[slot], others])
        changes = objective.swaps(state, slot, trials)
        if changes.min() < -_GAIN:
            attempt(slot, trials[changes.argmin()])
    return state.loss, coded


def descend(
    objective: MeanLoss, coded: Floats, steps: int, tolerance: float, stop: Callable[[], bool]
) -> Floats:
    """Move the smooth settings to a local optimum, ignoring dial steps.

    Limits other than the box are met by the augmented Lagrangian method. A run that still ends
    outside the region stays where it was, and so does its whole plot.
    """
    from scipy.optimize import Bounds, minimize

    ground = objective.ground
    region, cells, at_center = ground.region, ground.cells, ground.layout.at_center
    hard, (n, k) = ground.layout.hard, coded.shape
    moving = ground.smooth & ~np.where(hard, np.isin(cells, cells[at_center])[:, None], False)
    moving &= ~at_center[:, None]
    rest = ground.slack_components(coded) & ~at_center[:, None]
    relied = [pair for rule in region.rules for pair in rule.chosen(coded).items()]
    moving &= ~rest & ~pinned(region, coded, hard, cells)  # each run keeps to its piece
    if not moving.any():
        return coded
    blend = region.factors.mixture
    # Each setting follows one variable, which a whole plot's runs share in what is hard to change.
    owners = np.where(hard, np.searchsorted(cells, cells)[:, None], np.arange(n)[:, None])
    leaders, follows = np.unique((owners * k + np.arange(k))[moving], return_inverse=True)
    low, span = region.low[leaders % k], (region.high - region.low)[leaders % k]
    multipliers, penalty = np.zeros_like(_excess(region, coded, rest, relied)), _FIRST_PENALTY / n
    unit, nudges = span / 2, _DIFFERENCE * np.diag(region.free)

    def placed(z: Floats) -> Floats:
        design = coded.copy()
        design[moving] = (low + unit * z)[follows]
        return design + rest * (1 - design @ blend)[:, None] if rest.any() else design

    def lagrangian(z: Floats, weight: float = 1.0) -> tuple[float, Floats]:
        design = placed(z)
        loss, gradient = objective.gradient(design) if weight else (0.0, np.zeros((n, k)))
        if multipliers.size:
            pull = np.maximum(
                multipliers + penalty * (excess := _excess(region, design, rest, relied)), 0
            )
            loss += ((pull**2).sum() - (multipliers**2).sum()) / (2 * penalty)
            if (held := pull.any(axis=1)).any():
                around = (design[held, None] + nudges).reshape(-1, k)
                own = [(atom, on[held].repeat(k)) for atom, on in relied]
                nudged = _excess(region, around, rest[held].repeat(k, axis=0), own)
                normals = (nudged.reshape(held.sum(), k, -1) - excess[held, None]) / _DIFFERENCE
                gradient[held] += np.matvec(normals, pull[held])
            gradient -= blend * np.vecdot(gradient, rest)[:, None]
        return loss, unit * np.bincount(follows, gradient[moving])

    def check(_: Floats) -> None:
        if stop():
            raise StopIteration

    def lowest(z: Floats, weight: float, tolerance: float) -> Floats:
        options = {"maxiter": steps, "ftol": tolerance, "gtol": 0}
        given = {"bounds": Bounds(0, 2), "callback": check if weight else None, "options": options}
        return np.asarray(minimize(lagrangian, z, (weight,), "L-BFGS-B", True, **given).x)

    z = np.clip((coded.ravel()[leaders] - low) / unit, 0, 2)
    for _ in range(_MOST_ROUNDS):
        z = lowest(z, 1.0, tolerance)
        change = np.maximum(_excess(region, placed(z), rest, relied), -multipliers / penalty)
        multipliers += penalty * change
        if np.abs(change).max(initial=0) < 3 * tolerance**0.5 or stop():
            break
        penalty *= _PENALTY_GROWTH
    if _excess(region, placed(z), rest, relied).max(initial=0) > _SLIVER:  # the last bit inward
        multipliers[:], penalty = 0, _SLIVER**-2
        z = lowest(z, 0.0, 1e-6)
    ended = placed(z)
    lost = np.isin(cells, cells[~region.contains(ended, 10 * _SLIVER)])
    return np.where(lost[:, None], coded, np.clip(ended, region.low, region.high))


def _excess(region: Region, coded: Floats, rest: Bools, relied: list[tuple[Atom, Bools]]) -> Floats:
    """How far each point is past each limit that the variables' own bounds do not keep."""
    columns = [-each.slack(coded) for each in region.constraints]
    columns += [np.where(on, -atom.slack(coded), -_FAR) for atom, on in relied]
    if region.radius < np.inf:
        columns.append(np.linalg.norm(coded[:, region.radial], axis=1) - region.radius)
    if region.factors.mixture.any():
        half = np.maximum(region.high - region.low, _DIFFERENCE) / 2
        columns += [
            np.vecdot(past / half, rest) for past in (coded - region.high, region.low - coded)
        ]
    return np.fmin(np.maximum(np.reshape(columns, (-1, len(coded))).T, -_FAR), _FAR)
