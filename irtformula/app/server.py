"""Serving the app on this machine alone."""

import os
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import uvicorn
from shiny import App, Inputs, Outputs, Session
from starlette.applications import Starlette
from starlette.routing import Mount, Route

from irtformula.app.catalog import Catalog
from irtformula.app.downloads import serve_download
from irtformula.app.guard import HOST, Address, Guard
from irtformula.app.session import render_document, serve_session
from irtformula.app.storage import Store
from irtformula.app.worker import WorkerPool
from irtformula.errors import Error
from irtformula.files import write_file
from irtformula.runner.processes import Workspace


def serve(directory: Path | None, port: int | None, open_browser: bool) -> None:
    """Run the app until Ctrl-C. Analyses are kept in `directory`, by default the user's own."""
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        store, address = Store(directory), Address(listener.getsockname()[1])
        os.umask(0o077)  # so that a file stays private if it is moved out of the directory
        with (
            store.lock(),
            Workspace() as workspace,
            closing(WorkerPool()) as pool,
            _write_launch_file(store.launch_file, address),
        ):
            # Shiny's uploads and the views' files go here, and it is removed however the app ends.
            tempfile.tempdir = str(workspace.folder)
            pool.drafting.start()
            config = uvicorn.Config(
                _build_app(Catalog(store, pool), address),
                log_level="warning",
                proxy_headers=False,
                # A busy machine must not be taken for a lost connection.
                ws_ping_interval=None,
                timeout_graceful_shutdown=3,
            )
            print(f"The app is at {address.url} and ends with Ctrl-C.")
            print(f"Analyses are stored in {store.directory}", flush=True)
            if open_browser:
                # Some browsers do not return until they are closed.
                url = store.launch_file.as_uri()
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            uvicorn.Server(config).run([listener])


def _build_app(catalog: Catalog, address: Address) -> Guard:
    def serve_tab(input: Inputs, output: Outputs, session: Session) -> None:
        serve_session(catalog, input, output, session)

    static_assets = {"/static": Path(__file__).with_name("static")}
    pages = App(render_document(), serve_tab, static_assets=static_assets)
    routes = [
        Route(f"{address.path}/download/{{path:path}}", partial(serve_download, catalog)),
        Mount(address.path, pages),
    ]
    assert not callable(pages.ui)
    return Guard(Starlette(routes=routes), address, pages.ui["html"])


@contextmanager
def _write_launch_file(path: Path, address: Address) -> Iterator[None]:
    redirect = f'<meta http-equiv="refresh" content="0; url={address.url}">'
    write_file(path, f'<!DOCTYPE html>{redirect}<a href="{address.url}">irtformula</a>'.encode())
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        raise Error(
            f"Cannot listen on port {port or 0}: {error.strerror}. Choose another with --port, or "
            "leave it out to get a free one."
        ) from None
