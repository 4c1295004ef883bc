"""What lowering gathers: factors and their nesting, data, parameters and safe identifiers."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from irtformula.ir.expressions import Data, Grain, Varies
from irtformula.ir.frame import Frame, constant_within
from irtformula.ir.model import Factor, Intercepts, Parameter, Slot, Support
from irtformula.lowering.table import Table

# Generated names are built from symbols and these words, joined by underscores.
_RESERVED = (
    "by",
    "ability",
    "partial",
    "precision",
    "sd",
    "Sigma",
    "window",
    "booklet",
    "general",
    "group",
    "part",
    "profile",
    "raw",
    "ridge",
    "threshold",
    "cell",
    "Intercept",
    "node",
    "outcome",
    "pattern",
    "row",
    "step",
    "lupdf",
    "lupmf",
)


class Workspace:
    def __init__(self, table: Table, person: str | None, item: str | None) -> None:
        self.table = table
        self.person, self.item = person, item
        self.factors: dict[str, Factor] = {}
        self.parameters: dict[str, Parameter] = {}
        self.intercepts: list[Intercepts] = []
        self.codes: dict[str, np.ndarray] = {}
        self.columns: dict[str, np.ndarray] = {}
        self.designs: dict[str, sparse.csr_array] = {}
        self._symbols: dict[tuple[str, str], str] = {}

    def frame(self) -> Frame:
        return Frame(self.table.size, self.codes, self.columns, self.designs)

    def symbol(self, kind: str, name: str) -> str:
        """Letters and digits for a user's name. No other user text reaches Stan."""
        if (kind, name) not in self._symbols:
            words = re.findall(r"[A-Za-z0-9]+", name)
            stem = "".join([*words[:1], *(word[0].upper() + word[1:] for word in words[1:])])[:40]
            stem = stem if stem[:1].isalpha() else kind + stem
            taken = {*_RESERVED, *self._symbols.values()}
            choices = (stem, *(f"{stem}{number}" for number in range(2, len(taken) + 3)))
            self._symbols[kind, name] = next(each for each in choices if each not in taken)
        return self._symbols[kind, name]

    def add_factors(self, groupings: Iterable[tuple[tuple[str, ...], bool]]) -> None:
        """Add every factor, with whether new data may bring new levels, and find the nesting."""
        for columns, may_grow in groupings:
            name = ":".join(columns)
            if name not in self.factors:
                self.codes[name], keys = self.table.grouping(columns, may_grow)
                symbol = self.symbol("group", name)
                self.factors[name] = Factor(name, symbol, columns, _labels(keys), frozenset())
        for name, factor in self.factors.items():
            outer = self.table.recall("nesting", name, partial(self._outer_factors, name))
            self.factors[name] = replace(factor, grain=frozenset(outer))

    def side(self, factor: str) -> str:
        """The items or the persons, if the factor groups those, or else the factor itself."""
        hosts = (name for name in (self.item, self.person) if name)
        return next((name for name in hosts if factor in self.factors[name].grain), factor)

    def level_of(self, name: str, inputs: list[np.ndarray]) -> str | None:
        """The factor within whose levels these values are constant, or None for the rows."""

        def learn() -> str | None:
            sides = dict.fromkeys(
                self.side(each) for each in (self.item, self.person, *self.factors) if each
            )
            fitting = (s for s in sides if all(constant_within(x, self.codes[s]) for x in inputs))
            return next(fitting, None)

        return self.table.recall("grains", name, learn)

    def grain(self, factor: str | None) -> Grain:
        return self.factors[factor].grain if factor else frozenset({Varies.ROW, *self.factors})

    def add_data(self, column: str, values: np.ndarray, grain: Grain | None = None) -> Data:
        self.columns[column] = np.asarray(values, dtype=float)
        if grain is None:
            # No term is written in brackets, so this cannot be taken for one of the user's.
            grain = self.grain(self.level_of(f"({column})", [values]))
        return Data(grain, column)

    def add_parameter(
        self,
        name: str,
        slots: Iterable[Slot],
        support: Support = Support.REAL,
        reported: bool = True,
    ) -> str:
        self.parameters[name] = Parameter(name, tuple(slots), support, reported)
        return name

    def _outer_factors(self, name: str) -> list[str]:
        return [
            other for other, codes in self.codes.items() if constant_within(codes, self.codes[name])
        ]


def _labels(keys: list[tuple[str, ...]]) -> tuple[str, ...]:
    """Joined by `_` as in brms, except where that would give two levels one label."""
    joined = ["_".join(key) for key in keys]
    counts = Counter(joined)
    return tuple(
        text if counts[text] == 1 else repr(key) for text, key in zip(joined, keys, strict=True)
    )
