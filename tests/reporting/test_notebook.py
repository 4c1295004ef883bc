"""Models and fits as a notebook shows them."""

import simulated
from measure import made_up
from numpy.testing import assert_allclose
from reporting import pages

import irtformula as irt
from irtformula.posterior.record import Record

LABEL = "<script>alert(1)</script> $x$ " + "long" * 20


def cells(page):
    rows = [[x.text for x in row.all("th", "td")] for row in page.all("tr")]
    return {row[0]: row[1:] for row in rows}


def test_a_fit_shows_its_summary(two_pl_fit):
    shown, summary = cells(pages.parse(two_pl_fit._repr_html_())), two_pl_fit.summary()
    assert "4 chains of 1,000" in shown["Draws"][0]
    for name, row in summary.iterrows():
        assert_allclose(list(map(float, shown[name][:4])), row.iloc[:4], atol=0.005)


def test_a_model_shows_its_formula_and_priors():
    model = made_up.model(f"{simulated.RASCH}; prior(normal(0, 7), class = sd, group = item)")
    shown = cells(pages.parse(model._repr_html_()))
    assert shown["Formula"] == [simulated.RASCH]
    assert shown["sd_item__Intercept"] == ["normal(0, 7) from 0 to inf", "user"]


def test_labels_stay_text_and_a_warning_comes_first():
    data = made_up.table().replace({"sex": {"f": "0", "m": LABEL}}).rename(columns={"age": "<i>"})
    formula = f"{simulated.RASCH} + sex + `<i>`"
    fit = made_up.fit(formula, data)
    doubted = irt.Fit(fit.lowered, fit.values, record=Record(problems=(LABEL,)))
    for shown in (made_up.model(formula, data), doubted):
        page = pages.parse(shown._repr_html_())
        assert not page.all("script", "i") and f"b_sex{LABEL}" in page.text and "<i>" in page.text
    assert page.text.startswith(f"Warning: {LABEL}")
