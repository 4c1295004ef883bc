"""A model: formula, data and priors, checked and ready to fit."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data.audit import AUDIT_KEY
from irtformula.data.tables import as_frame, warn
from irtformula.errors import Error, PriorError, listing, suggestion
from irtformula.fitting import reuse
from irtformula.fitting.export import export
from irtformula.fitting.settings import Inits, Resources, Settings
from irtformula.keywords.building import KeywordFormula
from irtformula.keywords.qmatrix import validate_loadings
from irtformula.lowering.declarations import normalize_codes
from irtformula.lowering.lower import Lowered, Source, lower
from irtformula.lowering.origins import describe_fixed_means, find_traits_with_fixed_means
from irtformula.lowering.reversed_items import check_item_directions
from irtformula.lowering.table import Finding
from irtformula.passes.pipeline import PASSES, make_plan
from irtformula.passes.plan import Plan
from irtformula.posterior import account, display
from irtformula.result import Fit
from irtformula.stan.program import Program, write_program
from irtformula.syntax.priors import Prior
from irtformula.syntax.statements import formula_text, read_priors


class Model:
    """A brms-style formula on long data, with a row per response.

    `formula` is one string or a list of strings. `family` and `link` may be stated there instead;
    the default is bernoulli with the logit link. `priors` come from `prior()` and `anchors()`.
    `person` and `item` name the columns that measurement uses. `categories` lists the response's
    codes, lowest first. `optimize=False` emits the plain row-by-row program. Levels of a
    Categorical that have no rows are dropped unless `keep_unused_levels`. `person_weights` names a
    column of sampling weights, which are scaled to mean 1; each multiplies a person's log
    likelihood with the abilities integrated out. A conventional missing code far outside a
    column, such as -99, is an error unless `missing_values` or `valid_values` lists it, as in
    `{"age": [999]}`.

    Everything that can be checked is checked here, without CmdStan.
    """

    def __init__(
        self,
        formula: str | Sequence[str],
        data: Any,
        family: str | None = None,
        link: str | None = None,
        priors: Prior | Sequence[Prior] = (),
        *,
        person: str | None = "person",
        item: str | None = "item",
        categories: Sequence[Any] | None = None,
        optimize: bool = True,
        keep_unused_levels: bool = False,
        person_weights: str | None = None,
        missing_values: Mapping[str, Any] | None = None,
        valid_values: Mapping[str, Any] | None = None,
    ) -> None:
        _validate_flags(optimize=optimize, keep_unused_levels=keep_unused_levels)
        text = formula_text(formula)
        self._table, self._priors = as_frame(data).copy(deep=False), tuple(_flatten(priors))
        source = Source(
            str(text),
            family,
            link,
            person,
            item,
            categories,
            keep_unused_levels,
            person_weights,
            normalize_codes(missing_values, "missing_values", self._table),
            normalize_codes(valid_values, "valid_values", self._table),
        )
        self._formula = text
        lowered = _lower_model(text, source, self._table, self._priors)
        # The user's arrays may be edited later. `update` needs the columns in use as they were
        # given, before `missing_values` or the formula's declarations were applied.
        for name in [name for name in self._table if str(name) in lowered.data]:
            self._table[name] = self._table[name].copy()
        prepared = (Finding("data", str(text)) for text in self._table.attrs.get(AUDIT_KEY, ()))
        reversals = check_item_directions(lowered.model, lowered.frame, self._table)
        reported = (Finding("data", warning.cause, warns=True) for warning in reversals)
        self.lowered = replace(lowered, findings=(*lowered.findings, *reported, *prepared))
        self.optimize = bool(optimize)
        for finding in lowered.findings:
            if finding.warns:
                warn(finding.text)
        for warning in reversals:
            warn(warning)

    @property
    def formula(self) -> str:
        """The formula as one text, with any statements of family and priors that it held."""
        return self.lowered.source.formula

    @property
    def data(self) -> pd.DataFrame:
        """The table that the model was built on."""
        return self._table.copy(deep=False)

    @property
    def priors(self) -> pd.DataFrame:
        """The prior in force on each parameter, and where it came from."""
        return account.prior_table(self.lowered.model)

    @property
    def parameter_names(self) -> list[str]:
        """brms's names, in the order of `fit.draws()`."""
        return self.lowered.model.parameter_names()

    @property
    def stan_code(self) -> str:
        """The Stan program. A fit records the one that ran, after tuning."""
        return self._program.code

    @property
    def stan_data(self) -> dict[str, Any]:
        """With `stan_code`, runs under stock CmdStan. A fit tunes some of these values first."""
        return dict(self._program.data)

    @cached_property
    def plan(self) -> Plan:
        return self._plan(self.optimize)

    def explain(self) -> str:
        """The equation, priors, identification, data audit and optimisations, in plain words."""
        return account.explain(self.lowered, self.plan.notes)

    def update(self, **changes: Any) -> Model:
        """A new model with these arguments of `Model` changed."""
        arguments: dict[str, Any] = {"priors": self._priors, "optimize": self.optimize}
        arguments |= vars(self.lowered.source) | {"formula": self._formula}
        refuse_unknown(changes, [*arguments, "data"])
        arguments |= {"data": self.data} | changes
        return Model(**arguments)

    def export(self, directory: str | os.PathLike[str], overwrite: bool = False) -> list[Path]:
        """Write the optimised and plain programs, their data, and the label and parameter maps."""
        _validate_flags(overwrite=overwrite)
        plans = {"optimized": self._plan(True), "plain": self._plan(False)}
        return export(Path(directory).expanduser(), plans, overwrite)

    def fit(
        self,
        *,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        seed: int | None = None,
        cores: int | None = None,
        adapt_delta: float | None = None,
        max_treedepth: int = 10,
        inits: Inits = None,
        prior_only: bool = False,
        engine: str = "auto",
        file: str | os.PathLike[str] | None = None,
        refit: bool = False,
        progress: bool = True,
    ) -> Fit:
        """Sample the posterior with NUTS.

        `draws` and `warmup` count per chain. Left open, `warmup` and `adapt_delta` are chosen by
        the fit, which tries again with more care if the chains do not converge. With `file`, a
        stored fit of the same model, data and settings is reused, a different one is an error
        unless `refit`, and finished draws survive a kill.

        `engine` is `stanli`, which needs no compiler, `cmdstan`, or `auto` for the one with the
        shorter expected wait. `auto` depends only on the model, the data and the settings.
        """
        _validate_flags(prior_only=prior_only, refit=refit, progress=progress)
        settings = Settings(
            chains,
            draws,
            warmup,
            seed,
            adapt_delta,
            max_treedepth,
            inits,
            prior_only,
            self.optimize,
            engine,
        )
        resources = Resources(cores, progress)
        path = None if file is None else Path(file).expanduser()
        stored = reuse.stored_fit(path, self.lowered, settings) if path and not refit else None
        result = stored or self.sample(settings, resources, path, refit)
        result.warn_of_problems()
        return result

    def sample(
        self,
        settings: Settings,
        resources: Resources,
        path: Path | None = None,
        refit: bool = False,
    ) -> Fit:
        """The sampling behind `fit` and `fit_many`, without reuse or warnings."""
        from irtformula.fitting.sampler import sample

        plan = self._prior_plan() if settings.prior_only else self.plan

        def run(seeded: Settings, checkpoint: Path | None = None) -> Fit:
            values, record = sample(plan, seeded, replace(resources, checkpoint=checkpoint))
            return Fit(self.lowered, values, seeded.chains, record)

        return reuse.fit_to_file(path, settings, run, refit) if path else run(settings.seeded())

    def maximize(self, *, progress: bool | None = None) -> Fit:
        """Marginal maximum likelihood, where the only group effect is one ability per person.

        The fit has `log_likelihood`, `aic` and `bic`, and its `summary()` gives estimates (`mean`)
        and standard errors (`sd`). Priors only set constants, bounds and starting values. With
        `person_weights` the standard errors are the sandwich estimator's. If `progress` is None, a
        bar is shown only where the wait is long.
        """
        from irtformula.fitting.maximize.estimate import maximize

        _validate_flags(progress=progress)
        result = maximize(self.lowered, progress)
        result.warn_of_problems()
        return result

    def __repr__(self) -> str:
        return account.header(account.outline(self.lowered))

    def _repr_html_(self) -> str:
        return display.model_html(self.lowered)

    def __getstate__(self) -> dict[str, Any]:
        # A worker process needs neither the unused columns nor what it can derive.
        return {
            "lowered": self.lowered,
            "optimize": self.optimize,
            "_formula": self._formula,
            "_priors": self._priors,
            "_table": self.lowered.data,
        }

    @cached_property
    def _program(self) -> Program:
        return write_program(self.plan)

    def _plan(self, optimize: bool, prior_only: bool = False) -> Plan:
        return make_plan(
            self.lowered.model, self.lowered.frame, PASSES if optimize else (), prior_only
        )

    def _prior_plan(self) -> Plan:
        priors = self.priors
        improper = priors[(priors["prior"] == "flat") & priors[["lb", "ub"]].isna().any(axis=1)]
        if len(improper):
            raise PriorError(
                f"A flat prior cannot be sampled alone. Give {listing(improper['parameter'])} "
                "a proper one."
            )
        return self._plan(self.optimize, prior_only=True)


