"""Free coordinates for the parameters that keep their constants, bounds and order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy import linalg
from scipy.special import softmax

from irtformula.ir.frame import PERSON_WEIGHTS, Frame
from irtformula.ir.model import Draws, ModelIR, Support
from irtformula.numeric.probes import with_intercepts

_STEP = 1e-5
_COLLINEAR = 1e-11


@dataclass(frozen=True)
class _Piece:
    """Some elements of a vector, as a function of coordinates with shape (points, size)."""

    vector: str
    places: np.ndarray
    size: int
    values: Callable[[np.ndarray], np.ndarray]
    lower: np.ndarray | float = -np.inf
    upper: np.ndarray | float = np.inf


class Coordinates:
    """Zero is the draw `start`. One unit of a coordinate is its entry in `scales`."""

    def __init__(self, model: ModelIR, frame: Frame, start: Draws) -> None:
        self._model, self._start = model, {name: start[name] for name in model.parameters}
        self._pieces = [x for name in model.parameters for x in _pieces(model, frame, name, start)]
        sizes = [piece.size for piece in self._pieces]
        self.size, self._ends = sum(sizes), np.cumsum(sizes, dtype=int)
        self.vectors = np.repeat([piece.vector for piece in self._pieces], sizes)
        self.scales = np.ones(self.size)

    @property
    def bounds(self) -> np.ndarray:
        """Two rows: lower and upper."""
        sides = [np.broadcast_arrays(x.lower, x.upper, np.empty(x.size))[:2] for x in self._pieces]
        return np.hstack([np.empty((2, 0)), *sides]) / self.scales

    def draws(self, points: np.ndarray) -> Draws:
        """brms's parameters, less the group effects, at one point or a row of points."""
        points = np.atleast_2d(points) * self.scales
        draws = {name: np.repeat(x, len(points), axis=0) for name, x in self._start.items()}
        with np.errstate(all="ignore"):
            for piece, end in zip(self._pieces, self._ends, strict=True):
                draws[piece.vector][:, piece.places] = piece.values(
                    points[:, end - piece.size : end]
                )
            return with_intercepts(self._model, draws)

    def jacobian(self, point: np.ndarray) -> Draws:
        """Each vector's derivatives, with shape (coordinates, elements)."""
        nudges = _STEP * np.eye(self.size)
        up, down = self.draws(point + nudges), self.draws(point - nudges)
        return {name: (up[name] - down[name]) / (2 * _STEP) for name in up}

    def compute_rates(self, point: np.ndarray) -> np.ndarray:
        """Return, by coordinate, the largest absolute derivative of any parameter."""
        return np.abs(np.hstack(list(self.jacobian(point).values()))).max(axis=1, initial=0)


def _pieces(model: ModelIR, frame: Frame, name: str, start: Draws) -> Iterator[_Piece]:
    support, free = model.parameters[name].support, np.flatnonzero(~model.is_constant(name))
    if not len(free):
        return
    values = start[name][0, free]
    lower, upper = np.array([(x.lower, x.upper) for x in model.priors[name]])[free].T
    if support is Support.ORDERED:
        yield from _ordered(model, frame, name, start[name][0])
    elif support is Support.SIMPLEX:
        logs = np.log(values)
        yield _Piece(
            name, free, len(free) - 1, lambda x: softmax(logs + np.insert(x, 0, 0, axis=1), axis=1)
        )
    elif support is Support.POSITIVE:
        with np.errstate(divide="ignore"):
            ends = np.log(np.maximum(lower, 0) / values), np.log(upper / values)
        yield _Piece(name, free, len(free), lambda x: values * np.exp(x), *ends)
    else:
        is_bounded = np.isfinite([lower, upper]).any()
        units, basis = _whitening(model, frame, name, free, mix=not is_bounded)
        ends = (lower - values) / units, (upper - values) / units
        yield _Piece(
            name,
            free,
            len(free),
            lambda x: values + units * (x if basis is None else x @ basis),
            *ends,
        )


def _whitening(
    model: ModelIR, frame: Frame, name: str, free: np.ndarray, mix: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Units that give a design's columns one length, and a basis that makes them uncorrelated."""
    key = next((x.design for x in model.predictors.values() if x.coefficients == name), None)
    if key is None:
        return np.ones(len(free)), None
    design = frame.designs[key][:, free]
    means = next((np.array(x.means)[free] for x in model.intercepts if x.coefficients == name), 0)
    gram = (design.T @ design).toarray() / frame.size - np.outer(means, means)
    units = np.where(gram.diagonal() > 0, gram.diagonal(), 1) ** -0.5
    gram *= np.outer(units, units)
    if not mix or np.count_nonzero(gram) <= len(free) or linalg.eigvalsh(gram)[0] < _COLLINEAR:
        return units, None
    return units, linalg.solve_triangular(linalg.cholesky(gram), np.eye(len(free))).T


def _ordered(model: ModelIR, frame: Frame, name: str, start: np.ndarray) -> Iterator[_Piece]:
    fixed, balance = model.is_constant(name), _compute_threshold_balance(frame, len(start))
    gaps = np.diff(start)[np.diff(model.intercepts[0].groups) == 0]
    unit = float(np.median(gaps)) if len(gaps) else 1.0
    for group in np.split(np.arange(len(start)), np.cumsum(model.intercepts[0].counts)[:-1]):
        for is_fixed, members in groupby(group, fixed.__getitem__):
            run = np.array(list(members))
            if not is_fixed:
                below, above = int(run[0] > group[0]), int(run[-1] < group[-1])
                span = start[run[0] - below : run[-1] + above + 1]
                pivot = int(balance[run].argmax())
                yield _Piece(name, run, len(run), _climbing(span, below, above, pivot, unit))


def _compute_threshold_balance(frame: Frame, size: int) -> np.ndarray:
    """Return for each threshold the weighted number of responses on its less frequent side."""
    first, steps, responses = (frame.columns[x].astype(int) for x in ("first", "steps", "y"))
    weights = frame.weights * frame.columns.get(PERSON_WEIGHTS, 1.0)
    below, above = np.zeros((2, size))
    for step in range(steps.max()):
        for counts, is_on_side in ((below, responses <= step), (above, responses > step)):
            rows = is_on_side & (step < steps)
            counts += np.bincount(first[rows] + step, weights[rows], size)
    return np.minimum(below, above)


def _climbing(
    span: np.ndarray, below: int, above: int, pivot: int, unit: float
) -> Callable[[np.ndarray], np.ndarray]:
    """A run of free thresholds, from their span with any fixed one below and above.

    Without fixed ones, the first coordinate moves the threshold at index `pivot`, in steps of
    `unit`. The others are log gaps, so the threshold of an unused end category diverges along one
    coordinate of its own.
    """
    gaps = np.diff(span)

    def values(x: np.ndarray) -> np.ndarray:
        if below and above:
            shares = softmax(np.log(gaps) + np.insert(x, 0, 0, axis=1), axis=1)
            return span[0] + gaps.sum() * shares.cumsum(axis=1)[:, :-1]
        if below:
            return span[0] + (gaps * np.exp(x)).cumsum(axis=1)
        if above:
            return span[-1] - (gaps * np.exp(x))[:, ::-1].cumsum(axis=1)[:, ::-1]
        heights = np.insert((gaps * np.exp(x[:, 1:])).cumsum(axis=1), 0, 0, axis=1)
        return span[pivot] + unit * x[:, :1] + heights - heights[:, [pivot]]

    return values
