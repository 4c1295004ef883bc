"""Small models on simulated data, written once for both brms and irtformula."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

PERSONS, ITEMS = 8, 4


def simulated_rows():
    """RandomState's stream is frozen, so the stored values stay valid."""
    rng = np.random.RandomState(3)
    person, item = np.divmod(np.arange(PERSONS * ITEMS), ITEMS)
    size = len(person)
    return pd.DataFrame(
        {
            "person": [f"p{k + 1}" for k in person],
            "item": [f"i{k + 1}" for k in item],
            "school": np.array(["s1", "s2"])[person // 4],
            "sex": np.array(["f", "m"])[person % 2],
            "grade": np.array([1, 2, 4, 3, 1, 4, 2, 3])[person],
            "pw": rng.uniform(0.5, 2, PERSONS).round(2)[person],
            "format": np.array(["mc", "open", "tf", "mc"])[item],
            "x": rng.normal(1, 1, size).round(2),
            "z": rng.uniform(0.5, 2, size).round(2),
            "late": rng.uniform(size=size) < 0.5,
            "y": rng.randint(0, 2, size),
            "rating": rng.randint(1, 5, size),
            "score": 1 + (person + item) % np.array([2, 4, 3, 4])[item],
            "level": 1 + (person + item) % np.array([3, 4, 3, 4])[item],
            "choice": np.array(["a", "b", "c"])[rng.randint(0, 3, size)],
            "n": rng.randint(4, 9, size),
            "hits": rng.randint(0, 5, size),
            "time": rng.lognormal(2.5, 0.6, size).round(2),
        }
    )


@dataclass(frozen=True)
class Case:
    """Each field is R code."""

    formula: str
    family: str = "bernoulli()"
    priors: str = ""

    @property
    def text(self):
        return f"bf({self.formula}) + {self.family}\n{self.priors}"


EFFECTS = "(1 | item) + (1 | person)"
TRAIT = "theta ~ 0 + (1 | person), b + loga ~ 1 + (1 |i| item)"
TRAIT_PRIORS = """prior(constant(1), class = sd, nlpar = theta) +
    prior(normal(0, 1), class = sd, nlpar = loga) + prior(normal(0, 2), nlpar = b)"""
OGIVES = ("logit", "probit", "cloglog")
ORDINAL = ("cumulative", "acat", "sratio", "cratio")

CASES = {
    **{f"bernoulli {x}": Case(f"y ~ x + {EFFECTS}", f"bernoulli('{x}')") for x in OGIVES},
    **{f"binomial {x}": Case(f"hits | trials(n) ~ {EFFECTS}", f"binomial('{x}')") for x in OGIVES},
    "binomial identity": Case(
        f"hits | trials(9) ~ 0.2 + 0.8 * inv_logit(eta), eta ~ {EFFECTS}, nl = TRUE",
        "brmsfamily('binomial', 'identity')",
    ),
    "2PL": Case(f"y ~ b + exp(loga) * theta, {TRAIT}, nl = TRUE", priors=TRAIT_PRIORS),
    "4PL": Case(
        f"y ~ g + (1 - g - s) * Phi(b + exp(loga) * theta), {TRAIT}, g + s ~ 1, nl = TRUE",
        "bernoulli('identity')",
        f"""{TRAIT_PRIORS} + prior(beta(2, 8), nlpar = g, lb = 0, ub = 1) +
        prior(exponential(5), nlpar = s, lb = 0, ub = 0.3)""",
    ),
    **{
        f"{family} {link}": Case(
            "rating ~ x + (1 |i| item) + (1 | person), disc ~ 1 + (1 |i| item)",
            f"{family}('{link}')",
            "prior(normal(0, 2), class = sd, group = person)",
        )
        for family in ORDINAL
        for link in OGIVES
    },
    **{
        f"{family} by item": Case(
            # brms cannot give a sequential model's log likelihood for a binary item.
            f"{'level' if 'ratio' in family else 'score'} | thres(gr = item) ~ x + (1 | person)",
            f"{family}()",
            "prior(normal(1, 2), class = Intercept, group = i2) + "
            "prior(normal(-1, 3), class = Intercept, group = i3, coef = 2)",
        )
        for family in ORDINAL
    },
    **{
        f"{family} equidistant": Case(
            "rating ~ x + (1 | person)",
            f"{family}(threshold = 'equidistant')",
            "prior(normal(1, 2), class = delta)",
        )
        for family in ORDINAL
    },
    "equidistant by item": Case(
        "rating | thres(3, gr = item) ~ x + (1 | person)", "cumulative(threshold = 'equidistant')"
    ),
    "unused top category": Case("rating | thres(4) ~ x + (1 | person)", "acat()"),
    "fixed disc": Case("rating ~ x + (1 | person), disc = 1.7", "cumulative()"),
    "non-linear ordinal": Case(
        f"rating ~ b + exp(loga) * theta, {TRAIT}, nl = TRUE", "cumulative()", TRAIT_PRIORS
    ),
    **{
        f"{family} cs": Case(
            "rating ~ z + cs(x) + cs(format) + (1 | person), disc ~ 0 + z",
            f"{family}()",
            "prior(normal(0, 2)) + prior(normal(1, 1), coef = x)",
        )
        for family in ORDINAL[1:]
    },
    "cs by item": Case("rating ~ 1 + (cs(1) | item) + (1 | person)", "acat()"),
    "cs slopes by item": Case("rating ~ 1 + (cs(x) || item)", "acat()"),
    "categorical": Case("choice ~ x + (1 |p| person)", "categorical()"),
    "categorical refcat": Case(
        "choice ~ 1 + (1 | item), muc ~ x + (1 | item)",
        "categorical(refcat = 'b')",
        "prior(normal(1, 2), dpar = muc)",
    ),
    "gaussian": Case(f"time ~ x + offset(z) + {EFFECTS}", "gaussian()"),
    "gaussian log": Case("time ~ x + (1 | item), sigma ~ z + (1 | item)", "gaussian('log')"),
    "gaussian sigma": Case("time ~ x + (1 | item), sigma ~ z + (1 | item)", "gaussian()"),
    "lognormal": Case(f"time ~ x + offset(z) + {EFFECTS}", "lognormal()"),
    "lognormal sigma": Case("time ~ (1 |i| item), sigma ~ (1 |i| item)", "lognormal()"),
    "exgaussian": Case(f"time ~ x + {EFFECTS}", "exgaussian()"),
    "exgaussian log": Case("time ~ x + (1 | item), sigma = 3", "exgaussian('log')"),
    "exgaussian formulas": Case("time ~ (1 |i| item), sigma + beta ~ (1 |i| item)", "exgaussian()"),
    "weights": Case(f"y | weights(z) ~ {EFFECTS}"),
    "scaled weights": Case("rating | weights(z, scale = TRUE) ~ x", "cumulative()"),
    "offset": Case("y ~ x + offset(z) + offset(log(n)) + (1 | person)"),
    "ordinal offset": Case("rating ~ x + offset(z)", "sratio()"),
    "mo": Case(
        "y ~ mo(grade) + (1 | item)",
        priors="prior(dirichlet(c(1, 2, 3)), class = simo, coef = mograde1)",
    ),
    "mo crossed": Case("y ~ sex * mo(grade) + mo(grade):x"),
    "mo in a parameter": Case("y ~ a + x, a ~ 0 + mo(grade), nl = TRUE"),
    "mo by item": Case("y ~ mo(grade) + (mo(grade) | item)"),
    "gr by": Case(
        "y ~ (1 + x | gr(person, by = sex))",
        priors="prior(lkj(3), class = cor) + "
        "prior(gamma(2, 2), class = sd, group = person, coef = x)",
    ),
    "gr cor": Case("y ~ (0 + format | gr(person, cor = FALSE)) + (1 + x || item)"),
    "gr pw": Case("y ~ (1 | item) + (1 + x | gr(person, pw = pw))"),
    "nested": Case("y ~ (1 | school/(sex/person)) + (1 | format:item)"),
    "two blocks": Case(
        "y ~ a + b, a ~ (1 |i| item), b ~ 0 + (0 + x |i| item) + (0 + z | item), nl = TRUE"
    ),
    "four traits": Case("y ~ (0 + format + x | person)", priors="prior(lkj(2), class = cor)"),
    "contrasts": Case("y ~ sex + format + format:sex + late + x:format"),
    "cell means": Case("y ~ -1 + format + format:sex + x"),
    "plain intercept": Case("y ~ 0 + Intercept + format + x", priors="prior(normal(0, 3))"),
    "no cmc": Case("y ~ 0 + format + (0 + format | person), cmc = FALSE"),
    "no centring": Case("y ~ x + sex, center = FALSE"),
    "transforms": Case("y ~ scale(x) + I(x^2) + log(z) + factor(grade) + poly(z, 2)"),
    "splines": Case("y ~ bs(x, df = 5) + bs(z, knots = c(1, 1.5), degree = 2)"),
    "nested transforms": Case(
        "y ~ I(scale(x)^2) + scale(log(z), TRUE, FALSE) + poly(n, 2, raw = TRUE)"
    ),
    "reference levels": Case(
        "y ~ relevel(factor(format), ref = 'tf') + factor(grade, levels = 4:1)"
    ),
    "stated transforms": Case("y ~ scale(x, 1, 2) + I(z**2) + bs(n, 4, Boundary.knots = c(3, 9))"),
    "by in one term": Case("y ~ (1 | gr(person, by = sex)) + (0 + x | person)"),
    "two-level column": Case("y ~ a * sex + late * b, a + b ~ 1, nl = TRUE"),
}
