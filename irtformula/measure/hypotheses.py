"""Comparisons of parameters, draw by draw."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from irtformula.data.tables import as_list
from irtformula.errors import FormulaError, Remedy, ResultError, suggestion
from irtformula.ir import expressions as ir
from irtformula.lowering.arithmetic import lower_arithmetic
from irtformula.measure.group_effects import evaluate_by_level, find_terms, is_withheld
from irtformula.measure.metric import require_fit
from irtformula.measure.tables import require_choice
from irtformula.measure.uncertainty import Uncertainty
from irtformula.numeric.evaluate import chunks
from irtformula.posterior.summary import interval
from irtformula.result import Fit
from irtformula.syntax import nodes
from irtformula.syntax.arguments import refuse
from irtformula.syntax.parser import parse

_QUOTED = r"`(?:[^`\\]|\\.)+`"
_NAME = r"[^\W\d][\w.]*"
# Parameters' names may hold colons and brackets, which in a formula need back quotes.
_PARTS = re.compile(
    rf"{_QUOTED}|(?P<name>{_NAME}(?::[\w.]+|\[[^\]]*\][\w.]*)+)|(?P<sign>[<>]=?|==?)"
)
Resolver = Callable[[nodes.Name], ir.Expr]
SCOPES = ("standard", "coef", "ranef")
_COMPARISONS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}


def hypothesis(
    fit: Fit,
    hypotheses: str | Sequence[str],
    *,
    class_: str = "b",
    group: str = "",
    scope: str = "standard",
    prob: float = 0.95,
) -> pd.DataFrame:
    """Evaluate comparisons such as `"exp(a) - b > 0"`, with a row for each.

    `estimate` is the left side less the right. `probability` is the proportion of draws in which a
    one-sided hypothesis holds, and `evidence_ratio` its odds; for `=` use `bayes_factor`. As in
    brms, each end of a one-sided hypothesis's interval is a one-sided bound at `prob`. A maximum
    likelihood fit gives Wald intervals, and `probability` is then 1 less the one-sided p value.

    Names are those of `fit.draws()`. They may leave out the prefix that `class_` and `group` make,
    such as `b_` or `sd_person__`. With `scope="coef"` or `"ranef"` they are the coefficients of
    that function's table for `group`, and each hypothesis has a row per `level`.
    """
    require_fit(fit)
    interval(prob)
    require_choice(scope, "scope", SCOPES)
    if not (texts := as_list(hypotheses)):
        raise ResultError("hypotheses must not be empty.")
    if scope == "standard":
        labels, resolve = None, _build_parameter_resolver(fit, class_, group)
    elif not group:
        raise ResultError(f"scope='{scope}' needs a grouping factor.", Remedy("group", "item"))
    elif class_ not in ("b", ""):
        raise ResultError(f"class_ has no meaning with scope='{scope}'; got '{class_}'.")
    else:
        resolve = _build_coefficient_resolver(find_terms(fit, group, scope == "coef")[group])
        labels = fit.ir.factors[group].labels
    uncertainty, tables = Uncertainty(fit), []
    for text in texts:
        left, sign, right = _split(text)
        if sign != "=" and prob <= 0.5:
            raise ResultError(f"A one-sided bound needs prob above 0.5, not {prob}.")
        difference = _lower_side(left, resolve) - _lower_side(right, resolve)
        for levels in chunks(len(labels or [0]), uncertainty.draw_count):
            values = evaluate_by_level(fit, uncertainty, difference, levels)
            if not np.isfinite(values[: 1 if uncertainty.uses_delta_method else None]).all():
                raise ResultError(
                    f"'{text}' has no finite value in some draws. Check its functions."
                )
            keys = {} if labels is None else {"group": group, "level": labels[levels]}
            index = pd.Index([text] * values.shape[1], name="hypothesis")
            tables.append(pd.DataFrame(keys | _summarize(uncertainty, values, sign, prob), index))
    return pd.concat(tables)


def _summarize(
    uncertainty: Uncertainty, values: np.ndarray, sign: str, prob: float
) -> dict[str, np.ndarray]:
    columns = uncertainty.build_columns("estimate", values, prob if sign == "=" else 2 * prob - 1)
    estimate, sd = columns["estimate"], columns["estimate_sd"]
    with np.errstate(divide="ignore", invalid="ignore"):
        if sign == "=" or len(values) == 1:
            probability = np.full(len(estimate), np.nan)
        elif uncertainty.uses_delta_method:
            holds = _COMPARISONS[sign](estimate, 0)
            probability = np.where(
                sd == 0, holds, ndtr(np.where(holds, 1, -1) * abs(estimate) / sd)
            )
        else:
            probability = _COMPARISONS[sign](values, 0).mean(axis=0)
        odds = probability / (1 - probability)
    return columns | {"probability": probability, "evidence_ratio": odds}


def _split(text: str) -> tuple[str, str, str]:
    signs = [x for x in _PARTS.finditer(text) if x["sign"]] if isinstance(text, str) else []
    if len(signs) != 1:
        raise FormulaError(
            f"A hypothesis has one of <, > and =, as in 'a - b > 0', unlike {text!r}."
        )
    return text[: signs[0].start()], signs[0]["sign"].replace("==", "="), text[signs[0].end() :]


def _lower_side(text: str, resolve: Resolver) -> ir.Expr:
    statements = parse(_PARTS.sub(lambda x: nodes.quote(x[0]) if x["name"] else x[0], text))
    if len(statements) != 1:
        raise FormulaError(f"Each side of a hypothesis is one expression, unlike '{text.strip()}'.")
    return lower_arithmetic(statements[0], resolve)


def _build_parameter_resolver(fit: Fit, class_: str, group: str) -> Resolver:
    model, prefix = fit.ir, (f"{class_}_" if class_ else "") + (f"{group}__" if group else "")
    withheld = {block.name for block in model.blocks if is_withheld(fit, block)}
    elements = {
        name: ir.Element(frozenset(), vector, index)
        for vector in model.reported()
        if vector not in withheld
        for index, name in enumerate(model.names(vector))
    }
    if prefix not in ("b_", "") and not any(name.startswith(prefix) for name in elements):
        remedies = [Remedy("scope", "coef", "for a row per level")] if group else []
        raise ResultError(f"No parameter name starts with '{prefix}'.", *remedies)

    def resolve(node: nodes.Name) -> ir.Expr:
        spellings = (node.name, node.name.replace(", ", ","))
        for name in (start + each for each in spellings for start in (prefix, "")):
            if name in elements:
                return elements[name]
        known = list(elements) if node.name.startswith("r_") else model.parameter_names(False)
        raise refuse(
            node, f"The fit has no parameter '{node.name}'. {suggestion(node.name, known)}"
        )

    return resolve


def _build_coefficient_resolver(terms: dict[str, ir.Expr]) -> Resolver:
    def resolve(node: nodes.Name) -> ir.Expr:
        if node.name not in terms:
            hint = suggestion(node.name, list(terms))
            raise refuse(node, f"The group has no coefficient '{node.name}'. {hint}")
        return terms[node.name]

    return resolve
