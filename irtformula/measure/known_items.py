"""An item bank from a table of known parameters."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.data.responses import declared_categories
from irtformula.errors import DataError
from irtformula.ir.distributions import Density
from irtformula.ir.links import OGIVES
from irtformula.lowering.lower import Source, restore
from irtformula.lowering.table import Memory
from irtformula.measure.banks import NOBODY
from irtformula.measure.metric import BANK, POPULATION
from irtformula.measure.parameter_table import ItemParameters, read_item_parameters
from irtformula.measure.tables import require_choice
from irtformula.numeric.probes import with_intercepts
from irtformula.posterior.record import Record
from irtformula.result import Fit
from irtformula.syntax import nodes

FAMILIES = ("bernoulli", "cumulative", "acat", "sratio", "cratio", "categorical")
_MAX_STANDARD_DIFFICULTY = 8.0
"""Items whose median absolute difficulty is larger were not calibrated on theta ~ N(0, 1)."""


def from_items(
    table: Any,
    family: str = "bernoulli",
    *,
    form: str | None = None,
    scaling: float = 1.0,
    link: str = "logit",
    categories: Sequence[Any] | None = None,
    mean: float | None = None,
    sd: float | None = None,
) -> Fit:
    """An item bank: a `Fit` of one draw with these parameters, on their own scale.

    Args:
        table: A row per item, with `item` (or the index), `a` and `b`, for
            P = c + (d - c) F(a (theta - b)). Ordered categories have `b1`, `b2`, ..., left empty
            beyond an item's last step. `c` and `d` are optional. The layouts of mirt, TAM, ltm,
            NAEP and TIMSS are read too. Any other column that looks like a parameter is an error.
        family: `bernoulli`, `cumulative` (graded responses), `acat` (partial credit), `sratio` or
            `cratio` (sequential), or `categorical` (nominal).
        form: `"intercept"` reads F(a theta + d) as mirt writes it: `a1`, `d` or `d1`, `d2`, ...,
            `g` and `u`. It must be stated wherever `d` could be an intercept.
        scaling: Multiplies the argument of F; 1.7 or 1.702 for slopes in the normal metric. A
            column `D` does the same.
        link: `logit`, `probit` or `cloglog`.
        categories: The responses' codes, lowest first; by default 0, 1, ...
        mean: The population mean of theta, for EAP and MAP scores and simulation; by default 0.
            A scale far from 0, such as one near 200 or 500, has no default population.
        sd: The population sd of theta; by default 1.
    """
    require_choice(family, "family", FAMILIES)
    require_choice(link, "link", ("logit",) if family == "categorical" else tuple(OGIVES))
    for name, value, minimum in (("scaling", scaling, 0), ("mean", mean, -np.inf), ("sd", sd, 0)):
        is_valid = isinstance(value, Real) and minimum < float(value) < np.inf
        if not is_valid and (value is not None or name == "scaling"):
            kind = "positive" if minimum == 0 else "finite"
            raise DataError(f"{name} must be a {kind} number; got {value!r}.")
    items = read_item_parameters(table, family, form, scaling)
    step_counts = np.isfinite(items.intercepts).sum(axis=1)
    codes = _choose_categories(items, categories, int(step_counts.max()) + 1)
    statements, coefficients = _build_response_formula(items, family, link, codes)
    statements += [f"theta ~ {1 if mean else 0} + (1 | person)"]
    statements += [f"{name} ~ 0 + factor(item)" for name in coefficients]
    labels = [levels.label(item) for item in items.labels]
    constants = {"sd_person__theta_Intercept": sd or 1.0, "b_theta_Intercept": mean or 0.0}
    for name, values in coefficients.items():
        constants |= {f"b_{name}_factoritem{x}": y for x, y in zip(labels, values, strict=True)}
    if family not in ("bernoulli", "categorical"):
        constants |= {
            f"Intercept[{label},{step + 1}]": -items.intercepts[row, step]
            for row, label in enumerate(labels)
            for step in range(step_counts[row])
        }
    memory: Memory = {
        "nesting": {"item": ["item"], "person": ["person"]},
        "response": {"categories": codes},
        "levels": {"factor(item)": labels},
        "groups": {"item": [[label] for label in labels]},
    }
    if (mean is None or sd is None) and not _is_on_standard_scale(items):
        if mean is not None or sd is not None:
            raise DataError(
                "The difficulties are far from 0, so the population has no default. Give both its "
                "mean and its sd."
            )
        memory[POPULATION] = {"is_unknown": True}
    skeleton = pd.DataFrame({"item": items.labels, "person": NOBODY, "steps": step_counts})
    return _build_bank(Source("\n".join(statements), categories=codes), skeleton, memory, constants)


def _choose_categories(
    items: ItemParameters, categories: Sequence[Any] | None, count: int
) -> list[Any]:
    if categories is None:
        if items.categories is None:
            return list(range(count))
        is_numeric = all(code.removeprefix("-").isdecimal() for code in items.categories)
        return [int(code) if is_numeric else code for code in items.categories]
    codes = list(declared_categories(categories))
    if len(codes) != count:
        raise DataError(f"The items have {count} categories, but categories lists {len(codes)}.")
    if items.categories and sorted(items.categories) == sorted(map(levels.label, codes)):
        return sorted(codes, key=lambda code: (items.categories or []).index(levels.label(code)))
    return codes


def _is_on_standard_scale(items: ItemParameters) -> bool:
    with np.errstate(divide="ignore", invalid="ignore"):
        difficulties = np.abs(items.intercepts / items.slopes)
    difficulties = difficulties[np.isfinite(difficulties)]
    return not difficulties.size or bool(np.median(difficulties) <= _MAX_STANDARD_DIFFICULTY)


def _build_response_formula(
    items: ItemParameters, family: str, link: str, codes: list[Any]
) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the statements of the response, and the item values of its non-linear parameters."""
    coefficients = {"a": items.slopes[:, 0]}
    if family == "categorical":
        statements, coefficients = ["response ~ 1"], {}
        for index, code in enumerate(codes[1:]):
            name = nodes.quote(f"mu{levels.label(code)}")
            statements.append(f"nlf({name} ~ a{index + 1} * theta + intercept{index + 1})")
            coefficients[f"a{index + 1}"] = items.slopes[:, index]
            coefficients[f"intercept{index + 1}"] = items.intercepts[:, index]
    elif family != "bernoulli":
        statements = ["response | thres(steps, gr = item) ~ a * theta"]
    else:
        coefficients |= items.asymptotes | {"intercept": items.intercepts[:, 0]}
        statements = ["response ~ a * theta + intercept"]
        if items.asymptotes:
            lower, upper = (x if x in items.asymptotes else y for x, y in ("c0", "d1"))
            curve = f"{OGIVES[link].function}(a * theta + intercept)"
            statements, link = [f"response ~ {lower} + ({upper} - {lower}) * {curve}"], "identity"
    return [*statements, f"family({family}, link = {link})"], coefficients


def _build_bank(
    source: Source, skeleton: pd.DataFrame, memory: Memory, constants: dict[str, float]
) -> Fit:
    priors = {
        name: Density("constant", (float(value) + 0.0,), source="user")
        for name, value in constants.items()
    }
    lowered = restore(source, skeleton, memory, priors)
    model = lowered.model
    values = {name: np.array([[x.centre for x in each]]) for name, each in model.priors.items()}
    values |= {block.name: np.zeros((1, *model.shape(block.name))) for block in model.blocks}
    return Fit(replace(lowered, findings=()), with_intercepts(model, values), 1, Record(BANK))
