"""A model and a fit in plain words."""

import textwrap
from collections.abc import Container, Iterable, Mapping
from itertools import groupby

import numpy as np
import pandas as pd

from irtformula.errors import listing
from irtformula.ir.model import ModelIR
from irtformula.lowering.lower import Lowered
from irtformula.lowering.scales import fixed_scales
from irtformula.posterior import estimates
from irtformula.posterior.record import Record

_CURVES = {
    "logit": "inv_logit",
    "probit": "Phi",
    "cloglog": "inv_cloglog",
    "identity": "",
    "log": "exp",
}
_HEADINGS = {
    "sd": "Multilevel hyperparameters",
    "cor": "Multilevel hyperparameters",
    "b": "Regression coefficients",
}


class Text(str):
    """A string that a notebook or prompt shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def prior_table(model: ModelIR) -> pd.DataFrame:
    rows = [
        (
            slot.name,
            str(x),
            slot.class_,
            slot.coef,
            slot.group,
            slot.nlpar,
            slot.dpar,
            x.lower,
            x.upper,
            x.source,
        )
        for name, parameter in model.parameters.items()
        for slot, x in zip(parameter.slots, model.priors[name], strict=True)
    ]
    columns = [
        "parameter",
        "prior",
        "class",
        "coef",
        "group",
        "nlpar",
        "dpar",
        "lb",
        "ub",
        "source",
    ]
    table = pd.DataFrame(rows, columns=columns)
    table[["lb", "ub"]] = table[["lb", "ub"]].replace([-np.inf, np.inf], np.nan)
    return table


def equation(model: ModelIR) -> list[str]:
    curve = _CURVES[model.inputs.link]
    lines = [
        model.family.equation.format(
            y=model.response, F=curve, mean=f"{curve}(mu)" if curve else "mu"
        )
    ]
    for each in model.predictors.values():
        name = f"log({each.name})" if each.name in model.family.auxiliaries else each.name
        lines.append(f"{name} {'~' if each.linear else '='} {each.text}")
    unwritten = [
        x
        for x in model.family.auxiliaries
        if x not in model.predictors and x not in model.parameters
    ]
    return lines + [f"{name} = {model.inputs[name].value:g}" for name in unwritten]  # type: ignore[attr-defined]


def explain(lowered: Lowered, notes: Iterable[str]) -> Text:
    model = lowered.model
    findings = {
        topic: [x.text for x in lowered.findings if x.topic == topic]
        for topic in ("identification", "data")
    }
    sections = {
        f"Equation ({model.family.name}, link {model.inputs.link})": equation(model),
        "Priors": _prior_lines(model),
        "Identification": findings["identification"]
        or ["No redundant location, scale or sign was found."],
        "Data audit": findings["data"],
        "Optimisations": list(notes) or ["None: this is the plain row-by-row program."],
    }
    return Text(
        "\n\n".join("\n".join([title, *map(_wrap, lines)]) for title, lines in sections.items())
    )


def prior_runs(model: ModelIR, without: Container[str] = ()) -> pd.DataFrame:
    """A row for each run of parameters that share a prior, other than those in `without`."""
    rows = []
    for name, parameter in model.parameters.items():
        pairs = zip(parameter.slots, model.priors[name], strict=True)
        kept = (pair for pair in pairs if pair[0].name not in without)
        for density, run in groupby(kept, key=lambda pair: pair[1]):
            names = [slot.name for slot, _ in run]
            shown = (
                ", ".join(names)
                if len(names) < 4
                else f"{names[0]} to {names[-1]} ({len(names):,})"
            )
            bounds = (
                f" from {density.lower:g} to {density.upper:g}"
                if density.is_bounded and not density.is_constant
                else ""
            )
            rows.append((shown, f"{density}{bounds}", density.source))
    return pd.DataFrame(rows, columns=["parameter", "prior", "source"])


def _prior_lines(model: ModelIR) -> list[str]:
    lines = [f"{name} ~ {prior}  [{source}]" for name, prior, source in prior_runs(model).values]
    return (
        lines if len(lines) <= 40 else [*lines[:40], f"and {len(lines) - 40:,} more: see .priors"]
    )


def _wrap(text: str) -> str:
    return textwrap.fill(
        text, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )


def outline(lowered: Lowered) -> dict[str, str]:
    model, spec = lowered.model, lowered.spec
    formulas = [
        f"{x.formula.left.span.text} ~ {x.formula.right.span.text}"
        for x in (spec.main, *map(spec.definitions.__getitem__, spec.order))
    ]
    sizes = (
        [f"{lowered.frame.size:,} responses"] if "y" in lowered.frame.columns else ["no responses"]
    )
    sizes += [f"{len(each.labels):,} levels of {each.name}" for each in model.factors.values()]
    facts = {
        "Family": f"{model.family.name} (link {model.inputs.link})",
        "Formula": "\n".join(" ".join(formula.split()) for formula in formulas),
        "Data": ", ".join(sizes),
    }
    if (weights := lowered.person_weights) is not None:
        effective_size = weights.sum() ** 2 / np.square(weights).sum()
        facts["Weights"] = (
            f"'{weights.name}', scaled to mean 1; effective sample size {effective_size:,.0f} of "
            f"{(weights > 0).sum():,} persons"
        )
    return facts


def run_outline(record: Record, shape: tuple[int, int]) -> dict[str, str]:
    if record.method == estimates.MAXIMUM_LIKELIHOOD:
        return {"Method": estimates.headline(record), "Priors": _describe_unused_priors(record)}
    if not record.stats:
        return {}
    prior_only = ", from the prior alone" * bool(record.settings.get("prior_only"))
    divergent = int(record.stats["diverging"].sum())
    legs = record.facts.get("legs", 1)
    joined = f", each joined from {legs} independent legs with one start" * (legs > 1)
    return {
        "Draws": f"{shape[0]} chains of {shape[1]:,}{joined}{prior_only}; {divergent:,} divergent; "
        f"seed {record.settings.get('seed')}",
        # Fits saved before the engine was recorded all ran on CmdStan.
        "Engine": record.facts.get("engine", "cmdstan"),
    }


def _describe_unused_priors(record: Record) -> str:
    names = record.facts.get("unused_priors")
    subject = f"your priors on {listing(names, 3)} were not used" if names else "not used"
    return f"{subject}; only constants and bounds apply"


def header(facts: Mapping[str, str]) -> str:
    lines = (f"{name:>7}: " + text.replace("\n", "\n" + 9 * " ") for name, text in facts.items())
    return "\n".join(lines)


def remarks(lowered: Lowered, record: Record) -> list[str]:
    lines = [*fixed_scales(lowered.model), *record.facts.get("remarks", ())]
    if lowered.frame.has_person_weights and record.stats and not record.settings.get("prior_only"):
        lines.append(
            "With sampling weights this is a pseudo-posterior. Its intervals leave out the "
            "variance that unequal weights add. The standard errors of maximum likelihood have it."
        )
    return lines


def printed_summary(
    lowered: Lowered, summary: pd.DataFrame, record: Record, shape: tuple[int, int]
) -> str:
    model, lines = lowered.model, [header(outline(lowered) | run_outline(record, shape))]
    for title, names in parameter_groups(model).items():
        table = rounded(summary.loc[names])
        text = table.to_string(formatters=dict.fromkeys(table, str), max_rows=200)
        lines += ["", f"{title}:", text]
    closing = remarks(lowered, record) + [f"Warning: {problem}" for problem in record.problems]
    return "\n".join([*lines, *[""] * bool(closing), *(textwrap.fill(x, 100) for x in closing)])


def parameter_groups(model: ModelIR) -> dict[str, list[str]]:
    """The names in a summary, under brms's headings."""
    groups: dict[str, list[str]] = {title: [] for title in _HEADINGS.values()}
    centred = {each.centred for each in model.intercepts}
    for vector in (each for each in model.reported(effects=False) if each not in centred):
        class_ = model.parameters[vector].slots[0].class_ if vector in model.parameters else "b"
        groups.setdefault(_HEADINGS.get(class_, "Further parameters"), []).extend(
            model.names(vector)
        )
    return {title: names for title, names in groups.items() if names}


def rounded(summary: pd.DataFrame) -> pd.DataFrame:
    """A summary as text, under brms's headings."""
    names = ("Estimate", "Est.Error", "l-95% CI", "u-95% CI", "Rhat", "Bulk_ESS", "Tail_ESS")
    columns = ["mean", "sd", "lower", "upper", "r_hat", "ess_bulk", "ess_tail"]
    table = (
        summary[columns].set_axis(list(names), axis=1).rename_axis(None).dropna(axis=1, how="all")
    )
    return table.apply(
        lambda x: x.map("{:.0f}".format if "ESS" in x.name else figure, na_action="ignore")
    ).fillna("")


def figure(value: float) -> str:
    return f"{value:.2g}" if 0 < abs(value) < 0.005 else f"{value:.2f}"
