"""Converts the output of a failed Stan run to an error with its cause and a hint."""

import re
import signal
import tempfile

from irtformula.errors import SamplingError
from irtformula.runner.processes import Outcome

_PRIORS = "Check that the priors are proper and that the data inform every parameter."
_KNOWN = (
    (
        r"[Ii]nitialization (between .* )?failed|Rejecting (user-specified )?initial",
        "Stan found no starting point at which the log density and its gradient are finite.",
        "Check that probabilities stay between 0 and 1 and scales positive, bound the priors "
        "that decide them, or give `inits`.",
    ),
    (
        "Unrecoverable error evaluating the log probability|processing stage=parameter init",
        "Stan cannot start from the given values.",
        "Check that `inits` have the right shapes and respect the parameters' bounds.",
    ),
    ("Posterior is improper", "The posterior is improper.", _PRIORS),
    (
        "No acceptably small step size|Numerical overflow in metric adaptation",
        "Warm-up broke down, as happens when the posterior is improper or not continuous.",
        _PRIORS,
    ),
    (
        "bad_alloc|MemoryError",
        "Stan ran out of memory.",
        "Run fewer chains at once, with `cores`.",
    ),
    (
        r"(Cannot get|Cannot read) .*metric|[Ii]nverse Euclidean metric|inv_metric",
        "Stan rejects the inverse metric.",
        "It must be positive definite, with a row for each unconstrained parameter.",
    ),
    (
        "processing stage=data initialization|Error reading|Error in JSON",
        "The data do not match what the Stan program declares.",
        "Pass the data that belong to this program.",
    ),
    (
        "error while loading shared libraries|Library not loaded",
        "The compiled program cannot find its libraries.",
        "Run `irtformula doctor` to check the toolchain.",
    ),
)


def diagnose_stan_process(outcome: Outcome) -> SamplingError:
    """`outcome` is that of a Stan executable, or of a worker in which cmdstanpy ran one."""
    reported = re.search(r"error: code '(-\d+)'", outcome.output)
    status = int(reported[1]) if reported else outcome.status
    return _stopped_by_signal(-status) if status < 0 else diagnose_stan_output(outcome.output)


def diagnose_stan_output(output: str) -> SamplingError:
    detail = _detail(output)
    if "No space left" in output or "quota exceeded" in output:
        return make_disk_error("no space left")
    for pattern, cause, hint in _KNOWN:
        if re.search(pattern, output):
            return SamplingError(f"{cause} {hint}\nStan says: {detail}")
    return SamplingError(f"Stan stopped: {detail}")


def make_disk_error(cause: object) -> SamplingError:
    return SamplingError(
        f"Stan's files in {tempfile.gettempdir()} could not be written or read: {cause}. "
        "Free some space there, or set TMPDIR to another directory."
    )


def _stopped_by_signal(number: int) -> SamplingError:
    name = signal.strsignal(number) or f"signal {number}"
    if number == signal.SIGKILL:
        hint = "The system does this when memory runs out: run fewer chains at once, with `cores`."
    elif number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL):
        hint = "This is a fault in the compiled program. Try `optimize=False`, and report it."
    else:
        hint = "Run the fit again."
    return SamplingError(f"Stan was stopped ({name}). {hint}")


def _detail(output: str) -> str:
    """The most specific line of Stan's console output."""
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["nothing"]
    for sign in ("Exception:", "Log probability evaluates", "Gradient evaluated"):
        for line in reversed(lines):
            if sign in line:
                return line.rpartition("Exception:")[2].strip()[:400]
    return lines[-1][:400]
