"""One factor fitted to polychoric correlations by diagonally weighted least squares."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special

from irtformula.checks.polychoric import Polychorics
from irtformula.checks.sheet import ratio
from irtformula.numeric.evaluate import chunks

_MOST_VALUES = 1e8
_MOST_WORK = 2e11
"""Limits on the matrix of persons by pairs behind the scaled chi-square, and on its product."""


@dataclass(frozen=True)
class ChiSquare:
    """A model's test statistic, beside that of the model with no correlations."""

    value: float
    df: int
    baseline: float
    baseline_df: int
    persons: int

    def indices(self) -> dict[str, float]:
        """All NaN but the statistic itself, for a saturated model."""
        excess, df = max(self.value - self.df, 0), self.df or np.nan
        worst = max(self.baseline - self.baseline_df, excess)
        baseline_ratio = self.baseline / self.baseline_df
        return {
            "chi_square": self.value,
            "p": float(special.chdtrc(df, self.value)),
            "cfi": (1 - excess / worst if worst else 1.0) if self.df else np.nan,
            "tli": (baseline_ratio - self.value / df) / (baseline_ratio - 1),
            "rmsea": self._rmsea(excess),
            "rmsea_lower": self._rmsea(self._noncentrality(0.95)),
            "rmsea_upper": self._rmsea(self._noncentrality(0.05)),
        }

    def _rmsea(self, noncentrality: float) -> float:
        return float(np.sqrt(ratio(noncentrality, self.df * (self.persons - 1))))

    def _noncentrality(self, below: float) -> float:
        if not self.df or special.chdtr(self.df, self.value) <= below:
            return 0.0
        return float(special.chndtrinc(self.value, self.df, below))


