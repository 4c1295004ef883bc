"""Simulated responses from a fit, a bank or a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.data.tables import as_frame
from irtformula.errors import DataError, ResultError, listing
from irtformula.ir.frame import first_rows
from irtformula.ir.model import Draws
from irtformula.lowering.lower import Bound
from irtformula.measure.item_curves import read_theta
from irtformula.measure.layout import first_appearances
from irtformula.measure.metric import Metric, has_abilities, is_bank, metric_of, require_fit
from irtformula.measure.parameters import from_parameters
from irtformula.measure.response_function import choose_items
from irtformula.measure.tables import whole_number
from irtformula.model import Model
from irtformula.numeric import responses
from irtformula.numeric.evaluate import chunks, count_draws, take_draws
from irtformula.numeric.new_levels import draw_effects, with_new_levels
from irtformula.numeric.trait import by_level
from irtformula.result import Fit


def simulate(
    fit: Fit | Model,
    theta: Any = None,
    persons: Any = None,
    items: Any = None,
    seed: int | np.random.Generator | None = None,
    *,
    parameters: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """Long simulated responses, with the model's covariates and each person's true `theta`.

    One random draw of the parameters serves for all persons. With no other argument, the fit's own
    rows get new abilities and new responses.

    Args:
        fit: A fit, an item bank, or a `Model`, whose parameters then come from its priors.
        theta: The abilities: one value for all, one per person, or a table with a column per
            trait. By default they are drawn from the model's population.
        persons: A number, a list of labels, or a table of covariates with a row per person.
            Covariates that are not given are at their reference.
        items: The items to answer; by default all.
        parameters: For a `Model`, values by brms's names, in place of draws from the priors.
    """
    rng = np.random.default_rng(seed)
    if isinstance(fit, Model):
        fit = from_parameters(fit, parameters, seed=rng)
    elif parameters is not None:
        raise ResultError("parameters= goes with a Model. A fit has its own.")
    require_fit(fit)
    draw = take_draws(fit.values, rng.integers(count_draws(fit.values), size=1))
    if theta is None and persons is None and not is_bank(fit):
        table = fit.lowered.data.iloc[fit.lowered.rows]
        if items is not None:
            metric = metric_of(fit)
            wanted = list(map(levels.label, choose_items(metric, items)[metric.item]))
            table = table[levels.recode(*levels.as_levels(table[metric.item]), wanted) >= 0]
        table, values = table.drop(columns=fit.ir.response).reset_index(drop=True), None
    else:
        metric = metric_of(fit)
        people, values = _read_persons(metric, theta, persons)
        people = _in_known_groups(metric, people, metric.layout.of_persons, rng)
        table = people.merge(choose_items(metric, items), how="cross")
        table = _in_known_groups(metric, table, metric.layout.groupings, rng)
        table = metric.layout.complete(table)
    bound = fit.lowered.bind(table, allow_new_levels=True)
    if bound.frame.size < len(table):
        raise DataError("Some persons lack a value of a covariate. Fill it in, or leave them out.")
    draw = with_new_levels(bound.model, bound.frame, draw, rng)
    abilities: dict[str, np.ndarray] = {}
    if has_abilities(fit.ir):
        draw, abilities = _with_abilities(metric_of(fit), table, bound, draw, values, rng)
    simulated = np.concatenate(
        [
            responses.simulate(fit.ir, bound.frame.take(np.arange(x.start, x.stop)), draw, rng)[0]
            for x in chunks(len(table), 1 + fit.ir.steps)
        ]
    )
    codes = pd.Index(fit.ir.categories).take(simulated) if fit.ir.categories else simulated
    table = table.assign(**{fit.ir.response: codes})
    if is_bank(fit):
        table = table.drop(columns=metric_of(fit).layout.weights)
    leading = [name for name in (fit.ir.person, fit.ir.item, fit.ir.response) if name]
    table = table[[*leading, *(name for name in table if name not in leading)]]
    table = table.assign(**{f"true_{x}" if x in table else x: y for x, y in abilities.items()})
    # The attributes mark the responses as coded, so that scoring does not recode them.
    table.attrs = dict(fit.lowered.data.attrs)
    return table


def _read_persons(
    metric: Metric, theta: Any, persons: Any
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """A row per person, and their abilities if these are given."""
    values = None if theta is None else read_theta(metric, theta)
    name = metric.person
    if values is None:
        metric.require_population()
    if persons is None:
        if values is None:
            raise ResultError("An item bank has no persons. Pass persons=500, say, or theta=.")
        persons = theta.index if isinstance(theta, pd.Series | pd.DataFrame) else len(values)
    if hasattr(persons, "columns"):
        table = as_frame(persons, "table of persons")
        table = table if name in table else table.assign(**{name: table.index})
        table = _select_person_columns(metric, table, has_theta=values is not None)
    elif pd.api.types.is_list_like(persons):
        table = pd.DataFrame({name: list(persons)})
    else:
        table = pd.DataFrame({name: np.arange(1, whole_number(persons, "persons") + 1)})
    if table.empty or table[name].duplicated().any():
        raise DataError("persons lists one or more persons, each once.")
    if values is not None and len(values) not in (1, len(table)):
        raise ResultError(f"theta has {len(values):,} values for {len(table):,} persons.")
    if values is not None and isinstance(theta, pd.Series | pd.DataFrame):
        # Abilities that are indexed by these persons are matched by label, not by position.
        labels = [list(map(levels.label, x)) for x in (theta.index, table[name])]
        if sorted(labels[0]) == sorted(labels[1]):
            values = values[pd.Index(labels[0]).get_indexer(labels[1])]
    # Persons without a school each come from a new one, so that they vary as the population does.
    groups = [f"new {k + 1}" for k in range(len(table))]
    return table.assign(**{x: groups for x in metric.person_groups if x not in table}), values


def _select_person_columns(metric: Metric, table: pd.DataFrame, has_theta: bool) -> pd.DataFrame:
    """Return the model's columns of a table of persons. Each holds for all of a person's rows."""
    layout = metric.layout
    if of_items := [x for x in (metric.item, *layout.of_items) if x in table]:
        raise DataError(
            f"The table of persons has the item columns {listing(of_items)}. Remove them, and "
            "choose the items with items=."
        )
    abilities = [x for x in metric.columns() if x in table and x not in layout.reference]
    if abilities and not has_theta:
        raise DataError(
            f"The table of persons has {listing(abilities)}, which is no covariate. Pass the table "
            "as theta= too to use these abilities, or remove the columns to draw new ones."
        )
    return table[[x for x in table if x == metric.person or x in layout.reference]]


def _in_known_groups(
    metric: Metric, table: pd.DataFrame, columns: list[str], rng: np.random.Generator
) -> pd.DataFrame:
    """Put each row into one of the fitted groups, such as raters, where the table names none."""
    for name, factor in metric.lowered.model.factors.items():
        keys = np.array(metric.lowered.memory["groups"][name])
        for position, column in enumerate(factor.columns):
            if column in columns and column in metric.layout.groupings and column not in table:
                table = table.assign(**{column: rng.choice(keys[:, position], len(table))})
    return table


def _with_abilities(
    metric: Metric,
    table: pd.DataFrame,
    bound: Bound,
    draw: Draws,
    theta: np.ndarray | None,
    rng: np.random.Generator,
) -> tuple[Draws, dict[str, np.ndarray]]:
    """The draw with new effects for every person, and each row's theta."""
    model, codes, draw = bound.model, bound.frame.codes, dict(draw)
    for block in (*metric.latents.own, *metric.latents.inner):
        draw[block.name] = draw_effects(block, draw, by_level(model, bound.frame, block), rng)
    first = first_appearances(codes[metric.person])
    means, units = metric.people(table.iloc[first]).means(draw)[0], metric.units(draw)[0, 0]
    by_row = {}
    for k, (trait, name) in enumerate(zip(metric.traits, metric.columns(), strict=True)):
        level = codes[trait.block.factor]
        effects = draw[trait.block.name][0, :, trait.index]
        if theta is not None:
            effects[level[first]] = (theta[:, k] - means[:, k]) * units[k]
        own = effects[level[first]] / units[k] + means[:, k] if theta is None else theta[:, k]
        places = first_rows(level[first], len(effects))
        by_row[name] = np.broadcast_to(own, len(first))[places[level]]
    return draw, by_row
