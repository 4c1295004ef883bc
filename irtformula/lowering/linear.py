"""One linear formula as a predictor."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.model import Intercepts, Predictor, Support
from irtformula.lowering.design import Columns, build_design, intercept_columns, side_by_side
from irtformula.lowering.groups import Blocks, Owner
from irtformula.lowering.ids import refuse_ids_as_slopes
from irtformula.lowering.terms import Term, Terms, is_monotonic, split_monotonic, term_text
from irtformula.lowering.variables import monotonic_steps, numbers
from irtformula.lowering.workspace import Workspace
from irtformula.syntax import nodes
from irtformula.syntax.arguments import refuse
from irtformula.syntax.statements import Formula

MAX_MONOTONIC = 100


@dataclass(frozen=True)
class Linear:
    predictor: Predictor
    stepwise: Expr
    """The category-specific part, which is subtracted from the thresholds."""
    means: list[float]


def lower_linear(
    owner: Owner, formula: Formula, terms: Terms, space: Workspace, blocks: Blocks, steps: int
) -> Linear:
    """`steps` counts the thresholds where they stand in for the intercept, and is otherwise 0."""
    _refuse_misplaced(formula, terms, steps)
    refuse_ids_as_slopes(terms, space)
    table = space.table
    centred = not terms.plain_intercept and (
        not owner.is_nlpar if formula.center is None else formula.center
    )
    ordinary, monotonic = split_monotonic(terms.population)
    design = build_design(ordinary, table, terms.intercept or not formula.cmc)
    if terms.intercept and not centred and not steps:
        design.insert(0, intercept_columns(table.size))
    names = [name for columns in design for name in columns.names]
    # Wherever a formula has group effects it keeps a place for covariates, used or not, so that
    # formulas that differ only in their covariates share one program.
    sides = [space.side(group.factor) for group in terms.groups if not group.stepwise]
    parts: list[Expr] = []
    coefficients, key, means, intercepts = None, None, [], None
    if names or sides:
        slots = [owner.slot(f"b_{owner.prefix}{name}", "b", name) for name in names]
        coefficients, key = space.add_parameter(owner.identifier("b"), slots), owner.identifier("X")
        space.designs[key] = matrix = side_by_side(design, table.size)
        means = table.recall(
            "means", owner.name, lambda: (matrix.sum(axis=0) / table.size * centred).tolist()
        )
        parts += _by_grain(coefficients, key, design, sides, space)
    if terms.intercept and centred and not steps:
        intercepts = _centred_intercept(owner, coefficients, means, space)
        parts.insert(0, ir.Element(frozenset(), intercepts.name))
    ramps = _ramps(owner, monotonic, space)
    parts += _monotonic(owner, ramps, space)
    for position, node in enumerate(terms.offsets):
        parts.append(
            space.add_data(f"{owner.identifier('offset')}_{position + 1}", numbers(node, table))
        )
    stepwise = _category_specific(terms.stepwise, owner, space, steps)
    for group in terms.groups:
        effects = blocks.add(group, owner, formula.cmc, steps if group.stepwise else 1, ramps)
        (stepwise if group.stepwise else parts).extend(effects)
    named = {node.name for term in ordinary for node in term if isinstance(node, nodes.Name)}
    wide = any(each.has_many_levels for each in design) or bool(named & {space.item, space.person})
    value = ir.Named(owner.symbol, ir.add(*parts))
    text = nodes.unparse(formula.right)
    predictor = Predictor(
        owner.name, value, text, owner.is_nlpar, True, coefficients, key, intercepts, wide
    )
    return Linear(predictor, ir.add(*stepwise), means)


def _by_grain(
    parameter: str,
    key: str,
    design: list[Columns],
    sides: list[str],
    space: Workspace,
    stepwise: bool = False,
) -> list[Expr]:
    """A product of design and coefficients for each level at which the columns vary."""
    levels = [space.level_of(term_text(x.term), x.inputs) for x in design if x.term]
    places = sorted(
        {*levels, *sides}, key=lambda level: list(space.factors).index(level) if level else -1
    )
    parts: list[Expr] = []
    if len(levels) < len(design):
        # The intercept belongs to the items.
        if space.item and space.item in places:
            levels.insert(0, space.item)
        else:
            levels.insert(0, "")
            parts.append(ir.Element(frozenset(), parameter))
    for place in places:
        name = f"{key}_by_{space.factors[place].symbol if place else 'row'}"
        keep = [level == place for level in levels]
        whole = space.designs[key]
        space.designs[name] = whole if all(keep) else side_by_side(design, space.table.size, keep)
        parts.append(
            ir.Population(space.grain(place).union([Varies.STEP] * stepwise), parameter, name)
        )
    return parts


def _centred_intercept(
    owner: Owner, coefficients: str | None, means: list[float], space: Workspace
) -> Intercepts:
    brms_name = "Intercept" if owner.name == "mu" else f"Intercept_{owner.name}"
    centred = space.add_parameter(
        owner.identifier("Intercept"), [owner.slot(brms_name, "Intercept")]
    )
    names = (f"b_{owner.prefix}Intercept",)
    name = f"{owner.identifier('b')}_Intercept"
    space.intercepts.append(Intercepts(name, names, centred, coefficients, tuple(means), -1))
    return space.intercepts[-1]


def _category_specific(terms: list[Term], owner: Owner, space: Workspace, steps: int) -> list[Expr]:
    if not terms:
        return []
    for node in filter(is_monotonic, (node for term in terms for node in term)):
        raise refuse(node, "mo() is not supported inside cs(). Use factor().")
    design = build_design(terms, space.table, contrast_first=True)
    slots = [
        owner.slot(f"bcs_{name}[{step + 1}]", "b", name, detail=f"{name}[{step + 1}]")
        for step in range(steps)
        for columns in design
        for name in columns.names
    ]
    space.designs["Xcs"] = side_by_side(design, space.table.size)
    return _by_grain(space.add_parameter("bcs", slots), "Xcs", design, [], space, stepwise=True)


def _ramps(owner: Owner, terms: list[Term], space: Workspace) -> dict[str, Expr]:
    """What multiplies the coefficient of each monotonic term, by its name."""
    ramps: dict[str, Expr] = {}
    for columns in build_design(terms, space.table, contrast_first=True):
        ordered = list(filter(is_monotonic, columns.term))
        for position, name in enumerate(columns.names):
            stem = f"{owner.identifier('mo')}_{len(ramps) + 1}"
            factors: list[Expr] = []
            if len(ordered) < len(columns.term):
                values = columns.matrix[:, [position]].toarray()[:, 0]
                factors.append(space.add_data(f"C{stem}", values))
            for number, node in enumerate(ordered, start=1):
                factors.append(_ramp(owner, node, f"{name}{number}", f"{stem}_{number}", space))
            ramps[name] = ir.multiply(*factors)
            if len(ramps) > MAX_MONOTONIC:
                raise refuse(
                    ordered[0], f"The limit is {MAX_MONOTONIC} monotonic terms. Cross fewer levels."
                )
    return ramps


def _monotonic(owner: Owner, ramps: dict[str, Expr], space: Workspace) -> list[Expr]:
    if not ramps:
        return []
    slots = [owner.slot(f"bsp_{owner.prefix}{name}", "b", name) for name in ramps]
    parameter = space.add_parameter(owner.identifier("bsp"), slots)
    return [ir.Element(frozenset(), parameter, k) * ramp for k, ramp in enumerate(ramps.values())]


def _ramp(owner: Owner, node: nodes.Node, coef: str, stem: str, space: Workspace) -> Expr:
    """The sum of a simplex up to each row's step, scaled so that the average step is 1."""
    reached, most = monotonic_steps(node, space.table)
    slots = [owner.slot(f"simo_{owner.prefix}{coef}[{k + 1}]", "simo", coef) for k in range(most)]
    simplex = space.add_parameter(f"si{stem}", slots, Support.SIMPLEX)
    space.designs[f"X{stem}"] = sparse.csr_array(float(most) * (reached[:, None] > np.arange(most)))
    return ir.Population(
        space.grain(space.level_of(nodes.unparse(node), [reached])), simplex, f"X{stem}"
    )


def _refuse_misplaced(formula: Formula, terms: Terms, steps: int) -> None:
    if steps and (not terms.intercept or terms.plain_intercept):
        raise refuse(
            formula.right, "An ordinal model's thresholds are its intercept. Remove the 0 or -1."
        )
    if not steps and (terms.stepwise or any(group.stepwise for group in terms.groups)):
        raise refuse(formula.right, "cs() belongs in the linear main formula of an ordinal family.")
