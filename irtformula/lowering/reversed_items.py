"""Finds items whose responses fall with a trait on which the model makes them rise."""

import numpy as np
import pandas as pd
from scipy import special

from irtformula.data.provenance import read_codings
from irtformula.errors import DataWarning, Remedy, listing
from irtformula.ir.expressions import Effect
from irtformula.ir.families import Scale
from irtformula.ir.frame import Frame, first_rows
from irtformula.ir.model import ModelIR
from irtformula.lowering.item_directions import estimate_directions, sample_persons
from irtformula.lowering.loadings import TraitColumn, compute_loadings, find_slopes, list_traits
from irtformula.numeric.probes import scattered_draws

_FAMILYWISE_ERROR_RATE = 0.001
_FALSE_DISCOVERY_RATE = 0.02
"""Applies to further items, once one is significant at the familywise rate."""
_MAX_CORRELATION = -0.1
_PROBE_SCALES = np.repeat([1.0, 3.0], 8)


def check_item_directions(model: ModelIR, frame: Frame, data: pd.DataFrame) -> list[DataWarning]:
    """Return a warning that names the reversed items, if any. `data` records their coding."""
    labels = find_reversed_items(model, frame)
    if not labels:
        return []
    cause = (
        f"Items that run opposite to the others: {listing(labels, 20)}. Persons who score higher "
        "on the other items score lower on these, which the model's slopes cannot represent, so "
        "estimates and scores will be wrong. Reverse them, correct their key, or use signed slopes."
    )
    codings = read_codings(data, model.response)
    reversed_before = [item for coding in codings for item in coding.reverse]
    unkeyed = [item for item in labels if not any(item in coding.key for coding in codings)]
    if not unkeyed:
        return [DataWarning(cause)]
    # The value replaces the earlier argument, and an item that it reversed by mistake leaves it.
    value = [item for item in reversed_before if item not in unkeyed]
    value += [item for item in unkeyed if item not in reversed_before]
    return [DataWarning(cause, Remedy("reverse", value, "when composing the responses"))]


def find_reversed_items(model: ModelIR, frame: Frame) -> list[str]:
    """Return the labels of the items that are significantly reversed on each of their traits."""
    if model.family.scale not in (Scale.BINARY, Scale.ORDINAL, Scale.COUNT):
        return []
    if model.item is None or model.person is None:
        return []
    frame, labels = sample_persons(model, frame), model.factors[model.item].labels
    items = frame.codes[model.item]
    traits = list_traits(model, list(find_slopes(model, model.factors[model.person].grain)))
    item_rows = frame.take(first_rows(items, len(labels)))
    draws = scattered_draws(model, _PROBE_SCALES)
    item_signs: dict[Effect, np.ndarray] = {}
    supports: dict[TraitColumn, np.ndarray] = {}
    for trait in traits:
        if trait.effect not in item_signs:
            loadings = compute_loadings(model, item_rows, draws, trait.effect)
            is_positive, is_negative = (loadings > 0).any(axis=0), (loadings < 0).any(axis=0)
            if (is_positive & is_negative).any():
                return []
            item_signs[trait.effect] = 1.0 * is_positive - is_negative
        design = trait.get_design(frame)
        if np.isin(design, (0, 1)).all():
            supports[trait] = np.flatnonzero(design * item_signs[trait.effect][items])
    tested, reversed_ = np.zeros((2, len(labels)), dtype=int)
    for trait in _select_traits(supports, frame.size):
        rows = frame.take(supports[trait])
        codes = rows.codes[model.item]
        directions = estimate_directions(model, rows, item_signs[trait.effect][codes])
        tested[codes] += 1
        p_values = special.ndtr(directions.z_scores) * len(labels)
        p_values[directions.correlations >= _MAX_CORRELATION] = np.inf
        discovery_count = (p_values < _FAMILYWISE_ERROR_RATE).sum()
        reversed_ += p_values < _FALSE_DISCOVERY_RATE * discovery_count
    return [labels[index] for index in np.flatnonzero((reversed_ == tested) & (tested > 0))]


def _select_traits(supports: dict[TraitColumn, np.ndarray], row_count: int) -> list[TraitColumn]:
    """A general trait that is orthogonal to the others decides alone."""
    for trait, rows in supports.items():
        is_correlated = any(x.block is trait.block and x != trait for x in supports)
        if len(rows) == row_count and not (is_correlated and trait.block.correlated):
            return [trait]
    return list(supports)
