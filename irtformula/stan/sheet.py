"""The data block: declarations and their values, kept together so that they cannot disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from irtformula.stan.lowerings import LOWERINGS, Lowerings
from irtformula.stan.rendering import escape_comment

FLAG = "<lower=0, upper=1>"
_SIZES = "Sizes"
_AXIS_COMMENTS = {
    "row": "responses",
    "cell": "cells: distinct combinations of all predictors but the ability",
    "outcome": "outcomes: distinct pairs of a cell and a response",
    "pattern": "distinct response patterns",
    "profile": "distinct persons",
    "node": "quadrature nodes",
}


def real_type(sizes: Sequence[str], bounds: str = "") -> str:
    base = ("real", "vector", "matrix")[len(sizes)]
    return base + bounds + (f"[{', '.join(sizes)}]" if sizes else "")


def format_bounds(lower: object = None, upper: object = None) -> str:
    """Return a constraint such as `<lower=1, upper=N>`, or "" if both bounds are None."""
    bounds = [f"{side}={x}" for side, x in (("lower", lower), ("upper", upper)) if x is not None]
    return f"<{', '.join(bounds)}>" if bounds else ""


def append_comment(statement: str, comment: str) -> str:
    return f"{statement}  // {escape_comment(comment)}" if comment else statement


@dataclass
class Sheet:
    """Collects the data block. Each method declares one variable and returns its name."""

    lowerings: Lowerings = LOWERINGS["cmdstan"]
    section: str = ""
    """The heading for the next declarations. Counts always go first, under their own."""
    values: dict[str, Any] = field(default_factory=dict)
    first_axes: dict[str, str] = field(default_factory=dict)
    """The axis on which each design matrix goes by its bare name."""
    _sections: dict[str, list[str]] = field(default_factory=lambda: {_SIZES: []})

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def format_declarations(self, *, headings: bool) -> list[str]:
        return [
            line
            for heading, declarations in self._sections.items()
            if declarations
            for line in [f"// {heading}"] * headings + declarations
        ]

    def count(self, name: str, value: int, comment: str = "", lower: int = 0) -> str:
        return self._add(name, f"int<lower={lower}>", int(value), comment, _SIZES)

    def declare_axis_size(self, axis_name: str, size: int) -> str:
        comment = _AXIS_COMMENTS.get(axis_name, f"levels of {axis_name}")
        return self.count(f"N_{axis_name}", size, comment)

    def integers(
        self, name: str, values: Any, *sizes: str, bounds: str = "", comment: str = ""
    ) -> str:
        """Declare an integer, or with `sizes` an array of them."""
        if not sizes:
            return self._add(name, f"int{bounds}", int(values), comment)
        kind = f"array[{', '.join(sizes)}] int{bounds}"
        return self._add(name, kind, np.asarray(values, dtype=np.int64), comment)

    def indices(
        self,
        name: str,
        positions: np.ndarray,
        *sizes: str,
        upper: str | None = None,
        comment: str = "",
    ) -> str:
        """Declare zero-based `positions` as Stan indices from 1 to `upper`."""
        values, bounds = np.asarray(positions) + 1, format_bounds(1, upper)
        return self.integers(name, values, *sizes, bounds=bounds, comment=comment)

    def reals(
        self,
        name: str,
        values: Any,
        *sizes: str,
        repeats: str | None = None,
        bounds: str = "",
        comment: str = "",
    ) -> str:
        """Declare a real, a vector or a matrix, or with `repeats` an array of them."""
        kind, array = real_type(sizes, bounds), np.asarray(values, dtype=float)
        kind = f"array[{repeats}] {kind}" if repeats else kind
        return self._add(name, kind, array if array.ndim else float(array), comment)

    def times(
        self,
        name: str,
        matrix: sparse.csr_array,
        rows: str,
        columns: str,
        vector: str,
        is_sparse: bool,
        comment: str = "",
    ) -> str:
        """Declare a data matrix, and return the code for its product with `vector`."""
        if not is_sparse:
            dense = self.reals(name, matrix.toarray(), rows, columns, comment=comment)
            return f"{dense} * {vector}"
        return self.lowerings.multiply_sparse(self, name, matrix, rows, columns, vector, comment)

    def _add(self, name: str, kind: str, value: Any, comment: str, section: str = "") -> str:
        if name in self.values:
            assert np.array_equal(self.values[name], value), f"conflicting values for {name}"
        else:
            declarations = self._sections.setdefault(section or self.section, [])
            declarations.append(append_comment(f"{kind} {name};", comment))
            self.values[name] = value
        return name
