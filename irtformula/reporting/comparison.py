"""Several fits, ranked."""

from collections.abc import Iterator, Sequence

import pandas as pd

from irtformula import plots
from irtformula.checks.comparison import compare
from irtformula.errors import ResultError, listing
from irtformula.measure.metric import is_estimate
from irtformula.posterior.by_person import has_hard_integrals
from irtformula.reporting import tables
from irtformula.reporting.blocks import Block, Paragraph, Part, Result, Section, Table, note
from irtformula.reporting.descriptions import describe_ranking
from irtformula.reporting.pictures import picture
from irtformula.reporting.subject import FOR_ALL, Subject, gather, with_draws

_EFFORT = {"response": 1e8, "person": 2e9}
"""Responses times draws for each fit."""
_COST_OF_HARD_INTEGRALS = 25
_FEWEST_DRAWS = 400


def comparison(subjects: Sequence[Subject]) -> Section:
    def clean(text: str) -> str:
        for subject in subjects:
            text = subject.privacy.message(text, (x.name for x in subjects))
        return text

    if any(is_estimate(subject.fit) for subject in subjects):
        parts = {"": _likelihoods(subjects)}
    else:
        # Sampling weights belong to whole persons.
        is_weighted = any(x.fit.lowered.frame.has_person_weights for x in subjects)
        units = ["person"] if is_weighted else _EFFORT
        parts = {f"Leaving out a {by}": _cross_validation(subjects, by) for by in units}
    return Section.of("Comparison", [Part(x, gather(made, clean)) for x, made in parts.items()])


def _cross_validation(subjects: Sequence[Subject], by: str) -> Iterator[Block]:
    draws, cost = max(x.draws for x in subjects), max(_cost(x, by) for x in subjects)
    most = int(min(draws, subjects[0].limit(_EFFORT[by] / cost)))
    is_thinned = most < draws
    if is_thinned and most < _FEWEST_DRAWS:
        raise ResultError(f"At this size, leaving out each {by} is slow. {FOR_ALL}")
    table = compare({x.name: with_draws(x.fit, most) for x in subjects}, by, progress=False)
    yield Result(
        describe_ranking(table),
        f"{table.attrs['question']} Models within 4 of the highest expected log predictive "
        "density (elpd), or within two standard errors, are not told apart.",
    )
    yield from _doubts(subjects)
    if is_thinned:
        yield note(f"To keep the report quick, this uses up to {most:,} draws a fit. {FOR_ALL}")
    headings = {"elpd": "elpd", "se": "SE", "p": "Effective parameters"}
    headings |= {"elpd_diff": "Difference", "dse": "Its SE"}
    columns = [
        tables.words("Model", table.index),
        *(tables.numbers(heading, table[name], 1) for name, heading in headings.items()),
        tables.numbers("Weight", table["weight"]),
        tables.yes_or_blank("High Pareto k", table["warning"]),
    ]
    caption = "Pareto-smoothed leave-one-out cross-validation, best first, with stacking weights."
    yield Table(caption, columns)
    yield _picture(table, subjects[0].prob)


def _likelihoods(subjects: Sequence[Subject]) -> Iterator[Block]:
    table = compare({x.name: x.fit for x in subjects})
    yield Result(describe_ranking(table))
    yield from _doubts(subjects)
    columns = [
        tables.words("Model", table.index),
        tables.numbers("Parameters", table["parameters"], 0),
        tables.numbers("Log likelihood", table["log_likelihood"], 1),
        tables.numbers("AIC", table["aic"], 1),
        tables.numbers("BIC", table["bic"], 1),
        tables.words("Against", table["against"]),
        tables.numbers("Chi-square", table["chi_square"], 1),
        tables.numbers("df", table["df"], 0),
        tables.p_values("p-value", table["p_value"]),
    ]
    caption = "Each model is tested against the largest of the others that is a special case of it."
    yield Table(caption, columns)
    if table["on_boundary"].any():
        yield note(
            "A special case lies on a boundary, which makes the p-value against it too large."
        )
    yield _picture(table, subjects[0].prob)


def _doubts(subjects: Sequence[Subject]) -> Iterator[Block]:
    if names := [subject.name for subject in subjects if not subject.fit.converged]:
        yield Paragraph(
            f"{listing(names)} did not converge, so the ranking may be wrong.", "warning"
        )


def _picture(table: pd.DataFrame, prob: float) -> Block:
    return picture(plots.comparison(table, prob=prob), "Each model's distance from the best.")


def _cost(subject: Subject, by: str) -> int:
    is_hard = by == "person" and has_hard_integrals(subject.fit.lowered)
    return subject.fit.lowered.frame.size * (_COST_OF_HARD_INTEGRALS if is_hard else 1)
