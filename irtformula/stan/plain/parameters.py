"""The declarations and priors of a plain program's parameter vectors and group effects.

A vector whose elements have different prior distributions is sampled as one variable per
distribution. Each variable then has exactly one prior, which `stanc --warn-pedantic` requires.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from irtformula.ir.distributions import DISTRIBUTIONS, Density
from irtformula.ir.model import Block, Support
from irtformula.numeric.trait import by_level
from irtformula.stan.plain.context import (
    MAX_LITERAL_LENGTH,
    PlainContext,
    format_number,
    format_vector,
)
from irtformula.stan.sheet import append_comment, format_bounds
from irtformula.stan.vectors import raw_name

_MAX_DISTINCT_PRIORS = 4
"""A long vector with more distinct priors gets their arguments as data."""


@dataclass
class Blocks:
    """The lines of each Stan block, apart from the data and the likelihood."""

    parameters: list[str] = field(default_factory=list)
    transformed: list[str] = field(default_factory=list)
    priors: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    sampled: dict[str, int] = field(default_factory=dict)
    parts: dict[str, dict[str, list[int]]] = field(default_factory=dict)

    def declare_parameter(self, kind: str, name: str, dimension: int, comment: str) -> None:
        self.parameters.append(append_comment(f"{kind} {name};", comment))
        self.sampled[name] = dimension


def write_vector(context: PlainContext, blocks: Blocks, name: str) -> None:
    """Write a parameter vector whose elements are real, positive or a simplex."""
    densities, size = context.model.priors[name], context.get_vector_size(name)
    comment = describe_vector(context, name)
    if context.model.parameters[name].support is Support.SIMPLEX:
        blocks.declare_parameter(f"simplex[{size}]", name, len(densities) - 1, comment)
        values = [density.arguments[0] for density in densities]
        alpha = context.write_constants(values, f"alpha_{name}", f"concentrations of {name}")
        alpha = f"rep_vector({alpha}, {size})" if len(set(values)) == 1 else alpha
        blocks.priors.append(f"{name} ~ dirichlet({alpha});")
        return
    groups = group_by_prior(densities, range(len(densities)))
    if len(groups) == 1 and len(groups[0]) == len(densities):
        _declare_free(context, blocks, name, densities, size, comment)
        return
    is_literal = len(densities) <= MAX_LITERAL_LENGTH
    elements = [format_number(density.centre) for density in densities]
    assignments = []
    for indices in groups:
        part = context.create_name(_name_part(context, name, indices, len(groups)))
        part_size = str(len(indices)) if len(indices) > 1 else None
        part_densities = [densities[index] for index in indices]
        part_comment = _describe_elements(context, name, indices)
        _declare_free(context, blocks, part, part_densities, part_size, part_comment)
        blocks.parts.setdefault(name, {})[part] = indices
        for position, index in enumerate(indices, start=1):
            elements[index] = f"{part}[{position}]" if part_size else part
        if not is_literal:
            element = f"{name}[{indices[0] + 1}]"
            target = context.write_subvector(name, indices, part) if part_size else element
            assignments.append(f"{target} = {part};")
    value = f" = {format_vector(elements)}" if is_literal else write_fixed_values(context, name)
    comment += "" if groups else " (fixed)"
    blocks.transformed += [append_comment(f"vector[{size}] {name}{value};", comment), *assignments]


def write_fixed_values(context: PlainContext, name: str) -> str:
    """Return the initialiser that sets a vector's constants, or "" if it has none."""
    is_constant, size = context.model.is_constant(name), context.get_vector_size(name)
    if not is_constant.any():
        return ""
    values = np.where(is_constant, [x.centre for x in context.model.priors[name]], 0.0).tolist()
    comment = f"fixed values of {name}, with 0 for its free elements"
    text = context.write_constants(values, f"fixed_{name}", comment)
    return f" = rep_vector({text}, {size})" if len(set(values)) == 1 else f" = {text}"


