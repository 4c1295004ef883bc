"""Keywords that are valid alone but cannot apply together."""

from collections.abc import Iterator

from irtformula.errors import ModelError, listing
from irtformula.keywords.spec import ALL_DIMENSIONS, COMMON, Asymptote, Spec


def check_combination(spec: Spec) -> None:
    """Refuse the first keyword that the model would have to ignore."""
    for rules in (_parameter_rules, _dimension_rules, _item_rules, _covariate_rules):
        for complaint in rules(spec):
            raise ModelError(complaint)


def _parameter_rules(spec: Spec) -> Iterator[str]:
    if spec.is_ordinal and spec.parameters > 2:
        yield (
            f"response_type='{spec.response_type}' has no guessing or slipping. "
            "Set item_parameter_number to 1, or to 2 for item slopes."
        )
    for keyword, value, needed in (
        ("nonuniform_dif", spec.nonuniform_dif, 2),
        ("signed_slopes", spec.signed_slopes or None, 2),
        ("pseudo_guess_dimension", spec.guessing.group, 3),
        ("fixed_pseudo_guess", spec.guessing.fixed, 3),
        ("careless_error_dimension", spec.slipping.group, 4),
        ("fixed_careless_error", spec.slipping.fixed, 4),
        ("ordered_asymptotes", spec.ordered_asymptotes, 4),
    ):
        if value is not None and spec.parameters < needed:
            yield (
                f"{keyword} cannot apply with item_parameter_number={spec.parameters}. "
                f"Set that to {needed}, or leave {keyword} out."
            )
    if spec.signed_slopes and spec.nonuniform_dif:
        yield (
            "nonuniform_dif shifts log-slopes, which signed_slopes does not have. Reverse the "
            "items that run backwards, and leave signed_slopes out."
        )
    if _fixed_number(spec.guessing) + _fixed_number(spec.slipping) >= 1:
        yield "fixed_pseudo_guess and fixed_careless_error must add up to less than 1."
    both_fixed = spec.guessing.fixed is not None and spec.slipping.fixed is not None
    if both_fixed and spec.ordered_asymptotes is not None:
        yield "ordered_asymptotes cannot apply when both asymptotes are fixed. Leave it out."


def _fixed_number(asymptote: Asymptote) -> float:
    return asymptote.fixed if isinstance(asymptote.fixed, float) else 0


def _dimension_rules(spec: Spec) -> Iterator[str]:
    declare = "Declare regular_dimensions, unregular_dimensions or a q_matrix, or leave it out."
    if not spec.dimensions:
        if spec.add_common:
            yield f"add_common_dimension adds an ability beside other dimensions. {declare}"
        if spec.dimensionality not in (None, "unidimensional") and not spec.testlet:
            yield f"dimensionality_type='{spec.dimensionality}' needs dimensions. {declare}"
    elif spec.dimensionality == "unidimensional":
        yield (
            f"dimensionality_type='unidimensional' contradicts the dimensions "
            f"{listing(spec.dimensions)}. Leave it out: the dimensions say enough."
        )
    if spec.correlated_dimensions is not None and not spec.regular and len(spec.unregular) < 2:
        yield f"correlated_dimensions needs two or more dimensions. {declare}"
    if not spec.slopes_by_dimension and not (spec.regular and spec.has_pooled_slopes):
        yield (
            "model_unique_alpha_groups_on_regular_dimensions applies only to pooled slopes "
            "(item_parameter_number of 2 or more) on regular_dimensions. Leave it out."
        )
    if spec.add_common is False and spec.dimensions and spec.has_common:
        yield (
            "A lone unregular dimension needs a general ability for the items outside it. Leave "
            "add_common_dimension out, or declare a second dimension."
        )
    if spec.testlet and not spec.has_common:
        yield "testlet factors stand beside a general ability. Pass add_common_dimension=True."
    if spec.testlet in spec.regular:
        yield f"'{spec.testlet}' is both the testlet and a regular dimension. Keep one."
    if spec.q_matrix and spec.q_matrix.unloaded_items and not (spec.has_common or spec.regular):
        yield (
            f"In the q_matrix, {listing(spec.q_matrix.unloaded_items)} load on no trait. "
            "Give each a 1, drop them, or pass add_common_dimension=True."
        )


def _item_rules(spec: Spec) -> Iterator[str]:
    levels = [spec.person, *spec.person_grouping, spec.item, *spec.item_grouping, spec.response]
    repeated = [name for name in dict.fromkeys(levels) if levels.count(name) > 1]
    if repeated:
        yield (
            f"{listing(repeated)} is named twice among response, person, item and their "
            "groupings. A grouping lists only the levels above the person or the item."
        )
    if spec.correlated_items and not spec.can_correlate_items:
        yield (
            "correlated_items needs a pooled easiness and a pooled slope on the general ability "
            "(item_parameter_number of 2 or more). Leave it out."
        )
    if spec.has_item_thresholds:
        free = f"response_type='{spec.response_type}' gives each item free thresholds"
        mend = "Use a rating scale type"
    elif spec.fixed_items:
        free, mend = "item_effects='fixed' gives each item a free easiness", "Pool the items"
    else:
        return
    for keyword, value in (
        ("item_covariables_intercept", spec.item_covariates),
        ("skillintercept", spec.skillintercept),
        ("item_grouping", spec.item_grouping and not spec.has_pooled_slopes),
    ):
        if value:
            yield f"{free}, which leaves nothing for {keyword}. {mend}, or leave it out."


def _covariate_rules(spec: Spec) -> Iterator[str]:
    if (spec.added[COMMON] or spec.dropped[COMMON]) and not spec.has_common:
        yield (
            "person_covariables_common needs a common dimension. Pass add_common_dimension=True, "
            "or use person_covariables_all_dimensions."
        )
    for name, dropped in spec.dropped.items():
        for covariate in dropped:
            if covariate not in spec.added[ALL_DIMENSIONS]:
                yield (
                    f"person_covariables_{name} removes '{covariate}', which is not in "
                    "person_covariables_all_dimensions. Add it there, or leave it out."
                )
            if covariate in spec.added[name]:
                yield f"person_covariables_{name} both adds and removes '{covariate}'. Keep one."
