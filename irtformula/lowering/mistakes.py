"""Models that are well formed but wrong, found by trying parameter values that the priors allow."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from irtformula.errors import ModelError, Remedy
from irtformula.ir import expressions as ir
from irtformula.ir.algebra import asymptotes
from irtformula.ir.expressions import Expr
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame
from irtformula.ir.links import OGIVE_OF_FUNCTION, OGIVES
from irtformula.ir.model import Draws, ModelIR, Predictor
from irtformula.lowering.roles import responses_to
from irtformula.lowering.sensitivity import coefficient_vectors
from irtformula.lowering.specification import Specification
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.probes import probe_rows, scattered_draws, with_intercepts

_PROBED_ROWS = 2_000
_SCALES = np.repeat([0.3, 1.0, 3.0, 10.0], 6)
_ROUNDING = 1e-9

_Side = tuple[str, ...]
"""The predictors whose signs together turn one factor of a product around."""


def refuse_mistakes(model: ModelIR, frame: Frame, spec: Specification) -> None:
    if not model.blocks and all(model.is_constant(name).all() for name in model.parameters):
        raise ModelError("The model has nothing to estimate. Add a term, or free a constant.")
    is_chance = model.family.scale in (Scale.BINARY, Scale.COUNT)
    takes_probability = is_chance and model.inputs.link == "identity"
    if all(each.linear for each in model.predictors.values()) and not takes_probability:
        return
    rows = probe_rows(model, frame, _PROBED_ROWS)
    if is_chance or model.steps:
        values = Evaluator(rows, scattered_draws(model, _SCALES)).full(model.inputs["mu"])
        _refuse_bad_range(model, values, spec)
    if has_signed_slope(model):
        _refuse_free_sign(model, rows, scattered_draws(model, _SCALES[:3]))


def has_signed_slope(model: ModelIR) -> bool:
    """Whether some product has two factors that can each be negative."""
    return any(_products(model))


def _refuse_bad_range(model: ModelIR, values: np.ndarray, spec: Specification) -> None:
    main, link = model.predictors["mu"], model.inputs.link
    values = values[~np.isnan(values)]
    if not values.size:
        raise _make_range_error(
            spec, f"'{main.text}' is undefined whatever the parameters. Check log() and sqrt()."
        )
    within = values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING
    if link in OGIVES and (within or _is_scaled_curve(main.value)):
        if any(
            part.function in (*OGIVE_OF_FUNCTION, "Phi_approx", "exp")
            for part in ir.find(main.value, ir.Call)
        ):
            cause = (
                f"'{main.text}' is already a probability, and the {link} link would be applied to "
                "it a second time."
            )
            if model.steps:
                raise _make_range_error(spec, f"{cause} Give the predictor alone.")
            raise _make_range_error(spec, cause, link="identity")
    elif link == "identity" and not within:
        reached = values[np.abs(values - 0.5).argmax()]
        cause = (
            f"With the identity link, '{main.text}' must be a probability, but it leaves (0, 1): "
            f"it can reach {reached:.3g}."
        )
        if any(part.function in OGIVE_OF_FUNCTION for part in ir.find(main.value, ir.Call)):
            hint = "Keep each asymptote within 0 and 1, as in nlf(g ~ inv_logit(logitg))."
            raise _make_range_error(spec, f"{cause} {hint}")
        raise _make_range_error(spec, cause, link="logit")


def _make_range_error(spec: Specification, cause: str, link: str | None = None) -> ModelError:
    """Return an error with carets under the main formula, which advises `link` if given."""
    span = spec.main.formula.right.span
    if link is None:
        return ModelError(span.annotate(cause))
    if spec.has_stated_link:
        # An argument would contradict the text.
        return ModelError(span.annotate(f"{cause} Change the link in the formula to {link}."))
    return ModelError(span.annotate(cause), Remedy("link", link, "to correct the link"))


def _is_scaled_curve(expr: Expr) -> bool:
    """Whether this is `g + (1 - g) * F(x)`, even if nothing keeps g within 0 and 1."""
    form = asymptotes(expr)
    return form is not None and form.upper == ir.ONE and form.lower != ir.ZERO


def _refuse_free_sign(model: ModelIR, rows: Frame, draws: Draws) -> None:
    before = Evaluator(rows, draws, model.steps)(model.log_density)
    for (left, right), flipped in _mirror_images(model):
        vectors = [x for name in flipped for x in coefficient_vectors(model.predictors[name])]
        if not all(density.is_even for name in vectors for density in model.priors[name]):
            continue
        mirrored = {**draws, **{name: -draws[name] for name in vectors}}
        for block in model.blocks:
            signs = [-1 if each.predictor in flipped else 1 for each in block.coefficients]
            mirrored[block.name] = draws[block.name] * signs
        after = Evaluator(rows, with_intercepts(model, mirrored), model.steps)(model.log_density)
        if np.allclose(before, after, equal_nan=True):
            slope, ability = sorted(
                (left[0], right[0]), key=lambda name: _holds_ability(model, model.predictors[name])
            )
            raise ModelError(
                f"Nothing fixes the sign of the product of '{slope}' and '{ability}': "
                "turning both around fits equally well, so abilities may come out reversed. "
                f"Write exp({slope}) for positive slopes, or add the statement signed({slope})."
            )


def _mirror_images(model: ModelIR) -> Iterator[tuple[tuple[_Side, _Side], set[str]]]:
    """Two factors of a product, and what must turn around with them.

    An ability may have several slopes, as one for each category, and a slope several abilities.
    """
    pairs = list(dict.fromkeys(_products(model)))
    tried = []
    for pair in pairs:
        own = {*pair[0], *pair[1]}
        linked = set(own)
        while further := {
            name for left, right in pairs if linked & {*left, *right} for name in left + right
        }.difference(linked):
            linked |= further
        for flipped in (own, linked):
            if flipped not in tried:
                tried.append(flipped)
                yield pair, flipped


def _products(model: ModelIR) -> Iterator[tuple[_Side, _Side]]:
    """Each factor of a product that can be negative, with the next such factor."""
    linear: dict[Expr, str] = {x.value: x.name for x in model.predictors.values() if x.linear}
    for root in responses_to(model):
        for product in ir.find(root, ir.Call):
            if product.function == "multiply":
                sides = (_odd_in(factor, linear) for factor in product.arguments)
                yield from pairwise(filter(None, sides))


def _odd_in(expr: Expr, linear: dict[Expr, str]) -> _Side:
    if expr in linear:
        return (linear[expr],)
    sides = (_odd_in(child, linear) for child in expr.children)
    if isinstance(expr, ir.Named) or ir.is_call(expr, "add", "inv", "tanh"):
        return tuple(name for side in sides for name in side)
    return next(filter(None, sides), ()) if ir.is_call(expr, "multiply") else ()


def _holds_ability(model: ModelIR, predictor: Predictor) -> bool:
    factors = {effect.factor for effect in ir.find(predictor.value, ir.Effect)}
    return model.ability_factor is not None and model.ability_factor.name in factors
