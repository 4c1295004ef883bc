"""The terms of each part of a keyword model: abilities, slopes and easiness."""

from dataclasses import dataclass

from irtformula.keywords.spec import ALL_DIMENSIONS, COMMON, Spec
from irtformula.keywords.text import column, group_terms


@dataclass(frozen=True)
class Ability:
    """One ability, with the names it takes in a non-linear formula."""

    name: str
    slope_name: str
    dimension: str | None
    loading: str | None
    effects: list[str]
    covariates: list[str]


def abilities(spec: Spec) -> list[Ability]:
    """The general ability, if any, then the regular and the unregular dimensions."""
    persons = [spec.person, *spec.person_grouping]
    found, slope = [], "alpha" if spec.signed_slopes else "logalpha"
    if spec.has_common:
        prefix = "common" if spec.dimensions else ""
        effects = group_terms("1", persons)
        if spec.testlet:
            effects += group_terms(f"0 + {spec.testlet}", [spec.person], bar="||")
        covariates = _covariates(spec, COMMON)
        found.append(Ability(f"{prefix}theta", f"{prefix}{slope}", None, None, effects, covariates))
    # Beside a general ability, specific factors are identified by being orthogonal.
    correlated = spec.correlated_dimensions
    if correlated is None:
        correlated = not spec.has_common
    for place, name in enumerate(spec.dimensions, start=1):
        covariates = _covariates(spec, name)
        if name in spec.regular:
            loading = None
            effects = group_terms(f"0 + {column(name)}", persons, bar="|" if correlated else "||")
            covariates = [_by_dimension(spec, column(name), term) for term in covariates]
        else:
            loading = column(name)
            block = "p" if correlated and len(spec.unregular) > 1 else ""
            effects = group_terms("1", persons, block=block)
        found.append(
            Ability(f"theta{place}", f"{slope}{place}", name, loading, effects, covariates)
        )
    return found


def _covariates(spec: Spec, dimension: str) -> list[str]:
    inherited = [term for term in spec.added[ALL_DIMENSIONS] if term not in spec.dropped[dimension]]
    # A real difference in ability between the groups must have a place, or it shows up as DIF.
    is_main_ability = dimension == COMMON or not spec.has_common
    impact = [group for group in spec.dif_groups if group not in spec.main_effects]
    terms = [*inherited, *spec.added[dimension], *(impact if is_main_ability else [])]
    return list(dict.fromkeys(terms))


def _by_dimension(spec: Spec, dimension: str, covariate: str) -> str:
    if spec.fixed_items or spec.has_item_thresholds:
        return f"{dimension}:{covariate}"  # Free items leave no room for a mean per dimension.
    return f"{dimension} * {covariate}"


def slope_terms(spec: Spec, ability: Ability) -> list[str]:
    """The predictor of an ability's log-slopes, or of its signed slopes."""
    shifts = [spec.nonuniform_dif] if spec.nonuniform_dif else []
    if not spec.has_pooled_slopes or (spec.q_matrix and ability.loading):
        return ["0", spec.item, *shifts, *_dif_beside_free_items(spec, shifts)]
    levels = [spec.item, *spec.item_grouping]
    if ability.dimension in spec.regular and spec.slopes_by_dimension:
        dimension = column(str(ability.dimension))
        levels += [] if dimension in levels else [dimension]
    block = _item_block(spec) if ability.dimension is None else ""
    return ["1", *shifts, *group_terms(" + ".join(["1", *shifts]), levels, block=block)]


def easiness_terms(spec: Spec) -> list[str]:
    """The items' part of the predictor, without an intercept."""
    if spec.fixed_items or spec.has_item_thresholds:
        own = [] if spec.has_item_thresholds else [spec.item]
        return [*own, *_dif_beside_free_items(spec, spec.dif_groups)]
    effects = " + ".join(["1", *spec.dif_groups])
    return group_terms(effects, [spec.item, *spec.item_grouping], block=_item_block(spec))


def _dif_beside_free_items(spec: Spec, groups: list[str]) -> list[str]:
    """DIF stays pooled: that it averages zero is what tells it from a difference in ability."""
    return [f"(0 + {group} || {spec.item})" for group in groups]


def _item_block(spec: Spec) -> str:
    return "i" if spec.can_correlate_items and spec.correlated_items is not False else ""