def group_by_prior(densities: Sequence[Density], indices: Sequence[int]) -> list[list[int]]:
    """Split the free elements among `indices` into groups that share a sampling statement."""
    free = [index for index in indices if not densities[index].is_constant]
    priors = {index: (densities[index].name, densities[index].arguments) for index in free}
    by_arguments = (
        len(free) > MAX_LITERAL_LENGTH and len(set(priors.values())) <= _MAX_DISTINCT_PRIORS
    )
    groups: dict[Hashable, list[int]] = {}
    for index, prior in priors.items():
        groups.setdefault(prior if by_arguments else prior[0], []).append(index)
    return list(groups.values())


def write_prior(
    context: PlainContext, target: str, densities: Sequence[Density], stem: str
) -> list[str]:
    """Return the sampling statement for `densities` of one distribution; none if it is flat."""
    distribution = densities[0].name
    if distribution == "flat":
        return []
    arguments = [
        context.write_constants(
            [density.arguments[position] for density in densities],
            f"{argument}_{stem}",
            f"{argument} of the {distribution} prior on {target}",
        )
        for position, argument in enumerate(DISTRIBUTIONS[distribution].arguments)
    ]
    return [f"{target} ~ {distribution}({', '.join(arguments)});"]


def describe_vector(context: PlainContext, name: str) -> str:
    model = context.model
    slots = model.parameters[name].slots
    class_, owner = slots[0].class_, slots[0].nlpar or slots[0].dpar or "mu"
    if class_ == "sd":
        return f"sd{'s' * (len(slots) > 1)} of the effects of {slots[0].group}"
    if class_ == "b":
        kinds = {"bcs": "category-specific ", "bsp": "monotonic "}
        description = f"{kinds.get(name[:3], '')}coefficient{'s' * (len(slots) > 1)} of {owner}"
        return context.describe_coefficients(description, [slot.coef for slot in slots])
    if class_ == "Intercept":
        intercepts = next(x for x in model.intercepts if x.centred == name)
        centring = " at the predictors' means" * any(intercepts.means)
        if model.steps and owner == "mu":
            return ("first thresholds" if intercepts.spacing else "thresholds") + centring
        return f"intercept of {owner}{centring}"
    descriptions = {
        "simo": "step proportions of a monotonic predictor",
        "delta": "distance between adjacent thresholds",
    }
    return descriptions.get(class_, f"{class_} of the {model.family.name} family")


def _describe_elements(context: PlainContext, name: str, indices: list[int]) -> str:
    if len(indices) == 1:
        return f"{name}[{indices[0] + 1}]"
    return f"elements of {name} with a {context.model.priors[name][indices[0]].name} prior"


def _name_part(context: PlainContext, name: str, indices: list[int], group_count: int) -> str:
    model = context.model
    if group_count == 1:
        return raw_name(name)
    owners = [slot.nlpar or slot.dpar or "mu" for slot in model.parameters[name].slots]
    if len(indices) == 1 and owners.count(owners[indices[0]]) == 1:
        return f"{name}_{model.predictors[owners[indices[0]]].value.name}"
    return f"{name}_{model.priors[name][indices[0]].name}"


def _declare_free(
    context: PlainContext,
    blocks: Blocks,
    name: str,
    densities: Sequence[Density],
    size: str | None,
    comment: str,
) -> None:
    """Declare a vector, or without `size` a real, and state its prior."""
    limits = {side: [getattr(x, side) for x in densities] for side in ("lower", "upper")}
    bounds = format_bounds(
        *(
            context.write_constants(values, f"{side}_{name}", f"{side} bounds of {name}")
            if np.isfinite(values).any()
            else None
            for side, values in limits.items()
        )
    )
    kind = f"vector{bounds}[{size}]" if size else f"real{bounds}"
    comment += " (flat prior)" * (densities[0].name == "flat")
    blocks.declare_parameter(kind, name, len(densities), comment)
    blocks.priors += write_prior(context, name, densities, name)


