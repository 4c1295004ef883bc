"""Where the values of an expression live in Stan: in a real, a vector or a matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irtformula.ir.expressions import Grain, Varies
from irtformula.ir.frame import Frame
from irtformula.numeric.axes import Axes, Axis


@dataclass(frozen=True)
class Shape:
    """A real without an axis, a vector with one, or a matrix of the axis by the space's columns."""

    axis: Axis | None = None
    is_matrix: bool = False


SCALAR = Shape()


class Space:
    """Everything on one axis: by default by row, as the plain program has it."""

    columns: Axis | None = None

    def __init__(self, frame: Frame, rows: Axis | None = None) -> None:
        self.frame = frame
        self.rows = rows or Axis("row", np.arange(frame.size), frame.size)

    def shape(self, grain: Grain) -> Shape:
        return Shape(self.rows) if grain - {Varies.STEP} else SCALAR

    def runs_across(self, grain: Grain) -> bool:
        """Whether a vector of this grain lies along the columns of matrices."""
        return False

    def standing_rows(self, shape: Shape) -> np.ndarray:
        """The row of the frame that stands for each element."""
        return shape.axis.first if shape.axis else np.zeros((), dtype=int)

    @property
    def whole(self) -> Shape:
        """The shape with an element per response."""
        return Shape(self.rows)


class GrainSpace(Space):
    """Each value on the shortest axis that holds it."""

    def __init__(self, frame: Frame, axes: Axes, few_responses: bool) -> None:
        self.frame, self.axes, self.rows = frame, axes, axes.rows
        self._few_responses = few_responses

    def shape(self, grain: Grain) -> Shape:
        if Varies.RESPONSE in grain and not self._few_responses:
            return self.whole
        return Shape(self.axes.of(grain))


class MatrixSpace(Space):
    """Cells by persons."""

    def __init__(self, frame: Frame, axes: Axes, persons: Axis, grain: Grain) -> None:
        self.frame, self.axes, self.columns, self._grain = frame, axes, persons, grain
        self._persons = persons

    def shape(self, grain: Grain) -> Shape:
        if Varies.RESPONSE in grain or (grain & self._grain and not self.runs_across(grain)):
            return self.whole
        return Shape(self.axes.of(grain))

    def runs_across(self, grain: Grain) -> bool:
        return bool(grain & self._grain) and grain - {Varies.STEP} <= self._grain

    def standing_rows(self, shape: Shape) -> np.ndarray:
        if not shape.is_matrix:
            return super().standing_rows(shape)
        # A gap takes any response of its cell, and weight zero.
        return np.where(self.responses >= 0, self.responses, self.axes.cells.first[:, None])

    @property
    def whole(self) -> Shape:
        return Shape(self.axes.cells, True)

    @cached_property
    def responses(self) -> np.ndarray:
        """The row of each cell and person, or -1."""
        rows = np.full((self.axes.cells.size, self._persons.size), -1)
        rows[self.axes.cells.codes, self._persons.codes] = np.arange(self.frame.size)
        return rows


class NodeSpace(Space):
    """Cells or outcomes by nodes, with the distinct persons in place of all."""

    def __init__(self, frame: Frame, axes: Axes, nodes: int, persons: Axis, grain: Grain) -> None:
        self.frame, self.axes, self.rows, self._grain = frame, axes, persons, grain
        self.columns = Axis("node", np.zeros(1, dtype=int), nodes)

    def shape(self, grain: Grain) -> Shape:
        if self.runs_across(grain):
            return Shape(self.columns)
        return Shape(
            self.rows if grain == self._grain else self.axes.of(grain), Varies.NODE in grain
        )

    def runs_across(self, grain: Grain) -> bool:
        return grain - {Varies.STEP} == {Varies.NODE}
