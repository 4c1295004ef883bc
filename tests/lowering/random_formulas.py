"""Random models, mostly well formed, and random damage to them."""

import re

NUMBERS = ["x", "age", "length", "time", "rating"]
FACTORS = ["sex", "domain", "choice", "item", "school"]
GROUPS = ["person", "item", "school/person", "person:domain", "gr(person, by = sex)", "rating"]
GROUPS += ["gr(person, pw = age)", "gr(item, cor = FALSE)"]
TRANSFORMS = ["scale({})", "I({}^2)", "poly({}, 2)", "bs({}, df = 4)", "offset({})", "exp({})"]
TRANSFORMS += ["factor({})", "mo({})", "cs({})", "log({})", "relevel({}, 1)"]
LEFT_SIDES = {
    "bernoulli": ["y", "y | weights(time)"],
    "bernoulli(identity)": ["y"],
    "binomial(probit)": ["rating | trials(age)"],
    "cumulative": ["rating", "rating | thres(gr = item)"],
    "acat(threshold = equidistant)": ["rating | thres(4)", "rating | thres(gr = domain)"],
    "cratio(cloglog)": ["rating", "y"],
    "categorical": ["choice"],
    "exgaussian": ["time"],
    "lognormal": ["time"],
}
PRIORS = ["normal(0, 1)", "constant(1)", "constant(0)", "beta(2, 8)", "flat", "lkj(2)", "''"]
TARGETS = ["b", "sd", "Intercept", "cor", "b, nlpar = a", "sd, nlpar = b", "b, lb = 0", "delta"]
DEBRIS = [*"()|~+-*/:^,;=01.`'", "1e308", "-1", "TRUE", "NA", "Inf", "c()", "Intercept", "mu", "y"]
DEBRIS += ["disc", "sigma", "muB", "a", "nlf", "gr", "x", "item", "0.5", "''", "1:3", "x = 1"]


def random_model(rng):
    family = rng.choice(list(LEFT_SIDES))
    left = rng.choice(LEFT_SIDES[family])
    statements = [f"{left} ~ {linear(rng)}"]
    if rng.random() < 0.5:
        main = arithmetic(rng, 3)
        main = f"0.2 + 0.8 * inv_logit({main})" if "identity" in family else main
        used = [name for name in "abd" if re.search(rf"\b{name}\b", main)]
        statements = [f"{left} ~ {main}", *(f"{name} ~ {linear(rng)}" for name in used)]
    if left.startswith(("time", "rating")) and rng.random() < 0.3:
        statements.append(f"{'sigma' if left == 'time' else 'disc'} ~ {linear(rng)}")
    if rng.random() < 0.3:
        statements.append(f"prior({rng.choice(PRIORS)}, {rng.choice(TARGETS)})")
    return "; ".join([*statements, f"family({family})"])


def damaged(rng, text):
    tokens = re.findall(r"[\w.]+|.", text)
    for _ in range(rng.randint(1, 2)):
        place = rng.choice([k for k, token in enumerate(tokens) if token != " "])
        tokens[place : place + rng.randint(0, 1)] = [rng.choice([*DEBRIS, ""])]
    return "".join(tokens)


def linear(rng):
    parts = [rng.choice("01"), *(term(rng) for _ in range(rng.randint(0, 2)))]
    for group in rng.sample(GROUPS, rng.randint(0, 2)):
        slopes = rng.choice(["1", "1", "1", f"1 + {term(rng)}", f"0 + {term(rng)}", "cs(1)"])
        parts.append(f"({slopes} {rng.choice(['|', '|', '||', '|i|'])} {group})")
    return " + ".join(parts)


def term(rng):
    chance = rng.random()
    if chance < 0.2:
        return f"{term(rng)} {rng.choice(':*/')} {term(rng)}"
    if chance < 0.45:
        return rng.choice(TRANSFORMS).format(rng.choice(NUMBERS))
    return rng.choice(NUMBERS + FACTORS)


def arithmetic(rng, depth):
    chance = rng.random()
    if depth == 0 or chance < 0.15:
        return rng.choice([*"aabbd", "x", "length", "sex", "2", "0"])
    if chance < 0.4:
        function = rng.choice(["exp", "exp", "inv_logit", "Phi", "log", "sqrt", "-"])
        return f"{function}({arithmetic(rng, depth - 1)})"
    return f"({arithmetic(rng, depth - 1)} {rng.choice('++-**/^')} {arithmetic(rng, depth - 1)})"
