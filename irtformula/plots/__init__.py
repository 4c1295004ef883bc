"""Figures of fits and their checks. Each function takes `ax` and returns the figure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from irtformula.plots.agreement import estimates
from irtformula.plots.assumptions import (
    dimensionality,
    item_statistics,
    mokken,
    monotonicity,
    score_distribution,
)
from irtformula.plots.covariates import effects
from irtformula.plots.group_differences import dif
from irtformula.plots.intervals import ability_distribution, items, persons
from irtformula.plots.misfit import (
    dependence,
    global_fit,
    item_fit,
    person_fit,
    predictive,
    score_groups,
)
from irtformula.plots.response_curves import curves, information
from irtformula.plots.wright import wright_map

if TYPE_CHECKING:
    from irtformula.plots.comparing import comparison, pareto_k, prior_posterior, sensitivity

__all__ = [
    "ability_distribution",
    "comparison",
    "curves",
    "dependence",
    "dif",
    "dimensionality",
    "effects",
    "estimates",
    "global_fit",
    "information",
    "item_fit",
    "item_statistics",
    "items",
    "mokken",
    "monotonicity",
    "pareto_k",
    "person_fit",
    "persons",
    "predictive",
    "prior_posterior",
    "score_distribution",
    "score_groups",
    "sensitivity",
    "wright_map",
]


def __getattr__(name: str) -> Any:
    """The figures of comparisons load on first use, because ArviZ takes seconds to import."""
    if name in __all__:
        return getattr(import_module("irtformula.plots.comparing"), name)
    raise AttributeError(f"module 'irtformula.plots' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
