"""The app without a browser or processes: the same actions and panels, computed in the test."""

import json
from concurrent.futures import Future

from reporting.pages import parse

from irtformula.app.actions import Actions
from irtformula.app.catalog import Catalog
from irtformula.app.screen import Screen
from irtformula.app.session import render_panels
from irtformula.app.steps import StepExecutor
from irtformula.app.storage import Store
from irtformula.app.worker import Job, StoppedError
from irtformula.errors import Error


class InlineWorker:
    """Runs a task when it is submitted, or while `is_paused` when `resume` is called."""

    def __init__(self, is_paused=False):
        self.is_paused = is_paused
        self._executor, self._queue = StepExecutor(), []

    def submit(self, task, *arguments, listener=None):
        self._queue.append((future := Future(), task, arguments))
        if not self.is_paused:
            self.resume()
        return future

    def resume(self):
        self.is_paused = False
        while self._queue:
            future, task, arguments = self._queue.pop(0)
            try:
                future.set_result(task(self._executor, *arguments))
            except Error as error:
                future.set_exception(error)

    def stop(self):
        while self._queue:
            self._queue.pop()[0].set_exception(StoppedError("Stopped."))


class InlinePool:
    def __init__(self):
        self.drafting, self.viewing = InlineWorker(), InlineWorker()
        self.jobs, self.pauses_jobs = [], False

    def start_job(self, task, *arguments, listener=None):
        worker = InlineWorker(self.pauses_jobs)
        self.jobs.append(Job(worker, worker.submit(task, *arguments)))
        return self.jobs[-1]


class Client:
    """A new client on the same `directory` is a restart of the app."""

    def __init__(self, directory):
        self.directory, self.pool = directory, InlinePool()
        self.catalog = Catalog(Store(directory / "analyses"), self.pool)
        self.actions = Actions(self.catalog, self.catalog.open_analysis(""))

    @property
    def analysis(self):
        return self.actions.analysis

    @property
    def screen(self):
        return Screen(self.catalog, self.analysis)

    def upload(self, content, role="responses", name="data.csv"):
        """`content` is a table, text or bytes."""
        if not isinstance(content, str | bytes):
            content = content.to_csv(index=False)
        source = self.directory / "incoming"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        self.analysis.add_upload(role, name, source)

    def choose(self, **values):
        for name, value in values.items():
            self.actions.set_field(name.replace("__", "."), value)

    def render(self, panel, **values):
        """Make these choices, and return the parsed panel of the current page."""
        self.choose(**values)
        return parse(render_panels(self.screen)[panel])

    def read_text(self, panel, **values):
        return " ".join(self.render(panel, **values).text.split())

    def click(self, panel, text):
        """Press the first button whose label, or whose remedy, contains `text`."""
        content = self.render(panel)
        remedies = [x for x in content.all("div") if x.attributes.get("class") == "remedy"]
        buttons = [x.all("button")[0] for x in remedies if text in x.text]
        buttons += [x for x in content.all("button") if text in x.text]
        assert buttons, content.text
        attributes = buttons[0].attributes
        getattr(self.actions, attributes["data-action"])(*json.loads(attributes["data-arguments"]))

    def get_long_table(self):
        """Return the responses that a fit of the present choices would get."""
        specification = self.screen.draft.specification
        assert not isinstance(specification, Error), specification
        return StepExecutor().execute(specification.data.build_steps(self.analysis.directory))

    def fit(self, **values):
        """Fit by maximum likelihood unless `values` say otherwise, and return the run."""
        self.choose(**{"method": "maximum_likelihood"} | values)
        self.actions.request_fit()
        assert not self.analysis.errors, self.analysis.errors
        run = list(self.analysis.runs.values())[-1]
        assert run.error is None, run.error
        return run
