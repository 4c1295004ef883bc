import numpy as np
import pandas as pd
import pytest
import simulated
import xarray as xr
from measure import made_up
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import irtformula as irt


def table(**columns):
    return pd.DataFrame({"item": ["x $1$", "y"], **columns})


def chances(bank, theta=0.4):
    return irt.curves(bank, theta)["probability"].to_numpy()


def test_every_way_of_stating_a_4pl_gives_its_curve():
    a, b, c, d = np.array([[1.2, -0.7], [0.5, -1], [0.2, 0], [0.9, 1]])
    exact = c + (d - c) * expit(a * (0.4 - b))
    for bank in (
        irt.from_items(table(a=a, b=b, c=c, d=d)),
        irt.from_items(table(a=a, b=b, g=c, u=d)),
        irt.from_items(table(a=a / 1.7, b=b, c=c, d=d), scaling=1.7),
        irt.from_items(table(a1=a, d=-a * b, g=c, u=d), form="intercept"),
        irt.from_items(table(a=a, intercept=-a * b, c=c, d=d)),
    ):
        assert_allclose(chances(bank)[1::2], exact)
        assert_allclose(irt.items(bank)[["a", "b", "c", "d"]].T, [a, b, c, d])


def test_mirts_polytomous_intercepts():
    a, b1, b2 = np.array([[1.2, 0.7], [-0.5, -1], [0.3, 2]])
    for family, columns in (
        ("cumulative", {"d1": -a * b1, "d2": -a * b2}),
        ("acat", {"d0": 0, "d1": -a * b1, "d2": -a * (b1 + b2)}),
    ):
        bank = irt.from_items(table(a1=a, **columns), family, form="intercept")
        assert_allclose(irt.items(bank)[["b1", "b2"]].T, [b1, b2])


def test_a_bank_of_one_probit_item_survives_saving(tmp_path):
    irt.from_items(table(a=2, b=1)[:1], link="probit", categories=["no", "yes"]).save(
        tmp_path / "b"
    )
    bank = irt.load(tmp_path / "b")
    assert chances(bank)[1] == pytest.approx(stats.norm.cdf(2 * (0.4 - 1)))
    scores = irt.score(bank, pd.DataFrame({"x $1$": ["yes", "no"]}))
    assert scores["theta"][1] > 0 > scores["theta"][2]


@pytest.mark.parametrize(
    ("items", "family", "cause"),
    [
        (table(a=1, d=0.5), "bernoulli", "two ways"),
        (table(a1=1, d=0.5, g=0, u=1), "bernoulli", "two ways"),
        (table(a=1, b=0, d=-2), "bernoulli", "If d is an intercept"),
        (table(a1=1, a2=1, d=0), "bernoulli", "several traits"),
        (table(b=0), "bernoulli", "no slope"),
        (table(a=1), "bernoulli", "no column 'b'"),
        (table(a=[1, None], b=0), "bernoulli", "items 'y'"),
        (table(a=1, b=[0, "hard"]), "bernoulli", "items 'y'"),
        (table(a=1, b1=0, b2=1), "bernoulli", "several steps"),
        (table(a=1, b1=0, b2=[1, -1]), "cumulative", "not for 'y'"),
        (table(a=1, b1=[0, None], b2=1), "acat", "last steps"),
        (table(a=1, b1=0, b3=1), "acat", "no column 'b2'"),
        (table(a=1, b1=0, c=0.2), "acat", "no asymptotes"),
        (table(a=1, b=0).assign(item="same"), "bernoulli", "several rows"),
        (table(a=1, b=0).drop(columns="item"), "bernoulli", "no column 'item'"),
        (table(a=1, b=0), "graded", "family cannot be"),
    ],
)
def test_bad_item_tables_are_explained(items, family, cause):
    with pytest.raises(irt.Error, match=cause):
        irt.from_items(items, family)


