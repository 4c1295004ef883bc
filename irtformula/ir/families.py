"""The response families. Stan text and NumPy values both come from these entries."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import numpy as np

from irtformula.ir.algebra import asymptotes
from irtformula.ir.expressions import (
    ONE,
    RESPONSE,
    STEP,
    TRIALS,
    Expr,
    Known,
    Leaf,
    Named,
    OverSteps,
    add,
    call,
    unnamed,
)
from irtformula.ir.functions import log_of_inv_logit
from irtformula.ir.links import OGIVES, Ogive, log_probability

_FAR = 40.0
_SIGN = Known("sign", 2 * RESPONSE - 1)
_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Scale(Enum):
    """What kind of value a response is."""

    BINARY = "binary"
    ORDINAL = "ordinal"
    NOMINAL = "nominal"
    COUNT = "count"
    REAL = "real"
    POSITIVE = "positive"


@dataclass(frozen=True)
class Inputs:
    """What a family is given."""

    link: str
    values: Mapping[str, Expr]
    """`mu` on the scale of its link, and the other parameters on their own scale. A nominal
    family has one `mu` for each category, in order. An ordinal one also has `threshold`, and
    `steps`, the number of thresholds that a row has."""

    def __getitem__(self, name: str) -> Expr:
        return self.values[name]

    @property
    def ogive(self) -> Ogive:
        return OGIVES[self.link]

    @cached_property
    def location(self) -> Expr:
        """`mu` through the inverse link."""
        if self.link in OGIVES:
            return self.ogive(self["mu"])
        return call("exp", self["mu"]) if self.link == "log" else self["mu"]


Sampler = Callable[[np.random.Generator, Callable[[Expr], np.ndarray], Inputs], np.ndarray]


@dataclass(frozen=True)
class Auxiliary:
    """A positive parameter besides `mu`. With a formula it has a log link."""

    prior: str | None
    """The default without a formula; None fixes it at 1. `{scale}` follows the response."""
    intercept_prior: str


@dataclass(frozen=True)
class StanDistribution:
    """The right side of the plain program's sampling statement."""

    name: str
    arguments: tuple[Expr, ...]
    is_built_in: bool = True
    """If False, the program defines `name` in its functions block."""


@dataclass(frozen=True)
class Family:
    name: str
    scale: Scale
    equation: str
    """For people. {y} is the response, {F} the inverse link and {mean} is {F}(mu)."""
    links: tuple[str, ...]
    log_density: Callable[[Inputs], Expr]
    distribution: Callable[[Inputs], StanDistribution]
    """The same density by name. Its `threshold` is a vector, and binomial also gets `trials`."""
    auxiliaries: Mapping[str, Auxiliary] = field(default_factory=dict)
    mean: Callable[[Inputs], Expr] | None = None
    sample: Sampler | None = None
    """Families with categories need neither: both follow from the categories' probabilities."""
    ordered_thresholds: bool = False
    shortcut: Callable[[Inputs], Expr | None] = lambda _: None
    """The log density in a form that is cheaper for Stan, but shows no sufficient statistics."""

    @property
    def has_categories(self) -> bool:
        return self.scale in (Scale.BINARY, Scale.ORDINAL, Scale.NOMINAL)

    def __reduce__(self) -> tuple[Callable[[str], Family], tuple[str]]:
        # Models travel to worker processes, and the entries hold lambdas.
        return _family_named, (self.name,)


def _log_successes(inputs: Inputs, successes: Expr, trials: Expr) -> Expr:
    """The log probability of one given sequence of successes and failures."""
    mu, failures = inputs["mu"], Known("failures", trials - successes)
    if inputs.link == "logit":
        return successes * mu - trials * call("log1p_exp", mu)
    if inputs.link == "probit" and trials == ONE:
        return inputs.ogive.log(Named("signed", _SIGN * mu))
    if inputs.link in OGIVES:
        return successes * inputs.ogive.log(mu) + failures * inputs.ogive.log_complement(mu)
    form = asymptotes(mu)
    if form is None:
        return _log_either(successes, failures, trials, [(ONE, mu)])
    argument = Named("curve", form.argument)
    shares = Named("below", form.ogive.complement(argument)), Named("above", form.ogive(argument))
    return _log_either(successes, failures, trials, list(zip(shares, form.ends, strict=True)))


