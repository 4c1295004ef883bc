"""No pass may change the posterior."""

import json

import numpy as np
import pandas as pd
import pytest
import shapes
from densities import density_offsets

import irtformula as irt
from irtformula.passes.pipeline import JOINT_PASSES, PASSES, make_plan
from irtformula.passes.use_matrices import use_matrices

TOLERANCE = 1e-5
PLANS = {
    "plain": ((), 1.0),
    "sparse": ([each for each in JOINT_PASSES if each is not use_matrices], 0.9),
    "complete": (JOINT_PASSES, 1.0),
    "gaps": (JOINT_PASSES, 0.9),
    "marginal": (PASSES, 1.0),
    "marginal with gaps": (PASSES, 0.9),
}


def spread_of_offsets(model, passes):
    return np.ptp(density_offsets(make_plan(model.lowered.model, model.lowered.frame, passes)))


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_program_has_the_models_density(name, plan):
    passes, share = PLANS[plan]
    assert spread_of_offsets(shapes.model(name, share), passes) < TOLERANCE


@pytest.mark.parametrize("optimise", PASSES, ids=lambda each: each.__name__)
@pytest.mark.parametrize("name", ["cloglog", "three_pl", "partial_credit", "anchored"])
def test_each_pass_alone_keeps_the_density(name, optimise):
    assert spread_of_offsets(shapes.model(name), [optimise]) < TOLERANCE


@pytest.mark.parametrize("centred", ["logitg", "d"])
def test_asymptotes_keep_the_density_beside_a_centred_intercept(centred):
    formulas = {"logitg": "logitg ~ domain + (1 | item)", "d": "d ~ item"}
    formulas[centred] = f"lf({formulas[centred]}, center = TRUE)"
    curve = "y ~ inv_logit(logitg) + (1 - inv_logit(logitg)) * inv_logit(d + theta)"
    lines = [curve, "theta ~ 0 + (1 | person)", *formulas.values()]
    model = irt.Model(lines, shapes.table(), "bernoulli", "identity")
    assert spread_of_offsets(model, PASSES) < TOLERANCE


def test_the_check_notices_a_missing_jacobian(monkeypatch):
    from irtformula.stan import program

    original = program.format_program
    monkeypatch.setattr(
        program, "format_program", lambda x: original(x.replace("sum(log(z_sd))", "0"))
    )
    assert spread_of_offsets(shapes.model("rasch"), PASSES) > 0.01


@pytest.mark.filterwarnings("ignore::irtformula.DataWarning")
@pytest.mark.parametrize("part", range(4))
@pytest.mark.extended
def test_optimised_and_plain_agree_across_the_corpus(shared, part):
    entries = json.loads((shared / "reference" / "formulas.json").read_text(encoding="utf-8"))
    data = pd.read_csv(shared / "reference" / "formulas_data.csv")
    valid = [x for x in entries if "mistake" not in x and x["family"] != "wiener"]
    for entry in valid[part::4]:
        priors = [irt.prior(x.pop("prior"), x.pop("class"), **x) for x in entry.get("priors", [])]
        lowered = irt.Model(entry["formula"], data, entry["family"], entry["link"], priors).lowered
        for passes in ((), PASSES):
            offsets = density_offsets(make_plan(lowered.model, lowered.frame, passes), points=2)
            assert np.ptp(offsets) < TOLERANCE, (entry["id"], len(passes))
