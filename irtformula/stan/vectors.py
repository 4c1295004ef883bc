"""Parameter vectors in Stan: what is sampled, how brms's values follow, and their priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from irtformula.ir.distributions import DISTRIBUTIONS, Density
from irtformula.ir.model import Intercepts, Support
from irtformula.passes.plan import Plan
from irtformula.stan.code import joined
from irtformula.stan.ordering import order_thresholds
from irtformula.stan.sheet import Sheet, format_bounds


@dataclass
class Vector:
    name: str
    size: str
    sampled: str | None = None
    """The declaration in the parameters block."""
    steps: list[str] = field(default_factory=list)
    """Statements that give the vector its value, if it is not sampled itself."""
    priors: list[str] = field(default_factory=list)
    has_jacobian: bool = False


def raw_name(name: str) -> str:
    """What Stan samples in place of a parameter vector or of a block's effects."""
    return f"z_{name[2:]}" if name.startswith("r_") else f"raw_{name}"


def locate_raw(plan: Plan, sheet: Sheet, name: str) -> tuple[str, str]:
    """The Stan vector that holds the raw values, and the position of the first."""
    if plan.stretch is None or name not in plan.stretch.parts:
        return raw_name(name), "1"
    # Stan checks the start of an empty segment too.
    first = min(plan.stretch.parts[name].start + 1, len(plan.stretch.origin))
    return "unconstrained", sheet.integers(
        f"first_{name}",
        first,
        bounds=format_bounds(0),
        comment=f"first index of {name} in unconstrained",
    )


def write_vector(plan: Plan, sheet: Sheet, name: str) -> Vector:
    densities, support = plan.model.priors[name], plan.model.parameters[name].support
    vector = Vector(name, sheet.count(f"K_{name}", len(densities), f"elements of {name}"))
    vector.priors = _priors(sheet, name, densities)
    free = [each for each in densities if not each.is_constant]
    shifts = _shifts(plan, sheet, name)
    vector.has_jacobian = support is Support.ORDERED or name in plan.knees
    is_moved = shifts or (plan.shear and name in plan.shear.followers)
    is_mapped = name in plan.bases or plan.is_stretched(name) or vector.has_jacobian or is_moved
    if support is Support.SIMPLEX:
        vector.sampled = f"simplex[{vector.size}] {name};"
    elif not is_mapped and len(free) == len(densities):
        vector.sampled = f"vector{_bounds(sheet, name, free, vector.size)}[{vector.size}] {name};"
    elif not is_mapped and not free:
        vector.steps = [f"{name} = {_constants(sheet, name, densities)};"]
    else:
        may_differ = len(free) < len(densities) or name in plan.bases
        size = (
            sheet.count(f"free_{name}", len(free), f"free elements of {name}")
            if may_differ
            else vector.size
        )
        if not plan.is_stretched(name):
            bounds = "" if name in plan.knees else _bounds(sheet, name, free, size)
            vector.sampled = f"vector{bounds}[{size}] {raw_name(name)};"
        vector.steps = _from_raw(plan, sheet, name, size, shifts)
    return vector


def _from_raw(plan: Plan, sheet: Sheet, name: str, size: str, shifts: list[str]) -> list[str]:
    densities, constant = plan.model.priors[name], plan.model.is_constant(name)
    source, first = locate_raw(plan, sheet, name)
    raw = f"segment({source}, {first}, {size})" if plan.is_stretched(name) else source
    steps: list[str] = []
    if name in plan.knees:
        scales = sheet.reals(
            f"softplus_scale_{name}",
            plan.knees[name],
            size,
            bounds=format_bounds(0),
            comment="scale of the softplus transform (tuned)",
        )
        steps = [
            f"// {name} is exp({raw}) below its softplus scale, and linear above it.",
            f"log_jacobian += sum(log({scales}) - log1p_exp(log({scales}) - {raw}));",
        ]
        raw = f"{scales} .* log1p_exp({raw} - log({scales}))"
    if basis := plan.bases.get(name):
        product = sheet.times(
            f"basis_{name}",
            basis.matrix,
            f"K_{name}",
            size,
            raw,
            basis.is_sparse,
            f"whitening basis of {name}",
        )
        comment = f"{name} at the basis's origin"
        value = (
            f"{sheet.reals(f'start_{name}', basis.start, f'K_{name}', comment=comment)} + {product}"
        )
    elif plan.model.parameters[name].support is Support.ORDERED:
        steps, value = order_thresholds(
            sheet, plan.model.intercepts[0].counts, densities, raw, size
        )
    elif constant.any():
        indices = sheet.indices(
            f"free_index_{name}",
            np.flatnonzero(~constant),
            size,
            upper=f"K_{name}",
            comment=f"free elements of {name}",
        )
        steps += [
            f"{name} = {_constants(sheet, name, densities)};",
            f"{name}[{indices}] = {raw};",
        ]
        return [*steps, *(f"{name} -= {shift};" for shift in shifts)]
    else:
        value = raw
    return [*steps, f"{name} = {' - '.join([value, *shifts])};"]


