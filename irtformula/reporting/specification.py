"""The model as it was stated, its data, and its parameters."""

from collections.abc import Iterator

import pandas as pd

from irtformula import plots
from irtformula.errors import ResultError, listing
from irtformula.measure.group_effects import explained_variance
from irtformula.measure.layout import find_layout
from irtformula.measure.metric import has_abilities, is_bank, is_estimate, metric_of
from irtformula.posterior import account
from irtformula.reporting import tables
from irtformula.reporting.blocks import Block, Bullets, Cell, Code, Column, Paragraph, Table, note
from irtformula.reporting.pictures import picture
from irtformula.reporting.subject import Subject

_MOST_PRIORS = 40
_MOST_PARAMETERS = 200
_MOST_EFFECTS = 6


def equation(subject: Subject) -> Iterator[Block]:
    model = subject.fit.ir
    yield Paragraph(f"The family is {model.family.name}, with the {model.inputs.link} link.")
    yield Code("\n".join(account.equation(model)))
    if found := _findings(subject, "identification"):
        yield Bullets(found)


def priors(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    if is_estimate(fit):
        raise ResultError("Maximum likelihood uses no priors.")
    if is_bank(fit) and subject.draws == 1:
        raise ResultError("The bank's values were given, and rest on no priors.")
    runs = account.prior_runs(fit.ir, subject.privacy.parameters)
    table, cut = tables.first_rows(runs, _MOST_PRIORS)
    columns = [tables.words(name.capitalize(), table[name]) for name in table]
    yield Table(f"The priors in force, and where each came from.{cut}", columns)


def audit(subject: Subject) -> Iterator[Block]:
    subject.require_responses()
    yield Bullets(_findings(subject, "data"))


def parameters(subject: Subject) -> Iterator[Block]:
    fit, privacy, hidden = subject.fit, subject.privacy, subject.privacy.parameters
    for title, names in account.parameter_groups(fit.ir).items():
        if shown := [name for name in names if name not in hidden]:
            table, cut = tables.first_rows(subject.summary.loc[shown], _MOST_PARAMETERS)
            yield Table(f"{title}.{cut}", _summary_columns(subject, table))
    if hidden:
        text = "The coefficients of individual persons are left out."
        if not fit.ir.person:
            text += (
                f" The model names no column for persons, and {listing(sorted(privacy.columns))} "
                "might be one. Name it with Model(..., person=)."
            )
        yield note(text)
    for remark in fit.record.facts.get("remarks", ()):
        yield Paragraph(privacy.message(remark), "warning")


def covariates(subject: Subject) -> Iterator[Block]:
    """Nothing for a model without any."""
    names = _covariates(subject)
    for name in names[:_MOST_EFFECTS]:
        caption = (
            f"The response by {name}, with any other covariate at its mean or reference level and "
            "the group effects at zero."
        )
        yield picture(plots.effects(subject.fit, name, prob=subject.prob), caption, height=3.0)
    if len(names) > _MOST_EFFECTS:
        yield note(f"These are the first {_MOST_EFFECTS} of {len(names):,} covariates.")


def explained(subject: Subject) -> Iterator[Block]:
    """Nothing for a model without covariates."""
    if _covariates(subject) and has_abilities(subject.fit.ir):
        metric = metric_of(subject.fit)
        some, thinned = subject.affordable(len(metric.persons) * len(metric.traits) ** 2)
        shares = explained_variance(some, prob=subject.prob)
        columns = [
            tables.words("Side", shares.index),
            tables.words("Of", shares["predictor"]),
            tables.estimates("Share", shares, "share"),
        ]
        yield Table(f"The share of variance that covariates explain.{thinned}", columns)


def _covariates(subject: Subject) -> list[str]:
    model, layout = subject.fit.ir, find_layout(subject.fit.lowered)
    idle = {model.person, model.item, *layout.groupings, *layout.weights, *subject.privacy.columns}
    return [name for name in layout.reference if name not in idle and _is_plain(subject, name)]


def _is_plain(subject: Subject, name: str) -> bool:
    """Whether a column is a number or has a few levels, and so is no second id."""
    lowered = subject.fit.lowered
    levels = lowered.data[name].nunique()
    persons = lowered.model.ability_factor
    most = min(plots.style.MOST_LABELS, len(persons.labels) - 1 if persons else levels)
    return levels > 1 and (name in find_layout(lowered).continuous or levels <= most)


def _findings(subject: Subject, topic: str) -> list[Paragraph]:
    return [
        Paragraph(subject.privacy.message(finding.text), "warning" * finding.warns)
        for finding in subject.fit.lowered.findings
        if finding.topic == topic
    ]


def _summary_columns(subject: Subject, table: pd.DataFrame) -> list[Column]:
    def figures(heading: str, name: str) -> Column:
        # A covariate in large units has a small coefficient, which two decimals would lose.
        shown = (account.figure(x).replace("-", "−") if pd.notna(x) else "" for x in table[name])
        return Column(heading, list(map(Cell, shown)))

    columns = [tables.words("Parameter", table.index), figures("Estimate", "mean")]
    if subject.draws > 1 or is_estimate(subject.fit):
        share = tables.percent(subject.prob)
        columns += [
            figures("SE" if is_estimate(subject.fit) else "SD", "sd"),
            figures(f"Lower {share}", "lower"),
            figures(f"Upper {share}", "upper"),
        ]
    if subject.summary["r_hat"].notna().any():
        columns += [
            tables.numbers("R-hat", table["r_hat"], 3),
            tables.numbers("Bulk ESS", table["ess_bulk"], 0),
            tables.numbers("Tail ESS", table["ess_tail"], 0),
        ]
    return columns
