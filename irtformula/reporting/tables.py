"""From the tables of measurement and checks to rounded columns."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from irtformula.data.levels import label
from irtformula.reporting.blocks import Cell, Column, Table
from irtformula.reporting.descriptions import name_quantity

MOST_ROWS = 1_000
SHORT_TEST = 40
"""Up to this many items, a check lists them all."""
_MOST_ESTIMATES = 5
"""Side by side on a printed page."""


def number(value: Any, digits: int = 2) -> str:
    if pd.isna(value):
        return ""
    shown = f"{value:.2e}" if digits and abs(value) >= 1e7 else f"{value:z,.{digits}f}"
    return shown.replace("-", "−").replace("inf", "∞")


def p_value(value: Any) -> str:
    return "< 0.001" if pd.notna(value) and value < 0.001 else number(value, 3)


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"


def words(heading: str, values: Iterable[Any]) -> Column:
    return Column(heading, [Cell("" if pd.isna(x) else label(x)) for x in values], is_number=False)


def numbers(heading: str, values: Iterable[Any], digits: int = 2) -> Column:
    return Column(heading, [Cell(number(x, digits)) for x in values])


def p_values(heading: str, values: Iterable[Any]) -> Column:
    return Column(heading, [Cell(p_value(x)) for x in values])


def yes_or_blank(heading: str, values: Iterable[Any]) -> Column:
    return words(heading, ("yes" if pd.notna(x) and x else "" for x in values))


def with_range(heading: str, table: pd.DataFrame, name: str, digits: int = 2) -> Column:
    """A statistic, and the range of its replicates."""
    rows = table[[name, f"{name}_rep_lower", f"{name}_rep_upper"]].to_numpy()
    return Column(heading, [Cell(number(x, digits), _range(ends, digits)) for x, *ends in rows])


def estimates(heading: str, table: pd.DataFrame, name: str, digits: int = 2) -> Column:
    """A quantity, with its sd and interval if it has any spread."""
    rows = table.reindex(columns=[name, f"{name}_sd", f"{name}_lower", f"{name}_upper"])
    cells = [
        Cell(
            number(x, digits),
            f"({number(sd, digits)}) {_range(ends, digits)}" if sd > 1e-12 else "",
        )
        for x, sd, *ends in rows.to_numpy()
    ]
    return Column(heading, cells)


def quantities(table: pd.DataFrame) -> list[str]:
    return [name for name in table if f"{name}_sd" in table]


def tables_of_estimates(caption: str, table: pd.DataFrame, heading: str) -> Iterator[Table]:
    """Every quantity of the table, in as many tables as the width of a page demands."""
    names = quantities(table)
    width = math.ceil(len(names) / math.ceil(len(names) / _MOST_ESTIMATES))
    for start in range(0, len(names), width):
        shown, rows, title = names[start : start + width], table, caption
        if start:
            # With many traits, most items do not load on these few.
            rows = table[table[shown].ne(0).any(axis=1)]
            title = "Continued." + " Rows of zeros are left out." * (len(rows) < len(table))
        columns = [estimates(name_quantity(name), rows, name) for name in shown]
        yield Table(title, [words(heading, rows.index), *columns])


def one_row(caption: str, values: Mapping[str, str]) -> Table:
    return Table(caption, [Column(name, [Cell(text)]) for name, text in values.items()])


def first_rows(table: pd.DataFrame, most: int, which: str = "first") -> tuple[pd.DataFrame, str]:
    """At most this many rows, and a sentence for the caption if others are left out."""
    is_cut = len(table) > most
    return table.head(most), f" Of {len(table):,}, the {which} {most:,} are shown." * is_cut


def _range(ends: Sequence[float], digits: int) -> str:
    lower, upper = ends
    return "" if pd.isna(lower) else f"[{number(lower, digits)},\xa0{number(upper, digits)}]"
