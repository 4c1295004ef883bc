"""Worker processes: errors, stopping, and death."""

import os
import signal
import time
from contextlib import closing

import pytest
from faults import stall

from irtformula.app import data_tasks
from irtformula.app.steps import InputFile, Message, Step
from irtformula.app.worker import StoppedError, WorkerPool


@pytest.fixture
def pool():
    with closing(WorkerPool()) as pool:
        yield pool


def test_a_killed_worker_is_reported_and_its_replacement_keeps_remedies(pool, tmp_path):
    lost = [pool.drafting.submit(stall), pool.drafting.submit(stall)]
    os.kill(pool.drafting.start().pid, signal.SIGTERM)
    assert all("memory runs out" in str(future.exception()) for future in lost)
    (path := tmp_path / "data.csv").write_text("a,b\n1,0\n")
    step = Step("key", "irt.read", (InputFile(path.name, path),), {"decimal": "x"}, role="key")
    message = Message.from_exception(pool.drafting.submit(data_tasks.read_table, step).exception())
    assert (message.role, message.remedies[0].parameter) == ("key", "decimal")


def test_stopping_a_job_leaves_the_others_running(pool):
    first, second = pool.start_job(stall), pool.start_job(stall)
    first.stop()
    assert isinstance(first.future.exception(), StoppedError)
    time.sleep(0.05)
    assert not second.future.done()
