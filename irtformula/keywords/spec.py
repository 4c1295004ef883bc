"""The keywords of `build_formula`, checked one by one and put in one shape."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from irtformula.data.tables import as_list
from irtformula.errors import FormulaError, listing, suggestion
from irtformula.keywords.qmatrix import QMatrix, read_q_matrix
from irtformula.keywords.text import column, term

# The family of each response type, and whether each item has thresholds of its own.
RESPONSE_TYPES = {
    "dichotom": ("bernoulli", False),
    "graded": ("cumulative", True),
    "graded_rating_scale": ("cumulative", False),
    "partial_credit": ("acat", True),
    "rating_scale": ("acat", False),
    "sequential": ("sratio", True),
}
_DIMENSIONALITIES = ("unidimensional", "multidimensional", "multidimensional_compensatory")
_PER_DIMENSION = re.compile(r"(drop_)?person_covariables_(.+)")
COMMON, ALL_DIMENSIONS = "common", "all_dimensions"


@dataclass(frozen=True)
class Asymptote:
    """Guessing or slipping: estimated, perhaps by group, or fixed at a number or a column."""

    group: str | None
    fixed: float | str | None


@dataclass(frozen=True)
class Spec:
    """Names are formula text already, except those of dimensions, which keywords refer to."""

    response: str
    item: str
    person: str
    response_type: str
    parameters: int
    dimensionality: str | None
    person_grouping: list[str]
    item_grouping: list[str]
    skillintercept: str | None
    regular: list[str]
    unregular: list[str]
    q_matrix: QMatrix | None
    add_common: bool | None
    testlet: str | None
    slopes_by_dimension: bool
    main_effects: list[str]
    item_covariates: list[str]
    situation_covariates: list[str]
    added: dict[str, list[str]]
    dropped: dict[str, list[str]]
    uniform_dif: str | None
    nonuniform_dif: str | None
    guessing: Asymptote
    slipping: Asymptote
    fixed_items: bool
    fixed_asymptotes: bool
    correlated_items: bool | None
    correlated_dimensions: bool | None
    ordered_asymptotes: bool | None
    signed_slopes: bool

    @property
    def dimensions(self) -> list[str]:
        """The declared dimensions, in the order in which their abilities are numbered."""
        return [*self.regular, *self.unregular]

    @property
    def has_common(self) -> bool:
        """Whether one ability enters every item. A lone 0/1 dimension would leave some without."""
        is_lone = len(self.unregular) == 1 and not self.regular
        return self.add_common or is_lone or not self.dimensions

    @property
    def is_ordinal(self) -> bool:
        """Whether thresholds take the place of the intercept."""
        return self.response_type != "dichotom"

    @property
    def has_item_thresholds(self) -> bool:
        """Whether free thresholds take the place of the items' easiness."""
        return RESPONSE_TYPES[self.response_type][1]

    @property
    def can_correlate_items(self) -> bool:
        """Whether items have a pooled easiness and a pooled slope on the general ability."""
        is_pooled = not (self.fixed_items or self.has_item_thresholds)
        return is_pooled and self.has_pooled_slopes and self.has_common

    @property
    def has_pooled_slopes(self) -> bool:
        """Whether the slopes have a common distribution. Signed slopes never do."""
        return self.parameters > 1 and not (self.fixed_items or self.signed_slopes)

    @property
    def dif_groups(self) -> list[str]:
        """A slope that differs between groups brings an intercept that does."""
        return list(dict.fromkeys(filter(None, [self.uniform_dif, self.nonuniform_dif])))


