"""How a fit was made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Record:
    method: str = "nuts"
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What was asked for, as plain JSON, with the seed that was used."""
    stan_code: str = ""
    stan_data: Mapping[str, Any] = field(default_factory=dict)
    stats: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The sampler's statistics, each with shape (chains, draws)."""
    notes: tuple[str, ...] = ()
    """The optimisations that were applied, and what tuning found."""
    problems: tuple[str, ...] = ()
    """Why the draws may not represent the posterior."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Versions, and the sampler's settings in the end, as plain JSON."""
    deviations: pd.DataFrame | None = None
    """Of maximum likelihood estimates, with a column for each: `D.T @ D` is their covariance."""
    limits: pd.DataFrame | None = None
    """For the columns of `deviations` that are NaN, because the peak is in a limit or at a bound:
    their deviations within the other directions, then one row with a step towards the limit."""