def _log_either(
    successes: Expr, failures: Expr, trials: Expr, parts: Sequence[tuple[Expr, Expr]]
) -> Expr:
    """For a success probability that is a mixture, with (share, probability) parts."""
    if trials == ONE:
        probabilities = [
            share * Named("prob", successes * p + failures * (1 - p)) for share, p in parts
        ]
        return log_probability(add(*probabilities))
    success = log_probability(add(*(share * p for share, p in parts)))
    failure = log_probability(add(*(share * (1 - p) for share, p in parts)))
    return successes * success + failures * failure


def _binomial(inputs: Inputs) -> Expr:
    ways = call("lgamma", TRIALS + 1) - call("lgamma", RESPONSE + 1)
    ways -= call("lgamma", TRIALS - RESPONSE + 1)
    return Known("log_ways", ways) + _log_successes(inputs, RESPONSE, TRIALS)


_PASSED = Known("passed", call("at_least", RESPONSE, STEP))


def _exists(inputs: Inputs) -> Expr:
    return Known("exists", call("at_least", inputs["steps"], STEP))


def _stopped(inputs: Inputs) -> Expr:
    """Whether this is the first step that the response did not pass."""
    return Known("stopped", call("equal", RESPONSE + 1, STEP) * _exists(inputs))


def _sum_steps(body: Expr) -> Expr:
    return OverSteps("sum", (body,))


def _margin(inputs: Inputs, threshold: Expr) -> Expr:
    return Named("margin", inputs["disc"] * (inputs["mu"] - threshold))


def _cumulative(inputs: Inputs) -> Expr:
    has_low = Known("has_low", call("at_least", RESPONSE, 1))
    has_high = Known("has_high", call("at_least", inputs["steps"], RESPONSE + 1))
    reached = Known("reached", call("equal", RESPONSE, STEP))
    low = Named("lower_threshold", _sum_steps(reached * inputs["threshold"]))
    high = Named("upper_threshold", _sum_steps(_stopped(inputs) * inputs["threshold"]))
    over_low, over_high, ogive = _margin(inputs, low), _margin(inputs, high), inputs.ogive
    if inputs.link == "logit":
        # F(a) - F(b) = F(a) (1 - F(b)) (1 - exp(b - a)), and b - a is free of the ability.
        inner = Known("is_inner", has_low * has_high)
        gap = Named("gap", inner * inputs["disc"] * (high - low) + Known("is_outer", 1 - inner))
        # A missing threshold is as far off as makes F exactly 1, which costs less than a mask.
        under = has_high * -over_high + Known("far_above", _FAR * (1 - has_high))
        over = has_low * over_low + Known("far_below", _FAR * (1 - has_low))
        tails = log_probability(ogive(Named("under", under)) * ogive(Named("over", over)))
        return tails + inner * call("log1m_exp", -gap)
    # F(a) - F(b) = F(a) (1 - F(b)) - (1 - F(a)) F(b), which cancels in neither tail.
    under_high = has_high * ogive(-over_high) + Known("is_top", 1 - has_high)
    above_low = has_low * ogive.complement(-over_low) + Known("is_bottom", 1 - has_low)
    outside = has_high * has_low * ogive.complement(-over_high) * ogive(-over_low)
    return log_probability(under_high * above_low - outside)


def _adjacent(inputs: Inputs) -> Expr:
    odds = _margin(inputs, inputs["threshold"])
    if inputs.link == "logit":
        threshold_sum = Named("threshold_sum", _sum_steps(_PASSED * inputs["threshold"]))
        gained = inputs["disc"] * (RESPONSE * inputs["mu"] - threshold_sum)
    else:
        odds = Named("odds", inputs.ogive.log(odds) - inputs.ogive.log_complement(odds))
        gained = _sum_steps(_PASSED * odds)
    return gained - Named("normaliser", OverSteps("normalise", (odds, _exists(inputs))))


def _stopping(inputs: Inputs) -> Expr:
    stop, ogive = -_margin(inputs, inputs["threshold"]), inputs.ogive
    return _sum_steps(_PASSED * ogive.log_complement(stop) + _stopped(inputs) * ogive.log(stop))


