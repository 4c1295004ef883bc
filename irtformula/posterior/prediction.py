"""Predictions and log likelihoods as labelled arrays, computed a few rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irtformula.errors import ResultError, suggestion
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.lowering.lower import Bound
from irtformula.numeric import responses
from irtformula.numeric.evaluate import Evaluator, chunks, count_draws
from irtformula.posterior.memory import require_memory
from irtformula.posterior.summary import COLUMNS, describe

if TYPE_CHECKING:
    import xarray as xr

KINDS = ("mean", "response", "linear", "probabilities")


@dataclass(frozen=True)
class Quantity:
    name: str
    compute: Callable[[Frame, Draws], np.ndarray]
    categories: list[Any] = field(default_factory=list)
    """The labels of a last axis, if there is one."""
    codes: np.ndarray | None = None
    """What computed positions stand for, if they are not numbers."""


def quantity(
    model: ModelIR, kind: str, predictor: str | None, rng: np.random.Generator
) -> Quantity:
    if kind not in KINDS:
        raise ResultError(f"There is no kind '{kind}'. {suggestion(kind, KINDS)}")
    if predictor is not None and kind != "linear":
        raise ResultError("predictor= goes with kind='linear'.")
    if kind == "mean":
        return Quantity(kind, lambda frame, draws: responses.expected(model, frame, draws))
    if kind == "probabilities":
        return Quantity(
            kind,
            lambda frame, draws: responses.probabilities(model, frame, draws),
            list(model.categories),
        )
    if kind == "response":
        codes = np.array(
            model.categories,
            dtype=object if any(isinstance(x, str) for x in model.categories) else None,
        )
        return Quantity(
            kind,
            lambda frame, draws: responses.simulate(model, frame, draws, rng),
            codes=codes if len(codes) else None,
        )
    if predictor is None and "mu" not in model.predictors:
        utilities = model.inputs.values.values()
        return Quantity(
            kind,
            lambda frame, draws: np.stack([Evaluator(frame, draws).full(x) for x in utilities], -1),
            list(model.categories),
        )
    name = predictor or "mu"
    if name not in model.predictors:
        raise ResultError(
            f"No formula defines '{name}'. {suggestion(name, list(model.predictors))}"
        )
    return Quantity(
        kind, lambda frame, draws: Evaluator(frame, draws).full(model.predictors[name].value)
    )


def as_array(
    what: Quantity, bound: Bound, draws: Draws, chains: int, rows: np.ndarray
) -> xr.DataArray:
    """`rows` are the positions to report. Those that `bound` lacks get NaN."""
    import xarray as xr

    count, last = count_draws(draws), [len(what.categories)] * bool(what.categories)
    shape, has_gaps = (count, len(rows), *last), len(rows) > len(bound.rows)
    mend = "Pass fewer draws or rows" + ("." if what.name == "log_lik" else ", or summary=True.")
    require_memory(shape, mend)
    dtype = np.dtype(float) if what.codes is None else what.codes.dtype
    values = (
        np.full(shape, np.nan, np.result_type(dtype, float)) if has_gaps else np.empty(shape, dtype)
    )
    for places, piece in _pieces(what, bound, draws, rows):
        values[:, places] = piece if what.codes is None else what.codes[piece]
    coords = {"chain": np.arange(chains), "draw": np.arange(count // chains), "row": rows}
    coords |= {"category": np.array(what.categories)} if what.categories else {}
    array = xr.DataArray(
        values.reshape(chains, count // chains, *values.shape[1:]), coords, list(coords), what.name
    )
    return array.assign_coords(label_rows(bound, rows))


def label_rows(bound: Bound, rows: np.ndarray) -> dict[str, tuple[str, np.ndarray]]:
    """Return the person and item coordinates along `row`. A row that `bound` lacks gets ""."""
    model, coordinates = bound.model, {}
    indices = np.searchsorted(rows, bound.rows)
    for role, factor in (("person", model.person), ("item", model.item)):
        if factor:
            labels = np.full(len(rows), "", dtype=object)
            levels = np.array(model.factors[factor].labels, dtype=object)
            labels[indices] = levels[bound.frame.codes[factor]]
            coordinates[role] = ("row", labels)
    return coordinates


def as_summary(
    what: Quantity, bound: Bound, draws: Draws, rows: np.ndarray, prob: float
) -> pd.DataFrame:
    if what.codes is not None and what.codes.dtype == object:
        raise ResultError("Text categories have no mean or interval. Ask for kind='probabilities'.")
    table = np.full((4, len(rows), *[len(what.categories)] * bool(what.categories)), np.nan)
    for places, piece in _pieces(what, bound, draws, rows):
        table[:, places] = describe(
            piece if what.codes is None else what.codes[piece].astype(float), prob
        )
    if count_draws(draws) == 1:
        # One draw, as in a maximum likelihood fit, says nothing of the uncertainty.
        table[1:] = np.nan
    index = pd.Index(rows, name="row")
    if what.categories:
        index = pd.MultiIndex.from_product([rows, what.categories], names=["row", "category"])
    return pd.DataFrame(table.reshape(4, -1).T, index, list(COLUMNS[:4]))


def _pieces(
    what: Quantity, bound: Bound, draws: Draws, rows: np.ndarray
) -> Iterator[tuple[Any, np.ndarray]]:
    places = np.searchsorted(rows, bound.rows)
    for part in chunks(bound.frame.size, count_draws(draws)):
        piece = what.compute(bound.frame.take(np.arange(part.start, part.stop)), draws)
        yield part if len(rows) == len(places) else places[part], piece
