"""The user's rows, read through what the model learned when it was first built."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from irtformula.data import levels
from irtformula.errors import DataError, listing
from irtformula.syntax import nodes

Memory = dict[str, dict[str, Any]]
"""Levels, categories, means and the state of transforms, by kind and name, as plain JSON."""


@dataclass(frozen=True)
class Finding:
    """Something for `explain()`, and perhaps a warning."""

    topic: str
    text: str
    warns: bool = False


@dataclass
class Table:
    data: pd.DataFrame
    memory: Memory
    keep_unused_levels: bool = False
    allow_new_levels: bool = False
    findings: list[Finding] = field(default_factory=list)
    _levels: dict[str, tuple[np.ndarray, list[str]]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.data)

    def recall(self, kind: str, name: str, learn: Callable[[], Any]) -> Any:
        """What was learned from the first data, or `learn()` if these are the first."""
        known = self.memory.setdefault(kind, {})
        if name not in known:
            known[name] = learn()
        return known[name]

    def holds_numbers(self, name: str) -> bool:
        return bool(self.recall("numeric", name, lambda: levels.holds_numbers(self.data[name])))

    def numbers(self, node: nodes.Name, indicator: bool = False) -> np.ndarray:
        """A column for arithmetic. Booleans are 0 and 1, as are any two labels if `indicator`."""
        column = self.data[node.name]
        is_boolean = self.recall("boolean", node.name, lambda: levels.holds_booleans(column))
        if self.holds_numbers(node.name) or is_boolean:
            if not levels.holds_numbers(column) and not levels.holds_booleans(column):
                raise self.refuse(
                    node, f"'{node.name}' held numbers in the fit. Convert it to numbers."
                )
            return self.finite(node, column.to_numpy(dtype=float))
        self.refuse_times(node)
        codes, labels = self.factor(node.name, self.observed(node.name))
        # Labels such as 0.2 and 0.25 are meant as numbers, not as off and on.
        numerals = all(map(levels.is_numeral, labels)) and labels != ["0", "1"]
        if not indicator or len(labels) != 2 or numerals:
            raise self.refuse(
                node,
                f"'{node.name}' holds the labels {listing(labels)}, so it cannot be used as a "
                "number. Convert it to numbers, or make it a term of a linear formula.",
            )
        self.note("data", f"In arithmetic, '{node.name}' is 1 for '{labels[1]}' and otherwise 0.")
        return codes.astype(float)

    def refuse_times(self, node: nodes.Name) -> None:
        """A date would otherwise pass for a label, and get a coefficient of its own."""
        if levels.holds_times(self.data[node.name]):
            raise self.refuse(
                node,
                f"'{node.name}' holds dates or durations. Convert it to a number of days or "
                f"seconds, or write factor({node.span.text}) for a coefficient per value.",
            )

    def finite(self, node: nodes.Node, values: np.ndarray) -> np.ndarray:
        bad = ~np.isfinite(values).reshape(self.size, -1).all(axis=1)
        if bad.any():
            raise self.refuse(
                node,
                f"{node.span.text} is infinite or undefined in {bad.sum():,} rows, first in row "
                f"{self.data.index[bad][0]} (counted from 0). Correct or remove them.",
            )
        return values

    def observed(self, name: str) -> tuple[np.ndarray, list[str]]:
        """A column's levels as these data have them."""
        if name not in self._levels:
            self._levels[name] = levels.as_levels(self.data[name])
        return self._levels[name]

    def factor(
        self, name: str, observed: tuple[np.ndarray, list[str]]
    ) -> tuple[np.ndarray, list[str]]:
        """Codes and labels of a factor among the population-level terms."""
        labels = self.recall("levels", name, lambda: self._learn_levels(name, *observed))
        codes = levels.recode(*observed, labels)
        if (codes < 0).any():
            raise self._unseen(name, levels.used_labels(observed[0][codes < 0], observed[1]), "")
        return codes, labels

    def grouping(
        self, columns: Iterable[str], may_grow: bool
    ) -> tuple[np.ndarray, list[tuple[str, ...]]]:
        """Codes and keys of a grouping factor. Keys are tuples, so labels never run together."""
        names = tuple(columns)
        codes, labels = self.observed(names[0])
        keys = [(each,) for each in labels]
        for name in names[1:]:
            inner, labels = self.observed(name)
            pairs, codes = np.unique(
                codes.astype(np.int64) * len(labels) + inner, return_inverse=True
            )
            keys = [(*keys[pair // len(labels)], labels[pair % len(labels)]) for pair in pairs]
        present = levels.used_labels(codes, keys)
        kept = keys if self.keep_unused_levels else present
        factor = ":".join(names)
        known = list(map(tuple, self.recall("groups", factor, lambda: list(map(list, kept)))))
        familiar = set(known)
        unseen = [key for key in present if key not in familiar]
        if unseen and not may_grow:
            mend = " To draw new persons or items, pass allow_new_levels=True."
            raise self._unseen(factor, map(":".join, unseen), "" if self.allow_new_levels else mend)
        return levels.recode(codes, keys, known + unseen), known + unseen

    def note(self, topic: str, text: str, warns: bool = False) -> None:
        finding = Finding(topic, text, warns)
        if finding not in self.findings:
            self.findings.append(finding)

    @staticmethod
    def refuse(node: nodes.Node, message: str) -> DataError:
        return DataError(node.span.annotate(message))

    def _learn_levels(self, name: str, codes: np.ndarray, labels: list[str]) -> list[str]:
        used = levels.used_labels(codes, labels)
        if self.keep_unused_levels or len(used) == len(labels):
            return labels
        present = set(used)
        self.note(
            "data",
            f"'{name}' has no rows with {listing(x for x in labels if x not in present)}, so these "
            f"levels were dropped and the reference level is '{used[0]}'. To keep them, pass "
            "keep_unused_levels=True.",
            warns=True,
        )
        return used

    @staticmethod
    def _unseen(name: str, labels: Iterable[str], mend: str) -> DataError:
        return DataError(
            f"'{name}' has levels that the fit has not seen: {listing(labels)}. "
            f"Check their spelling.{mend}"
        )