def _continuing(inputs: Inputs) -> Expr:
    go_on, ogive = _margin(inputs, inputs["threshold"]), inputs.ogive
    return _sum_steps(_PASSED * ogive.log(go_on) + _stopped(inputs) * ogive.log_complement(go_on))


def _categorical(inputs: Inputs) -> Expr:
    utilities = list(inputs.values.values())
    chosen = (Known("chose", call("equal", RESPONSE, k)) * mu for k, mu in enumerate(utilities))
    return add(*chosen) - _log_sum_exp(utilities)


def _log_sum_exp(values: list[Expr]) -> Expr:
    """By halves, so that many categories do not make a deep expression."""
    if len(values) == 1:
        return values[0]
    middle = (len(values) + 1) // 2
    left, right = _log_sum_exp(values[:middle]), _log_sum_exp(values[middle:])
    return Named("normaliser", left + call("log1p_exp", right - left))


def _normal(value: Expr, inputs: Inputs) -> Expr:
    residual = (value - inputs.location) / inputs["sigma"]
    return -0.5 * call("square", residual) - call("log", inputs["sigma"]) - _LOG_ROOT_TWO_PI


def _lognormal(inputs: Inputs) -> Expr:
    log_response = Known("log_y", call("log", RESPONSE))
    return _normal(log_response, inputs) - log_response


def _exgaussian(inputs: Inputs) -> Expr:
    sigma, beta = inputs["sigma"], inputs["beta"]
    excess = Named("excess", RESPONSE - inputs.location + beta)
    ratio = Named("ratio", sigma / beta)
    exponential = 0.5 * call("square", ratio) - excess / beta - call("log", beta)
    return exponential + call("log_Phi", excess / sigma - ratio)


def _name_binary(inputs: Inputs, name: str, *trials: Expr) -> StanDistribution:
    if inputs.link == "logit":
        return StanDistribution(f"{name}_logit", (*trials, inputs["mu"]))
    return StanDistribution(name, (*trials, inputs.location))


def _name_ordinal(inputs: Inputs, family: str, is_descending: bool) -> StanDistribution:
    """Return a user-defined distribution of the inverse link's argument at each threshold."""
    mu, threshold = inputs["mu"], inputs["threshold"]
    argument = inputs["disc"] * (mu - threshold if is_descending else threshold - mu)
    return StanDistribution(f"{family}_{inputs.link}", (argument,), is_built_in=False)


def _name_cumulative(inputs: Inputs) -> StanDistribution:
    name = {"logit": "ordered_logistic", "probit": "ordered_probit"}.get(inputs.link)
    # The built-ins reject thresholds that cs() has put out of order, even unobserved ones.
    if name is None or not isinstance(inputs["threshold"], Leaf):
        return _name_ordinal(inputs, "cumulative", is_descending=False)
    return StanDistribution(name, tuple(inputs["disc"] * inputs[x] for x in ("mu", "threshold")))


def _name_adjacent(inputs: Inputs) -> StanDistribution:
    if inputs.link != "logit":
        return _name_ordinal(inputs, "acat", is_descending=True)
    log_odds = call("append_row", 0, unnamed(_margin(inputs, inputs["threshold"])))
    return StanDistribution("categorical_logit", (call("cumulative_sum", log_odds),))


_PROBABILITY_LINKS = (*OGIVES, "identity")
_DISC = {"disc": Auxiliary(None, "normal(0, 1)")}
_SIGMA = {"sigma": Auxiliary("student_t(3, 0, {scale})", "student_t(3, 0, {scale})")}

