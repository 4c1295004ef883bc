"""Small models that between them take every path through the passes and the Stan writer."""

import warnings

import numpy as np
import simulated

import irtformula as irt

SLOPE = "theta ~ 0 + (1 | person); beta + logalpha ~ 1 + (1 |i| item)"
GUESS = "nlf(g ~ inv_logit(logitg)); logitg ~ 1 + (1 | item)"
FORMULAS = {
    "rasch": simulated.RASCH,
    "two_pl": simulated.TWO_PL,
    "two_traits": simulated.TWO_TRAITS,
    "graded": "score | thres(gr = item) ~ 1 + (1 | person); disc ~ 1 + (1 | item); cumulative()",
    "no_groups": "y ~ age + domain",
    "persons_alone": "y ~ 1 + (1 | person)",
    "fixed_items": "y ~ 0 + item + age + (1 | person); family(bernoulli, probit)",
    "cloglog": "y ~ sex * domain + x + offset(b) + (1 | item) + (1 | person); bernoulli(cloglog)",
    "nested": "y ~ age + (1 | school/person) + (1 | domain/item)",
    "testlets": "y ~ 0 + item + (1 | person) + (0 + domain || person)",
    "testlets_in_schools": "y ~ age + (1 | school/person) + (0 + domain || person) + (1 | item)",
    "trait_twice": "y ~ theta + even * theta; theta ~ 0 + age + (1 | person)",
    "general_twice": "y ~ theta + even * (theta + extra); theta ~ 0 + age + (1 | person); "
    "extra ~ 0 + (1 | person)",
    "graded_bifactor": "score ~ (1 | item) + (0 + domain || person) + (1 | person); cumulative()",
    "q_matrix": "y ~ d + exp(la) * (one + even * two + (1 - even) * three); "
    "la + d ~ 1 + (1 | item); one + two + three ~ 0 + (1 | person)",
    "pairs": "y ~ 1 + (1 | person) + (1 | person:domain) + (1 | item)",
    "dif": "y ~ sex + (0 + sex | item) + (1 | person)",
    "person_slope": "y ~ 1 + (1 | item) + (0 + x | person)",
    "row_slopes": "y ~ x + (1 + x | item) + (1 + x | person)",
    "by": "y ~ sex + (1 | item) + (1 | gr(person, by = sex))",
    "by_correlated": "y ~ 1 + (0 + domain | gr(person, by = sex)); prior(lkj(2), class = cor)",
    "pw": "y | weights(w) ~ 1 + (1 | item) + (1 + domain | gr(person, pw = age / 10))",
    "weights": "y | weights(w) ~ 1 + (1 | item) + (1 | person)",
    "monotonic": "y ~ mo(grade) * domain + (1 | item) + (1 | person)",
    "difficulty": "y ~ exp(la) * (theta - d) + h; theta ~ 0 + age + (1 | person); "
    "la + d ~ 1 + (1 | item); h ~ 0 + I(grade)",
    "three_pl": f"y ~ g + (1 - g) * inv_logit(beta + exp(logalpha) * theta); {SLOPE}; {GUESS}; "
    "bernoulli(identity)",
    "four_pl": f"y ~ g + (0.95 - g) * Phi(beta + exp(logalpha) * theta); {SLOPE}; {GUESS}; "
    "bernoulli(identity)",
    "correlated_asymptotes": "y ~ g + (1 - g) * inv_logit(u) * inv_logit(beta + exp(la) * theta); "
    "nlf(g ~ inv_logit(logitg)); theta ~ 0 + (1 | person); la + u ~ 1 + (1 |i| item); "
    "logitg ~ domain + (1 |i| item); beta ~ 1 + (1 + sex |i| item); bernoulli(identity)",
    "guessing_at_fixed_items": "y ~ g + (1 - g) * inv_logit(d + exp(la) * theta); "
    "g + la + d ~ 0 + item; theta ~ 0 + (1 | person); bernoulli(identity); "
    "prior(beta(2, 8), nlpar = g); prior(constant(0.2), nlpar = la, coef = itemi02)",
    "product": "y ~ inv_logit(first) * inv_logit(second); first + second ~ 1 + (1 |p| person); "
    "bernoulli(identity)",
    "curved": f"y ~ beta + exp(logalpha) * tanh(theta) + theta^3 / 9 + fmax(b, 0); {SLOPE}",
    "loadings": "y ~ d + exp(la) * theta; theta ~ 0 + (0 + domain | person); la + d ~ 0 + item; "
    "prior(constant(0.2), nlpar = la, coef = itemi02)",
    "bounded": "y ~ d + slope * theta; theta ~ 0 + (1 | person); slope ~ 0 + item; "
    "d ~ 1 + (1 | item); "
    "prior(lognormal(0, 1), nlpar = slope); prior(constant(1), nlpar = slope, coef = itemi01); "
    "prior(uniform(-3, 2), nlpar = d); prior(gamma(2, 3), class = sd, nlpar = d)",
    "fixed_slopes": "y ~ d + exp(la) * theta; la + d ~ 0 + item; theta ~ 0 + (1 | person)",
    "covariate_twice": "y ~ mo(grade) + (mo(grade) | item) + (1 | person)",
    "generated_names": "y ~ exp(raw) * ability; raw ~ 0 + item; "
    "ability ~ 1 + (1 | booklet) + (1 | group) + (1 | gr(person, by = sex))",
    # Compiling is slow, so these three crowd the rarer constructs into few programs.
    "crowded_steps": "score | weights(w) ~ item + cs(sex) + mo(grade) + (cs(1) | domain) "
    "+ (1 | gr(person, by = sex)); sratio(probit, threshold = equidistant)",
    "crowded_times": "time ~ (1 | item) + (0 + domain |p| gr(person, by = sex, pw = age / 10)); "
    "beta ~ (1 |p| gr(person, by = sex, pw = age / 10)); exgaussian(); "
    "prior(constant(1), class = sd, group = person, coef = domainwords)",
    "crowded_rows": "score | thres(gr = item) ~ tanh(u) / exp(v) + u^2; u ~ 0 + (1 + x | person); "
    "v ~ 0 + (1 | item); cumulative(cloglog); "
    "prior(constant(-1), class = Intercept, group = i02, coef = 1); "
    "prior(constant(1), class = Intercept, group = i02, coef = 3)",
    "rating_scale": "score ~ age + (1 | item) + (1 | person); acat()",
    "partial_credit": "score | thres(gr = item) ~ (1 | person); disc ~ 0 + item; acat()",
    "acat_probit": "score | thres(gr = item) ~ cs(sex) + (1 | person); acat(probit)",
    "pooled_steps": "score ~ (cs(1) | item) + (1 | person); sratio()",
    "continuation": "score ~ cs(domain) + (1 | person); cratio(cloglog)",
    "graded_probit": "score ~ age + (1 | item) + (1 | person); cumulative(probit)",
    "equidistant": "score | thres(gr = item) ~ (1 | person); cumulative(threshold = equidistant)",
    "anchored": "score | thres(gr = item) ~ (1 | person); cumulative(); "
    + "; ".join(
        f"prior(constant({value}), class = Intercept, group = {item}, coef = {step})"
        for item, step, value in [("i01", 2, 0), ("i02", 1, -1), ("i02", 3, 1)]
    ),
    "nominal": "score ~ age + (1 | item) + (1 |p| person); categorical()",
    "nominal_slopes": "score ~ exp(la) * theta + d; theta ~ 0 + (1 | person); la + d ~ 1; "
    "mu2 ~ 1 + (1 | item); categorical()",
    "binomial": "score | trials(grade + 3) ~ 1 + (1 | item) + (1 | person); binomial()",
    "gaussian": "time ~ age + (1 | item) + (1 | person); gaussian(log)",
    "lognormal": "time ~ (1 | person); sigma ~ 1 + (1 | item); lognormal()",
    "exgaussian": "time ~ (1 |p| person); beta ~ (1 |p| person); sigma = 0.5; exgaussian()",
}


def table(share=1.0):
    """Ten persons by four items. `share` keeps that part of the responses."""
    rng = np.random.default_rng(1)
    data = simulated.binary(persons=10, items=4)
    number = data["person"].str[1:].astype(int)
    data = data.assign(
        school=np.where(number > 5, "north", "south"),
        sex=np.where(number % 3, "f", "m"),
        grade=1 + number % 3,
        even=1 * (data["domain"] == "words"),
        x=rng.normal(size=len(data)),
        w=rng.uniform(0.5, 2, len(data)),
        time=rng.lognormal(0, 0.4, len(data)),
        score=np.minimum(1 + (number + data.index // 3) % 4, np.where(data["item"] == "i04", 3, 4)),
    )
    data = data.assign(booklet=data["school"], group=data["grade"])
    return data.drop(columns="theta").sample(frac=share, random_state=1)


def model(name, share=1.0, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt.DataWarning)
        return irt.Model(FORMULAS[name], table(share), **options)
