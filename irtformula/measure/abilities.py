"""Draws of theta for the persons in a fit."""

from collections.abc import Iterator

import numpy as np

from irtformula.errors import ResultError
from irtformula.ir.model import Draws
from irtformula.measure.layout import first_appearances
from irtformula.measure.metric import is_bank, metric_of
from irtformula.numeric.evaluate import chunks, count_draws
from irtformula.result import Fit


def theta_draws(fit: Fit, draws: Draws | None = None) -> np.ndarray:
    """With shape (draws, persons, traits), and the persons as they first appear in the data."""
    return np.concatenate(list(theta_pieces(fit, draws or fit.values)), axis=1)


def theta_pieces(fit: Fit, draws: Draws) -> Iterator[np.ndarray]:
    """`theta_draws`, a few persons at a time."""
    metric = metric_of(fit)
    if is_bank(fit):
        raise ResultError("An item bank holds no persons. Use score(bank, responses).")
    codes, people = fit.lowered.frame.codes, metric.people(metric.persons)
    first, shared = first_appearances(codes[metric.person]), metric.latents.shared(draws)
    for part in chunks(len(first), count_draws(draws)):
        effects = [
            draws[x.block.name][:, codes[x.block.factor][first[part]], x.index]
            for x in metric.traits
        ]
        means = people.take(np.arange(part.start, part.stop)).means(shared)
        yield np.stack(effects, axis=2) / metric.units(draws) + means
