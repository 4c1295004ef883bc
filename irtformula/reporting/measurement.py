"""Items, abilities, curves and information."""

from collections.abc import Iterator

import numpy as np

from irtformula import plots
from irtformula.errors import ResultError
from irtformula.ir.families import Scale
from irtformula.measure import item_table, precision
from irtformula.measure.metric import is_bank, is_estimate, metric_of
from irtformula.plots.intervals import parameter_families
from irtformula.reporting import tables
from irtformula.reporting.blocks import Block, Paragraph, Result, Table, note
from irtformula.reporting.descriptions import describe_scale, explain_quantities
from irtformula.reporting.pictures import picture
from irtformula.reporting.samples import some_items
from irtformula.reporting.subject import FOR_ALL, Subject

_MOST_ITEMS = tables.MOST_ROWS
_MOST_PANELS = 16
_MOST_PANELLED = 48
"""Up to this many items, each has a panel in one of several figures."""
_MOST_TRAITS = 4
_MOST_FOR_RELIABILITY = 3_000


def items(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    table = item_table.items(fit, prob=subject.prob)
    labels, which = some_items(fit, metric_of(fit).item, _MOST_ITEMS)
    yield Paragraph(
        f"{describe_scale(fit)} Covariates that change an item's curve are at their mean or "
        "reference level."
    )
    caption = f"Item parameters. {subject.spread}. {explain_quantities(table.columns)}"
    caption += f" Shown for {which}." * bool(which)
    yield from tables.tables_of_estimates(caption, table.loc[labels or slice(None)], "Item")
    some, thinned = subject.affordable(len(metric_of(subject.fit).items))
    beyond = metric_of(fit).columns("a")[_MOST_TRAITS:]
    panels = [name for name in parameter_families(table) if name not in beyond]
    location = [name for name in panels if name.startswith(("b", "intercept"))]
    figure = plots.items(some, [*location, *panels][:_MOST_PANELS], prob=subject.prob)
    yield picture(figure, f"The items in order of location{_with(subject, 'intervals')}.{thinned}")
    yield from _other_traits(subject)


def abilities(subject: Subject) -> Iterator[Block]:
    persons = subject.persons
    spread = persons[tables.quantities(persons)].describe().T
    headings = {"mean": "Mean", "std": "SD", "min": "Lowest", "25%": "25%", "50%": "Median"}
    headings |= {"75%": "75%", "max": "Highest"}
    columns = [
        tables.words("Trait", spread.index),
        tables.numbers("Persons", spread["count"], 0),
        *(tables.numbers(heading, spread[name]) for name, heading in headings.items()),
    ]
    caption = "The persons' posterior means (EAPs), which spread less than the abilities do."
    if subject.fit.lowered.person_weights is not None:
        caption += " This table and the figure describe the sample, without its weights."
    yield Table(caption, columns)
    figure = plots.ability_distribution(persons.drop(columns=spread.index[_MOST_TRAITS:]))
    yield picture(figure, "The distribution of the EAPs.", height=3.2)
    yield from _other_traits(subject)


def reliability(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    if not is_bank(fit):
        subject.require_fitted()
    if (count := len(metric_of(fit).items)) > subject.limit(_MOST_FOR_RELIABILITY):
        raise ResultError(f"With {count:,} items it is slow. {FOR_ALL}")
    table = precision.reliability(fit, prob=subject.prob)
    eaps = table.loc["eap", metric_of(fit).columns("reliability")]
    names = [trait.name for trait in metric_of(fit).traits]
    found = ", ".join(
        tables.number(value) + f" for {name}" * (len(names) > 1)
        for name, value in zip(names[:_MOST_TRAITS], eaps, strict=False)
    )
    yield Result(f"EAP reliability is {found}{', among simulated persons' * is_bank(fit)}.")
    caption = "EAP reliability is the EAPs' share of the variance of theta."
    columns = [tables.words("Trait", metric_of(fit).columns()), tables.numbers("EAP", eaps, 3)]
    if "marginal" in table.index:
        caption += " Marginal reliability follows from the information of all items together."
        columns.append(tables.estimates("Marginal", table.loc[["marginal"]], "reliability", 3))
    yield Table(caption, columns)


def curves(subject: Subject) -> Iterator[Block]:
    fit, metric = subject.fit, metric_of(subject.fit)
    has_points = not (is_bank(fit) or subject.is_prior) and len(metric.traits) == 1
    is_long = len(metric.items) > _MOST_PANELS
    if is_long and fit.ir.family.scale is not Scale.NOMINAL:
        labels, which = some_items(fit, metric.item, _MOST_ITEMS)
        figure = plots.curves(fit, labels, "item", prob=subject.prob)
        caption = f"The curves of {which or 'all items'}, coloured by location."
        yield picture(figure, caption)
    most = _MOST_PANELLED if len(metric.items) <= _MOST_PANELLED else _MOST_PANELS
    labels, which = some_items(fit, metric.item, most)
    labels = labels or list(metric.items[metric.item])
    caption = f"The curves of {which or 'the items'}{_with(subject, 'bands')}."
    caption += " Points are the observed responses, grouped by plausible values." * has_points
    for part in np.array_split(np.arange(len(labels)), -(-len(labels) // _MOST_PANELS)):
        shown = [labels[place] for place in part]
        figure = plots.curves(fit, shown, observed=has_points, prob=subject.prob)
        yield picture(figure, "Continued." if part[0] else caption)


def information(subject: Subject) -> Iterator[Block]:
    fit, metric = subject.fit, metric_of(subject.fit)
    labels, which = some_items(fit, metric.item, _MOST_ITEMS)
    caption = f"The information of {which or 'all items'} together{_with(subject, 'bands')}."
    if len(metric.traits) > 1:
        caption += " Each trait varies while the others stay at the reference person's mean."
    is_crowded = len(metric.traits) > _MOST_TRAITS
    for trait in [x.name for x in metric.traits[:_MOST_TRAITS]] if is_crowded else [None]:
        figure = plots.information(fit, labels, trait=trait, prob=subject.prob)
        yield picture(figure, caption, height=2.8 if is_crowded else 3.8)
    yield from _other_traits(subject)
    if len(metric.traits) == 1 and len(metric.items) <= _MOST_PANELS:
        figure = plots.information(fit, by="item", prob=subject.prob)
        yield picture(figure, "The information of each item.", height=3.8)


def wright_map(subject: Subject) -> Iterator[Block]:
    if not is_bank(subject.fit):
        subject.require_fitted()
    traits, (some, thinned) = (
        metric_of(subject.fit).traits,
        subject.affordable(len(metric_of(subject.fit).items)),
    )
    for trait in traits[:_MOST_TRAITS]:
        scale = f"the scale of {trait.name}" if len(traits) > 1 else "one scale"
        figure = plots.wright_map(some, trait=trait.name)
        yield picture(figure, f"Persons and item difficulties on {scale}.{thinned}", height=4.8)
    yield from _other_traits(subject)


def persons(subject: Subject) -> Iterator[Block]:
    table = subject.persons
    spread = subject.spread if subject.draws > 1 else "EAP, (sd) and [interval]"
    yield from tables.tables_of_estimates(f"Each person's ability. {spread}.", table, "Person")


def _other_traits(subject: Subject) -> Iterator[Block]:
    if (count := len(metric_of(subject.fit).traits)) > _MOST_TRAITS:
        yield note(f"Figures show the first {_MOST_TRAITS} of the {count:,} traits.")


def _with(subject: Subject, marks: str) -> str:
    is_uncertain = subject.draws > 1 or is_estimate(subject.fit)
    return f", with {tables.percent(subject.prob)} {marks}" * is_uncertain
