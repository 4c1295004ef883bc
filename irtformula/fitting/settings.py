"""The options of `Model.fit`, checked."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from irtformula.errors import SamplingError, listing

Inits = float | Mapping[str, Any] | list[Mapping[str, Any]] | None
MAX_SEED = 2**32 - 1
ENGINES = ("auto", "stanli", "cmdstan")


class SettingsError(SamplingError):
    """An option of the sampler is not valid."""


@dataclass(frozen=True)
class Settings:
    """What decides the draws. None leaves the choice to the fit."""

    chains: int = 4
    draws: int = 1000
    warmup: int | None = None
    seed: int | None = None
    adapt_delta: float | None = None
    max_treedepth: int = 10
    inits: Inits = None
    prior_only: bool = False
    optimize: bool = True
    engine: str = "auto"

    def __post_init__(self) -> None:
        ranges = {
            "chains": (1, 1_000),
            "draws": (1, 10**7),
            "max_treedepth": (1, 20),
            "warmup": (0, 10**7),
            "seed": (0, MAX_SEED),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None or name not in ("warmup", "seed"):
                object.__setattr__(self, name, whole_number(name, value, low, high))
        if self.engine not in ENGINES:
            raise SettingsError(f"engine must be one of {listing(ENGINES)}; got {self.engine!r}.")
        object.__setattr__(self, "prior_only", bool(self.prior_only))
        if self.adapt_delta is not None and not (
            isinstance(self.adapt_delta, Real) and 0 < self.adapt_delta < 1
        ):
            raise SettingsError(
                f"adapt_delta lies between 0 and 1, such as 0.95, not {self.adapt_delta!r}."
            )
        is_radius = isinstance(self.inits, Real) and float(self.inits) >= 0
        by_chain = self.inits if isinstance(self.inits, list) else [self.inits] * self.chains
        by_name = len(by_chain) == self.chains and all(
            isinstance(each, Mapping) for each in by_chain
        )
        if not (self.inits is None or is_radius or by_name):
            raise SettingsError(
                "inits is a radius such as 0.5, a dict of values for the variables in the "
                "parameters block of stan_code, or a list with one such dict per chain."
            )

    def seeded(self) -> Settings:
        return replace(self, seed=secrets.randbelow(MAX_SEED)) if self.seed is None else self

    def inits_of(self, chain: int) -> float | Mapping[str, Any] | None:
        return self.inits[chain] if isinstance(self.inits, list) else self.inits

    def as_json(self) -> dict[str, Any]:
        """The requested engine is left out: a fit records the one that ran."""
        return {name: _plain(value) for name, value in vars(self).items() if name != "engine"}


@dataclass(frozen=True)
class Resources:
    """How to run. None of it changes the draws."""

    cores: int | None = None
    progress: bool = True
    checkpoint: Path | None = None

    def __post_init__(self) -> None:
        if self.cores is not None:
            whole_number("cores", self.cores, 1, 10_000)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SettingsError(f"{name} is a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    return (
        [_plain(each) for each in value] if isinstance(value, list) else np.asarray(value).tolist()
    )
