"""Stan code for the leaves of an expression, with the data that they need."""

import numpy as np

from irtformula.ir import expressions as ir
from irtformula.ir.expressions import Expr, Varies
from irtformula.ir.model import ModelIR
from irtformula.numeric.axes import Axis
from irtformula.numeric.evaluate import known_values
from irtformula.numeric.tiers import Standard
from irtformula.stan.code import ATOM, PRODUCT, Code, Statements
from irtformula.stan.spaces import Shape

_DATA_COMMENTS = {
    "y": "response",
    "trials": "number of trials",
    "sign": "1 for a success, -1 for a failure",
    "failures": "number of failures",
    "log_ways": "log binomial coefficient",
    "log_y": "log response",
    "chose": "1 where the response is in one category",
    "passed": "1 where the response is above the threshold",
    "exists": "1 where the threshold exists",
    "stopped": "1 for the threshold directly above the response",
    "reached": "1 for the threshold directly below the response",
    "has_low": "1 unless the response is the lowest category",
    "has_high": "1 unless the response is the highest category",
    "is_bottom": "1 for the lowest category",
    "is_top": "1 for the highest category",
    "is_inner": "1 for a category between two thresholds",
    "is_outer": "1 for the lowest or the highest category",
    "far_above": "logit that stands in for a missing upper threshold",
    "far_below": "logit that stands in for a missing lower threshold",
}


class Leaves:
    def __init__(self, model: ModelIR, statements: Statements) -> None:
        self._model, self._statements = model, statements
        self._sheet, self._space = statements.sheet, statements.space
        self._known: dict[tuple[Expr, Shape], Code] = {}
        self._wide = {each.coefficients for each in model.predictors.values() if each.wide}

    @property
    def steps(self) -> str:
        return self._sheet.count("N_step", self._model.steps, "maximum number of thresholds")

    def known(self, expr: ir.Data | ir.Known, shape: Shape) -> Code:
        if (expr, shape) not in self._known:
            stem = expr.column if isinstance(expr, ir.Data) else expr.name
            name, values = self._statements.name_for(stem, shape), self._values(expr, shape)
            stepwise = Varies.STEP in expr.grain
            self._sheet.reals(
                name,
                values,
                *self._statements.sizes(shape),
                repeats=self.steps if stepwise else None,
                comment=_DATA_COMMENTS.get(stem, "covariate or offset"),
            )
            self._known[expr, shape] = Code(f"{name}[step]" if stepwise else name, shape)
        return self._known[expr, shape]

    def parameter(self, leaf: ir.Leaf, shape: Shape) -> Code:
        match leaf:
            case ir.Ability():
                return Code("ability_by_node", shape)
            case Standard():
                return Code(f"{leaf.tier}_nodes", shape)
            case ir.Element():
                return Code(f"{leaf.parameter}[{leaf.index + 1}]")
            case ir.Lookup():
                return self._lookup(leaf, shape)
            case ir.Population():
                return self._population(leaf, shape)
        assert isinstance(leaf, ir.Effect) and shape.axis
        effects = self.effects(leaf, shape.axis)
        if leaf.design is None:
            return Code(effects, shape)
        return Code(f"rows_dot_product({self.design(leaf, shape.axis)}, {effects})", shape)

    def index(self, source: Axis, target: Axis) -> str:
        """The position on a coarser axis of each position on a finer one."""
        size = self._sheet.declare_axis_size(target.name, target.size)
        return self._sheet.indices(
            f"{source.name}_of_{target.name}",
            source.codes[target.first],
            size,
            upper=self._sheet.declare_axis_size(source.name, source.size),
            comment=f"{source.name} of each {target.name}",
        )

    def effects(self, effect: ir.Effect, axis: Axis) -> str:
        """A vector, or with a design a matrix, with a row for each position of the axis."""
        factor = self._model.factors[effect.factor]
        levels = Axis(factor.symbol, self._space.frame.codes[factor.name], len(factor.labels))
        rows = ":" if axis.name == levels.name else self.index(levels, axis)
        block = self._model.block(effect)
        others = [x for x in ir.find(self._model.log_density, ir.Effect) if x.block == effect.block]
        start = str(effect.start + 1)
        if any(x.start < effect.start and (x.design or Varies.STEP in x.grain) for x in others):
            owner = self._model.predictors[block.coefficients[effect.start].predictor].value.name
            position = sum(x.start < effect.start for x in others) + 1
            start = self._sheet.count(
                f"start_{block.symbol}_{owner}_{position}",
                effect.start + 1,
                f"first column of {effect.block} for {owner}",
            )
        width = self.width(effect) if effect.design else "1"
        if Varies.STEP in effect.grain:
            start = f"({start} + (step - 1) * {width})"
        if effect.design is None:
            return f"{effect.block}[{rows}, {start}]"
        if len(others) == 1 and Varies.STEP not in effect.grain:
            return effect.block if rows == ":" else f"{effect.block}[{rows}]"
        return f"{effect.block}[{rows}, {start}:({start} + {width} - 1)]"

    def width(self, effect: ir.Effect) -> str:
        return self._sheet.count(f"K_{effect.design}", effect.width, f"columns of {effect.design}")

    def design(self, effect: ir.Effect, axis: Axis) -> str:
        matrix = self._space.frame.designs[str(effect.design)][axis.first].toarray()
        size = self._sheet.declare_axis_size(axis.name, axis.size)
        return self._sheet.reals(
            f"{effect.design}_by_{axis.name}",
            matrix,
            size,
            self.width(effect),
            comment=f"design matrix of {effect.block}",
        )

    def _population(self, leaf: ir.Population, shape: Shape) -> Code:
        assert shape.axis
        design, vector = self._space.frame.designs[leaf.design][shape.axis.first], leaf.parameter
        if Varies.STEP in leaf.grain:
            width = self._sheet.count(
                f"per_step_{vector}", design.shape[1], f"elements of {vector} for each threshold"
            )
            vector = f"segment({vector}, (step - 1) * {width} + 1, {width})"
        else:
            width = f"K_{vector}"
        is_sparse, (rows,) = leaf.parameter in self._wide, self._statements.sizes(shape)
        is_first = self._sheet.first_axes.setdefault(leaf.design, rows) == rows
        name = leaf.design if is_first else f"{leaf.design}_by_{shape.axis.name}"
        text = self._sheet.times(
            name, design, rows, width, vector, is_sparse, f"design matrix of {leaf.parameter}"
        )
        return Code(text, shape, ATOM if is_sparse else PRODUCT)

    def _lookup(self, leaf: ir.Lookup, shape: Shape) -> Code:
        if shape.axis is None:
            # Indexing one element inside a loop would stop stanc from vectorising the program.
            return Code(f"sum(segment({leaf.parameter}, step, 1))")
        sizes = self._statements.sizes(shape)
        index = self._sheet.indices(
            f"threshold_of_{shape.axis.name}",
            self._values(leaf.index, shape),
            self.steps,
            *sizes,
            comment=f"index of each threshold in {leaf.parameter}",
        )
        return Code(f"{leaf.parameter}[{index}[step]]", shape)

    def _values(self, expr: Expr, shape: Shape) -> np.ndarray:
        frame, rows = self._space.frame, self._space.standing_rows(shape)
        if Varies.STEP not in expr.grain:
            return known_values(expr, frame)[rows]
        return np.array(
            [known_values(expr, frame, step + 1)[rows] for step in range(self._model.steps)]
        )
