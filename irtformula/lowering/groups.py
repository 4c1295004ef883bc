"""Group terms, gathered into blocks of effects that share a covariance matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from irtformula.ir.expressions import Effect, Expr, Varies
from irtformula.ir.frame import constant_within
from irtformula.ir.model import Block, Coefficient, Slot, Support
from irtformula.lowering.design import Columns, build_design, intercept_columns, side_by_side
from irtformula.lowering.terms import GroupTerm, split_monotonic, term_text
from irtformula.lowering.variables import numbers
from irtformula.lowering.workspace import Workspace
from irtformula.syntax import nodes
from irtformula.syntax.arguments import refuse

MAX_BLOCKS = 200
MAX_COEFFICIENTS = 500


@dataclass(frozen=True)
class Owner:
    """The predictor that a term belongs to."""

    name: str
    symbol: str
    is_nlpar: bool

    @property
    def prefix(self) -> str:
        return "" if self.name == "mu" else f"{self.name}_"

    def identifier(self, stem: str) -> str:
        return stem if self.name == "mu" else f"{stem}_{self.symbol}"

    def slot(
        self, name: str, class_: str, coef: str = "", group: str = "", detail: str = ""
    ) -> Slot:
        nlpar, dpar = (self.name, "") if self.is_nlpar else ("", self.prefix[:-1])
        return Slot(name, class_, coef, group, nlpar, dpar, detail)


@dataclass
class _Draft:
    symbol: str
    term: GroupTerm
    members: list[tuple[Owner, str]] = field(default_factory=list)


class Blocks:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._drafts: dict[object, _Draft] = {}
        self._taken: set[tuple[str, str, str]] = set()

    def add(
        self, term: GroupTerm, owner: Owner, cmc: bool, steps: int, ramps: Mapping[str, Expr]
    ) -> list[Expr]:
        """Give a term its place in a block.

        `steps` is 1 unless the term is category-specific. `ramps` are the predictor's monotonic
        terms by name, without their coefficients.
        """
        space, table = self._space, self._space.table
        draft = self._draft(term)
        start, grain = len(draft.members), space.grain(term.factor)
        ordinary, monotonic = split_monotonic(term.terms.population)
        design = build_design(ordinary, table, term.terms.intercept or not cmc)
        names = ["Intercept"] * term.terms.intercept + [x for each in design for x in each.names]
        for step in range(steps):
            for name in names:
                self._claim(draft, term, owner, f"{name}[{step + 1}]" if term.stepwise else name)
        key = self._store_design(draft, start, design, term.terms.intercept) if design else None
        levels = (space.level_of(term_text(each.term), each.inputs) for each in design)
        varies = grain.union(*map(space.grain, levels), [Varies.STEP] * term.stepwise)
        block = f"r_{draft.symbol}"
        parts: list[Expr] = [Effect(varies, block, term.factor, start, len(names), key)]
        for name in (x for each in build_design(monotonic, table, True) for x in each.names):
            if name not in ramps or term.stepwise:
                raise refuse(
                    term.node,
                    "A mo() term that varies by group must also stand in the formula on its own, "
                    "and outside cs(): mo(x) + (mo(x) | g).",
                )
            parts.append(
                Effect(grain, block, term.factor, len(draft.members), 1, None) * ramps[name]
            )
            self._claim(draft, term, owner, name)
        return parts if names else parts[1:]

    def _store_design(
        self, draft: _Draft, start: int, design: list[Columns], intercept: bool
    ) -> str:
        size = self._space.table.size
        # A later block's symbol ends in a number too, so the place must not be a bare one.
        key = f"Z_{draft.symbol}" + (f"_from{start + 1}" if start else "")
        columns = [intercept_columns(size), *design] if intercept else design
        self._space.designs[key] = side_by_side(columns, size)
        return key

    def finish(self) -> tuple[Block, ...]:
        return tuple(self._block(draft) for draft in self._drafts.values())

    def _draft(self, term: GroupTerm) -> _Draft:
        # A nested grouping such as a/b is one written term that makes a block for each level.
        nested = any(nodes.is_chain(part, "/") for part in term.node.children[-1].walk())
        for other in (draft.term for draft in self._drafts.values()):
            same_factor = other.factor == term.factor
            if same_factor and other.by and term.by and other.by != term.by:
                raise refuse(term.node, f"Give every term of '{term.factor}' the same by variable.")
            options = {(each.correlated, each.by, each.weights) for each in (other, term)}
            if (
                term.tie
                and other.tie == term.tie
                and (len(options) > 1 if same_factor else not nested)
            ):
                raise refuse(
                    term.node, f"Terms that share the ID '{term.tie}' must share their grouping."
                )
        key = (term.tie, term.factor) if term.tie else len(self._drafts)
        if key not in self._drafts:
            if len(self._drafts) == MAX_BLOCKS:
                raise refuse(
                    term.node, f"The limit is {MAX_BLOCKS} group terms. Join some: (a + b || g)."
                )
            earlier = sum(draft.term.factor == term.factor for draft in self._drafts.values())
            symbol = self._space.factors[term.factor].symbol
            self._drafts[key] = _Draft(f"{symbol}_{earlier + 1}" if earlier else symbol, term)
        return self._drafts[key]

    def _claim(self, draft: _Draft, term: GroupTerm, owner: Owner, name: str) -> None:
        if (term.factor, owner.name, name) in self._taken:
            raise refuse(
                term.node,
                f"'{name}' already varies by '{term.factor}'. Remove it here; '0 +' leaves out "
                "a term's intercept.",
            )
        if len(draft.members) == MAX_COEFFICIENTS:
            raise refuse(
                term.node,
                f"A group has more than {MAX_COEFFICIENTS} coefficients, which is the limit. "
                "For an effect per pair of levels, write (1 | a:b).",
            )
        self._taken.add((term.factor, owner.name, name))
        draft.members.append((owner, name))

    def _block(self, draft: _Draft) -> Block:
        space, term = self._space, draft.term
        by: tuple[str, ...] = ()
        if term.by:
            codes, labels = space.table.factor(term.by.name, space.table.observed(term.by.name))
            self._per_level(f"by_{draft.symbol}", codes, term, term.by)
            by = tuple(f"{term.by.name}{label}" for label in labels)
        if term.weights:
            weights = numbers(term.weights, space.table)
            if (weights <= 0).any():
                raise space.table.refuse(term.weights, "pw must be above 0. Drop those who have 0.")
            self._per_level(f"pw_{draft.symbol}", weights, term, term.weights)
        coefficients = tuple(Coefficient(owner.name, name) for owner, name in draft.members)
        correlated = term.correlated and len(coefficients) > 1
        block = Block(draft.symbol, term.factor, coefficients, correlated, by, bool(term.weights))
        ends = [f":{group}" for group in by] or [""]
        sds = [
            owner.slot(
                f"sd_{term.factor}__{owner.prefix}{name}{end}",
                "sd",
                name,
                term.factor,
                end and name + end,
            )
            for end in ends
            for owner, name in draft.members
        ]
        space.add_parameter(block.sd, sds, Support.POSITIVE)
        if correlated:
            names = [owner.prefix + name for owner, name in draft.members]
            cors = [
                Slot(
                    f"cor_{term.factor}__{names[first]}{end}__{names[second]}{end}",
                    "cor",
                    group=term.factor,
                )
                for end in ends
                for second, first in zip(*block.pairs, strict=True)
            ]
            space.add_parameter(block.cor, cors, Support.CORRELATION)
        return block

    def _per_level(
        self, column: str, values: np.ndarray, term: GroupTerm, node: nodes.Node
    ) -> None:
        if not constant_within(values, self._space.codes[term.factor]):
            raise self._space.table.refuse(
                node,
                f"{node.span.text} varies within a level of '{term.factor}'. "
                "Give each level one value.",
            )
        self._space.add_data(column, values, self._space.grain(term.factor))
