"""Integrates the abilities out, where that costs less than sampling them.

Before: parameters for every person, and the response function for every response.
After: none for the persons, and the response function for every cell and node.
"""

from dataclasses import replace
from typing import Any

from irtformula.errors import ModelError
from irtformula.ir.frame import PERSON_WEIGHTS, WEIGHTS
from irtformula.ir.model import Draws
from irtformula.numeric.axes import Axes
from irtformula.numeric.grids import GridError
from irtformula.numeric.patterns import Patterns
from irtformula.numeric.quadrature import Integrand
from irtformula.numeric.tiers import (
    MAX_RESPONSES_PER_PERSON,
    Tiers,
    count_max_responses,
    find_tiers,
)
from irtformula.numeric.trait import Trait, find_trait
from irtformula.numeric.two_tier import TwoTier
from irtformula.passes import costs
from irtformula.passes.integrals import OneTrait, TwoTiers
from irtformula.passes.plan import Layout, Plan


def marginalise(plan: Plan) -> Plan:
    model, persons = plan.model, plan.model.ability_factor
    if persons is None or plan.marginal:
        return plan
    form = find_trait(model, plan.frame) or find_tiers(model, plan.frame)
    if form is None:
        return _sampled(plan, "the model has no integral of one or two dimensions")
    if isinstance(form, Tiers) and count_max_responses(form) > MAX_RESPONSES_PER_PERSON:
        return _sampled(plan, "so many responses a person would overflow two nested grids")
    width = sum(len(x.coefficients) for x in model.blocks if x.factor == persons.name)
    joint = costs.joint_cost(model, plan.frame, width * len(persons.labels))
    cells = Axes(model, form.frame, form.log_density, persons.grain).cells.size
    # The table alone can rule it out, before the patterns are worked out.
    cost = costs.table_cost(model, cells, costs.WINDOW * (1 if width == 1 else 10))
    if cost < joint:
        integrand = integrand_of(plan, form)
        cost = costs.marginal_cost(integrand)
    if cost >= joint:
        dearer = f"{cost / joint:.1f} times as much"
        return _sampled(plan, f"integrating them out over {cells:,} cells would cost {dearer}")
    try:
        plan = integrate_out(plan, integrand)
    except GridError:
        return _sampled(plan, "the likelihood is not defined for every ability")
    distinct = integrand.patterns if isinstance(integrand, Integrand) else integrand.persons
    return plan.noting(
        f"Abilities are integrated out and drawn afterwards, as sampling them would cost about "
        f"{joint / cost:.1f} times as much. {len(persons.labels):,} levels of {persons.name} merge "
        f"into {distinct.size:,} patterns."
    )


def apply_person_weights(plan: Plan) -> Plan:
    """Weight each person's marginal likelihood. This defines the target, so every plan has it."""
    model, frame = plan.model, plan.frame
    if not frame.has_person_weights:
        return plan
    if not model.person_blocks:
        # Without abilities, a person's log likelihood is the sum over that person's rows.
        columns = dict(frame.columns)
        columns[WEIGHTS] = frame.weights * columns.pop(PERSON_WEIGHTS)
        return replace(
            plan, model=replace(model, weighted=True), frame=replace(frame, columns=columns)
        )
    form = find_trait(model, frame) or find_tiers(model, frame)
    assert form, "Lowering rejects person weights for a model without an integral."
    try:
        plan = integrate_out(plan, integrand_of(plan, form))
    except GridError:
        raise ModelError(
            "Sampling weights need the abilities integrated out, but the likelihood is not defined "
            "for every ability. Check each log(), sqrt() and division in the formula."
        ) from None
    return plan.noting(
        "Abilities are integrated out, as each sampling weight multiplies a person's marginal log "
        "likelihood. They are drawn afterwards from their unweighted conditional posteriors."
    )


def integrand_of(plan: Plan, form: Trait | Tiers) -> Integrand | TwoTier:
    factor = plan.model.factors[form.block.factor if isinstance(form, Trait) else form.factor]
    weights = plan.frame.get_person_weights(plan.frame.codes[factor.name], len(factor.labels))
    if isinstance(form, Trait):
        return Integrand(Patterns(plan.model, form, weights))
    return TwoTier(plan.model, form, weights)


def integrate_out(plan: Plan, integrand: Integrand | TwoTier) -> Plan:
    """The pass, whatever it costs."""
    if isinstance(integrand, Integrand):
        trait, marginal = integrand.patterns.trait, OneTrait.untuned(integrand)
        layout = Layout(trait.log_density, integrand.patterns.axes)
        return replace(plan, frame=trait.frame, marginal=marginal, layout=layout)
    tiers, nested = integrand.tiers, TwoTiers.untuned(integrand)
    layout = Layout(tiers.log_density, integrand.shares.axes)
    return replace(plan, frame=tiers.frame, marginal=nested, layout=layout)


def coarsen_grid(plan: Plan) -> Plan:
    return replace(plan, marginal=plan.marginal.coarse()) if plan.marginal else plan


def fit_grid(plan: Plan, draws: Draws, **options: Any) -> Plan:
    if not plan.marginal or plan.prior_only:
        return plan
    return replace(plan, marginal=plan.marginal.fitted(draws, **options))


def _sampled(plan: Plan, reason: str) -> Plan:
    return plan.noting(f"Abilities are sampled with the other parameters: {reason}.")
