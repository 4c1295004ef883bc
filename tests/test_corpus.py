"""Formulas from papers, tutorials and birtms, on the simulated data that come with them."""

import json

import numpy as np
import pandas as pd
import pytest
from engines import assert_engines_agree, select_for_today
from lowering.building import build

import irtformula as irt
from irtformula.runner.cmdstan_backend import CmdStanBackend
from irtformula.runner.stanli_backend import StanliBackend
from irtformula.runner.toolchain import check_syntax

PART_COUNT = 20
WORDS_FOR_MISTAKE = {"bar": "missing its bar", "sign": "sign", "second time": "second time"}


@pytest.fixture(scope="module")
def outcomes(shared):
    """Each entry with its model, or with the error that refused it."""
    data = pd.read_csv(shared / "reference" / "formulas_data.csv")

    def attempt(entry):
        priors = [
            irt.prior(**{{"prior": "text", "class": "class_"}.get(k, k): v for k, v in x.items()})
            for x in entry["priors"]
        ]
        try:
            return build(entry["formula"], data, entry["family"], entry["link"], priors)
        except irt.Error as error:
            return error

    entries = json.loads((shared / "reference" / "formulas.json").read_text(encoding="utf-8"))
    return [(entry, attempt(entry)) for entry in entries]


def is_sound(entry):
    return "mistake" not in entry and entry["family"] != "wiener"


def test_sound_entries_build_with_the_names_of_brms(outcomes):
    sound = [(entry, model) for entry, model in outcomes if is_sound(entry)]
    assert len(sound) > 160
    assert {entry["id"]: str(x) for entry, x in sound if isinstance(x, irt.Error)} == {}
    for entry, model in sound:
        assert set(entry["brms_names"]) <= set(model.parameter_names), entry["id"]


def test_mistakes_and_wiener_are_refused_by_name(outcomes):
    refused = [(entry, error) for entry, error in outcomes if not is_sound(entry)]
    assert len(refused) == 6
    for entry, error in refused:
        kinds = (
            words for key, words in WORDS_FOR_MISTAKE.items() if key in entry.get("mistake", "")
        )
        assert isinstance(error, irt.Error), entry["id"]
        assert next(kinds, "'wiener' is not supported") in str(error), entry["id"]


@pytest.fixture(scope="module")
def distinct_models(outcomes):
    """One model for each distinct optimised program."""
    return list({model.stan_code: model for entry, model in outcomes if is_sound(entry)}.values())


@pytest.mark.filterwarnings("ignore::irtformula.ConvergenceWarning")
@pytest.mark.parametrize(
    "part", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in range(1, PART_COUNT))]
)
def test_every_model_is_tuned_and_sampled_on_stanli(outcomes, part):
    """Each fit also checks stanli's log likelihood against NumPy's."""
    for entry, model in [x for x in outcomes if is_sound(x[0])][part::PART_COUNT]:
        fit = model.fit(chains=1, draws=4, warmup=4, max_treedepth=2, seed=1, progress=False)
        assert fit.engine == "stanli"
        assert np.isfinite(fit.draws()).all(axis=None), entry["id"]


def test_both_lowerings_have_one_log_density_and_gradient(distinct_models):
    for model in distinct_models:
        assert_engines_agree(model.plan, StanliBackend)


@pytest.mark.cmdstan
def test_a_rotating_model_agrees_across_engines(distinct_models):
    assert_engines_agree(select_for_today(distinct_models).plan, CmdStanBackend)


@pytest.mark.slow
def test_distinct_programs_pass_stanc(distinct_models):
    for model in distinct_models:
        assert "deprecated" not in check_syntax(model.stan_code), model.formula