_ENTRIES = (
    Family(
        "bernoulli",
        Scale.BINARY,
        "P({y} = success) = {mean}",
        _PROBABILITY_LINKS,
        lambda i: _log_successes(i, RESPONSE, ONE),
        lambda i: _name_binary(i, "bernoulli"),
        shortcut=lambda i: log_of_inv_logit(_SIGN * i["mu"]) if i.link == "logit" else None,
    ),
    Family(
        "cumulative",
        Scale.ORDINAL,
        "P({y} <= k) = {F}(disc * (threshold[k] - mu))",
        tuple(OGIVES),
        _cumulative,
        _name_cumulative,
        _DISC,
        ordered_thresholds=True,
    ),
    Family(
        "acat",
        Scale.ORDINAL,
        "P({y} = k + 1 | {y} is k or k + 1) = {F}(disc * (mu - threshold[k]))",
        tuple(OGIVES),
        _adjacent,
        _name_adjacent,
        _DISC,
    ),
    Family(
        "sratio",
        Scale.ORDINAL,
        "P({y} = k | {y} >= k) = {F}(disc * (threshold[k] - mu))",
        tuple(OGIVES),
        _stopping,
        lambda i: _name_ordinal(i, "sratio", is_descending=False),
        _DISC,
    ),
    Family(
        "cratio",
        Scale.ORDINAL,
        "P({y} > k | {y} >= k) = {F}(disc * (mu - threshold[k]))",
        tuple(OGIVES),
        _continuing,
        lambda i: _name_ordinal(i, "cratio", is_descending=True),
        _DISC,
    ),
    Family(
        "categorical",
        Scale.NOMINAL,
        "P({y} = k) is proportional to exp(mu[k]); the reference has mu = 0",
        ("logit",),
        _categorical,
        lambda i: StanDistribution("categorical_logit", (call("vector", *i.values.values()),)),
    ),
    Family(
        "binomial",
        Scale.COUNT,
        "{y} ~ binomial(trials, {mean})",
        _PROBABILITY_LINKS,
        _binomial,
        lambda i: _name_binary(i, "binomial", i["trials"]),
        mean=lambda i: TRIALS * i.location,
        sample=lambda rng, at, i: rng.binomial(at(TRIALS).astype(int), at(i.location).clip(0, 1)),
    ),
    Family(
        "gaussian",
        Scale.REAL,
        "{y} ~ normal({mean}, sigma)",
        ("identity", "log"),
        lambda i: _normal(RESPONSE, i),
        lambda i: StanDistribution("normal", (i.location, i["sigma"])),
        _SIGMA,
        mean=lambda i: i.location,
        sample=lambda rng, at, i: rng.normal(at(i.location), at(i["sigma"])),
    ),
    Family(
        "lognormal",
        Scale.POSITIVE,
        "log({y}) ~ normal(mu, sigma)",
        ("identity",),
        _lognormal,
        lambda i: StanDistribution("lognormal", (i.location, i["sigma"])),
        _SIGMA,
        mean=lambda i: call("exp", i.location + 0.5 * call("square", i["sigma"])),
        sample=lambda rng, at, i: rng.lognormal(at(i.location), at(i["sigma"])),
    ),
    Family(
        "exgaussian",
        Scale.REAL,
        "{y} ~ normal({mean} - beta, sigma) + exponential with mean beta",
        ("identity", "log"),
        _exgaussian,
        # Stan's exp_mod_normal underflows to zero at every response once sigma > 38 * beta.
        lambda i: StanDistribution(
            "ex_gaussian", (i.location, i["sigma"], i["beta"]), is_built_in=False
        ),
        _SIGMA | {"beta": Auxiliary("gamma(1, 0.1)", "normal(1.7, 1.3)")},
        mean=lambda i: i.location,
        sample=lambda rng, at, i: (
            rng.normal(at(i.location - i["beta"]), at(i["sigma"])) + rng.exponential(at(i["beta"]))
        ),
    ),
)
FAMILIES = {family.name: family for family in _ENTRIES}

OTHER_BRMS_FAMILIES = frozenset(
    """asym_laplace Beta beta beta_binomial com_poisson cox custom_family dirichlet
    dirichlet_multinomial discrete_weibull exponential frechet Gamma gamma gen_extreme_value
    geometric hurdle_cumulative hurdle_gamma hurdle_lognormal hurdle_negbinomial hurdle_poisson
    inverse.gaussian logistic_normal mixture multinomial negbinomial poisson shifted_lognormal
    skew_normal student von_mises weibull wiener xbeta zero_inflated_beta
    zero_inflated_beta_binomial zero_inflated_binomial zero_inflated_negbinomial
    zero_inflated_poisson zero_one_inflated_beta""".split()  # noqa: SIM905
)


def _family_named(name: str) -> Family:
    return FAMILIES[name]
