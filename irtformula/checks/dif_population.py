"""The normal distribution of one group's abilities, relative to the fitted population."""

import numpy as np

from irtformula.checks.panel import Panel

# The lowest reliability of an axis at which its mean, and its sd, are estimated.
_MIN_MEAN_RELIABILITY, _MIN_SD_RELIABILITY = 0.05, 0.25
_MAX_CORRELATED_AXES = 5


class Population:
    """A mean and a covariance matrix along the principal axes of the measured abilities.

    The parameters are the means, the log sds, and the entries below the diagonal of the unit
    triangular matrix that decorrelates the axes. All are 0 in the fitted population.

    Axes of low reliability keep their fitted distribution: in a bifactor model, a gain in the
    general trait is cancelled by a loss in all specific ones. So do effects within persons.
    """

    def __init__(self, panel: Panel) -> None:
        self._to_abilities = panel.to_abilities
        own = np.eye(panel.dimensions)[:, panel.to_abilities.any(axis=0)]
        error_covariance = np.einsum("pij,pkj->ik", panel.roots, panel.roots) / panel.size
        error_variances, axes = np.linalg.eigh(own.T @ error_covariance @ own)
        reliability = 1 - error_variances
        reliability[0] = 1
        self._axes = own @ axes[:, reliability > _MIN_MEAN_RELIABILITY]
        self.mean_count = self._axes.shape[1]
        self._sd_count = int((reliability > _MIN_SD_RELIABILITY).sum())
        correlated_count = self._sd_count if self._sd_count <= _MAX_CORRELATED_AXES else 0
        self._lower_indices = np.tril_indices(correlated_count, -1)
        self.size = self.mean_count + self._sd_count + len(self._lower_indices[0])

    def standardize(self, abilities: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Transform `abilities` to values that are standard normal in the group."""
        mean, _, whitening = self._unpack(parameters)
        projected = abilities @ self._axes
        return np.asarray(abilities + ((projected - mean) @ whitening.T - projected) @ self._axes.T)

    def compute_log_jacobian(self, parameters: np.ndarray) -> float:
        """Return the log determinant of `standardize`."""
        return -float(self._unpack(parameters)[1].sum())

    def compute_scores(self, standardized: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return the gradient of the log density at each standardised ability."""
        projected, generators = standardized @ self._axes, self._compute_generators(parameters)
        quadratic = np.einsum(
            "...i,aij,...j->...a", projected, generators, projected, optimize=True
        )
        of_covariance = np.einsum("aii->a", generators) - quadratic
        return np.concatenate([projected @ self._unpack(parameters)[2], of_covariance], axis=-1)

    def compute_information(self, parameters: np.ndarray) -> np.ndarray:
        """Return the Fisher information of one person whose abilities are known."""
        whitening, generators = self._unpack(parameters)[2], self._compute_generators(parameters)
        information, split = np.zeros((self.size, self.size)), self.mean_count
        information[:split, :split] = whitening.T @ whitening
        symmetric = generators + generators.swapaxes(1, 2)
        information[split:, split:] = np.einsum("aij,bij->ab", generators, symmetric)
        return information

    def compute_moments(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the sd of each of the model's own abilities."""
        mean, _, whitening = self._unpack(parameters)
        loadings = self._to_abilities @ self._axes
        change = np.square(loadings @ np.linalg.inv(whitening)) - np.square(loadings)
        variance = np.square(self._to_abilities).sum(axis=1) + change.sum(axis=1)
        return loadings @ mean, np.sqrt(variance)

    def _unpack(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the means, the log sds and the inverse Cholesky factor of the covariance."""
        mean, free_log_sd, lower = np.split(
            parameters, [self.mean_count, self.mean_count + self._sd_count]
        )
        log_sd = np.pad(free_log_sd, (0, self.mean_count - self._sd_count))
        triangle = np.eye(self.mean_count)
        triangle[self._lower_indices] = lower
        return mean, log_sd, np.exp(-log_sd)[:, None] * triangle

    def _compute_generators(self, parameters: np.ndarray) -> np.ndarray:
        """Return dC C^-1 for each covariance parameter, where C is the whitening matrix."""
        _, log_sd, whitening = self._unpack(parameters)
        generators = np.zeros((self.size - self.mean_count, self.mean_count, self.mean_count))
        scaled, (rows, columns) = np.arange(self._sd_count), self._lower_indices
        generators[scaled, scaled, scaled] = -1
        generators[self._sd_count + np.arange(len(rows)), rows] = (
            np.exp(-log_sd)[rows, None] * np.linalg.inv(whitening)[columns]
        )
        return generators
