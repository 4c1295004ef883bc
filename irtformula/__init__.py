"""Bayesian item response theory from brms-style formulas."""

from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from irtformula.errors import (
    ConvergenceWarning,
    DataError,
    DataWarning,
    Error,
    FormulaError,
    ModelError,
    PriorError,
    ResultError,
    SamplingError,
    StorageError,
    ToolchainError,
)

__version__ = version("irtformula")

# In a checkout, the grammar and the Stan templates lie beside the package and not inside it.
if not Path(__file__).with_name("grammar").is_dir():
    __path__.append(str(Path(__file__).parents[1]))

# Public names load on first use, because pandas, SciPy and ArviZ take seconds to import.
_HOMES: dict[str, str] = {
    "Fit": "result",
    "Model": "model",
    "Prior": "syntax.priors",
    "anchors": "anchoring",
    "attach_coding": "data.provenance",
    "bayes_factor": "checks.savage_dickey",
    "build_formula": "keywords",
    "coef": "measure.group_effects",
    "compare": "checks.comparison",
    "compose": "data.composing",
    "conditional_effects": "measure.conditional",
    "curves": "measure.item_curves",
    "describe_theta_scale": "measure.scale_description",
    "dif": "checks.differential",
    "dimensionality": "checks.factor_structure",
    "explained_variance": "measure.group_effects",
    "fit": "model",
    "fit_many": "batch.many",
    "fit_wide": "wide",
    "from_items": "measure.known_items",
    "from_parameters": "measure.parameters",
    "global_fit": "checks.dependence",
    "hypothesis": "measure.hypotheses",
    "information": "measure.item_curves",
    "item_bank": "measure.banks",
    "item_fit": "checks.residual_fit",
    "item_statistics": "checks.classical",
    "items": "measure.item_table",
    "kfold": "checks.refitting",
    "load": "result",
    "local_dependence": "checks.dependence",
    "loo": "checks.leave_one_out",
    "mokken": "checks.scalability",
    "pareto_table": "checks.leave_one_out",
    "person_fit": "checks.residual_fit",
    "persons": "measure.person_table",
    "plausible_values": "measure.scoring",
    "polyreformat": "data.polyreformat",
    "predictive_check": "checks.predictive",
    "prior": "syntax.priors",
    "ranef": "measure.group_effects",
    "read": "data.reading",
    "reliability": "measure.precision",
    "reloo": "checks.refitting",
    "report": "reporting.page",
    "rest_score_groups": "checks.scalability",
    "score": "measure.scoring",
    "score_distribution": "checks.classical",
    "score_groups": "checks.score_groups",
    "score_table": "measure.precision",
    "sensitivity": "checks.power_scaling",
    "simulate": "measure.simulation",
    "waic": "checks.leave_one_out",
    "write_csv": "files",
}
_MODULES: tuple[str, ...] = ("datasets", "plots")

__all__ = [
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "Error",
    "FormulaError",
    "ModelError",
    "PriorError",
    "ResultError",
    "SamplingError",
    "StorageError",
    "ToolchainError",
]
__all__ += [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"irtformula.{name}")
    if name in _HOMES:
        return getattr(import_module(f"irtformula.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'irtformula' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted(__all__)
