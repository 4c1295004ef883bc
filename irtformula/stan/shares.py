"""The shares of a log likelihood as Stan statements, for all patterns and nodes at once."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Varies
from irtformula.ir.frame import first_rows
from irtformula.numeric.patterns import Share, Shares
from irtformula.passes.costs import is_dense
from irtformula.stan.code import ATOM, joined
from irtformula.stan.spaces import NodeSpace, Shape
from irtformula.stan.writer import Writer


@dataclass(frozen=True)
class Table:
    """Values by node, and how a band's patterns draw on their rows."""

    values: str
    counts: str | None = None
    booklets: str | None = None


@dataclass
class Integral:
    """What the template for an integral needs to know."""

    template: str
    before: list[str]
    mean: str = ""
    sd: str = ""
    precision: str = ""
    lines: list[str] = field(default_factory=list)
    by_pattern: str = ""
    by_node: str = ""
    tables: list[Table] = field(default_factory=list)


Term = tuple[str, str]
"""A vector by pattern and a vector by node, whose outer product is part of the log integrand."""

WINDOW_COMMENT = "ranges of patterns that share a window of nodes"
EVERY_PATTERN = "rep_vector(1, N_pattern)"


def _merged(terms: list[Term], side: int) -> list[Term]:
    """Terms that agree on one side, added up on the other."""
    others: dict[str, list[str]] = {}
    for term in terms:
        others.setdefault(term[side], []).append(term[1 - side])
    return [(joined(x), key) if side else (key, joined(x)) for key, x in others.items()]


