"""The cases as PyMC models: centred, on the persons x items matrix, with the cases' priors.

Each builder fills the current model and returns its parameters under brms's names. A name that
holds `{item}` or `{person}` stands for a vector over those labels.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from benchmarks.cases import SUBSAMPLE

Parameters = dict[str, Any]


def _correlated_items(
    items: int,
    names: Sequence[str],
    locations: Sequence[float],
    scales: Sequence[float],
    sd_scales: Sequence[float],
) -> tuple[Any, Parameters]:
    size = len(names)
    means = pm.Normal("means", locations, scales)
    cholesky, correlations, sds = pm.LKJCholeskyCov(
        "covariance", n=size, eta=1, sd_dist=pm.HalfNormal.dist(sd_scales), store_in_trace=False
    )
    effects = pm.MvNormal("effects", means, chol=cholesky, shape=(items, size))
    parameters = {}
    for k, name in enumerate(names):
        parameters[f"b_{name}_Intercept"] = means[k]
        parameters[f"sd_item__{name}_Intercept"] = sds[k]
        parameters[f"r_item__{name}[{{item}},Intercept]"] = effects[:, k] - means[k]
    for j, k in combinations(range(size), 2):
        parameters[f"cor_item__{names[j]}_Intercept__{names[k]}_Intercept"] = correlations[j, k]
    return effects, parameters


def two_parameter(y: NDArray) -> Parameters:
    persons, items = y.shape
    effects, parameters = _correlated_items(items, ["eta", "logalpha"], [0, 0], [5, 1], [3, 1])
    theta = pm.Normal("theta", shape=persons)
    logits = pt.exp(effects[:, 1]) * (theta[:, None] + effects[:, 0])
    pm.Potential("y", -pt.softplus((1.0 - 2 * y) * logits).sum())
    return parameters | {"r_person__eta[{person},Intercept]": theta}


def three_parameter(y: NDArray) -> Parameters:
    persons, items = y.shape
    names = ["beta", "logalpha", "logitgamma"]
    effects, parameters = _correlated_items(items, names, [0, 0, -2], [2, 1, 0.5], [3, 1, 1])
    theta = pm.Normal("theta", shape=persons)
    logits = effects[:, 0] + pt.exp(effects[:, 1]) * theta[:, None]
    failure = pt.sigmoid(-effects[:, 2]) * pt.sigmoid(-logits)
    pm.Potential("y", pt.log(y + (1.0 - 2 * y) * failure).sum())
    return parameters | {"r_person__theta[{person},Intercept]": theta}


def graded(y: NDArray) -> Parameters:
    persons, items = y.shape
    codes = y - y.min()
    steps = codes.max()
    thresholds = pm.Normal(
        "thresholds",
        sigma=3,
        shape=(items, steps),
        transform=pm.distributions.transforms.ordered,
        initval=np.tile(np.linspace(-1, 1, steps), (items, 1)),
    )
    mean, sd = pm.Normal("mean"), pm.HalfNormal("sd")
    log_disc = pm.Normal("log_disc", mean, sd, shape=items)
    theta = pm.Normal("theta", shape=persons)
    # The outer bounds are finite, because infinite ones would spoil the gradient.
    far = np.full((items, 1), 1e3)
    bounds = pt.concatenate([-far, thresholds, far], axis=1).ravel()
    lower = np.arange(items) * (steps + 2) + codes

    def below(index: NDArray) -> Any:
        cuts = bounds[index.ravel()].reshape(y.shape)
        return pt.sigmoid(pt.exp(log_disc) * (cuts - theta[:, None]))

    pm.Potential("y", pt.log(below(lower + 1) - below(lower)).sum())
    return {
        **{f"b_Intercept[{{item}},{k + 1}]": thresholds[:, k] for k in range(steps)},
        "b_disc_Intercept": mean,
        "sd_item__disc_Intercept": sd,
        "r_item__disc[{item},Intercept]": log_disc - mean,
        "r_person[{person},Intercept]": theta,
    }


BUILDERS: dict[str, Callable[[NDArray], Parameters]] = {
    "wordbank_2pl": two_parameter,
    "spm_2pl": two_parameter,
    "spm_3pl": three_parameter,
    "rse_graded": graded,
    SUBSAMPLE: two_parameter,
}
