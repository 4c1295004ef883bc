"""Whether the numbers on the page can be trusted."""

from collections.abc import Iterator

from irtformula.measure.metric import is_bank, is_estimate
from irtformula.posterior import convergence, estimates
from irtformula.reporting import tables
from irtformula.reporting.blocks import Banner, Block
from irtformula.reporting.subject import Subject
from irtformula.reporting.tables import number


def verdict(subject: Subject) -> Iterator[Block]:
    headline, tone, lines = _judgement(subject)
    if subject.is_prior:
        lines.append("The draws come from the priors alone: the responses were ignored.")
    yield Banner(f"{subject.name}: {headline}" if subject.name else headline, tone, lines)
    record, summary = subject.fit.record, subject.summary
    if is_estimate(subject.fit):
        found = estimates.criteria(record)
        figures = {
            "Parameters": number(found["parameters"], 0),
            "Log likelihood": number(found["log_likelihood"]),
            "AIC": number(found["aic"], 1),
            "BIC": number(found["bic"], 1),
        }
        yield tables.one_row("", figures)
    elif record.stats:
        figures = {
            "Chains": number(subject.fit.chains, 0),
            "Draws": number(subject.draws, 0),
            "Divergent": number(record.stats["diverging"].sum(), 0),
            "Largest R-hat": number(summary["r_hat"].max(), 3),
            "Least bulk ESS": number(summary["ess_bulk"].min(), 0),
            "Least tail ESS": number(summary["ess_tail"].min(), 0),
        }
        yield tables.one_row("R-hat and ESS here leave out the group effects.", figures)


def _judgement(subject: Subject) -> tuple[str, str, list[str]]:
    fit = subject.fit
    if not fit.converged:
        problems = [subject.privacy.message(text) for text in fit.record.problems]
        return "Not converged. Do not rely on these results.", "bad", problems
    if is_estimate(fit):
        return "Converged.", "good", ["The search reached a maximum of the marginal likelihood."]
    if is_bank(fit):
        return "An item bank.", "neutral", ["It holds no sampler run, so there is none to judge."]
    if not fit.record.stats:
        return "Not sampled.", "neutral", ["The values were given, so there is no run to judge."]
    standard = (
        f"Each sampled parameter has an R-hat of at most {convergence.MOST_R_HAT} "
        f"({convergence.MOST_R_HAT_OF_EFFECTS} for a group effect) and a bulk ESS of at least "
        f"{convergence.LEAST_ESS_PER_CHAIN} per chain. At most {convergence.MOST_DIVERGENT:.1%} of "
        "the transitions diverged."
    )
    return "Converged.", "good", [standard]
