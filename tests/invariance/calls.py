"""How the suite calls each public function, and its results in a form that can be compared."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from invariance.studies import Study

import irtformula as irt

THETA = [-2.0, -0.5, 0.5, 2.0]
REPLICATE_COUNT = 79
_KEYS = (
    *("table", "group", "person", "item", "item_1", "item_2", "level", "coefficient", "parameter"),
    *("category", "theta_value", "score", "covariate", "index"),
)


@dataclass(frozen=True)
class Call:
    """`run(study, seed)` returns a table, or a dict of tables and values.

    Attributes:
        random_columns: A pattern of the columns that depend on `seed`. Where the rows are
            reordered, they may change as much as they do with another seed.
    """

    run: Callable[[Study, int], Any]
    takes_responses: bool = False
    random_columns: str = "^$"


def _call_classical(name):
    return Call(lambda study, _: getattr(irt, name)(**study.get_table_arguments()), True)


def _call_replicated(name, random_columns="^$", **options):
    def run(study, seed):
        arguments = study.fit, study.responses
        return getattr(irt, name)(*arguments, replicates=REPLICATE_COUNT, seed=seed, **options)

    return Call(run, True, random_columns)


def _call_score(fit, method):
    return Call(lambda study, _: irt.score(getattr(study, fit), study.responses, method), True)


def _call_on_grid(name, **options):
    def run(study, _):
        table = getattr(irt, name)(study.fit, THETA, **options)
        return table.reset_index().rename(columns={"theta": "theta_value"})

    return Call(run)


def _run_dif(study, _, anchors=None):
    person_data = study.wide if study.responses is None else None
    arguments = {"person_data": person_data, "reference": study.get_group(0), "anchors": anchors}
    table = irt.dif(study.fit, "group", study.responses, **arguments)
    focal = study.get_group(1)
    table.attrs = {
        f"{x} {y}": z for x in ("impact", "impact_sd") for y, z in table.attrs[x][focal].items()
    }
    return table


def _run_dimensionality(study, seed):
    result = irt.dimensionality(**study.get_table_arguments(), replicates=20, seed=seed)
    return {name: value for name, value in vars(result).items() if not name.startswith("_")}


def _run_elpd(name, study, by):
    result = getattr(irt, name)(study.posterior, by)
    pointwise = result.elpd_i.to_series().rename("elpd_i")
    if by == "response":
        pointwise = study.posterior.data.iloc[pointwise.index][["person", "item"]].assign(
            elpd_i=pointwise.to_numpy()
        )
    return {"pointwise": pointwise, "elpd": result.elpd, "se": result.se, "p": result.p}


def _run_plausible_values(study, seed, fit):
    values = irt.plausible_values(getattr(study, fit), study.responses, 40, seed=seed)
    return values.groupby("person", observed=True)["theta"].agg(["mean", "std"])


def _run_simulate(study, seed):
    persons = [f"new {number}" for number in range(1000)]
    simulated = irt.simulate(study.fit, theta=0.5, persons=persons, seed=seed)
    return simulated.astype({"response": float}).groupby("item", observed=True)["response"].mean()


def _run_bank(study, bank):
    responses = study.long if study.responses is None else study.responses
    return {"items": irt.items(bank), "scores": irt.score(bank, responses)}


def _build_bank_from_items(study):
    table = irt.items(study.null_fit).filter(regex=r"^(a|b\d?)$")
    return irt.from_items(table.reset_index(), study.specification.family)


def _run_hypothesis(study, _):
    table = irt.hypothesis(study.posterior, "covariate > 0")
    coefficient = "Intercept" if study.specification.family == "bernoulli" else "disc_Intercept"
    by_item = irt.hypothesis(study.posterior, f"{coefficient} > 0", scope="ranef", group="item")
    return {"covariate": table, "by item": by_item}


CALLS = {
    "bayes_factor": Call(lambda study, _: irt.bayes_factor(study.posterior, "b_covariate")),
    "coef": Call(lambda study, _: irt.coef(study.posterior, "item")),
    "compare": Call(lambda study, _: irt.compare({"full": study.fit, "null": study.null_fit})),
    "conditional_effects": Call(
        lambda study, _: irt.conditional_effects(
            study.fit, {"covariate": [-1, 1]}, at={"item": study.get_items([2])[0]}
        )
    ),
    "conditional_effects posterior": Call(
        lambda study, _: irt.conditional_effects(study.posterior, "item")
    ),
    "curves": _call_on_grid("curves"),
    "describe_theta_scale": Call(lambda study, _: {"text": irt.describe_theta_scale(study.fit)}),
    "dif": Call(_run_dif, True),
    "dif with anchors": Call(lambda study, _: _run_dif(study, _, study.get_items([0, 1, 4]))),
    "dimensionality": Call(_run_dimensionality, True),
    "explained_variance": Call(lambda study, _: irt.explained_variance(study.fit)),
    "explained_variance posterior": Call(lambda study, _: irt.explained_variance(study.posterior)),
    "from_items": Call(lambda study, _: _run_bank(study, _build_bank_from_items(study)), True),
    "global_fit": _call_replicated("global_fit"),
    "hypothesis": Call(_run_hypothesis),
    "information": _call_on_grid("information", by="item"),
    "item_bank": Call(lambda study, _: _run_bank(study, irt.item_bank(study.fit)), True),
    "item_fit": _call_replicated("item_fit"),
    "item_fit posterior": Call(
        lambda study, seed: irt.item_fit(study.posterior, replicates=REPLICATE_COUNT, seed=seed),
    ),
    "item_statistics": _call_classical("item_statistics"),
    "items": Call(lambda study, _: irt.items(study.fit)),
    "items posterior": Call(lambda study, _: irt.items(study.posterior)),
    "local_dependence": _call_replicated("local_dependence"),
    "loo by response": Call(lambda study, _: _run_elpd("loo", study, "response")),
    "loo by person": Call(lambda study, _: _run_elpd("loo", study, "person")),
    "mokken": _call_classical("mokken"),
    "pareto_table": Call(lambda study, _: irt.pareto_table(irt.loo(study.posterior), "item")),
    # Labels decide which of the persons with equal responses gets which replicates.
    "person_fit": _call_replicated("person_fit", "_rep_|_p$|flagged"),
    "persons": Call(lambda study, _: irt.persons(study.fit)),
    "persons posterior": Call(lambda study, _: irt.persons(study.posterior)),
    "plausible_values": Call(
        lambda study, seed: _run_plausible_values(study, seed, "fit"), True, "mean|std"
    ),
    "plausible_values posterior": Call(
        lambda study, seed: _run_plausible_values(study, seed, "posterior")
    ),
    "predictive_check by score": _call_replicated("predictive_check"),
    "predictive_check by item": _call_replicated("predictive_check", by="item"),
    "ranef": Call(lambda study, _: irt.ranef(study.fit)),
    "ranef posterior": Call(lambda study, _: irt.ranef(study.posterior)),
    "reliability": Call(lambda study, _: irt.reliability(study.fit, study.responses), True),
    "reliability of a subtest": Call(
        lambda study, _: irt.reliability(study.fit, study.responses, items=study.get_items([0, 3])),
        True,
    ),
    "rest_score_groups": _call_classical("rest_score_groups"),
    **{f"score {method}": _call_score("fit", method) for method in ("eap", "map", "wle", "ml")},
    "score posterior": _call_score("posterior", "eap"),
    "score_distribution": _call_classical("score_distribution"),
    "score_groups": _call_replicated("score_groups"),
    "score_table": Call(lambda study, _: irt.score_table(study.fit, study.get_items([0, 2, 5]))),
    "sensitivity": Call(lambda study, _: irt.sensitivity(study.posterior)),
    "simulate": Call(_run_simulate, random_columns="response"),
    "waic": Call(lambda study, _: _run_elpd("waic", study, "response")),
}
"""The first word of a key is the function's name."""

