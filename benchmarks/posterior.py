"""One timed fit by any program, and the summaries by which all programs are judged."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

POPULATION = ("b_", "sd_", "cor_")
MEASURED = (*POPULATION, "r_")
PEER_CHAINS = 2
"""ESS and CPU time both grow with the chains, so two give the same speed in half the time."""


def cpu_seconds() -> float:
    """CPU time so far, of this process, its threads and its finished children."""
    return sum(os.times()[:4])


def summarize(draws: pd.DataFrame) -> pd.DataFrame:
    """Summarise draws laid out as by `Fit.draws()`, with the columns of a case's reference."""
    names = [name for name in draws.columns if name.startswith(MEASURED)]
    ordered = draws.sort_values(["chain", "draw"])[names].to_numpy(float)
    values = ordered.T.reshape(len(names), draws["chain"].nunique(), -1)
    varies = np.ptp(values, axis=(1, 2)) > 0
    summary = pd.DataFrame(
        {"mean": values.mean((1, 2)), "sd": np.where(varies, values.std((1, 2), ddof=1), 0)},
        index=names,
    )
    summary.loc[varies, "mcse_mean"] = array_stats.mcse(values[varies], method="mean")
    summary.loc[varies, "ess_bulk"] = array_stats.ess(values[varies], method="bulk")
    summary.loc[varies, "rhat"] = array_stats.rhat(values[varies])
    return summary


def divergent_share(idata: Any) -> float:
    return float(idata.sample_stats["diverging"].mean())


@dataclass(frozen=True)
class Run:
    summary: pd.DataFrame
    divergent: float
    seconds: float

    @property
    def smallest_ess(self) -> float:
        return float(self.summary["ess_bulk"].min())

    @property
    def speed(self) -> float:
        """The smallest bulk ESS per CPU second."""
        return self.smallest_ess / self.seconds


def median_speed(runs: list[Run]) -> float:
    return float(np.median([run.speed for run in runs]))
