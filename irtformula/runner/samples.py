"""The draws of a NUTS run, and their checkpoint files."""

import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from irtformula.files import replacing

_STATISTICS: dict[str, tuple[str, type]] = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "n_leapfrog__": ("n_steps", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}


@dataclass(frozen=True)
class Samples:
    variables: dict[str, np.ndarray]
    """Arrays (chain, draw, *shape) by Stan name. Variables of size zero are absent."""
    stats: dict[str, np.ndarray]
    """Arrays (chain, draw) of the sampler's statistics, under ArviZ's names."""

    def __getitem__(self, index: Any) -> Samples:
        """Index the chain and draw axes of every array."""
        return Samples(
            {name: values[index] for name, values in self.variables.items()},
            {name: values[index] for name, values in self.stats.items()},
        )

    def __setitem__(self, index: Any, part: Samples) -> None:
        for target, source in ((self.variables, part.variables), (self.stats, part.stats)):
            for name, values in target.items():
                values[index] = source[name]

    def allocate_like(self, chain_count: int, draw_count: int) -> Samples:
        """Return uninitialised arrays for the same variables."""

        def allocate(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {
                name: np.empty((chain_count, draw_count, *values.shape[2:]), values.dtype)
                for name, values in arrays.items()
            }

        return Samples(allocate(self.variables), allocate(self.stats))

    def select_variables(self, names: Collection[str] | None) -> Samples:
        """Return the named variables, or all for None."""
        selected = {x: y for x, y in self.variables.items() if names is None or x in names}
        return Samples(selected, self.stats)

    def merge_chains(self) -> dict[str, np.ndarray]:
        """Return the variables with shape (chain * draw, *shape)."""
        return {name: x.reshape(-1, *x.shape[2:]) for name, x in self.variables.items()}


@dataclass(frozen=True)
class Run(Samples):
    """The requested variables of all draws, and the parameters block of a few."""

    probe: Samples


def rename_statistics(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Convert Stan's sampler columns to ArviZ's names and types."""
    return {name: columns[column].astype(kind) for column, (name, kind) in _STATISTICS.items()}


def save_samples(samples: Samples, path: Path) -> None:
    arrays: dict[str, Any] = {
        f"{group}.{name}": values
        for group, members in (("variables", samples.variables), ("stats", samples.stats))
        for name, values in members.items()
    }
    with replacing(path) as temporary_path:
        np.savez(temporary_path, **arrays)


def load_samples(path: Path) -> Samples | None:
    """Return the samples stored at `path`, or None if the file is absent or damaged."""
    groups: dict[str, dict[str, np.ndarray]] = {"variables": {}, "stats": {}}
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            for key, values in stored.items():
                group, _, name = key.partition(".")
                groups[group][name] = values
    except OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile:
        return None
    return Samples(**groups)
