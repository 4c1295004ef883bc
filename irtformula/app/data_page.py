"""The first page: the files, and what their columns and answers are."""

from functools import partial

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from irtformula.app import components, table_panels
from irtformula.app.data_choices import AnswerOrder, IdQuestionError
from irtformula.app.data_tasks import ResponseSummary, TableSummary
from irtformula.app.draft import SIDE_ROLES
from irtformula.app.fields import SCORING_FIELDS
from irtformula.app.guard import MAX_UPLOAD_BYTES
from irtformula.app.messages import render_error
from irtformula.app.screen import Page, Screen
from irtformula.app.specification import RESPONSES
from irtformula.data.audit import counted
from irtformula.errors import Error, listing

_MAX_LISTED_VALUES = 12


def _render_layout() -> Tag:
    roles = components.render_if(
        "has_table",
        components.render_fields("layout", "person"),
        components.render_if(
            "layout_wide",
            tags.div(components.render_fields("first", "last"), class_="pair"),
            components.render_field("left_out"),
        ),
        components.render_if("layout_long", components.render_fields("item", "response")),
        components.render_section("Scoring", *_render_scoring_fields()),
        components.render_if(
            "layout_wide", components.render_section("Item and person tables", *_render_tables())
        ),
    )
    next_button = components.render_button(
        "Choose a model", "set_field", "page", "model", class_="btn btn-primary", id="to_model"
    )
    return components.render_sidebar_layout(
        [
            components.render_upload_field(
                RESPONSES, "Responses, or a saved fit", accepts_fits=True
            ),
            roles,
        ],
        [
            *map(ui.output_ui, ("table", "side_tables", "responses")),
            components.render_if("has_table", next_button),
        ],
    )


def _render_scoring_fields() -> list[TagChild]:
    return [
        components.render_field("categories"),
        components.render_if(
            "layout_wide",
            components.render_fields("reverse", "key"),
            components.render_upload_field("key", "Or a table of item and key"),
            components.render_fields(
                "missing_codes", "blanks", "omitted", "omitted_codes", "not_reached"
            ),
            components.render_field("repeated_persons"),
        ),
        components.render_field("pseudo_items"),
        components.render_if(
            "has_pseudo_items",
            components.render_hint("This reproduces eirm. It is not the partial credit model."),
        ),
    ]


def _render_tables() -> list[TagChild]:
    return [
        components.render_upload_field("person_data", "A row per person"),
        components.render_upload_field("item_data", "A row per item"),
        components.render_field("item_name"),
    ]


def _render_main_table(screen: Screen) -> TagChild:
    if RESPONSES in screen.analysis.uploads:
        return table_panels.render_uploaded_table(RESPONSES, screen)
    return tags.div(
        tags.h2("Item response theory, from a file to a report"),
        tags.ol(
            tags.li("Upload the responses, and say which columns are what."),
            tags.li("Pick a model or type a formula, and fit it."),
            tags.li("Read the results, and download a report and a script that repeats them."),
            tags.li("Score new responses with the fit."),
        ),
        components.render_button("Use the LSAT example", "load_example", id="example"),
        components.render_hint(
            "A file may be wide or long: text, Excel, Parquet, SPSS, Stata, SAS or R, of up to "
            f"{MAX_UPLOAD_BYTES // 10**6} MB. It stays on this computer. Your uploads, choices and "
            "fits are saved as you go, and kept until you delete them, in ",
            tags.code(str(screen.catalog.store.directory)),
            ".",
        ),
        class_="welcome",
    )


def _render_side_tables(screen: Screen) -> TagChild:
    if not isinstance(screen.draft.table, TableSummary) or screen.form.get("layout") != "wide":
        return None
    return [table_panels.render_uploaded_table(role, screen) for role in SIDE_ROLES]


def _render_responses(screen: Screen) -> TagChild:
    draft = screen.draft
    if not isinstance(draft.table, TableSummary):
        return None
    order, responses = draft.answer_order, draft.responses
    content: TagChild
    if isinstance(order, AnswerOrder) and order.placed and order.unplaced:
        content = _render_order_question(screen, order)
    elif responses is None:
        content = components.render_spinner("Preparing the responses")
    elif isinstance(responses, Error):
        content = render_error(
            responses, kind="info" if isinstance(responses, IdQuestionError) else "danger"
        )
        needs_order = any(remedy.parameter == "categories" for remedy in responses.remedies)
        if needs_order and isinstance(order, AnswerOrder) and _is_all_text(order):
            content = [content, _render_order_question(screen, order)]
    else:
        content = _render_summary(responses)
        if responses.is_unordered_text and isinstance(order, AnswerOrder) and order.unplaced:
            content = [_render_order_question(screen, order), content]
    return TagList(
        tags.h2("Responses, as the model gets them"),
        table_panels.render_options_in_use(screen, ["left_out", *SCORING_FIELDS]),
        content,
    )


def _is_all_text(order: AnswerOrder) -> bool:
    return bool(order.unplaced) and all(isinstance(answer, str) for answer in order.unplaced)


def _render_order_question(screen: Screen, order: AnswerOrder) -> Tag:
    """Offer each answer that is neither among the categories nor a code for no answer."""

    def render_buttons(field_name: str) -> list[Tag]:
        answers = map(str, order.unplaced)
        return [
            components.render_button(answer, "add_value", field_name, answer) for answer in answers
        ]

    code_field = "missing_codes" if screen.form.get("layout") == "wide" else f"{RESPONSES}.missing"
    placed = " < ".join(map(str, order.placed))
    prompt = f"So far: {placed}. Which answer comes next?" if placed else "Which answer is lowest?"
    return components.render_alert(
        "info order",
        tags.div(tags.strong("Put the answers in order. "), prompt),
        tags.div(render_buttons("categories"), class_="bar", id="next_answer"),
        tags.div(
            "Or mark one as no answer:", render_buttons(code_field), class_="bar", id="no_answer"
        ),
        components.render_button("Start again", "set_field", "categories", None, class_="link")
        if placed
        else None,
    )


def _render_summary(responses: ResponseSummary) -> TagChild:
    persons, items = (counted(responses.counts[role], role) for role in ("person", "item"))
    count = responses.counts["response"]
    values = f"{count:,} different values"
    if count <= _MAX_LISTED_VALUES:
        values = listing(responses.values, _MAX_LISTED_VALUES)
    causes = [message.cause for message in responses.preview.warnings]
    return TagList(
        tags.p(tags.strong(f"{persons} and {items}."), f" The responses are {values}."),
        table_panels.render_preview(responses.preview),
        [
            components.render_hint(line)
            for line in responses.audit
            if not line.startswith(tuple(causes))
        ],
    )


PAGE = Page(
    _render_layout,
    {
        "table": _render_main_table,
        "side_tables": _render_side_tables,
        "responses": _render_responses,
        **{
            f"{role}_upload": partial(table_panels.render_upload_name, role)
            for role in (RESPONSES, *SIDE_ROLES)
        },
    },
)
