"""Our likelihoods, means, names and priors against brms 2.23's, at the same parameter values."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from densities import SCIPY, log_posterior
from families.brms_cases import CASES, simulated_rows

import irtformula as irt
from irtformula.numeric import responses
from irtformula.numeric.evaluate import take_draws
from irtformula.numeric.new_levels import covariance_roots
from irtformula.numeric.probes import with_intercepts

pytestmark = [
    pytest.mark.filterwarnings("ignore::irtformula.DataWarning"),
    pytest.mark.parametrize("name", CASES),
]
BRMS = json.loads(Path(__file__).with_name("brms_values.json").read_text())


@cache
def built(name):
    """The model, with brms's draws as its own vectors."""
    lowered = irt.Model(CASES[name].text, simulated_rows()).lowered
    model, theirs = lowered.model, BRMS[name]["draws"]

    def values(vector):
        names = model.names(vector)
        if vector == "Intercept" and names[0] not in theirs:
            # Grouped thresholds are not centred.
            return values("b_Intercept")
        return np.array([theirs[x] for x in names], dtype=float).T.reshape(3, *model.shape(vector))

    return model, lowered.frame, {vector: values(vector) for vector in model.vectors}


def test_names_are_those_of_brms(name):
    theirs = {x: values for x, values in BRMS[name]["draws"].items() if not x.startswith("lp")}
    # brms also lists a value that the formula fixes, and equidistant thresholds once more.
    extra = ("first_Intercept", "Intercept[") if "equidistant" in name else ()
    extra += ("sigma",) if "sigma = " in CASES[name].formula else ()
    assert set(built(name)[0].parameter_names()) == {x for x in theirs if not x.startswith(extra)}


def test_log_likelihood(name):
    ours = responses.log_likelihood(*built(name))[0]
    np.testing.assert_allclose(ours, BRMS[name]["log_lik"], rtol=1e-7, atol=1e-8)


def test_mean(name):
    theirs = np.array(BRMS[name]["mean"])
    ours = (responses.probabilities if theirs.ndim == 2 else responses.expected)(*built(name))[0]
    np.testing.assert_allclose(ours, theirs, rtol=1e-7, atol=1e-8)


def test_intercepts_are_centred_alike(name):
    model, _, draws = built(name)
    derived = with_intercepts(model, draws)
    for vector in model.vectors:
        np.testing.assert_allclose(derived[vector], draws[vector], atol=1e-7)


def is_flat_in_brms(slot, density):
    return slot.class_ in ("b", "delta") and not density.is_users


def test_priors(name):
    model, _, draws = built(name)
    total = np.zeros(3)
    for vector, parameter in model.parameters.items():
        pairs = zip(parameter.slots, model.priors[vector], draws[vector].T, strict=True)
        for slot, density, values in pairs:
            if density.name in SCIPY and not is_flat_in_brms(slot, density):
                total += SCIPY[density.name](values, *density.arguments)
    for block in (each for each in model.blocks if each.correlated):
        # brms puts the LKJ prior on the Cholesky factor.
        size, shape = len(block.coefficients), model.priors[block.cor][0].arguments[0]
        roots = covariance_roots(block, {**draws, block.sd: np.ones_like(draws[block.sd])})
        powers = size - np.arange(1, size + 1) + 2 * shape - 2
        total += (np.log(np.diagonal(roots, axis1=2, axis2=3)) @ powers).sum(axis=1)
    theirs = BRMS[name]["draws"]["lprior"]
    assert total[1] - total[0] == pytest.approx(theirs[1] - theirs[0], abs=1e-6)


def test_posterior_density_of_group_effects(name):
    model, frame, draws = built(name)
    first, moved = (log_posterior(model, frame, take_draws(draws, [k])) for k in (0, 2))
    theirs = BRMS[name]["draws"]["lp__"]
    assert moved - first == pytest.approx(theirs[2] - theirs[0], rel=1e-7, abs=1e-5)
