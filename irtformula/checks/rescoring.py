"""The same persons' posterior means under many sets of responses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import softmax

from irtformula.numeric.laplace import Conditional, Mode
from irtformula.numeric.quadrature import exponentiate
from irtformula.numeric.rules import Rule


@dataclass(frozen=True)
class Rescoring(Conditional):
    """The sets take the place of the draws, and all have the same loadings.

    A row of a testlet model loads on two of its many dimensions. So each sum over rows and
    dimensions is a product with one sparse matrix, which serves every set.
    """

    def means(self, mode: Mode, rule: Rule) -> np.ndarray:
        """By set, person and dimension, over the nodes that `weigh` uses."""
        points, general = rule.nodes, rule.general.shape[1]
        nodes = mode.centre + np.tensordot(points, mode.root, (2, 3))
        ratio = 0.5 * (np.square(points)[:, :, None, None] - np.square(nodes))
        inner = ratio[..., general:] + rule.specific_log_weights[:, None, None, None]
        parts = self.person * inner.shape[-1] + self.specific
        starts = np.flatnonzero(np.diff(parts, prepend=-1))
        inner[..., self.person[starts], self.specific[starts]] += np.add.reduceat(
            self._by_row(self._effects(nodes)), starts, axis=-1
        )
        peaks, totals = exponentiate(inner.swapaxes(0, 1)), inner.sum(axis=1)
        outer = (peaks + np.log(totals)).sum(axis=-1) + ratio[:, 0, ..., :general].sum(axis=-1)
        shares = softmax(outer + rule.general_log_weights[:, None, None], axis=0)
        specific = (inner * nodes[..., general:]).sum(axis=1) / totals
        given_general = np.concatenate([nodes[:, 0, ..., :general], specific], axis=-1)
        return np.einsum("gdp,gdpj->dpj", shares, given_general)

    def _effects(self, z: np.ndarray) -> np.ndarray:
        by_row = self._linear @ z.reshape(-1, self._linear.shape[1]).T
        by_set = by_row.reshape(len(self.loadings), self.frame.size, -1).swapaxes(1, 2)
        return np.ascontiguousarray(by_set).reshape(len(by_set), *z.shape[:-2], -1)

    def _derivatives(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        middle, first, second = self._by_effects(z)
        gradient, hessian = _summed(self._linear, first), _summed(self._quadratic, second)
        return (
            self._total(middle) - 0.5 * np.square(z).sum(axis=2),
            gradient.reshape(z.shape) - z,
            np.eye(z.shape[2]) - hessian.reshape(*z.shape, -1),
        )

    @cached_property
    def _linear(self) -> sparse.csr_array:
        """The loadings, with a row per effect and row, and a column per person and dimension."""
        loadings = self.loadings[:, 0]
        (count, rows, size), (effect, row, dimension) = loadings.shape, loadings.nonzero()
        places = (effect * rows + row, self.person[row] * size + dimension)
        shape = (count * rows, (self.person[-1] + 1) * size)
        return sparse.csr_array((loadings[effect, row, dimension], places), shape)

    @cached_property
    def _quadratic(self) -> sparse.csr_array:
        """As `_linear`, for the products of a row's loadings: by two effects and two dimensions."""
        (count, _, rows, size), single = self.loadings.shape, self._linear.tocoo()
        effect, row = np.divmod(single.row, rows)
        of_row = sparse.eye_array(rows, format="csr")[row]
        j, k = (of_row @ of_row.T).nonzero()
        places = (
            (effect[j] * count + effect[k]) * rows + row[j],
            single.col[j] * size + single.col[k] % size,
        )
        shape = (count * single.shape[0], single.shape[1] * size)
        return sparse.csr_array((single.data[j] * single.data[k], places), shape)


def _summed(loadings: sparse.csr_array, derivatives: np.ndarray) -> np.ndarray:
    """From derivatives by effects, set and row to those by set and a column of the loadings."""
    return (loadings.T @ derivatives.swapaxes(-1, -2).reshape(loadings.shape[0], -1)).T
