"""The emitted text. `UPDATE_GOLDEN=1 pytest tests/stan` rewrites the golden programs."""

import os
import re
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import shapes
import simulated

import irtformula as irt
from irtformula.passes.pipeline import JOINT_PASSES, PASSES, make_plan
from irtformula.runner import toolchain
from irtformula.stan.program import write_program

GOLDEN = Path(__file__).parent / "golden"


def code(name, passes, share=1.0):
    lowered = shapes.model(name, share).lowered
    return write_program(make_plan(lowered.model, lowered.frame, passes)).code


@pytest.mark.parametrize(
    ("name", "kind", "passes"),
    [
        ("two_pl", "plain", ()),
        ("two_pl", "marginal", PASSES),
        ("three_pl", "marginal", PASSES),
        ("graded", "marginal", PASSES),
        ("two_traits", "joint", PASSES),
    ],
)
def test_golden_program(name, kind, passes):
    path = GOLDEN / f"{name}_{kind}.stan"
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(code(name, passes))
    assert code(name, passes) == path.read_text()


def test_manual_shows_the_current_plain_program():
    manual = (Path(__file__).parents[2] / "docs" / "compiler.md").read_text(encoding="utf-8")
    assert code("two_pl", ()) in manual


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_stanc_keeps_everything_large_as_a_struct_of_arrays(name, tmp_path):
    stanc = toolchain.require().cmdstan / "bin" / f"stanc{toolchain.EXE}"
    for passes, share in ((PASSES, 1.0), (JOINT_PASSES, 0.9), (JOINT_PASSES[:1], 1.0)):
        (tmp_path / "model.stan").write_text(code(name, passes, share))
        command = [stanc, "--O1", "--debug-mem-patterns", tmp_path / "model.stan"]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert re.search(r": SoA$", report, re.MULTILINE)
        slow = re.findall(r"^\w+\[.*\] (\w+): AoS$", report, re.MULTILINE)
        small = "(raw_)?sd_|L_|precision_|damping_"
        assert all(re.match(small, variable) for variable in slow), slow


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_no_variable_is_unused(name, optimize):
    model = shapes.model(name, optimize=optimize)
    statements = re.sub("//.*", "", model.stan_code)
    declared = re.findall(
        r"^\s*(?:int|real|vector|matrix|array).*?[ \]>] ?(\w+)(?: =|;)", statements, re.M
    )
    assert set(model.stan_data) <= set(declared)
    unused = {each for each in declared if len(re.findall(rf"\b{each}\b", statements)) < 2}
    assert unused <= set(model.lowered.model.reported())


@pytest.mark.parametrize("name", shapes.FORMULAS)
def test_data_are_grouped_commented_and_never_empty(name):
    model = shapes.model(name)
    lines = re.search(r"^data \{\n(.*?)^\}", model.stan_code, re.M | re.S)[1].splitlines()
    assert lines[0] == "  // Sizes" and "  // Likelihood" in lines
    for previous, line in pairwise(lines):
        assert "//" in line or re.match("  // [^A-Z]", previous), line
        assert not re.search(r"\bint ", line.partition("//")[0]), line
    assert all(size for key, size in model.stan_data.items() if re.match("K_(b|sd)", key))


def test_equal_factor_matrices_are_built_once():
    assert len(re.findall(r"matrix\[N_node, 2\] factors", code("graded", PASSES))) == 1


def test_other_data_labels_and_prior_constants_share_a_program():
    first = irt.Model(
        simulated.TWO_PL, simulated.binary(), priors=irt.prior("normal(0, 2)", nlpar="beta")
    )
    data = simulated.binary(persons=90, items=30, seed=3).sample(frac=1)
    data = data.assign(item=data["item"] + " (x)", person=data["person"].str[1:].astype(int))
    second = first.update(data=data, priors=irt.prior("normal(1, 7)", nlpar="beta"))
    assert first.stan_code == second.stan_code


@pytest.mark.parametrize(
    ("formula", "term", "covariates", "others"),
    [
        (
            simulated.RASCH,
            "1 + (1 | item)",
            "age + b + (1 | item)",
            "age * sex + a + b + (1 | item)",
        ),
        (simulated.TWO_PL, "theta ~ 0", "theta ~ 0 + age", "theta ~ 0 + age + I(age^2)"),
        (simulated.TWO_PL, "beta ~ 1", "beta ~ 1 + domain", "beta ~ 1 + domain + b"),
        (simulated.TWO_TRAITS, "1 + (1 | item)", "b + (1 | item)", "domain + a + (1 | item)"),
    ],
)
def test_covariates_at_the_same_levels_share_a_program(formula, term, covariates, others):
    models = [irt.Model(formula.replace(term, x), simulated.binary()) for x in (covariates, others)]
    assert models[0].parameter_names != models[1].parameter_names
    assert models[0].stan_code == models[1].stan_code


def test_stan_writes_nothing_of_the_size_of_the_responses():
    import stanli

    model = irt.Model(simulated.TWO_TRAITS, simulated.binary(persons=50, items=40))
    program = stanli.Model(stan_code=model.stan_code, data=model.stan_data)
    output = program.sample(chains=1, warmup=0, samples=1, max_depth=1, refresh=0)
    assert sum(int(np.prod(shape)) for shape in output.variables.values()) < 400


def test_the_order_of_item_and_person_terms_does_not_change_the_program():
    terms = ("(1 | item)", "(1 | person)")
    models = (irt.Model(f"y ~ {a} + {b}", simulated.binary()) for a, b in (terms, terms[::-1]))
    assert len({model.stan_code for model in models}) == 1
