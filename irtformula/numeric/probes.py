"""Made-up parameter values, for asking what a model can do before it is fitted."""

import numpy as np
from scipy import sparse

from irtformula.ir.distributions import Density
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, Intercepts, ModelIR, Support

_UNKNOWN = Density("flat")
_ROWS_PER_COLUMN = 6


def probe_rows(model: ModelIR, frame: Frame, count: int = 30_000) -> Frame:
    """Rows that stand for all: this many at random, the extremes, and some for each coefficient."""
    if frame.size <= count:
        return frame
    chosen = [np.random.default_rng(0).choice(frame.size, count, replace=False)]
    chosen += [np.array([x.argmin(), x.argmax()]) for x in frame.columns.values()]
    designs = list(frame.designs.values())
    if model.steps:
        places = (np.arange(frame.size), frame.columns["first"].astype(int))
        designs.append(sparse.csr_array((np.ones(frame.size), places)))
    for design in (each.tocsc() for each in designs if each.nnz):
        starts, sizes = design.indptr[:-1], np.diff(design.indptr)
        spread = np.outer(sizes - 1, np.linspace(0, 1, _ROWS_PER_COLUMN)).round().astype(int)
        chosen.append(design.indices[(starts[:, None] + spread)[sizes > 0].ravel()])
    return frame.take(np.unique(np.concatenate(chosen)))


def neutral_draws(model: ModelIR, ability_sd: float = 0.0) -> dict[str, np.ndarray]:
    """One draw at the priors' centres, with no group effects but abilities of this spread."""
    rng, draws = np.random.default_rng(0), {}
    for name, parameter in model.parameters.items():
        densities = model.priors.get(name, [_UNKNOWN] * len(parameter.slots))
        values = np.array([density.centre for density in densities], dtype=float)
        free = np.array([not density.is_constant for density in densities], dtype=bool)
        if parameter.support is Support.ORDERED:
            values = spaced_thresholds(values, free, model.intercepts[0].counts)
        elif parameter.support is Support.SIMPLEX:
            values[:] = 1 / len(values)
        draws[name] = values[None]
    for block in model.blocks:
        shape = (1, len(model.factors[block.factor].labels), len(block.coefficients))
        is_ability = model.factors[block.factor] is model.ability_factor
        draws[block.name] = rng.normal(size=shape) * ability_sd * is_ability
    return with_intercepts(model, draws)


def scattered_draws(model: ModelIR, scales: np.ndarray) -> dict[str, np.ndarray]:
    """A draw for each scale, scattered that far within whatever the priors allow."""
    rng = np.random.default_rng(0)
    draws = {name: np.repeat(x, len(scales), axis=0) for name, x in neutral_draws(model).items()}
    for name, parameter in model.parameters.items():
        if parameter.support is Support.REAL and parameter.slots:
            lower, upper = np.array([(each.lower, each.upper) for each in model.priors[name]]).T
            margin = np.minimum(upper - lower, 1) * 1e-9
            moved = draws[name] + scales[:, None] * rng.normal(size=draws[name].shape)
            draws[name] = np.where(
                model.is_constant(name), draws[name], moved.clip(lower + margin, upper - margin)
            )
    for block in model.blocks:
        varies = draws[block.sd][0].reshape(-1, len(block.coefficients)).any(axis=0)
        draws[block.name] = (
            scales[:, None, None] * rng.normal(size=draws[block.name].shape) * varies
        )
    return with_intercepts(model, draws)


def spaced_thresholds(values: np.ndarray, free: np.ndarray, counts: tuple[int, ...]) -> np.ndarray:
    """Increasing thresholds that keep the fixed ones."""
    groups = []
    for group, is_free in zip(
        *(np.split(x, np.cumsum(counts)[:-1]) for x in (values, free)), strict=True
    ):
        steps = np.arange(len(group), dtype=float)
        if is_free.all():
            groups.append(group.mean() + (steps - steps.mean()) * min(1.0, 4 / len(group)))
        else:
            anchors = steps[~is_free]
            groups.append(
                np.interp(steps, anchors, group[~is_free]) + steps - steps.clip(*anchors[[0, -1]])
            )
    return np.concatenate(groups)


def with_intercepts(model: ModelIR, draws: Draws) -> dict[str, np.ndarray]:
    """The draws, with the intercepts and thresholds that follow from them."""
    return {**draws, **{each.name: _uncentred(each, draws) for each in model.intercepts}}


def _uncentred(intercepts: Intercepts, draws: Draws) -> np.ndarray:
    values = draws[intercepts.centred]
    if intercepts.spacing:
        groups = intercepts.groups
        values = values[:, groups] + intercepts.steps * draws[intercepts.spacing][:, groups]
    if intercepts.coefficients:
        values = (
            values + intercepts.sign * (draws[intercepts.coefficients] @ intercepts.means)[:, None]
        )
    return values
