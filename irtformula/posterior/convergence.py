"""Whether the draws can be trusted, and what to try if not."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from irtformula.errors import listing
from irtformula.ir import expressions as ir
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.mistakes import has_signed_slope
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.probes import neutral_draws
from irtformula.posterior import mixing
from irtformula.posterior.summary import by_chain, diagnostics

MOST_R_HAT = 1.01
MOST_R_HAT_OF_EFFECTS = 1.05
"""Among thousands of group effects, some pass 1.01 by chance."""
LEAST_ESS_PER_CHAIN = 100
MOST_DIVERGENT = 0.001


@dataclass(frozen=True)
class Verdict:
    problems: tuple[str, ...]
    divergent_share: float
    least_ess: float
    most_r_hat: float


def judge(
    model: ModelIR,
    draws: Draws,
    vectors: list[str],
    stats: Mapping[str, np.ndarray],
    adapt_delta: float,
    max_treedepth: int,
) -> Verdict:
    """`vectors` are those that the sampler moved, and `stats` have shape (chains, draws)."""
    chains, length = stats["diverging"].shape
    names = np.array([name for vector in vectors for name in model.names(vector)], dtype=object)
    ess, _, r_hat = np.hstack(
        [diagnostics(values, tails=False) for values in by_chain(draws, vectors, chains)]
    )
    problems, divergent = [], int(stats["diverging"].sum())
    if divergent > MOST_DIVERGENT * chains * length:
        sds = [
            name
            for name, value in zip(names, ess, strict=True)
            if name.startswith("sd_") and value > 0
        ]
        suspects = (
            sorted(sds, key=dict(zip(names, ess, strict=True)).__getitem__)
            or names[np.argsort(ess)[:3]]
        )
        problems.append(
            f"{divergent:,} of {chains * length:,} transitions diverged, so the draws may be "
            f"biased. Try adapt_delta={max(0.95, round(1 - (1 - adapt_delta) / 5, 4))}, or tighter "
            f"priors for {listing(suspects, 3)}."
        )
    if length < mixing.LEAST_DRAWS:
        problems.append(f"{length} draws per chain are too few for R-hat and ESS. Try more draws.")
    is_effect = np.array([name.startswith("r_") for name in names])
    r_hat = np.where(is_effect & (r_hat <= MOST_R_HAT_OF_EFFECTS), 1, r_hat)
    if (r_hat > MOST_R_HAT).any():
        worst = np.argsort(-np.nan_to_num(r_hat))[: (r_hat > MOST_R_HAT).sum()]
        problems.append(
            f"R-hat is up to {r_hat[worst[0]]:.3f}, above {MOST_R_HAT}, for "
            f"{listing(names[worst], 4)}: the chains disagree. Try more warmup and draws, and read "
            "the model's explanation on identification."
        )
    if (ess < LEAST_ESS_PER_CHAIN * chains).any():
        worst = np.argsort(ess)[: (ess < LEAST_ESS_PER_CHAIN * chains).sum()]
        problems.append(
            f"Bulk ESS is as low as {ess[worst[0]]:.0f}, below {LEAST_ESS_PER_CHAIN * chains}, for "
            f"{listing(names[worst], 4)}. Try more draws."
        )
    if not np.isfinite(ess).any() and length >= mixing.LEAST_DRAWS:
        problems.append("The chains never moved. Try more warmup, or other inits.")
    if problems and (stats["tree_depth"] >= max_treedepth).mean() > 0.1:
        problems.append(f"Many transitions were cut short. Try max_treedepth={max_treedepth + 2}.")
    least, most = np.fmin.reduce(ess, initial=np.inf), np.fmax.reduce(r_hat, initial=1.0)
    return Verdict(tuple(problems), divergent / (chains * length), float(least), float(most))


def mirrored_chains(model: ModelIR, frame: Frame, draws: Draws, chains: int) -> list[str]:
    """Chains can agree on a mirror image, so the abilities are compared with the raw scores."""
    persons = model.ability_factor
    if persons is None or "mu" not in model.inputs.values or not has_signed_slope(model):
        return []
    codes, responses, problems = frame.codes[persons.name], frame.columns["y"], []
    neutral = neutral_draws(model)
    for effect in ir.find(model.inputs["mu"], ir.Effect):
        if effect.factor != persons.name or effect.design:
            continue
        up, down = (
            Evaluator(frame, neutral, shifts={effect: x}).full(model.inputs["mu"])[0]
            for x in (1.0, -1.0)
        )
        expected = np.sign(up - down) if (up != down).any() else 1
        scores = np.bincount(codes, expected * (responses - responses.mean()), len(persons.labels))
        means = (
            draws[effect.block][:, :, effect.start].reshape(chains, -1, len(scores)).mean(axis=1)
        )
        reversed_in = np.flatnonzero(means @ scores < 0) + 1
        if len(reversed_in):
            owner = model.block(effect).coefficients[effect.start].predictor
            problems.append(
                f"In chain {', '.join(map(str, reversed_in))}, '{owner}' falls as the raw score "
                "rises: the abilities are reversed. Keep the slope positive with exp()."
            )
    return problems
