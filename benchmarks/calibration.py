"""Simulation-based calibration: true values drawn from the prior must have uniform ranks."""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import irtformula as irt
from irtformula.passes.pipeline import JOINT_PASSES, make_plan

PERSONS, ITEMS, BINS = 50, 6, 10
_DRAWS, _THIN = 396, 4
_PERSON, _ITEM = np.divmod(np.arange(PERSONS * ITEMS), ITEMS)

TWO_PL = """
y ~ beta + exp(logalpha) * theta
theta ~ 0 + (1 | person)
beta + logalpha ~ 1 + (1 |i| item)
prior(normal(0, 1), nlpar = beta); prior(normal(0, 1), class = sd, nlpar = beta)
prior(normal(0, 0.3), nlpar = logalpha); prior(normal(0, 0.3), class = sd, nlpar = logalpha)
"""
GRADED = """
y | thres(gr = item) ~ 1 + (1 | person)
disc ~ 1 + (1 | item)
family(cumulative)
prior(normal(0, 1.5), class = Intercept)
prior(normal(0, 0.3), class = Intercept, dpar = disc)
prior(normal(0, 0.3), class = sd, dpar = disc)
"""

Simulation = Callable[[np.random.Generator], tuple[irt.Model, dict[str, float]]]


def _table(responses: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"person": _PERSON, "item": _ITEM, "y": responses.astype(int)})


def marginal_two_pl(rng: np.random.Generator) -> tuple[irt.Model, dict[str, float]]:
    means, sds = rng.normal(0, (1, 0.3)), np.abs(rng.normal(0, (1, 0.3)))
    correlation, theta = rng.uniform(-1, 1), rng.normal(size=PERSONS)
    effects = sds * rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], ITEMS)
    beta, logalpha = (means + effects).T
    chance = expit(beta[_ITEM] + np.exp(logalpha)[_ITEM] * theta[_PERSON])
    return irt.Model(TWO_PL, _table(rng.random(len(chance)) < chance)), {
        "b_beta_Intercept": means[0],
        "b_logalpha_Intercept": means[1],
        "sd_item__beta_Intercept": sds[0],
        "sd_item__logalpha_Intercept": sds[1],
        "cor_item__beta_Intercept__logalpha_Intercept": correlation,
        "r_item__beta[0,Intercept]": effects[0, 0],
        "r_item__logalpha[0,Intercept]": effects[0, 1],
        **{f"r_person__theta[{k},Intercept]": theta[k] for k in range(3)},
    }


def joint_two_pl(rng: np.random.Generator) -> tuple[irt.Model, dict[str, float]]:
    model, truth = marginal_two_pl(rng)
    model.plan = make_plan(model.lowered.model, model.lowered.frame, JOINT_PASSES)
    return model, truth


def graded(rng: np.random.Generator) -> tuple[irt.Model, dict[str, float]]:
    thresholds, theta = np.sort(rng.normal(0, 1.5, (ITEMS, 3))), rng.normal(size=PERSONS)
    mean, sd = rng.normal(0, 0.3), abs(rng.normal(0, 0.3))
    effects = rng.normal(0, sd, ITEMS)
    latent = theta[_PERSON] + rng.logistic(size=len(_ITEM)) / np.exp(mean + effects)[_ITEM]
    responses = (latent[:, None] > thresholds[_ITEM]).sum(axis=1)
    return irt.Model(GRADED, _table(responses), categories=range(4)), {
        "b_disc_Intercept": mean,
        "sd_item__disc_Intercept": sd,
        "r_item__disc[0,Intercept]": effects[0],
        **{f"b_Intercept[0,{k + 1}]": thresholds[0, k] for k in range(3)},
        **{f"r_person[{k},Intercept]": theta[k] for k in range(3)},
    }


def rank_p_values(simulate: Simulation, replications: int, first_seed: int) -> pd.Series:
    """The chi-square test of uniform ranks, for each parameter."""
    ranks = []
    for seed in range(first_seed, first_seed + replications):
        model, truth = simulate(np.random.default_rng([seed, 1]))
        draws = model.fit(chains=1, draws=_DRAWS, seed=seed, progress=False).draws()[::_THIN]
        ranks.append((draws[list(truth)] < pd.Series(truth)).sum())
    bins = pd.DataFrame(ranks) * BINS // (_DRAWS // _THIN + 1)
    return bins.apply(lambda column: stats.chisquare(np.bincount(column, minlength=BINS)).pvalue)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--replications", type=int, default=100)
    count = parser.parse_args().replications
    warnings.simplefilter("ignore")  # short chains on small data; the ranks are the check
    print("| Model | Parameters | Smallest p | Smallest p of an ability |\n|---|--:|--:|--:|")
    for position, simulate in enumerate((joint_two_pl, marginal_two_pl, graded)):
        p = rank_p_values(simulate, count, position * count)
        abilities = p[p.index.str.startswith("r_person")]
        print(
            f"| {simulate.__name__} | {len(p)} | {p.min():.3f} | {abilities.min():.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