class OneFactor:
    def __init__(self, correlations: Polychorics, rng: np.random.Generator) -> None:
        self._correlations, self._sheet, self._rng = correlations, correlations.sheet, rng
        self._weights = np.nan_to_num(ratio(1, correlations.variances))
        self._observed = np.nan_to_num(correlations.values)
        self.loadings = self._estimate()
        first, second = self._sheet.pairs
        self.residuals = correlations.values - self.loadings[first] * self.loadings[second]

    @property
    def srmr(self) -> float:
        """The diagonal counts, as in lavaan, though its residuals are 0."""
        known = self.residuals[~np.isnan(self.residuals)]
        return float(np.sqrt(known @ known / (len(known) + len(self.loadings))))

    def chi_squares(self) -> tuple[ChiSquare, ChiSquare]:
        """The plain statistic, and the one rescaled to a chi-square's mean and variance."""
        persons, pairs = len(self._sheet.scores), int(np.count_nonzero(self._weights))
        df = pairs - len(self.loadings)
        value, baseline = (
            float(self._weights @ np.nan_to_num(x) ** 2) * (persons - 1) / persons
            for x in (self.residuals, self._observed)
        )
        of_baseline, of_model = self._traces()
        scaled = _rescaled(value, df, *of_model) if df else value
        return (
            ChiSquare(value, df, baseline, pairs, persons),
            ChiSquare(scaled, df, _rescaled(baseline, pairs, *of_baseline), pairs, persons),
        )

    def _estimate(self) -> np.ndarray:
        weights = self._sheet.square(self._weights / self._weights.sum())
        observed = self._sheet.square(self._observed)
        sizes, vectors = np.linalg.eigh(observed)
        start = vectors[:, -1] * np.sqrt(sizes[-1])
        # Items differ widely in weight, and the optimiser wants them alike.
        units = np.sqrt(weights.sum(axis=0))

        def discrepancy(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            loadings = scaled / units
            errors = np.outer(loadings, loadings) - observed
            return (weights * errors**2).sum() / 4, (weights * errors) @ loadings / units

        options = {"ftol": 0, "gtol": 1e-10, "maxiter": 2000}
        best = optimize.minimize(
            discrepancy, start * units, jac=True, method="L-BFGS-B", options=options
        )
        return best.x / units * np.copysign(1, (best.x / units).sum())

    def _traces(self) -> Iterator[tuple[float, float]]:
        """The mean and half the variance of the baseline's statistic, then of the model's.

        Both follow from the persons' weighted influences on the correlations: for the model, from
        the part that the loadings cannot absorb. Where those are too many to hold, persons are
        sampled in proportion to their influence, and the most influential are always taken.
        """
        moves = self._correlations.influences * np.sqrt(self._weights)[:, None, None]
        chance = self._inclusion(moves)
        passed = np.floor(np.cumsum(chance) + self._rng.random())
        taken = np.flatnonzero(np.diff(passed, prepend=0))
        scores, chance = self._sheet.scores[taken], chance[taken]
        first, second = self._sheet.pairs
        matrix = np.empty((len(taken), len(first)), dtype=np.float32)
        for part in chunks(len(first), len(taken)):
            pairs = np.arange(part.start, part.stop)
            matrix[:, part] = moves[pairs, scores[:, first[part]], scores[:, second[part]]]
        matrix /= np.sqrt(chance)[:, None]
        if self._sheet.weights is not None:
            matrix *= self._sheet.weights[taken, None]
        mean, squares = _moments(matrix, chance)
        # Each pair's weight is the inverse of its variance, so this mean is known exactly.
        exact = float(np.count_nonzero(self._weights))
        yield exact, squares
        slopes = self._slopes()
        inverse = np.linalg.pinv((slopes.T @ slopes).toarray(), hermitian=True)
        for part in chunks(len(taken), len(first) // 8):
            matrix[part] -= (slopes @ (inverse @ (slopes.T @ matrix[part].T))).T
        remaining, squares = _moments(matrix, chance)
        yield remaining * exact / mean, squares

    def _inclusion(self, moves: np.ndarray) -> np.ndarray:
        """Each person's chance of being in the sample."""
        sheet, pairs = self._sheet, len(moves)
        most = min(_MOST_VALUES / pairs, max(np.sqrt(_MOST_WORK / pairs), _MOST_WORK / pairs**2))
        if len(sheet.scores) <= most:
            return np.ones(len(sheet.scores))
        codes, sizes = sheet.scores % (sheet.categories + 1), np.zeros(len(sheet.scores))
        squares = np.zeros((len(sheet.items),) * 2, dtype=np.float32)
        for row, column in np.ndindex(moves.shape[1:]):
            squares[sheet.pairs] = moves[:, row, column] ** 2
            if (codes == row).any() and (codes == column).any():
                sizes += ((codes == row) @ squares).sum(axis=1, where=codes == column)
        if sheet.weights is not None:
            sizes *= np.square(sheet.weights)
        return np.minimum(most * sizes / sizes.sum(), 1)

    def _slopes(self) -> sparse.csr_array:
        """The weighted derivatives of the implied correlations in the loadings."""
        first, second = self._sheet.pairs
        values = self.loadings[np.stack([second, first])] * np.sqrt(self._weights)
        places = np.tile(np.arange(len(first)), 2), np.concatenate([first, second])
        return sparse.csr_array((values.ravel(), places), (len(first), len(self.loadings)))


def _moments(matrix: np.ndarray, chance: np.ndarray) -> tuple[float, float]:
    """The traces of the rows' Gram matrix and of its square, for all persons, from a sample."""
    gram = matrix @ matrix.T if len(matrix) < matrix.shape[1] else matrix.T @ matrix
    own = np.einsum("ij,ij->i", matrix, matrix, dtype=float)
    # A person's product with itself is sampled with its chance, not with the square of it.
    squares = np.einsum("ij,ij->", gram, gram, dtype=float) - own**2 @ (1 - chance)
    return float(own.sum()), float(squares)


def _rescaled(value: float, df: int, mean: float, half_variance: float) -> float:
    return float(df + (value - mean) * np.sqrt(df / half_variance))
