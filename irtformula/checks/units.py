"""What cross-validation holds out: responses, persons or items."""

import numpy as np
import pandas as pd

from irtformula.checks.elpd import QUESTIONS
from irtformula.checks.importance import log_mean_exp
from irtformula.checks.pointwise import get_person_weights, response_pieces, thinned
from irtformula.checks.same_responses import Responses
from irtformula.errors import Remedy, ResultError
from irtformula.ir.frame import PERSON_WEIGHTS
from irtformula.ir.model import Draws
from irtformula.numeric.latents import find_latents
from irtformula.result import Fit


class Units:
    def __init__(self, fit: Fit, by: str) -> None:
        if by not in QUESTIONS:
            raise ResultError(f"by is 'response', 'person' or 'item', not {by!r}.")
        self.by, self._fit, model, frame = by, fit, fit.ir, fit.lowered.frame
        self._row_weights = frame.columns.get(PERSON_WEIGHTS)
        if by == "response":
            self.index, self.of_row = pd.Index(fit.lowered.rows, name="row"), np.arange(frame.size)
            return
        latents = find_latents(model)
        persons = latents.persons.name if latents else None
        factor = persons if by == "person" else model.item
        if factor is None:
            needs = "effects of persons" if by == "person" else "an item column"
            raise ResultError(
                f"Holding out {by}s needs a model with {needs}.", Remedy("by", "response")
            )
        present, self.of_row = np.unique(frame.codes[factor], return_inverse=True)
        self.index = pd.Index(model.factors[factor].labels, name=by)[present]

    @property
    def weights(self) -> np.ndarray | None:
        """Each unit's sampling weight. An item has none, since `log_density` weights its rows."""
        if self.by == "person":
            return get_person_weights(self._fit, self.index)
        return self._row_weights if self.by == "response" else None

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Each unit's fold. They follow the labels, and so not the order of rows or levels."""
        if self.by == "response":
            responses = Responses.of(self._fit.lowered)
            order = responses.order(responses.labels)
            # Dealing each person's responses out in turn leaves every person in every fit.
            persons = responses.table.get("person", pd.Series(0, self.index)).iloc[order]
            order = order[np.lexsort([rng.random(len(order)), pd.factorize(persons)[0]])]
        else:
            order = rng.permutation(self.index.argsort())
        return order.argsort() % count

    def log_density(self, draws: Draws, chains: int, members: np.ndarray) -> np.ndarray:
        """Of these units under these draws. An item's is the sum over its single responses."""
        lowered, rows = self._fit.lowered, np.flatnonzero(members[self.of_row])
        if self.by == "person":
            held_out = lowered.data.loc[lowered.rows[rows]]
            values = thinned(Fit(lowered, draws, chains), self.by).log_lik(
                by="person", data=held_out
            )
            ordered = values.sel(person=self.index[members].to_numpy()).to_numpy()
            return log_mean_exp(ordered.reshape(-1, members.sum()).T)
        pieces = response_pieces(lowered.model, lowered.frame.take(rows), draws)
        by_row = np.concatenate([log_mean_exp(piece) for piece in pieces])
        if self.by == "item" and self._row_weights is not None:
            by_row *= self._row_weights[rows]
        return np.bincount(self.of_row[rows], by_row, len(members))[members]