_SAMPLES = "Runs MCMC, whose draws change with the order of the parameters."
_NO_RESPONSES = "Takes no responses and no fit."
INAPPLICABLE = {
    "anchors": _NO_RESPONSES,
    "attach_coding": "Copies a table's attributes, and estimates nothing.",
    "build_formula": _NO_RESPONSES,
    "compose": "Makes the long table of every study.",
    "fit": _SAMPLES,
    "fit_many": _SAMPLES,
    "fit_wide": _SAMPLES,
    "from_parameters": "Returns given or random parameter values, and reads no response.",
    "kfold": _SAMPLES,
    "load": "Is one of the transformations.",
    "polyreformat": "Reshapes a table, and estimates nothing.",
    "prior": _NO_RESPONSES,
    "read": "Reads a file, and estimates nothing.",
    "reloo": _SAMPLES,
    "report": "Formats the results of functions that are covered.",
    "write_csv": "Writes a file, and estimates nothing.",
}


@functools.cache
def compute_tables(name, study, seed=0):
    """Return a call's results as tables, indexed and sorted by the untransformed labels."""
    result = CALLS[name].run(study, seed)
    parts = dict(result) if isinstance(result, dict) else {"result": result}
    for part in list(parts.values()):
        # The attributes with this prefix record how compose coded the table, by label.
        attributes = getattr(part, "attrs", {}).items()
        parts |= {key: value for key, value in attributes if not key.startswith("irtformula_")}
    tables = {key: x for key, x in parts.items() if isinstance(x, pd.DataFrame | pd.Series)}
    tables = {key: _restore_labels(pd.DataFrame(table), study) for key, table in tables.items()}
    if values := {key: [value] for key, value in parts.items() if key not in tables}:
        tables["values"] = pd.DataFrame(values)
    return tables


def _restore_labels(table, study):
    is_unnamed = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    if set(table.columns) == set(study.items):
        table = table.rename_axis(index="item_1", columns="item_2").stack().to_frame("value")
    table = table.reset_index(drop=is_unnamed).drop(
        columns="index" if is_unnamed else [], errors="ignore"
    )
    labels = {
        "person": study.original_persons,
        "group": study.original_groups,
        "level": study.original_persons | study.original_items,
    } | dict.fromkeys(("item", "item_1", "item_2"), study.original_items)
    for column in table.columns.intersection(list(labels)):
        table[column] = [labels[column].get(str(x), str(x)) for x in table[column]]
    for column in table.columns.intersection(["parameter", "coefficient"]):
        table[column] = table[column].astype(str).map(study.restore_parameter_name)
    if "item_1" in table:
        table[["item_1", "item_2"]] = np.sort(table[["item_1", "item_2"]], axis=1)
    keys = [key for key in _KEYS if key in table]
    return table.set_index(keys).sort_index(kind="stable") if keys else table
