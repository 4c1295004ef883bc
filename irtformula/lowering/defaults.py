"""Default priors: brms's where those are proper, and weakly informative ones elsewhere."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import summands
from irtformula.ir.distributions import Density
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR, Parameter, Predictor
from irtformula.lowering.priors import read_density
from irtformula.lowering.roles import Role, find_roles
from irtformula.numeric.evaluate import known_values
from irtformula.numeric.spans import column_moments, combination

_BRMS_SCALE = 2.5
_WIDTH = 5.0
_BY_ROLE = {
    Role.LOG_SLOPE: (0.0, 1.0),
    Role.RARE: (-2.0, 1.0),
    Role.COMMON: (2.0, 1.0),
    Role.SHARE: (0.0, 1.0),
}
"""The centre and width of a coefficient that sets the level of a parameter with this role."""


@dataclass(frozen=True)
class _Context:
    model: ModelIR
    frame: Frame
    roles: dict[str, Role]


def default_priors(model: ModelIR, frame: Frame) -> dict[str, list[Density]]:
    context = _Context(model, frame, find_roles(model, frame))
    return {name: _defaults(parameter, context) for name, parameter in model.parameters.items()}


def _defaults(parameter: Parameter, context: _Context) -> list[Density]:
    model, slots = context.model, parameter.slots
    if not slots:
        return []
    class_, owner = slots[0].class_, slots[0].nlpar or slots[0].dpar or "mu"
    if class_ == "sd":
        return [_sd(slot.nlpar or slot.dpar or "mu", context) for slot in slots]
    if class_ == "b":
        return _coefficients(parameter, model.predictors[owner], context)
    auxiliary = model.family.auxiliaries.get(class_ if class_ != "Intercept" else owner)
    if auxiliary:
        text = auxiliary.intercept_prior if class_ == "Intercept" else auxiliary.prior
        scale = _response_scale(context, log=class_ == "Intercept")[1]
        density = read_density(str(text).format(scale=scale))
    elif class_ == "Intercept":
        location, scale = _response_scale(context)
        if model.family.auxiliaries and not model.steps:
            offsets = [x for x in summands(model.predictors[owner].value) if isinstance(x, ir.Data)]
            location -= float(known_values(ir.add(*offsets), context.frame).mean())
        density = Density("student_t", (3.0, location, scale))
    else:
        density = read_density(
            {"cor": "lkj(1)", "simo": "dirichlet(1)", "delta": "normal(0, 5)"}[class_]
        )
    return [density] * len(slots)


def _response_scale(context: _Context, log: bool = False) -> tuple[float, float]:
    """The location and scale that brms takes from the response."""
    model, values = context.model, context.frame.columns["y"]
    if model.family.scale not in (Scale.REAL, Scale.POSITIVE):
        return 0.0, _BRMS_SCALE
    if log or model.inputs.link == "log" or model.family.scale is Scale.POSITIVE:
        if (values < 0).any():
            return 0.0, _BRMS_SCALE
        values = np.log(np.where(values == 0, 0.1, values))
    median = float(np.median(values))
    spread = 1.4826 * float(np.median(np.abs(values - median)))
    return round(median, 1), max(_BRMS_SCALE, round(spread, 1))


def _sd(owner: str, context: _Context) -> Density:
    if owner in context.roles:
        return Density("normal", (0.0, 1.0), source=f"default for {context.roles[owner].value}")
    return Density("student_t", (3.0, 0.0, _response_scale(context)[1]))


def _coefficients(parameter: Parameter, predictor: Predictor, context: _Context) -> list[Density]:
    """Normal priors, wide for a change of one standard deviation in each column."""
    role = Role.LOG_SLOPE if predictor.name == "disc" else context.roles.get(predictor.name)
    location, scale = _response_scale(
        context, log=predictor.name in context.model.family.auxiliaries
    )
    centre, width = _BY_ROLE[role] if role else (0.0, _WIDTH * scale / _BRMS_SCALE)
    if role is Role.LOG_SLOPE:
        # The slope of a measurement is in its units, which may be milliseconds.
        centre = round(math.log(scale / _BRMS_SCALE), 1)
        width += centre
    density = Density("normal", source=f"default for {role.value}" if role else "default")
    key = (
        predictor.design
        if parameter.name == predictor.coefficients
        else {"bcs": "Xcs"}.get(parameter.name)
    )
    if key is None:
        return [replace(density, arguments=(0.0, width))] * len(parameter.slots)
    design = context.frame.designs[key]
    means, spreads = column_moments(design)
    is_dummy = np.bincount(design.indices, design.data != 1, design.shape[1]) == 0
    units = np.where(
        is_dummy, 1.0, np.where(spreads > 1e-12 * np.abs(means), spreads, np.abs(means))
    )
    widths, centres = width / units, np.zeros(len(units))
    if (
        not predictor.intercepts
        and key != "Xcs"
        and not (predictor.name == "mu" and context.model.steps)
    ):
        level = _level_columns(design, is_dummy)
        # These columns must also make up for covariates that are far from zero.
        reach = np.sqrt(1 + np.square(means / units)[~is_dummy].sum())
        widths[level] = width * reach + (0 if role else abs(location))
        centres[level] = centre
    pairs = [(float(c), float(f"{w:.3g}")) for c, w in zip(centres, widths, strict=True)]
    repeats = len(parameter.slots) // len(pairs)
    densities = {pair: replace(density, arguments=pair) for pair in set(pairs)}
    return [densities[pair] for pair in pairs] * repeats


def _level_columns(design: sparse.csr_array, is_dummy: np.ndarray) -> np.ndarray:
    """The intercept, or the full set of dummies that stands in for one."""
    ones = np.flatnonzero(is_dummy & (design.count_nonzero(axis=0) == design.shape[0]))
    if ones.size:
        return ones[:1]
    weights = combination(design[:, np.flatnonzero(is_dummy)], np.ones(design.shape[0]))
    return (
        np.flatnonzero(is_dummy)[weights > 1e-3] if weights is not None else np.zeros(0, dtype=int)
    )
