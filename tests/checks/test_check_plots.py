import io

import numpy as np
import pytest
import simulated
from matplotlib.figure import Figure

import irtformula as irt
from irtformula import plots

FEW = {"replicates": 20}


def study(items):
    """A bank and its responses, with labels that matplotlib would read as mathematics."""
    long = simulated.binary(persons=160, items=items).rename(columns={"y": "response"})
    long = long.assign(item="$\\" + long["item"] + "$", person="$\\" + long["person"] + "$")
    return irt.from_items(long[["item", "a", "b"]].drop_duplicates()), long


DRAWINGS = {
    "item_statistics": lambda bank, long, **ax: plots.item_statistics(long, **ax),
    "score_distribution": lambda bank, long, **ax: plots.score_distribution(long[1:], **ax),
    "mokken": lambda bank, long, **ax: plots.mokken(long, **ax),
    "monotonicity": lambda bank, long, **ax: plots.monotonicity(long, "$\\i01$", **ax),
    "dimensionality": lambda bank, long, **ax: plots.dimensionality(long, **FEW, **ax),
    "scores": lambda bank, long, **ax: plots.predictive(bank, long, **FEW, **ax),
    "item_means": lambda bank, long, **ax: plots.predictive(bank, long, "item", **FEW, **ax),
    "item_fit": lambda bank, long, **ax: plots.item_fit(bank, long, **FEW, **ax),
    "person_fit": lambda bank, long, **ax: plots.person_fit(bank, long, **FEW, **ax),
    "score_groups": lambda bank, long, **ax: plots.score_groups(bank, long, **FEW, **ax),
    "dependence": lambda bank, long, **ax: plots.dependence(bank, long, "odds_ratio", **FEW, **ax),
    "global_fit": lambda bank, long, **ax: plots.global_fit(bank, long, **FEW, **ax),
    "dif": lambda bank, long, **ax: plots.dif(bank, "sex", responses=long, **ax),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_each_figure_renders_in_the_users_axes(name):
    figure = Figure()
    assert DRAWINGS[name](*study(5), ax=figure.add_subplot()) is figure
    figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert any(axes.has_data() for axes in figure.axes)


def test_the_heat_map_holds_the_tables_values():
    table = irt.local_dependence(*study(5), **FEW)
    image = plots.dependence(table).axes[0].images[0].get_array()
    assert np.allclose(image[np.triu_indices(5, 1)], table["adjusted_q3"])


def test_of_many_items_the_suspect_ones_are_shown():
    bank, long = study(60)
    odd = long["item"] == "$\\i33$"
    long = long.assign(response=long["response"].mask(odd, 1 - long["response"]))
    for figure in (plots.item_fit(bank, long, replicates=39), plots.mokken(long)):
        labels = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
        assert len(labels) == 40
        assert "i33" in labels[0]
    assert "i33" in plots.monotonicity(long).axes[0].get_title()


def test_bad_options_are_explained():
    bank, long = study(5)
    with pytest.raises(irt.Error, match="no item 'x'"):
        plots.monotonicity(long, "x")
    with pytest.raises(irt.Error, match="no effect"):
        plots.mokken(irt.mokken(long), min_size=5)
    with pytest.raises(irt.Error, match="statistic"):
        plots.dependence(bank, long, "q2")
