"""Links from a predictor to a probability, with both tails kept precise."""

from collections.abc import Callable
from dataclasses import dataclass

from irtformula.ir.expressions import Expr, call


@dataclass(frozen=True)
class Ogive:
    """A distribution function F, with 1 - F and the logarithms of both."""

    function: str
    complement: Callable[[Expr], Expr]
    log: Callable[[Expr], Expr]
    log_complement: Callable[[Expr], Expr]

    def __call__(self, x: Expr) -> Expr:
        return call(self.function, x)


OGIVES = {
    "logit": Ogive(
        "inv_logit",
        complement=lambda x: call("inv_logit", -x),
        log=lambda x: -call("log1p_exp", -x),
        log_complement=lambda x: -call("log1p_exp", x),
    ),
    "probit": Ogive(
        "Phi",
        complement=lambda x: call("Phi", -x),
        log=lambda x: call("log_Phi", x),
        log_complement=lambda x: call("log_Phi", -x),
    ),
    "cloglog": Ogive(
        "inv_cloglog",
        complement=lambda x: call("exp", -call("exp", x)),
        log=lambda x: call("log1m_exp", -call("exp", x)),
        log_complement=lambda x: -call("exp", x),
    ),
}
OGIVE_OF_FUNCTION = {ogive.function: ogive for ogive in OGIVES.values()}


def log_probability(probability: Expr) -> Expr:
    """The logarithm, kept finite where a probability underflows to zero."""
    return call("log", probability + 1e-300)
