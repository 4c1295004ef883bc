"""Our side of the tables in docs/translation.md names real functions and arguments."""

import ast
import functools
import inspect
import re

import pytest
import simulated

import irtformula as irt
from docs.examples import ROOT

PAGE = ROOT / "docs" / "translation.md"
OWNERS = {"irt": irt, "model": irt.Model, "fit": irt.Fit}
LAST_CELLS = re.findall(r"^\|.* \| (.*) \|$", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
OURS = sorted(
    {
        code.replace(r"\|", "|")
        for cell in LAST_CELLS
        for code in re.findall(r"`([^`]+)`", cell)
        if code != "print(fit)"
    }
)


def test_the_tables_are_read():
    assert {"fit.stan_code", "irt.build_formula()", "irt.simulate(fit, persons=500)"} <= {*OURS}


@pytest.mark.parametrize("code", OURS)
def test_the_call_exists(code):
    node = ast.parse(code, mode="eval").body
    owner, *path = ast.unparse(getattr(node, "func", node)).split(".")
    target = functools.reduce(getattr, path, OWNERS[owner])
    if isinstance(node, ast.Call):
        arguments = [owner] * (owner != "irt") + node.args
        keywords = {each.arg: each.value for each in node.keywords}
        inspect.signature(target).bind(*arguments, **keywords)
        # These two take any keyword, and hand it on.
        if target is irt.fit:
            inspect.signature(irt.Model).bind(*arguments, **keywords)
        if target is irt.fit_wide:
            irt.build_formula(**{name: ast.literal_eval(x) for name, x in keywords.items()})


@pytest.mark.parametrize("code", [code for code in OURS if code.startswith("irt.build_formula")])
def test_the_keywords_give_a_model(code):
    data = simulated.graded() if "response_type" in code else simulated.binary()
    words = (data["domain"] == "words").astype(int)
    data = data.assign(response=data["y"], words=words, numbers=1 - words)
    q = data[["item", "words", "numbers"]].drop_duplicates()
    model = irt.Model(eval(code, {"irt": irt, "q": q}), data)
    assert any(name.startswith("r_person") for name in model.parameter_names)
