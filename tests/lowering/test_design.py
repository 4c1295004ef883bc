"""Design columns, named and ordered as brms 2.23's `standata` has them."""

import pytest
from families.brms_cases import simulated_rows
from lowering.building import build, coefficients

COLUMNS = {
    "sex + late + late:sex": "Intercept sexm lateTRUE sexm:lateTRUE",
    "x:sex + sex": "Intercept sexm sexf:x sexm:x",
    "sex:late": "Intercept sexf:lateFALSE sexm:lateFALSE sexf:lateTRUE sexm:lateTRUE",
    "0 + x + sex + late": "x sexf sexm lateTRUE",
    "-1 + sex/late": "sexf sexm sexf:lateTRUE sexm:lateTRUE",
    "0 + sex:z + z:late": "sexf:z sexm:z z:lateTRUE",
    "(x + z + sex)^2 - x:z": "Intercept x z sexm x:sexm z:sexm",
    "(x + z):sex + z": "Intercept z x:sexf x:sexm z:sexm",
    "0 + poly(x, 2):sex": "polyx21:sexf polyx22:sexf polyx21:sexm polyx22:sexm",
    "x - 1 + 1": "Intercept x",
}


@pytest.mark.parametrize("right", COLUMNS)
def test_columns(right):
    assert coefficients(build(f"y ~ {right}", simulated_rows())) == COLUMNS[right].split()
