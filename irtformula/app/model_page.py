"""The second page: a model, picked or typed, and what it means."""

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from irtformula.app import components
from irtformula.app.data_tasks import ModelSummary
from irtformula.app.display_tables import MAX_ROW_COUNT
from irtformula.app.fields import FLAG_KEYWORDS, GROUP_KEYWORDS
from irtformula.app.messages import render_error, render_warnings
from irtformula.app.model_choices import CODE_DECLARATIONS
from irtformula.app.screen import Page, Screen
from irtformula.app.specification import MAXIMUM_LIKELIHOOD, SAMPLING, DataSpecification
from irtformula.app.table_panels import render_options_in_use
from irtformula.errors import Error
from irtformula.keywords.text import column

_MAX_NAMED_COLUMNS = 30
_STRUCTURE_FIELDS = ("situation_covariables", *GROUP_KEYWORDS, *FLAG_KEYWORDS, "fixed_items")
_DATA_FIELDS = ("person_weights", *CODE_DECLARATIONS)


def _render_layout() -> Tag:
    sampler = components.render_section(
        "Sampler",
        tags.div(components.render_fields("chains", "draws", "seed", "warmup"), class_="pair"),
        tags.div(components.render_fields("adapt_delta", "max_treedepth"), class_="pair"),
        components.render_field("engine"),
    )
    sidebar = [
        components.render_field("mode", show_label=False),
        components.render_if(
            "mode_pick",
            components.render_fields(
                "model", "person_covariables_common", "item_covariables_intercept"
            ),
            components.render_field("factors"),
            components.render_section(
                "More structure", components.render_fields(*_STRUCTURE_FIELDS)
            ),
        ),
        components.render_section(
            "Weights and missing codes", components.render_fields(*_DATA_FIELDS)
        ),
        components.render_field("method"),
        components.render_if(f"method_{SAMPLING}", sampler),
        components.render_if(
            f"method_{MAXIMUM_LIKELIHOOD}",
            components.render_hint(
                "For one trait and fixed items. It gives standard errors, AIC and BIC."
            ),
        ),
        components.render_button("Fit", "request_fit", class_="btn btn-primary", id="fit"),
    ]
    main = [
        tags.h2("Formula"),
        components.render_if("mode_type", components.render_field("formula", show_label=False)),
        *map(ui.output_ui, ("formula_help", "model_status", "model_details")),
    ]
    return components.render_sidebar_layout(sidebar, main)


def _render_formula_help(screen: Screen) -> TagChild:
    draft, form = screen.draft, screen.form
    covariates, data = draft.covariates, draft.data
    if not (isinstance(covariates, list) and isinstance(data, DataSpecification)):
        return None
    if form.get("mode") == "type":
        names = [*data.roles.values(), *covariates]
        shown = [(tags.code(column(name)), " ") for name in names[:_MAX_NAMED_COLUMNS]]
        return components.render_hint("Columns: ", shown, "…" * (len(names) > _MAX_NAMED_COLUMNS))
    if not isinstance(formula := draft.picked_formula, str):
        return None
    is_replacing = form.get("formula").strip() not in ("", formula)
    label = "Edit this formula" + ", in place of the typed one" * is_replacing
    return TagList(
        tags.pre(formula, class_="code", id="picked"),
        components.render_button(label, "edit_formula", formula, id="edit"),
    )


def _render_status(screen: Screen) -> TagChild:
    model = screen.draft.model
    names = [*_STRUCTURE_FIELDS * (screen.form.get("mode") == "pick"), *_DATA_FIELDS]
    in_use = render_options_in_use(screen, names)
    if model is None:
        return [in_use, components.render_spinner("Checking the model")]
    if isinstance(model, Error):
        return [in_use, render_error(model)]
    status = tags.p("The model is ready to fit.", class_="ready")
    # Those of the Data page too, such as a stray code that the key scored as wrong.
    warnings = [*screen.draft.list_data_warnings(), *model.warnings]
    if warnings:
        status = tags.p("The model can be fitted, but read this first.")
    return [in_use, status, render_warnings(warnings)]


def _render_details(screen: Screen) -> TagChild:
    if not isinstance(model := screen.draft.model, ModelSummary):
        return None
    example = tags.code("prior(normal(0, 1), class = sd, group = item)")
    priors = tags.details(
        tags.summary("Priors"),
        components.render_table(model.priors.head(MAX_ROW_COUNT), "{:g}"),
        components.render_hint(
            "To change one, edit the formula and add a line such as ", example, "."
        ),
        class_="listing",
    )
    is_sampled = screen.form.get("method") == SAMPLING
    return TagList(
        components.render_code("The model in words", model.explanation),
        priors if is_sampled else None,
        components.render_code("The plain Stan program", model.plain_stan_code),
        components.render_code("The optimised Stan program", model.stan_code)
        if is_sampled
        else None,
    )


PAGE = Page(
    _render_layout,
    {
        "formula_help": _render_formula_help,
        "model_status": _render_status,
        "model_details": _render_details,
    },
)
