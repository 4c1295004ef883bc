"""A fit's theta scale in words."""

from irtformula.measure.metric import Metric, metric_of
from irtformula.measure.theta_scale import TraitScale
from irtformula.result import Fit


def describe_theta_scale(fit: Fit) -> str:
    """Name the origin and the unit of theta, in one sentence of plain text.

    Traits whose scales differ get a sentence each. Every table, plot and bank of the fit uses
    this scale.
    """
    metric = metric_of(fit)
    predicates = [_describe_trait(metric, index) for index in range(len(metric.traits))]
    if len(set(predicates)) == 1:
        return f"{'Theta' if len(predicates) == 1 else 'Each trait'} {predicates[0]}."
    pairs = zip(metric.traits, predicates, strict=True)
    return " ".join(f"The trait '{trait.name}' {predicate}." for trait, predicate in pairs)


def _describe_trait(metric: Metric, index: int) -> str:
    scale, (mean, sd) = metric.scales[index], metric.reference_moments[:, index]
    has_covariates = bool(metric.layout.of_persons)
    whose = "the reference person's expected value" if has_covariates else "the population mean"
    spread = "the residual person sd" if has_covariates else "the population sd"
    if metric.traits[index].block.by:
        spread += " in the first group"
    if not scale.has_model_unit or (not scale.anchor_count and (mean, sd) == (0, 1)):
        return f"is standardised: 0 is {whose} and the unit is {spread}"
    source = _describe_constants(metric, scale)
    if not scale.has_model_origin:
        return f"has the unit of {source}, and 0 is {whose}"
    text = f"has the origin and the unit of {source}"
    if not metric.has_population:
        return f"{text}, and no population distribution is known"
    if metric.has_only_constants:
        return f"{text}, with a population of mean {mean:g} and sd {sd:g}"
    return text if scale.origin else f"{text}, and the formula fixes {whose} at 0"


def _describe_constants(metric: Metric, scale: TraitScale) -> str:
    if not scale.anchor_count:
        return "the model's constants"
    if scale.anchor_count == len(metric.items):
        return "the given item parameters"
    return f"{scale.anchor_count:,} anchor item{'s' * (scale.anchor_count > 1)}"
