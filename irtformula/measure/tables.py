"""Posterior summaries as columns, and how many draws a computation uses."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from irtformula.errors import ResultError, suggestion
from irtformula.ir.model import Draws
from irtformula.numeric.evaluate import thin
from irtformula.posterior.summary import describe

SUFFIXES = ("", "_sd", "_lower", "_upper")


def describe_draws(values: np.ndarray, prob: float) -> np.ndarray:
    """Mean, sd, lower and upper over the first axis. One draw has NaN for the last three."""
    summary = describe(values, prob)
    if len(values) == 1:
        summary[1:] = np.nan
    return summary


def summary_columns(name: str, values: np.ndarray, prob: float) -> dict[str, np.ndarray]:
    """`x`, `x_sd`, `x_lower` and `x_upper`, over the first axis."""
    return named_columns(name, describe_draws(values, prob))


def named_columns(name: str, summary: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    return {name + suffix: np.ravel(x) for suffix, x in zip(SUFFIXES, summary, strict=False)}


def trait_columns(names: list[str], summary: np.ndarray) -> dict[str, np.ndarray]:
    """From a summary whose last axis is the traits'."""
    parts = (named_columns(name, summary[..., k]) for k, name in enumerate(names))
    return {name: values for part in parts for name, values in part.items()}


def compute_weighted_variance(values: np.ndarray, weights: np.ndarray, axis: int = 0) -> np.ndarray:
    """The variance under sampling weights. With equal weights it is the one with ddof=1."""
    deviations = values - np.average(values, axis=axis, weights=weights, keepdims=True)
    correction = 1 - np.square(weights).sum() / weights.sum() ** 2
    return np.average(np.square(deviations), axis=axis, weights=weights) / correction


def affordable(values: Draws, asked: int | None, share: float, least: int = 400) -> Draws:
    """The draws asked for; else as many as fit if each takes this `share` of the effort."""
    if asked is None:
        return thin(values, max(least, int(1 / share)))
    return thin(values, whole_number(asked, "draws"))


def whole_number(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ResultError(f"{name} is a whole number, 1 or more, not {value!r}.")
    return int(value)


def require_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ResultError(f"{name} cannot be {value!r}. {suggestion(str(value), choices)}")
