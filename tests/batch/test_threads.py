"""stanli outside the thread that imported it. A failure is a segmentation fault."""

import pytest
from faults import running

SCRIPT = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor

def compute_gradient():
    import numpy as np
    from irtformula.runner.stanli_backend import StanliBackend

    code = "parameters { cholesky_factor_corr[2] L; } model { L ~ lkj_corr_cholesky(2); }"
    gradient = StanliBackend(code, {}, {"L": 1}).compute_log_density(np.array([[0.5]]))[1]
    assert np.isclose(gradient[0, 0], -4 * np.tanh(0.5))

def run_in_new_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(compute_gradient).result()

for step in sys.argv[1:]:
    compute_gradient() if step == "main" else run_in_new_thread()
assert sum(thread.name == "stanli" for thread in threading.enumerate()) == 1
"""


@pytest.mark.parametrize("steps", ["main thread thread main", "thread main thread thread"])
def test_gradients_in_any_thread_share_one_service_thread(steps):
    with running(SCRIPT, *steps.split()) as process:
        assert process.wait(300) == 0
