"""The thresholds of a plain program: their ordering constraint, and their lookup by response."""

import numpy as np

from irtformula.ir.model import ModelIR, Support
from irtformula.stan.plain.context import PlainContext, format_number
from irtformula.stan.plain.parameters import (
    Blocks,
    describe_vector,
    group_by_prior,
    write_fixed_values,
    write_prior,
)
from irtformula.stan.sheet import append_comment
from irtformula.stan.vectors import raw_name

_ORDERED_ARRAY = "ordered_Intercept"


def _find_threshold_factor(context: PlainContext) -> str:
    """Return the factor of `thres(gr =)`, or one that has the same codes."""
    model, frame, counts = context.model, context.frame, context.model.intercepts[0].counts
    starts = np.cumsum(counts) - counts
    return next(
        name
        for name, factor in model.factors.items()
        if len(factor.labels) == len(counts)
        and np.array_equal(starts[frame.codes[name]], frame.columns["first"])
    )


def _is_ordered_array(model: ModelIR) -> bool:
    """Whether the thresholds are one array of ordered vectors, without constants."""
    counts = model.intercepts[0].counts
    return (
        model.parameters["Intercept"].support is Support.ORDERED
        and len(counts) > 1
        and len(set(counts)) == 1
        and not model.is_constant("Intercept").any()
    )


def write_row_thresholds(context: PlainContext) -> tuple[str, str | None]:
    """Return the code for the thresholds of response `n`, and for their count if that varies."""
    model, counts = context.model, np.array(context.model.intercepts[0].counts)
    if len(counts) == 1:
        return "b_Intercept", None
    factor = _find_threshold_factor(context)
    level, levels = (
        f"{context.declare_factor_index(factor)}[n]",
        context.declare_level_count(factor),
    )
    if _is_ordered_array(model):
        return f"{_ORDERED_ARRAY}[{level}]", None
    first = context.data.indices(
        context.create_name("first_threshold"),
        np.cumsum(counts) - counts,
        levels,
        upper=str(counts.sum()),
        comment=f"index in b_Intercept of the first threshold of each {factor}",
    )
    if np.ptp(counts) == 0:
        return f"segment(b_Intercept, {first}[{level}], {counts[0]})", None
    count = context.data.indices(
        context.create_name("threshold_count"),
        counts - 1,
        levels,
        upper=str(counts.max()),
        comment=f"number of thresholds of each {factor}",
    )
    return f"segment(b_Intercept, {first}[{level}], {count}[{level}])", f"{count}[{level}]"


def write_ordered_thresholds(context: PlainContext, blocks: Blocks) -> None:
    """Write `Intercept`, whose elements increase within each group."""
    model, comment = context.model, describe_vector(context, "Intercept")
    counts, is_constant = model.intercepts[0].counts, model.is_constant("Intercept")
    size = len(is_constant)
    if len(counts) == 1 and not is_constant.any():
        blocks.declare_parameter(f"ordered[{size}]", "Intercept", size, comment)
        _write_element_priors(context, blocks, list(range(size)))
        return
    declaration = f"vector[{size}] Intercept{write_fixed_values(context, 'Intercept')};"
    blocks.transformed.append(append_comment(declaration, f"{comment}, in one vector"))
    groups = np.split(np.arange(size), np.cumsum(counts)[:-1])
    free_groups: dict[int, list[np.ndarray]] = {}
    for group in (group for group in groups if not is_constant[group].any()):
        free_groups.setdefault(len(group), []).append(group)
    for _, members in sorted(free_groups.items()):
        _write_ordered_array(context, blocks, np.array(members))
    anchored = [x for x in groups if is_constant[x].any() and not is_constant[x].all()]
    if anchored:
        _write_anchored_groups(context, blocks, anchored)


def _write_ordered_array(context: PlainContext, blocks: Blocks, indices: np.ndarray) -> None:
    """Write the groups with one number of thresholds; `indices` has a row for each."""
    model, count = context.model, indices.shape[1]
    factor = _find_threshold_factor(context)
    if _is_ordered_array(model):
        name, size = _ORDERED_ARRAY, context.declare_level_count(factor)
        comment = f"thresholds of each {factor}"
        target = "j:j" if count == 1 else f"({count} * j - {count - 1}):({count} * j)"
    else:
        name, size = f"{_ORDERED_ARRAY}_{count}", str(len(indices))
        comment = f"thresholds of each {factor} that has {count}, none fixed"
        index_array = context.data.indices(
            context.create_name(f"index_{name}"),
            indices,
            size,
            str(count),
            upper=context.get_vector_size("Intercept"),
            comment=f"elements of Intercept for {name}",
        )
        target = f"{index_array}[j]"
    blocks.declare_parameter(f"array[{size}] ordered[{count}]", name, indices.size, comment)
    blocks.transformed.append(f"for (j in 1:{size}) Intercept[{target}] = {name}[j];")
    first, *others = {tuple(model.priors["Intercept"][index] for index in row) for row in indices}
    if others or len({density.name for density in first}) > 1:
        _write_element_priors(context, blocks, indices.ravel().tolist())
    else:
        statements = write_prior(context, f"{name}[j]", first, name)
        blocks.priors += [f"for (j in 1:{size}) {statement}" for statement in statements]


def _write_anchored_groups(context: PlainContext, blocks: Blocks, groups: list[np.ndarray]) -> None:
    """Bound each free threshold by its predecessor and by the next constant of its group."""
    densities, name = context.model.priors["Intercept"], raw_name("Intercept")
    free: list[int] = []
    blocks.transformed.append(
        "// Each is bounded by the previous threshold and the next fixed one."
    )
    for group in groups:
        for index in (int(index) for index in group if not densities[index].is_constant):
            free.append(index)
            bounds = {"lower": f"Intercept[{index}]"} if index > group[0] else {}
            if later := [x for x in densities[index : group[-1] + 1] if x.is_constant]:
                bounds["upper"] = format_number(later[0].centre)
            arguments = ", ".join([f"{name}[{len(free)}]", *bounds.values()])
            blocks.transformed.append(
                f"Intercept[{index + 1}] = {'_'.join(bounds)}_bound_jacobian({arguments});"
            )
    comment = "unconstrained values of the free thresholds beside fixed ones"
    blocks.declare_parameter(f"vector[{len(free)}]", name, len(free), comment)
    _write_element_priors(context, blocks, free)


def _write_element_priors(context: PlainContext, blocks: Blocks, indices: list[int]) -> None:
    densities = context.model.priors["Intercept"]
    for group in group_by_prior(densities, indices):
        if (distribution := densities[group[0]].name) != "flat":
            stem = f"{distribution}_Intercept"
            target = context.write_subvector("Intercept", group, stem)
            blocks.priors += write_prior(context, target, [densities[x] for x in group], stem)
