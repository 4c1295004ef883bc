"""The interface of an engine: a Stan program with its data, its log density, and NUTS."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from irtformula.runner.cache import digest
from irtformula.runner.samples import Run, Samples
from irtformula.runner.stan_files import to_json

InitialValues = Mapping[str, Any] | float
"""Constrained values of some or all parameters, or a radius for random unconstrained ones."""
DEFAULT_RADIUS = 2.0
MAX_STEP_ADAPTATION = 149
"""The longest warm-up in which both engines adapt the step size and keep a given metric."""
_PROBE_DRAWS = 3


@dataclass(frozen=True)
class NutsSettings:
    """Everything that determines the draws of a run, with one chain for each entry of `inits`."""

    seed: int
    inits: Sequence[InitialValues]
    warmup: int
    draws: int
    adapt_delta: float = 0.8
    max_treedepth: int = 10
    thin: int = 1
    inv_metric: np.ndarray | None = None
    """A vector if diagonal, a matrix if dense. If None, warm-up adapts a diagonal one."""
    step_sizes: Sequence[float] | None = None
    """By chain: the initial step size, or with `warmup=0` the step size in force."""

    def __post_init__(self) -> None:
        assert self.inv_metric is None or self.warmup <= MAX_STEP_ADAPTATION

    @property
    def chain_count(self) -> int:
        return len(self.inits)

    def compute_digest(self) -> str:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        inits = [x if isinstance(x, Mapping) else {"radius": x} for x in values.pop("inits")]
        stated = {name: value for name, value in values.items() if value is not None}
        return digest(*map(to_json, (stated, *inits)))


@dataclass(frozen=True)
class RunOptions:
    """How a run executes and what it returns. No option changes the draws."""

    cores: int = 1
    variables: Collection[str] | None = None
    """The Stan variables to return; all if None."""
    checkpoint: Path | None = None
    """A directory that keeps finished work, which a repeated run then skips."""
    advance: Callable[[int], None] | None = None
    """Receives the number of iterations that finished since its last call, over all chains."""

    def report_iterations(self, count: int) -> None:
        if self.advance:
            self.advance(count)


class Backend(ABC):
    """A Stan program bound to data in one engine.

    Args:
        code: The Stan program.
        data: The values of its data block.
        parameters: The number of unconstrained values of each variable of the parameters block.
    """

    engine: ClassVar[str]

    def __init__(self, code: str, data: Mapping[str, Any], parameters: Mapping[str, int]) -> None:
        self.code, self.parameters, self._data_json = code, parameters, to_json(data)

    @abstractmethod
    def get_version(self) -> str:
        """Return the version of the engine."""

    @abstractmethod
    def compute_log_density(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log density and its gradient at each row of unconstrained `points`.

        The Jacobian is included, and constants may be dropped. A rejected point has a log density
        of minus infinity and a gradient of NaN.
        """

    def sample(self, settings: NutsSettings, options: RunOptions) -> Run:
        """Run NUTS, and return the draws after warm-up."""
        if options.variables is not None:
            stored = replace(options, variables={*options.variables, *self.parameters})
        else:
            stored = options
        run = None
        for index, part in self._sample_parts(settings, stored):
            selected = part.select_variables(options.variables)
            if run is None:
                empty = selected.allocate_like(settings.chain_count, settings.draws)
                length = part.stats["lp"].shape[1]
                probe = part[:2, np.unique(np.linspace(0, length - 1, _PROBE_DRAWS).astype(int))]
                run = Run(empty.variables, empty.stats, probe)
            run[index] = selected
        assert run is not None
        return run

    @abstractmethod
    def _sample_parts(
        self, settings: NutsSettings, options: RunOptions
    ) -> Iterator[tuple[tuple[slice, slice], Samples]]:
        """Yield parts of the run, each with the chains and draws that it covers."""

    def _compute_run_digest(self, settings: NutsSettings, options: RunOptions) -> str:
        variables = "all" if options.variables is None else str(sorted(options.variables))
        return digest(self._program_digest, settings.compute_digest(), variables)

    @cached_property
    def _program_digest(self) -> str:
        return digest(self.engine, self.code, self._data_json)
