"""One tab: it passes the user's actions to an analysis, and shows each change of that analysis."""

import asyncio
import contextvars
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from htmltools import Tag, TagChild, TagList, tags
from shiny import Inputs, Outputs, Session, reactive, render, ui

from irtformula.app import analyses_page, data_page, model_page, results_page, score_page
from irtformula.app.actions import Actions
from irtformula.app.analysis import Analysis
from irtformula.app.catalog import Catalog
from irtformula.app.components import render_field, render_if
from irtformula.app.fields import TABLE_ROLES
from irtformula.app.messages import render_error
from irtformula.app.screen import Screen
from irtformula.errors import Error

PAGES = {
    "data": data_page.PAGE,
    "model": model_page.PAGE,
    "results": results_page.PAGE,
    "score": score_page.PAGE,
    "analyses": analyses_page.PAGE,
}
_COMMON_PANELS: dict[str, Callable[[Screen], TagChild]] = {
    "analysis_name": lambda screen: screen.analysis.name,
    "errors": lambda screen: [render_error(error) for error in screen.analysis.errors],
}


def render_document() -> Tag:
    header = tags.header(
        tags.span("irtformula", class_="brand"),
        render_field("page", show_label=False),
        ui.output_ui("analysis_name", inline=True),
    )
    return ui.page_bootstrap(
        ui.head_content(
            tags.link(rel="icon", href="data:,"),
            tags.link(rel="stylesheet", href="static/app.css"),
            tags.script(src="static/app.js", defer=True),
        ),
        ui.busy_indicators.use(spinners=False, pulse=False, fade=False),
        tags.div(id="connection", role="alert", hidden=True),
        header,
        ui.output_ui("errors"),
        *(render_if(f"page_{name}", page.render_layout()) for name, page in PAGES.items()),
        title="irtformula",
        lang="en",
    )


def render_panels(screen: Screen) -> dict[str, str]:
    """Return the HTML of each panel of the current page, by output id."""
    panels = PAGES[screen.form.get("page")].panels | _COMMON_PANELS
    return {name: str(TagList(render_panel(screen))) for name, render_panel in panels.items()}


def _log_unexpected_error(error: Exception) -> Error:
    """An exception that left the session would close it, and the page would reload into it."""
    traceback.print_exc()
    return Error(f"That failed ({error!r}). The terminal has details.")


def serve_session(catalog: Catalog, input: Inputs, output: Outputs, session: Session) -> None:
    with reactive.isolate():
        query = parse_qs(session.clientdata.url_search().removeprefix("?"))
    tab = _Tab(catalog, catalog.open_analysis(query.get("analysis", [""])[0]), output, session)
    session.set_message_handler("perform_action", tab.perform_action)
    session.on_ended(tab.close)
    reactive.effect(tab.refresh)
    for role in (*TABLE_ROLES, "saved_fit"):
        _receive_uploads(input, role, tab)


def _receive_uploads(input: Inputs, role: str, tab: _Tab) -> None:
    @reactive.effect
    @reactive.event(input[f"{role}_file"])
    def _() -> None:
        (file,) = input[f"{role}_file"]()
        tab.apply_change(
            lambda: tab.analysis.add_upload(role, file["name"], Path(file["datapath"]))
        )


class _Tab:
    def __init__(
        self, catalog: Catalog, analysis: Analysis, output: Outputs, session: Session
    ) -> None:
        self._catalog, self._session = catalog, session
        self._actions = Actions(catalog, analysis)
        self._loop = asyncio.get_running_loop()
        self._revision = reactive.Value(object())
        self._action_count = 0
        self._sent_fields: dict[str, Any] = {}
        self._is_closed = False
        names = [*_COMMON_PANELS, *(name for page in PAGES.values() for name in page.panels)]
        self._panels = {name: _bind_panel(output, name) for name in names}
        self._observed = analysis
        analysis.listeners.append(self._schedule_refresh)
        analysis.retry_failed_tasks()

    @property
    def analysis(self) -> Analysis:
        return self._actions.analysis

    def perform_action(self, name: str, arguments: list[Any]) -> None:
        self._action_count += 1
        if name.startswith("_") or not callable(method := getattr(Actions, name, None)):
            raise ValueError(f"There is no action '{name}'.")
        self.apply_change(partial(method, self._actions, *arguments))

    def apply_change(self, change: Callable[[], None]) -> None:
        analysis = self.analysis
        analysis.errors = []
        try:
            change()
        except Error as error:
            analysis.errors = [error]
        except Exception as error:
            analysis.errors = [_log_unexpected_error(error)]
        analysis.notify_listeners()

    async def refresh(self) -> None:
        self._revision()
        if self.analysis.is_deleted:
            self._actions.create_analysis()
            self._actions.set_field("page", "analyses")
        if self._observed is not self.analysis:
            self._observed.listeners.remove(self._schedule_refresh)
            self._observed = self.analysis
            self._observed.listeners.append(self._schedule_refresh)
        try:
            self.analysis.start_requested_fit()
        except Error as error:
            self.analysis.errors = [error]
        screen = Screen(self._catalog, self.analysis)
        try:
            panels = render_panels(screen)
        except Exception as error:
            panels = {"errors": str(render_error(_log_unexpected_error(error)))}
        with reactive.isolate():
            for name, html in panels.items():
                # An unchanged panel keeps its scroll position, sort order and open sections.
                if self._panels[name]() != html:
                    self._panels[name].set(html)
        fields = screen.form.describe_fields()
        state = {
            "analysis": self.analysis.directory.name,
            "actionCount": self._action_count,
            "flags": screen.list_flags(),
            "fields": {
                x: field for x, field in fields.items() if self._sent_fields.get(x) != field
            },
        }
        self._sent_fields = fields
        # After the panels, so that the browser never shows a page with an earlier page's content.
        self._session.on_flushed(partial(self._send_state, state))

    def close(self) -> None:
        self._is_closed = True
        self._observed.listeners.remove(self._schedule_refresh)

    async def _send_state(self, state: dict[str, Any]) -> None:
        await self._session.send_custom_message("state", state)

    def _schedule_refresh(self) -> None:
        """Any thread may call this."""
        with suppress(RuntimeError):  # the app may end at any moment, which closes the loop
            # An empty context, so that the update is no part of whichever effect is running.
            self._loop.call_soon_threadsafe(self._invalidate, context=contextvars.Context())

    def _invalidate(self) -> None:
        if not self._is_closed:
            self._revision.set(object())


def _bind_panel(output: Outputs, name: str) -> reactive.Value[str]:
    html = reactive.Value("")

    @output(id=name, suspend_when_hidden=False)
    @render.ui
    def _() -> ui.HTML:
        return ui.HTML(html())

    return html
