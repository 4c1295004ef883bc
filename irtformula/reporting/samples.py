"""The part of a large data set that a costly figure or check uses, and words that say so."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtformula.errors import ResultError
from irtformula.ir.frame import PERSON_WEIGHTS
from irtformula.measure.layout import first_appearances
from irtformula.reporting.blocks import Block, Result, note
from irtformula.reporting.subject import FOR_ALL
from irtformula.result import Fit

SEED = 0
WEIGHT_COLUMN = "person_weight"
MOST_RESPONSES = 5_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    fit: Fit
    rows: np.ndarray
    """Positions among the fitted responses."""
    extent: str
    """Words for which part this is. Empty if these are all the responses."""

    def result(self, gist: str, explanation: str = "") -> Iterator[Block]:
        """The gist is read on its own, so it says itself that it rests on part of the data."""
        if not self.extent:
            yield Result(gist, explanation)
            return
        yield Result(f"Partial check, of only {self.extent}: {gist}", explanation)
        yield note(
            f"To keep the report quick, this uses {len(self.rows):,} of the "
            f"{self.fit.lowered.frame.size:,} responses, and may miss what all would show. "
            + FOR_ALL
        )

    @property
    def responses(self) -> pd.DataFrame | None:
        """As the checks of a fit take them."""
        lowered = self.fit.lowered
        return lowered.data.iloc[lowered.rows[self.rows]] if self.extent else None

    @property
    def scores(self) -> pd.DataFrame:
        """As the checks without a model take them, with the categories that the model found."""
        lowered, (person, item) = self.fit.lowered, _roles(self.fit)
        # As categories, the items keep the order that they have in every other table.
        codes, labels = pd.factorize(lowered.frame.codes[item][self.rows])
        names = [lowered.model.factors[item].labels[code] for code in labels]
        columns = {
            "person": lowered.frame.codes[person][self.rows],
            "item": pd.Categorical.from_codes(codes, names),
            "response": lowered.frame.columns["y"][self.rows].astype(int),
        }
        if lowered.frame.has_person_weights:
            columns[WEIGHT_COLUMN] = lowered.frame.columns[PERSON_WEIGHTS][self.rows]
        return pd.DataFrame(columns)


def sample(
    fit: Fit, responses: float = np.inf, items: float = np.inf, persons: float = np.inf
) -> Sample:
    """The most answered items, and then whole persons at random, within these limits."""
    frame, (person, item) = fit.lowered.frame, _roles(fit)
    rows, words = np.arange(frame.size), []
    kept, which = _most_answered(frame.codes[item], items)
    if which:
        rows = rows[np.isin(frame.codes[item], kept)]
        words.append(which)
    codes = frame.codes[person][rows]
    counts = np.bincount(codes)
    if len(rows) > responses or np.count_nonzero(counts) > persons:
        order = np.random.default_rng(SEED).permutation(np.flatnonzero(counts))
        chosen = order[: max(2, min(persons, int((counts[order].cumsum() <= responses).sum())))]
        rows = rows[np.isin(codes, chosen)]
        words.append(f"a random {len(chosen):,} of the {len(order):,} persons")
    return Sample(fit, rows, " and ".join(words))


def some_items(fit: Fit, item: str, most: int) -> tuple[list[Any] | None, str]:
    """The labels of the most answered items, and words for them; None if all are few enough."""
    lowered, codes = fit.lowered, fit.lowered.frame.codes[item]
    kept, which = _most_answered(codes, most)
    if not which:
        return None, ""
    first = first_appearances(codes)
    return list(lowered.data[item].iloc[lowered.rows[first[np.isin(codes[first], kept)]]]), which


def _most_answered(codes: np.ndarray, most: float) -> tuple[np.ndarray, str]:
    """Ties are broken at random, since the first items of a test are no fair sample of it."""
    counts = np.bincount(codes)
    order = np.random.default_rng(SEED).permutation(np.flatnonzero(counts))
    if len(order) <= most:
        return order, ""
    kept = order[np.argsort(-counts[order], kind="stable")][: int(most)]
    if np.ptp(counts[order]):
        return kept, f"the {len(kept):,} most answered of the {len(order):,} items"
    return kept, f"a random {len(kept):,} of the {len(order):,} items"


def _roles(fit: Fit) -> tuple[str, str]:
    if fit.ir.person is None or fit.ir.item is None:
        role = "item" if fit.ir.person else "person"
        raise ResultError(
            f"The model does not know which column holds the {role}s. Name it with "
            f"Model(..., {role}=)."
        )
    return fit.ir.person, fit.ir.item
