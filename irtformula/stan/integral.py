"""The likelihood as Stan statements, with the abilities integrated out."""

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import simplify
from irtformula.numeric.axes import Axis
from irtformula.numeric.patterns import Shares
from irtformula.numeric.quadrature import Grid
from irtformula.numeric.tiers import GENERAL, SPECIFIC, loading_name
from irtformula.numeric.two_tier import log_weights
from irtformula.passes.integrals import Marginal, OneTrait, TwoTiers
from irtformula.passes.plan import Plan
from irtformula.stan.code import ATOM, Code, Statements
from irtformula.stan.shares import EVERY_PATTERN, WINDOW_COMMENT, Integral, ShareWriter, Term
from irtformula.stan.sheet import Sheet, format_bounds
from irtformula.stan.spaces import NodeSpace, Shape
from irtformula.stan.writer import Writer


def write_integral(plan: Plan, marginal: Marginal, sheet: Sheet, taken: set[str]) -> Integral:
    shares: Shares
    codes = plan.frame.codes
    if isinstance(marginal, OneTrait):
        shares, bands = marginal.integrand.patterns, [x.patterns for x in marginal.grid.bands]
        # Stan has the patterns band by band.
        order = np.concatenate(bands)
        of_row = order.argsort()[shares.of_person.codes][shares.persons.codes]
        axis = Axis("pattern", of_row, shares.size)
    else:
        shares, profiles = marginal.integrand.shares, marginal.integrand.persons
        bands = [np.arange(shares.size)]
        axis = Axis(
            "profile", profiles.codes[codes[marginal.integrand.tiers.factor]], profiles.size
        )
    persons = plan.model.factors[marginal.blocks[0].factor].grain
    space = NodeSpace(plan.frame, shares.axes, marginal.nodes, axis, persons)
    sheet.declare_axis_size("pattern", shares.size)
    sheet.declare_axis_size("node", marginal.nodes)
    writer = Writer(plan.model, Statements(sheet, space, taken=taken))
    if isinstance(marginal, OneTrait):
        integral, prior = _one_trait(marginal, writer, Shape(axis), order)
    else:
        integral = _two_tiers(marginal, writer, Shape(axis))
        prior = [(EVERY_PATTERN, "-0.5 * square(specific_nodes)")]
    return ShareWriter(writer, space, shares, bands).complete(integral, prior)


def _write_mean(writer: Writer, mean: ir.Expr, shape: Shape) -> Code | None:
    """Return the code for the abilities' prior mean, or None if that is zero."""
    mean = writer.prepare(mean)
    return None if simplify(mean) == ir.ZERO else writer.at(mean, shape)


def _one_trait(
    marginal: OneTrait, writer: Writer, shape: Shape, order: np.ndarray
) -> tuple[Integral, list[Term]]:
    patterns, sheet = marginal.integrand.patterns, writer.statements.sheet
    block = patterns.trait.block
    sheet.reals(
        "pattern_count",
        patterns.multiplicity[order],
        "N_pattern",
        comment="persons with each pattern, or the sum of their weights",
    )
    sheet.reals(
        "nodes",
        marginal.grid.nodes,
        "N_node",
        comment="uniform grid of standardised abilities (tuned)",
    )
    sheet.integers(
        "windows",
        _get_window_bounds(marginal.grid),
        sheet.count("N_window", len(marginal.grid.bands), WINDOW_COMMENT),
        "5",
        bounds=format_bounds(1),
        comment="first and last pattern, and lowest, middle and highest node (tuned)",
    )
    mean = _write_mean(writer, patterns.trait.mean, shape)
    counts = np.bincount(patterns.by, patterns.person_weights, minlength=len(block.by))
    sheet.reals(
        "person_count_by_sd",
        counts,
        f"K_{block.sd}",
        comment=f"persons with each element of {block.sd}",
    )
    if block.by:
        groups = patterns.by[patterns.of_person.first][order]
        index = sheet.indices(
            "group_of_pattern",
            groups,
            "N_pattern",
            upper=f"K_{block.sd}",
            comment=f"element of {block.sd} for each pattern",
        )
        precision = f"inv(square({block.sd}))[{index}]"
        quadratic = ("precision", "-0.5 * square(node_deviation)")
    else:
        precision = f"rep_vector(inv_square({block.sd}[1]), N_pattern)" if mean else ""
        half = f"rep_vector(-0.5 / square({block.sd}[1]), N_node)"
        quadratic = (EVERY_PATTERN, f"{half} .* square(node_deviation)")
    integral = Integral(
        "integral.stan.jinja",
        writer.statements.lines,
        mean.text if mean else "",
        block.sd,
        precision,
    )
    return integral, [("precision_weighted_mean", "ability_by_node")] * bool(mean) + [quadratic]


