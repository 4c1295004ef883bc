"""The checks of a fit against replicated data."""

from collections.abc import Callable, Iterator

import pandas as pd

from irtformula import plots
from irtformula.checks import dependence, residual_fit
from irtformula.checks.predictive import predictive_check
from irtformula.checks.significance import flag_rate, replicates_to_flag
from irtformula.data.audit import counted
from irtformula.measure.metric import metric_of
from irtformula.reporting import tables
from irtformula.reporting.blocks import Block, Column, Table
from irtformula.reporting.pictures import picture
from irtformula.reporting.samples import MOST_RESPONSES, Sample, sample
from irtformula.reporting.subject import Subject

_MOST_PAIRED_ITEMS = 1_000
_MANY_PAIRED_ITEMS = 300
"""Beyond this, hundreds of replicates of every pair would take gigabytes."""
_MOST_PRODUCTS = 5e9
"""Persons times items squared, which is the cost of one matrix of correlations."""
_FEWEST_SUSPECTS, _MOST_SUSPECTS = 10, 100


def scores(subject: Subject) -> Iterator[Block]:
    subject.require_responses()
    table, some = _run(predictive_check, subject)
    source = "the priors" if subject.is_prior else "the model"
    differs = (
        "differs" if table.attrs["p"] <= flag_rate(subject.prob) else "does not differ clearly"
    )
    yield from some.result(
        f"The distribution of total scores {differs} from that under {source} "
        f"(p = {tables.p_value(table.attrs['p'])}).",
    )
    caption = f"Total scores, over the {tables.percent(subject.prob)} range of replicated data."
    yield picture(plots.predictive(table), caption, height=3.5)


def item_fit(subject: Subject) -> Iterator[Block]:
    subject.require_fitted()
    table, some = _run(residual_fit.item_fit, subject)
    yield from some.result(
        f"{_flagged(table, 'item')} for misfit.",
        "A flag means that the infit or the chi-square over rest-score groups is more extreme "
        "than in replicated data, allowing for the number of items.",
    )
    is_long = len(table) > tables.SHORT_TEST
    shown, cut = _most_suspect(table, "chi_square") if is_long else (table, "")
    shown = shown.sort_values("flagged", ascending=False, kind="stable")
    columns = [
        tables.words("Item", shown.index),
        *_mean_squares(shown),
        tables.with_range("Chi-square", shown, "chi_square", 1),
        tables.p_values("Adjusted p", shown["adjusted_p"]),
    ]
    yield _table(subject, "Item fit", cut, columns, shown)
    yield picture(plots.item_fit(table), "Item fit, over the ranges of the replicates.")


def person_fit(subject: Subject) -> Iterator[Block]:
    subject.require_fitted()
    table, some = _run(residual_fit.person_fit, subject)
    yield from some.result(
        f"{_flagged(table, 'person')} for unlikely responses; chance alone flags up to "
        f"{tables.percent(1 - subject.prob)}.",
        "A flag means that the standardised log likelihood, lz, is lower than in replicated data.",
    )
    if subject.shows_persons and table["flagged"].any():
        ranked = table[table["flagged"]].sort_values("lz")
        shown, cut = tables.first_rows(ranked, tables.MOST_ROWS, "least likely")
        columns = [
            tables.words("Person", shown.index),
            *_mean_squares(shown),
            tables.with_range("lz", shown, "lz"),
            tables.p_values("p", shown["lz_p"]),
        ]
        yield Table(f"The flagged persons, {_ranges(subject)}.{cut}", columns)
        yield picture(plots.person_fit(table), "Each person's infit and lz.")


def local_dependence(subject: Subject) -> Iterator[Block]:
    subject.require_fitted()
    table, some = _run(dependence.local_dependence, subject, of_pairs=True)
    yield from some.result(
        f"{_flagged(table, 'item pair')} for local dependence.",
        "A flag means that the residuals of two items correlate (Q3) more than in replicated "
        "data, allowing for the number of pairs.",
    )
    shown, cut = _most_suspect(table, "q3")
    columns = [
        tables.words("Item", shown["item_1"]),
        tables.words("With", shown["item_2"]),
        tables.numbers("n", shown["n"], 0),
        tables.with_range("Q3", shown, "q3"),
        tables.numbers("Adjusted Q3", shown["adjusted_q3"]),
        tables.p_values("Adjusted p", shown["adjusted_p"]),
    ]
    yield _table(subject, "Pairs of items", cut, columns, shown)
    caption = "Adjusted Q3, which is each pair's Q3 less the mean of all. Grey pairs have none."
    yield picture(plots.dependence(table), caption)


def _run(
    check: Callable[..., pd.DataFrame], subject: Subject, of_pairs: bool = False
) -> tuple[pd.DataFrame, Sample]:
    """The check, on as much of the data as a report can afford."""
    fit, metric, fewest = subject.fit, metric_of(subject.fit), replicates_to_flag(subject.prob)
    limits, replicates = {"responses": 2 * MOST_RESPONSES / max(2, len(fit.ir.categories))}, None
    # Each replicate is scored afresh, which costs far more in several dimensions.
    if metric.latents.size > 1 or metric.latents.inner:
        replicates = 2 * fewest
    if of_pairs and fit.ir.item:
        items = min(len(metric.items), _MOST_PAIRED_ITEMS)
        limits |= {"items": _MOST_PAIRED_ITEMS, "persons": _MOST_PRODUCTS / items**2}
        if items > _MANY_PAIRED_ITEMS:
            replicates = fewest
    if subject.is_full:
        limits, replicates = {}, None
    some = sample(fit, **limits)
    return check(fit, some.responses, prob=subject.prob, replicates=replicates), some


def _most_suspect(table: pd.DataFrame, statistic: str) -> tuple[pd.DataFrame, str]:
    """The flagged rows, or the few that come nearest."""
    most = min(max(_FEWEST_SUSPECTS, int(table["flagged"].sum())), _MOST_SUSPECTS)
    ranked = table.sort_values(["adjusted_p", statistic], ascending=[True, False])
    return tables.first_rows(ranked, most, "most suspect")


def _flagged(table: pd.DataFrame, noun: str) -> str:
    count, checked_count = int(table["flagged"].sum()), int((table["n"] > 0).sum())
    verb = "is" if count <= 1 else "are"
    return f"{f'{count:,}' if count else 'None'} of {counted(checked_count, noun)} {verb} flagged"


def _mean_squares(table: pd.DataFrame) -> list[Column]:
    return [
        tables.numbers("n", table["n"], 0),
        tables.with_range("Infit", table, "infit"),
        tables.with_range("Outfit", table, "outfit"),
    ]


def _ranges(subject: Subject) -> str:
    return f"with the [{tables.percent(subject.prob)} range] of the replicates"


def _table(
    subject: Subject, title: str, cut: str, columns: list[Column], rows: pd.DataFrame
) -> Table:
    flags = tables.yes_or_blank("Flagged", rows["flagged"])
    return Table(f"{title}, {_ranges(subject)}.{cut}", [*columns, flags], list(rows["flagged"]))
