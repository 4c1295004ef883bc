import io

import numpy as np
import pytest
import simulated
from scipy import stats

import irtformula as irt


def drawn(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    return figure.axes


def test_a_comparison_draws_each_model_at_its_distance(rasch_fit, two_pl_fit):
    rasch = irt.Fit(irt.Model(simulated.RASCH, simulated.binary()).lowered, rasch_fit.values, 4)
    table = irt.compare({"$1PL": rasch, "2PL": two_pl_fit}, by="person")
    (ax,) = drawn(irt.plots.comparison(table))
    np.testing.assert_allclose(ax.lines[0].get_xdata().astype(float), table["elpd_diff"])
    assert "new person" in ax.get_title()


def test_peaks_are_drawn_by_aic_and_bic():
    formulas = {"plain": "y ~ item + (1 | person)", "age": "y ~ item + age + (1 | person)"}
    fits = {name: irt.Model(x, simulated.binary()).maximize() for name, x in formulas.items()}
    (ax,) = drawn(irt.plots.comparison(fits))
    assert max(ax.lines[1].get_xdata()) == pytest.approx(abs(fits["age"].bic - fits["plain"].bic))


def test_the_worst_pareto_k_is_named(rasch_fit):
    result = irt.loo(rasch_fit)
    result.pareto_k[13] = np.inf
    (ax,) = drawn(irt.plots.pareto_k(result))
    assert [each.get_text() for each in ax.texts] == ["p002, i02"]


def test_priors_are_drawn_over_posteriors(graded_fit):
    axes = drawn(irt.plots.prior_posterior(graded_fit))
    assert len(axes) == 12 and axes[0].get_title() == "sd_item__disc_Intercept"
    values, heights = axes[0].lines[0].get_data()
    np.testing.assert_allclose(heights, 2 * stats.t.pdf(values, 3, scale=2.5))
    with pytest.raises(irt.ResultError, match="is a constant"):
        irt.plots.prior_posterior(graded_fit, "sd_person__Intercept")


def test_sensitivity_has_a_point_for_each_parameter(rasch_fit):
    table = irt.sensitivity(rasch_fit)
    (ax,) = drawn(irt.plots.sensitivity(table))
    np.testing.assert_allclose(ax.collections[0].get_offsets(), table[["likelihood", "prior"]])
