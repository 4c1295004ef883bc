"""The Python script that repeats what the app did."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import irtformula
from irtformula.app.steps import InputFile, Step
from irtformula.app.views import ViewRequest

_PREAMBLE = '''\
"""An analysis from the app of irtformula {version}.

Put this script beside the data files that it names, and run it. It writes to a directory named
after itself. Run again, it reuses the sampled fits that it finds there.
"""

from pathlib import Path

import irtformula as irt

here = Path(__file__).resolve().parent
out = here / f"{{Path(__file__).stem}}-results"'''


def format_script(
    fit_steps: Sequence[Step],
    other_fit_steps: Iterable[Sequence[Step]],
    requests: Iterable[ViewRequest],
    report_steps: Sequence[Step],
) -> str:
    writer = _StepWriter()
    blocks = [
        [_PREAMBLE.format(version=irtformula.__version__)],
        writer.format_steps(fit_steps[:-2]),
        [*writer.format_steps(fit_steps[-2:]), "print(fit)"],
        *map(writer.format_steps, other_fit_steps),
        *map(writer.format_request, requests),
        writer.format_steps(report_steps),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


class _StepWriter:
    """Writes each step once, and keeps different input files of the same name apart."""

    def __init__(self) -> None:
        self._written: dict[str, Step] = {}
        self._input_paths: dict[str, Path] = {}

    def format_steps(self, steps: Sequence[Step]) -> list[str]:
        lines = []
        for step in steps:
            if self._written.get(step.name) != step:
                self._written[step.name] = step
                lines.append(self._disambiguate_input(step).format_source())
        return lines

    def format_request(self, request: ViewRequest) -> list[str]:
        lines = self.format_steps(request.table_steps)
        if request.table_steps:
            lines.append(
                f"irt.write_csv(out / '{request.name}.csv', {request.table_steps[-1].name})"
            )
        if plot := request.plot_step:
            lines += [plot.format_source(), f"{plot.name}.savefig(out / '{request.name}.png')"]
        return lines

    def _disambiguate_input(self, step: Step) -> Step:
        """A second file of the same name is expected in a directory named after its step."""
        file = step.arguments[0] if step.arguments else None
        if type(file) is not InputFile:
            return step
        if self._input_paths.setdefault(file.name.casefold(), file.path) == file.path:
            return step
        return replace(step, arguments=(replace(file, name=f"{step.name}/{file.name}"),))
