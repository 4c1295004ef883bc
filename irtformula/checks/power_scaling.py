"""How much each parameter's posterior depends on the priors, and how much on the data."""

from collections.abc import Sequence
from numbers import Real

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from irtformula.checks.pointwise import pointwise, require_posterior, resolve_unit
from irtformula.checks.prior_density import locate, log_prior
from irtformula.data.tables import as_list
from irtformula.errors import ResultError
from irtformula.numeric.trait import find_trait
from irtformula.result import Fit


def sensitivity(
    fit: Fit, parameters: str | Sequence[str] | None = None, threshold: float = 0.05
) -> pd.DataFrame:
    """Power-scaling sensitivity (Kallioinen et al., 2024), without refitting.

    `prior` and `likelihood` say how far a parameter's posterior moves when all priors, or the
    likelihood, are raised to a power near 1. `diagnosis` is `conflict` where both reach the
    `threshold`, and `prior dominates` where only the prior does. The default is every free
    parameter but the group effects.
    """
    require_posterior(fit, "sensitivity")
    if not isinstance(threshold, Real) or not 0 < float(threshold) < np.inf:
        raise ResultError(f"threshold must be a positive number; got {threshold!r}.")
    draws = fit.draws(effects=False).drop(columns=["chain", "draw"])
    if parameters is None:
        draws = draws.loc[:, draws.nunique() > 1]
    else:
        for name in as_list(parameters):
            locate(fit.ir, name)
            if draws[name].nunique() == 1:
                raise ResultError(f"'{name}' is a constant, which nothing moves. Leave it out.")
        draws = draws[as_list(parameters)]
    # Given the abilities, the likelihood has a term for each, and scaling it mostly moves those.
    by = resolve_unit(fit, "person" if find_trait(fit.ir, fit.lowered.frame) else None)
    likelihood = sum(
        piece.sum(axis=0) if weights is None else weights @ piece
        for piece, weights in pointwise(fit, by, None).iterate_weighted()
    )
    components = {"prior": log_prior(fit.ir, fit.values), "likelihood": np.asarray(likelihood)}
    table = pd.DataFrame(
        {name: _shifts(draws.to_numpy(), x, fit.chains) for name, x in components.items()},
        pd.Index(draws.columns, name="parameter"),
    )
    moved = table >= threshold
    kinds = np.where(moved["likelihood"], "conflict", "prior dominates")
    return table.assign(diagnosis=np.where(moved["prior"], kinds, ""))


def _shifts(draws: np.ndarray, log_density: np.ndarray, chains: int) -> np.ndarray:
    if not draws.size or np.ptp(log_density) == 0:
        return np.zeros(draws.shape[1])
    groups = {
        "posterior": (("chain", "draw", "parameter"), draws.reshape(chains, -1, draws.shape[1])),
        "log_prior": (("chain", "draw"), log_density.reshape(chains, -1)),
    }
    tree = xr.DataTree.from_dict({name: xr.Dataset({"x": x}) for name, x in groups.items()})
    return arviz_stats.psense(tree, group="prior")["x"].to_numpy()
