"""A fitted model."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irtformula.data.tables import as_frame, warn
from irtformula.errors import ConvergenceWarning, ResultError
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.lower import Bound, Lowered
from irtformula.lowering.recoding import recode_table
from irtformula.numeric import responses
from irtformula.numeric.evaluate import count_draws, take_draws
from irtformula.numeric.new_levels import with_new_levels
from irtformula.passes.pipeline import make_plan
from irtformula.posterior import account, display, estimates, prediction, storage
from irtformula.posterior.by_person import log_lik_by_person
from irtformula.posterior.memory import allocate, require_memory
from irtformula.posterior.record import Record
from irtformula.posterior.summary import summarise
from irtformula.stan.program import write_program

if TYPE_CHECKING:
    import xarray as xr


class Fit:
    """Posterior draws under brms's names, with the model and the data that they belong to."""

    def __init__(
        self, lowered: Lowered, values: Draws, chains: int = 1, record: Record | None = None
    ) -> None:
        self.lowered, self.values, self.chains = lowered, values, chains
        self.record = record or Record()

    @property
    def ir(self) -> ModelIR:
        return self.lowered.model

    @property
    def formula(self) -> str:
        """The formula of the model that was fitted."""
        return self.lowered.source.formula

    @property
    def data(self) -> pd.DataFrame:
        """The columns that the model uses, indexed by each row's position in the original table."""
        return self.lowered.data.copy()

    @property
    def priors(self) -> pd.DataFrame:
        """The prior in force on each parameter, and where it came from."""
        return account.prior_table(self.ir)

    @property
    def parameter_names(self) -> list[str]:
        """brms's names, in the order of `draws()`."""
        return self.ir.parameter_names()

    @property
    def stan_code(self) -> str:
        """The program that ran."""
        return self.record.stan_code

    @cached_property
    def plain_stan_code(self) -> str:
        """The model as a plain Stan program for publication, whichever program ran.

        It equals `stan_code` of the same model under `optimize=False`. The string is empty for
        an item bank, which holds no responses.
        """
        if "y" not in self.lowered.frame.columns:
            return ""
        prior_only = bool(self.record.settings.get("prior_only"))
        return write_program(make_plan(self.ir, self.lowered.frame, (), prior_only)).code

    @property
    def stan_data(self) -> dict[str, Any]:
        """Its data, after tuning."""
        return dict(self.record.stan_data)

    @property
    def engine(self) -> str | None:
        """The engine that sampled, `stanli` or `cmdstan`; None if no sampler ran."""
        facts = self.record.facts
        return facts.get("engine", "cmdstan" if "cmdstan" in facts else None)

    @property
    def converged(self) -> bool:
        """False if the fit raised a `ConvergenceWarning`."""
        return not self.record.problems

    @property
    def log_likelihood(self) -> float:
        """Of a maximum likelihood fit, with the abilities integrated out."""
        return estimates.criteria(self.record)["log_likelihood"]

    @property
    def aic(self) -> float:
        """Akaike's information criterion, of a maximum likelihood fit."""
        return estimates.criteria(self.record)["aic"]

    @property
    def bic(self) -> float:
        """Schwarz's criterion, of a maximum likelihood fit. Its n is the number of persons."""
        return estimates.criteria(self.record)["bic"]

    @cached_property
    def idata(self) -> Any:
        """The draws as ArviZ takes them: an xarray `DataTree` with InferenceData's groups."""
        return self.to_idata()

    def to_idata(
        self,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        seed: int | None = None,
    ) -> Any:
        """Return `idata` with the groups that hold a value for every draw and response.

        Args:
            log_likelihood: Add `log_likelihood`, for `loo`, `loo_pit` and `psense`.
            posterior_predictive: Add replicated responses. For a fit with `prior_only=True`, their
                group is `prior_predictive`.
            seed: The seed of the replicated responses.
        """
        from irtformula.posterior.inference_data import build_data_tree, simulate_responses

        if seed is not None and not posterior_predictive:
            raise ResultError(f"seed={seed!r} applies only with posterior_predictive=True.")
        if log_likelihood and self.record.settings.get("prior_only"):
            raise ResultError(
                "ArviZ takes log_likelihood as that of posterior draws, and this fit has "
                "prior_only=True. Use fit.log_lik() for the values at the prior's draws."
            )
        arguments = self.lowered, self.values, self.chains
        return build_data_tree(
            *arguments,
            self.record,
            self.log_lik() if log_likelihood else None,
            simulate_responses(*arguments, seed) if posterior_predictive else None,
        )

    def draws(self, effects: bool = True) -> pd.DataFrame:
        """`chain`, `draw`, and a column per parameter. `effects=False` leaves out the `r_` ones."""
        count, names = count_draws(self.values), self.ir.parameter_names(effects)
        values = allocate((count, len(names)), "Pass effects=False.")
        np.concatenate(
            [self.values[x].reshape(count, -1) for x in self.ir.reported(effects)],
            axis=1,
            out=values,
        )
        chain, draw = np.divmod(np.arange(count), count // self.chains)
        table = pd.DataFrame(values, columns=names, copy=False)
        return pd.concat([pd.DataFrame({"chain": chain, "draw": draw}), table], axis=1)

    def summary(self, prob: float = 0.95, effects: bool = False) -> pd.DataFrame:
        """Mean, sd, central interval and diagnostics. `effects=True` adds the `r_` parameters."""
        table = summarise(self.ir, self.values, self.ir.reported(effects), self.chains, prob)
        if self.record.method == estimates.MAXIMUM_LIKELIHOOD:
            return estimates.with_standard_errors(table, self.ir, self.record, prob)
        return table

    def explain(self) -> str:
        """The equation, priors, identification, data audit and optimisations, in plain words."""
        return account.explain(self.lowered, self.record.notes)

    def predict(
        self,
        data: Any = None,
        kind: str = "mean",
        draws: int | None = None,
        summary: bool = False,
        *,
        prob: float | None = None,
        predictor: str | None = None,
        allow_new_levels: bool = False,
        seed: int | None = None,
    ) -> Any:
        """Predictions with dimensions (chain, draw, row), or with `summary` a table by row.

        `kind` is `mean`, `response`, `linear` or `probabilities`. `predictor` names a formula other
        than the main one for `linear`. `draws` is the maximum number to use from each chain. `prob`
        is the probability of the summary's interval, 0.95 by default. `row` is the position in
        `data`, or in the fitted table, and has the coordinates `person` and `item`; a row of `data`
        with a missing covariate gets NaN. With `allow_new_levels`, unseen persons and items are
        drawn from their fitted distribution.
        """
        if prob is not None and not summary:
            raise ResultError(f"prob={prob!r} applies only with summary=True.")
        rng = np.random.default_rng(seed)
        what = prediction.quantity(self.ir, kind, predictor, rng)
        bound, rows = self._bind(data, allow_new_levels=allow_new_levels)
        values = self._per_chain(draws)
        for block in bound.model.blocks:
            shape = (count_draws(values), *bound.model.shape(block.name))
            if shape != values[block.name].shape:
                require_memory(shape, "Pass fewer draws, or fewer new levels at a time.", copies=2)
        values = with_new_levels(bound.model, bound.frame, values, rng)
        if summary:
            return prediction.as_summary(what, bound, values, rows, 0.95 if prob is None else prob)
        return prediction.as_array(what, bound, values, self.chains, rows)

    def log_lik(
        self,
        by: str = "response",
        data: Any = None,
        draws: int | None = None,
        *,
        coded: bool | None = None,
    ) -> "xr.DataArray":  # noqa: UP037 (help() would evaluate it, and xarray is imported late)
        """The log likelihood of each response, or of each person with abilities integrated out.

        Raw answers in `data` get the fit's coding; `coded` is as in `score`.
        """
        if by not in ("response", "person"):
            raise ResultError(f"by is 'response' or 'person', not {by!r}.")
        if data is not None:
            data = recode_table(self.lowered, as_frame(data), coded)
        elif coded is not None:
            raise ResultError("coded describes the responses in data, and none were given.")
        bound, rows = self._bind(data, response=True, allow_new_levels=by == "person")
        if "y" not in bound.frame.columns:
            raise ResultError("This fit holds no responses. Pass them as data=.")
        if by == "person":
            return log_lik_by_person(bound, self._per_chain(draws), self.chains)
        what = prediction.Quantity(
            "log_lik", lambda frame, values: responses.log_likelihood(self.ir, frame, values)
        )
        return prediction.as_array(what, bound, self._per_chain(draws), self.chains, rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, which `load` opens without CmdStan."""
        storage.save(Path(path).expanduser(), self.lowered, self.values, self.chains, self.record)

    def warn_of_problems(self) -> None:
        if self.record.problems:
            warn("\n".join(self.record.problems), ConvergenceWarning)

    def __repr__(self) -> str:
        return account.printed_summary(self.lowered, self.summary(), self.record, self._shape)

    def _repr_html_(self) -> str:
        return display.fit_html(self.lowered, self.summary(), self.record, self._shape)

    @property
    def _shape(self) -> tuple[int, int]:
        return self.chains, count_draws(self.values) // self.chains

    def _bind(self, data: Any, **options: bool) -> tuple[Bound, np.ndarray]:
        if data is None:
            return self.lowered, self.lowered.rows
        table = as_frame(data)
        return self.lowered.bind(table, **options), np.arange(len(table))

    def _per_chain(self, draws: int | None) -> Draws:
        length = count_draws(self.values) // self.chains
        if draws is not None and (not isinstance(draws, int | np.integer) or draws < 1):
            raise ResultError(f"draws is a number per chain, an integer from 1, not {draws!r}.")
        if draws is None or draws >= length:
            return self.values
        within = np.linspace(0, length - 1, draws).round().astype(int)
        return take_draws(self.values, (length * np.arange(self.chains)[:, None] + within).ravel())


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a saved fit, and repeat any convergence warning."""
    fit = Fit(*storage.load(Path(path).expanduser()))
    fit.warn_of_problems()
    return fit
