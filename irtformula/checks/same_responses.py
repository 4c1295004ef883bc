"""Whether two fits explain the same responses, and which row of one is which of the other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from irtformula.errors import ResultError
from irtformula.ir.families import Scale
from irtformula.ir.frame import PERSON_WEIGHTS
from irtformula.lowering.lower import Bound

_MEND = "Models can only be compared on the same responses."


@dataclass(frozen=True, eq=False)
class Responses:
    table: pd.DataFrame
    """By row: `person` and `item` where the model names them, `y`, `trials`, `weight` and
    `person_weight`."""
    scale: Scale

    @classmethod
    def of(cls, bound: Bound) -> Responses:
        model, frame = bound.model, bound.frame
        labels = {
            role: pd.Categorical.from_codes(frame.codes[name], pd.Index(model.factors[name].labels))
            for role, name in (("person", model.person), ("item", model.item))
            if name
        }
        numbers = {"y": frame.columns["y"], "trials": frame.columns.get("trials", 1.0)}
        columns = labels | numbers | {"weight": frame.weights}
        columns["person_weight"] = frame.columns.get(PERSON_WEIGHTS, 1.0)
        return cls(pd.DataFrame(columns, pd.Index(bound.rows, name="row")), model.family.scale)

    @property
    def labels(self) -> list[str]:
        return [role for role in ("person", "item") if role in self.table]

    @property
    def is_discrete(self) -> bool:
        return self.scale not in (Scale.REAL, Scale.POSITIVE)

    def order(self, labels: list[str]) -> np.ndarray:
        """Positions sorted by these labels' text, whatever the order of rows and levels."""
        keys = [np.arange(len(self.table))]
        for role in reversed(labels):
            column = self.table[role].cat
            keys.append(column.categories.argsort().argsort()[column.codes])
        return np.lexsort(keys)


def matching_rows(first: Responses, other: Responses, names: tuple[str, str]) -> np.ndarray:
    """For each response of `first`, its position in `other`. Refuses different responses."""
    both = f"'{names[0]}' and '{names[1]}'"
    if len(first.table) != len(other.table):
        raise ResultError(
            f"{both} were fitted to {len(first.table):,} and {len(other.table):,} responses. "
            f"{_MEND} A model drops the rows that lack one of its covariates: drop them for all."
        )
    if first.is_discrete != other.is_discrete:
        raise ResultError(
            f"Of {both}, one gives probabilities of categories and the other densities, which are "
            "not on one scale. Compare discrete families with each other."
        )
    labels = [role for role in first.labels if role in other.labels]
    orders = first.order(labels), other.order(labels)
    ours, theirs = first.table.iloc[orders[0]], other.table.iloc[orders[1]]
    for name in (*labels, "y", "trials", "weight"):
        left, right = ours[name].to_numpy(), theirs[name].to_numpy()
        if name == "y" and first.is_discrete:
            # Other codes for the same categories change no probability.
            left, right = pd.factorize(left)[0], pd.factorize(right)[0]
        if not np.array_equal(left, right):
            what = {"y": "response values", "trials": "trials"}.get(name, f"{name}s")
            raise ResultError(f"{both} were fitted to different {what}. {_MEND}")
    # Normalising the weights rounds differently when the persons are in another order.
    if not np.allclose(ours["person_weight"], theirs["person_weight"], rtol=1e-9, atol=0):
        raise ResultError(
            f"{both} were fitted with different person weights, so they describe different "
            "populations. Give every model the same weights."
        )
    return orders[1][orders[0].argsort()]
