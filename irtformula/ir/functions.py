"""The functions of the expression language, each defined once for NumPy and for Stan."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from irtformula.ir.expressions import Expr, Named, Number, call, multiply

_LOG_PHI_SPLIT = -37.0


@dataclass(frozen=True)
class Function:
    numpy: Callable[..., np.ndarray]
    arity: int = 1
    public: bool = True
    """Whether formulas may call it."""
    expansion: Callable[..., Expr | None] | None = None
    """An equal form for Stan, from operations that it runs on whole vectors. Without one, Stan's
    function of the same name is called."""


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _log1m_exp(x: np.ndarray) -> np.ndarray:
    return np.log(-np.expm1(x))


def log_of_inv_logit(x: Expr, name: str = "prob") -> Expr:
    """For x above -709. Without the name, stanc would call its slow log_inv_logit instead."""
    return call("log", Named(name, call("inv_logit", x)))


def _expand_softplus(x: Expr) -> Expr:
    # Stan's own log1p_exp works one element at a time and takes three times as long.
    size = call("abs", x)
    return 0.5 * (x + size) - log_of_inv_logit(size, "inv_logit_abs")


def _expand_log_phi(x: Expr) -> Expr:
    # Phi underflows below the split. There the leading terms of its tail series take over.
    above = _expand_fmax(x, Number(_LOG_PHI_SPLIT))
    depth = (above - x) * (-1 / _LOG_PHI_SPLIT) + 1
    tail = 0.5 * _LOG_PHI_SPLIT**2 * (call("square", depth) - 1) + call("log", depth)
    return call("log", call("Phi", above)) - tail


def _expand_fmax(x: Expr, y: Expr) -> Expr:
    return 0.5 * (x + y + call("abs", x - y))


def _expand_pow(base: Expr, exponent: Expr) -> Expr | None:
    if isinstance(base, Number) and base.value > 0:
        return call("exp", math.log(base.value) * exponent)
    if isinstance(exponent, Number) and exponent.value in (1, 2, 3, 4):
        return multiply(*[base] * int(exponent.value))
    return None


FUNCTIONS: dict[str, Function] = {
    "abs": Function(np.abs),
    "atan": Function(np.arctan),
    "cos": Function(np.cos),
    "exp": Function(np.exp),
    "expm1": Function(np.expm1),
    "fmax": Function(np.maximum, 2, expansion=_expand_fmax),
    "fmin": Function(np.minimum, 2, expansion=lambda x, y: -_expand_fmax(-x, -y)),
    "inv": Function(lambda x: 1 / x),
    "inv_cloglog": Function(lambda x: -np.expm1(-np.exp(x))),
    "inv_logit": Function(lambda x: 1 / (1 + np.exp(-x))),
    "inv_Phi": Function(special.ndtri),
    "log": Function(np.log),
    "log10": Function(np.log10),
    "log1m": Function(lambda x: np.log1p(-x)),
    "log1m_exp": Function(_log1m_exp),
    "log1p": Function(np.log1p),
    "log1p_exp": Function(_softplus, expansion=_expand_softplus),
    "log2": Function(np.log2),
    "logit": Function(special.logit),
    "Phi": Function(special.ndtr),
    "Phi_approx": Function(lambda x: special.expit(0.07056 * x**3 + 1.5976 * x)),
    "pow": Function(np.power, 2, expansion=_expand_pow),
    "sin": Function(np.sin),
    "sqrt": Function(np.sqrt),
    "square": Function(np.square),
    "tanh": Function(np.tanh),
    "log_Phi": Function(special.log_ndtr, public=False, expansion=_expand_log_phi),
    # These appear only in what is worked out before sampling.
    "at_least": Function(lambda x, y: 1.0 * (x >= y), 2, public=False),
    "equal": Function(lambda x, y: 1.0 * (x == y), 2, public=False),
    "lgamma": Function(special.gammaln, public=False),
}

R_SPELLINGS = {
    "fabs": "abs",
    "plogis": "inv_logit",
    "pmax": "fmax",
    "pmin": "fmin",
    "pnorm": "Phi",
    "qlogis": "logit",
    "qnorm": "inv_Phi",
    "softplus": "log1p_exp",
}