def write_effects(context: PlainContext, blocks: Blocks, block: Block) -> None:
    """Write a block of group effects in the non-centred parameterisation."""
    model, width = context.model, len(block.coefficients)
    levels, standardised = context.declare_level_count(block.factor), raw_name(block.name)
    if block.correlated:
        _write_correlations(context, blocks, block)
    blocks.declare_parameter(
        f"matrix[{levels}, {width}]",
        standardised,
        int(np.prod(model.shape(block.name))),
        f"standardised effects of {block.factor}",
    )
    if block.weighted:
        weights = context.frame.by_level(
            block.factor, block.weight_column, model.shape(block.name)[0]
        )
        name = context.data.reals(
            context.create_name(block.weight_column),
            np.where(weights > 0, weights, 1),
            levels,
            bounds=format_bounds(0),
            comment=f"weight of the prior on each level of {block.factor}",
        )
        blocks.priors.append(
            f"for (j in 1:{levels}) target += {name}[j] * std_normal_lpdf({standardised}[j]);"
        )
    else:
        blocks.priors.append(f"to_vector({standardised}) ~ std_normal();")
    owners = ", ".join(dict.fromkeys(x.predictor for x in block.coefficients))
    names = [x.name for x in block.coefficients]
    comment = context.describe_coefficients(
        f"effects of {block.factor} on {owners}", names if set(names) != {"Intercept"} else ()
    )
    declaration = f"matrix[{levels}, {width}] {block.name}"
    if not block.by:
        if block.correlated:
            value = f"{standardised} * diag_pre_multiply({block.sd}, L_{block.symbol})'"
        elif width > 1:
            value = f"diag_post_multiply({standardised}, {block.sd})"
        else:
            value = f"{block.sd}[1] * {standardised}"
        blocks.transformed.append(append_comment(f"{declaration} = {value};", comment))
        return
    group = context.data.indices(
        context.create_name(block.by_column),
        by_level(model, context.frame, block),
        levels,
        upper=str(len(block.by)),
        comment=f"covariance group of each level of {block.factor}",
    )
    sds = f"segment({block.sd}, {width} * ({group}[j] - 1) + 1, {width})"
    if block.correlated:
        value = f"{standardised}[j] * diag_pre_multiply({sds}, L_{block.symbol}[{group}[j]])'"
    elif width > 1:
        value = f"{standardised}[j] .* {sds}'"
    else:
        value = f"{block.sd}[{group}[j]] * {standardised}[j]"
    blocks.transformed += [
        append_comment(f"{declaration};", comment),
        f"for (j in 1:{levels}) {block.name}[j] = {value};",
    ]


def _write_correlations(context: PlainContext, blocks: Blocks, block: Block) -> None:
    width, densities = len(block.coefficients), context.model.priors[block.cor]
    factor, group_count = f"L_{block.symbol}", len(block.by)
    kind = f"array[{group_count}] " * bool(block.by) + f"cholesky_factor_corr[{width}]"
    comment = f"Cholesky factor of the correlations within {block.factor}"
    blocks.declare_parameter(kind, factor, len(densities), comment)
    prior = f"~ lkj_corr_cholesky({format_number(densities[0].arguments[0])});"
    loop = f"for (n in 1:{group_count}) " * bool(block.by)
    factor += "[n]" * bool(block.by)
    blocks.priors.append(f"{loop}{factor} {prior}")
    declaration = f"vector[{len(densities)}] {block.cor}"
    if len(densities) == 1 and not block.by:
        blocks.generated.append(f"{declaration} = [{factor}[2, 1]]';  // correlation")
        return
    offset = f"{width * (width - 1) // 2} * (n - 1) + " * bool(block.by)
    blocks.generated += [
        f"{declaration};  // correlations, in the order (1, 2), (1, 3), (2, 3), (1, 4), ...",
        f"{loop}for (k in 2:{width}) {{",
        "for (j in 1:(k - 1)) {",
        f"{block.cor}[{offset}choose(k - 1, 2) + j] = dot_product({factor}[j], {factor}[k]);",
        "}",
        "}",
    ]
