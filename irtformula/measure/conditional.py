"""What the model predicts as one, two or three predictors vary and the others are held."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.data.tables import as_list
from irtformula.errors import ResultError, suggestion
from irtformula.ir.families import Scale
from irtformula.ir.frame import PERSON_WEIGHTS, Frame
from irtformula.ir.model import Block, Draws
from irtformula.measure.layout import Layout, find_layout, first_appearances
from irtformula.measure.metric import is_bank, require_fit
from irtformula.measure.response_function import refuse_unseen_groups
from irtformula.measure.tables import compute_weighted_variance, require_choice, whole_number
from irtformula.measure.uncertainty import Uncertainty
from irtformula.numeric.evaluate import chunks, count_draws
from irtformula.numeric.latents import by_group, with_zero_effects
from irtformula.numeric.new_levels import covariance_roots
from irtformula.numeric.responses import category_scores
from irtformula.numeric.rules import normal_points
from irtformula.posterior.prediction import quantity
from irtformula.result import Fit
from irtformula.syntax import nodes

_ORDERS = {1: 81, 2: 31, 3: 13}
_EFFORT = 50_000_000


def conditional_effects(
    fit: Fit,
    effects: str | Sequence[str] | Mapping[str, Any],
    *,
    at: Mapping[str, Any] | None = None,
    kind: str | None = None,
    predictor: str | None = None,
    integrate: bool = False,
    resolution: int = 100,
    prob: float = 0.95,
    draws: int | None = None,
) -> pd.DataFrame:
    """The prediction, as `estimate`, over a grid of one to three predictors.

    Args:
        effects: `"age"`, `"age:sex"`, a list of names, or a dict of name to values. The first
            number runs over its range in `resolution` steps; later ones are at their mean and one
            sd to each side.
        at: Values for the other predictors, which are otherwise at their mean or reference level.
        kind: As in `Fit.predict`: `mean`, `probabilities` or `linear`.
        predictor: For `linear`, a formula other than the main one.
        integrate: Average over the distribution of the group effects, which are otherwise zero.
            Groups named in `effects` or `at` keep their own effects.
        draws: How many draws to use. A maximum likelihood fit has none, and gives Wald intervals
            by the delta method.
    """
    require_fit(fit)
    kind = kind or ("probabilities" if fit.ir.family.scale is Scale.NOMINAL else "mean")
    require_choice(kind, "kind", ("mean", "probabilities", "linear"))
    what, layout = (
        quantity(fit.ir, kind, predictor, np.random.default_rng()),
        find_layout(fit.lowered),
    )
    at = layout.check(at)
    grid = _grid(fit, layout, _names(effects, layout), whole_number(resolution, "resolution"))
    if both := [name for name in grid if name in at]:
        raise ResultError(f"'{both[0]}' is both among the effects and in at. Keep one of them.")
    stated = grid.assign(**at)
    held = {name: x for name, x in _held(fit, layout, len(grid)).items() if name not in stated}
    bound = fit.lowered.bind(layout.complete(stated.assign(**held)), allow_new_levels=True)
    refuse_unseen_groups(fit.ir, bound, list(stated))
    free = [x for x in fit.ir.blocks if not set(fit.ir.factors[x.factor].columns) <= set(stated)]
    size = sum(len(block.coefficients) for block in free)
    points, weights = np.zeros((1, size)), np.ones(1)
    if integrate and size:
        points, log_weights = normal_points(_ORDERS.get(size, 12), size)
        matters = log_weights > log_weights.max() - 14
        points, weights = points[matters], np.exp(log_weights[matters])
    values: Draws = {x: y for x, y in fit.values.items() if x not in [block.name for block in free]}
    uncertainty, bounds = Uncertainty(fit), _find_bounds(fit, kind)
    values = uncertainty.select_draws(values, draws, len(grid) * len(points) / _EFFORT)
    values = with_zero_effects(bound.model, values)
    values = {**values, **_effects_at(free, points, values)}
    parts = []
    for part in chunks(len(grid), count_draws(values) * len(points)):
        frame = _spread(bound.frame.take(np.arange(part.start, part.stop)), free, len(points))
        found = what.compute(frame, values)
        found = found.reshape(len(found), -1, len(points), *found.shape[2:])
        mean = np.average(found, axis=2, weights=weights)
        parts.append(pd.DataFrame(uncertainty.build_columns("estimate", mean, prob, bounds)))
    if what.categories:
        grid = grid.merge(pd.DataFrame({"category": what.categories}), how="cross")
    return pd.concat([grid, pd.concat(parts, ignore_index=True)], axis=1)


def _find_bounds(fit: Fit, kind: str) -> tuple[float, float]:
    """The range of the predicted quantity, to which a Wald interval is clipped."""
    family = fit.ir.family
    if kind == "probabilities":
        return 0, 1
    if kind == "mean" and family.scale in (Scale.BINARY, Scale.ORDINAL):
        return category_scores(fit.ir).min(), category_scores(fit.ir).max()
    return (0 if kind == "mean" and family.scale is Scale.COUNT else -np.inf), np.inf


def _names(effects: Any, layout: Layout) -> dict[str, Any]:
    if isinstance(effects, str) and effects not in layout.reference:
        effects = [name.strip() for name in effects.split(":")]
    chosen = dict(effects) if isinstance(effects, Mapping) else dict.fromkeys(as_list(effects))
    for name in chosen:
        if name not in layout.reference:
            hint = suggestion(str(name), list(layout.reference))
            raise ResultError(f"The model has no predictor '{name}'. {hint}")
    if not 1 <= len(chosen) <= 3:
        raise ResultError("effects names one to three predictors. Hold any others with at=.")
    return chosen


def _grid(fit: Fit, layout: Layout, effects: dict[str, Any], resolution: int) -> pd.DataFrame:
    axes = []
    for name, given in effects.items():
        if given is not None:
            values = as_list(given)
            if not values or pd.isna(values).any():
                raise ResultError(f"Give '{name}' one or more values, and no missing ones.")
            axes.append(values)
            continue
        if is_bank(fit) and name not in (fit.ir.item, *layout.of_items):
            raise ResultError(
                f"An item bank holds no values of '{name}'. Give some: effects={{'{name}': [...]}}."
            )
        column = fit.lowered.data[name].iloc[fit.lowered.rows]
        if name not in layout.continuous:
            codes = levels.as_levels(column)[0]
            first = first_appearances(codes)
            axes.append(list(column.iloc[first[np.argsort(codes[first])]]))
        elif axes:
            numbers, weights = column.to_numpy(dtype=float), _get_row_weights(fit)
            sd = np.sqrt(compute_weighted_variance(numbers, weights))
            axes.append(list(np.average(numbers, weights=weights) + sd * np.array([-1, 0, 1])))
        else:
            axes.append(list(np.linspace(column.min(), column.max(), resolution)))
    return pd.MultiIndex.from_product(axes, names=list(effects)).to_frame(index=False)


def _held(fit: Fit, layout: Layout, rows: int) -> dict[str, Any]:
    """As in brms: means over the responses, and one trial. Each row has groups of its own."""
    held: dict[str, Any] = {x: [f"(typical {k})" for k in range(rows)] for x in layout.groupings}
    if not is_bank(fit):
        for name in layout.continuous:
            numbers = fit.lowered.data[name].iloc[fit.lowered.rows].to_numpy(dtype=float)
            held[name] = np.average(numbers, weights=_get_row_weights(fit))
    trials = fit.lowered.spec.additions.get("trials", {}).get("x")
    return held | ({trials.name: 1} if isinstance(trials, nodes.Name) else {})


def _get_row_weights(fit: Fit) -> np.ndarray:
    frame = fit.lowered.frame
    return frame.columns.get(PERSON_WEIGHTS, np.ones(frame.size))


def _effects_at(blocks: list[Block], points: np.ndarray, draws: Draws) -> Draws:
    """Effects with a level for each `by` group and standard normal point."""
    effects, start = {}, 0
    for block in blocks:
        size = len(block.coefficients)
        values = points[:, start : start + size] @ covariance_roots(block, draws).swapaxes(2, 3)
        effects[block.name], start = values.reshape(len(values), -1, size), start + size
    return effects


def _spread(frame: Frame, blocks: list[Block], points: int) -> Frame:
    """Each row once for every point, at the levels that `_effects_at` makes."""
    rows, point = np.divmod(np.arange(frame.size * points), points)
    frame = frame.take(rows)
    codes = {block.factor: by_group(block, frame) * points + point for block in blocks}
    return replace(frame, codes={**frame.codes, **codes})
