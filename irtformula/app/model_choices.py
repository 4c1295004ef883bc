"""From the fields of the Model page to a `FitSpecification`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from irtformula.app.fields import (
    COVARIATE_KEYWORDS,
    FIELDS,
    FLAG_KEYWORDS,
    GROUP_KEYWORDS,
    MODELS,
    SAMPLER_FIELDS,
)
from irtformula.app.form import Form, parse_codes
from irtformula.app.specification import MAXIMUM_LIKELIHOOD, DataSpecification, FitSpecification
from irtformula.errors import DataError, FormulaError
from irtformula.fitting.settings import Settings, SettingsError
from irtformula.keywords import build_formula
from irtformula.keywords.text import column

CODE_DECLARATIONS = ("missing_values", "valid_values")
_COLUMN_KEYWORDS = (*COVARIATE_KEYWORDS, *GROUP_KEYWORDS)
_SETTING_TYPES: dict[str, type] = {"adapt_delta": float, "engine": str}
_TITLE_PREFIXES = {
    "regular_dimensions": "traits by ",
    "testlet": "testlets by ",
    "uniform_dif": "DIF by ",
}


def offer_models(form: Form, covariates: Sequence[str], category_count: int) -> None:
    form.suggest("model", "dichotom 1" if category_count <= 2 else "graded 2")
    for name in (*_COLUMN_KEYWORDS, "factors"):
        form.offer(name, covariates)
    form.offer("person_weights", {"": "None"} | {name: name for name in covariates}, "")


def build_picked_formula(form: Form, data: DataSpecification) -> str:
    response_type, parameter_count = form.get("model").split()
    factors = form.get_available("factors")
    keywords: dict[str, Any] = {
        keyword: [
            f"factor({column(name)})"
            if name in factors and keyword in COVARIATE_KEYWORDS
            else column(name)
            for name in form.get(keyword)
        ]
        for keyword in _COLUMN_KEYWORDS
        if form.get(keyword)
    }
    form.validate_choices()
    if "regular_dimensions" in keywords and "person_covariables_common" in keywords:
        keywords["person_covariables_all_dimensions"] = keywords.pop("person_covariables_common")
    # Maximum likelihood integrates out the abilities only, so items cannot be pooled.
    if form.get("fixed_items") or form.get("method") == MAXIMUM_LIKELIHOOD:
        keywords["item_effects"] = "fixed"
    keywords |= {keyword: True for keyword in FLAG_KEYWORDS if form.get(keyword)}
    return build_formula(
        response_type=response_type,
        item_parameter_number=int(parameter_count),
        **data.roles,
        **keywords,
    )


def build_fit_specification(
    form: Form, data: DataSpecification, wide_covariates: Sequence[str]
) -> FitSpecification:
    """`wide_covariates` are the columns of a wide table that `compose` could keep."""
    formula = (
        build_picked_formula(form, data) if form.get("mode") == "pick" else form.get("formula")
    )
    if not formula.strip():
        raise FormulaError("Type a formula, or pick a model.")
    weights, method = form.get("person_weights") or None, form.get("method")
    form.validate_choices()
    if data.items is not None:
        keep = [name for name in wide_covariates if name == weights or _is_named(name, formula)]
        data = replace(data, options={**data.options, "keep": keep})
    settings = {} if method == MAXIMUM_LIKELIHOOD else _parse_sampler_settings(form)
    options = {name: _parse_codes(form, name, formula) for name in CODE_DECLARATIONS}
    model_options = {
        x: value for x, value in (options | {"person_weights": weights}).items() if value
    }
    return FitSpecification(data, formula, method, settings, model_options)


def build_title(form: Form) -> str:
    """Name a picked model. A typed one gets "", and is named from its fit."""
    if form.get("mode") != "pick":
        return ""
    extras = [_TITLE_PREFIXES.get(x, "") + name for x in _COLUMN_KEYWORDS for name in form.get(x)]
    extras += ["fixed items"] * (
        form.get("fixed_items") and form.get("method") != MAXIMUM_LIKELIHOOD
    )
    extras += ["a general ability"] * form.get("add_common_dimension")
    extras += ["signed slopes"] * form.get("signed_slopes")
    name = MODELS[form.get("model")]
    return f"{name} with {', '.join(extras)}" if extras else name


def _is_named(name: str, formula: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", formula)) or (
        column(name) != name and column(name) in formula
    )


def _parse_codes(form: Form, field_name: str, formula: str) -> dict[str, list[Any]]:
    """Return the declared codes of the columns that `formula` uses."""
    others, codes = parse_codes(form.get(field_name))
    if others:
        raise DataError(
            f"'{others[0]}' under “{FIELDS[field_name].label}” must be a column and a number, as "
            "in age: -99."
        )
    return {name: values for name, values in codes.items() if _is_named(name, formula)}


def _parse_sampler_settings(form: Form) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, field in SAMPLER_FIELDS.items():
        if not (text := form.get(name).strip()) or text == "auto":
            continue
        try:
            settings[name] = _SETTING_TYPES.get(name, int)(text)
        except ValueError:
            kind = "number" if name == "adapt_delta" else "whole number"
            raise SettingsError(f"“{field.label}” must be a {kind}; got '{text}'.") from None
    if "seed" not in settings:
        raise SettingsError("Give the sampler a seed, so that the fit can be reproduced.")
    Settings(**settings)
    return settings
