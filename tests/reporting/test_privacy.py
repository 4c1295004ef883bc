"""Individual persons appear only on request."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulated
from measure import made_up

import irtformula as irt
from irtformula.posterior.convergence import judge
from irtformula.posterior.record import Record
from irtformula.reporting.privacy import Privacy

SECRET = "Zyx"


def named(data):
    """Labels with the quotes, commas and brackets that messages use themselves."""
    return data.assign(person=f"{SECRET}' O'" + data["person"] + f", {SECRET}]")


def unconverged(fit):
    """With the real messages about chains in which only the persons' values drift."""
    values = {x: np.random.default_rng(0).permutation(y) for x, y in fit.values.items()}
    vectors = [x for x in fit.ir.reported() if SECRET in "".join(fit.ir.names(x))]
    for name in vectors:
        values[name] = (values[name].T + np.linspace(0, 4, 40)).T
    stats = {x: np.zeros((2, 20)) for x in ("diverging", "tree_depth")}
    problems = judge(fit.ir, values, vectors, stats, 0.8, 10).problems
    assert SECRET in "".join(problems)
    return irt.Fit(fit.lowered, values, 2, Record(problems=problems))


def composed():
    """A table whose audit names persons in each way that it can."""
    wide = named(made_up.table()).pivot(index="person", columns="item", values="y").astype(float)
    wide.iloc[0] = np.nan
    ages = pd.DataFrame({"person": [*wide.index[:-1], f"{SECRET} stranger"], "age": range(40)})
    with warnings.catch_warnings(action="ignore", category=irt.DataWarning):
        return irt.compose(wide.reset_index().assign(i07=np.nan), "i01:i07", person_data=ages)


def test_persons_appear_on_request_and_otherwise_nowhere(tmp_path, page_of):
    fit = unconverged(made_up.fit("response ~ age + (1|item) + (1|person)", composed(), draws=40))
    assert sum(SECRET in finding.text for finding in fit.lowered.findings) >= 3
    html = irt.report(fit, tmp_path / "closed.html").read_text(encoding="utf-8")
    assert SECRET not in html and "whole persons: (labels withheld)" in html
    assert "r_person[…]" in html and "no response: &#39;i07&#39;" in html
    page = page_of(fit, persons=True)
    assert [row[0] for row in page.section("Persons").rows()] == list(irt.persons(fit).index)
    assert SECRET in page.section("Convergence").text and SECRET in page.section("Model and").text


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1 + person + (1 | item)",
        "y ~ sex + factor(person) + item",
        "y ~ (1 | item) + (1 | person:testlet)",
        "y ~ (1 | item) + (1 | school/person)",
        "grade | thres(gr = person) ~ (1 | item); family(cumulative)",
        "y ~ item + `full name`",
        "y ~ item + sex:factor(`full name`)",
        "y ~ 1 + (0 + person || item)",
        "y ~ item + (1 | gr(person, by = `full name`))",
    ],
)
def test_parameters_of_persons_are_not_named(formula, tmp_path):
    data = named(made_up.table(persons=12))
    data["full name"] = "Dr " + data["person"]
    fit = unconverged(made_up.fit(formula, data, draws=40))
    fit.record = replace(fit.record, stan_code=made_up.model(formula, data).stan_code)
    assert SECRET not in irt.report(fit, tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("pupils", ["(1 | pupil)", "pupil", "pupil + (1 | school)"])
def test_persons_in_a_column_that_the_model_was_not_told_of(pupils, tmp_path):
    data = named(made_up.table(persons=10)).rename(columns={"person": "pupil"})
    fit = unconverged(made_up.fit(f"y ~ (1 | item) + {pupils}", data, draws=40))
    assert SECRET not in irt.report(fit, tmp_path / "report.html").read_text(encoding="utf-8")


def test_numbered_persons_go_and_items_of_the_same_number_stay():
    wide = pd.DataFrame({"1": [1, 0, None, 1], "2": [0, 1, None, 1], "3": [np.nan] * 4})
    with pytest.warns(irt.DataWarning):
        data = irt.compose(wide, ["1", "2", "3"])
    lowered = made_up.model(simulated.RASCH.replace("y", "response"), data).lowered
    lines = [Privacy(lowered, False).message(finding.text) for finding in lowered.findings]
    assert "Left out 1 person with no response: (labels withheld)." in lines
    assert "Left out 1 item with no response: '3'." in lines


def test_any_label_is_withheld_from_a_message_of_any_wording():
    privacy = Privacy(made_up.model(simulated.RASCH).lowered, False)
    for labels in ("'p003', 'p004'", "'never fitted'", "'17' and 3 more", "'O'Neil', ''t Hart''"):
        text = privacy.message(f"The fit's 'sd_item__Intercept' and 'y' suit {labels}. Look.")
        assert text == "The fit's 'sd_item__Intercept' and 'y' suit (labels withheld). Look."


def test_advice_that_names_no_person_stays_whole(page_of):
    page = page_of(made_up.fit(f"{simulated.RASCH} + position"))
    assert "as in 'age + (1 | person)'" in page.text and "withheld" not in page.text


def test_a_comparison_of_maximum_likelihood_fits_names_no_numbered_person(page_of):
    data = made_up.table(persons=60)
    data = data.assign(person=987_000 + data.index // 6)
    data.loc[data["person"] == 987_003, "y"] = np.nan
    formulas = ("y ~ 0 + item + (1 | person)", "y ~ 0 + item + sex + (1 | person)")
    fits = [made_up.model(x, data).maximize() for x in formulas]
    assert "987003" in fits[0].explain()
    assert not re.search(r"987,?0\d\d", page_of(fits).text)
