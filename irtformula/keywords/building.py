"""Assembling a keyword model's statements."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from irtformula.errors import ModelError, listing
from irtformula.keywords.asymptotes import with_asymptotes
from irtformula.keywords.predictors import Ability, abilities, easiness_terms, slope_terms
from irtformula.keywords.rules import check_combination
from irtformula.keywords.spec import RESPONSE_TYPES, Spec, read_keywords
from irtformula.keywords.text import column, string


class KeywordFormula(str):
    """Formula text that keeps its keywords, for the decisions that need the data or the priors.

    Any edit gives a plain `str`, which is fitted exactly as written.
    """

    spec: Spec

    def with_free_means(self, predictors: Collection[str]) -> str:
        """Return the text with a population mean in the named predictors (`mu` if linear)."""
        return _write_formula(self.spec, predictors)


def build_formula(**keywords: Any) -> str:
    """Formula text for the model that the keywords describe, one statement to a line.

    With no keywords this is the Rasch model. The text includes its `family(...)` statement, and
    can be printed, edited and passed to `Model`. A keyword that cannot apply is an error.

    The manual's page on keyword models describes each:

    - Columns: `response`, `item`, `person`.
    - Model: `response_type`, `item_parameter_number`, `item_effects`, `correlated_items`,
      `signed_slopes`.
    - Asymptotes: `pseudo_guess_dimension`, `fixed_pseudo_guess`, `careless_error_dimension`,
      `fixed_careless_error`, `ordered_asymptotes`.
    - Dimensions: `regular_dimensions`, `unregular_dimensions`, `q_matrix`, `add_common_dimension`,
      `correlated_dimensions`, `testlet`, `dimensionality_type`,
      `model_unique_alpha_groups_on_regular_dimensions`.
    - Nesting: `person_grouping`, `item_grouping`.
    - Covariates: `person_covariables_main_effect`, `person_covariables_all_dimensions`,
      `person_covariables_common`, `person_covariables_<dimension>`, `item_covariables_intercept`,
      `situation_covariables`, `skillintercept`.
    - DIF: `uniform_dif`, `nonuniform_dif`.
    """
    spec = read_keywords(keywords)
    check_combination(spec)
    formula = KeywordFormula(_write_formula(spec))
    formula.spec = spec
    return formula


def _write_formula(spec: Spec, free_means: Collection[str] = ()) -> str:
    # An ordinal family has a slope of its own, `disc`, which serves a single ability.
    has_disc = spec.is_ordinal and not spec.dimensions and not spec.signed_slopes
    is_linear = not spec.unregular and (spec.parameters == 1 or has_disc)
    right_side, statements = (_linear if is_linear else _non_linear)(spec, free_means)
    thresholds = f" | thres(gr = {spec.item})" if spec.has_item_thresholds else ""
    link = "identity" if spec.parameters > 2 else "logit"
    family = f"family({RESPONSE_TYPES[spec.response_type][0]}, link = {link})"
    _refuse_shadowed_columns(spec, statements)
    main = f"{spec.response}{thresholds} ~ {right_side}"
    return "\n".join([main, *statements, *_declare_factors(spec), family])


def _declare_factors(spec: Spec) -> list[str]:
    """Return the statements that make numeric codes groups, as the column types are unknown."""
    has_item_slopes = spec.parameters > 1 and (not spec.has_pooled_slopes or bool(spec.q_matrix))
    has_item_intercepts = spec.fixed_items and not spec.has_item_thresholds
    item = spec.item if has_item_slopes or has_item_intercepts else None
    columns = [item, *map(column, spec.regular), spec.testlet, spec.skillintercept]
    names = [name for name in dict.fromkeys(columns) if name]
    statements = [f"factors({', '.join(names)})"] if names else []
    if groups := [name for name in spec.dif_groups if name not in names]:
        statements.append(f"factors({', '.join(groups)}, keep_indicators = TRUE)")
    return statements


def _sum(terms: list[str]) -> str:
    return " + ".join(dict.fromkeys(terms))


def _linear(spec: Spec, free_means: Collection[str]) -> tuple[str, list[str]]:
    traits = abilities(spec)
    has_cell_means = (spec.skillintercept or spec.fixed_items) and not spec.is_ordinal
    terms = [
        "0" if has_cell_means else "1",
        *filter(None, [spec.skillintercept]),
        *(effect for ability in traits for effect in ability.effects),
        *easiness_terms(spec),
        *spec.main_effects,
        *(covariate for ability in traits for covariate in ability.covariates),
        *spec.item_covariates,
        *spec.situation_covariates,
    ]
    disc = [f"disc ~ {_sum(slope_terms(spec, traits[0]))}"] if spec.parameters == 2 else []
    if not free_means:
        return _sum(terms), disc
    # Items or thresholds replace the intercept, so the mean is the coefficient of a column of
    # ones. With shared thresholds, centring would turn that column into zeros.
    terms += ["I(1)", *([] if spec.has_common else map(column, spec.regular))]
    return _sum(terms), ["center = FALSE"] * (
        spec.is_ordinal and not spec.has_item_thresholds
    ) + disc


@dataclass
class _Statements:
    formulas: list[str] = field(default_factory=list)
    priors: list[str] = field(default_factory=list)

    def define(self, name: str, terms: list[str]) -> None:
        self.formulas.append(f"{name} ~ {_sum(terms)}")

    def define_deviation(self, name: str, effects: list[str], covariates: list[str]) -> None:
        """A predictor whose intercept lies elsewhere.

        After `0 +`, a factor would get a coefficient for every level and duplicate that
        intercept. An intercept held at zero keeps the reference level, whatever the column's type.
        """
        self.define(name, ["1" if covariates else "0", *effects, *covariates])
        if covariates:
            self.hold_at_zero(name, ["Intercept"])

    def hold_at_zero(self, name: str, coefficients: list[str]) -> None:
        listed = ", ".join(map(string, coefficients))
        target = f"c({listed})" if len(coefficients) > 1 else listed
        self.priors.append(f"prior(constant(0), coef = {target}, nlpar = {name})")


def _non_linear(spec: Spec, free_means: Collection[str]) -> tuple[str, list[str]]:
    statements, core = _Statements(), []
    if not (spec.is_ordinal or spec.fixed_items):
        core.append("skillintercept")
        statements.define(core[-1], ["0", spec.skillintercept] if spec.skillintercept else ["1"])
    elif spec.skillintercept:
        core.append("skillintercept")
        statements.define_deviation(core[-1], [], [spec.skillintercept])

    traits = abilities(spec)
    for ability in traits:
        slope = ability.slope_name if spec.signed_slopes else f"exp({ability.slope_name})"
        slope = slope if spec.parameters > 1 else ""
        core.append(" * ".join(filter(None, [ability.loading, slope, ability.name])))
        # Beside a general ability, specific factors keep a mean of 0.
        if ability.name in free_means and not (spec.has_common and ability.dimension):
            levels = [column(x) for x in spec.regular if x == ability.dimension]
            statements.define(ability.name, ["1", *levels, *ability.effects, *ability.covariates])
        else:
            statements.define_deviation(ability.name, ability.effects, ability.covariates)
    if spec.parameters > 1:
        for ability in traits:
            _define_slope(spec, ability, statements)

    if easiness := easiness_terms(spec):
        core.append("beta")
        if spec.is_ordinal and spec.item in easiness:
            statements.define_deviation("beta", [], easiness)
        else:
            statements.define("beta", ["0", *easiness])
    for name, covariates in (
        ("personcovars", spec.main_effects),
        ("itemcovars", spec.item_covariates),
        ("situationcovars", spec.situation_covariates),
    ):
        if covariates:
            core.append(name)
            statements.define_deviation(name, [], covariates)

    right_side = " + ".join(core)
    if spec.parameters > 2:
        right_side, asymptotes = with_asymptotes(spec, right_side)
        statements.formulas += asymptotes
    return right_side, [*statements.formulas, *statements.priors]


def _define_slope(spec: Spec, ability: Ability, statements: _Statements) -> None:
    statements.define(ability.slope_name, slope_terms(spec, ability))
    if spec.signed_slopes:
        statements.priors.append(f"prior(normal(0, 3), nlpar = {ability.slope_name})")
        statements.priors.append(f"signed({ability.slope_name})")
    if spec.q_matrix and (idle := spec.q_matrix.idle_items.get(ability.dimension or "")):
        # These slopes are multiplied by the Q-matrix's 0, so there is nothing to estimate.
        statements.hold_at_zero(ability.slope_name, [spec.q_matrix.item + x for x in idle])


def _refuse_shadowed_columns(spec: Spec, statements: list[str]) -> None:
    """In a non-linear expression, a parameter would hide the column of the same name."""
    defined = {statement.removeprefix("nlf(").partition(" ~ ")[0] for statement in statements}
    columns = [spec.response, *spec.unregular, spec.guessing.fixed, spec.slipping.fixed]
    shadowed = [name for name in columns if name in defined]
    if shadowed:
        raise ModelError(
            f"The column {listing(shadowed)} has the name of a parameter of this model. "
            "Rename the column."
        )
