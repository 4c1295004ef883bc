"""Each person's log likelihood as a few matrix products, with equal persons merged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import bundle, expand, summands
from irtformula.ir.expressions import ONE, Expr, Grain, Varies
from irtformula.ir.frame import Frame
from irtformula.ir.model import Draws, ModelIR
from irtformula.numeric.axes import Axes, Axis, group_rows, row_keys, value_keys
from irtformula.numeric.evaluate import Evaluator, known_values
from irtformula.numeric.trait import Trait, by_level


@dataclass(frozen=True, eq=False)
class Share:
    """A part of the log likelihood: `counts @ value`, times `of_ability`.

    `counts` has a row per person and a column per position of `axis`.
    """

    counts: sparse.csr_array
    axis: Axis | None
    value: Expr
    of_ability: Expr = ONE


class Shares:
    """Splits the log likelihood by how each part depends on the ability.

    `offsets` do not depend on it. `scores` are a number per person times a function of the
    ability alone: the sufficient statistics. `tables` need a value per cell or outcome and node.
    Persons who agree in all but the offsets, and in any further keys, share a pattern.

    With sampling `weights` by person, `multiplicity` sums them instead of counting persons.
    The counts, and so each person's likelihood and posterior, never include those weights.
    """

    def __init__(
        self,
        model: ModelIR,
        frame: Frame,
        log_density: Expr,
        grain: Grain,
        persons: Axis,
        keys: Sequence[np.ndarray] = (),
        weights: np.ndarray | None = None,
    ) -> None:
        self.model, self.persons, self._frame = model, persons, frame
        self.axes = Axes(model, frame, log_density, grain)
        shares = [self._share(*key, ir.add(*values)) for key, values in _split(log_density).items()]
        self.tables = [each for each in shares if Varies.NODE in each.value.grain]
        self.scores = [each for each in shares if each.of_ability != ONE]
        self.offsets = [each for each in shares if each not in self.tables + self.scores]
        axes = {None, *(share.axis for share in shares)}
        self._frames = {x: frame.take(x.first if x else np.zeros(1, dtype=int)) for x in axes}
        statistics = [x for share in self.tables + self.scores for x in self._statistics(share)]
        keys = [*(key for matrix in statistics for key in row_keys(matrix)), *keys]
        self.of_person = group_rows("pattern", keys, persons.size)
        self.size = self.of_person.size
        self.person_weights = np.ones(persons.size) if weights is None else weights
        self.multiplicity = np.bincount(self.of_person.codes, self.person_weights)

    def value(
        self,
        expr: Expr,
        axis: Axis | None,
        draws: Draws,
        given: Mapping[Expr, np.ndarray] | None = None,
        dtype: type = np.float64,
    ) -> np.ndarray:
        """With a last axis for the positions of `axis`."""
        value = Evaluator(self._frames[axis], draws, self.model.steps, given, dtype=dtype).full(
            expr
        )
        # A log probability must stay finite, as most persons count it zero times.
        return np.maximum(value, -1e30)

    def counts(self, share: Share) -> sparse.csr_array:
        """With a row per pattern."""
        return share.counts[self.of_person.first]

    @cached_property
    def booklets(self) -> dict[Share, Axis]:
        """For tables that ignore the response: the patterns that answered the same cells."""
        return {
            table: group_rows("booklet", row_keys(self.counts(table)), self.size)
            for table in self.tables
            if Varies.RESPONSE not in table.value.grain
        }

    def _statistics(self, share: Share) -> list[sparse.csr_array]:
        """What a share needs to know of a person: for a linear value, only its design's totals."""
        terms = summands(share.value)
        designs = [term.design for term in terms if isinstance(term, ir.Population)]
        if len(designs) < len(terms):
            return [share.counts]
        return [share.counts @ self._frames[share.axis].designs[name] for name in designs]

    def _share(self, known: Expr, of_ability: Expr, is_table: bool, value: Expr) -> Share:
        frame = self._frame
        axis = self.axes.of(value.grain) or (self.axes.cells if is_table else None)
        places = (self.persons.codes, axis.codes if axis else np.zeros(frame.size, dtype=int))
        shape = (self.persons.size, axis.size if axis else 1)
        counts = sparse.csr_array((known_values(known, frame) * frame.weights, places), shape)
        counts.eliminate_zeros()
        return Share(counts, axis, value, of_ability)


class Patterns(Shares):
    """The shares of a model with one ability. Persons must also agree in its mean and sd."""

    def __init__(self, model: ModelIR, trait: Trait, weights: np.ndarray | None = None) -> None:
        factor, frame = model.factors[trait.block.factor], trait.frame
        persons = Axis(factor.symbol, frame.codes[factor.name], len(factor.labels))
        self.trait, self.by = trait, by_level(model, frame, trait.block)
        keys = [*value_keys(trait.mean, frame, persons), self.by]
        super().__init__(model, frame, trait.log_density, factor.grain, persons, keys, weights)


def _side(expr: Expr) -> str | None:
    if Varies.NODE in expr.grain:
        return "ability" if expr.grain == {Varies.NODE} else None
    return None if expr.is_known else "cell"


def _split(log_density: Expr) -> dict[tuple[Expr, Expr, bool], list[Expr]]:
    """The values to add up, by their known factor, their function of the ability and their kind."""
    groups: dict[tuple[Expr, Expr, bool], list[Expr]] = defaultdict(list)
    terms = expand(
        bundle(log_density, _side), lambda part: Varies.NODE in part.grain and not _side(part)
    )
    for atoms, coefficient in terms.items():
        known = [atom for atom in atoms if atom.is_known]
        of_ability = [atom for atom in atoms if _side(atom) == "ability"]
        rest = [atom for atom in atoms if atom not in known + of_ability]
        is_table = any(Varies.NODE in atom.grain for atom in rest)
        if is_table:
            # A table that already differs by response takes its known factors along for free.
            absorbs = any(Varies.RESPONSE in atom.grain for atom in rest)
            rest += of_ability + known * absorbs
            of_ability, known = [], known * (not absorbs)
        groups[ir.multiply(*known), ir.multiply(*of_ability), is_table].append(
            ir.multiply(coefficient, *rest)
        )
    return groups
