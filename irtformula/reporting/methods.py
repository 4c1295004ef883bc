"""How the fit was made: a paragraph for a paper, and the program."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

import irtformula
from irtformula.data.audit import counted
from irtformula.errors import ResultError
from irtformula.measure.metric import is_estimate
from irtformula.reporting.blocks import Block, Bullets, Code, Paragraph
from irtformula.reporting.descriptions import describe_extent
from irtformula.reporting.samples import SEED
from irtformula.reporting.subject import Subject
from irtformula.reporting.tables import number, percent

_LIBRARIES = {"NumPy": "numpy", "SciPy": "scipy", "pandas": "pandas", "Matplotlib": "matplotlib"}
_ENGINE_NAMES = {"cmdstan": "CmdStan"}


def methods(subject: Subject) -> Iterator[Block]:
    yield Paragraph(" ".join(_sentences(subject)))
    libraries = ", ".join(f"{name} {version(package)}" for name, package in _LIBRARIES.items())
    yield Paragraph(
        f"The report was made by irtformula {irtformula.__version__} with {libraries}. Its "
        f"replicated data and samples use the seed {SEED}."
    )


def program(subject: Subject) -> Iterator[Block]:
    fit = subject.fit
    plain_code, executed_code = fit.plain_stan_code, fit.record.stan_code
    if not (plain_code or executed_code):
        raise ResultError("An item bank without responses has no Stan program.")
    if plain_code:
        yield Paragraph("The plain program states the model response by response, with its priors.")
        yield Code(plain_code, "The plain Stan program")
    if executed_code and executed_code != plain_code:
        yield Paragraph("The program that ran gives the same posterior. Its data are not shown.")
        if fit.record.notes:
            yield Bullets([Paragraph(subject.privacy.message(text)) for text in fit.record.notes])
        yield Code(executed_code, "The optimised Stan program that ran")


def describe_engine(facts: Mapping[str, Any]) -> str:
    """Return the engine's name and version. Fits without `facts["engine"]` ran on CmdStan."""
    engine = facts.get("engine", "cmdstan")
    return f"{_ENGINE_NAMES.get(engine, engine)} {facts[engine]}"


def _sentences(subject: Subject) -> Iterator[str]:
    fit, facts = subject.fit, subject.fit.record.facts
    model = f"A model of the {fit.ir.family.name} family with the {fit.ir.inputs.link} link"
    software, share = f"irtformula {facts.get('irtformula')}", percent(subject.prob)
    extent = describe_extent(fit)
    if is_estimate(fit):
        yield f"{model} was fitted to {extent} by marginal maximum likelihood, with"
        yield f"{software}. Standard errors come from the observed information, and intervals are"
        yield f"{share} Wald intervals. Replicated data come from a parametric bootstrap."
    elif not fit.record.stats:
        yield f"{model} is described by stored values, for {extent}."
    else:
        verb = "was sampled from its priors alone, for" if subject.is_prior else "was fitted to"
        yield f"{model} {verb} {extent} with {software} and {describe_engine(facts)}."
        yield from _sampling(subject)
        source = "prior" if subject.is_prior else "posterior"
        yield f"Estimates are {source} means with central {share} intervals."
    if weights := fit.lowered.source.person_weights:
        yield f"Each person's likelihood has the sampling weight in '{weights}', scaled to mean 1."
    if not fit.converged:
        yield "The fit did not converge."


def _sampling(subject: Subject) -> Iterator[str]:
    fit, record, summary = subject.fit, subject.fit.record, subject.summary
    facts, draws = record.facts, subject.draws // fit.chains
    thinning = f", thinned by {facts['thin']}" if facts["thin"] > 1 else ""
    warmup, legs = counted(facts["warmup"], "warm-up iteration"), facts.get("legs", 1)
    yield (
        f"The No-U-Turn sampler ran {counted(fit.chains, 'chain')} of {counted(draws, 'draw')}"
        f"{thinning}, with adapt_delta {facts['adapt_delta']:g} and seed {record.settings['seed']}."
    )
    if legs > 1:
        yield f"Each chain ran as {legs} independent legs from one starting point, each with"
        yield f"{warmup}, and their draws were joined end to end."
    else:
        yield f"Each chain began with {warmup}."
    if record.settings["optimize"]:
        yield "Short pilot runs tuned the sampler beforehand."
    yield f"Divergent transitions: {int(record.stats['diverging'].sum()):,} of {subject.draws:,}."
    if summary["r_hat"].notna().any():
        yield (
            "Over the parameters other than group effects, the rank-normalised R-hat was at most "
            f"{number(summary['r_hat'].max(), 3)} and the bulk effective sample size at least "
            f"{number(summary['ess_bulk'].min(), 0)}."
        )
