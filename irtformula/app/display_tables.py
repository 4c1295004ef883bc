"""The library's tables as the pages show them: plain headings, few columns, flagged rows first.

The CSV files keep every column under the library's names.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from irtformula.app.views import SCORES
from irtformula.data.audit import counted
from irtformula.reporting.descriptions import describe_ranking, explain_quantities, name_quantity

MAX_ROW_COUNT = 2000

_HEADINGS = {
    "row": "Data row",
    "n": "Responses",
    "item_1": "Item",
    "item_2": "With item",
    "r_hat": "R-hat",
    "ess_bulk": "Bulk ESS",
    "ess_tail": "Tail ESS",
    "adjusted_p": "Adjusted p-value",
    "lz": "Likelihood (lz)",
    "lz_p": "p-value",
    "q3": "Residual correlation (Q3)",
    "chi_square": "Chi-square",
    "elpd": "Predictive score (elpd)",
    "se": "Its SE",
    "elpd_diff": "Difference from the best",
    "dse": "SE of the difference",
    "weight": "Stacking weight",
    "aic": "AIC",
    "bic": "BIC",
    "against": "Tested against",
    "df": "df",
    "p_value": "p-value",
    "sem": "Standard error of theta",
}
_HEADINGS_BY_VIEW = {
    "comparison": {"p": "Effective parameters"},
    "score_distribution": {"p": "Chance of at least as many", "observed": "Persons"},
    "curves": {"expected": "Expected score"},
}
_CHECKS = {
    "item_fit": (
        "item",
        ("n", "infit", "outfit", "chi_square", "adjusted_p"),
        "Infit and outfit compare an item's residuals with their expected size: high is erratic, "
        "low is too predictable. The chi-square compares its curve with groups by score. A flag "
        "allows for the number of items.",
    ),
    "person_fit": (
        "person",
        ("n", "infit", "outfit", "lz", "lz_p"),
        "A low lz means an unlikely pattern of responses. Chance alone flags up to 5% of persons.",
    ),
    "dependence": (
        "item pair",
        ("n", "q3", "adjusted_p"),
        "Q3 is the correlation of two items that the ability leaves unexplained. A flag allows "
        "for the number of pairs.",
    ),
}
"""By view: what a row is, the statistics to show, and their explanation."""
_LEGENDS = {
    "reliability": "eap is the share of the ability's variance that the scores of this sample "
    "recover. marginal is that share for a person who answers every item.",
    "summary": "R-hat should be at most 1.01. ESS is the effective number of draws.",
}
_COMPARISON_COLUMNS = ("elpd", "se", "elpd_diff", "dse", "p", "weight")
_CRITERIA_COLUMNS = (
    *("parameters", "log_likelihood", "aic", "bic"),
    *("against", "chi_square", "df", "p_value"),
)


@dataclass(frozen=True)
class DisplayTable:
    frame: pd.DataFrame
    """At most `MAX_ROW_COUNT` rows. Headings may repeat."""
    row_count: int
    flagged_count: int = 0
    """The first rows, which are marked."""
    headline: str = ""
    legend: str = ""


def build_display_table(view_name: str, table: pd.DataFrame, is_estimate: bool) -> DisplayTable:
    """`is_estimate` says that the fit is by maximum likelihood."""
    headline, legend, flagged_count = "", _LEGENDS.get(view_name, ""), 0
    if view_name in _CHECKS:
        noun, statistics, legend = _CHECKS[view_name]
        flagged_count = int(table["flagged"].sum())
        headline = (
            f"{flagged_count or 'None'} of {counted(int((table['n'] > 0).sum()), noun)} flagged."
        )
        table = _select_check_columns(view_name, table, statistics)
    elif view_name == "comparison":
        headline, (table, legend) = describe_ranking(table), _select_comparison_columns(table)
    elif view_name == "items":
        legend = explain_quantities(table.columns)
    elif view_name == "summary" and is_estimate:
        legend = ""
    shown = table.head(MAX_ROW_COUNT)
    shown = shown.reset_index(drop=not any(shown.index.names), allow_duplicates=True)
    has_standard_errors = is_estimate and view_name not in ("persons", SCORES)
    frame = _rename_columns(shown, _HEADINGS_BY_VIEW.get(view_name, {}), has_standard_errors)
    return DisplayTable(frame, len(table), flagged_count, headline, legend)


def _select_check_columns(
    view_name: str, table: pd.DataFrame, statistics: tuple[str, ...]
) -> pd.DataFrame:
    p_column = statistics[-1]
    is_flagged = table["flagged"].to_numpy(dtype=bool)
    table = table.iloc[np.lexsort([np.where(is_flagged, table[p_column], 0), ~is_flagged])]
    reason: np.ndarray | str = "unlikely responses" if view_name == "person_fit" else "dependent"
    if view_name == "item_fit":
        reason = np.select(
            [table["infit"] > table["infit_rep_upper"], table["infit"] < table["infit_rep_lower"]],
            ["more erratic than expected", "more predictable than expected"],
            "its curve differs from the data",
        )
    verdict = np.where(table["flagged"], np.char.add("Flagged: ", reason), "")
    labels = list(table.columns[: table.columns.get_loc("n")])
    ranged = [x for name in statistics for x in (name, f"{name}_rep_lower", f"{name}_rep_upper")]
    columns = [name for name in ranged if name in table]
    return table.assign(verdict=verdict)[[*labels, "verdict", *columns]]


def _select_comparison_columns(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    columns: tuple[str, ...]
    if "bic" in table:
        ranked, columns = table.sort_values("bic", kind="stable"), _CRITERIA_COLUMNS
        legend = (
            "Ranked by BIC; lower AIC and BIC are better. Each model is tested against the "
            "largest other one that is a special case of it."
        )
    else:
        ranked, columns = table, _COMPARISON_COLUMNS
        legend = (
            f"{table.attrs['question']} Leave-one-out cross-validation; a higher score is better. "
            "A difference within 4, or within two SEs, tells no models apart. Judge person "
            "covariates and traits by a new person."
        )
    shown = ranked[list(columns)].reset_index()
    return shown.set_axis(pd.RangeIndex(1, len(shown) + 1, name="rank")), legend


def _rename_columns(
    table: pd.DataFrame, headings: dict[str, str], has_standard_errors: bool
) -> pd.DataFrame:
    """Give plain headings, and merge each pair of interval bounds into one column."""
    columns = []
    for name, column in table.items():
        name = str(name)
        stem, _, suffix = name.rpartition("_")
        lower, upper = (name.removesuffix(suffix) + end for end in ("lower", "upper"))
        is_interval = suffix in ("lower", "upper") and lower in table and upper in table
        is_spread = name == "sd" or (suffix == "sd" and stem in table)
        if (is_interval or is_spread or name in ("r_hat", "ess_bulk", "ess_tail")) and (
            column.isna().all() or (is_interval and suffix == "upper")
        ):
            continue
        if is_interval:
            heading = "Expected range" if stem.endswith("_rep") else "95% interval"
            column = table[lower].combine(table[upper], _format_interval)
        elif is_spread:
            heading = "SE" if has_standard_errors else "SD"
        elif name == "mean":
            heading = "Estimate"
        else:
            heading = headings.get(name) or _HEADINGS.get(name) or name_quantity(name)
            # A name that the library made is a plain word. Others are the user's columns.
            if heading == name and name.islower():
                heading = name.replace("_", " ").capitalize()
        columns.append(column.rename(heading))
    return pd.concat(columns, axis=1)


def _format_interval(lower: float, upper: float) -> str:
    return "" if pd.isna(lower) else f"{lower:z.2f} to {upper:z.2f}"
