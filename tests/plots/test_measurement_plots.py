import io

import numpy as np
import pandas as pd
import pytest
import simulated
from matplotlib.figure import Figure
from measure import made_up
from numpy.testing import assert_allclose

import irtformula as irt

AWKWARD = made_up.table().assign(
    item=lambda x: x["item"].replace({"i01": r"$\nonsense{$", "i02": "_hidden", "i03": "w" * 200}),
    sex=lambda x: x["sex"].replace({"f": "$a^$"}),
)
FITS = {
    "2pl": lambda: made_up.fit(simulated.TWO_PL.replace("theta ~ 0", "theta ~ 0 + sex"), AWKWARD),
    "graded": lambda: made_up.fit("grade ~ sex + (1 | item) + (1 | person)", AWKWARD, "cumulative"),
    "traits": lambda: made_up.fit(f"{simulated.TWO_TRAITS} + sex", AWKWARD),
    "long": lambda: made_up.fit(f"{simulated.RASCH} + sex", made_up.table(items=120)),
}
PLOTS = {
    "curves": irt.plots.curves,
    "test curve": lambda fit, **options: irt.plots.curves(fit, by="test", **options),
    "information": irt.plots.information,
    "wright_map": irt.plots.wright_map,
    "items": irt.plots.items,
    "persons": irt.plots.persons,
    "ability_distribution": irt.plots.ability_distribution,
    "effects": lambda fit, **options: irt.plots.effects(fit, "item:sex", **options),
    "estimates": lambda fit, **options: irt.plots.estimates(
        {"$one^$": fit, "_two": fit}, irt.items(fit).columns[-4], **options
    ),
}


@pytest.fixture(scope="module", params=FITS)
def fit(request):
    return FITS[request.param]()


@pytest.mark.parametrize("plot", PLOTS)
def test_each_plot_is_labelled_and_draws_into_given_axes(fit, plot):
    figure = PLOTS[plot](fit)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert any(ax.get_xlabel() for ax in figure.axes)
    assert any(ax.get_ylabel() for ax in figure.axes)
    own = Figure()
    ax = own.add_subplot()
    assert PLOTS[plot](fit, ax=ax) is own
    assert ax.has_data()


def test_observed_proportions_lie_on_the_true_curve():
    bank = irt.from_items(pd.DataFrame({"item": range(5), "a": 2, "b": np.linspace(-1, 1, 5)}))
    data = irt.simulate(bank, persons=20_000, seed=1)
    curve, points = irt.plots.curves(bank, items=[2], responses=data).axes[0].lines
    expected = np.interp(points.get_xdata(), *curve.get_data())
    assert len(expected) == 12
    assert_allclose(points.get_ydata(), expected, atol=0.025)


def test_the_wright_map_puts_items_at_their_difficulties():
    bank = irt.from_items(pd.DataFrame({"item": ["hard", "easy"], "a": [3, 0.5], "b": [1.5, -1]}))
    ax = irt.plots.wright_map(bank).axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["easy", "hard"]
    assert_allclose(ax.lines[0].get_ydata(), [-1, 1.5])


def test_the_ability_distribution_counts_every_person_for_each_trait():
    table = irt.persons(FITS["traits"]())
    outlines = irt.plots.ability_distribution(table).axes[0].patches
    assert [outline.get_data().values.sum() for outline in outlines] == [len(table)] * 2
    with pytest.raises(irt.ResultError, match="no theta"):
        irt.plots.ability_distribution(AWKWARD)


def test_information_on_shared_axes_shows_the_taller_curve_whole():
    axes = Figure().subplots(1, 2, sharey=True)
    for ax, slope in zip(axes, (1, 4), strict=True):
        bank = irt.from_items(pd.DataFrame({"item": ["q"], "a": slope, "b": 0}))
        irt.plots.information(bank, ax=ax)
    bottom, top = axes[0].get_ylim()
    assert bottom == 0 and 4 <= top < 5


def test_tick_labels_of_neighbouring_item_panels_stand_apart():
    figure = irt.plots.items(FITS["2pl"]())
    figure.draw_without_rendering()
    left, right = (ax.get_tightbbox() for ax in figure.axes)
    assert right.x0 - left.x1 > 0.2 * figure.dpi
