"""Tables of group effects in the model's own units, and the variance that covariates explain."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irtformula.errors import ResultError, suggestion
from irtformula.ir import expressions as ir
from irtformula.ir.algebra import summands
from irtformula.ir.expressions import Expr
from irtformula.ir.frame import Frame
from irtformula.ir.model import Block, Draws
from irtformula.measure.banks import NOBODY
from irtformula.measure.metric import Metric, is_bank, metric_of, require_fit
from irtformula.measure.response_function import item_curves
from irtformula.measure.tables import compute_weighted_variance
from irtformula.measure.uncertainty import Elements, Uncertainty
from irtformula.numeric.evaluate import Evaluator, chunks, count_draws, take_draws
from irtformula.numeric.latents import by_group, design_of
from irtformula.numeric.new_levels import covariance_roots
from irtformula.result import Fit


def ranef(fit: Fit, group: str | None = None, *, prob: float = 0.95) -> pd.DataFrame:
    """The group effects, with a row per `group`, `level` and `coefficient`.

    After `maximize()` the persons' effects have their conditional sd and a normal interval.
    """
    return _tabulate_terms(fit, find_terms(fit, group, add_population=False), prob)


def coef(fit: Fit, group: str | None = None, *, prob: float = 0.95) -> pd.DataFrame:
    """Each level's coefficients: the group effect plus the population's coefficient of that name.

    As in brms, shared thresholds become `threshold - effect` under `cumulative` and `sratio`, and
    `effect - threshold` otherwise. Coefficients that do not vary are repeated for every level,
    except those of which there is one per item or per level of another large factor.
    """
    return _tabulate_terms(fit, find_terms(fit, group, add_population=True), prob)


def explained_variance(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """The `share` of the persons' and of the items' variance that their covariates explain.

    It is var(covariate part) / (var(covariate part) + variance of the group effects), draw by
    draw. There is a row for each trait with a latent regression, and for each formula that has
    both item covariates and item effects. Persons count by their sampling weights.
    """
    metric, uncertainty = metric_of(fit), Uncertainty(fit)
    draws = uncertainty.select_draws(metric.latents.shared(fit.values))
    parts = {} if is_bank(fit) else _of_persons(metric, draws)
    parts |= _of_items(metric, draws) if fit.ir.item else {}
    rows = [
        {"side": side, "predictor": name}
        | {x: y[0] for x, y in uncertainty.build_columns("share", share, prob, (0, 1)).items()}
        for (side, name), (fixed, rest) in parts.items()
        if (fixed > 1e-20).any()
        for share in [(fixed / (fixed + rest))[:, None]]
    ]
    if not rows:
        raise ResultError(
            "No covariate explains an ability or an item effect. Add one beside the group term, "
            "as in 'age + (1 | person)'."
        )
    return pd.DataFrame(rows).set_index("side")


def find_terms(fit: Fit, group: str | None, add_population: bool) -> dict[str, dict[str, Expr]]:
    """Return the coefficients of each factor's levels by name, for `evaluate_by_level`."""
    require_fit(fit)
    found: dict[str, dict[str, Expr]] = {}
    for block in (block for block in fit.ir.blocks if not is_withheld(fit, block)):
        for index, each in enumerate(block.coefficients):
            name = fit.ir.predictors[each.predictor].prefix + each.name
            effect = ir.Effect(frozenset(), block.name, block.factor, index, 1, None)
            found.setdefault(block.factor, {})[name] = effect
    if not found:
        raise ResultError("The fit holds no group effects. Its parameters are in fit.summary().")
    if group is not None and group not in found:
        raise ResultError(f"No effects vary by '{group}'. {suggestion(str(group), list(found))}")
    return {
        factor: dict(_add_population(fit, effects)) if add_population else effects
        for factor, effects in found.items()
        if group in (None, factor)
    }


def evaluate_by_level(fit: Fit, uncertainty: Uncertainty, expr: Expr, levels: slice) -> np.ndarray:
    """Evaluate an expression of parameters and of one factor's effects, as (draws, levels)."""
    operands: dict[Expr, Elements] = {
        x: (x.parameter, range(x.index, x.index + 1)) for x in ir.find(expr, ir.Element)
    }
    for effect in ir.find(expr, ir.Effect):
        width = fit.ir.shape(effect.block)[1]
        indices = range(levels.start * width + effect.start, levels.stop * width, width)
        operands[effect] = effect.block, indices
    given = dict(zip(operands, uncertainty.select_elements(list(operands.values())), strict=True))
    count = max(map(len, given.values()), default=uncertainty.draw_count)
    values = Evaluator(Frame(1), given=given)(expr)
    return np.broadcast_to(values, (count, levels.stop - levels.start))


