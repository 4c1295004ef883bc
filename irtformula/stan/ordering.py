"""Increasing thresholds in groups of unequal length, around any that are fixed."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from scipy import sparse

from irtformula.ir.distributions import Density
from irtformula.stan.sheet import Sheet


def order_thresholds(
    sheet: Sheet, counts: tuple[int, ...], densities: Sequence[Density], raw: str, size: str
) -> tuple[list[str], str]:
    """Statements, and then the thresholds' value, from raw values that are mostly logs of gaps.

    A run of free thresholds climbs from the fixed one below it, descends from the fixed one above,
    shares out the distance between the two, or without either starts from a raw value of its own.
    """
    fixed = np.array([each.is_constant for each in densities])
    anchors = np.array([each.centre for each in densities]) * fixed
    column = np.cumsum(~fixed) - 1
    shape = (len(fixed), int((~fixed).sum()))
    sums, totals = sparse.lil_array(shape), sparse.lil_array(shape)
    is_gap, exponents = np.ones(shape[1]), np.zeros(shape[0])
    for group in np.split(np.arange(len(fixed)), np.cumsum(counts)[:-1]):
        for run in (
            list(members) for is_fixed, members in groupby(group, fixed.__getitem__) if not is_fixed
        ):
            below = anchors[run[0] - 1] if run[0] > group[0] else None
            above = anchors[run[-1] + 1] if run[-1] < group[-1] else None
            place, climb = np.ix_(run, column[run]), np.tri(len(run))
            if below is None and above is None:
                sums[place], is_gap[column[run[0]]] = climb, 0
            elif below is None:
                sums[place], anchors[run] = -climb.T, above
            else:
                sums[place], anchors[run] = climb * (1 if above is None else above - below), below
            if below is not None and above is not None:
                totals[place], exponents[run] = 1, 1 + 1 / len(run)
    gap = sheet.reals(
        "is_gap",
        is_gap,
        size,
        comment="1 where a coordinate is the log of a gap between thresholds",
    )
    statements = [
        f"vector[{size}] unordered = {raw};",
        f"vector[{size}] gaps = {gap} .* exp({gap} .* unordered) + (1 - {gap}) .* unordered;",
        f"log_jacobian += dot_product({gap}, unordered);",
    ]
    is_sparse = len(counts) > 1 and shape[1] > 0
    value = sheet.times(
        "gap_sums", sums.tocsr(), "K_Intercept", size, "gaps", is_sparse, "cumulative sums of gaps"
    )
    if exponents.any():
        total = sheet.times(
            "gap_totals",
            totals.tocsr(),
            "K_Intercept",
            size,
            "gaps",
            is_sparse,
            "sums of the gaps between two fixed thresholds",
        )
        powers = sheet.reals(
            "normaliser_exponent",
            exponents,
            "K_Intercept",
            comment="power of gap_normaliser in the Jacobian",
        )
        statements += [
            f"vector[K_Intercept] gap_normaliser = {total} + 1;",
            f"log_jacobian -= dot_product({powers}, log(gap_normaliser));",
        ]
        value = f"({value}) ./ gap_normaliser"
    if fixed.any():
        comment = "fixed threshold from which each threshold is measured"
        value = (
            f"{sheet.reals('fixed_Intercept', anchors, 'K_Intercept', comment=comment)} + {value}"
        )
    return statements, value