def _get_window_bounds(grid: Grid) -> np.ndarray:
    """Each window's first and last pattern, and its lowest, middle and highest node, from 1."""
    bounds, last = [], 0
    for band, window in zip(grid.bands, grid.windows, strict=True):
        first, last = last + 1, last + len(band.patterns)
        middle = window.start + int(np.abs(grid.nodes[window] - band.middle).argmin())
        bounds.append((first, last, window.start + 1, middle + 1, window.stop))
    return np.array(bounds)


def _two_tiers(marginal: TwoTiers, writer: Writer, shape: Shape) -> Integral:
    sheet = writer.statements.sheet
    integrand, mesh, tiers = marginal.integrand, marginal.mesh, marginal.integrand.tiers
    general, profiles = (
        sheet.count("N_general", len(mesh.general), "nodes of the general trait"),
        sheet.declare_axis_size("profile", len(integrand.parts)),
    )
    sheet.reals(
        "general_grid",
        mesh.general,
        general,
        comment="standardised nodes of the general trait (tuned)",
    )
    sheet.reals(
        "general_grid_by_node",
        np.tile(mesh.general, len(mesh.specific)),
        "N_node",
        comment="general coordinate of the product grid",
    )
    sheet.reals(
        "specific_nodes",
        np.repeat(mesh.specific, len(mesh.general)),
        "N_node",
        comment="specific coordinate of the product grid",
    )
    # Each part's sum lacks the constant of its weights, which would pile up over many parts.
    constant = integrand.shape[1] * log_weights(mesh.specific).max()
    sheet.reals(
        "general_weights",
        np.full(len(mesh.general), mesh.general_step * np.exp(constant)),
        general,
        comment="quadrature weights",
    )
    sheet.reals(
        "profile_count",
        integrand.multiplicity,
        profiles,
        comment="persons with each profile, or the sum of their weights",
    )
    sheet.reals(
        "pattern_count",
        integrand.shares.multiplicity,
        "N_pattern",
        comment="parts with each pattern",
    )
    sheet.indices(
        "pattern_of_part",
        integrand.parts.T,
        sheet.count("N_part", integrand.shape[1], "specific traits of a person"),
        profiles,
        upper="N_pattern",
        comment="pattern of each part of each profile",
    )
    used = {leaf.parameter for leaf in ir.find(tiers.log_density, ir.Population)}
    mean = writer.at(writer.prepare(tiers.mean), shape)
    if tiers.placed:
        sd = f"{integrand.model.block(tiers.placed).sd}[{tiers.placed.start + 1}]"
        mean = Code(f"{mean.within(ATOM)} .* rep_vector(inv({sd}), N_profile)")
    lines = writer.statements.lines
    for block, trait in ((x, trait) for x in marginal.blocks for trait in (GENERAL, SPECIFIC)):
        if (name := loading_name(block, trait)) in used:
            size = sheet.count(f"K_{name}", len(block.coefficients), f"elements of {name}")
            column = sheet.reals(
                f"is_{name}",
                tiers.selector(block, trait),
                size,
                comment=f"1 for the columns of {block.name} on the {trait} trait",
            )
            column = f"(L_{block.symbol} * {column})" if block.correlated else column
            lines.append(f"vector[{size}] {name} = {block.sd} .* {column};")
    return Integral("two_tier.stan.jinja", lines, mean.text)
