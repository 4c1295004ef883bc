"""Validates and normalises sampling weights, and checks that the model can apply them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from irtformula.data.levels import holds_booleans, holds_numbers
from irtformula.errors import DataError, ModelError, listing
from irtformula.ir.frame import PERSON_WEIGHTS, Frame
from irtformula.ir.model import ModelIR
from irtformula.numeric.tiers import MAX_RESPONSES_PER_PERSON, count_max_responses, find_tiers
from irtformula.numeric.trait import find_trait

_RELATIVE_TOLERANCE = 1e-9
"""Weights of one person may differ by rounding error."""


def add_person_weights(model: ModelIR, frame: Frame, column: pd.Series) -> Frame:
    """Return `frame` with the weights in `column`, scaled to mean 1 over its persons."""
    name = f"The weight column '{column.name}'"
    if model.person is None:
        raise DataError(
            f"{name} needs a person column with a label in every row. Name the column that "
            "identifies the persons."
        )
    if column.name in (model.person, model.item, model.response):
        raise DataError(f"{name} is also the person, item or response column. Name another one.")
    codes, labels = frame.codes[model.person], model.factors[model.person].labels
    return frame.with_column(PERSON_WEIGHTS, normalize_person_weights(column, codes, labels)[codes])


def normalize_person_weights(
    column: pd.Series, codes: np.ndarray, labels: Sequence[object]
) -> np.ndarray:
    """Validate the weight in each row, and return one for each of `labels`, with mean 1.

    `codes` holds each row's index in `labels`.
    """
    name = f"The weight column '{column.name}'"

    def reject_rows(is_invalid: np.ndarray, problem: str, hint: str) -> None:
        if is_invalid.any():
            persons = [labels[code] for code in np.unique(codes[is_invalid])]
            raise DataError(f"{name} {problem} for the persons {listing(persons, 5)}. {hint}")

    reject_rows(
        column.isna().to_numpy(),
        "is missing",
        "Give every person a weight; 0 excludes a person from the estimation.",
    )
    if not (holds_numbers(column) or holds_booleans(column)):
        raise DataError(f"{name} holds labels, such as '{column.iloc[0]}'. Convert it to numbers.")
    values = column.to_numpy(dtype=float)
    reject_rows(~np.isfinite(values), "is infinite", "Weights must be finite.")
    reject_rows(values < 0, "is negative", "Weights must be 0 or more; check for missing codes.")
    weights = np.zeros(len(labels))
    np.maximum.at(weights, codes, values)
    reject_rows(
        values < (1 - _RELATIVE_TOLERANCE) * weights[codes],
        "differs between rows",
        "A person has one sampling weight. Single responses are weighted in the formula, with "
        "weights().",
    )
    if not weights.any():
        raise DataError(f"{name} is 0 for every person. At least one weight must be positive.")
    # Dividing by the maximum first prevents overflow in the sum.
    weights /= weights.max()
    return np.asarray(weights / weights[np.unique(codes)].mean())


def validate_integrability(model: ModelIR, frame: Frame) -> None:
    """Raise `ModelError` if the frame has person weights but no marginal likelihood to weight."""
    if not frame.has_person_weights or not model.person_blocks:
        return
    reason = "A sampling weight multiplies a person's likelihood with the abilities integrated out"
    if model.has_person_abilities:
        if find_trait(model, frame):
            return
        if tiers := find_tiers(model, frame):
            if (count := count_max_responses(tiers)) > MAX_RESPONSES_PER_PERSON:
                raise ModelError(
                    f"{reason}. For several traits that is limited to {MAX_RESPONSES_PER_PERSON} "
                    f"responses per person, and a person has {count:g}. Fit one trait at a time."
                )
            return
    factors = dict.fromkeys(block.factor for block in model.person_blocks)
    raise ModelError(
        f"{reason}, and the effects of {listing(factors)} cannot be integrated out. Weights work "
        "with one ability per person and, for categorical responses, with two traits or a "
        "bifactor or testlet structure; each needs an sd above 0 and no pw. Simplify the "
        "persons' effects, or fit without the weights."
    )
