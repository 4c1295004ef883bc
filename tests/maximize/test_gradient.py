"""The likelihood that the search climbs, against a fit's and against finite differences."""

import numpy as np
import pytest
import simulated

import irtformula as irt
from irtformula.fitting.maximize.gradient import SLOPES
from irtformula.fitting.maximize.search import Surface
from irtformula.ir.functions import FUNCTIONS
from irtformula.numeric import responses
from irtformula.numeric.probes import neutral_draws

PERSON = "(1 | person)"
STEPS = "y | thres(gr = item) ~ 1 + age + (1 | person); disc ~ 0 + item"
GUESSING = """
p ~ inv_logit(g) + (1 - inv_logit(g)) * Phi(beta + exp(logalpha) * theta)
theta ~ 0 + scale(age) + (1 | gr(person, by = sex)); beta + logalpha + g ~ 0 + item
family(bernoulli, link = identity)
"""
SHAPES = {
    "rasch": (f"p ~ 0 + item + {PERSON}", "bernoulli", None),
    "guessing": (GUESSING, None, None),
    "row covariate": (f"p ~ item + x + age:domain + {PERSON}", "bernoulli", "cloglog"),
    "known slopes": ("p ~ item + (0 + a | person)", "bernoulli", "probit"),
    "weights": (f"p | weights(a) ~ item + {PERSON}", "bernoulli", None),
    "monotonic": (f"p ~ item + mo(age) + {PERSON}", "bernoulli", None),
    "no effects": ("p ~ item + age", "bernoulli", None),
    "graded": (STEPS, "cumulative", None),
    "graded probit": (STEPS, "cumulative", "probit"),
    "partial credit": (STEPS, "acat", None),
    "sequential": (STEPS, "sratio", "cloglog"),
    "continuation": (STEPS, "cratio", None),
    "specific": (f"y ~ cs(sex) + item + {PERSON}", "acat", "probit"),
    "equidistant": (
        f"y ~ item + {PERSON}; family(cumulative, threshold = equidistant)",
        None,
        None,
    ),
    "nominal": ("y ~ item + age", "categorical", None),
    "counts": (f"y | trials(4) ~ item + {PERSON}", "binomial", None),
    "gaussian": (f"x ~ item + {PERSON}; sigma ~ domain", "gaussian", None),
    "lognormal": (f"time ~ item + {PERSON}", "lognormal", None),
    "exgaussian": (f"time ~ item + {PERSON}", "exgaussian", None),
}


@pytest.fixture(scope="module")
def data():
    table, rng = simulated.graded(persons=60, items=4), np.random.default_rng(1)
    noise = rng.normal(size=len(table))
    table = table.assign(p=(table["y"] > 2) * 1, x=noise, time=np.exp(noise / 3))
    # One item lacks the top category, and a tenth of the responses are missing.
    table.loc[table["item"] == "i01", "y"] = table["y"].clip(upper=3)
    return table.sample(frac=0.9, random_state=1)


@pytest.fixture(scope="module", params=SHAPES)
def shape(request, data):
    formula, family, link = SHAPES[request.param]
    lowered = irt.Model(formula, data, family, link).lowered
    surface = Surface(lowered.model, lowered.frame, neutral_draws(lowered.model))
    point = surface.scattered(0.1)
    surface.refine(point)
    return lowered, surface, point


def test_the_gradient_is_that_of_the_likelihood(shape):
    _, surface, point = shape
    nudges = 1e-5 * np.eye(len(point))
    expected = [(surface.slope(point + x)[0] - surface.slope(point - x)[0]) / 2e-5 for x in nudges]
    np.testing.assert_allclose(surface.slope(point)[1], expected, atol=1e-7)


def test_the_likelihood_is_that_of_a_fit(shape):
    lowered, surface, point = shape
    model, draw = lowered.model, surface.coordinates.draws(point)
    if model.blocks:
        fit = irt.Fit(lowered, {**neutral_draws(model), **draw})
        expected = float(fit.log_lik(by="person").sum())
    else:
        expected = responses.log_likelihood(model, lowered.frame, draw).sum()
    assert surface(point).by_person.sum() == pytest.approx(expected, abs=0.005)


def test_every_function_of_formulas_has_a_slope():
    assert {name for name, function in FUNCTIONS.items() if function.public} <= set(SLOPES)


@pytest.mark.parametrize("name", SLOPES)
def test_slopes_match_differences(name):
    function = FUNCTIONS[name].numpy
    arguments = np.array([[0.2, 0.7], [0.4, 0.3]])[: FUNCTIONS[name].arity]
    arguments *= -1 if name == "log1m_exp" else 1
    slopes = SLOPES[name](function(*arguments), *arguments)
    for slope, nudge in zip(slopes, 1e-6 * np.eye(len(arguments))[:, :, None], strict=True):
        expected = (function(*arguments + nudge) - function(*arguments - nudge)) / 2e-6
        np.testing.assert_allclose(slope, expected, rtol=1e-6)