def _constants(sheet: Sheet, name: str, densities: Sequence[Density]) -> str:
    return sheet.reals(
        f"fixed_{name}",
        [each.centre for each in densities],
        f"K_{name}",
        comment=f"values of the fixed elements of {name}",
    )


def write_intercepts(sheet: Sheet, intercepts: Intercepts, sizes: Mapping[str, str]) -> str:
    """Return the statement for the reported intercepts, given the size of each declared vector."""
    name, terms, size = intercepts.name, [intercepts.centred], sizes[intercepts.centred]
    comment = "as reported"
    if intercepts.spacing:
        group_count, size, comment = size, sizes[name], "equidistant thresholds"
        groups = sheet.indices(
            f"groups_{name}",
            intercepts.groups,
            size,
            upper=group_count,
            comment="group of each threshold",
        )
        steps = sheet.reals(
            f"steps_{name}", intercepts.steps, size, comment="its position in the group, from 0"
        )
        terms = [f"{intercepts.centred}[{groups}]", f"{steps} .* {intercepts.spacing}[{groups}]"]
    if (coefficients := intercepts.coefficients) and coefficients in sizes:
        means = sheet.reals(
            f"means_{coefficients}",
            intercepts.means,
            sizes[coefficients],
            comment=f"means of the predictors of {coefficients}",
        )
        terms.append(f"{'-' * (intercepts.sign < 0)}dot_product({means}, {coefficients})")
        comment = "where all predictors are 0"
    return f"vector[{size}] {name} = {joined(terms)};  // {comment}"


def _shifts(plan: Plan, sheet: Sheet, name: str) -> list[str]:
    products = []
    for block in plan.sampled_blocks:
        if (sweep := plan.sweeps.get(block.name)) and name in sweep.shifts:
            sizes = (f"K_{name}", f"K_{block.name}")
            matrix = sheet.reals(
                f"shift_{name}_{block.symbol}",
                sweep.shifts[name],
                *sizes,
                comment=f"shift of {name} for each absorbed mean of {block.name}",
            )
            products.append(f"{matrix} * mean_{block.symbol}")
    return products


def _bounds(sheet: Sheet, name: str, densities: Sequence[Density], size: str) -> str:
    bounds = []
    for side in ("lower", "upper"):
        values = np.array([getattr(each, side) for each in densities], dtype=float)
        if np.isfinite(values).any():
            comment = f"{side} bounds of {name}"
            bound = (
                sheet.reals(f"{side}_{name}", values, size, comment=comment) if values.any() else 0
            )
            bounds.append(f"{side}={bound}")
    return f"<{', '.join(bounds)}>" if bounds else ""


def _priors(sheet: Sheet, name: str, densities: tuple[Density, ...]) -> list[str]:
    """One vectorised statement for each distribution. Its arguments are passed as data."""
    kinds = np.array([each.name for each in densities], dtype=object)
    statements = []
    for kind in sorted(set(kinds) - {"flat", "constant"}):
        members, stem, size, target = np.flatnonzero(kinds == kind), name, f"K_{name}", name
        if len(members) < len(kinds):
            stem = f"{kind}_{name}"
            size = sheet.count(f"K_{stem}", len(members), f"elements of {name} with a {kind} prior")
            comment = f"elements of {name} with a {kind} prior"
            target = (
                f"{name}[{sheet.indices(stem, members, size, upper=f'K_{name}', comment=comment)}]"
            )
        arguments = [
            sheet.reals(
                f"{argument}_{stem}",
                [densities[k].arguments[position] for k in members],
                size,
                comment=f"{argument} of the {kind} prior",
            )
            for position, argument in enumerate(DISTRIBUTIONS[kind].arguments)
        ]
        statements.append(f"{kind}_lupdf({target}{' | ' * bool(arguments)}{', '.join(arguments)})")
    return statements
