"""The uncertainty of a fit's parameters: posterior draws, a covariance matrix, or none."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtformula.ir.model import Draws
from irtformula.measure.metric import GIVEN, is_estimate
from irtformula.measure.tables import affordable, describe_draws, named_columns, whole_number
from irtformula.numeric.evaluate import count_draws
from irtformula.posterior.estimates import _STEP, by_delta_method, nudged
from irtformula.result import Fit

Elements = tuple[str, range]
"""The name of a parameter vector or block, and indices into its flattened values."""


class Uncertainty:
    """Supplies the draws at which to compute a quantity, and summarises the results.

    A point estimate with a covariance matrix supplies perturbed estimates, and is summarised by
    the delta method. A single draw without one has NaN for its sd and interval.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self.uses_delta_method = is_estimate(fit) or fit.record.deviations is not None
        self.is_given = fit.record.method == GIVEN
        """Whether the values were stated by the user and not estimated."""

    @property
    def draw_count(self) -> int:
        return count_draws(self._perturbed if self.uses_delta_method else self._fit.values)

    def select_draws(self, values: Draws, count: int | None = None, cost: float = 0.0) -> Draws:
        """Return draws of the vectors in `values`, which are a part of `fit.values`.

        A posterior is thinned to `count` draws or, without `count`, to the budget of which one
        draw takes the proportion `cost`. Perturbed estimates are never thinned.
        """
        if count is not None:
            whole_number(count, "draws")
        if self.uses_delta_method:
            return nudged(self._fit.ir, values, self._fit.record)
        return values if count is None and not cost else affordable(values, count, cost)

    def select_elements(self, operands: Sequence[Elements]) -> list[np.ndarray]:
        """Return draws of shape (draws, len(indices)) for each of the distinct `operands`.

        In a point estimate the persons' effects have a conditional sd but no covariances. Each
        such operand is perturbed independently, so results must combine operands elementwise.
        """
        if not self.uses_delta_method:
            flat = {x: self._fit.values[x] for x, _ in operands}
            return [flat[x].reshape(len(flat[x]), -1)[:, indices] for x, indices in operands]
        row_count, selected = count_draws(self._perturbed) + len(operands), []
        for position, (vector, indices) in enumerate(operands):
            if vector in self._perturbed:
                values = self._perturbed[vector].reshape(row_count - len(operands), -1)[:, indices]
                values = np.insert(values, [1] * len(operands), values[0], axis=0)
            else:
                values = np.tile(self._fit.values[vector].ravel()[indices], (row_count, 1))
                values[1 + position] += _STEP * self._conditional_sds[vector][indices]
            selected.append(values)
        return selected

    def summarize(
        self, values: np.ndarray, prob: float, bounds: Any = (-np.inf, np.inf)
    ) -> np.ndarray:
        """Estimate, sd, lower and upper over axis 0. A Wald interval is clipped to `bounds`."""
        if not self.uses_delta_method:
            return describe_draws(values, prob)
        summary = by_delta_method(values, prob)
        return np.concatenate([summary[:2], summary[2:].clip(*bounds)])

    def build_columns(
        self, name: str, values: np.ndarray, prob: float, bounds: Any = (-np.inf, np.inf)
    ) -> dict[str, np.ndarray]:
        return named_columns(name, self.summarize(values, prob, bounds))

    @cached_property
    def _conditional_sds(self) -> dict[str, np.ndarray]:
        """Of the group effects that are not part of the covariance matrix; NaN where unknown."""
        model, record = self._fit.ir, self._fit.record
        errors = pd.Series(record.facts.get("standard_errors", {}), dtype=float)
        estimated = pd.Index([]) if record.deviations is None else record.deviations.columns
        return {
            block.name: errors.reindex(names).to_numpy()
            for block in model.blocks
            if not estimated.isin(names := model.names(block.name)).any()
        }

    @cached_property
    def _perturbed(self) -> Draws:
        values = self._fit.values
        return self.select_draws({x: values[x] for x in values if x not in self._conditional_sds})
