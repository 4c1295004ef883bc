"""One draw of a model's parameters: given values, and the rest from the priors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from irtformula.errors import PriorError, ResultError, listing, suggestion
from irtformula.ir.distributions import Density
from irtformula.ir.model import Block, ModelIR, Support
from irtformula.measure.metric import GIVEN
from irtformula.model import Model
from irtformula.numeric.new_levels import draw_effects
from irtformula.numeric.probes import with_intercepts
from irtformula.numeric.trait import by_level
from irtformula.posterior.priors import distribution
from irtformula.posterior.record import Record
from irtformula.result import Fit

_ATTEMPTS = 20_000


def from_parameters(
    model: Model,
    parameters: Mapping[str, float] | None = None,
    *,
    seed: int | np.random.Generator | None = None,
) -> Fit:
    """A `Fit` of one draw: these values, by brms's names, and the others from their priors.

    It is the truth of a power or recovery study: `simulate` makes responses from it, and `items`
    and `draws` say what should be recovered. Group effects follow the given sds and correlations.
    """
    if not isinstance(model, Model):
        raise ResultError(f"This needs a Model, not a {type(model).__name__}.")
    ir, rng = model.lowered.model, np.random.default_rng(seed)
    given = _by_vector(ir, {} if parameters is None else dict(parameters))
    draw: dict[str, np.ndarray] = {}
    centred = {each.centred: each for each in ir.intercepts}
    for name in sorted(ir.parameters, key=centred.__contains__):
        values = given[name]
        if name in centred:
            # Intercepts are given as brms reports them, and their priors are on the centred ones.
            each = centred[name]
            shift = with_intercepts(ir, _zeros(ir) | draw)[each.name][0]
            stated = given[each.name] - shift
            if each.spacing:
                if np.isfinite(stated[each.steps > 0]).any():
                    raise ResultError("Equidistant thresholds take their first one and delta.")
                stated = stated[each.steps == 0]
            if (np.isfinite(stated) & np.isfinite(values) & ~np.isclose(stated, values)).any():
                raise ResultError(
                    f"{listing(ir.names(name))} and {listing(each.names)} determine each other, "
                    "and the given values disagree. Give only one of the two."
                )
            values = np.where(np.isnan(stated), values, stated)
        draw[name] = _complete(ir, name, values, rng)[None]
    for block in ir.blocks:
        drawn = draw_effects(block, draw, by_level(ir, model.lowered.frame, block), rng)
        stated = given[block.name].reshape(drawn.shape)
        draw[block.name] = np.where(np.isnan(stated), drawn, stated)
    return Fit(model.lowered, with_intercepts(ir, draw), 1, Record(GIVEN))


def _zeros(model: ModelIR) -> dict[str, np.ndarray]:
    return {name: np.zeros((1, *model.shape(name))) for name in model.parameters}


def _by_vector(model: ModelIR, parameters: dict[str, float]) -> dict[str, np.ndarray]:
    """The given values, with NaN for the others."""
    names = {vector: model.names(vector) for vector in model.vectors}
    known = {name for each in names.values() for name in each}
    for name, value in parameters.items():
        if name not in known:
            hint = suggestion(str(name), model.parameter_names(effects=False))
            raise ResultError(f"The model has no parameter '{name}'. {hint}")
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise ResultError(f"'{name}' needs a finite number, not {value!r}.")
    return {
        vector: np.array([parameters.get(name, np.nan) for name in each], dtype=float)
        for vector, each in names.items()
    }


def _complete(model: ModelIR, name: str, given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    support, priors, names = model.parameters[name].support, model.priors[name], model.names(name)
    given = np.where(np.isnan(given) & model.is_constant(name), [x.centre for x in priors], given)
    if support is Support.CORRELATION:
        block = next(block for block in model.blocks if block.cor == name)
        groups = np.split(np.arange(len(given)), max(1, len(block.by)))
        return np.concatenate([_correlations(block, priors[x[0]], given[x], rng) for x in groups])
    if support is Support.SIMPLEX:
        if np.isnan(given).all():
            shapes = [
                x.arguments[k % len(x.arguments)] if x.arguments else 1
                for k, x in enumerate(priors)
            ]
            return rng.dirichlet(shapes)
        if not (given >= 0).all() or not np.isclose(given.sum(), 1):
            raise ResultError(f"Give all of {listing(names)}: shares that add up to 1.")
        return given
    if support is Support.POSITIVE and (given < 0).any():
        raise ResultError(f"{listing(np.array(names)[given < 0])} cannot be negative.")
    if support is not Support.ORDERED:
        return _from_priors(priors, names, given, support, 1, rng)[0]
    parts = []
    for group in np.split(np.arange(len(given)), np.cumsum(model.intercepts[0].counts)[:-1]):
        own, labels = [priors[k] for k in group], [names[k] for k in group]
        # Sorting is exact where the thresholds share one prior. Otherwise only rejection is.
        sortable = len(set(own)) == 1 and np.isnan(given[group]).all()
        trials = _from_priors(own, labels, given[group], support, 1 if sortable else _ATTEMPTS, rng)
        trials = np.sort(trials) if sortable else trials[(np.diff(trials) > 0).all(axis=1)]
        if not len(trials):
            raise ResultError(f"{listing(labels)} must increase. Give them all, in order.")
        parts.append(trials[0])
    return np.concatenate(parts)


def _from_priors(
    priors: Any,
    names: list[str],
    given: np.ndarray,
    support: Support,
    count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    values, places = np.tile(given, (count, 1)), dict[Density, list[int]]()
    for k in np.flatnonzero(np.isnan(given)):
        places.setdefault(priors[k], []).append(int(k))
    for prior, columns in places.items():
        lower = max(prior.lower, 0) if support is Support.POSITIVE else prior.lower
        whole = distribution(replace(prior, lower=lower))
        if whole is None:
            raise PriorError(
                f"A flat prior cannot be drawn from. Give {listing(names[k] for k in columns)} a "
                "value or a proper prior."
            )
        least, most = whole.cdf([lower, prior.upper])
        shares = rng.uniform(least, most, (count, len(columns)))
        values[:, columns] = whole.ppf(shares)
    return values


def _correlations(
    block: Block, prior: Density, given: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    size = len(block.coefficients)
    if np.isnan(given).all():
        # Normalising a Wishart matrix with these degrees of freedom gives the LKJ distribution.
        freedom = 2 * (prior.arguments or (1.0,))[0] + size - 1
        root = np.tril(rng.normal(size=(size, size)), -1)
        root += np.diag(np.sqrt(rng.chisquare(freedom - np.arange(size))))
        root /= np.linalg.norm(root, axis=1, keepdims=True)
        return (root @ root.T)[block.pairs]
    matrix = np.eye(size)
    matrix[block.pairs] = given
    if np.isnan(given).any() or np.linalg.eigvalsh(matrix).min() < 0:
        raise ResultError(
            f"Give all correlations of '{block.factor}' or none, and such that they can occur "
            "together."
        )
    return given
