"""Real data sets, and transformations of them that must not change any result."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import irtformula as irt

PERSON_COUNT, MISSING_RATE = 200, 0.05


@dataclass(frozen=True)
class Specification:
    family: str
    formula: str
    """For `maximize`. `{covariate}` is the latent regression."""
    pooled_formula: str
    """For sampling."""


SPECIFICATIONS = {
    "binary": Specification(
        "bernoulli",
        "response ~ beta + exp(loga) * theta; beta + loga ~ 0 + item;"
        "theta ~ 0 + {covariate} (1 | person)",
        "response ~ {covariate} (1 | item) + (1 | person)",
    ),
    "ordinal": Specification(
        "cumulative",
        "response | thres(gr = item) ~ 1 + {covariate} (1 | person); disc ~ 0 + item",
        "response | thres(gr = item) ~ 1 + {covariate} (1 | person); disc ~ 1 + (1 | item)",
    ),
}


@dataclass(frozen=True, eq=False)
class Study:
    """A wide table with a `group` and a `covariate`, and the fits and tables that follow from it.

    Attributes:
        original_persons, original_items, original_groups: From a label, as text, to its label in
            the untransformed study. Unchanged labels are absent.
        arrange: Applied to the long table before it is fitted.
        responses: If given, it is passed to each function, with the fits of `original`.
        directory: If given, the fits are saved there and loaded.
        is_reordered: Whether the order of the rows, or of the labels, may have changed.
    """

    specification: Specification
    wide: pd.DataFrame
    items: list[str]
    original: Study | None = None
    original_persons: dict[str, str] = field(default_factory=dict)
    original_items: dict[str, str] = field(default_factory=dict)
    original_groups: dict[str, str] = field(default_factory=dict)
    arrange: Callable[[pd.DataFrame], pd.DataFrame] = lambda long: long
    responses: pd.DataFrame | None = None
    directory: Path | None = None
    is_reordered: bool = False

    @cached_property
    def long(self):
        return self.arrange(irt.compose(self.wide, self.items))

    @cached_property
    def fit(self):
        """The maximum likelihood fit."""
        return self._get_fit("fit", lambda: self.build_model(self.specification.formula).maximize())

    @cached_property
    def null_fit(self):
        """As `fit`, without the covariate."""
        formula = self.specification.formula.replace("{covariate}", "")
        return self._get_fit("null_fit", lambda: self.build_model(formula).maximize())

    @cached_property
    def posterior(self):
        """Sampled for the untransformed study, whose draws the others get by parameter name."""
        return self._get_fit("posterior", self._build_posterior)

    def _build_posterior(self):
        priors = irt.prior("normal(0, 1)", class_="b", coef="covariate")
        model = self.build_model(self.specification.pooled_formula, priors=priors)
        if self.original is None:
            return model.fit(chains=2, draws=150, seed=1, progress=False)
        source, values = self.original.posterior, {}
        for vector, draws in source.values.items():
            names = map(self.restore_parameter_name, model.lowered.model.names(vector))
            indices = [source.ir.names(vector).index(name) for name in names]
            values[vector] = draws.reshape(len(draws), -1)[:, indices].reshape(draws.shape)
        return irt.Fit(model.lowered, values, source.chains, source.record)

    def build_model(self, formula, **options):
        formula = formula.format(covariate="covariate +")
        return irt.Model(formula, self.long, self.specification.family, **options)

    def get_table_arguments(self):
        """Return the arguments of a function that takes responses and no fit."""
        if self.responses is None:
            return {"responses": self.long}
        return {
            "responses": self.responses,
            "items": None if "item" in self.responses else self.items,
        }

    def get_items(self, indices):
        """Return the labels of the items that have these indices in the untransformed study."""
        current = {self.original_items.get(item, item): item for item in self.items}
        return [current[(self.original or self).items[index]] for index in indices]

    def get_group(self, index):
        """Return the label of the group that has this index in the untransformed study."""
        current = {self.original_groups.get(group, group): group for group in self.wide["group"]}
        return current[sorted(current)[index]]

    def restore_parameter_name(self, name):
        if match := re.fullmatch(r"(r_person\w*\[)(.*)(,.*)", name):
            return match[1] + self.original_persons.get(match[2], match[2]) + match[3]
        for current, original in self.original_items.items():
            name = name.replace(current, original)
        return name

    def _get_fit(self, name, build_fit):
        fit = build_fit() if self.responses is None else getattr(self.original, name)
        if self.directory is None:
            return fit
        fit.save(self.directory / f"{name}.nc")
        return irt.load(self.directory / f"{name}.nc")


def read_study(name, data_directory):
    """Return some persons and items of a real data set, with a few responses removed."""
    if name == "binary":
        table = pd.read_csv(data_directory / "pisa09_read.csv")
        items = ["R432Q05", "R456Q02", "R460Q01", "R460Q06", "R466Q02", "R466Q03", "R466Q06"]
        group, covariate = table["female"].map({0: "boy", 1: "girl"}), table["hisei"]
    else:
        table = pd.read_csv(data_directory / "rse_961.csv")
        items = ["q1", "q3", "q4", "q5", "q8", "q9"]
        group, covariate = table["gender"], (table["age"] - 30) / 10
    wide = table[["person", *items]].assign(group=group, covariate=covariate)
    # Every third row, so that no id is its own row number.
    wide = wide.iloc[2::3].head(PERSON_COUNT).reset_index(drop=True)
    is_missing = np.random.default_rng(0).random((len(wide), len(items))) < MISSING_RATE
    wide[items] = wide[items].mask(is_missing)
    return Study(SPECIFICATIONS[name], wide, items)


def _shuffle(table):
    return table.sample(frac=1, random_state=1)


def _shuffle_rows(study, _):
    return replace(
        study,
        wide=_shuffle(study.wide),
        arrange=lambda long: _shuffle(study.arrange(long)),
        is_reordered=True,
    )


def _shuffle_items(study, _):
    items = [*study.items[1::2], *study.items[::2][::-1]]
    wide = study.wide[["group", *items, "covariate", "person"]]
    return replace(study, wide=wide, items=items, is_reordered=True)


def _rename_labels(study, _):
    """The new labels sort in another order, and the long table holds them as plain text."""
    rng, wide = np.random.default_rng(2), study.wide
    persons = {x: f"s{k}" for x, k in zip(wide["person"], rng.permutation(len(wide)), strict=True)}
    items = {x: f"task{9 - index}x" for index, x in enumerate(study.items)}
    groups = dict(zip(sorted(set(wide["group"])), ["z", "a"], strict=True))
    wide = wide.assign(person=wide["person"].map(persons), group=wide["group"].map(groups))
    return replace(
        study,
        wide=wide.rename(columns=items),
        items=list(items.values()),
        original_persons={new: str(old) for old, new in persons.items()},
        original_items={new: old for old, new in items.items()},
        original_groups={new: old for old, new in groups.items()},
        arrange=lambda long: long.astype({"person": str, "item": str, "group": str}),
        is_reordered=True,
    )


def _drop_ids(study, _):
    persons = {str(number): str(x) for number, x in enumerate(study.wide["person"], start=1)}
    return replace(
        study, wide=study.wide.drop(columns="person"), original_persons=persons, is_reordered=True
    )


def _save_and_load(study, directory):
    return replace(study, directory=directory)


def _pass_shuffled_long_table(study, _):
    return replace(study, responses=_shuffle(study.long), is_reordered=True)


def _pass_wide_table(study, _):
    return replace(study, responses=study.wide)


FIT_TRANSFORMATIONS = {
    "rows shuffled": [_shuffle_rows],
    "items shuffled": [_shuffle_items],
    "labels renamed": [_rename_labels],
    "ids dropped": [_drop_ids],
    "saved and loaded": [_save_and_load],
    "shuffled and renamed": [_shuffle_items, _rename_labels, _shuffle_rows],
    "ids dropped, saved and loaded": [_drop_ids, _save_and_load],
}
RESPONSE_TRANSFORMATIONS = {
    "long responses shuffled": [_pass_shuffled_long_table],
    "wide responses": [_pass_wide_table],
    "wide responses shuffled, ids dropped": [
        _shuffle_items,
        _shuffle_rows,
        _drop_ids,
        _pass_wide_table,
    ],
}
"""These keep the fit, so they apply to the functions that take responses."""
COMBINED_TRANSFORMATIONS = (
    "shuffled and renamed",
    "ids dropped, saved and loaded",
    "wide responses shuffled, ids dropped",
)
"""They cover the others, which are marked slow and serve to locate a failure."""


def transform_study(study, name, directory):
    study = replace(study, original=study)
    for transform in (FIT_TRANSFORMATIONS | RESPONSE_TRANSFORMATIONS)[name]:
        study = transform(study, directory)
    return study


def reverse_items(study):
    wide, items = study.wide.copy(), study.items
    wide[items] = wide[items].max(axis=None) - wide[items]
    return replace(study, wide=wide)
