"""Each family's simulations and means follow its own density."""

import numpy as np
import pytest
from lowering.building import build, mock_fit, rows
from scipy import integrate, stats

from irtformula.ir.families import FAMILIES, Scale
from irtformula.numeric import responses

LEFT_SIDES = {
    Scale.BINARY: "y",
    Scale.ORDINAL: "uneven | thres(gr = item)",
    Scale.NOMINAL: "choice",
    Scale.COUNT: "rating | trials(7)",
}
SIMULATIONS = 20_000
pytestmark = pytest.mark.parametrize(
    ("family", "link"), [(name, link) for name, each in FAMILIES.items() for link in each.links]
)


def one_draw(family, link):
    entry = FAMILIES[family]
    data = rows().assign(uneven=lambda each: np.minimum(each["rating"], np.tile([3, 4], 72)))
    formula = f"{LEFT_SIDES.get(entry.scale, 'time')} ~ x + (1 | person)"
    if link == "identity" and not entry.auxiliaries:
        formula = formula.replace("~", "~ 0.2 + 0.7 * inv_logit(eta); eta ~")
    formula += "".join(f"; {name} ~ 1 + length" for name in entry.auxiliaries)
    fit = mock_fit(build(formula, data, family, link), draws=1)
    return fit.ir, fit.lowered.frame, fit.values


def test_simulations_follow_the_density(family, link):
    model, frame, draw = one_draw(family, link)
    rng = np.random.default_rng(0)
    simulated = responses.simulate(model, frame.take(np.zeros(SIMULATIONS, int)), draw, rng)[0]

    def density(values):
        at = frame.take(np.zeros(len(values), int)).with_column("y", values)
        return np.exp(responses.log_likelihood(model, at, draw)[0])

    if model.family.scale in (Scale.REAL, Scale.POSITIVE):
        # Quantiles of the simulations put the grid where the mass is.
        grid = np.quantile(simulated, stats.norm.cdf(np.linspace(-5, 5, 4001)))
        below = integrate.cumulative_trapezoid(density(grid), grid, initial=0)
        assert below[-1] == pytest.approx(1, abs=1e-3)
        assert stats.kstest(simulated, lambda x: np.interp(x, grid, below)).pvalue > 1e-3
    else:
        top = {Scale.ORDINAL: 2, Scale.COUNT: 7}.get(model.family.scale, len(model.categories) - 1)
        chances = density(np.arange(top + 1))
        assert chances.sum() == pytest.approx(1, abs=1e-12)
        counts = np.bincount(simulated, minlength=top + 1)
        for count, chance in zip(counts, chances, strict=True):
            assert stats.binomtest(count, SIMULATIONS, chance).pvalue > 1e-4
    if model.family.scale is not Scale.NOMINAL:
        scores = responses.category_scores(model)[simulated] if model.categories else simulated
        mean = responses.expected(model, frame, draw)[0, 0]
        assert scores.mean() == pytest.approx(mean, abs=4 * stats.sem(scores))
