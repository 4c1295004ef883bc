"""Who may talk to the app, and how the command starts."""

import http.client
import socket
import stat
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from app.browsing import Server
from app.client import Client
from app.sample_files import simulate_scores
from typer.testing import CliRunner

from irtformula import cli
from irtformula.app.guard import MAX_UPLOAD_BYTES

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
OWN_ORIGIN = {"Origin": "http://127.0.0.1:{}"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It holds one analysis with a fit."""
    client = Client(tmp_path_factory.mktemp("server"))
    client.upload(simulate_scores(60, 4))
    client.fit()
    server = Server(client.directory)
    server.analysis = client.analysis.directory.name
    yield server
    server.stop()


def send_request(server, path="", headers=None, method="GET", query=None):
    """Only the headers name other sites. Every request goes to the test's own server."""
    url = urlsplit(server.url)
    target = (
        f"{'' if path.startswith('/') else url.path}{path}?{url.query if query is None else query}"
    )
    connection = http.client.HTTPConnection(url.hostname, url.port)
    headers = {name: value.format(url.port) for name, value in (headers or {}).items()}
    connection.request(method, target, headers=headers)
    response = connection.getresponse()
    response.body = b"" if response.status == 101 else response.read()
    connection.close()
    return response


@pytest.mark.parametrize(
    ("path", "headers", "method", "status"),
    [
        ("", {}, "GET", 200),
        ("static/app.js", {}, "GET", 200),
        ("websocket/", UPGRADE | OWN_ORIGIN, "GET", 101),
        ("download/{}/upload/responses", {}, "GET", 200),
        ("download/{}/fit/1", {}, "GET", 200),
        ("download/{}/script/1", {}, "GET", 200),
        ("download/{}/export/1/request.json", {}, "GET", 404),
        ("session/1/upload/1", {}, "POST", 404),
        ("/", {}, "GET", 404),
    ],
)
def test_nothing_is_served_without_the_token(server, path, headers, method, status):
    path = path.format(server.analysis)
    cookie = send_request(server).getheader("Set-Cookie").partition(";")[0]
    assert send_request(server, path, headers, method).status == status
    assert send_request(server, path, headers | {"Cookie": cookie}, method, "").status == status
    wrong_cookie = {"Cookie": cookie[:-1]}
    for extra, query in (({}, ""), ({}, "token="), ({}, "token=%C3%A9"), (wrong_cookie, "")):
        refused = send_request(server, path, headers | extra, method, query)
        assert refused.status == 403 and refused.getheader("Set-Cookie") is None
        assert len(refused.body) < 100 and urlsplit(server.url).path.encode() not in refused.body


def test_the_token_reaches_no_other_port_script_or_account(server):
    cookie = send_request(server).getheader("Set-Cookie")
    assert f"Path={urlsplit(server.url).path};" in cookie and "HttpOnly" in cookie
    launch_file = server.directory / "open.html"
    assert server.url in launch_file.read_text()
    assert stat.S_IMODE(launch_file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:{}", "Origin": "http://localhost:{}"}, 200),
        ({"Host": "elsewhere.example:{}"}, 403),
        ({"Host": "elsewhere.example:{}", "Origin": "http://elsewhere.example:{}"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_requests_must_be_the_apps_own(server, headers, status):
    assert send_request(server, "", headers).status == status


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "http://elsewhere.example"},
        {"Host": "elsewhere.example:{}", "Origin": "http://elsewhere.example:{}"},
    ],
)
def test_websockets_must_be_the_apps_own(server, headers):
    assert send_request(server, "websocket/", UPGRADE | headers).status == 403


def test_the_page_may_load_only_from_the_app_and_may_not_be_framed(server):
    policy = send_request(server).getheader("Content-Security-Policy")
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe-eval" not in policy


def test_too_large_an_upload_is_refused_unread(server):
    headers = {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}
    assert send_request(server, "session/1/upload/1", headers, "POST").status == 413


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_a_port_in_use_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = CliRunner().invoke(cli.app, ["app", str(tmp_path), "--no-browser", "--port", port])
    assert result.exit_code == 2
    assert f"Cannot listen on port {port}" in result.output


def test_without_shiny_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "shiny", None)
    result = CliRunner().invoke(cli.app, ["app"])
    assert result.exit_code == 2
    assert 'pip install ".[app]"' in result.output


def test_the_command_line_loads_nothing_of_the_app():
    code = "import sys, irtformula.cli; print({'shiny', 'pandas'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