def is_withheld(fit: Fit, block: Block) -> bool:
    """Whether an item bank has dropped the block's effects."""
    return is_bank(fit) and NOBODY in fit.ir.factors[block.factor].labels[0]


def _add_population(fit: Fit, effects: dict[str, Expr]) -> Iterator[tuple[str, Expr]]:
    model, remaining = fit.ir, dict(effects)
    wide = {x.coefficients for x in model.predictors.values() if x.wide}
    thresholds = model.intercepts[0] if model.steps else None
    for vector in model.reported(effects=False):
        for index, full_name in enumerate(model.names(vector)):
            class_, _, name = full_name.partition("_")
            element = ir.Element(frozenset(), vector, index)
            if class_ not in ("b", "bcs", "bsp"):
                continue
            if thresholds and vector == thresholds.name:
                if "," not in name:
                    effect = effects.get(name, effects.get("Intercept", ir.ZERO))
                    sign = -1 if model.family.name in ("cumulative", "sratio") else 1
                    yield name, sign * (effect - element)
                    remaining = {x: y for x, y in remaining.items() if x not in (name, "Intercept")}
            elif name in effects or vector not in wide:
                yield name, element + remaining.pop(name, ir.ZERO)
    yield from remaining.items()


def _tabulate_terms(fit: Fit, terms: dict[str, dict[str, Expr]], prob: float) -> pd.DataFrame:
    uncertainty, parts = Uncertainty(fit), []
    for factor, coefficients in terms.items():
        labels = fit.ir.factors[factor].labels
        for name, expr in coefficients.items():
            varies = any(ir.find(expr, ir.Effect))
            for levels in chunks(len(labels), uncertainty.draw_count if varies else 1):
                values = evaluate_by_level(
                    fit, uncertainty, expr, levels if varies else slice(0, 1)
                )
                columns = {
                    column: np.broadcast_to(x, levels.stop - levels.start)
                    for column, x in uncertainty.build_columns("estimate", values, prob).items()
                }
                keys = {"group": factor, "level": labels[levels], "coefficient": name}
                parts.append(pd.DataFrame(keys | columns))
    return pd.concat(parts, ignore_index=True)


def _of_persons(metric: Metric, draws: Draws) -> dict[tuple[str, str], np.ndarray]:
    # Without their schools, persons count as from new ones, whose variance joins the residual's.
    people = metric.people(metric.persons.drop(columns=metric.person_groups))
    # Each person has a covariance matrix of the traits in each draw.
    size = people.frame.size * metric.latents.size**2
    pieces = (take_draws(draws, x) for x in chunks(count_draws(draws), size))
    weights = metric.person_weights
    variances = np.concatenate(
        [
            (
                compute_weighted_variance(people.means(x), weights, axis=1),
                np.average(np.square(people.sds(x)), axis=1, weights=weights),
            )
            for x in pieces
        ],
        axis=1,
    )
    return {("person", name): variances[:, :, k] for k, name in enumerate(metric.columns())}


def _of_items(metric: Metric, draws: Draws) -> dict[tuple[str, str], np.ndarray]:
    function, model = item_curves(metric)[1], metric.lowered.model
    frame, items, found = function.frame, model.factors[metric.item].grain, {}
    for predictor in (each for each in model.predictors.values() if each.linear):
        terms = summands(predictor.value)
        effects = [x for x in terms if isinstance(x, ir.Effect) and x.factor in items]
        covariates = [x for x in terms if x not in effects and x.grain <= items]
        if effects and frame.size > 1:
            fixed = Evaluator(frame, draws).full(ir.add(*covariates)).var(axis=1, ddof=1)
            rest = np.zeros(len(fixed))
            for block in dict.fromkeys(map(model.block, effects)):
                design = np.zeros((frame.size, len(block.coefficients)))
                for effect in (x for x in effects if x.block == block.name):
                    design[:, effect.start : effect.start + effect.width] = design_of(effect, frame)
                for group, root in enumerate(covariance_roots(block, draws).swapaxes(0, 1)):
                    rows = design[by_group(block, frame) == group]
                    rest += np.einsum("djk,jl,dlk->d", root, rows.T @ rows, root) / frame.size
            found["item", predictor.name] = np.stack([fixed, rest])
    return found
