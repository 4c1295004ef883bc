"""Past a limit comes a refusal, and just within it a model; never a RecursionError."""

import numpy as np
import pandas as pd
import pytest
from lowering.building import build, mock_fit, rows

import irtformula as irt


def chain(length, step="{} + 1"):
    links = [f"nlf(a{k} ~ {step.format(f'a{k + 1}')})" for k in range(length)]
    return "; ".join(["y ~ a0", *links, f"a{length} ~ 1 + (1 | person)"])


def powers(count, joiner):
    return joiner.join(f"I(x + {k})" for k in range(count))


TOO_MUCH = {
    "length": ("y ~ " + "x + " * 60_000 + "x", "200,000"),
    "brackets": ("y ~ " + "(" * 5000 + "x" + ")" * 5000, "nested"),
    "signs": ("y ~ " + "-" * 5000 + "x", "nested"),
    "powers": ("y ~ a" + "^a" * 5000 + "; a ~ 1", "nested"),
    "calls": ("c(" * 5000 + "y ~ x" + ")" * 5000, "nested"),
    "quotients": ("y ~ " + "a - a/tanh(" * 25 + "a" + ")" * 25 + "; a ~ 1", "levels deep"),
    "long chain": (chain(400), "levels deep"),
    "doubling chain": (chain(30, "{0} * {0}"), "parts long"),
    "formulas": (chain(600), "500 formulas"),
    "targets": ("y ~ a0; " + " + ".join(f"a{k}" for k in range(600)) + " ~ 1", "500 formulas"),
    "terms": ("y ~ " + powers(2001, " + "), "2,000 terms"),
    "crossing": ("y ~ " + powers(40, " * "), "2,000 terms"),
    "exponent": (f"y ~ ({powers(40, ' + ')})^1e9", "2,000 terms"),
    "degree": ("y ~ " + powers(30, ":"), "more than 20 columns"),
    "columns": ("y ~ 0 + factor(x):factor(time):person", "200,000 columns"),
    "group coefficients": ("y ~ (0 + factor(x):item | person)", "500 coefficients"),
    "group terms": (
        "y ~ " + " + ".join(f"(0 + I(x + {k}) | item)" for k in range(201)),
        "200 group",
    ),
    "monotonic terms": ("y ~ mo(rating):factor(x)", "100 monotonic"),
    "basis": ("y ~ poly(x, 1e6)", "100 columns"),
    "thresholds": ("rating | thres(1e30) ~ 1; acat()", "199 thresholds"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused(name):
    formula, message = TOO_MUCH[name]
    with pytest.raises(irt.Error, match=message):
        build(formula)


WITHIN = {
    "brackets": "y ~ " + "(" * 75 + "x" + ")" * 75,
    "functions": "y ~ " + "tanh(" * 74 + "a" + ")" * 74 + " + x; a ~ 1 + (1 | person)",
    "chain": chain(37),
    "sum": "y ~ " + " + ".join(f"a * {k}" for k in range(1000)) + "; a ~ 1 + (1 | person)",
    "categories": "many ~ 1 + (1 | person); categorical()",
}


@pytest.mark.parametrize("name", WITHIN)
def test_what_is_within_the_limits_works(name):
    model = build(WITHIN[name], rows(40).assign(many=np.arange(240) % 50))
    assert "model {" in model.stan_code
    assert np.isfinite(mock_fit(model).log_lik()).all()


def test_a_column_per_item_stays_sparse():
    item = np.tile(np.arange(5000), 2)
    data = pd.DataFrame({"item": item, "person": np.arange(10_000) % 7, "y": np.arange(10_000) % 2})
    designs = build("y ~ 0 + factor(item) + (1 | person)", data).lowered.frame.designs
    assert max(design.nnz for design in designs.values()) == len(data)