def fit(formula: str | Sequence[str], data: Any, *arguments: Any, **options: Any) -> Fit:
    """Build a `Model` and fit it. Takes the arguments of both steps."""
    building, fitting = (list(inspect.signature(step).parameters) for step in (Model, Model.fit))
    refuse_unknown(options, [*building, *fitting])
    model = Model(formula, data, *arguments, **{k: v for k, v in options.items() if k in building})
    return model.fit(**{k: v for k, v in options.items() if k in fitting})


def _lower_model(text: str, source: Source, data: pd.DataFrame, priors: Sequence[Prior]) -> Lowered:
    """Lower `source`. With anchored items, a keyword formula gets a free mean for the persons."""
    if isinstance(text, KeywordFormula) and text.spec.q_matrix:
        validate_loadings(text.spec.q_matrix, data)
    lowered, findings = lower(source, data, priors), []
    traits = find_traits_with_fixed_means(lowered.model, lowered.frame)
    if traits and isinstance(text, KeywordFormula):
        predictors = {x.block.coefficients[x.index].predictor for x in traits}
        lowered = lower(replace(source, formula=text.with_free_means(predictors)), data, priors)
        traits = find_traits_with_fixed_means(lowered.model, lowered.frame)
        note = "Anchored items set the origin, so the formula has a term for the persons' mean."
        findings.append(Finding("identification", note))
    return replace(lowered, findings=(*lowered.findings, *findings, *describe_fixed_means(traits)))


def refuse_unknown(given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise Error(f"There is no argument '{name}'. {suggestion(name, known)}")


def _validate_flags(**flags: Any) -> None:
    """Text such as "no" is truthy, and would otherwise act as its opposite."""
    for name, value in flags.items():
        if not (
            value is None or (isinstance(value, int | np.integer | np.bool_) and value in (0, 1))
        ):
            raise Error(f"{name} must be True or False; got {value!r}.")


def _flatten(priors: Any) -> Iterator[Prior]:
    if isinstance(priors, Prior):
        yield priors
    elif isinstance(priors, str):
        yield from read_priors(priors)
    elif isinstance(priors, list | tuple):
        for each in priors:
            yield from _flatten(each)
    elif priors is not None:
        raise PriorError(f"priors is a list of irtformula.prior(...), not {type(priors).__name__}.")
