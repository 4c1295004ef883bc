"""Runs `irtformula app`, and drives one of its tabs in Chromium."""

import os
import re
import signal
import subprocess
import sys

import psutil
from playwright.sync_api import expect

TIMEOUT_SECONDS = 180


class Server:
    def __init__(self, root):
        self.directory, self.temporary_directory = root / "analyses", root / "tmp"
        self.log = root / "log"
        self.temporary_directory.mkdir(exist_ok=True)
        self.start()

    def start(self, *options):
        command = [sys.executable, "-m", "irtformula", "app", self.directory, "--no-browser"]
        variables = {"TMPDIR": str(self.temporary_directory), "CMDSTAN": "must not be needed"}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, *options],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | variables,
            )
        match = re.search(r"http\S+", self.process.stdout.readline())
        assert match, self.log.read_text()
        self.url = match[0]

    def stop(self, signal_number=signal.SIGINT):
        self.process.send_signal(signal_number)
        self.process.communicate(timeout=TIMEOUT_SECONDS)
        return self.process.returncode

    def list_descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)


class Tab:
    """Each method returns once the server has answered its action."""

    def __init__(self, page):
        self.page, self.console_errors, self.request_urls = page, [], []
        page.on("pageerror", lambda error: self.console_errors.append(str(error)))
        page.on("console", lambda x: x.type == "error" and self.console_errors.append(x.text))
        page.on("request", lambda request: self.request_urls.append(request.url))

    def open(self, url):
        self.page.goto(url)
        self.wait_for_server()

    def reload(self):
        self.page.reload()
        self.wait_for_server()

    def wait_for_server(self):
        self.page.wait_for_selector("body[data-synchronized=true]")

    def locate_field(self, name, selector=""):
        field = self.page.locator(f'[data-field="{name}"]')
        field.evaluate("x => { for (; x; x = x.parentElement) if ('open' in x) x.open = true; }")
        return field.locator(selector) if selector else field

    def choose(self, name, *values):
        """Choose an option of a select, or add values to a list."""
        for value in values:
            self.locate_field(name, "select").select_option(value)
            self.wait_for_server()

    def pick(self, name, label):
        """Click a radio button, such as a page or a view."""
        self.locate_field(name).get_by_text(label, exact=True).click()
        self.wait_for_server()

    def fill(self, **texts):
        for name, text in texts.items():
            control = self.locate_field(name, "input, textarea")
            control.fill(str(text))
            control.blur()
        self.wait_for_server()

    def click(self, selector, text=None):
        """Click an element, or the button of a remedy."""
        element = self.page.locator(selector).filter(has_text=text, visible=True).first
        (element.locator("button") if selector.endswith(".remedy") else element).click()
        self.wait_for_server()

    def upload(self, path, role="responses"):
        self.page.set_input_files(f"#{role}_file", path)

    def download(self, selector, directory):
        with self.page.expect_download() as started:
            self.page.locator(selector).click()
        started.value.save_as(path := directory / started.value.suggested_filename)
        return path

    def expect_text(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)
