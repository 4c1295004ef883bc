"""Timing irtformula."""

import warnings

import irtformula as irt
from benchmarks.cases import Case
from benchmarks.posterior import Run, cpu_seconds, divergent_share, summarize
from irtformula.fitting import sampler  # noqa: F401 (imported before any timing)
from irtformula.runner.build import build


def time_irtformula(case: Case, seeds: range, iterations: int | None, engine: str) -> list[Run]:
    """Time `Model(...).fit(...)`, at default settings unless `iterations` is given."""
    settings = {} if iterations is None else {"warmup": iterations, "draws": iterations}

    def run(seed: int) -> Run:
        start = cpu_seconds()
        fit = case.model().fit(seed=seed, engine=engine, progress=False, **settings)
        seconds = cpu_seconds() - start
        if engine == "cmdstan" and fit.stan_code not in compiled:
            compiled.add(fit.stan_code)
            return run(seed)  # the fit changed its plan, so that time included compiling
        return Run(summarize(fit.draws()), divergent_share(fit.idata), seconds)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt.ConvergenceWarning)  # the table reports convergence
        compiled = {case.model().stan_code}
        if engine == "cmdstan":
            build(*compiled, progress=False)
        return [run(seed) for seed in seeds]
