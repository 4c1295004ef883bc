"""Integrals over a few standard normal abilities, on one even grid that all persons share.

Where many rows have the same response function, one table of it serves every person, and their log
likelihoods are a matrix product. That is far cheaper than nodes that follow each person.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from irtformula.ir import expressions as ir
from irtformula.ir.frame import Frame
from irtformula.numeric.adaptive import TOLERANCE
from irtformula.numeric.axes import leaf_keys
from irtformula.numeric.evaluate import chunks
from irtformula.numeric.latents import Latents
from irtformula.numeric.quadrature import exponentiate

MOST_DIMENSIONS = 4
ROWS_PER_CELL = 20
"""From this many rows for each response function on, shared nodes do better than each person's."""
_MOST_NODES = 30_000
_DENSE_SHARE = 0.1


def curve_keys(latents: Latents, frame: Frame) -> list[np.ndarray]:
    """What two rows must share to have one likelihood, given the same abilities."""
    keys = []
    for leaf in ir.find(latents.model.log_density, ir.Leaf):
        for source in ir.find(leaf.index, ir.Leaf) if isinstance(leaf, ir.Lookup) else [leaf]:
            keys += leaf_keys(source, frame)[source in latents.effects :]
    return keys


def choose_nodes(
    log_integrals: Callable[[np.ndarray], np.ndarray], dimensions: int
) -> np.ndarray | None:
    """The coarsest nodes (count, dimensions) that a finer and wider grid confirms, if any."""
    steps, reach = np.ones(dimensions), 6.0
    while len(nodes := _within_ball(steps, reach)) <= _MOST_NODES:
        rivals = [_within_ball(steps * (1 - 0.3 * axis), reach) for axis in np.eye(dimensions)]
        rivals.append(_within_ball(steps, reach + 1.5))
        values = log_integrals(nodes)
        errors = np.array([np.abs(log_integrals(x) - values).max() for x in rivals])
        if not np.isfinite(errors).all():
            return None
        is_rough = errors > TOLERANCE
        if not is_rough.any():
            return nodes
        steps, reach = steps * (1 - 0.2 * is_rough[:-1]), reach + is_rough[-1]
    return None


def integrate(counts: sparse.csr_array, table: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Each person's log likelihood.

    `table` holds log densities by node and outcome, and `counts` each person's outcomes.
    """
    pieces = _weights(counts, table, nodes)
    return np.concatenate([peak + np.log(x.sum(axis=0, dtype=float)) for peak, x in pieces])


def posterior_means(counts: sparse.csr_array, table: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """By person and dimension, with the arguments of `integrate`."""
    places = nodes.astype(np.float32)
    pieces = _weights(counts, table, nodes)
    return np.concatenate([x.T @ places / x.sum(axis=0)[:, None] for _, x in pieces])


def _weights(
    counts: sparse.csr_array, table: np.ndarray, nodes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For a few persons at a time: the highest log weight, and the weights relative to it."""
    prior = log_softmax(-0.5 * np.square(nodes).sum(axis=1)).astype(np.float32)[:, None]
    # A log density must stay finite, as most persons count it zero times.
    table, counts = np.maximum(table, -1e30).astype(np.float32, order="F"), counts.astype("float32")
    is_dense = counts.nnz > _DENSE_SHARE * np.prod(counts.shape)
    for part in chunks(counts.shape[0], len(nodes)):
        joint = table @ counts[part].toarray().T if is_dense else (counts[part] @ table.T).T
        joint += prior
        yield exponentiate(joint), joint


def _within_ball(steps: np.ndarray, reach: float) -> np.ndarray:
    axes = [step * np.arange(-(reach // step), reach // step + 1) for step in steps]
    nodes = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(steps))
    return nodes[np.linalg.norm(nodes, axis=1) <= reach]
