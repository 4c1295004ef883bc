"""The log likelihood of each response or person, a few at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from irtformula.checks.importance import LEAST_DRAWS
from irtformula.errors import Remedy, ResultError
from irtformula.ir.frame import PERSON_WEIGHTS, Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.measure.tables import affordable
from irtformula.numeric import responses
from irtformula.numeric.evaluate import chunks, count_draws
from irtformula.posterior.by_person import has_hard_integrals, log_lik_by_person
from irtformula.result import Fit
from irtformula.runner.progress import progress_bar

_SLOW = 100_000_000
"""Responses times draws from which the wait deserves a progress bar."""
_INTEGRAL_EFFORT = 2_000_000
"""Responses times draws beyond which integrals over several effects of a person thin the draws."""


@dataclass(frozen=True)
class Pointwise:
    units: pd.Index
    """Rows of the user's table, or persons' labels."""
    pieces: Iterator[np.ndarray]
    """For consecutive units, with shape (units, draws)."""
    weights: np.ndarray | None = None
    """The sampling weight of each unit, which `pieces` do not include."""

    def iterate_weighted(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield each piece with the weights of its units."""
        start = 0
        for piece in self.pieces:
            yield piece, None if self.weights is None else self.weights[start : start + len(piece)]
            start += len(piece)


def resolve_unit(fit: Fit, by: str | None) -> str:
    """Return `by`, which defaults to `person` if the fit has sampling weights."""
    if by is not None:
        return by
    is_weighted = fit.lowered.frame.has_person_weights and fit.ir.person_blocks
    return "person" if is_weighted else "response"


def get_person_weights(fit: Fit, labels: pd.Index) -> np.ndarray | None:
    weights = fit.lowered.person_weights
    return None if weights is None else weights.loc[labels].to_numpy()


def require_posterior(fit: Fit, function: str) -> None:
    """Refuse what is not a sample from a posterior."""
    if not isinstance(fit, Fit):
        mend = "Call .fit() on it first." if hasattr(fit, "maximize") else "Pass one Fit."
        raise ResultError(f"{function} takes a Fit, not a {type(fit).__name__}. {mend}")
    if "y" not in fit.lowered.frame.columns:
        raise ResultError(f"{function} needs the responses, and an item bank holds none.")
    if fit.record.settings.get("prior_only"):
        raise ResultError(f"{function} needs a posterior. Fit again without prior_only.")
    if count_draws(fit.values) == 1:
        raise ResultError(
            f"{function} needs posterior draws, and this fit is a point estimate. Sample the "
            "posterior, or compare maximum likelihood fits by AIC and BIC."
        )
    if count_draws(fit.values) < LEAST_DRAWS:
        raise ResultError(f"{function} needs at least {LEAST_DRAWS} draws. Fit with more.")


def thinned(fit: Fit, by: str, draws: int | None = None) -> Fit:
    """With the draws asked for; else with all, or fewer where each costs a hard integral."""
    if draws is None and not _has_hard_integrals(fit, by):
        return fit
    values = affordable(fit.values, draws, fit.lowered.frame.size / _INTEGRAL_EFFORT)
    if draws is not None and draws < LEAST_DRAWS:
        raise ResultError(f"draws is {LEAST_DRAWS} or more, not {draws}.")
    is_whole = count_draws(values) == count_draws(fit.values)
    return fit if is_whole else Fit(fit.lowered, values, 1, fit.record)


def _has_hard_integrals(fit: Fit, by: str) -> bool:
    return by == "person" and has_hard_integrals(fit.lowered)


def pointwise(fit: Fit, by: str, progress: bool | None = False) -> Pointwise:
    """With `progress=None`, a bar shows only where the wait is long."""
    if by not in ("response", "person"):
        mend = " For new items use kfold(fit, by='item')." * (by == "item")
        raise ResultError(f"by is 'response' or 'person', not {by!r}.{mend}")
    if progress is None:
        slow = _INTEGRAL_EFFORT / 4 if _has_hard_integrals(fit, by) else _SLOW
        progress = fit.lowered.frame.size * count_draws(fit.values) >= slow
    if by == "response":
        if fit.lowered.frame.has_person_weights and fit.ir.person_blocks:
            raise ResultError(
                "A sampling weight applies to all of a person's responses together, so single "
                "responses of a weighted fit cannot be left out without refitting.",
                Remedy("by", "person", "to leave out whole persons"),
            )
        units = pd.Index(fit.lowered.rows, name="row")
        pieces = response_pieces(fit.ir, fit.lowered.frame, fit.values)
        weights = fit.lowered.frame.columns.get(PERSON_WEIGHTS)
        return Pointwise(units, _counted(pieces, len(units), progress), weights)
    values = log_lik_by_person(fit.lowered, fit.values, fit.chains, progress)
    units = pd.Index(values["person"].to_numpy(), name="person")
    flat = values.to_numpy().reshape(-1, len(units))
    pieces = (np.ascontiguousarray(flat[:, part].T) for part in chunks(len(units), len(flat)))
    return Pointwise(units, _counted(pieces, len(units), progress), get_person_weights(fit, units))


def response_pieces(model: ModelIR, frame: Frame, draws: Draws) -> Iterator[np.ndarray]:
    for part in chunks(frame.size, 4 * count_draws(draws)):
        rows, needed = _only_levels_in(model, frame.take(np.arange(part.start, part.stop)), draws)
        yield np.ascontiguousarray(responses.log_likelihood(model, rows, needed).T)


def _only_levels_in(model: ModelIR, frame: Frame, draws: Draws) -> tuple[Frame, Draws]:
    """Renumber the levels, so that a few rows never copy the effects of all persons."""
    codes, kept = dict(frame.codes), dict(draws)
    for block in model.blocks:
        levels, codes[block.factor] = np.unique(frame.codes[block.factor], return_inverse=True)
        kept[block.name] = draws[block.name].take(levels, axis=1)
    return replace(frame, codes=codes), kept


def _counted(pieces: Iterator[np.ndarray], total: int, shown: bool) -> Iterator[np.ndarray]:
    with progress_bar("Log likelihood", total, shown) as advance:
        for piece in pieces:
            if not np.isfinite(piece).all():
                raise ResultError(
                    "Some draws give a response no finite log likelihood. Check that the formula "
                    "keeps every probability between 0 and 1."
                )
            yield piece
            advance(len(piece))
