"""Group effects for persons and items that a fit has not seen."""

import numpy as np

from irtformula.ir.frame import Frame
from irtformula.ir.model import Block, Draws, ModelIR
from irtformula.numeric.trait import by_level


def covariance_roots(block: Block, draws: Draws) -> np.ndarray:
    """Lower Cholesky factors of a block's covariance, with shape (draws, by groups, K, K)."""
    sds = draws[block.sd].reshape(len(draws[block.sd]), -1, len(block.coefficients))
    correlation = np.tile(np.eye(sds.shape[2]), (*sds.shape[:2], 1, 1))
    if block.correlated:
        rows, columns = block.pairs
        correlation[:, :, rows, columns] = correlation[:, :, columns, rows] = draws[
            block.cor
        ].reshape(*sds.shape[:2], -1)
    # Stan writes nine digits, so a correlation near 1 may round to a singular matrix.
    return sds[..., None] * np.linalg.cholesky(
        correlation + 1e-8 * np.eye(sds.shape[2]) * block.correlated
    )


def draw_effects(
    block: Block, draws: Draws, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Effects from the fitted distribution, for levels in these `by` groups."""
    roots = covariance_roots(block, draws)
    effects = rng.normal(size=(len(roots), len(groups), len(block.coefficients)))
    for group in np.unique(groups):
        effects[:, groups == group] @= roots[:, group].swapaxes(1, 2)
    return effects


def with_new_levels(grown: ModelIR, frame: Frame, draws: Draws, rng: np.random.Generator) -> Draws:
    """The draws, extended to every level that the grown model has."""
    extended = dict(draws)
    for block in grown.blocks:
        groups = by_level(grown, frame, block)[draws[block.name].shape[1] :]
        if len(groups):
            extended[block.name] = np.concatenate(
                [draws[block.name], draw_effects(block, draws, groups, rng)], axis=1
            )
    return extended
