"""Formulas and rows to a model without priors, and the frame that it refers to."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from irtformula.errors import FormulaError, listing
from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr
from irtformula.ir.families import Inputs, Scale
from irtformula.ir.frame import Frame
from irtformula.ir.model import ModelIR, Predictor, Slot, Support
from irtformula.lowering import response
from irtformula.lowering.arithmetic import lower_arithmetic
from irtformula.lowering.groups import Blocks, Owner
from irtformula.lowering.ids import refuse_ids_in_arithmetic
from irtformula.lowering.linear import Linear, lower_linear
from irtformula.lowering.specification import Definition, Specification
from irtformula.lowering.table import Table
from irtformula.lowering.thresholds import (
    Thresholds,
    add_threshold_parameters,
    lower_thresholds,
    threshold_group,
)
from irtformula.lowering.workspace import Workspace
from irtformula.numeric.evaluate import known_values
from irtformula.syntax import nodes
from irtformula.syntax.arguments import refuse

MAX_DEPTH = 80
MAX_SIZE = 10_000


def lower_structure(
    spec: Specification,
    table: Table,
    person: str | None,
    item: str | None,
    declared: Sequence[Any] | None,
) -> tuple[ModelIR, Frame]:
    space = Workspace(table, person, item)
    _add_factors(spec, space)
    categories = response.lower_response(spec, space, declared)
    thresholds = None
    if spec.family.scale is Scale.ORDINAL:
        thresholds = lower_thresholds(spec, space, categories, declared is not None)
    steps = max(thresholds.counts) if thresholds else 0
    utilities = (
        response.nominal_names(spec, categories) if spec.family.scale is Scale.NOMINAL else ["mu"]
    )
    definitions = {name: spec.definitions.get(name, spec.main) for name in utilities if name}
    definitions |= {name: spec.definitions[name] for name in spec.order if name not in definitions}
    blocks = Blocks(space)
    owners = {name: _owner(name, utilities, spec, space) for name in definitions}
    linear = {
        name: lower_linear(
            owners[name], each.formula, each.terms, space, blocks, steps * (name == "mu")
        )
        for name, each in definitions.items()
        if each.terms is not None
    }
    predictors = {name: each.predictor for name, each in linear.items()}
    for name in (*spec.definitions, *definitions):
        if name not in predictors:
            predictors[name] = _non_linear(owners[name], definitions[name], predictors, spec, space)
    values: dict[str, Expr] = {
        name or "reference": predictors[name].value if name else ir.ZERO for name in utilities
    }
    values |= {name: _auxiliary(name, predictors, spec, space) for name in spec.family.auxiliaries}
    if thresholds:
        values |= _threshold_inputs(spec, space, thresholds, linear.get("mu"))
    finished = blocks.finish()
    model = ModelIR(
        spec.family,
        Inputs(spec.link, values),
        spec.response.name,
        tuple(categories),
        {name: predictors[name] for name in definitions},
        space.factors,
        space.parameters,
        finished,
        tuple(space.intercepts),
        steps,
        "weights" in spec.additions,
        person,
        item,
    )
    _refuse_clashing_names(model)
    return model, space.frame()


def _add_factors(spec: Specification, space: Workspace) -> None:
    definitions = (spec.main, *(spec.definitions[name] for name in spec.order))
    groups = [group for each in definitions if each.terms for group in each.terms.groups]
    grouped = [tuple(column.name for column in group.columns) for group in groups]
    fixed = threshold_group(spec)
    groupings = [(name,) for name in (space.item, space.person, fixed) if name] + grouped
    # Items and persons without effects of their own are only labels, so new ones are harmless.
    space.add_factors(
        (columns, columns != (fixed,) and (space.table.allow_new_levels or columns not in grouped))
        for columns in groupings
    )


def _owner(
    name: str, utilities: Sequence[str | None], spec: Specification, space: Workspace
) -> Owner:
    # A category's label is data, so the program numbers the categories.
    stem = f"mu{utilities.index(name) + 1}" if name in utilities and name != "mu" else name
    return Owner(name, space.symbol("parameter", stem), spec.is_nlpar(name))


def _non_linear(
    owner: Owner,
    definition: Definition,
    done: dict[str, Predictor],
    spec: Specification,
    space: Workspace,
) -> Predictor:
    def resolve(node: nodes.Name) -> Expr:
        if spec.is_nlpar(node.name):
            return done[node.name].value
        values = space.table.numbers(node, indicator=True)
        return space.add_data(f"C_{space.symbol('column', node.name)}", values)

    right = definition.formula.right
    refuse_ids_in_arithmetic(right, set(filter(spec.is_nlpar, spec.definitions)), space)
    value = ir.Named(owner.symbol, lower_arithmetic(right, resolve))
    if not _is_within_limits(value):
        raise refuse(
            right,
            f"With its parameters written out, this is more than {MAX_DEPTH} levels deep or "
            f"{MAX_SIZE:,} parts long. Simplify it.",
        )
    _refuse_undefined(right, value, space)
    return Predictor(owner.name, value, nodes.unparse(right), owner.is_nlpar, linear=False)


def _is_within_limits(expr: Expr) -> bool:
    """Counts level by level, since recursion is what the limits make safe."""
    level, size = [expr], 0
    for _ in range(MAX_DEPTH):
        size += len(level)
        if size + sum(len(part.children) for part in level) > MAX_SIZE:
            return False
        level = [child for part in level for child in part.children]
    return not level


def _refuse_undefined(right: nodes.Node, value: Expr, space: Workspace) -> None:
    """Such as log(x) or 1 / x where x is 0, from which no sampler could start."""
    for part in ir.find(value, Expr):
        for known in (x for x in part.children if x.is_known and not isinstance(x, ir.Data)):
            if not part.is_known or part is value:
                space.table.finite(right, known_values(known, space.frame()))


def _auxiliary(
    name: str, predictors: dict[str, Predictor], spec: Specification, space: Workspace
) -> Expr:
    if name in predictors:
        return ir.Named(name, ir.call("exp", predictors[name].value))
    if name in spec.fixed or spec.family.auxiliaries[name].prior is None:
        return ir.Number(spec.fixed.get(name, 1.0))
    return ir.Element(frozenset(), space.add_parameter(name, [Slot(name, name)], Support.POSITIVE))


def _threshold_inputs(
    spec: Specification, space: Workspace, thresholds: Thresholds, main: Linear | None
) -> dict[str, Expr]:
    coefficients, means = (main.predictor.coefficients, main.means) if main else (None, [])
    add_threshold_parameters(spec, space, thresholds, coefficients, means)
    shifted = thresholds.value - (main.stepwise if main else 0)
    return {"threshold": ir.Named("threshold", shifted), "steps": thresholds.steps}


def _refuse_clashing_names(model: ModelIR) -> None:
    counts = Counter(model.parameter_names(effects=False))
    clashes = [name for name, count in counts.items() if count > 1]
    if clashes:
        raise FormulaError(
            f"Several parameters would be named {listing(clashes)}. Rename a column or a parameter."
        )
