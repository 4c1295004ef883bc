"""Every field of the pages. The names are the keys of the stored choices, and so never change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from irtformula.app.specification import MAXIMUM_LIKELIHOOD, RESPONSES, SAMPLING

TABLE_ROLES = {
    RESPONSES: "responses",
    "key": "answer key",
    "person_data": "person table",
    "item_data": "item table",
    "new_responses": "new responses",
    "new_person_data": "person table of the new responses",
}
PAGES = {
    "data": "1. Data",
    "model": "2. Model",
    "results": "3. Results",
    "score": "4. Score new data",
    "analyses": "Analyses",
}
MODELS = {
    "dichotom 1": "Rasch (1PL)",
    "dichotom 2": "2PL",
    "dichotom 3": "3PL",
    "dichotom 4": "4PL",
    "graded 2": "Graded response",
    "graded 1": "Graded response, equal slopes",
    "partial_credit 1": "Partial credit",
    "partial_credit 2": "Generalised partial credit",
    "rating_scale 1": "Rating scale",
    "sequential 1": "Sequential",
}
"""Each key is a `response_type` and an `item_parameter_number` of `build_formula`."""
COVARIATE_KEYWORDS = {
    "person_covariables_common": "Person covariates",
    "item_covariables_intercept": "Item covariates",
    "situation_covariables": "Covariates of the single response",
}
GROUP_KEYWORDS = {
    "person_grouping": "Groups of persons, innermost first",
    "regular_dimensions": "Column that assigns items to traits",
    "testlet": "Column of testlets",
    "uniform_dif": "Groups for uniform DIF",
}
FLAG_KEYWORDS = {
    "add_common_dimension": "A general ability beside the traits",
    "signed_slopes": "Slopes may be negative",
}


@dataclass(frozen=True)
class Field:
    label: str
    kind: Literal["text", "textarea", "select", "radio", "checkbox", "list"] = "text"
    options: Mapping[str, str] = field(default_factory=dict)
    """Labels by value. If empty, a select, radio or list gets them from `Form.offer`."""
    placeholder: str = ""
    default: Any = None
    accepts_text: bool = False
    """Whether a list also takes values that are not among its options."""
    is_ordered: bool = False
    """Whether the order of a list's values has a meaning."""

    def get_default(self) -> Any:
        if self.default is not None:
            return self.default
        empty: dict[str, Any] = {"list": [], "checkbox": False}
        return empty.get(self.kind, next(iter(self.options), ""))


READ_FIELDS = {
    "header": Field(
        "First row",
        "select",
        {"auto": "Detected", "True": "Holds the column names", "False": "Is data: no header"},
    ),
    "sheet": Field("Sheet or table", placeholder="The largest"),
    "skip": Field("Rows to leave out", placeholder="As in 2, 3 or 1:30"),
    "keep_rows": Field("Rows confirmed as data", placeholder="As in 7"),
    "missing": Field("Values that mean missing", "list", {}, "-99, or age: 99", accepts_text=True),
    "text": Field("Columns to read as text", "list", accepts_text=True),
    "widths": Field("Field widths of a fixed-width file", placeholder="As in 5, 20x1"),
    "names": Field("Column names", placeholder="As in person, q1:q20"),
    "separator": Field("Separator", placeholder=r"Detected; \t is a tab"),
    "decimal": Field("Decimal mark", "select", {"": "Detected", ".": "Point", ",": "Comma"}),
    "encoding": Field("Encoding", placeholder="Detected"),
    "labels": Field("Columns to read as value labels", "list", accepts_text=True),
    "keep_missing_codes": Field("Keep the file's own missing codes", "checkbox"),
}
"""By parameter of `read`. Each table has these, as `role.parameter`."""