def test_a_saved_bank_holds_nothing_of_any_person(tmp_path):
    data = made_up.table()
    data = data.assign(person=pd.Categorical("secret" + data["person"]))
    formula = "y ~ height + (1 | item) + (1 | school/person) + (1 | person:testlet)"
    fit = made_up.fit(formula, data)
    irt.item_bank(fit).save(tmp_path / "bank.nc")
    with xr.open_datatree(tmp_path / "bank.nc", engine="h5netcdf") as tree:
        arrays = [x.to_numpy() for node in tree.subtree for x in node.variables.values()]
    content = (tmp_path / "bank.nc").read_bytes() + b"".join(x.tobytes() for x in arrays)
    assert b"i01" in content
    assert b"secret" not in content
    assert b"school0" not in content
    theirs = [data["height"], *(fit.values[x.name] for x in fit.ir.blocks if x.factor != "item")]
    for values in theirs:
        assert not any(np.isin(np.ravel(values), x).any() for x in arrays)
    bank = irt.load(tmp_path / "bank.nc")
    assert len(bank.data) == 6
    assert "y" not in bank.data
    assert set(irt.ranef(bank)["group"]) == {"item"}
    with pytest.raises(irt.ResultError, match="holds no persons"):
        irt.persons(bank)


def test_simulated_responses_follow_the_curves():
    bank = irt.from_items(table(a=[1, 2], b1=[-1, 0], b2=[1, 0.5]), "cumulative")
    data = irt.simulate(bank, theta=0.4, persons=20_000, seed=1)
    shares = data.groupby("item")["response"].value_counts(normalize=True).sort_index()
    assert_allclose(shares, chances(bank), atol=0.012)
    pd.testing.assert_frame_equal(data, irt.simulate(bank, theta=0.4, persons=20_000, seed=1))


def test_given_parameters_are_kept_and_shape_the_simulation():
    data = simulated.binary(persons=3_000, items=4)[["person", "item", "age", "domain", "y"]]
    model = made_up.model("y ~ age + (1 | item) + (0 + domain | person)", data)
    given = {"b_Intercept": -3, "b_age": 0.25, "cor_person__domainnumbers__domainwords": -0.6}
    given |= {"sd_person__domainnumbers": 1, "sd_person__domainwords": 2}
    draw = irt.from_parameters(model, given, seed=1).draws(effects=False).iloc[0]
    assert_allclose(draw[list(given)], list(given.values()))
    people = irt.simulate(model, parameters=given, seed=1).groupby("person").first()
    shift = 0.25 * (people["age"] - people["age"].mean())
    effects = people["theta_domainnumbers"] - shift, 2 * people["theta_domainwords"] - shift
    assert_allclose(np.cov(effects), [[1, -1.2], [-1.2, 4]], rtol=0.1)
    with pytest.raises(irt.ResultError, match="Did you mean 'b_age'"):
        irt.simulate(model, parameters={"b_Age": 1})


def test_parameters_are_drawn_from_their_priors():
    model = made_up.model(
        """grade ~ age + mo(position) + (0 + testlet | person); family(cumulative)
        prior(gamma(3, 2), class = sd); prior(lkj(2), class = cor)
        prior(normal(1, 2), class = b, lb = 0); prior(normal(0, 1), class = Intercept)"""
    )
    rng = np.random.default_rng(0)
    fits = [irt.from_parameters(model, seed=rng) for _ in range(400)]
    draws = pd.concat([fit.draws(effects=False) for fit in fits])
    for name, distribution in {
        "sd_person__testlett1": stats.gamma(3, scale=0.5),
        "cor_person__testlett1__testlett2": stats.beta(2.5, 2.5, -1, 2),
        "b_age": stats.truncnorm(-0.5, np.inf, 1, 2),
        "simo_moposition1[2]": stats.beta(1, 3),
    }.items():
        assert stats.kstest(draws[name], distribution.cdf).pvalue > 0.001
    assert stats.kstest(draws["Intercept[3]"], lambda x: stats.norm.cdf(x) ** 3).pvalue > 0.001
