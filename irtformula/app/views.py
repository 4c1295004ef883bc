"""The tables and plots on offer, as steps that follow a fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from irtformula.app.steps import Result, Step


@dataclass(frozen=True)
class View:
    title: str
    caption: str
    table_function: str | None = None
    plot_function: str | None = None
    fields: tuple[str, ...] = ()
    """Fields that are passed to the functions as keyword arguments."""
    plots_table: bool = False
    """The plot of a check takes its table, which is slow to compute twice."""
    uses_theta: bool = False


_REPLICATES = "against data replicated from the model."
VIEWS = {
    "items": View(
        "Items", "Each item's parameters.", "irt.items", "items", ("form",), uses_theta=True
    ),
    "persons": View(
        "Persons", "Each person's ability.", "irt.persons", "persons", ("trait",), uses_theta=True
    ),
    "summary": View("Parameters", "The formula's parameters, under brms's names.", "fit.summary"),
    "curves": View(
        "Curves",
        "The chance of each response by ability.",
        "irt.curves",
        "curves",
        ("items", "trait"),
        uses_theta=True,
    ),
    "information": View(
        "Information",
        "How precisely the test measures at each ability.",
        "irt.information",
        "information",
        ("items", "trait"),
        uses_theta=True,
    ),
    "reliability": View("Reliability", "Of the abilities in this sample.", "irt.reliability"),
    "wright_map": View(
        "Wright map",
        "Persons and items on one scale.",
        None,
        "wright_map",
        ("trait",),
        uses_theta=True,
    ),
    "effects": View(
        "Effects",
        "The predicted response as up to three predictors vary and the others are held.",
        "irt.conditional_effects",
        "effects",
        ("effects",),
    ),
    "item_fit": View(
        "Item fit", f"Each item {_REPLICATES}", "irt.item_fit", "item_fit", plots_table=True
    ),
    "person_fit": View(
        "Person fit", f"Each person {_REPLICATES}", "irt.person_fit", "person_fit", plots_table=True
    ),
    "dependence": View(
        "Local dependence",
        f"Each pair of items {_REPLICATES}",
        "irt.local_dependence",
        "dependence",
        plots_table=True,
    ),
    "score_distribution": View(
        "Score distribution",
        f"The total scores {_REPLICATES}",
        "irt.predictive_check",
        "predictive",
        plots_table=True,
    ),
    "comparison": View(
        "Comparison",
        "The fits of the same responses.",
        "irt.compare",
        "comparison",
        ("by", "reloo"),
        plots_table=True,
    ),
}
VIEW_FIELDS = ("form", "items", "effects", "by", "reloo", "trait", "person_labels")
BASIC_VIEWS = ("summary", "items", "persons")
"""The script writes their tables even if they were never opened."""
PERSON_VIEWS = ("persons", "person_fit")
SCORES = "scores"
"""The name of the request that scores new responses."""


@dataclass(frozen=True)
class ViewRequest:
    """The steps of one table and its plot. They refer to the selected fit as `fit`."""

    name: str
    table_steps: tuple[Step, ...]
    """The last one gives the table."""
    plot_step: Step | None = None
    other_fit_numbers: tuple[int, ...] = ()
    """The steps refer to fit N as `fit_N`."""


def build_request(
    name: str,
    values: Mapping[str, Any],
    fits: Mapping[str, Result] | None = None,
    other_fit_numbers: tuple[int, ...] = (),
) -> ViewRequest:
    """`values` are those of the view's fields. A comparison takes `fits`, by display name."""
    view, fit = VIEWS[name], Result("fit")
    options = {field: values[field] for field in view.fields if values.get(field)}
    table_steps: tuple[Step, ...] = ()
    if view.table_function:
        arguments = () if view.table_function.startswith("fit.") else (fits or fit,)
        # The table of persons has a column for every trait.
        table_options = {} if name == "persons" else options
        table_steps = (Step(name, view.table_function, arguments, table_options),)
    plot_step = None
    if view.plot_function:
        source, options = (Result(name), {}) if view.plots_table else (fit, options)
        plot_step = Step(f"{name}_plot", f"irt.plots.{view.plot_function}", (source,), options)
    return ViewRequest(name, table_steps, plot_step, other_fit_numbers)


def build_label_steps(name: str, read_step: Step, row_count: int, columns: list[str]) -> list[Step]:
    """Join `columns` of the uploaded table to the table `name`, whose index is the row number."""
    return [
        read_step,
        Step("numbered_rows", f"{read_step.name}.set_axis", (range(1, row_count + 1),)),
        Step("person_labels", "numbered_rows.filter", (columns,)),
        Step(f"{name}_by_row", f"{name}.rename_axis", ("row",)),
        Step(
            f"labelled_{name}",
            "person_labels.join",
            (Result(f"{name}_by_row"),),
            {"how": "right", "lsuffix": "_in_file"},
        ),
    ]
