"""Columns of a wide table that must not be counted as items."""

import numpy as np
import pandas as pd
import pytest

import irtformula as irt


@pytest.mark.parametrize("name", ["total", "school"])
def test_total_or_group_column_is_refused(name):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(200, 1)) + rng.logistic(size=(200, 5))
    items = pd.DataFrame(1 * (logits > 0)).add_prefix("q")
    columns = {"total": items.sum(axis=1), "school": np.arange(200) // 4}
    wide = items.assign(**{name: columns[name]})
    with pytest.raises(irt.DataError, match=f"'{name}' .* probably no items") as caught:
        irt.item_statistics(wide)
    actual = irt.item_statistics(wide, items=caught.value.remedies[0].value)
    assert actual.attrs["alpha"] == irt.item_statistics(items).attrs["alpha"]