class ShareWriter:
    def __init__(
        self, writer: Writer, space: NodeSpace, shares: Shares, bands: list[np.ndarray]
    ) -> None:
        """`bands` hold the patterns in Stan's order."""
        self._writer, self._statements, self._sheet = (
            writer,
            writer.statements,
            writer.statements.sheet,
        )
        self._patterns, self._bands, self._order = shares, bands, np.concatenate(bands)
        self._by_node = Shape(space.columns)
        self._by_pattern = Shape(shares.of_person)
        every = (*shares.offsets, *shares.scores, *shares.tables)
        self._values = {share: writer.prepare(share.value) for share in every}

    def complete(self, integral: Integral, terms: list[Term]) -> Integral:
        """`terms` are the prior's."""
        patterns, writer = self._patterns, self._writer
        self._statements.lines = integral.lines
        for share in patterns.offsets:
            if not share.value.is_known:
                self._add_offset(share)
        for share in patterns.scores:
            function = writer.at(writer.prepare(share.of_ability), self._by_node)
            terms.append((self._score(share), function.text))
        for share in patterns.tables:
            if share in patterns.booklets and patterns.booklets[share].size == 1:
                terms.append((EVERY_PATTERN, self._common_sum(share)))
            elif Varies.RESPONSE in share.value.grain:
                integral.tables.append(self._chosen_table(share, terms))
            else:
                integral.tables.append(self._booklet_table(share))
        terms = _merged(_merged(terms, 1), 0)
        integral.by_pattern, integral.by_node = (
            self._statements.stack("terms", shape, [(pair[side], None) for pair in terms])
            for side, shape in enumerate((self._by_pattern, self._by_node))
        )
        return integral

    def _add_offset(self, share: Share) -> None:
        shape, totals = Shape(share.axis), self._patterns.person_weights @ share.counts
        name, sizes = self._statements.name_for("total", shape), self._statements.sizes(shape)
        self._sheet.reals(
            name,
            totals if sizes else totals[0],
            *sizes,
            comment="multiplier of a term that is free of the ability",
        )
        value = self._writer.at(self._values[share], shape)
        term = f"dot_product({name}, {value.text})" if sizes else f"{name} * {value.within(ATOM)}"
        self._statements.lines.append(f"target += {term};")

    def _score(self, share: Share) -> str:
        counts, shape = self._patterns.counts(share)[self._order], Shape(share.axis)
        name = self._statements.fresh("sufficient_stats")
        value = self._writer.at(self._values[share], shape)
        comment = "sufficient statistics of each pattern"
        if share.axis is None:
            self._sheet.reals(name, counts.toarray()[:, 0], "N_pattern", comment=comment)
            is_one = share.value == ir.ONE
            return name if is_one else f"{name} .* rep_vector({value.text}, N_pattern)"
        (size,) = self._statements.sizes(shape)
        operand = value.within(ATOM)
        return self._sheet.times(
            name, counts, "N_pattern", size, operand, not is_dense(share), comment
        )

    def _common_sum(self, share: Share) -> str:
        """A table's sum over the cells, where everybody answered the same ones."""
        shape = Shape(share.axis, True)
        answered, size = self._statements.fresh("response_count"), self._statements.sizes(shape)[0]
        self._sheet.reals(
            answered,
            share.counts[[0]].toarray()[0],
            size,
            comment="responses of any one person in each cell",
        )
        return self._writer.total(
            self._values[share],
            lambda term: f"({answered}' * {self._writer.at(term, shape).within(ATOM)})'",
        )

    def _stored(self, share: Share) -> tuple[str, sparse.csr_array, str]:
        """A table's values, its counts by pattern, and its number of rows."""
        statements, shape = self._statements, Shape(share.axis, True)
        values = statements.store("log_lik_table", self._writer.at(self._values[share], shape)).text
        return values, self._patterns.counts(share), statements.sizes(shape)[0]

    def _chosen_table(self, share: Share, terms: list[Term]) -> Table:
        """Adds to `terms` what all patterns have in common."""
        statements, sheet, name = (
            self._statements,
            self._sheet,
            self._statements.fresh("outcome_count"),
        )
        values, counts, size = self._stored(share)
        if baselines := _baselines(self._patterns, share):
            bases, answered = baselines
            others = np.flatnonzero(bases != np.arange(len(bases)))
            common = sheet.reals(
                f"base_{name}",
                answered,
                size,
                comment="counts of a person who gives the base outcome in every cell",
            )
            terms.append((EVERY_PATTERN, f"({common}' * {values})'"))
            outcomes, counts = size, counts[:, others]
            size = sheet.count(f"K_{name}", len(others), "outcomes other than their cell's base")
            own = sheet.indices(
                f"outcome_of_{name}",
                others,
                size,
                upper=outcomes,
                comment=f"outcome of each column of {name}",
            )
            base = sheet.indices(
                f"base_of_{name}",
                bases[others],
                size,
                upper=outcomes,
                comment="base outcome of the same cell",
            )
            statements.lines += [
                "// Everybody answered the same cells, so one outcome of each needs no counts.",
                f"matrix[{size}, N_node] log_ratio_{name} = {values}[{own}] - {values}[{base}];",
            ]
            values = f"log_ratio_{name}"
        totals = [self._patterns.multiplicity[x] @ counts[x] for x in self._bands]
        windows = sheet.count("N_window", len(totals), WINDOW_COMMENT)
        sheet.reals(
            f"{name}_by_window",
            totals,
            windows,
            size,
            comment="outcome counts, summed over the persons of each window",
        )
        return Table(
            values,
            sheet.reals(
                name,
                counts[self._order].toarray(),
                "N_pattern",
                size,
                comment="count of each outcome in each pattern",
            ),
        )

    def _booklet_table(self, share: Share) -> Table:
        statements, sheet = self._statements, self._sheet
        values, counts, size = self._stored(share)
        booklets, stem = self._patterns.booklets[share], statements.fresh("booklet")
        count = sheet.count(f"N_{stem}", booklets.size, "distinct sets of answered cells")
        answered = sheet.reals(
            f"response_count_by_{stem}",
            counts[booklets.first].toarray(),
            count,
            size,
            comment="responses in each cell",
        )
        statements.lines.append(f"matrix[{count}, N_node] sum_by_{stem} = {answered} * {values};")
        index = sheet.indices(
            f"{stem}_of_pattern",
            booklets.codes[self._order],
            "N_pattern",
            upper=count,
            comment="booklet of each pattern",
        )
        return Table(f"sum_by_{stem}", booklets=index)


def _baselines(patterns: Shares, share: Share) -> tuple[np.ndarray, np.ndarray] | None:
    """If all answered the same cells: each outcome's base, and the counts if all chose theirs.

    The base is the cell's commonest outcome, whose log probability is least extreme.
    """
    assert share.axis
    counts, cells = patterns.counts(share), patterns.axes.cells.codes[share.axis.first]
    by_cell = counts @ sparse.csr_array((np.ones(len(cells)), (np.arange(len(cells)), cells)))
    answered = by_cell.max(axis=0).toarray()
    if len(cells) == len(answered) or (by_cell.min(axis=0).toarray() != answered).any():
        return None
    order = np.argsort(-counts.sum(axis=0), kind="stable")
    bases = order[first_rows(cells[order], len(answered))]
    return bases[cells], np.bincount(bases, answered, len(cells))
