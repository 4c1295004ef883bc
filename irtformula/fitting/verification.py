"""Checks an engine's log likelihood against the NumPy evaluation of the same model."""

from dataclasses import replace

import numpy as np

from irtformula.errors import Remedy, SamplingError
from irtformula.fitting.engines import load_in_process
from irtformula.ir.model import Draws
from irtformula.numeric import responses
from irtformula.numeric.evaluate import count_draws, take_draws
from irtformula.numeric.patterns import Shares
from irtformula.passes.integrals import Marginal, OneTrait
from irtformula.passes.plan import Plan
from irtformula.runner.samples import Samples

_ABSOLUTE_TOLERANCE = 1e-3
_RELATIVE_TOLERANCE = 1e-7
"""CmdStan writes ten significant digits."""


def compute_log_likelihood(plan: Plan, output: Draws) -> np.ndarray:
    """Return the total log likelihood of each draw of Stan's `output`, computed in NumPy."""
    draws = plan.sampled(output)
    if plan.prior_only:
        return np.zeros(count_draws(output))
    if plan.marginal:
        return _compute_marginal_log_likelihood(plan.marginal, draws)
    return np.array(
        [
            responses.log_likelihood(plan.model, plan.frame, take_draws(draws, np.array([k]))).sum()
            for k in range(count_draws(output))
        ]
    )


def _compute_marginal_log_likelihood(marginal: Marginal, draws: Draws) -> np.ndarray:
    shares: Shares
    if isinstance(marginal, OneTrait):
        shares = marginal.integrand.patterns
        total = marginal.integrand.log_integrals(draws, marginal.grid) @ shares.multiplicity
    else:
        integrand, shares = marginal.integrand, marginal.integrand.shares
        total = integrand.log_integrals(draws, marginal.mesh) @ integrand.multiplicity
    for term in shares.offsets:
        total += shares.value(term.value, term.axis, draws) @ (shares.person_weights @ term.counts)
    return total


def compute_log_prior(plan: Plan, output: Draws) -> np.ndarray:
    """Return the log density of each draw without the likelihood, on the sampler's scale."""
    backend = load_in_process(replace(plan, prior_only=True))
    draws = ({name: x[k] for name, x in output.items()} for k in range(count_draws(output)))
    return backend.compute_log_density(np.array([backend.unconstrain(x) for x in draws]))[0]


def verify_log_likelihood(plan: Plan, probe: Samples, engine: str) -> None:
    """Raise `SamplingError` unless the log density that the sampler saw at `probe` is right.

    Stan drops constants, so the differences between draws are compared.
    """
    if plan.prior_only:
        return
    output, log_density = probe.merge_chains(), probe.stats["lp"].ravel()
    actual = log_density - compute_log_prior(plan, output)
    error = np.ptp(actual - compute_log_likelihood(plan, output))
    if not error <= _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * np.abs(log_density).max():
        raise SamplingError(
            f"The log likelihood in {engine} differs by {error:.3g} from its independent "
            "evaluation in NumPy, so the draws are discarded. Please report this model.",
            Remedy(
                "engine", "cmdstan" if engine == "stanli" else "stanli", "to use the other engine"
            ),
        )
