"""The predictors and the sampling statement of a plain program."""

from dataclasses import dataclass, field, replace

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr
from irtformula.ir.families import Inputs, Scale
from irtformula.ir.model import ModelIR
from irtformula.stan.plain.context import PlainContext, describe_with_names
from irtformula.stan.plain.terms import TermWriter
from irtformula.stan.plain.thresholds import write_row_thresholds
from irtformula.stan.plain.writer import PlainWriter, make_real, make_vector
from irtformula.stan.sheet import format_bounds
from irtformula.stan.spaces import SCALAR


@dataclass(frozen=True)
class Function:
    """A distribution that Stan lacks, for the template of the functions block."""

    name: str
    family: str
    log_cdf: str = ""
    log_ccdf: str = ""
    """The logarithms of the inverse link and of its complement, with `{}` for the argument."""


@dataclass(frozen=True)
class Likelihood:
    lines: list[str] = field(default_factory=list)
    function: Function | None = None


def write_likelihood(context: PlainContext) -> Likelihood:
    model, statements = context.model, context.statements
    writer, terms = PlainWriter(model, statements), TermWriter(context)
    is_loop = model.weighted or not _is_vectorised(model)
    subscript = "[n]" * is_loop
    values = _declare_response(context, subscript)
    weights = _declare_weights(context) if model.weighted else None
    for name, expr in model.inputs.values.items():
        if name in ("threshold", "steps"):
            continue
        value = terms.replace_leaves(_inline_log_scale(name, expr, context))
        code = writer.value(value)
        if isinstance(value, ir.Number):
            values[name] = value
        elif code.shape == SCALAR or is_loop:
            values[name] = make_real(code.text + subscript * (code.shape != SCALAR))
        else:
            values[name] = make_vector(code.text)
    if model.family.scale is Scale.ORDINAL:
        values["threshold"] = _write_thresholds(context, writer, terms)
    distribution = model.family.distribution(Inputs(model.inputs.link, values))
    arguments = ", ".join(writer.value(x).text for x in distribution.arguments)
    if weights:
        is_continuous = model.family.scale in (Scale.REAL, Scale.POSITIVE)
        density = f"{distribution.name}_{'lpdf' if is_continuous else 'lpmf'}"
        statement = f"target += {weights}[n] * {density}(y[n] | {arguments});"
    else:
        statement = f"y{subscript} ~ {distribution.name}({arguments});"
    lines = [*statements.lines, *(["for (n in 1:N) {", statement, "}"] if is_loop else [statement])]
    if distribution.is_built_in:
        return Likelihood(lines)
    if model.family.scale is not Scale.ORDINAL:
        return Likelihood(lines, Function(distribution.name, model.family.name))
    ogive, argument = model.inputs.ogive, make_real("{}")
    logarithms = (writer.value(x(argument)).text for x in (ogive.log, ogive.log_complement))
    return Likelihood(lines, Function(distribution.name, model.family.name, *logarithms))


def _is_vectorised(model: ModelIR) -> bool:
    """Whether the family's distribution takes all responses in one statement."""
    if model.family.scale in (Scale.ORDINAL, Scale.NOMINAL):
        return False
    inputs = Inputs(model.inputs.link, {**model.inputs.values, "trials": ir.TRIALS})
    return model.family.distribution(inputs).is_built_in


def _inline_log_scale(name: str, expr: Expr, context: PlainContext) -> Expr:
    """Turn `log_sigma = ...; sigma = exp(log_sigma)` into one statement."""
    if name not in context.model.family.auxiliaries or not isinstance(expr, ir.Named):
        return expr
    predictor = context.model.predictors[name].value
    return replace(
        expr, body=ir.rewrite(expr.body, lambda x: predictor.body if x == predictor else None)
    )


def _declare_response(context: PlainContext, subscript: str) -> dict[str, Expr]:
    """Declare `y`, and return the family's inputs that come with it."""
    model, data, columns = context.model, context.data, context.frame.columns
    scale, responses = model.family.scale, columns["y"]
    data.count("N", context.frame.size, "number of responses", lower=1)
    comment = f"response {model.response}"
    if model.family.has_categories:
        lowest = 0 if scale is Scale.BINARY else 1
        codes = list(enumerate(model.categories, start=lowest))
        if any(code != label for code, label in codes):
            comment = describe_with_names(
                f"{comment}, recoded", [f"{code} = {label}" for code, label in codes]
            )
        bounds = format_bounds(lowest, codes[-1][0])
        data.integers("y", responses + lowest, "N", bounds=bounds, comment=comment)
    elif scale is Scale.COUNT:
        data.integers("y", responses, "N", bounds=format_bounds(0), comment=comment)
        name, comment = context.create_name("trials"), "number of trials"
        data.integers(name, columns["trials"], "N", bounds=format_bounds(0), comment=comment)
        return {"trials": make_real(name + subscript)}
    else:
        bounds = format_bounds(0 if scale is Scale.POSITIVE else None)
        data.reals("y", responses, "N", bounds=bounds, comment=comment)
    return {}


def _declare_weights(context: PlainContext) -> str:
    return context.data.reals(
        context.create_name("weights"),
        np.asarray(context.frame.weights),
        "N",
        bounds=format_bounds(0),
        comment="weight of each response's log likelihood",
    )


def _write_thresholds(context: PlainContext, writer: PlainWriter, terms: TermWriter) -> Expr:
    """Return the thresholds of response `n`, less any category-specific effects."""
    thresholds, count = write_row_thresholds(context)
    effects = -terms.replace_leaves(ir.unnamed(context.model.inputs["threshold"]))
    if effects == ir.ZERO:
        return make_vector(thresholds)
    name, step_count = context.create_name("mu_cs"), context.model.steps
    column = writer.value(effects)
    text = f"rep_vector({column.text}, N)" if column.shape == SCALAR else column.text
    context.statements.lines += [
        f"matrix[N, {step_count}] {name};  // category-specific effects",
        f"for (k in 1:{step_count}) {name}[:, k] = {text};",
    ]
    row = f"{name}[n, 1:{count}]'" if count else f"{name}[n]'"
    return make_vector(thresholds) - make_vector(row)
