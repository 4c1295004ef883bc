"""Keyword formulas as models: they build, and they mean what birtms's mean."""

import json
import zlib

import numpy as np
import pandas as pd
import pytest
import simulated

import irtformula as irt
from irtformula.lowering.lower import Source, lower
from irtformula.numeric.evaluate import Evaluator
from irtformula.numeric.probes import neutral_draws, with_intercepts

ITEMS = pd.DataFrame(
    {
        "item": ["a b", 'say "hi"', "c\\d", "NA", "x[1,2]", "é", "g", "h"],
        "area": list("uuuuvvvv"),
        "reading text": list("ppqqrrss"),
        "recall": [1, 1, 1, 0, 0, 1, 0, 1],
        "use it": [0, 0, 1, 1, 1, 0, 1, 1],
        "format": list("mcmcmccm"),
        "chance": [0.25, 0.2] * 4,
    }
)
Q_MATRIX = ITEMS[["item", "recall", "use it"]]

KINDS = {
    "1pl": {},
    "2pl": {"item_parameter_number": 2},
    "4pl": {"item_parameter_number": 4, "pseudo_guess_dimension": "item"},
    "partial credit": {"response_type": "partial_credit"},
    "graded": {"response_type": "graded", "item_parameter_number": 2},
    "rating scale": {"response_type": "rating_scale", "item_parameter_number": 2},
}
STRUCTURES = {
    "plain": {},
    "nested": {"person_grouping": ["class", "school"], "item_grouping": "reading text"},
    "testlets": {"testlet": "reading text"},
    "regular": {"regular_dimensions": "area", "person_covariables_area": "age"},
    "bifactor": {"regular_dimensions": "reading text", "add_common_dimension": True},
    "unregular": {"unregular_dimensions": ["recall", "use it"], "person_grouping": "class"},
    "q-matrix": {"q_matrix": Q_MATRIX, "person_covariables_all_dimensions": "sex"},
    "covariates": {
        "person_covariables_common": "sex",
        "person_covariables_main_effect": "scale(age)",
        "item_covariables_intercept": "format",
        "skillintercept": "area",
    },
    "dif": {"uniform_dif": "sex"},
    "slope dif": {"nonuniform_dif": "sex"},
}


def responses(categories):
    rng, persons = np.random.default_rng(1), np.arange(24)
    wide = pd.DataFrame(rng.integers(categories, size=(24, 8)), columns=ITEMS["item"]).assign(
        **{"class": persons // 4, "school": persons // 12, "age": rng.normal(size=24)},
        sex=np.where(persons % 2, "f", "m"),
    )
    return irt.compose(wide, ITEMS["item"], item_data=ITEMS)


def combinations():
    for kind, base in KINDS.items():
        for structure, extra in STRUCTURES.items():
            for effects in ("pooled", "fixed"):
                try:
                    formula = irt.build_formula(**base, **extra, item_effects=effects)
                except irt.ModelError:
                    continue
                categories = 3 if "response_type" in base else 2
                yield pytest.param(formula, categories, id=f"{kind}, {structure}, {effects}")


@pytest.mark.parametrize(("formula", "categories"), list(combinations()))
def test_each_combination_builds_an_identified_model(formula, categories, recwarn):
    assert irt.Model(formula, responses(categories)).parameter_names
    assert [str(caught.message) for caught in recwarn if caught.category is irt.DataWarning] == []


def test_a_q_matrix_leaves_a_free_slope_for_each_loading_and_no_other():
    formula = irt.build_formula(item_parameter_number=2, q_matrix=Q_MATRIX)
    model = lower(Source(formula), responses(2)).model
    for name, trait in (("logalpha1", "recall"), ("logalpha2", "use it")):
        is_free = ~model.is_constant(model.predictors[name].coefficients)
        assert list(is_free) == list(ITEMS[trait] == 1)


def test_the_audit_of_compose_reaches_explain():
    assert "Composed 192 responses" in irt.Model(irt.build_formula(), responses(2)).explain()


def log_likelihood(lowered, free):
    """Per response, at values that depend on a parameter's name alone; 0 unless it is `free`."""
    model, draws = lowered.model, neutral_draws(lowered.model)
    for vector in [*model.parameters, *(block.name for block in model.blocks)]:
        values = [
            (zlib.crc32(name.encode()) / 2**32 - 0.5) * (name in free)
            for name in model.names(vector)
        ]
        draws[vector] = np.reshape(values, draws[vector].shape)
    return Evaluator(lowered.frame, with_intercepts(model, draws), model.steps)(model.log_density)


def names(lowered):
    model = lowered.model
    vectors = [*model.parameters, *(block.name for block in model.blocks)]
    return {name for vector in vectors for name in model.names(vector)}


def test_birtms_keywords_give_birtms_likelihood(shared):
    data = irt.read(shared / "reference/formulas_data.csv")
    entries = json.loads((shared / "reference/formulas.json").read_text())
    compared = 0
    for entry in filter(lambda entry: "model_specifications" in entry, entries):
        keywords = {**entry["model_specifications"], **(entry.get("variable_specifications") or {})}
        ours = lower(Source(irt.build_formula(**keywords)), data)
        if "uniform_dif" in keywords:
            continue  # Recoded as a difference between groups, so the names do not correspond.
        fixes_both = {"fixed_pseudo_guess", "fixed_careless_error"} <= set(keywords)
        if keywords["item_parameter_number"] == 4 and not fixes_both:
            ours = lower(Source(irt.build_formula(**keywords, ordered_asymptotes=False)), data)
        theirs = lower(Source("\n".join(entry["formula"]), entry["family"], entry["link"]), data)
        # Only a factor's reference level, which duplicates the intercept in birtms, may be absent.
        assert all(name.startswith(("b_", "cor_")) for name in names(theirs) - names(ours))
        common = names(ours) & names(theirs)
        np.testing.assert_allclose(
            log_likelihood(ours, common), log_likelihood(theirs, common), err_msg=entry["id"]
        )
        compared += 1
    assert compared >= 94


# The simulated persons do not guess, so the 3PL peaks in a limit.
@pytest.mark.filterwarnings("ignore:There is no standard error", "ignore:The log likelihood may")
@pytest.mark.parametrize(
    ("keywords", "data", "parameters"),
    [
        ({"item_parameter_number": 3, "pseudo_guess_dimension": "item"}, simulated.binary, 3 * 6),
        ({"response_type": "partial_credit"}, simulated.graded, 3 * 6 + 1),
    ],
)
def test_fixed_items_suit_maximum_likelihood(keywords, data, parameters):
    formula = irt.build_formula(**keywords, item_effects="all_fixed", response="y")
    assert irt.Model(formula, data(items=6)).maximize().record.facts["parameters"] == parameters
