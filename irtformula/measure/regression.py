"""Which terms of a formula are part of an ability: the latent regression.

A term belongs to an ability when it is added to that ability's effect and moves the responses
just as the effect does. Any other term is left in the item's curve.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from irtformula.ir import expressions as ir
from irtformula.ir.algebra import expand
from irtformula.ir.expressions import Expr, Grain, Varies
from irtformula.ir.frame import Frame
from irtformula.lowering.lower import Lowered
from irtformula.measure.layout import Layout, plain
from irtformula.numeric.latents import Latents, design_of

Terms = dict[Expr, float]


@dataclass(frozen=True)
class Regression:
    """One ability's mean: `common`, plus some columns of each `specific` term, read at `probe`."""

    common: Expr
    """Terms of the person alone, such as `age` or `(1 | school)`."""
    specific: dict[ir.Population | ir.Effect, np.ndarray]
    """Terms such as `domain:age`, with a factor for each column of their design."""
    probe: dict[str, Any]
    """An item and situation in which the ability counts."""


def find_regressions(
    lowered: Lowered, latents: Latents, layout: Layout
) -> tuple[list[Regression], dict[str, Any]]:
    """One for each ability, and what was learned from the data, as plain JSON."""
    persons = latents.persons.grain
    own = [effect for effect in latents.effects if latents.abilities_of(effect)]
    beside = {effect: find_added_terms(latents, effect) for effect in own}
    learned = lowered.memory.get("regressions") or _learn(lowered, latents, layout, beside, persons)
    regressions = [Regression(ir.ZERO, {}, {})] * latents.size
    for effect, terms in beside.items():
        common = ir.add(*(x * term for term, x in terms.items() if _is_theirs(term, persons)))
        for ability in latents.abilities_of(effect):
            known = learned[str(ability)]
            specific = {
                leaf: terms[leaf] * np.array(known["columns"][leaf.design])
                for leaf in _mixed(terms, persons)
                if leaf.design in known["columns"]
            }
            regressions[ability] = Regression(known["share"] * common, specific, known["probe"])
    return regressions, learned


def _is_theirs(term: Expr, persons: Grain) -> bool:
    return bool(term.grain) and term.grain <= persons


def _mixed(terms: Terms, persons: Grain) -> Iterator[ir.Population | ir.Effect]:
    """Terms with a design that vary with the person and with something else."""
    for term in terms:
        varies_otherwise = term.grain - persons and Varies.STEP not in term.grain
        if isinstance(term, ir.Population) and varies_otherwise and Varies.ROW in term.grain:
            yield term
        if isinstance(term, ir.Effect) and varies_otherwise and term.factor in persons:
            yield term


def _is_linear(part: Expr) -> bool:
    inner = ir.unnamed(part)
    return ir.is_call(inner, "add") or sum(not isinstance(x, ir.Number) for x in inner.children) < 2


def _sums(latents: Latents, effect: ir.Effect) -> list[Terms]:
    """The terms of each widest sum that holds the effect, as multiples of the effect's own."""
    found: list[Terms] = []

    def note(part: Expr) -> Expr:
        terms = {ir.unnamed(ir.multiply(*x)): size for x, size in expand(part, _is_linear).items()}
        if effect in terms:
            found.append({term: size / terms[effect] for term, size in terms.items()})
        for child in (child for term in terms for child in term.children):
            if effect in ir.find(child, ir.Effect):
                note(child)
        return part

    for value in latents.model.inputs.values.values():
        note(value)
    return found


def find_added_terms(latents: Latents, effect: ir.Effect) -> Terms:
    """The terms that go with the effect wherever it stands, and that hold no such effect."""
    first, *others = _sums(latents, effect) or [{}]
    return {
        term: size
        for term, size in first.items()
        if all(other.get(term) == size for other in others)
        and not set(ir.find(term, ir.Effect)) & set(latents.effects)
    }


def _learn(
    lowered: Lowered,
    latents: Latents,
    layout: Layout,
    beside: dict[ir.Effect, Terms],
    persons: Grain,
) -> dict[str, Any]:
    frame, learned = lowered.frame, {}
    context = [x for x in layout.reference if x not in (lowered.model.person, *layout.of_persons)]
    for effect, terms in beside.items():
        # Effects that stand in one sum share its terms: each term goes to one ability per response.
        company = [x for x in beside if x == effect or beside[x] == terms]
        shares = _shares([design_of(each, frame) for each in company])[company.index(effect)]
        loadings = design_of(effect, frame).T
        for ability, share, loading in zip(
            latents.abilities_of(effect), shares, loadings, strict=True
        ):
            row = int(np.abs(loading).argmax())
            columns = {
                leaf.design: _multiples(frame.designs[leaf.design], loading, frame, effect.factor)
                / loading[row]
                for leaf in _mixed(terms, persons)
                if leaf.design and loading[row]
            }
            columns = {name: each for name, each in columns.items() if each.any()}
            # A bank stores the probe, so it takes from a real response no more than it must.
            needed = context if columns else [lowered.model.item, *layout.of_items]
            probe = lowered.data.iloc[lowered.rows[[row]]]
            learned[str(ability)] = {
                "share": float(share),
                "columns": {name: each.tolist() for name, each in columns.items()},
                "probe": {name: plain(probe[name].iloc[0]) for name in needed if name},
            }
    return learned


def _shares(designs: list[np.ndarray]) -> list[np.ndarray]:
    """How much of a term that is the same for all items each column takes: 1 or 0."""
    shares = [np.zeros(design.shape[1]) for design in designs]
    for share, design in zip(shares, designs, strict=True):
        is_intercept = (design == 1).all(axis=0)
        if is_intercept.any():
            share[is_intercept.argmax()] = 1
            return shares
    covered = np.zeros(len(designs[0]), dtype=bool)
    for share, design in zip(shares, designs, strict=True):
        for position, column in enumerate(design.T):
            if np.isin(column, (0, 1)).all() and not column[covered].any():
                share[position] = 1
                covered |= column == 1
    return [share * covered.all() for share in shares]


def _multiples(
    design: sparse.csr_array, loading: np.ndarray, frame: Frame, persons: str
) -> np.ndarray:
    """Which columns are the loading times a value of the person."""
    person, loads = frame.codes[persons], loading != 0
    entries = design.tocoo()
    ratio = entries.data / np.where(loads, loading, np.nan)[entries.row]
    keys = pd.DataFrame({"column": entries.col, "person": person[entries.row], "ratio": ratio})
    seen = keys.groupby(["column", "person"])["ratio"].agg(["min", "max", "count", "size"])
    loaded = np.bincount(person, loads)[seen.index.get_level_values("person")]
    fits = np.isclose(seen["min"], seen["max"]) & (seen["count"] == seen["size"])
    fits = (fits & (seen["size"] == loaded)).groupby("column").all()
    return fits.reindex(range(design.shape[1]), fill_value=False).to_numpy(dtype=float)