_RULES = {"missing": "Left out", "wrong": "Wrong"}
SCORING_FIELDS = {
    "categories": Field("Answers, lowest first", "list", accepts_text=True, is_ordered=True),
    "key": Field("Right answers, in item order", placeholder="As in A, C, D"),
    "reverse": Field("Reversed items", "list"),
    "missing_codes": Field("Codes for no answer", "list", accepts_text=True),
    "blanks": Field("Empty cells are", "select", _RULES),
    "omitted": Field("Skipped items are", "select", _RULES),
    "omitted_codes": Field("Codes for a skipped item", "list", accepts_text=True),
    "not_reached": Field("Items not reached are", "select", {"": "As skipped items"} | _RULES),
    "repeated_persons": Field("A person may have several rows", "checkbox"),
    "pseudo_items": Field("Reshape to eirm's binary pseudo-items", "checkbox"),
}
KEYWORD_FIELDS = {
    **{name: Field(label, "list") for name, label in (COVARIATE_KEYWORDS | GROUP_KEYWORDS).items()},
    **{name: Field(label, "checkbox") for name, label in FLAG_KEYWORDS.items()},
}
"""By keyword of `build_formula`."""
SAMPLER_FIELDS = {
    "seed": Field("Seed", default="1"),
    "chains": Field("Chains", default="4"),
    "draws": Field("Draws per chain", default="1000"),
    "warmup": Field("Warm-up iterations", placeholder="Automatic"),
    "adapt_delta": Field("Target acceptance rate", placeholder="Automatic"),
    "max_treedepth": Field("Maximum tree depth", placeholder="10"),
    "engine": Field(
        "Engine",
        "select",
        {"auto": "Automatic", "stanli": "stanli: no compiling", "cmdstan": "CmdStan: long fits"},
    ),
}
SPECIFICATION_FIELDS = {
    **{
        f"{role}.{parameter}": each
        for role in TABLE_ROLES
        for parameter, each in READ_FIELDS.items()
        if not role.startswith("new_")
    },
    "layout": Field(
        "Layout", "radio", {"wide": "Wide: a row per person", "long": "Long: a row per response"}
    ),
    "person": Field("Person ids", "select"),
    "first": Field("First item", "select"),
    "last": Field("Last item", "select"),
    "left_out": Field("Leave out between them", "list"),
    "item": Field("Item", "select"),
    "response": Field("Response", "select"),
    "item_name": Field("Column of item names", "select"),
    **SCORING_FIELDS,
    "mode": Field("Formula", "radio", {"pick": "Pick a model", "type": "Type a formula"}),
    "model": Field("Model", "select", MODELS),
    **KEYWORD_FIELDS,
    "factors": Field("Covariates whose numbers are group codes", "list"),
    "fixed_items": Field("Fixed item effects, not pooled ones", "checkbox"),
    "formula": Field("Formula", "textarea"),
    "missing_values": Field(
        "Covariate values that mean missing", "list", {}, "As in age: -99", accepts_text=True
    ),
    "valid_values": Field("Unusual covariate values that are real", "list", accepts_text=True),
    "person_weights": Field("Sampling weights", "select"),
    "method": Field(
        "Estimation", "radio", {SAMPLING: "Bayesian", MAXIMUM_LIKELIHOOD: "Maximum likelihood"}
    ),
    **SAMPLER_FIELDS,
}
"""The fields that determine a fit."""

FIELDS = {
    **SPECIFICATION_FIELDS,
    **{
        f"{role}.{parameter}": each
        for role in TABLE_ROLES
        for parameter, each in READ_FIELDS.items()
        if role.startswith("new_")
    },
    "page": Field("Page", "radio", PAGES),
    "name": Field("Rename the open analysis"),
    "view": Field("View", "radio"),
    "form": Field(
        "Parameters",
        "select",
        {"": "Usual for the model", "easiness": "Easiness", "intercept": "Slope and intercept"},
    ),
    "items": Field("Items", "list", placeholder="All"),
    "effects": Field("Predictors", "list"),
    "by": Field(
        "Predicting",
        "select",
        {"": "As is usual", "response": "Another response", "person": "A new person"},
    ),
    "reloo": Field("Refit where an estimate is unreliable (slow)", "checkbox"),
    "trait": Field("Trait", "select"),
    "person_labels": Field("Label the persons with", "list"),
    "report_title": Field("Title of the report", placeholder="Item response analysis"),
    "report_persons": Field("The report lists persons", "checkbox"),
    "report_full": Field("Check all responses, however slow", "checkbox"),
    "report_comparison": Field("Report and script compare the fits", "checkbox", default=True),
    "bank_key": Field("The item bank holds the answer key", "checkbox"),
    "score.by": Field("Columns that tell occasions apart", "list"),
    "score.pool_occasions": Field("Pool a person's repeated responses", "checkbox"),
    "score.person": Field("Person ids", "select"),
    "score.item": Field("Item", "select"),
    "score.response": Field("Response", "select"),
    "score.left_out": Field("Columns to ignore", "list"),
    "score.coded": Field(
        "The file holds",
        "select",
        {"": "Detected", "False": "Raw answers", "True": "Responses that are already scored"},
    ),
    "score.method": Field(
        "Estimator",
        "select",
        {
            "eap": "Posterior mean (EAP)",
            "map": "Posterior mode (MAP)",
            "wle": "Weighted likelihood (WLE)",
            "ml": "Maximum likelihood",
        },
    ),
}
