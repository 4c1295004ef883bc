"""Data sets that the model might have produced, each scored as the observed one is."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
from scipy import sparse

from irtformula.checks.canonical_order import (
    PermutedGenerator,
    compute_ranks,
    rank_persons_and_items,
)
from irtformula.checks.observed import Observed
from irtformula.checks.panel import Panel, chosen
from irtformula.checks.points import Points, points_at
from irtformula.checks.significance import count_replicates, flag_rate, replicates_to_flag
from irtformula.data.tables import warn
from irtformula.errors import DataWarning, Remedy, ResultError
from irtformula.ir.model import Block, Draws
from irtformula.numeric import responses
from irtformula.numeric.evaluate import chunks, count_draws, take_draws
from irtformula.numeric.latents import with_zero_effects
from irtformula.numeric.new_levels import draw_effects, with_new_levels
from irtformula.numeric.trait import by_level

_WORK = 6e7
"""The probabilities of all replicates together, where their number is not given."""
_MOST = 500
MAX_REPLICATED_RESPONSE_COUNT = 2_000_000_000


class Replication:
    """Arrays have the data sets on their first axis, with the observed one first.

    A replicate keeps the persons, their posterior abilities and the gaps in their responses, and
    takes its own draw of the other parameters, if the fit has more than one.
    """

    def __init__(
        self,
        observed: Observed,
        replicates: int | None,
        prob: float,
        seed: int | None,
        max_count: int | None = None,
    ) -> None:
        """`max_count` is the number of replicates whose statistics the caller can store."""
        self.observed, self._panel = observed, observed.panel
        self._rng = np.random.default_rng(seed)
        person_ranks, self._row_ranks = _rank_responses(observed)
        self._person_rng, self._row_rng = map(self._permute_rng, (person_ranks, self._row_ranks))
        dimensions, fewest = self._panel.dimensions, replicates_to_flag(prob)
        self._points = Points.wide_line() if dimensions == 1 else Points.normal(5, dimensions)
        work = observed.frame.size * observed.categories * (1 + 3 * (dimensions - 1))
        limit = MAX_REPLICATED_RESPONSE_COUNT // observed.frame.size
        limit = limit if max_count is None else min(limit, max_count)
        affordable = min(_WORK / work, limit)
        self.count = count_replicates(replicates, affordable, fewest, max(_MOST, fewest))
        if self.count > limit:
            raise ResultError(
                f"Data of this size are limited to {limit:,} replicates; got {self.count:,}.",
                Remedy("replicates", limit, "to stay within the limit"),
            )
        if (self.count + 1) * flag_rate(prob) < 1:
            cause = f"With {self.count} replicates nothing can be flagged."
            warn(DataWarning(cause, Remedy("replicates", fewest, "or more")))

    @cached_property
    def scores(self) -> np.ndarray:
        """By data set and row."""
        observed, scores = self.observed, self._blank()
        for part, draws in self._draws():
            if observed.has_ability_draws:
                scores[part] = responses.simulate(
                    observed.model, observed.frame, draws, self._row_rng
                )
            else:
                shares = self._person_rng.random((part.stop - part.start, self._panel.size))
                draws = with_zero_effects(observed.model, self._panel.latents.shared(draws))
                scores[part] = self._panel.simulate(
                    self._abilities_at(shares), draws, self._row_rng
                )
        return scores

    def of_new_persons(self) -> np.ndarray:
        """As `scores`, with abilities drawn afresh from the fitted population."""
        model, frame, scores = self.observed.model, self.observed.frame, self._blank()
        theirs = (*self._panel.latents.own, *self._panel.latents.inner)
        levels = [
            (x, by_level(model, frame, x), self._permute_rng(self._rank_levels(x))) for x in theirs
        ]
        for part, draws in self._draws():
            effects = {x.name: draw_effects(x, draws, groups, rng) for x, groups, rng in levels}
            draws = with_new_levels(model, frame, {**draws, **effects}, self._rng)
            scores[part] = responses.simulate(model, frame, draws, self._row_rng)
        return scores

    def at_eap(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few data sets at a time: their scores, and the probabilities at their own EAPs."""
        abilities = self._eaps()
        for sets in chunks(self.count + 1, self._panel.frame.size * self.observed.categories):
            yield self.scores[sets], self._panel.probabilities(abilities[sets])

    def over_posteriors(self, count: int) -> Iterator[np.ndarray]:
        """Probabilities (categories, rows) at this many abilities that span each posterior."""
        offsets = self._person_rng.random((1, self._panel.size))
        for stratum in range(count):
            shares = (stratum + offsets) / count
            yield self._panel.probabilities(self._abilities_at(shares))[:, 0]

    @cached_property
    def _posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """The abilities at the points and their weights, given the observed responses."""
        abilities = self._panel.around(self._points)
        log_likelihood = np.empty(abilities.shape[:2])
        for persons, _, part in self._panel.parts(len(self._points)):
            chances = chosen(part.probabilities(abilities[:, persons]), part.scores)
            log_likelihood[:, persons] = part.by_person(np.log(chances))
        return abilities, self._points.weights(abilities, log_likelihood)

    def _eaps(self) -> np.ndarray:
        """With several effects of each person, they take nearly all of a check's time."""
        known, key = self.observed.eaps, hashlib.sha256(self.scores.data).digest()
        abilities = known.get(key)
        if abilities is None:
            abilities = self._panel.eaps_on_lattice(self.scores)
        if abilities is None:
            abilities = self._eaps_on_own_nodes()
        known.clear()
        known[key] = abilities
        return abilities

    def _eaps_on_own_nodes(self) -> np.ndarray:
        abilities = np.empty((self.count + 1, self._panel.size, self._panel.dimensions))
        is_line = self._panel.dimensions == 1
        for persons, rows, part in self._panel.parts(self.count * (1 if is_line else 25)):
            scores = self.scores[:, rows]
            abilities[:, persons] = (
                self._eaps_on_line(part, scores) if is_line else part.eaps(scores)
            )
        return abilities

    def _permute_rng(self, ranks: np.ndarray) -> np.random.Generator:
        # Categorical responses and normal effects need only the methods that the wrapper has.
        return cast("np.random.Generator", PermutedGenerator(self._rng, ranks))

    def _rank_levels(self, block: Block) -> np.ndarray:
        """Rank the levels of the block's factor by their first row in canonical order."""
        frame = self.observed.frame
        first_ranks = np.full(len(self.observed.model.factors[block.factor].labels), frame.size)
        np.minimum.at(first_ranks, frame.codes[block.factor], self._row_ranks)
        # Levels without rows take no random numbers of their own.
        ranks = compute_ranks([first_ranks])
        return np.where(first_ranks < frame.size, ranks, 0)

    def _abilities_at(self, shares: np.ndarray) -> np.ndarray:
        abilities, weights = self._posterior
        return abilities[points_at(weights, shares), np.arange(self._panel.size)]

    def _blank(self) -> np.ndarray:
        scores = np.empty((self.count + 1, self._panel.frame.size), dtype=np.uint8)
        scores[0] = self._panel.scores
        return scores

    def _draws(self) -> Iterator[tuple[slice, Draws]]:
        """The parameters of a few replicates at a time, evenly spaced over the fit's draws."""
        observed = self.observed
        which = np.arange(self.count) * count_draws(observed.draws) // self.count
        for part in chunks(self.count, observed.frame.size * observed.categories):
            yield slice(part.start + 1, part.stop + 1), take_draws(observed.draws, which[part])

    def _eaps_on_line(self, part: Panel, scores: np.ndarray) -> np.ndarray:
        """In one dimension, one table of each person's points serves every data set."""
        points, (sets, rows) = part.around(self._points), scores.shape
        table = np.log(part.probabilities(points).astype(np.float32)).swapaxes(1, 2)
        places = scores.astype(np.int32) * rows + np.arange(rows, dtype=np.int32)
        bounds = np.append(np.add.outer(rows * np.arange(sets), part.starts), scores.size)
        picks = sparse.csr_array(
            (np.ones(scores.size, np.float32), places.ravel(), bounds.astype(np.int32)),
            (sets * part.size, len(table) * rows),
        )
        log_likelihood = (picks @ table.reshape(-1, len(points))).T.reshape(len(points), sets, -1)
        weights = self._points.weights(points[:, None], log_likelihood)
        return np.einsum("msp,mpk->spk", weights, points)


def _rank_responses(observed: Observed) -> tuple[np.ndarray, np.ndarray]:
    """Return the canonical ranks of the persons and of the rows.

    Labels only order persons who agree in responses, posterior mode, weight and draws.
    """
    panel, items = observed.panel, observed.item_codes
    keys = [*panel.centres.round(3).T, observed.row_weights[panel.starts].round(9)]
    if observed.has_ability_draws:
        levels = [(x.name, panel.frame.codes[x.factor][panel.starts]) for x in panel.latents.own]
        keys += [observed.draws[name][0, codes, 0] for name, codes in levels]
    keys.append(np.array(list(map(str, observed.persons))))
    person_ranks, item_ranks = rank_persons_and_items(panel.persons, items, panel.scores, keys)
    cells = person_ranks[panel.persons] * len(item_ranks) + item_ranks[items]
    return person_ranks, compute_ranks([cells * observed.categories + panel.scores])
