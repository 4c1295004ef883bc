"""A model and a fit as tables in a notebook."""

from collections.abc import Iterable, Mapping
from html import escape

import pandas as pd

from irtformula.lowering.lower import Lowered
from irtformula.posterior import account
from irtformula.posterior.record import Record

_MOST_ROWS = 60
_LEFT = 'style="text-align: left; white-space: pre-wrap"'


def model_html(lowered: Lowered) -> str:
    priors = account.prior_runs(lowered.model).set_index("parameter").rename(columns=str.capitalize)
    cautions = [finding.text for finding in lowered.findings if finding.warns]
    return _box([_facts(account.outline(lowered)), *_warnings(cautions), _table("Priors", priors)])


def fit_html(
    lowered: Lowered, summary: pd.DataFrame, record: Record, shape: tuple[int, int]
) -> str:
    tables = (
        _table(title, account.rounded(summary.loc[names]))
        for title, names in account.parameter_groups(lowered.model).items()
    )
    return _box(
        [
            *_warnings(record.problems),
            _facts(account.outline(lowered) | account.run_outline(record, shape)),
            *tables,
            *(f"<p>{escape(text)}</p>" for text in account.remarks(lowered, record)),
        ]
    )


def _box(parts: Iterable[str]) -> str:
    # Without these classes, Jupyter would typeset a label with two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _facts(facts: Mapping[str, str]) -> str:
    rows = (f"<tr><th>{x}</th><td {_LEFT}>{escape(text)}</td></tr>" for x, text in facts.items())
    return f"<table>{''.join(rows)}</table>"


def _warnings(texts: Iterable[str]) -> list[str]:
    return [f"<p><strong>Warning:</strong> {escape(text)}</p>" for text in texts]


def _table(title: str, table: pd.DataFrame) -> str:
    html = table.rename_axis(None).to_html(escape=True, border=0, max_rows=_MOST_ROWS)
    return f"<p><strong>{title}</strong></p>{html}"