class _Keywords:
    """Hands out each keyword in its proper type, and remembers which names it was asked for."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = {key: value for key, value in given.items() if value is not None}
        self.names = list(given)
        self.known: list[str] = []

    def get(self, key: str, default: Any = None) -> Any:
        self.known.append(key)
        return self.given.get(key, default)

    def texts(self, key: str) -> list[str]:
        values = as_list(self.get(key, ()))
        if not all(isinstance(value, str) and value.strip() for value in values):
            raise FormulaError(f"{key} takes column names, not {self.given[key]!r}.")
        if len(set(values)) < len(values):
            raise FormulaError(f"{key} names a column twice: {listing(values)}.")
        return values

    def columns(self, key: str) -> list[str]:
        return [column(name) for name in self.texts(key)]

    def terms(self, key: str) -> list[str]:
        texts = self.texts(key)
        if any(text.startswith("-") for text in texts):
            raise FormulaError(f"{key} inherits no covariates, so '-' has nothing to remove there.")
        return [term(text) for text in texts]

    def one(self, key: str) -> str | None:
        names = self.columns(key)
        if len(names) > 1:
            raise FormulaError(f"{key} takes one column, not {listing(names)}.")
        return names[0] if names else None

    def flag(self, key: str) -> bool | None:
        value = self.get(key)
        if value is not None and not isinstance(value, bool | np.bool_):
            raise FormulaError(f"{key} must be True or False, not {value!r}.")
        return None if value is None else bool(value)

    def choice(self, key: str, choices: list[Any], default: Any) -> Any:
        value = self.get(key, default)
        if value is not None and (not np.isscalar(value) or value not in choices):
            allowed = ", ".join(map(repr, choices))
            raise FormulaError(f"{key} must be one of {allowed}, not {value!r}.")
        return value

    def asymptote(self, group_key: str, fixed_key: str) -> Asymptote:
        group, fixed = self.one(group_key), self.get(fixed_key)
        if group is not None and fixed is not None:
            raise FormulaError(f"{group_key} estimates what {fixed_key} fixes. Keep one of them.")
        if isinstance(fixed, str) and re.fullmatch(r"-?\d*\.?\d+", fixed):
            fixed = float(fixed)
        if not isinstance(fixed, Real):
            return Asymptote(group, self.one(fixed_key))
        if not 0 <= float(fixed) < 1:
            raise FormulaError(f"{fixed_key} is a probability from 0 to below 1, not {fixed}.")
        return Asymptote(group, float(fixed))

    def per_dimension(self, dimensions: list[str]) -> tuple[dict[str, list[str]], ...]:
        """The covariates that each dimension adds, and those it declines to inherit."""
        added = {ALL_DIMENSIONS: self.terms(f"person_covariables_{ALL_DIMENSIONS}")}
        dropped = {}
        for name in (COMMON, *dimensions):
            texts = self.texts(f"person_covariables_{name}")
            added[name] = [term(text) for text in texts if not text.startswith("-")]
            dropped[name] = [term(text[1:].strip()) for text in texts if text.startswith("-")]
            dropped[name] += self.terms(f"drop_person_covariables_{name}")
        return added, dropped

    def refuse_unknown(self, dimensions: list[str]) -> None:
        for key in self.names:
            # None for a dimension that is not declared asks for nothing.
            if key not in self.known and (key in self.given or not _PER_DIMENSION.fullmatch(key)):
                hint = suggestion(key, self.known)
                if _PER_DIMENSION.fullmatch(key):
                    hint += f" The dimensions are {listing([COMMON, *dimensions], 12)}."
                raise FormulaError(f"There is no keyword '{key}'. {hint}")


def read_keywords(given: Mapping[str, Any]) -> Spec:
    """Check each keyword's name and value. `rules` checks them against each other."""
    keywords = _Keywords(given)
    item = keywords.one("item") or "item"
    regular = keywords.texts("regular_dimensions")
    unregular = keywords.texts("unregular_dimensions")
    q_matrix = keywords.get("q_matrix")
    if q_matrix is not None:
        if unregular:
            raise FormulaError("q_matrix declares the unregular_dimensions. Keep one of the two.")
        q_matrix = read_q_matrix(q_matrix, (keywords.texts("item") or ["item"])[0])
        unregular = list(q_matrix.idle_items)
    dimensions = [*regular, *unregular]
    _check_dimension_names(dimensions)
    added, dropped = keywords.per_dimension(dimensions)
    item_effects = keywords.choice("item_effects", ["pooled", "fixed", "all_fixed"], "pooled")
    spec = Spec(
        response=keywords.one("response") or "response",
        item=item,
        person=keywords.one("person") or "person",
        response_type=keywords.choice("response_type", list(RESPONSE_TYPES), "dichotom"),
        parameters=int(keywords.choice("item_parameter_number", [1, 2, 3, 4], 1)),
        dimensionality=keywords.choice("dimensionality_type", list(_DIMENSIONALITIES), None),
        person_grouping=keywords.columns("person_grouping"),
        item_grouping=keywords.columns("item_grouping"),
        skillintercept=keywords.one("skillintercept"),
        regular=regular,
        unregular=unregular,
        q_matrix=q_matrix,
        add_common=keywords.flag("add_common_dimension"),
        testlet=keywords.one("testlet"),
        slopes_by_dimension=keywords.flag("model_unique_alpha_groups_on_regular_dimensions")
        is not False,
        main_effects=keywords.terms("person_covariables_main_effect"),
        item_covariates=keywords.terms("item_covariables_intercept"),
        situation_covariates=keywords.terms("situation_covariables"),
        added=added,
        dropped=dropped,
        uniform_dif=keywords.one("uniform_dif"),
        nonuniform_dif=keywords.one("nonuniform_dif"),
        guessing=keywords.asymptote("pseudo_guess_dimension", "fixed_pseudo_guess"),
        slipping=keywords.asymptote("careless_error_dimension", "fixed_careless_error"),
        fixed_items=item_effects != "pooled",
        fixed_asymptotes=item_effects == "all_fixed",
        correlated_items=keywords.flag("correlated_items"),
        correlated_dimensions=keywords.flag("correlated_dimensions"),
        ordered_asymptotes=keywords.flag("ordered_asymptotes"),
        signed_slopes=bool(keywords.flag("signed_slopes")),
    )
    keywords.refuse_unknown(dimensions)
    return spec


def _check_dimension_names(dimensions: list[str]) -> None:
    for name in dimensions:
        if name in (COMMON, ALL_DIMENSIONS, "main_effect"):
            raise FormulaError(
                f"A dimension cannot be called '{name}', as person_covariables_{name} has "
                "another meaning. Rename the column."
            )
        if dimensions.count(name) > 1:
            raise FormulaError(f"'{name}' is both a regular and an unregular dimension. Keep one.")
