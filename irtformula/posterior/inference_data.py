"""A fit in ArviZ's terms."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from irtformula.ir.families import Scale
from irtformula.ir.model import Draws, ModelIR, effect_prefix
from irtformula.lowering.lower import Lowered
from irtformula.numeric.evaluate import count_draws
from irtformula.numeric.responses import category_scores
from irtformula.posterior import prediction
from irtformula.posterior.priors import compute_log_priors
from irtformula.posterior.record import Record

_Variable = tuple[str, np.ndarray, dict[str, Any]]
"""A name, its values with draws on the first axis, and the labels of each further axis."""
_ROW_COORDINATES = ("chain", "draw", "row", "person", "item")


def _build_dataset(entries: Iterable[_Variable], chains: int) -> xr.Dataset:
    variables: dict[str, Any] = {}
    coords: dict[str, Any] = {}
    for name, values, labels in entries:
        values = values.reshape(chains, -1, *values.shape[1:])
        labels = {_safe(dimension): list(each) for dimension, each in labels.items()}
        variables[_safe(name)] = (("chain", "draw", *labels), values)
        coords |= {"chain": np.arange(chains), "draw": np.arange(values.shape[1]), **labels}
    return xr.Dataset(variables, coords)


def _iterate_parameters(
    model: ModelIR, draws: Draws, vectors: Iterable[str]
) -> Iterator[_Variable]:
    """Yield single parameters under brms's names, and thresholds and simplexes as arrays."""
    for vector in vectors:
        names = model.names(vector)
        indexed = vector.startswith(("simo", "bcs")) or (
            vector in ("b_Intercept", "Intercept") and names[0].endswith("]")
        )
        if not indexed:
            yield from ((name, draws[vector][:, k], {}) for k, name in enumerate(names))
            continue
        split = [
            name[:-1].split("[", 1) if "Intercept" in vector else name[:-1].rsplit("[", 1)
            for name in names
        ]
        for stem in dict.fromkeys(stem for stem, _ in split):
            members = [k for k, (each, _) in enumerate(split) if each == stem]
            dimension = "threshold" if "Intercept" in vector else f"{stem}_step"
            yield stem, draws[vector][:, members], {dimension: [split[k][1] for k in members]}


def _iterate_log_priors(model: ModelIR, draws: Draws) -> Iterator[_Variable]:
    log_priors = compute_log_priors(model, draws)
    for block in (block for block in model.blocks if block.correlated):
        yield block.cor, log_priors.pop(block.cor)[:, 0], {}
    yield from _iterate_parameters(model, log_priors, log_priors)


def _iterate_effects(model: ModelIR, draws: Draws) -> Iterator[_Variable]:
    columns: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for block in model.blocks:
        for k, coefficient in enumerate(block.coefficients):
            key = (effect_prefix(block, coefficient), block.factor)
            columns.setdefault(key, {})[coefficient.name] = draws[block.name][:, :, k : k + 1]
    for (name, factor), parts in columns.items():
        values = (
            np.concatenate(list(parts.values()), axis=2)
            if len(parts) > 1
            else next(iter(parts.values()))
        )
        taken = factor in ("chain", "draw", "threshold", "sigma", "beta", "delta", "Intercept")
        yield (
            name,
            values,
            {
                f"{factor}_level" if taken else factor: model.factors[factor].labels,
                f"{name}_coef": parts,
            },
        )


def _safe(name: str) -> str:
    """netCDF reads a slash as a path, so the division slash stands in."""
    return name.replace("/", "∕")


def _encode_categories(model: ModelIR) -> np.ndarray | None:
    """Return the number that stands for each category in ArviZ, or None without categories."""
    if not model.categories:
        return None
    scores = category_scores(model)
    return scores.astype(np.int64) if (scores == scores.round()).all() else scores


def _describe_categories(model: ModelIR) -> dict[str, Any]:
    codes = _encode_categories(model)
    if codes is None:
        return {}
    return {"categories": [str(category) for category in model.categories], "codes": codes}


def simulate_responses(
    lowered: Lowered, draws: Draws, chains: int, seed: int | None
) -> xr.DataArray:
    """Return replicated responses, as numbers even where the categories are text."""
    model = lowered.model
    quantity = prediction.quantity(model, "response", None, np.random.default_rng(seed))
    quantity = replace(quantity, codes=_encode_categories(model))
    array = prediction.as_array(quantity, lowered, draws, chains, lowered.rows)
    if model.family.scale is Scale.COUNT:
        array = array.astype(np.int64)
    return array.assign_attrs(_describe_categories(model))


def _build_observed(lowered: Lowered) -> xr.DataArray:
    model, values = lowered.model, lowered.frame.columns["y"]
    if (codes := _encode_categories(model)) is not None:
        values = codes[values.astype(np.intp)]
    elif model.family.scale is Scale.COUNT:
        values = values.astype(np.int64)
    coords = {"row": lowered.rows, **prediction.label_rows(lowered, lowered.rows)}
    return xr.DataArray(values, coords, "row", attrs=_describe_categories(model))


def build_data_tree(
    lowered: Lowered,
    draws: Draws,
    chains: int,
    record: Record,
    log_likelihood: xr.DataArray | None = None,
    predictive: xr.DataArray | None = None,
) -> xr.DataTree:
    """Return InferenceData's groups. The draws of a prior-only fit go in the prior's groups."""
    model, is_prior = lowered.model, bool(record.settings.get("prior_only"))
    stage = "prior" if is_prior else "posterior"
    parameters = _iterate_parameters(model, draws, model.reported(effects=False))
    groups = {stage: _build_dataset([*parameters, *_iterate_effects(model, draws)], chains)}
    if record.stats:
        coords = {name: groups[stage][name] for name in ("chain", "draw")}
        groups["sample_stats" + "_prior" * is_prior] = xr.Dataset(
            {name: (("chain", "draw"), x) for name, x in record.stats.items()}, coords
        )
    # Power scaling needs draws from a posterior, which point estimates are not.
    if not is_prior and count_draws(draws) > 1:
        groups["log_prior"] = _build_dataset(_iterate_log_priors(model, draws), chains)
    by_row = {
        "observed_data": _build_observed(lowered) if "y" in lowered.frame.columns else None,
        "log_likelihood": log_likelihood,
        f"{stage}_predictive": predictive,
    }
    response = _safe(model.response) + "_value" * (model.response in _ROW_COORDINATES)
    groups |= {name: x.to_dataset(name=response) for name, x in by_row.items() if x is not None}
    return xr.DataTree.from_dict(groups)
