"""An order of the responses that depends on their values, not on row order or labels.

Random numbers assigned in this order give a seed the same result for a shuffled table.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_HASH_MODULUS = 2**31


@dataclass(frozen=True)
class PermutedGenerator:
    """Draws arrays whose axis 1 is in canonical order, and returns them in the table's order."""

    rng: np.random.Generator
    ranks: np.ndarray

    def random(self, size: tuple[int, ...]) -> np.ndarray:
        return self.rng.random(size).take(self.ranks, axis=1)

    def normal(self, size: tuple[int, ...]) -> np.ndarray:
        size = (size[0], int(self.ranks.max()) + 1, *size[2:])
        return self.rng.normal(size=size).take(self.ranks, axis=1)


def compute_ranks(keys: Sequence[np.ndarray]) -> np.ndarray:
    """Return each element's rank by `keys`, of which the first is the most significant."""
    ranks = np.empty(len(keys[0]), dtype=np.intp)
    ranks[np.lexsort(keys[::-1])] = np.arange(len(ranks))
    return ranks


def rank_persons_and_items(
    persons: np.ndarray, items: np.ndarray, scores: np.ndarray, person_keys: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Rank the items by their statistics, and the persons by their patterns, then `person_keys`."""
    scores = scores.astype(np.intp)
    totals = np.bincount(persons, scores + 1)[persons]
    statistics = (scores + 1, (scores + 1) * totals, (scores + 1) * totals**2)
    item_ranks = compute_ranks([np.bincount(items), *(np.bincount(items, x) for x in statistics)])
    # Sums of these integers are exact in floating point, and so independent of the row order.
    hashes = np.random.default_rng(0).integers(
        _HASH_MODULUS, size=(len(item_ranks), scores.max() + 1)
    )
    patterns = np.bincount(persons, hashes[item_ranks[items], scores])
    return compute_ranks([patterns, *person_keys]), item_ranks
